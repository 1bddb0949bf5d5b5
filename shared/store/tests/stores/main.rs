//! The store against memory, a folder, stand-ins for S3 and Azure, and scripted servers.

#![cfg(test)]

mod buckets;
mod conformance;
mod environment;
mod folder;
mod script;
mod secrets;
mod stand_ins;
mod wire;

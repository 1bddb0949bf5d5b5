//! The extractor against the test server or, with `ERPLAKE_TEST_REAL_HANA=1`, against the HANA that `SAP_HANA_*` name.
//!
//! Tests that need a fault always bring the test server.
#![cfg(test)]

mod chunks;
mod faults;
mod logins;
mod null_rules;
mod rig;
mod selections;
mod types;

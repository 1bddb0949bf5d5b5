//! The handlers as the functions use them, on a folder and with a clock that the tests set.
#![cfg(test)]

mod checks;
mod extractions;
mod hana;
mod logins;
mod rig;
mod rounds;

//! The handlers as the functions use them, on a folder and with a clock that the tests set.
#![cfg(test)]

mod checks;
mod rig;
mod rounds;

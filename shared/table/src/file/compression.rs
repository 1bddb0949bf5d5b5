//! Compresses the pages of one column with Zstandard, as cheaply as its values allow.
//!
//! Searching for repeats takes most of the time to write and read a page, and on ids, amounts and times it gains
//! little over coding single bytes by their frequency. So some pages are tried both ways, and decide for the next ones.

use std::cell::RefCell;
use std::io;

use zstd::bulk::Compressor;
use zstd::zstd_safe::{CParameter, ParamSwitch};

const PAGES_PER_TRIAL: usize = 32;
const SEARCHING_LEVEL: i32 = -3;
/// Takes steps so long that it hardly searches.
const QUICK_LEVEL: i32 = -1000;
/// Shorter repeats cost more time than they save space.
const SHORTEST_REPEAT: u32 = 7;

#[derive(Default)]
pub(super) struct PageCompressor {
    pages: usize,
    searches: bool,
}

impl PageCompressor {
    pub(super) fn dictionary(page: &[u8]) -> io::Result<Vec<u8>> {
        compress(page, SEARCHING_LEVEL)
    }

    pub(super) fn data(&mut self, page: &[u8]) -> io::Result<Vec<u8>> {
        let is_trial = self.pages.is_multiple_of(PAGES_PER_TRIAL);
        self.pages += 1;
        if !is_trial {
            return compress(page, if self.searches { SEARCHING_LEVEL } else { QUICK_LEVEL });
        }
        let (searched, quick) = (compress(page, SEARCHING_LEVEL)?, compress(page, QUICK_LEVEL)?);
        self.searches = quick.len() > searched.len() + searched.len() / 2;
        Ok(if quick.len() < searched.len() { quick } else { searched })
    }
}

fn compress(page: &[u8], level: i32) -> io::Result<Vec<u8>> {
    thread_local!(static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::default());
    COMPRESSOR.with_borrow_mut(|compressor| {
        compressor.set_parameter(CParameter::CompressionLevel(level))?;
        compressor.set_parameter(CParameter::MinMatch(SHORTEST_REPEAT))?;
        // Negative levels would leave single bytes uncoded.
        compressor.set_parameter(CParameter::LiteralCompressionMode(ParamSwitch::Enable))?;
        compressor.compress(page)
    })
}

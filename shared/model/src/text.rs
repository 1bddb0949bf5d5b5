//! The text of files that people edit.

use crate::{Error, Result};

/// A file's text, without a byte order mark.
pub fn text_of_file(bytes: &[u8]) -> Result<&str> {
    // UTF-16 without a byte order mark can pass for UTF-8, but for its zeros.
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or_else(|| Error::config("the file is not UTF-8").advise("Save it as UTF-8"))?;
    Ok(text.trim_start_matches('\u{FEFF}'))
}

//! Drops folder placeholders, the keys that end in `/`, from a listing before object_store reads it.
//!
//! object_store strips the slash, after which a placeholder cannot be told from an empty file.

use bytes::Bytes;
use http::Uri;

/// How an entry starts, how a placeholder's name ends, and how the entry ends: for S3 and GCS, then for Azure.
const FORMATS: [(&str, &str, &str); 2] = [("<Contents>", "/</Key>", "</Contents>"), ("<Blob>", "/</Name>", "</Blob>")];

pub(super) fn is_asked_for(uri: &Uri) -> bool {
    uri.query().is_some_and(|query| query.split('&').any(|pair| matches!(pair, "list-type=2" | "comp=list")))
}

/// Searching the text is exact, because a `<` in a name is always escaped.
pub(super) fn without_placeholders(listing: Bytes) -> Bytes {
    let Ok(text) = str::from_utf8(&listing) else { return listing };
    let Some((start, mark, end)) = FORMATS.into_iter().find(|(start, ..)| text.contains(start)) else { return listing };
    let pieces = text.split_inclusive(end).map(|piece| match piece.split_once(start) {
        Some((before, entry)) if entry.contains(mark) => before,
        _ => piece,
    });
    pieces.collect::<String>().into()
}

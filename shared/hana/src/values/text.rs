//! Values that become text: strings and their LOBs, which HANA holds in CESU-8, and what has no type of its own.

use std::borrow::Cow;
use std::mem;

use erplake_model::{Error, Result, contained};
use hdbconnect::types::NCLob;
use hdbconnect::{HdbError, HdbValue};

use super::spelled;
use crate::Tally;
use crate::failure::{driven, unreadable};

/// Any value but null. A LOB is taken out of its row and fetched.
pub(crate) fn text_of<'a>(value: &'a mut HdbValue<'static>, tally: &mut Tally) -> Result<Cow<'a, str>> {
    if let HdbValue::STRING(text) = value {
        return Ok(Cow::Borrowed(text));
    }
    Ok(Cow::Owned(match value {
        HdbValue::DBSTRING(bytes) => {
            tally.mended += 1;
            mended(bytes)
        }
        HdbValue::SYNC_CLOB(_) | HdbValue::SYNC_NCLOB(_) => whole(mem::replace(value, HdbValue::NULL), tally)?,
        HdbValue::ARRAY(items) => {
            let items = items.iter_mut().map(|item| json(item, tally));
            format!("[{}]", items.collect::<Result<Vec<_>>>()?.join(","))
        }
        other => spelled(other).unwrap_or_default(),
    }))
}

fn json(item: &mut HdbValue<'static>, tally: &mut Tally) -> Result<String> {
    use HdbValue::{BIGINT, BOOLEAN, DECIMAL, DOUBLE, INT, REAL, SMALLINT, TINYINT};
    if item.is_null() || super::calendar::is_empty(item) {
        return Ok("null".to_owned());
    }
    let is_bare = matches!(item, BOOLEAN(_) | TINYINT(_) | SMALLINT(_) | INT(_) | BIGINT(_))
        || matches!(item, DECIMAL(_) | REAL(_) | DOUBLE(_));
    let text = text_of(item, tally)?;
    Ok(if is_bare { text.into_owned() } else { serde_json::Value::from(text).to_string() })
}

fn whole(lob: HdbValue<'static>, tally: &mut Tally) -> Result<String> {
    let if_text = |outcome| match outcome {
        Err(HdbError::Cesu8) => Ok(None),
        other => other.map(Some),
    };
    let text = match lob {
        HdbValue::SYNC_CLOB(lob) => driven(|| if_text(lob.into_string()))?,
        HdbValue::SYNC_NCLOB(mut lob) => match driven(|| if_text(lob.clone().into_string()))? {
            None => {
                let (mut bytes, units) = (Vec::new(), lob.total_char_length());
                salvage(&mut lob, 0, units.try_into().unwrap_or(u32::MAX), &mut bytes)?;
                tally.mended += 1;
                Some(mended(&bytes))
            }
            text => text,
        },
        _ => None,
    };
    text.ok_or_else(|| {
        Error::bad_input("a CLOB holds bytes that are not text").advise("Read it with TO_BLOB in a query")
    })
}

/// The driver hands over half a surrogate pair only from either end of a slice, and panics on one in the middle.
/// So slices are halved until each such half is at an end.
fn salvage(lob: &mut NCLob, start: u64, units: u32, bytes: &mut Vec<u8>) -> Result<()> {
    const MOST_UNITS: u32 = 1 << 16;
    let slice = if units <= MOST_UNITS { contained(|| lob.read_slice(start, units)) } else { None };
    match slice {
        Some(Ok(slice)) => {
            let (prefix, postfix) = (slice.prefix.unwrap_or_default(), slice.postfix.unwrap_or_default());
            bytes.extend([&prefix, slice.data.as_bytes(), &postfix].concat());
            Ok(())
        }
        None | Some(Err(HdbError::Impl(_) | HdbError::Cesu8)) if units > 1 => {
            salvage(lob, start, units / 2, bytes)?;
            salvage(lob, start + u64::from(units / 2), units - units / 2, bytes)
        }
        Some(Err(error)) => driven(|| Err(error)),
        None => Err(unreadable("an NCLOB holds bytes that are not text")),
    }
}

/// Decodes CESU-8, with one U+FFFD for each surrogate that has no partner and for each byte that is not text.
pub(super) fn mended(mut bytes: &[u8]) -> String {
    let mut units = Vec::with_capacity(bytes.len());
    while let Some(chunk) = bytes.utf8_chunks().next() {
        units.extend(chunk.valid().encode_utf16());
        bytes = match &bytes[chunk.valid().len()..] {
            [0xED, high @ 0xA0..=0xBF, low @ 0x80..=0xBF, rest @ ..] => {
                units.push(0xD000 | u16::from(high & 0x3F) << 6 | u16::from(low & 0x3F));
                rest
            }
            [_, rest @ ..] => {
                units.push(char::REPLACEMENT_CHARACTER as u16);
                rest
            }
            [] => &[],
        };
    }
    String::from_utf16_lossy(&units)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mending_keeps_whole_pairs_and_marks_the_rest() {
        let (high, low) = (b"\xED\xA0\xBD".as_slice(), b"\xED\xB8\x80".as_slice());
        let bytes = ["ä".as_bytes(), high, high, low, low, b"\xFFz"].concat();
        assert_eq!(mended(&bytes), "ä\u{FFFD}😀\u{FFFD}\u{FFFD}z");
    }

    #[test]
    fn an_array_is_json() {
        let items =
            vec![HdbValue::STRING("a\"".into()), HdbValue::NULL, HdbValue::DOUBLE(1e300), HdbValue::BOOLEAN(true)];
        assert_eq!(text_of(&mut HdbValue::ARRAY(items), &mut Tally::default()).unwrap(), r#"["a\"",null,1e300,true]"#);
    }
}

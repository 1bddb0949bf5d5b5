//! CESU-8, in which HANA holds and sorts text, and hexadecimal.
//!
//! CESU-8 writes each UTF-16 unit on its own, so it can hold half a surrogate pair.

pub(crate) fn encode(text: &str) -> Vec<u8> {
    if text.is_ascii() { text.into() } else { from_units(text.encode_utf16()) }
}

/// Half a surrogate pair becomes U+FFFD.
pub(crate) fn decode(bytes: &[u8]) -> String {
    std::str::from_utf8(bytes).map_or_else(|_| String::from_utf16_lossy(&units(bytes)), str::to_owned)
}

pub(crate) fn from_units(units: impl IntoIterator<Item = u16>) -> Vec<u8> {
    let tail = |bits: u16| 0x80 | (bits & 0x3f) as u8;
    let mut bytes = Vec::new();
    for unit in units {
        match unit {
            ..0x80 => bytes.push(unit as u8),
            0x80..0x800 => bytes.extend([0xc0 | (unit >> 6) as u8, tail(unit)]),
            _ => bytes.extend([0xe0 | (unit >> 12) as u8, tail(unit >> 6), tail(unit)]),
        }
    }
    bytes
}

pub(crate) fn units(bytes: &[u8]) -> Vec<u16> {
    let unit = |sequence: &[u8]| {
        let lead = sequence[0] & if sequence.len() == 1 { 0x7f } else { 0x1f };
        sequence[1..].iter().fold(u16::from(lead), |unit, byte| unit << 6 | u16::from(byte & 0x3f))
    };
    bytes.chunk_by(|_, next| !starts_unit(*next)).map(unit).collect()
}

/// The length as HANA counts it, in UTF-16 units.
pub(crate) fn length(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| starts_unit(**byte)).count()
}

/// Up to `count` units, after the first `skip`.
pub(crate) fn slice(bytes: &[u8], skip: usize, count: usize) -> &[u8] {
    let offset = |bytes: &[u8], units| (0..bytes.len()).filter(|&at| starts_unit(bytes[at])).nth(units);
    let rest = &bytes[offset(bytes, skip).unwrap_or(bytes.len())..];
    &rest[..offset(rest, count).unwrap_or(rest.len())]
}

fn starts_unit(byte: u8) -> bool {
    byte & 0xc0 != 0x80
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    let mut hex = String::with_capacity(2 * bytes.len());
    for byte in bytes {
        hex.push(b"0123456789ABCDEF"[usize::from(byte >> 4)].into());
        hex.push(b"0123456789ABCDEF"[usize::from(byte & 15)].into());
    }
    hex
}

pub(crate) fn unhex(hex: &[u8]) -> Option<Vec<u8>> {
    let digit = |digit: &u8| char::from(*digit).to_digit(16).map(|digit| digit as u8);
    hex.chunks(2).map(|pair| Some(digit(&pair[0])? << 4 | digit(pair.get(1)?)?)).collect()
}

//! Dates and timestamps from text, in ISO 8601 or as SAP writes them, without separators.

const MICROS_PER_SECOND: i64 = 1_000_000;
const SECONDS_PER_DAY: i64 = 86_400;
const MICROS_PER_DAY: i64 = SECONDS_PER_DAY * MICROS_PER_SECOND;
const DAYS_BEFORE_MONTH: [u32; 13] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
const DAYS_FROM_YEAR_ONE_TO_1970: i32 = 719_162;

/// Days since 1970. A timestamp is a date if it is at midnight.
#[inline]
pub(super) fn date(text: &[u8]) -> Option<i32> {
    match *text {
        [a, b, c, d, b'-', e, f, b'-', g, h] | [a, b, c, d, e, f, g, h] => days([a, b, c, d, e, f, g, h]),
        [] => None,
        _ => midnight(text),
    }
}

#[inline(never)]
fn midnight(text: &[u8]) -> Option<i32> {
    let micros = timestamp(text, false).filter(|micros| micros % MICROS_PER_DAY == 0)?;
    (micros / MICROS_PER_DAY).try_into().ok()
}

/// Microseconds since 1970. Without a zone the time is UTC. Finer digits must be zeros, unless they may be `cut`.
#[inline]
pub(super) fn timestamp(text: &[u8], cut: bool) -> Option<i64> {
    let (day, time, rest) = match *text {
        [a, b, c, d, b'-', e, f, b'-', g, h, b'T' | b' ', i, j, b':', k, l, b':', m, n, ref rest @ ..]
        | [a, b, c, d, e, f, g, h, i, j, k, l, m, n, ref rest @ ..] => {
            ([a, b, c, d, e, f, g, h], [i, j, k, l, m, n, b'0', b'0'], rest)
        }
        [a, b, c, d, b'-', e, f, b'-', g, h] => ([a, b, c, d, e, f, g, h], [b'0'; 8], &[][..]),
        _ => return None,
    };
    let [hour, minute, second, _] = pairs(time)?;
    let (micros, zone) = match *rest {
        [b'.', a, b, c, b'Z'] => {
            let [high, low, ..] = pairs([b'0', a, b, c, b'0', b'0', b'0', b'0'])?;
            (i64::from(high * 100 + low) * 1000, 0)
        }
        _ => fraction_and_zone(rest, cut)?,
    };
    let of_day = i64::from((hour * 60 + minute) * 60 + second) * MICROS_PER_SECOND + micros;
    // 24:00:00 is the end of the day.
    let is_valid = minute < 60 && second < 60 && of_day <= MICROS_PER_DAY;
    is_valid.then_some(i64::from(days(day)?) * MICROS_PER_DAY + of_day - zone * MICROS_PER_SECOND)
}

/// SAP writes zeros for a date or time that was never set.
pub(super) fn is_unset(text: &[u8]) -> bool {
    text.starts_with(b"0") && text.iter().all(|byte| b"0-:. TZ".contains(byte))
}

/// Microseconds, and the seconds by which the zone is ahead of UTC.
fn fraction_and_zone(text: &[u8], cut: bool) -> Option<(i64, i64)> {
    let (digits, zone) = match text {
        [b'.', rest @ ..] => rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count()),
        _ => (&[][..], text),
    };
    let micros =
        (0..6).fold(0, |value, place| value * 10 + digits.get(place).map_or(0, |digit| i64::from(digit - b'0')));
    let (sign, offset) = match *zone {
        [] | [b'Z'] => (b'+', [b'0'; 8]),
        [sign @ (b'+' | b'-'), a, b] => (sign, [a, b, b'0', b'0', b'0', b'0', b'0', b'0']),
        [sign @ (b'+' | b'-'), a, b, b':', c, d] | [sign @ (b'+' | b'-'), a, b, c, d] => {
            (sign, [a, b, c, d, b'0', b'0', b'0', b'0'])
        }
        _ => return None,
    };
    let [hours, minutes, ..] = pairs(offset)?;
    let seconds = i64::from(hours * 60 + minutes) * if sign == b'-' { -60 } else { 60 };
    let is_exact = cut || digits.iter().skip(6).all(|&digit| digit == b'0');
    (is_exact && hours < 24 && minutes < 60).then_some((micros, seconds))
}

/// From the digits `YYYYMMDD`.
#[inline]
fn days(digits: [u8; 8]) -> Option<i32> {
    let [century, year, month, day] = pairs(digits)?;
    let is_leap = if year == 0 { century % 4 == 0 } else { year % 4 == 0 };
    let before = |month: u32| Some(DAYS_BEFORE_MONTH.get(month as usize)? + u32::from(is_leap && month >= 2));
    let (start, end) = (before(month.checked_sub(1)?)?, before(month)?);
    let years = (century * 100 + year).checked_sub(1)?;
    let days = years * 365 + years / 4 - years / 100 + years / 400 + start + day.checked_sub(1)?;
    (start + day <= end).then_some(days.cast_signed() - DAYS_FROM_YEAR_ONE_TO_1970)
}

/// Eight digits as four numbers of two, all checked and converted in one word.
#[inline]
fn pairs(digits: [u8; 8]) -> Option<[u32; 4]> {
    const EACH_BYTE: u64 = u64::MAX / 0xff;
    let values = u64::from_le_bytes(digits) ^ (EACH_BYTE * 0x30);
    let over_nine = (values | values.wrapping_add(EACH_BYTE * 6)) & (EACH_BYTE * 0xf0);
    let pairs = values.wrapping_mul(10).wrapping_add(values >> 8);
    (over_nine == 0).then(|| [0, 16, 32, 48].map(|shift| u32::from((pairs >> shift) as u8)))
}

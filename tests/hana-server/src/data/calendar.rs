//! Dates and times as HANA counts them: from 1, with 0 for the empty value, and Julian before 1582-10-15.

use super::Kind;
use crate::error::{Code, Result};

pub(crate) const TICKS_PER_SECOND: i64 = 10_000_000;
pub(crate) const TICKS_PER_DAY: i64 = 86_400 * TICKS_PER_SECOND;
pub(crate) const DAYS_BEFORE_1970: i64 = 719_164;
const DAYS_BEFORE_10000: i64 = 3_652_061;
/// The astronomers' numbers of 0001-01-01 and 1582-10-15.
const FIRST_DAY: i64 = 1_721_424;
const FIRST_GREGORIAN_DAY: i64 = 2_299_161;

fn ticks_per_unit(kind: Kind) -> i64 {
    match kind {
        Kind::Date => TICKS_PER_DAY,
        Kind::Timestamp => 1,
        _ => TICKS_PER_SECOND,
    }
}

/// The count that stands for NULL on the wire, one past the last valid one.
pub(crate) fn null(kind: Kind) -> i64 {
    if kind == Kind::Time { 86_402 } else { DAYS_BEFORE_10000 * TICKS_PER_DAY / ticks_per_unit(kind) + 1 }
}

pub(crate) fn check(count: i64, kind: Kind) -> Result<i64> {
    if (0..null(kind)).contains(&count) { Ok(count) } else { Err(Code::DateTime.error("out of range")) }
}

pub(crate) fn convert(count: i64, from: Kind, to: Kind) -> i64 {
    if count == 0 || from == to {
        return count;
    }
    let ticks = (count - 1) * ticks_per_unit(from);
    (if to == Kind::Time { ticks % TICKS_PER_DAY } else { ticks }) / ticks_per_unit(to) + 1
}

pub(crate) fn parse(text: &str, kind: Kind) -> Result<i64> {
    let text = text.trim();
    if text.is_empty() || (kind != Kind::Time && text.bytes().all(|byte| b"0-:. ".contains(&byte))) {
        return Ok(0);
    }
    let ticks = if kind == Kind::Time {
        parse_time(text)
    } else {
        let (date, time) = text.split_once([' ', 'T']).unwrap_or((text, "00:00:00"));
        parse_date(date).zip(parse_time(time)).map(|(days, ticks)| days * TICKS_PER_DAY + ticks)
    };
    check(ticks.ok_or_else(|| Code::DateTime.error(format!("'{text}'")))? / ticks_per_unit(kind) + 1, kind)
}

pub(crate) fn format(count: i64, kind: Kind) -> String {
    if count == 0 {
        return String::new();
    }
    let ticks = (count - 1) * ticks_per_unit(kind);
    let (year, month, day) = date(ticks / TICKS_PER_DAY);
    let date = format!("{year:04}-{month:02}-{day:02}");
    let seconds = if kind == Kind::Time { ticks } else { ticks % TICKS_PER_DAY } / TICKS_PER_SECOND;
    let time = format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    match kind {
        Kind::Date => date,
        Kind::Time => time,
        Kind::SecondDate => format!("{date} {time}"),
        _ => format!("{date} {time}.{:07}", ticks % TICKS_PER_SECOND),
    }
}

/// Three numbers, either separated or run together with two digits each for the last two.
fn three_numbers(text: &str, separators: &[char], compact_length: usize) -> Option<[i64; 3]> {
    let parts = text.split(separators).map(|part| part.parse::<u32>().ok().map(i64::from));
    match parts.collect::<Option<Vec<_>>>()?[..] {
        [all] if text.len() == compact_length => Some([all / 10_000, all / 100 % 100, all % 100]),
        [first, second, third] => Some([first, second, third]),
        _ => None,
    }
}

fn parse_date(text: &str) -> Option<i64> {
    let [year, month, day] = three_numbers(text, &['-', '/'], 8)?;
    // Years that start in March end with the leap day.
    let (years, months) = if month < 3 { (year + 4799, month + 9) } else { (year + 4800, month - 3) };
    let julian = day + (153 * months + 2) / 5 + 365 * years + years / 4 - 32_083;
    let gregorian = julian - years / 100 + years / 400 + 38;
    let days = if gregorian >= FIRST_GREGORIAN_DAY { gregorian } else { julian } - FIRST_DAY;
    ((0..DAYS_BEFORE_10000).contains(&days) && date(days) == (year, month, day)).then_some(days)
}

fn parse_time(text: &str) -> Option<i64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let [hour, minute, second] = three_numbers(whole, &[':'], 6).filter(|[hour, ..]| *hour <= 24)?;
    let fraction: u32 = format!("{fraction:0<7.7}").parse().ok()?;
    let ticks = (hour * 3600 + minute.min(60) * 60 + second.min(60)) * TICKS_PER_SECOND + i64::from(fraction);
    (minute < 60 && second < 60 && ticks <= TICKS_PER_DAY).then_some(ticks)
}

/// The year, month and day that lie `days` after 0001-01-01.
pub(crate) fn date(days: i64) -> (i64, i64, i64) {
    let number = days + FIRST_DAY;
    let (centuries, rest) = if number >= FIRST_GREGORIAN_DAY {
        let centuries = (4 * (number + 32_044) + 3) / 146_097;
        (centuries, number + 32_044 - 146_097 * centuries / 4)
    } else {
        (0, number + 32_082)
    };
    let years = (4 * rest + 3) / 1461;
    let day_of_year = rest - 1461 * years / 4;
    let months = (5 * day_of_year + 2) / 153;
    (100 * centuries + years - 4800 + months / 10, (months + 2) % 12 + 1, day_of_year - (153 * months + 2) / 5 + 1)
}

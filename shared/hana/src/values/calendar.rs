//! HANA's dates and times. It counts from 1 at the start of year 1, and 0 is the empty value.
//!
//! Before 15 October 1582 its calendar is Julian, and Parquet's is not. A date keeps its spelling, not its distance.

use chrono::{Datelike, NaiveDate};
use hdbconnect::HdbValue;
use serde::Serialize;

/// These two are in days since HANA's first.
const FIRST_GREGORIAN_DAY: i64 = 577_737;
const UNIX_EPOCH: i64 = 719_164;
const SECONDS_A_DAY: i64 = 86_400;
pub(super) const TICKS_A_SECOND: i64 = 10_000_000;
/// 9999-12-31 23:59:59.9999999, which stands for "never".
pub(super) const LAST_TICK: i64 = 3_652_061 * SECONDS_A_DAY * TICKS_A_SECOND - 1;

/// The days, seconds or ticks since HANA's first; `None` for the empty value.
///
/// The driver's types show the empty date as 0001-01-01. Only their serialised form has the number.
#[inline]
pub(super) fn elapsed(value: &impl Serialize) -> Option<i64> {
    serde_json::to_value(value).ok()?.as_i64().filter(|&raw| raw > 0).map(|raw| raw - 1)
}

pub(super) fn is_empty(value: &HdbValue) -> bool {
    match value {
        HdbValue::DAYDATE(value) => elapsed(value).is_none(),
        HdbValue::LONGDATE(value) => elapsed(value).is_none(),
        HdbValue::SECONDDATE(value) => elapsed(value).is_none(),
        HdbValue::SECONDTIME(value) => elapsed(value).is_none(),
        _ => false,
    }
}

/// `None` for a leap day that only the Julian calendar has, such as 1500-02-29.
#[inline]
pub(super) fn unix_days(days: i64) -> Option<i32> {
    if days >= FIRST_GREGORIAN_DAY {
        return (days - UNIX_EPOCH).try_into().ok();
    }
    let (cycle, day) = (days / 1461, days % 1461);
    let year = (day / 365).min(3);
    let alike = NaiveDate::from_yo_opt(if year == 3 { 2000 } else { 2001 }, (day - 365 * year + 1) as u32)?;
    alike.with_year((4 * cycle + year + 1) as i32).map(|date| date.to_epoch_days())
}

/// Drops the seventh digit.
#[inline]
pub(super) fn unix_microseconds(ticks: i64) -> Option<i64> {
    const A_DAY: i64 = SECONDS_A_DAY * TICKS_A_SECOND;
    Some(i64::from(unix_days(ticks / A_DAY)?) * (A_DAY / 10) + ticks % A_DAY / 10)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn date(days: i64) -> Option<String> {
        Some(NaiveDate::from_epoch_days(unix_days(days)?)?.to_string())
    }

    #[test]
    fn dates_keep_their_spelling_on_both_sides_of_the_reform() {
        for (days, spelling) in [
            (0, "0001-01-01"),
            (1460, "0004-12-31"),
            (FIRST_GREGORIAN_DAY - 1, "1582-10-04"),
            (FIRST_GREGORIAN_DAY, "1582-10-15"),
            (UNIX_EPOCH, "1970-01-01"),
            (3_652_060, "9999-12-31"),
        ] {
            assert_eq!(date(days).as_deref(), Some(spelling));
        }
    }

    #[test]
    fn only_twelve_julian_leap_days_have_no_place() {
        assert_eq!((0..FIRST_GREGORIAN_DAY).filter(|&days| unix_days(days).is_none()).count(), 12);
    }
}

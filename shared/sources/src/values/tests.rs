//! Tests of value parsing, against chrono and plain arithmetic where they can judge.

use arrow::array::{Array, AsArray};
use arrow::datatypes::DataType;
use chrono::{DateTime, NaiveDate};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[test]
fn integers_are_exact_to_the_ends_of_their_range() {
    for value in [0, -1, 42, 999_999_999_999_999_999, i64::MAX, i64::MIN] {
        assert_eq!(number::integer(value.to_string().as_bytes()), Some(value));
    }
    assert_eq!(["+7", "007", "7.00"].map(|text| number::integer(text.as_bytes())), [Some(7); 3]);
    for text in ["", "-", "7.5", "7 ", "1,000", "--1", "9223372036854775808", "18446744073709551617"] {
        assert_eq!(number::integer(text.as_bytes()), None, "{text}");
    }
}

#[test]
fn a_decimal_keeps_every_digit_or_is_refused() {
    for (text, expected) in [
        ("-1234.5", Some(-123_450)),
        (".5", Some(50)),
        ("5.", Some(500)),
        ("0009999.990000", Some(999_999)),
        ("1.5E2", Some(15_000)),
        ("150e-2", Some(150)),
        ("0e999", Some(0)),
        ("10000", None),
        ("0.001", None),
        ("1e999999999", None),
        ("1.2.3", None),
        (".", None),
        ("1e", None),
    ] {
        assert_eq!(number::decimal(text.as_bytes(), 6, 2), expected, "{text}");
    }
    let widest = format!("{}.{}", "9".repeat(18), "9".repeat(20));
    assert_eq!(number::decimal(widest.as_bytes(), 38, 20), Some(10_i128.pow(38) - 1));
    assert_eq!(number::decimal(format!("9{widest}").as_bytes(), 38, 20), None);
}

#[test]
fn a_float_does_not_overflow_to_infinity() {
    assert_eq!(["1.5", "1e39"].map(|text| number::float::<f32>(text.as_bytes())), [Some(1.5), None]);
}

#[test]
fn dates_are_those_of_the_calendar() {
    for year in [0, 1, 4, 100, 400, 1753, 1900, 1970, 2000, 2023, 2024, 9999] {
        for (month, day) in (0..=13).flat_map(|month| (0..=32).map(move |day| (month, day))) {
            let expected = NaiveDate::from_ymd_opt(year, month, day).filter(|_| year > 0).map(|it| it.to_epoch_days());
            assert_eq!(time::date(format!("{year:04}-{month:02}-{day:02}").as_bytes()), expected);
            assert_eq!(time::date(format!("{year:04}{month:02}{day:02}").as_bytes()), expected);
        }
    }
    assert_eq!(["2025-03-0:", "2025/03/09", "2025-03-09T01:00:00Z"].map(|it| time::date(it.as_bytes())), [None; 3]);
}

#[test]
fn timestamps_become_utc_microseconds() {
    let expected = DateTime::parse_from_rfc3339("2025-03-09T08:15:00.12Z").unwrap().timestamp_micros();
    for text in [
        "2025-03-09T08:15:00.120Z",
        "2025-03-09 08:15:00.120000000",
        "2025-03-09T09:45:00.12+01:30",
        "2025-03-09T03:15:00.12-05",
        "20250309081500.1200000",
    ] {
        assert_eq!(time::timestamp(text.as_bytes(), false), Some(expected), "{text}");
    }
    let finer = b"2025-03-09T08:15:00.1200009Z";
    assert_eq!([false, true].map(|cut| time::timestamp(finer, cut)), [None, Some(expected)]);
    for text in ["2025-03-09T24:00:01Z", "2025-03-09T08:60:00Z", "2025-03-09T08:15", "2025-03-09T08:15:00 UTC"] {
        assert_eq!(time::timestamp(text.as_bytes(), false), None, "{text}");
    }
}

fn built(kind: ColumnType, leniency: Leniency, cells: &[&[u8]]) -> (ArrayRef, Vec<usize>) {
    let mut builder = Builder::new(kind, leniency);
    cells.chunks(100).for_each(|group| builder.extend(group.iter().copied().map(Some), false));
    let (array, faults) = builder.finish(cells.len()).unwrap();
    (array, faults.into_iter().map(|(row, _)| row).collect())
}

#[test]
fn unset_dates_are_null_and_wrong_ones_are_faults() {
    let (dates, faults) = built(ColumnType::Date, Leniency::None, &[b"", b"00000000", b"        ", b"x", b"20250309"]);
    assert_eq!((dates.null_count(), faults), (4, vec![3]));
}

#[test]
fn empty_text_is_null_only_on_request() {
    let nulls =
        [Leniency::None, Leniency::EmptyIsNull].map(|it| built(ColumnType::Text, it, &[b"", b" "]).0.null_count());
    assert_eq!(nulls, [0, 1]);
}

#[test]
fn text_that_is_not_utf8_is_a_fault() {
    assert_eq!(built(ColumnType::Text, Leniency::None, &["ü".as_bytes(), b"\xfc"]).1, [1]);
}

#[test]
fn text_stays_a_dictionary_only_while_it_repeats() {
    for (distinct, is_plain) in [(500, false), (10_000, true)] {
        let values: Vec<_> = (0..10_000).map(|row| format!("{:01$}", row % distinct, row % distinct % 13)).collect();
        let (array, _) =
            built(ColumnType::Text, Leniency::None, &values.iter().map(String::as_bytes).collect::<Vec<_>>());
        assert_eq!(array.data_type() == &DataType::Utf8, is_plain);
        let plain = arrow::compute::cast(&array, &DataType::Utf8).unwrap();
        assert!(plain.as_string::<i32>().iter().flatten().eq(&values));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_decimal_that_fits_is_read_back(value: i128, digits in 1..=38_u32, places in 0..=20_u32) {
        let (value, unit) = (value % 10_i128.pow(digits), 10_i128.pow(places));
        let sign = if value < 0 { "-" } else { "" };
        let text = format!("{sign}{}.{:02$}", (value / unit).abs(), (value % unit).abs(), places as usize);
        let expected = value.checked_mul(10_i128.pow(20 - places)).filter(|it| it.abs() < 10_i128.pow(38));
        prop_assert_eq!(number::decimal(text.as_bytes(), 38, 20), expected);
    }
}

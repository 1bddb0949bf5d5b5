//! Every type of HANA arrives exact, or with an error or a count that says otherwise.

use erplake_hana::{Selection, Size};
use erplake_model::ErrorKind;

use crate::rig::{Rig, fails};

/// A table `T` with a column `V`, and a row for each literal.
fn holding(kind: &str, literals: &[&str]) -> Rig {
    let rig = Rig::new(&[&format!("CREATE COLUMN TABLE $.T (ID INTEGER PRIMARY KEY, V {kind})")]);
    literals.iter().enumerate().for_each(|(id, literal)| rig.insert("T", &[&format!("{id}, {literal}")]));
    rig
}

fn values(rig: &Rig) -> Selection {
    Selection { columns: vec!["V".into()], omit_key: true, ..rig.table("T") }
}

fn typed(rig: &Rig, kind: &str) -> Selection {
    Selection { types: [("V".into(), kind.parse().unwrap())].into(), ..values(rig) }
}

#[test]
fn every_type_keeps_its_extremes_and_its_null() {
    let nines = "9".repeat(28) + "." + &"9".repeat(10);
    let point = "0101000000000000000000f03f0000000000000040";
    for (hana, kind, literals, expected) in [
        ("BOOLEAN", "boolean", vec!["TRUE", "FALSE"], vec!["true", "false"]),
        ("TINYINT", "integer", vec!["0", "255"], vec!["0", "255"]),
        ("SMALLINT", "integer", vec!["-32768"], vec!["-32768"]),
        ("INTEGER", "integer", vec!["-2147483648"], vec!["-2147483648"]),
        ("BIGINT", "long", vec!["9223372036854775807"], vec!["9223372036854775807"]),
        ("REAL", "float", vec!["0.1"], vec!["0.1"]),
        ("DOUBLE", "double", vec!["-1.7976931348623157E308"], vec!["-1.7976931348623157e308"]),
        ("DECIMAL(5,2)", "decimal(5,2)", vec!["-999.99", "0", "1.5"], vec!["-999.99", "0.00", "1.50"]),
        ("DECIMAL(23,2)", "decimal(23,2)", vec!["-123456789012345678901.23"], vec!["-123456789012345678901.23"]),
        ("DECIMAL(38,10)", "decimal(38,10)", vec![&nines], vec![&*nines]),
        ("SMALLDECIMAL", "string", vec!["-0.25"], vec!["-0.25"]),
        ("NVARCHAR(10)", "string", vec!["''", "' 007 '", "'ä東😀'"], vec!["", " 007 ", "ä東😀"]),
        ("VARBINARY(4)", "binary", vec!["X'00FF'"], vec!["00ff"]),
        ("DATE", "date", vec!["'2024-02-29'", "'1582-10-04'"], vec!["2024-02-29", "1582-10-04"]),
        ("TIME", "string", vec!["'00:00:00'", "'24:00:00'"], vec!["00:00:00", "24:00:00"]),
        ("SECONDDATE", "timestamp", vec!["'1969-12-31 23:59:59'"], vec!["1969-12-31T23:59:59Z"]),
        ("TIMESTAMP", "timestamp", vec!["'1969-12-31 23:59:59.000001'"], vec!["1969-12-31T23:59:59.000001Z"]),
        ("NCLOB", "string", vec!["''", "'ä😀'"], vec!["", "ä😀"]),
        ("CLOB", "string", vec!["'plain'"], vec!["plain"]),
        ("BLOB", "binary", vec!["X'00FF'"], vec!["00ff"]),
        ("ST_GEOMETRY", "binary", vec![&format!("X'{point}'")], vec![point]),
        ("INTEGER ARRAY", "string", vec!["ARRAY(1, NULL, 3)"], vec!["[1,null,3]"]),
        ("REAL_VECTOR", "string", vec!["TO_REAL_VECTOR('[1,2.5]')"], vec!["[1,2.5]"]),
    ] {
        let null = if hana.ends_with("ARRAY") { &[][..] } else { &["NULL"] };
        let rig = holding(hana, &[&literals, null].concat());
        let plan = rig.plan(&values(&rig), Size::Records(1));
        assert_eq!(plan.0.columns()[0].field.kind.to_string(), kind, "{hana}");
        assert_eq!(rig.chunks(&plan).concat(), [&expected, null].concat(), "{hana}");
    }
}

#[test]
fn an_array_that_is_null_is_refused_before_the_driver_can_misread_it() {
    let rig = holding("INTEGER ARRAY", &["NULL", "ARRAY(1)"]);
    fails(rig.read(&values(&rig)), ErrorKind::BadInput, &["column V", "NULL"]);
    assert_eq!(rig.rows(&Selection { filter: Some("V IS NOT NULL".into()), ..values(&rig) }), ["[1]"]);
}

#[test]
fn a_decimal_without_a_scale_is_exact_or_a_loud_error() {
    let rig = holding("DECIMAL", &["3.14"]);
    assert_eq!(rig.rows(&typed(&rig, "decimal(10,4)")), ["3.1400"]);
    let error = fails(rig.read(&typed(&rig, "decimal(10,1)")), ErrorKind::BadInput, &["column V", "decimal(10,1)"]);
    assert!(error.value() == Some("3.14") && !error.to_string().contains("3.14"));
    fails(rig.read(&typed(&rig, "decimal(2,2)")), ErrorKind::BadInput, &["does not fit"]);
    fails(rig.read(&typed(&rig, "double")), ErrorKind::Config, &["column V", "cannot become double"]);

    rig.insert("T", &["1, '1E+40'", "2, '-1.23E-48'", "3, '1234567890123456789012345678901234'"]);
    assert_eq!(rig.rows(&values(&rig)), ["3.14", "1e40", "-1.23e-48", "1234567890123456789012345678901234"]);
}

#[test]
fn both_ends_of_the_calendar_are_kept_and_the_empty_date_is_null() {
    let dates = holding("DATE", &["'0001-01-01'", "'9999-12-31'", "''"]);
    assert_eq!(dates.rows(&values(&dates)), ["0001-01-01", "9999-12-31", "NULL"]);
    assert_eq!(dates.rows(&typed(&dates, "text")), ["0001-01-01", "9999-12-31", "NULL"]);

    let times = holding("TIMESTAMP", &["'0001-01-01 00:00:00'", "'9999-12-31 23:59:59.9999999'", "''"]);
    let (rows, outcome) = times.read(&values(&times)).unwrap();
    assert_eq!(rows, ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59.999999Z", "NULL"]);
    assert_eq!(outcome.tallies.0["V"].cut, 1);
}

#[test]
fn a_seventh_digit_is_an_error_unless_it_is_kept_as_text_or_cut_on_request() {
    let rig = holding("TIMESTAMP", &["'2024-01-31 10:00:00.1234567'"]);
    fails(rig.read(&values(&rig)), ErrorKind::BadInput, &["column V", "seventh digit", "Set `cut_timestamps", "types"]);
    assert_eq!(rig.rows(&typed(&rig, "text")), ["2024-01-31 10:00:00.1234567"]);
    let (rows, outcome) = rig.read(&Selection { cut_timestamps: true, ..values(&rig) }).unwrap();
    assert_eq!((&*rows[0], outcome.tallies.0["V"].cut), ("2024-01-31T10:00:00.123456Z", 1));
}

#[test]
fn a_julian_leap_day_can_be_read_only_as_text() {
    let rig = holding("DATE", &["'1500-02-29'"]);
    fails(rig.read(&values(&rig)), ErrorKind::BadInput, &["column V", "Julian"]);
    assert_eq!(rig.rows(&typed(&rig, "text")), ["1500-02-29"]);
}

#[test]
fn half_a_surrogate_pair_loads_as_a_replacement_character_and_is_counted() {
    for kind in ["NVARCHAR(20)", "NCLOB"] {
        let rig = holding(kind, &["'a' || NCHAR(55357) || 'b😀' || NCHAR(56832) || '😀'", "'whole'", "NCHAR(55357)"]);
        let (rows, outcome) = rig.read(&values(&rig)).unwrap();
        assert_eq!(rows, ["a\u{FFFD}b😀\u{FFFD}😀", "whole", "\u{FFFD}"], "{kind}");
        assert_eq!(outcome.tallies.0["V"].mended, 2, "{kind}");
    }
}

#[test]
fn lobs_of_several_pieces_arrive_whole() {
    let (text, bytes) = ("ab😀東".repeat(300_000), "00ff10".repeat(500_000));
    let rig = Rig::with_faults(&["CREATE COLUMN TABLE $.T (ID INTEGER PRIMARY KEY, N NCLOB, B BLOB)"]);
    rig.insert("T", &[&format!("1, '{text}', X'{bytes}'"), &format!("2, '{text}' || NCHAR(55357) || 'z', NULL")]);
    assert!(rig.rows(&rig.table("T")) == [format!("1|{text}|{bytes}"), format!("2|{text}\u{FFFD}z|NULL")]);
}

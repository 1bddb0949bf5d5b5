//! Business Central's types and its dialect of CSV.

use crate::harness::bc::{Bc, NAME, NO, deletion, guid, row, widget};

/// Delivers each text in a field of the format, and gives the column's type and values.
fn read(format: &'static str, texts: &[&str]) -> (String, Vec<String>) {
    let bc = Bc::with_fields(&[NO, ("Value-3", format)], "");
    let rows: Vec<_> = (1..).zip(texts).map(|(id, text)| row(id, id, &format!("\"{id:02}\",{text}"))).collect();
    bc.apply(&[rows, vec![deletion(99, 99)]].concat());
    let values = bc.rows().iter().map(|row| row.split_once('|').unwrap().1.to_owned()).collect();
    (bc.table().types(&["value_3"]).remove(0), values)
}

/// Each text must load as the value beside it.
#[track_caller]
fn assert_loads(format: &'static str, kind: &str, cases: &[(&str, &str)]) {
    let (texts, values): (Vec<_>, Vec<_>) = cases.iter().map(|&(text, value)| (text, value.to_owned())).unzip();
    assert_eq!(read(format, &texts), (kind.to_owned(), values));
}

#[track_caller]
fn assert_kept(format: &'static str, kind: &str, texts: &[&str]) {
    assert_loads(format, kind, &texts.iter().map(|&text| (text, text)).collect::<Vec<_>>());
}

#[test]
fn text_stays_as_delivered_and_empty_text_is_not_null() {
    let cases = [(r#""007""#, "007"), (r#""""#, ""), (r#"" a ""#, " a "), (r#""Müller 東京 🔩""#, "Müller 東京 🔩")];
    assert_loads("String", "string", &cases);
}

#[test]
fn backslashes_escape_quotes_and_themselves() {
    let cases = [
        (r#""3\" pipe, C:\\x""#, r#"3" pipe, C:\x"#),
        (r#""ends in \\""#, r"ends in \"),
        (r#""\\\",\"""#, r#"\",""#),
        (r#""C:\\new""#, r"C:\new"),
    ];
    assert_loads("String", "string", &cases);
}

#[test]
fn line_breaks_and_tabs_inside_quotes_are_text() {
    assert_loads("String", "string", &[("\"a\r\nb\"", "a\r\nb"), ("\"c\n\"", "c\n"), ("\"d\te\"", "d\te")]);
}

#[test]
fn options_and_date_formulas_come_without_quotes_or_escapes() {
    assert_kept("String", "string", &["Credit Memo", " ", "1M+10D", "G/L Account", r"Profit\Loss"]);
}

#[test]
fn integers_load_to_the_ends_of_their_range() {
    assert_kept("Int32", "integer", &["0", "-42", "2147483647", "-2147483647"]);
    assert_kept("Int64", "long", &["9223372036854775807", "-9223372036854775807"]);
}

#[test]
fn decimals_keep_every_digit_despite_their_declared_scale_of_five() {
    let texts = ["0", "-1234.5", "12.345678", "-0.00000000000000000001", "999999999999999.99999999999999999999"];
    assert_kept("Decimal", "decimal(38,20)", &texts);
}

#[test]
fn booleans_load() {
    assert_kept("Boolean", "boolean", &["true", "false"]);
}

#[test]
fn dates_load_to_both_ends_of_the_calendar_and_an_unset_one_is_null() {
    assert_kept("Date", "date", &["2024-02-29", "0001-01-01", "1753-01-01", "9999-12-31"]);
    assert_loads("Date", "date", &[("", "NULL")]);
}

#[test]
fn date_times_are_utc_and_an_unset_one_is_null() {
    let cases = [
        ("2025-03-09T08:15:00.120Z", "2025-03-09T08:15:00.120000Z"),
        ("1900-01-01T00:00:00.000Z", "1900-01-01T00:00:00Z"),
        ("9999-12-31T23:59:59.997Z", "9999-12-31T23:59:59.997000Z"),
        ("", "NULL"),
    ];
    assert_loads("DateTime", "timestamp", &cases);
}

#[test]
fn times_stay_text_and_an_unset_one_is_null() {
    assert_loads("Time", "string", &[("08:15:00", "08:15:00"), ("08:15:00.12", "08:15:00.12"), ("", "NULL")]);
}

#[test]
fn a_duration_loads_although_it_is_declared_as_a_date_time_offset() {
    assert_kept("DateTimeOffset", "string", &["P0DT1H30M0.0S", "P0DT0H0M0.0S"]);
}

#[test]
fn guids_stay_as_delivered() {
    let (upper, lower) = (guid(10), guid(11).to_lowercase());
    assert_loads("Guid", "string", &[(&format!("\"{upper}\""), &upper), (&format!("\"{lower}\""), &lower)]);
}

#[test]
fn a_byte_order_mark_and_bare_line_feeds_are_accepted() {
    let bc = Bc::new("");
    let text = bc.csv(&[widget(1, 1, "bolt"), widget(2, 2, "nut")]);
    bc.write(&bc.delta("a.csv"), format!("\u{feff}{}", text.replace("\r\n", "\n")));
    bc.sync().succeeded();
    assert_eq!(bc.rows(), ["1|bolt", "2|nut"]);
}

#[test]
fn a_large_file_whose_texts_look_like_rows_is_split_at_the_real_ones() {
    let bc = Bc::with_fields(&[NO, NAME], "");
    let decoy = bc.lines(&[widget(0, 1, "decoy")]).repeat(20);
    let escaped = decoy.replace('"', "\\\"");
    let rows: Vec<_> = (1..=2500).map(|id| widget(id, id, &escaped)).collect();
    assert_eq!(bc.apply(&rows), [2500, 0, 0, 2500]);
    assert!(bc.table().rows(&["name_2"]).iter().all(|name| *name == decoy));
}

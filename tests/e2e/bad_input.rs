//! A bad file gets a clear message, blocks no other, and loses nothing.

use crate::harness::bc::{Bc, MANIFEST, NAME, NO, Row, WIDGETS, row, widget};
use crate::harness::sap::{self, Flow, ID, change};
use crate::harness::{NO_ROWS, Site, decimal};

/// Stands in each row that is spoiled, and must appear in no message.
const PRIVATE: &str = "Salary of Q";

fn entry(id: u32, name: &str, due: &str) -> Row {
    row(id, id, &format!(r#""{id}","{name}",7,1.5,true,{due}"#))
}

fn entries(settings: &str) -> Bc {
    let typed = [("Stock-3", "Int32"), ("Price-4", "Decimal"), ("Blocked-5", "Boolean"), ("Due-6", "Date")];
    Bc::with_fields(&[&[NO, NAME][..], &typed].concat(), settings)
}

/// Spoils a file whose line 3 is the last, and follows it from its refusal to its repair.
#[track_caller]
fn assert_refused(spoil: impl Fn(&str) -> Vec<u8>, facts: &[&str]) {
    let bc = entries("delete_deltas = true");
    let good = bc.csv(&[entry(1, "bolt", ""), entry(2, PRIVATE, "2024-02-29")]);
    bc.write(&bc.delta("spoiled.csv"), spoil(&good));
    bc.deliver("sound.csv", &[entry(3, "pin", "")]);
    for _ in 0..2 {
        bc.sync().failed(&[&["spoiled.csv", "retry"], facts].concat()).without_showing(PRIVATE);
    }
    assert_eq!(bc.table().rows(&["no_1"]), ["3"]);
    assert_eq!(bc.deltas(), ["spoiled.csv"]);
    bc.write(&bc.delta("spoiled.csv"), good);
    bc.sync().succeeded();
    assert_eq!(bc.table().rows(&["no_1"]), ["1", "2", "3"]);
}

/// Replaces the last occurrence.
fn replacing(from: &str, to: impl AsRef<[u8]>) -> impl Fn(&str) -> Vec<u8> {
    move |text| {
        let (before, after) = text.rsplit_once(from).unwrap();
        [before.as_bytes(), to.as_ref(), after.as_bytes()].concat()
    }
}

fn cut_after(end: &str) -> impl Fn(&str) -> Vec<u8> {
    move |text| text.as_bytes()[..text.rfind(end).unwrap() + end.len()].to_vec()
}

#[test]
fn a_row_that_is_cut_off_is_refused() {
    assert_refused(cut_after(",7,1."), &["line 3"]);
    assert_refused(cut_after(&format!("{PRIVATE}\"")), &["line 3"]);
    assert_refused(cut_after("\"Acme"), &["line 3"]);
}

#[test]
fn a_row_with_too_few_or_too_many_fields_is_refused() {
    assert_refused(replacing(",7,", ","), &["line 3"]);
    assert_refused(replacing("Ltd.\"", "Ltd.\",more"), &["line 3"]);
}

#[test]
fn a_value_of_the_wrong_type_is_refused() {
    assert_refused(replacing("2024-02-29", PRIVATE), &["line 3", "Due-6", "date"]);
    assert_refused(replacing("2024-02-29", "2023-02-29"), &["line 3", "Due-6", "date such as 2025-03-09"]);
    assert_refused(replacing(",true,", ",Ja,"), &["line 3", "Blocked-5"]);
}

#[test]
fn a_number_that_does_not_fit_is_refused_and_not_rounded() {
    assert_refused(replacing(",7,", ",2147483648,"), &["line 3", "Stock-3"]);
    assert_refused(replacing(",1.5,", ",0.000000000000000000001,"), &["line 3", "Price-4"]);
    assert_refused(replacing(",1.5,", ",1000000000000000000,"), &["line 3", "Price-4"]);
}

#[test]
fn text_that_is_not_utf8_is_refused() {
    assert_refused(replacing("Q\"", b"Q M\xfcller\""), &["line 3", "UTF-8"]);
}

#[test]
fn a_field_over_the_size_limit_is_refused() {
    let huge = format!("{PRIVATE}{}", "x".repeat(16 << 20));
    assert_refused(replacing(PRIVATE, huge), &["line 3", "Name-2", "16 MiB"]);
}

#[test]
fn a_row_without_its_system_id_or_version_is_refused() {
    assert_refused(replacing("\"{00000002-AAAA-4BBB-8CCC-DDDDDDDDDDDD}\"", ""), &["line 3", "systemId"]);
    assert_refused(replacing("-29,2,", "-29,,"), &["line 3", "timestamp-0"]);
}

#[test]
fn a_file_without_the_system_columns_is_refused_naming_them() {
    let bare = format!("No-1,Name-2\r\n\"2\",\"{PRIVATE}\"\r\n");
    assert_refused(|_| bare.clone().into_bytes(), &["timestamp", "systemId", "SystemCreatedAt"]);
}

#[test]
fn a_schema_without_the_system_columns_is_refused_naming_them() {
    let bc = Bc::new("");
    let attributes = r#"[{"name":"No-1","dataFormat":"String","appliedTraits":[],"displayName":"No."}]"#;
    let schema = format!(r#"{{"definitions":[{{"entityName":"Widget-50100","hasAttributes":{attributes}}}]}}"#);
    bc.write(&bc.schema_file(), schema);
    bc.write(&bc.delta("a.csv"), "No-1\r\n\"1\"\r\n");
    bc.sync().failed(&["Widget-50100", "timestamp", "systemId", "SystemCreatedAt"]).marked_as_failed(WIDGETS);
}

#[test]
fn a_bad_row_deep_in_a_file_is_named_by_its_line_and_holds_all_rows_back() {
    let (bc, padding) = (entries(""), "x".repeat(300));
    let due = |id| if id == 29_000 { "soon" } else { "" };
    bc.deliver("long.csv", &(1..=30_000).map(|id| entry(id, &padding, due(id))).collect::<Vec<_>>());
    bc.deliver("sound.csv", &[entry(40_000, "pin", "")]);
    bc.sync().failed(&["long.csv", "line 29001", "Due-6"]);
    assert_eq!(bc.table().rows(&["no_1"]), ["40000"]);
}

#[test]
fn every_bad_file_is_reported_and_other_entities_are_done() {
    let bc = entries("");
    bc.deliver("first.csv", &[entry(1, "bolt", "soon")]);
    bc.deliver("second.csv", &[entry(2, "nut", "later")]);
    let gadgets = bc.another("Gadget-50101");
    gadgets.deliver("a.csv", &[widget(1, 3, "lamp")]);
    assert_eq!(bc.sync().failed(&["first.csv", "second.csv"]).counts("bc.Gadget-50101"), [1, 0, 0, 1]);
    assert_eq!(gadgets.rows(), ["1|lamp"]);
}

#[test]
fn a_mended_file_keeps_the_rank_it_had_when_it_was_refused() {
    let bc = entries("");
    bc.deliver("a.csv", &[entry(1, "earlier", ""), entry(2, "nut", "soon")]);
    bc.sync().failed(&["a.csv"]);
    bc.deliver("b.csv", &[entry(1, "later", "")]);
    bc.replace(&bc.delta("a.csv"), "soon", "");
    bc.sync().succeeded();
    assert_eq!(bc.table().rows(&["name_2"]), ["later", "nut"]);
}

#[test]
fn removing_a_bad_file_ends_the_failure() {
    let bc = entries("");
    bc.deliver("a.csv", &[entry(1, "bolt", "soon")]);
    bc.sync().failed(&["a.csv"]);
    bc.remove(&bc.delta("a.csv"));
    bc.sync().succeeded();
    assert_eq!(bc.rows(), NO_ROWS);
}

#[test]
fn max_bad_rows_lets_a_file_pass_with_that_many_rows_set_aside() {
    let bc = entries("max_bad_rows = 1");
    bc.deliver("a.csv", &[entry(1, "bolt", ""), entry(2, "nut", PRIVATE), entry(3, "pin", ""), entry(4, "cog", "?")]);
    bc.sync().failed(&["a.csv", "Due-6"]).without_showing(PRIVATE);
    bc.configure("max_bad_rows = 2");
    assert_eq!(bc.sync().succeeded().without_showing(PRIVATE).counts(WIDGETS), [2, 0, 0, 2]);
    assert_eq!(bc.table().rows(&["name_2"]), ["bolt", "pin"]);
}

#[test]
fn a_broken_manifest_fails_its_source_until_it_is_mended() {
    let bc = Bc::new("");
    let whole = bc.read(MANIFEST);
    bc.deliver("a.csv", &[widget(1, 1, "bolt")]);
    bc.write(MANIFEST, &whole[..whole.len() / 2]);
    bc.sync().failed(&["deltas.manifest.cdm.json", "line 1"]);
    bc.remove(MANIFEST);
    bc.sync().failed(&["deltas.manifest.cdm.json"]);
    bc.write(MANIFEST, whole);
    assert_eq!(bc.sync().succeeded().counts(WIDGETS), [1, 0, 0, 1]);
}

#[test]
fn a_broken_or_missing_schema_fails_its_entity_alone() {
    let bc = Bc::new("");
    bc.another("Gadget-50101").deliver("a.csv", &[widget(1, 1, "lamp")]);
    bc.write(&bc.schema_file(), "{\"definitions\": [");
    let run = bc.sync();
    assert_eq!(run.failed(&["Widget-50100.cdm.json"]).marked_as_failed(WIDGETS).counts("bc.Gadget-50101")[0], 1);
    bc.remove(&bc.schema_file());
    bc.sync().failed(&["Widget-50100.cdm.json"]).marked_as_failed(WIDGETS);
}

/// Like [`assert_refused`], for a part of changes whose second row is the last.
#[track_caller]
fn assert_part_refused(format: &'static str, spoil: impl Fn(Vec<u8>) -> Vec<u8>, facts: &[&str]) {
    let columns = [ID, sap::NAME, ("NETWR", decimal(15, 2))];
    let flow = Flow::with_columns(&columns, "delete_deltas = true").in_format(format);
    flow.write_metadata(&["ID"]);
    flow.load(&["0|loaded|0"]);
    let name = format!("delta/part-spoiled.{format}");
    flow.deliver(&name, &[change("U", "1|bolt|1"), change("U", &format!("2|{PRIVATE}|7.25"))]);
    let (path, good) = (flow.inside(&name), flow.read(&flow.inside(&name)));
    flow.write(&path, spoil(good.clone()));
    flow.deliver(&format!("delta/part-sound.{format}"), &[change("U", "3|pin|3")]);
    flow.sync().failed(&[&[name.as_str()], facts].concat()).without_showing(PRIVATE);
    assert_eq!(flow.table().rows(&["id"]), ["0", "3"]);
    assert!(flow.path(&path).exists());
    flow.write(&path, good);
    flow.sync().succeeded();
    assert_eq!(flow.table().rows(&["id"]), ["0", "1", "2", "3"]);
}

fn as_text(spoil: impl Fn(&str) -> Vec<u8>) -> impl Fn(Vec<u8>) -> Vec<u8> {
    move |bytes| spoil(&String::from_utf8(bytes).unwrap())
}

#[test]
fn a_parquet_part_with_a_broken_footer_is_refused() {
    assert_part_refused("parquet", |bytes| bytes[..bytes.len() - 5].to_vec(), &["footer"]);
    let overlong = |bytes: Vec<u8>| [&bytes[..bytes.len() - 8], b"\xff\xff\xff\x7fPAR1"].concat();
    assert_part_refused("parquet", overlong, &["footer"]);
}

#[test]
fn a_parquet_part_with_a_broken_page_is_refused() {
    assert_part_refused("parquet", |bytes| [&bytes[..4], &[0xff; 40], &bytes[44..]].concat(), &[]);
}

#[test]
fn a_text_part_that_is_cut_off_is_refused() {
    assert_part_refused("csv", as_text(cut_after("7.2")), &["line 3"]);
    assert_part_refused("jsonl", as_text(cut_after("7.2")), &["line 2"]);
}

#[test]
fn a_text_part_with_a_value_that_does_not_fit_is_refused() {
    assert_part_refused("csv", as_text(replacing("7.25", "7.255")), &["line 3", "NETWR"]);
    assert_part_refused("jsonl", as_text(replacing("7.25", format!("\"{PRIVATE}\""))), &["line 2", "NETWR"]);
}

#[test]
fn a_part_with_an_unknown_operation_or_none_is_refused() {
    assert_part_refused("csv", as_text(replacing(",U,", ",Z,")), &["line 3", "__operation_type"]);
    assert_part_refused("csv", as_text(replacing("__operation_type", "OPERATION")), &["__operation_type"]);
}

#[test]
fn max_bad_rows_sets_rows_of_a_parquet_part_aside() {
    let flow = Flow::new("");
    flow.load(&["0|loaded"]);
    flow.deliver("delta/part-a.parquet", &[change("U", "1|bolt"), change("Z", "2|nut")]);
    flow.sync().failed(&["part-a.parquet", "row 2", "__operation_type"]);
    flow.configure("max_bad_rows = 1", "key = ['ID']");
    flow.sync().succeeded();
    assert_eq!(flow.rows(), ["0|loaded", "1|bolt"]);
}

#[test]
fn max_bad_rows_does_not_excuse_a_row_that_may_have_swallowed_others() {
    // The second quote gives a row with stray text, or a whole one with a bad value.
    for last in ["4,\"cog\",U,4", "4,cog\",Z,4"] {
        let flow = Flow::new("max_bad_rows = 1");
        let rows = format!("ID,NAME,__operation_type,__sequence_number\n1,\"bolt,U,1\n2,nut,U,2\n{last}\n5,pin,U,5\n");
        flow.write(&flow.inside("delta/part-a.csv"), rows);
        flow.sync().failed(&["part-a.csv", "line 2", "closing quote"]);
        assert_eq!(flow.tables(), NO_ROWS);
    }
}

#[test]
fn a_change_with_neither_sequence_number_nor_timestamp_is_refused() {
    let unordered = |text: &str| format!("{text}9,cog,1,U,,\n").into_bytes();
    assert_part_refused("csv", as_text(unordered), &["line 4", "both empty"]);
}

#[test]
fn a_column_without_a_name_is_refused_by_its_position() {
    assert_part_refused("csv", as_text(|text| text.replace('\n', ",\n").into()), &["column 7 has no name"]);
    assert_refused(|text| text.replace("\r\n", ",\r\n").into(), &["column 14 has no name"]);
}

#[test]
fn a_spoiled_first_line_is_named_as_the_cause() {
    assert_refused(|text| text.replace("\r\n", "\r").into(), &["line 1", "end in CR"]);
    for before in ["sep=,\r\n", "Export: widgets\r\n"] {
        assert_refused(|text| format!("{before}{text}").into(), &["first line must be the header"]);
    }
    assert_refused(|text| text.replacen(',', ", ", 12).into(), &["first line must be the header"]);
    assert_part_refused("csv", as_text(|text| text.replace('\n', "\r").into()), &["end in CR"]);
    assert_part_refused("csv", as_text(|text| text.to_lowercase().into()), &["column ID", "another case"]);
    assert_part_refused("csv", as_text(|text| text.replacen(',', ", ", 5).into()), &["column NAME", "spaces"]);
}

#[test]
fn a_line_of_spaces_is_blank() {
    let bc = Bc::new("");
    let (first, second) = (bc.csv(&[widget(1, 1, "bolt")]), bc.lines(&[widget(2, 2, "nut")]));
    bc.write(&bc.delta("a.csv"), format!("  \r\n{first} \r\n{second}  \n"));
    assert_eq!(bc.sync().succeeded().counts(WIDGETS), [2, 0, 0, 2]);
}

#[test]
fn a_describing_file_in_utf16_is_said_not_to_be_utf8() {
    let spoil = |site: &Site, path: &str| {
        site.write(path, site.text(path).encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
        site.sync()
    };
    let bc = Bc::new("");
    spoil(&bc, &bc.schema_file()).failed(&["Widget-50100.cdm.json", "not UTF-8"]);
    spoil(&bc, MANIFEST).failed(&["manifest", "not UTF-8"]);
    spoil(&bc, "erplake.toml").was_called_wrongly(&["erplake.toml", "not UTF-8"]);
    let flow = Flow::new("").in_format("csv");
    flow.write_metadata(&["ID"]);
    flow.load(&["1|bolt"]);
    spoil(&flow, &flow.inside("initial/.sap.partfile.metadata")).failed(&["metadata", "not UTF-8"]);
}

#[test]
fn a_part_that_crashes_the_decoder_shows_only_its_error() {
    let flow = Flow::new("");
    flow.deliver("delta/part-0.parquet", &[change("U", "1|bolt"), change("U", "2|nut")]);
    let good = flow.read(&flow.inside("delta/part-0.parquet"));
    for at in 4..good.len() {
        let mut damaged = good.clone();
        damaged[at] ^= 1;
        flow.write(&flow.inside(&format!("delta/part-{at}.parquet")), damaged);
    }
    flow.sync().failed(&["it is inconsistent"]).without_showing("panicked");
}

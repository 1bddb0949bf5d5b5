//! Tables, views and queries; columns, filters and names.

use erplake_hana::{Selection, Size};
use erplake_model::ErrorKind;

use crate::rig::{Rig, fails, names};

fn sales() -> Rig {
    let rig = Rig::new(&[r#"CREATE COLUMN TABLE $."/BIC/AZSALES"
        ("/VSO/R_PKGRP" NVARCHAR(9), "say ""hi""?" INTEGER, ID INTEGER PRIMARY KEY, NOTE NCLOB)"#]);
    rig.insert("/BIC/AZSALES", &["'a/b', 30, 3, 'x'", "'O''Neil', 10, 1, 'y'", "NULL, 20, 2, 'z'"]);
    rig
}

#[test]
fn names_with_slashes_and_quotes_work() {
    let rig = sales();
    let plan = rig.plan(&rig.table("/BIC/AZSALES"), Size::Records(2));
    let columns: Vec<_> = plan.0.columns().iter().map(|column| column.name()).collect();
    assert_eq!(columns, ["/VSO/R_PKGRP", "say \"hi\"?", "ID", "NOTE"]);
    assert_eq!(rig.chunks(&plan).concat(), ["O'Neil|10|1|y", "NULL|20|2|z", "a/b|30|3|x"]);
}

#[test]
fn chosen_columns_come_in_their_order_with_the_key_and_under_either_spelling() {
    let rig = sales();
    let selection = Selection { columns: names(&["NOTE", "vso_r_pkgrp"]), ..rig.table("/BIC/AZSALES") };
    assert_eq!(rig.rows(&selection)[0], "y|O'Neil|1");
    assert_eq!(rig.rows(&Selection { omit_key: true, ..selection })[0], "y|O'Neil");
}

#[test]
fn a_group_value_is_never_sql() {
    let rig = sales();
    for (value, ids) in [(Some("O'Neil"), &["1"][..]), (None, &["2"]), (Some("a/b"), &["3"]), (Some("' OR ''='"), &[])]
    {
        let equal = vec![("/VSO/R_PKGRP".to_owned(), value.map(str::to_owned))];
        assert_eq!(rig.rows(&Selection { columns: names(&["ID"]), equal, ..rig.table("/BIC/AZSALES") }), ids);
    }
}

#[test]
fn a_filter_holds_in_every_chunk_whatever_it_ends_with() {
    let rig = sales();
    let filter = Some("ID = 1 OR ID = 3 -- odd".to_owned());
    let selection = Selection { columns: names(&["ID"]), filter, ..rig.table("/BIC/AZSALES") };
    assert_eq!(rig.chunks(&rig.plan(&selection, Size::Records(1))), [["1"], ["3"]]);
}

#[test]
fn a_query_keeps_its_order_and_is_cut_only_if_it_is_given_a_key() {
    let rig = sales();
    let query = rig.query("SELECT ID AS N FROM $.\"/BIC/AZSALES\" ORDER BY ID DESC; -- newest first\n");
    assert_eq!(rig.chunks(&rig.plan(&query, Size::Records(2))), [["3", "2", "1"]]);
    let keyed = Selection { key: names(&["N"]), ..query };
    assert_eq!(rig.chunks(&rig.plan(&keyed, Size::Records(2))), [&["1", "2"][..], &["3"]]);
}

#[test]
fn a_query_cannot_write() {
    let rig = sales();
    fails(rig.read(&rig.query("DELETE FROM $.\"/BIC/AZSALES\"")), ErrorKind::BadInput, &["the query", "257"]);
    assert_eq!(rig.rows(&rig.table("/BIC/AZSALES")).len(), 3);
}

#[test]
fn a_wrong_name_is_named() {
    let rig = sales();
    let table = rig.table("/BIC/AZSALES");
    fails(rig.read(&rig.table("sales")), ErrorKind::BadInput, &[".sales", "259", "case matters"]);
    fails(rig.read(&Selection { columns: names(&["NOTES"]), ..table.clone() }), ErrorKind::Config, &["`NOTE`"]);
    fails(rig.read(&Selection { key: names(&["NOTE"]), ..table }), ErrorKind::Config, &["column NOTE", "compare"]);
}

#[test]
fn a_query_that_begins_with_a_with_list_is_read_whole_and_in_chunks() {
    let rig = sales();
    let query =
        rig.query("-- Ann's\nWITH X AS (SELECT ID FROM $.\"/BIC/AZSALES\") SELECT ID FROM X ORDER BY ID; /* end */");
    assert_eq!(rig.chunks(&rig.plan(&query, Size::Bytes(99))), [["1", "2", "3"]]);
    let keyed = Selection { key: names(&["ID"]), filter: Some("ID > 1".to_owned()), ..query };
    assert_eq!(rig.chunks(&rig.plan(&keyed, Size::Records(1))), [["2"], ["3"]]);
}

#[test]
fn a_blank_filter_is_none() {
    let rig = sales();
    assert_eq!(rig.rows(&Selection { filter: Some(" \n".to_owned()), ..rig.table("/BIC/AZSALES") }).len(), 3);
}

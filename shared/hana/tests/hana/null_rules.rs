//! Null rules over whole columns.

use erplake_hana::{Selection, Size, Tallies};
use erplake_model::{ErrorKind, Match, NullRule};

use crate::rig::{Rig, fails, names, read};

fn dates(values: &[&str]) -> Rig {
    let rig = Rig::new(&["CREATE COLUMN TABLE $.T (ID INTEGER PRIMARY KEY, D NVARCHAR(8))"]);
    values.iter().enumerate().for_each(|(id, value)| rig.insert("T", &[&format!("{id}, {value}")]));
    rig
}

/// No value can match both patterns, but for `2` followed by zeros.
fn either(rig: &Rig, matching: Option<Match>) -> Selection {
    let rule = NullRule { field: "D".into(), not_nulls: names(&["^2", "0000$"]), matching, ..NullRule::default() };
    Selection { null_rules: vec![rule], ..rig.table("T") }
}

#[test]
fn replacements_are_counted_and_null_stays_null() {
    let rig = dates(&["'00000000'", "'20240131'", "NULL", "' '"]);
    let null_const = Some("19000101".to_owned());
    let rule = NullRule { field: "D".into(), null_const, nulls: names(&["^0*$", r"\s$"]), ..NullRule::default() };
    let (rows, outcome) = rig.read(&Selection { null_rules: vec![rule], ..rig.table("T") }).unwrap();
    assert_eq!(rows, ["0|19000101", "1|20240131", "2|NULL", "3|19000101"]);
    assert_eq!(outcome.tallies.notes(), ["column D: 2 values replaced by the null rule"]);
}

#[test]
fn patterns_that_together_reject_every_value_stop_the_plan_until_match_is_given() {
    let rig = dates(&["'20240131'", "'00000000'", "'junk'"]);
    let mut connection = rig.connect();
    let extract = connection.describe(&either(&rig, None)).unwrap();
    fails(connection.plan(&extract, Size::Unlimited), ErrorKind::Stopped, &["column D", "`match`"]);
    for (matching, rows) in
        [(Match::Any, ["0|20240131", "1|00000000", "2|NULL"]), (Match::All, ["0|NULL", "1|NULL", "2|NULL"])]
    {
        assert_eq!(rig.chunks(&rig.plan(&either(&rig, Some(matching)), Size::Unlimited)), [rows]);
    }
}

#[test]
fn whether_a_column_is_wiped_is_judged_over_all_chunks() {
    let rig = dates(&["'20240131'", "'20000000'"]);
    let (extract, chunks) = rig.plan(&either(&rig, None), Size::Records(1));
    let check = || {
        let mut all = Tallies::default();
        chunks.iter().for_each(|chunk| all.merge(&read(&mut rig.connect(), &extract, chunk).unwrap().1.tallies));
        all.check()
    };
    check().unwrap();
    rig.sql("DELETE FROM $.T WHERE ID = 1");
    fails(check(), ErrorKind::Stopped, &["column D", "`match`"]);
}

#[test]
fn a_rule_without_effect_warns_and_a_wrong_pattern_is_named() {
    let rig = dates(&[]);
    let rule = |field: &str, it: &str| NullRule { field: field.into(), nulls: names(&[it]), ..NullRule::default() };
    let idle = Selection { null_rules: vec![rule("ID", "0"), rule("GONE", "0")], ..rig.table("T") };
    assert_eq!(rig.plan(&idle, Size::Unlimited).0.warnings().len(), 2);
    let empty = Selection { null_rules: vec![NullRule { field: "D".into(), ..NullRule::default() }], ..rig.table("T") };
    assert!(rig.plan(&empty, Size::Unlimited).0.warnings()[0].contains("neither `nulls` nor `not_nulls`"));
    let twice = Selection { null_rules: vec![rule("D", "0"), rule("D", "1")], ..rig.table("T") };
    fails(rig.read(&twice), ErrorKind::Config, &["column D", "two null rules"]);
    let wrong = Selection { null_rules: vec![rule("D", "(0")], ..rig.table("T") };
    fails(wrong.check(), ErrorKind::Config, &["column D", "`(0`"]);
}

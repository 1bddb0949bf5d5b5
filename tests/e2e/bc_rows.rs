//! Which of Business Central's rows are one record, and which of them stays.

use crate::harness::bc::{Bc, WIDGETS, deletion, guid, row, widget};
use crate::harness::{NO_ROWS, in_both_modes};

const UNIQUE: &str = "unique_business_key = true";

#[test]
fn one_system_id_in_two_companies_is_two_rows() {
    let bc = Bc::new("");
    bc.apply(&[widget(1, 1, "bolt").of("Acme Ltd."), widget(1, 2, "Schraube").of("Acme GmbH")]);
    assert_eq!(bc.table().rows(&["company", "name_2"]), ["Acme GmbH|Schraube", "Acme Ltd.|bolt"]);
    bc.apply(&[deletion(1, 3).of("Acme Ltd.")]);
    assert_eq!(bc.rows(), ["1|Schraube"]);
}

#[test]
fn a_table_shared_by_all_companies_is_keyed_by_system_id_alone() {
    let mut bc = Bc::undeclared("");
    bc.per_company = false;
    bc.export_schema();
    bc.deliver("a.csv", &[widget(1, 1, "bolt"), widget(2, 2, "nut")]);
    bc.apply(&[widget(1, 1, "bolt"), deletion(2, 3)]);
    assert_eq!(bc.rows(), ["1|bolt"]);
    assert_eq!(bc.table().types(&["company"]), ["absent"]);
}

#[test]
fn a_renamed_record_stays_one_row() {
    let bc = Bc::new("");
    bc.apply(&[row(1, 1, r#""OLD","bolt""#)]);
    assert_eq!(bc.apply(&[row(1, 2, r#""NEW","bolt""#)]), [0, 1, 0, 1]);
    assert_eq!(bc.rows(), ["NEW|bolt"]);
}

#[test]
fn a_row_older_than_the_audit_fields_is_no_delete() {
    let bc = Bc::new("");
    bc.deliver("a.csv", &[widget(1, 1, "antique").modified(None)]);
    bc.replace(&bc.delta("a.csv"), "2024-01-01", "1900-01-01");
    bc.sync().succeeded();
    assert_eq!(bc.table().rows(&["name_2", "systemmodifiedat_2000000003"]), ["antique|NULL"]);
}

#[test]
fn the_highest_version_decides_for_a_record_deleted_inserted_and_deleted_again() {
    let life = [widget(1, 1, "first life"), deletion(1, 2), widget(1, 3, "second life"), deletion(1, 4)];
    for (arrivals, rows) in [
        (&[0, 1, 2, 3][..], &NO_ROWS[..]),
        (&[3, 1, 0, 2], &NO_ROWS),
        (&[1, 0, 2], &["1|second life"]),
        (&[2, 1, 0], &["1|second life"]),
    ] {
        let (together, one_by_one) = (Bc::new(""), Bc::new(""));
        for &index in arrivals {
            together.deliver(&format!("{index}.csv"), &life[index..=index]);
            one_by_one.apply(&life[index..=index]);
        }
        together.sync().succeeded();
        assert_eq!(together.rows(), rows, "{arrivals:?}");
        assert_eq!(one_by_one.rows(), rows, "{arrivals:?}");
    }
}

#[test]
fn a_rolled_back_posting_stays_by_default() {
    let bc = Bc::new("");
    bc.apply(&[row(1, 1, r#""7","rolled back""#), row(2, 2, r#""7","posted""#)]);
    assert_eq!(bc.rows(), ["7|posted", "7|rolled back"]);
}

#[test]
fn with_a_unique_business_key_only_the_newer_posting_stays_whichever_comes_first() {
    let (older, newer) = (row(2, 1, r#""7","rolled back""#), row(1, 2, r#""7","posted""#));
    in_both_modes(|mode| {
        let (older, newer) = (older.clone(), newer.clone());
        for files in [
            vec![vec![newer.clone(), older.clone()]],
            vec![vec![older.clone()], vec![newer.clone()]],
            vec![vec![newer], vec![older]],
        ] {
            let bc = Bc::new(&format!("{UNIQUE}\n{mode}"));
            for rows in files {
                assert_eq!(bc.apply(&rows)[3], 1);
            }
            assert_eq!(bc.table().rows(&["name_2", "systemid_2000000000"]), [format!("posted|{}", guid(1))]);
        }
    });
}

#[test]
fn a_business_key_is_unique_within_its_company_only() {
    let bc = Bc::new(UNIQUE);
    bc.apply(&[row(1, 1, r#""7","posted""#).of("Acme Ltd.")]);
    bc.apply(&[row(2, 2, r#""7","gebucht""#).of("Acme GmbH")]);
    assert_eq!(bc.rows(), ["7|gebucht", "7|posted"]);
}

#[test]
fn the_blank_business_key_of_a_delete_displaces_no_row() {
    let bc = Bc::new(UNIQUE);
    bc.apply(&[row(1, 1, r#""","blank number""#), widget(2, 2, "nut")]);
    bc.apply(&[deletion(2, 3)]);
    assert_eq!(bc.rows(), ["|blank number"]);
}

#[test]
fn records_that_swap_their_business_keys_both_stay() {
    let bc = Bc::new(UNIQUE);
    bc.apply(&[row(1, 1, r#""A","bolt""#), row(2, 2, r#""B","nut""#)]);
    bc.apply(&[row(1, 3, r#""B","bolt""#), row(2, 4, r#""A","nut""#)]);
    assert_eq!(bc.rows(), ["A|nut", "B|bolt"]);
}

#[test]
fn a_restored_database_stops_the_entity() {
    let bc = Bc::new("");
    bc.apply(&[widget(1, 500, "before the restore")]);
    bc.deliver("restored.csv", &[widget(1, 200, "after the restore").modified(Some(900)), widget(2, 201, "nut")]);
    for _ in 0..2 {
        bc.sync().failed(&["Widget-50100", "restor"]).marked_as_failed(WIDGETS).without_showing("after the restore");
    }
    assert_eq!(bc.rows(), ["1|before the restore"]);
}

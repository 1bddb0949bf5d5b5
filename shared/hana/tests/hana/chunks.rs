//! Chunks are even, and cover every row once, whatever the key is like and whatever happens after the plan.

use erplake_hana::{Chunk, Extract, Flow, Selection, Size};

use crate::rig::{BATCH_BYTES, Rig, names, numbered, shown};

fn with_rows(rows: u32) -> Rig {
    Rig::new(&numbered(rows).each_ref().map(String::as_str))
}

fn sizes(chunks: &[Vec<String>]) -> Vec<usize> {
    chunks.iter().map(Vec::len).collect()
}

/// Says to stop after every batch of one row, and goes on with the rest.
fn in_pieces(rig: &Rig, extract: &Extract) -> Vec<Vec<String>> {
    let (mut connection, mut pieces, mut rest) = (rig.connect(), Vec::new(), Some(Chunk::default()));
    while let Some(chunk) = rest {
        let mut rows = Vec::new();
        let read = connection.read(extract, &chunk, 1, |batch| {
            rows.extend(shown(&batch.rows));
            Ok(Flow::Stop)
        });
        rest = read.unwrap().rest;
        pieces.push(rows);
    }
    pieces
}

#[test]
fn a_skewed_composite_key_gives_even_chunks_in_order() {
    let rig = Rig::new(&[
        "CREATE COLUMN TABLE $.T (C NVARCHAR(3), Y INTEGER, N BIGINT, PRIMARY KEY (C, Y, N))",
        "INSERT INTO $.T SELECT '100', 2024, GENERATED_PERIOD_START * GENERATED_PERIOD_START \
            FROM SERIES_GENERATE_INTEGER(1, 0, 90)",
        "INSERT INTO $.T SELECT '200', GENERATED_PERIOD_START, -5 FROM SERIES_GENERATE_INTEGER(1, 0, 12)",
        "INSERT INTO $.T VALUES ('000', 9999, 9000000000)",
    ]);
    let plan = rig.plan(&rig.table("T"), Size::Records(25));
    let chunks = rig.chunks(&plan);
    assert_eq!(sizes(&chunks), [25, 25, 25, 25, 3]);
    assert_eq!(plan.1.iter().map(|chunk| chunk.rows).collect::<Vec<_>>(), [25, 25, 25, 25, 3]);
    assert_eq!(chunks.concat(), rig.rows(&rig.query("SELECT * FROM $.T ORDER BY C, Y, N")));
}

#[test]
fn no_chunk_is_empty_unless_the_table_is() {
    for (rows, records, expected) in [(6, 3, vec![3, 3]), (3, 1, vec![1, 1, 1]), (2, 5, vec![2]), (0, 5, vec![0])] {
        let rig = with_rows(rows);
        assert_eq!(sizes(&rig.chunks(&rig.plan(&rig.table("T"), Size::Records(records)))), expected);
    }
}

#[test]
fn a_key_of_any_type_can_be_cut_anywhere() {
    for (kind, literals) in [
        ("NVARCHAR(9)", &["''", "' '", "'a''; --'", "'a' || NCHAR(55357)", "'b'", "'😀'", "'\u{FFFD}'", "'?'"][..]),
        ("VARBINARY(2)", &["X'00'", "X'0000'", "X'FF'"]),
        ("DECIMAL(30,10)", &["-1.0000000001", "-1", "0", "10", "9"]),
        ("DECIMAL", &["'1E+40'", "'1E-48'", "0", "-3.14"]),
        ("DOUBLE", &["0.1", "1E300", "-1E-300"]),
        ("REAL", &["0.1", "0.3", "0.7"]),
        ("BOOLEAN", &["TRUE", "FALSE"]),
        ("DATE", &["''", "'0001-01-01'", "'1582-10-04'", "'9999-12-31'"]),
        ("TIME", &["'00:00:00'", "'12:00:01'", "'24:00:00'"]),
        ("SECONDDATE", &["''", "'2024-01-01 00:00:01'", "'2024-01-01 00:00:02'"]),
        ("TIMESTAMP", &["''", "'2024-01-01 00:00:00.0000001'", "'2024-01-01 00:00:00.0000002'"]),
    ] {
        let rig = Rig::new(&[&format!("CREATE COLUMN TABLE $.T (A {kind}, B {kind}, N INTEGER)")]);
        let all = [literals, &["NULL"]].concat();
        let pairs = all.iter().flat_map(|a| all.iter().map(move |b| (a, b)));
        pairs.enumerate().for_each(|(number, (a, b))| rig.insert("T", &[&format!("{a}, {b}, {number}")]));

        let selection = Selection { columns: names(&["N"]), omit_key: true, key: names(&["A", "B"]), ..rig.table("T") };
        let plan = rig.plan(&selection, Size::Records(1));
        let (whole, chunks) = (rig.rows(&selection), rig.chunks(&plan));
        assert_eq!((whole.len(), chunks.concat()), (all.len().pow(2), whole), "{kind}");
        assert!(chunks.iter().all(|chunk| chunk.len() == 1) || kind.starts_with("NVARCHAR"), "{kind}");
        assert_eq!(in_pieces(&rig, &plan.0), chunks, "{kind}");
    }
}

#[test]
fn rows_with_the_same_key_stay_together() {
    let rig = Rig::new(&["CREATE COLUMN TABLE $.T (K INTEGER)"]);
    rig.insert("T", &["1", "2", "2", "2", "2", "2", "3"]);
    let plan = rig.plan(&Selection { key: names(&["K"]), ..rig.table("T") }, Size::Records(2));
    assert_eq!(sizes(&rig.chunks(&plan)), [1, 5, 1]);
    assert_eq!(sizes(&in_pieces(&rig, &plan.0)), [1, 5, 1]);
}

#[test]
fn rows_and_groups_that_appear_after_the_plan_are_read_under_their_own_group() {
    let rig = Rig::new(&["CREATE COLUMN TABLE $.T (ID INTEGER PRIMARY KEY, G NVARCHAR(5))"]);
    rig.insert("T", &["10, 'b'", "20, 'b'", "30, 'b'", "15, 'd'"]);
    let selection = Selection { columns: names(&["ID"]), group_by: names(&["G"]), ..rig.table("T") };
    let (extract, chunks) = rig.plan(&selection, Size::Records(2));
    assert_eq!(chunks.iter().map(|chunk| chunk.rows).collect::<Vec<_>>(), [2, 1, 1]);

    rig.insert("T", &["1, NULL", "2, 'a'", "3, 'b'", "99, 'b'", "4, 'c'", "5, 'd'", "6, 'e'"]);
    let mut batches = Vec::new();
    for chunk in &chunks {
        let read = rig.connect().read(&extract, chunk, BATCH_BYTES, |batch| {
            batches.push(format!("{}:{}", batch.group[0].as_deref().unwrap_or("-"), shown(&batch.rows).join(",")));
            Ok(Flow::Go)
        });
        read.unwrap();
    }
    assert_eq!(batches, ["-:1", "a:2", "b:3,10,20", "b:30,99", "c:4", "d:5,15", "e:6"]);
}

#[test]
fn without_a_key_a_group_is_one_chunk_and_cannot_stop() {
    let rig = Rig::new(&["CREATE COLUMN TABLE $.T (G INTEGER)"]);
    rig.insert("T", &["1", "2", "1", "1"]);
    let plan = rig.plan(&rig.table("T"), Size::Records(1));
    assert_eq!((sizes(&rig.chunks(&plan)), sizes(&in_pieces(&rig, &plan.0))), (vec![4], vec![4]));
    let grouped = rig.plan(&Selection { group_by: names(&["G"]), ..rig.table("T") }, Size::Records(1));
    assert_eq!(sizes(&rig.chunks(&grouped)), [3, 1]);
}

#[test]
fn a_size_in_bytes_is_judged_by_the_rows_and_works_for_views() {
    let rig = with_rows(100);
    rig.sql("CREATE VIEW $.V AS SELECT * FROM $.T");
    let view = Selection { key: names(&["ID"]), ..rig.table("V") };
    // Four bytes each for the number, the text and its offset.
    for size in [Size::Bytes(40 * 12), Size::StoredBytes(40 * 12)] {
        assert_eq!(sizes(&rig.chunks(&rig.plan(&view, size))), [40, 40, 20]);
    }
}

#[test]
fn a_batch_ends_with_the_row_that_fills_it() {
    let rig = with_rows(25);
    let (extract, chunks) = rig.plan(&rig.table("T"), Size::Unlimited);
    let mut batches = Vec::new();
    let read = rig.connect().read(&extract, &chunks[0], 10 * 12, |batch| {
        batches.push(batch.rows.num_rows());
        Ok(Flow::Go)
    });
    assert_eq!((read.unwrap().rows, batches), (25, vec![10, 10, 5]));
}

#[test]
fn a_chunk_is_one_snapshot_and_the_next_is_a_new_one() {
    let rig = with_rows(200);
    let (extract, chunks) = rig.plan(&rig.table("T"), Size::Unlimited);
    let mut connection = rig.connect();
    let mut read = || {
        let deleting = |_: erplake_hana::Batch| {
            rig.sql("DELETE FROM $.T WHERE ID >= 100");
            Ok(Flow::Go)
        };
        connection.read(&extract, &chunks[0], 500, deleting).unwrap().rows
    };
    assert_eq!([read(), read()], [200, 100]);
}

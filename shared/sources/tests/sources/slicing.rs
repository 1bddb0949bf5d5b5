//! However a file is cut, it gives the same changes, errors and cursor.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::rig::{BC_SYSTEM_VALUES, ENTITY, Rig, bc_file};

const FILE: &str = "deltas/Item/a.csv";

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn slices_equal_a_whole_read(
        names in prop::collection::vec(prop_oneof![20 => "[aü,\"\\\\\r\n]{0,90}", 1 => Just("bad".to_owned())], 1..30),
        unit_bytes in 10..1000_usize,
    ) {
        let escaped: Vec<_> = names.iter().map(|name| name.replace('\\', "\\\\").replace('"', "\\\"")).collect();
        let mut rig = Rig::bc("max_bad_rows = 1");
        rig.write(FILE, bc_file(&escaped.iter().map(String::as_str).collect::<Vec<_>>()));
        let [whole, sliced] = [1 << 20, unit_bytes].map(|unit_bytes| {
            (rig.stored, rig.pace.unit_bytes) = (None, unit_bytes);
            let synced = rig.sync();
            (synced.rows(&["name_1"]), synced.intake.refused, synced.intake.set_aside, synced.intake.cursor.to_string())
        });
        prop_assert_eq!(&whole, &sliced);
        if whole.1.is_empty() {
            prop_assert!(whole.0.iter().eq(names.iter().filter(|name| *name != "bad")));
        }
    }
}

#[test]
fn a_line_break_within_quotes_that_looks_like_a_row_end_is_read_again() {
    let lookalike = format!("x,{}", BC_SYSTEM_VALUES.replace('"', "")).repeat(50);
    let mut rig = Rig::bc("");
    rig.pace.unit_bytes = 500;
    rig.write(FILE, bc_file(&[&lookalike, "last"]));
    let synced = rig.sync();
    assert!(synced.rounds > 1);
    assert_eq!(synced.rows(&["name_1"]), [&lookalike[..], "last"]);
}

#[test]
fn a_large_file_is_shared_among_the_workers_and_read_across_windows() {
    let mut rig = Rig::bc("");
    let (long, short) = ("l".repeat(5 << 20), "s".repeat(1000));
    let names = [vec![&short[..]; 5000], vec![&long], vec![&short; 100]].concat();
    rig.write(FILE, bc_file(&names));
    assert_eq!(rig.source().plan(ENTITY, None, rig.pace, &rig.round).unwrap().parts.len(), 2);
    assert!(rig.sync().rows(&["name_1"]) == names);
    rig.write(FILE, bc_file(&[&names[..], &["more"]].concat()));
    assert_eq!(rig.sync().rows(&["name_1"]), ["more"]);
}

#[test]
fn batches_stay_within_the_unit_even_if_values_outgrow_their_text() {
    let mut rig = Rig::bc("");
    let names: Vec<_> = (1..=20).map(|number| format!("Amount-{number}")).collect();
    rig.declare(&names.iter().map(|name| (&name[..], "Decimal")).collect::<Vec<_>>());
    let rows = format!("{}{BC_SYSTEM_VALUES}", "0,".repeat(20)).repeat(20_000);
    rig.write(FILE, format!("{},{}{rows}", names.join(","), crate::rig::BC_SYSTEM_HEADER));
    rig.pace.unit_bytes = 1 << 20;
    let changes = rig.sync().changes;
    assert_eq!(changes.iter().map(|it| it.rows.num_rows()).sum::<usize>(), 20_000);
    assert!(changes.iter().all(|it| it.rows.get_array_memory_size() <= 1 << 20));
}

#[test]
fn small_files_share_a_part() {
    let mut rig = Rig::bc("");
    (0..50).for_each(|number| rig.write(&format!("deltas/Item/{number}.csv"), bc_file(&["a"])));
    rig.write(FILE, bc_file(&["a", "bad"]));
    let synced = rig.sync();
    assert_eq!((synced.rows(&[]).len(), synced.intake.accepted.len(), synced.rounds), (50, 1, 1));
}

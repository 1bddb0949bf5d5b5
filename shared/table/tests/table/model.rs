//! Random changes, split into files, shuffled, repeated and applied in random groups, against a naive model.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::StringArray;
use erplake_model::{Key, KeyRange, Scope};
use erplake_table::{Counts, Operation, Table, Workers};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use crate::fixture::{Change, Content, Fixture, Id, batch, values};

const COMPANIES: [Option<&str>; 4] = [None, Some(""), Some("acme"), Some("acme\0 and its long-named sisters")];

#[derive(Clone, Debug)]
struct Delivery {
    changes: Vec<Change>,
    /// Whether a sync follows it.
    ends_group: bool,
    /// A reload that it completes: its epoch, and its company unless it covers all.
    reload: Option<(i64, Option<Option<&'static str>>)>,
}

fn deliveries(keys: i64, file_rows: usize, files: usize) -> impl Strategy<Value = Vec<Delivery>> {
    let epoch = prop_oneof![8 => Just(0), 1 => 1..3_i64];
    let change = (select(&COMPANIES[..]), -2..keys, epoch, 0..6_i64, prop::option::weighted(0.7, 0..1000_u32))
        .prop_map(|(company, number, epoch, version, text)| {
            let (id, text) = ((company.map(str::to_owned), number), text.map(|text| (text % 7).to_string()));
            Change { id, epoch, version, delivery: 0, text }
        });
    let reload = prop::option::weighted(0.04, (1..3_i64, prop::option::weighted(0.7, select(&COMPANIES[..]))));
    vec((vec(change, 0..file_rows), any::<bool>(), 1..3_usize, reload), 1..files)
        .prop_map(|files| {
            let repeated =
                files.into_iter().zip(0..).flat_map(|((mut changes, ends_group, times, reload), delivery)| {
                    changes.iter_mut().for_each(|change| change.delivery = delivery);
                    if delivery % 5 == 0 {
                        changes.retain(|change| change.text.is_some());
                        changes.sort_by(|a, b| a.id.cmp(&b.id));
                    }
                    vec![Delivery { changes, ends_group, reload }; times]
                });
            repeated.collect::<Vec<_>>()
        })
        .prop_shuffle()
}

/// For each key the highest change, if no reload has buried it and it is no delete.
fn model(deliveries: &[Delivery]) -> Content {
    let mut highest: BTreeMap<&Id, &Change> = BTreeMap::new();
    let order = |change: &Change| (change.epoch, change.version, change.delivery);
    for change in deliveries.iter().flat_map(|delivery| &delivery.changes) {
        if highest.get(&change.id).is_none_or(|other| order(other) <= order(change)) {
            highest.insert(&change.id, change);
        }
    }
    for (epoch, company) in deliveries.iter().filter_map(|delivery| delivery.reload) {
        highest.retain(|id, change| change.epoch >= epoch || company.is_some_and(|company| company != id.0.as_deref()));
    }
    highest.into_iter().filter_map(|(id, change)| Some((id.clone(), change.text.clone()?))).collect()
}

fn scope((epoch, company): (i64, Option<Option<&str>>)) -> Scope {
    let prefix = |company| KeyRange::with_prefix(Key::of(&[Arc::new(StringArray::from(vec![company]))]).unwrap());
    Scope::reload(company.map(prefix).unwrap_or_default(), epoch).unwrap()
}

/// Applies the changes since `first` to a follower's copy, checking each row that they say was there before.
fn follow(table: &Table, first: u64, workers: &Workers, copy: &mut Content) {
    let complete = table.changes(first..=table.version().unwrap(), workers, &mut |changed| {
        for ((operation, before), after) in
            changed.operations.iter().zip(values(&changed.before)).zip(values(&changed.after))
        {
            assert_eq!(
                (before.is_none(), after.is_none()),
                (*operation == Operation::Insert, *operation == Operation::Delete)
            );
            if let Some((id, text)) = before {
                assert_eq!(copy.remove(&id), Some(text));
            }
            if let Some((id, text)) = after {
                assert_eq!(copy.insert(id, text), None);
            }
        }
        Ok(())
    });
    assert!(complete.unwrap());
}

fn check(deliveries: &[Delivery], deletion_vectors: bool, unit_bytes: usize) {
    let mut fixture = Fixture::new();
    (fixture.settings.deletion_vectors, fixture.settings.allow_shrink) = (deletion_vectors, true);
    fixture.workers = Workers::new(2, unit_bytes, unit_bytes * 4);
    let (mut applied, mut copy) = (0, Content::new());
    for group in deliveries.split_inclusive(|delivery| delivery.ends_group) {
        let mut table = fixture.open();
        let (first, rows_before) = (table.version().map_or(0, |version| version + 1), table.rows());
        let runs = group.iter().map(|delivery| fixture.sort(batch(&delivery.changes))).collect();
        let scopes = group.iter().filter_map(|delivery| delivery.reload.map(scope)).collect();
        let Counts { inserted, deleted, .. } = fixture.merge_runs(&mut table, runs, scopes).unwrap();
        table.maintain(&fixture.settings, &fixture.workers).unwrap();

        applied += group.len();
        let expected = model(&deliveries[..applied]);
        assert_eq!(fixture.content(), expected);
        assert_eq!(rows_before + inserted - deleted, expected.len() as u64);
        follow(&table, first, &fixture.workers, &mut copy);
        assert_eq!(copy, expected);
    }
    assert!(deletion_vectors || fixture.files("deletion_vector").is_empty());
}

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        max_shrink_time: 60_000,
        ..Config::default()
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn many_small_deliveries_equal_the_model(deliveries in deliveries(12, 24, 32), unit in select(&[2_000, 1 << 20][..])) {
        check(&deliveries, true, unit);
        check(&deliveries, false, unit);
    }
}

proptest! {
    #![proptest_config(seeded(3))]

    #[test]
    fn deliveries_of_many_blocks_equal_the_model(deliveries in deliveries(2500, 6000, 7)) {
        check(&deliveries, true, 1 << 20);
        check(&deliveries, false, 1 << 20);
    }

    #[test]
    fn more_runs_than_one_pass_takes_equal_the_model(mut deliveries in deliveries(300, 200, 100)) {
        deliveries.iter_mut().for_each(|delivery| delivery.ends_group = false);
        check(&deliveries, true, 12_000);
    }
}

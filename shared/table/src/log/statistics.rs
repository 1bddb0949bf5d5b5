//! The statistics in an `add` action, by which readers skip files.

use chrono::{DateTime, Datelike, NaiveDate};
use erplake_model::ColumnType;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::file::Bounds;
use crate::layout::Layout;

/// Delta's default. The key's columns have statistics wherever they stand.
const LEADING_COLUMNS: usize = 32;
/// With a deletion vector, the bounds may be those of deleted rows. It ends the text, which is otherwise left alone.
const LOOSE: &str = r#","tightBounds":false}"#;

pub(crate) fn statistics(layout: &Layout, rows: u64, columns: &[(u64, Option<Bounds>)]) -> String {
    let (mut least, mut greatest, mut nulls) = (Map::new(), Map::new(), Map::new());
    for (index, (column, (null_count, bounds))) in layout.columns.iter().zip(columns).enumerate() {
        if index >= LEADING_COLUMNS && !layout.key.contains(&column.name) {
            continue;
        }
        nulls.insert(column.name.clone(), (*null_count).into());
        if let Some((low, high)) = bounds.as_ref().and_then(|bounds| as_json(column.kind, bounds)) {
            least.insert(column.name.clone(), low);
            greatest.insert(column.name.clone(), high);
        }
    }
    json!({ "numRecords": rows, "minValues": least, "maxValues": greatest, "nullCount": nulls }).to_string()
}

/// Decimals get none: some readers parse them as floats, and then skip files that hold the value.
fn as_json(kind: ColumnType, bounds: &Bounds) -> Option<(Value, Value)> {
    let printable = |date: NaiveDate| (1..=9999).contains(&date.year());
    let day = |days| NaiveDate::from_epoch_days(days).filter(|&day| printable(day)).map(|day| day.to_string().into());
    let instant = |milliseconds| {
        let instant = DateTime::from_timestamp_millis(milliseconds).filter(|it| printable(it.date_naive()))?;
        Some(instant.to_rfc3339_opts(chrono::SecondsFormat::Millis, true).into())
    };
    match (kind, bounds) {
        (ColumnType::Int32, Bounds::I32(low, high)) => Some(((*low).into(), (*high).into())),
        (ColumnType::Int64, Bounds::I64(low, high)) => Some(((*low).into(), (*high).into())),
        (ColumnType::Text, Bounds::Text(low, high)) => Some((low.as_str().into(), high.as_str().into())),
        (ColumnType::Date, Bounds::I32(low, high)) => day(*low).zip(day(*high)),
        (ColumnType::Timestamp, Bounds::I64(low, high)) => {
            instant(low.div_euclid(1000)).zip(instant(high.saturating_add(999).div_euclid(1000)))
        }
        _ => None,
    }
}

/// The statistics of a file that gets a deletion vector, which must at least count its rows.
pub(crate) fn loosened(statistics: Option<&str>, rows: u64) -> String {
    match statistics {
        Some(text) if text.ends_with(LOOSE) => text.to_owned(),
        Some(text) if text.ends_with('}') && !text.contains("\"tightBounds\"") && record_count(text).is_some() => {
            format!("{}{LOOSE}", &text[..text.len() - 1])
        }
        _ => format!(r#"{{"numRecords":{rows}{LOOSE}"#),
    }
}

pub(crate) fn record_count(statistics: &str) -> Option<u64> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Counted {
        num_records: u64,
    }
    serde_json::from_str::<Counted>(statistics).ok().map(|counted| counted.num_records)
}

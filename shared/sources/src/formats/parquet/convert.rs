//! Brings a decoded column to the table's type, exactly or with a fault for each value that does not fit.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, Int64Type, TimeUnit, TimestampMicrosecondType};
use erplake_model::{Cells, ColumnType, Error, Result};

use crate::formats::{FIELD_LIMIT, field_too_long};
use crate::values::{Builder, Fault, Leniency, misfit};

const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// The narrowest column type that holds every value of an Arrow type.
pub(super) fn natural_type(decoded: &DataType) -> Option<ColumnType> {
    use DataType::*;
    Some(match decoded {
        Boolean => ColumnType::Boolean,
        Int8 | Int16 | Int32 | UInt8 | UInt16 => ColumnType::Int32,
        Int64 | UInt32 => ColumnType::Int64,
        UInt64 => ColumnType::decimal(20, 0)?,
        Float16 | Float32 => ColumnType::Float32,
        Float64 => ColumnType::Float64,
        &(Decimal128(precision, scale) | Decimal256(precision, scale)) => {
            ColumnType::decimal(precision, scale.try_into().ok()?)?
        }
        // Delta has no time of day.
        Utf8 | Dictionary(..) | Time32(_) | Time64(_) | Null => ColumnType::Text,
        Binary | FixedSizeBinary(_) => ColumnType::Binary,
        Date32 => ColumnType::Date,
        Timestamp(..) => ColumnType::Timestamp,
        _ => return None,
    })
}

pub(super) fn convert(decoded: &ArrayRef, kind: ColumnType, leniency: Leniency) -> Result<(ArrayRef, Vec<Fault>)> {
    let natural = natural_type(decoded.data_type()).ok_or_else(|| Error::internal("a column has no type"))?;
    let array = to_natural(decoded, natural, leniency)?;
    let mut faults = lost(decoded, &array, natural);
    if array.get_buffer_memory_size() > FIELD_LIMIT {
        let cells = Cells::of(&array)?;
        let is_too_long = |&row: &usize| !cells.is_null(row) && cells.string(row).len() > FIELD_LIMIT;
        faults.extend((0..array.len()).filter(is_too_long).map(|row| (row, field_too_long())));
    }
    if natural == kind && leniency != Leniency::EmptyIsNull {
        return Ok((array, faults));
    }
    if natural != kind && natural.widened(kind) == Some(kind) {
        let wide = cast(&array, &kind.arrow())?;
        faults.extend(lost(&array, &wide, kind));
        return Ok((wide, faults));
    }
    // Every other change of type goes through text, whose parsers are exact.
    let text = if natural == ColumnType::Text {
        Arc::clone(&array)
    } else {
        cast(&array, &DataType::Utf8).map_err(|_| misfit(kind))?
    };
    faults.extend(lost(&array, &text, kind));
    let (cells, mut builder) = (Cells::of(&text)?, Builder::new(kind, leniency));
    builder.extend((0..text.len()).map(|row| (!cells.is_null(row)).then(|| cells.string(row))), true);
    let (parsed, unparsed) = builder.finish(text.len())?;
    faults.extend(unparsed);
    Ok((parsed, faults))
}

/// A value that does not fit becomes null.
fn to_natural(decoded: &ArrayRef, natural: ColumnType, leniency: Leniency) -> Result<ArrayRef> {
    Ok(match *decoded.data_type() {
        // Its codes would point into an empty dictionary.
        DataType::Dictionary(..) if decoded.null_count() == decoded.len() => {
            new_null_array(&DataType::Utf8, decoded.len())
        }
        DataType::Dictionary(..) => Arc::clone(decoded),
        DataType::Decimal128(precision, _) => {
            let decimals = decoded.as_primitive::<Decimal128Type>();
            let limit = 10_u128.pow(precision.into());
            match decimals.values().iter().all(|value| value.unsigned_abs() < limit) {
                true => Arc::clone(decoded),
                false => Arc::new(decimals.null_if_overflow_precision(precision).with_data_type(natural.arrow())),
            }
        }
        DataType::Timestamp(unit, _) => {
            let ticks = cast(decoded, &DataType::Int64)?;
            let (ticks, may_cut) = (ticks.as_primitive::<Int64Type>(), leniency == Leniency::CutToMicroseconds);
            let micros = match unit {
                TimeUnit::Microsecond => ticks.reinterpret_cast::<TimestampMicrosecondType>(),
                TimeUnit::Nanosecond => {
                    ticks.unary_opt(|nanos| (may_cut || nanos % 1000 == 0).then(|| nanos.div_euclid(1000)))
                }
                _ => ticks.unary_opt(|ticks| ticks.checked_mul(nanos_per(unit) / 1000)),
            };
            Arc::new(micros.with_data_type(natural.arrow()))
        }
        DataType::Time32(unit) => times_of_day(&cast(decoded, &DataType::Int32)?, unit)?,
        DataType::Time64(unit) => times_of_day(decoded, unit)?,
        _ => cast(decoded, &natural.arrow())?,
    })
}

/// `HH:MM:SS` with as many places as the value needs. Arrow's own cast refuses 24:00:00, which SAP has.
fn times_of_day(ticks: &ArrayRef, unit: TimeUnit) -> Result<ArrayRef> {
    let written = |ticks: i64| {
        let nanos =
            ticks.checked_mul(nanos_per(unit)).filter(|nanos| (0..=86_400 * NANOS_PER_SECOND).contains(nanos))?;
        let (seconds, fraction) = (nanos / NANOS_PER_SECOND, format!(".{:09}", nanos % NANOS_PER_SECOND));
        let fraction = fraction.trim_end_matches(['0', '.']);
        Some(format!("{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60))
    };
    let ticks = cast(ticks, &DataType::Int64)?;
    Ok(Arc::new(ticks.as_primitive::<Int64Type>().iter().map(|ticks| written(ticks?)).collect::<StringArray>()))
}

fn nanos_per(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => NANOS_PER_SECOND,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1000,
        TimeUnit::Nanosecond => 1,
    }
}

/// A fault for each value that a conversion has made null.
fn lost(before: &ArrayRef, after: &ArrayRef, kind: ColumnType) -> Vec<Fault> {
    if before.null_count() == after.null_count() || before.data_type().is_null() {
        return Vec::new();
    }
    let error = match before.data_type() {
        DataType::Time32(_) | DataType::Time64(_) => Error::bad_input("the value is not a time of day"),
        _ => misfit(kind),
    };
    (0..before.len())
        .filter(|&row| after.is_null(row) && before.is_valid(row))
        .map(|row| (row, error.clone()))
        .collect()
}

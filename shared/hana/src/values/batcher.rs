//! Gathers rows into an Arrow batch.

use std::mem;

use arrow::array::{
    ArrayBuilder, ArrayRef, BinaryBuilder, BooleanBuilder, Date32Builder, Decimal128Builder, Float32Builder,
    Float64Builder, Int32Builder, Int64Builder, RecordBatch, StringBuilder, TimestampMicrosecondBuilder,
};
use arrow::datatypes::SchemaRef;
use erplake_model::{ColumnType, Error, Result};
use hdbconnect::{HdbValue, Row};

use super::calendar::{self, LAST_TICK, TICKS_A_SECOND, elapsed};
use super::{decimal, spelled, text_of};
use crate::failure::{driven, unreadable};
use crate::rules::Rule;
use crate::{Column, Extract, Tallies, Tally};

const AS_TEXT: &str = "Give the column the type \"text\" under `types`";
/// Arrow's offsets have 32 bits, and a batch has other values beside this one.
const MOST_LOB_BYTES: u64 = 1 << 30;
const OFFSET_BYTES: usize = size_of::<i32>();

pub(crate) struct Batcher<'a> {
    schema: SchemaRef,
    lanes: Vec<Lane<'a>>,
    rows: usize,
    bytes: usize,
}

impl<'a> Batcher<'a> {
    pub(crate) fn new(extract: &'a Extract) -> Result<Self> {
        let lane = |column: &'a Column| {
            let rule = column.rule.as_ref().map(Rule::compile).transpose()?.map(Box::new);
            let builder = Builder::new(column.field.kind, 0, 0);
            Ok(Lane { column, builder, rule, cuts: extract.cut_timestamps, tally: Tally::default() })
        };
        let lanes = extract.columns().iter().map(lane).collect::<Result<_>>()?;
        Ok(Self { schema: extract.schema(), lanes, rows: 0, bytes: 0 })
    }

    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Takes the LOBs out of the row, and leaves its other values.
    pub(crate) fn push(&mut self, row: &mut Row) -> Result<()> {
        for (index, lane) in self.lanes.iter_mut().enumerate() {
            self.bytes += lane.push(&mut row[index]).map_err(|error| error.in_column(lane.column.name()))?;
        }
        self.rows += 1;
        Ok(())
    }

    pub(crate) fn take(&mut self) -> Result<RecordBatch> {
        let arrays = self.lanes.iter_mut().map(|lane| lane.take(self.rows)).collect();
        (self.rows, self.bytes) = (0, 0);
        Ok(RecordBatch::try_new(self.schema.clone(), arrays)?)
    }

    pub(crate) fn tallies(&self) -> Tallies {
        let counted = self.lanes.iter().filter(|lane| lane.tally != Tally::default());
        Tallies(counted.map(|lane| (lane.column.name().to_owned(), lane.tally)).collect())
    }
}

struct Lane<'a> {
    column: &'a Column,
    builder: Builder,
    rule: Option<Box<Rule<'a>>>,
    cuts: bool,
    tally: Tally,
}

enum Builder {
    Boolean(BooleanBuilder),
    Int32(Int32Builder),
    Int64(Int64Builder),
    Float32(Float32Builder),
    Float64(Float64Builder),
    /// With the scale, and the least magnitude that has too many digits.
    Decimal(Decimal128Builder, i64, u128),
    Text(StringBuilder),
    Binary(BinaryBuilder),
    Date(Date32Builder),
    Timestamp(TimestampMicrosecondBuilder),
}

macro_rules! any_builder {
    ($builder:expr, $it:ident => $work:expr) => {
        match $builder {
            Builder::Boolean($it) => $work,
            Builder::Int32($it) => $work,
            Builder::Int64($it) => $work,
            Builder::Float32($it) => $work,
            Builder::Float64($it) => $work,
            Builder::Decimal($it, ..) => $work,
            Builder::Text($it) => $work,
            Builder::Binary($it) => $work,
            Builder::Date($it) => $work,
            Builder::Timestamp($it) => $work,
        }
    };
}

impl Builder {
    fn new(kind: ColumnType, rows: usize, bytes: usize) -> Self {
        match kind {
            ColumnType::Boolean => Self::Boolean(BooleanBuilder::with_capacity(rows)),
            ColumnType::Int32 => Self::Int32(Int32Builder::with_capacity(rows)),
            ColumnType::Int64 => Self::Int64(Int64Builder::with_capacity(rows)),
            ColumnType::Float32 => Self::Float32(Float32Builder::with_capacity(rows)),
            ColumnType::Float64 => Self::Float64(Float64Builder::with_capacity(rows)),
            ColumnType::Decimal { precision, scale } => {
                let builder = Decimal128Builder::with_capacity(rows).with_data_type(kind.arrow());
                Self::Decimal(builder, scale.into(), 10_u128.pow(precision.into()))
            }
            ColumnType::Text => Self::Text(StringBuilder::with_capacity(rows, bytes)),
            ColumnType::Binary => Self::Binary(BinaryBuilder::with_capacity(rows, bytes)),
            ColumnType::Date => Self::Date(Date32Builder::with_capacity(rows)),
            ColumnType::Timestamp => {
                Self::Timestamp(TimestampMicrosecondBuilder::with_capacity(rows).with_data_type(kind.arrow()))
            }
        }
    }
}

impl Lane<'_> {
    /// Gives the bytes that the value takes in the batch.
    #[inline]
    fn push(&mut self, value: &mut HdbValue<'static>) -> Result<usize> {
        match (&mut self.builder, &*value) {
            (Builder::Text(it), HdbValue::STRING(text)) if self.rule.is_none() => {
                it.append_value(text);
                return Ok(OFFSET_BYTES + text.len());
            }
            (Builder::Binary(it), HdbValue::BINARY(bytes) | HdbValue::GEOMETRY(bytes) | HdbValue::POINT(bytes)) => {
                it.append_value(bytes);
                return Ok(OFFSET_BYTES + bytes.len());
            }
            (builder, HdbValue::NULL) => any_builder!(builder, it => it.append_null()),
            (Builder::Boolean(it), &HdbValue::BOOLEAN(truth)) => it.append_value(truth),
            (Builder::Int32(it), &HdbValue::TINYINT(number)) => it.append_value(number.into()),
            (Builder::Int32(it), &HdbValue::SMALLINT(number)) => it.append_value(number.into()),
            (Builder::Int32(it), &HdbValue::INT(number)) => it.append_value(number),
            (Builder::Int64(it), &HdbValue::BIGINT(number)) => it.append_value(number),
            (Builder::Float32(it), &HdbValue::REAL(number)) => it.append_value(number),
            (Builder::Float64(it), &HdbValue::DOUBLE(number)) => it.append_value(number),
            (Builder::Decimal(it, scale, limit), HdbValue::DECIMAL(number)) => {
                let fitting = decimal::scaled(number, *scale).filter(|digits| digits.unsigned_abs() < *limit);
                it.append_value(fitting.ok_or_else(|| misfit(self.column, value))?);
            }
            (Builder::Date(it), HdbValue::DAYDATE(date)) => {
                let days = |days| calendar::unix_days(days).ok_or_else(|| misfit(self.column, value));
                it.append_option(elapsed(date).map(days).transpose()?);
            }
            (Builder::Timestamp(it), HdbValue::LONGDATE(time)) => {
                let ticks = elapsed(time);
                if let Some(ticks) = ticks.filter(|ticks| ticks % 10 != 0) {
                    if !self.cuts && ticks != LAST_TICK {
                        return Err(too_exact(value));
                    }
                    self.tally.cut += 1;
                }
                it.append_option(microseconds(ticks, self.column, value)?);
            }
            (Builder::Timestamp(it), HdbValue::SECONDDATE(time)) => {
                let ticks = elapsed(time).map(|seconds| seconds.saturating_mul(TICKS_A_SECOND));
                it.append_option(microseconds(ticks, self.column, value)?);
            }
            _ => return self.push_slowly(value),
        }
        Ok(match self.builder {
            Builder::Decimal(..) => size_of::<i128>(),
            Builder::Int64(_) | Builder::Float64(_) | Builder::Timestamp(_) => size_of::<i64>(),
            _ => size_of::<i32>(),
        })
    }

    #[inline(never)]
    fn push_slowly(&mut self, value: &mut HdbValue<'static>) -> Result<usize> {
        let lob_bytes = match value {
            HdbValue::SYNC_BLOB(lob) => lob.total_byte_length(),
            HdbValue::SYNC_CLOB(lob) => lob.total_byte_length(),
            HdbValue::SYNC_NCLOB(lob) => lob.total_byte_length(),
            _ => 0,
        };
        if lob_bytes > MOST_LOB_BYTES {
            return Err(Error::bad_input("a value is larger than 1 GiB").advise("Leave out the column or the row"));
        }
        let bytes = match &mut self.builder {
            Builder::Text(it) if calendar::is_empty(value) => {
                it.append_null();
                0
            }
            Builder::Text(it) => {
                let text = text_of(value, &mut self.tally)?;
                let text = self.rule.as_ref().map_or(Ok(Some(&*text)), |rule| rule.apply(&text, &mut self.tally))?;
                it.append_option(text);
                text.map_or(0, str::len)
            }
            Builder::Binary(it) if matches!(value, HdbValue::SYNC_BLOB(_)) => {
                let bytes = driven(|| mem::replace(value, HdbValue::NULL).try_into_blob()?.into_bytes())?;
                it.append_value(&bytes);
                bytes.len()
            }
            _ => return Err(unreadable("a value is not of its column's type")),
        };
        Ok(OFFSET_BYTES + bytes)
    }

    /// The next batch will be much like this one, so it starts with room for a little more.
    fn take(&mut self, rows: usize) -> ArrayRef {
        let bytes = match &self.builder {
            Builder::Text(it) if self.column.is_ordered() => it.values_slice().len(),
            Builder::Binary(it) if self.column.is_ordered() => it.values_slice().len(),
            _ => 0,
        };
        let next = Builder::new(self.column.field.kind, rows + rows / 16, bytes + bytes / 8);
        any_builder!(&mut mem::replace(&mut self.builder, next), it => ArrayBuilder::finish(it))
    }
}

#[inline]
fn microseconds(ticks: Option<i64>, column: &Column, value: &HdbValue) -> Result<Option<i64>> {
    ticks.map(|ticks| calendar::unix_microseconds(ticks).ok_or_else(|| misfit(column, value))).transpose()
}

#[cold]
fn misfit(column: &Column, value: &HdbValue) -> Error {
    let reason = match column.field.kind {
        kind @ ColumnType::Decimal { .. } => format!("a number does not fit {kind}"),
        _ => "a leap day of the Julian calendar has no place in Parquet's".to_owned(),
    };
    Error::bad_input(reason).with_value(&spelled(value).unwrap_or_default()).advise(AS_TEXT)
}

#[cold]
fn too_exact(value: &HdbValue) -> Error {
    Error::bad_input("a timestamp has a seventh digit after the second, and the type holds six")
        .with_value(&spelled(value).unwrap_or_default())
        .advise("Set `cut_timestamps = true`, or make the column text with `types`")
}

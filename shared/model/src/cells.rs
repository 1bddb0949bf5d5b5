//! Arrow arrays seen as the few physical layouts that erplake's types have.

use arrow::array::{Array, ArrayRef, AsArray, GenericByteArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{
    ByteArrayType, DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type, TimeUnit,
    TimestampMicrosecondType,
};

use crate::{Error, Result};

/// The Arrow type of text that is held as a dictionary.
pub fn coded_text() -> DataType {
    DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Utf8))
}

/// One column of one batch.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    pub values: Values<'a>,
    nulls: Option<&'a NullBuffer>,
}

#[derive(Clone, Copy)]
pub enum Values<'a> {
    /// The batch lacks the column, so every cell is null.
    Absent,
    Bits(&'a BooleanBuffer),
    I32(&'a [i32]),
    I64(&'a [i64]),
    I128(&'a [i128]),
    F32(&'a [f32]),
    F64(&'a [f64]),
    Strings(Strings<'a>),
    /// Each row's index into a dictionary, which holds no null.
    Coded(&'a [i32], Strings<'a>),
}

/// Text or binary values.
#[derive(Clone, Copy, Default)]
pub struct Strings<'a> {
    pub offsets: &'a [i32],
    pub bytes: &'a [u8],
}

impl<'a> Strings<'a> {
    fn of<T: ByteArrayType<Offset = i32>>(array: &'a GenericByteArray<T>) -> Self {
        Self { offsets: array.value_offsets(), bytes: array.value_data() }
    }

    #[inline]
    pub fn get(&self, index: usize) -> &'a [u8] {
        &self.bytes[self.offsets[index] as usize..self.offsets[index + 1] as usize]
    }

    pub fn count(&self) -> usize {
        self.offsets.len().saturating_sub(1)
    }
}

impl<'a> Cells<'a> {
    /// A column that the batch lacks is null in every row.
    pub fn or_absent(array: Option<&'a ArrayRef>) -> Result<Self> {
        array.map_or(Ok(Self { values: Values::Absent, nulls: None }), |array| Self::of(array))
    }

    /// Takes an array of a [`ColumnType`](crate::ColumnType)'s Arrow type, or a dictionary of text.
    pub fn of(array: &'a dyn Array) -> Result<Self> {
        let values = match array.data_type() {
            DataType::Boolean => Values::Bits(array.as_boolean().values()),
            DataType::Int32 => Values::I32(array.as_primitive::<Int32Type>().values()),
            DataType::Date32 => Values::I32(array.as_primitive::<Date32Type>().values()),
            DataType::Int64 => Values::I64(array.as_primitive::<Int64Type>().values()),
            DataType::Timestamp(TimeUnit::Microsecond, _) => {
                Values::I64(array.as_primitive::<TimestampMicrosecondType>().values())
            }
            DataType::Decimal128(..) => Values::I128(array.as_primitive::<Decimal128Type>().values()),
            DataType::Float32 => Values::F32(array.as_primitive::<Float32Type>().values()),
            DataType::Float64 => Values::F64(array.as_primitive::<Float64Type>().values()),
            DataType::Utf8 => Values::Strings(Strings::of(array.as_string())),
            DataType::Binary => Values::Strings(Strings::of(array.as_binary())),
            DataType::Dictionary(code, value) if **code == DataType::Int32 && **value == DataType::Utf8 => {
                let coded = array.as_dictionary::<Int32Type>();
                Values::Coded(coded.keys().values(), Strings::of(coded.values().as_string()))
            }
            other => return Err(Error::internal(format!("{other} is not a column type"))),
        };
        Ok(Self { values, nulls: array.nulls().filter(|nulls| nulls.null_count() > 0) })
    }

    pub fn has_nulls(&self) -> bool {
        self.nulls.is_some() || matches!(self.values, Values::Absent)
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.map_or(matches!(self.values, Values::Absent), |nulls| nulls.is_null(row))
    }

    /// The text or bytes of a row that is not null; empty for other types.
    #[inline]
    pub fn string(&self, row: usize) -> &'a [u8] {
        match self.values {
            Values::Strings(strings) => strings.get(row),
            Values::Coded(codes, dictionary) => dictionary.get(codes[row] as usize),
            _ => &[],
        }
    }

    /// The length of the longest text or binary value.
    pub fn longest(&self) -> usize {
        let (Values::Strings(strings) | Values::Coded(_, strings)) = self.values else { return 0 };
        let ends = strings.offsets.iter().skip(1);
        ends.zip(strings.offsets).map(|(end, start)| end - start).max().unwrap_or(0) as usize
    }
}

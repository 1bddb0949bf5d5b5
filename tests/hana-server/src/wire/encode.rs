//! How types and values appear in results.

use bigdecimal::{BigDecimal, ToPrimitive};

use super::message::{NULL_LENGTH, write_field};
use crate::data::{Family, Kind, Type, Value, calendar, decimal};
use crate::error::{Code, Result};

pub(super) const EXPONENT_BIAS: i64 = 6176;
pub(super) const MANTISSA_BITS: u32 = 113;

/// The data format that a session agreed on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Format {
    /// Lacks booleans, spatial types and fixed decimals.
    Four = 4,
    Eight = 8,
}

/// The codes of the types that are singled out.
pub(super) mod code {
    pub(crate) const TINYINT: u8 = 1;
    pub(crate) const DECIMAL: u8 = 5;
    pub(crate) const BOOLEAN: u8 = 28;
    pub(crate) const FIXED8: u8 = 81;
    pub(crate) const FIXED12: u8 = 82;
    pub(crate) const FIXED16: u8 = 76;
}

impl Format {
    /// The newest that is no newer than `version`.
    pub(crate) fn up_to(version: u32) -> Result<Self> {
        match version {
            ..4 => Err(Code::Unsupported.error(format!("data format {version}; ask for 4 or 8"))),
            4..8 => Ok(Self::Four),
            _ => Ok(Self::Eight),
        }
    }

    pub(super) fn type_code(self, ty: Type) -> u8 {
        let old = self == Self::Four;
        match ty.kind {
            Kind::Boolean if !old => code::BOOLEAN,
            Kind::Boolean | Kind::TinyInt => code::TINYINT,
            Kind::SmallInt => 2,
            Kind::Integer | Kind::IntegerArray => 3,
            Kind::BigInt => 4,
            Kind::Fixed if !old && ty.length <= 18 => code::FIXED8,
            Kind::Fixed if !old && ty.length <= 28 => code::FIXED12,
            Kind::Fixed if !old => code::FIXED16,
            Kind::Fixed | Kind::SmallDecimal | Kind::Decimal => code::DECIMAL,
            Kind::Real => 6,
            Kind::Double => 7,
            Kind::Char => 8,
            Kind::Varchar | Kind::Null => 9,
            Kind::NChar => 10,
            Kind::NVarchar => 11,
            Kind::Binary => 12,
            Kind::Geometry if !old => 74,
            Kind::Point if !old => 75,
            Kind::Varbinary | Kind::Geometry | Kind::Point => 13,
            Kind::Clob => 25,
            Kind::NClob => 26,
            Kind::Blob => 27,
            Kind::Text => 51,
            Kind::ShortText => 52,
            Kind::BinText => 53,
            Kind::Alphanum => 55,
            Kind::Timestamp => 61,
            Kind::SecondDate => 62,
            Kind::Date => 63,
            Kind::Time => 64,
            Kind::RealVector => 96,
        }
    }
}

/// The bytes of an integer or of a fixed decimal.
pub(super) fn width(type_code: u8) -> usize {
    match type_code {
        1..=4 => 1 << (type_code - 1),
        code::FIXED8 => 8,
        code::FIXED12 => 12,
        _ => 16,
    }
}

/// Writes any value but a LOB.
pub(crate) fn encode(out: &mut Vec<u8>, value: &Value, ty: Type, format: Format) -> Result<()> {
    let type_code = format.type_code(ty);
    let mut present = |number: i128| {
        out.push(1);
        out.extend_from_slice(&number.to_le_bytes()[..width(type_code)]);
    };
    match (value, ty.family()) {
        (Value::Null, Family::Temporal) => write_count(out, calendar::null(ty.kind), ty.kind),
        (Value::Integer(count), Family::Temporal) => write_count(out, *count, ty.kind),
        (Value::Null, _) if type_code == code::BOOLEAN => out.push(1),
        (Value::Integer(flag), _) if type_code == code::BOOLEAN => out.push(2 * *flag as u8),
        (Value::Null, _) if type_code == code::DECIMAL => out.extend((0x70_u128 << 120).to_le_bytes()),
        (Value::Decimal(number), _) if type_code == code::DECIMAL => out.extend(floating(number)?.to_le_bytes()),
        (Value::Null, Family::Integer | Family::Decimal) => out.push(0),
        (Value::Integer(integer), Family::Integer) => present((*integer).into()),
        (Value::Decimal(number), Family::Decimal) => present(mantissa(&number.with_scale(ty.scale.into()))?),
        (Value::Null, Family::Float) => out.extend_from_slice(&[0xff; 8][..if ty.kind == Kind::Real { 4 } else { 8 }]),
        (Value::Float(float), Family::Float) if ty.kind == Kind::Real => out.extend((*float as f32).to_le_bytes()),
        (Value::Float(float), Family::Float) => out.extend(float.to_le_bytes()),
        (Value::Null, _) => out.push(NULL_LENGTH),
        (Value::Bytes(bytes), _) if ty.kind == Kind::Alphanum => write_alphanum(out, bytes, ty.length as u8),
        (Value::Bytes(bytes), _) => write_field(out, bytes),
        _ => return Err(value.unexpected()),
    }
    Ok(())
}

fn write_count(out: &mut Vec<u8>, count: i64, kind: Kind) {
    out.extend_from_slice(&count.to_le_bytes()[..if matches!(kind, Kind::Date | Kind::Time) { 4 } else { 8 }]);
}

/// A number goes without its leading zeros, and the client puts them back.
fn write_alphanum(out: &mut Vec<u8>, bytes: &[u8], length: u8) {
    let numeric = !bytes.is_empty() && bytes.iter().all(u8::is_ascii_digit);
    let zeros = if numeric { bytes[..bytes.len() - 1].iter().take_while(|digit| **digit == b'0').count() } else { 0 };
    write_field(out, &[&[length | u8::from(numeric) << 7], &bytes[zeros..]].concat());
}

fn floating(number: &BigDecimal) -> Result<u128> {
    let number = decimal::fit(number, Type::DECIMAL)?;
    let (mantissa, exponent) = (mantissa(&number)?, EXPONENT_BIAS - number.fractional_digit_count());
    Ok(u128::from(mantissa < 0) << 127 | (exponent as u128) << MANTISSA_BITS | mantissa.unsigned_abs())
}

fn mantissa(number: &BigDecimal) -> Result<i128> {
    number.as_bigint_and_scale().0.to_i128().ok_or_else(|| Code::Overflow.error(number))
}

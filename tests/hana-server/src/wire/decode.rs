//! Reads bound parameters. Each comes with a type of the client's choosing, and is converted to the declared one.

use bigdecimal::BigDecimal;

use super::encode::{EXPONENT_BIAS, MANTISSA_BITS, code, width};
use super::message::Reader;
use crate::data::{Kind, Type, Value, convert};
use crate::error::{Code, Result};

const NULL_FLAG: u8 = 0x80;

pub(super) fn parameter(reader: &mut Reader, declared: Type) -> Result<Value> {
    let type_code = reader.u8()?;
    let (value, kind) = match type_code {
        0 | NULL_FLAG.. => return Ok(Value::Null),
        code::BOOLEAN => match reader.u8()? {
            1 => return Ok(Value::Null),
            flag => (Value::Integer((flag == 2).into()), Kind::Boolean),
        },
        code::TINYINT => (Value::Integer(reader.u8()?.into()), Kind::TinyInt),
        2..=4 => (Value::Integer(signed(reader.take(width(type_code))?) as i64), Kind::BigInt),
        code::DECIMAL => (Value::Decimal(floating(u128::from_le_bytes(reader.array()?))), Kind::Decimal),
        code::FIXED8 | code::FIXED12 | code::FIXED16 => {
            let mantissa = signed(reader.take(width(type_code))?);
            (Value::Decimal(BigDecimal::new(mantissa.into(), declared.scale.into())), Kind::Decimal)
        }
        6 => (Value::Float(f32::from_le_bytes(reader.array()?).into()), Kind::Real),
        7 => (Value::Float(f64::from_le_bytes(reader.array()?)), Kind::Double),
        8..=11 | 29 | 30 | 52 | 55 => (Value::Bytes(reader.field()?.to_vec()), Kind::NVarchar),
        12 | 13 | 33 | 74 | 75 => (Value::Bytes(reader.field()?.to_vec()), Kind::Varbinary),
        61 => (Value::Integer(reader.u64()? as i64), Kind::Timestamp),
        62 => (Value::Integer(reader.u64()? as i64), Kind::SecondDate),
        63 => (Value::Integer(reader.u32()?.into()), Kind::Date),
        64 => (Value::Integer(reader.u32()?.into()), Kind::Time),
        _ => return Err(Code::Unsupported.error(format!("a parameter sent as type {type_code}"))),
    };
    convert(value, Type::of(kind), declared)
}

fn signed(bytes: &[u8]) -> i128 {
    let mut high = [0; 16];
    high[16 - bytes.len()..].copy_from_slice(bytes);
    i128::from_le_bytes(high) >> (8 * (16 - bytes.len()))
}

fn floating(bits: u128) -> BigDecimal {
    let magnitude = (bits & ((1 << MANTISSA_BITS) - 1)) as i128;
    let exponent = (bits >> MANTISSA_BITS & 0x3fff) as i64 - EXPONENT_BIAS;
    BigDecimal::new(if bits >> 127 == 0 { magnitude } else { -magnitude }.into(), -exponent)
}

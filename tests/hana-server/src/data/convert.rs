//! Conversion of a value to another type, with the checks that HANA makes on the way.

use bigdecimal::{BigDecimal, ToPrimitive};

use super::{Family, Kind, Type, Value, calendar, collection, decimal, text};
use crate::error::{Code, Result};

pub(crate) fn convert(value: Value, from: Type, to: Type) -> Result<Value> {
    if value == Value::Null {
        return Ok(value);
    }
    from.check_converts_to(to)?;
    Ok(match to.family() {
        Family::Collection if from.family() == Family::Text => Value::Bytes(collection::parse_vector(value.bytes()?)?),
        Family::Null | Family::Collection => value,
        Family::Integer => Value::Integer(integer(&value, from, to)?),
        Family::Decimal => Value::Decimal(decimal::fit(&number(&value, from)?, to)?),
        Family::Float => Value::Float(float(&value, from, to)?),
        Family::Temporal => Value::Integer(match value {
            Value::Bytes(bytes) => calendar::parse(&text::decode(&bytes), to.kind)?,
            _ => calendar::convert(calendar::check(value.integer()?, from.kind)?, from.kind, to.kind),
        }),
        Family::Text => Value::Bytes(fit(
            match value {
                Value::Bytes(bytes) if from.family() == Family::Text => bytes,
                _ => render(&value, from).unwrap_or_default().into_bytes(),
            },
            to,
        )?),
        Family::Binary => Value::Bytes(fit(
            if from.family() == Family::Text && !to.is_lob() {
                text::unhex(value.bytes()?).ok_or_else(|| Code::Inconsistent.error("invalid hexadecimal text"))?
            } else {
                value.bytes()?.to_vec()
            },
            to,
        )?),
    })
}

/// The value as text, or `None` for NULL.
pub(crate) fn render(value: &Value, ty: Type) -> Option<String> {
    Some(match value {
        Value::Null => return None,
        Value::Integer(flag) if ty.kind == Kind::Boolean => if *flag == 0 { "FALSE" } else { "TRUE" }.to_owned(),
        Value::Integer(count) if ty.family() == Family::Temporal => calendar::format(*count, ty.kind),
        Value::Integer(integer) => integer.to_string(),
        Value::Float(float) if ty.kind == Kind::Real => (*float as f32).to_string(),
        Value::Float(float) => float.to_string(),
        Value::Decimal(decimal) if ty.kind == Kind::Fixed => decimal.with_scale(ty.scale.into()).to_plain_string(),
        Value::Decimal(decimal) => decimal.normalized().to_plain_string(),
        Value::Bytes(bytes) if ty.family() == Family::Text => text::decode(bytes),
        Value::Bytes(bytes) if ty.kind == Kind::RealVector => collection::format_vector(bytes),
        Value::Bytes(bytes) => text::hex(bytes),
    })
}

fn number(value: &Value, from: Type) -> Result<BigDecimal> {
    match value {
        Value::Integer(integer) => Ok((*integer).into()),
        Value::Decimal(decimal) => Ok(decimal.clone()),
        _ => decimal::parse(&render(value, from).unwrap_or_default()),
    }
}

fn integer(value: &Value, from: Type, to: Type) -> Result<i64> {
    let integer = match value {
        Value::Integer(integer) => Some(*integer),
        Value::Bytes(word) if to.kind == Kind::Boolean && word.eq_ignore_ascii_case(b"TRUE") => Some(1),
        Value::Bytes(word) if to.kind == Kind::Boolean && word.eq_ignore_ascii_case(b"FALSE") => Some(0),
        _ => number(value, from)?.with_scale(0).to_i64(),
    };
    let range = match to.kind {
        Kind::Boolean => 0..=1,
        Kind::TinyInt => 0..=u8::MAX.into(),
        Kind::SmallInt => i16::MIN.into()..=i16::MAX.into(),
        Kind::Integer => i32::MIN.into()..=i32::MAX.into(),
        _ => i64::MIN..=i64::MAX,
    };
    integer.filter(|integer| range.contains(integer)).ok_or_else(|| Code::Overflow.error(to.name()))
}

fn float(value: &Value, from: Type, to: Type) -> Result<f64> {
    let float = match value {
        Value::Float(float) => *float,
        // Going through text rounds correctly.
        _ => number(value, from)?.to_string().parse().map_err(|error| Code::Number.error(error))?,
    };
    let float = if to.kind == Kind::Real { f64::from(float as f32) } else { float };
    if float.is_finite() { Ok(float) } else { Err(Code::Overflow.error(to.name())) }
}

fn fit(mut bytes: Vec<u8>, to: Type) -> Result<Vec<u8>> {
    let limit = usize::from(to.length);
    let counts_units = matches!(to.kind, Kind::NChar | Kind::NVarchar | Kind::ShortText);
    let length = if counts_units { text::length(&bytes) } else { bytes.len() };
    if limit > 0 && length > limit {
        return Err(Code::TooLarge.error(format!("length {length} in {}({limit})", to.name())));
    }
    if to.kind == Kind::Alphanum && length > 0 && bytes.iter().all(u8::is_ascii_digit) {
        bytes.splice(..0, std::iter::repeat_n(b'0', limit - length));
    }
    Ok(bytes)
}

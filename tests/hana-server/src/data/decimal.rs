//! Exact decimals: fitting them to a type, and a text that sorts as they do.

use std::num::NonZeroU64;

use bigdecimal::num_bigint::Sign;
use bigdecimal::{BigDecimal, RoundingMode, Zero};

use super::{Kind, Type};
use crate::error::{Code, Result};

/// Makes every exponent in a sort key a positive number of five digits.
const BIAS: i64 = 50_000;
const MAX_EXPONENT: i64 = 6111;

pub(crate) fn parse(text: &str) -> Result<BigDecimal> {
    let decimal: BigDecimal = text.trim().parse().map_err(|_| Code::Number.error(format!("'{text}'")))?;
    check_exponent(decimal)
}

/// Surplus digits are cut off a fixed decimal and rounded off a floating one.
pub(crate) fn fit(decimal: &BigDecimal, ty: Type) -> Result<BigDecimal> {
    if ty.kind != Kind::Fixed {
        let digits = NonZeroU64::new(ty.length.into()).unwrap_or(NonZeroU64::MIN);
        return check_exponent(decimal.with_precision_round(digits, RoundingMode::HalfUp).normalized());
    }
    let fitted = decimal.with_scale(ty.scale.into());
    if fitted.digits() > ty.length.into() {
        return Err(Code::Overflow.error(format!("{decimal} in DECIMAL({}, {})", ty.length, ty.scale)));
    }
    Ok(fitted)
}

fn check_exponent(decimal: BigDecimal) -> Result<BigDecimal> {
    if decimal.fractional_digit_count().abs() > MAX_EXPONENT {
        return Err(Code::Overflow.error("the exponent is out of range"));
    }
    Ok(decimal)
}

/// A letter for the sign, the magnitude, then the digits. Equal numbers have equal keys.
pub(crate) fn sort_key(decimal: &BigDecimal) -> String {
    let (mantissa, scale) = decimal.as_bigint_and_scale();
    let digits = mantissa.magnitude().to_string();
    let key = format!("{:05}{}", BIAS + digits.len() as i64 - scale, digits.trim_end_matches('0'));
    match mantissa.sign() {
        // The last character sorts after any digit, which puts -1.5 before -1.
        Sign::Minus => format!("N{}~", complement(&key)),
        Sign::NoSign => "O".to_owned(),
        Sign::Plus => format!("P{key}"),
    }
}

pub(crate) fn from_sort_key(key: &str) -> Result<BigDecimal> {
    let (sign, key) = match key.split_at_checked(1) {
        Some(("N", rest)) => ("-", complement(rest.trim_end_matches('~'))),
        Some(("P", rest)) => ("", rest.to_owned()),
        _ => return Ok(BigDecimal::zero()),
    };
    let (magnitude, digits) = key.split_at(5);
    let magnitude: i64 = magnitude.parse().map_err(|error| Code::General.error(error))?;
    parse(&format!("{sign}0.{digits}E{}", magnitude - BIAS))
}

fn complement(digits: &str) -> String {
    digits.bytes().map(|digit| char::from(b'9' - (digit - b'0'))).collect()
}

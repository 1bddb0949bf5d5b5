//! Numbers and booleans from text: exact, or `None`.

use std::str::FromStr;

/// So many digits always fit an `i64`.
const SHORT: usize = 18;

const POWERS_OF_TEN: [u128; 39] = {
    let (mut powers, mut exponent) = ([1; 39], 1);
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

#[inline]
pub(super) fn boolean(text: &[u8]) -> Option<bool> {
    match text {
        b"true" | b"True" | b"TRUE" | b"1" => Some(true),
        b"false" | b"False" | b"FALSE" | b"0" => Some(false),
        _ => None,
    }
}

#[inline]
pub(super) fn integer(text: &[u8]) -> Option<i64> {
    let (sign, digits) = signed(text);
    match leading_digits(digits, 0) {
        (value, count @ 1..=SHORT) if count == digits.len() => Some(sign * value.cast_signed()),
        _ => any_decimal(text, 19, 0)?.try_into().ok(),
    }
}

/// The value times ten to the power of `scale`.
#[inline]
pub(super) fn decimal(text: &[u8], precision: u8, scale: u8) -> Option<i128> {
    let (sign, digits) = signed(text);
    let (value, whole) = leading_digits(digits, 0);
    let (value, places) = match &digits[whole..] {
        [] => (value, 0),
        [b'.', fraction @ ..] => match leading_digits(fraction, value) {
            (value, places) if places == fraction.len() => (value, places),
            _ => return any_decimal(text, precision, scale),
        },
        _ => return any_decimal(text, precision, scale),
    };
    let fits = whole <= usize::from(precision - scale) && places <= usize::from(scale);
    match fits && (1..=SHORT).contains(&(whole + places)) {
        true => Some(i128::from(sign * value.cast_signed()) * POWERS_OF_TEN[usize::from(scale) - places].cast_signed()),
        false => any_decimal(text, precision, scale),
    }
}

/// A finite number that is too large for the type is refused, not made infinite.
pub(super) fn float<T: FromStr + Into<f64> + Copy>(text: &[u8]) -> Option<T> {
    let value: T = str::from_utf8(text).ok()?.parse().ok()?;
    (value.into().is_finite() || !text.iter().any(u8::is_ascii_digit)).then_some(value)
}

#[inline]
fn signed(text: &[u8]) -> (i64, &[u8]) {
    let is_negative = text.first() == Some(&b'-');
    (1 - 2 * i64::from(is_negative), &text[usize::from(is_negative)..])
}

/// Appends the leading digits to `value`, and counts them. The value is meaningless if they are too many.
#[inline]
fn leading_digits(text: &[u8], mut value: u64) -> (u64, usize) {
    for (count, byte) in text.iter().enumerate() {
        match byte.wrapping_sub(b'0') {
            digit @ 0..=9 => value = value.wrapping_mul(10).wrapping_add(digit.into()),
            _ => return (value, count),
        }
    }
    (value, text.len())
}

/// Takes any length, a plus sign, an exponent, and zeros beyond the scale.
#[inline(never)]
fn any_decimal(text: &[u8], precision: u8, scale: u8) -> Option<i128> {
    let text = str::from_utf8(text).ok()?;
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let (digits, count) = (whole.bytes().chain(fraction.bytes()), whole.len() + fraction.len());
    let zeros = digits.clone().rev().take_while(|&digit| digit == b'0').count();
    let append = |value: u128, digit| value.checked_mul(10)?.checked_add(char::from(digit).to_digit(10)?.into());
    let significant = digits.take(count - zeros).try_fold(0, append).filter(|_| count > 0)?;
    let shift = i64::from(exponent.parse::<i32>().ok()?) + i64::from(scale) + zeros as i64 - fraction.len() as i64;
    if significant == 0 {
        return Some(0);
    }
    let value = significant.checked_mul(*POWERS_OF_TEN.get(usize::try_from(shift).ok()?)?)?;
    let sign = if mantissa.starts_with('-') { -1 } else { 1 };
    (value < POWERS_OF_TEN[usize::from(precision)]).then(|| sign * value.cast_signed())
}

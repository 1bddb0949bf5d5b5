//! Arithmetic that is exact for decimals and fails on overflow, where SQLite would fall back on floats.

use bigdecimal::{BigDecimal, Zero};
use rusqlite::functions::{Aggregate, Context};
use rusqlite::types;

use crate::data::{Type, Value, convert};
use crate::error::{Code, Result};

/// Both operands are held as `ty` is. Integers are never divided, since HANA makes decimals of them first.
pub(super) fn arithmetic(left: &Value, operator: &[u8], right: &Value, ty: Type) -> Result<Value> {
    let by_zero = matches!(right, Value::Integer(0) | Value::Float(0.0)) || right.decimal().is_ok_and(Zero::is_zero);
    if by_zero && matches!(operator, b"/" | b"%") {
        return Err(Code::DivisionByZero.error("the divisor is 0"));
    }
    let result = match (left, right) {
        (Value::Integer(left), Value::Integer(right)) => {
            let exact = apply(i128::from(*left), operator, i128::from(*right));
            Value::Integer(exact.try_into().map_err(|_| Code::Overflow.error(exact))?)
        }
        (Value::Float(left), Value::Float(right)) => Value::Float(apply(*left, operator, *right)),
        _ => Value::Decimal(apply(left.decimal()?.clone(), operator, right.decimal()?.clone())),
    };
    convert(result, ty, ty)
}

fn apply<T: bigdecimal::Num>(left: T, operator: &[u8], right: T) -> T {
    match operator {
        b"+" => left + right,
        b"-" => left - right,
        b"*" => left * right,
        b"/" => left / right,
        _ => left % right,
    }
}

pub(super) struct ExactSum;

impl Aggregate<Option<BigDecimal>, types::Value> for ExactSum {
    fn init(&self, _: &mut Context) -> rusqlite::Result<Option<BigDecimal>> {
        Ok(None)
    }

    fn step(&self, context: &mut Context, sum: &mut Option<BigDecimal>) -> rusqlite::Result<()> {
        if let Value::Decimal(term) = Value::load(context.get_raw(0))? {
            *sum.get_or_insert_default() += term;
        }
        Ok(())
    }

    fn finalize(&self, _: &mut Context, sum: Option<Option<BigDecimal>>) -> rusqlite::Result<types::Value> {
        Ok(sum.flatten().map_or(Value::Null, Value::Decimal).store())
    }
}

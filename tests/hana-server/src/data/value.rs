//! Values, held so that SQLite's own comparisons give HANA's order.

use bigdecimal::BigDecimal;
use rusqlite::types::{self, ValueRef};

use super::{decimal, text};
use crate::error::{Code, Error, Result};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Null,
    /// An integer, a boolean, or a date or time in the count that the wire uses.
    Integer(i64),
    Float(f64),
    /// Stored as its sort key, which is the only use of SQLite's text.
    Decimal(BigDecimal),
    /// Binary data, or text in CESU-8.
    Bytes(Vec<u8>),
}

impl Value {
    pub(crate) fn text(text: &str) -> Self {
        Self::Bytes(text::encode(text))
    }

    pub(crate) fn integer(&self) -> Result<i64> {
        if let Self::Integer(integer) = self { Ok(*integer) } else { Err(self.unexpected()) }
    }

    pub(crate) fn decimal(&self) -> Result<&BigDecimal> {
        if let Self::Decimal(decimal) = self { Ok(decimal) } else { Err(self.unexpected()) }
    }

    pub(crate) fn bytes(&self) -> Result<&[u8]> {
        if let Self::Bytes(bytes) = self { Ok(bytes) } else { Err(self.unexpected()) }
    }

    pub(crate) fn unexpected(&self) -> Error {
        Code::General.error(format!("{self:?} is not of the type that the gate worked out"))
    }

    pub(crate) fn load(stored: ValueRef) -> Result<Self> {
        Ok(match stored {
            ValueRef::Null => Self::Null,
            ValueRef::Integer(integer) => Self::Integer(integer),
            ValueRef::Real(float) => Self::Float(float),
            ValueRef::Text(key) => Self::Decimal(decimal::from_sort_key(&String::from_utf8_lossy(key))?),
            ValueRef::Blob(bytes) => Self::Bytes(bytes.to_vec()),
        })
    }

    pub(crate) fn store(self) -> types::Value {
        match self {
            Self::Null => types::Value::Null,
            Self::Integer(integer) => integer.into(),
            Self::Float(float) => float.into(),
            Self::Decimal(decimal) => decimal::sort_key(&decimal).into(),
            Self::Bytes(bytes) => bytes.into(),
        }
    }

    /// The value in SQLite's SQL.
    pub(crate) fn literal(&self) -> String {
        match self {
            Self::Null => "NULL".to_owned(),
            Self::Integer(integer) => integer.to_string(),
            Self::Float(float) => format!("{float:e}"),
            Self::Decimal(decimal) => format!("'{}'", decimal::sort_key(decimal)),
            Self::Bytes(bytes) => format!("X'{}'", text::hex(bytes)),
        }
    }
}

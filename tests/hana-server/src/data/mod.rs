//! HANA's types and values, and the conversions between them.

pub(crate) mod calendar;
pub(crate) mod collection;
mod convert;
pub(crate) mod decimal;
pub(crate) mod text;
mod types;
mod value;

pub(crate) use convert::{convert, render};
pub(crate) use types::{Column, Family, Kind, Type};
pub(crate) use value::Value;

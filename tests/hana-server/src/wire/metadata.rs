//! The descriptions of a result's columns and of a statement's parameters.

use super::encode::Format;
use crate::data::{Column, Kind, Type, text};

const NOT_NULL: u8 = 1;
const NULLABLE: u8 = 2;
const ARRAY: u8 = 0x40;
const INPUT: u8 = 1;
const NO_NAME: [u8; 4] = [0xff; 4];

pub(super) fn columns(columns: &[Column], format: Format) -> Vec<u8> {
    let (mut body, mut names) = (Vec::new(), Vec::new());
    for Column { name, ty, nullable } in columns {
        let flags = if *nullable { NULLABLE } else { NOT_NULL } | if ty.kind == Kind::IntegerArray { ARRAY } else { 0 };
        body.extend([[flags, format.type_code(*ty)], scale(*ty), length(*ty), [0; 2]].concat());
        let (table, schema, name_at) = (NO_NAME, NO_NAME, (names.len() as u32).to_le_bytes());
        body.extend([table, schema, name_at, name_at].concat());
        let name = text::encode(name);
        let name = if name.len() > u8::MAX.into() { text::slice(&name, 0, 85) } else { &name };
        names.push(name.len() as u8);
        names.extend(name);
    }
    [body, names].concat()
}

pub(super) fn parameters(types: &[Type], format: Format) -> Vec<u8> {
    let describe = |ty: &Type| {
        [&[NULLABLE, format.type_code(*ty), INPUT, 0][..], &NO_NAME, &length(*ty), &scale(*ty), &[0; 4]].concat()
    };
    types.iter().flat_map(describe).collect()
}

fn scale(ty: Type) -> [u8; 2] {
    match ty.kind {
        Kind::Decimal | Kind::SmallDecimal => i16::MAX,
        Kind::Timestamp => 7,
        _ => ty.scale.into(),
    }
    .to_le_bytes()
}

fn length(ty: Type) -> [u8; 2] {
    if ty.length == 0 { u16::MAX } else { ty.length }.to_le_bytes()
}

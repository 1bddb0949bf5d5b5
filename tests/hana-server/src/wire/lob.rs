//! Large objects. A row carries the first piece, and the client asks for the rest by locator.

use std::collections::HashMap;

use super::message::{Function, Part, Reader, Reply};
use crate::data::{Kind, Type, Value, text};
use crate::error::{Code, Result};

const FIRST_PIECE: usize = 1024;
const NULL: u8 = 1;
const DATA_INCLUDED: u8 = 2;
const LAST_DATA: u8 = 4;

/// The objects that a session has sent or begun to send.
#[derive(Default)]
pub(super) struct Lobs {
    open: HashMap<u64, Lob>,
    last_locator: u64,
}

struct Lob {
    bytes: Vec<u8>,
    /// Whether offsets and lengths are in UTF-16 units rather than bytes.
    unicode: bool,
}

impl Lobs {
    pub(super) fn encode(&mut self, out: &mut Vec<u8>, value: Value, ty: Type) {
        let unicode = matches!(ty.kind, Kind::NClob | Kind::Text);
        let lob_type = if unicode { 3 } else { 1 + u8::from(ty.kind == Kind::Clob) };
        let Value::Bytes(bytes) = value else { return out.extend([lob_type, NULL]) };
        let lob = Lob { bytes, unicode };
        let (piece, options) = lob.piece(0, FIRST_PIECE);
        self.last_locator += 1;
        out.extend([lob_type, options, 0, 0]);
        out.extend([lob.length() as u64, lob.bytes.len() as u64, self.last_locator].map(u64::to_le_bytes).concat());
        out.extend((piece.len() as u32).to_le_bytes());
        out.extend_from_slice(piece);
        self.open.insert(self.last_locator, lob);
    }

    pub(super) fn read(&self, mut request: Reader) -> Result<Reply> {
        let (locator, position, length) = (request.u64()?, request.u64()?, request.u32()?);
        let lob = self.open.get(&locator).ok_or_else(|| Code::General.error("the LOB's locator is no longer valid"))?;
        let (piece, options) = lob.piece(position.saturating_sub(1) as usize, length as usize);
        let body =
            [&locator.to_le_bytes()[..], &[options], &(piece.len() as u32).to_le_bytes(), &[0; 3], piece].concat();
        Ok(Reply::new(Function::ReadLob).with(Part::LobReply, 1, &body))
    }

    /// Locators end with their transaction.
    pub(super) fn clear(&mut self) {
        self.open.clear();
    }
}

impl Lob {
    fn length(&self) -> usize {
        if self.unicode { text::length(&self.bytes) } else { self.bytes.len() }
    }

    /// A piece and its options. It may end between the halves of a surrogate pair.
    fn piece(&self, skip: usize, count: usize) -> (&[u8], u8) {
        let piece = if self.unicode {
            text::slice(&self.bytes, skip, count)
        } else {
            let rest = self.bytes.get(skip..).unwrap_or_default();
            rest.get(..count).unwrap_or(rest)
        };
        (piece, DATA_INCLUDED | if skip.saturating_add(count) >= self.length() { LAST_DATA } else { 0 })
    }
}

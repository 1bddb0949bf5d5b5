//! HANA's column types, and the type in which two of them meet.

use crate::error::{Code, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    /// The type of the literal `NULL`.
    Null,
    Boolean,
    // Numbers and points in time are in order of precedence.
    TinyInt,
    SmallInt,
    Integer,
    BigInt,
    Fixed,
    SmallDecimal,
    Decimal,
    Real,
    Double,
    Time,
    Date,
    SecondDate,
    Timestamp,
    Char,
    Varchar,
    NChar,
    NVarchar,
    ShortText,
    Alphanum,
    Binary,
    Varbinary,
    Clob,
    NClob,
    Text,
    Blob,
    BinText,
    Geometry,
    Point,
    RealVector,
    IntegerArray,
}

/// Each kind with its name and its length when none is declared, in the order of [`Kind`].
const KINDS: [(Kind, &str, u16); 32] = [
    (Kind::Null, "NULL", 1),
    (Kind::Boolean, "BOOLEAN", 1),
    (Kind::TinyInt, "TINYINT", 3),
    (Kind::SmallInt, "SMALLINT", 5),
    (Kind::Integer, "INTEGER", 10),
    (Kind::BigInt, "BIGINT", 19),
    (Kind::Fixed, "DECIMAL", 38),
    (Kind::SmallDecimal, "SMALLDECIMAL", 16),
    (Kind::Decimal, "DECIMAL", 34),
    (Kind::Real, "REAL", 7),
    (Kind::Double, "DOUBLE", 15),
    (Kind::Time, "TIME", 8),
    (Kind::Date, "DATE", 10),
    (Kind::SecondDate, "SECONDDATE", 19),
    (Kind::Timestamp, "TIMESTAMP", 27),
    (Kind::Char, "CHAR", 1),
    (Kind::Varchar, "VARCHAR", 1),
    (Kind::NChar, "NCHAR", 1),
    (Kind::NVarchar, "NVARCHAR", 1),
    (Kind::ShortText, "SHORTTEXT", 1),
    (Kind::Alphanum, "ALPHANUM", 1),
    (Kind::Binary, "BINARY", 1),
    (Kind::Varbinary, "VARBINARY", 1),
    (Kind::Clob, "CLOB", 0),
    (Kind::NClob, "NCLOB", 0),
    (Kind::Text, "TEXT", 0),
    (Kind::Blob, "BLOB", 0),
    (Kind::BinText, "BINTEXT", 0),
    (Kind::Geometry, "ST_GEOMETRY", 0),
    (Kind::Point, "ST_POINT", 0),
    (Kind::RealVector, "REAL_VECTOR", 0),
    (Kind::IntegerArray, "INTEGER ARRAY", 0),
];

/// Kinds whose values are held alike.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Family {
    Null,
    Integer,
    Decimal,
    Float,
    Temporal,
    Text,
    Binary,
    Collection,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Type {
    pub(crate) kind: Kind,
    /// Digits, characters or bytes; 0 for no limit.
    pub(crate) length: u16,
    pub(crate) scale: u8,
}

/// A column of a table or of a result.
#[derive(Clone, Debug)]
pub(crate) struct Column {
    pub(crate) name: String,
    pub(crate) ty: Type,
    pub(crate) nullable: bool,
}

impl Type {
    pub(crate) const MAX_LENGTH: u16 = 5000;
    pub(crate) const MAX_PRECISION: u16 = 38;
    pub(crate) const INTEGER: Self = Self::of(Kind::Integer);
    pub(crate) const BIGINT: Self = Self::of(Kind::BigInt);
    pub(crate) const DECIMAL: Self = Self::of(Kind::Decimal);
    pub(crate) const STRING: Self = Self::sized(Kind::NVarchar, Self::MAX_LENGTH);
    pub(crate) const BYTES: Self = Self::sized(Kind::Varbinary, Self::MAX_LENGTH);

    pub(crate) const fn of(kind: Kind) -> Self {
        Self::sized(kind, KINDS[kind as usize].2)
    }

    pub(crate) const fn sized(kind: Kind, length: u16) -> Self {
        Self { kind, length, scale: 0 }
    }

    /// A fixed decimal, or a floating one where that would need too many digits.
    pub(crate) const fn fixed(precision: u16, scale: u8) -> Self {
        if precision > Self::MAX_PRECISION {
            Self::DECIMAL
        } else {
            Self { kind: Kind::Fixed, length: precision, scale }
        }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        let name = match name {
            "INT" => "INTEGER",
            "DEC" => "DECIMAL",
            "FLOAT" => "DOUBLE",
            name => name,
        };
        KINDS[1..].iter().rfind(|entry| entry.1 == name).map(|entry| Self::of(entry.0))
    }

    pub(crate) fn name(self) -> &'static str {
        KINDS[self.kind as usize].1
    }

    pub(crate) fn family(self) -> Family {
        use Kind::*;
        match self.kind {
            Null => Family::Null,
            Boolean | TinyInt | SmallInt | Integer | BigInt => Family::Integer,
            Fixed | SmallDecimal | Decimal => Family::Decimal,
            Real | Double => Family::Float,
            Time | Date | SecondDate | Timestamp => Family::Temporal,
            Char | Varchar | NChar | NVarchar | ShortText | Alphanum | Clob | NClob | Text => Family::Text,
            Binary | Varbinary | Blob | BinText | Geometry | Point => Family::Binary,
            RealVector | IntegerArray => Family::Collection,
        }
    }

    pub(crate) fn is_number(self) -> bool {
        (Kind::TinyInt..=Kind::Double).contains(&self.kind)
    }

    pub(crate) fn is_lob(self) -> bool {
        (Kind::Clob..=Kind::BinText).contains(&self.kind)
    }

    /// Whether values can be compared, sorted and grouped.
    pub(crate) fn is_comparable(self) -> bool {
        self.kind < Kind::Clob
    }

    /// Refuses the conversions that HANA has no rule for.
    pub(crate) fn check_converts_to(self, to: Self) -> Result<()> {
        let allowed = match (self.family(), to.family()) {
            (Family::Null, _) => true,
            (Family::Collection, Family::Text) => self.kind == Kind::RealVector,
            (Family::Text, Family::Collection) => to.kind == Kind::RealVector,
            (Family::Collection, _) | (_, Family::Collection) => self.kind == to.kind,
            (Family::Text, _) => !matches!(to.kind, Kind::Geometry | Kind::Point),
            (_, Family::Text) => true,
            (Family::Temporal, Family::Temporal) => {
                self.kind == to.kind || (self.kind != Kind::Time && (self.kind, to.kind) != (Kind::Date, Kind::Time))
            }
            (from, into) => from == into || (self.is_number() && to.is_number()),
        };
        let refusal = || Code::Inconsistent.error(format!("{} is incompatible with {}", self.name(), to.name()));
        allowed.then_some(()).ok_or_else(refusal)
    }

    /// The type that holds the values of both. Text gives way to any other type.
    pub(crate) fn common(self, other: Self) -> Result<Self> {
        let (low, high) = if self.kind <= other.kind { (self, other) } else { (other, self) };
        let common = match (low.family(), high.family()) {
            (Family::Null, _) => high,
            (Family::Text, Family::Text) | (Family::Binary, Family::Binary) if high.length > 0 => {
                Self::sized(high.kind, low.length.max(high.length))
            }
            (Family::Text, _) => Self { length: if high.length > 0 { Self::MAX_LENGTH } else { 0 }, ..high },
            // Text may hold more places than the other's scale.
            (Family::Decimal, Family::Text) if low.length <= Self::DECIMAL.length => Self::DECIMAL,
            (_, Family::Text) => low,
            _ if high.kind == Kind::Fixed => {
                let scale = low.scale.max(high.scale);
                Self::fixed(low.whole_digits().max(high.whole_digits()) + u16::from(scale), scale)
            }
            _ if high.kind == low.kind => high,
            (_, Family::Decimal) => Self::DECIMAL,
            (_, Family::Float) => Self::of(Kind::Double),
            _ => high,
        };
        low.check_converts_to(common)?;
        Ok(common)
    }

    /// The type of a parameter that meets this one, which may well be longer.
    pub(crate) fn unbounded(self) -> Self {
        let bounded = (Kind::Char..=Kind::Varbinary).contains(&self.kind) && self.kind != Kind::Alphanum;
        if bounded { Self { length: Self::MAX_LENGTH, ..self } } else { self }
    }

    fn whole_digits(self) -> u16 {
        self.length - u16::from(self.scale)
    }

    /// The type as one number, which SQL can hand to a function.
    pub(crate) fn pack(self) -> i64 {
        (self.kind as i64) << 24 | i64::from(self.length) << 8 | i64::from(self.scale)
    }

    pub(crate) fn unpack(packed: i64) -> Self {
        Self { kind: KINDS[(packed >> 24) as usize].0, length: (packed >> 8) as u16, scale: packed as u8 }
    }
}

//! The columns of the benchmark tables, and made-up values with the spread of an accounting system's.

use std::sync::LazyLock;

use bigdecimal::BigDecimal;

use super::KEY;
use crate::data::calendar::{DAYS_BEFORE_1970, TICKS_PER_DAY};
use crate::data::{Column, Kind, Type, Value};

/// The columns before this one are the key, [`guid`] and [`document`].
pub(super) const POOLED_FROM: usize = 3;
const ITEMS_PER_DOCUMENT: i64 = 4;
const FIRST_DAY: i64 = DAYS_BEFORE_1970 + 19_358 + 1;
const WORDS: [&str; 16] = [
    "Invoice",
    "freight",
    "rebate",
    "Zahlung",
    "service",
    "March",
    "order",
    "Rückstellung",
    "lease",
    "credit",
    "spare",
    "parts",
    "travel",
    "tax",
    "accrual",
    "transfer",
];

pub(super) struct Recipe {
    pub(super) column: Column,
    style: Style,
    /// How many values there are, the initial one among them.
    pub(super) distinct: usize,
    /// The percentage of rows that have another value than the initial one.
    filled: u64,
    seed: u64,
}

#[derive(Clone, Copy)]
enum Style {
    Digits(u16),
    Code(u16),
    Words(u16),
    Count,
    Amount,
    Day,
    Moment,
}

use Style::{Amount, Code, Count, Day, Digits, Moment, Words};

/// The name, the style, the number of values that are not initial, and the percentage of rows that have one.
const COMMON: [(&str, Style, usize, u64); 27] = [
    ("MANDT", Digits(3), 1, 100),
    ("BUKRS", Digits(4), 12, 100),
    ("GJAHR", Digits(4), 3, 100),
    ("BUZEI", Digits(3), 40, 100),
    ("BSCHL", Digits(2), 14, 100),
    ("KOART", Code(1), 5, 100),
    ("SHKZG", Code(1), 2, 100),
    ("MWSKZ", Code(2), 20, 60),
    ("WAERS", Code(3), 6, 100),
    ("HKONT", Digits(10), 800, 100),
    ("KOSTL", Digits(10), 400, 45),
    ("PRCTR", Digits(10), 120, 90),
    ("KUNNR", Digits(10), 20_000, 35),
    ("LIFNR", Digits(10), 5000, 25),
    ("MATNR", Digits(18), 30_000, 55),
    ("WERKS", Code(4), 30, 55),
    ("USNAM", Code(8), 250, 100),
    ("ZUONR", Digits(16), 100_000, 80),
    ("SGTXT", Words(50), 50_000, 75),
    ("DMBTR", Amount, 100_000, 100),
    ("WRBTR", Amount, 100_000, 100),
    ("MWSTS", Amount, 30_000, 40),
    ("SKFBT", Amount, 30_000, 20),
    ("MENGE", Count, 2000, 55),
    ("BUDAT", Day, 1000, 100),
    ("AUGDT", Day, 1000, 70),
    ("CHANGED_AT", Moment, 200_000, 100),
];

/// The wide table repeats these for its other 300 columns.
const SPARSE: [(&str, Style, usize, u64); 15] = [
    ("FLAG", Code(1), 1, 10),
    ("UNUSED", Code(10), 0, 0),
    ("AMOUNT", Amount, 0, 0),
    ("REASON", Code(2), 8, 20),
    ("OBJECT", Digits(12), 0, 0),
    ("DATS", Digits(8), 700, 15),
    ("MARK", Code(1), 0, 0),
    ("VALUE", Amount, 5000, 8),
    ("TYPE", Code(4), 25, 35),
    ("NOTE", Words(30), 0, 0),
    ("NUMBER", Digits(10), 3000, 12),
    ("STATE", Code(1), 4, 60),
    ("GROUP", Code(3), 0, 0),
    ("ITEM", Digits(5), 60, 100),
    ("REFERENCE", Code(12), 1500, 3),
];

pub(super) static NARROW: LazyLock<Vec<Recipe>> = LazyLock::new(|| recipes(0));
pub(super) static WIDE: LazyLock<Vec<Recipe>> = LazyLock::new(|| recipes(300));

fn recipes(sparse: usize) -> Vec<Recipe> {
    let unique = [(KEY, Type::BIGINT), ("GUID", Type::sized(Kind::Varbinary, 16)), ("BELNR", Digits(10).ty())];
    let unique = unique.map(|(name, ty)| (Column { name: name.to_owned(), ty, nullable: false }, Count, 0, 0));
    let column = |name, style: Style| Column { name, ty: style.ty(), nullable: true };
    let common = COMMON.map(|(name, style, values, filled)| (column(name.to_owned(), style), style, values, filled));
    let sparse = SPARSE.iter().cycle().take(sparse).enumerate().map(|(index, &(name, style, values, filled))| {
        (column(format!("{name}{:02}", index / SPARSE.len() + 1), style), style, values, filled)
    });
    let all = unique.into_iter().chain(common).chain(sparse).zip(1..);
    all.map(|((column, style, values, filled), seed)| Recipe {
        column,
        style,
        distinct: values + 1,
        filled,
        seed: mix(seed),
    })
    .collect()
}

impl Style {
    fn ty(self) -> Type {
        match self {
            Digits(length) | Code(length) | Words(length) => Type::sized(Kind::NVarchar, length),
            Count => Type::INTEGER,
            Amount => Type::fixed(23, 2),
            Day => Type::of(Kind::Date),
            Moment => Type::of(Kind::Timestamp),
        }
    }
}

impl Recipe {
    /// Which value a row of the pool has. 0 is the initial one, and low numbers are the commonest.
    pub(super) fn choose(&self, slot: i64) -> usize {
        if self.filled == 0 {
            return 0;
        }
        let random = mix(self.seed ^ slot as u64);
        let (fraction, values) = (random >> 40, self.distinct as u64 - 1);
        if random % 100 < self.filled { 1 + ((((fraction * fraction) >> 24) * values) >> 24) as usize } else { 0 }
    }

    pub(super) fn value(&self, choice: usize) -> Value {
        let (random, number) = (mix(!self.seed ^ choice as u64), choice as i64);
        match (self.style, choice) {
            (Digits(_) | Code(_) | Words(_), 0) => Value::text(""),
            (Day | Moment, 0) => Value::Null,
            (Amount, 0) => Value::Decimal(0.into()),
            (Digits(length), _) => {
                Value::text(&format!("{:01$}", random % 10_u64.pow(length.min(8).into()), length.into()))
            }
            (Code(length), _) => {
                let letter = |place| b'A' + (mix(random ^ u64::from(place)) % 26) as u8;
                Value::Bytes((0..length).map(letter).collect())
            }
            (Words(_), _) => {
                let word = |place: u32| WORDS[(random >> (4 * place)) as usize % WORDS.len()];
                Value::text(&format!("{} {} {} {}", word(0), word(1), word(2), random % 99_991))
            }
            (Count, _) => Value::Integer(number),
            (Amount, _) => {
                Value::Decimal(BigDecimal::new(((random >> 8) % 10_u64.pow(4 + random as u32 % 5)).into(), 2))
            }
            (Day, _) => Value::Integer(FIRST_DAY + number),
            // Whole microseconds, within a thousand days.
            (Moment, _) => {
                Value::Integer(FIRST_DAY * TICKS_PER_DAY + (random % (100 * TICKS_PER_DAY as u64)) as i64 * 10 + 1)
            }
        }
    }
}

pub(super) fn guid(key: i64) -> [u8; 16] {
    (u128::from(mix(key as u64)) << 64 | u128::from(mix(!key as u64))).to_le_bytes()
}

pub(super) fn document(key: i64) -> [u8; 10] {
    let mut number = 1_000_000_000 + (key - 1) / ITEMS_PER_DOCUMENT;
    let mut digits = [0; 10];
    for digit in digits.iter_mut().rev() {
        *digit = b'0' + (number % 10) as u8;
        number /= 10;
    }
    digits
}

/// Scatters numbers that lie close together. No two give the same result.
fn mix(number: u64) -> u64 {
    let number = (number ^ number >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let number = (number ^ number >> 29).wrapping_mul(0xd6e8_feb8_6659_fd93);
    number ^ number >> 32
}

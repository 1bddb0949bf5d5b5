//! Tables of any size whose rows are made from their keys, and sent with little more than a copy.
//!
//! The first three columns are unique to a row or a document and are encoded as they are sent. The others come from a
//! pool of rows that were encoded beforehand.

mod columns;

use std::sync::{Arc, OnceLock};

use columns::{POOLED_FROM, Recipe};

use crate::catalog::{Content, FullName, Table};
use crate::data::{Column, Value};
use crate::error::{Code, Result};
use crate::sql::ast::Key;
use crate::wire::{Format, encode};

pub(crate) const KEY: &str = "ID";
/// As many as there can be while each document has a number of ten digits.
const MOST_ROWS: u64 = 30_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Benchmark {
    /// 30 columns, about 220 bytes a row.
    Narrow,
    /// 330 columns, most of them initial or nearly so, like accounting's line items.
    Wide,
}

pub(crate) struct BenchmarkTable {
    benchmark: Benchmark,
    pub(crate) rows: i64,
    /// For format 4 and for format 8.
    pools: [OnceLock<Result<Vec<Vec<u8>>>>; 2],
}

/// The rows from one key to another, both included.
#[derive(Clone)]
pub(crate) struct Scan {
    table: Arc<BenchmarkTable>,
    pub(crate) first: i64,
    pub(crate) last: i64,
}

impl Benchmark {
    pub(crate) const ALL: [Self; 2] = [Self::Narrow, Self::Wide];

    pub(crate) fn table(self, rows: u64, format: Format) -> Result<(FullName, Table)> {
        if rows > MOST_ROWS {
            return Err(Code::Overflow.error(format!("more than {MOST_ROWS} rows")));
        }
        let table = BenchmarkTable { benchmark: self, rows: rows as i64, pools: Default::default() };
        // Encoding now keeps that time out of a benchmark's first run.
        table.pool(format)?;
        let columns = self.recipes().iter().map(|recipe| recipe.column.clone()).collect::<Vec<Column>>();
        let key = Key { name: None, primary: true, columns: vec![KEY.to_owned()] };
        let name = FullName::new("BENCH", if self == Self::Narrow { "NARROW" } else { "WIDE" });
        Ok((name, Table::computed(columns, vec![key], Content::Benchmark(table.into()))))
    }

    fn recipes(self) -> &'static [Recipe] {
        if self == Self::Narrow { &columns::NARROW } else { &columns::WIDE }
    }

    /// Primes, so that no batch size falls in step with them, and as large as about 25 MB allows.
    fn pool_rows(self) -> i64 {
        if self == Self::Narrow { 131_071 } else { 32_749 }
    }

    fn slot(self, key: i64) -> i64 {
        (key - 1) % self.pool_rows()
    }

    pub(crate) fn cell(self, column: usize, key: i64) -> Value {
        match column {
            0 => Value::Integer(key),
            1 => Value::Bytes(columns::guid(key).into()),
            2 => Value::Bytes(columns::document(key).into()),
            _ => {
                let recipe = &self.recipes()[column];
                recipe.value(recipe.choose(self.slot(key)))
            }
        }
    }
}

impl BenchmarkTable {
    /// The SQL of a column, from that of the key.
    pub(crate) fn cell_sql(&self, column: usize, key: &str) -> String {
        if column == 0 { key.to_owned() } else { format!("benchmark_cell({}, {column}, {key})", self.benchmark as u8) }
    }

    fn pool(&self, format: Format) -> Result<&[Vec<u8>]> {
        let pool = self.pools[usize::from(format == Format::Eight)].get_or_init(|| self.encode_pool(format));
        pool.as_deref().map_err(Clone::clone)
    }

    fn encode_pool(&self, format: Format) -> Result<Vec<Vec<u8>>> {
        let mut pool = vec![Vec::new(); self.rows.min(self.benchmark.pool_rows()) as usize];
        for recipe in &self.benchmark.recipes()[POOLED_FROM..] {
            let mut encoded = vec![Vec::new(); recipe.distinct];
            for (slot, row) in pool.iter_mut().enumerate() {
                let choice = recipe.choose(slot as i64);
                if encoded[choice].is_empty() {
                    encode(&mut encoded[choice], &recipe.value(choice), recipe.column.ty, format)?;
                }
                row.extend_from_slice(&encoded[choice]);
            }
        }
        // Copies lie side by side in memory, without the room that growing left over.
        Ok(pool.clone())
    }
}

impl Scan {
    pub(crate) fn all(table: &Arc<BenchmarkTable>) -> Self {
        Self { table: table.clone(), first: 1, last: table.rows }
    }

    pub(crate) fn limited(self, rows: i64) -> Self {
        Self { last: self.last.min((self.first - 1).saturating_add(rows.max(0))), ..self }
    }

    pub(crate) fn remaining(&self) -> usize {
        (self.last - self.first + 1) as usize
    }

    pub(crate) fn next_row(&mut self) -> Option<Vec<Value>> {
        let (benchmark, key) = (self.table.benchmark, self.first);
        (key <= self.last).then(|| {
            self.first += 1;
            (0..benchmark.recipes().len()).map(|column| benchmark.cell(column, key)).collect()
        })
    }

    /// Writes the next `count` rows as the wire carries them.
    pub(crate) fn write(&mut self, out: &mut Vec<u8>, count: usize, format: Format) -> Result<()> {
        let pool = self.table.pool(format)?;
        out.reserve(count * pool.first().map_or(0, |row| row.len() * 5 / 4 + 40));
        for key in self.first..self.first + count as i64 {
            let (present, guid, document) = (1, columns::guid(key), columns::document(key));
            out.push(present);
            out.extend_from_slice(&key.to_le_bytes());
            out.push(guid.len() as u8);
            out.extend_from_slice(&guid);
            out.push(document.len() as u8);
            out.extend_from_slice(&document);
            out.extend_from_slice(&pool[self.table.benchmark.slot(key) as usize]);
        }
        self.first += count as i64;
        Ok(())
    }
}

//! The columns that a select can see, and what it has done with them so far.

use super::{Gate, Term};
use crate::benchmark::Scan;
use crate::error::{Code, Result};

/// HANA's row number. `*` leaves it out.
pub(super) const ROW_ID: &str = "$rowid$";

#[derive(Default)]
pub(super) struct Scope {
    pub(super) fields: Vec<Field>,
    /// Whether the present clause may hold aggregate and window functions.
    pub(super) may_aggregate: bool,
    pub(super) aggregated: bool,
    /// The translated `GROUP BY` terms.
    pub(super) groups: Vec<String>,
    /// Columns that were used outside any aggregate function or `GROUP BY` term.
    pub(super) ungrouped: Vec<String>,
    /// Set when the select reads a range of a benchmark table and nothing else.
    pub(super) scan: Option<Scan>,
}

#[derive(Clone)]
pub(super) struct Field {
    pub(super) qualifier: String,
    pub(super) name: String,
    pub(super) term: Term,
}

impl Scope {
    pub(super) fn find(&self, qualifier: Option<&str>, name: &str) -> Result<Option<&Field>> {
        let mut matches = self.fields.iter().filter(|field| field.name == name && field.belongs_to(qualifier));
        let first = matches.next();
        if matches.next().is_some() { Err(Code::Ambiguous.error(name)) } else { Ok(first) }
    }

    pub(super) fn check_grouping(&self) -> Result<()> {
        match self.ungrouped.first() {
            Some(name) if self.aggregated => {
                Err(Code::Column.error(format!("{name} is neither grouped nor aggregated")))
            }
            _ => Ok(()),
        }
    }
}

impl Field {
    pub(super) fn belongs_to(&self, qualifier: Option<&str>) -> bool {
        qualifier.is_none_or(|qualifier| qualifier == self.qualifier)
    }
}

impl Gate<'_> {
    /// Runs `translate` in a new scope within the present one.
    pub(super) fn nested<T>(&mut self, translate: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.outer.push(std::mem::take(&mut self.scope));
        let translated = translate(self);
        self.scope = self.outer.pop().unwrap_or_default();
        translated
    }

    /// Names match exactly: the lexer has already put those without quotes in upper case.
    pub(super) fn column(&mut self, qualifier: Option<&str>, name: &str) -> Result<Term> {
        for scope in std::iter::once(&mut self.scope).chain(self.outer.iter_mut().rev()) {
            if let Some(term) = scope.find(qualifier, name)?.map(|field| field.term.clone()) {
                if !scope.groups.contains(&term.sql) {
                    scope.ungrouped.push(name.to_owned());
                }
                return Ok(term);
            }
        }
        Err(Code::Column.error(qualifier.map_or(name.to_owned(), |qualifier| format!("{qualifier}.{name}"))))
    }
}

//! Translates conditions.

use super::{Gate, commas};
use crate::data::{Kind, Type};
use crate::error::{Code, Result};
use crate::sql::ast::{Expr, Query};

impl Gate<'_> {
    pub(super) fn condition(&mut self, condition: &Expr) -> Result<String> {
        Ok(match condition {
            Expr::And(terms) => self.joined(terms, " AND ")?,
            Expr::Or(terms) => self.joined(terms, " OR ")?,
            Expr::Not(condition) => format!("(NOT {})", self.condition(condition)?),
            Expr::IsNull(value) => format!("({} IS NULL)", self.value(value)?.sql),
            Expr::Compare(left, operator, right) => {
                if matches!(**left, Expr::Row(_)) && operator.starts_with(['<', '>']) && *operator != "<>" {
                    return Err(Code::Syntax.error(format!("rows cannot be compared with \"{operator}\"")));
                }
                self.compared(&[left, right])?.join(&format!(" {operator} "))
            }
            Expr::InList(left, list) => {
                let mut rows = self.compared(&[&**left].into_iter().chain(list).collect::<Vec<_>>())?;
                let values = if matches!(**left, Expr::Row(_)) { "VALUES " } else { "" };
                format!("{} IN ({values}{})", rows.remove(0), commas(rows))
            }
            Expr::InQuery(left, query) => self.in_query(left, query)?,
            Expr::Exists(query) => format!("EXISTS ({})", self.query(query)?.sql),
            Expr::Like(operands) => {
                let text = Type::of(Kind::NClob);
                let operands = operands.iter().map(|operand| Ok(self.value(operand)?.widen(text)?.sql));
                format!("matches({})", commas(operands.collect::<Result<Vec<_>>>()?))
            }
            _ => return Err(Code::Syntax.error("a value stands where a condition belongs")),
        })
    }

    /// The SQL of a condition, or nothing.
    pub(super) fn optional_condition(&mut self, condition: Option<&Expr>) -> Result<String> {
        condition.map_or(Ok(String::new()), |condition| self.condition(condition))
    }

    fn joined(&mut self, terms: &[Expr], word: &str) -> Result<String> {
        let terms = terms.iter().map(|term| self.condition(term)).collect::<Result<Vec<_>>>()?;
        Ok(format!("({})", terms.join(word)))
    }

    /// The SQL of values or rows, converted so that they can be compared with each other.
    fn compared(&mut self, rows: &[&Expr]) -> Result<Vec<String>> {
        let rows: Vec<_> = rows.iter().map(|row| elements(row)).collect();
        let mut translated = vec![Vec::new(); rows.len()];
        rows.iter().try_for_each(|row| check_count(row.len(), rows[0].len()))?;
        for position in 0..rows[0].len() {
            let (terms, ty) = self.meeting(&rows.iter().map(|row| &row[position]).collect::<Vec<_>>())?;
            for (row, term) in translated.iter_mut().zip(terms) {
                check_comparable(term.ty)?;
                row.push(term.widen(ty)?.sql);
            }
        }
        Ok(translated.into_iter().map(|row| format!("({})", commas(row))).collect())
    }

    fn in_query(&mut self, left: &Expr, query: &Query) -> Result<String> {
        let plan = self.query(query)?;
        check_count(plan.columns.len(), elements(left).len())?;
        let (mut sought, mut offered) = (Vec::new(), Vec::new());
        for (value, column) in elements(left).iter().zip(plan.terms("")) {
            let value = self.value_for(value, column.ty.unbounded())?;
            check_comparable(value.ty).and(check_comparable(column.ty))?;
            let ty = value.ty.common(column.ty)?;
            sought.push(value.widen(ty)?.sql);
            offered.push(column.widen(ty)?.sql);
        }
        Ok(format!("({}) IN (SELECT {} FROM ({}))", commas(sought), commas(offered), plan.sql))
    }
}

fn elements(row: &Expr) -> &[Expr] {
    if let Expr::Row(elements) = row { elements } else { std::slice::from_ref(row) }
}

fn check_comparable(ty: Type) -> Result<()> {
    if ty.is_comparable() { Ok(()) } else { Err(Code::Inconsistent.error(format!("{} in a comparison", ty.name()))) }
}

/// For every place that has to tell equal values apart from others.
pub(super) fn check_sortable(ty: Type, place: &str) -> Result<()> {
    if ty.is_comparable() { Ok(()) } else { Err(Code::Datatype.error(format!("{} in {place}", ty.name()))) }
}

pub(super) fn check_count(given: usize, wanted: usize) -> Result<()> {
    let code = if given > wanted { Code::TooManyValues } else { Code::NotEnoughValues };
    if given == wanted { Ok(()) } else { Err(code.error(format!("{given} for {wanted}"))) }
}

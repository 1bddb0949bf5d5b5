//! Answers for benchmark tables that follow from their keys being 1 to n, so that SQLite need not visit every row.
//!
//! A shortcut applies only where it gives the same rows as the general translation.

use std::sync::Arc;

use super::{Gate, Term};
use crate::benchmark::{BenchmarkTable, KEY, Scan};
use crate::data::Value;
use crate::sql::ast::{Call, Expr, Item, Order, Query, Select};

/// The rows whose number, counted from 1, is `remainder` more than a multiple of `step`.
#[derive(Clone, Copy)]
pub(super) struct Stride {
    step: i64,
    remainder: i64,
}

impl Gate<'_> {
    pub(super) fn known_integer(&self, value: &Expr) -> Option<i64> {
        match value {
            Expr::Literal(Value::Integer(integer), ty) if ty.is_number() => Some(*integer),
            Expr::Parameter(index) => self.arguments.get(*index)?.integer().ok(),
            _ => None,
        }
    }

    /// The SQL for those keys of `table` that `select` can match.
    pub(super) fn benchmark_keys(
        &mut self,
        table: &Arc<BenchmarkTable>,
        select: &Select,
        stride: Option<Stride>,
    ) -> String {
        let mut scan = Scan::all(table);
        let mut exact = select.joins.is_empty();
        for condition in conjuncts(select.filter.as_ref().filter(|_| exact)) {
            match self.key_bounds(condition) {
                Some((first, last)) => (scan.first, scan.last) = (scan.first.max(first), scan.last.min(last)),
                None => exact = false,
            }
        }
        if scan.first > scan.last {
            (scan.first, scan.last) = (1, 0);
        }
        let exact = exact && select.groups.is_empty() && select.having.is_none();
        let (skip, step) =
            stride.filter(|_| exact).map_or((0, 1), |it| ((it.remainder - 1).rem_euclid(it.step), it.step));
        let sql = format!("generate_series({}, {}, {step})", scan.first + skip, scan.last);
        self.scope.scan = exact.then_some(scan);
        sql
    }

    /// The first and last key that a condition admits, if that is all it says.
    fn key_bounds(&self, condition: &Expr) -> Option<(i64, i64)> {
        match condition {
            Expr::Not(inner) if matches!(&**inner, Expr::IsNull(value) if is_column(value, KEY)) => Some((1, i64::MAX)),
            Expr::Compare(left, operator, right) if is_column(left, KEY) => {
                let bound = self.known_integer(right)?;
                match *operator {
                    "=" => Some((bound, bound)),
                    ">=" => Some((bound, i64::MAX)),
                    ">" => Some((bound.saturating_add(1), i64::MAX)),
                    "<=" => Some((1, bound)),
                    "<" => Some((1, bound.saturating_sub(1))),
                    _ => None,
                }
            }
            Expr::Compare(left, "=", right) if self.known_integer(left)? != self.known_integer(right)? => Some((1, 0)),
            _ => None,
        }
    }

    /// Recognises `MOD(n - remainder, step) = 0` in `outer`, where `inner` gives plain columns and the row number `n`.
    pub(super) fn stride(&self, outer: &Select, inner: &Query) -> Option<Stride> {
        let select = &inner.first;
        let whole = outer.joins.is_empty() && inner.limit.is_none() && select.top.is_none() && inner.order.is_empty();
        let mut computed = select.items.iter().filter(|item| !matches!(item, Item::Named(Expr::Column { .. }, _)));
        let (Some(Item::Named(Expr::Call(call), number)), None) = (computed.next(), computed.next()) else {
            return None;
        };
        if !whole || !numbers_by_key(call) {
            return None;
        }
        conjuncts(outer.filter.as_ref()).into_iter().find_map(|condition| {
            let Expr::Compare(left, "=", zero) = condition else { return None };
            let Expr::Call(Call { name, arguments, .. }) = &**left else { return None };
            let ("MOD", [Expr::Arithmetic(value, "-", remainder), step]) = (name.as_str(), &arguments[..]) else {
                return None;
            };
            let small = |value| self.known_integer(value).filter(|integer| u32::try_from(*integer).is_ok());
            let stride = Stride { step: small(step)?, remainder: small(remainder)? };
            (is_column(value, number) && small(zero)? == 0 && stride.step > 0).then_some(stride)
        })
    }

    pub(super) fn row_number_from_key(&self, call: &Call) -> Option<String> {
        let scan = self.scope.scan.as_ref().filter(|_| numbers_by_key(call))?;
        Some(format!("({} - {})", self.scope.fields[0].term.sql, scan.first - 1))
    }

    pub(super) fn count_from_keys(&self, select: &Select) -> Option<String> {
        let [Item::Named(Expr::Call(call), _)] = &select.items[..] else { return None };
        let counts_rows = call.name == "COUNT" && call.arguments.is_empty() && call.over.is_none();
        let count = self.scope.scan.as_ref().filter(|_| counts_rows)?.remaining();
        Some(format!("SELECT {count} AS c0"))
    }

    /// The scan, if the select gives all its columns and in the order of their keys.
    pub(super) fn whole_rows(&self, terms: &[Term], order: &[Order]) -> Option<Scan> {
        let scan = self.scope.scan.as_ref()?;
        let all = terms.iter().map(|term| &term.sql).eq(self.scope.fields.iter().map(|field| &field.term.sql));
        (all && (order.is_empty() || is_key_order(order))).then(|| scan.clone())
    }
}

fn conjuncts(condition: Option<&Expr>) -> Vec<&Expr> {
    match condition {
        Some(Expr::And(terms)) => terms.iter().flat_map(|term| conjuncts(Some(term))).collect(),
        _ => condition.into_iter().collect(),
    }
}

fn is_column(value: &Expr, wanted: &str) -> bool {
    matches!(value, Expr::Column { qualifier: None, name } if name == wanted)
}

fn is_key_order(order: &[Order]) -> bool {
    matches!(order, [Order { by, descending: false, .. }] if is_column(by, KEY))
}

fn numbers_by_key(call: &Call) -> bool {
    call.name == "ROW_NUMBER"
        && call.over.as_ref().is_some_and(|over| over.partition.is_empty() && is_key_order(&over.order))
}

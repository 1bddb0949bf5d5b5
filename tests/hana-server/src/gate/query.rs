//! Translates queries.

use super::condition::{check_count, check_sortable};
use super::scope::ROW_ID;
use super::shortcut::Stride;
use super::{Gate, Plan, Term, clause, commas};
use crate::data::{Column, Kind, Type, Value};
use crate::error::{Code, Result};
use crate::sql::ast::{Expr, Item, Order, Query, Select};

impl Gate<'_> {
    pub(crate) fn query(&mut self, query: &Query) -> Result<Plan> {
        self.thinned_query(query, None)
    }

    /// `stride` tells which rows the enclosing select is going to keep, so the others may be left out.
    pub(super) fn thinned_query(&mut self, query: &Query, stride: Option<Stride>) -> Result<Plan> {
        for (name, query) in &query.with {
            let plan = self.query(query)?;
            self.named.push((name.clone(), plan));
        }
        let mut plan = if query.rest.is_empty() {
            self.nested(|gate| gate.select(&query.first, &query.order, stride))?
        } else {
            self.compound(query)?
        };
        if let Some(limit) = query.limit.as_ref().or(query.first.top.as_ref()) {
            plan.sql += &format!(" LIMIT {}", self.sql_as(limit, Type::BIGINT)?);
            if let Some(offset) = &query.offset {
                plan.sql += &format!(" OFFSET {}", self.sql_as(offset, Type::BIGINT)?);
            }
            let count = self.known_integer(limit).filter(|_| query.offset.is_none());
            plan.scan = plan.scan.zip(count).map(|(scan, count)| scan.limited(count));
        }
        Ok(plan)
    }

    fn compound(&mut self, query: &Query) -> Result<Plan> {
        let mut parts = Vec::new();
        for (operator, select) in [("", &query.first)].into_iter().chain(query.rest.iter().map(|(a, b)| (*a, b))) {
            if select.top.is_some() {
                return Err(Code::Unsupported.error("TOP beside a set operator"));
            }
            parts.push((operator, self.nested(|gate| gate.select(select, &[], None))?));
        }
        let mut plan = Plan { sql: String::new(), columns: parts[0].1.columns.clone(), scan: None };
        for (operator, part) in &parts[1..] {
            check_count(part.columns.len(), plan.columns.len())?;
            for (column, other) in plan.columns.iter_mut().zip(&part.columns) {
                column.ty = column.ty.common(other.ty)?;
                column.nullable |= other.nullable;
                if *operator != "UNION ALL" {
                    check_sortable(column.ty, operator)?;
                }
            }
        }
        for (operator, part) in parts {
            let terms = part.terms("").into_iter().zip(&plan.columns).map(|(term, column)| term.widen(column.ty));
            let list = select_list(&terms.collect::<Result<Vec<_>>>()?);
            plan.sql += &format!(" {operator} SELECT {list} FROM ({})", part.sql);
        }
        let terms = plan.terms("");
        let order = query.order.iter().map(|order| {
            let position = output_position(&order.by, &plan.columns, &terms)?;
            terms[position.ok_or_else(|| Code::Column.error("ORDER BY of a set needs a result column"))?].ordered(order)
        });
        plan.sql += &clause("ORDER BY", &commas(order.collect::<Result<Vec<_>>>()?));
        Ok(plan)
    }

    fn select(&mut self, select: &Select, order: &[Order], stride: Option<Stride>) -> Result<Plan> {
        let from = self.from(select, stride)?;
        let filter = self.optional_condition(select.filter.as_ref())?;
        self.scope.groups = self.keys(&select.groups, "GROUP BY")?;
        self.scope.aggregated = !select.groups.is_empty() || select.having.is_some();
        self.scope.may_aggregate = true;
        self.scope.ungrouped.clear();

        let (columns, terms) = self.items(select)?;
        let having = self.optional_condition(select.having.as_ref())?;
        let mut sorting = Vec::new();
        for order in order {
            let term = match output_position(&order.by, &columns, &terms)? {
                Some(position) => Term { sql: (position + 1).to_string(), ..terms[position].clone() },
                None => self.value(&order.by)?,
            };
            sorting.push(term.ordered(order)?);
        }
        self.scope.check_grouping()?;

        let sql = self.count_from_keys(select).unwrap_or_else(|| {
            [
                format!("SELECT {}{}", if select.distinct { "DISTINCT " } else { "" }, select_list(&terms)),
                clause("FROM", &from),
                clause("WHERE", &filter),
                clause("GROUP BY", &self.scope.groups.join(", ")),
                clause("HAVING", &having),
                clause("ORDER BY", &sorting.join(", ")),
            ]
            .concat()
        });
        Ok(Plan { sql, columns, scan: self.whole_rows(&terms, order) })
    }

    fn items(&mut self, select: &Select) -> Result<(Vec<Column>, Vec<Term>)> {
        let mut items = Vec::new();
        for item in &select.items {
            match item {
                Item::Named(value, name) => items.push((name.clone(), self.value(value)?)),
                Item::All(qualifier) => {
                    let mut fields = self.scope.fields.clone();
                    fields.retain(|field| field.belongs_to(qualifier.as_deref()) && field.name != ROW_ID);
                    if fields.is_empty() {
                        return Err(Code::Table.error(qualifier.as_deref().unwrap_or_default()));
                    }
                    for field in fields {
                        let term = self.column(Some(&field.qualifier), &field.name)?;
                        items.push((field.name, term));
                    }
                }
            }
        }
        if select.distinct {
            items.iter().try_for_each(|(_, term)| check_sortable(term.ty, "SELECT DISTINCT"))?;
        }
        Ok(items.into_iter().map(|(name, term)| (Column { name, ty: term.ty, nullable: term.nullable }, term)).unzip())
    }

    pub(super) fn keys(&mut self, keys: &[Expr], place: &str) -> Result<Vec<String>> {
        let key = |key: &Expr| {
            // SQLite would take a number for a position in the select list.
            if matches!(key, Expr::Literal(..)) {
                return Err(Code::Syntax.error(format!("a constant in {place}")));
            }
            let term = self.value(key)?;
            check_sortable(term.ty, place).map(|()| term.sql)
        };
        keys.iter().map(key).collect()
    }
}

impl Plan {
    /// The columns, as a select from this query refers to them after `prefix`.
    pub(super) fn terms(&self, prefix: &str) -> Vec<Term> {
        let term = |(position, column): (usize, &Column)| Term {
            sql: format!("{prefix}c{position}"),
            ty: column.ty,
            nullable: column.nullable,
        };
        self.columns.iter().enumerate().map(term).collect()
    }

    /// The columns as a client is told of them. A bare NULL has to be given some type.
    pub(crate) fn described_columns(&self) -> Vec<Column> {
        let mut columns = self.columns.clone();
        for column in columns.iter_mut().filter(|column| column.ty.kind == Kind::Null) {
            column.ty = Type::of(Kind::Varchar);
        }
        columns
    }
}

impl Term {
    pub(super) fn ordered(&self, order: &Order) -> Result<String> {
        check_sortable(self.ty, "ORDER BY")?;
        let direction = if order.descending { "DESC" } else { "ASC" };
        Ok(format!("{} {direction} NULLS {}", self.sql, if order.nulls_first { "FIRST" } else { "LAST" }))
    }
}

fn select_list(terms: &[Term]) -> String {
    commas(terms.iter().enumerate().map(|(position, term)| format!("{} AS c{position}", term.sql)))
}

/// The result column that an `ORDER BY` term names or numbers, if it does.
fn output_position(by: &Expr, columns: &[Column], terms: &[Term]) -> Result<Option<usize>> {
    match by {
        Expr::Literal(Value::Integer(number), _) if (1..=columns.len() as i64).contains(number) => {
            Ok(Some(*number as usize - 1))
        }
        Expr::Literal(..) => Err(Code::Column.error("ORDER BY a position that the select list lacks")),
        Expr::Column { qualifier: None, name } => {
            let mut matches = (0..columns.len()).filter(|&position| columns[position].name == *name);
            let Some(first) = matches.next() else { return Ok(None) };
            let ambiguous = matches.any(|other| terms[other].sql != terms[first].sql);
            if ambiguous { Err(Code::Ambiguous.error(name)) } else { Ok(Some(first)) }
        }
        _ => Ok(None),
    }
}

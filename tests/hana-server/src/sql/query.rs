//! Parses queries.

use super::ast::{Expr, Item, Join, JoinKind, Order, Query, Relation, Select, Source};
use super::lexer::Token;
use super::parser::Parser;
use crate::error::Result;

impl Parser<'_> {
    /// A whole query. Unlike a subquery, it may begin with `WITH`.
    pub(super) fn query(&mut self) -> Result<Box<Query>> {
        let with = self.after("WITH", |parser| parser.list(Self::named_query))?.unwrap_or_default();
        Ok(Box::new(Query { with, ..self.query_body()? }))
    }

    pub(super) fn subquery(&mut self) -> Result<Box<Query>> {
        self.parenthesized(Self::query_body).map(Box::new)
    }

    fn named_query(&mut self) -> Result<(String, Query)> {
        let name = self.identifier()?;
        self.expect("AS")?;
        Ok((name, *self.subquery()?))
    }

    fn query_body(&mut self) -> Result<Query> {
        let first = self.select()?;
        let mut rest = Vec::new();
        while let Some(operator) = self.eat_any(&["UNION ALL", "UNION", "EXCEPT", "INTERSECT"]) {
            rest.push((operator, self.select()?));
        }
        let order = self.order()?;
        let limit = self.after("LIMIT", Self::row_count)?;
        let offset = if limit.is_some() { self.after("OFFSET", Self::row_count)? } else { None };
        Ok(Query { with: Vec::new(), first, rest, order, limit, offset })
    }

    fn row_count(&mut self) -> Result<Expr> {
        match self.peek(0) {
            Token::Number(_) | Token::Symbol("?") => self.factor(),
            _ => Err(self.unexpected()),
        }
    }

    fn select(&mut self) -> Result<Select> {
        self.expect("SELECT")?;
        let top = self.after("TOP", Self::row_count)?;
        let distinct = self.eat_any(&["DISTINCT", "ALL"]) == Some("DISTINCT");
        let items = self.list(Self::item)?;
        self.expect("FROM")?;
        Ok(Select {
            top,
            distinct,
            items,
            from: self.source()?,
            joins: self.joins()?,
            filter: self.after("WHERE", Self::expression)?,
            groups: self.after("GROUP BY", Self::expressions)?.unwrap_or_default(),
            having: self.after("HAVING", Self::expression)?,
        })
    }

    fn item(&mut self) -> Result<Item> {
        if self.eat("*") {
            return Ok(Item::All(None));
        }
        if self.is(1, ".") && self.is(2, "*") {
            let qualifier = self.identifier()?;
            return self.expect(". *").map(|()| Item::All(Some(qualifier)));
        }
        let start = self.offset();
        let value = self.expression()?;
        let label = match &value {
            Expr::Column { name, .. } => name.clone(),
            _ => self.text_since(start).chars().take(127).collect(),
        };
        Ok(Item::Named(value, self.alias()?.unwrap_or(label)))
    }

    fn source(&mut self) -> Result<Source> {
        let relation = if self.is(0, "(") {
            Relation::Query(self.subquery()?)
        } else if self.eat("SERIES_GENERATE_INTEGER") {
            Relation::Series(self.parenthesized(Self::expressions)?)
        } else {
            Relation::Named(self.name()?)
        };
        Ok(Source { relation, alias: self.alias()? })
    }

    fn joins(&mut self) -> Result<Vec<Join>> {
        let mut joins = Vec::new();
        while let Some(word) = self.eat_any(&[",", "CROSS JOIN", "JOIN", "INNER JOIN", "LEFT", "RIGHT", "FULL"]) {
            let kind = match word {
                "LEFT" => JoinKind::Left,
                "RIGHT" => JoinKind::Right,
                "FULL" => JoinKind::Full,
                _ => JoinKind::Inner,
            };
            if kind != JoinKind::Inner {
                self.eat("OUTER");
                self.expect("JOIN")?;
            }
            let source = self.source()?;
            let on = if matches!(word, "," | "CROSS JOIN") {
                None
            } else {
                self.expect("ON")?;
                Some(self.expression()?)
            };
            joins.push(Join { kind, source, on });
        }
        Ok(joins)
    }

    pub(super) fn order(&mut self) -> Result<Vec<Order>> {
        let term = |parser: &mut Self| {
            let by = parser.expression()?;
            let descending = parser.eat_any(&["ASC", "DESC"]) == Some("DESC");
            let nulls = parser.eat_any(&["NULLS FIRST", "NULLS LAST"]);
            Ok(Order { by, descending, nulls_first: nulls.map_or(!descending, |nulls| nulls == "NULLS FIRST") })
        };
        Ok(self.after("ORDER BY", |parser| parser.list(term))?.unwrap_or_default())
    }
}

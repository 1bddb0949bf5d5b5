//! The parser's position among the tokens, and the small pieces that all statements share.

use super::ast::Name;
use super::lexer::{self, Token};
use crate::data::{Kind, Type};
use crate::error::{Code, Error, Result};

/// Words that are names only when quoted.
const RESERVED: &str = "ALL ALTER AS BEFORE BEGIN BOTH CASE CHAR CONDITION CONNECT CROSS CUBE CURSOR DECLARE DISTINCT \
    ELSE ELSEIF END EXCEPT EXCEPTION EXEC FALSE FOR FROM FULL GROUP HAVING IF IN INNER INOUT INTERSECT INTO IS JOIN \
    LEADING LEFT LIMIT LOOP MINUS NATURAL NCHAR NULL ON ORDER OUT PRIOR RETURN RETURNS REVERSE RIGHT ROLLUP ROWID \
    SELECT SET SQL START TABLESAMPLE TOP TRAILING TRUE UNION UNKNOWN USING VALUES WHEN WHERE WHILE WITH";

pub(super) struct Parser<'a> {
    sql: &'a str,
    tokens: Vec<(Token, usize)>,
    position: usize,
    pub(super) parameters: usize,
}

impl<'a> Parser<'a> {
    pub(super) fn new(sql: &'a str) -> Result<Self> {
        Ok(Self { sql, tokens: lexer::tokens(sql)?, position: 0, parameters: 0 })
    }

    pub(super) fn peek(&self, ahead: usize) -> &Token {
        self.tokens.get(self.position + ahead).map_or(&Token::End, |(token, _)| token)
    }

    pub(super) fn advance(&mut self) {
        self.position += 1;
    }

    pub(super) fn offset(&self) -> usize {
        self.tokens.get(self.position).map_or(self.sql.len(), |(_, at)| *at)
    }

    pub(super) fn text_since(&self, offset: usize) -> &'a str {
        self.sql[offset..self.offset()].trim_end()
    }

    pub(super) fn unexpected(&self) -> Error {
        lexer::syntax_error(self.sql, self.offset())
    }

    pub(super) fn is(&self, ahead: usize, expected: &str) -> bool {
        match self.peek(ahead) {
            Token::Word(word) => word == expected,
            Token::Symbol(symbol) => *symbol == expected,
            _ => false,
        }
    }

    /// Moves past `phrase`, keywords and symbols with blanks between them, if it comes next.
    pub(super) fn eat(&mut self, phrase: &str) -> bool {
        let mut length = 0;
        for word in phrase.as_bytes().split(|byte| *byte == b' ') {
            if !std::str::from_utf8(word).is_ok_and(|word| self.is(length, word)) {
                return false;
            }
            length += 1;
        }
        self.position += length;
        true
    }

    pub(super) fn eat_any(&mut self, phrases: &[&'static str]) -> Option<&'static str> {
        phrases.iter().copied().find(|phrase| self.eat(phrase))
    }

    pub(super) fn expect(&mut self, phrase: &str) -> Result<()> {
        if self.eat(phrase) { Ok(()) } else { Err(self.unexpected()) }
    }

    /// A clause that is present if `phrase` comes next.
    pub(super) fn after<T>(&mut self, phrase: &str, clause: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        self.eat(phrase).then(|| clause(self)).transpose()
    }

    pub(super) fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub(super) fn parenthesized<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let inner = inner(self)?;
        self.expect(")")?;
        Ok(inner)
    }

    pub(super) fn identifier(&mut self) -> Result<String> {
        let name = match self.peek(0) {
            Token::Quoted(name) => name.clone(),
            Token::Word(word) if !RESERVED.split(' ').any(|reserved| reserved == word) => word.clone(),
            _ => return Err(self.unexpected()),
        };
        self.advance();
        Ok(name)
    }

    pub(super) fn identifiers(&mut self) -> Result<Vec<String>> {
        self.parenthesized(|parser| parser.list(Self::identifier))
    }

    pub(super) fn alias(&mut self) -> Result<Option<String>> {
        if self.eat("AS") { self.identifier().map(Some) } else { Ok(self.identifier().ok()) }
    }

    pub(super) fn name(&mut self) -> Result<Name> {
        let first = self.identifier()?;
        Ok(match self.after(".", Self::identifier)? {
            Some(object) => Name { schema: Some(first), object },
            None => Name { schema: None, object: first },
        })
    }

    pub(super) fn string(&mut self) -> Result<String> {
        let Token::Text(text) = self.peek(0).clone() else { return Err(self.unexpected()) };
        self.advance();
        Ok(text)
    }

    pub(super) fn data_type(&mut self) -> Result<Type> {
        let Token::Word(name) = self.peek(0) else { return Err(self.unexpected()) };
        let ty = Type::named(name).ok_or_else(|| Code::Datatype.error(name))?;
        self.advance();
        let sizes = if self.is(0, "(") { self.parenthesized(|parser| parser.list(Self::size))? } else { Vec::new() };
        let precisions = 1..=Type::MAX_PRECISION;
        let longest = if ty.kind == Kind::Alphanum { 127 } else { Type::MAX_LENGTH };
        match (ty.kind, &sizes[..]) {
            (Kind::Integer, []) if self.eat("ARRAY") => Ok(Type::of(Kind::IntegerArray)),
            // A reference system or a dimension, neither of which is checked.
            (_, []) | (Kind::Geometry | Kind::Point | Kind::RealVector, [_]) => Ok(ty),
            (Kind::Decimal, &[precision]) if precisions.contains(&precision) => Ok(Type::fixed(precision, 0)),
            (Kind::Decimal, &[precision, scale]) if precisions.contains(&precision) && scale <= precision => {
                Ok(Type::fixed(precision, scale as u8))
            }
            (kind, &[length]) if (Kind::Char..=Kind::Varbinary).contains(&kind) && (1..=longest).contains(&length) => {
                Ok(Type::sized(kind, length))
            }
            _ => Err(Code::Datatype.error(format!("{} of size {sizes:?}", ty.name()))),
        }
    }

    fn size(&mut self) -> Result<u16> {
        let Token::Number(digits) = self.peek(0) else { return Err(self.unexpected()) };
        let size = digits.parse().map_err(|_| self.unexpected())?;
        self.advance();
        Ok(size)
    }
}

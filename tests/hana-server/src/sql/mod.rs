//! The part of HANA's SQL grammar that the server knows. Anything else is a syntax error.

pub(crate) mod ast;
mod expression;
mod lexer;
mod parser;
mod query;
mod statement;

use ast::Statement;
use lexer::Token;
use parser::Parser;

use crate::error::{Error, Result};

pub(crate) fn parse(sql: &str) -> Result<Statement> {
    let mut parser = Parser::new(sql)?;
    let statement = parser.statement()?;
    parser.eat(";");
    if *parser.peek(0) == Token::End { Ok(statement) } else { Err(parser.unexpected()) }
}

/// Splits a script at its semicolons, since HANA takes one statement at a time.
pub fn split_script(script: &str) -> std::result::Result<Vec<&str>, Error> {
    let mut statements = Vec::new();
    let mut start = None;
    for (token, at) in lexer::tokens(script)? {
        if matches!(token, Token::Symbol(";") | Token::End) {
            statements.extend(start.take().map(|start| script[start..at].trim_end()));
        } else {
            start.get_or_insert(at);
        }
    }
    Ok(statements)
}

//! Takes a user's query apart just far enough to nest it in another.

use std::iter::from_fn;

/// The query without the semicolon that editors end it with, and the comments after that.
pub(super) fn bare(query: &str) -> &str {
    let closing = outer_tokens(query).fold(None, |first, (at, token)| first.or(Some(at)).filter(|_| token == ";"));
    query[..closing.unwrap_or(query.len())].trim()
}

/// The leading `WITH` list, which HANA allows in no subquery, and the rest of the bare query.
pub(super) fn split(query: &str) -> (&str, &str) {
    let query = bare(query);
    let tokens: Vec<_> = outer_tokens(query).collect();
    let has_list = tokens.first().is_some_and(|(_, word)| word.eq_ignore_ascii_case("WITH"));
    // Within the list, `AS` follows the column names and a comma follows a query.
    let goes_on = |token: &str| token == "," || token.eq_ignore_ascii_case("AS");
    let end = tokens.windows(2).find(|pair| has_list && pair[0].1 == ")" && !goes_on(pair[1].1));
    query.split_at(end.map_or(0, |pair| pair[0].0 + 1))
}

/// Words, quoted texts and signs with their offsets, but for comments and what stands between parentheses.
fn outer_tokens(query: &str) -> impl Iterator<Item = (usize, &str)> {
    let (mut at, mut depth) = (0, 0_usize);
    from_fn(move || {
        loop {
            let (start, token) = (at, first_token(&query[at..])?);
            at += token.len();
            depth = depth.saturating_sub(usize::from(token == ")"));
            let is_outer = depth == 0;
            depth += usize::from(token == "(");
            if is_outer && !token.trim().is_empty() && !token.starts_with("--") && !token.starts_with("/*") {
                return Some((start, token));
            }
        }
    })
}

/// A doubled quote ends one token and starts the next, which comes to the same.
fn first_token(text: &str) -> Option<&str> {
    let first = text.chars().next()?;
    let is_in_word = |it: char| it.is_alphanumeric() || "_#$".contains(it);
    let enclosed = [("'", "'"), ("\"", "\""), ("--", "\n"), ("/*", "*/")];
    let length = match enclosed.into_iter().find(|(open, _)| text.starts_with(open)) {
        Some((open, close)) => text[open.len()..].find(close).map(|at| open.len() + at + close.len()),
        None if is_in_word(first) => text.find(|it| !is_in_word(it)),
        None => Some(first.len_utf8()),
    };
    Some(&text[..length.unwrap_or(text.len())])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_loses_only_its_closing_semicolon() {
        for (query, sent) in [
            ("SELECT 1 FROM DUMMY ;\r\n", "SELECT 1 FROM DUMMY"),
            ("-- Ann's\nSELECT 1 FROM DUMMY; -- x", "-- Ann's\nSELECT 1 FROM DUMMY"),
            ("SELECT 1 FROM DUMMY; -- all; of it\n-- end", "SELECT 1 FROM DUMMY"),
            ("SELECT 1 AS \"it's\" FROM DUMMY;; /* end; */", "SELECT 1 AS \"it's\" FROM DUMMY"),
            ("SELECT 1 FROM T WHERE A = 'é''; --'", "SELECT 1 FROM T WHERE A = 'é''; --'"),
            ("SELECT 1 FROM T; SELECT 2 FROM T", "SELECT 1 FROM T; SELECT 2 FROM T"),
        ] {
            assert_eq!(bare(query), sent);
        }
    }

    #[test]
    fn only_a_leading_with_list_is_split_off() {
        for (list, rest) in [
            ("/* ( */ with X (A) as (SELECT ')' FROM T), \"(\" AS (SELECT (1) FROM X)", " -- ,\nSELECT * FROM X"),
            ("WITH X AS (SELECT 1 FROM T)", "(SELECT * FROM X) UNION (SELECT * FROM X)"),
            ("", "SELECT MAX(A) FROM T WITH HINT(NO_CS_JOIN)"),
            ("", "WITH X AS (SELECT 'open"),
        ] {
            assert_eq!(split(&format!("{list}{rest}")), (list, rest));
        }
    }
}

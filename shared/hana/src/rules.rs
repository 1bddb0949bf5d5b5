//! Applies null rules.

use erplake_model::{Error, Match, NullRule, Result};
use fancy_regex::Regex;
use hdbconnect::HdbValue;

use crate::connection::FETCHED_ROWS;
use crate::values::text_of;
use crate::{Connection, Extract, Tally, sql};

/// Each holds the start of a LOB.
const FETCHED_LOBS: u32 = 32;

pub(crate) struct Rule<'a> {
    rule: &'a NullRule,
    nulls: Vec<Regex>,
    not_nulls: Vec<Regex>,
}

impl<'a> Rule<'a> {
    pub(crate) fn compile(rule: &'a NullRule) -> Result<Self> {
        let compile = |pattern: &String| {
            Regex::new(&from_python(pattern)).map_err(|error| {
                Error::config(format!("`{pattern}` is not a regular expression: {error}")).in_column(&rule.field)
            })
        };
        let all = |patterns: &[String]| patterns.iter().map(compile).collect::<Result<_>>();
        Ok(Self { rule, nulls: all(&rule.nulls)?, not_nulls: all(&rule.not_nulls)? })
    }

    /// Whether the result depends on a `match` that the rule does not give.
    fn is_undecided(&self) -> bool {
        self.rule.matching.is_none() && self.not_nulls.len() > 1
    }

    /// The value or its replacement.
    pub(crate) fn apply<'b>(&'b self, value: &'b str, tally: &mut Tally) -> Result<Option<&'b str>> {
        if matches(&self.nulls, value)? == 0 {
            let matched = matches(&self.not_nulls, value)?;
            if matched == self.not_nulls.len() || (matched > 0 && self.rule.matching == Some(Match::Any)) {
                tally.kept += 1;
                return Ok(Some(value));
            }
            tally.doubted += u64::from(matched > 0 && self.is_undecided());
        }
        tally.replaced += 1;
        Ok(self.rule.null_const.as_deref())
    }
}

fn matches(patterns: &[Regex], value: &str) -> Result<usize> {
    let costly = |_| Error::stopped("a pattern of the null rule takes too long on a value").advise("Simplify it");
    patterns.iter().map(|pattern| pattern.is_match(value).map(usize::from).map_err(costly)).sum()
}

/// Python's `\Z` is the very end, which is `\z` here.
fn from_python(pattern: &str) -> String {
    pattern.split("\\\\").map(|piece| piece.replace("\\Z", "\\z")).collect::<Vec<_>>().join("\\\\")
}

impl Connection {
    /// Stops before any row is written where a rule would wipe its column. The first value that it keeps ends the look.
    pub(crate) fn try_rules(&self, extract: &Extract) -> Result<()> {
        for column in extract.columns() {
            let rule = column.rule.as_ref().map(Rule::compile).transpose()?;
            let Some(rule) = rule.filter(Rule::is_undecided) else { continue };
            let fetched = if column.is_ordered() { FETCHED_ROWS } else { FETCHED_LOBS };
            let (mut cursor, mut tally) = (self.query(sql::values_of(extract, column)?, fetched)?, Tally::default());
            while tally.kept == 0
                && let Some(mut row) = cursor.next()?
            {
                if !matches!(row[0], HdbValue::NULL) {
                    let tried = text_of(&mut row[0], &mut tally).and_then(|it| rule.apply(&it, &mut tally).map(drop));
                    tried.map_err(|error| error.in_column(column.name()))?;
                }
            }
            tally.check(column.name())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn applied(nulls: &[&str], not_nulls: &[&str], matching: Option<Match>, values: &[&str]) -> Vec<String> {
        let own = |patterns: &[&str]| patterns.iter().map(|it| it.to_string()).collect();
        let null_const = Some("X".to_owned());
        let rule = NullRule { field: "A".into(), null_const, nulls: own(nulls), not_nulls: own(not_nulls), matching };
        let rule = Rule::compile(&rule).unwrap();
        values.iter().map(|value| rule.apply(value, &mut Tally::default()).unwrap().unwrap().to_owned()).collect()
    }

    #[test]
    fn a_match_anywhere_replaces_the_whole_value() {
        assert_eq!(applied(&["0", "^$"], &[], None, &["102", "12", ""]), ["X", "12", "X"]);
    }

    #[test]
    fn a_value_must_match_all_of_not_nulls_unless_any_will_do() {
        assert_eq!(applied(&[], &["a", "b"], None, &["ab", "a", "c"]), ["ab", "X", "X"]);
        assert_eq!(applied(&["z"], &["a", "b"], Some(Match::Any), &["ab", "a", "c", "az"]), ["ab", "a", "X", "X"]);
    }

    #[test]
    fn patterns_are_read_as_python_reads_them() {
        let patterns = [r"^(?!00)(?P<d>\d)(?P=d)(?<!99)\Z"];
        assert_eq!(applied(&[], &patterns, None, &["11", "00", "99", "12", "11\n"]), ["11", "X", "X", "X", "X"]);
        assert_eq!(applied(&[r"\\Z", r"(?i)^n/a{,1}$"], &[], None, &["\\Z", "\\z", "N/A"]), ["X", "\\z", "X"]);
    }
}

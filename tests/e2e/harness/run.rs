//! What one call of `erplake` said, and how it ended.

use std::fmt;
use std::process::Child;

#[must_use = "check how the run ended"]
pub(crate) struct Run {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Run {
    pub(crate) fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub(crate) fn succeeded(&self) -> &Self {
        self.ended(0, &[])
    }

    /// Exit code 0, with one warning, which has the facts.
    #[track_caller]
    pub(crate) fn warned(&self, facts: &[&str]) -> &Self {
        assert!(self.stderr.starts_with("warning: ") && self.stderr.lines().count() == 1, "{self}");
        self.ended(0, facts)
    }

    /// Exit code 1, with the facts on standard error.
    #[track_caller]
    pub(crate) fn failed(&self, facts: &[&str]) -> &Self {
        self.ended(1, facts)
    }

    /// Exit code 2, with the facts on standard error.
    #[track_caller]
    pub(crate) fn was_called_wrongly(&self, facts: &[&str]) -> &Self {
        self.ended(2, facts)
    }

    #[track_caller]
    fn ended(&self, code: i32, facts: &[&str]) -> &Self {
        assert_eq!(self.code, Some(code), "{self}");
        assert!(code == 0 || !self.stderr.is_empty(), "no message\n{self}");
        for fact in facts {
            assert!(mentions(&self.stderr, fact), "the message lacks `{fact}`\n{self}");
        }
        self
    }

    #[track_caller]
    pub(crate) fn without_showing(&self, value: &str) -> &Self {
        assert!(!self.stdout.contains(value) && !self.stderr.contains(value), "`{value}` is shown\n{self}");
        self
    }

    /// The entities in the summary, sorted.
    pub(crate) fn entities(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.stdout.lines().skip(1).filter_map(|line| line.split_whitespace().next()).collect();
        names.sort_unstable();
        names
    }

    /// Inserted, updated, deleted, and the rows in the table.
    #[track_caller]
    pub(crate) fn counts(&self, entity: &str) -> [u64; 4] {
        let numbers: Vec<_> = self.summary(entity).iter().take(4).map_while(|word| word.parse().ok()).collect();
        numbers.try_into().unwrap_or_else(|_| panic!("no counts for {entity}\n{self}"))
    }

    #[track_caller]
    pub(crate) fn marked_as_failed(&self, entity: &str) -> &Self {
        assert_eq!(self.summary(entity).first(), Some(&"failed"), "{self}");
        self
    }

    fn summary(&self, entity: &str) -> Vec<&str> {
        let line = self.stdout.lines().find(|line| line.split_whitespace().next() == Some(entity));
        line.unwrap_or_default().split_whitespace().skip(1).collect()
    }
}

/// Case and punctuation do not count. A fact may end inside a word, but not inside a number.
fn mentions(message: &str, fact: &str) -> bool {
    let words = |text: &str| {
        let words: Vec<_> = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        format!(" {} ", words.join(" ").to_lowercase())
    };
    let (message, wanted) = (words(message), words(fact));
    message.contains(if fact.ends_with(|c: char| c.is_ascii_digit()) { &wanted } else { wanted.trim_end() })
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "exit code {:?}\n--- stdout\n{}--- stderr\n{}", self.code, self.stdout, self.stderr)
    }
}

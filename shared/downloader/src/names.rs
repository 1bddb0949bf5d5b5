//! The names of config files and data files.

use chrono::{DateTime, TimeDelta, Utc};
use erplake_hana::{Origin, Value};
use erplake_model::suffixed;
use serde::{Deserialize, Serialize};

pub(crate) const DATA_SUFFIX: &str = ".parquet.snappy";
const QUERY: &str = "freestyleSQL";
/// With what stands around it, a name stays within the 255 bytes that file systems allow.
const LONGEST_STEM: usize = 190;

/// The time of a run, and one job's place in it.
///
/// Names end in a time and have no number, so each file of a run gets a microsecond of its own, counted from this time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub(crate) time: DateTime<Utc>,
    pub(crate) job: u64,
    jobs: u64,
}

impl Stamp {
    /// For job number `job`, from 0, of a run of `jobs`.
    pub fn new(time: DateTime<Utc>, job: usize, jobs: usize) -> Self {
        Self { time, job: job as u64, jobs: jobs.max(job + 1) as u64 }
    }

    /// Twenty digits for the job's file of this number.
    pub(crate) fn digits(&self, file: u64) -> String {
        let offset = i64::try_from(file.saturating_mul(self.jobs).saturating_add(self.job)).unwrap_or(i64::MAX);
        let time = self.time.checked_add_signed(TimeDelta::microseconds(offset)).unwrap_or(self.time);
        time.format("%Y%m%d%H%M%S%6f").to_string()
    }
}

/// What stands between `data_` or `config_` and the end of a name.
pub(crate) fn stem(origin: &Origin, stamp: &Stamp, group: &[(String, Value)]) -> String {
    let source = match origin {
        Origin::Table { schema, name } => format!("{}_{}", safe(schema), safe(name).replace('.', "_dot_")),
        Origin::Query(_) => format!("{QUERY}_{}", stamp.digits(0)),
    };
    let stem = group.iter().fold(source, |stem, (field, value)| {
        format!("{stem}_{}-{}", safe(field), value.as_deref().map_or("None".to_owned(), safe))
    });
    if stem.len() > LONGEST_STEM { suffixed(shortened(&stem), &stem) } else { stem }
}

/// How the names of a source's data files start in every run, whatever groups they hold.
pub(crate) fn data_prefix(origin: &Origin, stamp: &Stamp) -> String {
    match origin {
        Origin::Table { .. } => format!("data_{}", shortened(&stem(origin, stamp, &[]))),
        Origin::Query(_) => format!("data_{QUERY}"),
    }
}

fn shortened(stem: &str) -> &str {
    &stem[..stem.floor_char_boundary(LONGEST_STEM)]
}

/// Spells out what a path, Windows or a shell would not take for a letter.
fn safe(text: &str) -> String {
    let spell = |character: char| match character {
        '/' => "_slash_".to_owned(),
        '\\' => "_backslash_".to_owned(),
        ':' => "_colon_".to_owned(),
        _ if character.is_control() || "*?\"'<>|\u{FFFD}".contains(character) => format!("_x{:02X}_", character as u32),
        _ => character.to_string(),
    };
    text.chars().map(spell).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn no_two_files_of_a_run_share_their_digits() {
        let stamps = (0..3).map(|job| Stamp::new(DateTime::UNIX_EPOCH, job, 3));
        let digits: HashSet<_> = stamps.flat_map(|stamp| (0..5).map(move |file| stamp.digits(file))).collect();
        assert!(digits.len() == 15 && digits.contains("19700101000000000014"));
    }

    #[test]
    fn long_names_are_cut_and_stay_distinct() {
        let origin = Origin::Table { schema: "S".into(), name: "/BIC/A.B".into() };
        let stamp = Stamp::new(DateTime::UNIX_EPOCH, 0, 1);
        let group = |end: &str| [("G".to_owned(), Some("é".repeat(300) + end))];
        let [one, other] = ["1", "2"].map(|end| stem(&origin, &stamp, &group(end)));
        assert!(one != other && one.len() < 200 && one.starts_with("S__slash_BIC_slash_A_dot_B_G-é"));
        assert!(format!("data_{one}").starts_with(&data_prefix(&origin, &stamp)));
    }
}

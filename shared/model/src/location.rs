//! Where a lake or a source is, and whose credentials open it.

use std::fmt;
use std::path::{Component, Path, PathBuf};

use crate::{Error, Result};

/// A folder, or a prefix in a cloud's object store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// An absolute path without `.` or `..`.
    Folder(PathBuf),
    /// `prefix` is taken literally, has no slash at either end, and may be empty.
    Bucket { cloud: Cloud, bucket: String, prefix: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cloud {
    Aws,
    Azure,
    Google,
}

/// How to open a location. What is not given comes from the cloud's usual places.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Access {
    /// The Azure storage account.
    pub account: Option<String>,
    /// The id of a secret in AWS Secrets Manager.
    pub secret: Option<String>,
}

const SCHEMES: [(&str, Cloud); 3] = [("s3", Cloud::Aws), ("az", Cloud::Azure), ("gs", Cloud::Google)];

impl Location {
    /// Reads a URL, or a path that starts at the absolute folder `base`.
    ///
    /// Errors do not repeat the text, because a URL of the wrong kind may carry a token.
    pub fn parse(text: &str, base: &Path) -> Result<Self> {
        if text.trim().is_empty() {
            return Err(Error::config("empty; it is a folder or a URL, and \".\" is the folder of this file"));
        }
        let Some((scheme, rest)) = text.split_once("://") else {
            return Ok(Self::Folder(without_dots(&base.join(text))));
        };
        let Some(&(_, cloud)) = SCHEMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(scheme)) else {
            return Err(Error::config("a location is a folder or an s3://, gs:// or az:// URL"));
        };
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        let plain = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        if bucket.is_empty() || !bucket.chars().all(plain) || prefix.contains('?') {
            return Err(Error::config("a URL holds a bucket or container and a path, and no credentials or query"));
        }
        Ok(Self::Bucket { cloud, bucket: bucket.to_owned(), prefix: prefix.trim_matches('/').to_owned() })
    }
}

fn without_dots(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(clean.pop()),
            other => clean.push(other),
        }
    }
    clean
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(path) => path.display().fmt(f),
            Self::Bucket { cloud, bucket, prefix } => {
                let scheme = SCHEMES.iter().find(|(_, known)| known == cloud).map_or("", |(scheme, _)| scheme);
                let slash = if prefix.is_empty() { "" } else { "/" };
                write!(f, "{scheme}://{bucket}{slash}{prefix}")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<String> {
        Location::parse(text, Path::new("/etc/erp")).map(|location| location.to_string())
    }

    #[test]
    fn spellings_of_one_place_are_equal() {
        assert_eq!(parse("./in/../exports/").unwrap(), "/etc/erp/exports");
        assert_eq!(parse("S3://drop/flows/").unwrap(), "s3://drop/flows");
        assert_eq!(parse("az://exports").unwrap(), "az://exports");
    }

    #[test]
    fn a_url_with_a_token_is_refused_without_repeating_it() {
        for url in ["https://a.example/c?sig=hush", "az://c/p?sig=hush", "az://c?sig=hush", "s3://key:hush@bucket"] {
            assert!(!parse(url).unwrap_err().to_string().contains("hush"));
        }
    }
}

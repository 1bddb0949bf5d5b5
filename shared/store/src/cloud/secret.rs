//! Secrets in AWS Secrets Manager: any text, or the options for a cloud as a JSON object.

use std::collections::BTreeMap;
use std::sync::Arc;

use erplake_model::{Error, Result};
use serde_json::{Map, Value, json};

use super::{AwsService, Memo};

/// The value of the secret with this name or ARN, as it was at most five minutes ago.
pub fn secret_text(id: &str) -> Result<Arc<String>> {
    static SECRETS: Memo<String, String> = Memo::new();
    let download = || {
        let reply = AwsService::SECRETS.call_in(region_in_arn(id), "GetSecretValue", &json!({ "SecretId": id }))?;
        let advice = "Check the secret's id, its region and the permission secretsmanager:GetSecretValue";
        let reply = reply.map_err(|refusal| refusal.advise(advice))?;
        reply["SecretString"].as_str().map(str::to_owned).ok_or_else(|| Error::config("it holds no text"))
    };
    SECRETS.get_or_make(id.to_owned(), download).map_err(|error| error.in_file(format!("secret {id}")))
}

/// The pairs of key and value in a secret, by lower-case key.
pub fn secret_settings(id: &str) -> Result<BTreeMap<String, String>> {
    Ok(Secret::fetch(id)?.options)
}

/// Has no `Debug`, so that it cannot slip into a message. The default stands for no secret.
#[derive(Default)]
pub(super) struct Secret {
    id: String,
    /// By lower-case name.
    pub(super) options: BTreeMap<String, String>,
}

impl Secret {
    pub(super) fn fetch(id: &str) -> Result<Self> {
        Self::parse(id, &secret_text(id)?).map_err(|error| error.in_file(format!("secret {id}")))
    }

    pub(super) fn parse(id: &str, text: &str) -> Result<Self> {
        // serde's errors quote the input, so they are dropped.
        let fields: Map<String, Value> = serde_json::from_str(text).map_err(|_| {
            Error::config("its value is not a JSON object").advise("Store the options as pairs of key and value")
        })?;
        let options = fields.into_iter().filter_map(|(name, value)| match value {
            Value::Null => None,
            Value::String(text) => Some((name.to_ascii_lowercase(), text)),
            other => Some((name.to_ascii_lowercase(), other.to_string())),
        });
        Ok(Self { id: id.to_owned(), options: options.collect() })
    }

    /// The options under a cloud's own keys. A name that `key` does not know is an error.
    pub(super) fn keyed<K>(&self, key: impl Fn(&str) -> Option<K>) -> Result<Vec<(K, String)>> {
        let unknown = |name: &str| {
            // A value pasted in the place of a name does not look like one.
            let shown = if name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_') { name } else { "…" };
            Error::config(format!("`{shown}` is not an option for this cloud"))
                .in_file(format!("secret {}", self.id))
                .advise("See docs/storage.md for the names")
        };
        self.options.iter().map(|(name, value)| Ok((key(name).ok_or_else(|| unknown(name))?, value.clone()))).collect()
    }
}

fn region_in_arn(id: &str) -> Option<&str> {
    let region = id.strip_prefix("arn:")?.split(':').nth(2)?;
    (!region.is_empty() && region.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')).then_some(region)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_arn_names_its_own_region() {
        assert_eq!(region_in_arn("arn:aws:secretsmanager:eu-west-1:123456789012:secret:bc"), Some("eu-west-1"));
        assert_eq!(region_in_arn("erp/bc"), None);
    }
}

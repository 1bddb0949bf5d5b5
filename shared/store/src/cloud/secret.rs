//! Options for a cloud, kept as a JSON object in AWS Secrets Manager.

use std::collections::BTreeMap;
use std::sync::Arc;

use erplake_model::{Error, ErrorKind, Result};
use http::header::CONTENT_TYPE;
use object_store::aws::AwsAuthorizer;
use object_store::client::HttpRequest;
use serde_json::{Map, Value, json};

use super::aws::{self, Aws};
use super::transport::{self, Transport, endpoint};
use super::{Memo, runtime};
use crate::failure::refusal;

/// Has no `Debug`, so that it cannot slip into a message. The default stands for no secret.
#[derive(Default)]
pub(super) struct Secret {
    id: String,
    /// By lower-case name.
    pub(super) options: BTreeMap<String, String>,
}

impl Secret {
    pub(super) fn fetch(id: &str) -> Result<Arc<Self>> {
        static SECRETS: Memo<String, Secret> = Memo::new();
        let secret = SECRETS.get_or_make(id.to_owned(), || {
            let aws = Aws::shared()?;
            Self::parse(id, &runtime()?.block_on(download(&aws, id))?)
        });
        secret.map_err(|error| error.in_file(format!("secret {id}")))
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

async fn download(aws: &Aws, id: &str) -> Result<String> {
    let region = region_in_arn(id).unwrap_or(aws.region());
    let standard = || format!("https://secretsmanager.{region}.{}", aws::domain(region));
    let url = endpoint(&aws.endpoint("Secrets Manager").unwrap_or_else(standard))?;
    let mut request: HttpRequest = http::Request::post(url.as_str())
        .header(CONTENT_TYPE, "application/x-amz-json-1.1")
        .header("x-amz-target", "secretsmanager.GetSecretValue")
        .body(json!({ "SecretId": id }).to_string().into())
        .map_err(Error::internal)?;
    let credential = aws.credential().await?;
    AwsAuthorizer::new(&credential, "secretsmanager", region)
        .try_authorize(&mut request, None)
        .map_err(|_| transport::unsignable())?;
    let (status, body) = transport::send(&Transport::client_for(&url)?, request).await?;
    if !status.is_success() {
        let error = refusal(status, &body);
        return Err(match error.kind() {
            ErrorKind::Transient => error,
            _ => Error::new(ErrorKind::Access, error.summary())
                .advise("Check the secret's id, its region and the permission secretsmanager:GetSecretValue"),
        });
    }
    let reply: Value = serde_json::from_str(&body).unwrap_or_default();
    reply["SecretString"].as_str().map(str::to_owned).ok_or_else(|| Error::config("it holds no text"))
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

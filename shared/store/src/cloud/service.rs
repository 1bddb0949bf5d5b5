//! AWS's services that speak JSON. A signed POST is all that erplake needs of them, so it links no SDK for each.

use erplake_model::{Error, Result};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use object_store::aws::AwsAuthorizer;
use object_store::client::{HttpClient, HttpRequest};
use serde_json::Value;

use super::aws::{self, Aws};
use super::transport::{self, Transport, endpoint};
use super::{Memo, runtime};
use crate::failure::{error_code, refusal};

#[derive(Clone, Copy, Debug)]
pub struct AwsService {
    /// As it stands in `AWS_ENDPOINT_URL_<ID>` and in profiles.
    id: &'static str,
    /// In its host name and in signatures.
    name: &'static str,
    target: &'static str,
    protocol: &'static str,
}

/// A service's answer that it will not do as asked.
#[derive(Debug)]
pub struct Refusal {
    /// Such as `EntityNotFoundException`.
    pub code: String,
    pub error: Error,
}

impl AwsService {
    pub const GLUE: Self = Self { id: "Glue", name: "glue", target: "AWSGlue", protocol: "1.1" };
    pub const SQS: Self = Self { id: "SQS", name: "sqs", target: "AmazonSQS", protocol: "1.0" };
    pub(super) const SECRETS: Self =
        Self { id: "Secrets Manager", name: "secretsmanager", target: "secretsmanager", protocol: "1.1" };

    /// Blocks, and repeats the request while that can help, so `action` must be safe to repeat.
    pub fn call(self, action: &str, request: &Value) -> Result<Result<Value, Refusal>> {
        self.call_in(None, action, request)
    }

    pub(super) fn call_in(self, region: Option<&str>, action: &str, request: &Value) -> Result<Result<Value, Refusal>> {
        static CLIENTS: Memo<String, HttpClient> = Memo::new();
        let aws = Aws::shared()?;
        let region = region.unwrap_or(aws.region());
        let standard = || format!("https://{}.{region}.{}", self.name, aws::domain(region));
        let url = endpoint(&aws.endpoint(self.id).unwrap_or_else(standard))?;
        let client = CLIENTS.get_or_make(url.scheme().to_owned(), || Transport::client_for(&url))?;
        let mut request: HttpRequest = http::Request::post(url.as_str())
            .header(CONTENT_TYPE, format!("application/x-amz-json-{}", self.protocol))
            .header("x-amz-target", format!("{}.{action}", self.target))
            .body(request.to_string().into())
            .map_err(Error::internal)?;
        let (status, body) = runtime()?.block_on(async {
            let credential = aws.credential().await?;
            let authorizer = AwsAuthorizer::new(&credential, self.name, region);
            authorizer.try_authorize(&mut request, None).map_err(|_| transport::unsignable())?;
            transport::send(&client, request).await
        })?;
        if status.is_success() {
            return Ok(Ok(serde_json::from_str(&body).unwrap_or_default()));
        }
        // A 404 means a missing object only in storage.
        let status = if status == StatusCode::NOT_FOUND { StatusCode::BAD_REQUEST } else { status };
        Ok(Err(Refusal { code: error_code(&body).unwrap_or_default().to_owned(), error: refusal(status, &body) }))
    }
}

impl Refusal {
    /// The error, with `advice` unless it will pass by itself.
    pub fn advise(self, advice: impl Into<String>) -> Error {
        if self.error.is_passing() { self.error } else { self.error.advise(advice) }
    }
}

//! The conditional DELETE that object_store lacks.

use async_trait::async_trait;
use erplake_model::{Error, Result};
use http::StatusCode;
use object_store::ObjectMeta;
use object_store::client::{HttpClient, HttpRequest, HttpRequestBody};
use url::Url;

use super::transport::{self, unsignable};
use crate::failure::refusal;

#[async_trait]
pub(crate) trait ConditionalDelete: Send + Sync {
    fn client(&self) -> &HttpClient;

    /// A signed DELETE that the server refuses unless `version` is still the current one.
    async fn request(&self, version: &ObjectMeta) -> Result<HttpRequest>;

    /// True if the object is gone afterwards.
    async fn delete(&self, version: &ObjectMeta) -> Result<bool> {
        match transport::send(self.client(), self.request(version).await?).await? {
            (status, _) if status.is_success() || status == StatusCode::NOT_FOUND => Ok(true),
            (StatusCode::PRECONDITION_FAILED, _) => Ok(false),
            (status, body) => Err(refusal(status, &body)),
        }
    }
}

/// An unsigned DELETE with one condition.
pub(super) fn request(url: &Url, condition: &str, version: Option<&str>) -> Result<HttpRequest> {
    let version = version.ok_or_else(|| Error::internal("the server gave no version to make the delete depend on"))?;
    let request = http::Request::delete(url.as_str()).header(condition, version).header("content-length", 0);
    request.body(HttpRequestBody::empty()).map_err(|_| unsignable())
}

/// `base` with further path segments, each of them percent-encoded.
pub(super) fn below<'a>(base: &Url, segments: impl IntoIterator<Item = &'a str>) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

//! Amazon S3, and stores that speak its protocol.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use erplake_model::Result;
use object_store::ObjectMeta;
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key, AwsAuthorizer};
use object_store::client::{HttpClient, HttpRequest};
use object_store::signer::Signer;

use super::aws::Aws;
use super::secret::Secret;
use super::transport::{Transport, endpoint, retries, unsignable};
use super::{ConditionalDelete, Opened, delete};
use crate::failure::{failure, misconfigured};

pub(super) fn open(bucket: &str, secret: &Secret) -> Result<Opened> {
    let aws = Aws::shared()?;
    let options = secret.keyed(|name| name.parse::<Key>().ok())?;
    let own = |wanted: Key| options.iter().find(|(key, _)| *key == wanted).map(|(_, value)| value.clone());

    // The environment gives the settings that the SDK's chain does not cover, such as server-side encryption.
    let mut builder = AmazonS3Builder::new().with_region(aws.region());
    let settings = super::environment("AWS_").into_iter().filter_map(|(name, value)| Some((name.parse().ok()?, value)));
    for (key, value) in settings.filter(|(key, _)| !is_from_chain(key)).chain(options.iter().cloned()) {
        builder = builder.with_config(if key == Key::DefaultRegion { Key::Region } else { key }, value);
    }
    if own(Key::AccessKeyId).or(own(Key::SecretAccessKey)).is_none() {
        builder = builder.with_credentials(Arc::clone(&aws) as _);
    }
    let configured = own(Key::S3Endpoint).or(own(Key::Endpoint)).or_else(|| aws.endpoint("S3"));
    if let Some(url) = configured.or_else(|| builder.get_config_value(&Key::Endpoint)) {
        let url = endpoint(&url)?;
        builder = builder.with_allow_http(url.scheme() == "http");
        builder = builder.with_config(Key::S3Endpoint, url.as_str().trim_end_matches('/'));
    }

    let region = builder.get_config_value(&Key::Region).unwrap_or_default();
    let payer = builder.get_config_value(&Key::RequestPayer).unwrap_or_default();
    let requester_pays = ["true", "requester"].iter().any(|word| word.eq_ignore_ascii_case(&payer));
    let transport = Transport::default();
    let builder = builder.with_bucket_name(bucket).with_retry(retries()).with_http_connector(transport.clone());
    let store = builder.build().map_err(misconfigured)?;
    Ok((Arc::new(store.clone()), Box::new(S3 { store, region, requester_pays, client: transport.storage_client()? })))
}

/// Left out, so that a secret's keys are never mixed with the session token of the process.
fn is_from_chain(key: &Key) -> bool {
    matches!(
        key,
        Key::AccessKeyId | Key::SecretAccessKey | Key::Token | Key::Region | Key::DefaultRegion | Key::S3Endpoint
    )
}

struct S3 {
    store: AmazonS3,
    region: String,
    requester_pays: bool,
    client: HttpClient,
}

#[async_trait]
impl ConditionalDelete for S3 {
    fn client(&self) -> &HttpClient {
        &self.client
    }

    async fn request(&self, version: &ObjectMeta) -> Result<HttpRequest> {
        // Presigning is the one public way to learn an object's URL, in whichever style is configured.
        let url = self.store.signed_url(http::Method::DELETE, &version.location, Duration::ZERO).await;
        let mut url = url.map_err(failure)?;
        url.set_query(None);
        let mut request = delete::request(&url, "if-match", version.e_tag.as_deref())?;
        let credential = self.store.credentials().get_credential().await.map_err(failure)?;
        let authorizer = AwsAuthorizer::new(&credential, "s3", &self.region).with_request_payer(self.requester_pays);
        authorizer.try_authorize(&mut request, None).map_err(|_| unsignable())?;
        Ok(request)
    }
}

//! Region, endpoints and credentials, from where the AWS SDKs and CLI find them.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_config::environment::{EnvironmentVariableCredentialsProvider, EnvironmentVariableRegionProvider};
use aws_config::meta::region::ProvideRegion;
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_types::service_config::ServiceConfigKey;
use erplake_model::{Error, ErrorKind, Result};
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use tokio::sync::Mutex;

use super::runtime;

/// A request is signed once, and its retries must not outlive the signature.
const EXPIRY_MARGIN: Duration = Duration::from_secs(5 * 60);
/// Credentials without an expiry can still be replaced in their file.
const REREAD_AFTER: Duration = Duration::from_secs(15 * 60);

#[derive(Debug)]
pub(super) struct Aws {
    config: SdkConfig,
    /// The SDK's chain does not cache. The instant is when to ask it again.
    cached: Mutex<Option<(Arc<AwsCredential>, Instant)>>,
}

impl Aws {
    pub(super) fn shared() -> Result<Arc<Self>> {
        static SHARED: OnceLock<Arc<Aws>> = OnceLock::new();
        let runtime = runtime()?;
        let load = || Self { config: runtime.block_on(load_config()), cached: Mutex::new(None) };
        Ok(Arc::clone(SHARED.get_or_init(|| Arc::new(load()))))
    }

    pub(super) fn region(&self) -> &str {
        self.config.region().map_or("us-east-1", AsRef::as_ref)
    }

    /// The endpoint configured for this service, or else for all services.
    pub(super) fn endpoint(&self, service_id: &str) -> Option<String> {
        let key = ServiceConfigKey::builder().service_id(service_id).env("AWS_ENDPOINT_URL").profile("endpoint_url");
        let own = self.config.service_config().and_then(|services| services.load_config(key.build().ok()?));
        own.or_else(|| self.config.endpoint_url().map(str::to_owned))
    }

    pub(super) async fn credential(&self) -> Result<Arc<AwsCredential>> {
        let mut cached = self.cached.lock().await;
        if let Some((credential, _)) = cached.as_ref().filter(|(_, renew_at)| Instant::now() < *renew_at) {
            return Ok(Arc::clone(credential));
        }
        let chain = self.config.credentials_provider().ok_or_else(|| Error::internal("no AWS credential chain"))?;
        let loaded = chain.provide_credentials().await.map_err(unavailable)?;
        let credential = Arc::new(AwsCredential {
            key_id: loaded.access_key_id().to_owned(),
            secret_key: loaded.secret_access_key().to_owned(),
            token: loaded.session_token().map(str::to_owned),
        });
        let now = self.config.time_source().unwrap_or_default().now();
        let remaining = loaded.expiry().map(|expiry| expiry.duration_since(now).unwrap_or_default());
        *cached = Some((Arc::clone(&credential), Instant::now() + kept_for(remaining)));
        Ok(credential)
    }
}

/// The SDK's chains load the system's certificates, a third of a function's start. So they are not even built where
/// their first link, the environment, has the answer.
async fn load_config() -> SdkConfig {
    let (mut loader, keys) = (aws_config::from_env(), EnvironmentVariableCredentialsProvider::new());
    if keys.provide_credentials().await.is_ok() {
        loader = loader.credentials_provider(keys);
    }
    if let Some(region) = EnvironmentVariableRegionProvider::new().region().await {
        loader = loader.region(region);
    }
    loader.load().await
}

pub(super) fn domain(region: &str) -> &'static str {
    if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" }
}

/// Short-lived credentials are kept for half their life, or every request would ask for new ones.
fn kept_for(remaining: Option<Duration>) -> Duration {
    remaining.map_or(REREAD_AFTER, |remaining| remaining.saturating_sub(EXPIRY_MARGIN).max(remaining / 2))
}

/// The SDK's own text is left out: it can quote a profile or the output of a `credential_process`.
fn unavailable(error: CredentialsError) -> Error {
    match error {
        CredentialsError::CredentialsNotLoaded(_) => Error::new(ErrorKind::Access, "no AWS credentials were found")
            .advise("Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"),
        CredentialsError::ProviderTimedOut(_) => Error::new(ErrorKind::Transient, "loading AWS credentials timed out"),
        _ => Error::new(ErrorKind::Access, "the configured AWS credentials could not be loaded")
            .advise("Run `aws sts get-caller-identity` to see why; an SSO login may have expired"),
    }
}

#[async_trait]
impl CredentialProvider for Aws {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        self.credential().await.map_err(|error| object_store::Error::Generic { store: "S3", source: error.into() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_renewed_before_they_expire() {
        let kept = |seconds| kept_for(Some(Duration::from_secs(seconds))).as_secs();
        assert_eq!([kept(3600), kept(60), kept(0)], [3300, 30, 0]);
    }
}

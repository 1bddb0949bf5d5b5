//! Google Cloud Storage, through its own XML API: it ignores the conditions that an S3 client sends.

use std::sync::Arc;

use async_trait::async_trait;
use erplake_model::{Error, Result};
use http::header::AUTHORIZATION;
use object_store::ObjectMeta;
use object_store::client::{HttpClient, HttpRequest};
use object_store::gcp::{GcpCredentialProvider, GoogleCloudStorageBuilder, GoogleConfigKey as Key};
use url::Url;

use super::secret::Secret;
use super::transport::{Transport, endpoint, retries, unsignable};
use super::{ConditionalDelete, Opened, delete};
use crate::failure::{failure, misconfigured};

const STANDARD_ENDPOINT: &str = "https://storage.googleapis.com";

pub(super) fn open(bucket: &str, secret: &Secret) -> Result<Opened> {
    let options = match secret.options.get("type").is_some_and(|kind| kind == "service_account") {
        true => vec![(Key::ServiceAccountKey, serde_json::to_string(&secret.options).map_err(Error::internal)?)],
        false => secret.keyed(|name| if name == "endpoint" { Some(Key::BaseUrl) } else { name.parse().ok() })?,
    };
    let has_credentials = options.iter().any(|(key, _)| is_credential(key));
    let settings =
        super::environment("GOOGLE_").into_iter().filter_map(|(name, value)| Some((name.parse().ok()?, value)));
    let mut builder = GoogleCloudStorageBuilder::new();
    for (key, value) in settings.filter(|(key, _)| !(has_credentials && is_credential(key))).chain(options) {
        builder = builder.with_config(key, value);
    }

    let url = endpoint(builder.get_config_value(&Key::BaseUrl).as_deref().unwrap_or(STANDARD_ENDPOINT))?;
    let transport = Transport::default();
    let builder = builder.with_base_url(url.as_str().trim_end_matches('/')).with_bucket_name(bucket);
    let store = builder.with_retry(retries()).with_http_connector(transport.clone()).build().map_err(misconfigured)?;
    let credentials = Arc::clone(store.credentials());
    let google = Google { bucket: delete::below(&url, [bucket]), credentials, client: transport.storage_client()? };
    Ok((Arc::new(store), Box::new(google)))
}

fn is_credential(key: &Key) -> bool {
    matches!(key, Key::ServiceAccount | Key::ServiceAccountKey | Key::ApplicationCredentials | Key::BearerToken)
}

struct Google {
    bucket: Url,
    credentials: GcpCredentialProvider,
    client: HttpClient,
}

#[async_trait]
impl ConditionalDelete for Google {
    fn client(&self) -> &HttpClient {
        &self.client
    }

    async fn request(&self, version: &ObjectMeta) -> Result<HttpRequest> {
        // Encoded strictly, as object_store does it, so that no `+` is left for the server to take for a space.
        let name = url::form_urlencoded::byte_serialize(version.location.as_ref().as_bytes()).collect::<String>();
        let url = Url::parse(&format!("{}/{}", self.bucket, name.replace('+', "%20"))).map_err(Error::internal)?;
        let mut request = delete::request(&url, "x-goog-if-generation-match", version.version.as_deref())?;
        let credential = self.credentials.get_credential().await.map_err(failure)?;
        let bearer = format!("Bearer {}", credential.bearer).try_into().map_err(|_| unsignable())?;
        request.headers_mut().insert(AUTHORIZATION, bearer);
        Ok(request)
    }
}

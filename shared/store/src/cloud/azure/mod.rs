//! Azure Blob Storage and Data Lake Storage Gen2, both through the blob endpoint.

mod settings;

use std::sync::Arc;

use async_trait::async_trait;
use erplake_model::Result;
use object_store::ObjectMeta;
use object_store::azure::{AzureAuthorizer, AzureCredentialProvider, MicrosoftAzureBuilder};
use object_store::client::{HttpClient, HttpRequest};
use url::Url;

use self::settings::Settings;
use super::secret::Secret;
use super::transport::{Transport, retries, unsignable};
use super::{ConditionalDelete, Opened, delete};
use crate::failure::{failure, misconfigured};

pub(super) fn open(container: &str, account: Option<&str>, secret: &Secret) -> Result<Opened> {
    let mut environment = super::environment("AZUR");
    environment.extend(super::environment("IDENTITY_ENDPOINT"));
    let Settings { account, endpoint, options } = Settings::resolve(account, secret, &environment)?;
    let transport = Transport::default();
    let store = options
        .into_iter()
        .fold(MicrosoftAzureBuilder::new(), |builder, (key, value)| builder.with_config(key, value))
        .with_account(&account)
        .with_container_name(container)
        .with_endpoint(endpoint.to_string())
        .with_allow_http(endpoint.scheme() == "http")
        .with_retry(retries())
        .with_http_connector(transport.clone())
        .build()
        .map_err(misconfigured)?;
    let (container, credentials) = (delete::below(&endpoint, [container]), Arc::clone(store.credentials()));
    Ok((Arc::new(store), Box::new(Azure { account, container, credentials, client: transport.storage_client()? })))
}

struct Azure {
    account: String,
    container: Url,
    credentials: AzureCredentialProvider,
    client: HttpClient,
}

#[async_trait]
impl ConditionalDelete for Azure {
    fn client(&self) -> &HttpClient {
        &self.client
    }

    async fn request(&self, version: &ObjectMeta) -> Result<HttpRequest> {
        let url = delete::below(&self.container, version.location.as_ref().split('/'));
        let mut request = delete::request(&url, "if-match", version.e_tag.as_deref())?;
        let credential = self.credentials.get_credential().await.map_err(failure)?;
        AzureAuthorizer::new(&credential, &self.account).try_authorize(&mut request).map_err(|_| unsignable())?;
        Ok(request)
    }
}

//! Works out an Azure account, its endpoint and its credentials from the environment and a secret.

use std::collections::{BTreeMap, HashMap};

use erplake_model::{Error, Result};
use object_store::azure::AzureConfigKey as Key;
use url::Url;

use crate::cloud::secret::Secret;
use crate::cloud::transport::endpoint;

/// Azurite's account and key are fixed and public.
const EMULATOR_ACCOUNT: &str = "devstoreaccount1";
const EMULATOR_KEY: &str = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==";
const EMULATOR_URL: &str = "http://127.0.0.1:10000";

/// Each of these alone decides how requests are authorised.
const CREDENTIALS: [Key; 7] = [
    Key::AccessKey,
    Key::SasKey,
    Key::Token,
    Key::ClientSecret,
    Key::FederatedTokenFile,
    Key::UseAzureCli,
    Key::CredentialType,
];

type Options = HashMap<Key, String>;

pub(super) struct Settings {
    pub(super) account: String,
    pub(super) endpoint: Url,
    pub(super) options: Options,
}

enum Name {
    Option(Key),
    ConnectionString,
}

impl Settings {
    /// The secret goes before the environment, whose names are in lower case.
    pub(super) fn resolve(
        account: Option<&str>,
        secret: &Secret,
        environment: &BTreeMap<String, String>,
    ) -> Result<Self> {
        let own = expand(secret.keyed(name)?)?;
        let has_credentials = CREDENTIALS.iter().any(|key| own.contains_key(key));
        // A connection string is about one account as a whole, so it is used whole or not at all.
        let variables = environment.iter().filter_map(|(variable, value)| Some((name(variable)?, value.clone())));
        let variables: Vec<_> = variables.filter(|(name, _)| !(has_credentials && name.is_connection())).collect();
        let is_bound = own.contains_key(&Key::AccountName) || variables.iter().any(|(name, _)| name.is_connection());
        let mut options = expand(variables)?;
        options.retain(|key, _| !(has_credentials && CREDENTIALS.contains(key)));
        if own.contains_key(&Key::Endpoint) {
            options.remove(&Key::UseEmulator);
        }
        options.extend(own);

        let named = options.remove(&Key::AccountName);
        if let Some((wanted, named)) = account.zip(named.as_deref()).filter(|(a, b)| is_bound && a != b) {
            return Err(Error::config(format!("the credentials are for the account {named}, not {wanted}"))
                .advise("Correct `account`, or give this location a `secret` of its own"));
        }
        let is_emulator = is_on(options.remove(&Key::UseEmulator));
        let account = account.or(named.as_deref()).or(is_emulator.then_some(EMULATOR_ACCOUNT)).ok_or_else(|| {
            Error::config("no Azure storage account is named").advise("Set `account`, or AZURE_STORAGE_ACCOUNT_NAME")
        })?;
        if account.is_empty() || !account.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
            return Err(Error::config("an Azure storage account is named by letters and digits, not by a URL"));
        }

        let url = if is_emulator {
            if ![Key::AccessKey, Key::SasKey, Key::Token].iter().any(|key| options.contains_key(key)) {
                options.insert(Key::AccessKey, EMULATOR_KEY.to_owned());
            }
            let server = environment.get("azurite_blob_storage_url").map_or(EMULATOR_URL, String::as_str);
            format!("{}/{account}", server.trim_end_matches('/'))
        } else {
            let is_fabric = is_on(options.remove(&Key::UseFabricEndpoint));
            let domain = if is_fabric { "fabric.microsoft.com" } else { "core.windows.net" };
            options.remove(&Key::Endpoint).unwrap_or_else(|| format!("https://{account}.blob.{domain}"))
        };
        Ok(Self { account: account.to_owned(), endpoint: endpoint(&url)?, options })
    }
}

impl Name {
    fn is_connection(&self) -> bool {
        matches!(self, Self::ConnectionString)
    }
}

/// object_store's names, and those of the Azure CLI.
fn name(text: &str) -> Option<Name> {
    match text {
        "connection_string" | "azure_storage_connection_string" => Some(Name::ConnectionString),
        "azure_storage_account" => Some(Name::Option(Key::AccountName)),
        "azure_storage_key" => Some(Name::Option(Key::AccessKey)),
        other => other.parse().ok().map(Name::Option),
    }
}

/// Replaces a connection string by its parts, which go before single options.
fn expand(named: Vec<(Name, String)>) -> Result<Options> {
    let (mut options, mut connection) = (Options::new(), None);
    for (name, value) in named {
        match name {
            Name::Option(key) => drop(options.insert(key, value)),
            Name::ConnectionString => connection = Some(connection_options(&value)?),
        }
    }
    if let Some(connection) = connection {
        if CREDENTIALS.iter().any(|key| connection.contains_key(key)) {
            options.retain(|key, _| !CREDENTIALS.contains(key));
        }
        options.remove(&Key::UseEmulator);
        options.extend(connection);
    }
    Ok(options)
}

fn connection_options(text: &str) -> Result<Options> {
    let pairs = || text.split(';').filter_map(|pair| pair.trim().split_once('='));
    let part = |wanted: &str| pairs().find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value);
    if is_on(part("UseDevelopmentStorage")) {
        return Ok(Options::from([(Key::UseEmulator, "true".into()), (Key::AccountName, EMULATOR_ACCOUNT.into())]));
    }
    let url = match (part("BlobEndpoint"), part("AccountName")) {
        (Some(url), _) => endpoint(url)?,
        (None, Some(account)) => {
            let scheme = part("DefaultEndpointsProtocol").unwrap_or("https");
            endpoint(&format!("{scheme}://{account}.blob.{}", part("EndpointSuffix").unwrap_or("core.windows.net")))?
        }
        (None, None) => return Err(Error::config("the connection string has neither AccountName nor BlobEndpoint")),
    };
    // The portal's connection string for a SAS names the account only in the endpoint.
    let in_host = url.host_str().and_then(|host| host.split_once(".blob.")).map(|(account, _)| account);
    let in_path = url.path().split('/').nth(1).filter(|account| !account.is_empty());
    let parts = [
        (Key::AccountName, part("AccountName").or(in_host).or(in_path)),
        (Key::AccessKey, part("AccountKey")),
        (Key::SasKey, part("SharedAccessSignature")),
        (Key::Endpoint, Some(url.as_str())),
    ];
    Ok(parts.into_iter().filter_map(|(key, value)| Some((key, value?.to_owned()))).collect())
}

/// The spellings that object_store takes for true.
fn is_on(value: Option<impl AsRef<str>>) -> bool {
    value.is_some_and(|value| ["1", "true", "on", "yes", "y"].iter().any(|on| on.eq_ignore_ascii_case(value.as_ref())))
}

#[cfg(test)]
mod tests {
    use erplake_model::ErrorKind;

    use super::*;

    const CONNECTION: (&str, &str) = ("azure_storage_connection_string", "AccountName=acme;AccountKey=a2V5==");

    /// The account, the endpoint, and then every credential.
    fn resolve(account: Option<&str>, secret: &str, environment: &[(&str, &str)]) -> Result<String> {
        let environment = environment.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
        let settings = Settings::resolve(account, &Secret::parse("id", secret)?, &environment)?;
        let credentials: Vec<_> = CREDENTIALS.iter().filter_map(|key| settings.options.get(key).cloned()).collect();
        Ok(format!("{} {} {}", settings.account, settings.endpoint, credentials.join(" ")))
    }

    #[test]
    fn the_variables_of_the_azure_cli_are_understood() {
        let environment = [("azure_storage_account", "acme"), ("azure_storage_key", "key")];
        assert_eq!(resolve(None, "{}", &environment).unwrap(), "acme https://acme.blob.core.windows.net/ key");
        assert_eq!(resolve(Some("own"), "{}", &environment).unwrap(), "own https://own.blob.core.windows.net/ key");
    }

    #[test]
    fn a_connection_string_gives_account_endpoint_and_credential() {
        assert_eq!(resolve(None, "{}", &[CONNECTION]).unwrap(), "acme https://acme.blob.core.windows.net/ a2V5==");
        let sas = (CONNECTION.0, "BlobEndpoint=https://acme.blob.core.windows.net/;SharedAccessSignature=sv=1&sig=x");
        let resolved = resolve(None, "{}", &[sas, ("azure_storage_key", "other")]).unwrap();
        assert_eq!(resolved, "acme https://acme.blob.core.windows.net/ sv=1&sig=x");
    }

    #[test]
    fn a_secret_s_credential_displaces_those_of_the_environment() {
        let resolved = resolve(Some("own"), r#"{"sas_token": "sig=x"}"#, &[CONNECTION, ("azure_storage_key", "key")]);
        assert_eq!(resolved.unwrap(), "own https://own.blob.core.windows.net/ sig=x");
    }

    #[test]
    fn the_emulator_needs_no_account_or_key() {
        for switch in [("azure_storage_use_emulator", "true"), (CONNECTION.0, "UseDevelopmentStorage=true")] {
            let resolved = resolve(None, "{}", &[switch, ("azurite_blob_storage_url", "http://127.0.0.1:7")]).unwrap();
            assert_eq!(resolved, format!("devstoreaccount1 http://127.0.0.1:7/devstoreaccount1 {EMULATOR_KEY}"));
        }
    }

    #[test]
    fn a_missing_contradicted_or_misspelt_account_is_a_configuration_error() {
        for (account, environment) in [(None, &[][..]), (Some("other"), &[CONNECTION]), (Some("https://a?sig=x"), &[])]
        {
            let error = resolve(account, "{}", environment).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Config);
            assert!(!error.to_string().contains("sig=x") && !error.to_string().contains("a2V5"));
        }
    }
}

//! Where HANA is, who logs in, and how the connection is secured.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use aws_lc_rs::pbkdf2;
use erplake_model::config::nearest;
use erplake_model::{Ambient, Error, ErrorKind, Result};
use hdbconnect::{ConnectParams, ServerCerts};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tempfile::TempDir;

const SETTINGS: [&str; 9] =
    ["host", "port", "user", "password", "database", "tls", "ca", "connect_timeout", "read_timeout"];
const CONNECT_SECONDS: u64 = 30;
/// HANA says nothing while it sorts a large table.
const READ_SECONDS: u64 = 600;
/// How long after a login others may start side by side. Later the password may have changed.
const PROOF_LASTS: Duration = Duration::from_secs(2);
const FINGERPRINT_ROUNDS: NonZeroU32 = NonZeroU32::new(600_000).unwrap();

/// Has no `Debug`, so that it cannot slip into a message. Clones share what is known of the password.
#[derive(Clone)]
pub struct Login {
    host: String,
    port: u16,
    user: String,
    password: String,
    database: Option<String>,
    tls: Tls,
    pub(crate) connect_timeout: Duration,
    pub(crate) read_timeout: Duration,
    proof: Arc<Mutex<Option<Result<Instant>>>>,
}

#[derive(Clone)]
enum Tls {
    Off,
    Unverified,
    /// Against these authorities or, if there are none, against Mozilla's.
    Verify(Vec<CertificateDer<'static>>),
}

impl Login {
    /// Takes the settings by lower-case name, as a secret holds them.
    pub fn from_settings(settings: &BTreeMap<String, String>) -> Result<Self> {
        if let Some(name) = settings.keys().find(|name| !SETTINGS.contains(&name.as_str())) {
            // A value pasted in the place of a name does not look like one.
            let shown = if name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_') { name } else { "…" };
            let nearest = nearest(name, &SETTINGS).unwrap_or_default();
            return Err(Error::config(format!("`{shown}` is not a setting for HANA; the nearest is `{nearest}`")));
        }
        Self::parse(|name| settings.get(name).cloned(), |name| format!("`{name}`"))
    }

    /// Takes each setting from its variable: `host` from `SAP_HANA_HOST`, and so on.
    pub fn from_environment(ambient: &Ambient) -> Result<Self> {
        let variable = |name: &str| format!("SAP_HANA_{}", name.to_ascii_uppercase());
        Self::parse(|name| (ambient.variables)(&variable(name)), variable)
    }

    /// Errors repeat no value, since a password may have been put in the wrong place.
    fn parse(get: impl Fn(&str) -> Option<String>, label: impl Fn(&str) -> String) -> Result<Self> {
        let wrong = |name: &str, reason: &str| Error::config(format!("{} {reason}", label(name)));
        let trimmed = |name: &str| get(name).map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
        let required = |name: &str| trimmed(name).ok_or_else(|| wrong(name, "is not set"));
        let seconds = |name: &str, default: u64| {
            let given = trimmed(name).map_or(Some(default), |text| text.parse::<u32>().ok().map(u64::from));
            let given = given.filter(|&seconds| seconds > 0).map(Duration::from_secs);
            given.ok_or_else(|| wrong(name, "is not a whole number of seconds above 0"))
        };

        let host = required("host")?.trim_matches(['[', ']']).to_owned();
        let address = host.parse::<IpAddr>().ok();
        if address.is_none() && !host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)) {
            return Err(wrong("host", "is not a host name or an address; give it without a scheme or a port"));
        }
        let is_loopback = host.eq_ignore_ascii_case("localhost") || address.is_some_and(|it| it.is_loopback());
        let tls = match (trimmed("tls").map(|text| text.to_ascii_lowercase()).as_deref(), trimmed("ca")) {
            (None | Some("verify" | "true"), Some(ca)) => {
                Tls::Verify(authorities(&ca).map_err(|reason| wrong("ca", &reason))?)
            }
            (None, None) if is_loopback => Tls::Off,
            (None | Some("verify" | "true"), None) => Tls::Verify(Vec::new()),
            (Some("unverified"), None) => Tls::Unverified,
            (Some("off" | "false"), None) => Tls::Off,
            (Some("unverified" | "off" | "false"), Some(_)) => {
                return Err(wrong("ca", &format!("is set, but {} turns verification off", label("tls"))));
            }
            (Some(_), _) => return Err(wrong("tls", "is none of verify, unverified and off")),
        };
        let port = required("port")?.parse().ok().filter(|&port| port > 0);
        Ok(Self {
            host,
            port: port.ok_or_else(|| wrong("port", "is not a number from 1 to 65535"))?,
            user: required("user")?,
            password: get("password").filter(|it| !it.is_empty()).ok_or_else(|| wrong("password", "is not set"))?,
            database: trimmed("database"),
            tls,
            connect_timeout: seconds("connect_timeout", CONNECT_SECONDS)?,
            read_timeout: seconds("read_timeout", READ_SECONDS)?,
            proof: Arc::default(),
        })
    }

    /// Host and port, for messages.
    pub fn address(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    /// Tells one database from another.
    pub fn server(&self) -> String {
        format!("{}/{}", self.address(), self.database.as_deref().unwrap_or_default())
    }

    /// Tells whose failed logins HANA counts together.
    pub fn account(&self) -> String {
        format!("{}@{}", self.user.to_uppercase(), self.server())
    }

    /// From now on, what one of them learns of the password holds for both, if it is the same one.
    pub fn join(&mut self, other: &Self) {
        if (self.account(), &self.password) == (other.account(), &other.password) {
            self.proof = Arc::clone(&other.proof);
        }
    }

    /// Differs when the server, the user or the password does. It is slow to compute, so that it may be stored.
    pub fn fingerprint(&self, salt: &[u8]) -> String {
        let parts = [&self.address(), self.database.as_deref().unwrap_or_default(), &self.user, &self.password];
        let mut digest = [0; 32];
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, FINGERPRINT_ROUNDS, salt, parts.join("\0").as_bytes(), &mut digest);
        hex::encode(digest)
    }

    /// Lets one attempt at a time go ahead until one succeeds, and none after a refusal.
    pub(crate) fn attempt<T>(&self, log_in: impl FnOnce() -> Result<T>) -> Result<T> {
        let lock = || self.proof.lock().unwrap_or_else(PoisonError::into_inner);
        let proof = lock();
        let is_proved = proof.clone().transpose()?.is_some_and(|time| time.elapsed() < PROOF_LASTS);
        let held = (!is_proved).then_some(proof);
        let outcome = log_in();
        let mut proof = held.unwrap_or_else(lock);
        match &outcome {
            Ok(_) if !matches!(*proof, Some(Err(_))) => *proof = Some(Ok(Instant::now())),
            Err(error) if error.kind() == ErrorKind::LoginRefused => *proof = Some(Err(error.clone())),
            _ => {}
        }
        outcome
    }

    /// The folder must live until the connection is open: the driver takes certificates only as files in DER.
    pub(crate) fn for_driver(&self) -> Result<(ConnectParams, Option<TempDir>)> {
        let (mut builder, mut folder) = (ConnectParams::builder(), None);
        builder.hostname(&self.host).port(self.port).dbuser(&self.user).password(&self.password);
        if let Some(database) = &self.database {
            builder.dbname(database);
        }
        match &self.tls {
            Tls::Off => &mut builder,
            Tls::Unverified => builder.tls_without_server_verification(),
            Tls::Verify(authorities) if authorities.is_empty() => builder.tls_with(ServerCerts::RootCertificates),
            Tls::Verify(authorities) => {
                let unwritable = |error| Error::stopped(format!("cannot write to the temporary folder: {error}"));
                let path = folder.insert(TempDir::new().map_err(unwritable)?).path();
                for (index, certificate) in authorities.iter().enumerate() {
                    std::fs::write(path.join(format!("{index}.cer")), certificate).map_err(unwritable)?;
                }
                builder.tls_with(ServerCerts::Directory(path.to_string_lossy().into_owned()))
            }
        };
        Ok((builder.build().map_err(Error::internal)?, folder))
    }
}

/// `ca` is PEM, or the path of a file in PEM or DER.
fn authorities(ca: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let bytes = match ca.contains("-----BEGIN") {
        // Consoles that edit secrets in one line leave the breaks spelled out.
        true => ca.replace("\\n", "\n").into_bytes(),
        false => std::fs::read(ca).map_err(|error| format!("is neither PEM nor a file that can be read: {error}"))?,
    };
    let mut found: Vec<_> = CertificateDer::pem_slice_iter(&bytes).flatten().collect();
    if found.is_empty() {
        found.push(bytes.into());
    }
    found.retain(|certificate| RootCertStore::empty().add(certificate.clone()).is_ok());
    if found.is_empty() { Err("holds no certificate".to_owned()) } else { Ok(found) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn login(more: &[(&str, &str)]) -> Result<Login> {
        let base = [("host", "hana.example"), ("port", "443"), ("user", "U"), ("password", "hush")];
        Login::from_settings(
            &base.iter().chain(more).map(|(name, text)| (name.to_string(), text.to_string())).collect(),
        )
    }

    #[test]
    fn tls_verifies_unless_the_host_is_loopback() {
        for host in ["hana.example", "10.0.0.1", "localhost.example", "127.0.0.1.example"] {
            assert!(matches!(login(&[("host", host)]).unwrap().tls, Tls::Verify(_)), "{host}");
        }
        for host in ["LocalHost", "127.0.0.2", "::1", "[::1]"] {
            assert!(matches!(login(&[("host", host)]).unwrap().tls, Tls::Off), "{host}");
        }
    }

    #[test]
    fn a_wrong_setting_is_named_without_its_value() {
        for name in ["port", "tls", "ca", "read_timeout", "host", "username"] {
            let message = login(&[(name, "hush:1")]).err().unwrap().to_string();
            assert!(message.contains(name) && !message.contains("hush"), "{message}");
        }
    }
}

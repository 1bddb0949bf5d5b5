//! A source's connections to HANA, and the pause that keeps a refused login from being tried again.

use std::sync::{Arc, OnceLock, PoisonError};

use erplake_hana::{Connection, Login, Pool};
use erplake_model::config::SourceConfig;
use erplake_model::{Ambient, Error, ErrorKind, Result, lake_name};
use erplake_store::{Store, secret_settings};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Pipeline, note};

pub(crate) struct Session {
    pool: Pool,
    login: Login,
    source: String,
    lake: Store,
    ambient: Ambient,
    refusal: OnceLock<Error>,
}

#[derive(Serialize, Deserialize)]
struct Pause {
    /// A slow hash of the credentials that were refused.
    fingerprint: String,
    salt: Uuid,
    reason: String,
}

impl Pipeline {
    /// Logs in once for all the source's tasks in this process, unless the source is paused.
    pub(super) fn session(&self, source: &SourceConfig) -> Result<Arc<Session>> {
        let mut sessions = self.sessions.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = Arc::clone(sessions.entry(source.name.clone()).or_default());
        drop(sessions);
        slot.get_or_init(|| self.open_session(source).map(Arc::new)).clone()
    }

    fn open_session(&self, source: &SourceConfig) -> Result<Session> {
        let login = match &source.access.secret {
            Some(id) => Login::from_settings(&secret_settings(id)?).map_err(|it| it.in_file(format!("secret {id}")))?,
            None => Login::from_environment(&self.ambient)
                .map_err(|it| it.advise("Set it, or name a `secret` on the source"))?,
        };
        let pause: Option<Pause> = note::read(&self.lake, &pause_path(&source.name))?;
        if let Some(pause) = pause.as_ref().filter(|it| it.fingerprint == login.fingerprint(it.salt.as_bytes())) {
            return Err(paused(&source.name, &pause.reason));
        }
        let session = Session {
            pool: Pool::new(login.clone(), source.connections),
            login,
            source: source.name.clone(),
            lake: self.lake.clone(),
            ambient: self.ambient.clone(),
            refusal: OnceLock::new(),
        };
        session.connected(|_| Ok(()))?;
        pause.map(|_| self.lake.delete(&[pause_path(&source.name)])).transpose()?;
        Ok(session)
    }

    /// Lets a paused source try its login again. False if it was not paused.
    pub fn resume(&self, source: &str) -> Result<bool> {
        let path = pause_path(&self.source_config(source)?.name);
        self.lake.head(&path)?.map_or(Ok(false), |_| self.lake.delete(&[path]).map(|()| true))
    }
}

impl Session {
    pub(super) fn connected<T>(&self, work: impl FnMut(&mut Connection) -> Result<T>) -> Result<T> {
        self.pool.connected(work).map_err(|error| match error.kind() {
            ErrorKind::LoginRefused => self.refusal.get_or_init(|| self.pause(error)).clone(),
            _ => error,
        })
    }

    fn pause(&self, refusal: Error) -> Error {
        let salt = self.ambient.new_id();
        let pause = Pause { fingerprint: self.login.fingerprint(salt.as_bytes()), salt, reason: refusal.summary() };
        match note::write(&self.lake, &pause_path(&self.source), &pause) {
            Ok(()) => paused(&self.source, &pause.reason),
            Err(error) => {
                refusal.advise(format!("Mend it now, as the source could not be paused: {}", error.summary()))
            }
        }
    }
}

fn pause_path(source: &str) -> String {
    format!("_erplake/paused/{}.json", lake_name(source))
}

fn paused(source: &str, reason: &str) -> Error {
    Error::new(ErrorKind::LoginRefused, format!("the source is paused, since its login was refused: {reason}"))
        .advise(format!("It goes on when its credentials change, or after `erplake resume {source}`"))
}

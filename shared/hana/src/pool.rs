//! Connections that threads take turns with.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use erplake_model::{ErrorKind, Result};

use crate::{Connection, Login};

const PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(2)];

/// Opens connections as they are needed, up to a number that protects HANA.
pub struct Pool {
    login: Login,
    stock: Mutex<Stock>,
    returned: Condvar,
}

struct Stock {
    idle: Vec<Connection>,
    /// How many more may be in use at once.
    turns: usize,
}

struct Turn<'a>(&'a Pool);

impl Pool {
    pub fn new(login: Login, most: usize) -> Self {
        Self { login, stock: Mutex::new(Stock { idle: Vec::new(), turns: most.max(1) }), returned: Condvar::new() }
    }

    /// Lends `work` a connection, and repeats it twice if a retry can help.
    pub fn connected<T>(&self, mut work: impl FnMut(&mut Connection) -> Result<T>) -> Result<T> {
        let (_turn, mut pauses) = (self.take_turn(), PAUSES.into_iter());
        loop {
            let spare = self.stock().idle.pop();
            let outcome = spare.map_or_else(|| Connection::open(&self.login), Ok).and_then(|mut connection| {
                let outcome = work(&mut connection);
                // What has cut one connection has likely cut those that wait, too.
                if connection.is_broken() {
                    self.stock().idle.clear()
                } else {
                    self.stock().idle.push(connection)
                }
                outcome
            });
            match (outcome, pauses.next()) {
                (Err(error), Some(pause)) if error.kind() == ErrorKind::Transient => thread::sleep(pause),
                (outcome, _) => return outcome,
            }
        }
    }

    fn stock(&self) -> MutexGuard<'_, Stock> {
        self.stock.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take_turn(&self) -> Turn<'_> {
        self.returned.wait_while(self.stock(), |it| it.turns == 0).unwrap_or_else(PoisonError::into_inner).turns -= 1;
        Turn(self)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.stock().turns += 1;
        self.0.returned.notify_one();
    }
}

//! The one Python process that serves all tests, because importing the readers takes longer than most tests do.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex, PoisonError};

use serde_json::{Value, json};

/// It ends when its input closes, which is when the tests do.
static PYTHON: LazyLock<Mutex<Option<Child>>> = LazyLock::new(|| Mutex::new(start()));

fn start() -> Option<Child> {
    let installed = || concat!(env!("CARGO_MANIFEST_DIR"), "/../.tools/venv/bin/python").into();
    let mut command = Command::new(std::env::var_os("ERPLAKE_TEST_PYTHON").unwrap_or_else(installed));
    command.args(["-X", "utf8", "-c", include_str!("delta_tools.py")]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().ok()
}

/// Calls a function of `delta_tools.py`.
#[track_caller]
pub(super) fn call(function: &str, table: &Path, arguments: Value) -> Value {
    let line = exchange(&json!([function, table, arguments]))
        .expect("the readers in Python are missing or have ended: run the tests with scripts/test");
    let mut reply: Value = serde_json::from_str(&line).unwrap();
    if let Some(error) = reply["error"].as_str() {
        panic!("{function} {arguments} on {}: {error}", table.display());
    }
    reply["result"].take()
}

fn exchange(request: &Value) -> Option<String> {
    let mut python = PYTHON.lock().unwrap_or_else(PoisonError::into_inner);
    let python = python.as_mut()?;
    python.stdin.as_mut()?.write_all(format!("{request}\n").as_bytes()).ok()?;
    // Each request has one line as its reply, so the buffer holds nothing else.
    BufReader::new(python.stdout.as_mut()?).lines().next()?.ok()
}

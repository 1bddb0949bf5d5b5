//! The server as a program.

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Output, Stdio};

use serde_json::{Value, json};

const PROGRAM: &str = env!("CARGO_BIN_EXE_hana-test-server");

/// Stops when dropped, since its standard input then ends.
struct Running {
    child: Child,
    output: Lines<BufReader<ChildStdout>>,
    settings: Vec<(String, String)>,
}

impl Running {
    fn start(command: &mut Command) -> Self {
        let mut child = command.arg("--control").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap()).lines();
        let settings = output.by_ref().take(4).map(|line| {
            let line = line.unwrap();
            let (name, value) = line.strip_prefix("export ").unwrap().split_once('=').unwrap();
            (name.to_owned(), value.to_owned())
        });
        Self { settings: settings.collect(), child, output }
    }

    fn control(&mut self, command: &str) -> Value {
        writeln!(self.child.stdin.as_mut().unwrap(), "{command}").unwrap();
        serde_json::from_str(&self.output.next().unwrap().unwrap()).unwrap()
    }

    fn sql(&self, statements: &str) -> Output {
        Command::new(PROGRAM).args(["sql", statements]).envs(self.settings.clone()).output().unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.wait().unwrap();
    }
}

fn with_script(folder: &Path, script: &str) -> Command {
    let path = folder.join("setup.sql");
    std::fs::write(&path, script).unwrap();
    let mut command = Command::new(PROGRAM);
    command.arg("--sql").arg(path);
    command
}

#[test]
fn the_printed_settings_lead_to_the_samples() {
    let server = Running::start(&mut Command::new(PROGRAM));
    let names: Vec<_> = server.settings.iter().map(|(name, _)| name).collect();
    assert_eq!(names, ["SAP_HANA_HOST", "SAP_HANA_PORT", "SAP_HANA_USER", "SAP_HANA_PASSWORD"]);
    let output = server.sql(
        "UPDATE ECC.T001 SET ORT01 = 'a;b' WHERE LAND1 = 'GB'; SELECT BUKRS, ORT01 FROM ECC.T001 WHERE LAND1 = 'GB'",
    );
    assert_eq!(String::from_utf8_lossy(&output.stdout), "rows changed: 1\nBUKRS\tORT01\n2000\ta;b\n");
}

#[test]
fn another_process_runs_sql_and_injects_faults() {
    let folder = tempfile::tempdir().unwrap();
    let mut server = Running::start(&mut with_script(folder.path(), "CREATE TABLE T (A INTEGER); -- empty;\n"));
    assert_eq!(server.control("sql INSERT INTO T VALUES (1); SELECT A, NULL FROM T"), json!({"ok": [["1", null]]}));
    assert_eq!(server.control("error 133 1 FROM T"), json!({"ok": null}));
    let output = server.sql("SELECT A FROM T");
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("[133]"));
    assert_eq!(server.control("statements"), json!({"ok": ["SELECT A FROM T"]}));
    assert_eq!(server.control("counters")["ok"]["logins"], 1);
    assert!(server.control("cut soon")["error"].is_string());
}

#[test]
fn a_bad_script_is_named_and_nothing_is_served() {
    let folder = tempfile::tempdir().unwrap();
    let output = with_script(folder.path(), "CREATE SCHEMA S; INSERT INTO S.MISSING VALUES (1)").output().unwrap();
    assert!(!output.status.success() && output.stdout.is_empty());
    assert!(String::from_utf8_lossy(&output.stderr).contains("in: INSERT INTO S.MISSING"));
}

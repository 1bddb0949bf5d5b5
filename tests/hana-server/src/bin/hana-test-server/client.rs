//! Runs SQL on a test server that is already running, and prints what comes back.

use std::env;
use std::io::{self, Write};

use hana_test_server::split_script;
use hdbconnect::{ConnectParams, Connection, HdbError, HdbReturnValue, HdbValue, ResultSet};

use crate::Result;

/// The host is always this machine, so that a tutorial's statements cannot go to one that `SAP_HANA_HOST` still names.
pub(crate) fn run(script: &str) -> Result<()> {
    let setting =
        |name| env::var(name).map_err(|_| format!("{name} is not set; run the lines that the server printed"));
    let port = setting("SAP_HANA_PORT")?.parse().map_err(|error| format!("SAP_HANA_PORT: {error}"))?;
    let mut parameters = ConnectParams::builder();
    parameters
        .hostname("127.0.0.1")
        .port(port)
        .dbuser(setting("SAP_HANA_USER")?)
        .password(setting("SAP_HANA_PASSWORD")?);
    let connection = Connection::new(parameters).map_err(explain)?;
    let out = &mut io::stdout().lock();
    for statement in split_script(script)? {
        match connection.statement(statement).and_then(|response| response.into_single_retval()).map_err(explain)? {
            HdbReturnValue::ResultSet(rows) => print(out, rows)?,
            HdbReturnValue::AffectedRows(counts) => writeln!(out, "rows changed: {}", counts.iter().sum::<usize>())?,
            _ => {}
        }
    }
    Ok(())
}

/// A line for the names and one for each row, with tabs between the cells.
fn print(out: &mut impl Write, rows: ResultSet) -> Result<()> {
    writeln!(out, "{}", rows.metadata().iter().map(|column| column.displayname()).collect::<Vec<_>>().join("\t"))?;
    for row in rows {
        writeln!(out, "{}", row.map_err(explain)?.map(cell).collect::<Vec<_>>().join("\t"))?;
    }
    Ok(())
}

fn cell(value: HdbValue) -> String {
    match value {
        HdbValue::NULL => "NULL".to_owned(),
        HdbValue::BINARY(bytes) => bytes.iter().map(|byte| format!("{byte:02X}")).collect(),
        HdbValue::DECIMAL(decimal) => decimal.to_plain_string(),
        other => other.to_string(),
    }
}

fn explain(error: HdbError) -> String {
    error
        .server_error()
        .map_or_else(|| error.display_with_inner(), |error| format!("[{}] {}", error.code(), error.text()))
}

//! Starting servers, connecting to them, and reading results as text.

use hana_test_server::{Options, Server};
use hdbconnect::{ConnectParams, ConnectParamsBuilder, Connection, HdbResult, HdbValue, ResultSet};

pub(crate) fn server(script: &str) -> Server {
    server_with(Options::default(), script)
}

pub(crate) fn server_with(options: Options, script: &str) -> Server {
    let server = Server::start(options).unwrap();
    server.execute(script).unwrap();
    server
}

/// A server whose table `N` holds the numbers below `count`.
pub(crate) fn numbers(count: u32) -> Server {
    server(&format!(
        "CREATE TABLE N (I INTEGER PRIMARY KEY);
         INSERT INTO N SELECT GENERATED_PERIOD_START FROM SERIES_GENERATE_INTEGER(1, 0, {count})"
    ))
}

pub(crate) fn parameters(server: &Server) -> ConnectParamsBuilder {
    let mut parameters = ConnectParams::builder();
    parameters.hostname(server.host()).port(server.port()).dbuser(server.user()).password(server.password());
    parameters
}

pub(crate) fn connect(server: &Server) -> Connection {
    Connection::new(parameters(server)).unwrap()
}

/// The code with which the server refused.
#[track_caller]
pub(crate) fn code<T>(outcome: HdbResult<T>) -> i32 {
    let Err(error) = outcome else { panic!("the server did not refuse") };
    let mut causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
    let refusal = causes.find_map(|cause| match cause.downcast_ref::<Box<hdbconnect::HdbError>>() {
        Some(boxed) => boxed.server_error(),
        None => cause.downcast_ref::<hdbconnect::HdbError>()?.server_error(),
    });
    refusal.unwrap_or_else(|| panic!("not the server's error: {error:?}")).code()
}

#[track_caller]
pub(crate) fn query(connection: &Connection, sql: &str) -> String {
    table(connection.query(sql).unwrap_or_else(|error| panic!("{sql}: {error:?}")))
}

/// Cells with blanks between them, and rows with bars.
pub(crate) fn table(rows: ResultSet) -> String {
    rows.map(|row| row.unwrap().map(cell).collect::<Vec<_>>().join(" ")).collect::<Vec<_>>().join(" | ")
}

pub(crate) fn cell(value: HdbValue<'static>) -> String {
    let hex = |bytes: Vec<u8>| bytes.iter().map(|byte| format!("{byte:02X}")).collect();
    match value {
        HdbValue::NULL => "NULL".to_owned(),
        HdbValue::DECIMAL(decimal) => decimal.to_plain_string(),
        HdbValue::STRING(text) => text,
        HdbValue::BINARY(bytes) | HdbValue::GEOMETRY(bytes) | HdbValue::POINT(bytes) | HdbValue::DBSTRING(bytes) => {
            hex(bytes)
        }
        HdbValue::SYNC_BLOB(lob) => hex(lob.into_bytes().unwrap()),
        HdbValue::SYNC_CLOB(lob) => lob.into_string().unwrap(),
        HdbValue::SYNC_NCLOB(lob) => lob.into_string().unwrap(),
        other => other.to_string(),
    }
}

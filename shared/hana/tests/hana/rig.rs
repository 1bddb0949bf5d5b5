//! A schema of the test's own, and results as text.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};

use arrow::array::RecordBatch;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use erplake_hana::{Chunk, Connection, Extract, Flow, Login, Origin, Outcome, Selection, Size};
use erplake_model::{Error, ErrorKind, Result};
use hana_test_server::{Options, Server};
use hdbconnect::{ConnectParams, ServerCerts};

pub(crate) const BATCH_BYTES: usize = 1 << 20;

pub(crate) struct Rig {
    pub(crate) login: Login,
    schema: String,
    hana: Hana,
}

enum Hana {
    StandIn(Box<Server>),
    Real(hdbconnect::Connection),
}

impl Rig {
    /// `$` in SQL stands for the schema.
    pub(crate) fn new(statements: &[&str]) -> Self {
        match std::env::var("ERPLAKE_TEST_REAL_HANA").is_ok_and(|value| value == "1") {
            true => Self::on(
                Login::from_environment(&erplake_model::Ambient::system()).unwrap(),
                Hana::Real(administrator()),
                statements,
            ),
            false => Self::with_faults(statements),
        }
    }

    pub(crate) fn with_faults(statements: &[&str]) -> Self {
        let server = Server::start(Options::default()).unwrap();
        Self::on(login(&server, &[]), Hana::StandIn(server.into()), statements)
    }

    fn on(login: Login, hana: Hana, statements: &[&str]) -> Self {
        static SCHEMAS: AtomicU32 = AtomicU32::new(0);
        let schema = format!("ERPLAKE_TEST_{}_{}", std::process::id(), SCHEMAS.fetch_add(1, Ordering::Relaxed));
        let rig = Self { login, schema, hana };
        ["CREATE SCHEMA $"].iter().chain(statements).for_each(|statement| rig.sql(statement));
        rig
    }

    #[track_caller]
    pub(crate) fn sql(&self, statement: &str) {
        let statement = statement.replace('$', &self.schema);
        match &self.hana {
            Hana::StandIn(server) => server.execute(&statement).unwrap_or_else(|it| panic!("{statement}: {it:?}")),
            Hana::Real(connection) => drop(connection.statement(&statement).expect(&statement)),
        }
    }

    #[track_caller]
    pub(crate) fn insert(&self, table: &str, rows: &[&str]) {
        rows.iter().for_each(|row| self.sql(&format!("INSERT INTO $.\"{table}\" VALUES ({row})")));
    }

    pub(crate) fn server(&self) -> &Server {
        let Hana::StandIn(server) = &self.hana else { panic!("only the test server has faults") };
        server
    }

    pub(crate) fn schema(&self) -> &str {
        &self.schema
    }

    pub(crate) fn table(&self, name: &str) -> Selection {
        Selection::of(Origin::Table { schema: self.schema.clone(), name: name.to_owned() })
    }

    pub(crate) fn query(&self, query: &str) -> Selection {
        Selection::of(Origin::Query(query.replace('$', &self.schema)))
    }

    pub(crate) fn connect(&self) -> Connection {
        Connection::open(&self.login).unwrap()
    }

    /// Both go through JSON, as they do on their way to a worker.
    #[track_caller]
    pub(crate) fn plan(&self, selection: &Selection, size: Size) -> (Extract, Vec<Chunk>) {
        let mut connection = self.connect();
        let extract = connection.describe(selection).unwrap();
        let chunks = connection.plan(&extract, size).unwrap();
        serde_json::from_str(&serde_json::to_string(&(extract, chunks)).unwrap()).unwrap()
    }

    /// The rows of each chunk.
    #[track_caller]
    pub(crate) fn chunks(&self, (extract, chunks): &(Extract, Vec<Chunk>)) -> Vec<Vec<String>> {
        let mut connection = self.connect();
        chunks.iter().map(|chunk| read(&mut connection, extract, chunk).unwrap().0).collect()
    }

    pub(crate) fn read(&self, selection: &Selection) -> Result<(Vec<String>, Outcome)> {
        let mut connection = self.connect();
        let extract = connection.describe(selection)?;
        read(&mut connection, &extract, &Chunk::default())
    }

    #[track_caller]
    pub(crate) fn rows(&self, selection: &Selection) -> Vec<String> {
        self.read(selection).unwrap().0
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if let Hana::Real(connection) = &self.hana {
            connection.exec(format!("DROP SCHEMA {} CASCADE", self.schema)).ok();
        }
    }
}

/// The product's connections cannot write.
fn administrator() -> hdbconnect::Connection {
    rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
    let setting = |name: &str| std::env::var(format!("SAP_HANA_{name}")).unwrap_or_default();
    let mut builder = ConnectParams::builder();
    builder.hostname(setting("HOST")).port(setting("PORT").parse().unwrap());
    builder.dbuser(setting("USER")).password(setting("PASSWORD"));
    match &*setting("TLS") {
        "off" => &mut builder,
        "unverified" => builder.tls_without_server_verification(),
        _ => builder.tls_with(ServerCerts::RootCertificates),
    };
    hdbconnect::Connection::new(builder.build().unwrap()).unwrap()
}

pub(crate) fn login(server: &Server, more: &[(&str, &str)]) -> Login {
    let (port, password) = (server.port().to_string(), server.password());
    let base = [("host", server.host()), ("port", &port), ("user", server.user()), ("password", &password)];
    let settings: BTreeMap<_, _> =
        base.iter().chain(more).map(|(name, it)| (name.to_string(), it.to_string())).collect();
    Login::from_settings(&settings).unwrap()
}

pub(crate) fn read(connection: &mut Connection, extract: &Extract, chunk: &Chunk) -> Result<(Vec<String>, Outcome)> {
    let mut rows = Vec::new();
    let outcome = connection.read(extract, chunk, BATCH_BYTES, |batch| {
        assert_eq!(batch.rows.schema(), extract.schema());
        rows.extend(shown(&batch.rows));
        Ok(Flow::Go)
    })?;
    Ok((rows, outcome))
}

/// Each row with `|` between its values.
pub(crate) fn shown(batch: &RecordBatch) -> Vec<String> {
    let options = FormatOptions::new().with_null("NULL");
    let columns: Vec<_> = batch.columns().iter().map(|it| ArrayFormatter::try_new(it, &options).unwrap()).collect();
    let row = |row| columns.iter().map(|column| column.value(row).to_string()).collect::<Vec<_>>().join("|");
    (0..batch.num_rows()).map(row).collect()
}

/// Statements for a table `T` with the key `ID`, from 0 to below `rows`.
pub(crate) fn numbered(rows: u32) -> [String; 2] {
    [
        "CREATE COLUMN TABLE $.T (ID INTEGER PRIMARY KEY, NOTE NVARCHAR(20))".to_owned(),
        format!("INSERT INTO $.T SELECT GENERATED_PERIOD_START, 'note' FROM SERIES_GENERATE_INTEGER(1, 0, {rows})"),
    ]
}

pub(crate) fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| name.to_string()).collect()
}

#[track_caller]
pub(crate) fn fails<T>(outcome: Result<T>, kind: ErrorKind, facts: &[&str]) -> Error {
    let error = outcome.err().expect("it succeeded");
    assert_eq!(error.kind(), kind, "{error}");
    facts.iter().for_each(|fact| assert!(error.to_string().contains(fact), "`{fact}` is not in: {error}"));
    error
}

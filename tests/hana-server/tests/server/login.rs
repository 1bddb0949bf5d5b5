//! Passwords, locking and TLS.

use hana_test_server::{Options, Server};
use hdbconnect::{Connection, HdbResult, ServerCerts};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::support::{code, connect, parameters, query, server, server_with};

fn log_in(server: &Server, password: &str) -> HdbResult<Connection> {
    Connection::new(&*parameters(server).password(password))
}

#[test]
fn wrong_passwords_in_a_row_lock_the_user() {
    let server = server_with(Options { lock_after: 2, ..Options::default() }, "");
    assert_eq!(code(log_in(&server, "wrong")), 10);
    connect(&server);
    assert_eq!([code(log_in(&server, "wrong")), code(log_in(&server, "wrong"))], [10, 10]);
    assert_eq!(code(log_in(&server, &server.password())), 416);
    server.unlock();
    server.set_password("Changed2");
    log_in(&server, "Changed2").unwrap();
    assert_eq!((server.counters().logins, server.counters().failed_logins), (2, 4));
}

#[test]
fn an_unknown_user_is_refused_like_a_wrong_password() {
    assert_eq!(code(Connection::new(&*parameters(&server("")).dbuser("OTHER"))), 10);
}

#[test]
fn a_client_may_ask_for_its_database_by_name() {
    let server = server("");
    let connection = Connection::new(&*parameters(&server).dbname("TST")).unwrap();
    assert_eq!(query(&connection, "SELECT CURRENT_USER FROM DUMMY"), server.user());
}

#[test]
fn tls_is_trusted_only_through_the_servers_own_authority() {
    rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
    let [server, other] = [(); 2].map(|()| server_with(Options { tls: true, ..Options::default() }, ""));
    let trusting = |authority: &Server| {
        let folder = tempfile::tempdir().unwrap();
        let certificate = CertificateDer::from_pem_slice(authority.ca_pem().unwrap().as_bytes()).unwrap();
        std::fs::write(folder.path().join("ca.crt"), certificate).unwrap();
        Connection::new(&*parameters(&server).tls_with(ServerCerts::Directory(folder.path().display().to_string())))
    };
    assert_eq!(query(&trusting(&server).unwrap(), "SELECT * FROM DUMMY"), "X");
    assert!(trusting(&other).is_err());
    assert!(Connection::new(parameters(&server)).is_err());
}

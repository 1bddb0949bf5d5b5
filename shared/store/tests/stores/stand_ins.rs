//! Access to the servers that `scripts/test` starts.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use erplake_model::{Access, Location, Result};
use erplake_store::Store;
use serde_json::{Value, json};

const HOW_TO_RUN: &str = "this test needs the stand-ins for the clouds: run it with scripts/test";

/// Fails unless every cloud is pointed at this machine, so that no test can reach a real one.
pub(crate) fn variable(name: &str) -> String {
    let get = |name| std::env::var(name).expect(HOW_TO_RUN);
    get("ERPLAKE_TEST_PYTHON");
    for endpoint in ["AWS_ENDPOINT_URL", "AZURE_STORAGE_ENDPOINT", "GOOGLE_BASE_URL"] {
        assert!(get(endpoint).starts_with("http://127.0.0.1:"), "{HOW_TO_RUN}");
    }
    get(name)
}

pub(crate) fn unique_name() -> String {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    format!("store-{}-{}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed))
}

pub(crate) fn open(url: &str, secret: Option<String>) -> Result<Store> {
    variable("AWS_ENDPOINT_URL");
    Store::open(&Location::parse(url, Path::new("/"))?, &Access { account: None, secret })
}

/// Stores a secret and gives its id.
pub(crate) fn secret(value: impl ToString) -> Option<String> {
    let id = unique_name();
    secrets_manager("CreateSecret", &json!({ "Name": id, "SecretString": value.to_string() }));
    Some(id)
}

pub(crate) fn secrets_manager(action: &str, request: &Value) {
    let address = variable("AWS_ENDPOINT_URL").replace("http://", "");
    let (mut stream, body) = (TcpStream::connect(&address).unwrap(), request.to_string());
    let headers = format!("x-amz-target: secretsmanager.{action}\r\ncontent-length: {}", body.len());
    write!(stream, "POST / HTTP/1.1\r\nhost: {address}\r\nconnection: close\r\n{headers}\r\n\r\n{body}").unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    assert!(reply.starts_with("HTTP/1.1 200"), "{reply}");
}

/// Runs statements with `s3`, a boto3 client, and gives what they print.
pub(crate) fn with_boto3(statements: &str) -> String {
    python(&format!("import boto3\ns3 = boto3.client('s3')\n{statements}"))
}

/// Runs statements with `container`, a client from Azure's SDK, and gives what they print.
pub(crate) fn with_azure_sdk(statements: &str) -> String {
    let (endpoint, key) = (variable("AZURE_STORAGE_ENDPOINT"), variable("AZURE_STORAGE_ACCOUNT_KEY"));
    python(&format!(
        "from azure.storage import blob\nkey = '{key}'\n\
         container = blob.ContainerClient('{endpoint}', 'erplake-test', key)\n{statements}"
    ))
}

fn python(program: &str) -> String {
    let output = Command::new(variable("ERPLAKE_TEST_PYTHON")).args(["-X", "utf8", "-c", program]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

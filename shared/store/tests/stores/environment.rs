//! Credentials and endpoints from the environment. Each test runs itself again, in a process with other variables.

use std::fs;
use std::process::Command;

use erplake_model::ErrorKind;

use crate::script::{Script, header, reply};
use crate::stand_ins::{open, variable};

const RERUN: &str = "ERPLAKE_TEST_RERUN";

fn is_rerun() -> bool {
    std::env::var_os(RERUN).is_some()
}

/// Runs the current test again with these variables, and without AWS's keys and region.
fn rerun(variables: &[(&str, &str)]) {
    variable("AWS_EC2_METADATA_DISABLED");
    let mut command = Command::new(std::env::current_exe().unwrap());
    for name in ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION", "AWS_DEFAULT_REGION"] {
        command.env_remove(name);
    }
    command.args(["--exact", std::thread::current().name().unwrap()]).env(RERUN, "1").envs(variables.iter().copied());
    let output = command.output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("1 passed"), "{report}");
}

#[cfg(unix)]
#[test]
fn a_profile_gives_the_region_and_its_credential_process_runs_once() {
    if is_rerun() {
        return (0..3).for_each(|_| drop(open("s3://bucket", None).unwrap().get("a").unwrap()));
    }
    let folder = tempfile::tempdir().unwrap();
    let [config, keys, calls] = ["config", "keys", "calls"].map(|name| folder.path().join(name).display().to_string());
    fs::write(&keys, r#"{"Version": 1, "AccessKeyId": "processed", "SecretAccessKey": "s"}"#).unwrap();
    fs::write(
        &config,
        format!("[profile erp]\nregion = eu-west-1\ncredential_process = echo >>{calls} && cat {keys}\n"),
    )
    .unwrap();
    let server = Script::serve(|_, _| reply(200, ""));
    rerun(&[("AWS_CONFIG_FILE", &config), ("AWS_PROFILE", "erp"), ("AWS_ENDPOINT_URL_S3", &server.url)]);
    let requests = server.requests();
    let signature = header(&requests[2], "authorization").unwrap();
    assert!(signature.contains("credential=processed/") && signature.contains("/eu-west-1/s3/"), "{signature}");
    assert_eq!(fs::read_to_string(calls).unwrap(), "\n");
}

#[test]
fn without_aws_credentials_the_error_says_where_to_put_them() {
    if !is_rerun() {
        return rerun(&[]);
    }
    let error = open("s3://erplake-test", None).unwrap().list("").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Access);
    assert!(error.to_string().contains("AWS_PROFILE"), "{error}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_folder_and_memory_start_no_threads() {
    use erplake_model::{Access, Location};
    use erplake_store::Store;

    if !is_rerun() {
        return rerun(&[]);
    }
    let threads = || fs::read_dir("/proc/self/task").unwrap().count();
    let (before, root) = (threads(), tempfile::tempdir().unwrap());
    for store in [Store::open(&Location::Folder(root.path().into()), &Access::default()).unwrap(), Store::in_memory()] {
        store.read(&crate::conformance::listed(&store, "a", "x"), 0..1).unwrap();
    }
    assert_eq!(threads(), before);
}

//! Credentials from Secrets Manager, right and wrong.

use erplake_model::ErrorKind;
use serde_json::json;

use crate::conformance::listed;
use crate::stand_ins::{open, secret, secrets_manager, unique_name, variable, with_azure_sdk};

fn sas(permission: &str) -> String {
    with_azure_sdk(&format!(
        "print(blob.generate_container_sas('devstoreaccount1', 'erplake-test', key, \
         permission='{permission}', expiry='2100-01-01T00:00:00Z'))"
    ))
}

#[test]
fn each_kind_of_azure_secret_opens_the_container() {
    let (endpoint, key) = (variable("AZURE_STORAGE_ENDPOINT"), variable("AZURE_STORAGE_ACCOUNT_KEY"));
    let sas = sas("rwdl");
    for options in [
        json!({ "account_key": key }),
        json!({ "sas_token": format!("?{sas}") }),
        json!({ "use_emulator": true }),
        json!({ "connection_string": format!("AccountName=devstoreaccount1;AccountKey={key};BlobEndpoint={endpoint};") }),
        json!({ "connection_string": format!("BlobEndpoint={endpoint}/;SharedAccessSignature={sas}") }),
    ] {
        let store = open(&format!("az://erplake-test/{}", unique_name()), secret(&options)).unwrap();
        assert!(store.delete_unchanged(&listed(&store, "a", "x")).unwrap(), "{options}");
        assert_eq!(store.get("a").unwrap(), None);
    }
}

#[test]
fn wrong_azure_credentials_are_an_access_error_that_does_not_show_them() {
    let forged = "sv=2023-11-03&sr=c&sp=rwdl&se=2100-01-01T00:00:00Z&sig=hush";
    for options in [json!({ "account_key": "hushhush" }), json!({ "sas_token": forged })] {
        let store = open("az://erplake-test", secret(options)).unwrap();
        let errors = [
            store.list("").err(),
            store.head("a").err(),
            store.create("a", "x".into()).err(),
            store.delete(&["a".into()]).err(),
        ];
        for error in errors.map(Option::unwrap) {
            assert_eq!(error.kind(), ErrorKind::Access, "{error}");
            assert!(!format!("{error:?}").contains("hush"), "{error}");
        }
    }
}

#[test]
fn a_token_that_may_only_read_cannot_delete() {
    let url = format!("az://erplake-test/{}", unique_name());
    let object = listed(&open(&url, None).unwrap(), "a", "x");
    let reader = open(&url, secret(json!({ "sas_token": sas("rl") }))).unwrap();
    assert_eq!(reader.read(&object, 0..1).unwrap(), "x");
    let error = reader.delete_unchanged(&object).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Access);
    assert!(!error.to_string().contains("sig="), "{error}");
}

#[test]
fn a_secret_is_fetched_once() {
    let id = secret(json!({ "access_key_id": "test", "secret_access_key": "testtest" }));
    open("s3://erplake-other", id.clone()).unwrap();
    secrets_manager("DeleteSecret", &json!({ "SecretId": id, "ForceDeleteWithoutRecovery": true }));
    listed(&open(&format!("s3://erplake-test/{}", unique_name()), id).unwrap(), "a", "x");
}

#[test]
fn a_missing_secret_is_named() {
    let error = open("az://erplake-test", Some("absent".into())).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Access);
    assert!(
        error.to_string().starts_with("secret absent: ") && error.to_string().contains("ResourceNotFound"),
        "{error}"
    );
}

#[test]
fn a_malformed_secret_is_a_configuration_error_that_does_not_show_it() {
    let account =
        json!({ "type": "service_account", "private_key": "hush", "private_key_id": "1", "client_email": "e" });
    for (scheme, value) in [
        ("s3", json!("hush")),
        ("s3", json!({ "password": "hush" })),
        ("s3", json!({ "Zm9vhush/+": "secret_access_key" })),
        ("s3", json!({ "secret_access_key": "hush" })),
        ("s3", json!({ "unsigned_payload": "hush" })),
        ("s3", json!({ "endpoint": "http://key:hush@127.0.0.1" })),
        ("az", json!({ "account_key": "hush!" })),
        ("az", json!({ "connection_string": "AccountKey=hush" })),
        ("az", json!({ "endpoint": "http://127.0.0.1/a?sig=hush" })),
        ("gs", json!({ "service_account_key": "\"hush\"" })),
        ("gs", account),
    ] {
        let error = open(&format!("{scheme}://erplake-test"), secret(&value)).expect_err(&value.to_string());
        assert_eq!(error.kind(), ErrorKind::Config, "{error}");
        assert!(!format!("{error:?}").contains("hush"), "{error}");
    }
}

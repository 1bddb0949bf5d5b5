//! Buckets and containers that other clients write to.

use erplake_model::ErrorKind;

use crate::conformance::paths;
use crate::stand_ins::{open, unique_name, with_azure_sdk, with_boto3};

const ODD_NAME: &str = "G%2FL Entry+#1 [ü].csv";

#[test]
fn a_missing_bucket_or_container_is_not_an_empty_one() {
    for url in ["s3://erplake-absent/x", "az://erplake-absent/x"] {
        let store = open(url, None).unwrap();
        let errors =
            [store.list("").err(), store.folders("").err(), store.get("a").err(), store.put("a", "x".into()).err()];
        for error in errors.map(Option::unwrap) {
            assert_eq!(error.kind(), ErrorKind::Access, "{error}");
            assert!(error.to_string().starts_with(url), "{error}");
        }
    }
}

#[test]
fn placeholders_are_not_listed_but_empty_files_and_odd_names_are() {
    let prefix = unique_name();
    let keys = format!("for name in ['', 'empty', 'folder/', 'full/', 'full/{ODD_NAME}']");
    with_boto3(&format!("{keys}: s3.put_object(Bucket='erplake-test', Key='{prefix}/' + name)"));
    with_azure_sdk(&format!("{keys}: container.upload_blob('{prefix}/' + name, b'')"));
    for scheme in ["s3", "az"] {
        let store = open(&format!("{scheme}://erplake-test/{prefix}"), None).unwrap();
        assert_eq!(paths(store.list("").unwrap()), ["empty".to_owned(), format!("full/{ODD_NAME}")]);
        assert_eq!(store.folders("").unwrap(), ["folder", "full"]);
        assert!(store.get(&format!("full/{ODD_NAME}")).unwrap().is_some());
    }
}

#[test]
fn a_blob_that_grows_after_the_listing_is_neither_read_nor_deleted() {
    let prefix = unique_name();
    let store = open(&format!("az://erplake-test/{prefix}"), None).unwrap();
    let blob = format!("container.get_blob_client('{prefix}/delta.csv')");
    with_azure_sdk(&format!("{blob}.create_append_blob()\n{blob}.append_block(b'one,')"));
    let before = store.list("").unwrap().remove(0);
    with_azure_sdk(&format!("{blob}.append_block(b'two')"));
    assert_eq!(store.read(&before, 0..4).unwrap_err().kind(), ErrorKind::Changed);
    assert!(!store.delete_unchanged(&before).unwrap());
    let after = store.list("").unwrap().remove(0);
    assert_eq!(store.read(&after, 4..7).unwrap(), "two");
    assert!(store.delete_unchanged(&after).unwrap());
}

#[test]
fn more_objects_than_fit_one_request_are_listed_and_deleted() {
    for (scheme, count) in [("s3", 1001), ("az", 257)] {
        let store = open(&format!("{scheme}://erplake-test/{}", unique_name()), None).unwrap();
        let names: Vec<_> = (0..count).map(|index| format!("{index:04}")).collect();
        names.iter().for_each(|name| store.put(name, "x".into()).unwrap());
        assert_eq!(paths(store.list("").unwrap()), names);
        store.delete(&names).unwrap();
        assert_eq!(store.list("").unwrap(), []);
    }
}

//! What only a folder on disk can meet.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use chrono::DateTime;
use erplake_model::{Access, ErrorKind, Location};
use erplake_store::Store;

use crate::conformance::{listed, paths};

fn open(path: &Path) -> Store {
    Store::open(&Location::Folder(path.to_owned()), &Access::default()).unwrap()
}

#[test]
fn a_folder_is_created_by_the_first_write_only() {
    let parent = tempfile::tempdir().unwrap();
    let root = parent.path().join("a/lake");
    let store = open(&root);
    assert_eq!((store.list("").unwrap(), store.get("x").unwrap()), (vec![], None));
    assert!(!parent.path().join("a").exists());
    store.put("b/c", "x".into()).unwrap();
    assert_eq!(fs::read(root.join("b/c")).unwrap(), b"x");
}

#[test]
fn a_file_that_grows_after_the_listing_is_neither_read_nor_deleted() {
    let root = tempfile::tempdir().unwrap();
    let store = open(root.path());
    let object = listed(&store, "delta.csv", "one\n");
    File::options().append(true).open(root.path().join("delta.csv")).unwrap().write_all(b"two\n").unwrap();
    assert_eq!(store.read(&object, 0..4).unwrap_err().kind(), ErrorKind::Changed);
    assert!(!store.delete_unchanged(&object).unwrap());
}

#[test]
fn what_a_killed_writer_left_is_hidden_and_removed_once_old() {
    let root = tempfile::tempdir().unwrap();
    let store = open(root.path());
    store.put("t/kept", "x".into()).unwrap();
    for (name, seconds) in [("t/kept", 10), ("t/.erplake-unfinished-old", 10), ("t/.erplake-unfinished-new", 30)] {
        File::create(root.path().join(name)).unwrap().set_modified(UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
    }
    assert_eq!(paths(store.list("").unwrap()), ["t/kept"]);
    assert_eq!(store.remove_unfinished("", DateTime::from_timestamp(20, 0).unwrap()).unwrap(), 1);
    assert!(root.path().join("t/kept").exists() && root.path().join("t/.erplake-unfinished-new").exists());
}

#[test]
fn a_file_in_the_place_of_the_folder_is_an_access_error() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let store = open(file.path());
    assert_eq!(store.list("").unwrap_err().kind(), ErrorKind::Access);
    assert_eq!(store.create("a/b", "x".into()).unwrap_err().kind(), ErrorKind::Access);
}

#[cfg(target_os = "linux")]
mod linux {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn new_content_of_the_same_size_and_time_is_another_version() {
        let root = tempfile::tempdir().unwrap();
        let store = open(root.path());
        let object = listed(&store, "a", "old");
        // The kernel's clock for file times advances in steps of some milliseconds.
        std::thread::sleep(Duration::from_millis(25));
        let mut file = File::create(root.path().join("a")).unwrap();
        file.write_all(b"new").unwrap();
        file.set_modified(object.modified.into()).unwrap();
        assert!(!store.delete_unchanged(&object).unwrap());
    }

    #[test]
    fn written_files_are_as_readable_as_any_other() {
        let root = tempfile::tempdir().unwrap();
        open(root.path()).put("ours", "x".into()).unwrap();
        let usual = File::create(root.path().join("usual")).unwrap().metadata().unwrap().permissions();
        assert_eq!(fs::metadata(root.path().join("ours")).unwrap().permissions(), usual);
    }

    #[test]
    fn links_are_followed_and_broken_ones_skipped() {
        let root = tempfile::tempdir().unwrap();
        let store = open(root.path());
        store.put("real/a", "x".into()).unwrap();
        symlink("real", root.path().join("link")).unwrap();
        symlink("nowhere", root.path().join("broken")).unwrap();
        assert_eq!(paths(store.list("").unwrap()), ["link/a", "real/a"]);
    }

    #[test]
    fn a_name_that_is_not_utf8_fails_only_its_own_file() {
        let root = tempfile::tempdir().unwrap();
        let store = open(root.path());
        fs::write(root.path().join(OsStr::from_bytes(b"b\xfc.csv")), "x").unwrap();
        listed(&store, "a.csv", "x");
        assert_eq!(store.read(&store.list("").unwrap()[1], 0..1).unwrap_err().kind(), ErrorKind::BadInput);
    }
}

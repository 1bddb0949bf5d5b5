//! What the stand-ins cannot show: the exact requests, races within one call, and servers that misbehave.

use std::io::Write;
use std::net::TcpListener;
use std::thread;
use std::time::{Duration, Instant};

use chrono::DateTime;
use erplake_model::ErrorKind;
use erplake_store::{Creation, Object, Store};
use serde_json::json;

use crate::script::{Script, header, reply, reply_with};
use crate::stand_ins::{open, secret};

const CLOUDS: [&str; 3] = ["s3", "az", "gs"];

/// A store at `url` whose every credential contains "hush".
fn store_at(scheme: &str, url: &str) -> Store {
    let options = match scheme {
        "s3" => json!({ "endpoint": url, "access_key_id": "hush-id", "secret_access_key": "hush" }),
        "az" => json!({ "endpoint": url, "sas_token": "sig=hush" }),
        _ => json!({ "endpoint": url, "bearer_token": "hush" }),
    };
    open(&format!("{scheme}://bucket"), secret(options)).unwrap()
}

fn version(etag: &str) -> Object {
    Object { path: "a b+c".into(), size: 1_000_000, modified: DateTime::UNIX_EPOCH, etag: format!("\"{etag}\"") }
}

#[test]
fn a_write_between_the_look_and_the_delete_keeps_the_object() {
    let conditions = [("if-match", "\"v1\""), ("if-match", "\"v1\""), ("x-goog-if-generation-match", "7")];
    for (scheme, (condition, value)) in CLOUDS.into_iter().zip(conditions) {
        let server = Script::serve(|request, _| reply(if request.starts_with("head") { 200 } else { 412 }, ""));
        assert!(!store_at(scheme, &server.url).delete_unchanged(&version("v1")).unwrap());
        let [head, delete] = &server.requests()[..] else { panic!("{:?}", server.requests()) };
        assert_eq!(head.lines().next().unwrap().replace("head", "delete"), delete.lines().next().unwrap());
        assert_eq!(header(delete, condition), Some(value));
        assert!(delete.contains("hush"), "{scheme} sent no credentials");
    }
}

#[test]
fn an_upload_in_parts_is_completed_or_else_given_up() {
    for (scheme, second_part, last) in [("gs", 200, "post"), ("gs", 403, "delete"), ("s3", 403, "delete")] {
        let server = Script::serve(move |_, before| match before {
            0 => reply(200, "<Started><UploadId>up</UploadId></Started>"),
            2 => reply(second_part, ""),
            _ => reply(200, "<Done><ETag>v1</ETag></Done>"),
        });
        let store = store_at(scheme, &server.url);
        let mut upload = store.upload("large").unwrap();
        upload.write_all(&vec![0; 9 << 20]).unwrap();
        assert_eq!(upload.finish().err().map(|error| error.kind()), (second_part == 403).then_some(ErrorKind::Access));
        let requests = server.requests();
        let methods: Vec<_> = requests.iter().filter_map(|request| request.split(' ').next()).collect();
        assert_eq!(methods, ["post", "put", "put", last], "{scheme}");
    }
}

#[test]
fn a_delete_whose_reply_was_lost_is_repeated() {
    let replies = [reply(200, ""), reply(503, ""), String::new(), reply(404, "")];
    let server = Script::serve(move |_, before| replies[before].clone());
    assert!(store_at("s3", &server.url).delete_unchanged(&version("v1")).unwrap());
    assert_eq!(server.requests().len(), 4);
}

#[test]
fn a_server_that_ignores_conditions_neither_serves_nor_deletes_another_version() {
    let server = Script::serve(|_, _| reply_with(206, "content-range: bytes 0-0/1\r\n", "x"));
    let store = store_at("s3", &server.url);
    assert_eq!(store.read(&version("v0"), 0..1).unwrap_err().kind(), ErrorKind::Changed);
    assert!(!store.delete_unchanged(&version("v0")).unwrap());
    assert!(server.requests().iter().all(|request| !request.starts_with("delete")));
}

#[test]
fn a_create_on_gcs_asks_for_generation_zero() {
    let server = Script::serve(|_, before| reply([200, 412][before], ""));
    let store = store_at("gs", &server.url);
    assert_eq!(store.create("a", "x".into()).unwrap(), Creation::Created);
    assert_eq!(store.create("a", "x".into()).unwrap(), Creation::Exists);
    assert_eq!(header(&server.requests()[0], "x-goog-if-generation-match"), Some("0"));
}

#[test]
fn a_conflict_is_not_taken_for_an_existing_object() {
    let server = Script::serve(|_, _| reply(409, "<Error><Code>ContainerBeingDeleted</Code></Error>"));
    assert_eq!(store_at("az", &server.url).create("a", "x".into()).unwrap_err().kind(), ErrorKind::Transient);
}

#[test]
fn near_ranges_share_a_request_and_empty_ones_need_none() {
    let server = Script::serve(|request, _| {
        let range = header(request, "range").unwrap().trim_start_matches("bytes=");
        let (first, last) = range.split_once('-').unwrap();
        let length = last.parse::<usize>().unwrap() + 1 - first.parse::<usize>().unwrap();
        reply_with(206, &format!("content-range: bytes {range}/1000000\r\n"), &"x".repeat(length))
    });
    let store = store_at("s3", &server.url);
    store.get_ranges("a", &[0..10, 100_000..100_010, 500_000..500_010, 900_000..900_000]).unwrap();
    store.read(&version("v1"), 5..5).unwrap();
    let mut asked: Vec<_> =
        server.requests().iter().map(|request| header(request, "range").unwrap().to_owned()).collect();
    asked.sort();
    assert_eq!(asked, ["bytes=0-100009", "bytes=500000-500009"]);
}

#[test]
fn a_refusal_is_reported_by_its_code_without_what_the_server_echoes() {
    for scheme in CLOUDS {
        let server = Script::serve(|request, _| match request.starts_with("head") {
            true => reply(200, ""),
            false => {
                reply(403, &format!("<Error><Code>SignatureDoesNotMatch</Code><Message>{request}</Message></Error>"))
            }
        });
        let store = store_at(scheme, &server.url);
        for error in [
            store.get("a").unwrap_err(),
            store.list("").unwrap_err(),
            store.put("a", "x".into()).unwrap_err(),
            store.delete(&["a".into()]).unwrap_err(),
            store.delete_unchanged(&version("v1")).unwrap_err(),
        ] {
            assert_eq!(error.kind(), ErrorKind::Access, "{error}");
            assert!(error.summary().ends_with("403 Forbidden (SignatureDoesNotMatch)"), "{error}");
            assert!(!format!("{error:?}").contains("hush"), "{error}");
        }
    }
}

#[test]
fn one_key_refused_in_a_bulk_delete_is_an_error() {
    let refused =
        "<DeleteResult><Error><Key>a</Key><Code>AccessDenied</Code><Message>hush</Message></Error></DeleteResult>";
    let server = Script::serve(|_, _| reply(200, refused));
    let error = store_at("s3", &server.url).delete(&["a".into()]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Access);
    assert!(error.to_string().contains("AccessDenied") && !error.to_string().contains("hush"), "{error}");
}

#[test]
fn a_bucket_in_another_region_says_so() {
    let server = Script::serve(|_, _| reply(301, ""));
    assert!(store_at("s3", &server.url).list("").unwrap_err().to_string().contains("AWS_REGION"));
}

#[test]
fn a_service_principal_s_token_is_used_and_its_refusal_explained() {
    let replies = [
        reply(401, r#"{"error":"invalid_client","error_description":"hush"}"#),
        reply(200, r#"{"access_token":"issued","expires_in":3600}"#),
        reply(200, "x"),
    ];
    let server = Script::serve(move |_, before| replies[before].clone());
    let url = &server.url;
    let options =
        json!({ "endpoint": url, "authority_host": url, "tenant_id": "t", "client_id": "c", "client_secret": "hush" });
    let store = open("az://bucket", secret(options)).unwrap();
    let error = store.get("a").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Access);
    assert!(error.to_string().contains("invalid_client") && !error.to_string().contains("hush"), "{error}");
    assert_eq!(store.get("a").unwrap().unwrap(), "x");
    assert_eq!(header(&server.requests()[2], "authorization"), Some("bearer issued"));
}

#[test]
#[ignore = "waits out the real time limits"]
fn a_dead_endpoint_fails_within_about_half_a_minute() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let (hanging_up, busy) = (Script::serve(|_, _| String::new()), Script::serve(|_, _| reply(503, "")));
    let start = Instant::now();
    thread::scope(|scope| {
        for url in [format!("http://{}", silent.local_addr().unwrap()), hanging_up.url, busy.url] {
            for store in CLOUDS.map(|scheme| store_at(scheme, &url)) {
                scope.spawn(move || {
                    let error = store.list("").unwrap_err();
                    assert_eq!(error.kind(), ErrorKind::Transient, "{error}");
                    assert!(!format!("{error:?}").contains("hush"), "{error}");
                });
            }
        }
    });
    assert!(start.elapsed() < Duration::from_secs(40));
}

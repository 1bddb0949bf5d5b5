//! A refused login pauses its source, since HANA locks a user after a few.

use erplake_model::{ErrorKind, Result};
use erplake_pipeline::Check;

use crate::hana::Hana;

fn check(hana: &Hana) -> Result<Check> {
    let pipeline = hana.pipeline();
    pipeline.check(&pipeline.config().sources[0])
}

#[test]
fn a_refused_login_is_tried_once_until_the_credentials_change() {
    let mut hana = Hana::new("");
    let chunks = hana.plan();
    hana.handle(&chunks[0]).unwrap();
    hana.server.set_password("Changed1");
    for chunk in &chunks[1..3] {
        let error = hana.handle(chunk).unwrap_err();
        assert!(
            error.kind() == ErrorKind::LoginRefused && error.to_string().contains("`erplake resume erp`"),
            "{error}"
        );
    }
    assert_eq!(hana.server.counters().failed_logins, 1);
    let note = std::fs::read_to_string(hana.path("lake/_erplake/paused/erp.json")).unwrap();
    assert!(!note.contains(&hana.variables["SAP_HANA_PASSWORD"]));

    hana.rig.variables.insert("SAP_HANA_PASSWORD", "Changed1".to_owned());
    hana.sync().unwrap();
    assert_eq!(hana.reads(), 4, "the run is resumed");
    assert!(hana.files("lake/_erplake/paused").is_empty());
}

#[test]
fn an_operator_resumes_a_source_whose_user_was_mended_in_hana() {
    let hana = Hana::new("");
    let password = hana.server.password();
    hana.server.set_password("Changed1");
    assert_eq!(check(&hana).unwrap_err().kind(), ErrorKind::LoginRefused);
    hana.server.set_password(&password);
    assert_eq!(check(&hana).unwrap_err().kind(), ErrorKind::LoginRefused);
    assert_eq!([(); 2].map(|()| hana.pipeline().resume("erp").unwrap()), [true, false]);
    hana.drain(check(&hana).unwrap().found.tasks).unwrap();
    hana.assert_current();
}

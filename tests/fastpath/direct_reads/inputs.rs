//! Data sources are read again, and so are the credentials that come from them.

use super::asked::{Asked, KEEP_WARM, OUT_OF_BAND, REQUIRES_RESTAPI, lookup, take_reads};
use crate::lab::site::{BY_HAND, DEPLOYED, object};
use crate::lab::{Engine, Fault, RestCloud, Root};

const WEB: (&str, &str) = ("restapi_object.web", OUT_OF_BAND);

#[test]
fn a_data_source_that_changes_is_followed() {
    let (cloud, settings, root) = (RestCloud::start(), RestCloud::start(), Root::new(Engine::Tofu));
    settings.edit("image", "first");
    let code = [
        cloud.provider(),
        format!("provider \"restapi\" {{\n alias = \"settings\"\n uri = {:?}\n}}\n", settings.url()),
        lookup("image", "provider = restapi.settings"),
        RestCloud::resource("web", "data.restapi_object.image.api_data.value", ""),
        object("lone"),
        r#"check "image" {
             assert {
               condition     = data.restapi_object.image.api_data.value != "second"
               error_message = "that image is withdrawn"
             }
           }"#
        .to_owned(),
    ];
    root.write("main.tf", &code.concat()).deploy();
    settings.forget_requests();
    let (mut daemon, _) = Asked::start(root, "");
    let probe = take_reads(&settings);
    daemon.scan().quiet_on(2).lists(&[]);
    assert_eq!(take_reads(&settings), probe);

    for (image, findings) in [("second", &[(WEB.0, "input_change")][..]), ("first", &[])] {
        settings.edit("image", image);
        for scan in [daemon.scan(), daemon.scan().quiet_on(2)] {
            let notes = scan.lists(findings).report.stack()["notes"].to_string();
            assert_eq!(notes.contains("that image is withdrawn"), image == "second", "{notes}");
        }
    }
}

#[test]
fn a_check_with_a_data_source_of_its_own_fails_and_recovers_with_it() {
    for engine in Engine::BOTH {
        let (cloud, health, root) = (RestCloud::start(), RestCloud::start(), Root::new(engine));
        health.edit("status", "up");
        let check = format!(
            "provider \"restapi\" {{\n alias = \"health\"\n uri = {:?}\n}}\n\
             check \"health\" {{\n{}assert {{\n\
             condition = data.restapi_object.status.api_data.value == \"up\"\n error_message = \"it is down\"\n}}\n}}\n",
            health.url(),
            lookup("status", "provider = restapi.health")
        );
        root.write("main.tf", &(cloud.provider() + &check + &object("web"))).deploy();
        let (mut daemon, _) = Asked::start(root, KEEP_WARM);
        let mut is_failing =
            || daemon.scan().lists(&[]).report.stack()["notes"].to_string().contains("check.health");
        assert!(!is_failing());
        health.edit("status", "down");
        assert!(is_failing());
        health.edit("status", "up");
        assert!(!is_failing());

        health.inject("GET", "*", Fault::Fail(403, "forbidden".into()));
        is_failing();
        health.heal();
        health.edit("status", "down");
        assert!(is_failing());
        health.edit("status", "up");
        assert!(!is_failing());
    }
}

#[test]
fn an_output_of_another_state_that_changes_is_followed() {
    let (cloud, upstream, root) = (RestCloud::start(), Root::new(Engine::Tofu), Root::new(Engine::Tofu));
    upstream.write("main.tf", "output \"image\" { value = \"first\" }").apply();
    let state = upstream.path().join("terraform.tfstate");
    let code = [
        cloud.provider(),
        format!(
            "data \"terraform_remote_state\" \"up\" {{\n backend = \"local\"\n config = {{ path = {state:?} }}\n}}\n"
        ),
        RestCloud::resource("web", "data.terraform_remote_state.up.outputs.image", ""),
        "resource \"terraform_data\" \"built_in\" { input = 1 }\n".to_owned(),
        object("lone"),
    ];
    root.write("main.tf", &code.concat()).deploy();
    let (mut daemon, _) = Asked::start(root, KEEP_WARM);
    assert!(daemon.scan().lists(&[]).read_directly() > 0);
    upstream.replace("main.tf", "first", "second").apply();
    daemon.scan().lists(&[(WEB.0, "input_change")]);
    upstream.replace("main.tf", "second", "first").apply();
    daemon.scan().lists(&[]);
}

#[test]
fn a_credential_from_a_data_source_is_renewed_and_a_refused_one_is_never_clean() {
    let (cloud, issuer, root) = (RestCloud::start(), RestCloud::start(), Root::new(Engine::Tofu));
    let rotate = |token: &str| {
        issuer.edit("login", token);
        cloud.demand(token);
    };
    rotate("CANARY-first");
    let providers = format!(
        "provider \"restapi\" {{\n alias = \"issuer\"\n uri = {:?}\n}}\n\
         provider \"restapi\" {{\n uri = {:?}\n headers = {{ Authorization = data.restapi_object.login.api_data.value }}\n}}\n",
        issuer.url(),
        cloud.url()
    );
    let login = lookup("login", "provider = restapi.issuer");
    root.write("main.tf", &[REQUIRES_RESTAPI, &providers, &login, &object("web")].concat()).deploy();
    let (mut daemon, _) = Asked::start(root, KEEP_WARM);
    daemon.scan().quiet_on(1).lists(&[]);

    rotate("CANARY-second");
    daemon.scan().lists(&[]);
    daemon.scan().quiet_on(1).lists(&[]);
    rotate("CANARY-third");
    cloud.edit("web", BY_HAND);
    daemon.scan().lists(&[WEB]);

    // The issuer goes on handing out a token that has expired.
    cloud.demand("CANARY-fourth");
    cloud.edit("web", DEPLOYED);
    for _ in 0..2 {
        daemon.scan().fails("401");
    }
    daemon.driftd.findings().lists(&[WEB]);
    rotate("CANARY-fourth");
    daemon.scan().lists(&[]);
    daemon.scan().quiet_on(1).lists(&[]);
    daemon.stop(&["CANARY"]);
}

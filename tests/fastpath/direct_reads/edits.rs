//! What is done by hand shows in the very next scan.

use super::asked::{Asked, KEEP_WARM, OUT_OF_BAND, root_with, take_reads};
use crate::lab::site::{BY_HAND, DEPLOYED, object, object_after, object_with, subgraph};
use crate::lab::{Engine, RestCloud, Root, wait_until};

const BASE: (&str, &str) = ("restapi_object.base", OUT_OF_BAND);
const LONE: (&str, &str) = ("restapi_object.lone", OUT_OF_BAND);
const TOP: (&str, &str) = ("restapi_object.top", OUT_OF_BAND);

/// Outside the root, where it would count as code.
const NOTE: &str = r#"
    resource "local_sensitive_file" "note" {
      filename = "../note.txt"
      content  = "CANARY-in-the-state"
    }
"#;

#[test]
fn a_quiet_scan_runs_no_plan_and_each_edit_is_probed_alone_by_the_next() {
    for engine in Engine::BOTH {
        let (cloud, root) = (RestCloud::start(), Root::new(engine));
        let objects = [object("base"), object_after("top", "base"), object("lone")].concat();
        root.write("main.tf", &(cloud.provider() + &objects + NOTE)).deploy();
        cloud.forget_requests();
        let (mut daemon, first) = Asked::start(root, "");
        first.probes_all_but(0).lists(&[]);
        let probe = take_reads(&cloud);
        for _ in 0..2 {
            assert_eq!(daemon.scan().quiet_on(4).lists(&[]).report.stack()["status"], "clean");
            assert_eq!(take_reads(&cloud), probe);
        }
        assert!(daemon.log().contains("read_directly=4"));

        cloud.edit("lone", "first edit");
        let found = daemon.scan().probes_all_but(3).lists(&[LONE]);
        assert_eq!((cloud.count("GET", "base"), cloud.count("GET", "top")), (1, 1));
        let again = daemon.scan().quiet_on(4);
        assert_eq!(again.report.timeless(), found.report.timeless());
        assert_eq!(again.report.stack()["status"], "drifted");

        // An answer that was seen before, but not last, is news too.
        for value in ["second edit", "first edit"] {
            cloud.edit("lone", value);
            assert!(daemon.scan().probes_all_but(3).lists(&[LONE]).real(LONE.0).contains(value));
        }
        cloud.edit("lone", DEPLOYED);
        daemon.scan().probes_all_but(3).lists(&[]);

        // What has moved so often is left to the engine, until it has rested once.
        daemon.scan().lists(&[]);

        // `top` is read by its own values, whatever `base` has.
        cloud.edit("base", BY_HAND);
        daemon.scan().probes_all_but(3).lists(&[BASE]);

        let deleted = [BASE, ("local_sensitive_file.note", "deleted")];
        daemon.root.remove("../note.txt");
        daemon.scan().probes_all_but(3).lists(&deleted);
        daemon.scan().lists(&deleted);
        daemon.root.write("../note.txt", "CANARY-in-the-state");
        cloud.edit("base", DEPLOYED);
        daemon.scan().lists(&[]);
        daemon.scan().quiet_on(4).lists(&[]);
        daemon.stop(&["CANARY"]);
    }
}

#[test]
fn what_one_subgraphs_scan_saw_of_another_is_not_lost_to_that_one() {
    let (cloud, root) = (RestCloud::start(), Root::new(Engine::Tofu));
    let objects = [object("base"), object_after("top", "base"), object("lone")].concat();
    root.write("main.tf", &(cloud.provider() + &objects)).deploy();
    let parts =
        ["base", "lone", "top"].map(|name| subgraph(name, &format!("restapi_object.{name}"))).concat();
    let (mut daemon, _) = Asked::start(root, &(parts.clone() + KEEP_WARM));
    cloud.forget_requests();
    daemon.scan_of("lone").quiet_on(1).lists(&[]);
    assert_eq!(take_reads(&cloud), ["lone"]);

    // The probe of `top` reads `base` too, and does not judge it.
    cloud.edit("base", BY_HAND);
    cloud.edit("lone", BY_HAND);
    assert!(daemon.scan_of("top").lists(&[]).has_probed());
    assert!(daemon.scan_of("top").lists(&[]).plans.is_empty());
    assert_eq!(cloud.count("GET", "lone"), 0);
    daemon.scan_of("base").lists(&[BASE]);
    daemon.scan_of("lone").lists(&[LONE]);

    cloud.edit("base", DEPLOYED);
    daemon.scan_of("top").lists(&[]);
    daemon.scan().lists(&[LONE]);

    // The same on a schedule, which `top` alone has.
    daemon.reload(&format!("{parts}schedule = \"* * * * * *\"\n{KEEP_WARM}"));
    wait_until("a scheduled scan to read directly", || daemon.next_scan().read_directly() > 0);
    cloud.edit("lone", DEPLOYED);
    cloud.edit("top", BY_HAND);
    daemon.served.wait_for_json("/findings", |found| found["findings"].as_array().unwrap().len() == 2);
    daemon.driftd.findings().lists(&[LONE, TOP]);
}

#[test]
fn objects_that_are_asked_for_in_the_same_words_stay_apart() {
    let (cloud, other, root) = (RestCloud::start(), RestCloud::start(), Root::new(Engine::Tofu));
    let alias = format!("provider \"restapi\" {{\n alias = \"other\"\n uri = {:?}\n}}\n", other.url());
    let named = |label: &str, more| object_with("web", more).replacen("\"web\"", &format!("{label:?}"), 1);
    let objects = [named("here", ""), named("twin", ""), named("there", "provider = restapi.other")];
    root.write("main.tf", &(cloud.provider() + &alias + &objects.concat())).deploy();
    let (mut daemon, _) = Asked::start(root, KEEP_WARM);
    let drift = |label| (label, OUT_OF_BAND);
    let [here, twin, there] =
        ["restapi_object.here", "restapi_object.twin", "restapi_object.there"].map(drift);
    daemon.scan().lists(&[]);

    other.edit("web", BY_HAND);
    daemon.scan().lists(&[there]);
    daemon.scan().lists(&[there]);
    // The two clouds trade answers.
    other.edit("web", DEPLOYED);
    cloud.edit("web", BY_HAND);
    daemon.scan().lists(&[here, twin]);
    daemon.scan().lists(&[here, twin]);
    cloud.edit("web", DEPLOYED);
    daemon.scan().lists(&[]);
}

#[test]
fn a_quiet_scan_goes_by_todays_findings_and_rules() {
    let cloud = RestCloud::start();
    let (mut daemon, _) = Asked::start(root_with(&cloud, &["lone", "base"]), KEEP_WARM);

    // Another process sees an edit that is gone when the daemon looks, and the reverse.
    cloud.edit("lone", BY_HAND);
    daemon.driftd.scan(&[]).lists(&[LONE]);
    cloud.edit("lone", DEPLOYED);
    daemon.scan().lists(&[]);
    cloud.edit("lone", BY_HAND);
    daemon.scan().lists(&[LONE]);
    cloud.edit("lone", DEPLOYED);
    daemon.driftd.scan(&[]).lists(&[]);
    cloud.edit("lone", BY_HAND);
    let scan = daemon.scan().lists(&[LONE]);
    assert_eq!(scan.report.finding(LONE.0, LONE.1)["severity"], "medium");

    daemon.reload(&format!("{KEEP_WARM}[[rule]]\nresource = \"restapi_object.*\"\nseverity = \"high\"\n"));
    let scan = daemon.scan().lists(&[LONE]);
    assert_eq!(scan.report.finding(LONE.0, LONE.1)["severity"], "high");

    // An answer is planned and proven by the engine, and the edit can be made again after it.
    let id = scan.report.id(LONE.0, LONE.1);
    let proposal = daemon.served.api("POST", &format!("/findings/{id}/revert"), "{}").json();
    let proposal = format!("/proposals/{}", proposal["id"].as_str().unwrap());
    daemon.served.wait_for_json(&proposal, |now| now["status"] == "ready");
    daemon.served.api("POST", &format!("{proposal}/apply"), "");
    daemon.served.wait_for_json(&proposal, |now| now["status"] == "done");
    assert_eq!(cloud.value("lone"), DEPLOYED);
    let runs = daemon.take_runs();
    let mut afterwards = runs.iter().skip_while(|run| !run.contains(" apply "));
    assert!(afterwards.any(|run| run.contains("plan -refresh-only")), "{runs:?}");
    cloud.edit("lone", BY_HAND);
    daemon.scan().lists(&[LONE]);
}

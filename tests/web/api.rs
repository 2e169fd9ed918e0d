//! What programs can read and ask for.

use serde_json::{Value, json};

use super::served::*;
use crate::lab::site::*;
use crate::lab::{Fault, Postgres, wait_for};

fn addresses(page: &Value) -> Vec<&str> {
    let findings = page["findings"].as_array().unwrap().iter();
    findings
        .map(|finding| finding["address"].as_str().unwrap().trim_start_matches("restapi_object."))
        .collect()
}

/// Posts, and follows the proposal until its planning or its apply has ended. Gives a refusal's message.
fn settle(served: &Served, path: &str, body: &str) -> Result<Value, String> {
    let reply = served.api("POST", path, body);
    if reply.status == 409 {
        return Err(reply.json()["error"]["message"].as_str().unwrap().to_owned());
    }
    assert!([200, 202].contains(&reply.status), "{reply:?}");
    let path = format!("/proposals/{}", reply.json()["id"].as_str().unwrap());
    let proposal =
        wait_for("the proposal", || Some(served.api("GET", &path, "")).filter(|reply| reply.status == 200))
            .json();
    proposal["error"].as_str().map(str::to_owned).map_or(Ok(proposal), Err)
}

/// Gives the proposal's path.
#[track_caller]
fn plan(served: &Served, address: &str, verb: &str) -> String {
    let proposal = settle(served, &format!("/findings/{}/{verb}", served.id_of(address)), "").unwrap();
    assert_eq!(proposal["status"], "ready");
    format!("/proposals/{}", proposal["id"].as_str().unwrap())
}

#[test]
fn lists_are_filtered_and_paged_alike_on_both_databases() {
    let code = [object("tag"), object("port"), object_after("size", "port"), object("size_b")];
    let (site, postgres) = (Site::deployed(&code), Postgres::start());
    ["tag", "port", "size", "size_b"].iter().for_each(|name| site.cloud.edit(name, BY_HAND));
    site.merge(&[code.concat(), object("merged")]);
    let shared = format!(
        "[database]\nurl = {:?}\ndigest_key = \"a key of sixteen or more\"\n",
        postgres.fresh_database()
    );
    for database in ["", &shared] {
        let served = Served::site(&site, &format!("{}{database}", subgraph("edge", PORT)));
        let first = served.get("/findings?limit=2");
        let after =
            |page: &Value| served.get(&format!("/findings?limit=2&after={}", page["next"].as_str().unwrap()));
        let (second, third) = (after(&first), after(&after(&first)));
        assert_eq!(
            [&first, &second, &third].map(addresses).concat(),
            ["port", "size", "size_b", "tag", "merged"]
        );
        assert_eq!((&first["total"], &third["next"]), (&json!(5), &Value::Null));
        for (query, expected) in [
            ("severity=medium", &["size", "size_b"][..]),
            ("group=undeployed", &["merged"]),
            ("kind=out_of_band&subgraph=edge&stack=prod", &["port"]),
            ("q=SIZE_", &["size_b"]),
            ("q=%25", &[]),
            ("q='%20OR%20''='", &[]),
        ] {
            assert_eq!(addresses(&served.get(&format!("/findings?{query}"))), expected, "{query}");
        }

        let stack = &served.get("/stacks")["stacks"][0];
        assert_eq!(
            stack["finding_counts"],
            json!({ "high": 1, "medium": 2, "low": 1, "undeployed": 1, "other": 0 })
        );
        let subgraphs = served.get("/stacks/prod")["subgraphs"].take();
        assert_eq!(
            (&subgraphs[1]["name"], &subgraphs[1]["depends_on"]),
            (&json!("restapi_object.size"), &json!(["edge"]))
        );
        let report = &served.get("/reports")["stacks"][0];
        assert_eq!((&report["status"], addresses(report).len()), (&json!("drifted"), 5));
        let days = served.get("/trend")["days"].take();
        assert_eq!((&days[0]["open"], &days[13]["open"]), (&json!(0), &json!(4)));
        let newest = served.get("/activity?topic=drift&limit=3");
        let older = served.get(&format!("/activity?topic=drift&after={}", newest["next"].as_str().unwrap()));
        assert_eq!(older["activity"].as_array().unwrap().len(), 1);

        let cookie = served.log_in(VIEWER);
        served
            .send("GET", "/stacks/prod?subgraph=edge", &[("cookie", &cookie)], "")
            .is(200)
            .says("restapi_object.size");
        served.api("POST", "/stacks/prod/scan?resource_id=PORT", "").is(202).says("edge");
    }
}

#[test]
fn a_cloud_id_gets_its_subgraph_checked_and_a_burst_merges() {
    let site = Site::deployed(&[object("port"), object("other")]);
    let served = Served::site(&site, &subgraph("edge", PORT));
    let scan = |body: &str| served.with_token(PIPELINE, "POST", "/api/v1/stacks/prod/scan", body);
    scan(r#"{"resource_ids": ["sg-unmanaged"]}"#).is(404);
    scan(r#"{"subgraphs": ["typo"]}"#).is(404).says("edge");

    site.cloud.forget_requests();
    site.cloud.inject("GET", "port", Fault::Stall);
    let queued = scan(r#"{"resource_ids": ["port", "sg-unmanaged"]}"#).is(202).json();
    assert_eq!(queued, json!({ "stack": "prod", "subgraphs": ["edge"], "unknown_ids": ["sg-unmanaged"] }));
    wait_for("the probe", || (site.cloud.count("GET", "port") > 0).then_some(()));
    served.with_token(VIEWER, "GET", "/stacks/prod", "").is(200).says("is reading 1 resource");
    (0..20).for_each(|_| _ = scan(r#"{"subgraphs": ["edge"]}"#).is(202));
    site.cloud.heal();
    let is_idle = |stack: &Value| {
        stack["scanning_by"].is_null() && stack["next_scan_at"].as_str().unwrap().contains("-01-01T")
    };
    served.wait_for_json("/stacks/prod", is_idle);
    assert_eq!((site.cloud.count("GET", "port"), site.cloud.count("GET", "other")), (2, 0));

    site.cloud.edit("other", BY_HAND);
    scan("").is(202);
    served.wait_for_json("/findings", |page| addresses(page) == ["other"]);
}

#[test]
fn only_the_plan_that_was_shown_is_applied_and_only_while_it_is_fresh() {
    let site = Site::drifted(&["port", "size"]);
    let served = Served::site(&site, "");
    let apply = |proposal: &str| settle(&served, &format!("{proposal}/apply"), "");

    let discarded = plan(&served, PORT, "revert");
    served.with_token(OTHER_OPERATOR, "POST", &format!("/api/v1{discarded}/apply"), "").is(403);
    served.api("DELETE", &discarded, "").is(200);
    assert_mentions(&apply(&discarded).unwrap_err(), "discarded");

    let (stale, accept) = (plan(&served, PORT, "revert"), plan(&served, "restapi_object.size", "accept"));
    assert_eq!(apply(&accept).unwrap()["status"], "done");
    assert_mentions(&apply(&stale).unwrap_err(), "changed the state");
    served.with_token(OPERATOR, "GET", &stale, "").is(200).says("went stale");
    site.assert_nothing_written();

    // Code that is merged after the plan was shown is not in that plan.
    let fresh = plan(&served, PORT, "revert");
    site.merge(&[object_after("port", "merged"), object("size"), object("merged")]);
    for _ in 0..2 {
        assert_eq!(apply(&fresh).unwrap()["finding"]["action"]["status"], "reverted");
    }
    assert_eq!(site.cloud.writes(), ["PUT port"]);
    assert_eq!(site.cloud.value("port"), DEPLOYED);
}

#[test]
fn a_blocked_revert_says_why_on_the_findings_page() {
    let site = Site::drifted(&["port"]);
    let served = Served::site(&site, "");
    let id = served.id_of(PORT);
    site.root.run(&["taint", PORT]).succeeds();
    let reason = "for another reason than this drift";
    assert_mentions(&settle(&served, &format!("/findings/{id}/revert"), "").unwrap_err(), reason);
    served
        .with_token(VIEWER, "GET", &format!("/findings/{id}"), "")
        .says("The revert was blocked")
        .says(reason);
    site.assert_nothing_written();
}

#[test]
fn a_stopping_daemon_finishes_the_apply_and_drops_the_waiting_plan() {
    let site = Site::drifted(&["port", "size"]);
    let mut served = Served::site(&site, "");
    let (applied, _waiting) = (plan(&served, PORT, "revert"), plan(&served, "restapi_object.size", "revert"));
    site.cloud.inject("PUT", "port", Fault::Stall);
    served.with_token(OPERATOR, "POST", &format!("{applied}/apply"), "").is(303);
    served.daemon.wait_until("the apply", || site.cloud.count("PUT", "port") > 0);
    served.daemon.process().signal(nix::sys::signal::Signal::SIGTERM);
    let port = served.port();
    served
        .daemon
        .wait_until("the port to close", || std::net::TcpStream::connect(("127.0.0.1", port)).is_err());
    site.cloud.heal();
    served.daemon.wait().succeeds();
    assert_eq!(site.cloud.writes(), ["PUT port"]);
    assert_eq!(site.transactions("prod", "revert_outcome")[0]["detail"]["status"], "reverted");
}

#[test]
fn a_stack_that_cannot_be_scanned_is_never_shown_as_clean() {
    let site = Site::written(crate::lab::Engine::Tofu, &["this is not HCL".to_owned()]);
    let served = Served::site(&site, "");
    served.with_token(VIEWER, "GET", "/", "").is(200).says("1 stack going unchecked").says(">Failing<");
    served.with_token(VIEWER, "GET", "/?show=clean", "").is(200).says("No stack matches");
    served.with_token(VIEWER, "GET", "/stacks/prod", "").is(200).says("The scan is failing");
    assert_eq!(served.get("/stacks/prod/report")["stacks"][0]["status"], "error");
}

#[test]
fn a_value_that_becomes_secret_leaves_alerts_and_waiting_plans() {
    const LICENCE: &str = "Zq8LONGVALUE77x";
    let text = |licence: &str, pool: u8| {
        format!("{}licence {licence} pool={pool}\n", "a line of settings\n".repeat(9))
    };
    let code = |is_sensitive: bool| {
        let variable =
            format!("variable \"k\" {{\n default = {LICENCE:?}\n sensitive = {is_sensitive}\n}}\n");
        [variable, object_valued("port", &text("${var.k}", 5))]
    };
    let (site, slack) = (Site::deployed(&code(false)), crate::lab::Slack::start());
    site.cloud.edit("port", text(LICENCE, 9));
    let served = Served::site(&site, &slack_channel(&slack));
    assert_mentions(&wait_for("the alert", || slack_texts(&slack).pop()), LICENCE);
    let waiting = plan(&served, PORT, "revert");

    site.merge(&code(true));
    served.api("POST", "/stacks/prod/scan", "").is(202);
    let proposal = served.wait_for_json(&waiting, |proposal| proposal["effects"] == json!([]));
    assert_eq!(proposal["status"], "stale");
    served.daemon.stop().succeeds();
    site.findings();
    assert_eq!(site.files_holding(LICENCE), Vec::<std::path::PathBuf>::new());
    site.assert_nothing_written();
}

#[test]
fn a_second_name_of_a_drifted_state_is_not_shown_as_clean_and_its_drift_counts_once() {
    let site = Site::drifted(&["port"]);
    site.found(PORT);
    let served =
        Served::site(&site, &format!("[[stack]]\nname = 'twin'\npath = {:?}\n{YEARLY}", site.root.dir()));
    let twin = served.wait_for_json("/stacks/twin", |stack| stack["status"] == "drifted");
    let listed = served.get("/stacks")["stacks"].take();
    assert_eq!([&twin, &listed[0], &listed[1]].map(|stack| &stack["finding_counts"]["high"]), [1, 1, 1]);
    served.with_token(VIEWER, "GET", "/", "").says("<b>1</b><span>High drift");
}

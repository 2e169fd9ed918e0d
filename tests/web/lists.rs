//! The overview, the list of findings and a stack's page in a browser, while a real engine scans.

use super::chromium::{Chromium, ENTER};
use super::served::*;
use crate::lab::site::*;
use crate::lab::{Engine, Fault, Moment, RestCloud, Slack, slack, wait_until};

const ADDRESSES: &str =
    "[...document.querySelectorAll('.list .address')].map(link => link.innerText).join(' ')";

pub fn logged_in(served: &Served, path: &str) -> Chromium {
    let browser = Chromium::start();
    browser.open(&format!("{}{path}", served.url));
    browser.click("[name=token]");
    browser.press(&format!("{OPERATOR}{ENTER}"));
    browser.text("nav");
    browser
}

#[track_caller]
pub fn wait_for_list(browser: &Chromium, addresses: &str) {
    browser.wait_until(&format!("{ADDRESSES} === {addresses:?}"));
}

fn scan_again(served: &Served) {
    served.api("POST", "/stacks/prod/scan", "").is(202);
    served.wait_for_json("/stacks/prod", |stack| {
        stack["scan_requested"] == false && stack["scanning_by"].is_null()
    });
}

#[test]
fn filters_agree_with_their_rows_and_what_was_entered_outlasts_a_refresh_and_is_answered_together() {
    let secret = RestCloud::resource("vault", "sensitive(\"the-first-password\")", "");
    let site = Site::deployed(&[object("port_a"), object("port_b"), object("size"), secret]);
    site.cloud.edit("port_b", "0.0.0.0/0");
    site.cloud.edit("size", BY_HAND);
    site.cloud.edit("vault", "the-second-password");
    let served = Served::site(&site, "");
    let all = "restapi_object.port_b restapi_object.vault restapi_object.size";
    let browser = logged_in(&served, "/findings?utm_source=mail");
    wait_for_list(&browser, all);
    for masked in ["first-password", "second-password", "sensitive"] {
        assert_eq!(served.get(&format!("/findings?q={masked}"))["total"], 0, "{masked}");
    }

    browser.choose("[name=severity]", "medium");
    browser.click(".filters button");
    wait_for_list(&browser, "restapi_object.size");
    browser.choose("[name=severity]", "");
    browser.click("[name=q]");
    browser.press(&format!("0.0.0.0/0{ENTER}"));
    wait_for_list(&browser, "restapi_object.port_b");
    browser.back();
    wait_for_list(&browser, "restapi_object.size");
    assert_eq!([browser.value("[name=q]"), browser.value("[name=severity]")], ["", "medium"]);
    browser.back();
    wait_for_list(&browser, all);
    assert_eq!(browser.value("[name=severity]"), "");

    let ticks = ["restapi_object.port_b", "restapi_object.size"].map(|address| served.id_of(address));
    ticks.iter().for_each(|id| browser.click(&format!(".pick[value='{id}']")));
    browser.choose("[name=group]", "drift");
    browser.click("#several [name=reason]");
    browser.press("ticket");
    site.cloud.edit("port_a", BY_HAND);
    scan_again(&served);
    browser.evaluate("refresh()");
    wait_for_list(&browser, &all.replace("port_b", "port_b restapi_object.port_a"));
    browser.press(" 12");
    assert_eq!(
        [browser.value("#several [name=reason]"), browser.value("[name=group]")],
        ["ticket 12", "drift"]
    );
    let ticked = "[...document.querySelectorAll('.pick:checked')].map(box => box.value)";
    assert_eq!(browser.evaluate(ticked), serde_json::json!(ticks));

    ticks.iter().for_each(|id| browser.click(&format!(".pick[value='{id}']")));
    browser.click("#several button[value=revert]");
    browser.text("#several [role=alert]");
    browser.wait_until("location.pathname === '/findings'");
    browser.evaluate("refresh()");
    browser.picture("findings-refused");
    assert_eq!(browser.value("#several:has([role=alert]) [name=reason]"), "ticket 12");

    // The way back from a login.
    let [one, other] = &ticks;
    browser.open(&format!("{}/findings?severity=urgent&id={one}&id={other}&reason=ticket+13", served.url));
    assert_mentions(&browser.text(".left-out"), "cannot read severity=urgent");
    browser.evaluate("refresh()");
    assert_eq!(browser.value("#several [name=reason]"), "ticket 13");
    browser.click("#several button[value=revert]");
    browser.click("#apply");
    browser.text("#done");
    let mut writes = site.cloud.writes();
    writes.sort();
    assert_eq!(writes, ["PUT port_b", "PUT size"]);
    browser.click("nav a[href='/']");
    assert_mentions(&browser.text("#trend"), "Not watched");
    assert_mentions(&browser.text("#trend .resolving .high"), "high");
    assert_eq!(browser.evaluate("document.querySelectorAll('#trend g').length < 3"), true);
    assert_eq!(browser.complaints(), [""; 0]);
}

#[test]
fn a_scan_shows_its_progress_what_a_deploy_would_destroy_is_said_and_a_failure_leads_with_its_cause() {
    let (site, engine) =
        Site::deployed(&[object("port"), object("old"), table("orders", "id", "")]).wrapped();
    let slack = Slack::start();
    slack.fail_until_recovered(slack::Fault::Status(503, "down"));
    let served = Served::site(&site, &slack_channel(&slack));
    let browser = logged_in(&served, "/stacks/prod");
    let shows = |words: &str| {
        browser.wait_until(&format!("document.querySelector('#scan').innerText.includes({words:?})"))
    };
    shows("Scan done");

    site.merge(&[object("port"), object("added"), table("orders", "customer", "")]);
    site.cloud.edit("port", BY_HAND);
    engine.pause(Moment::Before, "plan ");
    browser.click("#scan button");
    wait_until("the scan to pause", || engine.is_paused());
    shows("Scan running");
    browser.click("#scan button");
    shows("another is queued");
    browser.click("#schedule [name=q]");
    browser.press("po");
    engine.resume();
    shows("Scan done");
    browser.press("rt");
    assert_eq!(browser.value("#schedule [name=q]"), "port");
    wait_for_list(
        &browser,
        "restapi_object.port restapi_object.old terraform_data.orders restapi_object.added",
    );
    assert_mentions(&browser.text(".list li:nth-child(2)"), "A deploy would destroy it");
    assert_mentions(&browser.text(".list li:nth-child(3)"), "A deploy would destroy and recreate it");
    assert!(!browser.text(".list li:nth-child(4)").contains("destroy"));

    browser.click("#subgraphs a.high");
    browser.evaluate("document.querySelector('[type=hidden][name=subgraph]').value = 'gone'");
    browser.click("#subgraphs form button");
    assert_mentions(&browser.text("[role=alert].note"), "gone");
    browser.wait_until("location.pathname === '/stacks/prod'");
    browser.evaluate("refresh()");
    assert_eq!(
        browser.evaluate("offline.hidden && document.querySelectorAll('[role=alert].note').length"),
        1
    );

    let denial = format!("{}Ask for a new one", "The key has expired. ".repeat(20));
    site.cloud.inject("GET", "*", Fault::Fail(403, denial));
    scan_again(&served);
    served.wait_for_json("/status", |status| status["outbox"][0]["error"].is_string());
    browser.open(&served.url);
    assert_mentions(&browser.text(".note.blind"), "cannot reach oncall");
    assert_mentions(&browser.text(".cause summary"), "403");
    browser.click(".cause summary");
    browser.evaluate("refresh()");
    assert_mentions(&browser.text(".cause[open] p"), "Ask for a new one");
    browser.picture("overview-undeliverable");
    assert_eq!(browser.complaints(), [""; 0]);
}

#[test]
fn broken_code_fails_with_its_error_and_not_with_the_engines_preamble() {
    for engine in Engine::BOTH {
        let site = Site::written(engine, &["resource \"terraform_data\" \"a\" {\n  input =\n}".to_owned()]);
        let report = site.scan(&["--engine", engine.path().to_str().unwrap()]).exits(1);
        let error = report.stack()["error"].as_str().unwrap();
        assert!(error.starts_with("Invalid expression") && !error.contains("encountered"), "{error}");
    }
}

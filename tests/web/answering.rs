//! Answering findings in a real browser: plans that wait, holds, patches, and forms that are refused.

use serde_json::json;

use super::chromium::{Chromium, ENTER};
use super::served::*;
use crate::lab::site::*;
use crate::lab::{Fault, Postgres, free_port, wait_for, wait_until};

const SIZE: &str = "restapi_object.size";

fn open_as(served: &Served, token: &str, path: &str) -> Chromium {
    let browser = Chromium::start();
    browser.open(&format!("{}{path}", served.url));
    browser.click("[name=token]");
    browser.press(&format!("{token}{ENTER}"));
    browser.text("nav");
    browser
}

fn page_of(served: &Served, address: &str) -> String {
    format!("/findings/{}", served.id_of(address))
}

fn ask(browser: &Chromium, answer: &str, reason: &str) {
    browser.click(".answers [name=reason]");
    browser.press(reason);
    browser.click(&format!("[name=answer][value={answer}]"));
}

fn wide_and_narrow(browser: &Chromium, name: &str) {
    for width in [360, 1280] {
        browser.resize(width);
        assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), true, "{name}");
        browser.picture(&format!("{name}-{width}"));
    }
}

#[test]
fn of_two_plans_the_second_names_the_first_and_is_planned_again_and_neither_is_a_deploy() {
    let site = Site::drifted(&["port", "size"]);
    let served = Served::site(&site, "");
    let (port, size) = (page_of(&served, PORT), page_of(&served, SIZE));
    // A state that has stored the drift changes with its revert.
    site.root.run(&["apply", "-refresh-only", "-auto-approve", "-target", SIZE]).succeeds();
    served.api("POST", "/stacks/prod/scan", "").is(202);
    served.wait_for_json(&size, |detail| detail["finding"]["absorbed"] == true);
    let deploys = served.get("/activity?topic=deploys");
    assert_eq!(deploys["activity"][0]["detail"]["changed"]["addresses"], json!([SIZE]));
    let browser = open_as(&served, OPERATOR, &port);
    ask(&browser, "revert", "ticket 12");
    assert_mentions(&browser.text("#ready #timing"), "waits for 10 min");
    wide_and_narrow(&browser, "plan-ready");
    browser.open(&format!("{}{size}", served.url));
    ask(&browser, "revert", "ticket 13");
    browser.click("#apply");
    browser.text("#done");

    browser.open(&format!("{}{port}", served.url));
    assert_mentions(&browser.text(".plan"), "Your revert is planned, and waits");
    wide_and_narrow(&browser, "finding-with-plan");
    served.with_token(VIEWER, "GET", &port, "").says("The revert by oncall is planned");
    browser.click(".plan a");
    browser.click("#apply");
    assert!(browser.text("#stale").contains("The revert of restapi_object.size by oncall changed the state"));
    wide_and_narrow(&browser, "plan-stale");
    browser.click("#again");
    assert_mentions(&browser.text("#ready"), "Reason: ticket 12");
    browser.click("#apply");
    browser.text("#done");
    assert_eq!(site.cloud.writes(), ["PUT size", "PUT port"]);

    assert_eq!(served.get("/activity?topic=deploys"), deploys);
    let stored = site.transactions("prod", "answer_stored").pop().unwrap();
    assert_eq!(
        (&stored["actor"], &stored["detail"]["changed"]["addresses"]),
        (&json!("oncall"), &json!([SIZE]))
    );
    browser.click("nav a[href='/activity']");
    assert_mentions(&browser.text("select[name=topic]"), "Deploys");
    assert_mentions(&browser.text(".timeline"), "For driftd's own revert");
    wide_and_narrow(&browser, "activity");
    assert_eq!(browser.complaints(), [""; 0]);
}

#[test]
fn a_hold_is_placed_once_is_said_before_a_plan_and_is_released_where_it_is_met() {
    let site = Site::drifted(&["port"]);
    let served = Served::site(&site, "");
    let port = page_of(&served, PORT);
    let hold =
        || served.with_token(OTHER_OPERATOR, "POST", &format!("{port}/hold"), "for=4h&reason=an%09incident");
    let browser = open_as(&served, OPERATOR, &port);

    // The page was loaded before the hold.
    browser.click(".answers [name=reason]");
    browser.press("ticket 12");
    [hold(), hold()].into_iter().for_each(|reply| _ = reply.is(303));
    site.cloud.forget_requests();
    browser.evaluate(
        "(form => { form.append(Object.assign(document.createElement('input'), { name: 'answer', value: 'revert' })); \
         form.submit(); })(document.querySelector('form.answers'))",
    );
    let refusal = browser.text("#answer [role=alert]");
    assert!(refusal.contains("restapi_object.port is held by backup") && !refusal.contains('`'), "{refusal}");
    assert_eq!(browser.value(".answers [name=reason]"), "ticket 12");
    assert!(site.cloud.requests().is_empty());
    wide_and_narrow(&browser, "finding-held");
    browser.click("#answer button[form]");
    browser.text("main:not(:has(.note.code)) [value=revert]");
    let history = browser.text(".timeline");
    assert_eq!(
        (history.matches("an incident").count(), history.matches("Released").count()),
        (1, 1),
        "{history}"
    );

    ask(&browser, "revert", "");
    browser.text("#apply");
    hold().is(303);
    browser.evaluate("refresh()");
    assert_mentions(&browser.text("#ready:not(:has(#apply))"), "held since this plan was made");
    wide_and_narrow(&browser, "plan-held");
    browser.click(".note.code button");
    browser.click("#apply");
    browser.text("#done");
    assert_eq!(site.cloud.writes(), ["PUT port"]);
    assert_eq!(browser.complaints(), [""; 0]);
}

#[test]
fn a_refused_form_keeps_its_input_and_a_viewer_learns_why_a_finding_matters() {
    let site = Site::drifted(&["port", "size"]);
    let rule = "[[rule]]\nname = 'sizes'\nresource = 'restapi_object.size'\nattribute = 'data'\nseverity = 'high'\n\
                reason = 'Billing goes by this size.'\n";
    let served = Served::site(&site, rule);
    let (port, size) = (page_of(&served, PORT), page_of(&served, SIZE));
    let browser = open_as(&served, VIEWER, &format!("{size}?utm_source=mail"));
    assert_mentions(&browser.text("#why"), "Billing goes by this size.");
    for words in ["Put the cloud back", "Store the real value", "driftd revert"] {
        assert_mentions(&browser.text("#answer"), words);
    }
    assert_eq!(browser.evaluate("document.querySelectorAll('main form').length"), 0);
    wide_and_narrow(&browser, "finding-viewer");

    let browser = open_as(&served, OPERATOR, &port);
    browser.choose(".hold select", "7d");
    browser.click(".hold [name=reason]");
    browser.press(&format!("  {ENTER}"));
    assert_mentions(&browser.text("#answer [role=alert]"), "A hold needs a reason");
    assert_eq!(browser.value(".hold select"), "7d");
    browser.wait_until(&format!("location.pathname == {port:?}"));

    browser.open(&format!("{}/findings", served.url));
    browser.click("#several [name=reason]");
    browser.press("ticket 12");
    browser.click("#several [value=accept]");
    assert_mentions(&browser.text("main [role=alert]"), "Tick the findings");
    assert_eq!(browser.value("#several [name=reason]"), "ticket 12");

    site.cloud.edit("port", DEPLOYED);
    served.api("POST", "/stacks/prod/scan", "").is(202);
    served.wait_for_json(&port, |detail| !detail["closed"].is_null());
    let refused =
        served.with_token(OPERATOR, "POST", &format!("{port}/answer"), "answer=revert&reason=a+long+story");
    refused.is(404).says("is closed").says("value=\"a long story\"").says("id=\"closed\"");
    site.assert_nothing_written();
}

#[test]
fn a_copied_patch_applies_and_getting_it_leaves_the_waiting_plan() {
    let site = Site::deployed(&[object("port").replace("  ", "\t").replace('\n', "\r\n")]);
    site.cloud.edit("port", BY_HAND);
    let served = Served::site(&site, "");
    let port = page_of(&served, PORT);
    let browser = open_as(&served, OPERATOR, &port);
    ask(&browser, "revert", "");
    browser.text("#ready");
    browser.click("#back");
    ask(&browser, "adopt", "it was a fix");
    browser.text("#done #copy:not([hidden])");
    wide_and_narrow(&browser, "patch");
    browser.evaluate(
        "addEventListener('copy', event => window.copied = event.clipboardData.getData('text/plain'))",
    );
    browser.click("#copy");
    assert_eq!(browser.text("#copy"), "Copied");
    let path = browser.evaluate("location.pathname");
    let download =
        served.with_token(OPERATOR, "GET", &format!("{}/patch", path.as_str().unwrap()), "").is(200).text;
    assert!(download.ends_with('\n') && download.contains("\r\n") && download.contains('\t'), "{download:?}");
    assert_eq!(browser.evaluate("window.copied"), download);

    browser.click("#back");
    assert_mentions(&browser.text(".timeline"), "it was a fix");
    for words in ["Your patch is ready", "Your revert is planned"] {
        assert_mentions(&browser.text("main"), words);
    }
    assert_eq!(browser.complaints(), [""; 0]);
}

#[test]
fn a_plan_can_be_cancelled_and_is_planned_again_after_a_restart() {
    let site = Site::drifted(&["port"]);
    let served = Served::site(&site, "");
    let (port, page) = (served.port(), page_of(&served, PORT));
    let browser = open_as(&served, OPERATOR, &page);
    let begin_a_plan_that_hangs = || {
        site.cloud.forget_requests();
        ask(&browser, "revert", "ticket 12");
        wait_until("the plan's read", || site.cloud.count("GET", "port") > 0);
        assert_mentions(&browser.text("#planning #timing"), "It began");
    };
    site.cloud.inject("GET", "port", Fault::Stall);
    begin_a_plan_that_hangs();
    wide_and_narrow(&browser, "planning");
    browser.click("#discard");
    browser.text("main:not(:has(.plan)) form.answers");

    begin_a_plan_that_hangs();
    served.daemon.crash();
    site.cloud.heal();
    let _served = Served::start(&site, port);
    assert_mentions(&browser.text("#stale"), "The driftd that made this plan has stopped");
    browser.click("#again");
    assert_mentions(&browser.text("#ready"), "Reason: ticket 12");
    site.assert_nothing_written();
}

#[test]
fn any_replica_shows_and_applies_a_plan_once_and_its_secrets_stay_out_of_the_database() {
    let secret = crate::lab::RestCloud::resource("vault", "sensitive(\"the-first-password\")", "");
    let (site, postgres) = (Site::deployed(&[object("port"), object("size"), secret]), Postgres::start());
    ["port", "size"].iter().for_each(|name| site.cloud.edit(name, BY_HAND));
    let url = postgres.fresh_database();
    let database = format!("[database]\nurl = {url:?}\ndigest_key = \"a key of sixteen or more\"\n");
    let maker = Served::site(&site, &database);
    let (replica, port) = (crate::lab::Driftd::new(), free_port());
    replica.configure(&format!("{database}{}{}", server(port), tokens()));
    let other = Served::start(&replica, port);
    let plan = |address| {
        let id = maker.api("POST", &format!("{}/revert", page_of(&maker, address)), "").json()["id"].take();
        let path = format!("/proposals/{}", id.as_str().unwrap());
        wait_for("the plan", || {
            Some(()).filter(|()| other.api("GET", &path, "").json()["status"] == "ready")
        });
        path
    };

    let expired = plan(SIZE);
    postgres.query(&url, "UPDATE proposals SET moved_at = moved_at - 600000");
    let page = other.with_token(OPERATOR, "POST", &format!("{expired}/apply"), "").is(303);
    let page =
        other.with_token(OPERATOR, "GET", page.header("location"), "").is(200).says("within ten minutes");
    assert!(!page.says("id=\"again\"").text.contains("id=\"apply\""));

    let waiting = plan(PORT);
    assert!(!postgres.dump(&url).contains("first-password"));
    for served in [&other, &maker, &other] {
        served.with_token(OPERATOR, "POST", &format!("{waiting}/apply"), "").is(303);
    }
    wait_until("the apply", || other.api("GET", &waiting, "").json()["status"] == "done");
    assert_eq!(site.cloud.writes(), ["PUT port"]);
}

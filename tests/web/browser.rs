//! The pages in a real browser.

use super::chromium::{Chromium, ENTER, TAB};
use super::served::*;
use crate::lab::site::*;
use crate::lab::{RestCloud, Slack, wait_for};

const MARKUP: &str = "\"><img src=x onerror=alert(1)></pre><script>alert(1)</script>";

#[test]
fn a_person_follows_an_alert_logs_in_reverts_the_drift_and_sees_it_close() {
    let (site, slack) = (Site::deployed(&[object("port"), object_after("app", "port")]), Slack::start());
    site.cloud.edit("port", BY_HAND);
    let served = Served::site(&site, &slack_channel(&slack));
    let link = format!("{}/findings/{}", served.url, served.id_of(PORT));
    assert_mentions(&wait_for("the alert", || slack.messages().pop()).to_string(), &link);

    let browser = Chromium::start();
    browser.open(&link);
    browser.click("[name=token]");
    browser.press(&format!("wrong{ENTER}"));
    assert_mentions(&browser.text("form [role=alert]"), "not one of this server's");
    browser.click("[name=token]");
    browser.press(&format!("{OPERATOR}{ENTER}"));
    assert_eq!(browser.text("h1.address"), PORT);
    assert_eq!(browser.evaluate("document.cookie"), "");

    browser.click("nav a[href='/']");
    assert_eq!(browser.text("h1.verdict"), "Drift in 1 stack");
    browser.click(".rows a[href='/stacks/prod']");
    assert_mentions(&browser.text("#subgraphs a.high"), "high drift");
    browser.click(".list a.address");
    assert_mentions(&browser.text("td[data-label=State]"), DEPLOYED);
    assert_mentions(&browser.text("td[data-label=Real]"), BY_HAND);
    assert_eq!(browser.text(".members"), "restapi_object.app");

    // From here on by keyboard: the first button after the reason plans the revert.
    browser.click(".answers [name=reason]");
    browser.press(&format!("ticket 12{TAB}{ENTER}"));
    assert_mentions(&browser.text("#ready .effects"), "update restapi_object.port, and change nothing else");
    site.assert_nothing_written();
    browser.click("#apply");
    assert_mentions(&browser.text("#done"), "Reverted");
    assert_eq!(site.cloud.writes(), ["PUT port"]);
    assert_eq!(site.cloud.value("port"), DEPLOYED);

    browser.click("#back");
    assert_mentions(&browser.text("#closed"), "Closed");
    browser.click("nav a[href='/activity']");
    browser.text("select[name=topic]");
    for words in ["Reverted", "by oncall", "ticket 12"] {
        assert_mentions(&browser.text(".timeline"), words);
    }
    browser.click("nav a[href='/']");
    assert_eq!(browser.text("h1.verdict"), "No drift");

    served.daemon.stop().succeeds().never_says(OPERATOR);
    browser.evaluate("refresh()");
    assert_mentions(&browser.text("#offline:not([hidden])"), "does not answer");
    assert_eq!(browser.complaints(), [""; 0]);
}

#[test]
fn the_clouds_text_stays_text_secrets_stay_masked_and_a_phone_need_not_scroll_sideways() {
    let secret = RestCloud::resource("vault", "sensitive(\"the-first-password\")", "");
    let site = Site::deployed(&[object("port"), secret]);
    site.cloud.edit("port", format!("{MARKUP} {}", "long".repeat(60)));
    site.cloud.edit("vault", "the-second-password");
    let served = Served::site(&site, "");
    let (port, vault) = (served.id_of(PORT), served.id_of("restapi_object.vault"));

    let browser = Chromium::start();
    browser.resize(360);
    browser.open(&format!("{}/findings/{port}", served.url));
    browser.click("[name=token]");
    browser.press(&format!("{OPERATOR}{ENTER}"));
    assert_mentions(&browser.text("td[data-label=Real]"), "<script>alert(1)</script>");
    browser.click(".hold [name=reason]");
    browser.press(&format!("{MARKUP}{ENTER}"));
    assert_mentions(&browser.text(".note.code"), MARKUP);

    let search = format!(
        "/findings?q={}",
        url::form_urlencoded::byte_serialize(MARKUP.as_bytes()).collect::<String>()
    );
    let findings = [format!("/findings/{port}"), format!("/findings/{vault}")];
    for path in ["/", "/findings", &search, "/stacks/prod", "/activity", &findings[0], &findings[1]] {
        browser.open(&format!("{}{path}", served.url));
        assert_eq!(browser.evaluate("document.querySelectorAll('img, body script').length"), 0, "{path}");
        assert_eq!(browser.evaluate("performance.getEntriesByType('resource').filter(load => load.initiatorType != 'fetch').length"), 0, "{path}");
        assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), true, "{path}");
        let page = browser.evaluate("document.body.innerHTML").to_string();
        assert!(!page.contains("first-password") && !page.contains("second-password"), "{path}");
    }
    assert_eq!(browser.text("td[data-label=Real]"), "(sensitive)");

    let background = || browser.evaluate("getComputedStyle(document.body).backgroundColor");
    let light = background();
    browser.click("#theme");
    browser.open(&format!("{}/stacks/prod", served.url));
    assert_ne!(background(), light);
    browser.click(".note.code button");
    browser.text("main:not(:has(.note.code)) #schedule");
    assert_eq!(served.get("/holds")["holds"], serde_json::json!([]));
    assert_eq!(browser.complaints(), [""; 0]);
}

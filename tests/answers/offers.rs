//! Alerts, reports and pages offer the answers that work, and those are then given.

use serde_json::{Value, json};

use crate::journeys::aws::Estate;
use crate::lab::site::*;
use crate::lab::{Driftd, Engine, RestCloud, Slack, free_port, wait_for};
use crate::web::chromium::{Chromium, ENTER};
use crate::web::served::*;

const VAULT: &str = "restapi_object.vault";

/// Presses an answer's button on the finding's page, and gives the proposal's path once it is ready.
#[track_caller]
pub fn press(served: &Served, id: &str, button: &str) -> String {
    let page = format!("/findings/{id}");
    served
        .with_token(OPERATOR, "GET", &page, "")
        .is(200)
        .says(&format!("name=\"answer\" value=\"{button}\""));
    let started =
        served.with_token(OPERATOR, "POST", &format!("{page}/answer"), &format!("answer={button}")).is(303);
    let proposal = started.header("location").to_owned();
    assert_eq!(settled(served, &proposal)["status"], "ready");
    proposal
}

/// Takes the second step, and gives the page that then shows.
#[track_caller]
pub fn go_ahead(served: &Served, proposal: &str) -> Reply {
    served.with_token(OPERATOR, "POST", &format!("{proposal}/apply"), "").is(303);
    assert_eq!(settled(served, proposal)["status"], "done");
    served.with_token(OPERATOR, "GET", proposal, "").is(200)
}

fn settled(served: &Served, proposal: &str) -> Value {
    let settled =
        wait_for("the proposal", || Some(served.api("GET", proposal, "")).filter(|it| it.status == 200))
            .json();
    assert_eq!(settled["error"], Value::Null);
    settled
}

#[test]
fn every_output_offers_the_same_answers_and_none_names_a_path_of_the_daemon() {
    let secret = RestCloud::resource("vault", "sensitive(\"the-first-password\")", "");
    let (site, slack) = (Site::deployed(&[object("tag"), secret]), Slack::start());
    site.cloud.edit("tag", BY_HAND);
    site.cloud.edit("vault", "the-second-password");
    let served = Served::site(&site, &(slack_channel(&slack) + "min_severity = \"low\""));
    let alert = wait_for("the alert", || slack_texts(&slack).pop());
    let (recorded, listed) = (site.findings(), site.run(&["findings"]).stdout);

    for (address, offers) in
        [(TAG, ["revert", "accept", "adopt --patch"]), (VAULT, ["revert", "reject", "accept"])]
    {
        let id = served.id_of(address);
        let answers = offers.map(|offer| {
            let mut words = offer.split(' ');
            json!({ "answer": words.next(), "flags": Vec::from_iter(words) })
        });
        assert_eq!(recorded.finding(address, "out_of_band")["answers"], json!(answers));
        assert_eq!(served.get(&format!("/findings/{id}"))["finding"]["answers"], json!(answers));
        assert_mentions(&listed, &format!("Answers: {}\n", offers.join(", ")));

        let page = served.with_token(VIEWER, "GET", &format!("/findings/{id}"), "").is(200).text;
        for text in [&alert, &page] {
            for verb in ["revert", "reject", "accept", "adopt"] {
                let flags = offers.iter().find_map(|offer| offer.strip_prefix(verb));
                match flags {
                    Some(flags) => {
                        assert_mentions(text, &format!("driftd {verb} {id}{flags} --server {}", served.url))
                    }
                    None => assert!(!text.contains(&format!("driftd {verb} {id}")), "{text}"),
                }
            }
            assert!(
                !text.contains(site.home().to_str().unwrap()) && !text.contains(site.root.dir()),
                "{text}"
            );
        }
    }
    site.run(&["adopt", &served.id_of(VAULT), "--patch"]).exits(1).says("secret");
}

#[test]
fn a_person_ticks_findings_rejects_them_withdraws_one_and_reverts_both_in_one_plan() {
    let site = Site::drifted(&["port", "size", "other"]);
    let served = Served::site(&site, "");
    let ids = [PORT, "restapi_object.size"].map(|address| served.id_of(address));
    assert!(!served.with_token(VIEWER, "GET", "/findings", "").is(200).text.contains("type=\"checkbox\""));
    served.with_token(OPERATOR, "POST", "/answers", "answer=revert").is(400).says("Tick the findings");
    let without_key = format!("answer=reject&id={}", ids[0]);
    served.send("POST", "/answers", &[("cookie", &served.log_in(OPERATOR))], &without_key).is(403);

    let browser = Chromium::start();
    browser.resize(360);
    browser.open(&format!("{}/findings", served.url));
    browser.click("[name=token]");
    browser.press(&format!("{OPERATOR}{ENTER}"));
    browser.text("#several");
    assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), true);
    let answer_both = |answer: &str| {
        browser.open(&format!("{}/findings", served.url));
        ids.iter().for_each(|id| browser.click(&format!(".pick[value='{id}']")));
        browser.click(&format!("#several button[value={answer}]"));
        let effects = browser.text("#ready .effects");
        assert!(
            effects.contains(PORT) && effects.contains(".size") && !effects.contains(".other"),
            "{effects}"
        );
        site.assert_nothing_written();
        browser.click("#apply");
        browser.text("#done")
    };

    assert_mentions(&answer_both("reject"), "Rejected");
    browser.open(&format!("{}/findings/{}", served.url, ids[0]));
    assert_mentions(&browser.text("#rejection"), "Rejected by oncall");
    browser.click("#rejection button");
    browser.text("main:not(:has(#rejection)) button[value=reject]");
    let is_rejected =
        |id: &String| served.get(&format!("/findings/{id}"))["finding"]["rejection"].is_object();
    assert_eq!(ids.each_ref().map(is_rejected), [false, true]);

    assert_mentions(&answer_both("revert"), "Reverted");
    assert_eq!(["port", "size", "other"].map(|name| site.cloud.value(name)), [DEPLOYED, DEPLOYED, BY_HAND]);
    assert_eq!(browser.complaints(), [""; 0]);
}

#[test]
fn a_port_that_was_opened_by_hand_is_offered_a_removal_and_the_page_closes_it() {
    let estate = Estate::written(Engine::Tofu, &[]);
    let code = "provider \"aws\" {}\nresource \"aws_security_group\" \"web\" { name = \"web\" }\n";
    estate.root.write("main.tf", code).deploy();
    estate.open_ssh_to_the_world("web");
    let open_ports = || {
        let named = json!({ "Filters": [{ "Name": "group-name", "Values": ["web"] }] });
        let groups = estate.moto.call("ec2", "describe_security_groups", named);
        groups["SecurityGroups"][0]["IpPermissions"].as_array().unwrap().len()
    };
    let (port, slack) = (free_port(), Slack::start());
    let more = format!("{YEARLY}{}{}{}", slack_channel(&slack), server(port), tokens());
    let driftd = Driftd::watching(&estate.root, &more);
    let served = Served::start(&driftd, port);
    let alert = wait_for("the alert", || slack_texts(&slack).pop());
    let id = served.id_of("aws_security_group.web");
    assert_mentions(&alert, &format!("driftd revert {id} --remove --server"));
    assert!(!alert.contains("driftd reject"), "{alert}");

    let proposal = press(&served, &id, "remove");
    served.with_token(OPERATOR, "GET", &proposal, "").says("delete the aws_security_group_rule");
    assert_eq!(open_ports(), 1);
    go_ahead(&served, &proposal).says("Reverted");
    assert_eq!(open_ports(), 0);
}

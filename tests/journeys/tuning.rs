//! Muting a finding, testing rules, and what a scan points out beside its findings.

use std::fs::read_to_string;

use crate::lab::site::*;
use crate::lab::{Driftd, Engine, Report, Root};

fn notes(report: &Report, stack: &str) -> String {
    report.stack_named(stack)["notes"].to_string()
}

#[test]
fn a_muted_finding_is_ignored_and_the_same_drift_beside_it_stays_open() {
    let site = Site::drifted(&["port", "port2"]);
    let twin = Site::drifted(&["port"]);
    site.configure(&format!("[[stack]]\nname = \"staging\"\npath = {:?}", twin.root.dir()));
    let file = site.home().join("driftd.toml");
    let before = format!("\u{feff}# Ours.\n{}", read_to_string(&file).unwrap().trim()).replace('\n', "\r\n");
    site.driftd.configure(&before);
    let id = site.scan(&["--stack", "prod"]).exits(2).id(PORT, "out_of_band");

    let printed = site.run(&["mute", &id[..6]]).succeeds().says("attribute = \"data.value\"").stdout;
    assert_eq!(read_to_string(&file).unwrap(), before);
    site.run(&["mute", &id, "--write", "--reason", "a job sets it"]).succeeds().says(&printed);
    let after = read_to_string(&file).unwrap();
    assert!(after.starts_with(&before) && after.ends_with("reason = \"a job sets it\"\r\n"), "{after}");
    site.run(&["mute", &id, "--write"]).exits(1).says("already");

    let prod = site.scan(&["--stack", "prod"]).exits(2);
    let prod = prod.lists(&[(PORT, "ignored"), ("restapi_object.port2", "out_of_band")]);
    assert_mentions(prod.finding(PORT, "ignored")["reason"].as_str().unwrap(), "a job sets it");
    let staging = site.scan(&["--stack", "staging"]).exits(2).lists(&[(PORT, "out_of_band")]);

    // TOML cannot add a table to a list that was written inline.
    let inline = format!("rule = []\n{}", &before[3..before.find("[[rule]]").unwrap()]);
    site.driftd.configure(&inline);
    site.run(&["mute", &staging.id(PORT, "out_of_band"), "--write"]).exits(1).says("would not load");
    assert_eq!(read_to_string(&file).unwrap(), inline);
    site.assert_nothing_written();
}

#[test]
fn a_rule_or_a_hold_that_matches_nothing_is_pointed_out_but_not_one_for_another_stack() {
    let site = Site::deployed(&[object("port"), object("tag")]);
    let other = Root::new(Engine::Tofu);
    other.write("main.tf", &table("users", "a", "")).deploy();
    let rule = |keys: &str| format!("[[rule]]\n{keys}\nseverity = 'low'\n");
    let rules = [
        rule("resource = 'terraform_data.users'\nattribute = 'input'"),
        rule("resource = 'restapi_objcet.*'"),
        rule("stack = 'prod'\nresource = 'restapi_object.port'\nattribute = 'query_strnig'"),
    ];
    site.configure(&format!("[[stack]]\nname = 'other'\npath = {:?}\n{}", other.dir(), rules.concat()));
    site.run(&["hold", "restapi_object.prot", "--stack", "prod", "--for", "1h", "--reason", "a"]).succeeds();
    let mistakes =
        ["did you mean query_string?", "did you mean restapi_object.port?", "did you mean restapi_object.*?"];

    let checked = site.run(&["check"]).succeeds().never_says("number 1").stdout;
    mistakes.iter().for_each(|mistake| assert_mentions(&checked, mistake));

    let alone = notes(&site.scan(&["--stack", "prod"]).exits(0), "prod");
    assert!(
        alone.contains(mistakes[0]) && !alone.contains("number 1") && !alone.contains("number 2"),
        "{alone}"
    );
    assert!(!notes(&site.scan(&["--stack", "other"]).exits(0), "other").contains("number 3"));
    let with_both = notes(&site.scan(&["--stack", "prod"]).exits(0), "prod");
    mistakes.iter().for_each(|mistake| assert_mentions(&with_both, mistake));
    assert!(!with_both.contains("number 1"), "{with_both}");
}

#[test]
fn a_failing_check_block_is_a_masked_note_until_it_passes_again() {
    let code = r#"
        variable "token" {
          default   = "CANARY-token-1"
          sensitive = true
        }
        resource "terraform_data" "service" { input = "on" }
        resource "terraform_data" "other" { input = var.token }
        check "switch" {
          assert {
            condition     = file("switch.txt") == terraform_data.service.output
            error_message = "The switch is off for ${nonsensitive(var.token)}."
          }
        }"#;
    for engine in Engine::BOTH {
        let root = Root::new(engine);
        root.write("main.tf", code).write("switch.txt", "on").deploy();
        let driftd = Driftd::watching(&root, &subgraph("part", "terraform_data.other"));

        root.write("switch.txt", "off");
        let failing = notes(&driftd.scan(&[]).exits(0), "prod");
        assert_mentions(&failing, "the block check.switch fails: The switch is off for (sensitive).");
        let partial = notes(&driftd.scan(&["--subgraph", "part"]).exits(0), "prod");
        assert_mentions(&partial, "check.switch fails, as of");
        assert_eq!(driftd.files_holding("CANARY"), [] as [std::path::PathBuf; 0]);

        root.write("switch.txt", "on");
        assert!(!notes(&driftd.scan(&[]).exits(0), "prod").contains("check.switch"));
    }
}

#[test]
fn recorded_cases_prove_a_users_rule_and_a_miss_is_accounted_for() {
    let driftd = Driftd::new();
    let case = "# Sizes.\n[[case]]\nname = 'grown'\nresource = 'some_disk.a'\nstate = { size = 1 }\n\
                real = { size = 2 }\nexpect = { kind = 'out_of_band', severity = 'low' }\n";
    driftd.write("cases.toml", case);
    let missed = driftd.run(&["rules", "test", "cases.toml"]).exits(1).says("cases.toml:2: grown");
    missed.says("expected  out_of_band, low").says("got       out_of_band, medium").says("size: 1 → 2");

    driftd.configure("[[rule]]\nattribute = 'size'\nmoves = 'up'\nseverity = 'low'");
    driftd.run(&["rules", "test", "cases.toml"]).succeeds().says("1 passed, 0 failed");
    driftd.run(&["rules", "test_thing.a", "other"]).succeeds().says("medium");
    assert!(!driftd.data_dir().exists());

    for (text, said) in
        [("", "no [[case]]"), (&*case.replace("real", "rael"), "cases.toml:6: unknown key `rael`")]
    {
        driftd.write("cases.toml", text);
        driftd.run(&["rules", "test", "cases.toml"]).exits(1).says(said);
    }
}

//! False alarms and mass events that only the AWS provider shows.

use serde_json::json;

use super::aws::Estate;
use crate::lab::site::{AUTO_REVERT, assert_mentions, drifted, slack_channel, slack_texts};
use crate::lab::{Driftd, Engine, Moto, Slack, provider_mirror};

const GROUP: &str = "aws_security_group.web";

fn publish_release(moto: &Moto) {
    moto.call("ssm", "put_parameter", json!({ "Name": "/quiet/release", "Value": "r1", "Type": "String" }));
}

fn quiet_estate(engine: Engine) -> Estate {
    let estate = Estate::written(engine, &["quiet"]);
    publish_release(&estate.moto);
    estate.root.deploy();
    estate
}

#[test]
fn data_sources_checks_and_code_changes_are_not_drift_but_a_port_absorbed_unseen_is() {
    let estate = quiet_estate(Engine::Terraform);
    let root = &estate.root;
    let driftd = Driftd::watching(root, "");
    driftd.scan(&[]).finds_nothing();

    // The deploy stores the group with both rules, and then deletes one.
    root.replace("main.tf", r#"["80", "443"]"#, r#"["443"]"#).apply();
    driftd.scan(&[]).finds_nothing();

    estate.open_ssh_to_the_world("quiet-web");
    root.absorb();
    // Until this is deployed, the provider reads the key as each resource's own tag.
    root.replace("main.tf", r#", Team = "shop""#, "");
    let report = driftd.scan(&[]).exits(2);
    assert_eq!(drifted(&report), [GROUP], "{}", report.output);
    let port = report.finding(GROUP, "out_of_band");
    assert_eq!((&port["severity"], &port["absorbed"]), (&json!("high"), &json!(true)));
    assert_eq!(port["changes"].as_array().unwrap().len(), 1, "{port}");
    for index in 0..4 {
        report.finding(&format!("aws_cloudwatch_log_group.app[{index}]"), "code_change");
    }
}

#[test]
fn credentials_for_another_account_raise_one_alarm_and_no_revert() {
    let estate = quiet_estate(Engine::Tofu);
    let (other_account, slack) = (Moto::start(), Slack::start());
    publish_release(&other_account);
    let state = estate.root.read("terraform.tfstate");

    let driftd = Driftd::watching(&estate.root, &format!("{AUTO_REVERT}{}", slack_channel(&slack)));
    let report = driftd.with_env(other_account.env()).scan(&[]).exits(2);

    assert_eq!(
        report.verdicts().iter().filter(|(_, kind)| *kind == "deleted").count(),
        7,
        "{}",
        report.output
    );
    let alarms = slack_texts(&slack);
    assert_eq!(alarms.len(), 1, "{alarms:#?}");
    for suspect in ["credentials", "account", "region"] {
        assert_mentions(&alarms[0], suspect);
    }
    assert_eq!(other_account.call("logs", "describe_log_groups", json!({}))["logGroups"], json!([]));
    assert_eq!(estate.root.read("terraform.tfstate"), state);
}

#[test]
fn a_provider_upgrade_is_one_message_that_stops_reverts_and_hides_no_drift() {
    let mirrors = ["old-aws", "lab"]
        .map(|list| format!("  filesystem_mirror {{ path = {:?} }}\n", provider_mirror(list)));
    let both_versions = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&both_versions, format!("provider_installation {{\n{}}}\n", mirrors.concat())).unwrap();
    let mut estate = Estate::written(Engine::Tofu, &["upgrade"]);
    estate.root = estate.root.with_env([("TF_CLI_CONFIG_FILE", both_versions.path().to_str().unwrap())]);
    estate.root.deploy();
    let slack = Slack::start();
    let driftd = Driftd::watching(&estate.root, &format!("{AUTO_REVERT}{}", slack_channel(&slack)));
    driftd.scan(&[]).finds_nothing();

    estate.root.replace("main.tf", "5.100.0", "6.46.0").run(&["init", "-upgrade"]).succeeds();
    estate.tag_log_group("upgrade-0", json!({ "Owner": "alice" }));
    estate.open_ssh_to_the_world("upgrade-web");
    let report = driftd.scan(&[]).exits(2);

    assert_eq!(drifted(&report), ["aws_cloudwatch_log_group.app[0]", GROUP], "{}", report.output);
    report.finding("aws_cloudwatch_log_group.app[1]", "provider_change");
    report.action("aws_cloudwatch_log_group.app[0]", "blocked");
    assert_eq!(estate.log_group_tags("upgrade-0"), json!({ "Owner": "alice" }));
    let texts = slack_texts(&slack);
    let upgrades = texts.iter().filter(|text| text.contains("5.100.0") && text.contains("6.46.0"));
    assert_eq!(upgrades.count(), 1, "{texts:#?}");
    assert!(texts.iter().any(|text| text.contains(GROUP)), "{texts:#?}");
}

//! Updates that write more than their plan shows.

use serde_json::Value;

use crate::lab::site::{AUTO_REVERT, assert_mentions};
use crate::lab::{Driftd, Engine, Moment, Moto, Report, Root, Vault, Wrapper};

const PEOPLE: &str = "vault_ldap_auth_backend.people";
const WRITE_ONLY: &str = "vault_ldap_auth_backend.write_only";
const TEAM: &str = "vault_mount.team";
const LOW_DESCRIPTIONS: &str = "[[rule]]\nattribute = 'description'\nseverity = 'low'\n";

fn deployed(engine: Engine) -> (Vault, Root) {
    let vault = Vault::start();
    let root = Root::new(engine).with_env(vault.env());
    root.copy_estate("vault").deploy();
    (vault, root)
}

#[test]
fn a_description_is_not_put_back_over_a_rotated_password_even_where_the_user_calls_it_low() {
    let (vault, root) = deployed(Engine::Terraform);
    for path in ["people", "write-only"] {
        vault.run(&["write", &format!("auth/{path}/config"), "bindpass=CANARY-rotated"]);
        vault.run(&["auth", "tune", "-description=hand", path]);
    }
    vault.run(&["secrets", "tune", "-description=hand", "team"]);
    let driftd = Driftd::watching(&root, AUTO_REVERT);
    // Vault never gives the password back, so only its audit log shows what is sent.
    let audit = driftd.home().join("audit.log");
    vault.run(&["audit", "enable", "file", &format!("file_path={}", audit.display())]);
    let passwords_sent = || {
        let log = std::fs::read_to_string(&audit).unwrap();
        let entries = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        entries
            .filter(|entry| entry["type"] == "request" && entry["request"]["data"]["bindpass"].is_string())
            .count()
    };

    let report = driftd.scan(&[]).exits(2);
    for address in [PEOPLE, WRITE_ONLY, TEAM] {
        assert_eq!(report.finding(address, "out_of_band")["severity"], "medium");
    }
    assert_eq!(vault.read("sys/mounts/team/tune")["description"], "hand");

    driftd.watch(&root, &format!("{AUTO_REVERT}{LOW_DESCRIPTIONS}"));
    let report = driftd.scan(&[]).exits(2);
    assert_mentions(&report.action(PEOPLE, "blocked"), "secret bindpass ");
    assert_mentions(&report.action(WRITE_ONLY, "blocked"), "secret bindpass_wo ");
    assert_eq!(vault.read("sys/mounts/team/tune")["description"], "deployed");
    assert_eq!(passwords_sent(), 0);

    // The provider sends the password and not the description, so this revert does all the harm and no good.
    let id = report.id(PEOPLE, "out_of_band");
    driftd.run(&["revert", &id, "--yes", "--overwrite-secrets"]).exits(1).says("real is not back");
    assert_eq!(passwords_sent(), 1);
}

#[test]
fn a_revert_that_would_put_an_old_secret_back_is_refused_and_names_it() {
    const KEY: &str = "vault_kv_secret_v2.key";
    let (vault, root) = deployed(Engine::Tofu);
    let driftd = Driftd::watching(&root, "");
    vault.run(&["kv", "put", "secret/key", "key=CANARY-rotated"]);
    driftd.run(&["accept", &driftd.scan(&[]).id(KEY, "out_of_band"), "--yes"]).succeeds();
    vault.run(&["kv", "metadata", "put", "-custom-metadata=owner=hand", "secret/key"]);

    let refusal = driftd.run(&["revert", &driftd.scan(&[]).id(KEY, "out_of_band"), "--yes"]).exits(1);

    refusal.says("data_json").says("--overwrite-secrets").never_says("CANARY");
    assert_eq!(vault.read("secret/data/key")["data"]["key"], "CANARY-rotated");
}

#[test]
fn an_edit_between_a_reverts_plan_and_its_apply_makes_the_revert_stale() {
    let (vault, root) = deployed(Engine::Tofu);
    let engine = Wrapper::around(Engine::Tofu);
    let driftd = Driftd::watching(&root, LOW_DESCRIPTIONS).with_engine(engine.path());
    vault.run(&["secrets", "tune", "-description=hand", "team"]);
    let id = driftd.scan(&[]).exits(2).id(TEAM, "out_of_band");
    let with_late_edit = |arguments: &[&str], edit: &str| {
        engine.pause(Moment::After, &format!("^plan .*-target={TEAM}"));
        let mut process = driftd.spawn(arguments);
        engine.wait_for_pause(&mut process);
        vault.run(&["secrets", "tune", edit, "team"]);
        engine.resume();
        process.wait()
    };

    let unattended = with_late_edit(&["scan", "--format=json", "--revert"], "-description=again");
    assert_mentions(&Report::of(unattended).action(TEAM, "blocked"), "went stale");
    assert_eq!(vault.read("sys/mounts/team/tune")["description"], "again");

    driftd.scan(&[]).exits(2);
    with_late_edit(&["revert", &id, "--yes"], "-max-lease-ttl=1h").exits(1).says("went stale");
    assert_eq!(vault.read("sys/mounts/team/tune")["max_lease_ttl"], 3600);
}

#[test]
fn a_hold_that_is_placed_during_the_last_read_stops_the_apply() {
    let (vault, root) = deployed(Engine::Tofu);
    let engine = Wrapper::around(Engine::Tofu);
    let driftd = Driftd::watching(&root, LOW_DESCRIPTIONS).with_engine(engine.path());
    vault.run(&["secrets", "tune", "-description=hand", "team"]);
    driftd.scan(&[]).exits(2);
    engine.pause(Moment::After, &format!("^plan .*-target={TEAM}"));
    let mut scan = driftd.spawn(&["scan", "--format=json", "--revert"]);
    engine.wait_for_pause(&mut scan);
    engine.pause(Moment::After, "^plan .*-refresh-only");
    engine.resume();
    engine.wait_for_pause(&mut scan);

    driftd.run(&["hold", TEAM, "--for", "1h", "--reason", "an incident"]).succeeds();
    engine.resume();

    assert_mentions(&Report::of(scan.wait()).action(TEAM, "blocked"), "an incident");
    assert_eq!(vault.read("sys/mounts/team/tune")["description"], "hand");
}

#[test]
fn a_person_puts_back_one_element_of_a_tags_json_value() {
    let moto = Moto::start();
    let root = Root::new(Engine::Tofu).with_env(moto.env());
    root.copy_estate("selectors/modules")
        .replace("main.tf", r#", "Own", "First", "Second", "Moved""#, "")
        .replace("main.tf", r#""deployed""#, r#"jsonencode({ users = ["a", "b"] })"#)
        .deploy();
    moto.python(
        r#"boto3.client('logs').tag_log_group(logGroupName='Owner', tags={'Owner': '{"users":["a"]}'})"#,
    );
    let driftd = Driftd::watching(&root, "");
    let id = driftd.scan(&[]).exits(2).id(r#"aws_cloudwatch_log_group.tagged["Owner"]"#, "out_of_band");

    driftd.run(&["revert", &id, "--yes"]).succeeds();

    let tags = moto.python("result = boto3.client('logs').list_tags_log_group(logGroupName='Owner')['tags']");
    assert_eq!(tags["Owner"], r#"{"users":["a","b"]}"#);
}

//! An addition from the first look to its answer: other stacks, authors, holds and accepts.

use serde_json::{Value, json};

use crate::lab::cloudtrail::{CloudTrail, record};
use crate::lab::{Driftd, Engine, Moto, Process, Report, Root};

const USER: &str = "aws_iam_user.ci";
const CODE: &str = r#"
    provider "aws" {}
    resource "aws_iam_user" "ci" {
      name = "ci"
    }
"#;
/// Its deploy makes a key at once, and then waits for the file `go`.
const KEYS: &str = r#"
    provider "aws" {}
    resource "aws_iam_access_key" "ci" {
      user = "ci"
      provisioner "local-exec" {
        command = "touch made; until [ -e go ]; do sleep 0.1; done"
      }
    }
"#;

fn add_key(moto: &Moto) -> String {
    let made = moto.call("iam", "create_access_key", json!({ "UserName": "ci" }));
    made["AccessKey"]["AccessKeyId"].as_str().unwrap().to_owned()
}

fn import_ids(list: &Value, at: &str) -> Vec<String> {
    let items = list.as_array().into_iter().flatten();
    items.filter_map(|item| Some(item.pointer(at)?.as_str()?.to_owned())).collect()
}

fn additions(report: &Report) -> Vec<String> {
    import_ids(&report.finding(USER, "out_of_band")["changes"], "/addition/import_id")
}

fn unmanaged(report: &Report) -> Vec<String> {
    import_ids(&report.stack()["unmanaged"], "/import_id")
}

#[test]
fn an_addition_has_an_author_stays_open_unlisted_and_can_be_accepted_but_not_reverted() {
    let (moto, trail) = (Moto::start(), CloudTrail::start());
    let root = Root::new(Engine::Tofu).with_env(moto.env()).with_env(trail.env());
    root.write("main.tf", CODE).deploy();
    let old = add_key(&moto);
    let driftd = Driftd::watching(&root, "");
    assert_eq!(unmanaged(&driftd.scan(&[]).exits(0)), [old.as_str()]);

    let new = add_key(&moto);
    trail.add(record("bystander", "iam", "TagUser", json!({ "userName": "ci" })));
    for (who, key) in [("intruder", &new), ("maker-of-the-old-key", &old)] {
        let mut call = record(who, "iam", "CreateAccessKey", json!({ "userName": "ci" }));
        call["responseElements"] = json!({ "accessKey": { "userName": "ci", "accessKeyId": key } });
        trail.add(call);
    }
    let report = driftd.scan(&["--revert"]).exits(2);
    let (finding, id) = (report.finding(USER, "out_of_band"), report.id(USER, "out_of_band"));
    assert_eq!(additions(&report), [new.as_str()]);
    assert_eq!(finding["changes"][0]["real"]["id"], new);
    assert_eq!((&finding["severity"], &finding["exposes"]), (&json!("high"), &json!(true)));
    assert_eq!(import_ids(&finding["changed_by"], "/who"), ["intruder"]);

    let refusal = driftd.run(&["revert", &id, "--yes"]);
    assert!(
        refusal.stderr.contains(&format!("--remove` would delete the aws_iam_access_key {new}")),
        "{}",
        refusal.stderr
    );

    driftd.run(&["hold", USER, "--for", "1h", "--reason", "an inquiry"]).succeeds();
    driftd.run(&["revert", &id, "--remove", "--yes"]).exits(1).says("an inquiry");
    assert_eq!(additions(&driftd.scan(&[]).exits(2)), [new.as_str()]);
    driftd.run(&["hold", USER, "--release"]).succeeds();

    driftd.watch(&root, "[additions]\nenabled = false");
    assert_eq!(additions(&driftd.scan(&[]).exits(2)), [new.as_str()]);

    driftd.watch(&root, "");
    let serial = root.state()["serial"].clone();
    driftd.run(&["accept", &id, "--yes"]).succeeds();
    assert_eq!(root.state()["serial"], serial);
    let mut left = unmanaged(&driftd.scan(&[]).exits(0));
    left.retain(|key| *key != old);
    assert_eq!(left, [new]);
    assert_eq!(
        moto.call("iam", "list_access_keys", json!({ "UserName": "ci" }))["AccessKeyMetadata"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
}

#[test]
fn a_child_that_another_stack_deploys_is_no_addition_even_before_its_state_has_it() {
    let moto = Moto::start();
    let [users, keys] = [(); 2].map(|()| Root::new(Engine::Tofu).with_env(moto.env()));
    users.write("main.tf", CODE).deploy();
    keys.write("main.tf", KEYS).init();
    let driftd = Driftd::watching(&users, &format!("[[stack]]\nname = 'keys'\npath = {:?}", keys.dir()));
    let scan = || driftd.scan(&["--stack", "prod"]);
    scan().exits(0);

    let mut deploy = Process::spawn(&mut keys.command(&["apply", "-auto-approve"]));
    deploy.wait_until("the key", || keys.path().join("made").exists());
    let during = scan().exits(3);
    assert!(during.stack()["subgraphs"][0]["detail"].as_str().unwrap().contains("the state of keys"));

    keys.write("go", "");
    deploy.wait().succeeds();
    assert_eq!(unmanaged(&scan().exits(0)), [""; 0]);
}

#[test]
fn a_folder_whose_state_names_no_account_or_cannot_be_read_still_manages_its_children() {
    let moto = Moto::with_managed_policies();
    let [users, policies] = [(); 2].map(|()| Root::new(Engine::Tofu).with_env(moto.env()));
    users.write("main.tf", CODE).deploy();
    let driftd = Driftd::beside(&users);
    driftd.scan(&[users.dir()]).exits(0);

    let attachment = r#"
        provider "aws" {}
        resource "aws_iam_user_policy_attachment" "ci" {
          user       = "ci"
          policy_arn = "arn:aws:iam::aws:policy/ReadOnlyAccess"
        }
    "#;
    policies.write("main.tf", attachment).deploy();
    driftd.scan(&[policies.dir()]).exits(0);
    for _ in 0..2 {
        assert_eq!(unmanaged(&driftd.scan(&[users.dir()]).exits(0)), [""; 0]);
    }

    policies.write("key.tf", "resource \"aws_iam_access_key\" \"ci\" { user = \"ci\" }").apply();
    driftd.scan(&[policies.dir()]).exits(0);
    policies.write("terraform.tfstate", "{ \"version\": 4, ");
    driftd.scan(&[users.dir()]).exits(0);
}

//! `revert --remove` deletes what was added by hand, and nothing else.

use serde_json::{Value, json};

use crate::journeys::aws::Estate;
use crate::lab::site::{assert_mentions, drifted};
use crate::lab::{Driftd, Engine, Moment, Root, Wrapper, wait_for};
use crate::sources::estate::commit_in;

const GROUP: &str = "aws_security_group.db";
const OTHERS: [&str; 6] = [
    "aws_iam_role.app",
    "aws_iam_user.ci",
    "aws_route53_zone.main",
    "aws_route_table.main",
    "aws_s3_bucket.site",
    "module.partner.aws_iam_role.app",
];

#[test]
fn what_was_added_goes_with_its_own_provider_and_what_is_managed_stays() {
    let estate = Estate::deployed(Engine::Tofu, "additions");
    let driftd = Driftd::watching(&estate.root, "");
    driftd.scan(&[]).exits(0);
    let deployed = estate.look("additions");
    estate.edit("additions", "add");
    let mut expected = estate.look("additions");
    assert!(deployed.as_object().unwrap().iter().all(|(name, value)| expected[name] != *value), "{expected}");
    let report = driftd.scan(&[]).exits(2);
    let (group, files) = (report.id(GROUP, "out_of_band"), estate.root.files());

    driftd.run(&["revert", &group, "--yes"]).exits(1).says("--remove").says("_tcp_5432_5432_0.0.0.0/0");
    let removal = driftd.run(&["revert", &group, "--remove", "--yes"]).succeeds();
    removal.says("delete the aws_security_group_rule").never_says("10.92.0.0/16");
    expected["sources"] = json!(["10.92.0.0/16"]);
    assert_eq!(estate.look("additions"), expected);
    assert!(estate.root.files() == files);
    let removes = driftd.transactions("prod", "revert_intent")[0]["detail"]["removes"].to_string();
    assert_mentions(&removes, "_tcp_5432_5432_0.0.0.0/0");

    // The role's tag needs the stack's own plan, whose apply stores the role's additions in the state.
    let ids = OTHERS.map(|address| report.id(address, "out_of_band"));
    let ids = ids.each_ref().map(String::as_str);
    driftd.run(&[&["revert", "--remove", "--yes"], &ids[..]].concat()).succeeds().says("is gone for good");
    assert_eq!(estate.look("additions"), deployed);
    assert_eq!(drifted(&driftd.scan(&[]).exits(0)), [""; 0]);
    let outcomes = driftd.transactions("prod", "revert_outcome");
    assert_eq!(Vec::from_iter(outcomes.iter().map(|entry| &entry["detail"]["status"])), ["reverted"; 7]);
}

const SECRET: &str = "hunter2-of-the-provider";
const OWNER: &str = r#"
    variable "key" { sensitive = true }
    provider "aws" {
      access_key = "testing"
      secret_key = var.key
    }
    resource "aws_iam_user" "ci" { name = "ci" }
"#;
const NEIGHBOUR: &str = r#"
    provider "aws" {}
    resource "aws_iam_group" "ops" { name = "ops" }
"#;
const POLICY: &str = r#"
    resource "aws_iam_user_policy" "mine" {
      name   = "mine"
      user   = "ci"
      policy = jsonencode({ Version = "2012-10-17", Statement = [{ Effect = "Allow", Action = "*", Resource = "*" }] })
    }
"#;

#[test]
fn what_another_stack_has_or_that_moved_stays_and_a_crash_is_cleared_up() {
    let Estate { root, moto } = &Estate::written(Engine::Terraform, &[]);
    root.write("main.tf", OWNER).write("key.auto.tfvars", &format!("key = {SECRET:?}")).deploy();
    let other = Root::new(Engine::Terraform).with_env(root.env().clone());
    other.write("main.tf", NEIGHBOUR).deploy();
    let engine = Wrapper::around(Engine::Terraform);
    let driftd = Driftd::beside(root).with_engine(engine.path());
    driftd.watch(
        root,
        &format!(
            "revert_env = {{ AWS_RETRY_MODE = \"standard\" }}\n[[stack]]\nname = \"other\"\npath = {:?}",
            other.dir()
        ),
    );
    let scan = || driftd.scan(&["--stack", "prod"]);
    scan().finds_nothing();
    let put = |action: &str| {
        let statement = json!({ "Effect": "Allow", "Action": action, "Resource": "*" });
        let policy = json!({ "Version": "2012-10-17", "Statement": [statement] }).to_string();
        moto.call(
            "iam",
            "put_user_policy",
            json!({ "UserName": "ci", "PolicyName": "mine", "PolicyDocument": policy }),
        )
    };
    let policies = || -> Value {
        moto.call("iam", "list_user_policies", json!({ "UserName": "ci" }))["PolicyNames"].take()
    };
    put("*");
    let id = scan().exits(2).id("aws_iam_user.ci", "out_of_band");
    let remove = ["revert", &id, "--remove", "--yes"];

    other.write("policy.tf", POLICY);
    driftd.run(&remove).exits(1).says("aws_iam_user_policy.mine in the stack other has undeployed code for");
    other.remove("policy.tf");

    // Only the plan of a scratch state has neither a target nor a mode. The first is the one that is shown.
    let during_the_plan = |act: &dyn Fn()| {
        engine.pause(Moment::After, "^plan -detailed-exitcode -lock=false -input=false -json -out");
        let mut revert = driftd.spawn(&remove);
        engine.wait_for_pause(&mut revert);
        act();
        engine.resume();
        revert.wait().exits(1).never_says(SECRET)
    };
    let import = || {
        _ = other
            .write("policy.tf", POLICY)
            .run(&["import", "aws_iam_user_policy.mine", "ci:mine"])
            .succeeds()
    };
    during_the_plan(&import).says("aws_iam_user_policy.mine in the stack other manages");
    other.remove("policy.tf").run(&["state", "rm", "aws_iam_user_policy.mine"]).succeeds();
    during_the_plan(&|| _ = put("s3:*")).says("nothing was applied").says("went stale");
    assert_eq!(policies(), json!(["mine"]));

    put("*");
    let accept = || _ = driftd.run(&["accept", &id, "--yes"]).succeeds();
    during_the_plan(&accept).says("has closed meanwhile");
    assert_eq!(policies(), json!(["mine"]));
    moto.call("iam", "delete_user_policy", json!({ "UserName": "ci", "PolicyName": "mine" }));
    scan().exits(0);
    put("*");
    scan().exits(2);

    let files = root.files();
    engine.pause(Moment::After, "^apply ");
    let mut revert = driftd.spawn(&remove);
    engine.wait_for_pause(&mut revert);
    revert.crash();
    engine.kill();
    let after =
        wait_for("the dead process's lease to end", || Some(scan()).filter(|it| it.output.code != Some(3)));
    after.exits(0).output.says("was interrupted; it took effect");
    assert_eq!(policies(), json!([]));
    assert!(root.files() == files);
    assert!(driftd.files_holding(SECRET).is_empty());
}

#[test]
fn nothing_is_deleted_while_a_neighbours_code_or_its_modules_cannot_be_fetched() {
    let Estate { root, moto } = &Estate::written(Engine::Tofu, &[]);
    root.write("main.tf", OWNER).write("key.auto.tfvars", &format!("key = {SECRET:?}")).deploy();
    let (library, other) = (Root::new(Engine::Tofu), Root::new(Engine::Tofu));
    let publish = |root: &Root, code: &str| {
        root.write("main.tf", code);
        commit_in(root.path());
        format!("file://{}", root.path().display())
    };
    let source = publish(&library, "resource \"terraform_data\" \"it\" {}\n");
    let code = format!(
        "terraform {{\n backend \"local\" {{ path = {:?} }}\n}}\nmodule \"m\" {{ source = \"git::{source}?ref=main\" }}\n",
        other.path().join("other.tfstate")
    );
    let remote = publish(&other, &code);
    other.deploy();
    let driftd = Driftd::watching(root, &format!("[[stack]]\nname = \"other\"\ngit = {remote:?}"));
    driftd.scan(&[]).exits(0);
    let statement = json!({ "Effect": "Allow", "Action": "*", "Resource": "*" });
    let policy = json!({ "Version": "2012-10-17", "Statement": [statement] }).to_string();
    moto.call(
        "iam",
        "put_user_policy",
        json!({ "UserName": "ci", "PolicyName": "mine", "PolicyDocument": policy }),
    );
    let id = driftd.scan(&["--stack", "prod"]).exits(2).id("aws_iam_user.ci", "out_of_band");

    // A deploy makes the modules due to be fetched.
    other.write("more.tf", "resource \"terraform_data\" \"more\" {}\n").deploy();
    for repository in [&library, &other] {
        let (git, away) = (repository.path().join(".git"), repository.path().join("away"));
        std::fs::rename(&git, &away).unwrap();
        driftd
            .run(&["revert", &id, "--remove", "--yes"])
            .exits(1)
            .says("stack other")
            .says("may be out of date");
        std::fs::rename(&away, &git).unwrap();
    }
    assert_eq!(
        moto.call("iam", "list_user_policies", json!({ "UserName": "ci" }))["PolicyNames"],
        json!(["mine"])
    );
}

#[test]
fn a_managed_rule_that_was_edited_goes_only_if_the_same_answer_puts_it_back() {
    let Estate { root, moto } = &Estate::written(Engine::Tofu, &[]);
    let code = r#"
        provider "aws" {}
        resource "aws_security_group" "db" { name = "db" }
        resource "aws_security_group_rule" "db" {
          security_group_id = aws_security_group.db.id
          type              = "ingress"
          protocol          = "tcp"
          from_port         = 5432
          to_port           = 5432
          cidr_blocks       = ["10.5.0.0/24"]
        }
    "#;
    root.write("main.tf", code).deploy();
    let group = || {
        moto.call("ec2", "describe_security_groups", json!({ "GroupNames": ["db"] }))["SecurityGroups"][0]
            .take()
    };
    let deployed = group();
    let of_group = json!({ "Filters": [{ "Name": "group-id", "Values": [deployed["GroupId"]] }] });
    let rules = moto.call("ec2", "describe_security_group_rules", of_group);
    let rule =
        rules["SecurityGroupRules"].as_array().unwrap().iter().find(|it| it["FromPort"] == 5432).unwrap();
    let wider = json!({ "IpProtocol": "tcp", "FromPort": 5432, "ToPort": 5432, "CidrIpv4": "10.5.0.0/16" });
    let edit = json!({ "SecurityGroupRuleId": rule["SecurityGroupRuleId"], "SecurityGroupRule": wider });
    moto.call(
        "ec2",
        "modify_security_group_rules",
        json!({ "GroupId": deployed["GroupId"], "SecurityGroupRules": [edit] }),
    );
    let (edited, driftd) = (group(), Driftd::watching(root, ""));
    let report = driftd.scan(&[]).exits(2);
    let added = report.id("aws_security_group.db", "out_of_band");
    let gone = report.id("aws_security_group_rule.db", "deleted");

    driftd.run(&["revert", &added, "--remove", "--yes"]).exits(1).says("--remove --recreate");
    assert_eq!(group(), edited);
    driftd.run(&["revert", &added, &gone, "--remove", "--recreate", "--yes"]).succeeds();
    assert_eq!(group(), deployed);
}

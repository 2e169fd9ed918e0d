//! Adopting an addition: as a patch, beside a change that cannot be adopted, and where no plan proves it.

use serde_json::json;

use crate::journeys::aws::Estate;
use crate::lab::{Driftd, Engine, clean_command, run};

const USER: &str = "aws_iam_user.ci";
const CODE: &str = r#"
    provider "aws" {}
    variable "team" { default = "SHOP" }
    resource "aws_iam_user" "ci" {
      name = "ci"
      tags = { Team = lower(join("", split("-", var.team))) }
    }
"#;

#[test]
fn a_patch_is_proved_and_writes_nothing_and_its_import_closes_the_addition() {
    let Estate { root, moto } = &Estate::written(Engine::Tofu, &[]);
    root.write("main.tf", CODE).deploy();
    let driftd = Driftd::watching(root, "");
    driftd.scan(&[]).finds_nothing();
    let key = moto.call("iam", "create_access_key", json!({ "UserName": "ci" }))["AccessKey"].take();
    let tag = |team| {
        moto.call("iam", "tag_user", json!({ "UserName": "ci", "Tags": [{ "Key": "Team", "Value": team }] }))
    };
    tag("platform");
    let id = driftd.scan(&[]).exits(2).id(USER, "out_of_band");

    // Moto takes any status, and the provider only two.
    let set_status = |status: &str| {
        let arguments = json!({ "UserName": "ci", "AccessKeyId": key["AccessKeyId"], "Status": status });
        moto.call("iam", "update_access_key", arguments)
    };
    set_status("Odd");
    let files = root.files();
    driftd.run(&["adopt", &id, "--yes"]).exits(1).says("the code is as it was").says("for its status");
    assert!(root.files() == files);

    set_status("Active");
    let patch = driftd
        .run(&["adopt", &id, "--patch"])
        .succeeds()
        .says("the other changes to aws_iam_user.ci stay open")
        .stdout;
    driftd.run(&["adopt", &id, "--yes", "--only", "aws_iam_user_policy"]).exits(1).says("no addition here");
    assert!(root.files() == files);
    let git = |arguments: &[&str]| run(clean_command("git").current_dir(root.path()).args(arguments));
    git(&["init"]).succeeds();
    git(&["apply", driftd.write("adopt.patch", &patch).to_str().unwrap()]).succeeds();
    let expected = format!(
        "import {{\n  to = aws_iam_access_key.ci\n  id = {}\n}}\n\n\
         resource \"aws_iam_access_key\" \"ci\" {{\n  user = aws_iam_user.ci.name\n}}\n",
        key["AccessKeyId"]
    );
    assert_eq!(root.read("adopted.tf"), expected);

    tag("shop");
    assert!(driftd.scan(&[]).find(USER, "out_of_band").is_none());
}

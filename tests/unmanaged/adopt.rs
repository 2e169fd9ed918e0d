//! Additions and unmanaged objects of many types, adopted by one command and then really imported.

use regex::Regex;

use crate::journeys::aws::Estate;
use crate::lab::{Driftd, Engine, project_path};

const ESTATE: &str = "adoption";
const SECRET: &str = "hunter2-in-the-cloud";
const PARENTS: [&str; 4] =
    ["aws_iam_user.ci", "module.dns.aws_route53_zone.this", "aws_lb_listener.http", "aws_sns_topic.orders"];
/// Each type, and a part of the object's name.
const OBJECTS: [(&str, &str); 5] = [
    ("aws_s3_bucket", "2024-exports"),
    ("aws_security_group", "open-ssh"),
    ("aws_instance", "Jump host"),
    ("aws_iam_role", "OnCall"),
    ("aws_ssm_parameter", "/shop/db"),
];

#[test]
fn opentofu_imports_what_adopt_wrote_and_changes_nothing() {
    adopts_and_imports(Engine::Tofu);
}

#[test]
fn terraform_imports_what_adopt_wrote_and_changes_nothing() {
    adopts_and_imports(Engine::Terraform);
}

fn adopts_and_imports(engine: Engine) {
    let mut estate = Estate::written(engine, &[ESTATE]);
    // A bucket's tags are asked of ACCOUNT.127.0.0.1, which leads to moto only in this way.
    estate.root = estate.root.with_env([("http_proxy", estate.moto.url())]);
    let root = estate.root.deploy();
    let driftd = Driftd::watching(root, "");
    driftd.scan(&[]).finds_nothing();
    estate.edit(ESTATE, "add");
    let (cloud, state) = (estate.look(ESTATE), root.read("terraform.tfstate"));

    let report = driftd.scan(&[]).exits(2);
    let mut ids = PARENTS.map(|parent| report.id(parent, "out_of_band")).to_vec();
    let types = OBJECTS.map(|(of_type, _)| of_type).join(",");
    let listed = driftd.run(&["unmanaged", "--type", &types, "--format", "json"]).exits(2).json();
    for (of_type, name) in OBJECTS {
        let mut all = listed["unmanaged"].as_array().unwrap().iter();
        let object = all.find(|it| {
            // Moto lists a bucket in every region.
            it["type"] == of_type
                && it["name"].to_string().contains(name)
                && it["cloud"]["region"] != "eu-west-1"
        });
        ids.push(object.unwrap_or_else(|| panic!("no {name} in {listed:#}"))["id"].as_str().unwrap().into());
    }

    // Undeployed code is not in the way, even where the new resources refer to it.
    let undeployed = "cidr_block = \"10.0.0.0/16\"\n  tags       = { Tier = \"new\" }";
    root.replace("main.tf", "cidr_block = \"10.0.0.0/16\"", undeployed);
    let code = root.read("main.tf");
    let ids: Vec<&str> = ids.iter().map(String::as_str).collect();
    driftd.run(&[&["adopt", "--yes"], &ids[..]].concat()).succeeds().never_says(SECRET);
    let expected = std::fs::read_to_string(project_path("tests/estates/adoption/adopted.txt")).unwrap();
    let written = root.read("adopted.tf");
    assert_eq!(without_serials(&written), expected, "{written}");
    assert_eq!(root.read("main.tf"), code.replace("\"shop\"", "\"platform\""));
    assert_eq!(root.read("terraform.tfstate"), state);
    assert!(driftd.files_holding(SECRET).is_empty());
    assert_eq!(driftd.transactions("prod", "adopt").len(), 12);
    root.run(&["fmt", "-check", "adopted.tf"]).succeeds();

    driftd.run(&["adopt", "--yes", ids[1], ids[4]]).exits(1).says("already imports");
    assert_eq!(root.read("adopted.tf"), written);

    root.replace("main.tf", undeployed, "cidr_block = \"10.0.0.0/16\"");
    root.run(&["apply", "-auto-approve"]).succeeds().says("11 imported, 0 added, 0 changed, 0 destroyed");
    assert_eq!(estate.look(ESTATE), cloud);
    driftd.scan(&[]).finds_nothing();
}

/// With `…` for each ID that moto draws by lot.
fn without_serials(text: &str) -> String {
    let serials = Regex::new(r"[0-9a-f]{8}-[0-9a-f-]{27}|\b[0-9a-f]{8,17}\b|\b[0-9A-Z]{15,}").unwrap();
    serials.replace_all(text, "…").into_owned()
}

//! What the tracer writes for one object among several, evaluated by the real engines.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use driftd::engine::hcl::{Code, Dialect, Edit, FileEdit, Wish, candidates};
use serde_json::{Value, json};

use crate::lab::{Engine, Root};

const ROOT: &str = r#"variable "queues" {
  type = map(object({ days = optional(number, 4), users = optional(list(string), ["ops"]) }))
}

locals {
  tags = { Owner = "platform" }
}

module "queue" {
  source   = "./queue"
  for_each = var.queues
  days     = each.value.days
  users    = each.value.users
  note     = "Queue ${each.key}"
  tags     = local.tags
}
"#;

const QUEUE: &str = r#"variable "days" {}
variable "users" {}
variable "note" {}
variable "tags" {}
variable "delay" { default = 0 }
variable "alarm" { default = true }

resource "terraform_data" "queue" {
  input = { days = var.days, users = var.users, note = var.note, tags = var.tags, delay = var.delay }
}

resource "terraform_data" "alarm" {
  count = var.alarm ? 1 : 0
}
"#;

fn planned_inputs(root: &Root) -> BTreeMap<String, Value> {
    let plan = root.plan(&[]);
    let changes = plan["resource_changes"].as_array().unwrap().iter();
    changes
        .map(|it| (it["address"].as_str().unwrap().to_owned(), it["change"]["after"]["input"].clone()))
        .collect()
}

#[test]
fn the_best_edit_changes_one_instance_and_leaves_its_siblings_as_they_were() {
    for (engine, dialect) in [(Engine::Tofu, Dialect::OpenTofu), (Engine::Terraform, Dialect::Terraform)] {
        let root = Root::new(engine);
        root.write("main.tf", ROOT).write("queue/main.tf", QUEUE);
        root.write("terraform.tfvars", "queues = {\n  mail = {}\n  jobs = {}\n  old  = {}\n}\n");
        root.init();
        let mut expected = planned_inputs(&root);

        let mail = r#"module.queue["mail"].terraform_data.queue"#;
        let hostile = "${file(\"x\")} %{ if true }";
        let real = json!({
            "days": 1, "users": ["ops", hostile], "note": hostile, "delay": 5,
            "tags": { "Owner": "platform", "Ticket": "OPS-12" },
        });
        let edits = vec![Edit::Set { path: "input".parse().unwrap(), value: Some(real.clone()) }];
        let values = Wish::Values { edits, deployed: json!({ "input": expected[mail] }) };
        let alarm = r#"module.queue["jobs"].terraform_data.alarm[0]"#;
        let mut edited: Vec<FileEdit> = Vec::new();
        for (address, wish) in [(mail, values), (alarm, Wish::Gone)] {
            let code = Code {
                root: root.path(),
                data_dir: &root.path().join(".terraform"),
                dialect,
                workspace: "default",
                var_files: &[],
                fixed_variables: &BTreeSet::new(),
                environment_variables: &BTreeSet::new(),
                unit: None,
                edited: &edited,
            };
            edited = candidates(&code, &address.parse().unwrap(), &wish).unwrap().swap_remove(0).files;
        }
        edited.iter().for_each(|edit| fs::write(&edit.file, &edit.after).unwrap());

        expected.insert(mail.to_owned(), real);
        expected.remove(alarm);
        assert_eq!(planned_inputs(&root), expected, "{}", root.read("main.tf"));
        assert_eq!(root.read("queue/main.tf"), QUEUE);
    }
}

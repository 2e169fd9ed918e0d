//! Edits that reach what no plan may judge, and the other objects that an edit changes.

use super::*;
use crate::engine::hcl::side_effects;

const SHARED: &str = "\nvariable \"v\" { default = \"old\" }\nresource \"t\" \"n\" { a = var.v }\n";

fn new() -> Wish {
    wish(set("a", json!("new")))
}

fn obstacle(stack: &Stack<'_>, code: &str) -> Option<Obstacle> {
    places(stack, code, "t.n", &new()).err().map(|(_, obstacle)| obstacle)
}

#[test]
fn a_value_that_would_act_during_a_plan_is_never_tried() {
    let module = "== ./r/m/main.tf\nvariable \"u\" {}\noutput \"u\" { value = md5(var.u) }\n";
    let inner = "== ./r/m/main.tf\nvariable \"u\" {}\ndata \"http\" \"d\" { url = var.u }\n";
    for more in [
        "provider \"p\" { uri = var.v }".to_owned(),
        "provider \"p\" {\n  assume_role { arn = \"${t.x.id}/${var.v}\" }\n}".to_owned(),
        "provider \"p\" { uri = \"%{ if true }${var.v}%{ endif }\" }".to_owned(),
        "provider \"p\" { uri = t.n.a }".to_owned(),
        "provider \"p\" { uri = one(t.x[*].u) }\nresource \"t\" \"x\" {\n  count = 1\n  u = md5(var.v)\n}"
            .to_owned(),
        "provider \"p\" { uri = data.t.d.uri }\ndata \"t\" \"d\" { name = var.v }".to_owned(),
        "provider \"p\" { uri = local.c[t.x.id] }\nlocals { c = { u = md5(var.v) } }".to_owned(),
        "terraform {\n  backend \"http\" { address = var.v }\n}".to_owned(),
        "data \"external\" \"d\" { program = [\"sh\", \"-c\", var.v] }".to_owned(),
        "data \"http\" \"d\" {\n  for_each = md5(var.v)\n  url = each.key\n}".to_owned(),
        "ephemeral \"t\" \"e\" { name = var.v }".to_owned(),
        "check \"c\" {\n  data \"http\" \"d\" { url = var.v }\n}".to_owned(),
        "== ./r/p.tf.json\n{\"provider\": {\"p\": {\"uri\": \"${var.v}\"}}}".to_owned(),
        format!(
            "provider \"p\" {{ uri = module.m.u }}\nmodule \"m\" {{\n  source = \"./m\"\n  u = var.v\n}}\n{module}"
        ),
        format!("module \"m\" {{\n  source = \"./m\"\n  for_each = md5(var.v)\n  u = each.key\n}}\n{inner}"),
    ] {
        let found = obstacle(&Stack::default(), &format!("{SHARED}{more}\n"));
        assert!(matches!(found, Some(Obstacle::ActsInAPlan(_))), "{more}: {found:?}");
    }

    let unit = Stack { unit: Some("u/terragrunt.hcl"), ..Stack::default() };
    let with = |word: &str| {
        let locals = format!("locals {{\n  v = \"old\"\n  out = run_cmd(\"echo\", {word})\n}}");
        obstacle(&unit, &format!("{SHARED}== ./u/terragrunt.hcl\n{locals}\ninputs = {{ v = local.v }}\n"))
    };
    assert!(matches!(with("local.v"), Some(Obstacle::ActsInAPlan(_))));
    assert_eq!(with("\"other\""), None);
}

#[test]
fn a_value_that_no_plan_would_show_is_refused() {
    for (body, name) in [
        ("provisioner \"local-exec\" { command = \"${self.id} ${var.v}\" }", "provisioner"),
        ("connection { host = var.v }", "connection"),
        ("password_wo = md5(var.v)", "password_wo"),
        ("b = templatefile(\"f\", { v = var.v })\n  lifecycle { ignore_changes = [b] }", "b"),
        ("b { c = var.v }\n  lifecycle { ignore_changes = [b[0].c] }", "b"),
        ("b = var.v\n  lifecycle { ignore_changes = all }", "b"),
    ] {
        let found = obstacle(&Stack::default(), &format!("{SHARED}resource \"t\" \"m\" {{\n  {body}\n}}\n"));
        assert_eq!(found, Some(Obstacle::InNoPlan(format!("`{name}` of `t.m`"))), "{body}");
    }
}

#[test]
fn what_only_stands_near_the_value_is_no_obstacle() {
    for more in [
        "provider \"p\" {\n  default_tags { tags = { V = var.v } }\n}",
        "provider \"p\" { uri = t.n.endpoint }",
        "provider \"p\" { uri = local.c.uri }\nlocals { c = merge({ uri = t.x.id, v = var.v }, { w = var.v }) }",
        "provider \"p\" { uri = var.v == \"\" ? \"a\" : \"b\" }",
        "provider \"p\" { uri = local.a }\nlocals {\n  a = local.b.x\n  b = local.a.y\n}",
        "data \"http\" \"d\" {\n  count = 0\n  url = var.v\n}",
        "resource \"t\" \"m\" {\n  b = { c = 1, d = var.v }\n  lifecycle { ignore_changes = [b[\"c\"]] }\n}",
    ] {
        assert_eq!(obstacle(&Stack::default(), &format!("{SHARED}{more}\n")), None, "{more}");
    }
}

#[test]
fn the_other_objects_whose_arguments_change_are_named() {
    let code = r#"
variable "ssh" { default = true }
resource "t" "n" {
  for_each = toset(["x", "y"])
  dynamic "rule" {
    for_each = var.ssh ? [1] : []
    content { port = 22 }
  }
}
resource "t" "new" { data = jsonencode({ id = t.k.id, ssh = var.ssh }) }
resource "t" "k" { depends_on = [t.n] }
"#;
    let dir = folder(&files_of(code));
    let gone = values(&[remove("rule", json!({ "port": 22 }))], json!({ "rule": [{ "port": 22 }] }));
    let all = candidates_in(dir.path(), &Stack::default(), "t.n[\"x\"]", &gone).unwrap();
    let shared = all.iter().find(|it| it.files[0].after.contains("default = false")).unwrap();
    let names = |others: &[(crate::graph::address::Address, String)]| {
        Vec::from_iter(others.iter().map(|(address, name)| format!("{address} {name}")))
    };
    assert_eq!(names(&shared.others), ["t.n[\"y\"] rule", "t.new data"]);

    // To another stack that uses the file, every object is another.
    let stack = Stack { edited: &shared.files, ..Stack::default() };
    let others = with_code(dir.path(), &stack, side_effects).unwrap();
    assert_eq!(names(&others), ["t.n[\"x\"] rule", "t.n[\"y\"] rule", "t.new data"]);
    fs::write(dir.path().join("r/p.tf"), "provider \"p\" { insecure = var.ssh }\n").unwrap();
    assert!(with_code(dir.path(), &stack, side_effects).unwrap_err().to_string().contains("provider `p`"));
}

#[test]
fn a_set_that_the_provider_would_take_over_is_left_empty() {
    let edits = [remove("rule", json!({ "port": 22 })), Edit::KeepEmpty { path: "rule".parse().unwrap() }];
    let code = "\nresource \"t\" \"n\" {\n  name = 1\n«  rule {\n    port = 22\n  }→  rule = []»\n}\n";
    check(code, "t.n", &values(&edits, Value::Null));
}

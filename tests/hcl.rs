//! What driftd reads from sources and writes into them, checked against the real engines and git.

use std::collections::BTreeSet;
use std::fs;

use crate::lab::{Engine, Root, clean_command, run};
use driftd::drift::model::path::AttributePath;
use driftd::engine::hcl::{Code, Dialect, Edit, Sources, Wish, candidates, patch};
use serde_json::{Value, json};

fn dialect(engine: Engine) -> Dialect {
    if engine == Engine::Tofu { Dialect::OpenTofu } else { Dialect::Terraform }
}

fn git(root: &Root, arguments: &str) {
    let mut command = clean_command("git");
    command.args(["-c", "user.name=t", "-c", "user.email=t@example.com"]).args(arguments.split(' '));
    run(command.current_dir(root.path())).succeeds();
}

fn resource(name: &str, lifecycle: &str) -> String {
    format!(
        "resource \"terraform_data\" \"{name}\" {{\n  input = var.value\n  lifecycle {{\n{lifecycle}\n  }}\n}}\n"
    )
}

fn ignoring(name: &str, list: &str) -> String {
    resource(name, &format!("ignore_changes = {list}"))
}

fn json_ignoring(name: &str, list: Value) -> String {
    let body = json!({"//": "note", "input": "${var.value}", "lifecycle": {"ignore_changes": list}});
    json!({"resource": [{"terraform_data": {name: body}}]}).to_string()
}

fn call(name: &str, source: &str) -> String {
    format!("module \"{name}\" {{\n  source = \"{source}\"\n  count = 1\n  value = var.value\n}}\n")
}

fn awkward_root(engine: Engine) -> Root {
    const VARIABLE: &str = "variable \"value\" { type = object({ tags = map(number), rule = list(object({ days = number })) }) }\n";
    let root = Root::new(engine);
    root.write("repository/main.tf", &(VARIABLE.to_owned() + &ignoring("downloaded", "[input.tags]")));
    for arguments in ["init", "add .", "commit -m module"] {
        git(&root, &format!("-C repository {arguments}"));
    }
    root.write(
        "child/main.tf",
        &[VARIABLE, &call("nested", "../nested"), &ignoring("child", "all")].concat(),
    );
    root.write("nested/main.tf", &(VARIABLE.to_owned() + &ignoring("nested", r#"[input.tags["Y"]]"#)));
    let main = [
        VARIABLE.to_owned(),
        call("child", "./child"),
        call("remote", &format!("git::file://{}", root.path().join("repository").display())),
        resource("plain", "# ignore_changes = all"),
        ignoring("whole", "[input]"),
        ignoring("keyed", r#"[input.tags["X"]]"#),
        ignoring("indexed", "[input.rule[0].days]"),
        ignoring("legacy", "[input.rule.0.days]"),
        ignoring("quoted", r#"["input.tags"]"#),
        ignoring("replaced", r#"[input.tags["X"]]"#),
        ignoring("emptied", r#"[input.tags["X"]]"#),
        ignoring("narrowed", "all"),
        resource("untriggered", ""),
    ];
    root.write("main.tf", &main.concat());
    let overrides = [
        ignoring("emptied", "[]"),
        ignoring("narrowed", r#"[input.tags["X"]]"#),
        ignoring("replaced", "[input.rule]"),
        resource("untriggered", "ignore_changes = all\nreplace_triggered_by = [terraform_data.plain]"),
    ];
    root.write("a_override.tf", &overrides.concat());
    root.write("override.tf.json", &json_ignoring("replaced", json!(["input.tags[\"Y\"]"])));
    root.write("all.tf.json", &json_ignoring("json_all", json!("all")));
    root.write("shadow.tf.json", &json_ignoring("json", json!(["input.tags[\"X\"]"])));
    root.write("shadow.tofu.json", &json_ignoring("json", json!(["input.tags[\"Y\"]"])));
    root.write("shadow.tf", &ignoring("shadowed", r#"[input.tags["X"]]"#));
    root.write("shadow.tofu", &ignoring("shadowed", r#"[input.tags["Y"]]"#));
    root.write(".hidden.tf", &ignoring("plain", "all"));
    let heredoc = "locals {\n  text = <<-E\n  } \" ${\"{\"} $${\n  E\n}\n";
    root.write(
        "windows.tf",
        &format!("\u{feff}{}{heredoc}{}", ignoring("marked", "all"), ignoring("crlf", "[input]"))
            .replace('\n', "\r\n"),
    );
    fs::write(
        root.path().join("latin.tf"),
        [b"# Zo\xEB\n", ignoring("latin", "[input.tags]").as_bytes()].concat(),
    )
    .unwrap();
    let (deep, long) = (format!("{}1{}", "[".repeat(100), "]".repeat(100)), ["1"; 200].join(" + "));
    let locals = format!("locals {{\n  twice = {{ a = 1, a = 2 }}\n  deep = {deep}\n  long = {long}\n}}\n");
    root.write("odd.tf", &(locals + &ignoring("odd", "[input.rule]")));
    root
}

fn plans_change_exactly_what_is_not_read_as_ignored(engine: Engine) {
    let root = awkward_root(engine);
    let set_value = |[x, y, days]: [u8; 3]| {
        let value = json!({"value": {"tags": {"X": x, "Y": y}, "rule": [{"days": days}]}});
        root.write("terraform.tfvars.json", &value.to_string());
    };
    set_value([0, 0, 0]);
    root.deploy();
    let on_disk = Sources::from_disk(root.path(), &root.path().join(".terraform"), dialect(engine))
        .unwrap()
        .declarations();

    for (path, value) in
        [("input.tags.X", [1, 0, 0]), ("input.tags.Y", [0, 1, 0]), ("input.rule[0].days", [0, 0, 1])]
    {
        set_value(value);
        let path: AttributePath = path.parse().unwrap();
        let plan = root.plan(&[]);
        let changes = plan["resource_changes"].as_array().unwrap();
        assert_eq!(changes.len(), on_disk.len());
        let changing = changes.iter().filter(|change| change["change"]["actions"] != json!(["no-op"]));
        let planned: BTreeSet<_> =
            changing.map(|change| change["address"].as_str().unwrap().replace("[0]", "")).collect();
        let watched =
            on_disk.iter().filter(|(_, it)| !it.ignore_changes.iter().any(|ignored| ignored.covers(&path)));
        assert_eq!(
            watched.map(|(address, _)| address.to_string()).collect::<BTreeSet<_>>(),
            planned,
            "{path}"
        );
    }
    assert!(on_disk.values().all(|declaration| declaration.replace_triggered_by.is_empty()));
    root.run(&["plan", "-out=plan"]).succeeds();
    assert_eq!(Sources::from_plan(&root.path().join("plan")).unwrap().unwrap().declarations(), on_disk);
}

#[test]
fn opentofu_ignores_what_driftd_reads_as_ignored() {
    plans_change_exactly_what_is_not_read_as_ignored(Engine::Tofu);
}

#[test]
fn terraform_ignores_what_driftd_reads_as_ignored() {
    plans_change_exactly_what_is_not_read_as_ignored(Engine::Terraform);
}

fn set(path: &str, value: &Value) -> Edit {
    Edit::Set { path: path.parse().unwrap(), value: Some(value.clone()) }
}

#[test]
fn patches_apply_with_git_and_the_engines_read_the_adopted_values() {
    let text = json!("${a} $${b} $$${c} %{d} %%{e} $ \"q\" \\ \t\r\n\u{1} é🚀");
    let value =
        json!({"keep": 1, "list": [text, {"for": true}], "a/b ${c}": -1.5, "script": "x ${y}\n  z\n"});
    let body = "{\n  input = {\n    keep = 1 # a lone \r here\n    gone = 2\n    script = <<-E\n      old\n    E\n  }\n}";
    let native = |name| format!("resource \"terraform_data\" \"{name}\" {body}");
    let files = [
        ("unended", "unended.tf", native("unended")),
        ("windows", "my \"é\" file.tf", format!("\u{feff}{}\n", native("windows")).replace('\n', "\r\n")),
        ("one_line", "one line.tf", "resource \"terraform_data\" \"one_line\" {}".to_owned()),
        (
            "json",
            "a.tf.json",
            format!("{:#}", json!({"resource": {"terraform_data": {"json": {"input": {"a": 1}}}}})),
        ),
    ];
    for engine in Engine::BOTH {
        let root = Root::new(engine);
        // The root is a subfolder of the repository, where git is most particular about paths.
        git(&root, "init ..");
        let mut edits = Vec::new();
        for (name, file, text) in &files {
            root.write(file, text);
            let address = format!("terraform_data.{name}").parse().unwrap();
            let data_dir = root.path().join(".terraform");
            let code = Code {
                root: root.path(),
                data_dir: &data_dir,
                dialect: dialect(engine),
                workspace: "default",
                var_files: &[],
                fixed_variables: &BTreeSet::new(),
                environment_variables: &BTreeSet::new(),
                unit: None,
                edited: &[],
            };
            let wish = Wish::Values { edits: vec![set("input", &value)], deployed: Value::Null };
            edits.extend(candidates(&code, &address, &wish).unwrap().swap_remove(0).files);
            assert_eq!(&root.read(file), text);
        }
        root.write("adopt.patch", &patch(&edits, root.path(), |_| Default::default()).text);
        git(&root, "apply adopt.patch");
        for edit in &edits {
            assert_eq!(fs::read_to_string(&edit.file).unwrap(), edit.after);
        }
        let plan = root.plan(&[]);
        let inputs =
            plan["resource_changes"].as_array().unwrap().iter().map(|it| &it["change"]["after"]["input"]);
        assert_eq!(inputs.collect::<Vec<_>>(), [&value; 4]);
    }
}

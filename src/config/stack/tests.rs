use std::path::Path;

use serde_json::json;

use super::*;
use crate::config::{Config, Source};

fn parse(text: &str) -> Result<Config, String> {
    let source = Source { path: "/etc/driftd/driftd.toml".into(), text: text.to_owned() };
    Config::parse(&source, |_| Err("no files".into())).map_err(|error| error.to_string())
}

fn entry(keys: &str) -> Stack {
    parse(&format!("[[stack]]\nname = \"infra\"\npath = \"live\"\n{keys}")).unwrap().stacks.remove(0)
}

fn plain(input: &Input) -> &serde_json::Value {
    match input {
        Input::Plain(value) => value,
        Input::Secret(_) => panic!("a secret"),
    }
}

#[test]
fn a_stack_replaces_default_values_and_adds_to_default_tables_and_lists() {
    let config = parse(
        r#"
        [defaults]
        engine = "terraform"
        parallelism = 4
        workspaces = "*"
        var_files = "common.tfvars"
        env = { A = "default", B = { env = "FOR_B" } }

        [[stack]]
        name = "prod"
        path = "prod"
        engine = "tofu"
        workspace = "blue"
        var_files = ["{workspace}.tfvars"]
        env = { A = "own" }
        revert_env = { C = { env = "FOR_C" } }
        "#,
    )
    .unwrap();
    let stack = &config.stacks[0];
    assert_eq!((stack.engine.as_deref(), stack.parallelism.map(u16::from)), (Some("tofu"), Some(4)));
    assert!(!stack.expands());
    assert_eq!(stack.var_files, ["common.tfvars", "blue.tfvars"]);
    assert_eq!(plain(&stack.env["A"]), "own");
    assert_eq!(config.secret_variables(), ["FOR_B", "FOR_C"]);
}

#[test]
fn an_entry_names_its_stacks_and_fills_in_their_folders_and_workspaces() {
    let entry = entry("discover = true\nworkspaces = \"*\"\nvariables.keys = [\"{folder}/{workspace}\", 1]");
    let stack = entry.discovered(Path::new("eu/net")).in_workspace("prod");
    assert_eq!((&*stack.name, &*stack.path), ("infra/eu/net@prod", Path::new("/etc/driftd/live/eu/net")));
    assert_eq!(plain(&stack.variables["keys"]), &json!(["eu/net/prod", 1]));
    assert!(["infra", "infra/eu", "infra/eu/net", &stack.name].iter().all(|name| stack.is_meant_by(name)));
    assert!(!stack.is_meant_by("infra/e") && entry.may_hold(&stack.name) && !entry.may_hold("infra2"));
}

#[test]
fn a_glob_takes_in_what_is_under_the_folders_that_it_matches() {
    let keys = "include = [\"./envs/*/\", \"global/**\"]\nexclude = \"**/old\"";
    let discovery = entry(keys).discovery.unwrap();
    let folders = ["", "envs", "envs/a", "envs/a/net", "envs/a/old/net", "global", "other"];
    let taken: Vec<_> = folders.into_iter().filter(|folder| discovery.takes(Path::new(folder))).collect();
    assert_eq!(taken, ["envs/a", "envs/a/net", "global"]);
}

#[test]
fn a_named_workspace_is_wanted_even_if_it_does_not_exist() {
    let workspaces = entry(r#"workspaces = ["gone", "prod-*", "!*-old"]"#).workspaces.unwrap();
    let existing = ["default", "prod-eu", "prod-old"].map(String::from);
    assert_eq!(workspaces.among(&existing), ["gone", "prod-eu"]);
}

#[test]
fn a_mistake_is_named_with_its_line_and_never_quotes_a_value() {
    for (keys, problem) in [
        ("ref = \"main\"", "needs `git`"),
        ("ref = \"--force\"", "not a branch"),
        ("include = \"envs/[\"", "not a glob"),
        ("workspaces = []", "at least one"),
        ("workspace = \"a\"\nworkspaces = \"b\"", "not both"),
        ("parallelism = 0", "parallelism"),
        ("env = \"KEY=hunter2\"", "write a table"),
        ("env = { KEY = [\"hunter2\"] }", "for KEY"),
        ("backend_config = [\"a b=hunter2\"]", "not a name"),
    ] {
        let error = parse(&format!("[[stack]]\nname = \"a\"\npath = \"a\"\n{keys}")).unwrap_err();
        assert!(error.contains("driftd.toml:4") && error.contains(problem), "{keys}: {error}");
        assert!(!error.contains("hunter2"), "{error}");
    }
    assert!(parse("[defaults]\npath = \"a\"").unwrap_err().contains("cannot be a default"));
    let outside = parse("[[stack]]\nname = \"a\"\ngit = \"repo\"\npath = \"../a\"").unwrap_err();
    assert!(outside.contains("inside the repository"), "{outside}");
}

#[test]
fn no_stack_can_take_the_name_of_a_hosted_states_rows() {
    let error = parse("[[stack]]\nname = \"/state/prod\"\npath = \"a\"").unwrap_err();
    assert!(error.contains("driftd.toml:2") && error.contains("cannot start with /"), "{error}");
}

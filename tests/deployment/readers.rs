//! Other people's readers of JSON Schema, YAML, Markdown and metrics.

use std::path::PathBuf;
use std::process::Command;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::lab::{clean_command, project_path, run, tool_from};

/// How `document` departs from `schema/NAME.schema.json`. A field that the schema lacks counts.
pub fn violations(name: &str, document: &str) -> Vec<String> {
    read("json", document, Some(project_path(&format!("schema/{name}.schema.json"))))
}

#[track_caller]
pub fn assert_valid(name: &str, document: &str) {
    assert_eq!(violations(name, document), [""; 0], "{document}");
}

pub fn yaml_documents(text: &str) -> Vec<Value> {
    read("yaml", text, None)
}

/// By GitHub's own renderer.
pub fn html_of(markdown: &str) -> String {
    read("markdown", markdown, None)
}

pub fn system_tool(name: &str) -> Command {
    let path = project_path(".tools/system/bin").join(name);
    assert!(path.exists(), "{name} is missing: run `scripts/install-system-tools`");
    clean_command(path)
}

fn read<T: DeserializeOwned>(what: &str, text: &str, schema: Option<PathBuf>) -> T {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let mut python = clean_command(tool_from("validators", "python"));
    python.arg(project_path("tests/deployment/read.py")).arg(what).arg(file.path()).args(schema);
    serde_json::from_value(run(&mut python).succeeds().json()).unwrap()
}

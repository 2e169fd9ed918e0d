//! A root module in a temporary folder, driven as a deploy pipeline would drive it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;
use walkdir::WalkDir;

use super::{Engine, Output, clean_command, project_path, run, tool_from};

pub struct Root {
    /// The parent of the root, and a place for files that must stay out of it.
    outside: TempDir,
    path: PathBuf,
    engine: Engine,
    program: PathBuf,
    env: BTreeMap<String, String>,
}

impl Root {
    pub fn new(engine: Engine) -> Root {
        let outside = TempDir::new().unwrap();
        let path = outside.path().canonicalize().unwrap().join("infra");
        std::fs::create_dir(&path).unwrap();
        Root { outside, path, engine, program: engine.path(), env: BTreeMap::new() }
    }

    /// Uses the engine's version in `scripts/tools/LIST.txt`.
    pub fn with_engine_from(mut self, list: &str) -> Root {
        self.program = tool_from(list, self.engine.name());
        self
    }

    /// Adds variables for the engine, and for any driftd made for this root afterwards.
    pub fn with_env(mut self, env: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Root {
        self.env.extend(env.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The path as a command's argument.
    pub fn dir(&self) -> &str {
        self.path.to_str().unwrap()
    }

    pub fn engine(&self) -> Engine {
        self.engine
    }

    pub fn env(&self) -> &BTreeMap<String, String> {
        &self.env
    }

    pub fn write(&self, file: &str, text: &str) -> &Root {
        let path = self.path.join(file);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
        self
    }

    #[track_caller]
    pub fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.path.join(file)).unwrap()
    }

    #[track_caller]
    pub fn replace(&self, file: &str, old: &str, new: &str) -> &Root {
        let text = self.read(file);
        assert!(text.contains(old), "no {old:?} in {file}");
        self.write(file, &text.replace(old, new))
    }

    #[track_caller]
    pub fn remove(&self, file: &str) -> &Root {
        let path = self.path.join(file);
        if path.is_dir() { std::fs::remove_dir_all(path) } else { std::fs::remove_file(path) }.unwrap();
        self
    }

    /// Copies a folder of `tests/estates` over the root.
    pub fn copy_estate(&self, folder: &str) -> &Root {
        let source = project_path("tests/estates").join(folder);
        assert!(source.is_dir(), "no estate at {}", source.display());
        for (file, bytes) in files_under(&source) {
            self.write(file.to_str().unwrap(), std::str::from_utf8(&bytes).unwrap());
        }
        self
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = clean_command(&self.program);
        command.current_dir(&self.path).envs(&self.env).args(arguments);
        command.env("TF_INPUT", "0").env("TF_CLI_ARGS", "-no-color");
        command
    }

    /// Runs the engine, whatever comes of it.
    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Output {
        run(&mut self.command(arguments))
    }

    #[track_caller]
    pub fn init(&self) -> &Root {
        self.run(&["init"]).succeeds();
        self
    }

    #[track_caller]
    pub fn apply(&self) -> &Root {
        self.run(&["apply", "-auto-approve"]).succeeds();
        self
    }

    /// `init`, then `apply`.
    #[track_caller]
    pub fn deploy(&self) -> &Root {
        self.init().apply()
    }

    /// Stores the refreshed state, as any apply does.
    #[track_caller]
    pub fn absorb(&self) -> &Root {
        self.run(&["apply", "-refresh-only", "-auto-approve"]).succeeds();
        self
    }

    /// Plans, and returns a file outside the root that holds `show -json` of the plan.
    #[track_caller]
    pub fn plan_file(&self, arguments: &[&str]) -> PathBuf {
        let plan = self.outside.path().join("saved.tfplan");
        let saved = plan.to_str().unwrap();
        self.run(&[&["plan", "-out", saved], arguments].concat()).succeeds();
        let json = plan.with_extension("json");
        std::fs::write(&json, self.run(&["show", "-json", saved]).succeeds().stdout).unwrap();
        json
    }

    #[track_caller]
    pub fn plan(&self, arguments: &[&str]) -> Value {
        serde_json::from_slice(&std::fs::read(self.plan_file(arguments)).unwrap()).unwrap()
    }

    #[track_caller]
    pub fn state(&self) -> Value {
        self.run(&["state", "pull"]).succeeds().json()
    }

    pub fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        files_under(&self.path)
    }
}

/// Every file's bytes, by relative path. A link stands for its target's name, so that providers are not read.
pub fn files_under(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = WalkDir::new(folder).into_iter().flatten().filter(|entry| !entry.file_type().is_dir());
    entries
        .filter_map(|entry| {
            let bytes = match std::fs::read_link(entry.path()) {
                Ok(target) => target.into_os_string().into_encoded_bytes(),
                // A running process may have removed it since it was listed.
                Err(_) => std::fs::read(entry.path()).ok()?,
            };
            Some((entry.path().strip_prefix(folder).unwrap().to_owned(), bytes))
        })
        .collect()
}

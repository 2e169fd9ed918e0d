//! The fixture: a repository of roots on the light cloud, and a driftd to watch it. All drift is rated low.

use std::path::{Path, PathBuf};

use crate::lab::{Driftd, Engine, Output, Report, RestCloud, Root, clean_command, run};

pub const DEPLOYED: &str = "deployed";
pub const BY_HAND: &str = "by hand";
const ALL_LOW: &str = "[[rule]]\nresource = \"restapi_object.*\"\nattribute = \"data\"\nseverity = \"low\"\n";

pub struct Estate {
    pub driftd: Driftd,
    pub repository: Root,
    pub cloud: RestCloud,
}

impl Estate {
    pub fn new(engine: Engine) -> Estate {
        let estate =
            Estate { driftd: Driftd::new(), repository: Root::new(engine), cloud: RestCloud::start() };
        estate.driftd.write("rest.toml", &(RestCloud::RULES.to_owned() + ALL_LOW));
        estate
    }

    pub fn with_env(self, env: &[(&str, &str)]) -> Estate {
        Estate { driftd: self.driftd.with_env(env.iter().copied()), ..self }
    }

    /// `REPOSITORY` in the text stands for the repository's path.
    pub fn configure(&self, text: &str) {
        let text = text.replace("REPOSITORY", self.repository.dir());
        self.driftd.configure(&format!("rule_files = [\"rest.toml\"]\n{text}"));
    }

    /// Writes a root that lives on the cloud.
    pub fn write(&self, folder: &str, code: &str) -> &Estate {
        self.repository.write(&format!("{folder}/main.tf"), &(self.cloud.provider() + code));
        self
    }

    #[track_caller]
    pub fn engine(&self, folder: &str, arguments: &[&str]) -> Output {
        run(self.repository.command(arguments).current_dir(self.path(folder))).succeeds()
    }

    /// `arguments` go to `apply`.
    #[track_caller]
    pub fn deploy(&self, folder: &str, arguments: &[&str]) {
        self.engine(folder, &["init"]);
        self.apply(folder, arguments);
    }

    #[track_caller]
    pub fn apply(&self, folder: &str, arguments: &[&str]) {
        self.engine(folder, &[&["apply", "-auto-approve"], arguments].concat());
        self.cloud.forget_requests();
    }

    pub fn path(&self, folder: &str) -> PathBuf {
        self.repository.path().join(folder)
    }

    /// A place outside the repository.
    pub fn state_file(&self, name: &str) -> PathBuf {
        self.repository.path().with_file_name("states").join(format!("{name}.tfstate"))
    }

    pub fn backend(&self, name: &str) -> String {
        format!("terraform {{\n  backend \"local\" {{ path = {:?} }}\n}}\n", self.state_file(name))
    }

    /// Commits all but what the engine leaves behind, and gives the commit.
    #[track_caller]
    pub fn commit(&self) -> String {
        self.repository.write(".gitignore", ".terraform/\n.terragrunt-cache/\n");
        commit_in(self.repository.path())
    }
}

#[track_caller]
pub fn git(folder: &Path, arguments: &[&str]) -> String {
    let mut command = clean_command("git");
    command.current_dir(folder).args(["-c", "user.name=test", "-c", "user.email=test@example.com"]);
    run(command.args(arguments)).succeeds().stdout.trim().to_owned()
}

#[track_caller]
pub fn commit_in(folder: &Path) -> String {
    git(folder, &["init", "--quiet", "--initial-branch=main"]);
    git(folder, &["add", "--all"]);
    git(folder, &["commit", "--quiet", "--allow-empty", "--message=Change"]);
    git(folder, &["rev-parse", "HEAD"])
}

pub fn object(name: &str) -> String {
    RestCloud::resource(name, &format!("{DEPLOYED:?}"), "")
}

/// `restapi_object.it`, whose ID and value are HCL expressions. `more` continues the block.
pub fn object_from(id: &str, value: &str, more: &str) -> String {
    format!(
        "resource \"restapi_object\" \"it\" {{\n  path = \"/objects\"\n  \
         data = jsonencode({{ id = {id}, value = {value} }})\n  {more}\n}}\n"
    )
}

/// Each stack's name and status.
pub fn statuses(report: &Report) -> Vec<String> {
    let stacks = report.json["stacks"].as_array().unwrap().iter();
    stacks
        .map(|stack| format!("{} {}", stack["name"].as_str().unwrap(), stack["status"].as_str().unwrap()))
        .collect()
}

#[track_caller]
pub fn assert_statuses(report: &Report, expected: &[&str]) {
    assert_eq!(statuses(report), expected, "{}", report.output);
}

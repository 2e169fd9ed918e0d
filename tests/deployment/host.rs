//! Runs a unit's or a container's own command and configuration, in a folder that stands for its machine.
//!
//! Only what is outside driftd is swapped: absolute paths, the repository's URL and the listening address.

use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use super::web::Server;
use crate::lab::site::{BY_HAND, Site, object};
use crate::lab::{Engine, Slack, clean_command, free_port, run};

const EXAMPLE_REPOSITORY: &str = "https://git.example.com/platform/infra.git";

pub struct Host {
    /// The estate: `port` is deployed, and has been edited by hand. Its own driftd is not used.
    pub site: Site,
    pub slack: Slack,
    pub server: Server,
    folder: TempDir,
    /// The absolute paths that the unit or the pod provides.
    places: Vec<String>,
}

impl Host {
    pub fn with(places: Vec<String>) -> Host {
        let (site, folder) = (Site::written(Engine::Tofu, &[object("port")]), TempDir::new().unwrap());
        let state = folder.path().join("prod.tfstate");
        site.root
            .write("backend.tf", &format!("terraform {{\n  backend \"local\" {{ path = {state:?} }}\n}}\n"));
        site.root.deploy();
        site.cloud.edit("port", BY_HAND);

        let host = Host { site, slack: Slack::start(), server: Server { port: free_port() }, folder, places };
        for place in &host.places {
            std::fs::create_dir_all(host.path(place)).unwrap();
        }
        for file in ["main.tf", "provider.tf", "backend.tf", ".terraform.lock.hcl"] {
            host.write(&format!("/repository/prod/{file}"), &host.site.root.read(file));
        }
        let identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
        for step in [&["init", "-b", "main"][..], &["add", "."], &["commit", "-m", "Deploy"]] {
            run(clean_command("git").current_dir(host.path("/repository")).args(identity).args(step))
                .succeeds();
        }
        host
    }

    pub fn path(&self, absolute: &str) -> PathBuf {
        self.folder.path().join(absolute.trim_start_matches('/'))
    }

    pub fn write(&self, absolute: &str, text: &str) {
        let path = self.path(absolute);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    /// Writes a shipped configuration where it is expected.
    pub fn configure(&self, absolute: &str, shipped: &str) {
        let quoted_path = regex::Regex::new(r#""(/[^"]*)""#).unwrap();
        let text = quoted_path
            .replace_all(shipped, |found: &regex::Captures| format!("{:?}", self.moved(&found[1])));
        let text =
            text.replace(EXAMPLE_REPOSITORY, &format!("file://{}", self.path("/repository").display()));
        let text = regex::Regex::new(r#"(?m)^listen = "[^"]*""#)
            .unwrap()
            .replace(&text, format!("listen = \"127.0.0.1:{}\"", self.server.port));
        let settings: toml::Table = text.parse().unwrap();
        assert!(!settings["stack"].to_string().contains("example.com"), "{text}");
        self.write(absolute, &text);
    }

    pub fn driftd(&self, arguments: &[&str], env: &[(String, String)]) -> Command {
        let mut command = clean_command(env!("CARGO_BIN_EXE_driftd"));
        crate::lab::fence::keep_in(&mut command);
        command.current_dir(self.folder.path()).args(arguments);
        command.envs(env.iter().map(|(name, value)| (name, self.moved(value))));
        command
    }

    /// A path that nothing provides fails the test.
    fn moved(&self, value: &str) -> String {
        if !value.starts_with('/') {
            return value.to_owned();
        }
        let is_provided = self.places.iter().any(|place| std::path::Path::new(value).starts_with(place));
        assert!(is_provided, "{value} is in none of {:?}", self.places);
        self.path(value).display().to_string()
    }
}

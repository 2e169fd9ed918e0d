//! Running the user's git so that it runs no hook, logs no header, and keeps no scan waiting.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::drift::secrets::Scrubber;
use crate::engine::EngineError;
use crate::engine::process::environment::Environment;
use crate::engine::process::{Invocation, Runner};
use crate::engine::sources::git::git_in;

const LONGEST_RUN: Duration = Duration::from_secs(5 * 60);
const SETTINGS: [&str; 6] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.fileMode=false",
    "diff.autoRefreshIndex=true",
    "gc.auto=0",
    "maintenance.auto=false",
];

#[derive(Clone)]
pub(super) struct Git {
    runner: Runner,
    program: PathBuf,
    environment: Environment,
    scrubber: Scrubber,
}

impl Git {
    pub fn new(runner: &Runner, inherited: &Environment) -> Result<Git, EngineError> {
        let (program, mut environment) = git_in(inherited)?;
        let is_trace = |name: &str| name.starts_with("GIT_TRACE") || name == "GIT_CURL_VERBOSE";
        environment.retain(|name, _| !is_trace(&name.to_string_lossy()));
        let scrubber = Scrubber::of_credentials([""]);
        let git = Git { runner: runner.beside_the_engines(), program, environment, scrubber };
        Ok(git.with("GIT_LITERAL_PATHSPECS", "1"))
    }

    pub fn with(mut self, variable: &str, value: impl Into<OsString>) -> Git {
        self.environment.insert(variable.into(), value.into());
        self
    }

    pub fn hiding(self, credentials: [&str; 2]) -> Git {
        Git { scrubber: Scrubber::of_credentials(credentials), ..self }
    }

    /// What it printed, less the last line's end.
    pub async fn run(&self, folder: &Path, words: &[&str]) -> Result<String, EngineError> {
        let mut arguments = Vec::new();
        for setting in SETTINGS {
            arguments.extend(["-c", setting].map(OsString::from));
        }
        arguments.extend(words.iter().map(OsString::from));
        let (program, environment) = (self.program.as_path(), &self.environment);
        let invocation =
            Invocation { program, arguments, folder, environment, timeout: LONGEST_RUN, writes: false };
        let finished = match self.runner.run(&invocation).await {
            Err(EngineError::TimedOut { after, .. }) => {
                return Err(EngineError::Git(format!("no answer in {}", humantime::format_duration(after))));
            }
            outcome => outcome?,
        };
        if finished.status.success() {
            return Ok(finished.stdout.trim_end_matches('\n').to_owned());
        }
        let said = self.scrubber.scrub(&finished.stderr);
        Err(EngineError::Git(said.split_whitespace().collect::<Vec<_>>().join(" ")))
    }
}

//! The questions that driftd puts to Terragrunt about one unit. None of them changes anything.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::rendered::{Rendered, unit_that_reads};
use super::stand_in::{Call, Exchange};
use crate::engine::EngineError;
use crate::engine::diagnostics::Failure;
use crate::engine::process::environment::Environment;
use crate::engine::process::options::arguments;
use crate::engine::process::{Finished, Invocation, Runner};

/// In a unit's working folder, it makes Terragrunt run `init` before any command.
const INIT_REQUIRED: &str = ".terragrunt-init-required";
const POLL: Duration = Duration::from_millis(20);

pub struct Terragrunt<'a> {
    pub runner: &'a Runner,
    pub program: PathBuf,
    pub engine: PathBuf,
    pub environment: Environment,
    pub unit: PathBuf,
    pub downloads: PathBuf,
    pub timeout: Duration,
}

impl Terragrunt<'_> {
    /// How it would run the unit's plan. None if the unit excludes that.
    pub async fn plan(&self) -> Result<Option<Call>, EngineError> {
        let exchange = self.exchange()?;
        let invocation = self.invocation(&exchange, &self.unit, "run", arguments(["--", "plan"]));
        let finished = self.runner.run(&invocation).await?;
        // Once the plan was asked for, the exit code is only that of hooks which find no plan.
        let call = exchange.call();
        if call.is_none() {
            succeeded(&invocation, finished)?;
        }
        Ok(call)
    }

    /// How it would apply the unit that it has just planned in `folder`. None if the unit excludes that.
    ///
    /// It is ended at the `init` before the apply. By then it has evaluated the unit for an apply, and has
    /// run none of the hooks on one.
    pub async fn apply(&self, folder: &Path) -> Result<Option<Call>, EngineError> {
        let exchange = self.exchange()?;
        let prepare =
            || fs::write(folder.join(INIT_REQUIRED), "").and_then(|()| exchange.halt_at_init(folder));
        prepare().map_err(EngineError::io("prepare", folder))?;
        let invocation = self.invocation(&exchange, &self.unit, "run", arguments(["--", "apply"]));
        let halted = async {
            loop {
                match exchange.call() {
                    Some(call) => return call,
                    None => tokio::time::sleep(POLL).await,
                }
            }
        };
        tokio::select! {
            call = halted => Ok(Some(call)),
            finished = self.runner.run(&invocation) => succeeded(&invocation, finished?).map(|_| None),
        }
    }

    pub async fn render(&self) -> Result<Rendered, EngineError> {
        self.render_in(&self.unit).await
    }

    /// The dependencies whose mocks stand in for an output when the unit is evaluated for `command`.
    pub async fn mocks_in_use(&self, unit: &Rendered, command: &str) -> Result<Vec<String>, EngineError> {
        let mocked = unit.mocked_for(command);
        if mocked.is_empty() {
            return Ok(Vec::new());
        }
        // Terragrunt does not say which outputs are mocks, so another unit reads them without any.
        let scratch = &self.runner.scratch;
        let reader = scratch.workplace().map_err(EngineError::io("write to", scratch.path()))?;
        let code = unit_that_reads(mocked.iter().map(|(_, dependency)| *dependency), &self.unit);
        fs::write(reader.path().join("terragrunt.hcl"), code)
            .map_err(EngineError::io("write to", reader.path()))?;
        let real = self.render_in::<Rendered>(reader.path()).await?.inputs;
        let in_use =
            mocked.iter().enumerate().filter(|(index, (_, one))| one.uses_a_mock(&real[index.to_string()]));
        Ok(in_use.map(|(_, (name, _))| (*name).clone()).collect())
    }

    pub async fn render_in<T: DeserializeOwned>(&self, folder: &Path) -> Result<T, EngineError> {
        let exchange = self.exchange()?;
        let invocation = self.invocation(&exchange, folder, "render", arguments(["--json"]));
        let printed = succeeded(&invocation, self.runner.run(&invocation).await?)?;
        // What `run_cmd` prints comes first. The parser's own message can quote an input.
        let last_line = printed.lines().last().unwrap_or_default();
        let mut starts = last_line.match_indices('{').map(|(start, _)| &last_line[start..]);
        starts.find_map(|json| serde_json::from_str(json).ok()).ok_or_else(|| EngineError::Output {
            command: "terragrunt render",
            cause: "it is not a unit's configuration".into(),
        })
    }

    fn exchange(&self) -> Result<Exchange, EngineError> {
        let scratch = &self.runner.scratch;
        Exchange::create(scratch, &self.engine).map_err(EngineError::io("write to", scratch.path()))
    }

    fn invocation<'a>(
        &'a self,
        exchange: &Exchange,
        folder: &'a Path,
        command: &str,
        last_words: Vec<OsString>,
    ) -> Invocation<'a> {
        let mut words =
            arguments([command, "--non-interactive", "--no-color", "--log-level=error", "--log-format=bare"]);
        words.extend(arguments(["--backend-require-bootstrap", "--disable-bucket-update"]));
        words.extend(["--tf-path".into(), exchange.program().into()]);
        words.extend(["--download-dir".into(), self.downloads.clone().into()]);
        words.extend(last_words);
        Invocation {
            program: &self.program,
            arguments: words,
            folder,
            environment: &self.environment,
            timeout: self.timeout,
            writes: false,
        }
    }
}

/// Gives what it printed.
fn succeeded(invocation: &Invocation<'_>, mut finished: Finished) -> Result<String, EngineError> {
    if finished.status.success() {
        return Ok(finished.stdout);
    }
    finished.stderr = without_levels(&finished.stderr);
    Err(Failure::of(invocation, &finished).into())
}

/// Drops the `ERRO[0000]` before each line, which would hide that a line quotes the source.
fn without_levels(log: &str) -> String {
    let bare = |line| match str::split_once(line, ']') {
        Some((level, rest)) if level.get(4..5) == Some("[") => rest,
        _ => line,
    };
    log.lines().map(bare).collect::<Vec<_>>().join("\n")
}

//! `driftd check`.

use std::path::Path;

use anyhow::Context as _;
use console::style;
use serde_json::json;

use super::ERROR;
use super::setup::{Setup, read_config};
use crate::config::Config;
use crate::ops::check::{Outcome, Trial, check};
use crate::ops::context::Context;

/// Try the configuration: each engine, backend, database, channel and rule
///
/// It plans nothing, changes nothing and alerts nobody. Exits 1 if anything needs fixing.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  driftd check --config driftd.toml
  driftd check --config /etc/driftd/driftd.toml --stack prod")]
pub struct Check {}

impl Check {
    pub async fn run(self, setup: &Setup) -> anyhow::Result<u8> {
        let file = setup.options.config.as_deref();
        let file = file
            .context("there is nothing to check; pass --config, with a file that `driftd init` can write")?;
        let checks = try_everything(setup, file).await?;
        let passed = checks.iter().all(|check| check.status != Outcome::Failed);
        setup.print(&json!({ "passed": passed, "checks": checks }), || checks.iter().map(line).collect())?;
        Ok(if passed { 0 } else { ERROR })
    }
}

async fn try_everything(setup: &Setup, file: &Path) -> anyhow::Result<Vec<Trial>> {
    let failed = |subject, error: anyhow::Error| Trial::new(subject, Outcome::Failed, format!("{error:#}"));
    let config = match read_config(file) {
        Ok(config) => config,
        Err(error) => return Ok(vec![failed("configuration", error)]),
    };
    let mut checks = vec![Trial::new("configuration", Outcome::Ok, format!("{} is valid", file.display()))];
    let spare = tempfile::tempdir()?;
    let context = match setup.context_with(config).await {
        Ok(context) => {
            checks.push(Trial::new(
                "database",
                Outcome::Ok,
                "it can be opened, and its tables are up to date",
            ));
            context
        }
        // The rest can be tried all the same, with a database that is thrown away.
        Err(error) => {
            checks.push(failed("database", error));
            let without = Config { database: Default::default(), ..read_config(file)? };
            Context { config: read_config(file)?.into(), ..setup.context_in(without, spare.path()).await? }
        }
    };
    checks.extend(check(&context, setup.options.stack.as_deref()).await);
    Ok(checks)
}

fn line(check: &Trial) -> String {
    let status = match check.status {
        Outcome::Ok => style("ok     ").green(),
        Outcome::Warning => style("warning").yellow(),
        Outcome::Failed => style("failed ").red().bold(),
    };
    format!("{status}  {}: {}\n", style(&check.subject).bold(), check.detail)
}

//! `driftd run`.

use anyhow::bail;

use super::setup::Setup;
use crate::config::Config;
use crate::config::stack::Stack;
use crate::daemon::{self, Reloads};

/// Watch the configured stacks: scan on schedule, alert, and revert
///
/// SIGHUP reloads the configuration. SIGTERM stops the probes, and lets an apply finish.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  driftd run --config driftd.toml
  driftd run --config /etc/driftd/driftd.toml --data-dir /var/lib/driftd --log-format json")]
pub struct Run {}

impl Run {
    pub async fn run(self, setup: &Setup) -> anyhow::Result<u8> {
        let reread = || config(setup).map_err(|error| format!("{error:#}"));
        let reloads = Reloads::listen(&reread)?;
        daemon::run(setup.context_with(config(setup)?).await?, reloads).await?;
        Ok(0)
    }
}

fn config(setup: &Setup) -> anyhow::Result<Config> {
    let mut config = setup.config()?;
    config.only = setup.options.stack.clone();
    let is_meant = |entry: &Stack| config.only.as_deref().is_none_or(|name| entry.may_hold(name));
    if !config.stacks.iter().any(is_meant) && !daemon::serves(&config) {
        bail!("there is nothing to watch; pass --config with a file that has a [[stack]], and check --stack");
    }
    Ok(config)
}

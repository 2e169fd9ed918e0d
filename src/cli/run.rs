//! `driftd run`.

use anyhow::bail;

use super::setup::Setup;
use crate::daemon;

/// Watch the configured stacks: scan on schedule, alert, and revert
#[derive(clap::Args)]
pub struct Run {}

impl Run {
    pub async fn run(self, setup: &Setup) -> anyhow::Result<u8> {
        let mut config = setup.config()?;
        config.stacks.retain(|stack| setup.options.stack.as_ref().is_none_or(|name| stack.name == *name));
        if config.stacks.is_empty() && !daemon::serves(&config) {
            bail!(
                "there is nothing to watch; pass --config with a file that has a [[stack]], and check --stack"
            );
        }
        daemon::run(setup.context_with(config).await?).await?;
        Ok(0)
    }
}

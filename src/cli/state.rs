//! `driftd state`.

use serde_json::json;

use super::setup::Setup;
use crate::drift::alert::shorten;
use crate::store::log::LoggedEntry;

/// Work with a stack's state and its history
#[derive(clap::Subcommand)]
pub enum State {
    /// Show what happened to a stack, and who did it
    Log {
        #[arg(id = "name", value_name = "STACK")]
        stack: String,
        /// How many of the newest entries
        #[arg(long, default_value_t = 200)]
        limit: u32,
    },
}

impl State {
    pub async fn run(self, setup: &Setup) -> anyhow::Result<u8> {
        let context = setup.context().await?;
        match self {
            State::Log { stack, limit } => {
                context.only_stack(Some(&stack)).await?;
                let entries = context.store.history(&stack, None, limit.into()).await?;
                let line = |entry: &LoggedEntry| {
                    let at = entry.at.format("%Y-%m-%d %H:%M:%S");
                    format!(
                        "{at}  {:<14}  {}  {}\n",
                        entry.kind,
                        entry.actor,
                        shorten(&entry.detail.to_string(), 600)
                    )
                };
                setup.print(&json!({ "transactions": entries }), || entries.iter().map(line).collect())?;
            }
        }
        Ok(0)
    }
}

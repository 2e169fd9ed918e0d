//! `driftd hold`.

use anyhow::{Context as _, ensure};
use serde_json::json;

use super::setup::Setup;
use crate::config::spelling::Span;
use crate::graph::pattern::AddressPattern;

/// Leave a hand-made fix alone for a while: no reverts, and no repeated alerts
#[derive(clap::Args)]
pub struct Hold {
    /// A resource, a module, or a pattern such as 'aws_instance.*'
    #[arg(required_unless_present = "list")]
    address: Option<AddressPattern>,
    /// How long, such as 4h or 2d
    #[arg(long = "for", value_name = "TIME", required_unless_present_any = ["list", "release"])]
    span: Option<Span>,
    /// Why, for whoever runs into it
    #[arg(long, value_name = "TEXT", required_unless_present_any = ["list", "release"])]
    reason: Option<String>,
    /// End the hold on ADDRESS now
    #[arg(long, conflicts_with = "span")]
    release: bool,
    /// List the holds in force
    #[arg(long, conflicts_with_all = ["address", "span", "release"])]
    list: bool,
}

impl Hold {
    pub async fn run(self, setup: &Setup) -> anyhow::Result<u8> {
        let context = setup.context().await?;
        let line = |hold: &crate::drift::hold::Hold| format!("{}  {} is {hold}\n", hold.stack, hold.address);
        let Some(address) = self.address else {
            let holds = context.store.holds(setup.options.stack.as_deref()).await?;
            let text =
                || if holds.is_empty() { "No holds.\n".to_owned() } else { holds.iter().map(line).collect() };
            return setup.print(&json!({ "holds": holds }), text).map(|()| 0);
        };
        let stack = context.only_stack(setup.options.stack.as_deref()).await?;
        let stack = stack.context("there is no stack to hold anything in; pass --config, or scan first")?;
        match self.span.zip(self.reason) {
            Some((Span(span), reason)) => {
                let hold = context.hold(&stack, address, span, reason).await?;
                setup.print(&json!({ "hold": hold }), || line(&hold))?;
            }
            None => {
                ensure!(
                    context.release(&stack, &address).await?,
                    "{address} is not held; `driftd hold --list` shows the holds"
                );
                setup.print(&json!({ "released": address }), || format!("Released {address}.\n"))?;
            }
        }
        Ok(0)
    }
}

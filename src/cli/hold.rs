//! `driftd hold`.

use std::time::Duration;

use anyhow::{Context as _, ensure};
use serde_json::json;

use super::setup::Setup;
use super::summary;
use crate::config::spelling::Span;
use crate::drift::model::hold;
use crate::graph::pattern::AddressPattern;
use crate::ops::context::Context;
use crate::server::commands::{HoldOrder, ReleaseOrder};

/// Leave a hand-made fix alone for a while: no reverts, and no repeated alerts
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  driftd hold aws_instance.api --for 4h --reason 'scaled up for the incident'
  driftd hold aws_instance.api --release
  driftd hold --list")]
pub struct Hold {
    /// A resource, a module, or a pattern such as 'aws_instance.*'
    #[arg(required_unless_present = "list")]
    address: Option<AddressPattern>,
    /// How long, such as 4h or 2d
    #[arg(long = "for", value_name = "DURATION", required_unless_present_any = ["list", "release"])]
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
        let line = |hold: &hold::Hold| format!("{}  {} is {hold}", hold.stack, hold.address);
        match (self.address, self.span.zip(self.reason)) {
            (None, _) => {
                let holds = list(setup).await?;
                let text = || summary::list(holds.iter().map(line), "No holds.");
                setup.print(&json!({ "holds": holds }), text)?;
            }
            (Some(address), Some((Span(span), reason))) => {
                let hold = place(setup, address, span, reason).await?;
                setup.print(&json!({ "hold": hold }), || summary::row(&line(&hold)))?;
            }
            (Some(address), None) => {
                release(setup, &address).await?;
                setup.print(&json!({ "released": address }), || format!("Released {address}.\n"))?;
            }
        }
        Ok(0)
    }
}

async fn list(setup: &Setup) -> anyhow::Result<Vec<hold::Hold>> {
    if let Some(remote) = setup.remote()? {
        return remote.holds().await;
    }
    let context = setup.context().await?;
    Ok(context.store.holds(setup.known_stack(&context).await?).await?)
}

async fn place(
    setup: &Setup,
    address: AddressPattern,
    span: Duration,
    reason: String,
) -> anyhow::Result<hold::Hold> {
    if let Some(remote) = setup.remote()? {
        let (stack, span) = (setup.options.stack.clone(), humantime::format_duration(span).to_string());
        return remote.hold(&HoldOrder { stack, address, span, reason }).await;
    }
    let (context, stack) = local_stack(setup).await?;
    Ok(context.hold(&stack, address, span, reason).await?)
}

async fn release(setup: &Setup, address: &AddressPattern) -> anyhow::Result<()> {
    if let Some(remote) = setup.remote()? {
        return remote
            .release(&ReleaseOrder { stack: setup.options.stack.clone(), address: address.clone() })
            .await;
    }
    let (context, stack) = local_stack(setup).await?;
    ensure!(
        context.release(&stack, address).await?,
        "{address} is not held; `driftd hold --list` shows the holds"
    );
    Ok(())
}

async fn local_stack(setup: &Setup) -> anyhow::Result<(Context, String)> {
    let context = setup.context().await?;
    let stack = context.only_stack(setup.options.stack.as_deref()).await?;
    Ok((context, stack.context("there is no stack to hold anything in; pass --config, or scan first")?))
}

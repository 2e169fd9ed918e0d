//! `driftd plan` and `driftd apply`.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail};
use secrecy::ExposeSecret;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::arguments::Format;
use super::setup::Setup;
use crate::config::spelling::Span;
use crate::config::stack::Stack;
use crate::drift::revert::gate::Verdict;
use crate::graph::locks::{Access, WHOLE_GRAPH};
use crate::hosted::deploy::{DeployRequest, Deployment, Summary};
use crate::hosted::model::protocol::listed_rows;
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::ops::gate::against_stack;
use crate::text::{count, listed};

/// Nothing was changed, and later it may work.
const DEFERRED: u8 = 3;

/// Show what the code would change in a hosted state, refreshing only that
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  driftd plan infra/prod
  driftd plan infra/prod --full-refresh -- -var-file=prod.tfvars")]
pub struct Plan {
    /// A root module [default: the configured stack, or else this folder]
    dir: Option<PathBuf>,
    /// Refresh every resource; an apply then locks the whole state
    #[arg(long)]
    full_refresh: bool,
    /// Apply without being asked; `plan` never applies
    #[arg(long, short)]
    yes: bool,
    /// For the engine's plan, such as -var, -replace or -target
    #[arg(last = true, value_name = "ENGINE ARGS")]
    options: Vec<String>,
}

/// Deploy to a hosted state, locking only what the plan changes and depends on
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  driftd apply infra/prod  # shows the plan, and asks
  driftd apply infra/prod --yes --lock-timeout 10m -- -var-file=prod.tfvars")]
pub struct Apply {
    #[command(flatten)]
    plan: Plan,
    /// How long to wait for runs that are in the way
    #[arg(long, value_name = "DURATION", default_value = "0s")]
    lock_timeout: Span,
}

#[derive(Serialize)]
struct Outcome<'a> {
    status: &'a str,
    reason: Option<String>,
    /// Left out unless the plan would undo a change that was made by hand.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "without_values")]
    gate: Option<Verdict>,
    #[serde(flatten)]
    summary: serde_json::Value,
}

impl Plan {
    pub async fn run(self, setup: &Setup) -> anyhow::Result<u8> {
        let context = setup.context().await?;
        let stack = self.stack(&context, setup).await?;
        let deployment = Deployment::plan(&context, &stack, &self.request(setup, false)).await?;
        let status = if deployment.summary.locks.is_empty() { "unchanged" } else { "planned" };
        let gate = verdict_on(&deployment, &context, &stack, setup).await;
        let (summary, text) =
            (serde_json::to_value(&deployment.summary)?, describe(&deployment, gate.as_ref()));
        setup.print(&Outcome { status, reason: None, gate, summary }, || text)?;
        Ok(0)
    }

    async fn stack(&self, context: &Context, setup: &Setup) -> anyhow::Result<Stack> {
        // With no stacks of its own, `--stack` is the daemon's name for this folder.
        let is_the_daemons = setup.options.server.is_some() && context.config.stacks.is_empty();
        let name = setup.options.stack.as_deref().filter(|_| !is_the_daemons);
        // A configuration may be there only for its `[[hosted_state]]`.
        let here = (name.is_none() && context.config.stacks.is_empty()).then_some(Path::new("."));
        let mut stacks = context.stacks_meant(self.dir.as_deref().or(here), name).await?;
        if stacks.len() > 1 {
            bail!(
                "name a folder, or say which stack with --stack: {}",
                listed(stacks.iter().map(|stack| &stack.name))
            );
        }
        Ok(context.pinned(&stacks.pop().context("there is no stack to plan; name a folder")?).await)
    }

    fn request(&self, setup: &Setup, is_to_be_applied: bool) -> DeployRequest {
        let in_colour = setup.options.format == Format::Text && console::colors_enabled();
        DeployRequest {
            options: self.options.clone(),
            full_refresh: self.full_refresh,
            in_colour,
            is_to_be_applied,
        }
    }
}

impl Apply {
    pub async fn run(mut self, setup: &Setup) -> anyhow::Result<u8> {
        self.take_the_engines_options()?;
        setup.require_consent(self.plan.yes)?;
        let context = setup.context().await?;
        let stack = self.plan.stack(&context, setup).await?;
        let deployment = Deployment::plan(&context, &stack, &self.plan.request(setup, true)).await?;
        let gate = verdict_on(&deployment, &context, &stack, setup).await;
        let (summary, text) =
            (serde_json::to_value(&deployment.summary)?, describe(&deployment, gate.as_ref()));
        if deployment.summary.locks.is_empty() {
            return setup
                .print(&Outcome { status: "unchanged", reason: None, gate, summary }, || text)
                .map(|()| 0);
        }
        if !setup.confirm(self.plan.yes, text).await {
            bail!("nothing was applied");
        }
        let (status, reason, code) = match deployment.apply(self.lock_timeout.0).await {
            Ok(()) => ("applied", None, 0),
            Err(OpError::Busy(reason)) => ("deferred", Some(reason), DEFERRED),
            Err(error) => return Err(error.into()),
        };
        let text = reason
            .as_ref()
            .map_or("Applied.\n".to_owned(), |reason| format!("Nothing was applied: {reason}\n"));
        setup.print(&Outcome { status, reason, gate, summary }, || text).map(|()| code)
    }

    /// A pipeline's habits: these two mean what driftd's own options do.
    fn take_the_engines_options(&mut self) -> anyhow::Result<()> {
        for word in std::mem::take(&mut self.plan.options) {
            match word.strip_prefix('-').map(|option| option.trim_start_matches('-')) {
                Some("auto-approve") => self.plan.yes = true,
                Some(option) if option.starts_with("lock-timeout") => {
                    let span = option.split_once('=').and_then(|(_, text)| text.parse().ok());
                    self.lock_timeout = span.context("write -lock-timeout like -lock-timeout=5m")?;
                }
                _ => self.plan.options.push(word),
            }
        }
        Ok(())
    }
}

/// What `driftd gate` would say of the plan, if it undoes anything that is protected or rejected. It stops no deploy.
async fn verdict_on(
    deployment: &Deployment<'_>,
    context: &Context,
    stack: &Stack,
    setup: &Setup,
) -> Option<Verdict> {
    let saved = deployment.engines_plan()?;
    let gate = async {
        match setup.remote()? {
            Some(remote) => remote.gate(saved.json.expose_secret().to_owned()).await,
            None => Ok(against_stack(context, &saved.plan, &stack.name).await?),
        }
    }
    .await;
    let gate =
        gate.inspect_err(|error| tracing::warn!("the gate could not judge this plan: {error:#}")).ok()?;
    (!gate.blocking.is_empty() || !gate.rejected.is_empty())
        .then(|| gate.into_verdict(&setup.command_flags()))
}

fn without_values<S: Serializer>(verdict: &Option<Verdict>, serializer: S) -> Result<S::Ok, S::Error> {
    let brief = |Verdict { passed, resources, message, .. }: &Verdict| json!({ "passed": passed, "resources": resources, "message": message });
    verdict.as_ref().map(brief).serialize(serializer)
}

fn describe(deployment: &Deployment<'_>, verdict: Option<&Verdict>) -> String {
    let Summary { state, version, resources, refreshed, outputs, locks, warnings, .. } = &deployment.summary;
    let plan = match deployment.text.as_str() {
        "" => {
            "No changes: the state matches the code. To look for drift, use `driftd scan` or --full-refresh."
        }
        text => text.trim_end(),
    };
    let resources = count(*resources, "resource");
    let mut lines = vec![format!(
        "{plan}\n\nPlanned on version {version} of {state}. Refreshed {refreshed} of {resources}."
    )];
    if !outputs.is_empty() {
        lines.push(format!("Outputs that change: {}.", listed(outputs)));
    }
    let written: Vec<&String> =
        locks.iter().filter(|(_, access)| **access == Access::Write).map(|(row, _)| row).collect();
    if locks.contains_key(WHOLE_GRAPH) {
        lines.push("The apply locks the whole state.".into());
    } else if !locks.is_empty() {
        let read = locks.len() - written.len();
        lines.push(format!(
            "The apply locks {} for writing, and {read} more for reading.",
            listed_rows(written)
        ));
    }
    lines.extend(warnings.iter().map(|warning| format!("Warning: {warning}.")));
    lines
        .extend(verdict.map(|verdict| format!("\nThe gate says: {}", super::gate::text(verdict).trim_end())));
    lines.join("\n") + "\n"
}

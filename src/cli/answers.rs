//! `driftd revert`, `accept` and `adopt`: the three answers to a finding.

use anyhow::Context as _;
use console::style;
use serde_json::json;

use super::setup::{Setup, announce};
use super::summary;
use crate::drift::revert::approval::{Answer, Permissions};
use crate::ops::answer::adopt::{Request, adopt, patch};
use crate::ops::answer::{Preview, answer};
use crate::render::outline::LONGEST_LINE;
use crate::text::shorten;

const DECLINED: &str = "nothing was changed";

#[derive(clap::Args)]
struct Target {
    /// The finding's ID, or enough of its start
    id: String,
    /// Go ahead without asking
    #[arg(long, short)]
    yes: bool,
    /// Why, for the log
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

/// Put real back to what was deployed, with a plan that changes nothing else
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  driftd revert 3fa2c1                        # shows the plan, and asks
  driftd revert 3fa2c1 --yes --reason INC-12  # in a script
  driftd revert 3fa2c1 --recreate             # an object that was deleted")]
pub struct Revert {
    #[command(flatten)]
    target: Target,
    /// Allow creating a deleted object again
    #[arg(long)]
    recreate: bool,
    /// Allow replacing the object, where it cannot be changed in place
    #[arg(long)]
    replace: bool,
    /// Allow an update that may write the code's secrets over ones that were rotated since
    #[arg(long)]
    overwrite_secrets: bool,
}

/// Take real as right: store it in the state, and close the finding
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  driftd accept 3fa2c1 --reason 'resized on purpose'
  driftd accept 3fa2c1 --yes --config driftd.toml")]
pub struct Accept {
    #[command(flatten)]
    target: Target,
}

/// Write the real value into the code, or import what was made by hand, and prove it with a plan
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  driftd adopt 3fa2c1                       # shows the edit, and asks
  driftd adopt 9b41e0 c07d52 --stack shop   # imports two unmanaged objects there
  driftd adopt 3fa2c1 --patch --server https://driftd.example.com | git apply")]
pub struct Adopt {
    /// The ID of a finding or of an unmanaged object, or enough of its start
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    /// Go ahead without asking
    #[arg(long, short)]
    yes: bool,
    /// Why, for the log
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Only the additions of this type or with this import ID; may be repeated
    #[arg(long, value_name = "TYPE|ID")]
    only: Vec<String>,
    /// Print a diff for `git apply`, and write nothing
    #[arg(long)]
    patch: bool,
}

impl Revert {
    pub async fn run(self, setup: &Setup) -> anyhow::Result<u8> {
        let Revert { target, recreate, replace, overwrite_secrets } = self;
        let permissions = Permissions { recreate, replace, overwrite_secrets };
        target.answer(setup, Answer::Revert(permissions), "Reverted").await
    }
}

impl Accept {
    pub async fn run(self, setup: &Setup) -> anyhow::Result<u8> {
        self.target.answer(setup, Answer::Accept, "Accepted").await
    }
}

impl Target {
    async fn answer(self, setup: &Setup, how: Answer, done: &str) -> anyhow::Result<u8> {
        setup.require_consent(self.yes)?;
        let mut warnings = Vec::new();
        let confirm = |preview: Preview| {
            let text = describe(&preview);
            warnings = preview.warnings;
            setup.confirm(self.yes, text)
        };
        let finding = match setup.remote()? {
            Some(remote) => remote.answer(&self.id, how, self.reason, confirm).await?,
            None => {
                let context = setup.context().await?;
                let outcome = answer(&context, &self.id, how, self.reason, confirm).await;
                announce(&context).await;
                outcome?
            }
        };
        let finding = finding.context(DECLINED)?;
        setup.print(&json!({ "finding": finding, "warnings": warnings }), || {
            format!("{done} {}.\n", finding.address)
        })?;
        Ok(0)
    }
}

impl Adopt {
    pub async fn run(self, setup: &Setup) -> anyhow::Result<u8> {
        let Adopt { ids, yes, reason, only, .. } = self;
        let request = Request { ids, stack: setup.options.stack.clone(), only, reason };
        if self.patch {
            let patch = match (setup.remote()?, request.ids.as_slice()) {
                (Some(remote), [id]) if request.only.is_empty() => remote.patch(id).await?,
                (Some(_), _) => anyhow::bail!("a daemon makes the patch of one whole finding at a time"),
                (None, _) => patch(&setup.context().await?, &request).await?,
            };
            return setup.print(&json!({ "patch": patch }), || patch.clone()).map(|()| 0);
        }
        anyhow::ensure!(
            setup.options.server.is_none(),
            "a daemon does not edit its code; pass --patch for a diff to apply"
        );
        setup.require_consent(yes)?;
        let context = setup.context().await?;
        let adopted = adopt(&context, &request, |diff| setup.confirm(yes, diff)).await?.context(DECLINED)?;
        announce(&context).await;
        setup.print(&json!(adopted), || {
            let imports =
                adopted.imports.iter().map(|address| format!("The next deploy will import {address}.\n"));
            let files = (adopted.files.iter()).map(|file| {
                format!("Changed {}; a plan agrees. Review it, and commit it.\n", file.display())
            });
            let warnings = adopted.warnings.iter().map(|warning| format!("warning: {warning}\n"));
            imports.chain(files).chain(warnings).collect()
        })?;
        Ok(0)
    }
}

fn describe(preview: &Preview) -> String {
    let effects = preview.effects.iter().map(|effect| format!("  {}\n", shorten(effect, LONGEST_LINE)));
    let warnings = preview
        .warnings
        .iter()
        .map(|warning| format!("{} {warning}\n", style("warning:").for_stderr().yellow().bold()));
    format!(
        "{}driftd will\n{}",
        summary::of_finding(&preview.finding),
        effects.chain(warnings).collect::<String>()
    )
}

//! `driftd adopt`.

use anyhow::Context as _;
use serde_json::json;

use super::DECLINED;
use crate::cli::setup::{Setup, announce};
use crate::ops::answer::adopt::{Request, adopt, patch};
use crate::ops::pull_requests;

/// Write the real value into the code, or import what was made by hand, and prove it with a plan
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  driftd adopt 3fa2c1 --pr                  # shows the edit, asks, and opens a pull request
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
    /// Push a branch and open a pull request, and leave the files here as they are
    #[arg(long, conflicts_with = "patch")]
    pr: bool,
}

impl Adopt {
    pub async fn run(self, setup: &Setup) -> anyhow::Result<u8> {
        let Adopt { ids, yes, reason, only, .. } = self;
        let request = Request { ids, stack: setup.options.stack.clone(), only, reason };
        if self.pr {
            return open_pull_request(setup, &request, yes).await;
        }
        if self.patch {
            let patch = match setup.remote()? {
                Some(remote) => remote.patch(&request).await?,
                None => patch(&setup.context().await?, &request).await?,
            };
            return setup.print(&json!({ "patch": patch }), || patch.clone()).map(|()| 0);
        }
        anyhow::ensure!(
            setup.options.server.is_none(),
            "a daemon does not edit its code; pass --patch for a diff to apply, or --pr"
        );
        setup.require_consent(yes)?;
        let context = setup.context().await?;
        let adopted = adopt(&context, &request, |diff| setup.confirm(yes, diff)).await?.context(DECLINED)?;
        announce(&context).await;
        setup.print(&json!(adopted), || {
            let imports =
                adopted.imports.iter().map(|address| format!("The next deploy will import {address}.\n"));
            let proof = adopted.proof.iter().map(|sentence| format!("{sentence}\n"));
            let files = (adopted.files.iter())
                .map(|file| format!("Changed {}. Review it, and commit it.\n", file.display()));
            let warnings = adopted.warnings.iter().map(|warning| format!("warning: {warning}\n"));
            proof.chain(imports).chain(files).chain(warnings).collect()
        })?;
        Ok(0)
    }
}

async fn open_pull_request(setup: &Setup, request: &Request, yes: bool) -> anyhow::Result<u8> {
    setup.require_consent(yes)?;
    let confirm = |diff| setup.confirm(yes, diff);
    let opened = match setup.remote()? {
        Some(remote) => remote.pull_request(request, confirm).await?,
        None => pull_requests::open(&setup.context().await?, request, confirm).await?,
    };
    let opened = opened.context(DECLINED)?;
    setup.print(&opened, || {
        let warnings = opened.warnings.iter().map(|warning| format!("warning: {warning}\n"));
        format!("The pull request is open: {}\n", opened.url) + &warnings.collect::<String>()
    })?;
    Ok(0)
}

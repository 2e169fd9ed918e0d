//! `driftd revert`.

use anyhow::{bail, ensure};

use super::Consent;
use crate::cli::findings::Filter;
use crate::cli::setup::Setup;
use crate::drift::model::finding::Finding;
use crate::drift::revert::approval::{Answer, Permissions};
use crate::drift::revert::obstacles::why_not_theirs;

/// Put real back to what was deployed, with a plan that changes nothing else
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  driftd revert 3fa2c1                        # shows the plan, and asks
  driftd revert 3fa2c1 9b41e0 --remove --yes  # both at once, with what was added, in a script
  driftd revert --stack prod --who intern     # all that `driftd findings` lists for this filter")]
#[command(group = clap::ArgGroup::new("which").args(["ids", "all", "search", "who"]).required(true).multiple(true))]
pub struct Revert {
    /// The ID of a finding, or enough of its start
    #[arg(value_name = "ID", conflicts_with_all = ["all", "search", "who"])]
    ids: Vec<String>,
    /// All open drift of the stack
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    consent: Consent,
    /// Allow creating a deleted object again
    #[arg(long)]
    recreate: bool,
    /// Allow replacing the object, where it cannot be changed in place
    #[arg(long)]
    replace: bool,
    /// Allow an update that may write the code's secrets over ones that were rotated since
    #[arg(long)]
    overwrite_secrets: bool,
    /// Also delete what was added by hand, such as a rule, a policy or a key
    #[arg(long)]
    remove: bool,
}

impl Revert {
    pub async fn run(self, setup: &Setup) -> anyhow::Result<u8> {
        let Revert { mut ids, all, filter, consent, recreate, replace, overwrite_secrets, remove } = self;
        if ids.is_empty() {
            // A script's unset variable must not stand for everything.
            ensure!(all || !filter.has_a_blank(), "a filter is empty; to revert all open drift, pass --all");
            let who = filter.who.clone();
            let matching =
                Vec::from_iter(filter.open(setup).await?.into_iter().filter(Finding::is_open_drift));
            if let Some(reason) = who.and_then(|who| why_not_theirs(&matching, &who)) {
                bail!(reason);
            }
            ids.extend(matching.into_iter().map(|finding| finding.id));
            ensure!(!ids.is_empty(), "no open drift matches, so nothing was changed");
        }
        let permissions = Permissions { recreate, replace, overwrite_secrets, remove };
        consent.answer(setup, &ids, Answer::Revert(permissions), "Reverted").await
    }
}

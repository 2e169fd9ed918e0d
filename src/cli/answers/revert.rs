//! `driftd revert`.

use super::Target;
use crate::cli::setup::Setup;
use crate::drift::revert::approval::{Answer, Permissions};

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
    /// Also delete what was added by hand, such as a rule, a policy or a key
    #[arg(long)]
    remove: bool,
}

impl Revert {
    pub async fn run(self, setup: &Setup) -> anyhow::Result<u8> {
        let Revert { target, recreate, replace, overwrite_secrets, remove } = self;
        let permissions = Permissions { recreate, replace, overwrite_secrets, remove };
        target.answer(setup, Answer::Revert(permissions), "Reverted").await
    }
}

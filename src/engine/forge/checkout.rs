//! The user's own checkout, which is only ever read.

use std::path::{Path, PathBuf};

use super::git::Git;
use crate::engine::EngineError;
use crate::engine::names::DATA_FOLDER;
use crate::engine::process::Runner;
use crate::engine::process::environment::Environment;

const CODE: [&str; 6] = [".tf", ".tofu", ".tfvars", ".hcl", ".tf.json", ".tfvars.json"];
/// What code commonly reads from other folders.
const DATA: [&str; 6] = [".json", ".yaml", ".yml", ".tpl", ".tftpl", ".csv"];

/// Where a checkout's code comes from.
pub struct Upstream {
    pub top: PathBuf,
    /// It can hold a token.
    pub remote: String,
    /// The branch that the checkout follows, or else `HEAD`, for the remote's default.
    pub reference: String,
}

/// A file in which a checkout differs from a commit.
pub struct Difference {
    /// From the top of the checkout.
    pub path: String,
    /// The commit has it.
    pub is_tracked: bool,
}

/// None if `folder` is in no checkout, or that has no remote.
pub async fn upstream_of(
    runner: &Runner,
    environment: &Environment,
    folder: &Path,
) -> Result<Option<Upstream>, EngineError> {
    let folder = folder.canonicalize().map_err(EngineError::io("open", folder))?;
    let Some(top) = folder.ancestors().find(|ancestor| ancestor.join(".git").exists()) else {
        return Ok(None);
    };
    let git = Git::new(runner, environment)?;
    let format = "--format=%(HEAD)%(upstream:remotename) %(upstream:remoteref)";
    let branches = git.run(top, &["for-each-ref", format, "refs/heads/"]).await?;
    let followed = branches.lines().find_map(|line| line.strip_prefix('*')?.split_once(' '));
    let remotes = git.run(top, &["remote"]).await?;
    let remotes: Vec<&str> = remotes.lines().collect();
    let (name, reference) = match (followed, remotes.as_slice()) {
        (Some((name, branch)), _) if remotes.contains(&name) && !branch.is_empty() => (name, branch),
        (_, [only]) => (*only, "HEAD"),
        _ if remotes.contains(&"origin") => ("origin", "HEAD"),
        _ => return Ok(None),
    };
    let remote = git.run(top, &["remote", "get-url", "--", name]).await?;
    Ok(Some(Upstream { top: top.to_owned(), remote, reference: reference.to_owned() }))
}

impl Difference {
    /// Whether a plan of the root in `folder`, which starts from the top too, may come out otherwise for it.
    pub fn bears_on(&self, folder: &Path) -> bool {
        let (path, has_ending) = (Path::new(&self.path), |ending: &&str| self.path.ends_with(*ending));
        let is_in = |folder: &str| path.iter().any(|name| name == folder);
        if is_in(DATA_FOLDER) || is_in(".terragrunt-cache") || self.path.contains(".tfstate") {
            return false;
        }
        if !self.is_tracked {
            return CODE.iter().any(has_ending) && !self.path.ends_with(".terraform.lock.hcl");
        }
        let is_hidden = path.iter().any(|name| name.as_encoded_bytes().starts_with(b"."));
        // A submodule's name has no ending.
        let may_be_read =
            DATA.iter().any(has_ending) || path.extension().is_none() || path.starts_with(folder);
        CODE.iter().any(has_ending) || (may_be_read && !is_hidden && !self.path.ends_with(".md"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_and_what_it_may_read_bear_on_a_proof_and_prose_and_states_do_not() {
        for (path, is_tracked, bears) in [
            ("prod/main.tf", true, true),
            ("modules/queue/extra.tf", false, true),
            ("prod/local.auto.tfvars", false, true),
            ("root.hcl", true, true),
            ("policies/read.json", true, true),
            ("prod/boot.sh", true, true),
            ("vendor/modules", true, true),
            ("prod/.terraform.lock.hcl", true, true),
            ("prod/.terraform.lock.hcl", false, false),
            ("prod/.terraform/modules/vpc/main.tf", false, false),
            ("prod/terraform.tfstate", true, false),
            ("prod/README.md", true, false),
            ("prod/plan.json", false, false),
            (".github/workflows/ci.yml", true, false),
            ("app/main.go", true, false),
        ] {
            let difference = Difference { path: path.into(), is_tracked };
            assert_eq!(difference.bears_on(Path::new("prod")), bears, "{path}");
        }
    }
}

//! A unit's source at a git branch. Terragrunt clones it once, and never looks at the branch again.

use std::fs;
use std::io;
use std::path::Path;
use std::time::Duration;

use super::{DOWNLOADS, UNIT_NOTE};
use crate::engine::EngineError;
use crate::engine::process::environment::Environment;
use crate::engine::process::options::arguments;
use crate::engine::process::{Invocation, Runner};
use crate::engine::sources::git::git_in;

/// False for a tag, a commit, and whatever is no clone.
pub async fn has_moved(
    runner: &Runner,
    download: &Path,
    environment: &Environment,
    timeout: Duration,
) -> Result<bool, EngineError> {
    let head = fs::read_to_string(download.join(".git/HEAD")).unwrap_or_default();
    let Some(branch) = head.trim().strip_prefix("ref: ") else { return Ok(false) };
    let (program, environment) = git_in(environment)?;
    let git = |arguments| Invocation {
        program: &program,
        arguments,
        folder: download,
        environment: &environment,
        timeout,
        writes: false,
    };
    let cloned = runner.run(&git(arguments(["rev-parse", "HEAD"]))).await?;
    let remote = runner.run(&git(arguments(["ls-remote", "origin", branch]))).await?;
    if !(cloned.status.success() && remote.status.success()) {
        // Its own words can hold the URL, with a token.
        return Err(EngineError::Git(format!("cannot look up {branch} of the unit's source")));
    }
    Ok(!remote.stdout.contains(&format!("{}\t{branch}\n", cloned.stdout.trim())))
}

/// Each of the stack's download folders is emptied when it is next used.
pub fn expire_downloads(home: &Path) -> io::Result<()> {
    for entry in fs::read_dir(home.join(DOWNLOADS))? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == UNIT_NOTE) {
            fs::write(path, "")?;
        }
    }
    Ok(())
}

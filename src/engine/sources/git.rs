//! driftd's own clone of one ref of a repository, made with the user's git and its credentials.
//!
//! Each commit is checked out in a folder of its own, which no later fetch changes and which stays for
//! as long as anyone holds it. Code can ask git where it is, so a checkout is named like the repository,
//! and knows its remote and its branch. The URL can hold a token, so it is on no command line.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::drift::secrets::{Scrubber, written_and_decoded};
use crate::engine::files::atomic::{self, Readers};
use crate::engine::files::leftovers::Leftovers;
use crate::engine::files::lock::{exclusively, if_free};
use crate::engine::files::modes::undo_umask;
use crate::engine::files::scratch::create_private_folder;
use crate::engine::process::environment::{Environment, for_engine};
use crate::engine::process::{Invocation, Runner};
use crate::engine::{EngineError, binary};

const LONGEST_RUN: Duration = Duration::from_secs(5 * 60);
const TIP: &str = "refs/driftd/tip";
const URL_VARIABLE: &str = "DRIFTD_GIT_URL";
const WITH_URL: &str = "--config-env=remote.origin.url=DRIFTD_GIT_URL";
/// These would point git at the repository that driftd was started in, as a hook's environment does.
const MISLEADING: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"];

pub struct Repository<'a> {
    runner: &'a Runner,
    program: PathBuf,
    home: PathBuf,
    reference: &'a str,
    /// The URL without its credentials.
    shown: String,
    scrubber: Scrubber,
    environment: Environment,
    timeout: Duration,
}

/// How the last fetch went.
#[derive(Serialize, Deserialize)]
pub struct Fetch {
    /// From the last one that worked.
    pub commit: Option<String>,
    /// The branch or tag that led to it, as in `refs/heads/main`; empty for a commit ID.
    full_name: Option<String>,
    pub failure: Option<String>,
    ended: SystemTime,
}

pub struct Checkout {
    pub folder: PathBuf,
    /// Keeps the folder from being cleared away.
    pub hold: Arc<File>,
}

impl<'a> Repository<'a> {
    /// `clones` is the folder of all driftd's clones. A `url` that is a relative path starts from `base`.
    pub fn new(
        runner: &'a Runner,
        clones: &Path,
        (url, base): (&str, &Path),
        reference: &'a str,
        inherited: &Environment,
        timeout: Duration,
    ) -> Result<Repository<'a>, EngineError> {
        let url = if url.contains(':') { url.to_owned() } else { base.join(url).display().to_string() };
        let (shown, credentials) = without_credentials(&url);
        let (program, mut environment) = git_in(inherited)?;
        environment.insert(URL_VARIABLE.into(), url.into());
        let home = clones.join(&hex::encode(Sha256::digest(format!("{shown}\n{reference}")))[..16]);
        create_private_folder(&home.join("trees")).map_err(EngineError::io("create", &home))?;
        let timeout = timeout.min(LONGEST_RUN);
        let scrubber = Scrubber::of_credentials(credentials);
        Ok(Repository { runner, program, home, reference, shown, scrubber, environment, timeout })
    }

    pub fn last_fetch(&self) -> Option<Fetch> {
        serde_json::from_slice(&fs::read(self.home.join("fetch.json")).ok()?).ok()
    }

    /// Whoever had to wait for another fetch shares its outcome.
    pub async fn fetch(&self) -> Result<Fetch, EngineError> {
        let asked = SystemTime::now();
        let _turn = exclusively(&self.home.join("lock"), &self.runner.stop).await?;
        let (mut commit, mut full_name) = match self.last_fetch() {
            Some(fetch) if (asked..=SystemTime::now()).contains(&fetch.ended) => return Ok(fetch),
            other => other.map(|fetch| (fetch.commit, fetch.full_name)).unwrap_or_default(),
        };
        let attempt = async {
            let tip = Some(self.fetch_tip().await?);
            if tip != commit || full_name.is_none() {
                (full_name, commit) = (Some(self.full_name().await?), tip);
            }
            Ok(())
        };
        let failure = match attempt.await {
            Ok(()) => None,
            Err(EngineError::Stopped) => return Err(EngineError::Stopped),
            Err(error) => Some(format!("cannot fetch {} of {}: {error}", self.reference, self.shown)),
        };
        let fetch = Fetch { commit, full_name, failure, ended: SystemTime::now() };
        let record = self.home.join("fetch.json");
        let write = || atomic::replace(&record, &serde_json::to_vec(&fetch)?, Readers::Owner);
        write().map_err(EngineError::io("write", &record))?;
        Ok(fetch)
    }

    async fn fetch_tip(&self) -> Result<String, EngineError> {
        let bare = self.bare();
        // Left by a git that was killed: no other is at work here.
        for leftover in ["shallow.lock", "config.lock", "packed-refs.lock", "refs/driftd/tip.lock"] {
            _ = fs::remove_file(bare.join(leftover));
        }
        self.git(&self.home, &["init", "--quiet", "--bare", "clone.git"]).await?;
        let wanted = format!("+{}:{TIP}", self.reference);
        let options = ["--quiet", "--depth=1", "--no-tags", "--no-write-fetch-head", "origin", &wanted];
        self.git(&bare, &[&[WITH_URL, "--git-dir=.", "fetch"], &options[..]].concat()).await?;
        self.git(&bare, &["--git-dir=.", "rev-parse", "--verify", &format!("{TIP}^{{commit}}")]).await
    }

    async fn full_name(&self) -> Result<String, EngineError> {
        let words = [WITH_URL, "--git-dir=.", "ls-remote", "--symref", "origin", self.reference];
        Ok(full_name_in(&self.git(&self.bare(), &words).await?, self.reference)
            .unwrap_or_default()
            .to_owned())
    }

    /// A new checkout takes the place of those that nobody holds.
    pub async fn check_out(&self, commit: &str, leftovers: &Leftovers) -> Result<Checkout, EngineError> {
        let place = self.home.join("trees").join(commit);
        let folder = place.join(repository_name(&self.shown));
        if let Some(checkout) = held(&place, &folder) {
            return Ok(checkout);
        }
        let _turn = exclusively(&self.home.join("lock"), &self.runner.stop).await?;
        if let Some(checkout) = held(&place, &folder) {
            return Ok(checkout);
        }
        self.clear_unused(leftovers);
        let marker = place.with_extension("ready");
        // One that stays, for an apply that may be working in it, is from before checkouts had a name.
        if !marker.exists() {
            _ = fs::remove_dir_all(&place);
        }
        fs::create_dir_all(&folder).map_err(EngineError::io("create", &folder))?;
        self.fill(&folder, commit).await?;
        undo_umask(&folder).map_err(EngineError::io("prepare", &folder))?;
        let hold = File::create(&marker).and_then(|file| file.lock_shared().map(|()| file));
        Ok(Checkout { folder, hold: Arc::new(hold.map_err(EngineError::io("lock", &marker))?) })
    }

    /// A repository of its own: worktrees share their branches, so only one could be on the ref's.
    async fn fill(&self, folder: &Path, commit: &str) -> Result<(), EngineError> {
        self.git(folder, &["init", "--quiet"]).await?;
        let local = ["-c", "protocol.file.allow=always", "-c", "protocol.version=2"];
        let fetch = ["fetch", "--quiet", "--depth=1", "--no-tags", "../../../clone.git", commit];
        self.git(folder, &[&local[..], &fetch].concat()).await?;
        let name = self.last_fetch().and_then(|fetch| fetch.full_name).unwrap_or_default();
        let position = name.strip_prefix("refs/heads/").map_or(vec!["--detach"], |branch| vec!["-B", branch]);
        self.git(folder, &[&[WITH_URL, "checkout", "--quiet", "--force"], &position[..], &[commit]].concat())
            .await?;
        if name.starts_with("refs/tags/") {
            self.git(folder, &["update-ref", &name, commit]).await?;
        }
        if folder.join(".gitmodules").exists() {
            // In two steps: the URL resolves relative ones, and must not pass on to the submodules' own clones.
            self.git(folder, &[WITH_URL, "submodule", "--quiet", "init"]).await?;
            self.git(folder, &[WITH_URL, "submodule", "--quiet", "sync"]).await?;
            self.git(folder, &["submodule", "--quiet", "update", "--init", "--recursive"]).await?;
        }
        self.git(folder, &["config", "--", "remote.origin.url", &self.shown]).await.map(drop)
    }

    fn clear_unused(&self, leftovers: &Leftovers) {
        let entries = fs::read_dir(self.home.join("trees")).into_iter().flatten().flatten();
        for folder in entries.map(|entry| entry.path()).filter(|path| path.is_dir()) {
            let marker = folder.with_extension("ready");
            if let Ok(Some(_unused)) = if_free(&marker)
                && leftovers.release(&folder)
            {
                _ = fs::remove_file(&marker).and_then(|()| fs::remove_dir_all(&folder));
            }
        }
    }

    fn bare(&self) -> PathBuf {
        self.home.join("clone.git")
    }

    async fn git(&self, folder: &Path, words: &[&str]) -> Result<String, EngineError> {
        let in_foreground = ["-c", "gc.autoDetach=false", "-c", "maintenance.autoDetach=false"];
        let invocation = Invocation {
            program: &self.program,
            arguments: in_foreground.iter().chain(words).map(OsString::from).collect(),
            folder,
            environment: &self.environment,
            timeout: self.timeout,
            writes: false,
        };
        let finished = match self.runner.run(&invocation).await {
            Err(EngineError::TimedOut { after, .. }) => {
                return Err(EngineError::Git(format!("no answer in {}", humantime::format_duration(after))));
            }
            outcome => outcome?,
        };
        if finished.status.success() {
            return Ok(finished.stdout.trim().to_owned());
        }
        let said = self.scrubber.scrub(&finished.stderr);
        Err(EngineError::Git(said.split_whitespace().collect::<Vec<_>>().join(" ")))
    }
}

/// The user's git, and an environment in which it asks no questions.
pub(in crate::engine) fn git_in(inherited: &Environment) -> Result<(PathBuf, Environment), EngineError> {
    let mut environment = for_engine(inherited);
    environment.retain(|name, _| !MISLEADING.iter().any(|misleading| name == misleading));
    // With nobody to answer, a question from ssh must fail and not wait.
    environment.entry("SSH_ASKPASS".into()).or_insert("false".into());
    environment.entry("SSH_ASKPASS_REQUIRE".into()).or_insert("force".into());
    let program = binary::find_program(&["git"], &environment).ok_or(EngineError::NoProgram {
        name: "git".into(),
        needed_for: "a stack with `git`, or a pull request,",
    })?;
    Ok((program, environment))
}

/// The marker is made last and removed first, so a folder that has one is whole.
fn held(place: &Path, folder: &Path) -> Option<Checkout> {
    let marker = place.with_extension("ready");
    let hold = File::open(&marker).ok().filter(|file| file.try_lock_shared().is_ok())?;
    (marker.exists() && folder.join(".git").is_dir())
        .then(|| Checkout { folder: folder.to_owned(), hold: Arc::new(hold) })
}

/// What `git clone` would call the folder.
fn repository_name(url: &str) -> &str {
    let path = url.split(['?', '#']).next().unwrap_or(url).trim_end_matches('/');
    let path = path.strip_suffix(".git").unwrap_or(path).trim_end_matches('/');
    path.rsplit(['/', ':']).next().filter(|name| !matches!(*name, "" | "." | "..")).unwrap_or("repository")
}

/// What `reference` means among the lines of `ls-remote --symref`, in git's own order of preference.
pub(in crate::engine) fn full_name_in<'a>(listed: &'a str, reference: &str) -> Option<&'a str> {
    ["", "refs/", "refs/tags/", "refs/heads/"].iter().find_map(|prefix| {
        let mut lines = listed.lines().filter_map(|line| line.split_once('\t'));
        let (target, name) = lines.find(|(_, name)| name.strip_prefix(prefix) == Some(reference))?;
        Some(target.strip_prefix("ref: ").unwrap_or(name))
    })
}

/// A token can stand in a web URL as the password or as the user's name.
fn without_credentials(text: &str) -> (String, Vec<String>) {
    let Some(mut url) = url::Url::parse(text).ok().filter(|url| url.scheme().starts_with("http")) else {
        return (text.to_owned(), Vec::new());
    };
    let credentials = written_and_decoded(url.password().unwrap_or(url.username()));
    _ = url.set_password(None);
    _ = url.set_username("");
    (url.into(), credentials.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checkout_is_named_as_a_clone_would_be() {
        for url in
            ["git@example.com:infra.git", "https://example.com/a/infra/", "/srv/infra/.git", "ssh://h/infra"]
        {
            assert_eq!(repository_name(url), "infra", "{url}");
        }
        assert_eq!(repository_name("/srv/infra/.."), "repository");
    }

    #[test]
    fn a_ref_is_the_branch_or_tag_that_git_takes_it_for() {
        let listed = "ref: refs/heads/trunk\tHEAD\na\tHEAD\nb\trefs/heads/old/main\nc\trefs/heads/main\n\
                      d\trefs/heads/v1\ne\trefs/tags/v1";
        let names = ["HEAD", "main", "v1", "0a1b"].map(|reference| full_name_in(listed, reference));
        assert_eq!(names, [Some("refs/heads/trunk"), Some("refs/heads/main"), Some("refs/tags/v1"), None]);
    }
}

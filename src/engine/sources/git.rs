//! driftd's own clone of one ref of a repository, made with the user's git and its credentials.
//!
//! Each commit is checked out in a folder of its own, which no later fetch changes and which stays for
//! as long as anyone holds it. The URL can hold a token, so it is on no command line.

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
        let mut environment = for_engine(inherited);
        environment.retain(|name, _| !MISLEADING.iter().any(|misleading| name == misleading));
        environment.insert(URL_VARIABLE.into(), url.into());
        // With nobody to answer, a question from ssh must fail and not wait.
        environment.entry("SSH_ASKPASS".into()).or_insert("false".into());
        environment.entry("SSH_ASKPASS_REQUIRE".into()).or_insert("force".into());
        let program = binary::find_program(&["git"], &environment)
            .ok_or(EngineError::NoProgram { name: "git".into(), needed_for: "a stack with `git`" })?;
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
        let earlier = match self.last_fetch() {
            Some(fetch) if (asked..=SystemTime::now()).contains(&fetch.ended) => return Ok(fetch),
            other => other.and_then(|fetch| fetch.commit),
        };
        let (commit, failure) = match self.fetch_tip().await {
            Ok(commit) => (Some(commit), None),
            Err(EngineError::Stopped) => return Err(EngineError::Stopped),
            Err(error) => {
                (earlier, Some(format!("cannot fetch {} of {}: {error}", self.reference, self.shown)))
            }
        };
        let fetch = Fetch { commit, failure, ended: SystemTime::now() };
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

    /// A new checkout takes the place of those that nobody holds.
    pub async fn check_out(&self, commit: &str, leftovers: &Leftovers) -> Result<Checkout, EngineError> {
        let folder = self.home.join("trees").join(commit);
        if let Some(checkout) = held(&folder) {
            return Ok(checkout);
        }
        let _turn = exclusively(&self.home.join("lock"), &self.runner.stop).await?;
        if let Some(checkout) = held(&folder) {
            return Ok(checkout);
        }
        self.clear_unused(leftovers);
        _ = fs::remove_dir_all(&folder);
        let bare = self.bare();
        let place = format!("../trees/{commit}");
        self.git(&bare, &["--git-dir=.", "worktree", "prune"]).await?;
        let add = ["worktree", "add", "--quiet", "--force", "--force", "--detach", &place, commit];
        self.git(&bare, &[&[WITH_URL, "--git-dir=."], &add[..]].concat()).await?;
        if folder.join(".gitmodules").exists() {
            // In two steps: the URL resolves relative ones, and must not pass on to the submodules' own clones.
            self.git(&folder, &[WITH_URL, "submodule", "--quiet", "init"]).await?;
            self.git(&folder, &[WITH_URL, "submodule", "--quiet", "sync"]).await?;
            self.git(&folder, &["submodule", "--quiet", "update", "--init", "--recursive"]).await?;
        }
        let marker = folder.with_extension("ready");
        let hold = File::create(&marker).and_then(|file| file.lock_shared().map(|()| file));
        Ok(Checkout { folder, hold: Arc::new(hold.map_err(EngineError::io("lock", &marker))?) })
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

/// The marker is made last and removed first, so a folder that has one is whole.
fn held(folder: &Path) -> Option<Checkout> {
    let marker = folder.with_extension("ready");
    let hold = File::open(&marker).ok().filter(|file| file.try_lock_shared().is_ok())?;
    (marker.exists() && folder.is_dir()).then(|| Checkout { folder: folder.to_owned(), hold: Arc::new(hold) })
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

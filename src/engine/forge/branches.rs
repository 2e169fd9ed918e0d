//! driftd's branches on a forge, made in a temporary repository so that no clone or checkout is touched.
//!
//! Such a branch is one commit on top of the watched one. The commit names its own tree and parent in its
//! message, so any process can tell whether somebody has added to it, amended it or rebased it. Only what passes
//! that test is replaced or deleted, under a lease. The token is in the environment of the calls that reach the
//! forge, as a header for that one address, and nowhere else.

use std::fs;
use std::path::{Path, PathBuf};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use secrecy::{ExposeSecret, SecretString};
use tempfile::TempDir;

use super::ForgeError;
use super::checkout::Difference;
use super::git::Git;
use crate::config::forge::{ForgeKind, Project};
use crate::drift::pull_request::BRANCH_PREFIX;
use crate::engine::EngineError;
use crate::engine::hcl::FileEdit;
use crate::engine::process::Runner;
use crate::engine::process::environment::Environment;
use crate::engine::sources::git::full_name_in;

const COMMITTER: &str = "driftd";
const TRAILER: &str = "Driftd-Proved";
const HEADER_VARIABLE: &str = "DRIFTD_GIT_HEADER";
const FETCHED: &str = "refs/driftd/fetched";
const ORDINARY_FILE: &str = "100644";

pub struct Branches {
    folder: TempDir,
    git: Git,
    signed_in: Git,
    url: String,
}

pub enum Branch {
    Absent,
    Own(Commit),
    /// Somebody else has pushed to it.
    Taken,
}

/// One that driftd made.
pub struct Commit {
    id: String,
    /// Its tree and its parent.
    content: String,
}

/// The last commit of a watched branch.
#[derive(Clone)]
pub struct Tip {
    pub branch: String,
    pub commit: String,
}

impl Branches {
    pub async fn new(
        runner: &Runner,
        environment: &Environment,
        project: &Project,
        token: &SecretString,
    ) -> Result<Branches, EngineError> {
        let scratch = &runner.scratch;
        let folder = scratch.workplace().map_err(EngineError::io("write to", scratch.path()))?;
        let (git, email) = (Git::new(runner, environment)?, project.forge.commit_email.as_str());
        git.run(folder.path(), &["init", "--quiet", "--bare", "--template=", "."]).await?;
        let git = (git.with("GIT_DIR", folder.path()))
            .with("GIT_AUTHOR_NAME", COMMITTER)
            .with("GIT_AUTHOR_EMAIL", email)
            .with("GIT_COMMITTER_NAME", COMMITTER)
            .with("GIT_COMMITTER_EMAIL", email);
        let user = if project.forge.kind == ForgeKind::Gitlab { "oauth2" } else { "x-access-token" };
        let login = STANDARD.encode(format!("{user}:{}", token.expose_secret()));
        let signed_in = (git.clone().with(HEADER_VARIABLE, format!("Authorization: Basic {login}")))
            .with("GIT_ASKPASS", "")
            .hiding([token.expose_secret(), &login]);
        Ok(Branches { folder, git, signed_in, url: format!("{}.git", project.url()) })
    }

    /// None unless `reference` stands for a branch.
    pub async fn tip_of(&self, reference: &str) -> Result<Option<Tip>, ForgeError> {
        let listed = self.reach(&["ls-remote", "--symref", "--", &self.url, reference]).await?;
        let Some(name) = full_name_in(&listed, reference) else { return Ok(None) };
        let mut lines = listed.lines().filter_map(|line| line.split_once('\t'));
        let commit = lines.find(|(id, of)| !id.starts_with("ref: ") && [name, "HEAD"].contains(of));
        let tip =
            |(branch, (commit, _)): (&str, (&str, _))| Tip { branch: branch.into(), commit: commit.into() };
        Ok(name.strip_prefix("refs/heads/").zip(commit).map(tip))
    }

    /// Brings the branch's last commit here, which may be newer than `tip`.
    pub async fn fetch(&self, tip: &Tip) -> Result<Tip, ForgeError> {
        if self.run(&["cat-file", "-e", &tip.commit]).await.is_ok() {
            return Ok(tip.clone());
        }
        let wanted = format!("+refs/heads/{}:{FETCHED}", tip.branch);
        let options = ["--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules"];
        self.reach(&[&["fetch"], &options[..], &["--", &self.url, &wanted]].concat()).await?;
        Ok(Tip { commit: self.run(&["rev-parse", "--verify", FETCHED]).await?, ..tip.clone() })
    }

    pub async fn look_at(&self, branch: &str) -> Result<Branch, ForgeError> {
        let Some(tip) = self.tip_of(&format!("refs/heads/{branch}")).await? else {
            return Ok(Branch::Absent);
        };
        let id = self.fetch(&tip).await?.commit;
        let text = self.run(&["cat-file", "commit", &id]).await?;
        Ok(own_content(&text).map_or(Branch::Taken, |content| Branch::Own(Commit { id, content })))
    }

    /// Between a fetched commit and the files under `top`, less those that git is told to ignore.
    pub async fn differences(&self, tip: &Tip, top: &Path) -> Result<Vec<Difference>, EngineError> {
        self.run(&["read-tree", &tip.commit]).await?;
        let git = self.git.clone().with("GIT_WORK_TREE", top);
        let changed =
            ["diff", "-z", "--name-only", "--no-renames", "--no-relative", "--ignore-submodules=dirty"];
        let changed = git.run(top, &changed).await?;
        let added = git.run(top, &["ls-files", "-z", "--others", "--exclude-standard"]).await?;
        let mut differences = Vec::new();
        for (paths, is_tracked) in [(changed, true), (added, false)] {
            let paths = paths.split_terminator('\0');
            differences.extend(paths.map(|path| Difference { path: path.to_owned(), is_tracked }));
        }
        Ok(differences)
    }

    /// Those of the files under `top` that a fetched commit lacks and that git is told to ignore, from `top`.
    pub async fn ignored(
        &self,
        tip: &Tip,
        top: &Path,
        files: &[PathBuf],
    ) -> Result<Vec<String>, EngineError> {
        let paths: Vec<&str> =
            files.iter().filter_map(|file| file.strip_prefix(top).ok()?.to_str()).collect();
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        self.run(&["read-tree", &tip.commit]).await?;
        let listing = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--"];
        let listed =
            self.git.clone().with("GIT_WORK_TREE", top).run(top, &[&listing[..], &paths].concat()).await?;
        Ok(listed.split_terminator('\0').map(str::to_owned).collect())
    }

    /// On top of a fetched commit. Each edit comes with its path from `top`, and must start from the file as
    /// that commit has it: otherwise the inner error is the path.
    pub async fn commit(
        &self,
        tip: &Tip,
        top: &Path,
        edits: &[(String, &FileEdit)],
        message: &str,
    ) -> Result<Result<Commit, String>, EngineError> {
        self.run(&["read-tree", &tip.commit]).await?;
        for (path, edit) in edits {
            let Some((mode, blob)) = self.edited(tip, top, path, edit).await? else {
                return Ok(Err(path.clone()));
            };
            self.run(&["update-index", "--add", "--cacheinfo", &mode, &blob, path]).await?;
        }
        let tree = self.run(&["write-tree"]).await?;
        let content = format!("{tree} {}", tip.commit);
        let message = format!("{message}\n\n{TRAILER}: {content}");
        let id =
            self.run(&["commit-tree", "--no-gpg-sign", "-p", &tip.commit, "-m", &message, &tree]).await?;
        Ok(Ok(Commit { id, content }))
    }

    /// Fails if the branch is no longer at `replaced`, or with None, if it has come to exist.
    pub async fn push(
        &self,
        branch: &str,
        commit: &Commit,
        replaced: Option<&Commit>,
    ) -> Result<(), ForgeError> {
        if replaced.is_some_and(|replaced| replaced.content == commit.content) {
            return Ok(());
        }
        self.move_branch(branch, replaced.map_or("", |replaced| replaced.id.as_str()), &commit.id).await
    }

    pub async fn delete(&self, branch: &str, at: &Commit) -> Result<(), ForgeError> {
        self.move_branch(branch, &at.id, "").await
    }

    async fn move_branch(&self, branch: &str, from: &str, to: &str) -> Result<(), ForgeError> {
        if !branch.starts_with(BRANCH_PREFIX) {
            return Err(ForgeError::Refused(format!(
                "driftd pushes only to its own branches, not to {branch}"
            )));
        }
        let lease = format!("--force-with-lease=refs/heads/{branch}:{from}");
        let options =
            ["--quiet", "--no-verify", "--no-signed", "--no-follow-tags", "--recurse-submodules=no"];
        let moved = format!("{to}:refs/heads/{branch}");
        self.reach(&[&["push", &lease], &options[..], &["--", &self.url, &moved]].concat()).await.map(drop)
    }

    /// The mode and the blob of the edited file.
    async fn edited(
        &self,
        tip: &Tip,
        top: &Path,
        path: &str,
        edit: &FileEdit,
    ) -> Result<Option<(String, String)>, EngineError> {
        let listed = self.run(&["ls-tree", &tip.commit, "--", path]).await?;
        let (mode, blob) = match listed.split_whitespace().take(3).collect::<Vec<_>>()[..] {
            [] if edit.is_new => {
                return Ok(Some((ORDINARY_FILE.into(), self.store(&edit.after, None).await?)));
            }
            [mode, "blob", blob] if !edit.is_new && mode.starts_with("100") => (mode, blob),
            _ => return Ok(None),
        };
        // A checkout may have other line ends than the repository.
        for place in [None, Some((top, path))] {
            if self.store(&edit.before, place).await? == blob {
                return Ok(Some((mode.to_owned(), self.store(&edit.after, place).await?)));
            }
        }
        Ok(None)
    }

    /// As it is, or as git would store the file at that place of a checkout.
    async fn store(&self, text: &str, place: Option<(&Path, &str)>) -> Result<String, EngineError> {
        let file = self.folder.path().join("text");
        fs::write(&file, text).map_err(EngineError::io("write", &file))?;
        let file = file.to_string_lossy();
        let Some((top, path)) = place else {
            return self.run(&["hash-object", "-w", "--no-filters", "--", &file]).await;
        };
        let git = self.git.clone().with("GIT_WORK_TREE", top);
        git.run(top, &["hash-object", "-w", &format!("--path={path}"), "--", &file]).await
    }

    async fn run(&self, words: &[&str]) -> Result<String, EngineError> {
        self.git.run(self.folder.path(), words).await
    }

    async fn reach(&self, words: &[&str]) -> Result<String, ForgeError> {
        let url = &self.url;
        // For this very address, so that they outrank what the user has set for its host.
        let own = ["extraHeader=", "followRedirects=false", "lowSpeedLimit=1", "lowSpeedTime=30"];
        let mut settings = vec!["-c".to_owned(), "credential.helper=".to_owned()];
        for setting in own {
            settings.extend(["-c".to_owned(), format!("http.{url}.{setting}")]);
        }
        settings.push(format!("--config-env=http.{url}.extraHeader={HEADER_VARIABLE}"));
        let mut all: Vec<&str> = settings.iter().map(String::as_str).collect();
        all.extend(words);
        match self.signed_in.run(self.folder.path(), &all).await {
            Err(EngineError::Git(said)) if said.contains("could not read Username") => Err(
                ForgeError::Refused(format!("{url} does not take the token; check that it may write there")),
            ),
            Err(EngineError::Git(said)) => Err(ForgeError::Refused(format!(
                "git {} failed for {url}: {said}",
                words.first().unwrap_or(&"")
            ))),
            outcome => Ok(outcome?),
        }
    }
}

/// The tree and the parent of a commit that is as driftd made it.
fn own_content(commit: &str) -> Option<String> {
    let (headers, message) = commit.split_once("\n\n")?;
    let ids = headers.lines().filter_map(|line| line.strip_prefix("tree ").or(line.strip_prefix("parent ")));
    let content = ids.collect::<Vec<_>>().join(" ");
    let committer = format!("committer {COMMITTER} <");
    (headers.lines().any(|line| line.starts_with(&committer))
        && message.lines().last() == Some(format!("{TRAILER}: {content}").as_str()))
    .then_some(content)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commit_that_was_amended_rebased_merged_or_added_to_is_not_driftds() {
        let own = "tree t\nparent p\nauthor driftd <d> 1 +0000\ncommitter driftd <d> 1 +0000\n\nAdopt\n\nDriftd-Proved: t p";
        assert_eq!(own_content(own).as_deref(), Some("t p"));
        for (from, to) in [
            ("tree t", "tree other"),
            ("parent p", "parent other"),
            ("parent p", "parent p\nparent other"),
            ("committer driftd", "committer ada"),
            ("\n\nDriftd-Proved: t p", ""),
        ] {
            assert_eq!(own_content(&own.replace(from, to)), None, "{to}");
        }
    }
}

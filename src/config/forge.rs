//! `[[forge]]`: the git hosts on which driftd may open pull requests. `[pull_requests]`: whether it does so unasked.

#[cfg(test)]
mod tests;

use std::num::NonZeroU16;

use secrecy::ExposeSecret;
use serde::Deserialize;
use toml::Spanned;
use url::Url;
use wildmatch::WildMatch;

use super::secret::Secret;
use super::{Config, ConfigError, Source};
use crate::text::{OneOrMany, Word};

const DEFAULT_MAX_PER_SCAN: NonZeroU16 = NonZeroU16::MIN.saturating_add(2);
const DEFAULT_EMAIL: &str = "driftd@noreply.invalid";
/// Before `_TOKEN` and `_URL`. No engine inherits a variable whose name starts so.
const VARIABLES: [(ForgeKind, &str); 3] = [
    (ForgeKind::Github, "DRIFTD_GITHUB"),
    (ForgeKind::Gitlab, "DRIFTD_GITLAB"),
    (ForgeKind::Gitea, "DRIFTD_GITEA"),
];

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PullRequestSettings {
    pub auto: bool,
    /// How many findings one scan may try to open a pull request for.
    pub max_per_scan: NonZeroU16,
}

impl Default for PullRequestSettings {
    fn default() -> Self {
        PullRequestSettings { auto: false, max_per_scan: DEFAULT_MAX_PER_SCAN }
    }
}

#[derive(Debug, Clone)]
pub struct Forge {
    pub kind: ForgeKind,
    /// Of its pages and of git. Neither address ends with a slash.
    pub url: String,
    pub api_url: String,
    pub login: Login,
    pub commit_email: String,
    ssh_hosts: Vec<String>,
    /// Globs. Empty for all.
    repositories: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ForgeKind {
    Github,
    Gitlab,
    #[serde(alias = "forgejo")]
    Gitea,
}

#[derive(Debug, Clone)]
pub enum Login {
    Token(Secret),
    App { id: String, private_key: Secret },
}

/// One repository on a forge.
#[derive(Debug, Clone)]
pub struct Project {
    pub forge: Forge,
    /// As `acme/infra`. It has nothing that a URL would need escaped.
    pub path: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ForgeFile {
    kind: Word<ForgeKind>,
    url: Option<String>,
    api_url: Option<String>,
    token: Option<Secret>,
    app_id: Option<AppId>,
    private_key: Option<Secret>,
    commit_email: Option<String>,
    ssh_hosts: Option<OneOrMany<String>>,
    repositories: Option<OneOrMany<String>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "write the App's ID or its client ID")]
enum AppId {
    Number(u64),
    Text(String),
}

impl Config {
    /// The repository that git's `remote` leads to, on the first forge that has it. The error says how to give one.
    pub fn project_at(&self, remote: &str) -> Result<Project, String> {
        let of_environment = Forge::of_environment(|name| std::env::var(name).ok())?;
        let found = self.forges.iter().chain(&of_environment).find_map(|forge| forge.project_at(remote));
        found.ok_or_else(|| match Remote::read(remote) {
            Some(Remote { host, path, .. }) => format!(
                "no forge is configured for {path} on {host}; add a [[forge]], or set DRIFTD_GITHUB_TOKEN, \
                 DRIFTD_GITLAB_TOKEN or DRIFTD_GITEA_TOKEN, and for a server of your own the _URL of the same name"
            ),
            None => "the repository's remote is on no host, so there is no forge to open a pull request on".into(),
        })
    }

    /// Whether pull requests are worth offering for this stack. It asks nobody, so a folder's remote is not checked.
    pub fn has_forge(&self, stack: &str) -> bool {
        let entry = self.stacks.iter().find(|entry| entry.may_hold(stack));
        if let Some(git) = entry.and_then(|entry| entry.git.as_ref()) {
            return git.url.read(&self.base).is_ok_and(|url| self.project_at(url.expose_secret()).is_ok());
        }
        !self.forges.is_empty()
            || Forge::of_environment(|name| std::env::var(name).ok()).is_ok_and(|forges| !forges.is_empty())
    }
}

impl Forge {
    pub(super) fn validate_all(
        entries: Vec<Spanned<ForgeFile>>,
        source: &Source,
    ) -> Result<Vec<Forge>, ConfigError> {
        let validate = |entry: Spanned<ForgeFile>| {
            let at = entry.span();
            entry.into_inner().validate().map_err(|problem| source.error(at, problem))
        };
        entries.into_iter().map(validate).collect()
    }

    /// Each token has a host, so that no repository's remote decides where it goes.
    fn of_environment(variable: impl Fn(&str) -> Option<String>) -> Result<Vec<Forge>, String> {
        let given = |name: &str| variable(name).filter(|value| !value.trim().is_empty());
        let mut forges = Vec::new();
        for (kind, prefix) in VARIABLES {
            let (token, url) = (format!("{prefix}_TOKEN"), format!("{prefix}_URL"));
            if given(&token).is_some() {
                forges.push(Forge::at(kind, &url, given(&url), Login::Token(Secret::Env { env: token }))?);
            }
        }
        Ok(forges)
    }

    /// `key` is what an error calls the URL.
    fn at(kind: ForgeKind, key: &str, url: Option<String>, login: Login) -> Result<Forge, String> {
        let url = match (url, kind) {
            (Some(url), _) => address(key, &url)?,
            (None, ForgeKind::Github) => "https://github.com".to_owned(),
            (None, ForgeKind::Gitlab) => "https://gitlab.com".to_owned(),
            (None, ForgeKind::Gitea) => return Err(format!("set {key} to the address of the Gitea server")),
        };
        let api_url = match kind {
            ForgeKind::Github if url == "https://github.com" || url.ends_with(".ghe.com") => {
                url.replacen("://", "://api.", 1)
            }
            ForgeKind::Github => format!("{url}/api/v3"),
            ForgeKind::Gitlab => format!("{url}/api/v4"),
            ForgeKind::Gitea => format!("{url}/api/v1"),
        };
        let commit_email = DEFAULT_EMAIL.to_owned();
        Ok(Forge { kind, url, api_url, login, commit_email, ssh_hosts: Vec::new(), repositories: Vec::new() })
    }

    fn project_at(&self, remote: &str) -> Option<Project> {
        let (own, remote) = (Remote::read(&self.url)?, Remote::read(remote)?);
        let is_alias = self.ssh_hosts.iter().any(|host| host.eq_ignore_ascii_case(&remote.host));
        let path = match remote.is_web {
            true if (&remote.host, remote.port) != (&own.host, own.port) => return None,
            true if !own.path.is_empty() => remote.path.strip_prefix(&own.path)?.strip_prefix('/')?,
            false if remote.host != own.host && !is_alias => return None,
            _ => remote.path.as_str(),
        };
        let is_name = |name: &str| {
            !matches!(name, "" | "." | "..")
                && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter))
        };
        let depth = path.split('/').count();
        let is_wanted = |glob: &String| WildMatch::new_case_insensitive(glob.trim()).matches(path);
        ((depth == 2 || (depth > 2 && self.kind == ForgeKind::Gitlab))
            && path.split('/').all(is_name)
            && (self.repositories.is_empty() || self.repositories.iter().any(is_wanted)))
        .then(|| Project { forge: self.clone(), path: path.to_owned() })
    }

    pub(super) fn secret(&self) -> &Secret {
        match &self.login {
            Login::Token(secret) | Login::App { private_key: secret, .. } => secret,
        }
    }
}

impl Project {
    pub fn url(&self) -> String {
        format!("{}/{}", self.forge.url, self.path)
    }
}

impl ForgeFile {
    fn validate(self) -> Result<Forge, String> {
        let Word(kind) = self.kind;
        let login = match (self.token, self.app_id, self.private_key) {
            (Some(token), None, None) => Login::Token(token),
            (None, Some(id), Some(private_key)) if kind == ForgeKind::Github => {
                let id = match id {
                    AppId::Number(number) => number.to_string(),
                    AppId::Text(text) => text.trim().to_owned(),
                };
                Login::App { id, private_key }
            }
            _ => return Err("give `token`, or for a GitHub App `app_id` and `private_key`".into()),
        };
        let mut forge = Forge::at(kind, "`url`", self.url, login)?;
        if let Some(url) = self.api_url {
            forge.api_url = address("`api_url`", &url)?;
        }
        if let Some(email) = self.commit_email {
            forge.commit_email = email.trim().to_owned();
            let is_stray =
                |letter: char| letter.is_whitespace() || letter.is_control() || "<>".contains(letter);
            if !forge.commit_email.contains('@') || forge.commit_email.contains(is_stray) {
                return Err("`commit_email`: write an address like \"driftd@example.com\"".into());
            }
        }
        forge.ssh_hosts = self.ssh_hosts.map(|hosts| hosts.0).unwrap_or_default();
        forge.repositories = self.repositories.map(|globs| globs.0).unwrap_or_default();
        Ok(forge)
    }
}

/// What git is given to find a repository, less any credentials.
struct Remote {
    is_web: bool,
    host: String,
    port: Option<u16>,
    path: String,
}

impl Remote {
    /// None for a path on this machine.
    fn read(text: &str) -> Option<Remote> {
        let text = text.trim();
        let url = match text.split_once(':')? {
            (_, rest) if rest.starts_with("//") => Url::parse(text).ok()?,
            (host, path) if !host.contains('/') => Url::parse(&format!("ssh://{host}/{path}")).ok()?,
            _ => return None,
        };
        let path = url.path().trim_matches('/');
        Some(Remote {
            is_web: matches!(url.scheme(), "http" | "https"),
            host: url.host_str()?.to_lowercase(),
            port: url.port(),
            path: path.strip_suffix(".git").unwrap_or(path).to_owned(),
        })
    }
}

fn address(key: &str, text: &str) -> Result<String, String> {
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.as_str() == format!("{}{}", url.origin().ascii_serialization(), url.path())
    };
    let url = Url::parse(text.trim()).ok().filter(is_plain);
    url.map(|url| url.as_str().trim_end_matches('/').to_owned()).ok_or_else(|| {
        format!("{key}: write an address like \"https://git.example.com\", with no login in it")
    })
}

//! `[sso]`: the OpenID Connect provider at which people log in, and what each of them is granted.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use toml::Spanned;
use url::{Host, Url};
use wildmatch::WildMatch;

use super::scope::Scope;
use super::secret::Secret;
use super::server::{Grant, Role, Server};
use super::spelling::{Span, is_one_line};
use super::{ConfigError, Source};
use crate::text::{OneOrMany, Word};

/// Starts every person's name in the log, and no token's.
pub const PERSON_PREFIX: &str = "sso:";
const DEFAULT_SESSION: Duration = Duration::from_secs(12 * 3600);
const SHORTEST_SESSION: Duration = Duration::from_secs(60);
const DISCOVERY: &str = "/.well-known/openid-configuration";

#[derive(Debug, Clone)]
pub struct Sso {
    /// What the login page calls the provider.
    pub name: String,
    /// Without a trailing slash.
    pub issuer: String,
    pub client_id: String,
    /// None for a public client.
    pub client_secret: Option<Secret>,
    /// None to go by what the provider offers.
    pub client_auth: Option<ClientAuth>,
    /// None to go by what the provider offers.
    pub scopes: Option<Vec<String>>,
    pub groups_claim: String,
    /// A claim that people cannot set for themselves.
    pub name_claim: Option<String>,
    pub ca_file: Option<PathBuf>,
    /// How long a login lasts.
    pub session: Duration,
    /// `server.url`, to which the provider sends people back.
    pub own_url: String,
    grants: Vec<(Grantees, Grant)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClientAuth {
    Basic,
    Post,
}

#[derive(Debug, Clone)]
enum Grantees {
    Groups(Vec<String>),
    /// Patterns, in lower case.
    Emails(Vec<String>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SsoFile {
    name: Option<String>,
    issuer: Issuer,
    client_id: String,
    client_secret: Option<Secret>,
    client_auth: Option<Word<ClientAuth>>,
    scopes: Option<OneOrMany<String>>,
    groups_claim: Option<String>,
    name_claim: Option<String>,
    ca_file: Option<PathBuf>,
    session: Option<Span>,
    #[serde(default)]
    grant: Vec<Spanned<GrantFile>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GrantFile {
    groups: Option<OneOrMany<String>>,
    emails: Option<OneOrMany<String>>,
    role: Word<Role>,
    stacks: Option<OneOrMany<String>>,
    labels: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Issuer(String);

impl Sso {
    pub(super) fn validate(
        file: Spanned<SsoFile>,
        server: Option<&Server>,
        source: &Source,
        base: &Path,
    ) -> Result<Sso, ConfigError> {
        let (at, file) = (file.span(), file.into_inner());
        let refuse = |problem: &str| Err(source.error(at.clone(), problem));
        let Some(own_url) = server.and_then(|server| server.url.clone()) else {
            return refuse("single sign-on needs `url` in [server], to which the provider sends people back");
        };
        if !is_one_line(&file.client_id) {
            return refuse("`client_id`: give the ID under which the provider knows driftd");
        }
        if ![&file.name, &file.groups_claim, &file.name_claim]
            .into_iter()
            .flatten()
            .all(|text| is_one_line(text))
        {
            return refuse("`name`, `groups_claim` and `name_claim` are each one line of text");
        }
        let session = file.session.map_or(DEFAULT_SESSION, |span| span.0);
        if session < SHORTEST_SESSION {
            return refuse("`session`: a login must last for a minute at least");
        }
        if file.grant.is_empty() {
            return refuse("nobody could log in; add an [[sso.grant]] with `groups` and a `role`");
        }
        let grant = |grant: Spanned<GrantFile>| {
            let at = grant.span();
            grant.into_inner().validate().map_err(|problem| source.error(at, problem))
        };
        Ok(Sso {
            name: file.name.unwrap_or_else(|| "single sign-on".into()),
            issuer: file.issuer.0,
            client_id: file.client_id.trim().to_owned(),
            client_secret: file.client_secret,
            client_auth: file.client_auth.map(|word| word.0),
            scopes: file.scopes.map(|scopes| scopes.0),
            groups_claim: file.groups_claim.unwrap_or_else(|| "groups".into()),
            name_claim: file.name_claim,
            ca_file: file.ca_file.map(|path| base.join(path)),
            session,
            own_url,
            grants: file.grant.into_iter().map(grant).collect::<Result<_, _>>()?,
        })
    }

    pub fn discovery_url(&self) -> String {
        format!("{}{DISCOVERY}", self.issuer)
    }

    /// `email` is a verified one, in lower case.
    pub fn grants_of(&self, groups: &[String], email: Option<&str>) -> Vec<Grant> {
        let is_among = |grantees: &Grantees| match grantees {
            Grantees::Groups(listed) => listed.iter().any(|group| groups.contains(group)),
            Grantees::Emails(patterns) => email
                .is_some_and(|email| patterns.iter().any(|pattern| WildMatch::new(pattern).matches(email))),
        };
        self.grants
            .iter()
            .filter(|(grantees, _)| is_among(grantees))
            .map(|(_, grant)| grant.clone())
            .collect()
    }
}

impl GrantFile {
    fn validate(self) -> Result<(Grantees, Grant), String> {
        let is_filled = |items: &[String]| !items.is_empty() && items.iter().all(|item| is_one_line(item));
        let grantees = match (self.groups, self.emails) {
            (Some(OneOrMany(groups)), None) if is_filled(&groups) => Grantees::Groups(groups),
            (None, Some(OneOrMany(emails))) if is_filled(&emails) => {
                if let Some(odd) = emails.iter().find(|email| email.find('@').is_none_or(|at| at == 0)) {
                    return Err(format!(
                        "`emails`: write {odd:?} like \"dana@example.com\" or \"*@example.com\""
                    ));
                }
                Grantees::Emails(emails.iter().map(|email| email.trim().to_ascii_lowercase()).collect())
            }
            _ => return Err("say whom this grant is for, by either `groups` or `emails`".into()),
        };
        let Word(role @ (Role::View | Role::Operate)) = self.role else {
            return Err("`role`: a person can have view or operate; give a machine a [[token]]".into());
        };
        Ok((grantees, Grant { role, scope: Scope::new(self.stacks, self.labels)? }))
    }
}

impl TryFrom<String> for Issuer {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Issuer, Self::Error> {
        let text = text.trim();
        let issuer = text.strip_suffix(DISCOVERY).unwrap_or(text).trim_end_matches('/');
        let is_bare = |url: &Url| url.query().or(url.fragment()).is_none() && !url.authority().contains('@');
        match Url::parse(issuer) {
            Ok(url) if is_bare(&url) && keeps_secrets(&url) => Ok(Issuer(issuer.to_owned())),
            _ => Err("write it like \"https://login.example.com\"; plain http is only for loopback"),
        }
    }
}

/// Whether what is sent there is encrypted, or stays on this machine.
pub fn keeps_secrets(url: &Url) -> bool {
    let is_local = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    url.scheme() == "https" || (url.scheme() == "http" && is_local)
}

#[cfg(test)]
impl Sso {
    /// `more` continues its table.
    pub fn example(more: &str) -> Sso {
        let text = format!(
            "[server]\nurl = 'https://d.example.com'\n[sso]\nissuer = 'https://id.example.com'\nclient_id = 'd'\n\
             {more}\n[[sso.grant]]\ngroups = 'ops'\nrole = 'view'"
        );
        let source = Source { path: "driftd.toml".into(), text };
        super::Config::parse(&source, |_| Err(String::new())).unwrap().sso.unwrap()
    }
}

#[cfg(test)]
mod tests {
    use super::super::Config;
    use super::*;

    const SERVER: &str =
        "[server]\nlisten = '0.0.0.0:8470'\nallow_plain_http = true\nurl = 'https://d.example.com'\n";
    const SSO: &str =
        "[sso]\nissuer = 'https://id.example.com/a/'\nclient_id = 'driftd'\nclient_secret = { env = 'S' }\n";
    const GRANT: &str = "[[sso.grant]]\ngroups = 'ops'\nrole = 'operate'\n";

    fn parse(text: &str) -> Result<Config, String> {
        let source = Source { path: "/etc/driftd.toml".into(), text: text.into() };
        Config::parse(&source, |_| Err(String::new())).map_err(|error| error.to_string())
    }

    #[test]
    fn it_stands_in_for_a_token_off_loopback_and_hides_its_secret_from_engines() {
        let config = parse(&[SERVER, SSO, GRANT].concat()).unwrap();
        assert_eq!(config.secret_variables(), ["S"]);
        assert_eq!(config.sso.unwrap().discovery_url(), format!("https://id.example.com/a{DISCOVERY}"));
    }

    #[test]
    fn a_person_gets_each_grant_that_names_them_and_no_other() {
        let more = "stacks = 'a/*'\n[[sso.grant]]\nemails = ['*@Example.com']\nrole = 'view'";
        let sso = parse(&[SERVER, SSO, GRANT, more].concat()).unwrap().sso.unwrap();
        for (group, email, expected) in [
            ("ops", Some("dana@example.com"), &[(Role::Operate, true), (Role::View, false)][..]),
            ("ops", None, &[(Role::Operate, true)]),
            ("Ops", Some("dana@example.com.example.org"), &[]),
            ("dana@example.com", Some("dana@notexample.com"), &[]),
        ] {
            let grants = sso.grants_of(&[group.into()], email);
            assert_eq!(Vec::from_iter(grants.iter().map(|own| (own.role, own.scope.is_limited()))), expected);
        }
    }

    #[test]
    fn a_mistake_is_refused_with_its_fix() {
        let whole = [SERVER, SSO, GRANT].concat();
        let token = |name: &str| format!("{whole}[[token]]\nname = '{name}'\nsecret = 'x'\nrole = 'view'");
        for (text, fix) in [
            ([SSO, GRANT].concat(), "`url` in [server]"),
            ([SERVER, SSO].concat(), "[[sso.grant]]"),
            (whole.replace("https://id", "http://id"), "only for loopback"),
            (whole.replace("https://id", "https://me:pw@id"), "`issuer`"),
            (whole.replace("'driftd'", "''"), "`client_id`"),
            (whole.replace("'operate'", "'deploy'"), "view or operate"),
            (whole.replace("'ops'", "[]"), "either `groups` or `emails`"),
            (whole.replace("groups = 'ops'", "emails = '*example.com'"), "*@example.com"),
            (format!("{whole}emails = 'a@example.com'"), "either `groups` or `emails`"),
            (format!("{whole}stacks = []"), "`stacks`"),
            (format!("{whole}stack = 'a'"), "did you mean `stacks`?"),
            (token(" SSO:dana@example.com"), "for a person"),
            (token("slack:dana (T1/U1)"), "for a person"),
        ] {
            let message = parse(&text).err().unwrap_or_default();
            assert!(message.contains(fix), "{fix}: {message}");
        }
    }
}

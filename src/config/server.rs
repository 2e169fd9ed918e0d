//! `[server]` and `[[token]]`: where the pages and the API are served, and who may use them.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::Spanned;
use url::Url;

use super::scope::Scope;
use super::secret::Secret;
use super::spelling::is_one_line;
use super::sso::PERSON_PREFIX;
use super::{ConfigError, Source};
use crate::text::{OneOrMany, Word};

const DEFAULT_PORT: u16 = 8470;

#[derive(Debug, Clone, PartialEq)]
pub struct Server {
    pub listen: SocketAddr,
    pub tls: Option<Tls>,
    /// Where people reach the pages, without a trailing slash. Alerts link to it.
    pub url: Option<String>,
    /// Whether `/metrics` answers without a token.
    pub public_metrics: bool,
    /// In lower case, with the host of `url`. Addresses and `localhost` need no entry.
    pub allowed_hosts: Vec<String>,
}

/// Two PEM files.
#[derive(Debug, Clone, PartialEq)]
pub struct Tls {
    pub cert: PathBuf,
    pub key: PathBuf,
}

#[derive(Debug, Clone)]
pub struct Token {
    pub name: String,
    pub secret: Secret,
    pub grant: Grant,
    /// The hosted states that a `deploy` token reaches. None for all of them.
    pub states: Option<Vec<String>>,
}

/// A role, on some stacks or on all.
#[derive(Debug, Clone, PartialEq)]
pub struct Grant {
    pub role: Role,
    pub scope: Scope,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    View,
    Operate,
    Deploy,
    /// It can send audit events, and nothing else.
    Events,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ServerFile {
    listen: Option<Listen>,
    tls_cert_file: Option<PathBuf>,
    tls_key_file: Option<PathBuf>,
    #[serde(default)]
    allow_plain_http: bool,
    url: Option<PublicUrl>,
    #[serde(default)]
    public_metrics: bool,
    #[serde(default)]
    allowed_hosts: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TokenFile {
    name: String,
    secret: Secret,
    role: Word<Role>,
    stacks: Option<OneOrMany<String>>,
    labels: Option<BTreeMap<String, String>>,
    states: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Listen(SocketAddr);

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct PublicUrl(Url);

impl Server {
    /// Whether people's browsers speak TLS, to driftd or to a proxy in front of it.
    pub fn is_secure(&self) -> bool {
        self.tls.is_some() || self.url.as_ref().is_some_and(|url| url.starts_with("https:"))
    }

    pub(super) fn validate(
        file: Spanned<ServerFile>,
        has_logins: bool,
        source: &Source,
        base: &Path,
    ) -> Result<Server, ConfigError> {
        let at = file.span();
        let file = file.into_inner();
        let refuse = |problem: String| Err(source.error(at.clone(), problem));
        let listen = file.listen.map_or((Ipv4Addr::LOCALHOST, DEFAULT_PORT).into(), |listen| listen.0);
        let tls = match (file.tls_cert_file, file.tls_key_file) {
            (Some(cert), Some(key)) => Some(Tls { cert: base.join(cert), key: base.join(key) }),
            (None, None) => None,
            _ => return refuse("set both `tls_cert_file` and `tls_key_file`, or neither".into()),
        };
        if !listen.ip().is_loopback() && !has_logins {
            return refuse(format!(
                "`listen`: anyone who reaches {listen} could read everything; add a [[token]] or [sso], or listen on 127.0.0.1"
            ));
        }
        if !listen.ip().is_loopback() && tls.is_none() && !file.allow_plain_http {
            return refuse(format!(
                "`listen`: tokens and logins would reach {listen} in the clear; set `tls_cert_file` and `tls_key_file`, \
                 or `allow_plain_http = true` behind a proxy that ends TLS"
            ));
        }
        if let Some(host) = file.allowed_hosts.iter().find(|host| host.contains(['/', ':'])) {
            return refuse(format!("`allowed_hosts`: write {host:?} as a bare name, with no scheme or port"));
        }
        let named = file.allowed_hosts.iter().map(String::as_str);
        let hosts = named.chain(file.url.as_ref().and_then(|url| url.0.host_str()));
        Ok(Server {
            listen,
            tls,
            public_metrics: file.public_metrics,
            allowed_hosts: hosts.map(|host| host.trim().to_lowercase()).collect(),
            url: file.url.map(|url| url.0.origin().ascii_serialization()),
        })
    }
}

impl Token {
    pub(super) fn validate_all(
        files: Vec<Spanned<TokenFile>>,
        has_sso: bool,
        source: &Source,
    ) -> Result<Vec<Token>, ConfigError> {
        source.refuse_repeats("token", files.iter().map(|token| (&token.get_ref().name, token.span())))?;
        let validate = |file: Spanned<TokenFile>| {
            let (at, TokenFile { name, secret, role: Word(role), stacks, labels, states }) =
                (file.span(), file.into_inner());
            if !is_one_line(&name) {
                return Err(source.error(at, "`name`: give the token a name to show in the activity log"));
            }
            let plain = name.trim().to_lowercase();
            let is_like_slacks = plain.starts_with("slack:") && plain.ends_with(')');
            if is_like_slacks || (has_sso && plain.starts_with(PERSON_PREFIX)) {
                return Err(
                    source.error(at, "`name`: the log would take this token for a person; choose another")
                );
            }
            if states.is_some() && role != Role::Deploy {
                return Err(source.error(at, "`states`: only the role `deploy` reaches hosted state"));
            }
            let scope = Scope::new(stacks, labels).map_err(|problem| source.error(at, problem))?;
            // A hosted state is not tied to a stack, so a limited token reaches only those that it lists.
            let states = states.or(scope.is_limited().then(Vec::new));
            Ok(Token { name, secret, grant: Grant { role, scope }, states })
        };
        files.into_iter().map(validate).collect()
    }
}

crate::display_as_serialized!(Role);

impl TryFrom<String> for Listen {
    type Error = String;

    fn try_from(text: String) -> Result<Listen, String> {
        let address = text.trim().to_lowercase().replace("localhost:", "127.0.0.1:").parse();
        address.map(Listen).map_err(|_| {
            format!("{text:?} is not an address and a port; write it like \"127.0.0.1:{DEFAULT_PORT}\"")
        })
    }
}

impl TryFrom<String> for PublicUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<PublicUrl, Self::Error> {
        let is_origin = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && url.as_str().trim_end_matches('/') == url.origin().ascii_serialization()
        };
        (Url::parse(text.trim()).ok().filter(is_origin).map(PublicUrl))
            .ok_or("write it like \"https://driftd.example.com\": a scheme and a host, with no path")
    }
}

#[cfg(test)]
mod tests {
    use super::super::Config;
    use super::*;

    const TOKEN: &str = "[[token]]\nname = 'ci'\nsecret = { env = 'CI_TOKEN' }\nrole = 'Deploy'\n";

    fn parse(text: &str) -> Result<Config, String> {
        let source = Source { path: "/etc/driftd.toml".into(), text: text.into() };
        Config::parse(&source, |_| Err(String::new())).map_err(|error| error.to_string())
    }

    #[test]
    fn leaving_loopback_takes_a_token_and_tls_or_consent() {
        let public = "[server]\nlisten = '0.0.0.0:8470'\n";
        assert!(parse(public).unwrap_err().contains("add a [[token]]"));
        assert!(parse(&format!("{public}{TOKEN}")).unwrap_err().contains("in the clear"));
        assert!(parse(&format!("{public}allow_plain_http = true\n{TOKEN}")).is_ok());
        let config =
            parse(&format!("{public}tls_cert_file = 'c.pem'\ntls_key_file = 'k.pem'\n{TOKEN}")).unwrap();
        assert_eq!(config.server.unwrap().tls.unwrap().cert, Path::new("/etc/c.pem"));
    }

    #[test]
    fn the_public_url_is_an_origin_whose_host_is_allowed() {
        let server = parse("[server]\nurl = 'https://Drift.example.com/'").unwrap().server.unwrap();
        assert_eq!(server.url.as_deref(), Some("https://drift.example.com"));
        assert_eq!(server.allowed_hosts, ["drift.example.com"]);
        assert!(server.is_secure() && server.listen.ip().is_loopback());
        assert!(parse("[server]\nurl = 'https://example.com/drift'").unwrap_err().contains(":2: `url`"));
    }

    #[test]
    fn a_limit_on_a_token_never_widens_by_mistake() {
        let states =
            |keys: &str| parse(&format!("{TOKEN}{keys}")).map(|config| config.tokens[0].states.clone());
        assert_eq!(states(""), Ok(None));
        assert_eq!(states("stacks = 'a/*'"), Ok(Some(vec![])));
        assert_eq!(states("labels = { team = 'a' }\nstates = ['a']"), Ok(Some(vec!["a".into()])));
        for keys in ["stacks = []", "stacks = [' ']", "stacks = ['*', '!prod']", "labels = {}"] {
            assert!(states(keys).unwrap_err().contains(&format!("`{}`", &keys[..6])), "{keys}");
        }
    }

    #[test]
    fn engines_do_not_inherit_tokens() {
        assert!(parse(TOKEN).unwrap().secret_variables().contains(&"CI_TOKEN".to_owned()));
    }
}

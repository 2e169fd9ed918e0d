//! The URLs and keys of a channel. Any of them may be secret, so errors describe them and never quote them.

use percent_encoding::percent_decode_str;
use secrecy::{ExposeSecret, SecretString};
use url::{Host, Url};

use crate::alert::{Login, MailServer, MailTls, Proof};

const SMTP_FORMS: &str =
    "write smtp://host:25, smtp://host:587?tls=required for STARTTLS, or smtps://host:465";

pub fn web_url(key: &str, text: &str) -> Result<Url, String> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| format!("{key} is not a URL that starts with https:// or http://"))
}

pub fn bot_token(token: SecretString) -> Result<SecretString, String> {
    if token.expose_secret().chars().all(|character| character.is_ascii_graphic()) {
        Ok(token)
    } else {
        Err("token has a space or another stray character in it; copy the bot token, which starts with xoxb-"
            .into())
    }
}

pub fn routing_key(key: SecretString) -> Result<SecretString, String> {
    match key.expose_secret().chars().count() {
        32 => Ok(key),
        length => Err(format!(
            "routing_key has {length} characters, not 32; copy the integration key of an Events API v2 integration"
        )),
    }
}

/// A login goes to another machine unencrypted only if the URL says `tls=none`.
pub fn mail_server(text: &str, login: Option<Login>) -> Result<MailServer, String> {
    let invalid = || format!("smtp_url is not valid; {SMTP_FORMS}, and percent-encode a password in it");
    let url = Url::parse(text.trim()).map_err(|_| invalid())?;
    // With an unencoded `/` or `#` in it, part of a password would be taken for the host.
    if !matches!(url.path(), "" | "/") || url.fragment().is_some() {
        return Err(invalid());
    }
    let host = url.host_str().ok_or_else(invalid)?.trim_matches(['[', ']']).to_owned();
    let decode = |part| percent_decode_str(part).decode_utf8_lossy().into_owned();
    let login = match (url.username(), url.password(), login) {
        ("", None, login) => login,
        (name, Some(password), None) => {
            Some(Login { username: decode(name), proof: Proof::Password(decode(password).into()) })
        }
        _ => {
            return Err(
                "give the login either in smtp_url, as user:password@host, or as username with password or oauth"
                    .into(),
            );
        }
    };
    let tls = match (url.scheme(), url.query()) {
        ("smtps", None) => MailTls::Implicit,
        ("smtp", Some("tls=required")) => MailTls::StartTls,
        ("smtp", Some("tls=none")) => MailTls::None,
        ("smtp", None) if url.port() == Some(465) => MailTls::Implicit,
        ("smtp", None) if url.port() == Some(587) || (login.is_some() && !is_local(&host)) => {
            MailTls::StartTls
        }
        ("smtp", None) => MailTls::None,
        _ => return Err(invalid()),
    };
    let port = url.port().unwrap_or(match tls {
        MailTls::None => 25,
        MailTls::StartTls => 587,
        MailTls::Implicit => 465,
    });
    Ok(MailServer { host, port, tls, login, ehlo_name: None })
}

pub fn ehlo_name(text: &str) -> Result<Host, String> {
    let is_plain = |name: &str| name.chars().all(|it| it.is_ascii_alphanumeric() || matches!(it, '.' | '-'));
    match (text.trim().parse(), Host::parse(text.trim())) {
        (Ok(address), _) => Ok(Host::Ipv6(address)),
        (_, Ok(host)) if !matches!(&host, Host::Domain(name) if !is_plain(name)) => Ok(host),
        _ => Err(format!("ehlo_name: {text:?} is neither a domain name nor an IP address")),
    }
}

pub fn is_local(host: &str) -> bool {
    host == "localhost"
        || host.trim_matches(['[', ']']).parse::<std::net::IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

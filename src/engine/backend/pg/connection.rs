//! Connection settings as the engine's PostgreSQL driver reads them: a URL or `key=value` pairs, over
//! the stack's `PG*` variables and password file.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use nix::unistd::{Uid, User};
use percent_encoding::percent_decode_str;
use regex::Regex;
use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;

use crate::engine::backend::Unseen;
use crate::engine::backend::settings::Settings;

type Parameters = BTreeMap<String, String>;

const VARIABLES: [(&str, &str); 11] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
];

/// sqlx takes these from driftd's own environment, and has no way to unset them.
const INHERITED: [&str; 3] = ["hostaddr", "sslcert", "sslkey"];

/// The password in the connection string or the environment.
pub fn password(settings: &Settings) -> Option<String> {
    parameters(settings).ok()?.remove("password")
}

/// The host, the port and the name of the database.
pub fn database(settings: &Settings) -> Option<(String, String, Option<String>)> {
    let mut parameters = parameters(settings).ok()?;
    let mut take = |names: &[&str]| names.iter().find_map(|name| parameters.remove(*name));
    let host = take(&["host", "hostaddr"]).unwrap_or_else(|| "localhost".to_owned());
    Some((host, take(&["port"]).unwrap_or_else(|| "5432".to_owned()), take(&["dbname", "user"])))
}

pub fn options(settings: &Settings) -> Result<PgConnectOptions, Unseen> {
    let parameters = parameters(settings)?;
    let get = |name: &str| parameters.get(name).map(String::as_str);
    for (name, variable) in VARIABLES {
        if INHERITED.contains(&name) && get(name).is_none() && std::env::var_os(variable).is_some() {
            return Err(Unseen(format!(
                "driftd's own {variable} would apply to this stack's database; move it into driftd's database URL"
            )));
        }
    }

    let invalid = |name| Unseen(format!("the backend's {name} is not valid"));
    let (host, port) = (get("host").unwrap_or("localhost"), get("port").unwrap_or("5432"));
    let login = || Some(User::from_uid(Uid::current()).ok()??.name);
    let user = get("user").map(str::to_owned).or_else(login).ok_or_else(|| invalid("user"))?;
    let database = get("dbname").unwrap_or(&user);
    let password = get("password").map(str::to_owned).or_else(|| {
        let in_home = || Some(Path::new(settings.variable(&["HOME"])?).join(".pgpass"));
        let file = get("passfile").map(|file| settings.resolve(file)).or_else(in_home)?;
        listed_password(&fs::read_to_string(file).ok()?, [host, port, database, &user])
    });

    let mut options = PgConnectOptions::new_without_pgpass()
        .host(host)
        .port(port.parse().map_err(|_| invalid("port"))?)
        .username(&user)
        .password(&password.unwrap_or_default())
        .database(database)
        .ssl_mode(get("sslmode").unwrap_or(default_ssl_mode(host)).parse().map_err(|_| invalid("sslmode"))?)
        .application_name("driftd")
        .disable_statement_logging();
    if let Some(address) = get("hostaddr") {
        options = options.hostaddr(address.parse::<std::net::IpAddr>().map_err(|_| invalid("hostaddr"))?);
    }
    if let Some(file) = get("sslrootcert").filter(|file| *file != "system") {
        options = options.ssl_root_cert(settings.resolve(file));
    }
    if let Some((certificate, key)) = get("sslcert").zip(get("sslkey")) {
        options =
            options.ssl_client_cert(settings.resolve(certificate)).ssl_client_key(settings.resolve(key));
    }
    Ok(options)
}

/// Stricter than libpq's `prefer`, as in the engine: no password is sent in the clear unless asked.
fn default_ssl_mode(host: &str) -> &'static str {
    if host.starts_with('/') { "disable" } else { "require" }
}

fn parameters(settings: &Settings) -> Result<Parameters, Unseen> {
    let text = settings.text("conn_str", &["PG_CONN_STR"]).unwrap_or_default();
    let is_url = text.starts_with("postgres://") || text.starts_with("postgresql://");
    let mut parameters = if is_url { parse_url(text) } else { parse_pairs(text) }
        .ok_or_else(|| Unseen("conn_str is neither a postgres:// URL nor key=value pairs".to_owned()))?;
    parameters.retain(|_, value| !value.is_empty());
    for (name, variable) in VARIABLES {
        if let Some(value) = settings.variable(&[variable]) {
            parameters.entry(name.to_owned()).or_insert_with(|| value.to_owned());
        }
    }
    Ok(parameters)
}

/// By hand, because the host may be missing beside a user or a port, which a general URL does not allow.
fn parse_url(url: &str) -> Option<Parameters> {
    let (_, rest) = url.split_once("://")?;
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
    let (login, server) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (host, port) = match server.rsplit_once(':') {
        Some(both) if !server.ends_with(']') => both,
        _ => (server, ""),
    };
    let host = host.trim_matches(['[', ']']);

    let mut parameters = Parameters::new();
    for (name, value) in
        [("user", user), ("password", password), ("host", host), ("port", port), ("dbname", database)]
    {
        parameters.insert(name.to_owned(), percent_decode_str(value).decode_utf8().ok()?.into_owned());
    }
    parameters.extend(url::form_urlencoded::parse(query.as_bytes()).into_owned());
    Some(parameters)
}

fn parse_pairs(text: &str) -> Option<Parameters> {
    static PAIR: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s)^(\w+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|((?:[^\s'\\]|\\.)(?:[^\s\\]|\\.)*)|$)")
            .expect("a valid pattern")
    });
    let mut parameters = Parameters::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let pair = PAIR.captures(rest)?;
        let value = pair.get(2).or(pair.get(3)).map_or("", |value| value.as_str());
        parameters.insert(pair[1].to_owned(), split_unescaped(value, None).concat());
        rest = rest[pair[0].len()..].trim_start();
    }
    Some(parameters)
}

/// Looks up `host:port:database:user` in the text of a password file.
fn listed_password(file: &str, wanted: [&str; 4]) -> Option<String> {
    file.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
        let [keys @ .., password] = <[String; 5]>::try_from(split_unescaped(line, Some(':'))).ok()?;
        keys.iter().zip(wanted).all(|(key, wanted)| key == "*" || key == wanted).then_some(password)
    })
}

/// Splits at `separator`, where a backslash makes the next character plain.
fn split_unescaped(text: &str, separator: Option<char>) -> Vec<String> {
    let (mut fields, mut field) = (Vec::new(), String::new());
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => field.extend(characters.next()),
            _ if Some(character) == separator => fields.push(std::mem::take(&mut field)),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(conn_str: &str, variables: &[(&str, &str)]) -> Result<String, String> {
        let settings = Settings::of("pg", json!({ "conn_str": conn_str }), "default", variables);
        let parameters = parameters(&settings).map_err(|Unseen(why)| why)?;
        Ok(parameters.iter().map(|(name, value)| format!("{name}={value};")).collect())
    }

    #[test]
    fn both_forms_of_connection_string_are_read() {
        let expected = "dbname=d;host=::1;password=p@ 'w;port=6;sslmode=disable;user=u;";
        assert_eq!(read("postgres://u:p%40%20'w@[::1]:6/d?sslmode=disable", &[]).unwrap(), expected);
        assert_eq!(
            read(r" user=u password = 'p@ \'w' host=::1 port=6 dbname=d sslmode=disable", &[]).unwrap(),
            expected
        );
    }

    #[test]
    fn the_environment_fills_only_what_the_string_leaves_out() {
        let variables = [("PGHOST", "h"), ("PGUSER", "other"), ("PGPASSWORD", "p")];
        assert_eq!(read("postgresql://u@/d", &variables).unwrap(), "dbname=d;host=h;password=p;user=u;");
    }

    #[test]
    fn a_malformed_string_is_refused_without_being_quoted() {
        for text in ["password='hunter2", "hunter2", "mysql://u:hunter2@h"] {
            assert!(!read(text, &[]).unwrap_err().contains("hunter2"));
        }
    }

    #[test]
    fn the_first_matching_line_of_a_password_file_wins() {
        let file = "#h:*:*:*:comment\nbroken\nother:*:*:u:no\nh:*:d:u:a\\:b\n*:*:*:*:last";
        assert_eq!(listed_password(file, ["h", "5432", "d", "u"]).unwrap(), "a:b");
    }
}

//! Which server the provider talks to, and as whom: its kubeconfig files, and over them its own arguments.
//!
//! Like the provider, this reads neither `KUBECONFIG` nor `~/.kube/config` unasked.

use std::fs;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;
use url::Url;

use super::exec::Plugin;
use crate::engine::backend::Unseen;
use crate::engine::backend::settings::Settings;

/// Certificates and keys are PEM.
#[derive(Default)]
pub struct Access {
    pub server: Option<String>,
    pub authority: Option<String>,
    pub is_insecure: bool,
    pub tls_server_name: Option<String>,
    pub proxy: Option<String>,
    pub user: User,
}

#[derive(Clone, Default)]
pub struct User {
    pub token: Option<String>,
    pub certificate: Option<String>,
    pub key: Option<String>,
    pub username: Option<String>,
    pub password: Option<String>,
    pub exec: Option<Plugin>,
    pub acts_as: Option<String>,
    pub acts_in_groups: Vec<String>,
}

/// A kubeconfig file or one entry of it, with the folder that its paths start from.
struct Part {
    content: Value,
    folder: PathBuf,
}

impl Access {
    pub fn of(settings: &Settings, pod_account: &Path) -> Result<Access, Unseen> {
        let mut access = from_files(settings)?;
        let set = |field: &mut Option<String>, argument: &str, variable: &str| {
            *field = settings.text(argument, &[variable]).map(str::to_owned).or(field.take());
        };
        set(&mut access.server, "host", "KUBE_HOST");
        if access.server.is_none() {
            access = in_cluster(settings, pod_account)?;
        }
        set(&mut access.authority, "cluster_ca_certificate", "KUBE_CLUSTER_CA_CERT_DATA");
        set(&mut access.tls_server_name, "tls_server_name", "KUBE_TLS_SERVER_NAME");
        set(&mut access.proxy, "proxy_url", "KUBE_PROXY_URL");
        set(&mut access.user.token, "token", "KUBE_TOKEN");
        set(&mut access.user.certificate, "client_certificate", "KUBE_CLIENT_CERT_DATA");
        set(&mut access.user.key, "client_key", "KUBE_CLIENT_KEY_DATA");
        set(&mut access.user.username, "username", "KUBE_USER");
        set(&mut access.user.password, "password", "KUBE_PASSWORD");
        access.is_insecure |= settings.flag("insecure", &["KUBE_INSECURE"]) == Some(true);
        if let Some(block) = settings.argument("exec") {
            access.user.exec = Plugin::in_provider(block.get(0).unwrap_or(block));
        }
        Ok(access)
    }

    pub fn url(&self) -> Result<Url, Unseen> {
        let server = self.server.as_deref().unwrap_or_default();
        let has_certificates = self.authority.is_some() || self.user.certificate.is_some();
        let scheme = if has_certificates { "https" } else { "http" };
        let url = if server.contains("://") { server.to_owned() } else { format!("{scheme}://{server}") };
        Url::parse(&url).map_err(|_| Unseen("the cluster's server is not a valid URL".to_owned()))
    }
}

fn from_files(settings: &Settings) -> Result<Access, Unseen> {
    let files = read_files(settings)?;
    // Of several files, the first that has a name or a current context wins.
    let entry = |kind: &str, name: Option<String>| {
        let Some(name) = name.filter(|_| !files.is_empty()) else {
            return Ok(Part { content: Value::Null, folder: PathBuf::new() });
        };
        let found = files.iter().find_map(|file| {
            let entry =
                file.content[format!("{kind}s")].as_array()?.iter().find(|entry| entry["name"] == name)?;
            Some(Part { content: entry[kind].clone(), folder: file.folder.clone() })
        });
        found.ok_or_else(|| Unseen(format!("the kubeconfig has no {kind} named {name}")))
    };
    let chosen = |argument: &str, variable: &str| settings.text(argument, &[variable]).map(str::to_owned);
    let current = files.iter().find_map(|file| file.text("current-context"));
    let context = entry("context", chosen("config_context", "KUBE_CTX").or(current))?;
    let cluster =
        entry("cluster", chosen("config_context_cluster", "KUBE_CTX_CLUSTER").or(context.text("cluster")))?;
    let user =
        entry("user", chosen("config_context_auth_info", "KUBE_CTX_AUTH_INFO").or(context.text("user")))?;
    let of_oidc = user.content["auth-provider"]["config"]["id-token"].as_str().map(str::to_owned);
    Ok(Access {
        server: cluster.text("server"),
        authority: cluster.pem("certificate-authority")?,
        is_insecure: cluster.content["insecure-skip-tls-verify"] == true,
        tls_server_name: cluster.text("tls-server-name"),
        proxy: cluster.text("proxy-url"),
        user: User {
            token: user.file("tokenFile")?.or(user.text("token")).or(of_oidc),
            certificate: user.pem("client-certificate")?,
            key: user.pem("client-key")?,
            username: user.text("username"),
            password: user.text("password"),
            exec: Plugin::in_kubeconfig(&user.content["exec"], &user.folder),
            acts_as: user.text("as"),
            acts_in_groups: texts_in(&user.content["as-groups"]),
        },
    })
}

fn read_files(settings: &Settings) -> Result<Vec<Part>, Unseen> {
    let listed = settings.argument("config_paths").map(texts_in).filter(|paths| !paths.is_empty());
    let exported =
        || Some(settings.variable(&["KUBE_CONFIG_PATHS"])?.split(':').map(str::to_owned).collect());
    let single = settings.text("config_path", &["KUBE_CONFIG_PATH"]).map(|path| vec![path.to_owned()]);
    let paths: Vec<String> = single.or(listed).or_else(exported).unwrap_or_default();
    let mut files = Vec::new();
    for path in paths.iter().map(|path| settings.resolve_from_home(path)) {
        if paths.len() > 1 && !path.is_file() {
            continue;
        }
        // The parser's own message can quote a token.
        let text = read(&path)?;
        let content = serde_saphyr::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|_| Unseen(format!("the kubeconfig {} is not valid YAML", path.display())))?;
        files.push(Part { content, folder: path.parent().unwrap_or(&path).to_owned() });
    }
    Ok(files)
}

fn in_cluster(settings: &Settings, account: &Path) -> Result<Access, Unseen> {
    let host = settings.variable(&["KUBERNETES_SERVICE_HOST"]);
    let Some((host, port)) = host.zip(settings.variable(&["KUBERNETES_SERVICE_PORT"])) else {
        return Err(Unseen(
            "the provider names no cluster; set its `config_path` or `host`, or KUBE_CONFIG_PATH".to_owned(),
        ));
    };
    let host = if host.contains(':') { format!("[{host}]") } else { host.to_owned() };
    Ok(Access {
        server: Some(format!("https://{host}:{port}")),
        authority: Some(read(&account.join("ca.crt"))?),
        user: User { token: Some(read(&account.join("token"))?), ..User::default() },
        ..Access::default()
    })
}

impl Part {
    fn text(&self, field: &str) -> Option<String> {
        self.content[field].as_str().filter(|text| !text.is_empty()).map(str::to_owned)
    }

    fn file(&self, field: &str) -> Result<Option<String>, Unseen> {
        self.text(field).map(|path| read(&self.folder.join(path))).transpose()
    }

    /// From `FIELD-data`, or else from the file that `FIELD` names.
    fn pem(&self, field: &str) -> Result<Option<String>, Unseen> {
        let Some(data) = self.text(&format!("{field}-data")) else { return self.file(field) };
        let bytes = BASE64_STANDARD.decode(data.replace(char::is_whitespace, "")).ok();
        let pem = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
        pem.map(Some).ok_or_else(|| Unseen(format!("the kubeconfig's {field}-data is not PEM in base64")))
    }
}

pub fn texts_in(list: &Value) -> Vec<String> {
    let text = |item: &Value| item.as_str().map_or_else(|| item.to_string(), str::to_owned);
    list.as_array().into_iter().flatten().map(text).collect()
}

fn read(path: &Path) -> Result<String, Unseen> {
    fs::read_to_string(path).map_err(|error| Unseen(format!("cannot read {}: {error}", path.display())))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const FIRST: &str = "\u{feff}current-context: dev\r\ncontexts:\r\n- name: dev\r\n  context: {cluster: dev, user: dev}\r\n\
                         clusters:\r\n- name: dev\r\n  cluster: {server: 'https://dev.test'}\r\n\
                         users:\r\n- name: dev\r\n  user: {tokenFile: token}\r\n";
    const SECOND: &str = "current-context: prod\ncontexts: [{name: prod, context: {cluster: prod, user: prod}}]\n\
                          clusters: [{name: prod, cluster: {server: 'https://prod.test'}}, {name: dev, cluster: {}}]\n\
                          users: [{name: prod, user: {token: of-prod}}]";

    #[test]
    fn the_server_and_the_user_are_those_that_the_provider_would_take() {
        let home = tempfile::tempdir().unwrap();
        for (name, text) in [
            ("first", FIRST),
            ("second", SECOND),
            ("token", "of-file"),
            ("ca.crt", ""),
            ("bad", "token: [s3cret"),
        ] {
            fs::write(home.path().join(name), text).unwrap();
        }
        let reached = |arguments: Value, variables: &[(&str, &str)]| {
            let variables = [variables, &[("HOME", home.path().to_str().unwrap())]].concat();
            match Access::of(&Settings::of("provider", arguments, "", &variables), home.path()) {
                Ok(access) => format!("{} {}", access.url().unwrap(), access.user.token.unwrap_or_default()),
                Err(Unseen(why)) => why,
            }
        };
        let both = ("KUBE_CONFIG_PATHS", "~/absent:~/first:~/second");
        let pod = [("KUBERNETES_SERVICE_HOST", "::1"), ("KUBERNETES_SERVICE_PORT", "6443")];
        assert_eq!(reached(json!({}), &[both]), "https://dev.test/ of-file");
        assert_eq!(reached(json!({}), &[both, ("KUBE_CTX", "prod")]), "https://prod.test/ of-prod");
        assert_eq!(
            reached(json!({ "config_context_auth_info": "prod" }), &[both]),
            "https://dev.test/ of-prod"
        );
        assert_eq!(
            reached(json!({ "config_path": "~/second", "token": "own" }), &[both]),
            "https://prod.test/ own"
        );
        assert_eq!(
            reached(json!({ "host": "own.test", "cluster_ca_certificate": "x" }), &pod),
            "https://own.test/ "
        );
        assert_eq!(reached(json!({}), &pod), "https://[::1]:6443/ of-file");
        assert_eq!(
            reached(json!({ "config_context": "gone" }), &[both]),
            "the kubeconfig has no context named gone"
        );
        assert!(
            reached(json!({}), &[("KUBECONFIG", "~/first")]).starts_with("the provider names no cluster")
        );
        assert!(reached(json!({ "config_path": "~/bad" }), &[]).ends_with("bad is not valid YAML"));
    }
}

//! Reaching a cluster's API as the `kubernetes` provider does, with a stack's own environment.

mod access;
mod exec;

use std::path::Path;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use bytes::Bytes;
use http::{Request, Response};
use reqwest::{Certificate, ClientBuilder, Identity, Proxy};
use url::Url;

use self::access::{Access, User};
use super::LARGEST_ANSWER;
use crate::engine::backend::settings::Settings;
use crate::engine::backend::{Unseen, web};

/// Where a pod finds its service account.
const POD_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

pub struct Kubernetes {
    settings: Arc<Settings>,
    origin: String,
}

/// Holds a credential, which is good for some minutes.
pub struct Session {
    client: reqwest::Client,
    server: Url,
    headers: Vec<(&'static str, String)>,
}

impl Kubernetes {
    pub fn new(settings: Arc<Settings>) -> Result<Kubernetes, Unseen> {
        let origin = Access::of(&settings, Path::new(POD_ACCOUNT))?.url()?.origin().ascii_serialization();
        Ok(Kubernetes { settings, origin })
    }

    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// Reads the files again, since the tokens in them are rotated.
    pub async fn sign_in(&self) -> Result<Session, Unseen> {
        let access = Access::of(&self.settings, Path::new(POD_ACCOUNT))?;
        let mut server = access.url()?;
        // Kubernetes' own clients send no credential in the clear.
        let mut user = if server.scheme() == "https" { access.user.clone() } else { User::default() };
        if let Some(plugin) = user.exec.take().filter(|_| user.token.is_none() && user.key.is_none()) {
            let issued = plugin.run(&self.settings, &access).await?;
            (user.token, user.certificate, user.key) =
                (issued.token, issued.client_certificate_data, issued.client_key_data);
        }
        let mut builder = with_tls(web::client_builder(&self.settings)?, &access, &user)?;
        if let Some(proxy) = &access.proxy {
            let proxy =
                Proxy::all(proxy).map_err(|_| Unseen("the cluster's proxy is not a valid URL".to_owned()))?;
            builder = builder.no_proxy().proxy(proxy);
        }
        if let Some(name) = &access.tls_server_name {
            builder = under_name(builder, &mut server, name).await?;
        }
        Ok(Session { client: web::finish(builder)?, server, headers: headers_of(user) })
    }
}

impl Session {
    pub async fn get(&self, path: &[&str], accept: &str) -> Result<Response<Bytes>, Unseen> {
        self.get_with(path, &[], accept).await
    }

    pub async fn get_with(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
        accept: &str,
    ) -> Result<Response<Bytes>, Unseen> {
        let mut url = self.server.clone();
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        let mut request = Request::get(url.as_str()).header("accept", accept);
        for (name, value) in &self.headers {
            request = request.header(*name, value);
        }
        web::send_up_to(LARGEST_ANSWER, &self.client, request.body(Bytes::new())?).await
    }
}

fn with_tls(mut builder: ClientBuilder, access: &Access, user: &User) -> Result<ClientBuilder, Unseen> {
    let not_pem = |what: &str| Unseen(format!("the cluster's {what} is not valid PEM"));
    if access.is_insecure {
        builder = builder.tls_danger_accept_invalid_certs(true);
    } else if let Some(pem) = &access.authority {
        let authorities = Certificate::from_pem_bundle(pem.as_bytes()).map_err(|_| not_pem("authority"))?;
        builder = builder.tls_certs_only(authorities);
    }
    if let Some((certificate, key)) = user.certificate.as_ref().zip(user.key.as_ref()) {
        let identity = Identity::from_pem(format!("{certificate}\n{key}").as_bytes());
        builder = builder.identity(identity.map_err(|_| not_pem("client certificate or key"))?);
    }
    Ok(builder)
}

/// Connects to the server's addresses, and expects a certificate for `name`.
async fn under_name(builder: ClientBuilder, server: &mut Url, name: &str) -> Result<ClientBuilder, Unseen> {
    let host = format!(
        "{}:{}",
        server.host_str().unwrap_or_default(),
        server.port_or_known_default().unwrap_or(443)
    );
    let addresses = tokio::net::lookup_host(&host)
        .await
        .map_err(|error| Unseen(format!("cannot find {host}: {error}")))?;
    server
        .set_host(Some(name))
        .map_err(|_| Unseen("the cluster's TLS server name is not a host's name".to_owned()))?;
    // A proxy would be asked for that name, and not for the server.
    Ok(builder.no_proxy().resolve_to_addrs(name, &addresses.collect::<Vec<_>>()))
}

fn headers_of(user: User) -> Vec<(&'static str, String)> {
    let basic = user.username.zip(user.password).map(|(name, password)| format!("{name}:{password}"));
    let authorization = match (user.token, basic) {
        (Some(token), _) => Some(format!("Bearer {}", token.trim())),
        (None, basic) => basic.map(|pair| format!("Basic {}", BASE64_STANDARD.encode(pair))),
    };
    let mut headers = Vec::from_iter(authorization.map(|value| ("authorization", value)));
    headers.extend(user.acts_as.map(|name| ("impersonate-user", name)));
    headers.extend(user.acts_in_groups.into_iter().map(|group| ("impersonate-group", group)));
    headers
}

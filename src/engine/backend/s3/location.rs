//! Where an `s3` backend's objects and services are.

use reqsign_aws_v4::Profile;
use serde_json::Value;
use url::{Host, Url};

use crate::engine::backend::settings::Settings;
use crate::engine::backend::{Unseen, web};

#[derive(Clone, Copy, PartialEq)]
pub enum Service {
    S3,
    DynamoDb,
    Sts,
}

impl Service {
    pub fn name(self) -> &'static str {
        match self {
            Service::S3 => "s3",
            Service::DynamoDb => "dynamodb",
            Service::Sts => "sts",
        }
    }
}

pub fn state_key(settings: &Settings) -> Result<String, Unseen> {
    let key = settings.required("key", &[])?;
    let Some(workspace) = &settings.named_workspace else {
        return Ok(key.to_owned());
    };
    // An empty prefix is a prefix. The engine joins the parts as a path, which drops empty segments.
    let prefix = settings.argument("workspace_key_prefix").and_then(Value::as_str).unwrap_or("env:");
    let segments = [prefix, workspace, key].into_iter().flat_map(|part| part.split('/'));
    Ok(segments.filter(|segment| !matches!(*segment, "" | ".")).collect::<Vec<_>>().join("/"))
}

pub fn region<'a>(settings: &'a Settings, profile: &'a Profile) -> Result<&'a str, Unseen> {
    settings
        .required("region", &["AWS_REGION", "AWS_DEFAULT_REGION"])
        .or_else(|unset| profile.region().ok_or(unset))
}

pub fn object_url(settings: &Settings, profile: &Profile, key: &str) -> Result<String, Unseen> {
    // A URL cannot hold these: the request would go to another key, and find it free.
    if key.split('/').any(|segment| matches!(segment, "." | "..")) {
        return Err(Unseen(format!("the key {key} has a `.` or `..` segment, which driftd cannot request")));
    }
    let bucket = settings.required("bucket", &[])?;
    let endpoint = endpoint(settings, profile, Service::S3)?;
    let (scheme, authority, path) =
        (endpoint.scheme(), endpoint.authority(), endpoint.path().trim_end_matches('/'));
    let key = web::escape_path(key);

    let path_style =
        ["use_path_style", "force_path_style"].iter().any(|name| settings.flag(name, &[]) == Some(true));
    let is_host_label = bucket.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'));
    Ok(if !path_style && is_host_label && matches!(endpoint.host(), Some(Host::Domain(_))) {
        format!("{scheme}://{bucket}.{authority}{path}/{key}")
    } else {
        format!("{scheme}://{authority}{path}/{}/{key}", web::escape_path(bucket))
    })
}

pub fn endpoint(settings: &Settings, profile: &Profile, service: Service) -> Result<Url, Unseen> {
    let address = match custom_endpoint(settings, profile, service)? {
        Some(address) if address.contains("://") => address.to_owned(),
        Some(host) => format!("https://{host}"),
        None => standard_endpoint(settings, service, region(settings, profile)?),
    };
    Url::parse(&address)
        .map_err(|error| Unseen::because(format!("the {} endpoint is not a URL", service.name()), &error))
}

fn custom_endpoint<'a>(
    settings: &'a Settings,
    profile: &'a Profile,
    service: Service,
) -> Result<Option<&'a str>, Unseen> {
    let (name, capitals) = (service.name(), service.name().to_ascii_uppercase());
    let older_argument =
        if service == Service::S3 { "endpoint".to_owned() } else { format!("{name}_endpoint") };
    let variables = [format!("AWS_ENDPOINT_URL_{capitals}"), format!("AWS_{capitals}_ENDPOINT")];
    let own = settings
        .text(&format!("endpoints.{name}"), &[])
        .or_else(|| settings.text(&older_argument, &[&variables[0], &variables[1]]));
    if own.is_some() || settings.variable_is_true(&["AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"]) == Some(true) {
        return Ok(own);
    }
    if settings.variable(&["AWS_ENDPOINT_URL"]).is_none() && profile.get("services").is_some() {
        return Err(Unseen(format!(
            "driftd does not read a profile's `services` section; set {} for this stack",
            variables[0]
        )));
    }
    Ok(profile.endpoint_url())
}

fn standard_endpoint(settings: &Settings, service: Service, region: &str) -> String {
    let is_on = |argument, variable| settings.flag(argument, &[variable]).unwrap_or(false);
    let fips = if is_on("use_fips_endpoint", "AWS_USE_FIPS_ENDPOINT") { "-fips" } else { "" };
    let (domain, dual_stack_domain) = match region.split('-').next() {
        Some("cn") => ("amazonaws.com.cn", "api.amazonwebservices.com.cn"),
        Some("eusc") => ("amazonaws.eu", "api.amazonwebservices.eu"),
        _ => ("amazonaws.com", "api.aws"),
    };
    let name = service.name();
    match (is_on("use_dualstack_endpoint", "AWS_USE_DUALSTACK_ENDPOINT"), service) {
        (false, _) => format!("https://{name}{fips}.{region}.{domain}"),
        (true, Service::S3) => format!("https://{name}{fips}.dualstack.{region}.{domain}"),
        (true, _) => format!("https://{name}{fips}.{region}.{dual_stack_domain}"),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::*;

    async fn state_url(
        mut arguments: Value,
        workspace: &str,
        variables: &[(&str, &str)],
    ) -> Result<String, String> {
        for (name, usual) in [("bucket", "states"), ("key", "net.tfstate"), ("region", "eu-west-1")] {
            arguments.as_object_mut().unwrap().entry(name).or_insert(usual.into());
        }
        let settings = Arc::new(Settings::of("s3", arguments, workspace, variables));
        let profile = super::super::connect(&settings).await.unwrap().profile;
        object_url(&settings, &profile, &state_key(&settings).unwrap()).map_err(|Unseen(why)| why)
    }

    #[tokio::test]
    async fn the_state_is_looked_for_where_the_engine_keeps_it() {
        let standard = "https://states.s3.eu-west-1.amazonaws.com";
        let cases = [
            (json!({}), "default", format!("{standard}/net.tfstate")),
            (json!({}), "blue", format!("{standard}/env%3A/blue/net.tfstate")),
            (json!({"workspace_key_prefix": ""}), "blue", format!("{standard}/blue/net.tfstate")),
            (json!({"key": "é b+?"}), "default", format!("{standard}/%C3%A9%20b%2B%3F")),
            (
                json!({"bucket": "a.b"}),
                "default",
                "https://s3.eu-west-1.amazonaws.com/a.b/net.tfstate".into(),
            ),
            (
                json!({"region": "cn-north-1"}),
                "default",
                "https://states.s3.cn-north-1.amazonaws.com.cn/net.tfstate".into(),
            ),
            (
                json!({"use_fips_endpoint": true, "use_dualstack_endpoint": true, "region": "us-east-1"}),
                "default",
                "https://states.s3-fips.dualstack.us-east-1.amazonaws.com/net.tfstate".into(),
            ),
            (
                json!({"endpoint": "minio.test:9000", "force_path_style": true}),
                "default",
                "https://minio.test:9000/states/net.tfstate".into(),
            ),
            (
                json!({"endpoints": {"s3": "http://127.0.0.1:9/s3/"}}),
                "default",
                "http://127.0.0.1:9/s3/states/net.tfstate".into(),
            ),
        ];
        for (arguments, workspace, expected) in cases {
            assert_eq!(state_url(arguments, workspace, &[]).await, Ok(expected));
        }
    }

    #[tokio::test]
    async fn the_most_specific_endpoint_wins() {
        let variables = [("AWS_ENDPOINT_URL", "http://all.test"), ("AWS_ENDPOINT_URL_S3", "http://s3.test")];
        let own = json!({"endpoints": {"s3": "http://own.test"}});
        assert_eq!(state_url(own, "", &variables).await.unwrap(), "http://states.own.test/net.tfstate");
        assert_eq!(state_url(json!({}), "", &variables).await.unwrap(), "http://states.s3.test/net.tfstate");
        assert_eq!(
            state_url(json!({}), "", &variables[..1]).await.unwrap(),
            "http://states.all.test/net.tfstate"
        );
    }

    #[tokio::test]
    async fn a_key_that_a_url_would_rewrite_is_refused() {
        assert!(state_url(json!({"key": "a/../b"}), "", &[]).await.unwrap_err().contains("cannot request"));
    }
}

//! Where an `s3` backend's objects are.

use serde_json::Value;
use url::{Host, Url};

use crate::engine::backend::settings::Settings;
use crate::engine::backend::{Unseen, web};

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

pub fn object_url(settings: &Settings, endpoint: &Url, key: &str) -> Result<String, Unseen> {
    // A URL cannot hold these: the request would go to another key, and find it free.
    if key.split('/').any(|segment| matches!(segment, "." | "..")) {
        return Err(Unseen(format!("the key {key} has a `.` or `..` segment, which driftd cannot request")));
    }
    let bucket = settings.required("bucket", &[])?;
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
        let bucket = super::super::Bucket::new(Arc::clone(&settings));
        let (aws, region) = bucket.aws().await.unwrap();
        object_url(&settings, &aws.endpoint("s3", region).unwrap(), &state_key(&settings).unwrap())
            .map_err(|Unseen(why)| why)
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

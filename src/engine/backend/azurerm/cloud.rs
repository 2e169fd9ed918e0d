//! Which Azure cloud a backend is in: a well-known one, or the one that a metadata host describes.

use bytes::Bytes;
use http::Request;
use serde_json::Value;

use crate::engine::backend::settings::Settings;
use crate::engine::backend::{Unseen, web};

#[derive(Debug, PartialEq)]
pub struct Cloud {
    pub storage_suffix: String,
    pub login_endpoint: String,
}

impl Cloud {
    pub async fn find(settings: &Settings, client: &reqwest::Client) -> Result<Cloud, Unseen> {
        let name = settings.text("environment", &["ARM_ENVIRONMENT"]).unwrap_or("public");
        let variables = ["ARM_METADATA_HOSTNAME", "ARM_METADATA_HOST"];
        if let Some(host) = settings.text("metadata_host", &variables) {
            let request = Request::get(format!("https://{host}/metadata/endpoints?api-version=2022-09-01"));
            let response = web::send(client, request.body(Bytes::new())?).await?;
            return Cloud::described(response.body(), name).ok_or_else(|| {
                Unseen(format!(
                    "the metadata host {host} answered {}, and described no cloud",
                    response.status()
                ))
            });
        }
        if settings.text("endpoint", &["ARM_ENDPOINT"]).is_some() {
            return Err(Unseen(
                "driftd cannot follow the backend's `endpoint`; set metadata_host".to_owned(),
            ));
        }
        Cloud::named(name)
            .ok_or_else(|| Unseen(format!("the Azure cloud {name} is unknown; set metadata_host")))
    }

    fn named(name: &str) -> Option<Cloud> {
        let (storage_suffix, login_host) = match name.to_ascii_lowercase().as_str() {
            "public" | "global" | "canary" => ("core.windows.net", "login.microsoftonline.com"),
            "usgovernment" | "usgovernmentl4" | "usgovernmentl5" | "dod" => {
                ("core.usgovcloudapi.net", "login.microsoftonline.us")
            }
            "china" => ("core.chinacloudapi.cn", "login.chinacloudapi.cn"),
            _ => return None,
        };
        Some(Cloud {
            storage_suffix: storage_suffix.to_owned(),
            login_endpoint: format!("https://{login_host}"),
        })
    }

    /// A host describes its own cloud, or lists several by name.
    fn described(json: &[u8], name: &str) -> Option<Cloud> {
        let description: Value = serde_json::from_slice(json).ok()?;
        let is_named =
            |cloud: &&Value| cloud["name"].as_str().is_some_and(|own| own.eq_ignore_ascii_case(name));
        let cloud = match &description {
            Value::Array(clouds) => clouds.iter().find(is_named)?,
            cloud => cloud,
        };
        Some(Cloud {
            storage_suffix: cloud["suffixes"]["storage"].as_str()?.to_owned(),
            login_endpoint: cloud["authentication"]["loginEndpoint"].as_str()?.to_owned(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listed_cloud_is_picked_by_name() {
        let list = br#"[
            {"name": "a", "suffixes": {"storage": "a.test"}, "authentication": {"loginEndpoint": "https://a.test"}},
            {"name": "B", "suffixes": {"storage": "b.test"}, "authentication": {"loginEndpoint": "https://b.test"}}]"#;
        assert_eq!(Cloud::described(list, "b").unwrap().storage_suffix, "b.test");
        assert_eq!(Cloud::described(list, "public"), None);
    }

    #[test]
    fn an_unknown_cloud_is_not_taken_for_the_public_one() {
        assert_eq!(Cloud::named("USGovernment").unwrap().storage_suffix, "core.usgovcloudapi.net");
        assert_eq!(Cloud::named("stack"), None);
    }
}

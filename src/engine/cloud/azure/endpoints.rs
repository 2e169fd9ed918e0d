//! Which Azure cloud is meant: a well-known one, or the one that a metadata host describes.

use bytes::Bytes;
use http::Request;
use serde_json::Value;
use url::Url;

use crate::engine::backend::settings::Settings;
use crate::engine::backend::{Unseen, web};

#[derive(Debug, PartialEq)]
pub struct Endpoints {
    pub storage_suffix: String,
    pub login: String,
}

/// A metadata host is its cloud's Resource Manager.
pub fn resource_manager(settings: &Settings) -> Result<Url, Unseen> {
    let host = match metadata_host(settings) {
        Some(host) => host,
        None => well_known(name(settings))?[0],
    };
    Url::parse(&format!("https://{host}/"))
        .map_err(|error| Unseen::because("metadata_host is not a host", &error))
}

fn name(settings: &Settings) -> &str {
    settings.text("environment", &["ARM_ENVIRONMENT"]).unwrap_or("public")
}

fn metadata_host(settings: &Settings) -> Option<&str> {
    settings.text("metadata_host", &["ARM_METADATA_HOSTNAME", "ARM_METADATA_HOST"])
}

/// The hosts of Resource Manager and Entra ID, and the suffix of storage accounts.
fn well_known(name: &str) -> Result<[&'static str; 3], Unseen> {
    match name.to_ascii_lowercase().as_str() {
        "public" | "global" | "canary" => {
            Ok(["management.azure.com", "login.microsoftonline.com", "core.windows.net"])
        }
        "usgovernment" | "usgovernmentl4" | "usgovernmentl5" | "dod" => {
            Ok(["management.usgovcloudapi.net", "login.microsoftonline.us", "core.usgovcloudapi.net"])
        }
        "china" => Ok(["management.chinacloudapi.cn", "login.chinacloudapi.cn", "core.chinacloudapi.cn"]),
        _ => Err(Unseen(format!("the Azure cloud {name} is unknown; set metadata_host"))),
    }
}

impl Endpoints {
    pub async fn find(settings: &Settings, client: &reqwest::Client) -> Result<Endpoints, Unseen> {
        let Some(host) = metadata_host(settings) else {
            let [_, login, suffix] = well_known(name(settings))?;
            return Ok(Endpoints { storage_suffix: suffix.to_owned(), login: format!("https://{login}") });
        };
        let request = Request::get(format!("https://{host}/metadata/endpoints?api-version=2022-09-01"));
        let response = web::send_with_retries(client, request.body(Bytes::new())?).await?;
        Endpoints::described(response.body(), name(settings)).ok_or_else(|| {
            Unseen(format!("the metadata host {host} answered {}, and described no cloud", response.status()))
        })
    }

    /// A host describes its own cloud, or lists several by name.
    fn described(json: &[u8], name: &str) -> Option<Endpoints> {
        let description: Value = serde_json::from_slice(json).ok()?;
        let is_named =
            |cloud: &&Value| cloud["name"].as_str().is_some_and(|own| own.eq_ignore_ascii_case(name));
        let cloud = match &description {
            Value::Array(clouds) => clouds.iter().find(is_named)?,
            cloud => cloud,
        };
        Some(Endpoints {
            storage_suffix: cloud["suffixes"]["storage"].as_str()?.to_owned(),
            login: cloud["authentication"]["loginEndpoint"].as_str()?.to_owned(),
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
        assert_eq!(Endpoints::described(list, "b").unwrap().storage_suffix, "b.test");
        assert_eq!(Endpoints::described(list, "public"), None);
    }

    #[test]
    fn an_unknown_cloud_is_not_taken_for_the_public_one() {
        assert_eq!(well_known("USGovernment").unwrap()[2], "core.usgovcloudapi.net");
        assert!(well_known("stack").is_err());
    }
}

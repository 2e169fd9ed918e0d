//! A credential plugin, such as `aws eks get-token`. What it prints is a secret, so no error quotes it.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::Deserialize;
use serde_json::{Value, json};

use super::access::{Access, texts_in};
use crate::engine::backend::Unseen;
use crate::engine::backend::settings::Settings;
use crate::engine::cloud::helper;

#[derive(Clone)]
pub struct Plugin {
    api_version: Value,
    command: PathBuf,
    arguments: Vec<String>,
    variables: Vec<(String, String)>,
    wants_cluster: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Issued {
    pub token: Option<String>,
    pub client_certificate_data: Option<String>,
    pub client_key_data: Option<String>,
}

impl Plugin {
    pub fn in_provider(block: &Value) -> Option<Plugin> {
        let variables = block["env"].as_object().into_iter().flatten();
        Some(Plugin {
            api_version: block["api_version"].clone(),
            command: block["command"].as_str()?.into(),
            arguments: texts_in(&block["args"]),
            variables: variables
                .filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned())))
                .collect(),
            wants_cluster: false,
        })
    }

    pub fn in_kubeconfig(entry: &Value, folder: &Path) -> Option<Plugin> {
        let command = entry["command"].as_str()?;
        let pair = |it: &Value| Some((it["name"].as_str()?.to_owned(), it["value"].as_str()?.to_owned()));
        Some(Plugin {
            api_version: entry["apiVersion"].clone(),
            command: if command.contains('/') { folder.join(command) } else { command.into() },
            arguments: texts_in(&entry["args"]),
            variables: entry["env"].as_array().into_iter().flatten().filter_map(pair).collect(),
            wants_cluster: entry["provideClusterInfo"] == true,
        })
    }

    pub async fn run(&self, settings: &Settings, access: &Access) -> Result<Issued, Unseen> {
        let mut info = json!({ "apiVersion": self.api_version, "kind": "ExecCredential", "spec": { "interactive": false } });
        if self.wants_cluster {
            let authority = access.authority.as_ref().map(|pem| BASE64_STANDARD.encode(pem));
            info["spec"]["cluster"] =
                json!({ "server": access.server, "certificate-authority-data": authority });
        }
        let is_a_path = self.command.components().count() > 1;
        let program = if is_a_path { settings.resolve(&self.command) } else { self.command.clone() };
        let mut command = helper::command(settings, program);
        command.args(&self.arguments).envs(self.variables.iter().cloned());
        command.env("KUBERNETES_EXEC_INFO", info.to_string());
        let name = format!("the credential plugin {}", self.command.display());
        let printed: Value =
            serde_json::from_slice(&helper::output(&name, command, b"").await?).unwrap_or_default();
        let issued = Issued::deserialize(&printed["status"]).ok();
        issued
            .filter(|issued| issued.token.is_some() || issued.client_key_data.is_some())
            .ok_or_else(|| Unseen(format!("{name} printed no credential")))
    }
}

//! A root of driftd's own, whose state has objects that no stack manages and whose code has no resource. So its
//! plan deletes them.
//!
//! It has the stack's engine, providers and environment, and one provider configuration as the engine evaluated it.
//! It has none of the stack's code, state or backend.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::link_tree::LinkTree;
use super::{Inputs, Root, RootSettings};
use crate::drift::revert::removal::ApprovedRemoval;
use crate::engine::EngineError;
use crate::engine::backend::Backend;
use crate::engine::fastpath::fallback::FastPathUse;
use crate::engine::hcl::{Dialect, escape_templates};
use crate::engine::listing::Session;
use crate::engine::names::{
    DATA_FOLDER, DEFAULT_WORKSPACE, LOCK_FILE, STATE_FILE, TF_DATA_DIR, TF_WORKSPACE,
};
use crate::engine::plan::{Partial, PlanMode, SavedPlan};
use crate::graph::address::Address;

/// Holds the provider's arguments, which may be credentials, and comes from the environment.
const VARIABLE: &str = "driftd_arguments";
/// Of the files that an engine finds in its folder by itself, each with or without `.json`.
const ENGINE_FILES: [&str; 7] =
    [".tf", ".tofu", ".tfvars", ".tofuvars", ".tftest.hcl", ".tfquery.hcl", "crash.log"];

/// Its folder goes with it.
pub struct ScratchRoot(Root);

impl Root {
    /// `objects` are as `session` imported them. Their addresses are a root's, without keys.
    pub fn scratch_root(
        &self,
        session: &Session,
        objects: &[(Address, Value)],
    ) -> Result<ScratchRoot, EngineError> {
        let (folder, scratch) = (self.working_folder(), &self.runner.scratch);
        let has_ephemerals =
            self.binary.is_at_least(1, if self.binary.dialect == Dialect::OpenTofu { 11 } else { 10 });
        let (code, values) = code_for(session.provider(), &session.settings().arguments, has_ephemerals);
        let fill = || {
            // A provider's arguments can name files by relative paths.
            let tree = LinkTree::mirroring(folder, &folder.join(LOCK_FILE), scratch)?;
            unlink_engine_files(&tree.folder)?;
            fs::create_dir(tree.folder.join(DATA_FOLDER))?;
            symlink(self.data_dir.join("providers"), tree.folder.join(DATA_FOLDER).join("providers"))?;
            tree.write(&folder.join("main.tf.json"), &code.to_string())?;
            tree.write(&folder.join(STATE_FILE), &state_of(session, objects).to_string())?;
            Ok(tree)
        };
        let tree: LinkTree = fill().map_err(EngineError::io("write to", scratch.path()))?;

        let data_dir = tree.folder.join(DATA_FOLDER);
        let mut environment = self.environment.clone();
        // It may refer to the stack's code, and would refuse a state that is not encrypted.
        environment.retain(|name, _| name != "TF_ENCRYPTION");
        environment.insert(TF_DATA_DIR.into(), data_dir.clone().into());
        environment.insert(TF_WORKSPACE.into(), DEFAULT_WORKSPACE.into());
        environment.insert(format!("TF_VAR_{VARIABLE}").into(), Value::from(values).to_string().into());
        let settings = RootSettings {
            path: tree.folder.clone(),
            inherited: environment.clone(),
            inputs: Inputs { parallelism: self.settings.inputs.parallelism, ..Inputs::default() },
            ..self.settings.clone()
        };
        Ok(ScratchRoot(Root {
            binary: self.binary.clone(),
            backend: Backend::read(&tree.folder, &data_dir, DEFAULT_WORKSPACE, &environment)?,
            workspace: DEFAULT_WORKSPACE.to_owned(),
            unit_use: None,
            runner: self.runner.clone(),
            settings,
            environment,
            fast_path: FastPathUse::default(),
            data_dir,
            link_tree: Some(tree),
            // An `init` would work in the stack's own data directory.
            has_run_init: true,
        }))
    }
}

impl ScratchRoot {
    /// Reads each object again, and plans its deletion.
    pub async fn plan(&mut self) -> Result<SavedPlan, EngineError> {
        self.0.plan(PlanMode::Normal, &[], Partial::Refuse).await
    }

    pub async fn apply(&self, approved: &ApprovedRemoval<SavedPlan>) -> Result<(), EngineError> {
        self.0.apply_file(approved.plan(), false).await
    }
}

/// The engine would read the stack's code through these links, and write its state.
fn unlink_engine_files(mirror: &Path) -> io::Result<()> {
    for entry in fs::read_dir(mirror)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let name = name.strip_suffix(".json").unwrap_or(&name);
        if name.contains(".tfstate") || ENGINE_FILES.iter().any(|ending| name.ends_with(ending)) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

fn state_of(session: &Session, objects: &[(Address, Value)]) -> Value {
    let resource = |(address, object): &(Address, Value)| {
        let version = session.schema_version(&address.resource_type).unwrap_or_default();
        json!({
            "mode": "managed",
            "type": address.resource_type,
            "name": address.name,
            "provider": format!("provider[{}]", json!(session.provider())),
            "instances": [{ "schema_version": version, "attributes": object }],
        })
    };
    json!({
        "version": 4,
        "serial": 1,
        "lineage": uuid::Uuid::new_v4().to_string(),
        "resources": Vec::from_iter(objects.iter().map(resource)),
    })
}

/// The code, and the values that it takes from [`VARIABLE`]. An ephemeral one stays out of the saved plan.
fn code_for(source: &str, arguments: &Value, is_ephemeral: bool) -> (Value, Vec<Value>) {
    let (name, mut values) = (source.rsplit('/').next().unwrap_or(source), Vec::new());
    let mut variable = json!({ "type": "string", "sensitive": true });
    if is_ephemeral {
        variable["ephemeral"] = true.into();
    }
    let code = json!({
        "terraform": { "required_providers": { name: { "source": source } } },
        "variable": { VARIABLE: variable },
        "locals": { "values": format!("${{jsondecode(var.{VARIABLE})}}") },
        "provider": { name: by_reference(arguments, &mut values) },
    });
    (code, values)
}

/// The JSON syntax writes blocks and attributes alike, so no schema is needed.
fn by_reference(value: &Value, values: &mut Vec<Value>) -> Value {
    match value {
        Value::Null => Value::Null,
        Value::Array(items) => items.iter().map(|item| by_reference(item, values)).collect(),
        Value::Object(members) => {
            let set = members.iter().filter(|(_, member)| !member.is_null());
            Map::from_iter(set.map(|(name, member)| (escape_templates(name), by_reference(member, values))))
                .into()
        }
        plain => {
            values.push(plain.clone());
            format!("${{local.values[{}]}}", values.len() - 1).into()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_code_has_no_value_of_the_providers_and_no_template_of_theirs() {
        let arguments = json!({
            "assume_role": [{ "role_arn": "arn:${x}", "tags": { "${file(\"a\")}": "1" } }],
            "profile": null,
            "secret_key": "hunter2",
        });
        let (code, values) = code_for("host/hashicorp/aws", &arguments, false);
        let role =
            json!({ "role_arn": "${local.values[0]}", "tags": { "$${file(\"a\")}": "${local.values[1]}" } });
        assert_eq!(
            code["provider"],
            json!({ "aws": { "assume_role": [role], "secret_key": "${local.values[2]}" } })
        );
        assert_eq!(values, ["arn:${x}", "1", "hunter2"]);
    }

    #[test]
    fn no_link_to_code_variables_or_a_state_stays() {
        let mirror = tempfile::tempdir().unwrap();
        let kept = [".terraform-version", LOCK_FILE, "credentials", "key.json"];
        let engines = [
            "a.tf",
            "b.TF.json",
            "c.tofu",
            "x.auto.tfvars",
            "terraform.tfvars.json",
            "terraform.tfstate",
            "terraform.tfstate.backup",
            "terraform.tfstate.d",
            ".terraform.tfstate.lock.info",
            "errored.tfstate",
        ];
        kept.iter().chain(&engines).for_each(|name| symlink("elsewhere", mirror.path().join(name)).unwrap());
        unlink_engine_files(mirror.path()).unwrap();
        let mut left = Vec::from_iter(fs::read_dir(mirror.path()).unwrap().map(|it| it.unwrap().file_name()));
        left.sort();
        assert_eq!(left, kept);
    }
}

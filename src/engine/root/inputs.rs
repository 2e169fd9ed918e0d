//! The variables and backend settings that the engine is given, and which of its commands take them.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use sha2::{Digest, Sha256};
use tempfile::TempPath;

use super::{Root, RootSettings};
use crate::drift::estate::cloud::Arguments;
use crate::drift::estate::selectors::CodeSelectors;
use crate::drift::secrets::upstream::Derivations;
use crate::engine::EngineError;
use crate::engine::files::scratch::Scratch;
use crate::engine::hcl::{self, Dialect, GivenVariables, RootRun};
use crate::engine::process::options::{Named, inherited_options, path_option};
use crate::engine::terragrunt::unit::Unit;

/// In each list, a later item wins over an earlier one.
#[derive(Clone, Default)]
pub struct Inputs {
    pub variables: Vec<Given>,
    pub backend: Vec<Given>,
    pub parallelism: Option<NonZeroU16>,
    /// The Terragrunt unit that gave them.
    pub unit: Option<Unit>,
    /// For a var file as it was given, an edited copy to read in its place.
    pub stand_ins: BTreeMap<PathBuf, PathBuf>,
}

#[derive(Clone)]
pub enum Given {
    /// Absolute, or relative to the root.
    File(PathBuf),
    /// `name=value`.
    Pair(String),
    /// A private file of driftd's, since anyone can read a command line.
    Written(Arc<TempPath>),
}

impl Given {
    pub fn variables(scratch: &Scratch, values: &BTreeMap<&str, Value>) -> Result<Given, EngineError> {
        Given::written(scratch, ".tfvars.json", &serde_json::json!(values).to_string())
    }

    /// JSON is an HCL expression too, once nothing in it reads as a template.
    pub fn backend_argument(scratch: &Scratch, name: &str, value: &Value) -> Result<Given, EngineError> {
        let literal = hcl::escape_templates(&value.to_string());
        Given::written(scratch, ".tfbackend", &format!("{name} = {literal}\n"))
    }

    pub(in crate::engine) fn written(
        scratch: &Scratch,
        suffix: &str,
        text: &str,
    ) -> Result<Given, EngineError> {
        let file = scratch.private_file(suffix)?;
        fs::write(&file, text).map_err(EngineError::io("write", &file))?;
        Ok(Given::Written(Arc::new(file)))
    }

    /// From `-var`, `-var-file` or `-backend-config`, with its value.
    pub(in crate::engine) fn from_option((name, value): Named) -> Given {
        let is_pair = name == "var" || (name == "backend-config" && value.contains('='));
        if is_pair { Given::Pair(value) } else { Given::File(value.into()) }
    }

    pub(super) fn file(&self) -> Option<&Path> {
        match self {
            Given::File(path) => Some(path),
            Given::Written(path) => Some(path),
            Given::Pair(_) => None,
        }
    }

    fn option(&self, for_file: &str, for_pair: &str) -> OsString {
        match self {
            Given::File(path) => path_option(for_file, path),
            Given::Written(path) => path_option(for_file, path),
            Given::Pair(pair) => format!("-{for_pair}={pair}").into(),
        }
    }
}

/// Goes by what the files hold, since their names can differ from run to run.
pub(super) fn digest_of(all: &[Given], root: &Path) -> String {
    let mut digest = Sha256::new();
    for given in all {
        digest.update(Sha256::digest(match given {
            Given::Pair(pair) => pair.clone().into_bytes(),
            _ => given.file().and_then(|file| fs::read(root.join(file)).ok()).unwrap_or_default(),
        }));
    }
    hex::encode(digest.finalize())
}

impl RootSettings {
    pub(super) fn variables(&self) -> Vec<Given> {
        let inherited = inherited_options(&self.inherited, "plan", &["var", "var-file"]);
        let all = inherited.into_iter().map(Given::from_option).chain(self.inputs.variables.clone());
        let stand_in = |given: &Given| self.inputs.stand_ins.get(given.file()?).cloned().map(Given::File);
        all.map(|given| stand_in(&given).unwrap_or(given)).collect()
    }

    pub(super) fn backend_settings(&self) -> Vec<Given> {
        let inherited = inherited_options(&self.inherited, "init", &["backend-config"]);
        inherited.into_iter().map(Given::from_option).chain(self.inputs.backend.clone()).collect()
    }
}

impl Root {
    pub(super) fn variables_digest(&self) -> String {
        let exported =
            self.environment.iter().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"TF_VAR_"));
        let exported = exported.map(|pair| Given::Pair(format!("{pair:?}")));
        digest_of(&exported.chain(self.settings.variables()).collect::<Vec<_>>(), self.path())
    }

    pub(super) fn variable_options(&self) -> Vec<OsString> {
        self.settings.variables().iter().map(|given| given.option("var-file", "var")).collect()
    }

    pub fn provider_blocks(&self) -> Result<BTreeMap<String, Arguments>, EngineError> {
        let given = GivenVariables::of(self.path(), &self.variable_options(), &self.environment);
        Ok(hcl::provider_blocks(self.path(), self.binary.dialect, &given)?)
    }

    /// What a run of the engine here is given, but for the state.
    pub fn as_run(&self) -> RootRun<'_> {
        RootRun {
            folder: self.path(),
            dialect: self.binary.dialect,
            options: self.variable_options(),
            environment: &self.environment,
            workspace: &self.workspace,
            data_dir: &self.data_dir,
            state: None,
        }
    }

    pub fn code_selectors(&self) -> Result<CodeSelectors, EngineError> {
        let given = GivenVariables::of(self.path(), &self.variable_options(), &self.environment);
        let folders = hcl::module_folders(self.path(), &self.data_dir);
        Ok(hcl::code_selectors(&folders, self.binary.dialect, &given, &self.environment)?)
    }

    /// `outputs` are the names that the states which it reads have.
    pub fn derivations(&self, outputs: &BTreeSet<&str>) -> Result<Derivations, EngineError> {
        Ok(hcl::Sources::from_disk(self.path(), &self.data_dir, self.binary.dialect)?.derivations(outputs))
    }

    pub(super) fn backend_options(&self) -> Vec<OsString> {
        let settings = self.settings.backend_settings();
        settings.iter().map(|given| given.option("backend-config", "backend-config")).collect()
    }

    /// The command with the stack's variables and `-parallelism`, as far as this engine takes them there.
    pub(super) fn with_inputs(&self, mut words: Vec<OsString>) -> Vec<OsString> {
        let command = words.first().map(|word| word.to_string_lossy().into_owned()).unwrap_or_default();
        let mut options = Vec::new();
        if self.takes_variables(&command) {
            options.extend(self.variable_options());
        }
        if matches!(&*command, "plan" | "apply") {
            options.extend(self.parallelism(&command).map(|count| format!("-parallelism={count}").into()));
        }
        // Options must come before a plan file, and after the words of the command.
        let ends_in_file = matches!(&*command, "show" | "apply");
        let place = words.len().saturating_sub(ends_in_file.into());
        words.splice(place..place, options);
        words
    }

    pub(in crate::engine) fn parallelism(&self, command: &str) -> Option<String> {
        let inherited = inherited_options(&self.settings.inherited, command, &["parallelism"]).pop();
        let own = self.settings.inputs.parallelism.map(|count| count.to_string());
        own.or(inherited.map(|(_, count)| count))
    }

    /// Newer engines read variables in backends, module sources and encryption, and so need them everywhere.
    fn takes_variables(&self, command: &str) -> bool {
        let is_at_least = |minor| self.binary.is_at_least(1, minor);
        // A saved plan has its variables, but for the ephemeral ones and those that decrypt it.
        let lacks_some = || {
            hcl::variables(self.path(), self.binary.dialect, &[]).has_ephemeral
                || hcl::root_facts(self.path(), self.binary.dialect).is_ok_and(|facts| facts.has_encryption)
        };
        match (command, self.binary.dialect) {
            ("init" | "plan", _) => true,
            ("apply", Dialect::OpenTofu) => is_at_least(11) && lacks_some(),
            ("apply", Dialect::Terraform) => is_at_least(10) && lacks_some(),
            ("get" | "show" | "providers" | "state" | "workspace", Dialect::OpenTofu) => is_at_least(8),
            ("get" | "show" | "providers" | "state", Dialect::Terraform) => is_at_least(15),
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_is_never_taken_for_a_file_nor_a_file_for_a_variable() {
        let passed_on = |name: &str, value: &str| {
            Given::from_option((name.into(), value.into())).option("var-file", "var")
        };
        assert_eq!(passed_on("var", "forgotten"), "-var=forgotten");
        assert_eq!(passed_on("var-file", "env=prod.tfvars"), "-var-file=env=prod.tfvars");
    }
}

//! Plans and applies on a hosted state, at a run's own address.
//!
//! Settings in a `backend` block win over the environment, so the address is changed where `init`
//! recorded it: in a tree of links to the engine's data directory. A saved plan then carries that address.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use tempfile::{TempDir, TempPath};

use super::EngineError;
use super::files::scratch::Scratch;
use super::hcl::{self, Sources};
use super::names::{BACKEND_RECORD, TF_DATA_DIR};
use super::plan::{Partial, PlanMode, SavedPlan};
use super::process::options::{arguments, inherited_options, path_option, split_options};
use super::root::{Given, Root};
use crate::drift::plan::Plan;
use crate::graph::address::Address;
use crate::hosted::model::lock_set::References;

/// While it is in force, the root's plans are made at a run's address. [`Root::end_redirect`] ends that.
struct Redirect {
    folder: TempDir,
    previous: Option<OsString>,
}

/// A plan that a person asked for, and is shown before it is applied.
pub struct DeployPlan {
    pub plan: Plan,
    /// Each output whose value is known, as the state would have it.
    pub known_outputs: BTreeMap<String, String>,
    /// What `show -json` printed, secrets included.
    pub json: SecretString,
    file: TempPath,
}

impl Root {
    /// As [`Root::plan`], at the run's address.
    pub async fn plan_at(
        &mut self,
        address: &str,
        mode: PlanMode,
        targets: &[String],
        partial: Partial,
    ) -> Result<SavedPlan, EngineError> {
        loop {
            let redirect = self.redirect(address)?;
            let outcome = self.plan(mode, targets, partial).await;
            if self.end_redirect(redirect) {
                return outcome;
            }
        }
    }

    fn redirect(&mut self, address: &str) -> Result<Redirect, EngineError> {
        let folder = readdressed(self.data_dir(), address, &self.runner.scratch)
            .map_err(EngineError::io("copy the backend's settings from", self.data_dir()))?;
        Ok(Redirect { previous: self.environment.insert(TF_DATA_DIR.into(), folder.path().into()), folder })
    }

    /// False if the redirect did not last, because the engine had to be initialised anew.
    fn end_redirect(&mut self, redirect: Redirect) -> bool {
        let has_lasted =
            self.environment.get(OsStr::new(TF_DATA_DIR)).is_some_and(|now| now == redirect.folder.path());
        if !has_lasted {
            return false;
        }
        match redirect.previous {
            Some(previous) => self.environment.insert(TF_DATA_DIR.into(), previous),
            None => self.environment.remove(OsStr::new(TF_DATA_DIR)),
        };
        true
    }

    /// Whether the engine will upload a state that the server cannot read.
    pub fn encrypts_state(&self) -> bool {
        self.environment.get(OsStr::new("TF_ENCRYPTION")).is_some_and(|settings| !settings.is_empty())
            || hcl::root_facts(self.path(), self.binary.dialect).is_ok_and(|facts| facts.has_encryption)
    }

    /// What `TF_CLI_ARGS` says that scans disregard and a deploy must not: which resources, and an apply's variables.
    pub fn inherited_for_a_deploy(&self) -> Vec<String> {
        let names = ["target", "target-file", "exclude", "exclude-file", "replace"];
        let mut options = inherited_options(&self.settings.inherited, "plan", &names);
        options.extend(inherited_options(
            &self.settings.inherited,
            "apply",
            &[&names[..], &["var", "var-file"]].concat(),
        ));
        options.iter().map(|(name, value)| format!("-{name}={value}")).collect()
    }

    /// Makes the variables among `options` the root's last, for every command that needs them. Gives the rest.
    pub fn take_variables(&mut self, options: &[String]) -> Vec<String> {
        let (variables, rest) = split_options(options, &["var", "var-file"]);
        self.settings.inputs.variables.extend(variables.into_iter().map(Given::from_option));
        rest
    }

    pub async fn plan_deploy(
        &mut self,
        address: &str,
        options: &[String],
    ) -> Result<DeployPlan, EngineError> {
        let file = self.runner.scratch.plan_file()?;
        let mut words = arguments(["plan", "-lock=false", "-input=false", "-json"]);
        words.extend(options.iter().map(OsString::from));
        words.push(path_option("out", &file));
        loop {
            let redirect = self.redirect(address)?;
            let outcome = self.read(words.clone(), &[0]).await;
            if self.end_redirect(redirect) {
                outcome?;
                break;
            }
        }
        let shown =
            self.read([arguments(["show", "-json"]), vec![file.as_os_str().into()]].concat(), &[0]).await?;
        Ok(DeployPlan {
            plan: Plan::parse(&shown.stdout)?,
            known_outputs: known_outputs(&shown.stdout),
            json: shown.stdout.into(),
            file,
        })
    }

    /// The plan in the engine's own words, which mask what is marked as sensitive.
    pub async fn describe(&mut self, saved: &DeployPlan, in_colour: bool) -> Result<String, EngineError> {
        let mut words = if in_colour { arguments(["show"]) } else { arguments(["show", "-no-color"]) };
        words.push(saved.file.as_os_str().into());
        Ok(self.read(words, &[0]).await?.stdout)
    }

    /// What feeds the root's outputs and these resources.
    pub fn references<'a>(
        &self,
        resources: impl Iterator<Item = &'a Address>,
    ) -> Result<References, EngineError> {
        Ok(Sources::from_disk(self.path(), self.data_dir(), self.binary.dialect)?.references(resources))
    }

    /// The engine's output goes to stderr as it comes. A person is watching, so there is no time limit.
    pub async fn apply_deploy(&self, saved: &DeployPlan, options: &[String]) -> Result<(), EngineError> {
        let mut words = arguments(["apply", "-input=false", "-lock=true", "-lock-timeout=0s"]);
        words.extend(options.iter().map(OsString::from));
        words.push(saved.file.as_os_str().into());
        let mut invocation = self.invocation(words, true);
        invocation.timeout = Duration::MAX;
        self.runner.attended().run_expecting(&invocation, &[0]).await.map(drop)
    }
}

/// A tree of links to `data_dir`, with a backend record of its own that names `address`.
/// The record keeps its hash of the `backend` block, by which the engine tells that it needs no `init`.
fn readdressed(data_dir: &Path, address: &str, scratch: &Scratch) -> io::Result<TempDir> {
    let folder = scratch.workplace()?;
    for entry in fs::read_dir(data_dir)? {
        let name = entry?.file_name();
        if name != BACKEND_RECORD {
            std::os::unix::fs::symlink(data_dir.join(&name), folder.path().join(&name))?;
        }
    }
    let mut record: Value = serde_json::from_slice(&fs::read(data_dir.join(BACKEND_RECORD))?)
        .map_err(|_| io::ErrorKind::InvalidData)?;
    let settings = record.pointer_mut("/backend/config").and_then(Value::as_object_mut);
    let own = [
        ("address", address),
        ("lock_address", address),
        ("unlock_address", address),
        ("update_method", "POST"),
        ("lock_method", "LOCK"),
        ("unlock_method", "UNLOCK"),
    ];
    settings
        .ok_or(io::ErrorKind::InvalidData)?
        .extend(own.map(|(name, value)| (name.to_owned(), value.into())));
    fs::write(folder.path().join(BACKEND_RECORD), record.to_string())?;
    Ok(folder)
}

fn known_outputs(plan: &str) -> BTreeMap<String, String> {
    #[derive(Deserialize)]
    struct Shown<'a> {
        #[serde(borrow)]
        planned_values: Values<'a>,
    }
    #[derive(Deserialize)]
    struct Values<'a> {
        #[serde(borrow)]
        outputs: BTreeMap<String, &'a RawValue>,
    }
    #[derive(Deserialize, Serialize)]
    struct Output<'a> {
        #[serde(borrow)]
        value: &'a RawValue,
        r#type: Value,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        sensitive: bool,
    }
    let outputs = serde_json::from_str::<Shown<'_>>(plan).map(|shown| shown.planned_values.outputs);
    let entry = |(name, planned): (String, &RawValue)| {
        Some((name, serde_json::to_string(&serde_json::from_str::<Output<'_>>(planned.get()).ok()?).ok()?))
    };
    outputs.unwrap_or_default().into_iter().filter_map(entry).collect()
}

//! Trying edits to the user's files in a private copy: the code, the var files and a Terragrunt unit's inputs.
//!
//! One copy serves the plans before and after an edit, so that no value differs between them by its folder.

use std::collections::BTreeSet;
use std::fs;
use std::mem::replace;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use tempfile::TempDir;

use super::private_copy::Original;
use super::{Given, Inputs, PrivateCopy, Root};
use crate::engine::EngineError;
use crate::engine::hcl::{self, FileEdit, join_lexically};
use crate::engine::process::environment::Environment;
use crate::engine::terragrunt::unit::Evaluated;

pub struct Trial {
    copy: PrivateCopy,
    /// Each path that has an edit, with the text that it had.
    written: Vec<(PathBuf, String)>,
    inputs: Inputs,
    environment: Environment,
    /// The unit without any edit, and where Terragrunt puts what it needs to read the dependencies.
    unit: Option<(Evaluated, TempDir)>,
}

/// What a root had before it entered a trial.
pub struct BeforeTrial(Original, Inputs, Environment);

/// How far some edits reach into a root.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Nowhere,
    Plan,
    /// They change more of a unit than its inputs, and no plan of the root would show that.
    BeyondInputs,
}

/// Where a root's variables get their values, apart from the files that the engine reads unasked.
#[derive(Default)]
pub struct VariableSources {
    pub files: Vec<PathBuf>,
    pub fixed: BTreeSet<String>,
    pub exported: BTreeSet<String>,
}

impl Root {
    /// The user's folder of the Terragrunt unit that this root came from.
    pub fn unit_folder(&self) -> Option<&Path> {
        self.settings.inputs.unit.as_ref().map(|unit| unit.folder.as_path())
    }

    pub fn variable_sources(&self) -> VariableSources {
        let mut sources = VariableSources::default();
        for given in self.settings.variables() {
            match given {
                Given::File(file) => sources.files.push(self.path().join(file)),
                Given::Pair(pair) => sources.fixed.extend(pair.split('=').next().map(str::to_owned)),
                Given::Written(file) => {
                    let text = fs::read(&*file).unwrap_or_default();
                    let values: Map<String, Value> = serde_json::from_slice(&text).unwrap_or_default();
                    sources
                        .fixed
                        .extend(values.into_iter().filter(|(_, it)| !it.is_null()).map(|(name, _)| name));
                }
            }
        }
        let environment =
            self.settings.inputs.unit.as_ref().map_or(&self.environment, |unit| &unit.environment);
        let names = environment.keys().filter_map(|name| name.to_str()?.strip_prefix("TF_VAR_"));
        sources.exported.extend(names.map(str::to_owned));
        sources
    }

    /// Without any edit yet.
    pub fn trial(&self) -> Result<Trial, EngineError> {
        let copy = self.plain_copy()?;
        let sources = hcl::Sources::from_disk(self.path(), &self.data_dir, self.binary.dialect)?;
        for (folder, ending) in sources.written_files(self.path()) {
            copy.tree.detach(&folder, &ending).map_err(EngineError::io("copy from", &folder))?;
        }
        Ok(Trial {
            copy,
            written: Vec::new(),
            inputs: self.settings.inputs.clone(),
            environment: self.environment.clone(),
            unit: None,
        })
    }

    /// For when a plan in a trial asks for `init`, which no copy is given. False if the root has had it.
    pub async fn init_for_trial(&mut self) -> Result<bool, EngineError> {
        if self.has_run_init {
            return Ok(false);
        }
        self.use_own_data_dir(true).await.map(|()| true)
    }

    /// From now on the trial has these edits, and no others.
    pub async fn try_edits(&self, trial: &mut Trial, edits: &[FileEdit]) -> Result<Reach, EngineError> {
        let (tree, scratch) = (&trial.copy.tree, &self.runner.scratch);
        let failed = || EngineError::io("write to", scratch.path());
        for (path, text) in trial.written.drain(..) {
            tree.write(&path, &text).map_err(failed())?;
        }
        (trial.inputs, trial.environment) = (self.settings.inputs.clone(), self.environment.clone());
        let unit = self.settings.inputs.unit.as_ref().filter(|_| !edits.is_empty());
        if let Some(unit) = unit.filter(|_| trial.unit.is_none()) {
            let downloads = scratch.workplace().map_err(failed())?;
            tree.open(&unit.folder).map_err(failed())?;
            trial.unit =
                Some((unit.evaluate_under(&self.runner, tree.top(), downloads.path()).await?, downloads));
        }

        let mut reach = Reach::Nowhere;
        let (read, read_by_unit) = self.readable_files();
        for edit in edits {
            let is_it = |path: &&PathBuf| self.is_file_of(path, edit);
            let mut paths: BTreeSet<&PathBuf> = read.iter().filter(is_it).collect();
            if !paths.is_empty() && edit.file.extension().is_none_or(|extension| extension != "hcl") {
                reach = Reach::Plan;
            }
            paths.extend(read_by_unit.iter().filter(is_it).chain([&edit.file]));
            for path in paths {
                tree.write(path, &edit.after).map_err(failed())?;
                trial.written.push((path.clone(), edit.before.clone()));
            }
            for given in self.settings.variables() {
                if let Given::File(file) = given
                    && self.is_file_of(&self.path().join(&file), edit)
                {
                    let edited = tree.top().join(edit.file.strip_prefix("/").unwrap_or(&edit.file));
                    trial.inputs.stand_ins.insert(file, edited);
                    reach = Reach::Plan;
                }
            }
        }

        if let Some((unit, (before, downloads))) = unit.zip(trial.unit.as_ref()) {
            let after = unit.evaluate_under(&self.runner, tree.top(), downloads.path()).await?;
            if after.rest != before.rest {
                return Ok(Reach::BeyondInputs);
            } else if after != *before {
                unit.pass_on(&self.runner, (before, &after), &mut trial.inputs, &mut trial.environment)?;
                reach = Reach::Plan;
            }
        }
        Ok(reach)
    }

    /// Until [`Root::leave_trial`], the engine runs there.
    pub fn enter_trial(&mut self, trial: &Trial) -> BeforeTrial {
        let inputs = replace(&mut self.settings.inputs, trial.inputs.clone());
        let environment = replace(&mut self.environment, trial.environment.clone());
        BeforeTrial(self.enter(&trial.copy), inputs, environment)
    }

    pub fn leave_trial(&mut self, BeforeTrial(original, inputs, environment): BeforeTrial) {
        self.leave(original);
        (self.settings.inputs, self.environment) = (inputs, environment);
    }

    /// What stands in the modules' folders, and in the unit's and those above it. A link among these leads out of
    /// the copy, so an edit has to be written in its place too.
    fn readable_files(&self) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let files_in = |folder: &Path| {
            let entries = fs::read_dir(join_lexically(folder, Path::new(""))).into_iter().flatten().flatten();
            entries.map(|entry| entry.path()).collect::<Vec<_>>()
        };
        let modules = hcl::module_folders(self.path(), &self.data_dir);
        let above_unit = self.unit_folder().into_iter().flat_map(Path::ancestors);
        (
            modules.iter().flat_map(|folder| files_in(folder)).collect(),
            above_unit.flat_map(files_in).collect(),
        )
    }

    /// In Terragrunt's copy of a source, a file is known by its name and its text.
    fn is_file_of(&self, path: &Path, edit: &FileEdit) -> bool {
        let copy = self.settings.own_folders.last().filter(|copy| {
            self.unit_folder().is_some_and(|unit| !unit.starts_with(copy)) && path.starts_with(copy)
        });
        let is_twin = || fs::read(path).is_ok_and(|text| text == edit.before.as_bytes());
        path.canonicalize().is_ok_and(|real| real == edit.file)
            || (copy.is_some() && path.file_name() == edit.file.file_name() && is_twin())
    }
}

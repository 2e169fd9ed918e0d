//! From a stack's settings to a root that the engine can run in: its commit, its inputs, its environment.

mod glance;

use std::collections::BTreeMap;

use secrecy::ExposeSecret;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::config::stack::{BackendSetting, GitSource, Input, Pin, Stack};
use crate::drift::secrets::Secrets;
use crate::engine::process::environment::Environment;
use crate::engine::process::profile::{Identity, lay_over};
use crate::engine::root::{Given, Inputs, Root, RootSettings};
use crate::engine::sources::git::{Checkout, Repository};
use crate::engine::terragrunt::{UnitUse, is_unit, unwrap_unit};
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::ops::error::{Unscrubbed, safe_text};

/// Folders of the data directory.
pub const CLONES: &str = "clones";
pub const HOMES: &str = "stacks";
const PROVIDERS: &str = "plugins";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Read,
    /// With `revert_env`.
    Write(UnitUse),
}

impl Context {
    /// The stack at the commit that its ref has now, or else at the last one fetched. One that has no
    /// repository, or has its commit already, is given back as it is.
    pub async fn pinned(&self, stack: &Stack) -> Stack {
        let mut pinned = stack.clone();
        if let Some(git) = pinned.git.as_mut().filter(|git| git.pin.is_none() && stack.problem.is_none()) {
            tracing::info!(target: "progress", "{}: fetching {}", stack.name, git.reference);
            let fetch = async { Ok::<_, Unscrubbed>(self.repository(stack, git)?.fetch().await?) };
            let (commit, failure) = match fetch.await {
                Ok(fetch) => (fetch.commit, fetch.failure.map(OpError::Failed)),
                Err(error) => (None, Some(error.scrubbed(&Secrets::default()))),
            };
            let failure = failure.map(|failure| safe_text(&failure, &Secrets::default()));
            match commit {
                Some(commit) => git.pin = Some(Pin { commit, failure }),
                None => pinned.problem = failure,
            }
        }
        pinned
    }

    /// The files of a stack with `git`: at its commit, or with none, at the last one fetched.
    pub(crate) async fn checkout(&self, stack: &Stack) -> Result<Option<Checkout>, Unscrubbed> {
        let Some(git) = &stack.git else { return Ok(None) };
        let repository = self.repository(stack, git)?;
        let commit =
            git.pin.as_ref().map(|pin| pin.commit.clone()).or_else(|| repository.last_fetch()?.commit);
        let commit = commit
            .ok_or_else(|| OpError::Failed(format!("{} is not fetched yet; scan it first", stack.name)))?;
        let checkout = repository.check_out(&commit, &self.leftovers().await?).await?;
        if !checkout.folder.join(&stack.path).is_dir() {
            return Err(OpError::BadConfig(format!(
                "the commit {commit} has no folder {}; correct `path` or `ref`",
                stack.path.display()
            ))
            .into());
        }
        Ok(Some(checkout))
    }

    /// Adds what the stack is given in secret to `secrets`. The error is scrubbed.
    pub(crate) async fn open_root(
        &self,
        stack: &Stack,
        access: Access,
        secrets: &mut Secrets,
    ) -> Result<Root, OpError> {
        let open = async {
            let mut settings = self.root_settings(stack, access, secrets).await?;
            let is_named_secret = |name: &str| self.config.rules.names_a_secret(name);
            settings.learn_secrets(secrets, is_named_secret);
            let purpose = if let Access::Write(purpose) = access { purpose } else { UnitUse::Plan };
            let unit_use = is_unit(&settings.path).then_some(purpose);
            if unit_use.is_some() {
                let leftovers = self.leftovers().await?;
                settings =
                    unwrap_unit(&self.runner, &stack.terragrunt, settings, purpose, &leftovers).await?;
                settings.learn_secrets(secrets, is_named_secret);
            }
            let mut root = self.doubting_the_engine(stack, Root::open(&self.runner, settings).await).await?;
            root.unit_use = unit_use;
            root.backend.secrets().into_iter().for_each(|secret| secrets.add(&secret.into()));
            Ok(root)
        };
        let outcome: Result<Root, Unscrubbed> = open.await;
        outcome.map_err(|error| error.scrubbed(secrets))
    }

    async fn root_settings(
        &self,
        stack: &Stack,
        access: Access,
        secrets: &mut Secrets,
    ) -> Result<RootSettings, Unscrubbed> {
        if let Some(problem) = &stack.problem {
            return Err(OpError::BadConfig(problem.clone()).into());
        }
        let checkout = self.checkout(stack).await?;
        let path = checkout.as_ref().map_or(stack.path.clone(), |checkout| checkout.folder.join(&stack.path));
        let (mut environment, mut profile) = (self.shared_environment(), None);
        let tables = [("env", &stack.env), ("revert_env", &stack.revert_env)];
        for (key, table) in tables.into_iter().take(if access == Access::Read { 1 } else { 2 }) {
            let mut layer = Environment::new();
            for (name, input) in table {
                let value = self.read_input(key, name, input)?;
                match input.secret() {
                    Some(_) if name.starts_with("TF_VAR_") => secrets.add(&value),
                    Some(_) => secrets.suspect(&value),
                    None => {}
                }
                layer.insert(name.into(), as_text(&value).into());
            }
            lay_over(&mut environment, &layer);
            profile = match Identity::named_by(&layer) {
                Some(Identity::Profile(name)) => Some(name),
                Some(Identity::Credentials) => None,
                Some(Identity::Both(variable)) => {
                    return Err(OpError::BadConfig(format!(
                        "`{key}` names an AWS profile and also sets {variable}, which would win over it; set one of them to \"\""
                    )).into());
                }
                None => profile.filter(|_| Identity::named_by(&environment).is_some()),
            };
        }
        if let Some(missing) = stack.var_files.iter().map(|file| path.join(file)).find(|file| !file.is_file())
        {
            return Err(OpError::BadConfig(format!(
                "`var_files`: there is no file {}; these paths start from the stack's folder",
                missing.display()
            ))
            .into());
        }
        let settings = RootSettings {
            path,
            engine: self.engine.clone().or_else(|| stack.engine.clone()),
            preferred: self.remembered_engine(stack).await?,
            workspace: stack.workspace.clone(),
            timeout: stack.timeout,
            inherited: environment,
            inputs: self.inputs(stack, secrets)?,
            own_data: self.data_dir.clone(),
            home: self.data_dir.join(HOMES).join(file_name_for(&stack.name)),
            provider_store: self.data_dir.join(PROVIDERS),
            own_folders: checkout.iter().filter_map(|checkout| checkout.folder.canonicalize().ok()).collect(),
            holds: checkout.into_iter().map(|checkout| checkout.hold).collect(),
        };
        if let Some(profile) = profile {
            settings.check_profile(&profile)?;
        }
        Ok(settings)
    }

    fn inputs(&self, stack: &Stack, secrets: &mut Secrets) -> Result<Inputs, Unscrubbed> {
        let scratch = &self.runner.scratch;
        let mut inputs = Inputs { parallelism: stack.parallelism, ..Inputs::default() };
        inputs.variables.extend(stack.var_files.iter().map(|file| Given::File(file.into())));
        let mut values = BTreeMap::new();
        for (name, input) in &stack.variables {
            let value = self.read_input("variables", name, input)?;
            if input.secret().is_some() {
                secrets.add(&value);
            }
            values.insert(name.as_str(), value);
        }
        if !values.is_empty() {
            inputs.variables.push(Given::variables(scratch, &values)?);
        }
        for setting in &stack.backend_config {
            inputs.backend.push(match setting {
                BackendSetting::File(file) => Given::File(file.into()),
                BackendSetting::Argument(name, input) => {
                    let value = self.read_input("backend_config", name, input)?;
                    if input.secret().is_some() {
                        secrets.suspect(&value);
                    }
                    Given::backend_argument(scratch, name, &value)?
                }
            });
        }
        Ok(inputs)
    }

    fn read_input(&self, key: &str, name: &str, input: &Input) -> Result<Value, OpError> {
        match input {
            Input::Plain(value) => Ok(value.clone()),
            Input::Secret(secret) => match secret.read(&self.config.base) {
                Ok(text) => Ok(text.expose_secret().into()),
                Err(error) => Err(OpError::BadConfig(format!("`{key}.{name}`: {error}"))),
            },
        }
    }

    /// For what is no stack, and has an `env` of its own.
    pub(in crate::ops) fn environment_with(
        &self,
        env: &BTreeMap<String, Input>,
    ) -> Result<Environment, OpError> {
        let (mut environment, mut layer) = (self.shared_environment(), Environment::new());
        for (name, input) in env {
            layer.insert(name.into(), as_text(&self.read_input("env", name, input)?).into());
        }
        lay_over(&mut environment, &layer);
        Ok(environment)
    }

    /// driftd's environment, less each variable that the configuration reads for itself or for a stack.
    fn shared_environment(&self) -> Environment {
        let withheld = self.config.secret_variables();
        std::env::vars_os()
            .filter(|(name, _)| !withheld.iter().any(|secret| name == secret.as_str()))
            .collect()
    }

    fn repository<'a>(&'a self, stack: &Stack, git: &'a GitSource) -> Result<Repository<'a>, Unscrubbed> {
        let base = &self.config.base;
        let url = git.url.read(base).map_err(|error| OpError::BadConfig(format!("`git`: {error}")))?;
        let (mut environment, mut layer) = (self.shared_environment(), Environment::new());
        for (name, input) in &stack.env {
            // A variable that cannot be read is reported when the stack is opened.
            if let Ok(value) = self.read_input("env", name, input) {
                layer.insert(name.into(), as_text(&value).into());
            }
        }
        lay_over(&mut environment, &layer);
        let (clones, place) = (self.data_dir.join(CLONES), (url.expose_secret(), &**base));
        Ok(Repository::new(&self.runner, &clones, place, &git.reference, &environment, stack.timeout)?)
    }
}

fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

pub(crate) fn file_name_for(name: &str) -> String {
    hex::encode(Sha256::digest(name))[..16].to_owned()
}

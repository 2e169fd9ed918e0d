//! Turning a Terragrunt unit into a plain root.
//!
//! Terragrunt is asked to plan, with a stand-in for the engine. By then it has fetched the source,
//! generated the files and read the dependencies' outputs, and the stand-in notes the folder, the
//! environment and the options. driftd then runs the engine there itself, so no hook, retry or extra
//! argument comes between a checked plan and its apply, and a whole scan sees one set of inputs.
//!
//! A unit can be something else under `apply`: excluded, without its mocks, or with another role. So
//! before a write, Terragrunt is asked about that too.

mod asking;
mod rendered;
pub(super) mod source;
pub mod stand_in;
pub mod unit;

use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::asking::Terragrunt;
use self::stand_in::Call;
use self::unit::Unit;
use super::binary::{Binary, find_program};
use super::files::leftovers::Leftovers;
use super::files::lock::if_free;
use super::files::modes::undo_umask;
use super::files::scratch::{Scratch, create_private_folder};
use super::hcl::Dialect;
use super::names::{TF_DATA_DIR, TF_PLUGIN_CACHE_DIR, TF_WORKSPACE};
use super::process::Runner;
use super::process::environment::{Environment, for_engine};
use super::process::options::options_among;
use super::process::profile::{Identity, lay_over};
use super::root::{Given, RootSettings, dialect_of_folder};
use super::{EngineError, hcl};

/// Settings that would run other units, create a backend, skip `init`, or leave the engine pointing at a server that has gone.
const OVERRULED: [&str; 7] =
    ["ALL", "GRAPH", "WORKING_DIR", "BACKEND_BOOTSTRAP", "PROVIDER_CACHE", "NO_AUTO_INIT", "AUTO_INIT"];

/// In the stack's home: Terragrunt's download folders, each with a note of the unit that it is for.
const DOWNLOADS: &str = "terragrunt";
const UNIT_NOTE: &str = "unit";

/// What a unit is opened for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum UnitUse {
    /// Nothing will be applied.
    Plan,
    /// Only the state will change, so a unit that excludes `apply` will do.
    Accept,
    Revert,
    /// A person deploys this one unit, which only some `exclude` blocks forbid.
    Deploy,
    /// A deploy with `-destroy`. The unit's own `prevent_destroy` stops that, and nothing else.
    Destroy,
}

pub fn is_unit(folder: &Path) -> bool {
    hcl::UNIT_FILES.iter().any(|name| folder.join(name).is_file())
}

/// The settings of the root that the unit at `settings.path` comes to. `program` is Terragrunt.
pub async fn unwrap_unit(
    runner: &Runner,
    program: &str,
    mut settings: RootSettings,
    purpose: UnitUse,
    leftovers: &Leftovers,
) -> Result<RootSettings, EngineError> {
    let unit = settings.path.canonicalize().map_err(EngineError::io("open the folder", &settings.path))?;
    let environment = environment_for(&settings);
    let program = find_program(&[program], &environment).ok_or_else(|| EngineError::NoProgram {
        name: program.to_owned(),
        needed_for: "a Terragrunt unit",
    })?;
    let preferred = settings.preferred.or_else(|| dialect_of_folder(&unit)).unwrap_or(Dialect::OpenTofu);
    let engine = Binary::locate(settings.engine.as_deref(), preferred, &environment)?;

    let (downloads, hold) = free_workplace(&settings.home, &unit, leftovers)
        .map_err(EngineError::io("prepare", &settings.home))?;
    tracing::info!(target: "progress", "asking Terragrunt about {}", unit.display());
    let terragrunt =
        Terragrunt { runner, program, engine, environment, unit, downloads, timeout: settings.timeout };
    let mut call =
        terragrunt.plan().await?.ok_or_else(|| EngineError::UnitSkipped(terragrunt.unit.clone()))?;
    if purpose != UnitUse::Plan {
        call = as_applied(&terragrunt, call, purpose).await?;
    }

    if let Some(copy) = copy_of_source(&terragrunt.downloads, &call.folder) {
        undo_umask(&copy).map_err(EngineError::io("prepare", &copy))?;
        settings.own_folders.push(copy);
    }
    settings.holds.push(Arc::new(hold));
    settings.inputs.unit = Some(Unit {
        folder: terragrunt.unit.clone(),
        program: terragrunt.program.clone(),
        engine: terragrunt.engine.clone(),
        environment: terragrunt.environment.clone(),
        timeout: terragrunt.timeout,
        has_null_inputs: call.null_inputs.is_some(),
    });
    let mut settings = as_called(settings, call, &runner.scratch)?;
    let mut units_own = settings.inherited.clone();
    units_own.retain(|name, value| terragrunt.environment.get(name) != Some(value));
    if let Some(Identity::Profile(profile)) = Identity::named_by(&units_own) {
        lay_over(&mut settings.inherited, &[("AWS_PROFILE".into(), profile.clone().into())].into());
        settings.check_profile(&profile)?;
    }
    Ok(settings)
}

/// The call to make a plan with that will be applied, or the reason why the unit must not be.
async fn as_applied(terragrunt: &Terragrunt<'_>, plan: Call, purpose: UnitUse) -> Result<Call, EngineError> {
    let unit = terragrunt.render().await?;
    if purpose == UnitUse::Revert && unit.excludes_apply() {
        return Err(EngineError::UnitExcluded);
    }
    if purpose == UnitUse::Destroy && unit.prevent_destroy == Some(true) {
        return Err(EngineError::UnitProtected);
    }
    let switched_off = unit.switched_off_mocks_in_inputs();
    if purpose == UnitUse::Deploy && !switched_off.is_empty() {
        return Err(EngineError::MocksNotForApply(switched_off.join(", ")));
    }
    let apply = terragrunt.apply(&plan.folder).await.map_err(|error| match error {
        EngineError::Failed(failure) => EngineError::UnitRefused(failure),
        other => other,
    })?;
    let (call, command) = match apply {
        // The plan's options stay, as they would in a saved plan that Terragrunt applies.
        Some(apply) => (Call { arguments: plan.arguments, null_inputs: plan.null_inputs, ..apply }, "apply"),
        None if purpose == UnitUse::Accept => (plan, "plan"),
        None => return Err(EngineError::UnitExcluded),
    };
    let mocked = terragrunt.mocks_in_use(&unit, command).await?;
    if mocked.is_empty() { Ok(call) } else { Err(EngineError::MocksInUse(mocked.join(", "))) }
}

/// Terragrunt puts it two folders down, which it names by digests of paths.
fn copy_of_source(downloads: &Path, working_folder: &Path) -> Option<PathBuf> {
    let (downloads, working_folder) = (downloads.canonicalize().ok()?, working_folder.canonicalize().ok()?);
    let digests: PathBuf = working_folder.strip_prefix(&downloads).ok()?.iter().take(2).collect();
    Some(downloads.join(digests))
}

fn environment_for(settings: &RootSettings) -> Environment {
    let mut environment = for_engine(&settings.inherited);
    environment.retain(|name, _| {
        let name = name.to_string_lossy();
        let setting = name.strip_prefix("TG_").or_else(|| name.strip_prefix("TERRAGRUNT_"));
        // The dependencies' `init` would share these with other stacks'.
        !(setting.is_some_and(|setting| OVERRULED.contains(&setting))
            || matches!(&*name, TF_PLUGIN_CACHE_DIR | TF_DATA_DIR))
    });
    if let Some(name) = &settings.workspace {
        environment.insert(TF_WORKSPACE.into(), name.into());
    }
    environment
}

/// `settings` with what Terragrunt would have given the engine. The stack's own inputs come later, and so win.
fn as_called(mut settings: RootSettings, call: Call, scratch: &Scratch) -> Result<RootSettings, EngineError> {
    let inputs = &mut settings.inputs;
    let nulls = call.null_inputs.map(|text| Given::written(scratch, ".tfvars.json", &text)).transpose()?;
    let variables = options_among(&call.arguments, &["var", "var-file"]).into_iter().map(Given::from_option);
    inputs.variables.splice(..0, nulls.into_iter().chain(variables));
    let backend = options_among(&call.init_arguments, &["backend-config"]);
    inputs.backend.splice(..0, backend.into_iter().map(Given::from_option));
    let parallelism = options_among(&call.arguments, &["parallelism"]).pop();
    inputs.parallelism = inputs.parallelism.or(parallelism.and_then(|(_, count)| count.parse().ok()));
    settings.inherited.extend(call.environment.into_iter().map(|(name, value)| (name.into(), value.into())));
    settings.path = call.folder;
    Ok(settings)
}

/// Terragrunt rewrites its download folder on every run, so two runs at once get one each.
/// One that an interrupted apply may be working in is passed by.
fn free_workplace(home: &Path, unit: &Path, leftovers: &Leftovers) -> io::Result<(PathBuf, File)> {
    let all = home.join(DOWNLOADS);
    create_private_folder(&all)?;
    let mut number = 0;
    loop {
        let folder = all.join(number.to_string());
        if let Some(hold) = if_free(&folder.with_extension("lock"))?
            && leftovers.release(&folder)
        {
            // What was downloaded for an earlier checkout would never be used again.
            let note = folder.with_extension(UNIT_NOTE);
            let unit = unit.as_os_str().as_bytes();
            if fs::read(&note).ok().as_deref() != Some(unit) {
                _ = fs::remove_dir_all(&folder);
                fs::write(note, unit)?;
            }
            return Ok((folder, hold));
        }
        number += 1;
    }
}

//! Turning a Terragrunt unit into a plain root.
//!
//! Terragrunt is asked to plan, with a stand-in for the engine. By then it has fetched the source,
//! generated the files and read the dependencies' outputs, and the stand-in notes the folder, the
//! environment and the options. driftd then runs the engine there itself, so no hook, retry or extra
//! argument comes between a checked plan and its apply, and a whole scan sees one set of inputs.

pub mod stand_in;

use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::stand_in::{Call, Exchange};
use super::binary::{Binary, find_program};
use super::diagnostics::Failure;
use super::environment::{Environment, for_engine};
use super::file_lock::if_free;
use super::hcl::Dialect;
use super::names::{TF_DATA_DIR, TF_PLUGIN_CACHE_DIR, TF_WORKSPACE};
use super::options::{arguments, options_among};
use super::process::{Invocation, Runner};
use super::root::{Given, RootSettings, dialect_of_folder};
use super::scratch::{Scratch, create_private_folder};
use super::{EngineError, hcl};

/// Settings that would run other units, create a backend, or leave the engine pointing at a server that has gone.
const OVERRULED: [&str; 5] = ["ALL", "GRAPH", "WORKING_DIR", "BACKEND_BOOTSTRAP", "PROVIDER_CACHE"];

pub fn is_unit(folder: &Path) -> bool {
    hcl::UNIT_FILES.iter().any(|name| folder.join(name).is_file())
}

/// The settings of the root that the unit at `settings.path` comes to. `program` is Terragrunt.
pub async fn unwrap_unit(
    runner: &Runner,
    program: &str,
    mut settings: RootSettings,
) -> Result<RootSettings, EngineError> {
    let unit = settings.path.canonicalize().map_err(EngineError::io("open the folder", &settings.path))?;
    let environment = environment_for(&settings);
    let program = find_program(&[program], &environment).ok_or_else(|| EngineError::NoProgram {
        name: program.to_owned(),
        needed_for: "a Terragrunt unit",
    })?;
    let preferred = settings.preferred.or_else(|| dialect_of_folder(&unit)).unwrap_or(Dialect::OpenTofu);
    let engine = Binary::locate(settings.engine.as_deref(), preferred, &environment)?;

    let (downloads, hold) =
        free_workplace(&settings.home, &unit).map_err(EngineError::io("prepare", &settings.home))?;
    let exchange = Exchange::create(&runner.scratch, &engine)
        .map_err(EngineError::io("write to", runner.scratch.path()))?;
    let mut words =
        arguments(["run", "--non-interactive", "--no-color", "--log-level=error", "--log-format=bare"]);
    words.extend(arguments(["--backend-require-bootstrap", "--disable-bucket-update"]));
    words.extend(["--tf-path".into(), exchange.program().into(), "--download-dir".into(), downloads.into()]);
    words.extend(arguments(["--", "plan"]));
    let invocation = Invocation {
        program: &program,
        arguments: words,
        folder: &unit,
        environment: &environment,
        timeout: settings.timeout,
        writes: false,
    };
    tracing::info!(target: "progress", "asking Terragrunt about {}", unit.display());
    let mut finished = runner.run(&invocation).await?;
    // Once the plan was asked for, the exit code is only that of hooks which find no plan.
    let Some(call) = exchange.plan() else {
        if finished.status.success() {
            return Err(EngineError::UnitSkipped(unit));
        }
        finished.stderr = without_levels(&finished.stderr);
        return Err(Failure::of(&invocation, &finished).into());
    };

    settings.holds.push(Arc::new(hold));
    as_called(settings, call, &runner.scratch)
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
    environment.extend(settings.workspace.iter().map(|name| (TF_WORKSPACE.into(), name.into())));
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
fn free_workplace(home: &Path, unit: &Path) -> io::Result<(PathBuf, File)> {
    let all = home.join("terragrunt");
    create_private_folder(&all)?;
    let mut number = 0;
    loop {
        let folder = all.join(number.to_string());
        if let Some(hold) = if_free(&folder.with_extension("lock"))? {
            // What was downloaded for an earlier checkout would never be used again.
            let (note, unit) = (folder.with_extension("unit"), unit.as_os_str().as_bytes());
            if fs::read(&note).ok().as_deref() != Some(unit) {
                _ = fs::remove_dir_all(&folder);
                fs::write(note, unit)?;
            }
            return Ok((folder, hold));
        }
        number += 1;
    }
}

/// Drops the `ERRO[0000]` before each line, which would hide that a line quotes the source.
fn without_levels(log: &str) -> String {
    let bare = |line| match str::split_once(line, ']') {
        Some((level, rest)) if level.get(4..5) == Some("[") => rest,
        _ => line,
    };
    log.lines().map(bare).collect::<Vec<_>>().join("\n")
}

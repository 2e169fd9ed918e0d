//! Finding the engine, and telling which one it is.

use std::ffi::OsStr;
use std::fmt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::EngineError;
use super::diagnostics::Failure;
use super::hcl::Dialect;
use super::process::environment::Environment;
use super::process::{Invocation, Runner};

#[derive(Debug, Clone, PartialEq)]
pub struct Binary {
    pub path: PathBuf,
    pub dialect: Dialect,
    version: String,
}

impl Binary {
    /// `wanted` is a command or a path. Without one, `preferred` is tried before the other engine.
    pub fn locate(
        wanted: Option<&str>,
        preferred: Dialect,
        environment: &Environment,
    ) -> Result<PathBuf, EngineError> {
        let names = match (wanted, preferred) {
            (Some(wanted), _) => vec![wanted],
            (None, Dialect::OpenTofu) => vec!["tofu", "terraform"],
            (None, Dialect::Terraform) => vec!["terraform", "tofu"],
        };
        find_program(&names, environment).ok_or_else(|| EngineError::NotFound(names.join(" or ")))
    }

    /// Asks the program what it is. `folder` is the root, since version managers choose by it.
    pub async fn identify(
        runner: &Runner,
        path: PathBuf,
        folder: &Path,
        environment: &Environment,
        timeout: Duration,
    ) -> Result<Binary, EngineError> {
        let invocation = Invocation {
            program: &path,
            arguments: vec!["version".into()],
            folder,
            environment,
            timeout,
            writes: false,
        };
        let finished = runner.run(&invocation).await?;
        match finished.stdout.lines().find_map(read_version_line) {
            Some((dialect, version)) => Binary { dialect, version: version.to_owned(), path }.supported(),
            None if !finished.status.success() => Err(Failure::of(&invocation, &finished).into()),
            None => {
                Err(EngineError::NotAnEngine { printed: finished.stdout.chars().take(80).collect(), path })
            }
        }
    }

    fn supported(self) -> Result<Binary, EngineError> {
        if self.is_at_least(1, 5) { Ok(self) } else { Err(EngineError::TooOld(self.to_string())) }
    }

    pub fn is_at_least(&self, major: u32, minor: u32) -> bool {
        let numbers: Vec<u32> =
            self.version.split(['.', '-']).map_while(|number| number.parse().ok()).collect();
        numbers[..] >= [major, minor][..]
    }

    /// What a person types to run this kind of engine.
    pub fn command(&self) -> &'static str {
        match self.dialect {
            Dialect::OpenTofu => "tofu",
            Dialect::Terraform => "terraform",
        }
    }
}

impl fmt::Display for Binary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:?} {}", self.dialect, self.version)
    }
}

/// The first of `names`, each a command or a path, that can be run.
pub fn find_program(names: &[&str], environment: &Environment) -> Option<PathBuf> {
    let search_path = environment.get(OsStr::new("PATH")).cloned().unwrap_or_default();
    let candidates = |name: &&str| {
        if name.contains('/') {
            return vec![PathBuf::from(name)];
        }
        std::env::split_paths(&search_path).map(|folder| folder.join(name)).collect()
    };
    let is_program = |path: &PathBuf| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    std::path::absolute(names.iter().flat_map(candidates).find(is_program)?).ok()
}

fn read_version_line(line: &str) -> Option<(Dialect, &str)> {
    match line.trim().split_once(" v")? {
        ("OpenTofu", version) => Some((Dialect::OpenTofu, version)),
        ("Terraform", version) => Some((Dialect::Terraform, version)),
        _ => None,
    }
}

/// Which engine these provider addresses come from. OpenTofu rewrites the other's as it stores them.
pub fn dialect_of<'a>(provider_sources: impl Iterator<Item = &'a str>) -> Option<Dialect> {
    let of_source = |source: &str| match source.split('/').next() {
        Some("registry.opentofu.org") => Some(Dialect::OpenTofu),
        Some("registry.terraform.io") => Some(Dialect::Terraform),
        _ => None,
    };
    provider_sources.filter_map(of_source).max_by_key(|dialect| *dialect == Dialect::OpenTofu)
}

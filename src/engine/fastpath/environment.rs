//! What in the engine's environment rules the fast path out, or may change a provider's schema.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::Unavailable;
use super::cache::{Digest, digest_of};
use crate::engine::process::environment::Environment;

pub const REATTACH: &str = "TF_REATTACH_PROVIDERS";

/// Fails where the engine might run something other than the locked packages.
pub fn check(environment: &Environment, working_dir: &Path) -> Result<(), Unavailable> {
    if variable(environment, REATTACH).is_some() {
        return Err(Unavailable::AlreadyReattached);
    }
    for file in cli_configuration_files(environment) {
        let file = working_dir.join(file);
        let Ok(bytes) = std::fs::read(&file) else { continue };
        let text = String::from_utf8_lossy(&bytes);
        let mut code = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        if code.any(|line| line.contains("dev_overrides")) {
            return Err(Unavailable::DevOverrides(file));
        }
    }
    Ok(())
}

/// Which variables are set, and which of them are on or off. A schema can depend on that: feature flags add
/// attributes, and a required argument turns optional once its variable is set. Other values are left out,
/// since they may be secrets, and rotate.
pub fn switches(environment: &Environment) -> Digest {
    let irrelevant = |name: &str| matches!(name, "_" | "SHLVL" | "OLDPWD") || name.starts_with("TF_VAR_");
    let relevant = environment.iter().filter(|(name, _)| !irrelevant(&name.to_string_lossy()));
    digest_of(relevant.flat_map(|(name, value)| {
        let position = match value.to_string_lossy().to_lowercase().as_str() {
            "" => "empty",
            "1" | "t" | "true" | "on" | "yes" => "on",
            "0" | "f" | "false" | "off" | "no" => "off",
            _ => "set",
        };
        [name.as_encoded_bytes(), position.as_bytes()]
    }))
}

/// Every file that either engine might read.
fn cli_configuration_files(environment: &Environment) -> Vec<PathBuf> {
    let path = |name| variable(environment, name).map(PathBuf::from);
    if let Some(file) = path("TF_CLI_CONFIG_FILE").or_else(|| path("TERRAFORM_CONFIG")) {
        return vec![file];
    }
    let account_home = || Some(nix::unistd::User::from_uid(nix::unistd::geteuid()).ok()??.dir);
    let home = path("HOME").or_else(account_home).unwrap_or_default();
    let xdg = path("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config")).join("opentofu");
    let mut files = vec![home.join(".terraformrc"), home.join(".tofurc"), xdg.join("tofurc")];
    for folder in [home.join(".terraform.d"), xdg] {
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        files.extend(entries.filter(|file| {
            [".tfrc", ".tfrc.json"].iter().any(|ending| file.to_string_lossy().ends_with(ending))
        }));
    }
    files
}

fn variable<'a>(environment: &'a Environment, name: &str) -> Option<&'a OsString> {
    environment.get(OsStr::new(name)).filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn one(name: &str, value: impl Into<OsString>) -> Environment {
        [(name.into(), value.into())].into()
    }

    #[test]
    fn overridden_providers_rule_the_fast_path_out() {
        let home = tempfile::tempdir().unwrap();
        let checked = || check(&one("HOME", home.path()), home.path());
        std::fs::write(home.path().join(".tofurc"), "  # dev_overrides {}").unwrap();
        assert!(checked().is_ok());
        std::fs::create_dir(home.path().join(".terraform.d")).unwrap();
        std::fs::write(home.path().join(".terraform.d/dev.tfrc"), "dev_overrides {}").unwrap();
        assert!(matches!(checked(), Err(Unavailable::DevOverrides(_))));
        assert!(matches!(check(&one(REATTACH, "{}"), home.path()), Err(Unavailable::AlreadyReattached)));
    }

    #[test]
    fn a_flag_selects_another_schema_and_a_rotated_secret_does_not() {
        assert_ne!(switches(&one("ARM_BETA", "true")), switches(&one("ARM_BETA", "false")));
        assert_ne!(switches(&one("TOKEN", "old")), switches(&Environment::new()));
        assert_eq!(switches(&one("TOKEN", "old")), switches(&one("TOKEN", "new")));
    }
}

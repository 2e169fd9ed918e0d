//! Finding the root modules and Terragrunt units under a folder, from their files alone.
//!
//! A child module taken for a root is a false alarm on every scan, and a root that is missed goes
//! unwatched. So a state on disk always makes a root, and weaker signs count only where nothing calls the folder.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::engine::EngineError;
use crate::engine::hcl::{self, Dialect};
use crate::engine::names::{LOCK_FILE, STATE_FILE, WORKSPACES_FOLDER};
use crate::engine::terragrunt::is_unit;

/// Besides these, every hidden folder, which covers the engines' and Terragrunt's caches.
const PASSED_OVER: [&str; 7] =
    ["example", "examples", "fixtures", "node_modules", WORKSPACES_FOLDER, "testdata", "vendor"];
const LIBRARIES: [&str; 2] = ["modules", "_modules"];
const CACHES: [&str; 3] = [".driftd", ".terraform", ".terragrunt"];
const MOST_FOLDERS: usize = 200_000;

/// What one folder's own files show.
#[derive(Default)]
struct Signs {
    /// Relative to the top.
    folder: PathBuf,
    has_code: bool,
    is_unit: bool,
    has_state: bool,
    has_backend: bool,
    /// A provider block, a lock file or variable values, which a child module seldom has.
    looks_applied: bool,
    calls: Vec<PathBuf>,
    /// A unit's `source`, if it has one: as much of its end as is literal.
    source: Option<PathBuf>,
}

/// Relative to `top`, and sorted. Links to folders are not followed, so no root is found twice.
/// `is_asked_for` says which names are not to be passed over, or taken for a library of modules.
pub fn roots_under(top: &Path, is_asked_for: impl Fn(&str) -> bool) -> Result<Vec<PathBuf>, EngineError> {
    let top = top.canonicalize().map_err(EngineError::io("open the folder", top))?;
    let is_entered = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_passed_over = name.starts_with('.') || PASSED_OVER.contains(&&*name);
        entry.file_type().is_dir() && (entry.depth() == 0 || !is_passed_over || is_asked_for(&name))
    };
    let mut all = Vec::new();
    for (count, entry) in WalkDir::new(&top).into_iter().filter_entry(is_entered).enumerate() {
        match entry {
            _ if count > MOST_FOLDERS => return Err(EngineError::TooManyFolders(top, MOST_FOLDERS)),
            Ok(entry) => all.extend(signs_in(entry.path(), &top)),
            Err(error) if error.depth() == 0 => {
                return Err(EngineError::io("read", &top)(std::io::Error::other(error.to_string())));
            }
            Err(error) => tracing::warn!("a folder was not searched for roots: {error}"),
        }
    }
    Ok(roots_among(&all, is_asked_for))
}

/// As [`roots_under`], but also in hidden folders, in libraries of modules, and in any folder named like one on the way
/// to the root `known`.
pub fn possible_roots_under(top: &Path, known: &Path) -> Result<Vec<PathBuf>, EngineError> {
    let way = known.strip_prefix(top).unwrap_or(Path::new(""));
    roots_under(top, |name| {
        let is_a_cache = name == ".git" || CACHES.iter().any(|cache| name.starts_with(cache));
        (name.starts_with('.') && !is_a_cache)
            || LIBRARIES.contains(&name)
            || way.iter().any(|step| step == name)
    })
}

fn signs_in(path: &Path, top: &Path) -> Option<Signs> {
    let (has_code, is_unit) = (hcl::has_configuration(path), is_unit(path));
    if !has_code && !is_unit {
        return None;
    }
    let folder = path.strip_prefix(top).ok()?.to_owned();
    let relative = |other: &PathBuf| {
        Some(other.canonicalize().ok()?.strip_prefix(top).ok()?.to_owned()).filter(|other| *other != folder)
    };
    let names: Vec<String> = (fs::read_dir(path).ok()?.flatten())
        .map(|entry| entry.file_name().to_string_lossy().into_owned())
        .collect();
    let has_values = names.iter().any(|name| name.trim_end_matches(".json").ends_with(".tfvars"));
    let facts = hcl::root_facts(path, Dialect::OpenTofu);
    let mut signs = Signs {
        folder: folder.clone(),
        has_code,
        is_unit,
        has_state: names.iter().any(|name| name == STATE_FILE || name == WORKSPACES_FOLDER),
        // What cannot be read is kept, so that its scan says why.
        looks_applied: has_values || path.join(LOCK_FILE).exists() || facts.is_err(),
        ..Signs::default()
    };
    if let Ok(facts) = facts {
        signs.has_backend = facts.backend.is_some();
        signs.looks_applied |= facts.has_provider_block;
        signs.calls = facts.local_modules.iter().filter_map(relative).collect();
    }
    if is_unit && let Some(source) = hcl::unit_source(path) {
        let tail = source.rsplit('}').next().unwrap_or_default().trim_start_matches('/');
        let without_dots = || Path::new(tail).iter().filter(|step| *step != ".." && *step != ".").collect();
        signs.source = Some(relative(&path.join(tail)).unwrap_or_else(without_dots));
    }
    Some(signs)
}

fn roots_among(all: &[Signs], is_asked_for: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let called: BTreeSet<&PathBuf> = all.iter().flat_map(|signs| &signs.calls).collect();
    let sources: BTreeSet<&PathBuf> = all.iter().flat_map(|signs| &signs.source).collect();
    let units = all.iter().filter(|signs| signs.is_unit);
    let above_units: BTreeSet<&Path> = units.flat_map(|unit| unit.folder.ancestors().skip(1)).collect();
    let is_root = |signs: &&Signs| {
        if signs.is_unit {
            // A terragrunt.hcl above others, with nothing to run, only holds what they share.
            return signs.has_code || signs.source.is_some() || !above_units.contains(&*signs.folder);
        }
        let mut steps = signs.folder.iter().map(|step| step.to_string_lossy());
        let is_in_library = steps.any(|step| LIBRARIES.contains(&&*step) && !is_asked_for(&step));
        let is_wrapped =
            sources.iter().any(|source| !source.as_os_str().is_empty() && signs.folder.ends_with(source));
        let is_applied = signs.has_backend || signs.looks_applied;
        signs.has_state || (is_applied && !is_in_library && !is_wrapped && !called.contains(&signs.folder))
    };
    let roots: BTreeSet<PathBuf> = all.iter().filter(is_root).map(|signs| signs.folder.clone()).collect();
    roots.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const BACKEND: &str = "terraform {\n backend \"s3\" {}\n}\n";
    const PROVIDER: &str = "provider \"aws\" {}\n";

    fn roots(files: &[(&str, &str)], asked_for: &str) -> Vec<String> {
        let top = tempfile::tempdir().unwrap();
        for (name, text) in files {
            fs::create_dir_all(top.path().join(name).parent().unwrap()).unwrap();
            fs::write(top.path().join(name), text).unwrap();
        }
        std::os::unix::fs::symlink(top.path(), top.path().join("loop")).unwrap();
        let found = roots_under(top.path(), |name| name == asked_for).unwrap();
        found.iter().map(|folder| folder.display().to_string()).collect()
    }

    #[test]
    fn child_modules_examples_and_caches_are_not_roots() {
        let prod = format!("{BACKEND}module \"net\" {{ source = \"../../common/net\" }}");
        let files = [
            ("envs/prod/main.tf", prod.as_str()),
            ("envs/prod/.terraform/modules/x/main.tf", BACKEND),
            ("envs/dev/main.tofu", PROVIDER),
            ("common/net/main.tf", PROVIDER),
            ("common/unused/main.tf", "variable \"a\" {}"),
            ("modules/db/main.tf", PROVIDER),
            ("modules/applied/main.tf", ""),
            ("modules/applied/terraform.tfstate", "{}"),
            ("examples/basic/main.tf", BACKEND),
        ];
        assert_eq!(roots(&files, ""), ["envs/dev", "envs/prod", "modules/applied"]);
        assert!(roots(&files, "examples").contains(&"examples/basic".to_owned()));
    }

    #[test]
    fn a_search_for_possible_roots_passes_over_only_caches_and_examples() {
        let top = tempfile::tempdir().unwrap();
        for folder in
            [".infra/prod", "modules/own", "vendor/dev", "vendor/prod", "examples/a", ".terraform/modules/x"]
        {
            fs::create_dir_all(top.path().join(folder)).unwrap();
            fs::write(top.path().join(folder).join("main.tf"), BACKEND).unwrap();
        }
        let found = possible_roots_under(top.path(), &top.path().join("vendor/dev")).unwrap();
        assert_eq!(found, [".infra/prod", "modules/own", "vendor/dev", "vendor/prod"].map(PathBuf::from));
    }

    #[test]
    fn units_are_roots_and_what_they_share_or_wrap_is_not() {
        let files = [
            ("live/terragrunt.hcl", "remote_state {}"),
            ("live/net/terragrunt.hcl", "terraform {\n source = \"../../catalog//net\"\n}"),
            ("live/app/terragrunt.hcl", "terraform {\n source = \"${get_repo_root()}/catalog//app\"\n}"),
            ("live/dns/terragrunt.hcl", "include {}"),
            ("catalog/net/main.tf", BACKEND),
            ("catalog/app/main.tf", BACKEND),
        ];
        assert_eq!(roots(&files, ""), ["live/app", "live/dns", "live/net"]);
    }
}

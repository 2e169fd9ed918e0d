//! Which files a root or a Terragrunt unit may read, from its own files alone.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use crate::engine::hcl::{self, Dialect, Sources, UNIT_FILES};

/// What gives a unit's engine a var file.
const VAR_FILE_WORDS: [&str; 2] = ["var_files", "-var-file"];
const CODE: [&str; 4] = [".tf", ".tofu", ".tf.json", ".tofu.json"];

#[derive(Default)]
pub(super) struct Reading {
    /// Its configuration files, their folders, and the var files that the engine reads unasked.
    pub files: BTreeSet<PathBuf>,
    /// A unit's own file and those that it names, each with its text.
    pub unit_files: Vec<(PathBuf, String)>,
    folder: PathBuf,
}

impl Reading {
    /// Code that cannot be read cannot be deployed either.
    pub fn of(folder: &Path) -> Reading {
        let unit_files = unit_files(folder);
        let mut folders = vec![folder.to_owned()];
        for source in unit_files.iter().filter_map(|(file, _)| hcl::source_in(file.clone())) {
            // A source that starts with a function starts from the unit, or from some folder above it.
            match source.contains('}') {
                true => folders.extend(
                    folder
                        .ancestors()
                        .map(|above| above.join(tail(&source)))
                        .find(|dir| hcl::has_configuration(dir)),
                ),
                false => folders.push(folder.join(&source)),
            }
        }
        let readings = folders.iter().flat_map(|folder| {
            [Dialect::OpenTofu, Dialect::Terraform]
                .map(|dialect| Sources::from_disk(folder, &folder.join(".terraform"), dialect))
        });
        let code =
            readings.flatten().flat_map(|sources| sources.files().into_iter().chain(sources.folders()));
        let is_read_unasked = |entry: &fs::DirEntry| {
            let name = entry.file_name().to_string_lossy().into_owned();
            let name = name.strip_suffix(".json").unwrap_or(&name);
            name == "terraform.tfvars" || name.ends_with(".auto.tfvars")
        };
        let entries = folders.iter().flat_map(fs::read_dir).flatten().flatten();
        let unasked = entries.filter(is_read_unasked).filter_map(|entry| entry.path().canonicalize().ok());
        Reading { files: code.chain(unasked).collect(), unit_files, folder: folder.to_owned() }
    }

    /// A unit can compute any path, and only evaluating it tells. So one that driftd can evaluate is taken to read
    /// every file that belongs to no other root.
    pub fn may_read(&self, file: &Path, can_be_evaluated: bool) -> bool {
        if self.files.contains(file) {
            return true;
        }
        let (Some(folder), Some(name)) = (file.parent(), file.file_name().map(|name| name.to_string_lossy()))
        else {
            return false;
        };
        if self.unit_files.is_empty() || !file.is_file() || CODE.iter().any(|ending| name.ends_with(ending)) {
            return false;
        }
        let says = |words: &str| self.unit_files.iter().any(|(_, text)| text.contains(words));
        if self.folder.starts_with(folder) {
            true
        } else if hcl::has_configuration(folder) || UNIT_FILES.iter().any(|unit| folder.join(unit).is_file())
        {
            says(&format!("{}/{name}", folder.file_name().unwrap_or_default().display()))
        } else {
            can_be_evaluated
                || says(&name)
                || (!name.ends_with(".hcl") && VAR_FILE_WORDS.into_iter().any(says))
        }
    }

    /// The nearest folder that holds it and all that it reads.
    pub fn top(&self) -> &Path {
        let all = || self.files.iter().chain(self.unit_files.iter().map(|(file, _)| file));
        self.folder
            .ancestors()
            .find(|above| all().all(|file| file.starts_with(above)))
            .unwrap_or(&self.folder)
    }
}

/// Each text that ends like a Terragrunt file's name is looked for from the unit, and from every folder above it.
fn unit_files(folder: &Path) -> Vec<(PathBuf, String)> {
    let mut found: Vec<(PathBuf, String)> = Vec::new();
    let mut pending = Vec::from_iter(UNIT_FILES.iter().map(|name| folder.join(name)));
    while let Some(file) = pending.pop() {
        let new = file.canonicalize().ok().filter(|file| found.iter().all(|(known, _)| known != file));
        let Some((text, file)) = new.and_then(|file| Some((fs::read_to_string(&file).ok()?, file))) else {
            continue;
        };
        let unnamed = text.contains("find_in_parent_folders()").then_some(UNIT_FILES[0]);
        for name in text.split('"').filter(|name| name.ends_with(".hcl")).chain(unnamed) {
            pending.extend(folder.ancestors().chain(file.parent()).map(|above| above.join(tail(name))));
        }
        found.push((file, text));
    }
    found
}

/// What follows the last `${…}` in a path.
fn tail(path: &str) -> PathBuf {
    let tail = Path::new(path.rsplit('}').next().unwrap_or_default());
    tail.components().filter(|step| *step != Component::RootDir).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unit_reads_what_its_included_files_name_and_no_other_roots_own_files() {
        let top = tempfile::tempdir().unwrap();
        let top = top.path().canonicalize().unwrap();
        let include = "include \"all\" { path = \"${get_repo_root()}/shared/all.hcl\" }";
        let shared = "terraform {\n source = \"${get_repo_root()}/catalog//app\"\n \
                      extra_arguments \"v\" { required_var_files = [\"../../vars/${local.env}.tfvars\"] }\n}";
        for (name, text) in [
            ("live/a/terragrunt.hcl", include),
            ("live/b/terragrunt.hcl", ""),
            ("live/b/terraform.tfvars", ""),
            ("shared/all.hcl", shared),
            ("shared/other.hcl", ""),
            ("catalog/app/main.tf", ""),
            ("vars/dev.tfvars", ""),
        ] {
            fs::create_dir_all(top.join(name).parent().unwrap()).unwrap();
            fs::write(top.join(name), text).unwrap();
        }
        for (unit, file, unwatched, watched) in [
            ("live/a", "vars/dev.tfvars", true, true),
            ("live/a", "shared/all.hcl", true, true),
            ("live/a", "catalog/app/main.tf", true, true),
            ("live/a", "shared/other.hcl", false, true),
            ("live/a", "live/b/terragrunt.hcl", false, false),
            ("live/a", "live/b/terraform.tfvars", false, false),
            ("live/b", "vars/dev.tfvars", false, true),
            ("live/b", "catalog/app/main.tf", false, false),
            ("catalog/app", "vars/dev.tfvars", false, false),
        ] {
            let reading = Reading::of(&top.join(unit));
            assert_eq!(
                [false, true].map(|it| reading.may_read(&top.join(file), it)),
                [unwatched, watched],
                "{unit} {file}"
            );
        }
        assert_eq!(Reading::of(&top.join("live/a")).top(), top);
    }
}

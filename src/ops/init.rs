//! `driftd init`: a first configuration, from what a repository's files show. It runs no engine.

use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::OpError;
use super::catalog::listing::discover;
use crate::config::stack::Discovery;
use crate::engine::hcl::{self, Dialect};
use crate::engine::process::environment::Environment;
use crate::engine::root::selected_workspace;
use crate::engine::terragrunt::is_unit;

const OPENING: &str = r#"# driftd's configuration. Name it with --config to `driftd check`, then to `driftd scan` or `driftd run`.

[defaults]
schedule = "0 * * * *"
"#;

const CLOSING: &str = r#"
# Nothing is reverted until you turn this on. Start with a dry run.
# [revert]
# auto = true
# dry_run = true

# Nobody is alerted until there is a channel.
# [[channel]]
# name = "team"
# kind = "slack"
# webhook_url = { env = "SLACK_WEBHOOK" }
"#;

pub struct Draft {
    pub text: String,
    /// Relative to the repository.
    pub roots: Vec<String>,
    /// What was left out or guessed.
    pub notes: Vec<String>,
}

/// What one root needs beyond its path. Files are relative to it.
#[derive(Default)]
struct Needs {
    folder: String,
    why_unwatchable: Option<&'static str>,
    workspaces: Vec<String>,
    var_files: Vec<String>,
    backend_files: Vec<String>,
}

/// `base` is the folder that the configuration will be in.
pub async fn draft(repository: &Path, base: &Path) -> Result<Draft, OpError> {
    let mut folders = discover(repository.to_owned(), Discovery::default()).await?;
    if folders.is_empty() && hcl::has_configuration(repository) {
        folders.push(PathBuf::new());
    }
    if folders.is_empty() {
        return Err(OpError::BadInput(format!(
            "no root module was found under {}; name the folder that holds your Terraform or Terragrunt code",
            repository.display()
        )));
    }
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let top = real(repository);
    let name =
        top.file_name().map_or("infra".into(), |name| name.to_string_lossy().replace(char::is_control, "?"));
    let path = top.strip_prefix(real(base)).unwrap_or(&top);
    Ok(write(&name, path, &folders.iter().map(|folder| needs_of(&top, folder)).collect::<Vec<_>>()))
}

fn needs_of(top: &Path, folder: &Path) -> Needs {
    let root = top.join(folder);
    let mut needs = Needs { folder: folder.to_string_lossy().into_owned(), ..Needs::default() };
    if is_unit(&root) {
        return needs;
    }
    let stored = fs::read_dir(root.join("terraform.tfstate.d")).into_iter().flatten().flatten();
    needs.workspaces = stored.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    needs
        .workspaces
        .extend(Some(selected_workspace(&root, &Environment::new())).filter(|name| name != "default"));
    let has_default = root.join("terraform.tfstate").exists();
    let backend = hcl::root_facts(&root, Dialect::OpenTofu).ok().and_then(|facts| facts.backend);
    needs.why_unwatchable = match backend.as_deref() {
        Some("cloud" | "remote") => {
            Some("its plans can run on a remote service, which driftd does not support")
        }
        None if !has_default && needs.workspaces.is_empty() => Some("it has no backend and no state yet"),
        _ => None,
    };
    if has_default && !needs.workspaces.is_empty() {
        needs.workspaces.push("default".to_owned());
    }
    let walk = WalkDir::new(&root).min_depth(1).max_depth(2).sort_by_file_name().into_iter();
    let own_files = walk.filter_entry(|entry| {
        !entry.file_name().to_string_lossy().starts_with('.') && !hcl::has_configuration(entry.path())
    });
    for entry in own_files.flatten() {
        let file = entry.path().strip_prefix(&root).unwrap_or(entry.path()).to_string_lossy().into_owned();
        let bare = file.trim_end_matches(".json");
        if bare.contains("example") || bare == "terraform.tfvars" || bare.ends_with(".auto.tfvars") {
            continue;
        } else if bare.ends_with(".tfbackend")
            || (bare.contains("backend")
                && [".hcl", ".conf", ".tfvars"].iter().any(|end| bare.ends_with(end)))
        {
            needs.backend_files.push(file);
        } else if bare.ends_with(".tfvars") {
            needs.var_files.push(file);
        }
    }
    needs
}

fn write(name: &str, path: &Path, roots: &[Needs]) -> Draft {
    let (mut text, mut notes) = (OPENING.to_owned(), Vec::new());
    let table = |name: &str, path: &Path| {
        let path = if path.as_os_str().is_empty() { ".".into() } else { path.to_string_lossy() };
        format!("\n[[stack]]\nname = {}\npath = {}\n", quoted(name), quoted(&path))
    };
    let label = |root: &Needs| if root.folder.is_empty() { ".".to_owned() } else { root.folder.clone() };
    let is_watchable = |root: &Needs| root.why_unwatchable.is_none();
    let is_single = matches!(roots, [only] if only.folder.is_empty());
    let (mut excluded, mut own_tables) = (Vec::new(), String::new());
    for root in roots {
        if let Some(why) = root.why_unwatchable {
            // Excluding a folder excludes all under it, apart from the top.
            let holds =
                |other: &Needs| !root.folder.is_empty() && Path::new(&other.folder).starts_with(&root.folder);
            let watchable = || roots.iter().filter(|other| is_watchable(other));
            if watchable().next().is_some() && !watchable().any(holds) {
                excluded.push(quoted(&globset::escape(&label(root))));
                notes.push(format!("{} is excluded: {why}", label(root)));
                continue;
            }
            notes.push(format!("{} will fail its scans: {why}", label(root)));
        }
        let own_name = match (root.folder.is_empty(), is_single) {
            (true, true) => name.to_owned(),
            (true, false) => format!("{name}-top"),
            (false, _) => format!("{name}/{}", root.folder),
        };
        let own_path = if root.folder.is_empty() { path.to_owned() } else { path.join(&root.folder) };
        let (variants, doubt) = variants_of(root);
        notes.extend(doubt.map(|doubt| format!("{}: {doubt}", label(root))));
        for (suffix, keys) in variants.iter().filter(|(_, keys)| is_single || !keys.is_empty()) {
            own_tables += &(table(&format!("{own_name}{suffix}"), &own_path) + keys);
        }
    }
    if !is_single {
        text += "\n# Every root under this path, as roots come and go. One with an entry of its own is left to that entry.";
        text += &format!("{}discover = true\nexclude = [{}]\n", table(name, path), excluded.join(", "));
    }
    Draft { text: text + &own_tables + CLOSING, roots: roots.iter().map(label).collect(), notes }
}

/// The stacks of one root, each as the end of its name and its keys; and what the files leave open.
fn variants_of(root: &Needs) -> (Vec<(String, String)>, Option<String>) {
    let key = |name: &str, file: &str| format!("{name} = [{}]\n", quoted(file));
    let stem = |file: &str| {
        file.rsplit('/').next().and_then(|name| name.split('.').next()).unwrap_or_default().to_owned()
    };
    let backend_for = |file: &String| {
        let name = stem(file);
        root.backend_files.iter().find(|backend| backend.split(['/', '.', '-', '_']).any(|word| word == name))
    };
    let pairs: Option<Vec<_>> = root.var_files.iter().map(|file| Some((file, backend_for(file)?))).collect();
    if let Some(pairs) = pairs.filter(|pairs| pairs.len() > 1 && root.workspaces.is_empty()) {
        let variant = |(file, backend): (&String, &String)| {
            (format!("-{}", stem(file)), key("var_files", file) + &key("backend_config", backend))
        };
        return (pairs.into_iter().map(variant).collect(), None);
    }

    let mut keys = if root.workspaces.is_empty() { String::new() } else { "workspaces = \"*\"\n".to_owned() };
    let mut var_files = root.var_files.clone();
    let patterns = root.var_files.iter().filter(|file| root.workspaces.contains(&stem(file)));
    let mut patterns =
        patterns.map(|file| file.replace(&format!("{}.tfvars", stem(file)), "{workspace}.tfvars"));
    let fits_all = |pattern: &String| {
        root.workspaces.iter().all(|name| root.var_files.contains(&pattern.replace("{workspace}", name)))
    };
    if let Some(pattern) = patterns.find(fits_all) {
        var_files = vec![pattern];
    }
    let mut doubts = Vec::new();
    for (name, files) in [("var_files", &var_files), ("backend_config", &root.backend_files)] {
        match &files[..] {
            [] => {}
            [only] => keys += &key(name, only),
            several => doubts.push(format!("set `{name}` if it needs any of {}", several.join(", "))),
        }
    }
    (vec![(String::new(), keys)], Some(doubts.join("; ")).filter(|doubt| !doubt.is_empty()))
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{Config, Source};

    fn texts(words: &[&str]) -> Vec<String> {
        words.iter().map(ToString::to_string).collect()
    }

    #[test]
    fn each_pair_of_variables_and_backend_becomes_a_stack_and_other_files_are_only_named() {
        let var_files = texts(&["env/dev.tfvars", "env/prod.tfvars"]);
        let paired = Needs {
            folder: "a \"b\"".into(),
            var_files: var_files.clone(),
            backend_files: texts(&["backend-dev.hcl", "backend-prod.hcl"]),
            ..Needs::default()
        };
        let unclear = Needs { folder: "c".into(), var_files, ..Needs::default() };
        let draft = write("infra", Path::new(""), &[paired, unclear]);

        let source = Source { path: "/repo/driftd.toml".into(), text: draft.text };
        let stacks = Config::parse(&source, |_| Err(String::new())).unwrap().stacks;
        let names: Vec<&str> = stacks.iter().map(|stack| stack.name.as_str()).collect();
        assert_eq!(names, ["infra", "infra/a \"b\"-dev", "infra/a \"b\"-prod"]);
        assert_eq!(stacks[2].var_files, ["env/prod.tfvars"]);
        assert_eq!(draft.notes, ["c: set `var_files` if it needs any of env/dev.tfvars, env/prod.tfvars"]);
    }
}

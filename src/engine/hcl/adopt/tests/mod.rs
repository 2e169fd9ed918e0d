mod inputs;
mod literals;
mod refusals;
mod removals;
mod shapes;
mod unplanned;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Candidate, Code, Edit, FileEdit, NotAdoptable, Obstacle, Wish, candidates};
use crate::engine::hcl::Dialect;
use crate::engine::hcl::tests::folder;

fn set(path: &str, value: Value) -> Edit {
    Edit::Set { path: path.parse().unwrap(), value: Some(value) }
}

fn unset(path: &str) -> Edit {
    Edit::Set { path: path.parse().unwrap(), value: None }
}

fn add(path: &str, element: Value) -> Edit {
    Edit::AddElement { path: path.parse().unwrap(), element }
}

fn remove(path: &str, element: Value) -> Edit {
    Edit::RemoveElement { path: path.parse().unwrap(), element }
}

fn values(edits: &[Edit], deployed: Value) -> Wish {
    Wish::Values { edits: edits.to_vec(), deployed }
}

fn wish(edit: Edit) -> Wish {
    values(&[edit], Value::Null)
}

/// How the root, `r/`, is run.
#[derive(Default)]
struct Stack<'a> {
    var_files: &'a [&'a str],
    fixed: &'a [&'a str],
    environment: &'a [&'a str],
    unit: Option<&'a str>,
    edited: &'a [FileEdit],
}

fn candidates_in(
    dir: &Path,
    stack: &Stack<'_>,
    address: &str,
    wish: &Wish,
) -> Result<Vec<Candidate>, NotAdoptable> {
    with_code(dir, stack, |code| candidates(code, &address.parse().unwrap(), wish))
}

fn with_code<T>(dir: &Path, stack: &Stack<'_>, work: impl FnOnce(&Code<'_>) -> T) -> T {
    let root = dir.join("r");
    let names = |names: &[&str]| names.iter().map(|name| (*name).to_owned()).collect::<BTreeSet<_>>();
    let unit = stack.unit.map(|unit| dir.join(unit));
    let code = Code {
        root: &root,
        data_dir: &root.join(".terraform"),
        dialect: Dialect::OpenTofu,
        workspace: "default",
        var_files: &stack.var_files.iter().map(PathBuf::from).collect::<Vec<_>>(),
        fixed_variables: &names(stack.fixed),
        environment_variables: &names(stack.environment),
        unit: unit.as_deref(),
        edited: stack.edited,
    };
    work(&code)
}

/// A line `== ./PATH` starts a file, and what comes before the first is `r/main.tf`.
fn files_of(code: &str) -> Vec<(&str, &str)> {
    let mut files = code.split("== ./").map(|file| file.split_once('\n').unwrap());
    let main = files.next().map(|(_, text)| ("r/main.tf", text));
    main.into_iter().chain(files).collect()
}

/// `code` has `«old→new»` wherever the best candidate is to change it. It is tried as Windows saves it too.
#[track_caller]
fn check_with(stack: &Stack<'_>, code: &str, address: &str, wish: &Wish) {
    let version = |is_new: bool| {
        let pieces = code
            .split(['«', '»'])
            .map(|it| it.split_once('→').map_or(it, |(old, new)| if is_new { new } else { old }));
        pieces.collect::<String>()
    };
    let (before, after) = (version(false), version(true));
    for is_windows in [false, true] {
        let saved = |name: &str, text: &str| match is_windows && !name.ends_with("json") {
            true => format!("\u{feff}{}", text.replace('\n', "\r\n")),
            false => text.to_owned(),
        };
        let texts: Vec<_> =
            files_of(&before).into_iter().map(|(name, text)| (name, saved(name, text))).collect();
        let dir = folder(&texts.iter().map(|(name, text)| (*name, text.as_str())).collect::<Vec<_>>());
        let best = candidates_in(dir.path(), stack, address, wish)
            .unwrap_or_else(|error| panic!("{error}\n{code}"))
            .swap_remove(0);
        best.files.iter().for_each(|edit| fs::write(&edit.file, &edit.after).unwrap());
        for (name, text) in files_of(&after) {
            let found = fs::read_to_string(dir.path().join(name)).unwrap();
            assert!(found == saved(name, text), "{name} became\n{found}\nin place of\n{text}");
            assert!(name.ends_with("json") || text.parse::<hcl_edit::structure::Body>().is_ok(), "{text}");
        }
    }
}

#[track_caller]
fn check(code: &str, address: &str, wish: &Wish) {
    check_with(&Stack::default(), code, address, wish);
}

/// Where each candidate edits, or the refusal, as `main.tf:3`.
fn places(
    stack: &Stack<'_>,
    code: &str,
    address: &str,
    wish: &Wish,
) -> Result<Vec<String>, (String, Obstacle)> {
    let name = |(file, line): &(PathBuf, usize)| format!("{}:{line}", file.file_name().unwrap().display());
    match candidates_in(folder(&files_of(code)).path(), stack, address, wish) {
        Ok(all) => {
            Ok(all.iter().map(|it| it.places.iter().map(name).collect::<Vec<_>>().join(" ")).collect())
        }
        Err(NotAdoptable::Refused { file, line, obstacle }) => Err((name(&(file, line)), obstacle)),
        Err(other) => panic!("{other}"),
    }
}

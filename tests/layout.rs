//! Holds `src/` to its layers: who may import whom, and which parts only decide.

use std::path::{Path, PathBuf};

use regex::Regex;
use walkdir::WalkDir;

const CORE: &[&str] = &["graph", "drift"];
const BELOW_OPS: &[&str] = &["graph", "drift", "config", "engine", "store", "notify"];
const BELOW_SERVER: &[&str] = &["graph", "drift", "config", "engine", "store", "notify", "ops"];

/// Each module of the crate, and the others that it may import.
const LAYERS: &[(&str, &[&[&str]])] = &[
    ("graph", &[]),
    ("drift", &[&["graph"]]),
    ("config", &[CORE]),
    ("engine", &[CORE]),
    ("store", &[CORE]),
    ("notify", &[&["drift"]]),
    ("ops", &[BELOW_OPS]),
    ("server", &[BELOW_SERVER, &["daemon"]]),
    ("daemon", &[BELOW_SERVER, &["server"]]),
    ("cli", &[BELOW_SERVER, &["server", "daemon"]]),
];

/// Async, the clock, randomness and I/O.
const IMPURE: &str = r"(?x)
    \basync\s+(fn|move|\{) | \.await\b | \b(tokio|sqlx|reqwest|getrandom|rand|tempfile|walkdir)::
    | \b(Utc|Local|Instant|SystemTime)::now\b | \bnew_v4\b
    | \bstd::(\{[^;]*\b)?(fs|io|process|env|thread)\b | \b(Tcp(Stream|Listener)|UdpSocket)\b | \be?print(ln)?!";

#[test]
fn every_module_has_a_layer() {
    for source in sources() {
        let placed = LAYERS.iter().any(|(module, _)| *module == source.module);
        assert!(placed, "{}: give `{}` a row in LAYERS", source.path.display(), source.module);
    }
}

#[test]
fn modules_import_only_the_layers_below_them() {
    let mut breaches = Vec::new();
    for source in sources() {
        let Some((module, allowed)) = LAYERS.iter().find(|(module, _)| *module == source.module) else {
            continue;
        };
        for imported in imports(&source.code) {
            if imported != *module && !allowed.concat().contains(&imported) {
                breaches.push(format!("{} imports {imported}", source.path.display()));
            }
        }
    }
    assert!(breaches.is_empty(), "{breaches:#?}");
}

#[test]
fn graph_and_drift_have_no_async_clock_randomness_or_io() {
    let impure = pattern(IMPURE);
    let breaches: Vec<_> = (sources().iter())
        .filter(|source| CORE.contains(&source.module.as_str()))
        .filter_map(|source| {
            Some(format!("{}: {}", source.path.display(), impure.find(&source.code)?.as_str()))
        })
        .collect();
    assert!(breaches.is_empty(), "{breaches:#?}");
}

#[test]
fn sqlx_and_anyhow_stay_with_their_owners() {
    // The `pg` backend's lock is in the engine's database, not in driftd's.
    let libraries: [(&str, &[&str]); 2] =
        [("sqlx::", &["store", "engine/backend/pg"]), ("anyhow::", &["cli"])];
    for source in sources() {
        for (library, owners) in libraries {
            let is_owner = owners.iter().any(|owner| source.path.with_extension("").starts_with(owner));
            let in_place = is_owner || !source.code.contains(library);
            assert!(in_place, "{} uses {library}, which belongs in {owners:?}", source.path.display());
        }
    }
}

#[test]
fn imports_are_found_in_paths_and_in_nested_lists() {
    let code = "use crate::{graph::{address, engine}, store::Store};\nfn f() { crate::ops::scan(); }";
    assert_eq!(imports(code), ["graph", "store", "ops"]);
}

struct Source {
    path: PathBuf,
    module: String,
    /// Without comments and tests.
    code: String,
}

fn sources() -> Vec<Source> {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let inline_tests = pattern(r"(?ms)^#\[cfg\(test\)\]\s*(pub\S* )?mod \w+ \{.*?^\}");
    let declared_tests = pattern(r"#\[cfg\(test\)\]\s*(?:pub\S* )?mod (\w+);");
    let comment = pattern(r"(?m)^\s*//.*$");
    let mut sources = Vec::new();
    let mut test_modules = Vec::new();
    for entry in WalkDir::new(&src).sort_by_file_name() {
        let file = entry.expect("src is readable").into_path();
        let path = file.strip_prefix(&src).expect("it was found under src").to_owned();
        let stem = path.with_extension("");
        if path.extension().is_none_or(|extension| extension != "rs") || stem == *"lib" || stem == *"main" {
            continue;
        }
        let text = std::fs::read_to_string(&file).expect("a source file is text");
        let folder = if stem.ends_with("mod") { stem.with_file_name("") } else { stem.clone() };
        test_modules.extend(declared_tests.captures_iter(&text).map(|found| folder.join(&found[1])));
        let module = stem.iter().next().expect("a file has a name").to_string_lossy().into_owned();
        let code = comment.replace_all(&inline_tests.replace_all(&text, ""), "").into_owned();
        sources.push(Source { path, module, code });
    }
    sources
        .retain(|source| !test_modules.iter().any(|tests| source.path.with_extension("").starts_with(tests)));
    assert!(!sources.is_empty(), "no sources under {}", src.display());
    sources
}

/// The layers that follow `crate::`, directly or as the heads of a list.
fn imports(code: &str) -> Vec<&str> {
    let token = pattern(r"\w+|[{},]");
    let mut heads = Vec::new();
    for path in code.split("crate::").skip(1) {
        let (mut depth, mut at_head) = (0, true);
        for word in token.find_iter(path).map(|found| found.as_str()) {
            match word {
                "{" => depth += 1,
                "}" => depth -= 1,
                "," => at_head = depth == 1,
                name if std::mem::take(&mut at_head) => heads.push(name),
                _ => {}
            }
            if depth == 0 {
                break;
            }
        }
    }
    heads.retain(|head| LAYERS.iter().any(|(module, _)| module == head));
    heads
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

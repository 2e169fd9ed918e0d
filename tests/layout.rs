//! Holds `src/` to its layers: who may import whom, and which parts only decide.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use regex::Regex;
use walkdir::WalkDir;

/// The modules from the bottom up. Each may import only itself and those in the rows above it here, so
/// two in one row know nothing of each other.
const LAYERS: &[&[&str]] = &[
    &["text"],
    &["graph"],
    &["drift"],
    &["alert", "render", "hosted/model"],
    &["config"],
    &["schedule"],
    &["engine", "store", "notify", "oidc"],
    &["hosted/store", "ops/error", "ops/blocking", "ops/intent"],
    &["ops/context", "ops/input"],
    &["ops/offers"],
    &["ops/rescued", "ops/report_folder", "ops/retention", "ops/deliver", "ops/hold"],
    &["ops/resealing", "hosted/client", "hosted/service"],
    &["ops/stack"],
    &["ops/forges"],
    &["ops/catalog"],
    &["ops/snapshot", "ops/unmatched"],
    &["ops/children"],
    &["ops/deploy_watch", "ops/observe"],
    &["ops/ledger"],
    &["ops/apply", "ops/attribution"],
    &["ops/events"],
    &["ops/scan", "ops/answer", "ops/gate", "ops/check", "ops/init", "ops/unmanaged", "hosted/deploy"],
    &["ops/pull_requests"],
    &["ops/due", "ops/views"],
    &["ops/proposals"],
    &["ops/self_check", "monitor"],
    &["server"],
    &["daemon"],
    &["cli"],
];

/// These only decide.
const PURE: &[&str] = &["text", "graph", "drift", "alert", "render", "hosted/model", "schedule"];

/// Async, the clock, randomness and I/O.
const IMPURE: &str = r"(?x)
    \basync\s+(fn|move|\{) | \.await\b | \b(tokio|sqlx|reqwest|getrandom|rand|tempfile|walkdir)::
    | \b(Utc|Local|Instant|SystemTime)::now\b | \bnew_v4\b
    | \bstd::(\{[^;]*\b)?(fs|io|process|env|thread)\b | \b(Tcp(Stream|Listener)|UdpSocket)\b | \be?print(ln)?!";

#[test]
fn every_module_has_a_layer() {
    for source in sources() {
        let only_lists_modules =
            ["ops/mod.rs", "hosted/mod.rs"].iter().any(|path| source.path == Path::new(path));
        assert!(
            only_lists_modules || layer_of(&source.module).is_some(),
            "give {} a row in LAYERS",
            source.module
        );
    }
}

#[test]
fn modules_import_only_the_layers_below_them() {
    let mut breaches = BTreeSet::new();
    for source in sources() {
        let Some((own_row, own)) = layer_of(&source.module) else { continue };
        for path in imports(&source.module, &source.code) {
            if let Some((row, imported)) = layer_of(&path)
                && imported != own
                && row >= own_row
            {
                breaches.insert(format!("{} imports {imported}", source.path.display()));
            }
        }
    }
    assert!(breaches.is_empty(), "{breaches:#?}");
}

#[test]
fn what_only_decides_has_no_async_clock_randomness_or_io() {
    let impure = pattern(IMPURE);
    let mut breaches = Vec::new();
    for source in sources() {
        let is_pure = layer_of(&source.module).is_some_and(|(_, module)| PURE.contains(&module));
        if is_pure && let Some(found) = impure.find(&source.code) {
            breaches.push(format!("{}: {}", source.path.display(), found.as_str()));
        }
    }
    assert!(breaches.is_empty(), "{breaches:#?}");
}

#[test]
fn sqlx_and_anyhow_stay_with_their_owners() {
    // The `pg` backend's lock is in the engine's database, not in driftd's.
    let libraries: [(&str, &[&str]); 2] =
        [("sqlx::", &["store", "hosted/store", "engine/backend/pg"]), ("anyhow::", &["cli"])];
    for source in sources() {
        for (library, owners) in libraries {
            let is_owner = owners.iter().any(|owner| source.path.with_extension("").starts_with(owner));
            let in_place = is_owner || !source.code.contains(library);
            assert!(in_place, "{} uses {library}, which belongs in {owners:?}", source.path.display());
        }
    }
}

#[test]
fn handlers_get_their_context_from_the_visitor() {
    // The monitor's own context reaches every stack, in the daemon's name.
    let rules: [(&str, &[&str]); 3] = [
        (r"monitor\s*\.(context|status)\(", &["server/app"]),
        (r"\.context_of\(", &["server/visitor", "server/guard", "server/state"]),
        (r"app\s*\.store\(", &["server/login", "server/sso"]),
    ];
    for source in sources().iter().filter(|source| source.path.starts_with("server")) {
        for (call, owners) in rules {
            let in_place = owners.contains(&source.module.as_str()) || !pattern(call).is_match(&source.code);
            assert!(in_place, "{} must use Visitor::context in place of {call}", source.path.display());
        }
    }
}

#[test]
fn imports_are_found_in_paths_and_in_nested_lists() {
    let code = "use crate::{graph::{address, engine}, store::Store};\nuse super::super::scan::{self, x};\n\
                fn f() { crate::ops::scan(); }";
    assert_eq!(
        imports("ops/answer/adopt", code),
        ["graph/address", "graph/engine", "store/Store", "ops/scan/self", "ops/scan/x", "ops/scan"]
    );
}

struct Source {
    path: PathBuf,
    /// As `ops/scan/pass`.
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
        let module = folder.to_string_lossy().trim_end_matches('/').to_owned();
        let code = comment.replace_all(&inline_tests.replace_all(&text, ""), "").into_owned();
        sources.push(Source { path, module, code });
    }
    sources
        .retain(|source| !test_modules.iter().any(|tests| source.path.with_extension("").starts_with(tests)));
    assert!(!sources.is_empty(), "no sources under {}", src.display());
    sources
}

/// The row in `LAYERS` of the module that `path` lies in, and that module.
fn layer_of(path: &str) -> Option<(usize, &'static str)> {
    LAYERS.iter().enumerate().find_map(|(row, modules)| {
        Some((row, *modules.iter().find(|module| Path::new(path).starts_with(module))?))
    })
}

/// Each path that starts with `crate` or `super` in the code of `module`, from the crate's root.
fn imports(module: &str, code: &str) -> Vec<String> {
    let (start, token) = (pattern(r"\b(crate|super)::"), pattern(r"::|\w+|\S"));
    let mut paths = Vec::new();
    let mut read_to = 0;
    while let Some(found) = start.find_at(code, read_to) {
        let mut path: Vec<&str> = module.split('/').collect();
        let mut open_lists = Vec::new();
        let mut expects_a_name = true;
        read_to = code.len();
        for word in token.find_iter(&code[found.start()..]) {
            match word.as_str() {
                "::" => expects_a_name = true,
                "crate" => path.clear(),
                "super" => _ = path.pop(),
                "{" if expects_a_name => open_lists.push(path.len()),
                end @ ("," | "}") if !open_lists.is_empty() => {
                    let length = open_lists[open_lists.len() - 1];
                    if path.len() > length {
                        paths.push(path.join("/"));
                    }
                    if end == "}" {
                        open_lists.pop();
                    }
                    path.truncate(open_lists.last().copied().unwrap_or_default());
                    expects_a_name = end == ",";
                }
                name if expects_a_name => {
                    path.push(name);
                    expects_a_name = false;
                }
                // An alias.
                _ if !open_lists.is_empty() => {}
                _ => {
                    paths.extend((!path.is_empty()).then(|| path.join("/")));
                    read_to = found.start() + word.start();
                    break;
                }
            }
        }
    }
    paths
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

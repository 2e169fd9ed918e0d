//! The README and `docs/`: links lead somewhere, and examples are ones that driftd takes.

use std::collections::BTreeSet;
use std::fs::{read_dir, read_to_string};
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use regex::Regex;

use super::readers::html_of;
use crate::lab::{Driftd, project_path};

/// The tables that only a rule file takes.
const RULE_TABLES: &[&str] = &[
    "[pack]",
    "[[owner]]",
    "[[removal]]",
    "[[noise]]",
    "[[child]]",
    "[[secret]]",
    "[[mirror]]",
    "[[recomputed]]",
    "[[set]]",
    "[[echo]]",
    "[[voucher]]",
    "[[selector]]",
    "[[functional]]",
    "[[cloud]]",
    "[[audited]]",
];

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let rendered: Vec<_> =
        pages().into_iter().map(|page| (html_of(&read_to_string(&page).unwrap()), page)).collect();
    let has_heading = |file: &Path, anchor: &str| match rendered.iter().find(|(_, page)| page == file) {
        Some((html, _)) => anchors(html).contains(anchor),
        None => anchors(&html_of(&read_to_string(file).unwrap())).contains(anchor),
    };
    let (mut reached, mut broken) = (BTreeSet::new(), Vec::new());
    for (html, page) in &rendered {
        for link in captures(r#"<(?:a href|img src)="([^":]*)""#, html) {
            let link = percent_decode_str(link).decode_utf8_lossy();
            let (path, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if path.is_empty() { page.clone() } else { page.with_file_name(path) };
            match target.canonicalize() {
                Ok(file) if anchor.is_empty() || has_heading(&file, anchor) => {
                    reached.extend(page.ends_with("README.md").then_some(file));
                }
                _ => broken.push(format!("{}: {link}", page.display())),
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
    for page in pages().iter().filter(|page| !page.ends_with("README.md")) {
        assert!(reached.contains(page), "the README does not link to {}", page.display());
    }
}

/// `driftd rules` reads the whole configuration, and neither reads a secret nor connects to anything.
#[test]
fn every_toml_example_loads() {
    let driftd = Driftd::new();
    for (page, example) in examples("toml") {
        if example.starts_with("[[case]]") {
            driftd.configure("");
            driftd.write("cases.toml", &example);
            driftd.run(&["rules", "test", "cases.toml"]).succeeds();
        } else if RULE_TABLES.iter().any(|table| example.starts_with(table)) {
            driftd.write("rules.toml", &example);
            driftd.configure("rule_files = ['rules.toml']");
        } else {
            driftd.configure(&example);
        }
        let loaded = driftd.run(&["rules"]);
        assert_eq!(loaded.code, Some(0), "{}:\n{example}\n{}", page.display(), loaded.stderr);
    }
}

/// With `--help` at its end, a command is parsed up to there and does nothing.
#[test]
fn every_command_in_a_shell_example_has_options_that_exist() {
    let driftd = Driftd::new();
    for (page, example) in examples("sh") {
        for command in captures(r"(?m)(?:^|[|&] )driftd ([^|&>#\n]*)", &example) {
            let words = shlex::split(command).unwrap();
            let own = words.iter().map(String::as_str).take_while(|word| *word != "--");
            let parsed = driftd.run(&own.chain(["--help"]).collect::<Vec<_>>());
            assert_eq!(parsed.code, Some(0), "{}: driftd {command}\n{}", page.display(), parsed.stderr);
        }
    }
    driftd.run(&["scan", "--no-such-option", "--help"]).exits(1);
}

fn pages() -> Vec<PathBuf> {
    let docs = read_dir(project_path("docs")).unwrap().map(|entry| entry.unwrap().path());
    let docs = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    docs.chain([project_path("README.md")]).map(|path| path.canonicalize().unwrap()).collect()
}

/// Each fenced block in this language, with its page.
fn examples(language: &str) -> Vec<(PathBuf, String)> {
    let mut examples = Vec::new();
    for page in pages() {
        let text = read_to_string(&page).unwrap();
        let blocks = captures(&format!(r"(?ms)^```{language}\r?\n(.*?)^```"), &text);
        examples.extend(blocks.into_iter().map(|block| (page.clone(), block.to_owned())));
    }
    assert!(!examples.is_empty(), "the manual has no example in {language}");
    examples
}

/// As GitHub makes them from headings: lower case, hyphens for spaces, and no other punctuation.
fn anchors(html: &str) -> BTreeSet<String> {
    let dropped = Regex::new(r"<[^>]*>|&#?\w+;|[^\w -]").unwrap();
    let anchor = |heading| dropped.replace_all(heading, "").to_lowercase().replace(' ', "-");
    captures(r"<h\d>(.*)</h\d>", html).into_iter().map(anchor).collect()
}

/// The first group of each match.
fn captures<'a>(pattern: &str, text: &'a str) -> Vec<&'a str> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found.get(1).unwrap().as_str()).collect()
}

//! `driftd rules test`.

use std::path::PathBuf;

use anyhow::ensure;
use chrono::Utc;
use console::style;
use serde::Serialize;
use serde_json::json;

use super::setup::Setup;
use super::{ERROR, summary};
use crate::config::Source;
use crate::drift::cases::{CaseFile, CaseResult, in_words, run};
use crate::drift::model::finding::Finding;
use crate::drift::rules::Rules;
use crate::engine::read_text;
use crate::render::outline;
use crate::text::count;

/// Run recorded cases against the rules, with no engine and no cloud
///
/// A case gives a resource's state, real and code, and the right answer. Exits 1 if any is missed.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  driftd rules test cases.toml --config driftd.toml  # your rules, over the built-in ones
  driftd rules test cases/*.toml --format json")]
pub struct Test {
    /// TOML files with [[case]] tables
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

#[derive(Serialize)]
struct Tried {
    file: PathBuf,
    line: usize,
    name: String,
    passed: bool,
    expected: String,
    findings: Vec<Finding>,
}

impl Test {
    pub fn run(self, setup: &Setup) -> anyhow::Result<u8> {
        let rules = setup.config()?.rules;
        let mut tried = Vec::new();
        for path in self.files {
            let source = Source { text: read_text(&path)?, path };
            tried.extend(try_file(&source, &rules, setup.options.stack.as_ref())?);
        }
        let missed = tried.iter().filter(|case| !case.passed).count();
        setup.print(&json!({ "passed": missed == 0, "cases": tried }), || {
            let misses: String = tried.iter().filter(|case| !case.passed).map(account).collect();
            format!(
                "{misses}{}: {} passed, {missed} failed.\n",
                count(tried.len(), "case"),
                tried.len() - missed
            )
        })?;
        Ok(if missed == 0 { 0 } else { ERROR })
    }
}

fn try_file(source: &Source, rules: &Rules, stack: Option<&String>) -> anyhow::Result<Vec<Tried>> {
    let CaseFile { case: cases } = source.parse()?;
    ensure!(!cases.is_empty(), "{} has no [[case]], so it proves nothing", source.path.display());
    let mut tried = Vec::new();
    for case in cases {
        let (at, mut case) = (case.span(), case.into_inner());
        if let Some(problem) = case.problem() {
            return Err(source.error(at, problem).into());
        }
        case.stack = case.stack.or(stack.cloned());
        let CaseResult { passed, expected, findings } = run(&case, rules, Utc::now());
        let (file, line) = (source.path.clone(), source.line_of(at.start));
        tried.push(Tried { file, line, name: case.name, passed, expected, findings });
    }
    Ok(tried)
}

fn account(case: &Tried) -> String {
    let mut lines = vec![format!("  expected  {}", case.expected)];
    lines.extend(case.findings.is_empty().then(|| "  got       no finding".to_owned()));
    for finding in &case.findings {
        lines.push(format!("  got       {}", in_words(finding)));
        let rule = finding.rule.iter().filter(|_| finding.kind.is_drift()).map(|rule| format!("by {rule}"));
        lines.extend(
            outline::details(finding).into_iter().chain(rule).map(|line| format!("            {line}")),
        );
    }
    let title = summary::row(&format!("{}:{}: {}", case.file.display(), case.line, case.name));
    format!("{} {title}{}\n", style("failed").red().bold(), summary::list(lines, ""))
}

//! Why the engine failed, in its own words. Snippets are left out, because they print values.

use std::fmt;

use secrecy::SecretString;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::process::{Finished, Invocation};
use crate::graph::address::Address;

const SHOWN: usize = 3;

#[derive(Debug, Clone, thiserror::Error)]
pub struct Failure {
    command: String,
    pub errors: Vec<Diagnostic>,
    /// An apply's last resort, when it can write its state neither to the backend nor to a file.
    pub printed_state: Option<SecretString>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Diagnostic {
    severity: String,
    summary: String,
    detail: String,
    address: String,
    range: Option<Range>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
struct Range {
    filename: String,
    start: Position,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
struct Position {
    line: u64,
}

#[derive(Deserialize)]
struct Message {
    diagnostic: Diagnostic,
}

#[derive(Deserialize)]
struct StateDump<'a> {
    #[serde(borrow)]
    state: &'a RawValue,
}

impl Failure {
    pub fn of(invocation: &Invocation<'_>, finished: &Finished) -> Failure {
        let messages = finished.stdout.lines().filter_map(|line| serde_json::from_str::<Message>(line).ok());
        let mut errors: Vec<_> =
            messages.map(|message| message.diagnostic).filter(|found| found.severity == "error").collect();
        if errors.is_empty() {
            let text = from_the_error(&without_snippets(&console::strip_ansi_codes(&finished.stderr)));
            let summary = if text.is_empty() { format!("it ended with {}", finished.status) } else { text };
            errors.push(Diagnostic { summary, ..Diagnostic::default() });
        }
        let dump = finished.stdout.lines().find_map(|line| serde_json::from_str::<StateDump<'_>>(line).ok());
        Failure {
            command: invocation.describe(),
            errors,
            printed_state: dump.map(|dump| dump.state.get().into()),
        }
    }

    /// For objects that a plan could not read, though the engine reported no error. Each comes with why.
    pub fn to_read(command: String, objects: Vec<(&Address, String)>) -> Failure {
        let error = |(address, detail): (&Address, String)| Diagnostic {
            summary: "Cannot read the object".to_owned(),
            address: address.to_string(),
            detail,
            ..Diagnostic::default()
        };
        Failure { command, errors: objects.into_iter().map(error).collect(), printed_state: None }
    }

    pub fn needs_init(&self) -> bool {
        let hints = [
            " init\"",
            "terraform init",
            "tofu init",
            "Required plugins are not installed",
            "no package for",
            "cached package for",
            "newer provider version",
        ];
        self.errors
            .iter()
            .any(|error| hints.iter().any(|hint| error.summary.contains(hint) || error.detail.contains(hint)))
    }

    /// The engine refused before it changed anything: the lock was taken, or the state had moved on.
    pub fn lost_to_a_deploy(&self) -> bool {
        let causes = ["Error acquiring the state lock", "Saved plan is stale"];
        self.errors.iter().any(|error| causes.iter().any(|cause| error.summary.contains(cause)))
    }

    /// The engine could not take the lock, and names nobody who holds it.
    pub fn could_not_reach_the_lock(&self) -> bool {
        self.errors.iter().any(|error| {
            let text = format!("{} {}", error.summary, error.detail);
            text.contains("Error acquiring the state lock") && !text.contains("Lock Info:")
        })
    }

    /// The plan is sound as far as it goes: the code asks for something that it also forbids.
    pub fn is_only_prevent_destroy(&self) -> bool {
        self.errors.iter().all(|error| error.detail.contains("prevent_destroy"))
    }

    /// OpenTofu 1.11 before 1.11.6 fails so whenever such a plan opens an ephemeral resource.
    pub fn is_invalid_refresh_only_plan(&self) -> bool {
        self.errors.iter().all(|error| error.summary == "Invalid refresh-only plan")
    }

    /// False only if each error is a provider's own answer, or if the engine was killed.
    pub fn may_be_about_plugins(&self) -> bool {
        let hints = ["schema", "plugin", "rpc error", "resource type", "not support"];
        self.errors.iter().any(|error| {
            let text = format!("{} {}", error.summary, error.detail).to_lowercase();
            let is_unplaced = error.address.is_empty() && !text.starts_with("it ended with signal");
            is_unplaced || hints.iter().any(|hint| text.contains(hint))
        })
    }

    /// The targets without which the engine will not plan while a `moved` block is pending.
    pub fn missing_move_targets(&self) -> Vec<String> {
        let about_moves = self.errors.iter().filter(|error| error.summary.contains("excluded by targeting"));
        let quoted = about_moves
            .flat_map(|error| error.detail.lines())
            .filter_map(|line| line.trim().strip_prefix("-target="));
        quoted.filter_map(crate::graph::quoted::read_quoted).map(|(target, _)| target).collect()
    }

    /// The same failure with only the errors that `keep` picks.
    pub fn narrowed(&self, keep: impl Fn(&Diagnostic) -> bool) -> Option<Failure> {
        let errors: Vec<_> = self.errors.iter().filter(|error| keep(error)).cloned().collect();
        (!errors.is_empty()).then(|| Failure { command: self.command.clone(), errors, printed_state: None })
    }
}

impl Diagnostic {
    pub fn resource(&self) -> Option<Address> {
        self.address.parse().ok()
    }

    /// The file that it points at, relative to the root, and the line there.
    pub fn place(&self) -> Option<(&str, u64)> {
        self.range.as_ref().map(|range| (range.filename.as_str(), range.start.line))
    }

    pub fn text(&self) -> String {
        format!("{}: {}", self.summary, self.detail)
    }

    pub fn is_about_a_provider(&self) -> bool {
        self.address.contains("provider[")
    }

    /// The engine says this beside a provider's own error, and often before it.
    fn is_a_consequence(&self) -> bool {
        ["Invalid provider configuration", "Plugin did not respond", "Request cancelled"]
            .contains(&&*self.summary)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut errors: Vec<&Diagnostic> = self.errors.iter().collect();
        errors.sort_by_key(|error| error.is_a_consequence());
        for (position, error) in errors.iter().take(SHOWN).enumerate() {
            write!(out, "{}{}", if position == 0 { "" } else { "; " }, error.summary)?;
            let mut places = Vec::new();
            if let Some(range) = &error.range {
                places.push(format!("{}:{}", range.filename, range.start.line));
            }
            if let Some(resource) = error.resource() {
                places.push(resource.to_string());
            }
            if !places.is_empty() {
                write!(out, " ({})", places.join(", "))?;
            }
            if !error.detail.is_empty() {
                write!(out, ": {}", error.detail.trim())?;
            }
        }
        if errors.len() > SHOWN {
            write!(out, "; and {} more", errors.len() - SHOWN)?;
        }
        write!(out, " (`{}` failed)", self.command)
    }
}

/// Puts the first error before the warnings and log lines that were printed ahead of it.
fn from_the_error(lines: &[&str]) -> String {
    let lines = without_preamble(lines);
    let first = lines.iter().position(|line| line.starts_with("Error: ")).unwrap_or(0);
    let text = [&lines[first..], &lines[..first]].concat().join(" ");
    text.strip_prefix("Error: ").unwrap_or(&text).to_owned()
}

/// `init` announces the code's errors with two sentences, which Terraform prints as an error of their own.
fn without_preamble<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let start = lines.iter().position(|line| line.contains("encountered problems during initiali"));
    let end = lines.iter().position(|line| line.ends_with("need to be installed."));
    match start.zip(end) {
        Some((start, end)) if start <= end && end + 1 < lines.len() => {
            [&lines[..start], &lines[end + 1..]].concat()
        }
        _ => lines.to_vec(),
    }
}

/// Drops the quoted source lines (`  12: token = "…"`) and the values drawn under them.
fn without_snippets(text: &str) -> Vec<&str> {
    let is_snippet = |line: &&str| {
        let is_numbered = line.split_once(':').is_some_and(|(number, _)| number.parse::<u64>().is_ok());
        is_numbered || line.starts_with(['├', '│'])
    };
    let lines = text.lines().map(|line| line.strip_prefix(['│', '╷', '╵']).unwrap_or(line).trim());
    lines.filter(|line| !line.is_empty() && !is_snippet(line)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn source_lines_and_values_are_not_repeated() {
        let printed = "╷\n│ Error: Bad\n│ \n│   on main.tf line 3:\n│    3:   pin = \"1234\"\n│     ├──\n│     │ var.a is \"5678\"\n│ Why.\n╵\n";
        assert_eq!(without_snippets(printed), ["Error: Bad", "on main.tf line 3:", "Why."]);
    }

    #[test]
    fn a_failure_leads_with_its_cause() {
        let error = |summary: &str| Diagnostic { summary: summary.into(), ..Diagnostic::default() };
        let errors =
            vec![error("Invalid provider configuration"), error("No valid credential sources found")];
        assert_eq!(
            Failure { command: "tofu plan".into(), errors, printed_state: None }.to_string(),
            "No valid credential sources found; Invalid provider configuration (`tofu plan` failed)"
        );
        assert_eq!(
            from_the_error(&["Warning: Old", "Error: Denied", "Log in."]),
            "Denied Log in. Warning: Old"
        );
        let printed = [
            "Error: Terraform encountered problems during initialisation, including problems",
            "Terraform can determine which modules and providers need to be installed.",
            "Error: Invalid expression",
        ];
        assert_eq!(from_the_error(&printed), "Invalid expression");
    }
}

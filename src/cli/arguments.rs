//! The commands, and the options that all of them take.

use std::path::PathBuf;

use clap::builder::FalseyValueParser;
use clap::{Args, Parser, Subcommand, ValueEnum};

use super::{
    answers, check, deploy, findings, gate, graph, hold, init, mute, reference, rules, run, scan, state,
    status, unmanaged,
};

/// Finds infrastructure that was changed outside Terraform or OpenTofu
#[derive(Parser)]
#[command(name = "driftd", version)]
#[command(after_help = "\
Examples:
  driftd scan infra/prod           # look at one root, with no configuration
  driftd run --config driftd.toml  # watch, alert and revert on a schedule
  driftd revert 3fa2c1             # put one finding back")]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten, next_help_heading = "Options of every command")]
    pub common: Common,
}

#[derive(Args)]
pub struct Common {
    /// The configuration
    #[arg(long, global = true, value_name = "FILE", env = "DRIFTD_CONFIG")]
    pub config: Option<PathBuf>,
    /// Where driftd keeps its database [default: $XDG_STATE_HOME/driftd]
    #[arg(long, global = true, value_name = "DIR", env = "DRIFTD_DATA_DIR")]
    pub data_dir: Option<PathBuf>,
    /// How to print the result
    #[arg(long, global = true, value_enum, ignore_case = true, default_value_t)]
    pub format: Format,
    /// How to write logs, on stderr
    #[arg(long, global = true, value_enum, ignore_case = true, default_value_t, env = "DRIFTD_LOG_FORMAT")]
    pub log_format: LogFormat,
    /// tofu, terraform or a path [default: the engine that wrote the state]
    #[arg(long, global = true)]
    pub engine: Option<String>,
    /// Let the engine start its own providers for every plan
    #[arg(long, global = true, env = "DRIFTD_NO_FAST_PATH", value_parser = FalseyValueParser::new())]
    pub no_fast_path: bool,
    /// Only this stack
    #[arg(long, global = true, value_name = "NAME")]
    pub stack: Option<String>,
    /// Ask the daemon there: for findings, unmanaged, status, hold, mute, gate, revert, reject, accept, and adopt --patch or --pr; plan and apply ask its gate
    #[arg(long, global = true, value_name = "URL", env = "DRIFTD_SERVER", hide_env_values = true)]
    pub server: Option<String>,
    /// A file with the token for --server [default: $DRIFTD_TOKEN]
    #[arg(long, global = true, value_name = "FILE")]
    pub token_file: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    /// Only for `scan`, `findings` and `gate`
    #[value(alias = "md")]
    Markdown,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

#[derive(Subcommand)]
pub enum Command {
    Scan(scan::Scan),
    Run(run::Run),
    Status(status::Status),
    Init(init::Init),
    Check(check::Check),
    Findings(findings::Findings),
    Unmanaged(unmanaged::Unmanaged),
    Revert(answers::Revert),
    Reject(answers::Reject),
    Accept(answers::Accept),
    Adopt(answers::Adopt),
    Hold(hold::Hold),
    Mute(mute::Mute),
    Gate(gate::Gate),
    Graph(graph::Graph),
    Rules(rules::Rules),
    Plan(deploy::Plan),
    Apply(deploy::Apply),
    #[command(subcommand)]
    State(state::State),
    Schema(reference::Schema),
    Completions(reference::Completions),
    Man(reference::Man),
}

impl Command {
    pub fn prints_markdown(&self) -> bool {
        matches!(self, Command::Scan(_) | Command::Findings(_) | Command::Gate(_))
    }

    pub fn works_remotely(&self) -> bool {
        use Command::{
            Accept, Adopt, Apply, Findings, Gate, Hold, Mute, Plan, Reject, Revert, Status, Unmanaged,
        };
        matches!(
            self,
            Findings(_)
                | Unmanaged(_)
                | Status(_)
                | Hold(_)
                | Mute(_)
                | Gate(_)
                | Revert(_)
                | Reject(_)
                | Accept(_)
                | Adopt(_)
                | Plan(_)
                | Apply(_)
        )
    }
}

#[cfg(test)]
mod tests {
    use clap::{ArgMatches, CommandFactory};

    use super::*;

    /// Each with the words that lead to it, after `driftd`.
    fn all_commands() -> Vec<(Vec<String>, clap::Command)> {
        let (mut all, mut pending) = (Vec::new(), vec![(Vec::new(), Arguments::command())]);
        while let Some((path, command)) = pending.pop() {
            for child in command.get_subcommands() {
                pending.push(([path.clone(), vec![child.get_name().to_owned()]].concat(), child.clone()));
            }
            all.push((path, command));
        }
        all
    }

    fn command_run_by(example: &str) -> Vec<String> {
        let words = shlex::split(example).unwrap();
        assert_eq!(words[0], "driftd", "{example}");
        let own = words.iter().take_while(|word| !matches!(word.as_str(), "|" | "<" | ">"));
        let matches = Arguments::command()
            .try_get_matches_from(own)
            .unwrap_or_else(|error| panic!("{example}: {error}"));
        let steps = std::iter::successors(matches.subcommand(), |(_, inner)| ArgMatches::subcommand(inner));
        steps.map(|(name, _)| name.to_owned()).collect()
    }

    #[test]
    fn each_commands_help_ends_with_examples_of_it_that_parse() {
        for (path, command) in all_commands() {
            let ending = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let examples: Vec<&str> =
                ending.strip_prefix("Examples:\n").unwrap_or_default().lines().collect();
            assert!((1..=3).contains(&examples.len()), "give {path:?} one to three examples");
            for example in examples {
                assert!(command_run_by(example).starts_with(&path), "{example} is no example of {path:?}");
            }
        }
    }

    #[test]
    fn each_argument_is_explained() {
        for (path, command) in all_commands() {
            for argument in command.get_arguments() {
                assert!(argument.get_help().is_some(), "explain {} of {path:?}", argument.get_id());
            }
        }
    }
}

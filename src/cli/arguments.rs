//! The commands, and the options that all of them take.

use std::path::PathBuf;

use clap::builder::FalseyValueParser;
use clap::{Args, Parser, Subcommand, ValueEnum};

use super::{
    answers, check, deploy, findings, gate, graph, hold, init, reference, rules, run, scan, state, status,
};

const EXAMPLES: &str = "\
Examples:
  driftd scan infra/prod                 look at one root, with no configuration
  driftd run --config driftd.toml        watch, alert and revert on a schedule
  driftd revert 3fa2c1                   put one finding back";

/// Finds infrastructure that was changed outside Terraform or OpenTofu
#[derive(Parser)]
#[command(name = "driftd", version, after_help = EXAMPLES)]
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
    /// Ask the daemon there: for findings, status, hold, gate, revert, accept and adopt --patch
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
    /// Only for `scan` and `findings`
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
    Revert(answers::Revert),
    Accept(answers::Accept),
    Adopt(answers::Adopt),
    Hold(hold::Hold),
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
    pub fn works_remotely(&self) -> bool {
        use Command::{Accept, Adopt, Findings, Gate, Hold, Revert, Status};
        matches!(self, Findings(_) | Status(_) | Hold(_) | Gate(_) | Revert(_) | Accept(_) | Adopt(_))
    }
}

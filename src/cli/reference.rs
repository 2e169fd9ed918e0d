//! `driftd schema`, `driftd completions` and `driftd man`: the program's descriptions of itself.

use std::path::PathBuf;

use anyhow::Context;
use clap::{CommandFactory, ValueEnum};
use clap_complete::Shell;
use schemars::generate::SchemaSettings;

use super::arguments::Arguments;
use super::setup::Setup;
use super::unmanaged::UnmanagedReport;
use crate::drift::model::report::{OpenFindings, Report};

/// Print the JSON Schema of what `scan`, `findings` or `unmanaged` prints
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  driftd schema > report.schema.json
  driftd schema findings")]
pub struct Schema {
    /// Which output to describe
    #[arg(value_enum, ignore_case = true, default_value_t)]
    document: Document,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Document {
    /// What `scan` prints, and each file of a scan in the report folder
    #[default]
    Report,
    /// What `findings` prints
    Findings,
    /// What `unmanaged` prints
    Unmanaged,
}

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  driftd completions bash > ~/.local/share/bash-completion/completions/driftd
  driftd completions zsh > ~/.zfunc/_driftd
  driftd completions fish > ~/.config/fish/completions/driftd.fish")]
pub struct Completions {
    /// The shell that will load it
    #[arg(value_enum, ignore_case = true)]
    shell: Shell,
}

/// Print the manual page, or write one for each command
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  driftd man | man -l -
  driftd man --dir ~/.local/share/man/man1")]
pub struct Man {
    /// Write driftd.1, driftd-scan.1 and the rest into this folder
    #[arg(long)]
    dir: Option<PathBuf>,
}

impl Schema {
    pub fn run(self, setup: &Setup) -> anyhow::Result<u8> {
        // As written, not as read: a field that may be null is still always there.
        let generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
        let schema = match self.document {
            Document::Report => generator.into_root_schema_for::<Report>(),
            Document::Findings => generator.into_root_schema_for::<OpenFindings>(),
            Document::Unmanaged => generator.into_root_schema_for::<UnmanagedReport<'_>>(),
        };
        setup.print_text(&(serde_json::to_string_pretty(&schema)? + "\n"))?;
        Ok(0)
    }
}

impl Completions {
    pub fn run(self, setup: &Setup) -> anyhow::Result<u8> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "driftd", &mut script);
        setup.print_text(&String::from_utf8(script)?)?;
        Ok(0)
    }
}

impl Man {
    pub fn run(self, setup: &Setup) -> anyhow::Result<u8> {
        let command = Arguments::command().disable_help_subcommand(true);
        if let Some(dir) = self.dir {
            (std::fs::create_dir_all(&dir).and_then(|()| clap_mangen::generate_to(command, &dir)))
                .with_context(|| format!("cannot write the manual into {}", dir.display()))?;
        } else {
            let mut page = Vec::new();
            clap_mangen::Man::new(command).render(&mut page)?;
            setup.print_text(&String::from_utf8(page)?)?;
        }
        Ok(0)
    }
}

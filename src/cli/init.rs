//! `driftd init`.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail};
use serde_json::json;

use super::setup::{Setup, USUAL_FILE};
use crate::ops::init::draft;
use crate::text::count;

/// Write a first configuration from a repository's files
///
/// It goes to --config, or else to driftd.toml in this folder.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  driftd init                # from the roots under this folder
  driftd init infra --print  # see it first")]
pub struct Init {
    /// The repository, or any folder with roots under it
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
    /// Print the configuration, and write nothing
    #[arg(long, conflicts_with = "force")]
    print: bool,
}

impl Init {
    pub async fn run(self, setup: &Setup) -> anyhow::Result<u8> {
        let file = setup.options.config.as_deref().unwrap_or(Path::new(USUAL_FILE));
        let absolute = std::path::absolute(file)?;
        let draft = draft(&self.dir, absolute.parent().unwrap_or(&absolute)).await?;
        if self.print {
            draft.notes.iter().for_each(|note| tracing::warn!("{note}"));
            return setup.print_text(&draft.text).map(|()| 0);
        }
        let created = if self.force { File::create(file) } else { File::create_new(file) };
        if created.as_ref().is_err_and(|error| error.kind() == ErrorKind::AlreadyExists) {
            bail!("{} exists; pass --force to replace it, or --print to see the new one", file.display());
        }
        let written = created.and_then(|mut created| created.write_all(draft.text.as_bytes()));
        written.with_context(|| format!("cannot write {}", file.display()))?;

        setup.print(
            &json!({ "file": file.to_string_lossy(), "roots": draft.roots, "notes": draft.notes }),
            || {
                let roots: String = draft.roots.iter().map(|root| format!("  {root}\n")).collect();
                let notes: String = draft.notes.iter().map(|note| format!("note: {note}\n")).collect();
                let name = file.to_string_lossy();
                format!(
                    "Wrote {name}, having found {}:\n{roots}{notes}Next: driftd check --config {}\n",
                    count(draft.roots.len(), "root"),
                    shlex::try_quote(&name).unwrap_or_default()
                )
            },
        )?;
        Ok(0)
    }
}

//! `driftd mute`.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;

use anyhow::{Context as _, bail, ensure};
use serde_json::json;

use super::setup::{Setup, USUAL_FILE, parse_config};
use crate::drift::model::finding::{Finding, Kind};
use crate::drift::rules::mute::{rules_for, still_rated_by};
use crate::engine::read_text;

/// Print the narrowest rule that silences a finding, or add it to the configuration
///
/// The rule names the finding's stack, its resource instance, and just the paths or the elements that
/// differ. The next scan then has the finding as `ignored`.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  driftd mute 3fa2c1  # prints the rule
  driftd mute 3fa2c1 --write --config driftd.toml --reason 'the billing job sets it'")]
pub struct Mute {
    /// The finding's ID, or enough of its start
    id: String,
    /// Add the rule to the end of the file that --config names
    #[arg(long)]
    write: bool,
    /// Why, for whoever reads the rule or the ignored finding
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl Mute {
    pub async fn run(self, setup: &Setup) -> anyhow::Result<u8> {
        let file = setup.options.config.as_deref();
        ensure!(file.is_some() || !self.write, "there is no file to write the rule to; pass --config");
        let finding = self.finding(setup).await?;
        let rule = rules_for(&finding, self.reason.as_deref())?;

        let path = file.unwrap_or(Path::new(USUAL_FILE));
        let text = file.map(read_text).transpose()?.unwrap_or_default();
        let rules_in = |text: String| parse_config(text, path).map(|config| config.rules);
        if still_rated_by(&rules_in(text.clone())?, &finding).is_none() {
            bail!("the rules silence this finding already; the next scan will have it as ignored");
        }
        let addition = addition_to(&text, &rule);
        let rules =
            rules_in(text + &addition).context("the configuration would not load with this rule added")?;
        if let Some(winner) = still_rated_by(&rules, &finding) {
            bail!(
                "the rule {winner} is more exact than any that could silence this finding; change that one"
            );
        }

        let written = file.filter(|_| self.write);
        if let Some(file) = written {
            append(file, &addition).with_context(|| format!("cannot add the rule to {}", file.display()))?;
        }
        if finding.kind == Kind::Conflict {
            tracing::warn!(
                "the code changes this too, and the gate will let a deploy overwrite the real value"
            );
        }
        setup.print(
            &json!({ "finding": finding.id, "rule": rule, "written_to": written }),
            || match written {
                Some(file) => {
                    format!("{rule}\nAdded to {}. A running daemon needs a reload.\n", file.display())
                }
                None => rule.clone(),
            },
        )?;
        Ok(0)
    }

    async fn finding(&self, setup: &Setup) -> anyhow::Result<Finding> {
        let Some(remote) = setup.remote()? else {
            return Ok(setup.context().await?.open_finding(&self.id).await?.finding);
        };
        let (mut open, prefix) = (remote.findings(Default::default()).await?, self.id.trim().to_lowercase());
        open.retain(|finding| !prefix.is_empty() && finding.id.starts_with(&prefix));
        ensure!(open.len() < 2, "{prefix:?} could be any of several findings; give more of the ID");
        open.pop()
            .with_context(|| format!("no open finding has the ID {prefix:?}; `driftd findings` lists them"))
    }
}

/// After an empty line, and with the file's own line endings.
fn addition_to(text: &str, rule: &str) -> String {
    let gap = if text.is_empty() || text.ends_with('\n') { "\n" } else { "\n\n" };
    let addition = format!("{gap}{rule}");
    if text.contains("\r\n") { addition.replace('\n', "\r\n") } else { addition }
}

/// In place, so that the file keeps its owner, its permissions and any link to it.
fn append(path: &Path, addition: &str) -> anyhow::Result<()> {
    let bytes = std::fs::read(path)?;
    ensure!(str::from_utf8(&bytes).is_ok(), "it is not saved as UTF-8; save it so, or add the rule by hand");
    let mut file = OpenOptions::new().append(true).open(path)?;
    if let Err(error) = file.write_all(addition.as_bytes()).and_then(|()| file.sync_all()) {
        // Half a rule would not load.
        file.set_len(bytes.len() as u64)?;
        return Err(error.into());
    }
    Ok(())
}

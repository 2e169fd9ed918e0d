//! `driftd state`.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};
use serde_json::json;

use super::setup::{Setup, deliver_alerts};
use crate::drift::alert::shorten;
use crate::engine::read_text;
use crate::graph::address::Address;
use crate::graph::hosted::protocol::listed;
use crate::graph::hosted::{Document, output_row};
use crate::ops::context::Context;
use crate::ops::hosted::Host;
use crate::ops::hosted::rescue::Side;
use crate::store::log::LoggedEntry;

/// Work with a state and its history
#[derive(clap::Subcommand)]
pub enum State {
    /// Show what happened to a stack or a hosted state, and who did it
    Log {
        #[arg(id = "name", value_name = "STACK")]
        stack: String,
        /// Only the writes that changed this resource of a hosted state, or this output.NAME
        #[arg(long, visible_alias = "address", value_name = "ADDRESS")]
        resource: Option<Address>,
        /// How many of the newest entries
        #[arg(long, default_value_t = 200)]
        limit: u32,
    },
    /// Bring a state file into a hosted state
    Import {
        name: String,
        /// [default: standard input]
        file: Option<PathBuf>,
        /// Replace a state that the file does not continue
        #[arg(long)]
        force: bool,
    },
    /// Print a hosted state, secrets included
    Export {
        name: String,
        /// As it was at this version; `state log` lists them [default: the newest]
        #[arg(long)]
        version: Option<i64>,
        /// An upload that was kept, in place of the state
        #[arg(long, value_name = "ID", conflicts_with = "version")]
        upload: Option<i64>,
    },
    /// List the uploads that could not be merged into a hosted state, or merge one
    Recover(Recover),
    /// List a hosted state's locks, or release one by force
    Unlock {
        name: String,
        /// The lock of a run whose engine has ended
        id: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct Recover {
    name: String,
    /// A kept upload
    id: Option<i64>,
    /// A state that an engine could not upload, such as errored.tfstate
    #[arg(long, conflicts_with = "id")]
    file: Option<PathBuf>,
    /// The lock that this engine held, which is then released
    #[arg(long, value_name = "ID", requires = "file")]
    lock: Option<String>,
    /// Whose value to keep where both have changed a resource
    #[arg(long, value_parser = ["upload", "state"])]
    prefer: Option<String>,
    /// Drop the upload, and leave the state as it is
    #[arg(long, requires = "id", conflicts_with = "prefer")]
    discard: bool,
}

impl State {
    pub async fn run(self, setup: &Setup) -> anyhow::Result<u8> {
        let context = setup.context().await?;
        match self {
            State::Log { stack, resource: None, limit } => log(setup, &context, &stack, limit).await?,
            State::Log { stack, resource: Some(address), limit } => {
                let row = address.to_string();
                let row = row.strip_prefix("output.").map_or(row.clone(), output_row);
                let changes = Host::open(&context, &stack)?.changes_to(&row, limit.into()).await?;
                setup.print(&json!({ "transactions": changes }), || {
                    let lines = changes.iter().map(|found| {
                        let LoggedEntry { at, actor, detail, .. } = &found.entry;
                        let [who, operation] =
                            ["who", "operation"].map(|name| detail[name].as_str().unwrap_or_default());
                        let (at, version) = (at.format("%Y-%m-%d %H:%M:%S"), &detail["version"]);
                        format!(
                            "{at}  version {version}  {:<7}  {}  {actor}  {who}  {operation}\n",
                            found.change, found.address
                        )
                    });
                    lines.collect()
                })?;
            }
            State::Import { name, file, force } => {
                let host = Host::open(&context, &name)?;
                let document = read_document(file.as_deref())?;
                let count = document.instances().count();
                let version = host.import(document, force).await?;
                setup.print(&json!({ "state": name, "version": version, "resources": count }), || {
                    format!("Version {version} of {name} has the file's {count} resources.\n")
                })?;
            }
            State::Export { name, version, upload } => {
                let host = Host::open(&context, &name)?;
                let text = match upload {
                    Some(id) => host.kept_text(id).await?,
                    None => host.read(version).await?.with_context(|| format!("{name} has no state yet"))?,
                };
                setup.print_text(&(text + "\n"))?;
            }
            State::Recover(command) => command.run(setup, &context).await?,
            State::Unlock { name, id: None } => {
                let holders = Host::open(&context, &name)?.status(None).await?.holders;
                setup.print(&json!({ "locks": holders }), || match holders.is_empty() {
                    true => format!("{name} is not locked.\n"),
                    false => holders.iter().map(|holder| format!("{holder}\n")).collect(),
                })?;
            }
            State::Unlock { name, id: Some(id) } => {
                Host::open(&context, &name)?.force_unlock(&id).await?;
                setup.print(&json!({ "released": id }), || format!("Released {id}.\n"))?;
                deliver_alerts(&context, &context.channels()?).await?;
            }
        }
        Ok(0)
    }
}

impl Recover {
    async fn run(self, setup: &Setup, context: &Context) -> anyhow::Result<()> {
        let host = Host::open(context, &self.name)?;
        let id = match &self.file {
            Some(file) => {
                Some(host.keep_file(Document::parse_errored(&read_text(file)?)?, self.lock.as_deref()).await?)
            }
            None => self.id,
        };
        let Some(id) = id else {
            let kept = host.kept_uploads().await?;
            return setup.print(&json!({ "uploads": kept }), || {
                let lines = kept.iter().map(|upload| {
                    let at = upload.kept_at.format("%Y-%m-%d %H:%M:%S");
                    format!("{}  {at}  {}  {}\n", upload.id, upload.actor, upload.reason)
                });
                if kept.is_empty() {
                    format!("{} has no kept uploads.\n", self.name)
                } else {
                    lines.collect()
                }
            });
        };
        if self.discard {
            host.discard(id).await?;
            return setup.print(&json!({ "discarded": id }), || format!("Discarded upload {id}.\n"));
        }
        let preferred = self.prefer.map(|side| if side == "upload" { Side::Upload } else { Side::State });
        let rows = host.recover(id, preferred).await?;
        setup.print(&json!({ "recovered": id, "rows": rows }), || match rows.is_empty() {
            true => format!("Upload {id} leaves the state as it is.\n"),
            false => format!("Merged upload {id}: {}.\n", listed(&rows)),
        })
    }
}

/// A stack and a hosted state of one name share a log.
async fn log(setup: &Setup, context: &Context, name: &str, limit: u32) -> anyhow::Result<()> {
    let mut entries = context.store.history(name, None, limit.into()).await?;
    if context.config.hosted_states.iter().any(|state| state.name == name) {
        entries.extend(context.store.history(&Host::graph_of(name), None, limit.into()).await?);
        entries.sort_by_key(|entry| entry.id);
        entries.drain(..entries.len().saturating_sub(limit as usize));
    } else {
        context.only_stack(Some(name)).await?;
    }
    let line = |entry: &LoggedEntry| {
        let at = entry.at.format("%Y-%m-%d %H:%M:%S");
        format!("{at}  {:<14}  {}  {}\n", entry.kind, entry.actor, shorten(&entry.detail.to_string(), 600))
    };
    setup.print(&json!({ "transactions": entries }), || entries.iter().map(line).collect())
}

fn read_document(file: Option<&Path>) -> anyhow::Result<Document> {
    let Some(file) = file.filter(|file| *file != Path::new("-")) else {
        ensure!(!std::io::IsTerminal::is_terminal(&std::io::stdin()), "name the state file, or pipe it in");
        let text = std::io::read_to_string(std::io::stdin()).context("cannot read standard input")?;
        return Ok(Document::parse(&text)?);
    };
    Document::parse(&read_text(file)?).with_context(|| file.display().to_string())
}

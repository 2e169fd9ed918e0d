//! `driftd state`.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};
use serde_json::json;

use super::setup::{Setup, announce};
use super::summary;
use crate::engine::read_text;
use crate::graph::address::Address;
use crate::hosted::model::protocol::listed_rows;
use crate::hosted::model::{Document, output_row};
use crate::hosted::service::Host;
use crate::hosted::service::kept_uploads::Side;
use crate::hosted::store::history::RowChange;
use crate::ops::context::Context;
use crate::store::log::LoggedEntry;
use crate::store::rescued::RescuedState;
use crate::text::{count, shorten};

const TIME: &str = "%Y-%m-%d %H:%M:%S";
const LONGEST_DETAIL: usize = 600;

/// Work with a state and its history
#[derive(clap::Subcommand)]
#[command(after_help = "\
Examples:
  driftd state log prod --config driftd.toml
  driftd state export prod --config driftd.toml > prod.tfstate")]
pub enum State {
    /// Show what happened to a stack or a hosted state, and who did it
    #[command(after_help = "\
Examples:
  driftd state log prod --config driftd.toml
  driftd state log prod --resource aws_instance.web --config driftd.toml")]
    Log {
        /// A stack, or a hosted state
        #[arg(id = "name", value_name = "STACK")]
        stack: String,
        /// Only the writes that changed this resource of a hosted state, or this output.NAME
        #[arg(long, value_name = "ADDRESS")]
        resource: Option<Address>,
        /// Only what a person with this text in their name did, and the drift that they may have made
        #[arg(long, value_name = "NAME", conflicts_with = "resource")]
        who: Option<String>,
        /// How many of the newest entries
        #[arg(long, default_value_t = 200)]
        limit: u32,
    },
    /// Bring a state file into a hosted state
    #[command(after_help = "\
Examples:
  driftd state import prod terraform.tfstate --config driftd.toml
  driftd state import prod --force --config driftd.toml < older.tfstate")]
    Import {
        /// A hosted state, as the configuration names it
        name: String,
        /// The state file [default: standard input]
        file: Option<PathBuf>,
        /// Replace a state that the file does not continue
        #[arg(long)]
        force: bool,
    },
    /// Print a hosted state, secrets included
    #[command(after_help = "\
Examples:
  driftd state export prod --config driftd.toml > prod.tfstate
  driftd state export prod --version 12 --config driftd.toml > older.tfstate")]
    Export {
        /// A hosted state, as the configuration names it
        name: String,
        /// As it was at this version; `state log` lists them [default: the newest]
        #[arg(long)]
        version: Option<i64>,
        /// An upload that was kept, in place of the state
        #[arg(long, value_name = "ID", conflicts_with = "version")]
        upload: Option<i64>,
    },
    /// List the uploads that could not be merged into a hosted state, or merge one
    #[command(after_help = "\
Examples:
  driftd state recover prod --config driftd.toml  # list the kept uploads
  driftd state recover prod 1 --prefer upload --config driftd.toml
  driftd state recover prod --file errored.tfstate --config driftd.toml")]
    Recover(Recover),
    /// List the states that an engine could not store after an apply, or print one, secrets included
    #[command(after_help = "\
Examples:
  driftd state rescued --config driftd.toml  # list them, with their IDs
  driftd state rescued 1 --config driftd.toml > rescued.tfstate
  driftd state rescued 1 --discard --config driftd.toml")]
    Rescued {
        /// The one to print
        id: Option<i64>,
        /// Drop it, once it is stored or not wanted, so that its stack can be applied again
        #[arg(long, requires = "id")]
        discard: bool,
    },
    /// List a hosted state's locks, or release one by force
    #[command(after_help = "\
Examples:
  driftd state unlock prod --config driftd.toml  # list the locks, with their IDs
  driftd state unlock prod 7c9e6679-7425-40de-944b-e07fc1f90ae7 --config driftd.toml")]
    Unlock {
        /// A hosted state, as the configuration names it
        name: String,
        /// The lock of a run whose engine has ended
        id: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct Recover {
    /// A hosted state, as the configuration names it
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
            State::Log { stack, resource: None, who, limit } => {
                log(setup, &context, &stack, who.as_deref().unwrap_or_default().trim(), limit).await?
            }
            State::Log { stack, resource: Some(address), limit, .. } => {
                log_of_row(setup, &context, &stack, &address, limit).await?;
            }
            State::Import { name, file, force } => {
                let host = Host::open(&context, &name)?;
                let document = read_document(file.as_deref())?;
                let resources = document.instances().count();
                let version = host.import(document, force).await?;
                setup.print(&json!({ "state": name, "version": version, "resources": resources }), || {
                    format!("Version {version} of {name} has the file's {}.\n", count(resources, "resource"))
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
            State::Rescued { id, discard } => rescued(setup, &context, id, discard).await?,
            State::Unlock { name, id: None } => {
                let holders = Host::open(&context, &name)?.status(None).await?.holders;
                let text = || {
                    summary::list(holders.iter().map(ToString::to_string), &format!("{name} is not locked."))
                };
                setup.print(&json!({ "locks": holders }), text)?;
            }
            State::Unlock { name, id: Some(id) } => {
                Host::open(&context, &name)?.force_unlock(&id).await?;
                setup.print(&json!({ "released": id }), || format!("Released {id}.\n"))?;
                announce(&context).await;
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
                let rows = kept.iter().map(|upload| {
                    format!(
                        "{}  {}  {}  {}",
                        upload.id,
                        upload.kept_at.format(TIME),
                        upload.actor,
                        upload.reason
                    )
                });
                summary::list(rows, &format!("{} has no kept uploads.", self.name))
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
            false => format!("Merged upload {id}: {}.\n", listed_rows(&rows)),
        })
    }
}

async fn rescued(setup: &Setup, context: &Context, id: Option<i64>, discard: bool) -> anyhow::Result<()> {
    context.send_rescued_states().await?;
    match id {
        Some(id) if discard => {
            context.discard_rescued_state(id).await?;
            setup.print(&json!({ "discarded": id }), || format!("Discarded rescued state {id}.\n"))?;
        }
        Some(id) => setup.print_text(&context.rescued_text(id).await?)?,
        None => {
            let mut all = context.store.rescued_states().await?;
            all.retain(|one| setup.options.stack.as_ref().is_none_or(|stack| one.stack == *stack));
            let row = |one: &RescuedState| {
                format!("{}  {}  {}  {}", one.id, one.kept_at.format(TIME), one.stack, one.origin.host)
            };
            let text = || summary::list(all.iter().map(row), "No rescued state is kept.");
            setup.print(&json!({ "rescued": all }), text)?;
        }
    }
    announce(context).await;
    Ok(())
}

/// A stack and a hosted state of one name share a log.
async fn log(setup: &Setup, context: &Context, name: &str, who: &str, limit: u32) -> anyhow::Result<()> {
    let oldest_first = async |log: &str| {
        let events = context.store.activity(&context.reach, log, &[], who, None, limit as usize).await;
        events.map(|events| events.into_iter().rev().map(|event| event.entry).collect::<Vec<_>>())
    };
    let mut entries = oldest_first(name).await?;
    if context.config.hosted_states.iter().any(|state| state.name == name) {
        entries.extend(oldest_first(&Host::graph_of(name)).await?);
        entries.sort_by_key(|entry| entry.id);
        entries.drain(..entries.len().saturating_sub(limit as usize));
    } else {
        context.only_stack(Some(name)).await?;
    }
    let row = |entry: &LoggedEntry| {
        let detail = shorten(&entry.detail.to_string(), LONGEST_DETAIL);
        format!("{}  {:<16}  {}  {detail}", entry.at.format(TIME), entry.kind, entry.actor)
    };
    let by = if who.is_empty() { String::new() } else { format!(" by {who}") };
    let text = || summary::list(entries.iter().map(row), &format!("The log has nothing about {name}{by}."));
    setup.print(&json!({ "transactions": entries }), text)
}

async fn log_of_row(
    setup: &Setup,
    context: &Context,
    name: &str,
    address: &Address,
    limit: u32,
) -> anyhow::Result<()> {
    let written = address.to_string();
    let wanted = written.strip_prefix("output.").map_or(written.clone(), output_row);
    let changes = Host::open(context, name)?.changes_to(&wanted, limit.into()).await?;
    let row = |found: &RowChange| {
        let RowChange { address, change, entry: LoggedEntry { at, actor, detail, .. } } = found;
        let [who, operation] = ["who", "operation"].map(|field| detail[field].as_str().unwrap_or_default());
        let (at, version) = (at.format(TIME), &detail["version"]);
        format!("{at}  version {version}  {change:<7}  {address}  {actor}  {who}  {operation}")
    };
    let text =
        || summary::list(changes.iter().map(row), &format!("The log of {name} has no change to {address}."));
    setup.print(&json!({ "transactions": changes }), text)
}

fn read_document(file: Option<&Path>) -> anyhow::Result<Document> {
    let Some(file) = file.filter(|file| *file != Path::new("-")) else {
        ensure!(!std::io::IsTerminal::is_terminal(&std::io::stdin()), "name the state file, or pipe it in");
        let text = std::io::read_to_string(std::io::stdin()).context("cannot read standard input")?;
        return Ok(Document::parse(&text)?);
    };
    Document::parse(&read_text(file)?).with_context(|| file.display().to_string())
}

//! `driftd unmanaged`. Objects are printed a page at a time, since there can be very many.

mod text;

use std::collections::BTreeSet;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::ERROR;
use super::arguments::Format;
use super::remote::Remote;
use super::setup::{Setup, deliver_alerts};
use crate::config::unmanaged::{Region, Scope, TypePattern};
use crate::drift::model::coverage::AccountCoverage;
use crate::drift::model::unmanaged::{Unmanaged as Object, UnmanagedRun};
use crate::ops::context::Context;
use crate::ops::unmanaged::find_unmanaged;
use crate::ops::views::unmanaged::{Showing, UnmanagedQuery};

const FOUND: u8 = 2;

/// List the cloud's objects that no watched stack manages
///
/// Exits 0 for none, 1 for a failure and 2 if there are any. The first run is a baseline. With --config,
/// later ones alert on new objects. With --server, it shows what the daemon last found.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  driftd unmanaged infra  # the accounts and regions of every root under it
  driftd unmanaged --config driftd.toml --region all --format json
  driftd unmanaged infra/prod --type 'aws_iam_*' --show-hidden")]
pub struct Unmanaged {
    /// A root module, or a folder with roots under it [default: the configured stacks, or else this folder]
    dir: Option<PathBuf>,
    /// This region too, or `all`; may be repeated [default: unmanaged.regions]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    region: Vec<Region>,
    /// The account of this provider configuration too, such as aws.audit [default: unmanaged.providers]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    provider: Vec<String>,
    /// Only this resource type, which may have wildcards; may be repeated [default: unmanaged.types]
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',')]
    types: Vec<TypePattern>,
    /// List the hidden objects too, each with its reason
    #[arg(long, alias = "show-noise")]
    show_hidden: bool,
    /// Exit 0 even if there are unmanaged objects
    #[arg(long)]
    exit_zero: bool,
}

/// Where the objects are read from.
enum Source<'a> {
    /// With the keys of the lists that this run made.
    Database(&'a Context, &'a BTreeSet<String>),
    Daemon(&'a Remote),
}

/// The objects that no watched state manages, and how much was checked.
// It only describes what `Unmanaged::print` writes in parts.
#[derive(Serialize, JsonSchema)]
pub(super) struct UnmanagedReport<'a> {
    /// The new ones first, and then the worst.
    unmanaged: Vec<Object>,
    /// Only with `--show-hidden`.
    #[serde(skip_serializing_if = "Option::is_none")]
    hidden: Option<Vec<Object>>,
    #[serde(flatten)]
    summary: Summary<'a>,
}

/// What follows the objects.
#[derive(Serialize, JsonSchema)]
struct Summary<'a> {
    coverage: &'a [AccountCoverage],
    /// The lists that failed or were cut short.
    unchecked: Vec<Unchecked<'a>>,
    #[serde(flatten)]
    run: &'a UnmanagedRun,
}

#[derive(Serialize, JsonSchema)]
struct Unchecked<'a> {
    provider: &'a str,
    account: &'a str,
    region: Option<&'a str>,
    #[serde(rename = "type")]
    resource_type: &'a str,
    because: &'a str,
}

impl Unmanaged {
    pub async fn run(self, setup: &Setup) -> anyhow::Result<u8> {
        if let Some(remote) = setup.remote()? {
            return self.ask_the_daemon(setup, &remote).await;
        }
        let context = setup.context().await?;
        let channels = context.channels()?;
        let stacks = context.stacks_meant(self.dir.as_deref(), setup.options.stack.as_deref()).await?;
        let configured = &context.config.unmanaged.scope;
        let scope = Scope {
            regions: if self.region.is_empty() { &configured.regions } else { &self.region }.clone(),
            providers: if self.provider.is_empty() { &configured.providers } else { &self.provider }.clone(),
            types: if self.types.is_empty() { &configured.types } else { &self.types }.clone(),
        };
        let found = find_unmanaged(&context, &stacks, &scope).await?;
        let (source, coverage) =
            (Source::Database(&context, &found.lists), AccountCoverage::of(&found.coverage));
        let printed = self.print(setup, &source, &Summary::of(&coverage, &found.run)).await;
        deliver_alerts(&context, &channels).await?;
        printed
    }

    async fn ask_the_daemon(&self, setup: &Setup, remote: &Remote) -> anyhow::Result<u8> {
        if self.dir.is_some()
            || !self.region.is_empty()
            || !self.provider.is_empty()
            || !self.types.is_empty()
        {
            anyhow::bail!(
                "the daemon covers what its [unmanaged] says; drop the folder, --region, --provider and --type"
            );
        }
        let coverage = remote.coverage().await?;
        let Some(run) = &coverage.last_run else {
            anyhow::bail!("the daemon has not looked for unmanaged objects yet; set unmanaged.schedule");
        };
        self.print(setup, &Source::Daemon(remote), &Summary::of(&coverage.accounts, run)).await
    }

    /// Gives the exit code.
    async fn print(&self, setup: &Setup, source: &Source<'_>, summary: &Summary<'_>) -> anyhow::Result<u8> {
        let is_json = setup.options.format == Format::Json;
        if is_json {
            setup.print_text("{")?;
        }
        let listed = print_objects(setup, source, false).await?;
        if self.show_hidden {
            print_objects(setup, source, true).await?;
        }
        if is_json {
            setup.print_text(
                &(serde_json::to_string_pretty(summary)?.trim_start_matches('{').to_owned() + "\n"),
            )?;
        } else {
            setup.print_text(&text::of_summary(summary, listed, self.show_hidden))?;
        }
        Ok(match listed {
            _ if !summary.run.problems.is_empty() => ERROR,
            1.. if !self.exit_zero => FOUND,
            _ => 0,
        })
    }
}

/// As a member of the JSON document, or under a heading. Gives their number.
async fn print_objects(setup: &Setup, source: &Source<'_>, hidden: bool) -> anyhow::Result<usize> {
    let is_json = setup.options.format == Format::Json;
    if is_json {
        setup.print_text(&format!("\n  \"{}\": [", if hidden { "hidden" } else { "unmanaged" }))?;
    }
    let mut printed = 0;
    let print_page = |objects: Vec<Object>| {
        let mut page = String::new();
        for object in &objects {
            page += &match (is_json, printed) {
                (true, 0) => format!("\n    {}", serde_json::to_string(object)?),
                (true, _) => format!(",\n    {}", serde_json::to_string(object)?),
                (false, 0) => text::heading(hidden) + &text::of_object(object),
                (false, _) => text::of_object(object),
            };
            printed += 1;
        }
        setup.print_text(&page)
    };
    source.read(hidden, print_page).await?;
    if is_json {
        setup.print_text(if printed == 0 { "]," } else { "\n  ]," })?;
    }
    Ok(printed)
}

impl Source<'_> {
    async fn read(
        &self,
        hidden: bool,
        mut each_page: impl FnMut(Vec<Object>) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let (mut cursor, mut bookmark) = (None, None);
        loop {
            let objects;
            match self {
                Source::Database(context, lists) => {
                    (objects, cursor) = context.store.unmanaged_in(lists, hidden, cursor).await?;
                }
                Source::Daemon(remote) => {
                    let show = hidden.then_some(Showing::Hidden);
                    let page = remote
                        .unmanaged(UnmanagedQuery { show, after: bookmark, ..Default::default() })
                        .await?;
                    (objects, bookmark) = (page.unmanaged, page.next);
                }
            }
            each_page(objects)?;
            if cursor.is_none() && bookmark.is_none() {
                return Ok(());
            }
        }
    }
}

impl<'a> Summary<'a> {
    fn of(coverage: &'a [AccountCoverage], run: &'a UnmanagedRun) -> Summary<'a> {
        let mut unchecked = Vec::new();
        for AccountCoverage { provider, account, types, .. } in coverage {
            for of_type in types {
                unchecked.extend(of_type.unchecked.iter().map(|list| Unchecked {
                    provider,
                    account,
                    region: list.region.as_deref(),
                    resource_type: &of_type.resource_type,
                    because: &list.because,
                }));
            }
        }
        Summary { coverage, unchecked, run }
    }
}

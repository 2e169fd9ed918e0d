//! Text to validated settings.
//!
//! Parsing reads no secret from a variable or a file, so a command needs only those that it uses.

mod additions;
mod audit;
pub mod channel;
pub mod daemon;
pub mod events;
pub mod fast_path;
pub mod forge;
pub mod hosted;
pub mod reports;
mod revert;
pub mod schedule;
pub mod scope;
pub mod secret;
pub mod server;
mod source;
pub mod spelling;
pub mod sso;
pub mod stack;
#[cfg(test)]
mod tests;
pub mod unmanaged;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;

use self::additions::Additions;
use self::audit::Audit;
use self::channel::ChannelFile;
use self::daemon::DaemonSettings;
use self::events::{EventQueue, EventsFile};
use self::fast_path::FastPath;
use self::forge::{Forge, ForgeFile, PullRequestSettings};
use self::hosted::HostedState;
use self::reports::ReportSettings;
use self::revert::RevertFile;
use self::secret::Secret;
use self::server::{Server, ServerFile, Token, TokenFile};
pub use self::source::{ConfigError, Source};
use self::sso::{Sso, SsoFile};
use self::stack::{Stack, StackFile};
use self::unmanaged::UnmanagedSettings;
use crate::alert::Route;
use crate::drift::revert::policy::RevertPolicy;
use crate::drift::rules::inventory::InventoryRule;
use crate::drift::rules::{Rule, RuleFile, Rules};

#[derive(Debug)]
pub struct Config {
    /// None when driftd runs without a configuration.
    pub file: Option<PathBuf>,
    /// What relative paths start from.
    pub base: PathBuf,
    pub database: Database,
    pub daemon: DaemonSettings,
    /// The entries. `Context::current_stacks` gives the stacks that they stand for.
    pub stacks: Vec<Stack>,
    /// `--stack`, for a daemon.
    pub only: Option<String>,
    pub rules: Rules,
    pub additions: Additions,
    pub audit: Audit,
    pub fast_path: FastPath,
    /// None without a `[reports]` table: the daemon then goes by the defaults, and `scan` keeps none.
    pub reports: Option<ReportSettings>,
    pub unmanaged: UnmanagedSettings,
    pub revert: RevertPolicy,
    pub forges: Vec<Forge>,
    pub pull_requests: PullRequestSettings,
    pub channels: Vec<ChannelFile>,
    pub routes: Vec<Route>,
    pub event_queues: Vec<EventQueue>,
    /// None when nothing is to be served.
    pub server: Option<Server>,
    pub tokens: Vec<Token>,
    pub sso: Option<Sso>,
    pub hosted_states: Vec<HostedState>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Database {
    /// None for SQLite in the data directory.
    pub url: Option<Secret>,
    /// For the digests that stand in for secrets. SQLite makes its own.
    pub digest_key: Option<Secret>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ConfigFile {
    database: Database,
    daemon: DaemonSettings,
    defaults: StackFile,
    stack: Vec<Spanned<StackFile>>,
    fast_path: FastPath,
    reports: Option<ReportSettings>,
    additions: Additions,
    audit: Audit,
    rule: Vec<Rule>,
    inventory: Vec<InventoryRule>,
    rule_files: Vec<Spanned<PathBuf>>,
    disabled_packs: Vec<Spanned<String>>,
    unmanaged: UnmanagedSettings,
    revert: RevertFile,
    forge: Vec<Spanned<ForgeFile>>,
    pull_requests: PullRequestSettings,
    channel: Vec<Spanned<ChannelFile>>,
    events: Vec<Spanned<EventsFile>>,
    server: Option<Spanned<ServerFile>>,
    token: Vec<Spanned<TokenFile>>,
    sso: Option<Spanned<SsoFile>>,
    hosted_state: Vec<Spanned<HostedState>>,
}

impl Config {
    /// The settings of a run with no configuration: the built-in rules, and nothing else.
    pub fn empty() -> Result<Config, ConfigError> {
        let nothing = Source { path: PathBuf::new(), text: String::new() };
        Ok(Config { file: None, ..Config::parse(&nothing, |_| Err("there are no files".into()))? })
    }

    /// `read` gives the text of a file that the configuration names.
    pub fn parse(
        source: &Source,
        read: impl Fn(&Path) -> Result<String, String>,
    ) -> Result<Config, ConfigError> {
        let file: ConfigFile = source.parse()?;
        let base = source.path.parent().map(Path::to_owned).unwrap_or_default();
        source.refuse_repeats(
            "channel",
            file.channel.iter().map(|channel| (&channel.get_ref().name, channel.span())),
        )?;
        let route = |channel: &Spanned<ChannelFile>| {
            channel.get_ref().validate().map_err(|problem| source.error(channel.span(), problem))
        };

        let mut rule_files = Vec::new();
        for named in &file.rule_files {
            let path = base.join(named.get_ref());
            let text = read(&path).map_err(|problem| source.error(named.span(), problem))?;
            rule_files.push((named.get_ref().display().to_string(), Source { path, text }.parse()?));
        }
        let own_name = source.path.file_name().unwrap_or_default().display().to_string();
        rule_files
            .push((own_name, RuleFile { rule: file.rule, inventory: file.inventory, ..RuleFile::default() }));
        let mut rules = Rules::new(rule_files)?;
        for pack in &file.disabled_packs {
            rules = (rules.without(pack.get_ref()))
                .map_err(|error| source.error(pack.span(), error.to_string()))?;
        }

        let has_logins = !file.token.is_empty() || file.sso.is_some();
        let server =
            file.server.map(|server| Server::validate(server, has_logins, source, &base)).transpose()?;
        let sso = file.sso.map(|sso| Sso::validate(sso, server.as_ref(), source, &base)).transpose()?;

        Ok(Config {
            file: Some(source.path.clone()),
            database: file.database,
            daemon: file.daemon,
            stacks: stack::validate(file.stack, &file.defaults, source, &base)?,
            only: None,
            fast_path: file.fast_path,
            reports: file.reports,
            rules,
            additions: file.additions,
            audit: file.audit,
            unmanaged: file.unmanaged.or_in_zone(file.defaults.timezone),
            revert: file.revert.into_policy(),
            forges: Forge::validate_all(file.forge, source)?,
            pull_requests: file.pull_requests,
            routes: file.channel.iter().map(route).collect::<Result<_, _>>()?,
            channels: file.channel.into_iter().map(Spanned::into_inner).collect(),
            event_queues: EventQueue::validate_all(file.events, source)?,
            server,
            tokens: Token::validate_all(file.token, sso.is_some(), source)?,
            sso,
            hosted_states: HostedState::validate_all(file.hosted_state, source)?,
            base,
        })
    }

    /// The environment variables that hold driftd's own secrets or one stack's, which no engine may inherit.
    pub fn secret_variables(&self) -> Vec<String> {
        let single =
            [&self.database.url, &self.database.digest_key, &self.daemon.heartbeat_url].into_iter().flatten();
        let secrets = single
            .chain(self.tokens.iter().map(|token| &token.secret))
            .chain(self.sso.iter().flat_map(|sso| &sso.client_secret))
            .chain(self.stacks.iter().flat_map(Stack::secrets))
            .chain(self.forges.iter().map(Forge::secret))
            .chain(self.channels.iter().flat_map(ChannelFile::secrets))
            .chain(self.event_queues.iter().flat_map(EventQueue::secrets))
            .chain(self.hosted_states.iter().flat_map(HostedState::secrets));
        BTreeSet::from_iter(secrets.filter_map(Secret::variable)).into_iter().map(str::to_owned).collect()
    }
}

//! The server's side of hosted state. Each operation is one database transaction, and can be repeated.
//!
//! `http_backend` serves unmodified engines, `runs` serves `driftd apply` and reverts, `kept_uploads` looks
//! after uploads that could not be stored, and `admin` serves `driftd state`.

mod admin;
pub mod http_backend;
pub mod kept_uploads;
pub mod runs;

use secrecy::ExposeSecret;

use super::model::Document;
use super::model::protocol::{self, Status};
use super::store::Writer;
use crate::alert::{Notice, Trouble};
use crate::config::secret::Secret;
use crate::drift::model::finding::Severity;
use crate::graph::address::Address;
use crate::graph::locks::HeldLock;
use crate::ops::OpError;
use crate::ops::context::{Context, SHORTEST_KEY};
use crate::store::cipher::Cipher;
use crate::store::{StoreError, Transaction};
use crate::text::{count, listed};

/// One hosted state, in the name of the context's actor.
pub struct Host {
    pub name: String,
    /// Its name in the database's tables.
    pub graph: String,
    /// In bytes.
    pub max_size: u64,
    context: Context,
    cipher: Cipher,
}

/// What became of an upload.
#[derive(Debug, PartialEq)]
pub enum Upload {
    /// The state has it, as of this version.
    Stored(i64),
    /// The state is unchanged. With the reason, and how to recover the upload.
    Kept(String),
    /// It is of another state altogether.
    Refused(String),
}

/// Fails unless the keys of every state can be read, and open all that is stored. It changes nothing.
pub async fn check_keys(context: &Context) -> Result<(), OpError> {
    for state in &context.config.hosted_states {
        let host = Host::open(context, &state.name)?;
        // Never committed: the keys that are in use may not open what this stores.
        host.begin().await?.reencrypt(&host.cipher).await?;
    }
    Ok(())
}

/// Brings what is stored under each state's current key.
pub async fn reencrypt(context: &Context) -> Result<(), OpError> {
    for state in &context.config.hosted_states {
        let host = Host::open(context, &state.name)?;
        let mut transaction = host.begin().await?;
        let rows = transaction.reencrypt(&host.cipher).await?;
        transaction.commit().await?;
        if rows > 0 {
            tracing::info!("{}: the key has changed; stored {} anew", host.graph, count(rows, "row"));
        }
    }
    Ok(())
}

impl Host {
    /// It differs from any stack's name, so that no scan can write to the state's rows.
    pub fn graph_of(name: &str) -> String {
        format!("/state/{name}")
    }

    pub fn open(context: &Context, name: &str) -> Result<Host, OpError> {
        let states = &context.config.hosted_states;
        let Some(state) = states.iter().find(|state| state.name == name) else {
            let advice = if states.is_empty() {
                "pass --config with a [[hosted_state]] of that name".to_owned()
            } else {
                format!("there are: {}", listed(states.iter().map(|state| &state.name)))
            };
            return Err(OpError::NotFound(format!("no state called {name:?} is hosted; {advice}")));
        };
        let read = |secret: &Secret| {
            let refuse = |problem: String| {
                OpError::BadConfig(format!("the key of the hosted state {name}: {problem}"))
            };
            let key = secret.read(&context.config.base).map_err(|error| refuse(error.to_string()))?;
            match key.expose_secret().len() {
                ..SHORTEST_KEY => Err(refuse("it is too short; make one with `openssl rand -hex 32`".into())),
                _ => Ok(key),
            }
        };
        let previous = state.previous_encryption_keys.iter().map(read).collect::<Result<Vec<_>, _>>()?;
        Ok(Host {
            cipher: Cipher::new(state.encryption_key.as_ref().map(read).transpose()?.as_ref(), &previous)?,
            name: name.to_owned(),
            graph: Host::graph_of(name),
            max_size: state.max_size.0,
            context: context.clone(),
        })
    }

    /// The state file at `version`, or at the newest. None while there is no state.
    pub async fn read(&self, version: Option<i64>) -> Result<Option<String>, OpError> {
        let mut transaction = self.begin_reading().await?;
        let newest = transaction.state_version().await?;
        let version = version.unwrap_or(newest);
        if !(0..=newest).contains(&version) {
            return Err(OpError::NotFound(format!(
                "{} has no version {version}; its newest is {newest}",
                self.name
            )));
        }
        let document = transaction.document(version, &self.cipher).await?;
        drop(transaction);
        if document.is_empty() {
            return Ok(None);
        }
        Ok(Some(document.render().map_err(StoreError::from)?))
    }

    pub async fn status(&self, since: Option<i64>) -> Result<Status, OpError> {
        let mut transaction = self.begin_reading().await?;
        // In this order, a run that ends between the two looks is caught by the second.
        let holders = transaction.holders().await?;
        let moved = match since {
            Some(version) => transaction.moved_since(version, "").await?,
            None => Default::default(),
        };
        Ok(Status {
            holders,
            moved,
            version: transaction.state_version().await?,
            is_encrypted: transaction.state_is_encrypted().await?,
            kept_uploads: transaction.kept_uploads().await?.iter().map(|upload| upload.id).collect(),
        })
    }

    /// Every instance that depends on `address`, however indirectly.
    pub async fn affected(&self, address: &Address) -> Result<Vec<Address>, OpError> {
        let found = self.context.store.affected(&self.graph, address).await?;
        Ok(found.into_iter().map(|(address, _)| address).collect())
    }

    async fn begin(&self) -> Result<Transaction, StoreError> {
        self.context.store.begin_hosted(&self.graph).await
    }

    /// Waits for nobody.
    async fn begin_reading(&self) -> Result<Transaction, StoreError> {
        self.context.store.begin_unlocked(&self.graph).await
    }

    async fn current(&self, transaction: &mut Transaction) -> Result<Document, StoreError> {
        let version = transaction.state_version().await?;
        transaction.document(version, &self.cipher).await
    }

    /// Gives the version that has `next`, which is the present one if nothing differs.
    async fn write(
        &self,
        transaction: &mut Transaction,
        current: &Document,
        next: &Document,
        writer: &Writer<'_>,
    ) -> Result<i64, StoreError> {
        if current == next {
            return transaction.state_version().await;
        }
        transaction.write_document(current, next, writer, &self.cipher, &self.context.key).await
    }

    /// What it tells of is in the log already, so a failure to queue it fails nothing.
    async fn alert(&self, trouble: Trouble<'_>, title: &str, detail: String) {
        tracing::warn!("{}: {detail}", self.graph);
        let namesake = self.context.config.stacks.iter().find(|stack| stack.name == self.name);
        let notice = Notice {
            key: trouble.key(&self.graph),
            stack: Some(self.name.clone()),
            labels: namesake.map(|stack| stack.labels.clone()).unwrap_or_default(),
            severity: Severity::High,
            title: title.to_owned(),
            detail,
        };
        if let Err(error) = self.context.announce(&notice).await {
            tracing::error!("{}: cannot queue that alert: {error}", self.graph);
        }
    }
}

fn busy_with(lock: &HeldLock) -> OpError {
    OpError::Busy(format!(
        "{} has locked {}; try again later",
        lock.holder,
        protocol::listed_rows([&lock.row])
    ))
}

//! One stack, opened: its engine, a snapshot of its state, and that snapshot as a graph.
//!
//! `opening` and `engine_choice` get the engine ready. `clearance` and `lock_age` keep out of the way of
//! deploys. `hosted_client` and `claims` speak to the driftd that hosts the state, if one does.
//! `identity` finds the name under which the state's findings, holds and locks are kept.

mod claims;
pub(super) mod clearance;
mod engine_choice;
mod hosted_client;
pub(super) mod identity;
mod lock_age;
pub(super) mod opening;
pub(super) mod survey;
pub(super) mod unstored;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use self::hosted_client::HostedClient;
use self::identity::Primary;
use self::opening::Access;
use super::context::Context;
use super::{OpError, safe_text};
use crate::config::stack::Stack;
use crate::drift::estate::survey::Survey;
use crate::drift::judge::ProviderVersions;
use crate::drift::model::hold::following;
use crate::drift::plan::schema::Schemas;
use crate::drift::view::Knowledge;
use crate::engine::EngineError;
use crate::engine::binary::dialect_of;
use crate::engine::plan::{Partial, PlanMode, Preview, SavedPlan};
use crate::engine::root::Root;
use crate::graph::address::Address;
use crate::graph::dependencies::Graph;
use crate::graph::partition::{Partition, partition};
use crate::graph::state::State;
use crate::graph::targets::targets;
use crate::store::graph::Snapshot;
use crate::store::revisions::Revision;

/// The memo that holds a stack's shapes, after what they were made for.
pub(super) const SHAPES: &str = "shapes";
const VERSIONS: &str = "provider versions";

pub struct Session<'a> {
    pub state: State,
    pub graph: Graph,
    pub partition: Partition,
    pub(super) survey: Survey,
    /// Of `state`, by parent, once they are needed.
    pub(super) siblings: OnceLock<BTreeMap<Address, Vec<Address>>>,
    pub(super) context: &'a Context,
    pub(super) stack: &'a Stack,
    /// Until a snapshot, it is only the name that the stack last led to.
    pub(super) primary: Primary,
    /// The last snapshot changed which names lead to this state.
    pub(super) has_new_names: bool,
    pub(crate) root: Root,
    pub(super) has_revert_env: bool,
    pub(crate) knowledge: Knowledge<'a>,
    pub(super) versions: ProviderVersions,
    /// Set where a driftd hosts the state.
    pub(super) hosted: Option<HostedClient>,
    /// For alerts, from the latest look at the backend's lock: why a deploy may be running.
    pub(super) caveat: Option<String>,
    /// Changes with any resource in the state.
    pub(super) state_digest: String,
    /// Of the text that the state was read from.
    pub(super) text_digest: String,
    /// Of the findings, just before the state was read.
    pub(super) snapshot_revision: Revision,
    /// For the report: why the fast path was not used.
    fast_path_notes: Vec<String>,
}

impl<'a> Session<'a> {
    /// Opens the stack and brings its graph up to date. It makes no call to the cloud's API.
    pub async fn with_snapshot(context: &'a Context, stack: &'a Stack) -> Result<Session<'a>, OpError> {
        let mut session = Session::open(context, stack).await?;
        let outcome = session.take_snapshot().await;
        session.safely(outcome).map(|()| session)
    }

    /// Opens the stack, with an empty state until [`Session::take_snapshot`].
    pub(crate) async fn open(context: &'a Context, stack: &'a Stack) -> Result<Session<'a>, OpError> {
        let mut knowledge = context.knowledge_of(&stack.name).await?;
        let root = context.open_root(stack, Access::Read, &mut knowledge.secrets).await?;
        let (state, graph, partition, versions) = Default::default();
        let mut session = Session {
            context,
            stack,
            primary: Primary { name: context.store.primary_name(&stack.name).await?, ..Primary::default() },
            has_new_names: false,
            hosted: HostedClient::of(&root).await,
            root,
            has_revert_env: false,
            knowledge,
            state,
            graph,
            partition,
            survey: Survey::default(),
            siblings: OnceLock::new(),
            caveat: None,
            versions,
            state_digest: String::new(),
            text_digest: String::new(),
            snapshot_revision: Revision::default(),
            fast_path_notes: Vec::new(),
        };
        session.allow_fast_path();
        Ok(session)
    }

    /// Reads the state without its lock, and stores it as the graph.
    pub(super) async fn take_snapshot(&mut self) -> Result<(), OpError> {
        self.snapshot_revision = self.revision().await?;
        if let Some(hosted) = &mut self.hosted {
            hosted.begin_snapshot().await?;
        }
        let key = &self.context.key;
        let read = self.root.read_state_with(|text| Ok((State::parse(text)?, key.digest(text)))).await;
        let (state, text_digest) = self.context.doubting_the_engine(self.stack, read).await?;
        if state.managed().next().is_none() {
            return Err(OpError::Refused(format!(
                "the state of the workspace {} has no resources; check the backend's settings and the workspace",
                self.root.workspace
            )));
        }
        self.follow_the_states_engine(&state).await?;
        let Context { store, key, actor, .. } = self.context;
        let digests = state
            .instances
            .iter()
            .map(|(address, instance)| (address.clone(), key.digest(&instance.attributes.to_string())));
        let digests: BTreeMap<Address, String> = digests.collect();
        self.state_digest = key.digest(
            &digests.values().fold(format!("{} {}", state.lineage, state.serial), |all, one| all + one),
        );
        self.graph = Graph::of(&state);
        self.has_new_names = self.identify(&state, &digests).await?;
        if self.has_new_names {
            self.snapshot_revision = self.revision().await?;
        }
        self.learn_secrets_of_other_names().await?;
        self.knowledge.learn_state(&state);
        self.survey = survey::survey(self.stack, &self.root, &state, &self.knowledge)?;

        let mut transaction = store.begin(&self.stack.name).await?;
        self.partition =
            partition(&state, &self.graph, &self.stack.subgraphs, &transaction.subgraph_of().await?);
        transaction
            .store_snapshot(
                &Snapshot {
                    state: &state,
                    graph: &self.graph,
                    partition: &self.partition,
                    digests: &digests,
                },
                actor,
            )
            .await?;
        let moves = transaction.store_survey(&self.survey).await?;
        for hold in following(&transaction.holds().await?, &moves) {
            transaction.place_hold(&hold).await?;
        }
        transaction.commit().await?;
        self.text_digest = text_digest;
        self.replace_state(state);
        Ok(())
    }

    /// To be read before a probe, so that what others record while it runs can be told apart.
    pub(super) async fn revision(&self) -> Result<Revision, OpError> {
        Ok(self.context.store.revision(&self.primary.name).await?)
    }

    pub(crate) fn replace_state(&mut self, state: State) {
        (self.state, self.siblings) = (state, OnceLock::new());
    }

    /// A remote state can be read only with an engine, so the first guess at it may have been wrong.
    pub(crate) async fn follow_the_states_engine(&mut self, state: &State) -> Result<(), OpError> {
        let writer = dialect_of(state.instances.values().map(|instance| instance.provider_source()));
        if let Some(root) = self.root.reopened_for(writer.unwrap_or(self.root.binary.dialect)).await? {
            self.context.remember_engine(self.stack, writer).await?;
            self.root = root;
            self.allow_fast_path();
        }
        Ok(())
    }

    fn allow_fast_path(&mut self) {
        if self.context.config.fast_path.enabled && !self.context.no_fast_path {
            self.root.use_fast_path(&self.context.providers, &self.stack.name);
        }
    }

    /// Plans `members` and what they depend on, or with none, the whole stack. The plan is only to be read.
    pub(super) async fn preview_members(
        &mut self,
        mode: PlanMode,
        members: &BTreeSet<Address>,
        partial: Partial,
    ) -> Result<Preview, EngineError> {
        self.preview(mode, &targets(members, &self.state), partial).await
    }

    pub(super) async fn preview(
        &mut self,
        mode: PlanMode,
        targets: &[String],
        partial: Partial,
    ) -> Result<Preview, EngineError> {
        let types = self.state.instances.keys().map(|address| address.resource_type.clone()).collect();
        let outcome = self.root.preview(&types, mode, targets, partial).await;
        if let Ok(preview) = &outcome {
            self.learn_plan(preview.as_ref()).await;
        }
        self.note_fallbacks();
        outcome
    }

    pub(super) fn take_fast_path_notes(&mut self) -> Vec<String> {
        self.note_fallbacks();
        std::mem::take(&mut self.fast_path_notes)
    }

    pub(super) fn note_fallbacks(&mut self) {
        for note in self.root.take_fast_path_notes() {
            let note = self.safe_text(&OpError::Refused(note));
            tracing::warn!("{}: {note}", self.stack.name);
            self.fast_path_notes.push(note);
        }
    }

    /// Plans with the plain engine, so that the plan can be applied.
    pub(super) async fn plan_targets(
        &mut self,
        mode: PlanMode,
        targets: &[String],
        partial: Partial,
    ) -> Result<SavedPlan, EngineError> {
        let saved = match &mut self.hosted {
            Some(hosted) => hosted.plan(&mut self.root, mode, targets, partial).await?,
            None => self.root.plan(mode, targets, partial).await?,
        };
        self.learn_plan(saved.as_ref()).await;
        Ok(saved)
    }

    /// Learns which provider versions are in use, and the shapes of the state's types and of `more_types`.
    pub(super) async fn learn_providers(
        &mut self,
        more_types: impl Iterator<Item = &str>,
    ) -> Result<(), OpError> {
        let (store, name, providers) = (&self.context.store, &self.stack.name, self.root.providers());
        let earlier: ProviderVersions = store.memo(name, VERSIONS).await?.unwrap_or_default();
        self.versions = earlier.update(
            self.state.serial,
            providers.iter().map(|provider| (provider.source.as_str(), provider.version.as_str())),
        );
        if self.versions != earlier {
            store.leave_memo(name, VERSIONS, &self.versions).await?;
        }

        let mut types: BTreeSet<String> = more_types.map(str::to_owned).collect();
        types.extend(self.state.managed().map(|(address, _)| address.resource_type.clone()));
        let of_providers = format!("{providers:?} {}", self.root.binary);
        let kept = store
            .memo::<(String, Schemas)>(name, SHAPES)
            .await?
            .filter(|(made_for, _)| *made_for == of_providers);
        self.knowledge.schemas = kept.map(|(_, schemas)| schemas).unwrap_or_default();
        if !types.iter().all(|name| self.knowledge.schemas.contains_key(name)) {
            self.progress("reading the providers' schemas");
            self.knowledge.schemas = self.root.schemas(&types).await?;
            store.leave_memo(name, SHAPES, &(of_providers, &self.knowledge.schemas)).await?;
        }
        Ok(())
    }

    pub(crate) fn progress(&self, step: &str) {
        tracing::info!(target: "progress", "{}: {step}", self.stack.name);
    }

    pub(crate) fn safely<T>(&self, outcome: Result<T, OpError>) -> Result<T, OpError> {
        outcome.map_err(|error| error.scrubbed(&self.knowledge.secrets))
    }

    pub(crate) fn safe_text(&self, error: &dyn std::error::Error) -> String {
        safe_text(error, &self.knowledge.secrets)
    }
}

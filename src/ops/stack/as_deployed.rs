//! Planning the code as its deployer would see it, and to the end.
//!
//! A first plan can name driftd's own folders, or stop at `prevent_destroy`. Only then is it made again, in a
//! private copy of the code that has the deployer's folders and no such stop. The engine, and no guess,
//! so decides what follows from those values in other resources.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::OpenStack;
use crate::drift::plan::Plan;
use crate::drift::plan::folders::{Counterpart, OwnFolders, PlanElsewhere, Respelling};
use crate::drift::revert::approval::bypass::Bypass;
use crate::engine::EngineError;
use crate::engine::diagnostics::Failure;
use crate::engine::hcl::CopyEdits;
use crate::engine::plan::{Partial, PlanMode, Preview, SavedPlan};
use crate::graph::state::State;
use crate::store::caches::Cache;

/// Each plan can show what the one before did not get to.
const MOST_COPIES: usize = 3;
const DEPLOY_FOLDERS: Cache<DeployFolders> = Cache::named("deploy folders");

/// The folders that one state was deployed from, as keyed digests.
#[derive(Serialize, Deserialize)]
struct DeployFolders {
    state: (String, u64),
    digests: BTreeSet<String>,
}

impl OpenStack<'_> {
    pub(super) async fn preview_as_deployed(
        &mut self,
        state: &State,
        mode: PlanMode,
        targets: &[String],
        partial: Partial,
    ) -> Result<Preview, EngineError> {
        let types = state.instances.keys().map(|address| address.resource_type.clone()).collect();
        let mut outcome = self.root.preview(&types, mode, targets, partial).await;
        if mode == PlanMode::RefreshOnly {
            return outcome;
        }
        let (mut own, mut edits) = (self.root.own_folders(), CopyEdits::default());
        for _ in 0..MOST_COPIES {
            let (plan, failure) = match &outcome {
                Ok(preview) => (Some(preview.as_ref()), preview.failure()),
                // Terraform 1.5 saves nothing of a plan that stops.
                Err(EngineError::Failed(failure)) if partial == Partial::Keep => (None, Some(failure)),
                Err(_) => break,
            };
            if !failure.is_none_or(Failure::is_only_prevent_destroy) {
                break;
            }
            let mut has_new_edits = failure.is_some() && !edits.lifts_prevent_destroy;
            edits.lifts_prevent_destroy |= has_new_edits;
            if let Some(plan) = plan {
                has_new_edits |= edits.respelling.include(self.respelling(&own, plan, state).await);
            }
            if !has_new_edits {
                break;
            }
            let Some(copy) = self.root.private_copy(&edits)? else { break };
            let original = self.root.enter(&copy);
            let again = self.root.preview(&types, mode, targets, partial).await;
            self.root.leave(original);
            let failure = match again {
                Ok(again) => match again.failure().filter(|failure| !failure.is_only_prevent_destroy()) {
                    Some(failure) => failure.clone(),
                    None => {
                        own.mirrors.push(copy.mirror());
                        outcome = Ok(again.made_in(copy));
                        continue;
                    }
                },
                Err(EngineError::Failed(failure)) => failure,
                Err(other) => return Err(other),
            };
            self.note_failed_copy(&failure);
            break;
        }
        // What no edit could reach, such as an argument in the JSON syntax.
        let mut preview = outcome?;
        self.respelling(&own, preview.as_ref(), state).await.apply(preview.plan_mut());
        own.unmirror_data(preview.plan_mut());
        Ok(preview)
    }

    /// State against code in yet another folder. None if the code does not ask where it is, or if driftd plans
    /// it where the deployer does.
    pub async fn preview_elsewhere(&mut self, state: &State) -> Result<Option<PlanElsewhere>, EngineError> {
        let mut own = self.root.own_folders();
        if self.config.git.is_none() && own.mirrors.is_empty() {
            return Ok(None);
        }
        let edits =
            CopyEdits { lifts_prevent_destroy: true, is_for_its_folder: true, ..CopyEdits::default() };
        let Some(copy) = self.root.private_copy(&edits)? else { return Ok(None) };
        let types = state.instances.keys().map(|address| address.resource_type.clone()).collect();
        let original = self.root.enter(&copy);
        let outcome = self.root.preview(&types, PlanMode::NoRefresh, &[], Partial::Keep).await;
        self.root.leave(original);
        own.mirrors.push(copy.mirror());
        match outcome {
            Ok(preview) => Ok(Some(PlanElsewhere { plan: preview.into_plan(), own })),
            Err(EngineError::Failed(failure)) => {
                self.note_failed_copy(&failure);
                Ok(None)
            }
            Err(other) => Err(other),
        }
    }

    /// Plans with the plain engine, so that the plan can be applied. Also gives the folders that it must not write.
    pub async fn plan_as_deployed(
        &mut self,
        state: &State,
        mode: PlanMode,
        targets: &[String],
        bypass: &Bypass,
    ) -> Result<(SavedPlan, OwnFolders), EngineError> {
        let mut own = self.root.own_folders();
        let mut edits = CopyEdits { bypass: bypass.clone(), ..CopyEdits::default() };
        let copy = if bypass.is_empty() { None } else { self.root.private_copy(&edits)? };
        let mut saved = match copy {
            None => self.plan_targets(mode, targets, Partial::Keep).await?,
            Some(copy) => {
                let original = self.root.enter(&copy);
                let outcome = self.plan_targets(mode, targets, Partial::Keep).await;
                self.root.leave(original);
                own.mirrors.push(copy.mirror());
                outcome?.made_in(copy)
            }
        };
        for _ in 0..MOST_COPIES {
            if saved.failure.is_some()
                || !edits.respelling.include(self.respelling(&own, saved.as_ref(), state).await)
            {
                break;
            }
            let Some(copy) = self.root.private_copy(&edits)? else { break };
            let original = self.root.enter(&copy);
            let again = self.plan_targets(mode, targets, Partial::Refuse).await;
            self.root.leave(original);
            match again {
                Ok(again) if edits.respelling.may_retype_an_output(again.as_ref()) => break,
                Ok(again) => {
                    own.mirrors.push(copy.mirror());
                    saved = again.made_in(copy);
                }
                Err(EngineError::Failed(failure)) => {
                    self.note_failed_copy(&failure);
                    break;
                }
                Err(other) => return Err(other),
            }
        }
        Ok((saved, own))
    }

    /// Without the database, it goes by this plan alone.
    async fn respelling(&self, own: &OwnFolders, plan: &Plan, state: &State) -> Respelling {
        if own.written_by(plan, state).is_empty() {
            return Respelling::default();
        }
        let (store, name) = (&self.context.store, &self.config.name);
        let version = (state.lineage.clone(), state.serial);
        let cached = store.cached(name, DEPLOY_FOLDERS).await.ok().flatten();
        let mut digests =
            cached.filter(|cached| cached.state == version).map(|cached| cached.digests).unwrap_or_default();
        let digest = |counterpart: &Counterpart| self.context.key.digest(&format!("{counterpart:?}"));
        let respelling = own.respelling(plan, state, |counterpart| digests.contains(&digest(counterpart)));
        digests.extend(respelling.counterparts.iter().map(digest));
        _ = store.cache(name, DEPLOY_FOLDERS, &DeployFolders { state: version, digests }).await;
        respelling
    }

    pub fn note_failed_copy(&self, failure: &Failure) {
        let (name, cause) = (&self.config.name, self.safe_text(failure));
        tracing::warn!(
            "{name}: a private copy of the code cannot be planned, so the first plan stands: {cause}"
        );
    }
}

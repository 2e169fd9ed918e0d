//! What every watched stack manages now, and what it will manage once its code is deployed.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::Batch;
use crate::config::stack::Stack;
use crate::drift::model::finding::UNKNOWN;
use crate::drift::plan::configuration::Block;
use crate::drift::plan::{Plan, PlannedAction};
use crate::drift::revert::approval::Objection;
use crate::drift::revert::removal::{Target, Watched};
use crate::drift::rules::Rules;
use crate::engine::EngineError;
use crate::engine::backend::LockStatus;
use crate::engine::hcl::Sources;
use crate::engine::plan::{Partial, PlanMode};
use crate::graph::address::Address;
use crate::graph::locks::Purpose;
use crate::graph::state::State;
use crate::ops::OpError;
use crate::ops::error::Unscrubbed;
use crate::ops::snapshot::Snapshot;
use crate::ops::snapshot::survey::survey;
use crate::ops::stack::OpenStack;

/// Remembers each stack's plan for as long as its code and its state stay the same.
#[derive(Default)]
pub(super) struct WatchedStacks {
    planned: BTreeMap<String, Planned>,
    /// For a preview: the folders that were once scanned, and cannot be read now.
    pub passed_over: Vec<String>,
}

struct Planned {
    /// Of the code and the state.
    version: (String, String, u64),
    objects: Vec<(Address, Value)>,
}

#[derive(Default)]
pub(super) struct Reading {
    /// Only those that may bear on a target.
    pub objects: Vec<Watched>,
    unknown: Vec<Unknown>,
}

/// A stack that may manage more than was read.
struct Unknown {
    stack: String,
    cause: String,
    /// Every word of its code, where that could be read.
    words: Option<BTreeSet<String>>,
}

/// What the check needs of a stack.
struct Question<'q> {
    types: BTreeSet<&'q str>,
    concerns: &'q (dyn Fn(&str, &Value) -> bool + Sync),
    own_identity: &'q str,
}

impl WatchedStacks {
    /// Every state is read afresh, the stack's own too.
    pub async fn read(
        &mut self,
        stack: &mut OpenStack<'_>,
        snapshot: &Snapshot<'_>,
        batches: &[Batch<'_>],
    ) -> Result<Reading, Unscrubbed> {
        stack.progress("checking that no watched stack manages it");
        let (context, rules) = (stack.context, stack.knowledge.rules);
        let targets =
            Vec::from_iter(batches.iter().flat_map(|batch| batch.targets.iter().zip(&batch.objects)));
        let tests =
            Vec::from_iter(targets.iter().map(|(target, (_, object))| target.may_concern(object, rules)));
        let question = Question {
            types: targets.iter().flat_map(|(target, _)| target.managing_types(rules)).collect(),
            concerns: &|of_type, values| tests.iter().any(|test| test(of_type, values)),
            own_identity: &snapshot.primary.identity,
        };
        let mut reading = Reading::default();
        self.ask(stack, None, &question, &mut reading).await?;

        self.passed_over.clear();
        let (others, unreachable) = other_stacks(stack, snapshot).await?;
        let cause = "only the configuration says where it is, so pass --config";
        reading.unknown.extend(unreachable.into_iter().map(|stack| Unknown {
            stack,
            cause: cause.into(),
            words: None,
        }));
        for other in &others {
            let outcome = match Box::pin(OpenStack::open(context, other)).await {
                Ok(mut opened) => {
                    let asked = self.ask(&mut opened, Some(&other.name), &question, &mut reading).await;
                    asked.map_err(|error| opened.scrub(error))
                }
                Err(error) => Err(error),
            };
            match outcome {
                Ok(()) => {}
                // Beside a configured stack, such a folder is most likely somebody's checkout.
                Err(_) if other.schedule.is_none() && stack.config.schedule.is_some() => {
                    let name = &other.name;
                    self.passed_over
                        .push(format!("{name} was once scanned and cannot be read now, so it was not asked"));
                }
                Err(error) => {
                    reading.unknown.push(Unknown {
                        stack: other.name.clone(),
                        cause: error.to_string(),
                        words: None,
                    });
                }
            }
        }
        if context.runner.stop.is_cancelled() {
            return Err(EngineError::Stopped.into());
        }
        Ok(reading)
    }

    /// `name` is None for the stack of the findings.
    async fn ask(
        &mut self,
        stack: &mut OpenStack<'_>,
        name: Option<&String>,
        question: &Question<'_>,
        reading: &mut Reading,
    ) -> Result<(), Unscrubbed> {
        // Before the state, so that a deploy which ends between the two shows in that.
        let is_deploying = is_deploying(stack).await?;
        let state = match name {
            None => Some(stack.root.read_state().await?),
            Some(_) => match Box::pin(stack.read_state()).await {
                Err(Unscrubbed::Engine(EngineError::NoState { .. })) => None,
                outcome => Some(outcome?.0),
            },
        };
        if let Some(state) = state.as_ref().filter(|_| name.is_some()) {
            // Another name of the same state, which has had no scan yet.
            if stack.context.identity_of(stack.config, &stack.root, state) == question.own_identity {
                return Ok(());
            }
            Box::pin(stack.refresh_code(state)).await?;
            stack.root.install_modules().await?;
        }
        if let Some(failure) =
            stack.config.pin().and_then(|pin| pin.failure.as_ref()).or(stack.fetch_failure.as_ref())
        {
            let cause = format!("its code may be out of date: {failure}");
            reading.unknown.push(Unknown { stack: stack.config.name.clone(), cause, words: None });
        }
        let mut locations = BTreeMap::new();
        if let Some(state) = &state {
            locations = survey(stack.config, &stack.root, state, &stack.knowledge)?.locations;
        }
        let mut keep = |address: &Address, values: &Value, is_pending: bool| {
            if (question.concerns)(&address.resource_type, values) {
                let location = locations.get(address).cloned();
                let (stack, address, values) = (name.cloned(), address.clone(), values.clone());
                reading.objects.push(Watched { stack, address, values, location, is_pending });
            }
        };
        for (address, instance) in state.iter().flat_map(State::managed) {
            keep(address, &instance.attributes, false);
        }

        let code = Sources::from_disk(stack.root.path(), stack.root.data_dir(), stack.root.binary.dialect);
        let words = code.map_err(EngineError::from)?.words();
        if !question.types.iter().any(|of_type| words.contains(*of_type)) {
            return Ok(());
        }
        let cause = match &state {
            _ if is_deploying => "its state is being written".to_owned(),
            // In some backends, a plan would create the state.
            None => "it has never been deployed, so its code cannot be planned".to_owned(),
            Some(state) => match Box::pin(self.pending(stack, state)).await {
                Ok(pending) => {
                    pending.iter().for_each(|(address, values)| keep(address, values, true));
                    return Ok(());
                }
                Err(error) => format!("its code cannot be planned: {}", stack.scrub(error)),
            },
        };
        reading.unknown.push(Unknown { stack: stack.config.name.clone(), cause, words: Some(words) });
        Ok(())
    }

    /// What a deploy would create, import or change, as it would then be.
    async fn pending(
        &mut self,
        stack: &mut OpenStack<'_>,
        state: &State,
    ) -> Result<&[(Address, Value)], EngineError> {
        let (name, version) =
            (&stack.config.name, (stack.root.fingerprint(), state.lineage.clone(), state.serial));
        if self.planned.get(name).is_none_or(|planned| planned.version != version) {
            let preview = stack.preview_targets(state, PlanMode::NoRefresh, &[], Partial::Keep).await?;
            if let Some(failure) = preview.failure() {
                return Err(failure.clone().into());
            }
            let Plan { changes, configuration, .. } = preview.into_plan();
            let changes = changes.into_iter().filter(|(address, change)| {
                address.is_managed() && (change.importing || change.movement.action != PlannedAction::NoOp)
            });
            let objects = changes.map(|(address, change)| {
                let arguments = arguments_of(change.movement.after, configuration.block(&address));
                (address, arguments)
            });
            let objects = objects.collect();
            self.planned.insert(name.clone(), Planned { version, objects });
        }
        Ok(self.planned.get(name).map_or(&[], |planned| &planned.objects))
    }
}

impl Reading {
    /// An objection for each target that a stack which could not be read may manage.
    pub fn doubts(&self, targets: &[Target<'_>], rules: &Rules) -> Vec<Objection> {
        let doubt = |target: &Target<'_>| {
            let types = target.managing_types(rules);
            let has_one = |words: &BTreeSet<String>| types.iter().any(|of_type| words.contains(*of_type));
            let Unknown { stack, cause, .. } =
                self.unknown.iter().find(|it| it.words.as_ref().is_none_or(has_one))?;
            Some(target.obstacle(&format!(
                "cannot tell whether the stack {stack} manages {}: {cause}",
                target.removal.name
            )))
        };
        targets.iter().filter_map(doubt).collect()
    }
}

/// What stays unknown is an argument that could come out as anything, and not a value that the cloud will give.
fn arguments_of(mut planned: Value, block: Block<'_>) -> Value {
    if let Some(fields) = planned.as_object_mut() {
        fields.retain(|name, value| *value != UNKNOWN || block.mentions(name) == Some(true));
    }
    planned
}

async fn is_deploying(stack: &OpenStack<'_>) -> Result<bool, OpError> {
    Ok(matches!(stack.lock_status().await?, LockStatus::Held(holder) if !holder.is_only_planning())
        || stack.coordination.row_locks().await?.iter().any(|lock| lock.purpose == Purpose::Deploy))
}

/// The configured stacks and the folders that were scanned. Also gives the names of those that only a
/// configuration which driftd was not given could open.
async fn other_stacks(
    stack: &OpenStack<'_>,
    snapshot: &Snapshot<'_>,
) -> Result<(Vec<Stack>, Vec<String>), OpError> {
    let context = stack.context;
    let entries =
        context.config.stacks.iter().filter(|entry| entry.name != stack.config.name || entry.expands());
    let mut stacks = context.stacks_of(entries.collect(), None).await;
    let folders = context.stacks_scanned_by_folder().await?;
    let is_other = |name: &String| *name != stack.config.name && !snapshot.primary.other_names.contains(name);
    let mut unreachable = Vec::new();
    if context.config.file.is_none() {
        unreachable.extend(context.store.surveyed().await?.into_keys());
        unreachable.retain(|name| is_other(name) && folders.iter().all(|folder| folder.name != *name));
    }
    stacks.extend(folders.into_iter().filter(|folder| folder.path.is_dir()));
    stacks.retain(|other| is_other(&other.name));
    Ok((stacks, unreachable))
}

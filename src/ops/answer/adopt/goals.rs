//! What the IDs of a request stand for: findings, and unmanaged objects.

use std::collections::BTreeSet;

use super::Request;
use crate::drift::model::evidence::{Evidence, TrackedFinding};
use crate::drift::model::finding::{Finding, Kind};
use crate::drift::model::unmanaged::Unmanaged;
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::text::listed;

#[derive(Default)]
pub(super) struct Goals {
    /// Whose code takes them all.
    pub stack: String,
    pub findings: Vec<TrackedFinding>,
    pub objects: Vec<Unmanaged>,
}

impl Goals {
    pub async fn of(context: &Context, request: &Request) -> Result<Goals, OpError> {
        let mut goals = Goals::default();
        for id in &request.ids {
            goals.add(context, &id.trim().to_lowercase()).await?;
        }
        goals.keep_only(&request.only)?;
        let of_objects = goals.objects.iter().map(|object| request.stack.as_ref().unwrap_or(&object.stack));
        let stacks: BTreeSet<_> =
            goals.findings.iter().map(|goal| &goal.finding.stack).chain(of_objects).collect();
        let stack = match stacks.first() {
            Some(stack) if stacks.len() == 1 => (*stack).clone(),
            _ => {
                return Err(OpError::BadInput(format!(
                    "these belong in {}; adopt those of one stack at a time, or choose the stack of unmanaged \
                     objects with --stack",
                    listed(stacks)
                )));
            }
        };
        Ok(Goals { stack, ..goals })
    }

    fn keep_only(&mut self, names: &[String]) -> Result<(), OpError> {
        let is_named = |evidence: &Evidence, name: &String| {
            evidence
                .added
                .as_ref()
                .is_some_and(|it| [&it.addition.resource_type, &it.addition.import_id].contains(&name))
        };
        for name in names {
            if !self.findings.iter().flat_map(|goal| &goal.grounds.evidence).any(|it| is_named(it, name)) {
                let added =
                    self.findings.iter().flat_map(|goal| &goal.grounds.evidence).flat_map(|it| &it.added);
                return Err(OpError::BadInput(format!(
                    "no addition here has the type or the import ID {name:?}; they have [{}]",
                    listed(added.map(|added| format!("{:?}", added.addition.import_id)))
                )));
            }
        }
        for goal in self.findings.iter_mut().filter(|_| !names.is_empty()) {
            goal.grounds.evidence.retain(|evidence| names.iter().any(|name| is_named(evidence, name)));
        }
        Ok(())
    }

    async fn add(&mut self, context: &Context, id: &str) -> Result<(), OpError> {
        let mut objects = context.store.unmanaged_by_id(id).await?;
        let goal = match context.open_finding(id).await {
            Err(OpError::NotFound(_)) if !objects.is_empty() => None,
            Err(OpError::NotFound(why)) if context.store.last_unmanaged_run().await?.is_some() => {
                return Err(OpError::NotFound(format!("no unmanaged object has the ID {id:?}, and {why}")));
            }
            outcome => Some(outcome?),
        };
        match (goal, objects.len()) {
            (Some(goal), count) if count == 0 || goal.finding.id == id => {
                refuse_all_but_drift(&goal.finding)?;
                self.findings.retain(|other| other.finding.id != goal.finding.id);
                self.findings.push(goal);
            }
            (None, 1) => self.objects.append(&mut objects),
            (goal, _) => {
                let ids =
                    goal.iter().map(|goal| &goal.finding.id).chain(objects.iter().map(|object| &object.id));
                return Err(OpError::BadInput(format!("{id:?} could be any of: {}", listed(ids))));
            }
        }
        Ok(())
    }
}

fn refuse_all_but_drift(Finding { id, kind, address, .. }: &Finding) -> Result<(), OpError> {
    match kind {
        Kind::OutOfBand | Kind::Conflict => Ok(()),
        Kind::Deleted => {
            Err(OpError::Refused(format!("{address} is gone; to adopt that, remove its block from the code")))
        }
        _ => {
            Err(OpError::BadInput(format!("finding {id} is {kind}, not drift, so there is nothing to adopt")))
        }
    }
}

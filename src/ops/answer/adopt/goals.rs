//! What the IDs of a request stand for: findings, and unmanaged objects.

use std::collections::BTreeSet;

use super::Request;
use crate::drift::model::addition::Addition;
use crate::drift::model::evidence::{Evidence, TrackedFinding};
use crate::drift::model::unmanaged::Unmanaged;
use crate::drift::revert::removal::removals;
use crate::drift::rules::Rules;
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
        goals.keep_only(&request.only, &context.config.rules)?;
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

    fn keep_only(&mut self, names: &[String], rules: &Rules) -> Result<(), OpError> {
        let is_named = |addition: &Addition, name: &String| {
            [&addition.resource_type, &addition.import_id].contains(&name)
        };
        let all: Vec<_> = self.findings.iter().flat_map(|goal| additions(goal, rules)).collect();
        if let Some(name) =
            names.iter().find(|name| !all.iter().any(|(addition, _)| is_named(addition, name)))
        {
            return Err(OpError::BadInput(format!(
                "no addition here has the type or the import ID {name:?}; they have [{}]",
                listed(all.iter().map(|(addition, _)| format!("{:?}", addition.import_id)))
            )));
        }
        for goal in self.findings.iter_mut().filter(|_| !names.is_empty()) {
            let mut own = additions(goal, rules);
            own.retain(|(addition, _)| names.iter().any(|name| is_named(addition, name)));
            let kept = own.into_iter().flat_map(|(_, positions)| positions);
            goal.grounds.evidence = kept.map(|position| goal.grounds.evidence[position].clone()).collect();
        }
        self.findings.retain(|goal| names.is_empty() || !goal.grounds.evidence.is_empty());
        Ok(())
    }

    async fn add(&mut self, context: &Context, id: &str) -> Result<(), OpError> {
        let mut objects = context.store.unmanaged_by_id(id).await?;
        objects.retain(|object| context.reach.covers(&object.stack));
        let goal = match context.open_finding(id).await {
            Err(OpError::NotFound(_)) if !objects.is_empty() => None,
            Err(OpError::NotFound(why)) if context.store.last_unmanaged_run().await?.is_some() => {
                return Err(OpError::NotFound(format!("no unmanaged object has the ID {id:?}, and {why}")));
            }
            outcome => Some(outcome?),
        };
        match (goal, objects.len()) {
            (Some(goal), count) if count == 0 || goal.finding.id == id => {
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

/// What is adopted by an import, each with the positions of its evidence: the children that a list showed, and the
/// elements that the code leaves to separate resources.
pub(super) fn additions(goal: &TrackedFinding, rules: &Rules) -> Vec<(Addition, Vec<usize>)> {
    let evidence = &goal.grounds.evidence;
    let children = (evidence.iter().enumerate())
        .filter_map(|(position, own)| Some((own.added.as_ref()?.addition.clone(), vec![position])));
    let elements = (removals(goal, rules).into_iter())
        .filter(|removal| removal.evidence.iter().all(|position| evidence[*position].added.is_none()))
        .filter_map(|removal| Some((removal.import?, removal.evidence)));
    children.chain(elements).collect()
}

/// The rest of the evidence, which is adopted by an edit.
pub(super) fn moved<'g>(goal: &'g TrackedFinding, rules: &Rules) -> Vec<&'g Evidence> {
    let imported: Vec<usize> =
        additions(goal, rules).into_iter().flat_map(|(_, positions)| positions).collect();
    let evidence = goal.grounds.evidence.iter().enumerate();
    evidence.filter(|(position, _)| !imported.contains(position)).map(|(_, evidence)| evidence).collect()
}

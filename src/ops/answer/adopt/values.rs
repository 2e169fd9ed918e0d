//! Adopting values that have moved: the edits to a resource's own block, and their proof.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::drift::compare::Delta;
use crate::drift::judge::ProbeResult;
use crate::drift::model::evidence::{Evidence, TrackedFinding};
use crate::drift::model::finding::Kind;
use crate::drift::secrets::holds_seal;
use crate::drift::view::ResourceView;
use crate::engine::hcl::{self, Edit, FileEdit};
use crate::engine::plan::{Partial, PlanMode};
use crate::graph::address::Address;
use crate::ops::OpError;
use crate::ops::deploy_watch::DeployWatch;
use crate::ops::error::Unscrubbed;
use crate::ops::observe::{Judged, Observation, explain, observe};
use crate::ops::snapshot::Snapshot;
use crate::ops::stack::OpenStack;

/// The evidence of the resource's own attributes. An addition is at a path that is none of them.
pub(super) fn moved(finding: &TrackedFinding) -> impl Iterator<Item = &Evidence> {
    finding.grounds.evidence.iter().filter(|evidence| evidence.added.is_none())
}

pub(super) async fn edits_for(
    stack: &mut OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    goal: &TrackedFinding,
) -> Result<Vec<FileEdit>, Unscrubbed> {
    let (address, stored_at) = (&goal.finding.address, &goal.grounds.state_address);
    let (observation, judged) = observe(stack, snapshot, [stored_at].into_iter()).await?;
    let is_same = |now: &&TrackedFinding| {
        now.finding.id == goal.finding.id
            && moved(now).map(|it| &it.delta).eq(moved(goal).map(|it| &it.delta))
    };
    let current = judged.judgement.open.iter().find(is_same);
    let (Some(current), Some(seen)) = (current, observation.probed.seen.get(stored_at)) else {
        return Err(OpError::Refused(format!(
            "{address} has changed since it was last scanned; scan it again first"
        ))
        .into());
    };

    let view = stack.knowledge.view(address, &seen.sensitive, &[seen.state(), &seen.real]);
    let edits = edits_of(&moved(current).collect::<Vec<_>>(), address, &seen.real, &view)?;
    match hcl::adopt(stack.root.path(), stack.root.data_dir(), stack.root.binary.dialect, address, &edits) {
        Ok(files) if files.is_empty() => Err(OpError::Refused(format!(
            "the code of {address} has nothing that could be changed to match; use `driftd accept`"
        ))
        .into()),
        Ok(files) => Ok(files),
        Err(obstacle) => Err(OpError::Refused(stack.safe_text(&obstacle)).into()),
    }
}

/// The edit is right if a whole normal plan of the resource works, and the finding no longer holds.
pub(super) async fn prove(
    stack: &mut OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    watch: &mut DeployWatch,
    goal: &TrackedFinding,
) -> Result<Observation, Unscrubbed> {
    stack.progress("proving the edit with a plan");
    let began = stack.context.store.revision(&snapshot.primary.name).await?;
    let plan = stack
        .plan_targets(PlanMode::Normal, &[goal.finding.address.to_string()], Partial::Refuse)
        .await?
        .into_plan();
    let (mut probed, scope) = (ProbeResult::default(), BTreeSet::from([goal.grounds.state_address.clone()]));
    probed.add(plan.clone(), &scope);
    let (observation, Judged { judgement, .. }) =
        explain(stack, snapshot, probed, scope, Some(plan), began).await?;
    watch.confirm_undisturbed(stack, snapshot).await?;
    let still_holds = |open: &&TrackedFinding| {
        let overlaps =
            |own: &Evidence| moved(goal).any(|adopted| adopted.delta.path.overlaps(&own.delta.path));
        let is_harmless = matches!(open.finding.kind, Kind::StateStale | Kind::Ignored);
        open.finding.address == goal.finding.address
            && !is_harmless
            && open.grounds.evidence.iter().any(overlaps)
    };
    match (judgement.open.iter().find(still_holds), &observation.code.problem) {
        (_, Some(problem)) => Err(OpError::Failed(problem.to_string()).into()),
        (Some(open), _) => {
            Err(OpError::Refused(format!("it would leave a finding of the kind {}", open.finding.kind))
                .into())
        }
        (None, None) => Ok(observation),
    }
}

/// The edits that would make the code say what is `real`, wherever the evidence shows that it moved.
fn edits_of(
    evidence: &[&Evidence],
    address: &Address,
    real: &Value,
    view: &ResourceView<'_>,
) -> Result<Vec<Edit>, OpError> {
    let is_all_mentioned = evidence.iter().all(|evidence| evidence.mentioned);
    let mut edits = Vec::new();
    for Delta { path, inside, element, before, after } in
        evidence.iter().map(|evidence| evidence.delta.clone())
    {
        let whole = path.find(real).filter(|_| !inside.is_empty()).map(|document| view.seal(&path, document));
        if view.is_companion(&path) {
            continue;
        } else if [&before, &after, &json!(path)].into_iter().chain(&whole).any(holds_seal) {
            return Err(OpError::Refused(format!(
                "the change to {address} holds a secret, which driftd never writes; change the code by hand"
            )));
        } else if view.schema.is_read_only(&path) {
            return Err(OpError::Refused(format!(
                "no code can set {path} of {address}; use `driftd accept` instead"
            )));
        }
        let edit = match (element && inside.is_empty(), after.is_null()) {
            (true, true) => Edit::RemoveElement { path, element: before },
            (true, false) if !is_all_mentioned && view.rules.is_echo(path.attribute()) => {
                return Err(OpError::Refused(format!(
                    "the code leaves {path} of {address} to separate resources, which an inline value would \
                     fight with; add one and import it"
                )));
            }
            (true, false) => Edit::AddElement { path, element: after },
            // A document is written whole.
            (false, _) => Edit::Set { path, value: whole.or(Some(after)).filter(|value| !value.is_null()) },
        };
        if !edits.contains(&edit) {
            edits.push(edit);
        }
    }
    Ok(edits)
}

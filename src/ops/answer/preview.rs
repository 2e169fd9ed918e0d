//! What an answer would do, to be shown before it is done.

use serde::{Deserialize, Serialize};

use crate::drift::model::evidence::{Added, TrackedFinding};
use crate::drift::model::finding::{Finding, Kind};
use crate::drift::plan::lifecycle::Declarations;
use crate::drift::plan::{Plan, PlannedAction};
use crate::drift::revert::approval::Answer;
use crate::drift::revert::approval::bypass::Bypass;
use crate::text::listed;

/// What an answer would do, to be shown before it is done.
#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Preview {
    pub findings: Vec<Finding>,
    pub effects: Vec<String>,
    pub warnings: Vec<String>,
}

pub(super) fn preview<'a>(
    goals: impl Iterator<Item = &'a TrackedFinding>,
    answer: Answer,
    plan: Option<&Plan>,
) -> Preview {
    let mut all = Preview { findings: Vec::new(), effects: Vec::new(), warnings: Vec::new() };
    for Preview { findings, effects, warnings } in goals.map(|goal| preview_one(goal, answer, plan)) {
        all.findings.extend(findings);
        all.effects.extend(effects);
        all.warnings.extend(warnings);
    }
    all
}

/// What a plain plan would have changed too.
pub(super) fn passed_by(bypass: &Bypass) -> Option<String> {
    let resources = bypass.spared.iter().map(ToString::to_string);
    let outputs = bypass.outputs.iter().map(|name| format!("the output {name}"));
    let all: Vec<String> =
        resources.chain(outputs).chain(bypass.skips_moves.then(|| "moves".to_owned())).collect();
    (!all.is_empty())
        .then(|| format!("pass by, and leave as it is, what else a deploy would change: {}", listed(all)))
}

/// Another system may have changed these after the last scan, and the object has taken that with it.
pub(super) fn ignored_by_recreated(goals: &[TrackedFinding], declarations: &Declarations) -> Vec<String> {
    let warning = |goal: &TrackedFinding| {
        let address = &goal.finding.address;
        let ignored = &declarations.get(&address.block())?.ignore_changes;
        let names =
            ignored.iter().map(|path| if path.is_empty() { "all".to_owned() } else { path.to_string() });
        (goal.finding.kind == Kind::Deleted && !ignored.is_empty()).then(|| {
            format!(
                "what {address} ignores ({}) will be as the state has it, without any later change",
                listed(names)
            )
        })
    };
    goals.iter().filter_map(warning).collect()
}

/// The apply stores all that it refreshed.
pub(super) fn absorbed(bypass: &Bypass, open: &[TrackedFinding], goals: &[TrackedFinding]) -> Option<String> {
    let is_absorbed = |finding: &&Finding| {
        finding.kind.is_drift()
            && !finding.absorbed
            && bypass.spared.contains(&finding.address)
            && goals.iter().all(|goal| goal.finding.id != finding.id)
    };
    let all = Vec::from_iter(open.iter().map(|open| &open.finding).filter(is_absorbed).map(|it| &it.address));
    (!all.is_empty()).then(|| {
        format!(
            "the state will store the drift of {}; it stays open, but only a gate with this database sees it",
            listed(all)
        )
    })
}

fn preview_one(goal: &TrackedFinding, answer: Answer, plan: Option<&Plan>) -> Preview {
    let finding = goal.finding.clone();
    let address = &finding.address;
    let (mut effects, mut warnings) = (Vec::new(), Vec::new());
    match answer {
        Answer::Accept => {
            effects.push(match plan {
                Some(_) => {
                    format!("store {address} in the state as it really is, changing nothing in the cloud")
                }
                None => format!("close this finding; the state has {address} as it really is"),
            });
            for (_, Added { addition, .. }) in goal.additions() {
                effects.push(format!(
                    "leave {} {} as it is, and list it as unmanaged",
                    addition.resource_type, addition.import_id
                ));
            }
            for (evidence, change) in goal.grounds.evidence.iter().zip(&finding.changes) {
                if evidence.code_decides && finding.kind.is_drift() {
                    let place = change.place();
                    warnings.push(format!(
                        "the code says otherwise at {place} of {address}, so the next deploy will undo this; `driftd adopt` changes the code"
                    ));
                }
            }
            if finding.kind == Kind::Deleted {
                warnings.push(format!(
                    "the next deploy will create {address} again, unless it is removed from the code"
                ));
            }
        }
        Answer::Revert(allowed) => {
            let action = plan
                .and_then(|plan| plan.changes.get(address))
                .map_or(&PlannedAction::Update, |change| &change.movement.action);
            let besides =
                if allowed.overwrite_secrets { "may write its secrets anew" } else { "change nothing else" };
            effects.push(format!("{} {address}, and {besides}", action.verb()));
            effects.extend(finding.changes.iter().map(|change| change.undone().describe(Kind::OutOfBand)));
            for (evidence, change) in goal.grounds.evidence.iter().zip(&finding.changes) {
                let is_left = !(evidence.code_decides || evidence.prospects.is_companion);
                if is_left && *action == PlannedAction::Update {
                    warnings.push(format!(
                        "the plan does not set {} of {address}; if that does not go back with the rest, it stays open",
                        change.place()
                    ));
                }
            }
            if *action != PlannedAction::Update {
                warnings.push(format!("the new {address} will have none of the old one's data"));
            }
        }
    }
    Preview { findings: vec![finding], effects, warnings }
}

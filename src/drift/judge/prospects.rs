//! What only the judge can see of the answers to a difference, since it has the schema and the plans.

use serde_json::json;

use super::case::Case;
use crate::drift::compare::Delta;
use crate::drift::model::evidence::{Evidence, Prospects, RevertRisk};
use crate::drift::model::finding::Kind;
use crate::drift::revert::field_managers::would_conflict;
use crate::drift::revert::gate::{PROTECTED, severity_of};
use crate::drift::rules::rating::rate;
use crate::drift::secrets::holds_seal;

impl Case<'_> {
    /// The evidence is not sealed yet.
    pub fn note_prospects(&self, kind: Kind, all: &mut [Evidence]) {
        for evidence in all.iter_mut().filter(|evidence| kind.is_drift() && evidence.added.is_none()) {
            let delta = &evidence.delta;
            let mut forcing =
                self.normal_plan.iter().chain(&self.deploy).flat_map(|plan| &plan.replace_paths);
            let severity = severity_of(&rate(self.view, delta), evidence.risk == RevertRisk::Selected);
            evidence.prospects = Prospects {
                is_companion: self.is_companion(&delta.path),
                is_unwritable: self.is_read_only(delta)
                    || self.holds_a_secret(evidence)
                    || self.would_fight_siblings(evidence),
                forces_replacement: forcing.any(|path| path.overlaps(&delta.path)),
                has_another_manager: evidence.code_decides && would_conflict(self.address, &self.real, delta),
                is_minor: kind != Kind::Conflict && severity < Some(PROTECTED),
            };
        }
    }

    /// A document is written whole, so a secret anywhere in it counts.
    fn holds_a_secret(&self, evidence: &Evidence) -> bool {
        let Delta { path, inside, before, after, .. } = evidence.sealed(self.view).delta;
        let whole_does = || {
            let (at, document) = (&evidence.delta.path, evidence.delta.path.find(&self.real));
            *self
                .shared
                .holding_secrets
                .get(at, || document.is_some_and(|all| holds_seal(&self.view.seal(at, all))))
        };
        [&before, &after, &json!(path)].into_iter().any(holds_seal) || (!inside.is_empty() && whole_does())
    }

    /// An inline element would fight with the separate resources.
    fn would_fight_siblings(&self, Evidence { delta, mentioned, .. }: &Evidence) -> bool {
        let has_come = delta.element && delta.inside.is_empty() && !delta.after.is_null();
        has_come && !mentioned && self.view.rules.is_echo(delta.path.attribute())
    }
}

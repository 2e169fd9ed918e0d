//! The gate's verdict in words, with the ways on. It quotes nothing from the cloud or the code, so it can
//! stand in Markdown as it is.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::resource::UNSEEN;
use super::{Gate, Undoing};
use crate::drift::model::answers::{Offer, Verb, command};
use crate::text::{count, listed};

const MOST_IDS: usize = 20;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "GateVerdict")]
pub struct Verdict {
    pub passed: bool,
    /// How many resources stop the deploy.
    pub resources: usize,
    /// The verdict in words, and then the ways on.
    pub message: Vec<String>,
    #[serde(flatten)]
    pub gate: Gate,
}

impl Gate {
    /// `flags` ends each command that it suggests.
    pub fn into_verdict(self, flags: &str) -> Verdict {
        let resources = resources_among(&self.blocking);
        Verdict { passed: resources == 0, resources, message: self.message(flags), gate: self }
    }

    fn message(&self, flags: &str) -> Vec<String> {
        let changes_to =
            |all: &[Undoing]| format!("changes made by hand to {}", count(resources_among(all), "resource"));
        if self.blocking.is_empty() {
            return vec![match self.rejected.as_slice() {
                [] => "This plan undoes no hand-made change of medium severity or above.".to_owned(),
                all => format!("This plan may go ahead: the {} were rejected.", changes_to(all)),
            }];
        }
        let (kept, open): (Vec<&Undoing>, Vec<&Undoing>) =
            self.blocking.iter().partition(|undoing| undoing.held || undoing.pull_request.is_some());
        let (unscanned, scanned): (Vec<&Undoing>, Vec<&Undoing>) =
            open.iter().partition(|undoing| undoing.answers.is_empty());
        let (exposing, others): (Vec<&Undoing>, Vec<&Undoing>) =
            scanned.iter().partition(|undoing| undoing.exposes);
        let links: BTreeSet<&str> = kept.iter().filter_map(|it| it.pull_request.as_ref()?.link()).collect();
        let reject = Offer::plain(Verb::Reject);

        let mut lines = vec![format!("This plan would undo {}.", changes_to(&self.blocking))];
        if self
            .blocking
            .iter()
            .any(|undoing| undoing.note.as_deref().is_some_and(|note| note.contains(UNSEEN)))
        {
            lines.push(
                "The plan does not show all that the last scan saw. If real has gone back, scan first."
                    .to_owned(),
            );
        }
        let exposed = resources_among(open.iter().copied().filter(|undoing| undoing.exposes));
        if exposed > 0 {
            let ids = Vec::from_iter(ids_of(&exposing).into_iter().take(MOST_IDS)).join(" ");
            lines.push(format!(
                "Those changes expose {}. To let this deploy put that right, run `{}`.",
                count(exposed, "resource"),
                command(&reject.arguments(if ids.is_empty() { "ID" } else { &ids }), flags)
            ));
        }
        let adopts = |undoing: &Undoing| undoing.answers.iter().find(|it| it.answer == Verb::Adopt).cloned();
        let adoptable: Vec<&Undoing> =
            scanned.iter().copied().filter(|undoing| adopts(undoing).is_some()).collect();
        if let Some(adopt) = adoptable.first().and_then(|undoing| adopts(undoing)) {
            lines.push(format!(
                "To keep a change, run `{}`, and plan again.",
                for_one(&adopt, &adoptable, flags)
            ));
        }
        if !others.is_empty() {
            lines.push(format!(
                "To let the deploy undo a change, run `{}`.",
                for_one(&reject, &others, flags)
            ));
        }
        if !unscanned.is_empty() {
            lines.push(format!(
                "The gate knows of no scan that saw the present values of {}. Scan first, and give the gate that \
                 scan's database or `--server`; `driftd reject` or `driftd adopt` can then answer the finding.",
                count(resources_among(unscanned), "resource")
            ));
        }
        if kept.iter().any(|undoing| undoing.held) {
            lines.push("A held change cannot be rejected until its hold ends or is released.".to_owned());
        }
        if kept.iter().any(|undoing| undoing.pull_request.is_some()) {
            let advice = "A pull request would keep a change. Merge it and plan again, or close it";
            lines.push(if links.is_empty() {
                format!("{advice}.")
            } else {
                format!("{advice}: {}", listed(links))
            });
        }
        lines
    }
}

fn resources_among<'a>(all: impl IntoIterator<Item = &'a Undoing>) -> usize {
    all.into_iter().map(|undoing| &undoing.address).collect::<BTreeSet<_>>().len()
}

fn ids_of<'a>(all: &[&'a Undoing]) -> BTreeSet<&'a str> {
    all.iter().filter_map(|undoing| undoing.finding.as_deref()).collect()
}

/// Each of several findings may be a hotfix, so no command to be pasted answers them all.
fn for_one(offer: &Offer, all: &[&Undoing], flags: &str) -> String {
    let ids = ids_of(all);
    command(&offer.arguments(ids.first().filter(|_| ids.len() == 1).unwrap_or(&"ID")), flags)
}

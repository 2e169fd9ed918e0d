//! Findings as the rows of a list, on whichever page.

use askama::Template;
use askama::filters::HtmlSafe;

use super::links::finding_link;
use super::parts::{Badge, Moment, Tone};
use super::words::{Prose, kind_words, line};
use crate::drift::model::destruction::Destruction;
use crate::drift::model::finding::{ActionStatus, Finding, Kind};
use crate::drift::model::provenance;
use crate::text::shorten;

#[derive(Template)]
#[template(path = "finding_list.html")]
pub struct FindingList {
    pub rows: Vec<FindingRow>,
}

pub struct FindingRow {
    /// Whether it is ticked, where it can be.
    pub pick: Option<bool>,
    id: String,
    link: String,
    address: String,
    badge: Badge,
    marks: Vec<Badge>,
    what: String,
    next_deploy: Option<Prose>,
    /// Where it is, and who made it.
    provenance: String,
    stack: String,
    since: Moment,
}

impl HtmlSafe for FindingList {}

impl FindingList {
    pub fn of(findings: &[Finding]) -> FindingList {
        FindingList { rows: findings.iter().map(FindingRow::of).collect() }
    }
}

impl FindingRow {
    fn of(finding: &Finding) -> FindingRow {
        let first = finding.changes.first().map(|change| change.describe(finding.kind));
        let mut what = first.filter(|_| finding.kind != Kind::Deleted).or(finding.reason.clone());
        if finding.kind == Kind::Ignored {
            what = Some(finding.places_and_reason());
        } else if let (Some(what), more @ 1..) = (&mut what, finding.changes.len().saturating_sub(1)) {
            *what = format!("{} and {more} more", shorten(what, 160));
        }
        let place = finding.cloud.as_ref().and_then(provenance::short_place);
        let people = provenance::people(&finding.changed_by).map(|people| format!("by {people}"));
        FindingRow {
            pick: None,
            id: finding.id.clone(),
            link: finding_link(&finding.id),
            address: line(&finding.address),
            badge: Badge::of_finding(finding),
            marks: marks(finding),
            what: shorten(what.as_deref().unwrap_or(kind_words(finding.kind).0), 200),
            next_deploy: finding.next_deploy.as_ref().map(|sentence| Prose::of(&shorten(sentence, 200))),
            provenance: Vec::from_iter(place.into_iter().chain(people)).join(" · "),
            stack: finding.stack.clone(),
            since: Moment::past(finding.first_seen),
        }
    }
}

fn marks(finding: &Finding) -> Vec<Badge> {
    let destruction = finding.destruction().map(|destruction| match destruction {
        Destruction::Destroyed => (Tone::High, "A deploy would destroy it"),
        Destruction::Replaced => (Tone::High, "A deploy would destroy and recreate it"),
        Destruction::ReplacesOthers => (Tone::Medium, "A deploy would replace resources"),
    });
    let action = match finding.action.status {
        _ if finding.pull_request.is_some() => Some((Tone::Clean, "Pull request")),
        ActionStatus::Failed => Some((Tone::Blind, "Answer failed")),
        _ if finding.rejection.is_some() => Some((Tone::Medium, "Rejected")),
        ActionStatus::Blocked => Some((Tone::Muted, "Revert blocked")),
        ActionStatus::None | ActionStatus::Reverted => None,
    };
    let all = [finding.exposes.then_some((Tone::High, "Exposes")), destruction, action];
    all.into_iter().flatten().map(|(tone, words)| Badge::new(tone, words)).collect()
}

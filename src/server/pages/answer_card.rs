//! The answers on a finding's page: as buttons, or for a viewer, as what each would do.

use askama::Template;
use askama::filters::HtmlSafe;

use super::FormKey;
use super::draft::Draft;
use super::links::finding_link;
use super::words::Prose;
use crate::drift::model::answers::{Flag, Offer, Verb, command};
use crate::drift::model::finding::{Finding, Kind};

const SPANS: [(&str, &str); 4] = [("1h", "1 hour"), ("4h", "4 hours"), ("1d", "1 day"), ("7d", "7 days")];
const USUAL_SPAN: &str = "4h";

#[derive(Template)]
#[template(path = "answer_card.html")]
pub struct AnswerCard<'a> {
    finding: &'a Finding,
    link: String,
    offers: Vec<Offered>,
    /// The boxes of a revert, each after its field's name.
    permissions: Vec<(&'static str, &'static str)>,
    pub is_held: bool,
    pub draft: Draft,
    /// Why the form that was just sent was refused.
    pub refusal: Option<Prose>,
    pub key: Option<FormKey>,
}

struct Offered {
    answer: Verb,
    /// What its button sends.
    button: &'static str,
    action: &'static str,
    name: &'static str,
    effect: &'static str,
    command: String,
}

impl HtmlSafe for AnswerCard<'_> {}

impl<'a> AnswerCard<'a> {
    /// As a viewer sees it. `flags` end each command.
    pub fn of(finding: &'a Finding, flags: &str) -> AnswerCard<'a> {
        AnswerCard {
            finding,
            link: finding_link(&finding.id),
            offers: finding.answers.iter().map(|offer| offered(finding, offer, flags)).collect(),
            permissions: permissions(finding),
            is_held: false,
            draft: Draft::default(),
            refusal: None,
            key: None,
        }
    }

    fn has_field_for_draft(&self) -> bool {
        self.key.is_some() && !self.offers.is_empty()
    }

    fn is_chosen(&self, span: &str) -> bool {
        span == self.draft.span.as_deref().unwrap_or(USUAL_SPAN)
    }
}

fn offered(finding: &Finding, offer: &Offer, flags: &str) -> Offered {
    let is_deleted = finding.kind == Kind::Deleted;
    let (button, action, name) = match offer.answer {
        Verb::Revert if offer.flags.contains(&Flag::Remove) => ("remove", "Plan a removal", "Remove"),
        Verb::Revert => ("revert", "Plan a revert", "Revert"),
        Verb::Reject => ("reject", "Reject it", "Reject"),
        Verb::Accept => ("accept", "Plan an accept", "Accept"),
        Verb::Adopt if offer.flags.contains(&Flag::PullRequest) => {
            ("pull_request", "Plan a pull request", "Pull request")
        }
        Verb::Adopt => ("adopt", "Get the adopt patch", "Adopt"),
    };
    let effect = match offer.answer {
        Verb::Revert if offer.flags.contains(&Flag::Remove) => {
            "Delete what was added by hand, and put the rest back to what was deployed."
        }
        Verb::Revert if is_deleted => "Create the object again as it was deployed, without its data.",
        Verb::Revert => "Put the cloud back to what was deployed, and change nothing else.",
        Verb::Reject => "Let the next deploy undo it. The finding stays open until then.",
        Verb::Accept if finding.is_only_additions() => "Leave it there without code, and close the finding.",
        Verb::Accept => {
            "Store the real value in the state, and close the finding. Where the code says otherwise, the next deploy undoes it."
        }
        Verb::Adopt if offer.flags.contains(&Flag::PullRequest) => {
            "Keep the change, with a pull request that writes it into the code."
        }
        Verb::Adopt if is_deleted => "Keep the change, with a diff that takes the object out of the code.",
        Verb::Adopt => "Keep the change, with a diff that writes it into the code.",
    };
    let command = command(&offer.arguments(&finding.id), flags);
    Offered { answer: offer.answer, button, action, name, effect, command }
}

fn permissions(finding: &Finding) -> Vec<(&'static str, &'static str)> {
    if finding.kind == Kind::Deleted {
        return vec![("recreate", "Allow creating it again, without its data. This revert needs that.")];
    }
    if finding.is_only_additions() {
        return Vec::new();
    }
    let replace = match finding.takes(Flag::Replace) {
        true => "Allow replacing it, without its data. This revert needs that.",
        false => "Allow replacing it, if it cannot be changed in place",
    };
    vec![
        ("replace", replace),
        ("overwrite_secrets", "Allow writing its secrets anew, over any that were rotated since"),
    ]
}

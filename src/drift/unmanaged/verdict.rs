//! Which of the rules about one object decides.

use super::{Managed, Seen};
use crate::drift::model::finding::Severity;
use crate::drift::model::unmanaged::Place;
use crate::drift::rules::inventory::{Object, PlacedRule};
use crate::drift::rules::{Level, Rules};
use crate::graph::address::Address;

/// One listed object, and all that bears on it.
pub struct Case<'a> {
    /// Only its type means anything.
    pub address: &'a Address,
    pub object: Object<'a>,
    /// The note under which it is remembered among its like, so that it is not found beside itself.
    pub mark: &'a str,
    pub place: &'a Place,
    /// Those about its type, the users' last.
    pub rules: Vec<PlacedRule<'a>>,
    pub all_rules: &'a Rules,
    pub managed: &'a Managed,
    pub seen: &'a Seen,
}

/// Its reason is not yet masked.
#[derive(Clone)]
pub struct Verdict {
    /// None for a hidden object.
    pub severity: Option<Severity>,
    pub exposes: bool,
    pub reason: Option<String>,
}

impl Case<'_> {
    pub fn is_managed_by_another(&self) -> bool {
        self.last(|placed| placed.rule.managed).is_some()
    }

    pub fn exposure(&self) -> Option<Verdict> {
        self.last(|placed| placed.rule.exposes)
    }

    /// `owner` says which service made the object, if one did.
    pub fn verdict(&self, owner: Option<&str>, exposure: Option<Verdict>) -> Verdict {
        let exposes = exposure.is_some();
        let counts =
            |placed: &PlacedRule<'_>| !(placed.rule.managed || (exposes && placed.rule.unless_exposed));
        let hides = |placed: &PlacedRule<'_>| placed.rule.severity == Some(Level::Ignore);

        let users = self.last(|placed| placed.is_users() && counts(placed));
        if let Some(ignored) = users.clone().filter(|verdict| verdict.severity.is_none()) {
            return ignored;
        }
        let unhidden = |by_user: bool| self.last(|placed| placed.rule.unhide && placed.is_users() == by_user);
        if unhidden(true).is_none() {
            if let Some(owner) = owner {
                return Verdict { severity: None, exposes: false, reason: Some(owner.to_owned()) };
            }
            let hidden = self.last(|placed| !placed.is_users() && hides(placed) && counts(placed));
            if let Some(hidden) = hidden.filter(|_| unhidden(false).is_none()) {
                return hidden;
            }
        }
        let by_type = || self.last(|placed| counts(placed) && !hides(placed) && !placed.rule.exposes);
        let unknown = Verdict { severity: Some(Severity::Medium), exposes, reason: None };
        Verdict { exposes, ..users.or(exposure).or_else(by_type).unwrap_or(unknown) }
    }

    /// By the last of the chosen rules that holds.
    fn last(&self, is_chosen: impl Fn(&PlacedRule<'_>) -> bool) -> Option<Verdict> {
        self.rules.iter().rev().filter(|placed| is_chosen(placed)).find_map(|placed| self.by(*placed))
    }

    fn by(&self, placed: PlacedRule<'_>) -> Option<Verdict> {
        let rule = placed.rule;
        if !rule.describes(&self.object) {
            return None;
        }
        let mut found = None;
        if let Some(beside) = &rule.beside {
            let mut everywhere = [&self.managed.neighbours, &self.seen.0].into_iter();
            let note = everywhere
                .find_map(|neighbours| neighbours.find(placed, beside, &self.object, self.place))?;
            if note == self.mark {
                return None;
            }
            found = (beside.exposed && !note.is_empty()).then(|| note.to_owned());
        }
        if rule.like.is_some() {
            found = Some(rule.likeness(self.object.attributes, &self.all_rules.for_resource(self.address))?);
        }
        Some(Verdict {
            severity: rule.severity.and_then(Level::severity),
            exposes: rule.exposes,
            reason: placed.reason().or(found),
        })
    }
}

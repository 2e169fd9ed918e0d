//! Moves that are no person's: a sibling's, a scaler's, a controller's or the platform's, and those that
//! only follow an ignored argument. Each is reported as ignored, with the reason that is given here.

use std::sync::Arc;

use chrono::DateTime;
use serde_json::Value;

use super::case::Case;
use super::evaluated::stated_leaves;
use super::probe_result::Elsewhere;
use super::referrers::refers_to;
use crate::drift::compare::Delta;
use crate::drift::model::evidence::Evidence;
use crate::drift::model::finding::Kind;
use crate::drift::model::path::{AttributePath, Step};
use crate::drift::model::values::{is_empty, leaves};
use crate::drift::plan::schema::Schema;
use crate::drift::rules::AttributePattern;
use crate::drift::rules::rating::{is_rated_by_user, rate};
use crate::graph::address::Address;
use crate::text::Memo;

const PLATFORMS: &str =
    "no code can set it, and it shows neither content nor exposure, so it is the platform's";
/// Words in an attribute's name that do not say what it holds.
const PLAIN_WORDS: [&str; 4] = ["id", "arn", "name", "type"];

impl Case<'_> {
    /// Why the difference is not drift, if it is somebody else's in all its parts.
    pub fn set_aside(&self, delta: &Delta) -> Option<String> {
        if is_rated_by_user(self.view, delta) && rate(self.view, delta).names_path {
            return None;
        }
        let reason = |part: &AttributePath| match self.claim_on(delta, part) {
            Some(claim) if self.view.schema.is_read_only(part) => Some(claim),
            Some(claim) => {
                self.is_unset(delta, part).then(|| format!("the code leaves it unset, and {claim}"))
            }
            None => self.is_platforms(delta, part).then(|| PLATFORMS.to_owned()),
        };
        let reasons: Option<Vec<String>> = self.moved_parts(delta).iter().map(reason).collect();
        reasons?.into_iter().min_by_key(|reason| reason == PLATFORMS)
    }

    /// Whether it turns on the evaluated code if the difference is set aside.
    pub fn may_be_set_aside(&self, delta: &Delta) -> bool {
        let mut turns_on_code = false;
        for part in &self.moved_parts(delta) {
            match (self.claim_on(delta, part), self.view.schema.is_read_only(part)) {
                (Some(_), true) => {}
                (Some(_), false) => turns_on_code = true,
                (None, true) if !self.reveals(delta, part) => turns_on_code = true,
                (None, _) => return false,
            }
        }
        turns_on_code
    }

    /// It reads as gone only because it is a file of another machine.
    pub fn is_written_elsewhere(&self) -> bool {
        match self.stack.input.probed.seen.get(self.stored_at).and_then(|seen| seen.elsewhere) {
            Some(Elsewhere::Certainly) => true,
            Some(Elsewhere::UnlessSeenHere) => !self.stack.memory.baselines.contains_key(self.stored_at),
            None => false,
        }
    }

    /// A deploy has just removed the sibling that had put this element there.
    pub fn left_with_its_sibling(&self, delta: &Delta) -> bool {
        let mut gone = self.stack.vacated.iter().filter(|((of_type, _), _)| self.may_manage(of_type, delta));
        is_empty(&delta.after)
            && gone.any(|(_, sibling)| refers_to(sibling, &self.state) && holds(sibling, delta))
            && self.code_sets(delta, &delta.place()) != Some(true)
    }

    /// A version or the like, which moves with whichever argument does: there is no content that it could
    /// be the only sign of.
    pub fn is_companion(&self, path: &AttributePath) -> bool {
        let mut causes = self.ownership.causes_of(path).peekable();
        self.view.is_companion(path)
            || (self.view.schema.is_read_only(path)
                && causes.peek().is_some()
                && causes.all(|cause| self.arguments_like(cause).is_empty()))
    }

    /// The differences to rate. A version or a hash says nothing new beside the argument that it follows.
    pub fn without_followers<'e>(&self, evidence: &'e [Evidence]) -> Vec<&'e Delta> {
        let deltas = || evidence.iter().map(|evidence| &evidence.delta);
        let moved = Memo::default();
        let has_moved = |cause: &AttributePattern| {
            let is_it = |other: &Delta| cause.covers(&other.path) && self.view.is_content(&other.path);
            *moved.get(&cause.to_string(), || deltas().any(is_it))
        };
        let follows = |delta: &Delta| {
            self.is_read_only(delta)
                && self.ownership.causes_of(&delta.path).any(has_moved)
                && !is_rated_by_user(self.view, delta)
        };
        deltas().filter(|delta| !follows(delta)).collect()
    }

    /// Who has a claim to `part`, should the code leave it to them.
    fn claim_on(&self, delta: &Delta, part: &AttributePath) -> Option<String> {
        if let Some(argument) = &*self.shared.ignored_causes.get(part, || self.ignored_cause(part)) {
            return Some(format!("it follows {argument}, which is ignored"));
        }
        let owner = Option::clone(&self.shared.owners.get(part, || self.owner_by_rule(part)));
        let owner = owner.or_else(|| self.sibling_holding(delta).map(Address::to_string));
        owner.map(|owner| format!("it belongs to {owner}"))
    }

    fn is_unset(&self, delta: &Delta, part: &AttributePath) -> bool {
        match self.code_sets(delta, part) {
            Some(is_set) => !is_set,
            None if self.deploy.as_ref().is_some_and(|plan| plan.touches(delta)) => false,
            None => {
                let is_left_alone = self.normal_plan.as_ref().is_some_and(|plan| !plan.touches(delta));
                (is_left_alone && !self.mentions(part.attribute()))
                    || self.was_judged(delta, |kind| kind == Kind::Ignored)
            }
        }
    }

    /// A provider that can work a value out from the code, as Helm's does a release's objects, shows content by it.
    fn is_platforms(&self, delta: &Delta, part: &AttributePath) -> bool {
        self.view.schema.is_read_only(part)
            && !self.reveals(delta, part)
            && !self.code_sets(delta, part).unwrap_or_else(|| self.was_judged(delta, Kind::is_drift))
    }

    fn was_judged(&self, delta: &Delta, is_kind: impl Fn(Kind) -> bool) -> bool {
        self.remembered.about(&self.comparer, delta).any(|(kind, _)| is_kind(*kind))
    }

    /// Whether a read-only part shows content or exposure.
    fn reveals(&self, delta: &Delta, part: &AttributePath) -> bool {
        let values = leaves(&delta.value_path(), delta.subject());
        let is_telling = |(path, leaf): &(AttributePath, &Value)| {
            let is_text = leaf.as_str().is_some_and(|text| DateTime::parse_from_rfc3339(text).is_err());
            self.ownership.reveals(path) || (is_text && self.view.is_sensitive(path))
        };
        let is_whole = *part == delta.place();
        self.ownership.reveals(part)
            || (if is_whole { values.iter().any(is_telling) } else { self.view.is_sensitive(part) })
            || self.ownership.causes_of(part).any(|cause| !self.arguments_like(cause).is_empty())
            || (is_whole && (self.view.rules.is_echo(part.attribute()) || rate(self.view, delta).names_path))
    }

    /// The argument that `part` follows, if `ignore_changes` or a rule covers it.
    fn ignored_cause(&self, part: &AttributePath) -> Option<AttributePath> {
        let listed = self.declaration.map_or(&[][..], |declaration| &declaration.ignore_changes);
        let is_ignored = |argument: &AttributePath| {
            self.declaration.is_some_and(|own| own.ignoring(argument, self.view.schema).is_some())
                || self.view.rules.rate(argument).is_some_and(|rating| rating.severity.is_none())
        };
        self.ownership.causes_of(part).find_map(|cause| {
            let named = listed.iter().filter(|entry| cause.covers(entry));
            named.chain(self.arguments_like(cause).iter()).find(|argument| is_ignored(argument)).cloned()
        })
    }

    /// The arguments that match and that the object has, or may have because they are write-only.
    fn arguments_like(&self, pattern: &AttributePattern) -> Arc<Vec<AttributePath>> {
        self.shared.arguments.get(&pattern.to_string(), || self.find_arguments(pattern))
    }

    fn find_arguments(&self, pattern: &AttributePattern) -> Vec<AttributePath> {
        let mut paths: Vec<_> =
            leaves(&AttributePath::default(), &self.state).into_iter().map(|(path, _)| path).collect();
        if let Schema::Object(fields) = self.view.schema {
            paths.extend(
                fields.iter().filter(|(_, field)| field.write_only).map(|(name, _)| AttributePath::of(name)),
            );
        }
        paths.retain(|path| pattern.covers(path) && !self.view.schema.is_read_only(path));
        paths
    }

    /// An entry whose sibling is at hand says the most.
    fn owner_by_rule(&self, part: &AttributePath) -> Option<String> {
        let owners: Vec<_> = self.ownership.owners_of(part, &self.real).collect();
        let named = owners.iter().filter(|owner| owner.sibling.is_some()).find_map(|owner| {
            let siblings = self.stack.referrers.of(&self.state, |of_type| owner.has_sibling_type(of_type));
            let (sibling, _) = siblings
                .into_iter()
                .find(|(address, values)| *address != self.stored_at && owner.has_sibling_value(values))?;
            Some(format!("{} ({sibling})", owner.by))
        });
        named.or_else(|| owners.iter().find(|owner| owner.sibling.is_none()).map(|owner| owner.by.clone()))
    }

    /// An echo that no rule knows: a resource that depends on this one, is called after the attribute, and
    /// was deployed with what came. For what went, it must be gone itself, which is reported there.
    fn sibling_holding(&self, delta: &Delta) -> Option<&Address> {
        let input = self.stack.input;
        let is_sibling = |(address, values): &(&Address, &Value)| {
            let upstream = input.state.dependencies.get(&address.resource());
            let is_gone = input.probed.seen.get(*address).is_some_and(|seen| seen.real.is_null());
            upstream.is_some_and(|blocks| blocks.contains(&self.stored_at.block()))
                && is_gone == is_empty(&delta.after)
                && holds(values, delta)
        };
        let referrers = self.stack.referrers.of(&self.state, |of_type| self.may_manage(of_type, delta));
        referrers.into_iter().find(is_sibling).map(|(address, _)| address)
    }

    /// Whether resources of this type are called after the attribute, as `…_grant_role` is after `roles`.
    fn may_manage(&self, of_type: &str, delta: &Delta) -> bool {
        let (own, attribute) = (self.address.resource_type.as_str(), delta.path.attribute());
        let mut words = attribute.split('_').map(singular).filter(|word| !PLAIN_WORDS.contains(word));
        of_type != own
            && of_type.split('_').next() == own.split('_').next()
            && !self.view.rules.is_echo(attribute)
            && words.any(|word| of_type.split('_').skip(1).any(|other| singular(other) == word))
    }
}

/// Whether the sibling has every value that came or went. A number or a switch must have the same name there.
fn holds(sibling: &Value, delta: &Delta) -> bool {
    let moved = if is_empty(&delta.after) { &delta.before } else { &delta.after };
    let (wanted, own) = (stated_leaves(&delta.place(), moved), leaves(&AttributePath::default(), sibling));
    let name = |path: &AttributePath| path.0.iter().rfind(|step| matches!(step, Step::Key(_))).cloned();
    !wanted.is_empty()
        && wanted.iter().all(|(path, leaf)| {
            own.iter().any(|(at, value)| value == leaf && (leaf.is_string() || name(at) == name(path)))
        })
}

/// Enough of a word to tell `policies` and `policy` for one.
fn singular(word: &str) -> &str {
    ["ies", "s", "y"].iter().find_map(|ending| word.strip_suffix(ending)).unwrap_or(word)
}

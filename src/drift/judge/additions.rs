//! Verdicts on a resource's children, which only a list shows.
//!
//! A child is an addition if it came after driftd first listed its kind there, and neither code nor the cloud
//! accounts for it. One that is not listed in this pass stays as it was.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::JudgeInput;
use super::case::Case;
use super::real::Verdict;
use super::stack_context::Managed;
use crate::drift::additions::{Claims, is_claimed_by_name};
use crate::drift::compare::Delta;
use crate::drift::model::addition::{Addition, Child, Children, Family, KnownChildren, fingerprint};
use crate::drift::model::evidence::{Added, Evidence};
use crate::drift::model::finding::{Kind, MASK};
use crate::drift::model::path::AttributePath;
use crate::drift::model::report::{UncheckedChildren, UnmanagedChild};
use crate::drift::secrets::{Unsealer, shown};

/// What may manage a child.
#[derive(Clone, Copy)]
pub(super) enum Claimant {
    /// The resource at this position of `StackContext::managed`.
    Deployed(usize),
    /// An `import` block of this stack that is not deployed yet.
    Import,
}

/// What one resource's lists come to.
#[derive(Default)]
pub(super) struct ChildVerdicts {
    pub evidence: Vec<Verdict>,
    /// The families that are not as they were known.
    pub known: KnownChildren,
    pub unmanaged: Vec<UnmanagedChild>,
    pub unchecked: Vec<UncheckedChildren>,
}

/// Empty if nothing was listed.
pub(super) fn claims(input: &JudgeInput<'_>, managed: &[Managed<'_>]) -> Claims<Claimant> {
    let listed = input.probed.children.values().flatten().flat_map(|children| &children.found);
    let values: Vec<&Value> = listed.map(|child| &child.values).collect();
    let rules = input.knowledge.rules;
    if values.is_empty() {
        return Claims::of(rules, std::iter::empty());
    }
    let unsealer = std::cell::LazyCell::new(|| Unsealer::new(input.knowledge.key, values));
    let imports: Vec<(&str, Value)> = (input.code.pending.iter())
        .filter(|(_, pending)| pending.change.importing)
        .map(|(at, pending)| (at.resource_type.as_str(), unsealer.open(&pending.change.movement.after)))
        .collect();
    let deployed = (managed.iter().enumerate()).map(|(position, one)| {
        (Claimant::Deployed(position), one.address.resource_type.as_str(), one.values)
    });
    Claims::of(
        rules,
        deployed.chain(imports.iter().map(|(of_type, after)| (Claimant::Import, *of_type, after))),
    )
}

impl Case<'_> {
    /// For a resource that exists.
    pub fn judge_children(&self) -> ChildVerdicts {
        let mut verdicts = ChildVerdicts::default();
        let mut open: BTreeMap<&str, BTreeMap<&str, &Evidence>> = BTreeMap::new();
        for (_, evidence) in self.remembered_additions.iter() {
            if let Some(added) = &evidence.added {
                open.entry(evidence.delta.path.attribute()).or_default().insert(&added.key, evidence);
            }
        }
        for children in self.children {
            match &children.unchecked {
                None => {
                    let open = open.remove(children.kind.as_str()).unwrap_or_default();
                    self.judge_family(children, &open, &mut verdicts);
                }
                Some(reason) => verdicts.unchecked.push(UncheckedChildren {
                    address: self.address.clone(),
                    kind: children.kind.clone(),
                    reason: reason.clone(),
                }),
            }
        }
        let unlisted = open.into_values().flat_map(BTreeMap::into_values);
        verdicts.evidence.extend(unlisted.map(|evidence| self.verdict_on(evidence.clone())));
        verdicts
    }

    /// Whether a remembered addition is still there, and yet no addition any more.
    pub fn keeps_a_former_addition(&self) -> bool {
        let listed = self.children.iter().flat_map(|children| {
            children.found.iter().map(|child| (children.kind.as_str(), fingerprint(&child.key)))
        });
        let listed: BTreeSet<(&str, String)> = listed.collect();
        self.remembered_additions.iter().any(|(_, Evidence { delta, added, .. })| {
            added.as_ref().is_some_and(|added| listed.contains(&(delta.path.attribute(), added.key.clone())))
        })
    }

    fn judge_family(
        &self,
        children: &Children,
        open: &BTreeMap<&str, &Evidence>,
        verdicts: &mut ChildVerdicts,
    ) {
        let family = Family::of(&self.state, &children.kind);
        let known = self.stack.memory.known_children.get(&family);
        let mut settled = BTreeSet::new();
        for child in &children.found {
            let mark = fingerprint(&child.key);
            let is_old = known.is_none_or(|known| known.contains(&mark)) && !open.contains_key(&*mark);
            // A child that is no news is not worth doubting a stack whose account is unknown.
            let claimants = self.claimants(&children.kind, child, is_old);
            let is_deployed = claimants.iter().any(|claimant| matches!(claimant, Claimant::Deployed(_)));
            // An import can still be dropped from the code, so it settles nothing.
            if is_old || is_deployed || child.made_by.is_some() {
                settled.insert(mark);
            }
            if !claimants.is_empty() || child.made_by.is_some() {
                continue;
            }
            if is_old {
                verdicts.unmanaged.push(UnmanagedChild {
                    address: self.address.clone(),
                    kind: children.kind.clone(),
                    addition: self.masked(&children.kind, &child.addition),
                });
            } else {
                verdicts.evidence.push(self.verdict_on(self.evidence_of(&family, child)));
            }
        }
        if known != Some(&settled) {
            verdicts.known.insert(family, settled);
        }
    }

    /// `ignore_changes` speaks of arguments, and a child is none.
    fn verdict_on(&self, evidence: Evidence) -> Verdict {
        (
            if self.ignoring_rule(&evidence.delta).is_some() { Kind::Ignored } else { Kind::OutOfBand },
            evidence,
        )
    }

    fn claimants(&self, kind: &str, child: &Child, if_unknown: bool) -> Vec<Claimant> {
        let rules = self.stack.input.knowledge.rules;
        let mut claimants = self.stack.claims.on(rules, &self.address.resource_type, &self.real, kind, child);
        // A name repeats from account to account.
        if is_claimed_by_name(&self.address.resource_type, kind, rules) {
            claimants.retain(|claimant| match claimant {
                Claimant::Deployed(position) => {
                    self.is_beside(*position).unwrap_or(if_unknown) || self.is_named_in_full(*position)
                }
                Claimant::Import => true,
            });
        }
        claimants
    }

    fn is_named_in_full(&self, position: usize) -> bool {
        let mut theirs = self.stack.managed[position].values.as_object().into_iter().flatten();
        self.real["arn"].is_string() && theirs.any(|(_, value)| *value == self.real["arn"])
    }

    fn evidence_of(&self, family: &Family, child: &Child) -> Evidence {
        let delta = Delta {
            path: AttributePath::of(&family.kind),
            inside: AttributePath::default(),
            element: true,
            before: Value::Null,
            after: child.values.clone(),
        };
        let addition = self.masked(&family.kind, &child.addition);
        let added = Added { parent: family.parent.clone(), key: fingerprint(&child.key), addition };
        Evidence { added: Some(added), ..Evidence::new(delta, Value::Null) }
    }

    /// An import ID is made of names, and a name can be a secret.
    fn masked(&self, kind: &str, addition: &Addition) -> Addition {
        let masked = shown(&self.view.seal(&AttributePath::of(kind), &addition.import_id.as_str().into()));
        Addition { import_id: masked.as_str().unwrap_or(MASK).to_owned(), ..addition.clone() }
    }
}

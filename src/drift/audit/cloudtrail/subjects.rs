//! Which of the objects that a call mentions it changed: those of the kind that its noun is about.

use std::cmp::Reverse;

use super::call::Call;
use super::mentions::{Mention, Mentions};
use super::parts::parts_named;
use super::terms::{account_in, pair, term, terms};
use crate::drift::audit::keys::gone;
use crate::drift::audit::words::words;
use crate::drift::model::attribution::Effect;

/// Kinds that only say where a name is to be looked for, unless the noun is about them.
const SCOPES: &[&str] = &["cluster", "eventbus", "account", "database", "statement"];

/// The scopes, by service, that are called `default` when a call leaves them out.
const DEFAULT_SCOPES: &[(&str, &str)] = &[("events", "eventbus"), ("ecs", "cluster")];

/// Pairs multiply, so only the first few of each side make any.
const MOST_PAIRED: usize = 25;

pub struct Subjects {
    pub named: Vec<Mention>,
    pub effect: Effect,
}

impl Subjects {
    pub fn of(service: &str, call: &Call, mentions: &Mentions<'_>) -> Subjects {
        if call.is_tagging {
            let tagged = mentions.asked.iter().filter(|one| one.depth == 0 || one.kind == ["resource"]);
            let named: Vec<_> = tagged.cloned().collect();
            let named = if mentions.parameters.is_null() { mentions.listed.clone() } else { named };
            return Subjects { named, effect: Effect::Tagged };
        }
        let own =
            |all: &[Mention]| Vec::from_iter(all.iter().filter(|one| !one.is_foreign_to(service)).cloned());
        let (asked, answered) = (own(&mentions.asked), own(&mentions.answered));
        let (mut named, is_whole) = changed(service, call, &asked, &answered);
        if named.is_empty() && mentions.asked.is_empty() && !call.creates() {
            named = own(&mentions.listed);
        }
        if service == "ec2" {
            add_for_ec2(call, &asked, &answered, &mut named);
        }
        let effect = if (is_whole && call.deletes()) || call.name == "ScheduleKeyDeletion" {
            Effect::Deleted
        } else if (is_whole && call.creates())
            || (call.name == "PutParameter" && mentions.answer["version"] == 1)
        {
            Effect::Created
        } else {
            Effect::Changed
        };
        Subjects { named, effect }
    }

    /// The owner of what was changed, which for a queue or a key need not be the caller's account.
    pub fn account(&self) -> Option<&str> {
        let mut accounts = self.named.iter().map(|one| account_in(&one.value));
        let first = accounts.next()??;
        accounts.all(|account| account.is_none_or(|account| account == first)).then_some(first)
    }

    /// Each subject alone, and paired with each thing that may tell which part of it is meant.
    pub fn keys(&self, service: &str, call: &Call, mentions: &Mentions<'_>) -> Vec<String> {
        let beside = mentions.asked.iter().filter(|one| one.depth == 0).take(MOST_PAIRED);
        let mut others: Vec<String> = beside.flat_map(|one| terms(service, one)).collect();
        for (_, scope) in DEFAULT_SCOPES.iter().filter(|(of, _)| *of == service) {
            if !mentions.asked.iter().any(|one| one.kind.concat() == *scope) {
                others.push(term(service, scope, "default"));
            }
        }
        let (parts, ids) = parts_named(service, call, mentions);
        others.extend(parts);

        let topics = words(&call.name).into_iter().chain([call.noun.concat()]);
        let topics: Vec<String> = topics.map(|topic| term(service, "about", &topic)).collect();

        let mut keys = ids;
        // A setting of the whole account, such as its password policy, has no name but the call's noun.
        keys.extend(self.named.is_empty().then(|| term(service, "account", &call.noun.concat())));
        for (position, subject) in self.named.iter().enumerate() {
            for own in terms(service, subject) {
                let paired = if position < MOST_PAIRED { &others[..] } else { &[] };
                keys.extend(paired.iter().filter(|other| **other != own).map(|other| pair(&own, other)));
                keys.extend(topics.iter().map(|topic| pair(&own, topic)));
                keys.extend((self.effect == Effect::Deleted).then(|| gone(&own)));
                keys.push(own);
            }
        }
        keys
    }
}

/// The subjects, and whether the call is about them as a whole.
fn changed(service: &str, call: &Call, asked: &[Mention], answered: &[Mention]) -> (Vec<Mention>, bool) {
    let in_request = shallowest(asked, |one| {
        let start = call.start_of(&one.kind);
        start.is_some_and(|start| {
            one.depth == 0 || (start == 0 && one.is_unique()) || call.is_about(&one.kind)
        })
    });
    let in_answer = shallowest(answered, |one| call.is_about(&one.kind));
    let plain = plainly_named(call, asked);

    // `CreateVpcEndpoint` is not about its VPC, nor `UpdateUserPoolClient` about its pool. `PutRolePolicy` is
    // about its role, where alone the policy's name has a meaning.
    let is_holder = |one: &Mention| !call.is_about(&one.kind) && (service == "iam" || one.is_unique());
    let has_holder = in_request.iter().any(is_holder);
    let is_itself =
        |one: &&Mention| call.is_about(&one.kind) && (call.creates() || one.is_unique() || !has_holder);
    let mut itself: Vec<_> = in_request.iter().chain(&in_answer).filter(is_itself).cloned().collect();
    if call.creates() {
        itself = longest(itself);
        itself.extend(plain.iter().cloned());
        itself.extend(answered.iter().filter(|one| one.kind.is_empty()).cloned());
        if itself.is_empty() {
            itself = new_in(asked, answered);
        }
    } else if !itself.is_empty() && !call.links() {
        itself.extend(in_request.iter().filter(|one| call.is_about(&one.kind)).cloned());
        itself = longest(itself);
        itself.extend(plain.iter().filter(|_| in_request.is_empty()).cloned());
    } else {
        itself.clear();
    }
    if !itself.is_empty() {
        return (itself, true);
    }
    let adds_a_part = call.noun.last().is_some_and(|word| matches!(&**word, "version" | "entry" | "route"));
    if service == "ec2" && call.creates() && !adds_a_part {
        return (Vec::new(), false);
    }
    if let Some(first) = in_request.iter().filter_map(|one| call.start_of(&one.kind)).min() {
        let named =
            longest(in_request.into_iter().filter(|one| call.start_of(&one.kind) == Some(first)).collect());
        let is_whole = named.iter().all(|one| call.is_about(&one.kind));
        return (named, is_whole);
    }
    if !plain.is_empty() {
        return (plain, true);
    }
    (owners(service, call, asked), matches!(&*call.verb, "release" | "unsubscribe"))
}

/// The noun names none of the mentions, so it is a setting of one, as in `PutRetentionPolicy`.
fn owners(service: &str, call: &Call, asked: &[Mention]) -> Vec<Mention> {
    let mut owners: Vec<_> = asked.iter().filter(|one| one.depth == 0).cloned().collect();
    // The routes of a route table.
    let is_holder = |one: &Mention| one.kind.starts_with(&call.noun) && !call.noun.is_empty();
    if owners.iter().any(is_holder) {
        owners.retain(is_holder);
    } else if call.creates() && (service != "iam" || owners.len() > 1) {
        // A new object is put in, or made from, what the call mentions.
        owners.clear();
    }
    let is_scope = |one: &Mention| SCOPES.contains(&&*one.kind.concat());
    if !owners.iter().all(is_scope) {
        owners.retain(|one| !is_scope(one));
    }
    owners
}

/// A plain `name` is that of whatever the noun names, which may be any run of its words.
fn plainly_named(call: &Call, asked: &[Mention]) -> Vec<Mention> {
    let noun = &call.noun[..call.noun.len().min(6)];
    let first_end = if call.creates() || call.deletes() { noun.len() } else { 1 };
    let mut named = Vec::new();
    for plain in asked.iter().filter(|one| one.kind.is_empty() && one.depth == 0) {
        for end in first_end..=noun.len() {
            named.extend((0..end).map(|start| Mention { kind: noun[start..end].to_vec(), ..plain.clone() }));
        }
    }
    named
}

/// What the answer gives an ID to, as `AllocateAddress` does to an allocation.
fn new_in(asked: &[Mention], answered: &[Mention]) -> Vec<Mention> {
    let is_new =
        |one: &&Mention| !asked.iter().any(|known| known.value == one.value || known.kind == one.kind);
    answered.iter().filter(|one| one.depth == 0 && one.is_unique()).filter(is_new).cloned().collect()
}

fn add_for_ec2(call: &Call, asked: &[Mention], answered: &[Mention], named: &mut Vec<Mention>) {
    // Names repeat from VPC to VPC, so one counts only where the record has no ID.
    let kinds: Vec<_> = named.iter().map(|one| one.kind.clone()).collect();
    if !named.iter().any(|one| one.is_id) {
        named.extend(shallowest(answered, |one| one.is_id && kinds.contains(&one.kind)));
    }
    if named.iter().any(|one| one.is_id) {
        named.retain(|one| one.is_id);
    }
    // An instance shows what is attached to it, and an association is an object of its own.
    if call.links() || call.verb == "replace" {
        let is_linked =
            |one: &&Mention| one.kind == ["instance"] || (one.kind == ["association"] && one.depth < 2);
        named.extend(asked.iter().chain(answered).filter(is_linked).cloned());
    }
}

fn shallowest(mentions: &[Mention], is_wanted: impl Fn(&Mention) -> bool) -> Vec<Mention> {
    let wanted = || mentions.iter().filter(|one| is_wanted(one));
    let depth = wanted().map(|one| one.depth).min();
    wanted().filter(|one| Some(one.depth) == depth).cloned().collect()
}

/// Of a cluster and a cluster snapshot, the snapshot.
fn longest(mut mentions: Vec<Mention>) -> Vec<Mention> {
    mentions.sort_by_key(|one| Reverse(one.kind.len()));
    let length = mentions.first().map(|one| one.kind.len());
    mentions.retain(|one| Some(one.kind.len()) == length);
    mentions
}

//! Which of the writes to an object may have made its drift. Where that cannot be told, several are several.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use chrono::TimeDelta;

use super::cloudtrail::{self, Call};
use super::google::{self, Method};
use super::kubernetes::{self, is_from_managed_fields, shared_steps};
use super::words::{singular, words};
use crate::drift::estate::cloud::provider_of;
use crate::drift::model::attribution::{Effect, Means, Write};
use crate::drift::model::path::{AttributePath, Step};
use crate::drift::rules::{AuditRules, Rules};
use crate::graph::address::Address;

/// The longest pause between the calls with which a provider sets up a new object.
const SETTING_UP: TimeDelta = TimeDelta::seconds(60);

/// How far apart an audit event and the `managedFields` entry of one write may be. The entry has whole seconds.
const SAME_WRITE: TimeDelta = TimeDelta::seconds(2);

/// Words that say nothing of what a call changed.
const VAGUE: &[&str] = &["attribute", "configuration", "config", "setting", "property", "resource"];

static BUILT_IN: LazyLock<Rules> = LazyLock::new(Rules::built_in);

pub struct Drift<'a> {
    pub address: &'a Address,
    pub is_deletion: bool,
    pub paths: Vec<&'a AttributePath>,
    /// The state was written since the resource was last seen, or it is seen for the first time: a Terraform
    /// run among the writes may be the stack's own deploy.
    pub may_be_deployed: bool,
}

/// Whether a write can have changed a path.
#[derive(Clone, Copy, PartialEq)]
enum Fit {
    No,
    /// The call is named for something else, which may be another word for the same.
    Doubtful,
    Yes,
}

/// Of one resource's writes in the window, those that may have made this drift, the latest first.
pub fn candidates<'w>(drift: &Drift<'_>, writes: &'w [Write]) -> Vec<&'w Write> {
    let rules = BUILT_IN.audit(drift.address);
    let mut seen = BTreeSet::new();
    let mut writes: Vec<&Write> = writes.iter().filter(|write| seen.insert(&write.id)).collect();
    // Within one second, an object is deleted before it is made again, and made before it is changed.
    writes
        .sort_by_key(|write| (write.by.at, write.effect != Effect::Deleted, write.effect != Effect::Created));

    let mut found = Vec::new();
    if drift.is_deletion {
        writes.retain(|write| deletes(drift, &rules, write));
        found = since_own_writes(drift, writes);
    } else {
        let writes = since_set_up(drift, writes);
        let whole = AttributePath::default();
        for path in drift.paths.iter().copied().chain(drift.paths.is_empty().then_some(&whole)) {
            found.extend(since_own_writes(drift, explaining(drift, &rules, path, &writes)));
        }
    }
    found.sort_by_key(|write| (Reverse(write.by.at), &write.id));
    found.dedup_by_key(|write| &write.id);
    found
}

/// A part has no deletion of its own: a call on its parent takes it away.
fn deletes(drift: &Drift<'_>, rules: &AuditRules<'_>, write: &Write) -> bool {
    match (&write.effect, provider_of(drift.address)) {
        (Effect::Deleted, _) => true,
        (Effect::Changed | Effect::Tagged, cloudtrail::PROVIDER) => {
            let is_tag_itself =
                write.effect != Effect::Tagged || drift.address.resource_type.ends_with("_tag");
            rules.is_part() && is_tag_itself && Call::new(&write.by.action).removes()
        }
        (Effect::Changed, _) => rules.is_part(),
        _ => false,
    }
}

/// Leaves out what was done to an earlier object of the same name, and the deploy that made this one.
fn since_set_up<'w>(drift: &Drift<'_>, mut writes: Vec<&'w Write>) -> Vec<&'w Write> {
    let deletion = writes.iter().rposition(|write| write.effect == Effect::Deleted);
    let is_remade_by_hand = deletion.is_some_and(|position| writes[position].by.how != Means::Terraform);
    writes.drain(..deletion.map_or(0, |position| position + 1));
    let Some(position) = writes.iter().position(|write| write.effect == Effect::Created) else {
        return writes;
    };
    let creation = writes[position];
    // `CreateQueue` and its like succeed on an object that exists, and then they are no beginning.
    let is_beginning = writes[..position].iter().all(|write| creation.by.at - write.by.at <= SAME_WRITE);
    let is_deploy = creation.by.how == Means::Terraform || !is_remade_by_hand;
    if drift.may_be_deployed && is_beginning && is_deploy {
        let mut last = creation.by.at;
        writes.retain(|write| {
            let is_same_run = [write, creation].iter().all(|one| one.by.how == Means::Terraform)
                && (write.by.who == creation.by.who || is_from_managed_fields(write))
                && write.by.at - last <= SETTING_UP;
            if is_same_run {
                last = write.by.at;
            }
            !is_same_run && write.id != creation.id
        });
    }
    writes
}

/// Of the writes that explain one path, those after driftd's last revert of it and after the stack's deploy.
fn since_own_writes<'w>(drift: &Drift<'_>, mut writes: Vec<&'w Write>) -> Vec<&'w Write> {
    let last = |writes: &[&Write], is_wanted: fn(Means) -> bool| {
        writes.iter().filter(|write| is_wanted(write.by.how)).map(|write| write.by.at).max()
    };
    let reverted = last(&writes, |how| how == Means::Driftd);
    writes.retain(|write| write.by.how != Means::Driftd && Some(write.by.at) >= reverted);
    if drift.may_be_deployed {
        let otherwise = last(&writes, |how| how != Means::Terraform);
        writes.retain(|write| write.by.how != Means::Terraform || Some(write.by.at) >= otherwise);
    }
    writes
}

fn explaining<'w>(
    drift: &Drift<'_>,
    rules: &AuditRules<'_>,
    path: &AttributePath,
    writes: &[&'w Write],
) -> Vec<&'w Write> {
    if provider_of(drift.address) == kubernetes::PROVIDER {
        return explaining_in_cluster(path, writes);
    }
    let fits: Vec<Fit> = writes.iter().map(|write| fit(drift, rules, path, write)).collect();
    let is_explained = fits.contains(&Fit::Yes);
    // A Terraform run stops unattended reverts, so it keeps the benefit of the doubt.
    let is_kept = |(write, fit): &(&&Write, Fit)| match fit {
        Fit::Yes => true,
        Fit::Doubtful => write.by.how == Means::Terraform || (!is_explained && write.by.how != Means::Driftd),
        Fit::No => false,
    };
    writes.iter().zip(fits).filter(is_kept).map(|(write, _)| *write).collect()
}

fn fit(drift: &Drift<'_>, rules: &AuditRules<'_>, path: &AttributePath, write: &Write) -> Fit {
    let (provider, resource_type) = (provider_of(drift.address), &drift.address.resource_type);
    let certainly = |fits| if fits { Fit::Yes } else { Fit::No };
    let is_tag = is_tag(provider, path) || resource_type.ends_with("_tag");
    let is_child = cloudtrail::is_added_by_a_known_call(path.attribute())
        && BUILT_IN.children(resource_type).iter().any(|rule| rule.kind == path.attribute());
    let (name, topic) = match (&write.effect, provider) {
        (Effect::Added { kind, .. }, _) => return certainly(is_child && kind == path.attribute()),
        _ if is_child => return Fit::No,
        (Effect::Deleted, _) => return Fit::No,
        _ if path.is_empty() => return Fit::Yes,
        (Effect::Created, _) => return Fit::Yes,
        (Effect::Tagged, _) => return certainly(is_tag),
        // A child of an Azure object, whose name is one word in lower case.
        (Effect::Fields(children), _) => {
            let last_word = words(path.attribute()).pop().unwrap_or_default();
            let mut children = children.iter().map(|child| singular(child.attribute()));
            return certainly(
                !is_tag && children.any(|child| child == "config" || child.ends_with(&last_word)),
            );
        }
        (Effect::Changed, cloudtrail::PROVIDER) if is_tag => return Fit::No,
        (Effect::Changed, cloudtrail::PROVIDER) => {
            let call = Call::new(&write.by.action);
            (call.name, call.noun)
        }
        (Effect::Changed, google::PROVIDER) => (write.by.action.clone(), Method::new(&write.by.action).noun),
        (Effect::Changed, _) => (write.by.action.clone(), Vec::new()),
    };
    if let Some(writes_it) = rules.is_written_by(&name, path.attribute()) {
        return certainly(writes_it);
    }
    let of_type = words(resource_type).concat();
    let topic: Vec<_> =
        topic.iter().filter(|word| !VAGUE.contains(&&***word) && !of_type.contains(*word)).collect();
    let of_path = words(&path.to_string());
    if topic.is_empty() || rules.is_part() || topic.iter().any(|word| of_path.contains(word)) {
        Fit::Yes
    } else if is_tag {
        Fit::No
    } else {
        Fit::Doubtful
    }
}

/// Google's `tags` are for networks, and its labels are what the others call tags.
fn is_tag(provider: &str, path: &AttributePath) -> bool {
    if provider == google::PROVIDER {
        let is_labels = |name: &str| name.ends_with("labels") || name == "label_fingerprint";
        return path.0.iter().any(|step| matches!(step, Step::Key(name) if is_labels(name)));
    }
    let is_tags = |name: &str| matches!(name, "tags" | "tags_all" | "volume_tags");
    path.attribute() == "tag" || path.0.iter().any(|step| matches!(step, Step::Key(name) if is_tags(name)))
}

/// `managedFields` tell which write it was, and an audit event tells whose.
fn explaining_in_cluster<'w>(path: &AttributePath, writes: &[&'w Write]) -> Vec<&'w Write> {
    let closeness = |write: &Write| match &write.effect {
        Effect::Fields(fields) => fields.iter().filter_map(|field| shared_steps(field, path)).max(),
        _ => Some(0),
    };
    let (entries, mut events): (Vec<&Write>, Vec<&Write>) =
        writes.iter().partition(|write| is_from_managed_fields(write));
    let closest = entries.iter().filter_map(|entry| closeness(entry)).max();
    let (mut owners, others): (Vec<&Write>, Vec<&Write>) =
        entries.iter().partition(|entry| closest.is_some() && closeness(entry) == closest);
    // An entry that was stored earlier may have lost the field since. The items of a list cannot be told apart.
    let is_in_list = |entry: &Write| {
        let Effect::Fields(fields) = &entry.effect else { return false };
        let mut own = fields.iter().filter(|field| shared_steps(field, path) == closest);
        own.any(|field| field.0.contains(&Step::Index(0)))
    };
    let latest = owners.iter().map(|entry| entry.by.at).max();
    owners.retain(|entry| Some(entry.by.at) == latest || is_in_list(entry));

    let is_same_write = |event: &Write, entry: &Write| {
        let is_engine = |write: &Write| matches!(write.by.how, Means::Terraform | Means::Driftd);
        (event.by.at - entry.by.at).abs() < SAME_WRITE && (!is_engine(entry) || is_engine(event))
    };
    let is_among =
        |event: &Write, entries: &[&Write]| entries.iter().any(|entry| is_same_write(event, entry));
    events.retain(|event| {
        let wrote_elsewhere = !owners.is_empty() && is_among(event, &others) && !is_among(event, &owners);
        closeness(event).is_some() && !wrote_elsewhere
    });
    owners.retain(|entry| !events.iter().any(|event| is_same_write(event, entry)));
    events.extend(owners);
    events
}

//! Every entry of every table in one shape, for people to read.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::format::{Comparison, EchoRule, List, TextPattern};
use super::packs::{FILES, PackEntry};
use super::scope::Scoped;
use super::tables::Tables;
use super::{AttributePattern, Rules};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Entry {
    /// As it is called in a rule file, such as `rule` or `noise`.
    pub table: &'static str,
    pub source: String,
    pub name: Option<String>,
    pub resource: Vec<String>,
    /// Empty where the entry names none.
    pub attribute: Vec<String>,
    /// What the entry says of them, such as `high` or `repeats tags`.
    pub effect: String,
    pub reason: Option<String>,
}

impl Rules {
    /// File by file, built-in entries before users'.
    pub fn entries(&self) -> Vec<Entry> {
        self.layers_where(|_| true).flat_map(Tables::entries).collect()
    }

    /// The built-in packs, and those of the user's files that have the header.
    pub fn packs(&self) -> Vec<PackEntry> {
        let built_in = FILES.iter().map(|file| (file.tables(), self.disabled.contains(file.name)));
        let mut packs = Vec::new();
        for (tables, disabled) in built_in.chain([(&self.user, false)]) {
            for Scoped { origin, entry, .. } in &tables.packs {
                packs.push(PackEntry { source: origin.source.to_string(), pack: entry.clone(), disabled });
            }
        }
        packs
    }
}

impl Tables {
    pub(super) fn entries(&self) -> Vec<Entry> {
        let rules = self.rules.iter().map(|scoped| {
            let rule = &scoped.entry;
            let mut effect = rule.severity.word().to_owned();
            effect.extend((rule.exposes == Some(true)).then_some(" and exposes"));
            effect.extend(rule.condition().map(|condition| format!(" if {condition}")));
            effect.extend(rule.otherwise.map(|level| format!(", otherwise {}", level.word())));
            effect += &rule.narrowing_in_words();
            let entry = Entry::new("rule", scoped, rule.attribute.as_deref().unwrap_or_default(), &effect);
            Entry { name: rule.name.clone(), reason: rule.reason.clone(), ..entry }
        });
        let noise = self.noise.iter().map(|scoped| {
            let effect = match scoped.entry.compare {
                Comparison::Any => "any change is noise",
                Comparison::Unordered => "order is noise",
                Comparison::Caseless => "letter case is noise",
                Comparison::Unqualified => "a prefix before `/` is noise",
            };
            let entry = Entry::new("noise", scoped, &scoped.entry.attribute, effect);
            Entry { reason: Some(scoped.entry.reason.clone()), ..entry }
        });
        let secrets = self.secrets.iter().map(|scoped| {
            let rule = &scoped.entry.rule;
            let effect = match (&rule.key, &rule.except) {
                (None, _) => "masked".to_owned(),
                (Some(keys), None) => format!("masks keys like {}", keys.join(", ")),
                (Some(keys), Some(except)) => {
                    format!("masks keys like {}, except {}", keys.join(", "), except.join(", "))
                }
            };
            let entry = Entry::new("secret", scoped, rule.attribute.as_deref().unwrap_or_default(), &effect);
            Entry { reason: rule.reason.clone(), ..entry }
        });
        let mirrors = self.mirrors.iter().map(|scoped| {
            Entry::new("mirror", scoped, &[&scoped.entry.attribute], &format!("repeats {}", scoped.entry.of))
        });
        let recomputed = (self.recomputed.iter()).map(|scoped| {
            Entry::new("recomputed", scoped, &scoped.entry.attribute, "may be unknown in a revert")
        });
        let sets = self.sets.iter().map(|scoped| {
            let effect = match scoped.entry.sources.as_slice() {
                [] => "has several spellings".to_owned(),
                sources => format!("split by {}", sources.join(", ")),
            };
            Entry::new("set", scoped, &scoped.entry.attribute, &effect)
        });
        let echoes = self.echoes.iter().map(|scoped| Entry {
            resource: scoped
                .entry
                .parent
                .iter()
                .map(|parent| if parent.ends_with('*') { parent.clone() } else { format!("{parent}.*") })
                .collect(),
            ..Entry::new("echo", scoped, &scoped.entry.attribute, &describe_echo(&scoped.entry))
        });
        let children = self.children.iter().map(|scoped| {
            let effect = format!("lists what {} would manage", scoped.entry.resource_type);
            Entry {
                resource: scoped.entry.parent.iter().map(|parent| format!("{parent}.*")).collect(),
                ..Entry::new("child", scoped, &[&scoped.entry.kind], &effect)
            }
        });
        let removals = self.removals.iter().map(|scoped| {
            let effect = match &scoped.entry.resource_type {
                Some(of_type) => format!("what is added by hand is deleted as {of_type}"),
                None => "what is added by hand is deleted by a command".to_owned(),
            };
            Entry {
                resource: scoped.entry.parent.iter().map(|parent| format!("{parent}.*")).collect(),
                ..Entry::new("removal", scoped, &scoped.entry.attribute, &effect)
            }
        });
        let echoes = echoes.chain(children).chain(removals);
        let entries = rules.chain(noise).chain(secrets).chain(mirrors).chain(recomputed).chain(sets);
        let entries = entries.chain(self.entries_on_inventory());
        entries.chain(echoes).chain(self.entries_on_owning()).chain(self.entries_on_writing()).collect()
    }

    /// The tables that say who moves a value.
    fn entries_on_owning(&self) -> impl Iterator<Item = Entry> {
        let tables = &self.ownership;
        let owners = tables.owners.iter().map(|scoped| {
            let owner = &scoped.entry;
            let mut effect = format!("belongs to {} where the code leaves it unset", owner.by);
            effect.extend(owner.sibling.iter().map(|types| format!(", beside {}", types.join(" or "))));
            effect.extend(owner.sibling_value.iter().map(|values| format!(" with {}", values.in_words())));
            effect.extend(owner.needs.iter().map(|paths| format!(", given {}", in_words(paths))));
            effect.extend(owner.needs_value.iter().map(|values| format!(" as {}", values.in_words())));
            Entry::new("owner", scoped, &owner.attribute, &effect)
        });
        let follows = tables.follows.iter().map(|scoped| {
            let effect = format!("follows {}", in_words(&scoped.entry.arguments));
            Entry::new("follows", scoped, &scoped.entry.attribute, &effect)
        });
        let revealing = (tables.revealing.iter()).map(|scoped| {
            Entry::new("revealing", scoped, &scoped.entry.attribute, "is drift though read-only")
        });
        let timers = tables.timers.iter().map(|scoped| {
            let mut paths: Vec<String> = scoped.entry.at.iter().chain(&scoped.entry.flag).cloned().collect();
            paths.extend(scoped.entry.limit.as_deref().unwrap_or_default().iter().map(ToString::to_string));
            paths.extend(scoped.entry.lifetime.clone());
            Entry::new("timer", scoped, &paths, "tells when a rotation or a renewal is due")
        });
        let local = (tables.local.iter()).map(|scoped| {
            Entry::new("local", scoped, &[&scoped.entry.path], "names a file where it was deployed")
        });
        owners.chain(follows).chain(revealing).chain(timers).chain(local)
    }

    /// The tables that decide what may be written.
    fn entries_on_writing(&self) -> impl Iterator<Item = Entry> {
        let none: &[&str] = &[];
        let vouched = [
            ("voucher", &self.vouchers, "is written alone"),
            ("no_upload", &self.no_uploads, "uploads nothing"),
        ];
        let vouchers = vouched.into_iter().flat_map(|(table, entries, effect)| {
            entries.iter().map(move |scoped| Entry {
                reason: Some(scoped.entry.checked.clone()),
                ..Entry::new(table, scoped, &scoped.entry.attribute, effect)
            })
        });
        let selectors = self.selectors.iter().map(|scoped| {
            let rule = &scoped.entry;
            let paths = rule.attribute.iter().flat_map(|paths| paths.iter()).map(ToString::to_string);
            let places: Vec<String> = paths.chain(rule.text.iter().map(|texts| joined(texts))).collect();
            Entry::new(
                "selector",
                scoped,
                none,
                &format!("selects {} resources by {}", rule.provider, places.join(", ")),
            )
        });
        let own_tags = self.own_tags.iter().map(|scoped| {
            let paths: Vec<String> = scoped.entry.attribute.iter().map(ToString::to_string).collect();
            Entry::new("own_tags", scoped, none, &format!("{} select nothing", paths.join(", ")))
        });
        let functional = self.functional.iter().map(|scoped| Entry {
            reason: Some(scoped.entry.reason.clone()),
            ..Entry::new(
                "functional",
                scoped,
                none,
                &format!("keys like {} are not low", joined(&scoped.entry.key)),
            )
        });
        let clouds = self.clouds.iter().map(|scoped| Entry {
            resource: vec![format!("{}_*", scoped.entry.provider)],
            ..Entry::new("cloud", scoped, none, "tells the account and the region")
        });
        let audit = self.audit.iter().map(|scoped| {
            let written = BTreeSet::from_iter(scoped.entry.calls.values().flatten());
            Entry::new("audited", scoped, &Vec::from_iter(written), "tells which audit events are about it")
        });
        vouchers.chain(selectors).chain(own_tags).chain(functional).chain(clouds).chain(audit)
    }
}

impl Entry {
    fn new<T>(table: &'static str, scoped: &Scoped<T>, attribute: &[impl ToString], effect: &str) -> Entry {
        let resource: Vec<String> = scoped.patterns().map(ToString::to_string).collect();
        Entry {
            table,
            source: scoped.origin.source.to_string(),
            name: None,
            resource: if resource.is_empty() { vec!["*".to_owned()] } else { resource },
            attribute: attribute.iter().map(ToString::to_string).collect(),
            effect: effect.to_owned(),
            reason: None,
        }
    }
}

fn in_words(patterns: &[AttributePattern]) -> String {
    patterns.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

fn joined(patterns: &[TextPattern]) -> String {
    patterns.iter().map(|pattern| pattern.as_str()).collect::<Vec<_>>().join(", ")
}

fn describe_echo(echo: &EchoRule) -> String {
    let pairs = |pairs: &BTreeMap<String, List<String>>, owner: &str| -> Vec<String> {
        pairs.iter().map(|(name, values)| format!("{name} is {owner}{}", values.join(" or "))).collect()
    };
    let conditions = [pairs(&echo.link, "the parent's "), pairs(&echo.when, "")].concat();
    format!("echoes {} whose {}", echo.sibling.join(", "), conditions.join(" and "))
}

//! Values that name driftd's own folders, as `path.cwd` does, and what the deployer has in their place.
//!
//! Nothing records where a deploy ran. It is read off the state: where a planned text is the stored one
//! but for driftd's folder, the stored text has the deployer's there.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Plan, PlannedAction, ResourceChange};
use crate::drift::model::finding::UNKNOWN;
use crate::drift::model::path::AttributePath;
use crate::drift::model::values::{document, leaves, without_types};
use crate::graph::address::Address;
use crate::graph::state::State;

/// The absolute paths that a plan of driftd's can hold, and a deploy's cannot.
pub struct OwnFolders {
    /// Each stands before a whole path, in a mirror of the file system.
    pub mirrors: Vec<String>,
    /// Each has a counterpart where the deploy runs. None lies in another.
    pub folders: Vec<String>,
}

/// A place in the code whose value can name a folder.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Site {
    /// A resource's top-level argument or block.
    Argument(Address, String),
    Output(String),
}

/// Pairs of driftd's path and the deployer's, to be replaced in this order.
pub type Substitutions = Vec<(String, String)>;

/// A position in [`OwnFolders::folders`], and what the deployer has for that folder.
pub type Counterpart = (usize, String);

/// How to spell a plan's values as the deployer would.
#[derive(Default)]
pub struct Respelling {
    pub sites: BTreeMap<Site, Substitutions>,
    pub counterparts: BTreeSet<Counterpart>,
}

/// The same code, planned in a mirror. A hash of a folder names none, and shows by coming out differently there.
pub struct PlanElsewhere {
    pub plan: Plan,
    /// With that mirror.
    pub own: OwnFolders,
}

struct Mention {
    site: Site,
    stored: Value,
    planned: Value,
}

impl OwnFolders {
    /// The places where applying `plan` would write one of these paths.
    pub fn written_by(&self, plan: &Plan, state: &State) -> Vec<Site> {
        self.mentions(plan, state).into_iter().map(|mention| mention.site).collect()
    }

    /// `is_known` tells the counterparts that earlier plans of this very state have shown.
    pub fn respelling(
        &self,
        plan: &Plan,
        state: &State,
        is_known: impl Fn(&Counterpart) -> bool,
    ) -> Respelling {
        let unmirroring = self.unmirroring();
        let mut found = Vec::new();
        for Mention { site, stored, planned } in self.mentions(plan, state) {
            let candidates = self.candidates(&stored, &substituted(&planned, &unmirroring));
            found.push((site, candidates));
        }
        let all: BTreeSet<&Counterpart> = found.iter().flat_map(|(_, candidates)| candidates).collect();
        // A change from `${path.cwd}/old/a` to `${path.cwd}/a` looks like a deploy from `old`. The
        // folder above it, if that is known, gives the change away.
        let shortest = |(position, folder): &Counterpart| {
            let ends = folder.match_indices(['/', ' ']).map(|(end, _)| end).filter(|end| *end > 0);
            let mut above = ends.map(|end| (*position, folder[..end].to_owned()));
            above.find(|above| all.contains(above) || is_known(above)).unwrap_or((*position, folder.clone()))
        };
        let mut respelling = Respelling::default();
        respelling.counterparts.extend(all.iter().copied().map(shortest));
        for (site, candidates) in &found {
            let mut substitutions = unmirroring.clone();
            let own: Vec<Counterpart> = candidates.iter().map(shortest).collect();
            for (position, folder) in self.folders.iter().enumerate() {
                let mut known = own.iter().chain(&respelling.counterparts);
                if let Some((_, theirs)) = known.find(|(of, _)| *of == position) {
                    substitutions.push((folder.clone(), theirs.clone()));
                }
            }
            if !substitutions.is_empty() {
                respelling.sites.insert(site.clone(), substitutions);
            }
        }
        respelling
    }

    /// Makes the data sources' values those of a plan outside the mirrors.
    pub fn unmirror_data(&self, plan: &mut Plan) {
        let unmirroring = self.unmirroring();
        for (address, object) in &mut plan.objects {
            if !(address.is_managed() || unmirroring.is_empty()) {
                object.values = substituted(&object.values, &unmirroring);
            }
        }
    }

    fn unmirroring(&self) -> Substitutions {
        self.mirrors.iter().map(|mirror| (mirror.clone(), String::new())).collect()
    }

    fn mentions(&self, plan: &Plan, state: &State) -> Vec<Mention> {
        let mut mentions = Vec::new();
        for (address, change) in &plan.changes {
            let names_one = || plan.planned_json(address).is_some_and(|json| self.are_in_text(&json));
            let is_of_interest = address.is_managed() && !change.does_nothing() && names_one();
            let Some(change) = is_of_interest.then(|| plan.change(address)).flatten() else { continue };
            let after = &change.movement.after;
            let instance = state.instances.get(change.previous_address.as_ref().unwrap_or(address));
            let stored = instance.map(|instance| without_types(&instance.attributes)).unwrap_or_default();
            for (name, planned) in after.as_object().into_iter().flatten() {
                let site = Site::Argument(address.clone(), name.clone());
                mentions.push(Mention { site, stored: stored[name].clone(), planned: planned.clone() });
            }
        }
        for (name, output) in &plan.outputs {
            let stored = state.outputs.get(name).map(|stored| stored.value.clone()).unwrap_or_default();
            mentions.push(Mention {
                site: Site::Output(name.clone()),
                stored,
                planned: output.after.clone(),
            });
        }
        mentions.retain(|mention| mention.stored != mention.planned && self.are_in(&mention.planned));
        mentions
    }

    fn are_in(&self, value: &Value) -> bool {
        self.are_in_text(&value.to_string())
    }

    fn are_in_text(&self, text: &str) -> bool {
        self.mirrors.iter().chain(&self.folders).any(|own| text.contains(own))
    }

    fn candidates(&self, stored: &Value, planned: &Value) -> BTreeSet<Counterpart> {
        let (old, new) = (lines_in(stored), lines_in(planned));
        let mut candidates = BTreeSet::new();
        for (position, folder) in self.folders.iter().enumerate() {
            for planned in new.difference(&old).filter(|line| line.contains(folder)) {
                let theirs = old.difference(&new).filter_map(|stored| in_place_of(folder, planned, stored));
                candidates.extend(theirs.map(|theirs| (position, theirs.to_owned())));
            }
        }
        candidates
    }
}

impl PlanElsewhere {
    /// Whether a third folder could give `stored`, where the code gives `here` in driftd's and `there` in the
    /// mirror: it has the words that those two share at either end. A value that names a folder is respelled instead.
    pub fn explains(&self, stored: &Value, here: &Value, there: &Value) -> bool {
        let names_a_folder = self.own.are_in(there);
        let text = |value: &Value| match value {
            Value::String(text) if text != UNKNOWN && !text.is_empty() => Some(text.clone()),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        };
        let (Some(stored), Some(here), Some(there)) = (text(stored), text(here), text(there)) else {
            return false;
        };
        // Base64 is one word.
        let ends_a_word = |character: char| !(character.is_alphanumeric() || "+/=".contains(character));
        let [stored, ours, theirs] =
            [&stored, &here, &there].map(|text| Vec::from_iter(text.split_inclusive(ends_a_word)));
        let start = ours.iter().zip(&theirs).take_while(|(one, other)| one == other).count();
        let end = ours.iter().rev().zip(theirs.iter().rev()).take_while(|(one, other)| one == other).count();
        !names_a_folder && stored.starts_with(&ours[..start]) && stored.ends_with(&ours[ours.len() - end..])
    }
}

impl Respelling {
    /// Takes in the sites that are new. False if there are none.
    pub fn include(&mut self, other: Respelling) -> bool {
        let known = self.sites.len();
        for (site, substitutions) in other.sites {
            self.sites.entry(site).or_insert(substitutions);
        }
        self.sites.len() > known
    }

    /// An edited value goes through JSON, which makes a tuple of a set. Another stack may need the set.
    pub fn may_retype_an_output(&self, plan: &Plan) -> bool {
        self.sites.keys().any(|site| {
            let Site::Output(name) = site else { return false };
            plan.outputs
                .get(name)
                .is_some_and(|output| output.action != PlannedAction::NoOp && !output.after.is_string())
        })
    }

    /// For a plan that is only read. What its changes cause in other resources stays in it.
    pub fn apply(&self, plan: &mut Plan) {
        for (site, substitutions) in &self.sites {
            let Site::Argument(address, name) = site else { continue };
            plan.unpack(address);
            let Some(ResourceChange { movement, reason, .. }) = plan.changes.get_mut(address) else {
                continue;
            };
            let Some(planned) = movement.after.get_mut(name) else { continue };
            *planned = substituted(planned, substitutions);
            let (before, after) = (&movement.before, &mut movement.after);
            let was_forced = !movement.replace_paths.is_empty()
                && reason.as_ref().is_none_or(|reason| reason == "replace_because_cannot_update");
            movement
                .replace_paths
                .retain(|path| path.attribute() != name || path.find(before) != path.find(after));
            if was_forced && movement.replace_paths.is_empty() && movement.action.is_replace() {
                movement.action = PlannedAction::Update;
                // Only a new object would have lost what the code does not set.
                let block = plan.configuration.block(address);
                for (name, value) in after.as_object_mut().into_iter().flatten() {
                    if (value.is_null() || *value == UNKNOWN) && block.mentions(name).is_none() {
                        *value = before[name].clone();
                    }
                }
            }
        }
    }
}

fn substituted(value: &Value, substitutions: &Substitutions) -> Value {
    let text =
        substitutions.iter().fold(value.to_string(), |text, (ours, theirs)| text.replace(ours, theirs));
    serde_json::from_str(&text).unwrap_or_else(|_| value.clone())
}

/// The lines of every string, those inside a JSON document too.
fn lines_in(value: &Value) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    for (_, leaf) in leaves(&AttributePath::default(), value) {
        match document(leaf) {
            Some(inner) => lines.append(&mut lines_in(&inner)),
            None => lines.extend(leaf.as_str().unwrap_or_default().lines().map(str::to_owned)),
        }
    }
    lines
}

/// The folder that makes `planned` into `stored`, when it is put wherever `ours` is.
fn in_place_of<'a>(ours: &str, planned: &str, stored: &'a str) -> Option<&'a str> {
    let parts: Vec<&str> = planned.split(ours).collect();
    let rest: usize = parts.iter().map(|part| part.len()).sum();
    let length = stored.len().checked_sub(rest)?.checked_div(parts.len() - 1)?;
    let theirs = stored.get(parts[0].len()..)?.get(..length)?;
    (is_a_folder(theirs) && parts.join(theirs) == stored).then_some(theirs)
}

/// Absolute, or the engine's data directory, which `path.module` names from the root.
fn is_a_folder(text: &str) -> bool {
    let is_absolute = text.starts_with('/') || text.get(1..3) == Some(":/");
    let goes_on = text.contains(['"', '\\', ';', '|']) || text.contains(" -") || text.contains(" /");
    (is_absolute || text == ".terraform") && !goes_on
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::drift::plan::Diff;
    use crate::graph::state::tests::state_of;

    /// Each resource has one stored and one planned value. Gives the planned ones, respelled.
    fn respelled(values: &[(&str, &str)], known: &str) -> Vec<String> {
        let names: Vec<String> = (0..values.len()).map(|number| format!("t.r{number}")).collect();
        let mut state = state_of(&names.iter().map(String::as_str).collect::<Vec<_>>());
        let mut plan = Plan::default();
        for ((address, instance), (stored, planned)) in state.instances.iter_mut().zip(values) {
            instance.attributes = json!({ "a": stored });
            let (before, after) = (json!({ "a": stored }), json!({ "a": planned }));
            let movement = Diff { action: PlannedAction::Update, before, after, ..Diff::default() };
            plan.changes.insert(address.clone(), ResourceChange { movement, ..ResourceChange::default() });
        }
        let own =
            OwnFolders { mirrors: vec!["/mirror".into()], folders: vec!["/own".into(), "/data".into()] };
        own.respelling(&plan, &state, |(_, folder)| folder == known).apply(&mut plan);
        plan.changes.values().map(|change| change.movement.after["a"].as_str().unwrap().to_owned()).collect()
    }

    #[test]
    fn a_value_that_differs_only_by_the_folder_becomes_the_stored_one() {
        for (stored, planned) in [
            ("/ci/infra", "/own"),
            ("/ci/My Jobs/prod/a.zip", "/own/prod/a.zip"),
            ("C:/é/prod", "/mirror/own/prod"),
            ("/home/prod", "/mirror/home/prod"),
            ("cp /ci/a /ci/b", "cp /own/a /own/b"),
            (".terraform/modules/m", "/data/modules/m"),
            ("/ci/a\n.terraform/modules/m", "/own/a\n/data/modules/m"),
        ] {
            assert_eq!(respelled(&[(stored, planned)], ""), [stored]);
        }
    }

    #[test]
    fn a_real_change_stays_and_is_spelled_as_the_deployer_would_where_that_is_known() {
        for (stored, planned, known, expected) in [
            ("/ci/prod/a", "/own/prod/b", "", "/own/prod/b"),
            ("none", "/own", "", "/own"),
            ("run /ci --force", "run /own", "", "run /own"),
            ("/ci/old/a", "/own/a", "/ci", "/ci/a"),
            (r#"{"at":"/ci/a","n":1}"#, r#"{"at":"/own/a","n":2}"#, "", r#"{"at":"/ci/a","n":2}"#),
        ] {
            assert_eq!(respelled(&[(stored, planned)], known), [expected]);
        }
        let together = [("/ci/old/a", "/own/a"), ("/ci/b", "/own/c"), ("/ci", "/own")];
        assert_eq!(respelled(&together, ""), ["/ci/a", "/ci/c", "/ci"]);
    }

    #[test]
    fn a_folder_explains_only_the_part_of_a_value_that_moves_with_it() {
        let own = OwnFolders { mirrors: vec!["/mirror".into()], folders: vec!["/own".into()] };
        let elsewhere = PlanElsewhere { plan: Plan::default(), own };
        for (stored, here, there, expected) in [
            ("9c1", "a07", "a3f", true),
            ("web-9c1.zip", "web-a07.zip", "web-a3f.zip", true),
            ("L2Np", "L3Rt/cC8=", "L3Rt/bWlycm9y", true),
            ("api-9c1.zip", "web-a07.zip", "web-a3f.zip", false),
            ("web-9c1.tar", "web-a07.zip", "web-a3f.zip", false),
            ("", "a07", "a3f", false),
            ("old", "new", UNKNOWN, false),
            ("/ci/old", "/own/new", "/mirror/own/new", false),
            ("/ci/old", "/ci/new", "/own/new", false),
        ] {
            assert_eq!(elsewhere.explains(&json!(stored), &json!(here), &json!(there)), expected, "{stored}");
        }
    }

    #[test]
    fn a_replacement_that_only_the_folder_forces_is_none() {
        let mut state = state_of(&["t.a"]);
        let (address, instance) = state.instances.iter_mut().next().unwrap();
        instance.attributes = json!({ "id": "1", "file": "/ci/a" });
        let movement = Diff {
            action: PlannedAction::Replace { create_first: false },
            before: instance.attributes.clone(),
            after: json!({ "id": UNKNOWN, "file": "/own/a" }),
            replace_paths: vec![AttributePath::of("file")],
            ..Diff::default()
        };
        let mut plan = Plan::default();
        plan.changes.insert(address.clone(), ResourceChange { movement, ..ResourceChange::default() });
        let own = OwnFolders { mirrors: Vec::new(), folders: vec!["/own".into()] };
        assert_eq!(own.written_by(&plan, &state).len(), 1);

        own.respelling(&plan, &state, |_| false).apply(&mut plan);
        let movement = &plan.changes.values().next().unwrap().movement;
        assert!(movement.action == PlannedAction::Update && movement.before == movement.after);
        assert_eq!(own.written_by(&plan, &state), []);
    }
}

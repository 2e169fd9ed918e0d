//! Tries the ways to each change in turn, and keeps the versions of the code that change the least else.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde_json::Value;

use super::change::Change;
use super::follow::{Follower, Way};
use super::goals::{Goal, Next, goals};
use super::layout::{Splice, spliced};
use super::program::tree::Block;
use super::program::values::{Gap, key_of};
use super::program::{Program, Scope};
use super::reach::others_changed;
use super::{Edit, NotAdoptable, Obstacle, in_place};
use crate::graph::address::Address;

/// Versions that are carried from one change to the next. After `WIDE_UNTIL` versions, only the best is.
const WIDTH: usize = 4;
const WIDE_UNTIL: usize = 120;
const MOST_CHANGES: usize = 200;

#[derive(Clone)]
pub struct Version {
    pub program: Rc<Program>,
    pub places: Vec<(PathBuf, usize)>,
    pub rank: Rank,
    goals: Vec<Goal>,
    made: Vec<Change>,
}

/// Less is better, field by field.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub changes_more: bool,
    /// Evaluation could not confirm an edit.
    is_a_guess: bool,
    others_gone: usize,
    /// Other roots may call the module too.
    edits_a_module: bool,
    /// Which of the ways was taken at each change.
    choices: Vec<usize>,
}

pub struct Search<'a> {
    start: &'a Rc<Program>,
    address: &'a Address,
    /// The attributes that are meant to change.
    wished: BTreeSet<&'a str>,
    fields_at_start: Value,
    seen: Vec<Vec<(PathBuf, String)>>,
    obstacle: Option<NotAdoptable>,
}

/// The calls that lead to an instance, then its own block, each with the scope of the instance that matters.
type Route = Vec<(Rc<Block>, Scope)>;

enum Presence {
    Certain(Route),
    /// Only the engine can tell which instances there are.
    Assumed(Route),
    Broken,
    Absent,
}

impl<'a> Search<'a> {
    pub fn new(start: &'a Rc<Program>, address: &'a Address) -> Search<'a> {
        Search {
            start,
            address,
            wished: BTreeSet::new(),
            fields_at_start: Value::Null,
            seen: Vec::new(),
            obstacle: None,
        }
    }

    pub fn for_values(mut self, edits: &'a [Edit], deployed: &Value) -> Result<Vec<Version>, NotAdoptable> {
        let (block, scope) = self.target(self.start).ok_or_else(|| self.not_declared())?;
        self.wished = edits.iter().map(|edit| edit.path().attribute()).collect();
        self.fields_at_start = scope.fields(&block.body);

        let in_place = in_place::edited(self.start, scope.path(), self.address, edits);
        let mut literal = self.with_texts(&self.unedited(), in_place.texts, 0);
        self.rate(&mut literal);
        literal.goals = goals(&in_place.left, deployed, &self.fields_at_start);
        let mut open =
            Vec::from_iter(literal.rank.changes_more.then(|| Version {
                goals: goals(edits, deployed, &self.fields_at_start),
                ..self.unedited()
            }));
        open.push(literal);

        let mut done = Vec::new();
        for _ in 0..MOST_CHANGES {
            open.sort_by(|one, other| one.rank.cmp(&other.rank));
            open.truncate(if self.seen.len() < WIDE_UNTIL { WIDTH } else { 1 });
            for mut version in std::mem::take(&mut open) {
                match self.successors(&mut version) {
                    Some(successors) => open.extend(successors),
                    None => done.push(version),
                }
            }
        }
        if !open.is_empty() {
            self.obstacle = Some(block.whole.refusal(Obstacle::TooInvolved));
        }
        if matches!(self.obstacle, None | Some(NotAdoptable::Refused { obstacle: Obstacle::NoEffect, .. })) {
            let is_telling =
                |it: &_| matches!(it, NotAdoptable::Refused { obstacle: Obstacle::LastOverride, .. });
            self.obstacle = in_place.obstacle.filter(is_telling).or(self.obstacle.take());
        }
        self.outcome(done, &block)
    }

    pub fn for_removal(mut self) -> Result<Vec<Version>, NotAdoptable> {
        let (Presence::Certain(route) | Presence::Assumed(route)) = self.presence(self.start) else {
            return Ok(vec![self.unedited()]);
        };
        let mut follower = Follower::default();
        // An entry that makes nothing else goes as a whole, rather than stay switched off.
        let mut blocks: Vec<_> = route.iter().rev().collect();
        blocks.sort_by_key(|(block, _)| block.body.value("for_each").is_none());
        let ways: Vec<_> =
            blocks.into_iter().flat_map(|(block, scope)| follower.without_instance(block, scope)).collect();
        self.obstacle = follower.obstacle;
        let mut done = Vec::new();
        for (choice, way) in ways.into_iter().enumerate() {
            let Some(mut version) = self.taking(&self.unedited(), way, choice) else { continue };
            match self.presence(&version.program) {
                Presence::Absent => {}
                Presence::Assumed(_) => version.rank.is_a_guess = true,
                Presence::Certain(_) | Presence::Broken => continue,
            }
            version.rank.others_gone = others_changed(self.start, &version.program, Some(self.address)).count;
            version.rank.changes_more = version.rank.others_gone > 0;
            done.push(version);
        }
        let (block, _) = route.last().ok_or_else(|| self.not_declared())?;
        self.outcome(done, block)
    }

    fn outcome(self, mut done: Vec<Version>, block: &Block) -> Result<Vec<Version>, NotAdoptable> {
        done.sort_by(|one, other| one.rank.cmp(&other.rank));
        if done.is_empty() {
            return Err(self.obstacle.unwrap_or_else(|| block.whole.refusal(Obstacle::NoEffect)));
        }
        Ok(done)
    }

    /// The versions that are one change further. None if it has reached all its goals.
    fn successors(&mut self, version: &mut Version) -> Option<Vec<Version>> {
        let Some((block, scope)) = self.target(&version.program) else { return Some(Vec::new()) };
        let fields = scope.fields(&block.body);
        let place_of =
            |name: &str| block.body.argument(name).map_or(&block.whole, |argument| &argument.whole);
        let change = loop {
            match version.goals.first()?.next(&fields, &version.made) {
                Next::Done => _ = version.goals.remove(0),
                Next::Make(change) => break change,
                Next::NoSuchElement(set) => {
                    self.obstacle
                        .get_or_insert_with(|| place_of(set.attribute()).refusal(Obstacle::NoSuchElement));
                    return Some(Vec::new());
                }
            }
        };
        let mut follower = Follower::default();
        let ways = follower.body(&block.body, &scope, &change);
        let mut successors = Vec::new();
        for (choice, way) in ways.into_iter().enumerate() {
            let Some(mut next) = self.taking(version, way, choice) else { continue };
            let Some(after) = self.fields(&next.program) else { continue };
            match next.goals[0].is_served(&change, &fields, &after) {
                Some(false) => continue,
                served => next.rank.is_a_guess |= served.is_none(),
            }
            if next.goals[0].takes_one_change() {
                next.goals.remove(0);
            }
            next.made.push(change.clone());
            self.rate(&mut next);
            successors.push(next);
        }
        if successors.is_empty() && self.obstacle.is_none() {
            let attribute = change.path.first().map(key_of).unwrap_or_default();
            self.obstacle =
                follower.obstacle.or_else(|| Some(place_of(&attribute).refusal(Obstacle::NoEffect)));
        }
        Some(successors)
    }

    /// None if the way damages a file, or leads to a version that was seen before.
    fn taking(&mut self, version: &Version, way: Way, choice: usize) -> Option<Version> {
        let Way::Write(writes) = way else { return None };
        let mut by_file = BTreeMap::<&Path, Vec<Splice>>::new();
        for (source, splice) in writes {
            by_file.entry(version.program.path_of(&source)?).or_default().push(splice);
        }
        let mut texts = Vec::new();
        for (path, mut splices) in by_file {
            splices.sort_by_key(|(range, _)| range.start);
            splices.windows(2).all(|pair| pair[0].0.end <= pair[1].0.start).then_some(())?;
            texts.push((path.to_owned(), spliced(&version.program.source(path)?.document.text, splices)));
        }
        let next = self.with_texts(version, texts, choice);
        let edits =
            next.program.edits_since(self.start).map(|(path, _, text)| (path.to_owned(), text.to_owned()));
        let edits: Vec<_> = edits.collect();
        let is_intact =
            |(path, _): &(PathBuf, String)| next.program.source(path).is_some_and(|it| it.document.is_intact);
        if edits.is_empty() || self.seen.contains(&edits) || !edits.iter().all(is_intact) {
            return None;
        }
        self.seen.push(edits);
        Some(next)
    }

    fn with_texts(&self, version: &Version, texts: Vec<(PathBuf, String)>, choice: usize) -> Version {
        let mut next = version.clone();
        next.rank.choices.push(choice);
        for (path, text) in texts {
            let before = next.program.source(&path).map_or("", |source| &source.document.text);
            let place = (
                path.clone(),
                1 + before.lines().zip(text.lines()).take_while(|(old, new)| old == new).count(),
            );
            if !next.places.contains(&place) {
                next.places.push(place);
            }
            let mut modules = self.start.setting.modules.iter();
            next.rank.edits_a_module |=
                modules.any(|(module, files)| !module.is_root() && files.contains(&path));
            next.program = next.program.with_text(&path, text);
        }
        next
    }

    fn rate(&self, version: &mut Version) {
        if version.places.is_empty() {
            return;
        }
        let fields = self.fields(&version.program).unwrap_or_default();
        let names = [&fields, &self.fields_at_start]
            .into_iter()
            .filter_map(Value::as_object)
            .flat_map(|it| it.keys());
        let unwished: BTreeSet<_> = names.filter(|name| !self.wished.contains(name.as_str())).collect();
        let own = unwished.into_iter().filter(|name| self.fields_at_start[name] != fields[name]).count();
        version.rank.changes_more =
            own > 0 || others_changed(self.start, &version.program, Some(self.address)).count > 0;
    }

    fn unedited(&self) -> Version {
        let program = Rc::clone(self.start);
        Version { program, places: Vec::new(), rank: Rank::default(), goals: Vec::new(), made: Vec::new() }
    }

    fn fields(&self, program: &Rc<Program>) -> Option<Value> {
        self.target(program).map(|(block, scope)| scope.fields(&block.body))
    }

    fn target(&self, program: &Rc<Program>) -> Option<(Rc<Block>, Scope)> {
        match self.presence(program) {
            Presence::Certain(mut route) | Presence::Assumed(mut route) => route.pop(),
            Presence::Broken | Presence::Absent => None,
        }
    }

    fn presence(&self, program: &Rc<Program>) -> Presence {
        let address = self.address;
        let calls = address.module.0.iter().map(|step| (format!("module.{}", step.name), &step.key));
        let own = (format!("{}.{}", address.resource_type, address.name), &address.key);
        let (mut route, mut is_certain): (Route, _) = (Vec::new(), true);
        for (name, key) in calls.chain([own]) {
            let module = route.last().map_or(Some(Scope::root(program)), |(call, scope)| scope.inside(call));
            let Some(module) = module else { return Presence::Broken };
            let Some(block) = module.module().blocks.get(&name) else { return Presence::Absent };
            match module.instances(&block.body) {
                // This evaluator may be wrong about code that the engine accepts, but not about what an edit broke.
                Err(Gap::Missing) if !Rc::ptr_eq(program, self.start) && self.is_evaluated() => {
                    return Presence::Broken;
                }
                instances => is_certain &= instances.is_ok(),
            }
            let Some(scope) = module.instance(&block.body, key.as_ref()) else { return Presence::Absent };
            route.push((Rc::clone(block), scope));
        }
        if is_certain { Presence::Certain(route) } else { Presence::Assumed(route) }
    }

    fn is_evaluated(&self) -> bool {
        matches!(self.presence(self.start), Presence::Certain(_))
    }

    fn not_declared(&self) -> NotAdoptable {
        NotAdoptable::NotDeclared(self.address.to_string())
    }
}

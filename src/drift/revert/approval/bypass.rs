//! What a private copy of the code must override, so that its plan does what was asked and passes all else by.
//!
//! Nothing here is trusted. The check reads the whole of that plan, as it does any other.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::content::is_a_digest;
use super::resource::Check;
use super::{Answer, Request, unexplained_outputs};
use crate::drift::compare::{Comparer, Delta};
use crate::drift::model::finding::{Kind, UNKNOWN};
use crate::drift::model::path::{AttributePath, Step};
use crate::drift::plan::schema::Schema;
use crate::drift::plan::{Diff, Plan, PlannedAction};
use crate::drift::secrets::holds_seal;
use crate::drift::view::ResourceView;
use crate::graph::address::{Address, InstanceKey};

/// It holds values, so it has no `Debug`.
#[derive(Clone, Default, PartialEq)]
pub struct Bypass {
    /// By [`Address::block`].
    pub blocks: BTreeMap<Address, BlockBypass>,
    /// The root's outputs that are to stay as the state has them.
    pub outputs: BTreeSet<String>,
    pub skips_moves: bool,
    /// The resources that the plain plan would have changed beyond what was asked.
    pub spared: BTreeSet<Address>,
}

/// For one block of the code. All its instances share one override, in every module that is read from its folder.
#[derive(Clone, Default, PartialEq)]
pub struct BlockBypass {
    /// The paths that each of its goals is to put back, which nothing may ignore.
    reverted: BTreeMap<Address, BTreeSet<AttributePath>>,
    /// Set if an instance that is no goal would change.
    holds_still: bool,
    /// For each change that is not wanted, the entries of `ignore_changes` that would stop it, the widest first.
    unwanted: BTreeSet<Vec<Entry>>,
    /// The deployed values of arguments in which drift and pending code cannot be told apart by a path.
    deployed: BTreeMap<String, Value>,
    /// It has `create_before_destroy` from a resource that the plan leaves out.
    pub is_created_first: bool,
    /// The only instances that the block is to have.
    pub instances: Option<BTreeSet<Option<InstanceKey>>>,
}

/// A path, and how `ignore_changes` must spell it.
type Entry = (AttributePath, String);

#[derive(Debug, PartialEq)]
pub enum Ignoring {
    All,
    These(BTreeSet<String>),
}

impl Bypass {
    pub fn is_empty(&self) -> bool {
        let does_nothing = |block: &BlockBypass| {
            block.ignoring() == Ignoring::These(BTreeSet::new())
                && block.pinned().next().is_none()
                && block.instances.is_none()
                && !block.is_created_first
        };
        self.outputs.is_empty() && !self.skips_moves && self.blocks.values().all(does_nothing)
    }

    /// With all that is still in the way in `plan`, which was made under `self`. None if nothing more can be done.
    pub fn widened(&self, plan: &Plan, request: &Request<'_>) -> Option<Bypass> {
        let is_revert = request.answer != Answer::Accept;
        let goals = request.goals.iter().filter(|_| is_revert);
        let reverted: BTreeSet<&Address> = goals.clone().map(|goal| &goal.finding.address).collect();
        // A new object is built from all its code, so what that code reads must stay as it is written.
        let recreates = goals.clone().any(|goal| goal.finding.kind == Kind::Deleted);
        let is_replaced = |address: &&Address| {
            plan.changes.get(*address).is_some_and(|change| change.movement.action.is_replace())
        };
        let rebuilds = recreates || reverted.iter().any(is_replaced);

        let mut wider = self.clone();
        for goal in goals {
            Check::open(goal, plan, request, |check| wider.narrow_to_drift(check, rebuilds));
        }
        for (address, change) in &plan.changes {
            if address.is_managed() && !reverted.contains(address) {
                wider.hold_still(address, &change.movement, request, !recreates);
            }
        }
        for block in created_first_for_others(request) {
            wider.blocks.entry(block).or_default().is_created_first = true;
        }
        wider.skips_moves |= !recreates && only_strangers_move(plan, request);

        // Until the resources are settled, an output may differ on their account alone. And one that
        // tells of a new object must not go stale.
        if is_revert && !wider.differs_from(self) && !rebuilds {
            wider.outputs.extend(unexplained_outputs(plan, request));
        }
        wider.differs_from(self).then_some(wider)
    }

    fn differs_from(&self, earlier: &Bypass) -> bool {
        !self.is_empty() && self != earlier
    }

    /// For a resource that is not to change at all.
    fn hold_still(&mut self, address: &Address, movement: &Diff, request: &Request<'_>, may_resize: bool) {
        let is_accepted = request.goals.iter().any(|goal| goal.finding.address == *address);
        let is_new = !request.state.instances.contains_key(address) || is_accepted;
        let resizes = match movement.action {
            PlannedAction::Update | PlannedAction::Replace { .. } | PlannedAction::ForgetAndCreate => false,
            PlannedAction::Create if is_new && may_resize => true,
            PlannedAction::Delete if may_resize => true,
            _ => return,
        };
        self.spared.insert(address.clone());
        let block = self.blocks.entry(address.block()).or_default();
        if resizes {
            block.instances = Some(deployed_instances(&address.block(), request));
            return;
        }
        block.holds_still = true;
        let Diff { before, after, sensitive, .. } = movement;
        let view = request.knowledge.view(address, sensitive, &[before, after]);
        for planned in Comparer::new(&view).strict().compare(before, after).deltas {
            let may_be_set = planned.after != UNKNOWN || !view.schema.is_computed(&planned.path);
            if may_be_set && is_argument(&view, &planned.path) {
                block.unwanted.insert(entries(view.schema, &planned.path));
            }
        }
    }

    /// For a goal, whose approved paths alone are to change. `rebuilds` is whether some goal gets a new object.
    fn narrow_to_drift(&mut self, check: &Check<'_>, rebuilds: bool) {
        let (address, view) = (&check.goal.finding.address, check.view);
        let block = self.blocks.entry(address.block()).or_default();
        block.reverted.insert(address.clone(), check.approved.iter().map(|own| own.path.clone()).collect());

        for name in check.arguments_unlike_the_stored() {
            let (whole, value) = (AttributePath::of(&name), &check.stored[&name]);
            // The old value may name another object that is gone.
            let awaits_an_object = check.movement.after[&name] == UNKNOWN && check.request.goals.len() > 1;
            if is_argument(view, &whole)
                && !awaits_an_object
                && !is_a_digest(&name)
                && !is_nested(value)
                && !holds_seal(&view.seal(&whole, value))
            {
                block.deployed.insert(name, value.clone());
                self.spared.insert(address.clone());
            }
        }

        let Diff { action, replace_paths, .. } = check.movement;
        let mut unwanted = check.planned();
        let touches_drift =
            |planned: &Delta| check.approved.iter().any(|own| own.path.overlaps(&planned.path));
        // Where the plan undoes drift through another argument, the check is to say so.
        if !(check.approved.is_empty() || unwanted.iter().any(touches_drift)) {
            return;
        }
        unwanted.retain(|planned| {
            let is_wanted =
                check.restores(planned) || (planned.after == UNKNOWN && !check.is_configured(planned));
            let forces_it = replace_paths.iter().any(|path| path.overlaps(&planned.path));
            !is_wanted && is_argument(view, &planned.path) && (*action == PlannedAction::Update || forces_it)
        });
        for planned in unwanted {
            let entries = entries(view.schema, &planned.path);
            let is_apart = |(path, _): &Entry| check.approved.iter().all(|own| !own.path.overlaps(path));
            // The deployed value may name the object that is gone.
            let awaits_an_object = rebuilds && planned.after == UNKNOWN;
            if entries.iter().any(is_apart) {
                block.unwanted.insert(entries);
            } else if let Some(value) = deployed_value(check, &planned).filter(|_| !awaits_an_object) {
                block.deployed.insert(planned.path.attribute().to_owned(), value);
            } else {
                continue;
            }
            self.spared.insert(address.clone());
        }
    }
}

impl BlockBypass {
    /// For two blocks that are one text.
    pub fn include(&mut self, other: &BlockBypass) {
        self.reverted.extend(other.reverted.clone());
        self.holds_still |= other.holds_still;
        self.is_created_first |= other.is_created_first;
        self.unwanted.extend(other.unwanted.iter().cloned());
        self.deployed.extend(other.deployed.clone());
        if let Some(instances) = &other.instances {
            self.instances.get_or_insert_default().extend(instances.iter().cloned());
        }
    }

    /// What to ignore, besides what the code does.
    pub fn ignoring(&self) -> Ignoring {
        if self.holds_still && self.reverted.is_empty() {
            return Ignoring::All;
        }
        let is_apart = |(path, _): &&Entry| self.reverted.values().flatten().all(|own| !own.overlaps(path));
        let widest = self.unwanted.iter().filter_map(|entries| entries.iter().find(is_apart));
        Ignoring::These(widest.map(|(_, text)| text.clone()).collect())
    }

    /// The arguments to give their deployed values. A second goal would be given the first one's.
    pub fn pinned(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.deployed.iter().filter(|_| self.reverted.len() == 1)
    }
}

/// A mirror follows its argument, and is never ignored in its place.
fn is_argument(view: &ResourceView<'_>, path: &AttributePath) -> bool {
    !path.is_empty()
        && !view.schema.is_read_only(path)
        && view.rules.mirrors().all(|mirror| mirror.attribute != path.attribute())
}

/// It may be written as blocks, which no argument overrides.
fn is_nested(value: &Value) -> bool {
    value.as_array().is_some_and(|items| items.iter().any(Value::is_object))
}

/// Each start of `path` that `ignore_changes` can name, which is none inside a set.
fn entries(mut schema: &Schema, path: &AttributePath) -> Vec<Entry> {
    let (mut entries, mut text) = (Vec::new(), String::new());
    for (depth, step) in path.0.iter().enumerate() {
        text += &match (schema, step) {
            (Schema::Set(_), _) => break,
            (_, Step::Key(name)) if depth == 0 => name.clone(),
            (Schema::Object(_), Step::Key(name)) => format!(".{name}"),
            (_, Step::Key(key)) => InstanceKey::Name(key.clone()).to_string(),
            (_, Step::Index(index)) => format!("[{index}]"),
        };
        entries.push((AttributePath(path.0[..=depth].to_vec()), text.clone()));
        schema = schema.child(step);
    }
    entries
}

/// Of the whole argument that `planned` lies in. None for a secret, whose copy would not be marked as one.
fn deployed_value(check: &Check<'_>, planned: &Delta) -> Option<Value> {
    let whole = AttributePath::of(planned.path.attribute());
    if check.movement.sensitive.reaches(&whole) || check.view.hides(&whole) {
        return None;
    }
    let value = match check.approved.iter().find(|own| own.place() == whole && !own.element) {
        Some(own) => &own.before,
        None if check.goal.finding.absorbed => return None,
        None => whole.find(&check.plan.drift.get(&check.goal.finding.address)?.movement.before)?,
    };
    (!holds_seal(value)).then(|| value.clone())
}

/// Those that the state has, without any whose deletion is to be accepted.
fn deployed_instances(block: &Address, request: &Request<'_>) -> BTreeSet<Option<InstanceKey>> {
    let is_gone = |address: &Address| {
        request
            .goals
            .iter()
            .any(|goal| goal.finding.kind == Kind::Deleted && goal.finding.address == *address)
    };
    let own = request.state.instances.keys().filter(|address| address.block() == *block && !is_gone(address));
    own.map(|address| address.key.clone()).collect()
}

/// The blocks of the goals, and those that the state says they depend on.
fn needed_blocks(request: &Request<'_>) -> BTreeSet<Address> {
    let mut needed = BTreeSet::new();
    for goal in request.goals {
        let stored_at = &goal.grounds.state_address;
        needed.extend([stored_at.block(), goal.finding.address.block()]);
        needed.extend(request.state.dependencies.get(&stored_at.resource()).into_iter().flatten().cloned());
    }
    needed
}

/// A plan with targets would store these without the flag, and the next deploy would destroy them too early.
fn created_first_for_others(request: &Request<'_>) -> BTreeSet<Address> {
    let (needed, flagged) = (needed_blocks(request), &request.state.created_first);
    let is_left_out = |block: Address| flagged.contains(&block) && !needed.contains(&block);
    let users = request.state.dependencies.iter().filter(|(user, _)| is_left_out(user.block()));
    users
        .flat_map(|(_, used)| used)
        .filter(|used| needed.contains(*used) && flagged.contains(*used))
        .cloned()
        .collect()
}

/// An engine takes every pending move into any plan, whatever it targets.
fn only_strangers_move(plan: &Plan, request: &Request<'_>) -> bool {
    let needed = needed_blocks(request);
    let mut ends = plan.moves().flat_map(|(from, to)| [from, to]).peekable();
    ends.peek().is_some() && ends.all(|address| !needed.contains(&address.block()))
}

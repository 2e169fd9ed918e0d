//! The rows of a hosted state that a plan writes and reads.
//!
//! An output is a row too. A run writes it if it changes an attribute that feeds it, even to no effect on
//! its value: two such changes, each harmless alone, can change it together.

use std::collections::{BTreeMap, BTreeSet};

use super::merge::Rows;
use super::output_row;
use crate::drift::plan::{Plan, PlannedAction, ResourceChange};
use crate::graph::address::{Address, InstanceKey};
use crate::graph::dependencies::Graph;
use crate::graph::locks::Access;
use crate::graph::state::State;

/// What the code says feeds each of the root's outputs, and some resources.
#[derive(Debug, Default)]
pub struct References {
    pub outputs: BTreeMap<String, BTreeSet<Input>>,
    pub resources: BTreeSet<Input>,
}

/// One reference to a resource. A missing key, at any level, stands for every key.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Input {
    pub resource: Address,
    /// None for the whole object.
    pub attribute: Option<String>,
}

/// What a run means to store, beside what its last plan says.
#[derive(Default)]
pub struct Intended {
    /// Their refreshed values are stored even if the plan finds nothing to do to them.
    pub resources: BTreeSet<Address>,
    pub outputs: BTreeSet<String>,
}

impl Intended {
    /// All that the plan changes, with both ends of each move.
    pub fn of(plan: &Plan) -> Intended {
        let changes =
            plan.changes.iter().filter(|(_, change)| !change.does_nothing()).map(|(address, _)| address);
        let moves = plan.moves().flat_map(|(from, to)| [from, to]);
        let outputs = plan.outputs.iter().filter(|(_, movement)| movement.action != PlannedAction::NoOp);
        Intended {
            resources: changes.chain(moves).chain(&plan.deposed).cloned().collect(),
            outputs: outputs.map(|(name, _)| name.clone()).collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.resources.is_empty() && self.outputs.is_empty()
    }
}

/// `references` covers the resources that `plan` and `intended` change.
pub fn lock_set(
    plan: &Plan,
    intended: &Intended,
    references: &References,
    state: &State,
    graph: &Graph,
) -> Rows {
    let Intended { resources: mut written, mut outputs } = Intended::of(plan);
    written.extend(intended.resources.iter().cloned());
    outputs.extend(intended.outputs.iter().cloned());
    // What an output is computed from is stored with it, and so is the loss of an object.
    let of_outputs = by_block(references.inputs_of(&outputs).map(|input| (&input.resource, input)));
    let is_stored = |(address, drift): &(&Address, &ResourceChange)| {
        let mut inputs = of_outputs.get(&address.block()).into_iter().flatten();
        drift.movement.action == PlannedAction::Delete
            || inputs.any(|(_, input)| input.is_fed_by(address, drift))
    };
    written.extend(plan.drift.iter().filter(is_stored).map(|(address, _)| address.clone()));
    let stored_drift = plan.drift.iter().filter(|(address, _)| written.contains(address));
    outputs.extend(references.outputs_fed_by(plan.changes.iter().chain(stored_drift)));

    let mut read = instances_of(references.inputs_of(&outputs).chain(&references.resources), state);
    read.extend(graph.with_dependencies(&written));
    read.extend(plan.changes.keys().chain(plan.drift.keys()).cloned());
    let rows = |addresses: BTreeSet<Address>, access| {
        addresses.into_iter().filter(Address::is_managed).map(move |address| (address.to_string(), access))
    };
    let mut all: Rows = rows(read, Access::Read).collect();
    all.extend(rows(written, Access::Write));
    all.extend(outputs.iter().map(|name| (output_row(name), Access::Write)));
    all
}

/// The instances that record a dependency on something that the plan renames. Unless they are stored anew,
/// the state forgets in which order to destroy them.
pub fn dependents_of_moves(plan: &Plan, state: &State) -> BTreeSet<Address> {
    let renames = plan.moves().filter(|(from, to)| from.block() != to.block());
    let old_names: BTreeSet<Address> = renames.map(|(from, _)| from.block()).collect();
    let is_dependent = |address: &&Address| {
        state.dependencies.get(&address.resource()).is_some_and(|blocks| !blocks.is_disjoint(&old_names))
    };
    state.managed().map(|(address, _)| address).filter(is_dependent).cloned().collect()
}

/// The state's instances that these references can mean.
pub fn instances_of<'a>(inputs: impl Iterator<Item = &'a Input>, state: &State) -> BTreeSet<Address> {
    let by_block = by_block(inputs.map(|input| (&input.resource, input)));
    let is_meant = |address: &&Address| {
        by_block
            .get(&address.block())
            .is_some_and(|inputs| inputs.iter().any(|(_, input)| input.covers(address)))
    };
    state.instances.keys().filter(is_meant).cloned().collect()
}

impl References {
    pub fn inputs_of<'a>(
        &'a self,
        outputs: impl IntoIterator<Item = &'a String>,
    ) -> impl Iterator<Item = &'a Input> {
        outputs.into_iter().filter_map(|name| self.outputs.get(name)).flatten()
    }

    pub fn outputs_fed_by<'a>(
        &self,
        changes: impl Iterator<Item = (&'a Address, &'a ResourceChange)>,
    ) -> BTreeSet<String> {
        let changes = by_block(changes.filter(|(_, change)| !change.does_nothing()));
        let is_fed = |input: &Input| {
            let mut of_block = changes.get(&input.resource.block()).into_iter().flatten();
            of_block.any(|(address, change)| input.is_fed_by(address, change))
        };
        self.outputs
            .iter()
            .filter(|(_, inputs)| inputs.iter().any(is_fed))
            .map(|(name, _)| name.clone())
            .collect()
    }
}

impl Input {
    fn covers(&self, address: &Address) -> bool {
        // The engine converts between `[0]` and `["0"]`, so keys of two kinds may be the same.
        let fits = |wanted: &Option<InstanceKey>, key: &Option<InstanceKey>| match (wanted, key) {
            (Some(wanted), Some(key)) => {
                wanted == key || std::mem::discriminant(wanted) != std::mem::discriminant(key)
            }
            _ => true,
        };
        let mut steps = self.resource.module.0.iter().zip(&address.module.0);
        self.resource.block() == address.block()
            && fits(&self.resource.key, &address.key)
            && steps.all(|(wanted, step)| fits(&wanted.key, &step.key))
    }

    fn is_fed_by(&self, address: &Address, change: &ResourceChange) -> bool {
        let movement = &change.movement;
        // With `for_each`, what reads like an attribute can be a key.
        let attribute = self.attribute.as_ref().filter(|name| movement.before.get(name).is_some());
        let is_untouched = movement.action == PlannedAction::Update
            && attribute.is_some_and(|name| movement.before.get(name) == movement.after.get(name));
        self.covers(address) && !is_untouched
    }
}

fn by_block<'a, T>(
    items: impl Iterator<Item = (&'a Address, T)>,
) -> BTreeMap<Address, Vec<(&'a Address, T)>> {
    let mut blocks: BTreeMap<Address, Vec<_>> = BTreeMap::new();
    for (address, item) in items {
        blocks.entry(address.block()).or_default().push((address, item));
    }
    blocks
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::graph::state::tests::state_of;

    const STATE: [&str; 6] = ["t.base", "t.a: t.base", "t.b: t.base", "t.list[0]", "t.list[1]", "data.t.d"];

    fn update(address: &str) -> Value {
        let change = json!({ "actions": ["update"], "before": { "id": 1, "size": 1 }, "after": { "id": 1, "size": 2 } });
        json!({ "address": address, "change": change })
    }

    fn inputs(references: &[(&str, &str)]) -> BTreeSet<Input> {
        let input = |(resource, attribute): &(&str, &str)| Input {
            resource: resource.parse().unwrap(),
            attribute: Some((*attribute).to_owned()),
        };
        references.iter().map(input).collect()
    }

    fn locks(changes: &[Value], drift: &[Value], references: &References) -> String {
        let plan = json!({ "format_version": "1.2", "resource_changes": changes, "resource_drift": drift });
        let (plan, state) = (Plan::parse(&plan.to_string()).unwrap(), state_of(&STATE));
        let rows = lock_set(&plan, &Intended::default(), references, &state, &Graph::of(&state));
        rows.iter().map(|(row, access)| format!("{access} {row}")).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn a_change_writes_itself_and_reads_what_it_depends_on_even_if_that_has_drifted() {
        let locks = locks(&[update("t.a"), update("data.t.d")], &[update("t.base")], &References::default());
        assert_eq!(locks, "write t.a, read t.base");
    }

    #[test]
    fn both_ends_of_a_move_and_deposed_objects_are_written() {
        let moved = json!({ "address": "t.new", "previous_address": "t.list[0]", "change": { "actions": ["no-op"] } });
        let deposed = json!({ "address": "t.list[1]", "deposed": "01", "change": { "actions": ["delete"] } });
        assert_eq!(
            locks(&[moved, deposed], &[], &References::default()),
            "write t.list[0], write t.list[1], write t.new"
        );
    }

    #[test]
    fn a_new_resource_reads_every_instance_that_its_code_names() {
        let created = json!({ "address": "t.new", "change": { "actions": ["create"] } });
        let references = References { resources: inputs(&[("t.list", "id")]), ..References::default() };
        assert_eq!(locks(&[created], &[], &references), "read t.list[0], read t.list[1], write t.new");
    }

    #[test]
    fn an_output_is_locked_only_by_a_change_to_an_attribute_that_feeds_it() {
        let outputs = [("ids", "id"), ("sizes", "size")]
            .map(|(name, attribute)| (name.to_owned(), inputs(&[("t.a", attribute), ("t.b", attribute)])));
        let references = References { outputs: outputs.into(), ..References::default() };
        assert_eq!(
            locks(&[update("t.a")], &[], &references),
            "write output:sizes, write t.a, read t.b, read t.base"
        );
    }
}

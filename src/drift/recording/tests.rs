use serde_json::json;

use super::*;
use crate::drift::judge::ProbeResult;
use crate::drift::judge::tests::{KEY, recorded};
use crate::drift::plan::Object;
use crate::drift::plan::checks::CheckResult;
use crate::graph::dependencies::Graph;
use crate::graph::state::tests::state_of;

const HOUR: TimeDelta = TimeDelta::hours(1);
const ESTATE: [&str; 6] =
    ["t.net", "t.group: t.net", "t.host: t.net data.t.image", "t.queue", "data.t.image", "data.t.unused"];

/// A stack whose probes are made up. A provider's answer is the object's `answer`.
struct Stack {
    state: State,
    recording: Recording<()>,
    answers: BTreeMap<Address, u32>,
    /// What the relay does not see.
    unrelayed: BTreeSet<Address>,
    checks: Checks,
    opens_ephemerals: bool,
}

fn set(addresses: &[&str]) -> BTreeSet<Address> {
    addresses.iter().map(|address| address.parse().unwrap()).collect()
}

fn minute(number: i64) -> DateTime<Utc> {
    DateTime::default() + TimeDelta::minutes(number)
}

/// With no targets, the whole stack.
fn scope<'s>(state: &'s State, targets: &[&str]) -> Scope<'s> {
    let mut targeted = set(targets);
    targeted.extend(state.managed().filter(|_| targets.is_empty()).map(|(address, _)| address.clone()));
    let read = Graph::of(state).with_dependencies(&targeted).into_iter().collect();
    Scope { state, targeted, read, is_whole: targets.is_empty() }
}

impl Stack {
    fn of(lines: &[&str]) -> Stack {
        let (recording, answers, unrelayed, checks) = Default::default();
        Stack { state: state_of(lines), recording, answers, unrelayed, checks, opens_ephemerals: false }
    }

    fn probed(lines: &[&str]) -> Stack {
        let mut stack = Stack::of(lines);
        stack.probe(&[], 0);
        stack
    }

    fn stored(&mut self, address: &str) -> &mut crate::graph::state::Instance {
        self.state.instances.get_mut(&address.parse().unwrap()).unwrap()
    }

    fn edit(&mut self, address: &str) {
        *self.answers.entry(address.parse().unwrap()).or_default() += 1;
    }

    fn probe(&mut self, targets: &[&str], at: i64) -> BTreeSet<Address> {
        let scope = &scope(&self.state, targets);
        let mut plan = Plan { checks: self.checks.clone(), ..Plan::default() };
        let mut calls: BTreeMap<String, Vec<u32>> = BTreeMap::new();
        for (address, stored) in &self.state.instances {
            let (id, is_read) = (&stored.attributes["id"], scope.is_whole || scope.read.contains(address));
            let answer = self.answers.get(address).copied().filter(|_| is_read).unwrap_or(0);
            let values = json!({ "id": id, "answer": answer });
            plan.objects.insert(address.clone(), Object { values, ..Object::default() });
            if is_read && !self.unrelayed.contains(address) {
                calls.entry(id.to_string()).or_default().push(answer);
            }
        }
        let reads = |answers: Vec<u32>| {
            Arc::new(Reads {
                calls: vec![()],
                asked: answers.len(),
                digest: format!("{answers:?}"),
                bytes: 1,
            })
        };
        let tape: BTreeMap<_, _> = calls.into_iter().map(|(id, answers)| (id, reads(answers))).collect();
        let probe = Probe { plan: &plan, scope, began: minute(at), opened_ephemerals: self.opens_ephemerals };
        self.recording.take_in(&probe, &KEY, |_, object| tape.get(&object["id"].to_string()).cloned())
    }

    /// After direct reads have found `differing` otherwise.
    fn doubted(&mut self, targets: &[&str], differing: &[&str]) -> BTreeSet<Address> {
        self.recording.void(&set(differing));
        self.recording.doubted(&scope(&self.state, targets))
    }

    fn first(&self) -> BTreeSet<Address> {
        self.recording.for_the_engine(&scope(&self.state, &[]))
    }

    fn all(&self) -> BTreeSet<Address> {
        self.state.instances.keys().cloned().collect()
    }
}

#[test]
fn a_difference_sends_the_engine_to_what_it_can_reach() {
    let all = Stack::of(&ESTATE).all();
    for (differing, doubted) in [
        (&[][..], set(&[])),
        (&["t.queue"], set(&["t.queue"])),
        (&["data.t.image"], set(&["data.t.image", "t.host"])),
        // The data source may be asked by the network's values. The group is read by its own.
        (&["t.net"], set(&["t.net", "t.host"])),
        (&["data.t.unused"], all),
    ] {
        assert_eq!(Stack::probed(&ESTATE).doubted(&[], differing), doubted, "{differing:?}");
    }
}

#[test]
fn a_resource_may_configure_another_provider() {
    let mut stack = Stack::of(&["t.cluster", "t.nodes: t.cluster", "k.namespace: t.cluster"]);
    stack.stored("k.namespace").provider = "k".into();
    stack.probe(&[], 0);
    assert_eq!(stack.doubted(&[], &["t.cluster"]), set(&["t.cluster", "k.namespace"]));
}

#[test]
fn a_narrow_probe_vouches_only_for_what_it_read() {
    let mut stack = Stack::of(&ESTATE);
    assert_eq!(stack.probe(&["t.group"], 0), set(&["t.group", "t.net"]));
    assert_eq!(stack.doubted(&["t.net"], &[]), set(&[]));
    assert_eq!(stack.doubted(&["t.group", "t.queue"], &[]), set(&["t.queue"]));
    assert!(stack.doubted(&[], &[]).is_superset(&set(&["t.group", "t.queue"])));
}

#[test]
fn a_move_that_one_subgraph_saw_is_not_hidden_from_another() {
    let mut stack = Stack::probed(&["t.a: data.t.key", "t.b: data.t.key", "t.c", "data.t.key"]);
    stack.edit("data.t.key");
    stack.probe(&["t.a"], 1);
    assert_eq!(stack.doubted(&[], &[]), set(&["t.b"]));
}

#[test]
fn the_call_about_one_namesake_does_not_vouch_for_the_other() {
    let mut stack = Stack::of(&["t.here", "t.there", "t.user: t.here"]);
    stack.stored("t.there").attributes = stack.stored("t.here").attributes.clone();
    assert_eq!(stack.probe(&["t.user"], 0), set(&["t.user"]));
    assert_eq!(stack.probe(&["t.here"], 0), set(&["t.here"]));
    assert_eq!(stack.doubted(&["t.there"], &[]), set(&["t.there"]));
    assert_eq!(stack.probe(&[], 0), stack.all());
}

#[test]
fn what_no_call_shows_is_read_by_the_engine() {
    let mut stack = Stack::of(&["t.a: data.t.other", "t.unseen", "terraform_data.x", "data.t.other"]);
    stack.stored("terraform_data.x").provider = format!("provider[\"{BUILT_IN}\"]");
    stack.unrelayed = set(&["t.unseen", "terraform_data.x", "data.t.other"]);
    stack.probe(&[], 0);
    assert_eq!((stack.first(), stack.doubted(&[], &[])), (set(&["data.t.other"]), set(&["t.unseen"])));
    stack.probe(&["data.t.other"], 1);
    assert_eq!(stack.doubted(&[], &[]), set(&["t.unseen"]));
    stack.edit("data.t.other");
    stack.probe(&["data.t.other"], 2);
    assert_eq!(stack.doubted(&[], &[]), set(&["t.a", "t.unseen"]));
}

#[test]
fn what_never_rests_is_left_to_the_engine_until_it_does() {
    let mut stack = Stack::probed(&ESTATE);
    for _ in 0..RESTLESS_AFTER {
        assert_eq!(stack.first(), set(&[]));
        stack.edit("data.t.image");
        stack.probe(&["t.host"], 0);
    }
    assert_eq!(stack.first(), set(&["data.t.image", "t.host"]));
    stack.probe(&["t.host"], 0);
    assert_eq!(stack.first(), set(&[]));
}

#[test]
fn beside_an_ephemeral_value_two_probes_must_agree() {
    let mut stack = Stack { opens_ephemerals: true, ..Stack::of(&["t.a", "t.b"]) };
    stack.probe(&[], 0);
    assert_eq!(stack.first(), stack.all());
    stack.edit("t.b");
    stack.probe(&[], 1);
    assert_eq!(stack.first(), set(&["t.b"]));
}

#[test]
fn any_move_has_the_checks_evaluated_again() {
    let mut stack = Stack { checks: [("check.up".into(), CheckResult::Passed)].into(), ..Stack::of(&ESTATE) };
    stack.probe(&[], 0);
    assert_eq!(stack.doubted(&[], &[]), set(&[]));
    assert_eq!(stack.doubted(&["t.queue"], &["t.queue"]), set(&["t.queue"]));
    assert_eq!(stack.doubted(&[], &[]), stack.all());
    stack.edit("t.queue");
    stack.probe(&["t.queue"], 1);
    assert_eq!(stack.doubted(&[], &[]), stack.all());
}

#[test]
fn the_engine_probes_at_least_hourly_whatever_the_period() {
    for (period, probes) in [(1, 3), (15, 4), (25, 3), (40, 4), (60, 3)] {
        let (mut stack, mut probed_at) = (Stack::probed(&["t.a"]), vec![0]);
        for now in (period..=180).step_by(period as usize) {
            if stack.recording.is_overdue(&scope(&stack.state, &[]), minute(now), HOUR) {
                stack.probe(&[], now);
                probed_at.push(now);
            } else {
                stack.recording.confirm(&"t.a".parse().unwrap(), minute(now));
            }
        }
        assert!(probed_at.windows(2).all(|pair| pair[1] - pair[0] <= 60), "{probed_at:?}");
        assert_eq!(probed_at.len() - 1, probes, "{probed_at:?}");
    }
    let stack = Stack::probed(&["t.a"]);
    assert!(stack.recording.is_overdue(&scope(&stack.state, &[]), minute(-1), HOUR), "the clock went back");
}

#[test]
fn a_recorded_plan_says_what_the_engines_said() {
    for engine in ["tofu", "terraform"] {
        let state = State::parse(&recorded(engine, "state")).unwrap();
        let plan = Plan::parse(&recorded(engine, "probe")).unwrap();
        let (scope, mut recording) = (&scope(&state, &[]), Recording::<()>::default());
        let probe = Probe { plan: &plan, scope, began: minute(0), opened_ephemerals: false };
        let reads = || Arc::new(Reads { calls: vec![()], asked: 1, digest: String::new(), bytes: 0 });
        let recorded = recording.take_in(&probe, &KEY, |_, _| Some(reads()));
        let [first, again] = [plan.clone(), recording.plan(&recorded).unwrap()].map(|plan| {
            let mut probed = ProbeResult::default();
            assert_eq!(probed.add(plan, &scope.targeted), []);
            let seen = (probed.seen.iter())
                .map(|(at, seen)| json!([at, seen.address, seen.real, seen.state(), seen.sensitive]));
            json!([Vec::from_iter(seen), probed.data, probed.configuration])
        });
        assert!(!plan.drift.is_empty());
        assert_eq!(first, again);
    }
}

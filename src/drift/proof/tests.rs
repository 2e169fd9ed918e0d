use serde_json::json;

use super::*;
use crate::drift::judge::tests::{KEY, RULES};
use crate::drift::model::absorption::StateHolds;
use crate::drift::model::evidence::Evidence;
use crate::drift::plan::Object;

const IT: &str = "t.it";
const OTHER: &str = "t.other";

/// An address, its real object and its planned one. `replace` in that names the attribute that forces one.
type Row = (&'static str, Value, Value);

fn plan(rows: &[Row]) -> Plan {
    let mut plan = Plan::default();
    for (address, before, mut after) in rows.iter().cloned() {
        let address: Address = address.parse().unwrap();
        let forced = after.as_object_mut().and_then(|fields| fields.remove("replace"));
        let replace_paths = Vec::from_iter(forced.map(|name| AttributePath::of(name.as_str().unwrap())));
        let action = match (&before, &after) {
            (Value::Null, _) if !address.is_managed() => PlannedAction::Read,
            (Value::Null, _) => PlannedAction::Create,
            (_, Value::Null) => PlannedAction::Delete,
            _ if !replace_paths.is_empty() => PlannedAction::Replace { create_first: false },
            _ if before == after => PlannedAction::NoOp,
            _ => PlannedAction::Update,
        };
        if !before.is_null() {
            let (provider, sensitive) = Default::default();
            let object = Object {
                provider,
                schema_version: 0,
                values: before.clone(),
                sensitive,
                depends_on: Vec::new(),
            };
            plan.objects.insert(address.clone(), object);
        }
        let movement = Diff { action, before, after, replace_paths, ..Diff::default() };
        plan.changes.insert(address, ResourceChange { movement, ..ResourceChange::default() });
    }
    plan
}

/// `days` of `t.it` was deployed as 30, and is 1.
fn days() -> Aim {
    let (path, inside) = (AttributePath::of("days"), AttributePath::default());
    let delta = Delta { path, inside, element: false, before: json!(30), after: json!(1) };
    Aim { address: IT.parse().unwrap(), deltas: Some(vec![delta]) }
}

fn gone(address: &str) -> Aim {
    Aim { address: address.parse().unwrap(), deltas: None }
}

fn departed(before: &[Row], after: &[Row], aims: &[Aim]) -> Vec<Departure> {
    departures(&plan(before), &plan(after), aims, &Knowledge::new(&RULES, &KEY))
}

#[test]
fn another_resource_departs_only_where_the_edit_changes_what_a_deploy_does_to_it() {
    let (a, none) = (|value: Value| json!({ "a": value }), Value::Null);
    let (one, two, three, unknown) = (a(json!(1)), a(json!(2)), a(json!(3)), a(json!(UNKNOWN)));
    let replaced = |value: Value| json!({ "a": value, "b": 0, "replace": "a" });
    let (anew_by_drift, anew_by_code) = (replaced(json!(UNKNOWN)), replaced(json!(2)));
    for (what, real, before, after, departs) in [
        ("untouched", &one, &one, &one, false),
        ("shares the value", &one, &one, &two, true),
        ("undeployed code", &one, &two, &two, false),
        ("undeployed code that is given another value", &one, &two, &three, true),
        ("undeployed code that is taken back", &one, &two, &one, true),
        ("a perpetual difference", &one, &unknown, &unknown, false),
        ("waited for the drift to be undone", &one, &unknown, &one, false),
        ("waited, and shares the value", &one, &unknown, &two, true),
        ("was to be replaced because it waited", &one, &anew_by_drift, &one, false),
        ("was to be replaced by the code", &one, &anew_by_code, &one, true),
        ("is still to be replaced", &one, &anew_by_code, &anew_by_code, false),
        ("is replaced now", &one, &two, &anew_by_code, true),
        ("is destroyed now", &one, &one, &none, true),
        ("was to be destroyed", &one, &none, &one, true),
        ("is still to be destroyed", &one, &none, &none, false),
        ("is new in both", &none, &one, &one, false),
        ("is new, and shares the value", &none, &one, &two, true),
        ("is new, and waited", &none, &unknown, &two, false),
    ] {
        let [before, after] = [before, after].map(|planned| [(OTHER, real.clone(), planned.clone())]);
        assert_eq!(departed(&before, &after, &[days()]).len(), usize::from(departs), "{what}");
    }
}

#[test]
fn what_moves_in_the_cloud_between_the_plans_is_no_departure() {
    let rows = |count: u32| {
        let (real, planned) = (json!({ "a": 1, "count": count }), json!({ "a": 2, "count": count }));
        [
            (OTHER, real.clone(), planned),
            ("t.quiet", real.clone(), real.clone()),
            ("t.old", real, Value::Null),
        ]
    };
    assert!(departed(&rows(5), &rows(6), &[]).is_empty());
}

#[test]
fn the_resource_itself_may_lose_the_drift_and_nothing_else() {
    let knowledge = Knowledge::new(&RULES, &KEY);
    let it = |days: Value, size: u32| json!({ "days": days, "size": size, "id": "x" });
    let real = it(json!(1), 5);
    let anew = json!({ "days": 30, "size": 5, "id": UNKNOWN, "replace": "days" });
    for (what, before, after, is_met, departs) in [
        ("adopted", it(json!(30), 5), real.clone(), true, false),
        ("no effect", it(json!(30), 5), it(json!(30), 5), false, false),
        ("another value", it(json!(30), 5), it(json!(24), 5), false, true),
        ("unknown", it(json!(30), 5), it(json!(UNKNOWN), 5), false, true),
        ("a conflict", it(json!(60), 5), real.clone(), true, false),
        ("undeployed code stays", it(json!(30), 6), it(json!(1), 6), true, false),
        ("undeployed code is lost", it(json!(30), 6), real.clone(), true, true),
        ("feeds two arguments", it(json!(30), 5), it(json!(1), 1), true, true),
        ("is no longer replaced", anew, real.clone(), true, false),
        ("is destroyed", it(json!(30), 5), Value::Null, false, true),
    ] {
        let [before, after] = [before, after].map(|planned| [(IT, real.clone(), planned)]);
        assert!(days().is_current(&plan(&before), &knowledge), "{what}");
        assert_eq!(days().is_met(&plan(&after), &knowledge), is_met, "{what}");
        assert_eq!(departed(&before, &after, &[days()]).len(), usize::from(departs), "{what}");
    }
    assert!(!days().is_current(&plan(&[(IT, it(json!(7), 5), it(json!(30), 5))]), &knowledge));
    assert!(!days().is_current(&plan(&[(IT, Value::Null, it(json!(30), 5))]), &knowledge));
}

#[test]
fn a_value_that_is_left_to_the_provider_must_show_in_the_evaluated_code() {
    let knowledge = Knowledge::new(&RULES, &KEY);
    let planned = |days: Value| plan(&[(IT, json!({ "days": 1 }), json!({ "days": days }))]);
    assert!(days().unplanned(&planned(json!(30)), &knowledge).is_empty());
    let before = planned(json!(1));
    assert_eq!(days().unplanned(&before, &knowledge).len(), 1);
    for (evaluated, is_set) in [(json!(1), true), (json!(UNKNOWN), false), (json!(30), false)] {
        assert_eq!(days().is_set_in(&planned(evaluated), &before, &knowledge), is_set);
    }
}

#[test]
fn a_deleted_object_leaves_the_plan_and_takes_nothing_with_it() {
    let knowledge = Knowledge::new(&RULES, &KEY);
    let (object, aim) = (json!({ "a": 1 }), gone("t.it[\"b\"]"));
    let missing = |address| (address, Value::Null, object.clone());
    let before = [missing("t.it[\"b\"]"), ("t.rule[\"b\"]", object.clone(), object.clone())];
    assert!(aim.is_current(&plan(&before), &knowledge) && !aim.is_met(&plan(&before), &knowledge));
    assert!(!gone("t.rule[\"b\"]").is_current(&plan(&before), &knowledge));
    assert!(aim.is_met(&plan(&before[1..]), &knowledge));
    let aims = [aim.clone()];
    assert!(departed(&before, &before[1..], &aims).is_empty());

    let destroyed = departed(&before, &[("t.rule[\"b\"]", object.clone(), Value::Null)], &aims);
    assert!(aim.is_repeated_by(&destroyed[0]) && !gone("t.it[\"c\"]").is_repeated_by(&destroyed[0]));
    let both = [missing("t.it[\"b\"]"), missing("t.rule[\"b\"]")];
    assert_eq!(departed(&both, &[], &aims).len(), 1);
    assert!(departed(&both, &[], &[aim, gone("t.rule[\"b\"]")]).is_empty());
}

#[test]
fn a_departure_is_traced_to_the_aim_whose_value_it_takes() {
    let real = json!({ "days": 30, "size": 30 });
    let departure = |planned: Value| {
        departed(&[(OTHER, real.clone(), real.clone())], &[(OTHER, real.clone(), planned)], &[]).remove(0)
    };
    assert!(days().is_repeated_by(&departure(json!({ "days": 1, "size": 30 }))));
    assert!(!days().is_repeated_by(&departure(json!({ "days": 2, "size": 30 }))));
    assert!(!days().is_repeated_by(&departure(json!({ "days": 30, "size": 1 }))));
}

#[test]
fn a_data_source_departs_only_by_what_it_is_asked_in_both_plans() {
    let read = |days: u32| [("data.t.text", Value::Null, json!({ "days": days, "text": UNKNOWN }))];
    assert!(departed(&read(30), &[], &[]).is_empty());
    assert_eq!(departed(&read(30), &read(1), &[]).len(), 1);
}

#[test]
fn an_output_has_moved_if_a_deploy_now_gives_it_another_value() {
    let with = |after: Value| {
        let action = if after == 30 { PlannedAction::NoOp } else { PlannedAction::Update };
        let output = Diff { action, before: json!(30), after, ..Diff::default() };
        Plan { outputs: [("days".to_owned(), output)].into(), ..Plan::default() }
    };
    assert_eq!(moved_outputs(&with(json!(30)), &with(json!(1))), ["days"]);
    assert!(moved_outputs(&with(json!(60)), &with(json!(60))).is_empty());
    assert!(moved_outputs(&with(json!(UNKNOWN)), &with(json!(30))).is_empty());
}

fn policy(actions: &[&[&str]]) -> Value {
    let statements =
        Vec::from_iter(actions.iter().map(|actions| json!({ "Effect": "Allow", "Action": actions })));
    json!({ "policy": json!({ "Statement": statements }).to_string() })
}

#[test]
fn adopting_one_element_must_not_undo_undeployed_code_for_another() {
    let knowledge = Knowledge::new(&RULES, &KEY);
    let view = knowledge.view(&IT.parse().unwrap(), &Default::default(), &[]);
    let (state, real) = (policy(&[&["send"], &["pass"]]), policy(&[&["send", "receive"], &["pass"]]));
    let deltas = Comparer::new(&view).compare(&state, &real).deltas;
    let aims = [Aim { address: IT.parse().unwrap(), deltas: Some(deltas) }];
    let before = [(IT, real.clone(), policy(&[&["send"]]))];
    assert!(departed(&before, &[(IT, real.clone(), policy(&[&["send", "receive"]]))], &aims).is_empty());
    assert_eq!(departed(&before, &[(IT, real.clone(), real.clone())], &aims).len(), 1);
}

#[test]
fn a_document_takes_only_what_moved_from_real() {
    let knowledge = Knowledge::new(&RULES, &KEY);
    let view = knowledge.view(&IT.parse().unwrap(), &Default::default(), &[]);
    let comparer = Comparer::new(&view);
    let text = |document: Value| json!({ "policy": document.to_string() });
    let spaced = json!({ "policy": "{ \"a\": 2 }" });
    for (state, real, planned, adopted) in [
        (
            policy(&[&["send"], &["pass"]]),
            policy(&[&["send", "receive"], &["pass"]]),
            policy(&[&["send"]]),
            Some(policy(&[&["send", "receive"]])),
        ),
        (
            text(json!({ "a": 1, "b": 1, "c": 1 })),
            text(json!({ "a": 2, "b": 1 })),
            text(json!({ "a": 1, "b": 3, "c": 1 })),
            Some(text(json!({ "a": 2, "b": 3 }))),
        ),
        (text(json!({ "a": 1 })), spaced.clone(), text(json!({ "a": 1 })), Some(spaced)),
        (text(json!([{ "a": 1 }])), text(json!([{ "a": 2 }])), text(json!([{ "b": 0 }, { "a": 1 }])), None),
    ] {
        let deltas = comparer.compare(&state, &real).deltas;
        let found = adopted_document(
            &AttributePath::of("policy"),
            &Vec::from_iter(&deltas),
            (&real, &planned),
            &comparer,
        );
        assert_eq!(found, adopted.map(|object| object["policy"].clone()), "{real}");
    }
}

#[test]
fn an_element_that_both_a_person_and_the_code_have_changed_is_disputed() {
    let knowledge = Knowledge::new(&RULES, &KEY);
    let view = knowledge.view(&IT.parse().unwrap(), &Default::default(), &[]);
    let comparer = Comparer::new(&view);
    let (state, real) =
        (policy(&[&["get", "delete"], &["x"]]), policy(&[&["get", "delete", "list"], &["x"]]));
    let deltas = comparer.compare(&state, &real).deltas;
    let disputed = |holds: StateHolds, planned: Value| {
        let stored = if holds.is_absorbed() { &real } else { &state };
        deltas.iter().any(|delta| {
            let evidence = Evidence { state: holds, ..Evidence::new(delta.clone(), Value::Null) };
            is_disputed(&evidence, &Vec::from_iter(&deltas), (stored, &real, &planned), &comparer)
        })
    };
    for holds in [StateHolds::Expected, StateHolds::Real] {
        assert!(disputed(holds, policy(&[&["get"], &["x"]])));
        assert!(!disputed(holds, policy(&[&["get", "delete"]])));
    }
    assert!(!disputed(StateHolds::Expected, policy(&[&["get", "delete"], &["y"]])));
}

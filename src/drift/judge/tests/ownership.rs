//! Who owns a value, on a provider that no pack knows.

use serde_json::json;

use super::model::Estate;
use super::verdicts::kinds;
use super::*;
use crate::drift::model::finding::Kind::{Deleted, Ignored, InputChange, OutOfBand, StateStale};
use crate::drift::plan::PlannedAction;

const POOL: &str = "acme_pool.web";
const SCALER: &str = "acme_autoscaler.web";
const MEMBER: &str = "acme_pool_member.ann";

pub fn schema() -> (String, Schema) {
    let settable = json!({ "type": "string", "optional": true, "computed": true });
    let read_only = json!({ "type": "string", "computed": true });
    let disk = json!({ "name": settable, "size": settable, "device_id": read_only });
    let block = json!({
        "attributes": {
            "engine": settable, "desired_count": settable, "filename": settable, "image": settable, "colour": settable,
            "members": { "type": ["set", "string"], "optional": true, "computed": true },
            "requests_served": read_only, "status": read_only, "code_sha256": read_only, "revision": read_only,
            "effective_rules": { "type": ["set", "string"], "computed": true },
            "join_key": { "type": "string", "computed": true, "sensitive": true },
        },
        "block_types": { "disk": { "nesting_mode": "set", "block": { "attributes": disk } } },
    });
    ("acme_pool".into(), Schema::of_block(&block))
}

fn pool(code: Value, computed: Value) -> Estate {
    Estate::default().with(POOL, code, computed)
}

fn scaled(code: Value) -> Estate {
    let target = json!({ "target": format!("pool/id of {POOL}") });
    pool(code, json!({ "desired_count": 1 })).with(SCALER, target, json!({}))
}

#[track_caller]
fn only(estate: &mut Estate) -> Finding {
    let judgement = estate.judge();
    assert_eq!(judgement.open.len(), 1, "{:?}", lines(&judgement));
    judgement.open[0].finding.clone()
}

#[test]
fn a_value_that_the_provider_takes_for_the_codes_is_stale_and_shows_the_evaluated_code() {
    let mut estate = pool(json!({ "engine": "13" }), json!({}));
    estate.suppressed.push("engine");
    let finding = only(estate.by_hand(POOL, json!({ "engine": "13.7" })));
    assert_eq!((finding.kind, &finding.changes[0].code), (StateStale, &json!("13")));
}

#[test]
fn an_argument_that_comes_out_null_is_judged_as_one_that_is_left_out() {
    for code in [json!({}), json!({ "engine": null })] {
        let mut estate = pool(code, json!({ "engine": "13" }));
        let finding = only(estate.by_hand(POOL, json!({ "engine": "14" })));
        assert_eq!((finding.kind, &finding.changes[0].code), (OutOfBand, &Value::Null));
        assert_eq!(kinds(estate.absorb()), [OutOfBand]);
        assert_eq!(kinds(estate.in_code(POOL, json!({ "engine": "14" }))), []);
    }
}

#[test]
fn a_document_that_the_provider_respells_and_the_code_does_not_give_is_no_undeployed_code() {
    let mut estate = pool(json!({}), json!({ "engine": r#"{"a": 1}"# })).ignoring(POOL, "engine");
    let mut pass = estate.by_hand(POOL, json!({ "engine": r#"{"a": 2}"# })).pass();
    let movement = &mut pass.code.changes.get_mut(&POOL.parse().unwrap()).unwrap().movement;
    (movement.action, movement.after["engine"]) = (PlannedAction::Update, json!(r#"{"a":1}"#));
    let judgement = pass.judge(&RULES, &Neighbours::new(), &mut Memory::default());
    assert_eq!(Vec::from_iter(judgement.open.iter().map(|open| open.finding.kind)), [Ignored]);
}

#[test]
fn an_ignored_change_shows_what_the_code_sets() {
    let mut estate = pool(json!({ "colour": "red" }), json!({})).ignoring(POOL, "colour");
    let finding = only(estate.by_hand(POOL, json!({ "colour": "blue" })));
    assert_eq!((finding.kind, &finding.changes[0].code), (Ignored, &json!("red")));
}

#[test]
fn capacity_is_the_scalers_only_where_the_code_leaves_it_unset() {
    let busy = || json!({ "desired_count": 5 });
    for code in [json!({}), json!({ "desired_count": null })] {
        let finding = only(scaled(code).by_hand(POOL, busy()));
        assert_eq!(finding.kind, Ignored);
        assert!(finding.reason.unwrap().contains(SCALER));
    }
    assert_eq!(kinds(scaled(json!({ "desired_count": 1 })).by_hand(POOL, busy())), [OutOfBand]);
    assert_eq!(kinds(pool(json!({}), json!({ "desired_count": 1 })).by_hand(POOL, busy())), [OutOfBand]);
    assert_eq!(kinds(scaled(json!({})).by_hand(POOL, json!({ "engine": "14" }))), [OutOfBand]);
}

#[test]
fn what_a_scaler_moved_needs_no_normal_plan() {
    let mut estate = scaled(json!({}));
    let pass = estate.by_hand(POOL, json!({ "desired_count": 5 })).pass();
    let (needed, _) = pass.ask_and_judge(&RULES, &Neighbours::new(), &mut Memory::default());
    assert_eq!((needed.normal_plan.len(), needed.has_new_drift), (0, false));
}

#[test]
fn a_rule_of_the_users_that_names_the_path_brings_it_back() {
    let rule = |attribute| format!("[[rule]]\nattribute = {attribute:?}\nseverity = 'high'");
    let mut estate = scaled(json!({})).ruled_by(&rule("desired_count"));
    assert_eq!(kinds(estate.by_hand(POOL, json!({ "desired_count": 5 }))), [OutOfBand]);
    let mut estate = pool(json!({}), json!({ "requests_served": 1 })).ruled_by(&rule("requests_served"));
    assert_eq!(kinds(estate.by_hand(POOL, json!({ "requests_served": 2 }))), [OutOfBand]);
}

#[test]
fn a_read_only_value_is_the_platforms_unless_it_reveals_content_or_exposure() {
    for (attribute, before, after, kind) in [
        ("requests_served", json!(1), json!(2), Ignored),
        ("status", json!("active"), json!("backing-up"), Ignored),
        ("code_sha256", json!("a"), json!("b"), OutOfBand),
        ("revision", json!(1), json!(2), OutOfBand),
        ("effective_rules", json!(["a"]), json!(["a", "b"]), OutOfBand),
        ("join_key", json!("CANARY-1"), json!("CANARY-2"), OutOfBand),
    ] {
        let mut estate = pool(json!({}), json!({ attribute: before }));
        let finding = only(estate.by_hand(POOL, json!({ attribute: after })));
        assert_eq!(finding.kind, kind, "{attribute}");
        assert_eq!(finding.reason.is_some_and(|reason| reason.contains("platform")), kind == Ignored);
    }
}

#[test]
fn a_hash_is_ignored_with_the_file_that_it_follows_and_with_nothing_else() {
    let shipped = || json!({ "code_sha256": "b", "colour": "blue" });
    let packaged = || pool(json!({ "filename": "a.zip", "colour": "blue" }), json!({ "code_sha256": "a" }));
    assert_eq!(kinds(packaged().ignoring(POOL, "filename").by_hand(POOL, shipped())), [Ignored]);
    let mut estate = packaged().ignoring(POOL, "colour");
    estate.by_hand(POOL, shipped()).by_hand(POOL, json!({ "colour": "red" }));
    assert_eq!(kinds(&mut estate), [OutOfBand, Ignored]);
}

#[test]
fn a_revision_with_no_content_behind_it_follows_whichever_argument_moved() {
    let mut estate = pool(json!({ "colour": "blue" }), json!({ "revision": 1 })).ignoring(POOL, "colour");
    assert_eq!(kinds(estate.by_hand(POOL, json!({ "colour": "red", "revision": 2 }))), [Ignored]);
}

#[test]
fn a_sibling_that_no_rule_knows_explains_its_own_element_and_no_other() {
    let with_member = || {
        let member = json!({ "pool": format!("id of {POOL}"), "user": "ann" });
        pool(json!({}), json!({ "members": [] })).with(MEMBER, member, json!({}))
    };
    let mut estate = with_member().depending(MEMBER, POOL);
    let finding = only(estate.by_hand(POOL, json!({ "members": ["ann"] })));
    assert!(finding.kind == Ignored && finding.reason.unwrap().contains(MEMBER));

    let scan = estate.by_hand(POOL, json!({ "members": ["ann", "eve"] })).scan();
    assert!(scan[0].contains("out_of_band") && scan[0].ends_with(r#"; members: + "eve""#), "{scan:?}");
    assert_eq!(kinds(with_member().by_hand(POOL, json!({ "members": ["ann"] }))), [OutOfBand]);

    estate.by_hand(POOL, json!({ "members": ["ann"] })).judge();
    estate.absorb().judge();
    estate.by_hand(POOL, json!({ "members": [] })).real.remove(MEMBER);
    assert_eq!(kinds(&mut estate), [Deleted, Ignored]);
    estate.code.remove(MEMBER);
    estate.state.remove(MEMBER);
    assert_eq!(kinds(&mut estate), [StateStale]);
    assert_eq!(kinds(&mut estate), [StateStale]);
}

#[test]
fn the_elements_of_a_set_are_judged_by_the_fields_that_moved() {
    let disk = |size: &str, id: &str| json!({ "disk": [{ "name": "data", "size": size, "device_id": id }] });
    let mut estate = pool(json!({}), disk("10", "1"));
    assert_eq!(kinds(estate.by_hand(POOL, disk("10", "2"))), [Ignored]);
    assert_eq!(kinds(estate.by_hand(POOL, disk("20", "2"))), [OutOfBand]);
}

#[test]
fn an_object_that_is_gone_after_its_time_is_due_and_one_that_went_before_is_deleted() {
    let lease = |seconds: u32| {
        let mut estate =
            pool(json!({}), json!({ "lease_started": "1970-01-01T00:00:00Z", "lease_duration": seconds }));
        estate.real.clear();
        estate
    };
    let hour_later = |mut estate: Estate| {
        estate.now += chrono::TimeDelta::hours(1);
        kinds(&mut estate)
    };
    assert_eq!(hour_later(lease(60)), [InputChange]);
    assert_eq!(hour_later(lease(0)), [Deleted]);
    let mut revoked = lease(60);
    assert_eq!(kinds(&mut revoked), [Deleted]);
    assert_eq!(hour_later(revoked), [Deleted]);
}

#[test]
fn an_object_with_a_lifetime_is_deleted_if_it_came_too_recently_to_have_run_out() {
    const SECRET: &str = "vault_approle_auth_backend_role_secret_id.a";
    // Scans at hour 0 and hour 1, between which it is deployed unless it was there. It is gone at the `later` ones.
    let kinds_at = |code: Value, was_there: bool, later: &[i64]| {
        let mut estate = Estate::default().with(SECRET, code, json!({}));
        let at = |hour| DateTime::default() + chrono::TimeDelta::hours(hour);
        let mut first = if was_there { estate.pass() } else { Estate::default().pass() };
        first.state.serial = 1;
        let mut births = Births::default().after(&first.state, at(0), &first.knowledge(&RULES));
        let mut kinds = Vec::new();
        for hour in [1].iter().chain(later) {
            let mut pass = Pass { now: at(*hour), ..estate.pass() };
            pass.state.serial = 2;
            pass.births = births.after(&pass.state, pass.now, &pass.knowledge(&RULES));
            let open = pass.judge(&RULES, &Neighbours::new(), &mut estate.memory).open;
            kinds.extend(open.iter().map(|tracked| tracked.finding.kind));
            births = pass.births;
            estate.real.clear();
        }
        kinds
    };
    let day = || json!({ "ttl": 86_400 });
    assert_eq!(kinds_at(day(), false, &[2, 30]), [Deleted, Deleted]);
    assert_eq!(kinds_at(day(), false, &[24]), [InputChange]);
    assert_eq!(kinds_at(day(), true, &[2]), [InputChange]);
    assert_eq!(kinds_at(json!({ "ttl": 86_400, "num_uses": 1 }), false, &[2]), [InputChange]);
    assert_eq!(kinds_at(json!({ "ttl": 365 * 86_400 }), false, &[33 * 24]), [InputChange]);
}

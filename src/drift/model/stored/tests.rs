use super::*;
use crate::drift::model::evidence::TrackedFinding;

/// A finding as release 0.1.0 wrote it into its row, and into an intent.
fn released() -> Value {
    json!({
        "finding": {
            "id": "79c5b4a5a1eb", "stack": "prod", "address": "thing.port", "subgraph": "edge",
            "kind": "out_of_band", "severity": "high", "rule": "data", "absorbed": true,
            "changes": [{ "path": "data", "inside": "value", "state": "a", "real": "b", "code": "a" }],
            "reason": null, "next_deploy": null, "action": { "status": "none", "reason": null },
            "first_seen": "2026-12-25T19:45:31.167Z", "last_seen": "2026-12-25T19:45:33.674Z",
        },
        "grounds": {
            "state_address": "thing.port", "object": "bfc9", "state_moved": false,
            "evidence": [{
                "delta": { "path": "data", "inside": "value", "element": false, "before": "a", "after": "b" },
                "other": "a", "code_decides": false, "mentioned": false,
                "absorbed": false, "is_stored": false, "undoes_drift": false,
            }],
        },
    })
}

/// Reads it, and checks that storing it anew loses nothing.
fn upgraded(json: Value) -> TrackedFinding {
    let tracked: TrackedFinding = serde_json::from_value(json).unwrap();
    assert_eq!(from_text::<Finding>(&to_text(&tracked.finding).unwrap()).unwrap(), tracked.finding);
    assert!(from_text::<Grounds>(&to_text(&tracked.grounds).unwrap()).unwrap() == tracked.grounds);
    tracked
}

#[test]
fn the_stored_form_changes_only_with_its_version_and_the_api_shows_none_of_it() {
    let tracked = upgraded(released());
    let mut shown = released()["finding"].take();
    shown["exposes"] = false.into();
    shown["changed_by"] = json!([]);
    assert_eq!(json!(tracked.finding), shown);
    insta::assert_snapshot!(format!("{:#}", json!(tracked)));
}

#[test]
fn the_flags_of_version_1_become_states() {
    use RevertRisk::*;
    use StateHolds::*;
    for (flags, expected) in [
        ("", (Expected, Unknown)),
        ("absorbed", (EarlierDrift, Unknown)),
        ("absorbed is_stored is_selected", (Real, Selected)),
        ("absorbed is_stored undoes_drift is_selected is_vouched", (Real, Selected)),
        ("undoes_drift is_vouched", (UndoneDrift, Vouched)),
    ] {
        let mut json = released();
        for flag in flags.split_whitespace() {
            json["grounds"]["evidence"][0][flag] = true.into();
        }
        let evidence = upgraded(json).grounds.evidence.remove(0);
        assert_eq!((evidence.state, evidence.risk), expected, "{flags}");
    }
}

#[test]
fn the_sentences_of_version_1_become_facts() {
    for (reason, is_postponed) in [
        ("this scan has reached its cap of 20 reverts (max_per_scan)", true),
        ("one plan cannot name so many resources; a later scan reverts this one", true),
        ("the plan would replace t.a", false),
    ] {
        let mut json = released();
        json["finding"]["action"] = json!({ "status": "blocked", "reason": reason });
        assert_eq!(upgraded(json).finding.action.is_postponed, is_postponed, "{reason}");
    }
    for (reason, from, to) in [
        ("provider hashicorp/aws went from 5.1.0 to 6.0.0", Some("5.1.0"), Some("6.0.0")),
        ("provider hashicorp/aws went from an earlier version to 6.0.0", None, Some("6.0.0")),
        ("provider hashicorp/aws is not the version that wrote the state", None, None),
    ] {
        let mut json = released();
        json["finding"]["kind"] = "provider_change".into();
        json["finding"]["reason"] = reason.into();
        let upgrade = upgraded(json).finding.upgrade.unwrap();
        assert_eq!(json!(upgrade), json!({ "provider": "hashicorp/aws", "from": from, "to": to }));
        assert_eq!(upgrade.to_string(), reason);
    }
}

#[test]
fn a_later_version_and_a_damaged_row_are_errors() {
    let error = from_text::<Finding>(r#"{"version": 3}"#).unwrap_err();
    assert!(error.to_string().contains("needs a newer driftd"));
    for damaged in ["[]", r#"{"evidence": [1], "action": 1}"#] {
        assert!(from_text::<Finding>(damaged).is_err() && from_text::<Grounds>(damaged).is_err());
    }
}

//! Whatever else is pending or tampered with, only the approved paths change.

use proptest::prelude::*;

use super::*;

/// What has befallen a value since it was deployed: whether it was edited by hand, and whether in the code.
type Fate = (bool, bool);

/// A batch of the log group's tag and of `SECOND`, with these fates for: the group's retention, a key of a map and
/// another key of it, an argument of `SECOND`, and a resource that both depend on. `SECOND` also has a value that
/// the server filled in. Gives the trial once all else is passed by, and what its plan must leave.
fn crowded(fates: [Fate; 5], has_ephemeral: bool) -> (Trial, BTreeMap<String, Value>) {
    let spec = |kind: &str, port: u16| json!([{ "type": kind, "node_port": port }]);
    let mut estate = Trial::new().estate.depending(LOGS, OTHER).depending(SECOND, OTHER);
    estate = estate.with(
        SECOND,
        json!({ "limits": { "a": 1, "b": 1 }, "size": 1, "spec": spec("inner", 0) }),
        json!({}),
    );
    estate.by_hand(SECOND, json!({ "spec": spec("outer", 30001) }));
    let places = [
        (LOGS, "/retention_in_days"),
        (SECOND, "/limits/a"),
        (SECOND, "/limits/b"),
        (SECOND, "/size"),
        (OTHER, "/cidr_block"),
    ];
    for ((address, place), (by_hand, in_code)) in places.into_iter().zip(fates) {
        for (side, value, befell) in [(&mut estate.real, 2, by_hand), (&mut estate.code, 3, in_code)] {
            if befell {
                *side.get_mut(address).unwrap().pointer_mut(place).unwrap() = json!(value);
            }
        }
    }
    let mut wanted = estate.state.clone();
    wanted.insert(OTHER.into(), estate.real[OTHER].clone());
    wanted.get_mut(SECOND).unwrap()["spec"] = spec("inner", 30001);

    let mut trial = Trial::of(estate);
    trial.plan["resource_changes"][2]["change"]["after"]["spec"] = spec("inner", 30001);
    if has_ephemeral {
        trial.open_an_ephemeral_resource();
    }
    trial.pass_by();
    (trial, wanted)
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_batch_that_passes_code_and_drift_by_passes_and_puts_back_just_its_own(fates: [Fate; 5], has_ephemeral: bool) {
        let (trial, wanted) = crowded(fates, has_ephemeral);
        prop_assert_eq!(trial.objections(REVERT), "");
        for (address, object) in &wanted {
            prop_assert_eq!(trial.after(address), object);
        }
    }

    #[test]
    fn no_such_batch_passes_with_anything_more(
        fates: [Fate; 5],
        has_ephemeral: bool,
        (which, word) in (0..TAMPERS.len() + 4, "[a-z]{1,6}"),
        replace: bool,
    ) {
        let (mut trial, _) = crowded(fates, has_ephemeral);
        match TAMPERS.get(which) {
            Some((_, tamper)) => tamper(&mut trial, &word),
            None => {
                let place = ["/limits/a", "/limits/b", "/size", "/spec/0/node_port"][which - TAMPERS.len()];
                *trial.plan["resource_changes"][2]["change"]["after"].pointer_mut(place).unwrap() = json!(3);
            }
        }
        let answer = Answer::Revert(Permissions { recreate: true, replace, overwrite_secrets: true, remove: true });
        prop_assert_ne!(trial.objections(answer), "");
    }

    #[test]
    fn no_plan_with_anything_beyond_the_approved_path_passes(
        tampers in proptest::collection::vec((0..TAMPERS.len(), "[a-z]{1,6}"), 1..4),
        recreate: bool,
        replace: bool,
    ) {
        let mut trial = Trial::new();
        tampers.iter().for_each(|(which, word)| TAMPERS[*which].1(&mut trial, word));
        let answer = Answer::Revert(Permissions { recreate, replace, overwrite_secrets: true, remove: false });
        prop_assert_ne!(trial.objections(answer), "");
    }
}

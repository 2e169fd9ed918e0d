use serde_json::json;

use super::*;
use crate::drift::judge::tests::RULES;
use crate::drift::judge::tests::model::{Estate, LOGS};

fn offered_in(estate: &mut Estate, situation: &Situation<'_>) -> Vec<String> {
    let open = estate.judge().open;
    assert_eq!(open.len(), 1);
    offers(&open[0], situation).iter().map(Offer::to_string).collect()
}

fn offered(estate: &mut Estate) -> Vec<String> {
    offered_in(estate, &Situation::plain(&RULES))
}

#[test]
fn reject_is_offered_only_where_the_gate_would_stop_a_deploy() {
    let after = |edit| offered(Estate::of_logs().by_hand(LOGS, edit));
    assert_eq!(after(json!({ "retention_in_days": 1 })), ["revert", "reject", "accept", "adopt"]);
    assert_eq!(after(json!({ "tags": { "A": "b" } })), ["revert", "accept", "adopt"]);
}

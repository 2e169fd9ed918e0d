//! A delivery of audit events, from its bytes to its writes.

use driftd::drift::audit::{events_in, of_managed_fields};

pub fn document(input: &[u8]) {
    let Ok(document) = serde_json::from_slice(input) else { return };
    for event in events_in(&document).into_iter().chain(of_managed_fields(&document)) {
        let by = event.write.by;
        for text in [event.write.id, by.who, by.action, by.role.unwrap_or_default()] {
            assert!(text.chars().count() <= 200 && !text.contains(char::is_control), "{text:?}");
        }
    }
}

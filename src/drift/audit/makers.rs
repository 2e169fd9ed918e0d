//! Which of the writes to a new object may have made it.

use super::candidates::{Drift, candidates};
use crate::drift::model::attribution::{ChangedBy, Effect, Write};
use crate::graph::address::Address;

const MOST_MAKERS: usize = 10;

/// The latest first. A part, such as a rule of a group, is made by a call that changes its parent.
pub fn makers(address: &Address, writes: &[Write]) -> Vec<ChangedBy> {
    let drift = Drift { address, is_deletion: false, paths: Vec::new(), may_be_deployed: false };
    let mut found = candidates(&drift, writes);
    let is_created = found.iter().any(|write| write.effect == Effect::Created);
    found.retain(
        |write| if is_created { write.effect == Effect::Created } else { write.effect != Effect::Tagged },
    );
    let mut makers = Vec::from_iter(found.into_iter().map(|write| write.by.clone()));
    makers.dedup();
    makers.truncate(MOST_MAKERS);
    makers
}

#[cfg(test)]
mod tests {
    use chrono::DateTime;

    use super::*;
    use crate::drift::model::attribution::Means;

    /// The writes are a minute apart, and each has its position as its author.
    fn made_by(effects: &[Effect]) -> Vec<String> {
        let write = |(minute, effect): (i64, &Effect)| {
            let (who, at) = (minute.to_string(), DateTime::from_timestamp(minute * 60, 0).unwrap());
            let by =
                ChangedBy { who: who.clone(), how: Means::Console, action: "Call".into(), at, role: None };
            Write { id: who, by, effect: effect.clone() }
        };
        let writes = Vec::from_iter((0..).zip(effects).map(write));
        makers(&"aws_sqs_queue.a".parse().unwrap(), &writes).into_iter().map(|by| by.who).collect()
    }

    #[test]
    fn the_maker_is_whoever_last_created_it_and_never_one_who_only_tagged_it() {
        use Effect::{Changed, Created, Deleted, Tagged};
        assert_eq!(made_by(&[Created, Changed, Tagged]), ["0"]);
        assert_eq!(made_by(&[Created, Deleted, Created]), ["2"]);
        assert_eq!(made_by(&[Changed, Tagged]), ["0"]);
        assert!(made_by(&[Tagged]).is_empty());
    }
}

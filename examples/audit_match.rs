//! Matches audit records to resources, for `scripts/lab/audit_score.py`.
//!
//! It reads `{"resources": {ADDRESS: ATTRIBUTES}, "records": [RECORD]}` on standard input. For each record it
//! prints who made it and how, and the resources that it names, or null if it is no successful write.

use std::collections::BTreeMap;

use driftd::drift::audit::{events_in, keys_of};
use driftd::drift::rules::Rules;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
struct Input {
    resources: BTreeMap<String, Value>,
    records: Vec<Value>,
}

fn main() -> anyhow::Result<()> {
    let input: Input = serde_json::from_reader(std::io::stdin().lock())?;
    let rules = Rules::built_in();
    let mut keyed = Vec::new();
    for (address, attributes) in &input.resources {
        keyed.push((address, keys_of(&address.parse()?, attributes, &rules)));
    }
    for record in &input.records {
        // The later events of one record are for parents, whose own attributes it left alone.
        let mut events = events_in(record);
        events.truncate(1);
        let named = keyed.iter().filter(|(_, keys)| events.iter().any(|event| !event.keys.is_disjoint(keys)));
        let named: Vec<_> = named.map(|(address, _)| address).collect();
        println!("{}", json!(events.first().map(|event| json!({"by": event.write.by, "named": named}))));
    }
    Ok(())
}

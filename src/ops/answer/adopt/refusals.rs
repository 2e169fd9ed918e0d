//! Why some of the things that were asked for cannot be adopted. One error names them all.

use std::collections::BTreeMap;

use super::goals::Goals;
use crate::ops::OpError;

/// By the ID of a finding or of an unmanaged object. The first reason for each stays.
#[derive(Default)]
pub(super) struct Refusals(BTreeMap<String, OpError>);

impl Refusals {
    pub fn add(&mut self, id: &str, why: impl Into<String>) {
        self.add_error(id, OpError::Refused(why.into()));
    }

    pub fn add_error(&mut self, id: &str, error: OpError) {
        self.0.entry(id.to_owned()).or_insert(error);
    }

    pub fn has(&self, id: &str) -> bool {
        self.0.contains_key(id)
    }

    pub fn take(&mut self, id: &str) -> Option<OpError> {
        self.0.remove(id)
    }

    pub fn into_result(mut self, goals: &Goals) -> Result<(), OpError> {
        let findings = goals.findings.iter().map(|goal| (&goal.finding.id, goal.finding.address.to_string()));
        let objects = goals.objects.iter().map(|object| (&object.id, object.resource_type.clone()));
        let all: Vec<_> = findings.chain(objects).collect();
        if all.len() == 1 || self.0.is_empty() {
            return self.0.pop_first().map_or(Ok(()), |(_, error)| Err(error));
        }
        let lines =
            all.iter().filter_map(|(id, name)| Some(format!("\n  {id} {name}: {}", self.0.get(*id)?)));
        Err(OpError::Refused(format!(
            "{} of these {} cannot be adopted, so nothing was changed:{}",
            self.0.len(),
            all.len(),
            lines.collect::<String>()
        )))
    }
}

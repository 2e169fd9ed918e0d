//! Giving findings their answers, by the holds and the configuration now in force.

use std::collections::BTreeMap;

use super::OpError;
use super::context::Context;
use crate::drift::model::answers::server_flag;
use crate::drift::model::finding::{Finding, Kind};
use crate::drift::model::hold::Hold;
use crate::drift::revert::offers::Situation;

impl Context {
    /// Where people reach the daemon.
    pub fn public_url(&self) -> Option<&str> {
        self.config.server.as_ref()?.url.as_deref()
    }

    /// What a command that a page or the API suggests ends with.
    pub fn server_flag(&self) -> String {
        server_flag(self.public_url())
    }

    /// `holds` are those of the stack's state.
    pub fn situation<'a>(&'a self, stack: &str, holds: &'a [Hold]) -> Situation<'a> {
        let entry = self.config.stacks.iter().find(|entry| entry.may_hold(stack));
        Situation {
            rules: &self.config.rules,
            holds,
            takes_a_patch: self.config.server.is_some() || entry.is_some_and(|entry| entry.git.is_some()),
            has_forge: self.config.has_forge(stack),
        }
    }

    /// The open findings of one stack, the worst first.
    pub async fn findings_with_answers(&self, stack: &str) -> Result<Vec<Finding>, OpError> {
        let name = self.store.primary_name(stack).await?;
        let mut holds = self.store.holds(None).await?;
        holds.retain(|hold| hold.stack == name);
        let situation = self.situation(&name, &holds);
        Ok(self.store.open_findings_as(stack, |tracked| tracked.into_offered(&situation)).await?)
    }

    /// A finding that is closed, or is not recorded, gets none.
    pub async fn offer_answers(&self, findings: &mut [Finding]) -> Result<(), OpError> {
        let is_answerable =
            |finding: &&mut Finding| finding.is_open_drift() || finding.kind == Kind::StateStale;
        let mut wanted: BTreeMap<String, &mut Finding> =
            findings.iter_mut().filter(is_answerable).map(|finding| (finding.id.clone(), finding)).collect();
        if wanted.is_empty() {
            return Ok(());
        }
        let mut holds = BTreeMap::<String, Vec<Hold>>::new();
        for hold in self.store.holds(None).await? {
            holds.entry(hold.stack.clone()).or_default().push(hold);
        }
        let mut situations = BTreeMap::new();
        for tracked in self.store.open_among(&Vec::from_iter(wanted.keys().cloned())).await? {
            let Finding { id, stack, .. } = &tracked.finding;
            let situation = (situations.entry(stack.clone()))
                .or_insert_with(|| self.situation(stack, holds.get(stack).map_or(&[], Vec::as_slice)));
            if let Some(finding) = wanted.get_mut(id) {
                let Finding { answers, cloud_commands, .. } = tracked.offered(situation);
                (finding.answers, finding.cloud_commands) = (answers, cloud_commands);
            }
        }
        Ok(())
    }
}

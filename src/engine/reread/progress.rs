//! What `plan -json` prints while it refreshes: which objects it read, in order, and what came of each.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::drift::plan::absence::{Level, Outcome, Remark};
use crate::graph::address::Address;

#[derive(Default)]
pub struct Progress {
    pub started: Vec<Address>,
    pub diagnostics: BTreeMap<Address, Vec<Remark>>,
    /// The reads that ended without an error, each with whether the object then had an ID.
    completed: BTreeMap<Address, bool>,
    deleted: BTreeSet<Address>,
}

impl Progress {
    pub fn parse(stdout: &str) -> Progress {
        let mut progress = Progress::default();
        for message in stdout.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
            progress.take(&message);
        }
        progress
    }

    /// A plan that is not complete may list no drift, and then only the ID tells.
    pub fn outcome(&self, address: &Address, is_complete: bool) -> Outcome {
        match self.completed.get(address) {
            _ if self.deleted.contains(address) => Outcome::Gone,
            Some(false) if !is_complete => Outcome::Gone,
            Some(_) => Outcome::Present,
            None => Outcome::Failed,
        }
    }

    fn take(&mut self, message: &Value) -> Option<()> {
        let address = |text: &Value| text.as_str()?.parse::<Address>().ok();
        let (hook, change, diagnostic) = (&message["hook"], &message["change"], &message["diagnostic"]);
        match message["type"].as_str()? {
            "refresh_start" => self.started.push(address(&hook["resource"]["addr"])?),
            "refresh_complete" => {
                self.completed.insert(address(&hook["resource"]["addr"])?, hook["id_value"].is_string());
            }
            "resource_drift" if change["action"] == "delete" => {
                self.deleted.insert(address(&change["resource"]["addr"])?);
            }
            "diagnostic" => {
                let parts = ["summary", "detail"].map(|part| diagnostic[part].as_str().unwrap_or_default());
                // Even an error may be about the code, so it counts only for the cause that it names.
                let remark = Remark { level: Level::Detail, text: parts.join(": "), status: None };
                let remarks = self.diagnostics.entry(address(&diagnostic["address"])?).or_default();
                if remark.is_trouble() {
                    remarks.push(remark);
                }
            }
            _ => {}
        }
        Some(())
    }
}

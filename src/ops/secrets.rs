//! What a session knows of secrets beyond its own state and plans: what earlier scans noted, and what other
//! states say of their outputs.

use chrono::{TimeDelta, Utc};

use super::OpError;
use super::blocking::compute;
use super::context::Context;
use super::session::Session;
use crate::drift::lens::Knowledge;
use crate::drift::plan::Plan;
use crate::drift::secrets::record::{SecretRecord, is_upstream};

/// The memo that holds a stack's [`SecretRecord`].
pub(super) const RECORD: &str = "secrets";
/// An output can be marked sensitive without changing its value.
const UPSTREAM_KEPT_FOR: TimeDelta = TimeDelta::hours(1);

impl Context {
    /// What is known of a stack before its state is read.
    pub(super) async fn knowledge_of(&self, stack: &str) -> Result<Knowledge<'_>, OpError> {
        let mut knowledge = Knowledge::new(&self.config.rules, &self.key);
        knowledge.record = self.store.memo(stack, RECORD).await?.unwrap_or_default();
        Ok(knowledge)
    }
}

impl Session<'_> {
    pub(super) async fn learn_plan(&mut self, plan: &Plan) {
        // The engine would create a missing state in some backends, so only those that the code reads are opened.
        let read = (plan.objects.iter()).filter(|(address, _)| {
            is_upstream(address) && plan.configuration.block(address).mentions("backend").is_some()
        });
        for (address, object) in read {
            let (asked_for, now) = (self.context.key.digest(&object.values.to_string()), Utc::now());
            let mut upstream = self.knowledge.record.upstreams.get(address).cloned().unwrap_or_default();
            let is_local = object.values["backend"] == "local";
            if !is_local && upstream.asked_for == asked_for && now - upstream.asked_at < UPSTREAM_KEPT_FOR {
                continue;
            }
            match Box::pin(self.root.read_upstream(&object.values)).await {
                Ok(state) => upstream.learn(&object.values, &state),
                Err(error) if upstream.asked_for != asked_for => tracing::warn!(
                    "{}: the outputs of {address} count as secrets, since its state cannot be asked which are: {}",
                    self.stack.name,
                    self.safe_text(&error)
                ),
                Err(_) => {}
            }
            (upstream.asked_for, upstream.asked_at) = (asked_for, now);
            self.knowledge.record.upstreams.insert(address.clone(), upstream);
        }
        compute(|| self.knowledge.learn_plan(plan));
    }

    /// A path that was secret under one name of the state is secret under all.
    pub(super) async fn learn_secrets_of_other_names(&mut self) -> Result<(), OpError> {
        for other in &self.primary.other_names {
            self.knowledge.record.take_in(self.context.store.memo(other, RECORD).await?.unwrap_or_default());
        }
        Ok(())
    }

    /// Comes before any finding is stored, so that no value is stored at a path that a later scan would show.
    pub(super) async fn keep_secret_record(&mut self) -> Result<(), OpError> {
        let (store, name) = (&self.context.store, &self.stack.name);
        let stored: SecretRecord = store.memo(name, RECORD).await?.unwrap_or_default();
        if std::mem::take(&mut self.knowledge.record.awaits_resealing) {
            self.knowledge.review_inherited_paths(&self.state);
            self.context.reseal_stack(name, &self.knowledge).await?;
            for other in &self.primary.other_names {
                self.context.reseal_stack(other, &self.knowledge).await?;
                store.leave_memo(other, RECORD, &self.knowledge.record).await?;
            }
        } else {
            self.knowledge.record.include(&stored);
        }
        if self.knowledge.record != stored {
            store.leave_memo(name, RECORD, &self.knowledge.record).await?;
        }
        Ok(())
    }
}

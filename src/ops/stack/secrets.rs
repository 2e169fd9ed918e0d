//! What is known of a stack's secrets beyond its own state and plans: what earlier scans noted, and what other
//! states say of their outputs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

use super::OpenStack;
use crate::drift::plan::Plan;
use crate::drift::secrets::upstream::{Upstream, is_upstream, sources_in};
use crate::drift::view::Knowledge;
use crate::graph::address::Address;
use crate::graph::state::State;
use crate::ops::OpError;
use crate::ops::blocking::compute;
use crate::ops::context::Context;

/// An output can be marked sensitive without changing its value.
const UPSTREAM_KEPT_FOR: TimeDelta = TimeDelta::hours(1);
/// How many states are followed beyond the one that a stack reads. States can read each other.
const FURTHEST_UPSTREAM: usize = 3;

impl Context {
    /// What is known of a stack before its state is read.
    pub(crate) async fn knowledge_of(&self, stack: &str) -> Result<Knowledge<'_>, OpError> {
        let mut knowledge = Knowledge::new(&self.config.rules, &self.key).in_stack(Some(stack));
        knowledge.record = self.store.secret_record(stack).await?;
        Ok(knowledge)
    }
}

impl OpenStack<'_> {
    pub(crate) async fn learn_plan(&mut self, plan: &Plan) {
        // The engine would create a missing state in some backends, so only those that the code reads are opened.
        let read = (plan.objects.iter()).filter(|(address, _)| {
            is_upstream(address) && plan.configuration.block(address).mentions("backend").is_some()
        });
        for (address, object) in read {
            let (asked_for, now) = (self.context.key.digest(&object.values.to_string()), Utc::now());
            let mut upstream = self.knowledge.record.upstreams.get(address).cloned().unwrap_or_default();
            let is_local = object.values["backend"] == "local";
            let was_just_asked = !self.knowledge.asked_upstreams.insert(address.clone());
            let is_fresh = upstream.asked_for == asked_for && now - upstream.asked_at < UPSTREAM_KEPT_FOR;
            if !is_local && is_fresh && (upstream.is_read || was_just_asked) {
                continue;
            }
            let state = Box::pin(self.root.read_upstream(&object.values)).await;
            upstream.is_read = state.is_ok();
            match state {
                Ok(state) => {
                    let further = self.further_upstreams(&object.values, &state, FURTHEST_UPSTREAM).await;
                    upstream.learn(&object.values, &state, &further, self.knowledge.rules);
                }
                Err(error) if upstream.asked_for != asked_for => tracing::warn!(
                    "{}: the outputs of {address} count as secrets, since its state cannot be asked which are: {}",
                    self.config.name,
                    self.safe_text(&error)
                ),
                Err(_) => {}
            }
            (upstream.asked_for, upstream.asked_at) = (asked_for, now);
            self.knowledge.record.note_upstream(address, upstream);
        }
        compute(|| {
            self.trace_outputs(plan);
            self.knowledge.learn_plan(plan);
        });
    }

    /// The code is read only if some output is not known to be open.
    fn trace_outputs(&mut self, plan: &Plan) {
        let (mut names, mut has_secrets) = (BTreeSet::new(), false);
        for (address, object) in plan.objects.iter().filter(|(address, _)| is_upstream(address)) {
            let known = self.knowledge.record.upstreams.get(address);
            for name in object.values["outputs"].as_object().into_iter().flat_map(|outputs| outputs.keys()) {
                has_secrets |= known.is_none_or(|upstream| !upstream.open.contains(name));
                names.insert(name.as_str());
            }
        }
        if has_secrets {
            match self.root.derivations(&names) {
                Ok(derivations) => self.knowledge.derivations = derivations,
                Err(error) => tracing::warn!(
                    "{}: cannot tell what is computed from other states' outputs: {}",
                    self.config.name,
                    self.safe_text(&error)
                ),
            }
        }
    }

    /// What the states that `state` reads say of their outputs. Only files are followed: nothing shows that a
    /// backend which another stack's state names is still in use, or is meant for this stack's credentials.
    async fn further_upstreams(
        &self,
        read: &Value,
        state: &State,
        hops: usize,
    ) -> BTreeMap<Address, Upstream> {
        let mut further = BTreeMap::new();
        let Some(folder) = local_file(read).and_then(Path::parent).filter(|_| hops > 0) else {
            return further;
        };
        let sources: Vec<_> = sources_in(state).collect();
        for (address, source) in sources {
            let Some(file) = local_file(&source) else { continue };
            let read = json!({ "backend": "local", "config": { "path": folder.join(file).to_str() } });
            if let Ok(state) = Box::pin(self.root.read_upstream(&read)).await {
                let beyond = Box::pin(self.further_upstreams(&read, &state, hops - 1)).await;
                let mut upstream = Upstream::default();
                upstream.learn(&source, &state, &beyond, self.knowledge.rules);
                further.insert(address.clone(), upstream);
            }
        }
        further
    }

    /// A path that was secret under one name of the state is secret under all.
    pub(crate) async fn learn_secrets_of(&mut self, other_names: &[String]) -> Result<(), OpError> {
        for other in other_names {
            self.knowledge.record.take_in(self.context.store.secret_record(other).await?);
        }
        Ok(())
    }

    /// Comes before any finding is stored, so that no value is stored at a path that a later scan would show.
    pub(crate) async fn store_secret_record(
        &mut self,
        state: &State,
        other_names: &[String],
    ) -> Result<(), OpError> {
        let (store, name) = (&self.context.store, &self.config.name);
        let stored = store.secret_record(name).await?;
        if std::mem::take(&mut self.knowledge.record.awaits_resealing) {
            self.knowledge.review_inherited_paths(state);
            self.context.reseal_stack(name, &self.knowledge).await?;
            for other in other_names {
                self.context.reseal_stack(other, &self.knowledge).await?;
                store.store_secret_record(other, &self.knowledge.record).await?;
            }
        } else {
            self.knowledge.record.include(&stored);
            // What stood at these paths before is stored in the clear.
            if self.knowledge.record.has_paths_beyond(&stored) {
                let certain = self.knowledge.certain();
                for name in other_names.iter().chain([name]) {
                    self.context.reseal_stack(name, &certain).await?;
                }
            }
        }
        if self.knowledge.record != stored {
            store.store_secret_record(name, &self.knowledge.record).await?;
        }
        Ok(())
    }
}

/// The file that a `terraform_remote_state` reads, if it names one.
fn local_file(source: &Value) -> Option<&Path> {
    let is_default = source["workspace"].as_str().is_none_or(|workspace| workspace == "default");
    source["config"]["path"].as_str().filter(|_| source["backend"] == "local" && is_default).map(Path::new)
}

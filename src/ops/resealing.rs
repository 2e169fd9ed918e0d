//! Taking secrets out of what was stored before they were known.
//!
//! When an earlier release's database is first opened, the rules and the records themselves show most. At each
//! stack's next scan, its state and its plans show the rest. It is done again whenever a stack's secret paths grow.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::blocking::compute;
use super::context::Context;
use super::{OpError, report_folder};
use crate::drift::secrets::resealing::Resealer;
use crate::drift::view::Knowledge;
use crate::graph::address::Address;
use crate::store::proposals::Stage;
use crate::store::resealing::{Content, StoredText};

impl Context {
    pub(super) async fn reseal_database(&self) -> Result<(), OpError> {
        if self.store.awaits_resealing().await? {
            for stack in self.store.stacks().await? {
                let texts = self.store.stored_texts(&stack.name).await?;
                let mut knowledge = self.knowledge_of(&stack.name).await?;
                compute(|| {
                    let grounds = texts.iter().filter(|stored| stored.content() == Content::Grounds);
                    grounds.filter_map(json_of).for_each(|grounds| knowledge.inherit_paths(&grounds));
                    knowledge.learn_baselines(&baselines_in(&texts));
                });
                knowledge.record.awaits_resealing = true;
                self.store.store_secret_record(&stack.name, &knowledge.record).await?;
                self.reseal(&stack.name, &texts, &knowledge).await?;
            }
            self.store.end_resealing().await?;
        }
        self.compact().await;
        Ok(())
    }

    pub(super) async fn reseal_stack(&self, stack: &str, knowledge: &Knowledge<'_>) -> Result<(), OpError> {
        self.reseal(stack, &self.store.stored_texts(stack).await?, knowledge).await?;
        self.compact().await;
        Ok(())
    }

    async fn reseal(
        &self,
        stack: &str,
        texts: &[StoredText],
        knowledge: &Knowledge<'_>,
    ) -> Result<(), OpError> {
        let changed = compute(|| {
            let baselines = baselines_in(texts);
            let resealer = Resealer::new(stack, knowledge, &baselines);
            if let Err(cause) = report_folder::rewrite(self, stack, |report| resealer.record(report)) {
                tracing::warn!("{stack}: its earlier reports may still hold secrets; delete them: {cause}");
            }
            texts.iter().filter_map(|stored| Some((stored, resealed(stored, &resealer)?))).collect::<Vec<_>>()
        });
        // What such a plan showed is gone, so nobody can agree to it.
        for (stored, _) in changed.iter().filter(|(stored, _)| stored.content() == Content::Proposal) {
            self.store.advance_proposal(&stored.key, &[Stage::Ready], Stage::Stale).await?;
        }
        Ok(self.store.replace_texts(stack, &changed).await?)
    }

    /// A disk that is too full for this must not stop the scans.
    async fn compact(&self) {
        if let Err(error) = self.store.compact_if_due().await {
            tracing::warn!(
                "the database's files may still hold secrets, until a later start can compact them: {error}"
            );
        }
    }
}

/// None if the text stays as it is.
fn resealed(stored: &StoredText, resealer: &Resealer<'_>) -> Option<String> {
    if stored.content() == Content::Prose {
        return Some(resealer.text(&stored.text)).filter(|text| *text != stored.text);
    }
    let before = json_of(stored)?;
    let after = match stored.content() {
        Content::Baseline => resealer.baseline(&stored.key.parse().ok()?, &before),
        _ => {
            let mut record = before.clone();
            resealer.record(&mut record);
            // These quote values cut short, so they cannot be masked.
            if stored.content() == Content::Proposal && record != before {
                (record["effects"], record["warnings"], record["patch"]) =
                    (json!([]), json!([]), Value::Null);
            }
            record
        }
    };
    (after != before).then(|| after.to_string())
}

fn baselines_in(texts: &[StoredText]) -> BTreeMap<Address, Value> {
    let baselines = texts.iter().filter(|stored| stored.content() == Content::Baseline);
    baselines.filter_map(|stored| Some((stored.key.parse().ok()?, json_of(stored)?))).collect()
}

fn json_of(stored: &StoredText) -> Option<Value> {
    serde_json::from_str(&stored.text).ok()
}

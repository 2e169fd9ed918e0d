//! Dropping what a scan saw of resources that a deploy was changing, and judging the rest.

use std::collections::BTreeSet;

use super::Pass;
use super::look::{Look, Verdict};
use crate::drift::judge::Judgement;
use crate::drift::model::report::Status;
use crate::graph::address::Address;
use crate::ops::OpError;
use crate::ops::session::Session;
use crate::ops::session::clearance::Clearance;
use crate::store::leases::Lease;

pub(super) struct Validated {
    pub verdict: Verdict,
    /// Narrowed to the resources that neither a deploy nor another scan has put in doubt.
    pub look: Look,
    pub clearance: Clearance,
}

impl Pass<'_> {
    /// Defers the subgraphs that a deploy has disturbed. None if that leaves nothing of `look`.
    pub(super) async fn validate(
        &mut self,
        session: &mut Session<'_>,
        lease: &Lease,
        look: Look,
        judgement: Judgement,
    ) -> Result<Option<Validated>, OpError> {
        let newly_drifted = session.newly_drifted(&look, &judgement).await?;
        drop(judgement);
        // In this order, a deploy that ends between the two looks is caught by the second.
        let (mut look, mut clearance) = session.let_settle(look, &newly_drifted).await?;
        let touched = session.touched_since_snapshot(&newly_drifted).await?;
        // A revert of hosted state locks, and checks, only its own rows.
        if touched.is_some() && session.hosted.is_none() {
            clearance.revert_obstacle =
                Some("a deploy ran during this scan; the next scan will try again".into());
        }
        let (touched, mut displaced) = (touched.unwrap_or_default(), BTreeSet::new());
        loop {
            if !touched.is_empty() || !displaced.is_empty() {
                self.decide(Status::Deferred, |name| {
                    session
                        .is_disturbed(name, &touched, &displaced)
                        .then(|| "a deploy changed these resources during the scan".into())
                });
                look.scope = &look.scope & &session.members_of(&self.undecided());
            }
            if look.scope.is_empty() {
                return Ok(None);
            }
            let mut verdict = session.verdict(&look).await?;
            // Only inside the transaction is it certain which rows a deploy has taken.
            let taken = verdict.transaction.fence(lease.token).await?;
            if taken == displaced {
                look.scope.retain(|address| !verdict.disputed.contains(address));
                return Ok(Some(Validated { verdict, look, clearance }));
            }
            displaced = taken;
        }
    }
}

impl Session<'_> {
    /// Whether a deploy touched what this subgraph's probe read, or added a sibling that it did not know of.
    fn is_disturbed(
        &self,
        subgraph: &str,
        touched: &BTreeSet<Address>,
        displaced: &BTreeSet<String>,
    ) -> bool {
        let touched_types: BTreeSet<&str> =
            touched.iter().map(|address| address.resource_type.as_str()).collect();
        self.lock_set([&subgraph.to_owned()]).iter().any(|row| {
            let may_echo = self
                .knowledge
                .rules
                .sibling_types(&row.resource_type)
                .any(|sibling| touched_types.contains(sibling));
            may_echo || touched.contains(row) || displaced.contains(&row.to_string())
        })
    }
}

//! What a proposal is asked to do, and the operation that does it.

use super::input::{check_text, checked_reason};
use super::problem::Problem;
use crate::drift::model::answers::Verb;
use crate::drift::model::finding::Finding;
use crate::drift::revert::approval::{Answer, Permissions};
use crate::ops::OpError;
use crate::ops::answer::reject::reject;
use crate::ops::answer::{Preview, adopt, answer};
use crate::ops::context::Context;
use crate::ops::pull_requests::{self, Opened};
use crate::ops::views::browse;

const MOST_IDS: usize = 1000;

pub struct Order {
    pub aim: Aim,
    /// Of findings, or for an adoption of unmanaged objects too; or the starts of them.
    pub ids: Vec<String>,
    pub reason: Option<String>,
}

pub enum Aim {
    Revert(Permissions),
    Reject,
    Accept,
    Adopt(Adoption),
}

/// As [`adopt::Request`] has them.
#[derive(Default)]
pub struct Adoption {
    pub stack: Option<String>,
    pub only: Vec<String>,
    /// Otherwise it only makes a patch.
    pub pull_request: bool,
}

/// What a person sees before the second step.
pub enum Shown {
    Plan(Preview),
    Diff(String),
}

pub enum Done {
    Answered(Vec<Finding>),
    Patch(String),
    PullRequest(Opened),
}

impl Aim {
    pub fn verb(&self) -> Verb {
        match self {
            Aim::Revert(_) => Verb::Revert,
            Aim::Reject => Verb::Reject,
            Aim::Accept => Verb::Accept,
            Aim::Adopt(_) => Verb::Adopt,
        }
    }
}

impl Order {
    /// Gives it with the whole IDs of its findings, and those findings.
    pub async fn checked(mut self, context: &Context) -> Result<(Order, Vec<Finding>), Problem> {
        if self.ids.len() > MOST_IDS {
            return Err(Problem::bad(format!("answer at most {MOST_IDS} findings at a time")));
        }
        self.reason = checked_reason(self.reason)?;
        if let Aim::Adopt(Adoption { stack, only, .. }) = &self.aim {
            stack.iter().try_for_each(|stack| check_text("stack", stack))?;
            only.iter().try_for_each(|name| check_text("only", name))?;
        }
        let mut findings: Vec<Finding> = Vec::new();
        for id in &mut self.ids {
            check_text("id", id)?;
            // The adoption says if it could be a finding as well.
            if matches!(self.aim, Aim::Adopt(_))
                && !context.store.unmanaged_by_id(&id.trim().to_lowercase()).await?.is_empty()
            {
                continue;
            }
            let finding = browse::open_finding(context, id).await?.finding;
            id.clone_from(&finding.id);
            if findings.iter().all(|other| other.id != finding.id) {
                findings.push(finding);
            }
        }
        Ok((self, findings))
    }

    /// None if `confirm` declined. A patch changes nothing, so nobody is asked about it.
    pub async fn carry_out<Confirming: Future<Output = bool>>(
        self,
        context: &Context,
        confirm: impl FnOnce(Shown) -> Confirming,
    ) -> Result<Option<Done>, OpError> {
        let Order { aim, ids, reason } = self;
        let how = match aim {
            Aim::Revert(permissions) => Some(Answer::Revert(permissions)),
            Aim::Accept => Some(Answer::Accept),
            Aim::Reject => None,
            Aim::Adopt(Adoption { stack, only, pull_request }) => {
                let request = adopt::Request { ids, stack, only, reason };
                if !pull_request {
                    return Ok(Some(Done::Patch(adopt::patch(context, &request).await?)));
                }
                let opened =
                    pull_requests::open(context, &request, |diff| confirm(Shown::Diff(diff))).await?;
                return Ok(opened.map(Done::PullRequest));
            }
        };
        let confirm = |preview| confirm(Shown::Plan(preview));
        let findings = match how {
            Some(how) => answer(context, &ids, how, reason, confirm).await?,
            None => reject(context, &ids, reason, confirm).await?,
        };
        Ok(findings.map(Done::Answered))
    }
}

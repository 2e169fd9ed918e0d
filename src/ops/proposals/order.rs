//! What a proposal is asked to do, and the operation that does it.

use serde::{Deserialize, Serialize};

use crate::drift::model::answers::Verb;
use crate::drift::model::finding::Finding;
use crate::drift::revert::approval::{Answer, Permissions};
use crate::ops::OpError;
use crate::ops::answer::reject::reject;
use crate::ops::answer::{Preview, adopt, answer, refuse_known_obstacles};
use crate::ops::context::Context;
use crate::ops::input::{check_text, checked_reason};
use crate::ops::pull_requests::{self, Opened};
use crate::ops::views::browse;

const MOST_IDS: usize = 1000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub aim: Aim,
    /// Of findings, or for an adoption of unmanaged objects too; or the starts of them.
    pub ids: Vec<String>,
    pub reason: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aim {
    Revert(Permissions),
    Reject,
    Accept,
    Adopt(Adoption),
}

/// As [`adopt::Request`] has them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Adoption {
    pub stack: Option<String>,
    pub only: Vec<String>,
    /// Otherwise it only makes a patch.
    pub pull_request: bool,
}

/// What a person sees before the second step.
pub(super) enum Shown {
    Plan(Preview),
    Diff(String),
}

pub(super) enum Done {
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
    /// It only makes a patch, which changes nothing and has no second step.
    pub fn is_patch(&self) -> bool {
        matches!(self.aim, Aim::Adopt(Adoption { pull_request: false, .. }))
    }

    /// Fails if the last scan or a hold already tells that a revert would be refused.
    pub async fn refuse_known_obstacles(&self, context: &Context) -> Result<(), OpError> {
        let Aim::Revert(permissions) = self.aim else { return Ok(()) };
        let (Order { ids, .. }, ..) = self.clone().checked(context).await?;
        refuse_known_obstacles(context, &ids, Answer::Revert(permissions)).await
    }

    pub(super) fn takes_the_place_of(&self, earlier: &Order) -> bool {
        !self.is_patch() && !earlier.is_patch() && self.ids.iter().any(|id| earlier.ids.contains(id))
    }

    /// Gives it with the whole IDs of its findings, the stack of the first, and those findings.
    pub async fn checked(mut self, context: &Context) -> Result<(Order, String, Vec<Finding>), OpError> {
        if self.ids.len() > MOST_IDS {
            return Err(OpError::BadInput(format!("answer at most {MOST_IDS} findings at a time")));
        }
        self.reason = checked_reason(self.reason)?;
        if let Aim::Adopt(Adoption { stack, only, .. }) = &self.aim {
            if let Some(stack) = stack {
                check_text("stack", stack)?;
                context.only_stack(Some(stack)).await?;
            }
            only.iter().try_for_each(|name| check_text("only", name))?;
        }
        let (mut first_stack, mut findings) = (None, Vec::<Finding>::new());
        for id in &mut self.ids {
            check_text("id", id)?;
            if matches!(self.aim, Aim::Adopt(_)) {
                let objects = context.store.unmanaged_by_id(&id.trim().to_lowercase()).await?;
                // The adoption says if it could be a finding as well.
                if let Some(object) = objects.first()
                    && objects.iter().all(|object| context.reach.covers(&object.stack))
                {
                    first_stack.get_or_insert_with(|| object.stack.clone());
                    continue;
                }
            }
            let finding = browse::open_finding(context, id).await?.finding;
            id.clone_from(&finding.id);
            first_stack.get_or_insert_with(|| finding.stack.clone());
            if findings.iter().all(|other| other.id != finding.id) {
                findings.push(finding);
            }
        }
        let stack = first_stack.ok_or_else(|| OpError::BadInput("name at least one finding".into()))?;
        Ok((self, stack, findings))
    }

    /// None if `confirm` declined. A patch changes nothing, so nobody is asked about it.
    pub(super) async fn carry_out<Confirming: Future<Output = bool>>(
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

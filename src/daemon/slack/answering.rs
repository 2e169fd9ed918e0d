//! What one click does. A button's value is only a wish: who may act, and on what, is decided anew each time,
//! by the configuration in force.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::words::{self, Words};
use crate::alert::{Button, Route};
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::hold::Hold;
use crate::drift::revert::approval::Permissions;
use crate::graph::pattern::AddressPattern;
use crate::monitor::Monitor;
use crate::notify::{Click, Reply, SendError, SlackApp, Wish};
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::ops::proposals::{self, Adoption, Aim, Order, Proposal, Stage};
use crate::store::reach::Reach;
use crate::text::shorten;

/// Slack takes replies to a click for half an hour.
const PATIENCE: Duration = Duration::from_secs(25 * 60);
const ATTEMPTS_AT_A_REPLY: u32 = 3;
const REASON_OF_A_HOLD: &str = "held from Slack";

pub(super) async fn answer(monitor: Monitor, app: Arc<SlackApp>, click: Click) {
    let context = monitor.context();
    let route = context.config.routes.iter().find(|route| route.name == click.channel);
    let Some((route, terms)) = route.and_then(|route| Some((route, route.answering.as_ref()?))) else {
        return tell(&app, &click, Reply::saying(words::NO_ANSWERS)).await;
    };
    let Some(actor) = terms.actor(&click.user) else {
        let user = shorten(&format!("{}/{}", click.user.team, click.user.id), 100);
        tracing::info!(channel = route.name, user, "a click in Slack is refused: the user is not listed");
        return tell(&app, &click, words::not_listed(&user, route)).await;
    };
    let server_flag = context.server_flag();
    let turn = Turn {
        monitor: &monitor,
        context: Context { actor, ..context.clone() },
        route,
        hold_for: terms.hold_for,
        words: Words { route, server_flag: &server_flag },
        app: &app,
        click: &click,
    };
    let outcome = match &click.wish {
        Wish::Answer(button, finding) => turn.press(*button, finding).await,
        Wish::Apply(plan) => turn.apply(plan).await,
        Wish::Discard(plan) => turn.discard(plan).await,
    };
    let reply = outcome.unwrap_or_else(|error| {
        tracing::warn!(actor = turn.context.actor, "a click in Slack failed: {error}");
        turn.words.failure(&error)
    });
    tell(&app, &click, reply).await;
}

/// A listed user's click.
struct Turn<'a> {
    monitor: &'a Monitor,
    context: Context,
    route: &'a Route,
    hold_for: Duration,
    words: Words<'a>,
    app: &'a SlackApp,
    click: &'a Click,
}

impl Turn<'_> {
    async fn press(&self, button: Button, id: &str) -> Result<Reply, OpError> {
        let Some(tracked) = self.shown_finding(id).await? else { return Ok(Reply::saying(words::NOT_SHOWN)) };
        let stack = &tracked.finding.stack;
        let context =
            &Context { reach: Reach::Only(BTreeSet::from([stack.clone()]).into()), ..self.context.clone() };
        let holds = context.store.holds(Some(stack)).await?;
        let hold = holds.iter().filter(|hold| hold.covers(&tracked)).max_by_key(|hold| hold.expires_at);
        let finding = tracked.offered(&context.situation(stack, &holds));
        let aim = match button {
            Button::Hold => return Ok(words::held(&finding, &self.hold(context, &tracked, hold).await?)),
            _ if !self.route.buttons(&finding, hold.is_some()).contains(&button) => {
                return Ok(self.words.not_offered(&finding, hold));
            }
            Button::Revert => Aim::Revert(Permissions::default()),
            Button::Reject => Aim::Reject,
            Button::Accept => Aim::Accept,
            Button::PullRequest => Aim::Adopt(Adoption { pull_request: true, ..Adoption::default() }),
        };
        let order = Order { aim, ids: vec![finding.id], reason: None };
        self.follow(&self.monitor.proposals.start(context, order).await?).await
    }

    /// One that is in force stays as it is, so that a repeated click neither adds a hold nor shortens one.
    async fn hold(
        &self,
        context: &Context,
        tracked: &TrackedFinding,
        in_force: Option<&Hold>,
    ) -> Result<Hold, OpError> {
        if let Some(hold) = in_force {
            return Ok(hold.clone());
        }
        let address = AddressPattern::exactly(&tracked.finding.address);
        context.hold(&tracked.finding.stack, address, self.hold_for, REASON_OF_A_HOLD.into()).await
    }

    async fn apply(&self, id: &str) -> Result<Reply, OpError> {
        let proposal = proposals::get(&self.context, id, Duration::ZERO).await?;
        // The channel's settings may have changed since the plan was shown.
        if proposal.status == Stage::Ready && self.words.plan(&proposal, Vec::new()).is_some() {
            for finding in &proposal.findings {
                if self.shown_finding(&finding.id).await?.is_none() {
                    proposals::discard(&self.context, id).await?;
                    return Ok(Reply::saying(words::NOT_SHOWN));
                }
            }
            proposals::apply(&self.context, id).await?;
        }
        self.follow(id).await
    }

    async fn discard(&self, id: &str) -> Result<Reply, OpError> {
        match proposals::discard(&self.context, id).await {
            // It is too late, which the outcome shows.
            Ok(()) | Err(OpError::Busy(_)) => self.follow(id).await,
            Err(error) => Err(error),
        }
    }

    /// Says that it is being worked on, and gives the plan or the outcome once there is one.
    async fn follow(&self, id: &str) -> Result<Reply, OpError> {
        let mut proposal: Proposal = proposals::get(&self.context, id, Duration::ZERO).await?;
        if proposal.status.is_working() {
            tell(self.app, self.click, words::working(&proposal)).await;
            proposal = proposals::get(&self.context, id, PATIENCE).await?;
        }
        if proposal.status != Stage::Ready {
            return Ok(self.words.outcome(&proposal));
        }
        let ids = Vec::from_iter(proposal.findings.iter().map(|finding| finding.id.clone()));
        let edits =
            self.context.store.open_among(&ids).await?.iter().filter_map(words::edited_again).collect();
        match self.words.plan(&proposal, edits) {
            Some(plan) => Ok(plan),
            None => {
                proposals::discard(&self.context, id).await?;
                Ok(self.words.cannot_show(&proposal))
            }
        }
    }

    /// None unless it is open, and the channel would be told of it.
    async fn shown_finding(&self, id: &str) -> Result<Option<TrackedFinding>, OpError> {
        let found = self.context.store.open_among(&[id.to_owned()]).await?.pop();
        match found.filter(|tracked| self.route.shows(&tracked.finding)) {
            Some(tracked) if self.covers_state(&tracked.finding.stack).await? => Ok(Some(tracked)),
            _ => Ok(None),
        }
    }

    /// Findings are stored under a state's primary name, and a channel may follow it under another.
    async fn covers_state(&self, primary: &str) -> Result<bool, OpError> {
        let stacks = self.monitor.stacks();
        for stack in stacks.iter().filter(|stack| self.route.covers_stack(&stack.name, &stack.labels)) {
            if stack.name == primary || self.context.store.primary_name(&stack.name).await? == primary {
                return Ok(true);
            }
        }
        // Another replica may be the one that watches it.
        match self.context.stack_named(primary).await {
            Ok(stack) => Ok(self.route.covers_stack(&stack.name, &stack.labels)),
            Err(OpError::NotFound(_)) => Ok(false),
            Err(error) => Err(error),
        }
    }
}

async fn tell(app: &SlackApp, click: &Click, reply: Reply) {
    for attempt in 1..=ATTEMPTS_AT_A_REPLY {
        match app.reply(click, &reply).await {
            Ok(()) => return,
            Err(SendError::Transient { retry_after, .. })
                if attempt < ATTEMPTS_AT_A_REPLY && retry_after < PATIENCE =>
            {
                tokio::time::sleep(super::backoff(attempt).max(retry_after)).await;
            }
            Err(error) => return tracing::warn!("cannot reply to a click in Slack: {error}"),
        }
    }
}

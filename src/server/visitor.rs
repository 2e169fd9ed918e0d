//! Who was admitted, and what they may do on which stacks.

use axum::http::StatusCode;

use super::App;
use super::access::Caller;
use super::login::Login;
use super::problem::Problem;
use crate::config::server::Role;
use crate::ops::catalog::reach::StackNames;
use crate::ops::context::Context;
use crate::store::reach::Reach;

/// It is in the request's extensions, and is a handler's only way to a [`Context`].
#[derive(Clone)]
pub struct Visitor {
    pub caller: Caller,
    /// Set for a browser that sent its cookie in place of a token.
    pub login: Option<Login>,
    /// The server has neither tokens nor single sign-on.
    pub is_anonymous: bool,
    context: Context,
    /// For each need that the caller has a role for.
    reaches: Vec<(Need, Reach)>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Need {
    View,
    /// What a pipeline does as well as a person: asking for a scan, or for the gate's verdict.
    Check,
    SendEvents,
    Operate,
}

impl Need {
    const ALL: [Need; 4] = [Need::View, Need::Check, Need::SendEvents, Need::Operate];

    pub fn roles(self) -> &'static [Role] {
        match self {
            Need::View => &[Role::View, Role::Operate, Role::Deploy],
            Need::Check => &[Role::Operate, Role::Deploy],
            Need::SendEvents => &[Role::Events, Role::Operate, Role::Deploy],
            Need::Operate => &[Role::Operate],
        }
    }
}

impl Visitor {
    pub(super) async fn new(app: &App, caller: Caller, login: Option<Login>) -> Result<Visitor, Problem> {
        let context = app.context_of(&caller);
        // Otherwise no database is needed, so the metrics can still say that it is down.
        let names = match caller.is_limited() {
            true => context.stack_names(&app.monitor.stacks()).await?,
            false => StackNames::default(),
        };
        let reach = |need: Need| {
            let scopes = caller.scopes_of(need.roles());
            (!scopes.is_empty()).then(|| (need, names.reach(&scopes)))
        };
        let reaches = Need::ALL.into_iter().filter_map(reach).collect();
        Ok(Visitor { caller, login, is_anonymous: false, context, reaches })
    }

    pub(super) async fn anonymous(app: &App) -> Result<Visitor, Problem> {
        Ok(Visitor { is_anonymous: true, ..Visitor::new(app, Caller::anonymous(), None).await? })
    }

    /// In the visitor's name, and with only the stacks on which the visitor may do this.
    pub fn context(&self, need: Need) -> Result<Context, Problem> {
        let reach = self.reach(need).ok_or_else(|| self.refusal(need))?;
        Ok(Context { reach: reach.clone(), ..self.context.clone() })
    }

    /// On some stack or other.
    pub fn may(&self, need: Need) -> bool {
        self.reach(need).is_some()
    }

    pub fn may_on(&self, need: Need, stack: &str) -> bool {
        self.reach(need).is_some_and(|reach| reach.covers(stack))
    }

    pub fn require(&self, need: Need) -> Result<(), Problem> {
        if self.may(need) { Ok(()) } else { Err(self.refusal(need)) }
    }

    fn reach(&self, need: Need) -> Option<&Reach> {
        self.reaches.iter().find(|(own, _)| *own == need).map(|(_, reach)| reach)
    }

    fn refusal(&self, need: Need) -> Problem {
        let roles = need.roles().iter().map(Role::to_string).collect::<Vec<_>>().join(" or ");
        let message = match self.is_anonymous {
            true => format!("a server with no tokens is read-only; add a [[token]] with the role {roles}"),
            false => {
                format!("this needs the role {roles}, and {} has the role {}", self.caller, self.caller.role)
            }
        };
        Problem::new(StatusCode::FORBIDDEN, message)
    }
}

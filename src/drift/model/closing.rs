//! Why a finding closes. Decisions go by the reason, and only people get its words.

use std::fmt;

#[derive(Debug, Clone, PartialEq)]
pub enum ClosedBecause {
    BackAtExpected,
    ExistsAgain,
    LeftCodeAndState,
    NoLongerExpected,
    NoLongerApplies,
    Rewritten,
    CodeChanged,
    AdditionExplained,
    /// Two names have turned out to lead to one state.
    MergedInto {
        id: String,
        stack: String,
    },
    Accepted {
        actor: String,
        reason: Option<String>,
    },
    AcceptedWithoutStack {
        actor: String,
        reason: Option<String>,
    },
}

impl ClosedBecause {
    /// Real has been seen as it should be. Nothing else proves a revert.
    pub fn is_repair(&self) -> bool {
        matches!(self, ClosedBecause::BackAtExpected | ClosedBecause::ExistsAgain)
    }
}

impl fmt::Display for ClosedBecause {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        use ClosedBecause::*;
        let given =
            |reason: &Option<String>| reason.as_ref().map(|text| format!(": {text}")).unwrap_or_default();
        match self {
            BackAtExpected => out.write_str("real is back at the expected value"),
            ExistsAgain => out.write_str("the object exists again"),
            LeftCodeAndState => out.write_str("the resource has left both the code and the state"),
            NoLongerExpected => out.write_str("the code no longer has it, or a rule ignores it"),
            NoLongerApplies => out.write_str("it no longer applies"),
            Rewritten => out.write_str("a deploy has written the object anew"),
            CodeChanged => {
                out.write_str("the code has changed, and now sets, ignores or disputes the real value")
            }
            AdditionExplained => out.write_str("what was added is now managed by code or by a controller"),
            MergedInto { id, stack } => write!(out, "it goes on as finding {id} of the stack {stack}"),
            Accepted { actor, reason } => write!(out, "accepted by {actor}{}", given(reason)),
            AcceptedWithoutStack { actor, reason } => {
                write!(out, "accepted by {actor} after its stack had gone{}", given(reason))
            }
        }
    }
}

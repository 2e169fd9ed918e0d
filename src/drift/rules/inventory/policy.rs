//! Whom an access policy lets in, and to how much. It reads what a policy allows, and takes no denial into account.

use serde::Deserialize;
use serde_json::Value;

use super::is_like;
use crate::drift::rules::access::{allows, items, statements_in_text};

/// Condition keys that tie a statement to some callers, by their ends and in lower case.
const TYING: [&str; 14] = [
    ":sourcearn",
    ":sourceaccount",
    ":sourceowner",
    ":sourceorgid",
    ":sourceorgpaths",
    ":sourcevpc",
    ":sourcevpce",
    ":sourceip",
    ":principalarn",
    ":principalaccount",
    ":principalorgid",
    ":principalorgpaths",
    ":userid",
    ":calleraccount",
];
/// Operators that also hold for a caller who lacks the key or has another value.
const LOOSE: [&str; 4] = ["Not", "IfExists", "Null", "ForAllValues"];
/// Issuers that sign tokens for any of their customers, with whatever audience is asked for.
const SHARED_ISSUERS: [&str; 3] =
    ["/token.actions.githubusercontent.com", "/gitlab.com", "/app.terraform.io"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grant {
    /// Something, to a caller of any account.
    Anybody,
    /// Something, to a named account that is not the object's own.
    AnotherAccount,
    /// Every action, or the power to grant it, on every resource.
    Everything,
}

impl Grant {
    pub(super) fn is_in(self, policy: &Value, own_account: &str) -> bool {
        let statements = statements_in_text(policy);
        statements.iter().filter(|statement| allows(statement) == Some(true)).any(|statement| match self {
            Grant::Anybody => lets_anybody_in(statement),
            Grant::AnotherAccount => {
                texts(&statement["Principal"]["AWS"]).filter_map(account_of).any(|it| it != own_account)
            }
            Grant::Everything => allows_everything(statement),
        })
    }
}

fn lets_anybody_in(statement: &Value) -> bool {
    let principal = &statement["Principal"];
    if statement.get("NotPrincipal").is_some()
        || texts(principal).chain(texts(&principal["AWS"])).any(|it| it == "*")
    {
        return !is_tied_by(statement, &TYING);
    }
    texts(&principal["Federated"]).any(|issuer| {
        if SHARED_ISSUERS.iter().any(|shared| issuer.ends_with(shared)) {
            !is_tied_by(statement, &[":sub", ":job_workflow_ref"])
        } else {
            // One that is not registered in the account is a public sign-in service.
            !issuer.starts_with("arn:")
                && !is_tied_by(statement, &[":sub", ":aud", ":app_id", ":user_id", ":id"])
        }
    })
}

fn is_tied_by(statement: &Value, key_ends: &[&str]) -> bool {
    let is_open = |value: &str| ["*", "repo:*", "0.0.0.0/0", "::/0"].contains(&value);
    let operators = statement["Condition"].as_object().into_iter().flatten();
    let strict = operators.filter(|(operator, _)| !LOOSE.iter().any(|word| operator.contains(word)));
    strict.flat_map(|(_, tests)| tests.as_object().into_iter().flatten()).any(|(key, values)| {
        key_ends.iter().any(|end| key.to_lowercase().ends_with(end)) && !texts(values).any(is_open)
    })
}

fn allows_everything(statement: &Value) -> bool {
    let names = |field: &str| {
        texts(&statement[field]).any(|glob| is_like(&glob.to_lowercase(), "iam:attachuserpolicy"))
    };
    let is_anywhere =
        texts(&statement["Resource"]).any(|it| it == "*") || statement.get("NotResource").is_some();
    is_anywhere && (names("Action") || (statement.get("NotAction").is_some() && !names("NotAction")))
}

fn account_of(principal: &str) -> Option<&str> {
    let account = principal.split(':').nth(4).unwrap_or(principal);
    (account.len() == 12 && account.bytes().all(|byte| byte.is_ascii_digit())).then_some(account)
}

fn texts(value: &Value) -> impl Iterator<Item = &str> {
    items(value).iter().filter_map(Value::as_str)
}

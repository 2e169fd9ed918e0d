//! The person behind a record's `userIdentity`, and the means.

use serde_json::Value;

use super::is_flag;
use crate::drift::audit::caller::{Caller, means_of};
use crate::drift::audit::keys::text;
use crate::drift::audit::words::is_number;
use crate::drift::model::attribution::Means;

/// How the sessions begin that an SDK names when the caller does not.
const UNNAMED_SESSIONS: &[&str] =
    &["botocore-session-", "aws-go-sdk-", "aws-sdk-", "assume-role-", "AWSCLI-"];

pub fn caller(record: &Value) -> Caller<'_> {
    let identity = &record["userIdentity"];
    let field = |pointer| text(identity, pointer).filter(|text| *text != "HIDDEN_DUE_TO_SECURITY_REASONS");
    let service = field("/invokedBy").filter(|name| is_service(name));
    let resource = field("/arn").and_then(|arn| arn.splitn(6, ':').nth(5));
    let assumed = resource.and_then(|resource| resource.strip_prefix("assumed-role/")?.split_once('/'));
    let role = field("/sessionContext/sessionIssuer/userName").or(assumed.map(|(role, _)| role));
    let session = (assumed.map(|(_, session)| session))
        .or_else(|| Some(field("/principalId")?.split_once(':')?.1))
        .filter(|name| !is_number(name) && !UNNAMED_SESSIONS.iter().any(|start| name.starts_with(start)));
    let is_service_role = role.is_some_and(|role| role.starts_with("AWSServiceRoleFor"));
    let is_root = resource == Some("root") || field("/type") == Some("Root");

    let who = if let Some(person) = field("/sessionContext/sourceIdentity").or(field("/onBehalfOf/userId")) {
        Some(person)
    } else if is_service_role {
        service
    } else if is_root {
        Some("root")
    } else if role.is_some() {
        session
    } else {
        let in_arn = resource.and_then(|resource| resource.rsplit('/').next());
        field("/userName").or(in_arn).or(session).or(field("/invokedBy")).or(field("/principalId"))
    };
    let is_by_service = service.is_some() || is_service_role || field("/type") == Some("AWSService");
    let who = if role.is_none() { who.or(field("/accountId")) } else { who };
    Caller { who, role, how: means(record, is_by_service) }
}

fn means(record: &Value, is_by_service: bool) -> Means {
    let agent = text(record, "/userAgent").unwrap_or_default();
    match means_of(agent) {
        // A shell in the console has the console's credentials.
        means @ (Means::Driftd | Means::Terraform | Means::Cli) => means,
        _ if is_by_service || is_service(agent) => Means::Service,
        _ if is_flag(record, "/sessionCredentialFromConsole", true) => Means::Console,
        _ if text(record, "/eventType") == Some("AwsServiceEvent") => Means::Service,
        means => means,
    }
}

fn is_service(name: &str) -> bool {
    name.ends_with(".amazonaws.com") && !name.contains(' ') && means_of(name) != Means::Console
}

//! AWS CloudTrail. Few records list what they changed, so that is read from the call's name and parameters.

mod additions;
mod call;
mod identity;
mod mentions;
mod parts;
mod subjects;
mod terms;

use serde_json::Value;

pub use self::additions::is_added_by_a_known_call;
pub use self::call::Call;
use self::mentions::Mentions;
use self::subjects::Subjects;
pub use self::terms::keys_of;
use super::AuditEvent;
use super::caller::time;
use super::keys::{digest, digests, text};

pub const PROVIDER: &str = "aws";

/// Their calls are logged in one region, whichever the provider is set to.
const GLOBAL: &[&str] = &[
    "iam",
    "route53",
    "cloudfront",
    "organizations",
    "globalaccelerator",
    "networkmanager",
    "account",
    "budgets",
    "ce",
    "route53domains",
    "route53-recovery-control-config",
    "route53-recovery-readiness",
    "savingsplans",
    "shield",
    "waf",
];

/// One for what the call changed, and then one for each parent that it gave a child. `envelope` is EventBridge's, or null.
pub fn events(record: &Value, envelope: &Value) -> Option<Vec<AuditEvent>> {
    let action = text(record, "/eventName")?;
    let service = match text(record, "/eventSource")?.split('.').next()? {
        "monitoring" => "cloudwatch",
        service => service,
    };
    let call = Call::new(action);
    if !is_successful_write(record) || !call.writes(service) {
        return None;
    }
    let at = time(text(record, "/eventTime").or(text(envelope, "/time"))?)?;
    let mentions = Mentions::of(service, record);
    let region = text(record, "/awsRegion").or(text(envelope, "/region"));
    let id = text(record, "/eventID").map_or_else(|| digest(&record.to_string()), str::to_owned);
    let event = |(position, subjects): (usize, Subjects)| {
        let account =
            subjects.account().or(text(record, "/recipientAccountId")).or(text(envelope, "/account"));
        // One object can have several of these writes.
        let id = if position == 0 { id.clone() } else { digest(&format!("{id} {position}")) };
        AuditEvent {
            provider: PROVIDER.to_owned(),
            account: account.or(text(record, "/userIdentity/accountId")).map(str::to_owned),
            region: region.filter(|_| !GLOBAL.contains(&service)).map(str::to_owned),
            keys: digests(subjects.keys(service, &call, &mentions)),
            write: identity::caller(record).wrote(&id, action, at, subjects.effect),
        }
    };
    let parents = additions::parents(service, &call, record, &mentions);
    Some(
        [Subjects::of(service, &call, &mentions)].into_iter().chain(parents).enumerate().map(event).collect(),
    )
}

fn is_successful_write(record: &Value) -> bool {
    let is_given = |name: &str| record.get(name).is_some_and(|value| !value.is_null() && *value != "");
    let is = |pointer: &str, wanted: bool| is_flag(record, pointer, wanted);
    let has_failed =
        is_given("errorCode") || is_given("errorMessage") || is("/responseElements/_return", false);
    let is_about_data = is("/managementEvent", false) || text(record, "/eventCategory") == Some("Data");
    let is_dry_run = is("/requestParameters/dryRun", true) || is("/requestParameters/DryRun", true);
    !(has_failed || is_about_data || is_dry_run || is("/readOnly", true))
}

/// CloudTrail writes some flags as text.
fn is_flag(record: &Value, pointer: &str, wanted: bool) -> bool {
    record.pointer(pointer).is_some_and(|flag| {
        *flag == wanted || flag.as_str().and_then(|text| text.parse().ok()) == Some(wanted)
    })
}

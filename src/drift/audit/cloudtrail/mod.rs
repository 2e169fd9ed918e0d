//! AWS CloudTrail. Few records list what they changed, so that is read from the call's name and parameters.

mod call;
mod identity;
mod mentions;
mod parts;
mod subjects;
mod terms;

use serde_json::Value;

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

/// `envelope` is EventBridge's, or null.
pub fn event(record: &Value, envelope: &Value) -> Option<AuditEvent> {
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
    let subjects = Subjects::of(service, &call, &mentions);
    let account = subjects.account().or(text(record, "/recipientAccountId")).or(text(envelope, "/account"));
    let region = text(record, "/awsRegion").or(text(envelope, "/region"));
    let id = text(record, "/eventID").map_or_else(|| digest(&record.to_string()), str::to_owned);
    Some(AuditEvent {
        provider: PROVIDER.to_owned(),
        account: account.or(text(record, "/userIdentity/accountId")).map(str::to_owned),
        region: region.filter(|_| !GLOBAL.contains(&service)).map(str::to_owned),
        keys: digests(subjects.keys(service, &call, &mentions)),
        write: identity::caller(record).wrote(&id, action, at, subjects.effect),
    })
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

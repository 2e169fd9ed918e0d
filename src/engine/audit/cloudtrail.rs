//! AWS CloudTrail's event history, which every account has without a trail.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use chrono::{DateTime, Utc};
use http::{Request, Response, StatusCode};
use serde_json::{Value, json};
use url::Url;

use super::pace::Pace;
use super::provider::{Provider, no_endpoint};
use super::search::{Page, Pages, search, start_of};
use super::{AuditError, Found, Place, Subject};
use crate::drift::audit::{AuditEvent, events_in};
use crate::engine::cloud::Aws;

/// Two calls a second, for each account and region.
const INTERVAL: Duration = Duration::from_millis(520);
const KEPT_DAYS: i64 = 90;
const PAGE_SIZE: usize = 50;
const LONGEST_NAME: usize = 2000;
const IDENTITY_LIMIT: Duration = Duration::from_secs(4);

/// The services whose calls are logged in one region, wherever the provider is: by the start of their
/// resource types, with that region in the commercial partition and in China.
const GLOBAL: [(&str, &str, &str); 15] = [
    ("aws_account_", "us-east-1", "cn-northwest-1"),
    ("aws_budgets_", "us-east-1", "cn-northwest-1"),
    ("aws_ce_", "us-east-1", "cn-northwest-1"),
    ("aws_cloudfront_", "us-east-1", "cn-northwest-1"),
    ("aws_globalaccelerator_", "us-west-2", "cn-northwest-1"),
    ("aws_iam_", "us-east-1", "cn-north-1"),
    ("aws_networkmanager_", "us-west-2", "cn-northwest-1"),
    ("aws_organizations_", "us-east-1", "cn-northwest-1"),
    ("aws_route53_", "us-east-1", "cn-northwest-1"),
    ("aws_route53domains_", "us-east-1", "cn-northwest-1"),
    ("aws_route53recoverycontrolconfig_", "us-west-2", "cn-northwest-1"),
    ("aws_route53recoveryreadiness_", "us-west-2", "cn-northwest-1"),
    ("aws_savingsplans_", "us-east-1", "cn-northwest-1"),
    ("aws_shield_", "us-east-1", "cn-northwest-1"),
    ("aws_waf_", "us-east-1", "cn-northwest-1"),
];

/// The attributes by which CloudTrail may index an event on a resource, or on the object whose part it is.
const NAMES: [&str; 10] = [
    "security_group_id",
    "route_table_id",
    "network_acl_id",
    "bucket",
    "role",
    "user",
    "group",
    "function_name",
    "name",
    "arn",
];

pub struct CloudTrail {
    aws: Aws,
    endpoint: Url,
    region: String,
    /// The subjects' account, where it is known.
    account: Option<String>,
    /// Where to ask whose the credentials are. `None` if that would leave an emulator for the real cloud.
    sts: Option<Url>,
    /// The credentials' account, once it is known.
    signed_in_to: OnceLock<String>,
    pace: Arc<Pace>,
}

pub struct Query {
    attribute: &'static str,
    value: String,
    start: DateTime<Utc>,
}

pub fn place_of(subject: &Subject, provider: Option<&Provider>) -> Place {
    let configured = provider.and_then(|it| it.text("region", &["AWS_REGION", "AWS_DEFAULT_REGION"]));
    let own = subject.cloud.region.as_deref().or(configured);
    let region = home_region(subject, own).or(own).map(str::to_owned);
    Place { account: subject.cloud.account.clone(), region }
}

/// `None` for a regional service.
fn home_region(subject: &Subject, configured: Option<&str>) -> Option<&'static str> {
    let kind = &subject.address.resource_type;
    let (_, commercial, china) = GLOBAL.iter().find(|(start, ..)| kind.starts_with(start))?;
    if kind.starts_with("aws_route53_resolver") {
        return None;
    }
    let partition = subject.text("arn").and_then(|arn| arn.split(':').nth(1)).unwrap_or_default();
    let is_in =
        |name: &str, regions: &str| partition == name || configured.is_some_and(|it| it.starts_with(regions));
    let others = [
        ("aws-cn", "cn-", *china),
        ("aws-us-gov", "us-gov-", "us-gov-west-1"),
        ("aws-eusc", "eusc-", "eusc-de-east-1"),
    ];
    Some(
        others
            .into_iter()
            .find(|(name, regions, _)| is_in(name, regions))
            .map_or(*commercial, |(.., home)| home),
    )
}

impl CloudTrail {
    pub fn new(provider: &Provider, place: &Place) -> Result<CloudTrail, AuditError> {
        provider.require(decides_identity)?;
        let aws = Aws::new(provider.settings.clone())?;
        let of_profile = aws.region().filter(|_| !provider.unknown.contains("region"));
        let Some(region) = place.region.as_deref().or(of_profile).map(str::to_owned) else {
            return Err(AuditError::Unavailable(
                "cannot tell the region; set the provider's `region`, or AWS_REGION".to_owned(),
            ));
        };
        let (endpoint, sts) = (aws.endpoint("cloudtrail", &region)?, aws.endpoint("sts", &region)?);
        let is_real = |url: &Url| Aws::is_real(url.as_str());
        let is_chosen = provider.text("endpoints.cloudtrail", &["AWS_ENDPOINT_URL_CLOUDTRAIL"]).is_some();
        if is_real(&endpoint) && !is_chosen && is_emulated(provider, &aws, &region) {
            return Err(no_endpoint("`endpoints.cloudtrail` or AWS_ENDPOINT_URL_CLOUDTRAIL"));
        }
        Ok(CloudTrail {
            pace: Pace::of(format!("{endpoint} {region} {:?}", place.account), INTERVAL),
            sts: (is_real(&endpoint) || !is_real(&sts)).then_some(sts),
            signed_in_to: OnceLock::new(),
            account: place.account.clone(),
            aws,
            endpoint,
            region,
        })
    }

    pub async fn ask(&self, subjects: &[Subject], found: Found<'_>) -> Result<bool, AuditError> {
        let (start, reaches_back) = start_of(subjects, KEPT_DAYS);
        let sweep = Query { attribute: "ReadOnly", value: "false".to_owned(), start };
        let by_name =
            names_of(subjects).map(|name| Query { attribute: "ResourceName", value: name.to_owned(), start });
        let by_name = by_name.collect();
        let mut logged_in = BTreeSet::new();
        let mut noting = |events: Vec<AuditEvent>| {
            logged_in.extend(events.iter().filter_map(|event| event.account.clone()));
            found(events);
        };
        // Side by side, so that a slow STS delays no event. The wrong account also explains a denial.
        let searching = async { Ok(search(self, vec![sweep], by_name, &mut noting).await) };
        let ((), outcome) = tokio::try_join!(biased; self.check_account(), searching)?;
        // Without word from STS, the events themselves tell whose log this is.
        if self.signed_in_to.get().is_none()
            && !self.account.as_ref().is_some_and(|own| logged_in.contains(own))
        {
            logged_in.first().map_or(Ok(()), |other| self.must_be(other))?;
        }
        Ok(outcome? && reaches_back)
    }

    async fn check_account(&self) -> Result<(), AuditError> {
        if self.account.is_some()
            && self.signed_in_to.get().is_none()
            && let Ok(Some(account)) = tokio::time::timeout(IDENTITY_LIMIT, self.caller_account()).await
        {
            _ = self.signed_in_to.set(account);
        }
        self.signed_in_to.get().map_or(Ok(()), |account| self.must_be(account))
    }

    fn must_be(&self, account: &str) -> Result<(), AuditError> {
        match &self.account {
            Some(own) if own != account => Err(AuditError::Unavailable(format!(
                "the provider's credentials are for the account {account}, and the object is in {own}"
            ))),
            _ => Ok(()),
        }
    }

    async fn caller_account(&self) -> Option<String> {
        let request = Request::post(self.sts.as_ref()?.as_str())
            .header("content-type", "application/x-www-form-urlencoded")
            .body(Bytes::from_static(b"Action=GetCallerIdentity&Version=2011-06-15"));
        let response = self.aws.send("sts", &self.region, request.ok()?).await.ok()?;
        let (account, _) =
            str::from_utf8(response.body()).ok()?.split_once("<Account>")?.1.split_once('<')?;
        (account.len() == 12 && account.bytes().all(|digit| digit.is_ascii_digit()))
            .then(|| account.to_owned())
    }
}

impl Pages for CloudTrail {
    type Query = Query;

    async fn page(&self, query: &Query, token: Option<&str>) -> Result<Page, AuditError> {
        let mut body = json!({
            "LookupAttributes": [{ "AttributeKey": query.attribute, "AttributeValue": query.value }],
            "StartTime": query.start.timestamp(),
            "MaxResults": PAGE_SIZE,
        });
        if let Some(token) = token {
            body["NextToken"] = token.into();
        }
        let send = || async {
            let request = Request::post(self.endpoint.as_str())
                .header("content-type", "application/x-amz-json-1.1")
                .header("x-amz-target", "com.amazonaws.cloudtrail.v20131101.CloudTrail_20131101.LookupEvents")
                .body(Bytes::from(body.to_string()))?;
            Ok(self.aws.send("cloudtrail", &self.region, request).await?)
        };
        page_in(&self.pace.call(send).await?)
    }
}

fn page_in(response: &Response<Bytes>) -> Result<Page, AuditError> {
    let answer: Value = serde_json::from_slice(response.body()).unwrap_or_default();
    let code = answer["__type"].as_str().and_then(|name| name.rsplit('#').next());
    match (response.status(), code) {
        (StatusCode::OK, _) if answer.is_object() => {}
        (StatusCode::OK, _) => return Err(AuditError::unreadable()),
        (_, Some("AccessDeniedException" | "AccessDenied")) | (StatusCode::FORBIDDEN, None) => {
            return Err(AuditError::Denied(
                "the provider's identity lacks cloudtrail:LookupEvents".to_owned(),
            ));
        }
        (status, code) => return Err(AuditError::answered(status, code)),
    }
    let listed = answer["Events"].as_array().into_iter().flatten();
    let records = listed.filter_map(|event| serde_json::from_str(event["CloudTrailEvent"].as_str()?).ok());
    Ok(Page {
        events: records.flat_map(|record: Value| events_in(&record)).collect(),
        token: answer["NextToken"].as_str().map(str::to_owned),
    })
}

/// Every subject's likeliest name comes before any subject's second.
fn names_of(subjects: &[Subject]) -> impl Iterator<Item = &str> {
    let mut ranked = Vec::new();
    for subject in subjects {
        let names = subject.open_id().into_iter().chain(NAMES.iter().filter_map(|name| subject.text(name)));
        ranked.extend(names.filter(|name| name.len() <= LONGEST_NAME).enumerate());
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    let mut seen = BTreeSet::new();
    ranked.into_iter().map(|(_, name)| name).filter(move |name| seen.insert(*name))
}

fn decides_identity(path: &str) -> bool {
    let (argument, inner) = path.split_once('.').unwrap_or((path, ""));
    match argument {
        "assume_role" | "assume_role_with_web_identity" => !matches!(inner, "session_name" | "duration"),
        "endpoints" => matches!(inner, "" | "cloudtrail" | "sts"),
        "access_key" | "secret_key" | "token" | "profile" | "http_proxy" | "https_proxy" => true,
        _ => argument.starts_with("shared_"),
    }
}

fn is_emulated(provider: &Provider, aws: &Aws, region: &str) -> bool {
    provider.unknown.iter().any(|path| path.starts_with("endpoints.")) || aws.is_emulated(region)
}

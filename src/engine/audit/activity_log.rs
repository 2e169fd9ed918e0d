//! The Azure Activity Log of one subscription.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use chrono::{SecondsFormat, TimeDelta, Utc};
use http::{Request, StatusCode};
use serde_json::Value;
use url::Url;

use super::pace::Pace;
use super::provider::Provider;
use super::search::{Page, Pages, search, start_of};
use super::{AuditError, Found, Place, Subject};
use crate::drift::audit::events_in;
use crate::engine::cloud::Azure;

/// Well below what Resource Manager allows an identity, which the scans themselves need.
const INTERVAL: Duration = Duration::from_millis(500);
const KEPT_DAYS: i64 = 90;
/// With more resource groups than this, one sweep of the subscription takes fewer calls.
const MOST_GROUPS: usize = 5;

pub struct ActivityLog {
    azure: Azure,
    subscription: String,
    pace: Arc<Pace>,
}

pub fn place_of(subject: &Subject, provider: Option<&Provider>) -> Place {
    let own = resource_id(subject).and_then(|id| segment_after(id, "subscriptions"));
    let configured = || provider?.text("subscription_id", &["ARM_SUBSCRIPTION_ID"]);
    let account = own.or(subject.cloud.account.as_deref()).or_else(configured);
    Place { account: account.map(str::to_lowercase), region: None }
}

impl ActivityLog {
    pub fn new(provider: &Provider, place: &Place) -> Result<ActivityLog, AuditError> {
        let deciding =
            ["client_", "tenant_id", "use_", "oidc_", "msi_", "ado_", "environment", "metadata_host"];
        provider.require(|path| deciding.iter().any(|start| path.starts_with(start)))?;
        let is_plain = |id: &String| id.chars().all(|it| it.is_ascii_alphanumeric() || it == '-');
        let Some(subscription) = place.account.clone().filter(is_plain) else {
            return Err(AuditError::Unavailable(
                "cannot tell the subscription; set the provider's `subscription_id`".to_owned(),
            ));
        };
        Ok(ActivityLog {
            azure: Azure::new(provider.settings.clone())?,
            pace: Pace::of(format!("azure {subscription}"), INTERVAL),
            subscription,
        })
    }

    pub async fn ask(&self, subjects: &[Subject], found: Found<'_>) -> Result<bool, AuditError> {
        let (start, reaches_back) = start_of(subjects, KEPT_DAYS);
        // This machine's clock may be behind Azure's.
        let [start, end] = [start, Utc::now() + TimeDelta::minutes(5)]
            .map(|time| time.to_rfc3339_opts(SecondsFormat::Secs, true));
        let window = format!("eventTimestamp ge '{start}' and eventTimestamp le '{end}'");
        let narrowed =
            |field: &str, value: &str| format!("{window} and {field} eq '{}'", value.replace('\'', "''"));
        // A part of an object, such as a security rule, is logged under an ID of its own, so sweep by group.
        let groups: Option<BTreeSet<&str>> =
            subjects.iter().map(|subject| segment_after(resource_id(subject)?, "resourceGroups")).collect();
        let sweeps = match groups.filter(|groups| groups.len() <= MOST_GROUPS) {
            Some(groups) => groups.into_iter().map(|group| narrowed("resourceGroupName", group)).collect(),
            None => vec![window.clone()],
        };
        let by_name = subjects.iter().filter_map(resource_id).map(|id| narrowed("resourceUri", id)).collect();
        Ok(search(self, sweeps, by_name, found).await? && reaches_back)
    }

    fn url_of(&self, filter: &str, next_link: Option<&str>) -> Result<Url, AuditError> {
        let mut url = self.azure.resource_manager().clone();
        if let Some(link) = next_link {
            // The token goes wherever the request does.
            return Url::parse(link).ok().filter(|link| link.origin() == url.origin()).ok_or_else(|| {
                AuditError::Unavailable(
                    "its next page is on another host, which is not given the token".to_owned(),
                )
            });
        }
        let subscription = &self.subscription;
        url.set_path(&format!(
            "subscriptions/{subscription}/providers/Microsoft.Insights/eventtypes/management/values"
        ));
        let filter = percent_encoding::utf8_percent_encode(filter, percent_encoding::NON_ALPHANUMERIC);
        url.set_query(Some(&format!("api-version=2015-04-01&$filter={filter}")));
        Ok(url)
    }
}

impl Pages for ActivityLog {
    /// The `$filter`.
    type Query = String;

    async fn page(&self, filter: &String, next_link: Option<&str>) -> Result<Page, AuditError> {
        let url = self.url_of(filter, next_link)?;
        let send = || async {
            let request = Request::get(url.as_str()).body(Bytes::new())?;
            Ok(self.azure.send_to_resource_manager(request).await?)
        };
        let response = self.pace.call(send).await?;
        let answer: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        match response.status() {
            StatusCode::OK => Ok(Page {
                events: answer["value"].as_array().ok_or_else(AuditError::unreadable)?.iter().flat_map(events_in).collect(),
                token: answer["nextLink"].as_str().map(str::to_owned),
            }),
            StatusCode::FORBIDDEN => Err(AuditError::Denied(
                "the provider's identity lacks Microsoft.Insights/eventtypes/values/read, which the Reader role has"
                    .to_owned(),
            )),
            status => Err(AuditError::answered(status, answer["error"]["code"].as_str().or(answer["code"].as_str()))),
        }
    }
}

/// The provider joins the IDs of an association's two ends with `|`, and gives some objects a URL for an ID.
fn resource_id(subject: &Subject) -> Option<&str> {
    let ids = subject.open_id().into_iter().chain(subject.text("resource_manager_id"));
    ids.filter_map(|id| id.split('|').next()).find(|id| segment_after(id, "subscriptions").is_some())
}

fn segment_after<'a>(id: &'a str, name: &str) -> Option<&'a str> {
    id.strip_prefix('/')?.split('/').skip_while(|segment| !segment.eq_ignore_ascii_case(name)).nth(1)
}

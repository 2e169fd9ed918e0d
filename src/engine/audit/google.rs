//! Google Cloud's Admin Activity audit log of one project, folder or organization.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use chrono::SecondsFormat;
use http::StatusCode;
use serde_json::{Value, json};

use super::pace::{CALL_LIMIT, Pace, too_slow};
use super::provider::{Provider, is_under, no_endpoint};
use super::search::{Page, Pages, search, start_of};
use super::{AuditError, Found, Place, Subject};
use crate::drift::audit::events_in;
use crate::engine::cloud::google::{Google, Session};

/// Sixty calls a minute, for each project.
const INTERVAL: Duration = Duration::from_millis(1020);
const KEPT_DAYS: i64 = 400;
const PAGE_SIZE: usize = 200;
/// Keeps a filter well within its 20,000 characters.
const NAMES_IN_A_FILTER: usize = 20;
const LONGEST_NAME: usize = 300;

const PROJECT: [&str; 4] =
    ["GOOGLE_PROJECT", "GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT", "CLOUDSDK_CORE_PROJECT"];

pub struct GoogleAuditLog {
    google: Google,
    /// As `projects/ID`.
    owner: String,
    pace: Arc<Pace>,
}

struct SignedIn<'a> {
    log: &'a GoogleAuditLog,
    session: Session,
}

pub fn place_of(subject: &Subject, provider: Option<&Provider>) -> Place {
    let kind = subject.address.resource_type.as_str();
    let own = match kind {
        "google_project" => subject.text("project_id").map(str::to_owned),
        "google_folder" => subject.text("name").map(str::to_owned),
        _ if kind.starts_with("google_folder_") => {
            subject.text("folder").map(|folder| format!("folders/{}", folder.trim_start_matches("folders/")))
        }
        _ if kind.starts_with("google_organization_") => {
            subject.text("org_id").map(|id| format!("organizations/{id}"))
        }
        _ => None,
    };
    let configured = || provider?.text("project", &PROJECT).map(str::to_owned);
    Place { account: own.or_else(|| subject.cloud.account.clone()).or_else(configured), region: None }
}

impl GoogleAuditLog {
    pub fn new(provider: &Provider, place: &Place) -> Result<GoogleAuditLog, AuditError> {
        let deciding =
            ["credentials", "access_token", "impersonate_", "external_credentials", "universe_domain"];
        provider.require(|path| {
            deciding.iter().any(|start| path.starts_with(start)) || path.ends_with("_custom_endpoint")
        })?;
        let Some(account) = &place.account else {
            return Err(AuditError::Unavailable(
                "cannot tell the project; set the provider's `project`".to_owned(),
            ));
        };
        let google = Google::new(provider.settings.clone())?;
        if google.custom_endpoint("logging").is_none() && is_emulated(provider) {
            return Err(no_endpoint("`logging_custom_endpoint`"));
        }
        let owner = if account.contains('/') { account.clone() } else { format!("projects/{account}") };
        Ok(GoogleAuditLog { google, pace: Pace::of(format!("google {owner}"), INTERVAL), owner })
    }

    pub async fn ask(&self, subjects: &[Subject], found: Found<'_>) -> Result<bool, AuditError> {
        let (start, reaches_back) = start_of(subjects, KEPT_DAYS);
        let sweep = format!(
            "logName={} AND timestamp>=\"{}\"",
            json!(format!("{}/logs/cloudaudit.googleapis.com%2Factivity", self.owner)),
            start.to_rfc3339_opts(SecondsFormat::Secs, true)
        );
        let names: BTreeSet<&str> = subjects.iter().flat_map(names_of).collect();
        let tests: Vec<_> =
            names.iter().map(|name| format!("protoPayload.resourceName:{}", json!(name))).collect();
        let by_name =
            tests.chunks(NAMES_IN_A_FILTER).map(|tests| format!("{sweep} AND ({})", tests.join(" OR ")));
        let by_name = by_name.collect();
        let session =
            tokio::time::timeout(CALL_LIMIT, self.google.sign_in()).await.map_err(|_| too_slow())??;
        Ok(search(&SignedIn { log: self, session }, vec![sweep], by_name, found).await? && reaches_back)
    }
}

impl Pages for SignedIn<'_> {
    /// The filter.
    type Query = String;

    async fn page(&self, filter: &String, token: Option<&str>) -> Result<Page, AuditError> {
        let mut body = json!({
            "resourceNames": [self.log.owner],
            "filter": filter,
            "orderBy": "timestamp desc",
            "pageSize": PAGE_SIZE,
        });
        if let Some(token) = token {
            body["pageToken"] = token.into();
        }
        let url = format!("{}/entries:list", self.log.google.endpoint("logging", "v2"));
        let response = self.log.pace.call(|| async { Ok(self.session.post(&url, &body).await?) }).await?;
        let answer: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        let details = answer["error"]["details"].as_array().into_iter().flatten();
        let reason = details.filter_map(|detail| detail["reason"].as_str()).next();
        match (response.status(), reason) {
            (StatusCode::OK, _) if answer.is_object() => Ok(Page {
                events: answer["entries"].as_array().into_iter().flatten().flat_map(events_in).collect(),
                token: answer["nextPageToken"].as_str().map(str::to_owned),
            }),
            (StatusCode::OK, _) => Err(AuditError::unreadable()),
            // An API that is switched off answers 403 too, with a reason of its own.
            (StatusCode::FORBIDDEN, None | Some("IAM_PERMISSION_DENIED")) => Err(AuditError::Denied(
                "the provider's identity lacks logging.logEntries.list, which roles/logging.viewer has"
                    .to_owned(),
            )),
            (status, reason) => {
                Err(AuditError::answered(status, reason.or(answer["error"]["status"].as_str())))
            }
        }
    }
}

/// The log has a project's number where the state has its ID, so only the end of a name is looked for.
fn names_of(subject: &Subject) -> impl Iterator<Item = &str> {
    let own = subject.text("name").or(subject.open_id());
    let names =
        own.into_iter().chain(["bucket", "unique_id"].into_iter().filter_map(|name| subject.text(name)));
    names.filter_map(|name| name.rsplit('/').next()).filter(|name| (1..=LONGEST_NAME).contains(&name.len()))
}

fn is_emulated(provider: &Provider) -> bool {
    let arguments = provider.settings.arguments.as_object().into_iter().flatten();
    let in_code =
        arguments.filter(|(name, _)| name.ends_with("_custom_endpoint")).filter_map(|(_, url)| url.as_str());
    let is_endpoint = |name: &str| {
        name.starts_with("GOOGLE_") && name.ends_with("_CUSTOM_ENDPOINT") || name.ends_with("_EMULATOR_HOST")
    };
    let exported = provider.settings.environment.iter().filter(|(name, _)| is_endpoint(name));
    in_code
        .chain(exported.map(|(_, url)| url.as_str()))
        .any(|url| !url.is_empty() && !is_under(url, &["googleapis.com"]))
}

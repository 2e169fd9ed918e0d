//! Who made a finding, and where its object is.

use askama::Template;
use askama::filters::HtmlSafe;

use super::links::link;
use super::parts::Moment;
use super::words::{capitalized, line};
use crate::drift::model::attribution::{Attribution, AttributionStatus, ChangedBy};
use crate::drift::model::finding::Finding;
use crate::drift::model::provenance::{manner, why_unknown};

#[derive(Template)]
#[template(path = "provenance.html")]
pub struct Provenance {
    candidates: Vec<Candidate>,
    /// How the search stands, and what hindered it.
    remarks: Vec<String>,
    /// Each known part of the cloud identity, after its label.
    identity: Vec<(&'static str, String)>,
    console: Option<String>,
}

struct Candidate {
    who: String,
    activity_link: String,
    manner: String,
    at: Moment,
}

impl HtmlSafe for Provenance {}

impl Provenance {
    pub fn of(finding: &Finding, is_open: bool) -> Provenance {
        let candidate = |call: &ChangedBy| Candidate {
            who: line(&call.who),
            activity_link: link("/activity", &[("who", &call.who)]),
            manner: manner(call),
            at: Moment::past(call.at),
        };
        let mut remarks = Vec::new();
        if let Some(Attribution { status, detail }) = &finding.attribution {
            let is_over = !is_open && *status == AttributionStatus::NotFoundYet;
            let why = if is_over { Some("not found before it closed") } else { why_unknown(*status) };
            remarks.extend(why.map(|why| match finding.changed_by.is_empty() {
                true => capitalized(why),
                false => format!("Anyone else: {why}"),
            }));
            remarks.extend(detail.iter().map(line));
        }
        let mut identity = Vec::new();
        if let Some(cloud) = &finding.cloud {
            let parts = [
                ("Cloud ID", &cloud.id),
                ("ARN", &cloud.arn),
                ("Account", &cloud.account),
                ("Region", &cloud.region),
            ];
            identity
                .extend(parts.into_iter().filter_map(|(label, part)| Some((label, line(part.as_ref()?)))));
        }
        Provenance {
            candidates: finding.changed_by.iter().map(candidate).collect(),
            remarks,
            identity,
            console: finding.cloud.as_ref().and_then(|cloud| cloud.link()).map(str::to_owned),
        }
    }
}

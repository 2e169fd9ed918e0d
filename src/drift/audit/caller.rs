//! Who made a call and by what means, as far as that is alike in every cloud.

use chrono::{DateTime, Datelike, Utc};

use super::OWN_AGENT;
use crate::drift::model::attribution::{ChangedBy, Effect, Means, Write};
use crate::text::shorten;

const LONGEST: usize = 200;

pub struct Caller<'a> {
    pub who: Option<&'a str>,
    pub role: Option<&'a str>,
    pub how: Means,
}

impl Caller<'_> {
    /// The one way to a `Write`, so that each of its texts is one short line.
    pub fn wrote(&self, id: &str, action: &str, at: DateTime<Utc>, effect: Effect) -> Write {
        let by = ChangedBy {
            who: line(self.who.or(self.role).unwrap_or("unknown")),
            how: self.how,
            action: line(action),
            at,
            role: self.role.filter(|role| self.who.is_some_and(|who| who != *role)).map(line),
        };
        Write { id: line(id), by, effect }
    }
}

pub fn line(text: &str) -> String {
    let visible: String = text.chars().filter(|letter| !letter.is_control()).take(LONGEST + 1).collect();
    shorten(&visible, LONGEST)
}

pub fn time(text: &str) -> Option<DateTime<Utc>> {
    DateTime::parse_from_rfc3339(text)
        .ok()
        .map(|at| at.to_utc())
        .filter(|at| (1970..9999).contains(&at.year()))
}

/// What a user agent tells. The order matters: Terraform's names an SDK too, and so does a CLI's.
pub fn means_of(agent: &str) -> Means {
    const MARKS: &[(Means, &[&str])] = &[
        (Means::Driftd, &[OWN_AGENT]),
        (Means::Terraform, &["terraform-provider-", "terraform/", "opentofu/"]),
        (Means::Cli, &["aws-cli/", "awspowershell", "gcloud", "gsutil", "kubectl", "k9s", "helm/", "eksctl"]),
        (Means::Console, &["mozilla/", "console", "coral/jakarta", "coral/netty", "signin.amazonaws.com"]),
        (Means::Sdk, &["sdk", "boto", "client", "python", "grpc", "openapi", "gax", "curl/", "okhttp"]),
    ];
    // Google's client libraries go by `gcloud-golang`, `gcloud-node` and the like.
    let agent = agent.to_lowercase().replace("gcloud-", "sdk-");
    let marked = MARKS.iter().find(|(_, marks)| marks.iter().any(|mark| agent.contains(mark)));
    marked.map_or(Means::Unknown, |(means, _)| *means)
}

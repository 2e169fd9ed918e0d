//! `[[events]]`: the queues from which the daemon reads audit events.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use toml::Spanned;
use url::Url;

use super::secret::Secret;
use super::stack::{EnvTable, Input};
use super::{ConfigError, Source};
use crate::text::Word;

#[derive(Debug, Clone)]
pub struct EventQueue {
    pub url: Url,
    /// As given, or as the URL has it. None for that of the environment.
    pub region: Option<String>,
    /// Laid over driftd's own environment.
    pub env: BTreeMap<String, Input>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct EventsFile {
    kind: Word<Kind>,
    queue_url: QueueUrl,
    region: Option<String>,
    #[serde(default)]
    env: EnvTable,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Sqs,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct QueueUrl(Url);

impl EventQueue {
    pub(super) fn validate_all(
        entries: Vec<Spanned<EventsFile>>,
        source: &Source,
    ) -> Result<Vec<EventQueue>, ConfigError> {
        let (mut queues, mut seen) = (Vec::new(), BTreeSet::new());
        for entry in entries {
            let at = entry.span();
            let EventsFile { kind: Word(Kind::Sqs), queue_url: QueueUrl(url), region, env } =
                entry.into_inner();
            if !seen.insert(url.clone()) {
                return Err(source.error(at, "`queue_url`: another [[events]] has this queue; remove one"));
            }
            let region = region.map(|region| region.trim().to_lowercase());
            if region.as_deref().is_some_and(|region| !is_region(region)) {
                return Err(source.error(at, "`region`: write it like \"us-east-1\""));
            }
            queues.push(EventQueue { region: region.or_else(|| region_in(&url)), url, env: env.0 });
        }
        Ok(queues)
    }

    /// `REGION/ACCOUNT/NAME`, since a queue commonly has the same name in each region.
    pub fn name(&self) -> String {
        let name = format!("{}{}", self.region.as_deref().unwrap_or_default(), self.url.path());
        name.trim_start_matches('/').to_owned()
    }

    /// False for an emulator, a proxy or a VPC endpoint, which is asked itself.
    pub fn has_regional_host(&self) -> bool {
        let host = self.url.host_str().unwrap_or_default();
        region_in(&self.url).is_some() && !host.contains("vpce") && !host.contains("localhost")
    }

    pub(super) fn secrets(&self) -> impl Iterator<Item = &Secret> {
        self.env.values().filter_map(Input::secret)
    }
}

fn region_in(url: &Url) -> Option<String> {
    match url.domain()? {
        "queue.amazonaws.com" => Some("us-east-1".to_owned()),
        host => {
            let labels: Vec<&str> = host.split('.').collect();
            let region = labels.windows(2).find_map(|pair| match *pair {
                ["sqs" | "sqs-fips", region] | [region, "queue"] => Some(region),
                _ => None,
            });
            region.filter(|region| is_region(region)).map(str::to_owned)
        }
    }
}

fn is_region(text: &str) -> bool {
    text.contains('-')
        && text.ends_with(|last: char| last.is_ascii_digit())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-')
}

impl TryFrom<String> for QueueUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<QueueUrl, Self::Error> {
        let is_queue = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && url.path().matches('/').count() >= 2
                && url.as_str() == format!("{}{}", url.origin().ascii_serialization(), url.path())
        };
        (Url::parse(text.trim().trim_end_matches('/')).ok().filter(is_queue).map(QueueUrl))
            .ok_or("write the queue's URL, like \"https://sqs.us-east-1.amazonaws.com/123456789012/driftd\"")
    }
}

#[cfg(test)]
mod tests {
    use super::super::Config;
    use super::*;

    const URL: &str = "https://sqs.us-east-1.amazonaws.com/1/q";

    fn entry(url: &str, more: &str) -> String {
        format!("[[events]]\nkind = 'SQS'\nqueue_url = '{url}'\n{more}\n")
    }

    fn parse(text: &str) -> Result<Config, String> {
        let source = Source { path: "/etc/driftd.toml".into(), text: text.into() };
        Config::parse(&source, |_| Err(String::new())).map_err(|error| error.to_string())
    }

    #[test]
    fn the_region_is_the_one_given_or_else_that_of_the_url() {
        for (host, more, name, is_regional) in [
            ("sqs.eu-west-1.amazonaws.com", "", "eu-west-1/1/q", true),
            ("sqs.cn-north-1.amazonaws.com.cn", "", "cn-north-1/1/q", true),
            ("eu-west-1.queue.amazonaws.com", "", "eu-west-1/1/q", true),
            ("queue.amazonaws.com", "", "us-east-1/1/q", true),
            ("vpce-0a1b-2c.sqs.eu-west-2.vpce.amazonaws.com", "", "eu-west-2/1/q", false),
            ("127.0.0.1:5000", "", "1/q", false),
            ("sqs.example.com", "region = 'EU-north-1'", "eu-north-1/1/q", false),
        ] {
            let queue = parse(&entry(&format!(" https://{host}/1/q/"), more)).unwrap().event_queues.remove(0);
            assert_eq!((queue.name().as_str(), queue.has_regional_host()), (name, is_regional), "{host}");
        }
    }

    #[test]
    fn a_mistake_is_told_with_its_key() {
        for (text, words) in [
            (entry("arn:aws:sqs:us-east-1:1:q", ""), ":3: `queue_url`"),
            (entry("https://sqs.us-east-1.amazonaws.com", ""), "the queue's URL"),
            (entry("https://me:secret@sqs.us-east-1.amazonaws.com/1/q", ""), "the queue's URL"),
            (entry(URL, "region = 'Ireland'"), "`region`"),
            (entry(URL, "").repeat(2), "another [[events]]"),
            (entry(URL, "").replace("SQS", "kafka"), "sqs"),
        ] {
            let error = parse(&text).unwrap_err();
            assert!(error.contains(words) && !error.contains("me:secret"), "{error}");
        }
    }

    #[test]
    fn engines_do_not_inherit_a_queues_credentials() {
        let config = parse(&entry(URL, "env = { AWS_SECRET_ACCESS_KEY = { env = 'QUEUE_KEY' } }")).unwrap();
        assert_eq!(config.secret_variables(), ["QUEUE_KEY"]);
    }
}

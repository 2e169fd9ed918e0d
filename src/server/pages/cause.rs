//! Why a scan failed, with the cause first. Providers put it last, behind each step that was under way.

use std::sync::LazyLock;

use askama::Template;
use askama::filters::HtmlSafe;
use regex::Regex;

use super::words::Prose;
use crate::text::shorten;

const LONGEST_LEAD: usize = 220;
const LONGEST_WHOLE: usize = 4000;

/// It starts by telling what was being done, and not what went wrong.
static STEP: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^(\w+ing|error|failed|unable|cannot|could)\b"));
/// The group starts where the answer of a cloud or of the network does.
static ANSWER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"RequestID: [^,]*, (?:HostID: [^,]*, )?(?:api error )?(.+)|((?:dial tcp|x509:|googleapi: Error|unexpected (?:status|response code)|ERROR CODE:|AADSTS\d|Code: \d{3}\. Errors).+)",
    )
});

#[derive(Template)]
#[template(
    source = r#"{% if let Some(whole) = whole %}<details class="cause" data-key="{{ key }}"><summary>{{ lead }}</summary><p>{{ whole }}</p></details>{% else %}<p class="cause">{{ lead }}</p>{% endif %}"#,
    ext = "html"
)]
pub struct Cause {
    /// What failed, so that it stays open when its words change.
    key: String,
    lead: Prose,
    /// Set if it says more.
    whole: Option<Prose>,
}

impl HtmlSafe for Cause {}

impl Cause {
    pub fn of(what: &str, error: &str) -> Cause {
        let lead = lead(error);
        let whole = (lead != error).then(|| Prose::continuing(&shorten(error, LONGEST_WHOLE)));
        Cause { key: what.to_owned(), lead: Prose::of(&lead), whole }
    }
}

fn lead(error: &str) -> String {
    let found = ANSWER.captures(error).filter(|_| STEP.is_match(error));
    let answer = found.and_then(|found| found.get(1).or(found.get(2))).map(|answer| answer.as_str());
    // The command that failed is of no use at a glance.
    let answer = answer.and_then(|answer| answer.split(" (`").next());
    shorten(answer.unwrap_or(error), LONGEST_LEAD)
}

#[expect(clippy::expect_used, reason = "the patterns are constants")]
fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clouds_answer_leads_unless_the_error_starts_with_its_cause() {
        let no_keys = "No valid credential sources found: request failed, dial tcp 127.0.0.1:9: i/o timeout";
        for (error, expected) in [
            (
                "Retrieving AWS account details: validating provider credentials: operation error STS: \
                 GetCallerIdentity, https response error StatusCode: 403, RequestID: 5f1c, api error \
                 ExpiredToken: The token has expired (`tofu plan` failed)",
                "ExpiredToken: The token has expired",
            ),
            (
                r#"reading Queue (a): Post "http://127.0.0.1:9/": dial tcp 127.0.0.1:9: connect: connection refused"#,
                "dial tcp 127.0.0.1:9: connect: connection refused",
            ),
            (no_keys, no_keys),
            ("cannot find tofu", "cannot find tofu"),
        ] {
            assert_eq!(lead(error), expected);
        }
    }
}

//! Telling from an error's words that an API wants fewer requests.

use std::sync::LazyLock;

use regex::Regex;

/// How the clouds' APIs say "too many requests".
static THROTTLING: LazyLock<Option<Regex>> = LazyLock::new(|| {
    // The first words must follow a space or the like, since a resource or a file can be called that too.
    let words = r#"(?xi-u)
        [\x20:="] (throttl(ed|ing)(exception)? | slowdown) \b | too\x20?many\x20?requests | resource_exhausted
        | rate(\x20limit)?\x20exceeded \b | (rate|request)_?limit_?exceeded | (status|code|error|http) [\x20:='"]{0,3} 429 \b"#;
    Regex::new(words).ok()
});

pub fn is_throttling(error: &str) -> bool {
    THROTTLING.as_ref().is_some_and(|words| words.is_match(error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn throttling_is_told_from_errors_that_only_mention_it() {
        for error in [
            "api error ThrottlingException: slow down",
            "api error RequestLimitExceeded: Request limit exceeded.",
            "api error SlowDown: Please reduce your request rate.",
            "googleapi: Error 403: Quota exceeded, rateLimitExceeded",
            "unexpected status 429 with error: SubscriptionRequestsThrottled",
            "unexpected response code '429': {}",
        ] {
            assert!(is_throttling(error), "{error}");
        }
        for error in [
            "AccessDenied (throttling.tf:429, aws_api_gateway_stage.throttled)",
            "Unsupported argument: throttling_burst_limit",
            "status 404: no account 123429",
        ] {
            assert!(!is_throttling(error), "{error}");
        }
    }
}

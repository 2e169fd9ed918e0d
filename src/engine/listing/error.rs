//! Why something could not be listed or read, told from the words of the provider or the cloud.

use std::sync::LazyLock;

use regex::Regex;

use super::aws::NO_ENDPOINT;
use crate::engine::EngineError;
use crate::engine::backend::Unseen;
use crate::engine::fastpath::Unavailable;
use crate::engine::fastpath::direct::CallError;
use crate::engine::throttling::is_throttling;
use crate::text::with_causes;

/// It can quote the provider: scrub it with the stack's secrets before it is shown or stored.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ListError {
    #[error("denied: {0}")]
    Denied(String),
    #[error("throttled: {0}")]
    Throttled(String),
    /// The provider, the region or the account has no such thing to ask.
    #[error("not supported: {0}")]
    Unsupported(String),
    /// What came before it is true, and there may be more.
    #[error("cut short: {0}")]
    CutShort(String),
    /// The list reached its end, without the objects that may not be read.
    #[error("cut short: the provider left out what it could not read: {0}")]
    LeftOut(String),
    #[error("{0}")]
    Failed(String),
    #[error("driftd was asked to stop")]
    Stopped,
}

type Words = LazyLock<Option<Regex>>;

// As with throttling, a code must follow a space or the like, since an object can be called that too.
static DENIED: Words = LazyLock::new(|| {
    let words = r#"(?x-u)
        (^|[\x20:="\#>]) (\w*AccessDenied\w* | Unauthorized\w* | Authorization(Error|Failed)\w* | Forbidden\w* | PERMISSION_DENIED) \b
        | (?i) not\x20authorized\x20to | (status|code|error|http) [\x20:='"]{0,3} 403 \b"#;
    Regex::new(words).ok()
});
/// These come with 403 too, and no permission would help.
static SIGNED_OUT: Words = LazyLock::new(|| {
    Regex::new(r"(?-u)\b(ExpiredToken\w*|RequestExpired|InvalidClientTokenId|UnrecognizedClientException|AuthFailure|SignatureDoesNotMatch|InvalidAccessKeyId)\b").ok()
});
static NO_SERVICE: Words = LazyLock::new(|| {
    let words = r#"(?x-u)
        \b (UnknownOperation\w* | UnsupportedOperation\w* | InvalidAction\w* | NotImplemented\w* | OptInRequired
            | SubscriptionRequired\w* | AWSOrganizationsNotInUseException | MissingSubscriptionRegistration) \b
        | (?i) no\x20such\x20host | not\x20(yet\x20)?(been\x20)?implemented | is\x20not\x20subscribed\x20to
        | not\x20(supported|available)\x20in\x20(this|the)\x20region | (status|code|error|http) [\x20:='"]{0,3} 501 \b"#;
    Regex::new(words).ok()
});
static MISSING: Words = LazyLock::new(|| {
    Regex::new(r"(?-u)[ :]NoSuch[A-Z]\w*:|[ :][\w.]+NotFound\w*:|couldn't find resource|empty result").ok()
});

impl ListError {
    /// From what a provider or a cloud said.
    pub fn of(words: impl Into<String>) -> ListError {
        let words = words.into();
        if words.contains(NO_ENDPOINT) {
            let service = words.split_once("operation error ").and_then(|(_, rest)| rest.split_once(':'));
            ListError::no_endpoint(service.map_or("this service", |(service, _)| service))
        } else if is_throttling(&format!(" {words}")) {
            ListError::Throttled(words)
        } else if says(&NO_SERVICE, &words) {
            ListError::Unsupported(words)
        } else if says(&DENIED, &words) && !says(&SIGNED_OUT, &words) {
            ListError::Denied(words)
        } else {
            ListError::Failed(words)
        }
    }

    /// Whether the cloud said that the object which was asked for does not exist.
    pub fn is_missing(&self) -> bool {
        matches!(self, ListError::Failed(words) if says(&MISSING, words))
    }

    pub(super) fn no_endpoint(service: &str) -> ListError {
        ListError::Unsupported(format!(
            "the provider has endpoints of its own, but none for {service}; add it to `endpoints`, or set AWS_ENDPOINT_URL"
        ))
    }

    pub(super) fn unreadable() -> ListError {
        ListError::Failed("the provider's answer cannot be read".to_owned())
    }
}

impl From<CallError> for ListError {
    fn from(error: CallError) -> ListError {
        match error {
            CallError::Lost(words) | CallError::Refused(words) => ListError::Failed(words),
        }
    }
}

impl From<Unseen> for ListError {
    fn from(Unseen(words): Unseen) -> ListError {
        ListError::of(words)
    }
}

impl From<EngineError> for ListError {
    fn from(error: EngineError) -> ListError {
        match error {
            EngineError::Stopped => ListError::Stopped,
            other => ListError::of(with_causes(&other)),
        }
    }
}

impl From<Unavailable> for ListError {
    fn from(cause: Unavailable) -> ListError {
        let words = format!("driftd cannot start the provider by itself: {cause}");
        match cause {
            Unavailable::ShuttingDown => ListError::Stopped,
            Unavailable::Provider { .. } | Unavailable::Io { .. } => ListError::Failed(words),
            _ => ListError::Unsupported(words),
        }
    }
}

fn says(pattern: &Words, words: &str) -> bool {
    pattern.as_ref().is_some_and(|pattern| pattern.is_match(words))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn denied_throttled_unsupported_and_missing_are_told_apart() {
        let cases = [
            ("denied", "operation error IAM: ListUsers, StatusCode: 403, api error AccessDenied: no"),
            ("denied", "StatusCode: 400, AccessDeniedException: User: x is not authorized to perform"),
            ("denied", "api error UnauthorizedOperation: You are not authorized"),
            ("denied", "unexpected status 403 (403 Forbidden) with error: AuthorizationFailed"),
            ("throttled", "exceeded maximum number of attempts, 5, api error Throttling: Rate exceeded"),
            ("throttled", "StatusCode: 503, api error RequestLimitExceeded: Request limit exceeded."),
            ("throttled", "ThrottlingException"),
            ("unsupported", "dial tcp: lookup workmail.eu-north-1.amazonaws.com: no such host"),
            ("unsupported", "StatusCode: 403, api error SubscriptionRequiredException: needs one"),
            ("unsupported", "StatusCode: 400, api error InvalidAction: The action is not valid"),
            ("missing", "StatusCode: 404, RequestID: 1, NoSuchEntity: The user cannot be found."),
            ("missing", "api error InvalidGroup.NotFound: The security group does not exist"),
            ("missing", "reading Secret (x): couldn't find resource"),
            ("failed", "StatusCode: 403, api error ExpiredToken: The security token is expired"),
            ("failed", "reading Role (AccessDenied-alarm): StatusCode: 500, api error InternalError"),
            ("failed", "reading Alarm (PageNotFound): StatusCode: 404, deserialization failed"),
        ];
        for (expected, words) in cases {
            let kind = match ListError::of(words) {
                ListError::Denied(_) => "denied",
                ListError::Throttled(_) => "throttled",
                ListError::Unsupported(_) => "unsupported",
                error if error.is_missing() => "missing",
                _ => "failed",
            };
            assert_eq!(kind, expected, "{words}");
        }
    }
}

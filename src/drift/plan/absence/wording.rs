//! How Go's network library, HTTP, gRPC and the common SDKs word the end of a request.

use std::sync::LazyLock;

use regex::Regex;

use super::Cause;

/// The first that matches names the cause, so the general ones come last.
static CAUSES: LazyLock<Vec<(Cause, Regex)>> = LazyLock::new(|| {
    let wordings = [
        (Cause::ConnectionRefused, r"connection refused"),
        (Cause::UnknownHost, r"no such host|server misbehaving|failure in name resolution"),
        (Cause::TimedOut, r"i/o timeout|deadline ?exceeded|handshake timeout|timeout exceeded|timed out"),
        (Cause::Tls, r"\bx509: |: tls: "),
        (
            Cause::Denied,
            r"\bforbidden\b|(permission|access)[ _]?denied|not authorized|unauthorizedoperation|authorization(failed|error)",
        ),
        (
            Cause::Unauthenticated,
            r"\bunauthorized\b|\bunauthenticated\b|provide credentials|authentication failed|expiredtoken|invalidclienttokenid",
        ),
        (Cause::Throttled, r"too ?many ?requests|throttlingexception|(rate|request) ?(limit)? ?exceeded"),
        (Cause::ServerError, r"service ?unavailable|internal server error|bad gateway|code = internal"),
        (
            Cause::Unreachable,
            r"\bunreachable\b|\bdial (tcp|udp|unix)|connection reset|broken pipe|: (unexpected )?EOF\b|code = unavailable|giving up after",
        ),
    ];
    wordings.into_iter().map(|(cause, words)| (cause, pattern(words))).collect()
});

/// A response's first line, or a status as errors quote it: `StatusCode: 403`, `Code: 403`, `Error 403`.
static STATUS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"\b(?:HTTP(?:/[0-9.]+)?|status(?:[ _]?code)?|code|error)[ :='"(]{1,3}([2-5][0-9][0-9])\b"#)
});

static NOT_FOUND: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"not ?found|not exist|no longer exists|no ?such|\bgone\b|\b404\b|from (the )?state")
});

#[expect(clippy::expect_used, reason = "the patterns are literals, and the tests use each")]
fn pattern(words: &str) -> Regex {
    Regex::new(&format!("(?i-u){words}")).expect("a valid pattern")
}

pub fn cause(text: &str) -> Option<Cause> {
    CAUSES.iter().find(|(_, words)| words.is_match(text)).map(|(cause, _)| *cause)
}

pub fn status(text: &str) -> Option<u16> {
    STATUS.captures(text)?.get(1)?.as_str().parse().ok()
}

pub fn says_not_found(text: &str) -> bool {
    NOT_FOUND.is_match(text)
}

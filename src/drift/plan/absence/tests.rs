use serde_json::json;

use super::Absence::{Confirmed, Unexplained, Unreadable};
use super::*;

/// A line that starts with `E ` is logged as an error, and one with `W ` as a warning.
fn reading(lines: &[&str]) -> Reading {
    let remark = |line: &&str| {
        let (level, text) = match line.split_at_checked(2) {
            Some(("E ", text)) => (Level::Error, text),
            Some(("W ", text)) => (Level::Warning, text),
            _ => (Level::Detail, *line),
        };
        Remark { level, text: text.to_owned(), status: None }
    };
    Reading { outcome: Outcome::Gone, remarks: lines.iter().map(remark).collect() }
}

#[track_caller]
fn check(lines: &[&str], expected: Absence) {
    assert_eq!(reading(lines).absence(&Value::Null), expected, "{lines:?}");
}

#[test]
fn a_failed_request_names_its_cause_whatever_the_provider_makes_of_it() {
    for (line, cause) in [
        (
            "E cluster unreachable: dial tcp 10.0.0.1:443: connect: connection refused",
            Cause::ConnectionRefused,
        ),
        ("E cluster unreachable: exec: executable aws not found", Cause::Unreachable),
        (
            "E cluster unreachable: the server has asked for the client to provide credentials",
            Cause::Unauthenticated,
        ),
        (r#"E secrets is forbidden: User "reader" cannot list resource "secrets""#, Cause::Denied),
        ("dial tcp: lookup api.example: no such host", Cause::UnknownHost),
        (r#"Get "https://api.example/a": context deadline exceeded"#, Cause::TimedOut),
        (r#"Get "https://api.example/a": tls: failed to verify certificate"#, Cause::Tls),
        (r#"[ERR] GET /a request failed: Get "http://api.example/a": EOF"#, Cause::Unreachable),
        ("rpc error: code = PermissionDenied desc = no", Cause::Denied),
        ("HTTP/2.0 401 ", Cause::Unauthenticated),
        ("Code: 403. Errors:", Cause::Denied),
        ("googleapi: Error 429: slow down", Cause::Throttled),
        ("unexpected response code '503'", Cause::ServerError),
        ("StatusCode: 400, api error AccessDeniedException: no", Cause::Denied),
        ("E etcdserver: leader changed", Cause::Other),
    ] {
        check(&[line], Unreadable(cause));
        check(&[line, "W Token not found, removing from state"], Unreadable(cause));
        check(&["HTTP/1.1 200 OK", line, "E not found"], Unreadable(cause));
    }
}

#[test]
fn an_answer_that_there_is_no_such_object_confirms_it() {
    check(&["E release: not found"], Confirmed);
    check(&["W IAM User (u) not found, removing from state"], Confirmed);
    check(&["HTTP/1.1 400 Bad Request", "Code: 400. Errors:", "\t* invalid accessor"], Confirmed);
    check(&["HTTP/1.1 404 Not Found", "E it is missing, or access denied"], Confirmed);
    check(&["HTTP/1.1 200 OK", r#"  "message": "status 503: connection refused","#], Confirmed);
}

#[test]
fn a_provider_that_says_nothing_explains_nothing() {
    check(&[], Unexplained);
    check(&["Waiting for rate limit availability", "state: {Notes: not found}"], Unexplained);
}

#[test]
fn the_last_answer_counts_but_a_success_lifts_no_denial() {
    check(&["HTTP/1.1 503 Service Unavailable", "HTTP/1.1 404 Not Found"], Confirmed);
    check(&["read: connection reset by peer", "HTTP/1.1 200 OK"], Confirmed);
    check(&["HTTP/1.1 403 Forbidden", "HTTP/1.1 404 Not Found"], Confirmed);
    check(&["HTTP/1.1 404 Not Found", "HTTP/1.1 403 Forbidden"], Unreadable(Cause::Denied));
    check(&["HTTP/1.1 404 Not Found", "dial tcp: i/o timeout"], Unreadable(Cause::TimedOut));
    check(&["HTTP/1.1 403 Forbidden", "HTTP/1.1 200 OK"], Unreadable(Cause::Denied));
    check(&["HTTP/1.1 400 Bad Request", r#"{"__type":"AccessDenied"}"#], Unreadable(Cause::Denied));
}

#[test]
fn an_objects_own_values_are_not_taken_for_errors() {
    let object = json!({ "name": "forbidden-403", "values": ["page: \"Error 503\"\nwhen: timed out\n"] });
    let dump = r#"state: {Values:["page: \"Error 503\"\nwhen: timed out\n"]}"#;
    assert_eq!(reading(&[dump, "W (forbidden-403) not found"]).absence(&object), Confirmed);
    assert_eq!(reading(&[dump, "E secrets is forbidden"]).absence(&object), Unreadable(Cause::Denied));
}

#[test]
fn an_object_that_is_not_gone_at_the_second_read_was_unreadable() {
    for (outcome, cause) in [(Outcome::Present, Cause::Reappeared), (Outcome::Failed, Cause::Other)] {
        let reading = Reading { outcome, ..reading(&["HTTP/1.1 200 OK"]) };
        assert_eq!(reading.absence(&Value::Null), Unreadable(cause));
    }
}

//! Whether an object that its provider reports as gone is so, or could only not be read.
//!
//! Some providers take any failed read for a deletion, and their plans look the same either way. What
//! they log during the read does not. A log holds secrets, so a [`Cause`] has none of its words.

#[cfg(test)]
mod tests;
mod wording;

use std::fmt;

use serde_json::Value;

use crate::drift::model::path::AttributePath;
use crate::drift::model::values::leaves;

/// One more read of an object that a plan had as gone.
pub struct Reading {
    pub outcome: Outcome,
    /// What the provider said during the read, in order.
    pub remarks: Vec<Remark>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Gone,
    Present,
    Failed,
}

/// A line of a provider's log, or a diagnostic. It can hold secrets, so it does not implement `Debug`.
#[derive(Clone)]
pub struct Remark {
    pub level: Level,
    pub text: String,
    /// The HTTP status, where the log has a field for it.
    pub status: Option<u16>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Detail,
    Warning,
    Error,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Absence {
    /// The server answered, or the provider said that it found nothing.
    Confirmed,
    /// The provider said nothing either way, as for a local file.
    Unexplained,
    /// The object may well exist.
    Unreadable(Cause),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    ConnectionRefused,
    UnknownHost,
    TimedOut,
    Tls,
    Unreachable,
    Unauthenticated,
    Denied,
    Throttled,
    ServerError,
    /// The provider logged or returned an error of no known kind.
    Other,
    /// It was there at the second read.
    Reappeared,
}

impl Reading {
    /// `object` is what the state has. Providers log its values, which may read like errors.
    pub fn absence(&self, object: &Value) -> Absence {
        let misleading = misleading_texts(object);
        let mut course = Course::default();
        for remark in &self.remarks {
            let text = misleading.iter().fold(remark.text.clone(), |text, own| text.replace(own, ""));
            course.follow(remark, &text);
        }
        match (self.outcome, course.trouble) {
            (Outcome::Present, _) => Absence::Unreadable(Cause::Reappeared),
            (_, Some(cause)) => Absence::Unreadable(cause),
            (Outcome::Failed, None) => Absence::Unreadable(Cause::Other),
            (Outcome::Gone, None) if course.status.is_some() || course.found_nothing => Absence::Confirmed,
            (Outcome::Gone, None) => Absence::Unexplained,
        }
    }
}

impl Remark {
    /// Whether this remark alone tells of a failed read.
    pub fn is_trouble(&self) -> bool {
        let mut course = Course::default();
        course.follow(self, &self.text);
        course.trouble.is_some()
    }
}

/// How a read has gone so far. Only a later answer from the server lifts trouble: a provider that says
/// "not found" after a denial is the very fault that is looked for.
#[derive(Default)]
struct Course {
    /// Of the server's latest answer.
    status: Option<u16>,
    trouble: Option<Cause>,
    found_nothing: bool,
}

impl Course {
    fn follow(&mut self, remark: &Remark, text: &str) {
        // Some APIs refuse with a 400, and give the reason only in the body. Any other body is data.
        let is_body = text.trim_start().starts_with(['{', '"', '<']);
        if is_body && remark.level != Level::Error && self.status != Some(400) {
            return;
        }
        if let Some(status) = remark.status.or_else(|| wording::status(text)) {
            self.take_answer(status);
        }
        let says_not_found = wording::says_not_found(text);
        self.found_nothing |= says_not_found && remark.level >= Level::Warning;

        // A 404 is often worded "not found, or access denied".
        let is_settled = matches!(self.status, Some(404 | 410));
        let named = wording::cause(text).filter(|cause| !is_settled || cause.is_of_the_connection());
        let is_swallowed_error =
            remark.level == Level::Error && !says_not_found && !matches!(self.status, Some(400..500));
        self.trouble = self.trouble.or(named).or(is_swallowed_error.then_some(Cause::Other));
    }

    fn take_answer(&mut self, status: u16) {
        self.status = Some(status);
        self.trouble = match status {
            401 | 407 => Some(Cause::Unauthenticated),
            403 => Some(Cause::Denied),
            408 => Some(Cause::TimedOut),
            429 => Some(Cause::Throttled),
            500.. => Some(Cause::ServerError),
            // A retry got through. After a denial it is another request, such as a list of what one may see.
            ..400 => self.trouble.filter(|cause| *cause == Cause::Denied),
            400.. => None,
        };
    }
}

/// The object's own texts that could be taken for a provider's words, bare and quoted, longest first.
fn misleading_texts(object: &Value) -> Vec<String> {
    let mut texts = Vec::new();
    for (_, leaf) in leaves(&AttributePath::default(), object) {
        let Some(text) = leaf.as_str() else { continue };
        if wording::cause(text).is_some() || wording::status(text).is_some() {
            texts.extend([leaf.to_string(), text.to_owned()]);
        }
    }
    texts.sort_by_key(|text| std::cmp::Reverse(text.len()));
    texts
}

impl Cause {
    fn is_of_the_connection(self) -> bool {
        use Cause::{ConnectionRefused, TimedOut, Tls, UnknownHost, Unreachable};
        matches!(self, ConnectionRefused | UnknownHost | TimedOut | Tls | Unreachable)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Cause::ConnectionRefused => "the server is unreachable (connection refused)",
            Cause::UnknownHost => "the server is unreachable (no such host)",
            Cause::TimedOut => "the server is unreachable (the request timed out)",
            Cause::Tls => "the server is unreachable (the TLS handshake failed)",
            Cause::Unreachable => "the server is unreachable",
            Cause::Unauthenticated => "the server refused the credentials",
            Cause::Denied => "the read was denied",
            Cause::Throttled => "the server answered \"too many requests\"",
            Cause::ServerError => "the server answered with an error of its own",
            Cause::Other => "the read ended in an error, which a plan with TF_LOG=debug shows",
            Cause::Reappeared => "a second read found it",
        })
    }
}

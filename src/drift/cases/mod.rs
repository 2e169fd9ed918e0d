//! Recorded cases: a resource's state, real and code, with the right answer. They go through the real judge,
//! with no engine, so that rules can be proved before a scan depends on them.

mod format;
mod input;
mod schema;
#[cfg(test)]
mod tests;

use chrono::{DateTime, Utc};

use self::format::Expectation;
pub use self::format::{CaseFile, RecordedCase};
use super::model::finding::Finding;
use super::rules::Rules;

pub struct CaseResult {
    pub passed: bool,
    /// In words, such as `out_of_band, high, exposes`.
    pub expected: String,
    /// What the judge found.
    pub findings: Vec<Finding>,
}

/// It passes if each finding is expected, and each that is expected is found.
pub fn run(case: &RecordedCase, rules: &Rules, now: DateTime<Utc>) -> CaseResult {
    let findings = input::findings(case, rules, now);
    let expected = || case.expectations().filter(|expected| expected.kind.is_some());
    let passed = expected().all(|one| findings.iter().any(|finding| one.is_met_by(finding)))
        && findings.iter().all(|finding| expected().any(|one| one.is_met_by(finding)));
    let expected = case.expectations().map(Expectation::in_words).collect::<Vec<_>>().join("; and ");
    CaseResult { passed, expected, findings }
}

/// A finding, in the words of an expectation.
pub fn in_words(finding: &Finding) -> String {
    let mut words = vec![finding.kind.to_string()];
    words.extend(finding.severity.map(|severity| severity.to_string()));
    words.extend(finding.exposes.then(|| "exposes".to_owned()));
    words.join(", ")
}

impl Expectation {
    fn is_met_by(&self, finding: &Finding) -> bool {
        let is_said = |text: &String| {
            [&finding.rule, &finding.reason].into_iter().flatten().any(|said| said.contains(text.as_str()))
        };
        self.kind == Some(finding.kind)
            && self.severity.is_none_or(|severity| finding.severity == Some(severity.0))
            && self.exposes.is_none_or(|exposes| exposes == finding.exposes)
            && self.because.as_ref().is_none_or(is_said)
    }

    fn in_words(&self) -> String {
        let mut words = vec![self.kind.map_or("no finding".to_owned(), |kind| kind.to_string())];
        words.extend(self.severity.map(|severity| severity.0.to_string()));
        words.extend(
            self.exposes.map(|exposes| if exposes { "exposes" } else { "does not expose" }.to_owned()),
        );
        words.extend(self.because.iter().map(|text| format!("because of {text:?}")));
        words.join(", ")
    }
}

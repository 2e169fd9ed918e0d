//! How bad one difference is.

use super::compare::Delta;
use super::finding::Severity;
use super::lens::Lens;
use super::path::AttributePath;
use super::rules::Rating;
use super::secrets::holds_seal;
use super::values::leaves;

/// The worst rating of anything in the difference. It is "ignore" only if all of it is.
pub fn rate(lens: &Lens<'_>, delta: &Delta) -> Rating {
    let base = delta.value_path();
    let sides = [&delta.before, &delta.after];
    let paths = sides.iter().flat_map(|side| leaves(&base, side)).map(|(path, _)| rate_path(lens, &path));
    let worst = paths.rev().max_by_key(|rating| rating.severity).unwrap_or_else(|| rate_path(lens, &base));
    let is_masked = || sides.iter().any(|side| holds_seal(&lens.seal(&base, side)));
    if worst.severity == Some(Severity::Low) && is_masked() {
        return built_in(Severity::Medium, "a sensitive value is never low");
    }
    worst
}

pub fn built_in(severity: Severity, rule: &str) -> Rating {
    Rating { severity: Some(severity), rule: rule.to_owned(), reason: None }
}

pub fn rate_path(lens: &Lens<'_>, path: &AttributePath) -> Rating {
    lens.rules.rate(path).unwrap_or_else(|| match lens.is_sensitive(path) {
        true => built_in(Severity::High, "a secret changed"),
        false => built_in(Severity::Medium, "no rule knows this path"),
    })
}

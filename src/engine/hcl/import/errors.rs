//! What a provider's complaint about a draft says to add or to drop.

use std::collections::BTreeSet;

use super::Draft;
use super::schema::{Argument, is_zero};

const OF_A_CONFLICT: [&str; 4] = ["conflict", "only one", "exactly one", "cannot be"];
const OF_A_LACK: [&str; 5] =
    ["required", "must be specified", "must be set", "must be configured", "must specify"];
/// The older SDK names the other side of a conflict without quotes.
const CONFLICTS_WITH: &str = "conflicts with ";

/// One error of the engine's.
pub struct Complaint {
    pub text: String,
    /// In the draft's own text, counting from zero.
    pub line: Option<usize>,
}

/// An argument that a complaint names.
struct Named<'a> {
    place: String,
    argument: &'a Argument,
    has_value: bool,
    has_zero: bool,
}

pub enum Remedy {
    Demand(String),
    Drop(String),
}

/// `written` are the places that the draft had, and `at` is the one on the line of the complaint.
pub fn remedy(draft: &Draft, written: &BTreeSet<String>, at: &str, complaint: &str) -> Option<Remedy> {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| complaint.to_lowercase().contains(phrase));
    let (mut there, mut absent): (Vec<_>, Vec<_>) =
        names_in(draft, at, complaint).into_iter().partition(|named| written.contains(&named.place));
    let is_conflict = there.len() > 1 && says(&OF_A_CONFLICT);
    there.retain(|named| !named.argument.required);
    let is_asked_for = |named: &Named<'_>| draft.choices.needed.contains(&named.place);
    there.sort_by_key(|it| {
        (!it.argument.deprecated, it.has_value, is_asked_for(it), !it.place.ends_with("_prefix"))
    });
    absent.retain(|named| !named.argument.write_only && !draft.choices.dropped.contains(&named.place));
    absent.sort_by_key(|named| (!named.has_value, named.argument.deprecated, !named.has_zero));

    let least_needed = there.first().map(|named| Remedy::Drop(named.place.clone()));
    match absent.first() {
        _ if is_conflict => least_needed,
        // Leaving out a guess beats standing in for what must come with it.
        Some(best) if says(&OF_A_LACK) && (best.has_value || there.iter().all(is_asked_for)) => {
            Some(Remedy::Demand(best.place.clone()))
        }
        _ => {
            let (argument, _) = draft.object.arguments.find(at, &draft.object.values).unzip();
            let is_optional = argument.is_some_and(|argument| !argument.required);
            least_needed.or(is_optional.then(|| Remedy::Drop(at.to_owned())))
        }
    }
}

/// For a complaint that quotes no name, such as "handler and runtime must be set".
pub fn remedies_in_prose(draft: &Draft, complaint: &str) -> Vec<Remedy> {
    if !OF_A_LACK.iter().any(|phrase| complaint.to_lowercase().contains(phrase)) {
        return Vec::new();
    }
    let words = complaint.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let can_be_written =
        |word: &&str| draft.object.arguments.0.contains_key(*word) && !is_zero(&draft.object.values[*word]);
    words.filter(can_be_written).map(|word| Remedy::Demand(word.to_owned())).collect()
}

/// In the order of their names, so that the complaints about each of several alternatives agree.
fn names_in<'a>(draft: &'a Draft, at: &str, complaint: &str) -> Vec<Named<'a>> {
    let text = format!(" {}", complaint.replace(CONFLICTS_WITH, "\""));
    let is_of_a_path = |letter: char| letter.is_ascii_alphanumeric() || "_.[]".contains(letter);
    let mut places = BTreeSet::new();
    for (start, sign) in text.match_indices(['"', '`', '\'', ',', '[', ' ']) {
        let path = text[start + 1..].split(|letter| !is_of_a_path(letter)).next().unwrap_or_default();
        // Without quotes, a word of the language can be the name of an argument by chance.
        if sign == " " && !path.trim_end_matches('.').contains('.') {
            continue;
        }
        let is_name = |step: &&str| step.starts_with(|first: char| first.is_ascii_lowercase());
        let place = path.split(['.', '[', ']']).filter(is_name).collect::<Vec<_>>().join(".");
        // The engine names an argument by itself, and points at its block.
        let within = format!("{at}.{place}");
        let is_within =
            !place.is_empty() && draft.object.arguments.find(&within, &draft.object.values).is_some();
        places.insert(if is_within { within } else { place });
    }
    let named = places.into_iter().filter_map(|place| {
        let (argument, values) = draft.object.arguments.find(&place, &draft.object.values)?;
        let has_value = values.iter().any(|value| !is_zero(value));
        let has_zero = values.iter().any(|value| value.is_number() || value.is_boolean());
        Some(Named { place, argument, has_value: has_value || (has_zero && argument.is_bare), has_zero })
    });
    named.collect()
}

//! Which records external-dns owns, by its TXT registry.
//!
//! An entry is named after its record, with the record's type and a prefix or a suffix that only the
//! controller's flags tell. So each owner's affix is taken to be what explains most of its entries.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use crate::drift::model::addition::Child;

const HERITAGE: &str = "heritage=external-dns";
const OWNER: &str = "external-dns/owner=";
/// What people commonly have stand for `*` in an entry's name.
const WILDCARD_WORDS: [&str; 7] = ["*", "wildcard", "_wildcard", "any", "all", "star", "asterisk"];

/// What stands before and after the first label of a record's name, without the record's type.
type Affix = (String, String);

struct Record<'a> {
    name: &'a str,
    /// In lower case, as in an entry's name.
    record_type: String,
    set_identifier: &'a str,
    is_alias: bool,
    /// Set if the record is an entry of the registry.
    owner: Option<&'a str>,
}

/// The positions of the registry's entries and of the records that they stand for.
pub fn owned(children: &[Child]) -> BTreeSet<usize> {
    let records: Vec<Record<'_>> = children.iter().map(|child| Record::of(&child.values)).collect();
    let mut by_name: HashMap<String, Vec<usize>> = HashMap::new();
    for (position, record) in records.iter().enumerate().filter(|(_, record)| record.owner.is_none()) {
        let names = match record.name.strip_prefix("*.") {
            Some(rest) => WILDCARD_WORDS.iter().map(|word| format!("{word}.{rest}")).collect(),
            None => vec![record.name.to_owned()],
        };
        names.into_iter().for_each(|name| by_name.entry(name).or_default().push(position));
    }

    let mut owned = BTreeSet::new();
    let mut entries = Vec::new();
    let mut votes: HashMap<(&str, Affix), usize> = HashMap::new();
    for (position, entry) in records.iter().enumerate() {
        let Some(owner) = entry.owner else { continue };
        let readings = entry.readings(&records, &by_name);
        for affix in BTreeSet::from_iter(readings.iter().map(|(affix, _)| affix)) {
            *votes.entry((owner, affix.clone())).or_default() += 1;
        }
        owned.insert(position);
        entries.push((owner, readings));
    }

    let rank =
        |owner, affix: &Affix| (votes[&(owner, affix.clone())], Reverse(affix.0.len() + affix.1.len()));
    let mut best_of_owner = HashMap::new();
    for (owner, affix) in votes.keys() {
        let best = best_of_owner.entry(*owner).or_insert_with(|| rank(*owner, affix));
        *best = rank(*owner, affix).max(*best);
    }
    for (owner, readings) in entries {
        let Some(best) = readings.iter().map(|(affix, _)| rank(owner, affix)).max() else { continue };
        // An entry that outlived its record fits others by chance, with an affix that no other entry has.
        if best.0 > 1 || best == best_of_owner[owner] {
            owned.extend(readings.iter().filter(|(affix, _)| rank(owner, affix) == best).map(|(_, at)| *at));
        }
    }
    owned
}

impl<'a> Record<'a> {
    fn of(values: &'a Value) -> Record<'a> {
        let text = |name: &str| values[name].as_str().unwrap_or_default();
        let texts = values["records"].as_array().map_or(&[][..], Vec::as_slice);
        let labels = match texts {
            [only] if text("type") == "TXT" => only.as_str().unwrap_or_default().trim_matches('"'),
            _ => "",
        };
        let owner = labels.split(',').find_map(|label| label.strip_prefix(OWNER)).unwrap_or_default();
        Record {
            name: text("name"),
            record_type: text("type").to_lowercase(),
            set_identifier: text("set_identifier"),
            is_alias: !values["alias"].is_null(),
            owner: labels.split(',').any(|label| label == HERITAGE).then_some(owner),
        }
    }

    /// Each record that this entry could stand for, with the affix that it would then have.
    fn readings(&self, records: &[Record<'_>], by_name: &HashMap<String, Vec<usize>>) -> Vec<(Affix, usize)> {
        let mut readings = Vec::new();
        for (before, name, after) in splits(self.name) {
            for &position in by_name.get(&name).into_iter().flatten() {
                let record = &records[position];
                if record.set_identifier == self.set_identifier {
                    readings.extend(record.affixes(before, after).into_iter().map(|affix| (affix, position)));
                }
            }
        }
        readings
    }

    /// What is left of the text around its name once its type is taken out, in each way that it can be.
    fn affixes(&self, before: &str, after: &str) -> Vec<Affix> {
        let mut affixes = Vec::new();
        // Older releases register an alias as a CNAME.
        for word in [self.record_type.as_str()].into_iter().chain(self.is_alias.then_some("cname")) {
            if let Some(prefix) = before.strip_suffix(&format!("{word}-")) {
                affixes.push((prefix.to_owned(), after.to_owned()));
            }
            affixes.extend(without_word(before, word).map(|prefix| (prefix, after.to_owned())));
            affixes.extend(without_word(after, word).map(|suffix| (before.to_owned(), suffix)));
        }
        // The oldest format names no type.
        if self.is_alias || ["a", "cname"].contains(&self.record_type.as_str()) {
            affixes.push((before.to_owned(), after.to_owned()));
        }
        affixes.retain(|(prefix, suffix)| prefix.is_empty() || suffix.is_empty());
        affixes
    }
}

/// Each way to read an entry's name as a record's, with text before and after its first label.
fn splits(entry: &str) -> Vec<(&str, String, &str)> {
    let mut splits: Vec<_> =
        entry.char_indices().map(|(at, _)| (&entry[..at], entry[at..].to_owned(), "")).collect();
    let label = entry.split('.').next().unwrap_or_default();
    let after_type = label.find('-').map(|dash| dash + 1);
    for start in [0].into_iter().chain(after_type) {
        let ends = label.char_indices().map(|(at, _)| at).chain([label.len()]).filter(|end| *end > start);
        for end in ends {
            for (dot, _) in entry.match_indices('.').filter(|(dot, _)| *dot > end) {
                splits.push((
                    &entry[..start],
                    format!("{}{}", &entry[start..end], &entry[dot..]),
                    &entry[end..dot],
                ));
            }
        }
    }
    splits
}

/// For an affix with `%{record_type}` in it.
fn without_word(text: &str, word: &str) -> Option<String> {
    let is_edge = |beside: Option<char>| beside.is_none_or(|it| !it.is_alphanumeric());
    text.match_indices(word).find_map(|(at, _)| {
        let (before, after) = (&text[..at], &text[at + word.len()..]);
        (is_edge(before.chars().next_back()) && is_edge(after.chars().next()))
            .then(|| format!("{before}%{after}"))
    })
}

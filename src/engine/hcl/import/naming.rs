//! A name for a new resource, from what people call the object.

use serde_json::Value;

use super::references::is_unique_id;
use super::{ImportKey, Object};
use crate::drift::secrets::holds_seal;
use crate::graph::address::{Address, InstanceKey};

const LONGEST_NAME: usize = 60;
/// A module's resources have such names, and the module's own says more.
const EMPTY_NAMES: [&str; 3] = ["this", "main", "default"];
const FALLBACK: &str = "adopted";
/// A word this long of hexadecimal digits, or without small letters, was made by a machine.
const SHORTEST_SERIAL: usize = 12;

/// `parent` are the attributes of the object's parent, if it has one.
pub fn name_for(object: &Object, parent: &Value) -> String {
    let values = &object.values;
    let mut labels =
        vec![values["name"].clone(), values["metadata"][0]["name"].clone(), values["tags"]["Name"].clone()];
    if let ImportKey::Id(id) = &object.key {
        let in_region = format!("@{}", values["region"].as_str().unwrap_or_default());
        let id = id.strip_suffix(&in_region).unwrap_or(id);
        // Only the end of an ARN or a URL is the object's own.
        let most = if id.contains("arn:") || id.contains("://") { 1 } else { usize::MAX };
        // A rule's or a route's ends in a network, whose pieces say nothing.
        let is_network = id.rsplit('_').next().is_some_and(|end| end.parse::<ipnet::IpNet>().is_ok());
        let most = if is_network { 0 } else { most };
        labels.extend(id.rsplit(['/', ':']).take(most).map(Value::from));
    }
    if object.parent.is_some() {
        labels.extend(
            ["port", "from_port", "priority"]
                .iter()
                .filter_map(|name| Some(values[name].as_u64()?.to_string().into())),
        );
    }
    labels.push(values["description"].clone());
    let is_the_parents =
        |label: &Value| parent.as_object().is_some_and(|all| all.values().any(|it| it == label));
    let own = (labels.iter())
        .filter(|label| !holds_seal(label) && !is_the_parents(label))
        .filter_map(Value::as_str)
        .find(|label| !is_serial(label) && !words(label).is_empty());
    let mut all = object.parent.as_ref().map(words_of_address).unwrap_or_default();
    let own = words(own.unwrap_or_default());
    all = if own.starts_with(&all) { own } else { [all, own].concat() };

    let mut name = all.join("_");
    name.truncate(LONGEST_NAME);
    match name.trim_end_matches('_') {
        "" => FALLBACK.to_owned(),
        name if name.starts_with(|first: char| first.is_ascii_digit()) => format!("{FALLBACK}_{name}"),
        name => name.to_owned(),
    }
}

fn words_of_address(address: &Address) -> Vec<String> {
    let is_empty = EMPTY_NAMES.contains(&address.name.as_str()) || address.name.starts_with("this_");
    let module = address.module.0.last().filter(|_| is_empty);
    let mut all = words(module.map_or(&address.name, |step| &step.name));
    for key in module.and_then(|step| step.key.as_ref()).into_iter().chain(&address.key) {
        if let InstanceKey::Name(key) = key {
            all.retain(|word| word != "this");
            all.extend(words(key));
        }
    }
    all
}

/// An ID that says nothing to people.
fn is_serial(label: &str) -> bool {
    let is_long_word =
        label.len() >= SHORTEST_SERIAL && label.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let is_hex = label.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_unique_id(label) || (is_long_word && (is_hex || !label.bytes().any(|byte| byte.is_ascii_lowercase())))
}

/// In lower case: `AmazonS3ReadOnly` has `amazon`, `s3`, `read` and `only`.
fn words(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    let letters: Vec<char> = text.chars().collect();
    for (at, &letter) in letters.iter().enumerate() {
        let follows_small =
            at > 0 && (letters[at - 1].is_ascii_lowercase() || letters[at - 1].is_ascii_digit());
        let leads_small = letters.get(at + 1).is_some_and(char::is_ascii_lowercase);
        if letter.is_ascii_uppercase() && (follows_small || leads_small) {
            spaced.push(' ');
        }
        spaced.push(if letter.is_ascii_alphanumeric() { letter.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

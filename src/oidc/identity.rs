//! What a provider's claims say of a person, and what the log may call them.

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::config::sso::{PERSON_PREFIX, Sso};
use crate::text::shorten;

const LONGEST_NAME: usize = 100;
const SHORT_MARK: usize = 8;

#[derive(Debug)]
pub struct Identity {
    /// A digest of the issuer and the subject, which alone never pass to somebody else.
    pub id: String,
    /// None if the provider sent no such claim.
    pub groups: Option<Vec<String>>,
    /// Only a verified one, in lower case.
    pub email: Option<String>,
    /// Why some groups may be missing.
    pub gap: Option<String>,
    pub(super) name: Name,
}

#[derive(Debug)]
pub(super) enum Name {
    /// The provider vouches for it.
    Vouched(String),
    /// The person may have chosen it.
    Claimed(String),
}

impl Identity {
    /// `sources` are the ID token's claims, and perhaps the userinfo.
    pub(super) fn of(sources: &[&Value], settings: &Sso) -> Identity {
        let first = |name: &str| sources.iter().find_map(|claims| claim(claims, name));
        let text =
            |name: &str| first(name)?.as_str().filter(|text| !text.trim().is_empty()).map(str::to_owned);
        let (subject, email) =
            (text("sub").unwrap_or_default(), sources.iter().copied().find_map(verified_email));
        let name = match settings.name_claim.as_deref().map_or(email.clone(), text) {
            Some(name) => Name::Vouched(name),
            None => Name::Claimed(
                ["preferred_username", "email", "name"].into_iter().find_map(text).unwrap_or(subject.clone()),
            ),
        };
        let is_left_out = |claims: &&Value| {
            !claims["_claim_names"][&settings.groups_claim].is_null() || is_true(&claims["hasgroups"])
        };
        let groups = first(&settings.groups_claim).map(names);
        let overage = "the provider left the groups out because there are too many; have it send only those that are \
                       assigned to driftd, or use application roles";
        Identity {
            id: hex::encode(Sha256::digest(format!("{}\n{subject}", settings.issuer))),
            gap: (groups.is_none() && sources.iter().any(is_left_out)).then(|| overage.to_owned()),
            groups,
            email,
            name,
        }
    }

    /// Whether the userinfo could add nothing.
    pub(super) fn is_complete(&self) -> bool {
        self.groups.is_some() && self.email.is_some() && matches!(self.name, Name::Vouched(_))
    }

    /// For the log, the best first. A name that could pass for somebody else's carries a mark of the identity, and
    /// no name can imitate that mark.
    pub fn names(&self) -> Vec<String> {
        let (Name::Vouched(given) | Name::Claimed(given)) = &self.name;
        let given = given.trim().to_ascii_lowercase();
        let plain =
            |letter: char| if letter.is_alphanumeric() || "@.-_+'".contains(letter) { letter } else { '_' };
        let name: String = given.chars().take(LONGEST_NAME).map(plain).collect();
        let can_stand_alone = matches!(self.name, Name::Vouched(_)) && name == given && name.is_ascii();
        let marks = [String::new(), format!("#{:.SHORT_MARK$}", self.id), format!("#{}", self.id)];
        marks
            .iter()
            .skip(usize::from(!can_stand_alone))
            .map(|mark| format!("{PERSON_PREFIX}{name}{mark}"))
            .collect()
    }

    /// For somebody whom no grant names.
    pub fn why_not_granted(&self, settings: &Sso) -> String {
        let groups = match (&self.gap, self.groups.as_deref()) {
            (Some(gap), _) => gap.clone(),
            (None, None) => format!("the provider sent no claim `{}`", settings.groups_claim),
            (None, Some([])) => "it is in no group".to_owned(),
            (None, Some(groups)) => {
                format!("its groups are {}", shorten(&groups.join(", "), 5 * LONGEST_NAME))
            }
        };
        let email = if self.email.is_some() { "" } else { "; no verified email address came with the login" };
        format!("None applies so far: {groups}{email}")
    }
}

/// By its whole name, which may be a URL, or else by a path with dots.
fn claim<'a>(claims: &'a Value, name: &str) -> Option<&'a Value> {
    let nested = || name.split('.').try_fold(claims, |within, step| within.get(step));
    claims.get(name).or_else(nested).filter(|value| !value.is_null())
}

/// A single one may come as a string, which is never split: a group's name can hold commas and spaces.
fn names(groups: &Value) -> Vec<String> {
    match groups {
        Value::String(only) => vec![only.clone()],
        Value::Array(items) => items.iter().filter_map(Value::as_str).map(str::to_owned).collect(),
        Value::Object(by_name) => by_name.keys().cloned().collect(),
        _ => Vec::new(),
    }
}

/// The address and its proof must come from one source.
fn verified_email(claims: &Value) -> Option<String> {
    let email = claims["email"].as_str().filter(|email| email.contains('@'))?;
    is_true(&claims["email_verified"]).then(|| email.trim().to_ascii_lowercase())
}

fn is_true(value: &Value) -> bool {
    *value == true || *value == "true"
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn identity(token: Value, userinfo: Value, settings: &str) -> Identity {
        Identity::of(&[&token, &userinfo, &json!({ "sub": "42" })], &Sso::example(settings))
    }

    #[test]
    fn groups_are_read_in_the_shapes_that_providers_send() {
        for (token, userinfo, claim, expected) in [
            (
                json!({ "groups": ["a", 1, "/b/c"] }),
                json!({ "groups": ["x"] }),
                "groups",
                Some(&["a", "/b/c"][..]),
            ),
            (json!({ "groups": "a, b" }), json!({}), "groups", Some(&["a, b"])),
            (json!({ "groups": null }), json!({ "groups": ["a"] }), "groups", Some(&["a"])),
            (json!({ "realm_access": { "roles": ["a"] } }), json!({}), "realm_access.roles", Some(&["a"])),
            (
                json!({ "https://example.com/g": { "a": {} } }),
                json!({}),
                "https://example.com/g",
                Some(&["a"]),
            ),
            (json!({ "hd": "example.com" }), json!({}), "hd", Some(&["example.com"])),
            (json!({ "roles": ["a"] }), json!({}), "groups", None),
        ] {
            let groups = identity(token, userinfo, &format!("groups_claim = '{claim}'")).groups;
            assert_eq!(json!(groups), json!(expected));
        }
    }

    #[test]
    fn a_refusal_says_what_the_provider_sent() {
        for (token, words) in [
            (json!({ "_claim_names": { "groups": "src1" } }), "too many"),
            (json!({ "hasgroups": true }), "too many"),
            (json!({ "email": "a@example.com" }), "no claim `groups`; no verified email"),
            (json!({ "groups": ["a", "b"] }), "its groups are a, b"),
        ] {
            let why = identity(token, json!({}), "").why_not_granted(&Sso::example(""));
            assert!(why.contains(words), "{why}");
        }
    }

    #[test]
    fn only_a_name_that_the_provider_vouches_for_goes_without_a_mark() {
        let email = |address: &str, verified: Value| json!({ "email": address, "email_verified": verified });
        let (dana, none) = ("dana@example.com", json!({}));
        for (token, userinfo, settings, name, is_verified) in [
            (email("Dana@Example.com", json!(true)), &none, "", "dana@example.com", true),
            (json!({ "email": dana }), &email(dana, json!("true")), "", "dana@example.com", true),
            (
                json!({ "email": dana }),
                &json!({ "email_verified": true }),
                "",
                "dana@example.com#MARK",
                false,
            ),
            (email(dana, json!(false)), &none, "", "dana@example.com#MARK", false),
            (json!({ "preferred_username": dana }), &none, "", "dana@example.com#MARK", false),
            (json!({ "upn": dana }), &none, "name_claim = 'upn'", "dana@example.com", false),
            (email("d\u{430}na@example.com", json!(true)), &none, "", "d\u{430}na@example.com#MARK", true),
            (
                json!({ "upn": "a#1234abcd\n\u{202e}`" }),
                &none,
                "name_claim = 'upn'",
                "a_1234abcd___#MARK",
                false,
            ),
            (json!({ "name": " " }), &none, "name_claim = 'upn'", "42#MARK", false),
        ] {
            let identity = identity(token, userinfo.clone(), settings);
            assert_eq!(
                identity.names()[0],
                format!("sso:{}", name.replace("MARK", &identity.id[..SHORT_MARK]))
            );
            assert_eq!(identity.email.is_some(), is_verified, "{name}");
        }
    }
}

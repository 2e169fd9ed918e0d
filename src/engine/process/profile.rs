//! Making the AWS profile that a stack names the identity that is used.
//!
//! The AWS SDKs take keys or a web identity from the environment before they look at `AWS_PROFILE`. So a
//! layer of variables that names an identity takes away whatever would outrank it in the layers below.

use std::ffi::OsStr;

use super::environment::Environment;

const PROFILE: [&str; 2] = ["AWS_PROFILE", "AWS_DEFAULT_PROFILE"];
const KEY_ID: [&str; 2] = ["AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY"];
const REST_OF_KEYS: [&str; 4] =
    ["AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY", "AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN"];
const TOKEN: [&str; 2] = ["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_WEB_IDENTITY_TOKEN"];
const REST_OF_WEB_IDENTITY: [&str; 2] = ["AWS_ROLE_ARN", "AWS_ROLE_SESSION_NAME"];

/// Who a layer of variables says to be.
#[derive(Debug, PartialEq)]
pub enum Identity {
    Profile(String),
    /// Keys or a web identity.
    Credentials,
    /// A profile, and this variable, which would win over it.
    Both(&'static str),
}

impl Identity {
    pub fn named_by(layer: &Environment) -> Option<Identity> {
        let credentials = first_set(layer, &KEY_ID).or_else(|| first_set(layer, &TOKEN));
        match (first_set(layer, &PROFILE), credentials) {
            (Some((_, profile)), None) => Some(Identity::Profile(profile.to_string_lossy().into_owned())),
            (Some(_), Some((variable, _))) => Some(Identity::Both(variable)),
            (None, Some(_)) => Some(Identity::Credentials),
            (None, None) => None,
        }
    }
}

/// Lays `layer` over `environment`. An empty value removes the variable.
pub fn lay_over(environment: &mut Environment, layer: &Environment) {
    if matches!(Identity::named_by(layer), Some(Identity::Profile(_))) {
        let outranking = [&PROFILE[..], &KEY_ID, &REST_OF_KEYS, &TOKEN, &REST_OF_WEB_IDENTITY].concat();
        environment.retain(|name, _| !outranking.iter().any(|other| name == other));
    }
    for (name, value) in layer {
        if value.is_empty() {
            environment.remove(name);
        } else {
            environment.insert(name.clone(), value.clone());
        }
    }
}

fn first_set<'a>(layer: &'a Environment, names: &[&'static str]) -> Option<(&'static str, &'a OsStr)> {
    names.iter().find_map(|name| {
        layer.get(OsStr::new(name)).filter(|value| !value.is_empty()).map(|value| (*name, value.as_os_str()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const POD: &str = "AWS_ACCESS_KEY_ID=pod AWS_REGION=eu AWS_ROLE_ARN=pod AWS_SESSION_TOKEN=pod \
                       AWS_WEB_IDENTITY_TOKEN_FILE=pod";

    fn variables(text: &str) -> Environment {
        let pairs = text.split_whitespace().filter_map(|pair| pair.split_once('='));
        pairs.map(|(name, value)| (name.into(), value.into())).collect()
    }

    #[test]
    fn a_profile_displaces_the_identity_below_it_and_nothing_else_does() {
        let cases = [
            (POD, "AWS_PROFILE=reader", "AWS_PROFILE=reader AWS_REGION=eu"),
            (
                "AWS_PROFILE=pod AWS_ACCESS_KEY=pod",
                "AWS_DEFAULT_PROFILE=reader",
                "AWS_DEFAULT_PROFILE=reader",
            ),
            (POD, "AWS_PROFILE=reader AWS_ACCESS_KEY_ID=", "AWS_PROFILE=reader AWS_REGION=eu"),
            (POD, "AWS_PROFILE=", POD),
            ("AWS_PROFILE=reader", "AWS_ACCESS_KEY_ID=own", "AWS_PROFILE=reader AWS_ACCESS_KEY_ID=own"),
        ];
        for (below, layer, expected) in cases {
            let mut environment = variables(below);
            lay_over(&mut environment, &variables(layer));
            assert_eq!(environment, variables(expected), "{layer}");
        }
    }
}

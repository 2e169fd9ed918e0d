//! An object's identity as a finding shows it: with its ARN and a link, and without any secret.

use serde_json::Value;

use super::Cloud;
use crate::drift::model::finding::MASK;
use crate::drift::model::path::AttributePath;
use crate::drift::rules::CloudRule;
use crate::drift::secrets::{holds_seal, shown};
use crate::drift::view::ResourceView;
use crate::graph::address::Address;
use crate::graph::state::{Instance, State};

/// Every channel has room for a link of this length.
const LONGEST_URL: usize = 700;
/// How many other resources are asked for the partition of one that does not tell its own.
const MOST_WITNESSES: usize = 20;

/// Whether a text can stand in a link as it is, in a terminal, Markdown, HTML and Slack alike.
pub fn is_plain_url(text: &str) -> bool {
    text.chars().all(|it| it.is_ascii_alphanumeric() || "-_.~/:?#&=;%$@+,!".contains(it))
}

impl Cloud {
    /// For the finding on the resource that `state` has at `address`.
    pub fn shown(
        &self,
        address: &Address,
        state: &State,
        rule: Option<&CloudRule>,
        view: &ResourceView<'_>,
    ) -> Cloud {
        let id = self.id.as_deref().and_then(|id| shown(&id.into()).as_str().map(str::to_owned));
        let mut cloud = Cloud { id, ..self.clone() };
        let (Some(rule), Some(instance)) = (rule, state.instances.get(address)) else { return cloud };
        let public = |name: &str, value: &Value| {
            let text = value.as_str().filter(|text| !text.is_empty() && *text != MASK)?;
            let is_secret = holds_seal(value) || view.seal(&AttributePath::of(name), value) != *value;
            (!is_secret).then(|| text.to_owned())
        };

        let sources = rule.attributes.iter().map(|reading| &reading.from);
        let hidden = sources.filter(|name| view.hides(&AttributePath::of(name)));
        let hidden = rule
            .read_attributes(&hidden.map(|name| (name.clone(), instance.attributes[name].clone())).collect());
        for (name, part, secret) in
            [("account", &mut cloud.account, hidden.account), ("region", &mut cloud.region, hidden.region)]
        {
            if part.as_deref().is_some_and(|text| *part == secret || public(name, &text.into()).is_none()) {
                *part = Some(MASK.to_owned());
            }
        }

        let value_of = |name: &str| match name {
            "account" => cloud.account.clone().filter(|text| text != MASK),
            "region" => cloud.region.clone().filter(|text| text != MASK),
            _ => public(name, &instance.attributes[name]),
        };
        let url = console(rule, self, instance, state).and_then(|console| {
            let paths = rule.links.iter().filter_map(|link| link.path(&address.resource_type, &value_of));
            paths.map(|path| format!("{console}{path}")).find(|url| url.len() <= LONGEST_URL)
        });
        let arn = value_of("arn");
        let region = cloud.region.clone().or_else(|| rule.locations.iter().find_map(|name| value_of(name)));
        Cloud { region, arn, url, ..cloud }
    }

    /// The link, if it is safe to show as one. A finding may have been read from another daemon.
    pub fn link(&self) -> Option<&str> {
        let is_safe =
            |url: &&str| url.starts_with("https://") && url.len() <= LONGEST_URL && is_plain_url(url);
        self.url.as_deref().filter(is_safe)
    }

    /// Whether more is known than an ID, which on many providers repeats a name or a value.
    pub fn is_placed(&self) -> bool {
        self.account.is_some() || self.region.is_some() || self.url.is_some()
    }
}

/// An object that does not tell its partition is in that of the others of its provider configuration.
fn console<'a>(rule: &'a CloudRule, cloud: &Cloud, instance: &Instance, state: &State) -> Option<&'a str> {
    let sources = || rule.partitions.iter().flat_map(|partition| partition.from.iter());
    let fellows = state.instances.values().filter(|other| other.provider == instance.provider);
    let witnesses = (fellows.map(|other| &other.attributes))
        .filter(|attributes| sources().any(|name| attributes[name].as_str().is_some_and(|it| !it.is_empty())))
        .take(MOST_WITNESSES);
    let region = serde_json::json!({ "region": cloud.region });
    for attributes in [&instance.attributes, &region].into_iter().chain(witnesses) {
        if let Some(partition) = rule.partitions.iter().find(|partition| partition.holds(attributes)) {
            return partition.console.as_deref();
        }
    }
    rule.console.as_deref()
}

#[cfg(test)]
mod tests;

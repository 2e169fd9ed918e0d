//! Strings with `${…}` in them.

use serde_json::Value;

use super::{Follower, Ways, joined};
use crate::engine::hcl::adopt::Obstacle;
use crate::engine::hcl::adopt::change::Change;
use crate::engine::hcl::adopt::layout;
use crate::engine::hcl::adopt::program::Scope;
use crate::engine::hcl::adopt::program::tree::{Part, Place};
use crate::engine::hcl::tokens::Kind;

impl Follower {
    /// Changes the one value that explains the new text, or else the text around the values.
    pub(super) fn template(&mut self, place: &Place, parts: &[Part], scope: &Scope, change: &Change) -> Ways {
        let (Some(Value::String(wanted)), Some(texts)) =
            (change.whole(), texts_of(parts, scope, &change.deployed))
        else {
            return match change.whole() {
                Some(value) if !value.is_string() => {
                    self.write_value(place, Some(value.clone()), layout::replace)
                }
                _ => self.refuse(place, Obstacle::Template),
            };
        };
        let mut in_values = Vec::new();
        for (at, part) in parts.iter().enumerate() {
            let middle = wanted
                .strip_prefix(&texts[..at].concat())
                .and_then(|it| it.strip_suffix(&texts[at + 1..].concat()));
            // Text that was only added beside a value is no change of that value.
            let is_extended = |middle: &&str| middle.contains(&texts[at]) && middle.parse::<f64>().is_err();
            if let (Part::Value(value, _), Some(middle)) = (part, middle.filter(|it| !is_extended(it))) {
                in_values.extend(self.expression(value, scope, &Change::set(middle.into())));
            }
        }
        if place.node().kind() != Some(Kind::Quoted)
            || (place.node().is_json() && parts.iter().any(has_quotes))
        {
            return joined(in_values, self.refuse(place, Obstacle::Template));
        }
        joined(
            in_values,
            self.write(place, |node| {
                let style = layout::style_at(node);
                let unquoted = |text: &str| {
                    let quoted = style.string(text);
                    quoted[1..quoted.len() - 1].to_owned()
                };
                let (mut template, mut rest) = (String::new(), wanted.as_str());
                for (part, text) in parts.iter().zip(&texts).filter(|(_, text)| !text.is_empty()) {
                    let around = rest.split_once(text.as_str()).filter(|(before, _)| !before.ends_with('$'));
                    if let (Part::Value(_, written), Some((before, after))) = (part, around) {
                        template += &(unquoted(before) + written);
                        rest = after;
                    }
                }
                vec![(node.span(), format!("\"{template}{}\"", unquoted(rest)))]
            }),
        )
    }
}

/// JSON would need them escaped.
fn has_quotes(part: &Part) -> bool {
    matches!(part, Part::Value(_, written) if written.contains(['"', '\\', '\n']))
}

/// The text of each part. What only the engine knows is read from what was deployed.
fn texts_of(parts: &[Part], scope: &Scope, deployed: &Value) -> Option<Vec<String>> {
    let known = |part: &Part| match part {
        Part::Text(text) => Some(text.clone()),
        Part::Value(value, _) => scope.text(value).ok(),
    };
    let mut texts: Vec<String> = Vec::new();
    for (at, part) in parts.iter().enumerate() {
        let from_deployed = || {
            let rest = deployed.as_str()?.strip_prefix(&texts.concat())?;
            let end = match &parts[at + 1..] {
                [] => rest.len(),
                [last] => rest.rfind(&known(last)?)?,
                [next, ..] => rest.find(&known(next)?)?,
            };
            Some(rest[..end].to_owned())
        };
        texts.push(known(part).or_else(from_deployed)?);
    }
    Some(texts)
}

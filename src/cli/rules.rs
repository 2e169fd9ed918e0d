//! `driftd rules`.

use console::style;
use serde_json::json;

use super::setup::Setup;
use crate::drift::lens::Knowledge;
use crate::drift::path::AttributePath;
use crate::drift::rating::rate_path;
use crate::drift::rules::Rating;
use crate::drift::secrets::DigestKey;
use crate::drift::values::KeyPaths;
use crate::graph::address::Address;

/// List the rules, or explain which one wins for an address and a path
#[derive(clap::Args)]
pub struct Rules {
    /// A resource, such as aws_instance.web
    address: Option<Address>,
    /// An attribute's path, such as tags.Owner [default: the resource's deletion]
    path: Option<AttributePath>,
}

impl Rules {
    pub fn run(self, setup: &Setup) -> anyhow::Result<u8> {
        let rules = setup.config()?.rules;
        let Some(address) = self.address else {
            let entries = rules.entries();
            return setup
                .print(&json!({ "rules": entries }), || {
                    let lines = entries.iter().map(|entry| {
                        let title = [Some(&entry.source), entry.name.as_ref()]
                            .into_iter()
                            .flatten()
                            .cloned()
                            .collect::<Vec<_>>()
                            .join(": ");
                        let parts = [
                            ("resource ", entry.resource.join(", ")),
                            ("attribute", entry.attribute.join(", ")),
                            ("because  ", entry.reason.clone().unwrap_or_default()),
                        ];
                        let parts = parts
                            .iter()
                            .filter(|(_, text)| !text.is_empty())
                            .map(|(label, text)| format!("    {} {text}\n", style(label).dim()));
                        format!(
                            "[[{}]] {}  {}\n{}",
                            entry.table,
                            style(&entry.effect).bold(),
                            style(title).dim(),
                            parts.collect::<String>()
                        )
                    });
                    lines.collect()
                })
                .map(|()| 0);
        };

        let key = DigestKey::new("");
        let knowledge = Knowledge::new(&rules, &key);
        let lens = knowledge.lens(&address, &KeyPaths::default(), &[]);
        let (winner, all) = match &self.path {
            Some(path) => (rate_path(&lens, path), lens.rules.ratings(path)),
            None => (lens.rules.rate_deletion(), lens.rules.deletion_ratings()),
        };
        let overruled: Vec<&Rating> = all.iter().filter(|rating| rating.rule != winner.rule).collect();
        let notes = self.path.iter().flat_map(|path| {
            [
                lens.rules.noise(path).map(|noise| format!("it can be noise: {}", noise.reason)),
                lens.hides(path).then(|| "its values are masked".to_owned()),
                lens.rules
                    .is_echo(path.attribute())
                    .then(|| "what a managed sibling puts there is not drift".to_owned()),
            ]
        });
        let notes: Vec<String> = notes.flatten().collect();
        let level =
            |rating: &Rating| rating.severity.map_or("ignore".to_owned(), |severity| severity.to_string());
        let entry = |rating: &Rating| json!({ "severity": level(rating), "rule": rating.rule, "reason": rating.reason });
        let explanation = json!({
            "address": address, "path": self.path, "winner": entry(&winner),
            "overruled": overruled.iter().map(|rating| entry(rating)).collect::<Vec<_>>(), "notes": notes,
        });
        setup.print(&explanation, || {
            let subject = self.path.as_ref().map_or("its deletion".to_owned(), ToString::to_string);
            let mut text =
                format!("{address}, {subject}: {}\n  by {}\n", style(level(&winner)).bold(), winner.rule);
            text.extend(winner.reason.iter().map(|reason| format!("  because {reason}\n")));
            text.extend(
                overruled.iter().map(|rating| format!("  over {} ({})\n", rating.rule, level(rating))),
            );
            text + &notes.iter().map(|note| format!("  {note}\n")).collect::<String>()
        })?;
        Ok(0)
    }
}

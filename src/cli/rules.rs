//! `driftd rules`.

use console::style;
use serde::Serialize;
use serde_json::json;

use super::cases::Test;
use super::setup::Setup;
use crate::drift::model::path::AttributePath;
use crate::drift::model::values::KeyPaths;
use crate::drift::rules::rating::rate_path;
use crate::drift::rules::{self, Entry, PackEntry, Rating};
use crate::drift::secrets::DigestKey;
use crate::drift::view::Knowledge;
use crate::graph::address::Address;

/// List the rules, explain which one wins for an address and a path, or test them
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  driftd rules --config driftd.toml         # the built-in rules, and yours
  driftd rules aws_instance.web tags.Owner  # how a change there is rated
  driftd rules test cases.toml              # whether recorded cases come out right")]
pub struct Rules {
    #[command(subcommand)]
    action: Option<Action>,
    /// A resource, such as aws_instance.web
    address: Option<Address>,
    /// An attribute's path, such as tags.Owner [default: the resource's deletion]
    path: Option<AttributePath>,
}

#[derive(clap::Subcommand)]
enum Action {
    Test(Test),
}

#[derive(Serialize)]
struct Explanation {
    address: Address,
    path: Option<AttributePath>,
    winner: Ruling,
    overruled: Vec<Ruling>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct Ruling {
    /// Or `ignore`.
    severity: String,
    rule: String,
    reason: Option<String>,
}

impl Rules {
    pub fn run(self, setup: &Setup) -> anyhow::Result<u8> {
        if let Some(Action::Test(test)) = self.action {
            anyhow::ensure!(self.address.is_none(), "`rules test` takes files, and no address");
            return test.run(setup);
        }
        let rules = setup.config()?.rules;
        if let Some(address) = self.address {
            let explanation = Explanation::of(&rules, setup.options.stack.as_deref(), address, self.path);
            setup.print(&explanation, || explanation.text())?;
        } else {
            let (packs, entries) = (rules.packs(), rules.entries());
            let text = || packs.iter().map(describe_pack).chain(entries.iter().map(describe)).collect();
            setup.print(&json!({ "packs": packs, "rules": entries }), text)?;
        }
        Ok(0)
    }
}

impl Explanation {
    fn of(
        rules: &rules::Rules,
        stack: Option<&str>,
        address: Address,
        path: Option<AttributePath>,
    ) -> Explanation {
        let key = DigestKey::new("");
        let knowledge = Knowledge::new(rules, &key).in_stack(stack);
        let view = knowledge.view(&address, &KeyPaths::default(), &[]);
        let (winner, all) = match &path {
            Some(path) => (rate_path(&view, path), view.rules.ratings(path)),
            None => (view.rules.rate_deletion(), view.rules.deletion_ratings()),
        };
        let overruled =
            all.into_iter().filter(|rating| rating.rule != winner.rule).map(Ruling::from).collect();
        let notes = path.iter().flat_map(|path| {
            [
                view.rules.noise(path).map(|noise| format!("it can be noise: {}", noise.reason)),
                view.hides(path).then(|| "its values are masked".to_owned()),
                view.rules
                    .is_echo(path.attribute())
                    .then(|| "what a managed sibling puts there is not drift".to_owned()),
            ]
        });
        let conditions = path.iter().flat_map(|path| view.rules.conditions(path));
        let notes = conditions.chain(notes.flatten()).collect();
        Explanation { address: address.clone(), path, winner: winner.into(), overruled, notes }
    }

    fn text(&self) -> String {
        let Explanation { address, path, winner, overruled, notes } = self;
        let subject = path.as_ref().map_or("its deletion".to_owned(), ToString::to_string);
        let mut text =
            format!("{address}, {subject}: {}\n  by {}\n", style(&winner.severity).bold(), winner.rule);
        text.extend(winner.reason.iter().map(|reason| format!("  because {reason}\n")));
        text.extend(overruled.iter().map(|ruling| format!("  over {} ({})\n", ruling.rule, ruling.severity)));
        text.extend(notes.iter().map(|note| format!("  {note}\n")));
        text
    }
}

impl From<Rating> for Ruling {
    fn from(rating: Rating) -> Ruling {
        let severity = rating.severity.map_or("ignore".to_owned(), |severity| severity.to_string());
        Ruling { severity, rule: rating.rule, reason: rating.reason }
    }
}

fn describe_pack(PackEntry { source, pack, disabled }: &PackEntry) -> String {
    let title = format!("{} {}", pack.provider, pack.versions.join(", "));
    let about = if *disabled { "Turned off by disabled_packs." } else { &pack.checked };
    format!("[pack] {}  {}\n    {about}\n", style(title).bold(), style(source).dim())
}

fn describe(entry: &Entry) -> String {
    let title = match &entry.name {
        Some(name) => format!("{}: {name}", entry.source),
        None => entry.source.clone(),
    };
    let parts = [
        ("resource ", entry.resource.join(", ")),
        ("attribute", entry.attribute.join(", ")),
        ("because  ", entry.reason.clone().unwrap_or_default()),
    ];
    let given = parts.iter().filter(|(_, text)| !text.is_empty());
    let lines: String = given.map(|(label, text)| format!("    {} {text}\n", style(label).dim())).collect();
    format!("[[{}]] {}  {}\n{lines}", entry.table, style(&entry.effect).bold(), style(title).dim())
}

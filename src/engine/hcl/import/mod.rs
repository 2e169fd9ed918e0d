//! Writes an `import` block and a resource for an object that no code manages.
//!
//! A schema tells neither a default nor a conflict. So a draft starts with little, and the engine's errors and
//! plans say what to add or drop. It is given sealed values only, and so has no secret that it could write.

mod body;
mod differences;
mod errors;
mod naming;
mod references;
mod root;
mod schema;
mod text;

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use self::body::Writer;
use self::differences::{Comparison, Reading};
pub use self::errors::Complaint;
use self::errors::{Remedy, remedies_in_prose, remedy};
use self::references::References;
pub use self::root::{NotImportable, RootCode};
pub use self::schema::Arguments;
use self::text::{Content, Entry, Expression, Line, lines_of, quoted};
use crate::drift::plan::Diff;
use crate::graph::address::Address;

/// An object as its provider imports it.
pub struct Object {
    pub resource_type: String,
    pub key: ImportKey,
    /// The provider configuration, as a state names it.
    pub provider: String,
    pub arguments: Arguments,
    /// With each secret sealed.
    pub values: Value,
    /// Attributes that repeat another with the provider's defaults, as `tags_all` does.
    pub mirrors: Vec<String>,
    /// Attributes that repeat what separate resources manage.
    pub left_to_others: BTreeSet<String>,
    /// It is in another region than its provider's, which no plan shows.
    pub is_elsewhere: bool,
    /// The managed object that it was added to.
    pub parent: Option<Address>,
}

#[derive(Clone, PartialEq)]
pub enum ImportKey {
    Id(String),
    Identity(Map<String, Value>),
}

/// One object's blocks, as far as they are known.
pub struct Draft {
    pub address: Address,
    object: Object,
    /// The value of `provider`, unless it is the default.
    provider: Option<String>,
    references: References,
    choices: Choices,
}

/// What the engine has shown of each place, such as `ingress.from_port`.
#[derive(Default)]
struct Choices {
    /// A plan would lose its value.
    needed: BTreeSet<String>,
    /// The provider refuses a resource without it.
    demanded: BTreeSet<String>,
    /// Its default is not `false`, 0 or empty, so those are written too.
    with_zeros: BTreeSet<String>,
    /// It comes out differently as a reference or through `jsonencode`.
    verbatim: BTreeSet<String>,
    /// The provider refuses it.
    dropped: BTreeSet<String>,
    /// No value in the code would leave it as it is.
    ignored: BTreeSet<String>,
}

impl Draft {
    fn new(address: Address, object: Object, provider: Option<String>, references: References) -> Draft {
        let needed = BTreeSet::from_iter(object.is_elsewhere.then(|| "region".to_owned()));
        Draft { address, object, provider, references, choices: Choices { needed, ..Choices::default() } }
    }

    pub fn text(&self) -> String {
        self.lines().0.iter().map(|line| format!("{}\n", line.text)).collect()
    }

    /// Takes in the errors that the engine gave for [`Draft::text`]. False if that stays as it is.
    pub fn heed(&mut self, complaints: &[Complaint]) -> bool {
        let (lines, written) = self.lines();
        let remedies: Vec<Remedy> = (complaints.iter())
            .flat_map(|complaint| {
                let line = complaint.line.and_then(|line| lines.get(line));
                let quoted = remedy(self, &written, line.map_or("", |line| &line.place), &complaint.text);
                quoted.map_or_else(|| remedies_in_prose(self, &complaint.text), |remedy| vec![remedy])
            })
            .collect();
        for remedy in remedies {
            match remedy {
                Remedy::Demand(place) => {
                    self.choices.need(&place);
                    self.choices.demanded.insert(place);
                }
                Remedy::Drop(place) => _ = self.choices.dropped.insert(place),
            }
        }
        self.lines().0 != lines
    }

    /// Takes in what a plan of [`Draft::text`] would do to the object. False if the text stays as it is.
    pub fn approach(&mut self, diff: &Diff) -> bool {
        let (earlier, mut referring) = (self.text(), self.lines().1);
        referring
            .retain(|place| self.references.keys().any(|(name, _)| place.rsplit('.').next() == Some(name)));
        let referring = &referring;
        [Reading::Losses, Reading::Gains, Reading::UnreadZeros, Reading::Everything].into_iter().any(
            |reading| {
                let Object { arguments, mirrors, .. } = &self.object;
                let mut comparison =
                    Comparison { choices: &mut self.choices, reading, diff, mirrors, referring };
                comparison.compare(arguments, "", &[&diff.before], &[&diff.after]);
                self.text() != earlier
            },
        )
    }

    /// So that it can be planned without any other resource. False if the text stays as it is.
    pub fn drop_references(&mut self) -> bool {
        let earlier = self.text();
        self.references.clear();
        self.text() != earlier
    }

    /// With the places that they write.
    fn lines(&self) -> (Vec<Line>, BTreeSet<String>) {
        let key = match &self.object.key {
            ImportKey::Id(id) => Entry::source("id", quoted(id)),
            ImportKey::Identity(identity) => {
                Entry::plain("identity", Content::Value(Expression::literal(&identity.clone().into())))
            }
        };
        let import = vec![Entry::source("to", self.address.to_string()), key];
        let mut body = Vec::new();
        if let Some(provider) = &self.provider {
            body.extend([Entry::source("provider", provider.clone()), Entry::plain("", Content::Gap)]);
        }
        let mut writer = Writer::of(self);
        body.extend(writer.body());
        let header =
            format!("resource {} {}", quoted(&self.address.resource_type), quoted(&self.address.name));
        let blocks =
            [Entry::plain("import", Content::Block(import)), Entry::plain(&header, Content::Block(body))];
        (lines_of(&blocks), writer.written)
    }
}

impl Choices {
    /// Also the blocks that it lies in.
    fn need(&mut self, place: &str) {
        let outer = place.match_indices('.').map(|(end, _)| &place[..end]);
        self.needed.extend(outer.chain([place]).map(str::to_owned));
    }
}

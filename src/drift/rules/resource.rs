//! The questions that the rules answer about one resource.

use std::borrow::Cow;

use serde_json::Value;

use super::format::{EchoRule, FunctionalRule, Level, List, RecomputedRule, Rule, SetRule};
use super::pattern::{AttributePattern, Specificity};
use super::scope::{Applied, Layer};
use super::secret::{KeyForms, Secret};
use super::{Comparison, Mirror, Movement, Noise, Rating, Siblings};
use crate::drift::compare::Delta;
use crate::drift::model::finding::Severity;
use crate::drift::model::path::{AttributePath, Step};
use crate::drift::model::values::is_empty;
use crate::text::Memo;

/// The entries that apply to one resource, each kind in the order written.
#[derive(Debug, Default)]
pub struct ResourceRules<'a> {
    pub(super) rules: Vec<Applied<'a, Rule>>,
    /// Those that hold only for some authors, which are not among `rules`.
    pub(super) by_author: Vec<Applied<'a, Rule>>,
    pub(super) noise: Vec<Applied<'a, Noise>>,
    pub(super) secrets: Vec<Applied<'a, Secret>>,
    /// Only the winner for each mirror attribute.
    pub(super) mirrors: Vec<&'a Mirror>,
    pub(super) recomputed: Vec<Applied<'a, RecomputedRule>>,
    pub(super) sets: Vec<Applied<'a, SetRule>>,
    pub(super) functional: Vec<Applied<'a, FunctionalRule>>,
    pub(super) echoes: Vec<&'a EchoRule>,
    /// Every element of a set has the same paths.
    pub(super) covering: Memo<AttributePath, Vec<Covering>>,
}

/// The position of a rule that covers a path, and that of its most exact pattern which does.
pub(super) type Covering = (usize, Option<usize>);

/// A rule that covers a path, and by which of its patterns.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    rule: &'a Applied<'a, Rule>,
    attribute: Option<&'a AttributePattern>,
    /// Its tests failed, so it gives its `otherwise`.
    has_failed: bool,
}

impl ResourceRules<'_> {
    /// The worst that any change at this path can be, or `None` where that is left to the default. A rule
    /// about `tags.Owner` rates `tags_all.Owner` too.
    pub fn rate(&self, path: &AttributePath) -> Option<Rating> {
        self.rate_movement(path, None)
    }

    /// `None` where no rule holds. Without a movement that can be read, it assumes the worst.
    pub fn rate_movement(&self, path: &AttributePath, movement: Option<Movement<'_>>) -> Option<Rating> {
        let movement = movement.filter(|movement| movement.is_readable());
        let candidates = self.candidates(path, movement);
        let winner = winner(&candidates, movement)?;
        // A rule that only says "high" leaves it to the others to tell which changes expose.
        let said = match (movement, winner.level()) {
            (None, _) if winner.rule.entry.has_tests() => None,
            (Some(_), Level::High) => candidates.iter().find_map(Candidate::exposes),
            _ => winner.exposes(),
        };
        let is_proved = movement.is_some() || !winner.rule.entry.has_tests();
        let rating = winner.rating();
        Some(Rating { exposes: said == Some(true), names_path: rating.names_path && is_proved, ..rating })
    }

    /// Every rule that covers the path whatever its values, best first.
    pub fn ratings(&self, path: &AttributePath) -> Vec<Rating> {
        let candidates = self.candidates(path, None);
        candidates.iter().filter(|candidate| !candidate.is_conditional()).map(Candidate::rating).collect()
    }

    /// How the values decide the rating at this path, in words, best first.
    pub fn conditions(&self, path: &AttributePath) -> Vec<String> {
        let mut lines = Vec::new();
        for candidate in self.candidates(path, None) {
            let (level, rule) = (candidate.level().word(), candidate.rating().rule);
            let is_about_any_path = candidate.attribute.is_some_and(|pattern| pattern.to_string() == "**");
            match candidate.rule.entry.condition().filter(|_| !candidate.has_failed) {
                Some(_) if is_about_any_path && candidate.is_guess() => {}
                Some(condition) => lines.push(format!("{level} if {condition}, by {rule}")),
                None if lines.is_empty() => break,
                None => return [lines, vec![format!("otherwise {level}, by {rule}")]].concat(),
            }
        }
        lines
    }

    /// Whether the rule that wins for this movement is one of the user's.
    pub fn is_rated_by_user(&self, path: &AttributePath, movement: Option<Movement<'_>>) -> bool {
        self.users_winner(path, movement).is_some()
    }

    /// Whether the user's rule that wins for this movement spells out all of the path, down to the key.
    pub fn is_named_by_user(&self, path: &AttributePath, movement: Option<Movement<'_>>) -> bool {
        let named = self.users_winner(path, movement).and_then(|winner| winner.attribute);
        named.is_some_and(|pattern| pattern.ends_like(path))
    }

    fn users_winner(&self, path: &AttributePath, movement: Option<Movement<'_>>) -> Option<Candidate<'_>> {
        if !self.has_users_rule() {
            return None;
        }
        let movement = movement.filter(|movement| movement.is_readable());
        winner(&self.candidates(path, movement), movement).filter(|won| won.rule.origin.layer == Layer::User)
    }

    pub fn has_users_rule(&self) -> bool {
        self.rules.iter().any(|rule| rule.origin.layer == Layer::User)
    }

    /// False if no difference at all can be rated as ignored.
    pub fn may_ignore(&self) -> bool {
        let mut all = self.rules.iter().chain(&self.by_author).map(|rule| rule.entry);
        all.any(|rule| rule.severity == Level::Ignore || rule.otherwise == Some(Level::Ignore))
    }

    /// Whether every change at this path is ignored.
    pub fn ignores(&self, path: &AttributePath) -> bool {
        self.rules.iter().any(|rule| rule.entry.severity == Level::Ignore)
            && self.rate(path).is_some_and(|rating| rating.severity.is_none())
    }

    /// The rating of a tag or label whose key something commonly acts on.
    pub fn rate_key(&self, key: &str) -> Option<Rating> {
        let names_it =
            |rule: &&Applied<'_, FunctionalRule>| rule.entry.key.iter().any(|pattern| pattern.is_match(key));
        self.functional.iter().rfind(names_it).map(|rule| Rating {
            severity: Some(Severity::Medium),
            rule: format!("functional tags or labels ({})", rule.origin.source),
            reason: Some(rule.entry.reason.clone()),
            ..Rating::default()
        })
    }

    /// Without the rules that are for other stacks.
    pub fn in_stack(mut self, stack: Option<&str>) -> Self {
        self.rules.retain(|rule| rule.entry.holds_in(stack));
        self.by_author.retain(|rule| rule.entry.holds_in(stack));
        self.covering = Memo::default();
        self
    }

    /// By a rule that names the very element that came or went. No other rule is as exact.
    pub fn rate_element(&self, delta: &Delta) -> Option<Rating> {
        let movement = Movement::new(&delta.before, &delta.after);
        let naming =
            self.rules.iter().filter(|rule| rule.entry.names_element(delta) && rule.entry.passes(movement));
        let candidates = naming.filter_map(|rule| {
            let attribute = most_exact(rule.entry.attribute.as_ref()?, &[delta.place()])?;
            Some(Candidate { rule, attribute: Some(attribute), has_failed: false })
        });
        best_first(candidates).first().map(Candidate::rating)
    }

    pub fn rate_deletion(&self) -> Rating {
        self.deletion_ratings().into_iter().next().unwrap_or_else(default_deletion)
    }

    /// Every rule that covers a deletion: the winner, then the runners-up.
    pub fn deletion_ratings(&self) -> Vec<Rating> {
        [self.written_deletion_ratings(), vec![default_deletion()]].concat()
    }

    pub(super) fn written_deletion_ratings(&self) -> Vec<Rating> {
        let candidates = (self.rules.iter())
            .filter(|rule| {
                (rule.origin.layer == Layer::User || rule.entry.deletion) && rule.entry.attribute.is_none()
            })
            .filter(|rule| !rule.entry.has_tests())
            .map(|rule| Candidate { rule, attribute: None, has_failed: false });
        best_first(candidates).iter().map(Candidate::rating).collect()
    }

    /// A user's rule that names a path as exactly as built-in noise does brings it back into view.
    pub fn noise(&self, path: &AttributePath) -> Option<&Noise> {
        let paths = self.with_mirrored(path);
        let ((layer, specificity, _), noise) = (self.noise.iter())
            .filter_map(|noise| {
                let specificity = most_exact(&noise.entry.attribute, &paths)?.specificity();
                Some(((noise.origin.layer, specificity, noise.specificity()), noise.entry))
            })
            .max_by_key(|(rank, _)| *rank)?;
        let is_overruled = layer == Layer::BuiltIn
            && noise.compare == Comparison::Any
            && self.users_winner(path, None).is_some_and(|winner| {
                winner.level() != Level::Ignore
                    && winner.attribute.map(AttributePattern::specificity) >= Some(specificity)
            });
        (!is_overruled).then_some(noise)
    }

    /// Whether the path is, or lies under, one that carries secrets.
    pub fn carries_secrets(&self, path: &AttributePath) -> bool {
        let paths = self.with_mirrored(path);
        self.secrets.iter().any(|secret| paths.iter().any(|path| secret.entry.covers(path)))
    }

    pub fn names_a_secret(&self, key: &str) -> bool {
        let key = KeyForms::of(key);
        self.secrets.iter().any(|secret| secret.entry.names(&key))
    }

    /// One for each mirror attribute. The resource's type need not have these attributes.
    pub fn mirrors(&self) -> impl Iterator<Item = &Mirror> {
        self.mirrors.iter().copied()
    }

    pub fn may_be_unknown(&self, path: &AttributePath) -> bool {
        self.recomputed
            .iter()
            .flat_map(|rule| rule.entry.attribute.iter())
            .any(|pattern| pattern.covers(path))
    }

    /// Whether the attribute's elements may be other than their [atoms](ResourceRules::atoms).
    pub fn splits(&self, attribute: &str) -> bool {
        self.set(attribute).is_some()
    }

    /// Splits an element that the provider merged into copies with one source each.
    pub fn atoms(&self, attribute: &str, element: &Value) -> Vec<Value> {
        self.set(attribute).map_or_else(|| vec![element.clone()], |set| set.atoms(element))
    }

    /// The first spelling of a value that has several, in a field of a top-level set's element.
    pub fn spelling(&self, path: &AttributePath, text: &str) -> Option<&str> {
        let [Step::Key(attribute), Step::Index(_), Step::Key(field)] = path.0.as_slice() else { return None };
        let mut groups = self.set(attribute)?.spellings.get(field)?.iter();
        let group = groups.find(|group| group.iter().any(|spelling| spelling.eq_ignore_ascii_case(text)))?;
        group.first().map(String::as_str)
    }

    pub fn is_echo(&self, attribute: &str) -> bool {
        self.echoes_on(attribute).next().is_some()
    }

    /// Whether a linked sibling explains `added`, an atom that appeared in the attribute. Given none,
    /// whether one explains the attribute as a whole, as `parent` has it. A link by name counts only
    /// for a sibling whose position `is_beside` the parent.
    pub fn explains(
        &self,
        attribute: &str,
        parent: &Value,
        added: Option<&Value>,
        siblings: &Siblings<'_>,
        is_beside: impl Fn(usize) -> bool,
    ) -> bool {
        let shown = added.or_else(|| parent.get(attribute).filter(|value| !value.is_array()));
        let set = self.set(attribute);
        self.echoes_on(attribute).any(|echo| {
            (siblings.linked(echo, parent))
                .filter(|(position, _)| !echo.links_by_name() || is_beside(*position))
                .any(|(_, sibling)| echo.accounts_for(shown, parent, sibling, set))
        })
    }

    /// The siblings that manage one key at `path` of `parent`: the position of each, and whether it is
    /// linked only by name.
    pub fn owners_of_key(
        &self,
        (parent_type, parent): (&str, &Value),
        path: &AttributePath,
        key: &str,
        siblings: &Siblings<'_>,
    ) -> Vec<(usize, bool)> {
        let echoes = self.echoes.iter().filter(|echo| echo.shares_keys_at(path));
        let owners = echoes.flat_map(|echo| {
            (siblings.linked(echo, parent))
                .filter(|(_, sibling)| echo.owns_key(parent_type, sibling, key))
                .map(|(position, _)| (position, echo.links_by_name()))
        });
        owners.collect()
    }

    /// The attribute is empty or at its resting value: whatever was there has left.
    pub fn is_at_rest(&self, attribute: &str, value: &Value) -> bool {
        is_empty(value) || self.echoes_on(attribute).any(|echo| echo.rests_at(value))
    }

    /// Whether the cloud fills the attribute by itself, now that the `departed` siblings are gone.
    pub fn falls_back_without(&self, attribute: &str, parent: &Value, departed: &Siblings<'_>) -> bool {
        self.echoes_on(attribute)
            .any(|echo| echo.falls_back && departed.linked(echo, parent).next().is_some())
    }

    pub fn follows(&self, attribute: &str, cause: &str) -> bool {
        self.echoes_on(attribute).any(|echo| echo.follows.iter().any(|own| own == cause))
    }

    fn echoes_on(&self, attribute: &str) -> impl Iterator<Item = &EchoRule> {
        let whole = self.echoes.iter().copied().filter(|echo| echo.key.is_none());
        whole.filter(move |echo| echo.attribute.iter().any(|own| own == attribute))
    }

    fn set(&self, attribute: &str) -> Option<&SetRule> {
        let sets = self.sets.iter().filter(|set| set.entry.attribute.iter().any(|own| own == attribute));
        sets.max_by_key(|set| (set.origin.layer, set.specificity())).map(|set| set.entry)
    }

    /// The rules that hold, best first. Without a movement, those that might.
    fn candidates(&self, path: &AttributePath, movement: Option<Movement<'_>>) -> Vec<Candidate<'_>> {
        let mut candidates = Vec::new();
        for &(position, pattern) in self.covering.get(path, || self.rules_covering(path)).iter() {
            let rule = &self.rules[position];
            let passes = movement.map(|movement| rule.entry.passes(movement));
            let attribute = rule.entry.attribute.as_deref().zip(pattern).map(|(patterns, at)| &patterns[at]);
            let candidate = Candidate { rule, attribute, has_failed: false };
            if passes != Some(false) {
                candidates.push(candidate);
            }
            if passes != Some(true) && rule.entry.otherwise.is_some() {
                candidates.push(Candidate { has_failed: true, ..candidate });
            }
        }
        best_first(candidates.into_iter())
    }

    fn rules_covering(&self, path: &AttributePath) -> Vec<Covering> {
        let paths = self.with_mirrored(path);
        let is_excepted = |patterns: &List<AttributePattern>| most_exact(patterns, &paths).is_some();
        let covering = self.rules.iter().enumerate().filter(|(_, rule)| rule.entry.rates_paths());
        let covering = covering.filter_map(|(position, Applied { entry, .. })| {
            let pattern = match &entry.attribute {
                Some(patterns) => Some(most_exact_at(patterns, &paths)?),
                None => None,
            };
            (!entry.except.as_ref().is_some_and(is_excepted)).then_some((position, pattern))
        });
        covering.collect()
    }

    /// The path, and the one that it repeats if it lies in a mirror.
    fn with_mirrored<'p>(&self, path: &'p AttributePath) -> Cow<'p, [AttributePath]> {
        let mut paths = Cow::Borrowed(std::slice::from_ref(path));
        if let [Step::Key(attribute), inside @ ..] = path.0.as_slice() {
            for mirror in self.mirrors().filter(|mirror| mirror.attribute == *attribute) {
                paths.to_mut().push(AttributePath::of(&mirror.of).join(inside));
            }
        }
        paths
    }
}

impl Candidate<'_> {
    fn rank(&self) -> (Layer, Option<Specificity>, bool, usize) {
        let attribute = self.attribute.map(AttributePattern::specificity);
        (self.rule.origin.layer, attribute, self.is_conditional(), self.rule.specificity())
    }

    /// It holds only because its tests pass.
    fn is_conditional(&self) -> bool {
        self.rule.entry.has_tests() && !self.has_failed
    }

    /// What holds for every provider goes by a name and a value together, and says nothing without the value.
    fn is_guess(&self) -> bool {
        self.is_conditional() && self.rule.origin.layer == Layer::BuiltIn && self.rule.resource.is_none()
    }

    fn level(&self) -> Level {
        self.rule.entry.otherwise.filter(|_| self.has_failed).unwrap_or(self.rule.entry.severity)
    }

    fn exposes(&self) -> Option<bool> {
        self.rule.entry.exposes.filter(|_| !self.has_failed)
    }

    fn rating(&self) -> Rating {
        let Applied { origin, entry, resource } = self.rule;
        let resource = resource.map_or_else(|| "*".to_owned(), ToString::to_string);
        let name = match (&entry.name, self.attribute) {
            (Some(name), _) => name.clone(),
            (None, Some(attribute)) => format!("{attribute} of {resource}"),
            (None, None) => resource,
        };
        let rule = format!("{name} ({})", origin.source);
        Rating {
            severity: self.level().severity(),
            rule,
            reason: entry.reason.clone().filter(|_| !self.has_failed),
            exposes: self.exposes() == Some(true),
            names_path: self.attribute.is_some() && !self.has_failed,
        }
    }
}

/// The best candidate. Without a movement, the one with the worst severity of those that could be the best.
fn winner<'a>(candidates: &[Candidate<'a>], movement: Option<Movement<'_>>) -> Option<Candidate<'a>> {
    if movement.is_some() {
        return candidates.first().copied();
    }
    let candidates: Vec<Candidate<'a>> = candidates.iter().copied().filter(|one| !one.is_guess()).collect();
    let certain = candidates.iter().position(|candidate| !candidate.is_conditional());
    let possible = certain.map_or(&candidates[..], |last| &candidates[..=last]);
    let worst = possible.iter().max_by_key(|candidate| candidate.level().severity())?;
    (certain.is_some() || worst.level() == Level::High).then_some(*worst)
}

/// Ties go to the later.
fn best_first<'a>(candidates: impl Iterator<Item = Candidate<'a>>) -> Vec<Candidate<'a>> {
    let mut candidates: Vec<_> = candidates.collect();
    candidates.sort_by_key(Candidate::rank);
    candidates.reverse();
    candidates
}

fn most_exact<'a>(patterns: &'a [AttributePattern], paths: &[AttributePath]) -> Option<&'a AttributePattern> {
    most_exact_at(patterns, paths).map(|position| &patterns[position])
}

fn most_exact_at(patterns: &[AttributePattern], paths: &[AttributePath]) -> Option<usize> {
    let covering = (0..patterns.len()).filter(|at| paths.iter().any(|path| patterns[*at].covers(path)));
    covering.max_by_key(|at| patterns[*at].specificity())
}

fn default_deletion() -> Rating {
    Rating { severity: Some(Severity::High), rule: "deletion (built-in)".to_owned(), ..Rating::default() }
}

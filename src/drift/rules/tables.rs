//! The entries of one or more rule files, table by table.

use super::audit::AuditRule;
use super::child::ChildRule;
use super::cloud::CloudRule;
use super::format::{
    EchoRule, FunctionalRule, MirrorRule, NoiseRule, OwnTagsRule, Pack, RecomputedRule, Rule, RuleFile,
    SelectorRule, SetRule, VoucherRule,
};
use super::inventory::{CreatorRule, InventoryRule, ListingRule};
use super::ownership::OwnershipTables;
use super::removal::RemovalRule;
use super::scope::{Origin, Scoped, Table};
use super::secret::Secret;
use super::{Mirror, Noise, RulesError, validation};

#[derive(Debug, Clone, Default)]
pub struct Tables {
    /// The files' headers, each with its source.
    pub packs: Vec<Scoped<Pack>>,
    pub rules: Table<Rule>,
    pub noise: Table<Noise>,
    pub secrets: Table<Secret>,
    pub mirrors: Table<Mirror>,
    pub recomputed: Table<RecomputedRule>,
    pub sets: Table<SetRule>,
    pub echoes: Vec<Scoped<EchoRule>>,
    pub children: Vec<Scoped<ChildRule>>,
    pub removals: Vec<Scoped<RemovalRule>>,
    pub vouchers: Table<VoucherRule>,
    pub no_uploads: Table<VoucherRule>,
    pub selectors: Table<SelectorRule>,
    pub own_tags: Table<OwnTagsRule>,
    pub functional: Table<FunctionalRule>,
    pub inventory: Vec<Scoped<InventoryRule>>,
    pub creators: Vec<Scoped<CreatorRule>>,
    pub listings: Vec<Scoped<ListingRule>>,
    pub clouds: Vec<Scoped<CloudRule>>,
    pub audit: Table<AuditRule>,
    pub(super) ownership: OwnershipTables,
}

impl Tables {
    pub fn add(&mut self, origin: &Origin, mut file: RuleFile) -> Result<(), RulesError> {
        validation::check_file(&origin.source, &file)?;
        self.ownership.add(origin, &mut file);
        self.packs.extend(file.pack.map(|pack| Scoped::new(origin, None, pack)));
        for mut rule in file.rule {
            self.rules.push(Scoped::new(origin, rule.resource.take(), rule));
        }
        for NoiseRule { resource, attribute, compare, reason } in file.noise {
            self.noise.push(Scoped::new(origin, resource, Noise { compare, reason, attribute }));
        }
        for mut rule in file.secret {
            self.secrets.push(Scoped::new(origin, rule.resource.take(), Secret::new(rule)));
        }
        for MirrorRule { resource, attribute, of } in file.mirror {
            for name in attribute.iter() {
                let mirror = Mirror { attribute: name.clone(), of: of.clone() };
                self.mirrors.push(Scoped::new(origin, resource.clone(), mirror));
            }
        }
        for mut rule in file.recomputed {
            self.recomputed.push(Scoped::new(origin, rule.resource.take(), rule));
        }
        for mut rule in file.set {
            self.sets.push(Scoped::new(origin, rule.resource.take(), rule));
        }
        self.children.extend(file.child.into_iter().map(|child| Scoped::new(origin, None, child)));
        self.removals.extend(file.removal.into_iter().map(|rule| Scoped::new(origin, None, rule)));
        for rule in file.no_upload {
            self.no_uploads.push(Scoped::new(origin, Some(rule.resource.clone()), rule));
        }
        for rule in file.voucher {
            self.vouchers.push(Scoped::new(origin, Some(rule.resource.clone()), rule));
        }
        for mut rule in file.selector {
            self.selectors.push(Scoped::new(origin, rule.resource.take(), rule));
        }
        for mut rule in file.own_tags {
            self.own_tags.push(Scoped::new(origin, rule.resource.take(), rule));
        }
        for mut rule in file.functional {
            self.functional.push(Scoped::new(origin, rule.resource.take(), rule));
        }
        self.inventory.extend(file.inventory.into_iter().map(|rule| Scoped::new(origin, None, rule)));
        self.creators.extend(file.creator.into_iter().map(|rule| Scoped::new(origin, None, rule)));
        self.listings.extend(file.listing.into_iter().map(|rule| Scoped::new(origin, None, rule)));
        for rule in file.audited {
            self.audit.push(Scoped::new(origin, Some(rule.resource.clone()), rule));
        }
        self.clouds.extend(file.cloud.into_iter().map(|cloud| Scoped::new(origin, None, cloud)));
        self.echoes.extend(file.echo.into_iter().map(|echo| Scoped::new(origin, None, echo)));
        Ok(())
    }

    pub fn cloud(&self, provider: &str) -> Option<&CloudRule> {
        self.clouds.iter().rev().map(|scoped| &scoped.entry).find(|rule| rule.provider == provider)
    }

    /// Where no rule knows the cloud, nothing says that its IDs do not repeat from server to server.
    pub fn distrust_ids(&mut self, is_known_elsewhere: impl Fn(&str) -> bool) {
        let mut echoes = std::mem::take(&mut self.echoes);
        for echo in echoes.iter_mut().map(|scoped| &mut scoped.entry) {
            let mut providers = echo.parent.iter().map(|of_type| super::packs::provider_of(of_type));
            if !providers.all(|provider| self.cloud(provider).is_some() || is_known_elsewhere(provider)) {
                echo.by_name.get_or_insert(true);
            }
        }
        self.echoes = echoes;
    }

    /// What is left of a pack that is turned off: that which keeps secrets in and stops a harmful revert.
    pub fn safeguards(&self) -> Tables {
        Tables {
            secrets: self.secrets.clone(),
            listings: self.listings.clone(),
            mirrors: self.mirrors.clone(),
            selectors: self.selectors.clone(),
            audit: self.audit.clone(),
            ..Tables::default()
        }
    }
}

//! The children of a stack's objects that no state manages, such as a managed user's hand-made key.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::accounts::Account;
use super::spool::{Spool, SpoolWriter};
use super::watched::Visit;
use crate::config::unmanaged::Scope;
use crate::drift::additions::{Claims, is_claimed_by_name};
use crate::drift::compare::Delta;
use crate::drift::estate::cloud::Cloud;
use crate::drift::model::addition::Child;
use crate::drift::model::finding::{Finding, MASK};
use crate::drift::model::path::AttributePath;
use crate::drift::model::unmanaged::{Import, Judged, List, Place, Unmanaged};
use crate::drift::rules::Rules;
use crate::drift::rules::rating::rate;
use crate::drift::secrets::shown;
use crate::drift::unmanaged::rated_by_user;
use crate::drift::view::{ResourceView, marks_in_state};
use crate::graph::address::Address;
use crate::ops::OpError;
use crate::ops::children::list_children;
use crate::text::shorten;

const LONGEST_TEXT: usize = 300;

/// A managed object, as far as its children show it.
struct Parent<'a> {
    address: &'a Address,
    view: ResourceView<'a>,
    cloud: Cloud,
    configuration: &'a str,
    stack: &'a str,
    rules: &'a Rules,
}

pub(super) async fn children_in(
    Visit { stack, state, locations, .. }: &mut Visit<'_>,
    claims: &Claims<Option<String>>,
    accounts: &[Account],
    scope: &Scope,
) -> Result<BTreeMap<List, Spool>, OpError> {
    let (context, config) = (stack.context, stack.config);
    let rules = &context.config.rules;
    let place_of = |address: &Address| {
        let Cloud { provider, account, region, .. } = locations.get(address)?.cloud.clone();
        let account = Account { provider, id: account? };
        accounts.contains(&account).then(|| account.place(region.as_ref()))
    };
    let parents = state.managed().filter(|(address, _)| {
        let is_wanted =
            rules.children(&address.resource_type).iter().any(|kind| scope.takes(&kind.resource_type));
        is_wanted && place_of(address).is_some()
    });
    let parents = Vec::from_iter(parents.map(|(address, instance)| (address, &instance.attributes)));
    stack.progress("listing what hangs on managed objects");
    let began_at = context.store.now().await?;
    let listed = list_children(stack, state, &parents).await.of;
    let findings = context.store.open_findings(Some(&config.name)).await?;
    let findings = by_addition(&findings);

    let mut lists: BTreeMap<List, (SpoolWriter, Option<String>)> = BTreeMap::new();
    for (address, kinds) in listed {
        let (Some(place), Some(instance), Some(location)) =
            (place_of(&address), state.instances.get(&address), locations.get(&address))
        else {
            continue;
        };
        let view = stack.knowledge.view(&address, &marks_in_state(instance), &[]);
        let cloud = location.cloud.shown(&address, state, rules.cloud(&place.provider), &view);
        let parent = Parent {
            address: &address,
            view,
            cloud,
            configuration: &instance.provider,
            stack: &config.name,
            rules,
        };
        for children in kinds {
            let rule =
                rules.children(&address.resource_type).into_iter().find(|rule| rule.kind == children.kind);
            let Some(rule) = rule.filter(|rule| scope.takes(&rule.resource_type)) else { continue };
            let (resource_type, children_of) = (rule.resource_type.clone(), Some(config.name.clone()));
            let list = List { place: place.clone(), resource_type, children_of };
            let (mut writer, unchecked) = match lists.remove(&list) {
                Some(begun) => begun,
                None => (SpoolWriter::new(context, began_at)?, None),
            };
            let by_name = is_claimed_by_name(&address.resource_type, &children.kind, rules);
            for child in &children.found {
                let id = list.id_of(&identity_of(child));
                let claimants =
                    claims.on(rules, &address.resource_type, &instance.attributes, &children.kind, child);
                if claimants.iter().any(|account| !by_name || is_in(account.as_ref(), &place)) {
                    writer.push(&Judged::Managed { id });
                } else {
                    let finding = findings.get(&(&address, child.addition.import_id.as_str())).copied();
                    let object = parent.describe(id, &children.kind, child, finding);
                    writer.push(&Judged::Unmanaged(Box::new(Unmanaged { first_seen: began_at, ..object })));
                }
            }
            let why = children
                .unchecked
                .map(|why| format!("the {} of {address}: {why}", children.kind.replace('_', " ")));
            lists.insert(list, (writer, unchecked.or(why)));
        }
    }
    lists.into_iter().map(|(list, (writer, unchecked))| Ok((list, writer.finish(unchecked)?))).collect()
}

fn is_in(account: Option<&String>, place: &Place) -> bool {
    account.is_none_or(|account| *account == place.account)
}

fn identity_of(child: &Child) -> Map<String, Value> {
    let parts = [("import", &child.addition.import_id), ("child", &child.key)];
    parts.into_iter().map(|(name, text)| (name.to_owned(), text.as_str().into())).collect()
}

/// The ID of each finding of drift, by its resource and by the import ID of each addition that it has.
fn by_addition(findings: &[Finding]) -> BTreeMap<(&Address, &str), &str> {
    let mut ids = BTreeMap::new();
    for finding in findings.iter().filter(|finding| finding.is_open_drift()) {
        for addition in finding.changes.iter().filter_map(|change| change.addition.as_ref()) {
            ids.insert((&finding.address, addition.import_id.as_str()), finding.id.as_str());
        }
    }
    ids
}

impl Parent<'_> {
    /// It is rated as a scan would rate it if it were new.
    fn describe(&self, id: String, kind: &str, child: &Child, finding: Option<&str>) -> Unmanaged {
        let path = AttributePath::of(kind);
        let masked = |text: &str| {
            shown(&self.view.seal(&AttributePath::of("id"), &text.into())).as_str().unwrap_or(MASK).to_owned()
        };
        let (inside, before, after) = (AttributePath::default(), Value::Null, child.values.clone());
        let rating = rate(&self.view, &Delta { path, inside, element: true, before, after });
        let (severity, why) = match (finding, &child.made_by) {
            (Some(finding), _) => (None, Some(format!("the finding {finding} has it"))),
            (None, Some(maker)) => (None, Some(format!("{maker} made it"))),
            (None, None) if rating.severity.is_none() => (None, Some(format!("ignored by {}", rating.rule))),
            (None, None) => (rating.severity, rating.reason),
        };
        let by_user = rated_by_user(child, self.cloud.account.as_deref().unwrap_or_default(), self.rules);
        let (severity, why) = by_user.filter(|_| severity.is_some()).unwrap_or((severity, why));
        let whose = format!("among the {} of {}", kind.replace('_', " "), self.address);
        let name = masked(&child.addition.import_id);
        let import_id = (name == child.addition.import_id).then(|| name.clone());
        Unmanaged {
            id,
            resource_type: child.addition.resource_type.clone(),
            cloud: Cloud { id: Some(name.clone()), arn: None, ..self.cloud.clone() },
            name: shorten(&name, LONGEST_TEXT),
            severity,
            exposes: severity.is_some() && rating.exposes,
            reason: Some(why.map_or_else(|| whose.clone(), |why| format!("{whose}: {why}"))),
            hidden: severity.is_none(),
            new: false,
            import: Import { provider: self.configuration.to_owned(), id: import_id, identity: Map::new() },
            stack: self.stack.to_owned(),
            changed_by: Vec::new(),
            attribution: None,
            first_seen: Default::default(),
        }
    }
}

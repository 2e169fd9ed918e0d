//! Reading the objects to import, through the provider configuration that is to manage each.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::{Map, Value};

use super::goals::{Goals, additions};
use super::refusals::Refusals;
use crate::drift::estate::cloud::Location;
use crate::drift::model::finding::MASK;
use crate::drift::model::path::AttributePath;
use crate::drift::model::unmanaged::Unmanaged;
use crate::drift::model::values::{KeyPaths, is_empty, leaves};
use crate::drift::plan::schema::Schema;
use crate::drift::rules::Rules;
use crate::drift::secrets::{holds_seal, is_word};
use crate::engine::hcl::import::{Arguments, ImportKey, Object};
use crate::engine::listing::{ImportBy, ListError, Session};
use crate::graph::address::Address;
use crate::graph::state::{Instance, State};
use crate::ops::OpError;
use crate::ops::error::Unscrubbed;
use crate::ops::snapshot::Snapshot;
use crate::ops::stack::OpenStack;

/// Both engines take an `identity` in an `import` block from this version on.
const WITH_IDENTITY: (u32, u32) = (1, 12);
/// The data source that tells the AWS provider's region. Before version 6, it does so as its `name`.
const OWN_REGION: &str = "aws_region";

/// Of a Kubernetes cron job.
const PARALLELISM: &str = "/spec/0/job_template/0/spec/0/parallelism";

/// An object that is asked for, before it is read.
pub(super) struct Wanted {
    /// The ID that asked for it.
    pub asked_as: String,
    /// The one that it is an addition on, if any.
    pub finding: Option<String>,
    pub resource_type: String,
    /// For people.
    name: String,
    id: Option<String>,
    identity: Map<String, Value>,
    provider: String,
    account: Option<String>,
    region: Option<String>,
    parent: Option<Address>,
}

impl fmt::Display for Wanted {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "the {} {:?}", self.resource_type, self.name)
    }
}

pub(super) fn wanted(
    goals: &Goals,
    snapshot: &Snapshot<'_>,
    rules: &Rules,
    refusals: &mut Refusals,
) -> Vec<Wanted> {
    let mut all = Vec::new();
    for goal in &goals.findings {
        let (id, parent) = (&goal.finding.id, &goal.grounds.state_address);
        for (addition, _) in additions(goal, rules) {
            let Some(instance) = snapshot.state.instances.get(parent) else {
                refusals
                    .add(id, format!("{parent} has changed since it was last scanned; scan it again first"));
                continue;
            };
            all.push(Wanted {
                asked_as: id.clone(),
                finding: Some(id.clone()),
                resource_type: addition.resource_type,
                name: addition.import_id.clone(),
                id: Some(addition.import_id),
                identity: Map::new(),
                provider: instance.provider.clone(),
                account: None,
                region: instance.attributes["region"].as_str().map(str::to_owned),
                parent: Some(parent.clone()),
            });
        }
    }
    for object in &goals.objects {
        match provider_for(object, &goals.stack, snapshot) {
            Ok(provider) => all.push(Wanted {
                asked_as: object.id.clone(),
                finding: None,
                resource_type: object.resource_type.clone(),
                name: object.name.clone(),
                id: object.import.id.clone(),
                identity: object.import.identity.clone(),
                provider,
                account: object.cloud.account.clone(),
                region: object.cloud.region.clone(),
                parent: None,
            }),
            Err(error) => refusals.add_error(&object.id, error),
        }
    }
    all.retain(|one| !refusals.has(&one.asked_as));
    all
}

/// Names repeat from account to account, so any other provider than the one that listed the object must be
/// known to reach the same one. Of several, the root's own comes first, then the region's, then the default.
fn provider_for(object: &Unmanaged, stack: &str, snapshot: &Snapshot<'_>) -> Result<String, OpError> {
    let (wanted, is_in_module) = (&object.cloud, |provider: &str| !provider.starts_with("provider["));
    let mut reaching = Vec::new();
    for (address, Instance { provider, .. }) in snapshot.state.managed() {
        let Some(Location { cloud, .. }) = snapshot.survey.locations.get(address) else { continue };
        if cloud.provider == wanted.provider && cloud.account.is_some() && cloud.account == wanted.account {
            let is_elsewhere = wanted.region.is_some() && cloud.region != wanted.region;
            reaching.push((is_in_module(provider), is_elsewhere, provider.len(), provider));
        }
    }
    let lister = Some(&object.import.provider).filter(|_| stack == object.stack);
    let of_its_region = lister.filter(|provider| wanted.region.is_some() && !is_in_module(provider));
    let best = reaching.into_iter().min().map(|(.., provider)| provider);
    of_its_region.or(best).or(lister).cloned().ok_or_else(|| {
        OpError::Refused(format!(
            "no provider of {stack} is known to reach the account of {}; adopt it into {}",
            object.name, object.stack
        ))
    })
}

/// Those that can be read, and only those stay in `wanted`. Their secrets are sealed, and the stack knows them from now on.
pub(super) async fn read(
    stack: &mut OpenStack<'_>,
    state: &State,
    wanted: &mut Vec<Wanted>,
    refusals: &mut Refusals,
) -> Result<Vec<Object>, Unscrubbed> {
    stack.progress("reading what is to be imported");
    let types: BTreeSet<String> = wanted.iter().map(|one| one.resource_type.clone()).collect();
    let both = |block: &Value| (Schema::of_block(block), Arguments::of_resource(block));
    let mut arguments = BTreeMap::new();
    for (name, (schema, settable)) in stack.root.schemas_as(&types, both).await? {
        stack.knowledge.schemas.insert(name.clone(), schema);
        arguments.insert(name, settable);
    }
    let (mut sessions, mut found) = (BTreeMap::new(), Vec::new());
    for one in std::mem::take(wanted) {
        match read_one(stack, state, &one, &mut sessions).await {
            Ok(read) => {
                found.push(read);
                wanted.push(one);
            }
            Err(error) => refusals.add_error(&one.asked_as, error),
        }
    }

    // One object can repeat the secret of another, so all are learnt before any is sealed.
    let address = |position: usize| Address {
        resource_type: wanted[position].resource_type.clone(),
        name: format!("adopted_{position}"),
        ..Address::of_no_type()
    };
    let all = found.iter().enumerate().map(|(position, (_, values, _))| (address(position), values.clone()));
    stack.knowledge.learn_baselines(&all.collect());
    let mut first_sealed = Vec::new();
    for (position, ((_, values, _), one)) in found.iter().zip(wanted.iter()).enumerate() {
        let id = one.id.as_deref().unwrap_or_default();
        if stack.knowledge.secrets.copies_in(id).into_iter().any(|copy| !is_word(&id[copy])) {
            refusals.add_error(&one.asked_as, secret_id(one));
        }
        let view = stack.knowledge.view(&address(position), &KeyPaths::default(), &[values]);
        first_sealed.push(view.seal(&Default::default(), values));
    }
    for ((_, values, _), sealed) in found.iter().zip(&first_sealed) {
        stack.knowledge.secrets.add(&withheld(values, sealed));
    }
    let objects = found.into_iter().zip(wanted.iter()).enumerate().map(
        |(position, ((key, values, is_elsewhere), one))| {
            let view = stack.knowledge.view(&address(position), &KeyPaths::default(), &[&values]);
            let mut sealed = with_names(view.seal(&Default::default(), &values), &first_sealed[position]);
            // What the `import` block must show is not hidden beside it.
            for (name, value) in values.as_object().into_iter().flatten() {
                if one.id.as_ref().is_some_and(|id| value == id) && !view.hides(&AttributePath::of(name)) {
                    sealed[name] = value.clone();
                }
            }
            let sibling_types: BTreeSet<&str> =
                stack.knowledge.rules.sibling_types(&one.resource_type).collect();
            let has_siblings = state.managed().any(|(address, instance)| {
                let mut attributes = instance.attributes.as_object().into_iter().flatten();
                sibling_types.contains(address.resource_type.as_str())
                    && attributes.any(|(_, it)| *it == values["id"])
            });
            let names = values.as_object().into_iter().flatten().map(|(name, _)| name);
            Object {
                resource_type: one.resource_type.clone(),
                key,
                provider: one.provider.clone(),
                arguments: arguments.get(&one.resource_type).cloned().unwrap_or_default(),
                mirrors: view.rules.mirrors().map(|mirror| mirror.attribute.clone()).collect(),
                left_to_others: names
                    .filter(|name| has_siblings && view.rules.is_echo(name))
                    .cloned()
                    .collect(),
                values: sealed,
                is_elsewhere,
                parent: one.parent.clone(),
            }
        },
    );
    Ok(objects.collect())
}

/// With whether it is in another region than its provider. `sessions` are by provider.
async fn read_one(
    stack: &mut OpenStack<'_>,
    state: &State,
    one: &Wanted,
    sessions: &mut BTreeMap<String, Session>,
) -> Result<(ImportKey, Value, bool), OpError> {
    let names =
        Value::from_iter(one.id.iter().map(|id| id.as_str().into()).chain(one.identity.values().cloned()));
    let is_known = |id: &String| stack.knowledge.secrets.is_copy(&id.as_str().into());
    if names.to_string().contains(MASK) || holds_seal(&names) || one.id.as_ref().is_some_and(is_known) {
        return Err(secret_id(one));
    }
    let failed = |stack: &OpenStack<'_>, error: ListError| {
        OpError::Failed(format!("cannot read {one}: {}", stack.safe_text(&error)))
    };
    let session = match sessions.remove(&one.provider) {
        Some(session) => session,
        None => stack.session(state, &one.provider).await.map_err(|error| failed(stack, error))?,
    };
    let session = &*sessions.entry(one.provider.clone()).or_insert(session);
    let imported = import(session, one).await.map_err(|error| failed(stack, error))?;
    let (key, values) = imported.ok_or_else(|| {
        OpError::Refused(format!(
            "{one} no longer exists, or its provider does not find it; scan again first"
        ))
    })?;
    refuse_unfit(stack, one, &key, &values)?;
    let is_elsewhere = is_elsewhere(session, &values).await.map_err(|error| failed(stack, error))?;
    Ok((key, values, is_elsewhere))
}

fn secret_id(one: &Wanted) -> OpError {
    OpError::Refused(format!(
        "the ID of this {} holds a secret, which driftd never writes; import it by hand",
        one.resource_type
    ))
}

/// The texts that are sealed where they stand, and must not be written where they are repeated either. A plain
/// word is no secret, and neither is the whole name of the object or of one that it refers to.
fn withheld(values: &Value, sealed: &Value) -> Value {
    let leaves = leaves(&AttributePath::default(), values);
    let texts = || leaves.iter().filter_map(|(path, leaf)| Some((path, leaf.as_str()?)));
    let is_sealed = |path: &AttributePath| path.find(sealed).is_some_and(holds_seal);
    let parts = |name: &str| format!(":{}:", name.replace('/', ":"));
    let names = texts().filter(|(path, text)| is_name(path.attribute(), text) && !is_sealed(path));
    let names: Vec<String> = names.map(|(_, name)| parts(name)).collect();
    let is_plain =
        |text: &str| is_word(&text.to_lowercase()) || names.iter().any(|name| name.contains(&parts(text)));
    texts().filter(|(path, text)| is_sealed(path) && !is_plain(text)).map(|(_, text)| text).collect()
}

/// `sealed`, with the ID and the ARNs as they were before any repetition was withheld. No import works without them.
fn with_names(mut sealed: Value, earlier: &Value) -> Value {
    for (attribute, value) in earlier.as_object().into_iter().flatten() {
        if value.as_str().is_some_and(|text| is_name(attribute, text)) {
            sealed[attribute] = value.clone();
        }
    }
    sealed
}

fn is_name(attribute: &str, text: &str) -> bool {
    attribute == "id" || text.starts_with("arn:")
}

/// By an ID wherever one leads to the object, since every engine takes that.
async fn import(session: &Session, one: &Wanted) -> Result<Option<(ImportKey, Value)>, ListError> {
    let by_identity = match &one.id {
        None => session.import(&one.resource_type, ImportBy::Identity(&one.identity)).await?,
        Some(_) => None,
    };
    let id = one.id.as_deref().or_else(|| by_identity.as_ref()?["id"].as_str());
    // The AWS provider looks in its own region, unless the ID names another.
    let elsewhere = id.zip(one.region.as_ref()).map(|(id, region)| format!("{id}@{region}"));
    let mut outcome = Ok(None);
    for (attempt, id) in id.map(str::to_owned).into_iter().chain(elsewhere).enumerate() {
        let is_it = |values: &Value| {
            let regions = values["region"].as_str().zip(one.region.as_ref());
            regions.is_none_or(|(own, wanted)| own == wanted)
                && by_identity.as_ref().is_none_or(|known| known["id"] == values["id"])
        };
        match session.import(&one.resource_type, ImportBy::Id(&id)).await {
            Ok(Some(values)) if is_it(&values) => return Ok(Some((ImportKey::Id(id), values))),
            Err(error) if attempt == 0 => outcome = Err(error),
            _ => {}
        }
    }
    match by_identity {
        Some(values) => Ok(Some((ImportKey::Identity(one.identity.clone()), values))),
        None => outcome,
    }
}

async fn is_elsewhere(session: &Session, values: &Value) -> Result<bool, ListError> {
    if !values["region"].is_string() || !session.has_data_source(OWN_REGION) {
        return Ok(false);
    }
    let own = session.read_data(OWN_REGION, &Map::new().into()).await?;
    Ok(own["region"] != values["region"] && own["name"] != values["region"])
}

fn refuse_unfit(stack: &OpenStack<'_>, one: &Wanted, key: &ImportKey, values: &Value) -> Result<(), OpError> {
    let rule = stack.knowledge.rules.cloud(one.resource_type.split('_').next().unwrap_or_default());
    let account = rule.and_then(|rule| rule.read_attributes(values).account);
    let (engine, (major, minor)) = (&stack.root.binary, WITH_IDENTITY);
    if let Some((own, wanted)) = account.zip(one.account.as_ref()).filter(|(own, wanted)| own != *wanted) {
        Err(OpError::Refused(format!(
            "{one} is in the account {wanted}, but this stack's provider reaches {own}"
        )))
    } else if values.pointer(PARALLELISM).is_some_and(|pods| *pods == 0) {
        Err(OpError::Refused(format!(
            "the provider reads the unset parallelism of {one} as 0, and with that in the code its next update would stop its jobs; set parallelism on the object first"
        )))
    } else if matches!(key, ImportKey::Identity(_)) && !engine.is_at_least(major, minor) {
        Err(OpError::Refused(format!(
            "{one} can be imported only by its identity, and {engine} is too old for that; use {major}.{minor} or later"
        )))
    } else {
        Ok(())
    }
}

/// The resource of the state that has this very object.
pub(super) fn manager<'a>(object: &Object, state: &'a State) -> Option<&'a Address> {
    let mut alike = state.managed().filter(|(address, _)| address.resource_type == object.resource_type);
    let found = alike.find(|(_, instance)| {
        let is_same = |name: &str| instance.attributes[name] == object.values[name];
        let is_told = |name: &str| !is_empty(&object.values[name]);
        let is_near = instance.provider == object.provider && is_same("region");
        is_same("id") && ((is_told("arn") && is_same("arn")) || (is_told("id") && is_near))
    });
    found.map(|(address, _)| address)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::drift::judge::tests::{KEY, RULES};
    use crate::drift::view::Knowledge;

    #[test]
    fn a_withheld_value_is_sealed_where_it_is_repeated_unless_it_is_a_word_or_a_whole_name() {
        for (variable, is_withheld) in [
            ("Zq81-hd72-Kp03", true),
            ("Zq81hd", true),
            ("k7-eu-blue", true),
            ("production", false),
            ("Production", false),
            ("payments-k7-eu-blue", false),
            ("111111111111", false),
        ] {
            let values = json!({
                "id": "worker", "role": "arn:aws:iam::111111111111:role/payments-k7-eu-blue",
                "description": format!("calls with {variable}"), "environment": [{ "variables": { "A": variable } }],
            });
            let seal = |knowledge: &Knowledge<'_>| {
                let address = "aws_lambda_function.it".parse().unwrap();
                knowledge.view(&address, &KeyPaths::default(), &[&values]).seal(&Default::default(), &values)
            };
            let mut knowledge = Knowledge::new(&RULES, &KEY);
            let before = seal(&knowledge);
            knowledge.secrets.add(&withheld(&values, &before));
            let after = with_names(seal(&knowledge), &before);
            assert!(!holds_seal(&before["description"]));
            assert_eq!(holds_seal(&after["description"]), is_withheld, "{variable}");
            assert_eq!(after["role"], values["role"]);
        }
    }
}

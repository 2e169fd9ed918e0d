//! What an alert says of each incident. An item leaves here bounded in size, each text on one line,
//! and without values if its channel carries none, so no channel can get that wrong.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use sha2::{Digest, Sha256};

use super::opening::opened_to_the_world;
use super::{ChangeLine, Event, Item, Notice, Route, ScanEvents, Scope};
use crate::drift::estate::cloud::Cloud;
use crate::drift::model::answers;
use crate::drift::model::attribution::{Attribution, ChangedBy};
use crate::drift::model::description::Description;
use crate::drift::model::finding::{ActionStatus, Change, Finding, Kind, ProviderUpgrade, Severity};
use crate::graph::pattern::AddressPattern;
use crate::text::{count, listed, shorten};

const MOST_CHANGES: usize = 10;
/// The changed lines of long text that a finding's changes share.
const MOST_DIFF_LINES: usize = 20;
const MOST_CANDIDATES: usize = 50;
const MOST_NOTICE_LINES: usize = 20;
const LONGEST_LINE: usize = 600;
const LARGEST_VALUES: usize = 2_000;

/// Words a scan's incidents for one channel.
pub(super) struct Wording<'a> {
    pub route: &'a Route,
    pub events: &'a ScanEvents<'a>,
}

impl Wording<'_> {
    pub fn open_finding(&self, finding: &Finding) -> Item {
        let additions = format!("has {} that no code manages", count(finding.changes.len(), "addition"));
        let happened = match finding.kind {
            Kind::OutOfBand if finding.is_only_additions() => additions.as_str(),
            Kind::Deleted => "was deleted outside the code",
            Kind::Conflict => "was changed both in the code and outside it",
            Kind::CodeChange => "has code that is not deployed",
            Kind::InputChange => "would change because a data source's value moved",
            _ => "was changed outside the code",
        };
        let mut item = self.with_changes(finding);
        let exposure = if finding.exposes { ", in a way that exposes it" } else { "" };
        item.summary = format!("{} {happened}{exposure}", item.summary);
        item.opened = opened_to_the_world(finding).filter(|_| self.route.values);
        let reason = if self.route.values { finding.reason.clone() } else { None };
        let absorbed = finding
            .absorbed
            .then(|| "The state has stored this change, so plans no longer list it as drift.".to_owned());
        let by_hand = (!finding.cloud_commands.is_empty()).then(|| {
            let place = if self.route.values { "below" } else { "with the finding" };
            format!("driftd cannot delete what was added. The cloud's own commands for that are {place}.")
        });
        let notes = [
            self.rejection(finding),
            self.revert_outcome(finding),
            finding.next_deploy.clone(),
            reason,
            absorbed,
            by_hand,
        ];
        item.notes.extend(notes.iter().flatten().map(|note| line(note)));
        if finding.kind.is_drift() {
            item.commands = self.answers(finding);
            item.buttons = self.route.buttons(finding, self.events.silenced.contains(&finding.id));
            item.pull_request = finding.pull_request.as_ref().and_then(|it| it.link()).map(str::to_owned);
        }
        item
    }

    pub fn reverted(&self, finding: &Finding) -> Item {
        let mut finding = finding.clone();
        finding.action.status = ActionStatus::Reverted;
        let item = self.with_changes(&finding);
        let summary = format!("{} was changed outside the code, and driftd put it back", item.summary);
        Item { event: Event::Reverted, summary, ..item }
    }

    pub fn mass_deletion(&self, deleted: &[&Finding], shown: &[&Finding]) -> Item {
        // A state that has absorbed the deletions no longer counts those resources.
        let total = self.events.managed_resources.max(deleted.len());
        let advice = "Check the credentials, account and region that driftd scans with: they may point at \
                      the wrong place. Do not deploy until you know, since a deploy would create them all anew.";
        let summary = format!("{} of {total} resources read as deleted", deleted.len());
        Item {
            severity: Some(Severity::High),
            kind: Some(Kind::Deleted),
            notes: vec![advice.to_owned(), examples(shown)],
            ..self.of_many(format!("mass-deletion:{}", self.events.stack), &summary, shown)
        }
    }

    pub fn mass_drift(&self, incident: &str, findings: &[&Finding]) -> Item {
        let exposes = findings.iter().any(|finding| finding.exposes);
        let exposure = if exposes { ", in a way that exposes" } else { "" };
        let summary = format!("{} changed outside the code{exposure}", count(findings.len(), "resource"));
        let types = by_type(findings.iter().map(|finding| finding.address.resource_type.as_str()));
        Item {
            kind: findings.iter().map(|finding| finding.kind).min(),
            exposes,
            notes: vec![types, examples(findings)],
            link: self.events.base_url.map(|base| format!("{}/findings", base.trim_end_matches('/'))),
            ..self.of_many(incident.to_owned(), &summary, findings)
        }
    }

    /// An incident that speaks for many findings names each of their makers once.
    fn of_many(&self, incident: String, summary: &str, findings: &[&Finding]) -> Item {
        let mut calls: Vec<&ChangedBy> = findings.iter().flat_map(|finding| &finding.changed_by).collect();
        calls.sort_by_key(|call| std::cmp::Reverse(call.at));
        let mut people = BTreeSet::new();
        calls.retain(|call| people.insert(call.who.clone()));
        let unexplained = findings.iter().find(|finding| finding.changed_by.is_empty());
        Item {
            changed_by: candidates(calls),
            attribution: unexplained
                .or(findings.first())
                .and_then(|finding| attribution(self.route, finding.attribution.as_ref())),
            commands: vec![self.list_command()],
            ..self.item(incident, summary)
        }
    }

    pub fn provider_change(&self, upgrade: &ProviderUpgrade, findings: &[&Finding]) -> Item {
        let resources = count(findings.len(), "resource");
        let advice =
            format!("This changed how driftd reads {resources}. It is not drift, and nothing is reverted.");
        Item {
            kind: Some(Kind::ProviderChange),
            notes: vec![advice, examples(findings)],
            commands: vec![self.list_command()],
            ..self.item(upgrade_incident(upgrade), &upgrade.to_string())
        }
    }

    /// Says only who made a finding.
    pub fn attributed(&self, finding: &Finding) -> Item {
        Item {
            changed_by: candidates(&finding.changed_by),
            attribution: attribution(self.route, finding.attribution.as_ref()),
            ..self.item(finding.id.clone(), &finding.address.to_string())
        }
    }

    pub fn list_command(&self) -> String {
        self.command("findings")
    }

    fn item(&self, incident: String, summary: &str) -> Item {
        bare_item(incident, Some(self.events.stack.to_owned()), summary)
    }

    fn with_changes(&self, finding: &Finding) -> Item {
        let address = finding.address.to_string();
        let changes = self.change_lines(finding);
        let left_out = finding.changes.len().saturating_sub(MOST_CHANGES);
        let link = |base: &str| format!("{}/findings/{}", base.trim_end_matches('/'), finding.id);
        Item {
            severity: finding.severity,
            kind: Some(finding.kind),
            exposes: finding.exposes,
            address: Some(line(&address)),
            cloud: cloud(self.route, finding.cloud.as_ref()),
            changes,
            notes: Vec::from_iter(
                (left_out > 0).then(|| format!("… and {}", count(left_out, "more change"))),
            ),
            link: self.events.base_url.map(link),
            ..self.attributed(finding)
        }
    }

    fn change_lines(&self, finding: &Finding) -> Vec<ChangeLine> {
        let lines_each = MOST_DIFF_LINES / finding.changes.len().clamp(1, MOST_CHANGES);
        let descriptions = finding.descriptions(MOST_CHANGES, lines_each);
        let mut changes = Vec::new();
        for ((found, latest), description) in
            finding.changes.iter().zip(finding.latest_changes()).zip(descriptions)
        {
            // A change of the whole object says no more than the summary does.
            if found.path.is_empty() {
                continue;
            }
            let mut change = self.change_line(&latest, &description, finding.kind);
            let values = json!({"state": found.state, "real": found.real, "code": found.code});
            change.values =
                (self.route.values && values.to_string().len() <= LARGEST_VALUES).then_some(values);
            changes.push(change);
        }
        changes
    }

    fn change_line(&self, change: &Change, description: &Description, kind: Kind) -> ChangeLine {
        let path = line(&change.place());
        if !self.route.values {
            return ChangeLine { text: without_values(change), path, lines: Vec::new(), values: None };
        }
        let lines = if description.diff.is_some() { description.lines() } else { Vec::new() };
        let lines = lines.iter().map(|text| line(text)).collect();
        ChangeLine { path, text: line(&change.describe(kind)), lines, values: None }
    }

    fn revert_outcome(&self, finding: &Finding) -> Option<String> {
        let outcome = match finding.action.status {
            ActionStatus::Blocked => "The revert was blocked",
            ActionStatus::Failed => "The revert failed",
            ActionStatus::None | ActionStatus::Reverted => return None,
        };
        Some(match &finding.action.reason {
            Some(reason) if self.route.values => {
                format!("{outcome}: {}", reason.split_whitespace().collect::<Vec<_>>().join(" "))
            }
            // The reason may quote values.
            _ => format!("{outcome}. To see why: {}", self.list_command()),
        })
    }

    fn answers(&self, finding: &Finding) -> Vec<String> {
        let address = AddressPattern::exactly(&finding.address).to_string();
        let hold =
            format!("hold {} --for 4h --reason TEXT --stack {}", quoted(&address), quoted(self.events.stack));
        let hold = (!self.events.silenced.contains(&finding.id)).then_some(hold);
        let answers = finding.answers.iter().map(|offer| offer.arguments(&quoted(&finding.id)));
        // These quote values.
        let by_hand = finding.cloud_commands.iter().filter(|_| self.route.values).cloned();
        answers.chain(hold).map(|arguments| self.command(&arguments)).chain(by_hand).collect()
    }

    fn rejection(&self, finding: &Finding) -> Option<String> {
        let mut rejection = finding.rejection.clone()?;
        // The reason may quote values.
        rejection.reason.take_if(|_| !self.route.values);
        Some(format!("It was {rejection}. It stays open until a deploy has undone it."))
    }

    fn command(&self, arguments: &str) -> String {
        command(arguments, self.events.base_url)
    }
}

pub fn without_values(change: &Change) -> String {
    let happened = match (&change.addition, change.element, change.state.is_null()) {
        (Some(addition), ..) => format!("an unmanaged {} was added", line(&addition.resource_type)),
        (None, true, true) => "an element was added".to_owned(),
        (None, true, false) => "an element was removed".to_owned(),
        (None, false, _) => "changed".to_owned(),
    };
    format!("{}: {happened}", line(&change.place()))
}

pub(super) fn command(arguments: &str, base_url: Option<&str>) -> String {
    shorten(&answers::command(arguments, &answers::server_flag(base_url)), 2 * LONGEST_LINE)
}

/// The cause is a cloud's error text, which may quote values.
pub(super) fn attribution(route: &Route, search: Option<&Attribution>) -> Option<Attribution> {
    let Attribution { status, detail } = search?;
    Some(Attribution { status: *status, detail: detail.as_deref().filter(|_| route.values).map(line) })
}

pub(super) fn cloud(route: &Route, cloud: Option<&Cloud>) -> Option<Cloud> {
    let cloud = cloud.filter(|cloud| route.values || cloud.is_placed())?;
    let part = |text: &Option<String>| text.as_deref().map(line);
    Some(Cloud {
        provider: line(&cloud.provider),
        account: part(&cloud.account),
        region: part(&cloud.region),
        id: part(&cloud.id),
        arn: part(&cloud.arn),
        url: cloud.link().map(str::to_owned),
    })
}

pub(super) fn notice(route: &Route, notice: &Notice) -> Item {
    let lines = notice.detail.lines().filter(|text| !text.trim().is_empty());
    let notes = if route.values {
        lines.take(MOST_NOTICE_LINES).map(line).collect()
    } else {
        // An engine's error may quote values.
        vec!["For the details: driftd status".to_owned()]
    };
    let incident = Scope::notice(&notice.key).to_string();
    Item {
        severity: Some(notice.severity),
        notes,
        ..bare_item(incident, notice.stack.clone(), &notice.title)
    }
}

pub(super) fn upgrade_incident(ProviderUpgrade { provider, from, to }: &ProviderUpgrade) -> String {
    format!("provider-change:{}", digest(&json!([provider, from, to]).to_string()))
}

/// The all-clear that will end an incident, but for the reason.
pub(super) fn all_clear(open: &Item) -> Item {
    Item {
        event: Event::Cleared,
        severity: open.severity,
        kind: open.kind,
        address: open.address.clone(),
        cloud: open.cloud.clone(),
        changed_by: open.changed_by.clone(),
        attribution: open.attribution.clone(),
        link: open.link.clone(),
        unmanaged: open.unmanaged.clone(),
        ..bare_item(open.incident.clone(), open.stack.clone(), open.address.as_ref().unwrap_or(&open.summary))
    }
}

/// Differs when a finding's changes do, in whatever order they are listed.
pub(super) fn fingerprint(finding: &Finding) -> String {
    let mut changes: Vec<String> = finding
        .changes
        .iter()
        .map(|change| {
            let code = (finding.kind == Kind::Conflict).then_some(&change.code);
            json!([change.place(), change.state, change.real, code]).to_string()
        })
        .collect();
    changes.sort();
    digest(&format!("{} {}", finding.kind, changes.concat()))
}

pub(super) fn line(text: &str) -> String {
    shorten(text, LONGEST_LINE)
}

pub(super) fn bare_item(incident: String, stack: Option<String>, summary: &str) -> Item {
    Item {
        incident,
        event: Event::New,
        stack,
        severity: None,
        kind: None,
        exposes: false,
        address: None,
        cloud: None,
        changed_by: Vec::new(),
        attribution: None,
        opened: None,
        summary: line(summary),
        changes: Vec::new(),
        notes: Vec::new(),
        commands: Vec::new(),
        link: None,
        pull_request: None,
        unmanaged: None,
        buttons: Vec::new(),
    }
}

pub(super) fn candidates<'a>(calls: impl IntoIterator<Item = &'a ChangedBy>) -> Vec<ChangedBy> {
    let bounded = |call: &ChangedBy| ChangedBy {
        who: line(&call.who),
        action: line(&call.action),
        role: call.role.as_deref().map(line),
        ..call.clone()
    };
    calls.into_iter().take(MOST_CANDIDATES).map(bounded).collect()
}

/// Counts resource types, the commonest first.
pub(super) fn by_type<'a>(types: impl Iterator<Item = &'a str>) -> String {
    let mut counts = BTreeMap::<&str, usize>::new();
    for resource_type in types {
        *counts.entry(resource_type).or_default() += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, number)| std::cmp::Reverse(*number));
    let counts = counts.into_iter().map(|(resource_type, number)| format!("{number} {resource_type}"));
    line(&format!("By type: {}", listed(counts)))
}

fn examples(findings: &[&Finding]) -> String {
    let addresses: Vec<_> = findings.iter().take(3).map(|finding| finding.address.to_string()).collect();
    line(&format!("Among them: {}", addresses.join(", ")))
}

pub(super) fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..12])
}

/// One word for a shell.
pub(super) fn quoted(word: &str) -> Cow<'_, str> {
    shlex::try_quote(word).unwrap_or_default()
}

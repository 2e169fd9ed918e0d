//! Mass drift is one incident on a pager, which would otherwise get one for each finding.
//!
//! A mass is of findings that came in one scan and are equally grave. Nothing joins it later, so it never speaks
//! for something that nobody was paged about.

use std::collections::{BTreeMap, BTreeSet};

use super::{ChannelPass, reminder};
use crate::alert::record::{Member, Told};
use crate::alert::route::routed_severity;
use crate::alert::wording::{digest, fingerprint};
use crate::alert::{Event, Item};
use crate::drift::model::finding::{ActionStatus, Finding, Severity};

/// More new findings than this are a mass.
const MOST_PAGED_APART: usize = 10;

impl<'a> ChannelPass<'a> {
    /// Ends the masses that have no member left, and gives the IDs of the others' members. A finding that has
    /// left its mass is news again.
    pub(super) fn follow_masses(&mut self) -> BTreeSet<String> {
        let (events, masses) = (self.events, std::mem::take(&mut self.telling.record.masses));
        let mut spoken_for = BTreeSet::new();
        if masses.is_empty() {
            return spoken_for;
        }
        let open = events.open.iter().filter(|finding| finding.kind.is_drift());
        let open: BTreeMap<&String, &Finding> = open.map(|finding| (&finding.id, finding)).collect();
        for (incident, mut members) in masses {
            let has_changed = self.follow_a_common_change(&mut members, &open);
            members.retain(|id, told| open.get(id).is_some_and(|finding| self.stays(finding, told)));
            let Some(told) = self.telling.record.told.get(&incident).filter(|_| !members.is_empty()) else {
                self.close(&incident, None, "Each of them is closed, or has an alert of its own.");
                continue;
            };
            let findings: Vec<&Finding> = members.keys().filter_map(|id| open.get(id).copied()).collect();
            let is_held = members.keys().all(|id| events.silenced.contains(id));
            let again = told.second_try(events.now).or(has_changed.then_some(Event::Changed));
            let again = again.or_else(|| reminder(self.route, told, events.now).filter(|_| !is_held));
            if let Some(event) = again {
                let severity = told.severity;
                self.announce_mass(&incident, event, severity, &findings);
            }
            spoken_for.extend(members.keys().cloned());
            self.still_open.insert(incident.clone());
            self.telling.record.masses.insert(incident, members);
        }
        spoken_for
    }

    /// So many that leave only for a new value would be a new mass, and page again in every scan. They stay.
    fn follow_a_common_change(
        &self,
        members: &mut BTreeMap<String, Member>,
        open: &BTreeMap<&String, &Finding>,
    ) -> bool {
        let renewed = |(id, told): (&String, &Member)| {
            let finding = open.get(id)?;
            let now = Member { severity: told.severity, exposes: told.exposes, ..Member::of(finding) };
            (!self.stays(finding, told) && self.stays(finding, &now)).then(|| (id.clone(), now))
        };
        let changed = Vec::from_iter(members.iter().filter_map(renewed));
        let is_common = changed.len() > MOST_PAGED_APART;
        members.extend(changed.into_iter().filter(|_| is_common));
        is_common
    }

    /// Announces the masses among `findings`, and gives the rest.
    pub(super) fn gather_masses(&mut self, mut findings: Vec<&'a Finding>) -> Vec<&'a Finding> {
        if !self.route.is_pager {
            return findings;
        }
        // What exposes is kept apart from the rest of its severity: one open port must not drown.
        let mut news = BTreeMap::<(Severity, bool), Vec<&Finding>>::new();
        for &finding in &findings {
            let severity = routed_severity(finding, has_failed(finding));
            if severity >= self.route.min_severity && !self.telling.record.is_open(&finding.id) {
                news.entry((severity, finding.exposes)).or_default().push(finding);
            }
        }
        let mut gathered = BTreeSet::new();
        for ((severity, _), mass) in news.into_iter().filter(|(_, alike)| alike.len() > MOST_PAGED_APART) {
            let members: BTreeMap<String, Member> =
                mass.iter().map(|finding| (finding.id.clone(), Member::of(finding))).collect();
            // With the time, so that it is never taken for an earlier mass of the same findings.
            let key = digest(&format!("{} {:?}", self.events.now, members.keys()));
            let incident = format!("mass-drift:{key}");
            self.announce_mass(&incident, Event::New, severity, &mass);
            gathered.extend(members.keys().cloned());
            self.still_open.insert(incident.clone());
            self.telling.record.masses.insert(incident, members);
        }
        findings.retain(|finding| !gathered.contains(&finding.id));
        findings
    }

    /// It leaves once it is graver than was told, if it is high and changes again, and if the channel no longer
    /// follows its severity. Under a hold, that waits.
    fn stays(&self, finding: &Finding, told: &Member) -> bool {
        let is_same = fingerprint(finding) == told.fingerprint;
        let severity = routed_severity(finding, has_failed(finding) || (told.revert_failed && is_same));
        let is_news = severity > told.severity
            || (finding.exposes && !told.exposes)
            || (severity == Severity::High && !is_same);
        severity >= self.route.min_severity && (!is_news || self.events.silenced.contains(&finding.id))
    }

    fn announce_mass(&mut self, incident: &str, event: Event, severity: Severity, findings: &[&Finding]) {
        let item = Item { event, severity: Some(severity), ..self.wording.mass_drift(incident, findings) };
        let told = Told::of(&item, severity, self.events.now);
        self.telling.announce(item, told);
    }
}

impl Member {
    fn of(finding: &Finding) -> Member {
        let revert_failed = has_failed(finding);
        Member {
            fingerprint: fingerprint(finding),
            severity: routed_severity(finding, revert_failed),
            exposes: finding.exposes,
            revert_failed,
        }
    }
}

fn has_failed(finding: &Finding) -> bool {
    finding.action.status == ActionStatus::Failed
}

//! What a click is answered with. Errors and reasons may quote values, so a channel that carries none gets neither.

use crate::alert::{Route, line_without_values, without_values};
use crate::drift::model::answers::{PullRequestLink, Verb, command};
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::Finding;
use crate::drift::model::hold::Hold;
use crate::notify::{PlanText, Reply};
use crate::ops::OpError;
use crate::ops::proposals::{Proposal, Stage};
use crate::text::listed;

pub(super) const NO_ANSWERS: &str = "This channel no longer takes answers from Slack. Nothing was done.";
pub(super) const NOT_SHOWN: &str =
    "This finding is closed, or this channel no longer follows it. Nothing was done.";

pub(super) struct Words<'a> {
    pub route: &'a Route,
    pub server_flag: &'a str,
}

pub(super) fn not_listed(user: &str, route: &Route) -> Reply {
    let how = format!("Whoever runs driftd can add {user} to answers.users of the channel {}.", route.name);
    Reply::with_details("You may not answer drift from Slack. Nothing was done.", &[how], None)
}

pub(super) fn held(finding: &Finding, hold: &Hold) -> Reply {
    Reply::saying(&format!("{} in {} is {}.", finding.address, finding.stack, terms_of(hold)))
}

/// The message that was clicked may show earlier values, or none.
pub(super) fn edited_again(tracked: &TrackedFinding) -> Option<String> {
    let at = tracked.grounds.edited_at.filter(|at| *at > tracked.finding.first_seen)?;
    Some(format!(
        "{} changed again after it was first found; this answers the values that a scan saw at {}",
        tracked.finding.address,
        at.format("%Y-%m-%d %H:%M UTC")
    ))
}

pub(super) fn working(proposal: &Proposal) -> Reply {
    let doing = if proposal.status == Stage::Planning { "Planning" } else { "Applying" };
    Reply::saying(&format!("{doing} {}…", subject(proposal)))
}

impl Words<'_> {
    /// None if this channel cannot show all of it.
    pub fn plan(&self, proposal: &Proposal, edits: Vec<String>) -> Option<Reply> {
        let shown = |line: &String| match self.route.values {
            true => Some(line.clone()),
            false => line_without_values(line, &proposal.findings),
        };
        if proposal.patch.is_some() && !self.route.values {
            return None;
        }
        let until = proposal.expires_at?.format("%H:%M UTC");
        let mut plan = PlanText {
            title: format!(
                "The plan for {} passed its checks, and waits until {until}. It would:",
                subject(proposal)
            ),
            effects: proposal.effects.iter().map(shown).collect::<Option<_>>()?,
            warnings: proposal.warnings.iter().map(shown).collect::<Option<_>>()?,
            patch: proposal.patch.as_deref(),
        };
        // Only a revert's effects and a patch say which values are answered.
        if matches!(proposal.answer, Verb::Reject | Verb::Accept) {
            for finding in &proposal.findings {
                plan.effects.extend(finding.changes.iter().map(|change| match self.route.values {
                    true => change.describe(finding.kind),
                    false => without_values(change),
                }));
            }
        }
        plan.warnings.extend(edits);
        Reply::plan(&self.route.name, &proposal.id, &plan)
    }

    pub fn cannot_show(&self, proposal: &Proposal) -> Reply {
        let title = format!(
            "This channel cannot show the whole plan for {}, so it was discarded.",
            subject(proposal)
        );
        Reply::with_details(&title, &[format!("To see and apply it: {}", self.command_for(proposal))], None)
    }

    pub fn outcome(&self, proposal: &Proposal) -> Reply {
        let subject = subject(proposal);
        let title = match proposal.status {
            Stage::Done => format!("Done: {subject}."),
            Stage::Discarded => format!("Discarded: {subject}. Nothing was changed."),
            Stage::Refused => format!("Refused: {subject}. Nothing was changed."),
            Stage::Stale => {
                format!("The plan for {subject} is out of date. Press the alert's button to plan again.")
            }
            Stage::Failed => format!("Failed: {subject}."),
            Stage::Unknown => format!("It is not known yet how {subject} ended."),
            Stage::Planning | Stage::Ready => {
                format!("Still planning {subject}. Press the alert's button to look again.")
            }
            Stage::Applying => {
                format!("Still applying {subject}. The finding's history will have the outcome.")
            }
        };
        let mut details = Vec::from_iter(proposal.error.iter().map(|error| match self.route.values {
            true => error.clone(),
            false => format!("The cause may quote values. To see it: {}", self.command_for(proposal)),
        }));
        let opened = proposal.pull_request.as_ref().filter(|_| self.route.values);
        details.extend(opened.iter().flat_map(|opened| opened.warnings.clone()));
        let opened = opened.map(|opened| PullRequestLink { url: opened.url.clone(), number: opened.number });
        let link = opened.as_ref().and_then(PullRequestLink::link).map(|url| (url, "Open the pull request"));
        Reply::with_details(&title, &details, link)
    }

    pub fn not_offered(&self, finding: &Finding, hold: Option<&Hold>) -> Reply {
        let mut details = Vec::from_iter(hold.map(|hold| format!("It is {}.", terms_of(hold))));
        details.extend(
            finding.rejection.iter().map(|rejection| format!("It was rejected by {}.", rejection.by)),
        );
        let offers =
            finding.answers.iter().map(|offer| command(&offer.arguments(&finding.id), self.server_flag));
        details.extend(offers.map(|command| format!("Still possible: {command}")));
        let link = finding.pull_request.as_ref().and_then(PullRequestLink::link);
        let title = format!("That button no longer works for {}. Nothing was done.", finding.address);
        Reply::with_details(&title, &details, link.map(|url| (url, "Open the pull request")))
    }

    pub fn failure(&self, error: &OpError) -> Reply {
        let cause = match error {
            OpError::NotYours(_) | OpError::TooMany(_) => error.to_string(),
            _ if self.route.values => error.to_string(),
            _ => "The cause may quote values, and is in driftd's log.".to_owned(),
        };
        Reply::with_details("driftd could not answer this click.", &[cause], None)
    }

    fn command_for(&self, proposal: &Proposal) -> String {
        let ids = Vec::from_iter(proposal.findings.iter().map(|finding| finding.id.as_str())).join(" ");
        let flag = if proposal.answer == Verb::Adopt { " --pr" } else { "" };
        command(&format!("{} {ids}{flag}", proposal.answer), self.server_flag)
    }
}

fn subject(proposal: &Proposal) -> String {
    let answer = match proposal.answer {
        Verb::Revert => "the revert of",
        Verb::Reject => "the rejection of",
        Verb::Accept => "the acceptance of",
        Verb::Adopt => "the pull request for",
    };
    let places = proposal.findings.iter().map(|finding| format!("{} in {}", finding.address, finding.stack));
    format!("{answer} {}", listed(places))
}

fn terms_of(hold: &Hold) -> String {
    format!("held by {} until {}", hold.actor, hold.expires_at.format("%Y-%m-%d %H:%M UTC"))
}

//! What stands in the way of answering findings: what is known before any plan, and whose fault a refused plan is.

use super::approval::{Answer, Objection};
use super::field_managers::conflict_on;
use super::removal::why_not_removed;
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::model::finding::{Finding, Kind};
use crate::drift::model::hold::Hold;
use crate::drift::rules::Rules;
use crate::graph::dependencies::Graph;
use crate::text::{count, shorten};

/// Room for a whole explanation, with its advice at the end.
const LONGEST_REASON: usize = 4000;
const MOST_REASONS: usize = 3;

/// Findings that are not answered, each with the reason.
pub type Blocked = Vec<(TrackedFinding, String)>;

/// Why no plan need be made, going by the last scan and the holds of the finding's state.
pub fn known_obstacle(
    goal: &TrackedFinding,
    answer: Answer,
    holds: &[Hold],
    rules: &Rules,
) -> Option<String> {
    let (address, kind) = (&goal.finding.address, goal.finding.kind);
    if !(kind.is_drift() || (kind == Kind::StateStale && answer == Answer::Accept)) {
        return Some(format!("this finding is {kind}, not drift, so there is nothing to answer"));
    }
    let Answer::Revert(permissions) = answer else { return None };
    if let Some(hold) = holds.iter().find(|hold| hold.covers(goal)) {
        return Some(format!("{} is {hold}; release it with `driftd hold --release`", hold.address));
    }
    if let Some(reason) = goal.finding.why_kept_for_pull_request() {
        return Some(reason);
    }
    if kind == Kind::Deleted && !permissions.recreate {
        return Some(format!(
            "this would create {address} again, without its data; pass --recreate to allow that"
        ));
    }
    let is_taken = goal.grounds.evidence.iter().any(|own| own.prospects.has_another_manager);
    if is_taken && !permissions.replace {
        return Some(conflict_on(address));
    }
    goal.why_contended().or_else(|| why_not_removed(goal, rules, permissions.remove))
}

/// Why these findings are not to be reverted as the work of `who`. A finding is all the drift of one resource,
/// and a search also finds a part of a name.
pub fn why_not_theirs(findings: &[Finding], who: &str) -> Option<String> {
    let others = findings.iter().filter_map(|finding| {
        let other = finding.changed_by.iter().find(|author| !has_words(&author.who, who))?;
        let line = format!("{} {}: {} may have changed it", finding.id, finding.address, other.who);
        Some(format!("\n  {}", shorten(&line, LONGEST_REASON)))
    });
    let lines: String = others.collect();
    (!lines.is_empty()).then(|| {
        format!("blocked: somebody else's change could be undone too; name the IDs that you mean:{lines}")
    })
}

fn has_words(name: &str, wanted: &str) -> bool {
    let words = |text: &str| {
        text.to_lowercase().split(|letter: char| !letter.is_alphanumeric()).collect::<Vec<_>>().join(" ")
    };
    format!(" {} ", words(name)).contains(&format!(" {} ", words(wanted).trim()))
}

/// The goals that must have caused some objection to their plan, and whether any objection is left over.
///
/// An objection to one goal is not held against another that depends on it, whose own plan would pass it by.
pub fn blame(goals: &[TrackedFinding], objections: &[Objection], graph: &Graph) -> (Blocked, bool) {
    let is_goal = |objection: &Objection| {
        goals.iter().any(|goal| objection.resource.as_ref() == Some(&goal.finding.address))
    };
    let mut is_placed = vec![false; objections.len()];
    let mut culprits = Blocked::new();
    for goal in goals {
        let needed = graph.with_dependencies([&goal.grounds.state_address]);
        let mut own = Vec::new();
        for (objection, is_placed) in objections.iter().zip(&mut is_placed) {
            let Some(resource) = &objection.resource else { continue };
            if *resource == goal.finding.address || (needed.contains(resource) && !is_goal(objection)) {
                own.push(objection);
                *is_placed = true;
            }
        }
        if !own.is_empty() {
            culprits.push((goal.clone(), reasons(own)));
        }
    }
    (culprits, is_placed.contains(&false))
}

/// The first few reasons, as one.
pub fn reasons<'a>(objections: impl IntoIterator<Item = &'a Objection>) -> String {
    let reasons = objections.into_iter().take(MOST_REASONS).map(|objection| objection.reason.as_str());
    reasons.collect::<Vec<_>>().join(". Also, ")
}

/// For a person who asked about `asked` findings. Of several, it names each that is in the way, and no other.
pub fn refusal(blocked: &Blocked, asked: usize) -> String {
    if let ([(_, reason)], 1) = (blocked.as_slice(), asked) {
        return format!("blocked: {reason}");
    }
    let lines = blocked.iter().map(|(TrackedFinding { finding, .. }, reason)| {
        format!("\n  {} {}", finding.id, shorten(&format!("{}: {reason}", finding.address), LONGEST_REASON))
    });
    format!(
        "blocked: nothing was changed, because of {} of the {asked}:{}",
        count(blocked.len(), "finding"),
        lines.collect::<String>()
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::drift::judge::tests::RULES;
    use crate::drift::judge::tests::model::Estate;
    use crate::drift::model::answers::PullRequestLink;
    use crate::drift::revert::approval::Permissions;

    /// `t.goal` depends on `t.base`. It and `t.other` have drifted, and so has `t.user`, which depends on it.
    fn drifted() -> (Vec<TrackedFinding>, Graph) {
        let mut estate = Estate::default().depending("t.goal", "t.base").depending("t.user", "t.goal");
        for address in ["t.base", "t.goal", "t.other", "t.user"] {
            estate = estate.with(address, json!({ "size": 1 }), json!({}));
        }
        for address in ["t.goal", "t.other", "t.user"] {
            estate.by_hand(address, json!({ "size": 2 }));
        }
        (estate.judge().open, Graph::of(&estate.pass().state))
    }

    #[test]
    fn a_goal_is_blamed_for_itself_and_for_dependencies_that_are_no_goals() {
        let (goals, graph) = drifted();
        for (about, blamed, is_left_over) in [
            (Some("t.goal"), "t.goal", false),
            (Some("t.base"), "t.goal t.user", false),
            (Some("t.other"), "t.other", false),
            (Some("t.new"), "", true),
            (None, "", true),
        ] {
            let objection =
                Objection { resource: about.map(|about| about.parse().unwrap()), reason: "no".into() };
            let (culprits, left) = blame(&goals, &[objection], &graph);
            let names: Vec<String> =
                culprits.iter().map(|(goal, _)| goal.finding.address.to_string()).collect();
            assert_eq!((names.join(" ").as_str(), left), (blamed, is_left_over), "{about:?}");
        }
    }

    #[test]
    fn a_hold_and_a_pull_request_stop_a_revert_and_no_accept() {
        let revert = Answer::Revert(Permissions::default());
        let mut goal = drifted().0.remove(0);
        let hold = |address: &str| Hold {
            stack: "prod".into(),
            address: address.parse().unwrap(),
            reason: "an incident".into(),
            actor: "oncall".into(),
            expires_at: Default::default(),
        };
        assert_eq!(known_obstacle(&goal, revert, &[hold("t.base")], &RULES), None);
        assert!(known_obstacle(&goal, revert, &[hold("t.goal")], &RULES).unwrap().contains("an incident"));
        goal.finding.pull_request = Some(PullRequestLink { url: "https://forge.test/7".into(), number: 7 });
        assert!(known_obstacle(&goal, revert, &[], &RULES).unwrap().contains("https://forge.test/7"));
        assert_eq!(known_obstacle(&goal, Answer::Accept, &[hold("t.goal")], &RULES), None);
    }

    #[test]
    fn a_finding_is_somebodys_only_if_each_of_its_authors_has_that_whole_name() {
        let author = |who: &&str| {
            let author =
                json!({ "who": who, "how": "console", "action": "Tag", "at": "2026-01-01T00:00:00Z" });
            serde_json::from_value(author).unwrap()
        };
        for (authors, is_theirs) in [
            (&["Intern@example.com", "role/intern"][..], true),
            (&["intern", "oncall"], false),
            (&["internal-oncall"], false),
        ] {
            let changed_by = authors.iter().map(author).collect();
            let finding = Finding { changed_by, ..drifted().0.remove(0).finding };
            assert_eq!(why_not_theirs(&[finding], "intern").is_none(), is_theirs, "{authors:?}");
        }
    }

    #[test]
    fn a_refusal_of_several_has_one_line_for_each_that_is_in_the_way() {
        let (goals, _) = drifted();
        let text = refusal(&vec![(goals[1].clone(), "two\nlines".into())], goals.len());
        assert_eq!(text.lines().nth(1), Some(&*format!("  {} t.other: two\\nlines", goals[1].finding.id)));
        assert_eq!(text.lines().count(), 2);
    }
}

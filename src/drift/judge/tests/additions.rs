use serde_json::json;

use super::model::Estate;
use super::*;
use crate::drift::model::addition::{Addition, Child};
use crate::drift::model::finding::{Kind, Severity};
use crate::drift::plan::lifecycle::Declaration;
use crate::drift::revert::approval::Answer;
use crate::drift::revert::outcome::outcome_of;

const USER: &str = "aws_iam_user.ci";
const ADMIN: &str = "arn:aws:iam::aws:policy/AdministratorAccess";
const BILLING: &str = "arn:aws:iam::111111111111:policy/billing";
const NOTHING: [&str; 0] = [];

fn user_in(account: &str, address: &str, name: &str) -> Estate {
    let arn = format!("arn:aws:iam::{account}:user/{name}");
    Estate::default().with(
        address,
        json!({ "name": name, "tags": { "A": "a" } }),
        json!({ "id": name, "arn": arn }),
    )
}

/// Looked at once, with these policies.
fn user(policies: &[&str]) -> Estate {
    let mut estate = user_in("111111111111", USER, "ci");
    assert_eq!(estate.attach(policies).added(), NOTHING);
    estate
}

fn attaching(estate: Estate, policy: &str) -> Estate {
    estate.with("aws_iam_user_policy_attachment.it", json!({ "user": "ci", "policy_arn": policy }), json!({}))
}

impl Estate {
    /// Makes these all of the user's attached policies.
    fn attach(&mut self, policies: &[&str]) -> &mut Estate {
        let child = |arn: &&str| Child {
            key: (*arn).to_owned(),
            values: json!({ "policy_arn": arn }),
            addition: Addition {
                resource_type: "aws_iam_user_policy_attachment".into(),
                import_id: format!("ci/{arn}"),
            },
            made_by: None,
        };
        let found = policies.iter().map(child).collect();
        let user = self.state.keys().find(|address| address.starts_with("aws_iam_user.")).unwrap();
        let children = Children { kind: "attached_policies".into(), found, unchecked: None };
        self.children = [(user.parse().unwrap(), vec![children])].into();
        self
    }

    fn list(&mut self) -> &mut Children {
        &mut self.children.values_mut().next().unwrap()[0]
    }

    fn denied(&mut self) -> &mut Estate {
        self.attach(&[]).list().unchecked = Some("denied".into());
        self
    }

    /// Scans, and gives the policies of the additions that are drift.
    fn added(&mut self) -> Vec<String> {
        let drift = self.judge().open.into_iter().filter(|open| open.finding.kind.is_drift());
        drift
            .flat_map(|open| {
                Vec::from_iter(
                    open.additions().map(|(_, added)| added.addition.import_id.replacen("ci/", "", 1)),
                )
            })
            .collect()
    }

    fn why_closed(&mut self) -> Vec<ClosedBecause> {
        let closed = self.judge().closed.into_iter().filter(|(finding, _)| finding.kind.is_drift());
        closed.map(|(_, because)| because).collect()
    }
}

#[test]
fn what_was_there_first_is_unmanaged_and_what_comes_later_is_drift_until_it_goes() {
    let mut estate = user(&[BILLING]);
    let judgement = estate.attach(&[BILLING, ADMIN]).judge();
    assert_eq!(
        Vec::from_iter(judgement.unmanaged.iter().map(|one| one.addition.import_id.clone())),
        [format!("ci/{BILLING}")]
    );
    let finding = &judgement.open[0].finding;
    assert_eq!(
        (finding.kind, finding.severity, finding.exposes, finding.absorbed),
        (Kind::OutOfBand, Some(Severity::High), true, false)
    );
    assert_eq!(
        json!(finding.changes),
        json!([{ "path": "attached_policies", "element": true, "state": null, "real": { "policy_arn": ADMIN }, "code": null,
                 "addition": { "type": "aws_iam_user_policy_attachment", "import_id": format!("ci/{ADMIN}") } }])
    );
    estate.now += chrono::TimeDelta::hours(1);
    let later = estate.absorb().deploy().judge().open.remove(0);
    assert!(later.is_same_drift(&judgement.open[0]) && later.window() == judgement.open[0].window());
    assert_eq!(estate.attach(&[]).why_closed(), [ClosedBecause::BackAtExpected]);
    assert_eq!(estate.attach(&[BILLING]).added(), [BILLING]);
}

#[test]
fn a_list_that_failed_or_was_not_made_closes_nothing_and_forgets_nothing() {
    let mut estate = user(&[BILLING]);
    estate.attach(&[BILLING, ADMIN]).scan();
    assert_eq!(estate.denied().added(), [ADMIN]);
    assert_eq!(estate.judge().unchecked.len(), 1);
    estate.children.clear();
    assert_eq!(estate.added(), [ADMIN]);
    assert_eq!(estate.attach(&[BILLING]).added(), NOTHING);
}

#[test]
fn the_first_look_is_the_first_complete_list() {
    let mut estate = user_in("111111111111", USER, "ci");
    estate.denied().scan();
    assert_eq!(estate.attach(&[BILLING]).added(), NOTHING);
    assert_eq!(estate.attach(&[BILLING, ADMIN]).added(), [ADMIN]);
}

#[test]
fn what_a_stack_of_that_account_manages_or_a_service_made_is_no_addition() {
    assert_eq!(attaching(user(&[]), ADMIN).attach(&[ADMIN, BILLING]).added(), [BILLING]);
    let other = |account| attaching(user_in(account, "aws_iam_user.other", "other"), ADMIN);
    assert_eq!(user(&[]).beside(&other("111111111111")).attach(&[ADMIN]).added(), NOTHING);
    assert_eq!(user(&[]).beside(&other("222222222222")).attach(&[ADMIN]).added(), [ADMIN]);
    let mut estate = user(&[]);
    estate.attach(&[ADMIN]).list().found[0].made_by = Some("a service".into());
    let judgement = estate.judge();
    assert!(judgement.open.is_empty() && judgement.unmanaged.is_empty());
}

#[test]
fn an_addition_that_code_comes_to_manage_closes_and_is_no_repair() {
    let mut estate = user(&[]);
    estate.attach(&[ADMIN]).scan();
    assert_eq!(attaching(estate, ADMIN).why_closed(), [ClosedBecause::AdditionExplained]);
}

#[test]
fn an_import_block_explains_an_addition_only_while_the_code_has_it() {
    let mut estate = user(&[]);
    estate.attach(&[ADMIN]).scan();
    let mut pass = estate.pass();
    let values = json!({ "user": "ci", "policy_arn": ADMIN, "withheld": "CANARY" });
    let declaration =
        Declaration { ignore_changes: vec!["withheld".parse().unwrap()], ..Declaration::default() };
    pass.declarations.insert("aws_iam_user_policy_attachment.it".parse().unwrap(), declaration);
    pass.import("aws_iam_user_policy_attachment.it", &values);
    assert!(
        pass.judge(&RULES, &Neighbours::new(), &mut estate.memory)
            .open
            .iter()
            .all(|open| !open.finding.kind.is_drift())
    );
    assert_eq!(estate.added(), [ADMIN]);
}

#[test]
fn a_parent_that_moved_keeps_its_known_children_and_one_that_left_does_not() {
    let mut moved =
        Estate { memory: user(&[BILLING]).memory, ..user_in("111111111111", "aws_iam_user.moved", "ci") };
    assert_eq!(moved.attach(&[BILLING, ADMIN]).added(), [ADMIN]);
    let mut left = Estate { memory: moved.memory, ..Estate::of_logs() };
    left.scan();
    assert!(left.memory.known_children.is_empty());
}

#[test]
fn a_rule_silences_an_addition_while_it_stands_and_ignore_changes_does_not() {
    assert_eq!(user(&[]).ignoring(USER, "").attach(&[ADMIN]).added(), [ADMIN]);
    let mut estate = user(&[]).ruled_by("[[rule]]\nattribute = 'attached_policies'\nseverity = 'ignore'");
    assert_eq!(estate.attach(&[ADMIN]).judge().open[0].finding.kind, Kind::Ignored);
    estate.rules = None;
    assert_eq!(estate.added(), [ADMIN]);
}

#[test]
fn an_addition_shares_a_finding_with_other_drift_and_outlasts_it() {
    let mut estate = user(&[]);
    estate.attach(&[ADMIN]).by_hand(USER, json!({ "tags": { "A": "hand" } }));
    let both = estate.judge().open.remove(0);
    assert_eq!((both.finding.changes.len(), both.has_nothing_to_store()), (2, false));
    assert!(both.why_only_by_hand().unwrap().contains(ADMIN));
    let rest = estate.by_hand(USER, json!({ "tags": { "A": "a" } })).judge().open.remove(0);
    assert_eq!(
        (&rest.finding.id, rest.finding.changes.len(), rest.has_nothing_to_store()),
        (&both.finding.id, 1, true)
    );
}

#[test]
fn accepting_takes_the_additions_that_the_person_saw_and_no_later_one() {
    let mut estate = user(&[]);
    let goal = estate.attach(&[BILLING]).judge().open.remove(0);
    let accept = |mut judgement: Judgement| {
        outcome_of(&mut judgement, &goal, Answer::Accept, &ClosedBecause::NoLongerApplies, None);
        (judgement.open.len(), judgement.accepted_children.into_values().flatten().count())
    };
    assert_eq!(accept(estate.judge()), (0, 1));
    assert_eq!(accept(estate.attach(&[BILLING, ADMIN]).judge()), (1, 0));
}

#[test]
fn a_secret_in_a_childs_name_is_masked_and_a_kind_is_no_secrets_name() {
    let secret = "CANARY-that-is-long-enough";
    let mut estate = user(&[]).with("aws_db_instance.it", json!({ "password": secret }), json!({}));
    let judgement = estate.attach(&[&format!("{BILLING}-{secret}")]).judge();
    assert!(!json!(judgement.open[0].finding.changes[0]).to_string().contains(secret));

    let mut estate = user(&[]);
    estate.attach(&[]).list().kind = "access_keys".into();
    estate.scan();
    estate.attach(&[BILLING]).list().kind = "access_keys".into();
    assert_eq!(estate.judge().open[0].finding.changes[0].real["policy_arn"], BILLING);
    assert_eq!(estate.denied().added(), [BILLING]);
}

#[test]
fn a_user_that_a_deploy_moved_to_another_path_is_not_looked_at_anew() {
    let mut estate = user_in("111111111111", USER, "ci");
    estate.by_hand(USER, json!({ "unique_id": "AIDA1" })).absorb().attach(&[]).scan();
    estate.by_hand(USER, json!({ "arn": "arn:aws:iam::111111111111:user/staff/ci" })).absorb();
    assert_eq!(estate.attach(&[ADMIN]).added(), [ADMIN]);
}

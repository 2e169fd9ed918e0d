use proptest::prelude::*;
use serde_json::{Map, json};

use super::*;
use crate::drift::additions::child_of;
use crate::drift::estate::cloud::{Cloud, Location};
use crate::drift::judge::tests::model::{Estate, ingress};
use crate::drift::judge::tests::{KEY, RULES};
use crate::drift::model::addition::Children;
use crate::drift::model::finding::UNKNOWN;
use crate::drift::plan::{Diff, Plan, PlannedAction, ResourceChange};
use crate::drift::view::Knowledge;

const GROUP: &str = "aws_security_group.web";
const ROLE: &str = "aws_iam_role.app";
const BUCKET: &str = "aws_s3_bucket.site";
const TABLE: &str = "aws_route_table.main";
const ADMIN: &str = "arn:aws:iam::aws:policy/AdministratorAccess";
const ACCOUNT: &str = "111111111111";

/// One object with drift, as the judge and a fresh look see it.
struct Case {
    goal: TrackedFinding,
    stored: Value,
    real: Value,
    children: Vec<Children>,
    /// The stack's other findings.
    others: Vec<TrackedFinding>,
}

impl Case {
    fn new(address: &str, code: Value, stored: Value, by_hand: Value) -> Case {
        let merged = |parts: &[&Value]| -> Value {
            let fields = parts.iter().flat_map(|part| part.as_object().cloned().unwrap_or_default());
            Map::from_iter(fields).into()
        };
        let (whole, real) = (merged(&[&code, &stored]), merged(&[&code, &stored, &by_hand]));
        let mut estate = Estate::default().with(address, code, stored);
        let goal = estate.by_hand(address, by_hand).judge().open.remove(0);
        Case { goal, stored: whole, real, children: Vec::new(), others: Vec::new() }
    }

    /// `item` is as the kind's list gives it.
    fn with_child(address: &str, stored: Value, kind: &str, item: Value) -> Case {
        let mut estate = Estate::default().with(address, json!({}), stored.clone());
        let parent_type = address.split('.').next().unwrap();
        let rule = RULES.children(parent_type).into_iter().find(|rule| rule.kind == kind).unwrap();
        let mut children = vec![Children { kind: kind.into(), found: Vec::new(), unchecked: None }];
        estate.children = [(address.parse().unwrap(), children.clone())].into();
        estate.judge();
        children[0].found.extend(child_of(rule, &stored, &item));
        estate.children = [(address.parse().unwrap(), children.clone())].into();
        Case {
            goal: estate.judge().open.remove(0),
            real: stored.clone(),
            stored,
            children,
            others: Vec::new(),
        }
    }

    fn removal(&self) -> Removal<'static> {
        let mut all = removals(&self.goal, &RULES);
        assert_eq!(all.len(), 1);
        all.remove(0)
    }

    fn target(&self) -> Result<Target<'static>, String> {
        let location = in_account(Some(ACCOUNT));
        let unanswered = Vec::from_iter(&self.others);
        let sight = Sight {
            unanswered: &unanswered,
            stored: &self.stored,
            real: &self.real,
            children: &self.children,
            location: Some(&location),
        };
        let mut target = Target::find(&self.goal, self.removal(), 0, sight, &Knowledge::new(&RULES, &KEY))?;
        let none = |kind: &String| Children { kind: kind.clone(), found: Vec::new(), unchecked: None };
        let kinds = RULES.children(&target.address.resource_type);
        target.dependants = kinds.into_iter().map(|rule| none(&rule.kind)).collect();
        Ok(target)
    }

    /// The objections to deleting `imported`.
    fn check(&self, imported: &Value, watched: &[Watched]) -> String {
        objections(self.target().unwrap(), imported, watched)
    }
}

fn objections(target: Target<'_>, imported: &Value, watched: &[Watched]) -> String {
    let checked = approve_removal(deleting(&target, imported), &[target], watched, None, &RULES);
    checked.err().unwrap_or_default().into_iter().map(|objection| objection.reason).collect()
}

fn in_account(account: Option<&str>) -> Location {
    let cloud = Cloud { account: account.map(str::to_owned), ..Cloud::default() };
    Location { cloud, configuration: format!("{account:?}") }
}

fn deleting(target: &Target<'_>, object: &Value) -> Plan {
    let movement = Diff { action: PlannedAction::Delete, before: object.clone(), ..Diff::default() };
    let change = ResourceChange { movement, ..ResourceChange::default() };
    Plan { changes: [(target.address.clone(), change)].into(), ..Plan::default() }
}

fn watched(of_type: &str, values: Value) -> Watched {
    let address = format!("{of_type}.it").parse().unwrap();
    Watched { stack: Some("other".into()), address, values, location: None, is_pending: false }
}

fn with(mut object: Value, name: &str, value: Value) -> Value {
    object[name] = value;
    object
}

fn open_port() -> Case {
    let stored = json!({ "id": "sg-1", "region": "eu-west-1", "ingress": [ingress(5432, &["10.0.0.0/8"])] });
    Case::new(GROUP, json!({}), stored, json!({ "ingress": [ingress(5432, &["0.0.0.0/0", "10.0.0.0/8"])] }))
}

fn rule(port: u16, sources: &[&str]) -> Value {
    json!({
        "id": format!("sgrule-{port}{sources:?}"), "security_group_id": "sg-1", "type": "ingress", "protocol": "tcp",
        "from_port": port, "to_port": port, "cidr_blocks": sources, "self": false, "region": "eu-west-1",
    })
}

fn role(by_hand: Value) -> Case {
    let arn = format!("arn:aws:iam::{ACCOUNT}:role/app");
    let inline = json!([{ "name": "old", "policy": policy(&["Old"]) }]);
    let stored = json!({ "id": "app", "arn": arn, "managed_policy_arns": [], "inline_policy": inline });
    Case::new(ROLE, json!({ "name": "app" }), stored, by_hand)
}

fn policy(names: &[&str]) -> String {
    let statement =
        |name: &&str| json!({ "Sid": name, "Effect": "Allow", "Action": "s3:*", "Principal": "*" });
    json!({ "Version": "2012-10-17", "Statement": Vec::from_iter(names.iter().map(statement)) }).to_string()
}

fn bucket(before: &str, after: &str) -> Case {
    let stored = json!({ "id": "site", "policy": before });
    Case::new(BUCKET, json!({ "bucket": "site" }), stored, json!({ "policy": after }))
}

#[test]
fn an_added_rule_is_named_with_its_import_id_and_its_command() {
    let case = open_port();
    let name = "the aws_security_group_rule sg-1_ingress_tcp_5432_5432_0.0.0.0/0";
    assert_eq!(case.removal().name, name);
    assert_eq!(
        case.removal().command.unwrap(),
        "aws ec2 revoke-security-group-ingress --group-id=sg-1 --ip-permissions \
         '[{\"FromPort\":5432,\"IpProtocol\":\"tcp\",\"IpRanges\":[{\"CidrIp\":\"0.0.0.0/0\"}],\"ToPort\":5432}]' \
         --region=eu-west-1"
    );
    let refusal = why_not_removed(&case.goal, &RULES, false).unwrap();
    assert!(
        refusal.ends_with(&format!("`driftd revert {} --remove` would delete {name}", case.goal.finding.id))
    );
    assert_eq!(why_not_removed(&case.goal, &RULES, true), None);
    assert!(is_only_added(&case.goal, &RULES));
    assert!(!is_only_added(&role(json!({ "managed_policy_arns": [ADMIN], "name": "other" })).goal, &RULES));

    let mut target = case.target().unwrap();
    target.reach_from(Some("eu-west-1"));
    target.reach_from(Some("us-east-1"));
    assert_eq!(target.import_id, "sg-1_ingress_tcp_5432_5432_0.0.0.0/0@eu-west-1");
}

#[test]
fn what_the_code_decides_is_left_to_its_plan() {
    let rules = json!({ "ingress": [ingress(443, &["10.0.0.0/8"])] });
    let by_hand = json!({ "ingress": [ingress(443, &["10.0.0.0/8"]), ingress(22, &["0.0.0.0/0"])] });
    assert!(removals(&Case::new(GROUP, rules, json!({ "id": "sg-1" }), by_hand).goal, &RULES).is_empty());
}

#[test]
fn an_import_that_is_wider_or_of_another_object_is_refused() {
    let (case, right) = (open_port(), rule(5432, &["0.0.0.0/0"]));
    assert_eq!(case.check(&right, &[watched("aws_security_group_rule", rule(5432, &["10.0.0.0/8"]))]), "");
    for wrong in [
        rule(5432, &["0.0.0.0/0", "10.0.0.0/8"]),
        rule(22, &["0.0.0.0/0"]),
        with(right.clone(), "to_port", json!(6000)),
        with(right.clone(), "type", json!("egress")),
        with(right.clone(), "self", json!(true)),
        with(right.clone(), "ipv6_cidr_blocks", json!(["::/0"])),
        with(right.clone(), "security_group_id", json!("sg-2")),
        with(right.clone(), "region", json!("us-east-1")),
    ] {
        assert!(case.check(&wrong, &[]).contains("is not exactly what was added"), "{wrong}");
    }

    let user = json!({ "id": "ci", "name": "ci" });
    let case = Case::with_child("aws_iam_user.ci", user, "groups", json!({ "group": "ops" }));
    assert_eq!(case.check(&json!({ "user": "ci", "groups": ["ops"] }), &[]), "");
    assert_ne!(case.check(&json!({ "user": "ci", "groups": ["ops", "dev"] }), &[]), "");
}

#[test]
fn what_a_watched_stack_manages_in_any_spelling_stays() {
    let imported = with(rule(5432, &["0.0.0.0/0"]), "security_group_rule_id", json!("sgr-1"));
    let modern = |port: u16, id: &str| {
        let values = json!({
            "security_group_id": "sg-1", "security_group_rule_id": id, "ip_protocol": "6",
            "from_port": port, "to_port": port, "cidr_ipv4": "0.0.0.0/0",
        });
        watched("aws_vpc_security_group_ingress_rule", values)
    };
    for (other, expected) in [
        (watched("aws_security_group_rule", rule(5432, &["192.0.2.0/24", "0.0.0.0/0"])), "manages"),
        (modern(5432, "sgr-2"), "in the stack other manages"),
        (Watched { is_pending: true, ..modern(5432, "sgr-1") }, "has undeployed code for"),
        // It was edited by hand, and its own stack has not seen that yet.
        (modern(443, "sgr-1"), "depends on"),
        (
            watched("aws_vpc_security_group_rules_exclusive", json!({ "security_group_id": "sg-1" })),
            "manages",
        ),
    ] {
        assert!(open_port().check(&imported, &[other]).contains(expected), "{expected}");
    }
    assert_eq!(open_port().check(&imported, &[modern(443, "sgr-2")]), "");

    let route = |gateway: &str| json!({ "cidr_block": "0.0.0.0/0", "gateway_id": gateway });
    let managed = |gateway: &str| json!({ "route_table_id": "rtb-1", "destination_cidr_block": "0.0.0.0/0", "gateway_id": gateway });
    let case = Case::new(
        TABLE,
        json!({}),
        json!({ "id": "rtb-1", "route": [] }),
        json!({ "route": [route("igw-2")] }),
    );
    assert_eq!(case.check(&managed("igw-2"), &[]), "");
    assert_ne!(case.check(&managed("igw-2"), &[watched("aws_route", managed("igw-1"))]), "");
}

#[test]
fn a_namesake_stands_in_the_way_unless_it_is_known_to_be_in_another_account() {
    let case = role(json!({ "managed_policy_arns": [ADMIN] }));
    let attachment = json!({ "id": "app/admin", "role": "app", "policy_arn": ADMIN });
    for (account, is_kept) in [(Some(ACCOUNT), true), (None, true), (Some("222222222222"), false)] {
        let other = watched("aws_iam_role_policy_attachment", attachment.clone());
        let other = Watched { location: Some(in_account(account)), ..other };
        assert_eq!(case.check(&attachment, &[other]).contains("manages"), is_kept, "{account:?}");
    }
}

#[test]
fn nothing_is_deleted_that_a_managed_resource_hangs_on() {
    let balancer = json!({ "id": "arn:lb", "arn": "arn:lb" });
    let listener =
        json!({ "arn": "arn:listener/a", "load_balancer_arn": "arn:lb", "port": 80, "protocol": "HTTP" });
    let case = Case::with_child("aws_lb.web", balancer, "listeners", listener.clone());
    let rule_of = |arn: &str| [watched("aws_lb_listener_rule", json!({ "listener_arn": arn }))];
    assert!(case.check(&listener, &rule_of("arn:listener/a")).contains("depends on"));
    assert_eq!(case.check(&listener, &rule_of("arn:listener/ab")), "");

    let arn = format!("arn:aws:lambda:eu-west-1:{ACCOUNT}:function:api");
    let function = json!({ "id": "api", "function_name": "api", "arn": arn });
    let case = Case::with_child("aws_lambda_function.api", function, "aliases", json!({ "name": "live" }));
    let permission = watched("aws_lambda_permission", json!({ "function_name": "api", "qualifier": "live" }));
    assert!(
        case.check(&json!({ "function_name": arn, "name": "live" }), &[permission]).contains("depends on")
    );
}

#[test]
fn a_deletion_that_cascades_or_may_is_refused_with_the_command() {
    let listener =
        json!({ "arn": "arn:listener/a", "load_balancer_arn": "arn:lb", "port": 80, "protocol": "HTTP" });
    let balancer = json!({ "id": "arn:lb", "arn": "arn:lb" });
    let case = Case::with_child("aws_lb.web", balancer, "listeners", listener.clone());
    let found = child_of(RULES.children("aws_lb_listener")[0], &listener, &json!({ "arn": "arn:rule/1" }));
    let rules = |found, unchecked| vec![Children { kind: "rules".into(), found, unchecked }];
    for (dependants, expected) in [
        (rules(Vec::from_iter(found), None), "would also delete its rules: arn:rule/1"),
        (rules(Vec::new(), Some("denied".into())), "cannot be listed: denied"),
        (Vec::new(), "were not listed"),
    ] {
        let said = objections(Target { dependants, ..case.target().unwrap() }, &listener, &[]);
        assert!(said.contains(expected) && said.contains("`aws elbv2 delete-listener "), "{said}");
    }
}

#[test]
fn a_policy_goes_only_if_all_of_it_was_added() {
    let two = policy(&["A", "B"]);
    let case = bucket("", &two);
    assert_eq!(case.removal().evidence, [0, 1]);
    assert_eq!(case.check(&json!({ "bucket": "site", "policy": two }), &[]), "");
    assert_ne!(case.check(&json!({ "bucket": "site", "policy": policy(&["A", "B", "C"]) }), &[]), "");
    assert!(bucket(&policy(&["A"]), &two).target().err().unwrap().contains("holds more than was added"));
    assert!(bucket(&policy(&["A"]), &policy(&["B"])).target().err().unwrap().contains("was edited"));
}

#[test]
fn an_element_that_was_edited_or_has_moved_since_is_no_target() {
    let edited = role(json!({ "inline_policy": [{ "name": "old", "policy": policy(&["New"]) }] }));
    assert!(edited.target().err().unwrap().contains("was edited"));

    let mut case = open_port();
    case.real = case.stored.clone();
    assert!(case.target().err().unwrap().contains("no longer as it was last scanned"));

    let key = json!({ "id": "AKIA1", "status": "Active" });
    let mut case =
        Case::with_child("aws_iam_user.ci", json!({ "id": "ci", "name": "ci" }), "access_keys", key);
    case.children[0].found[0].values["status"] = "Inactive".into();
    assert!(case.target().err().unwrap().contains("no longer as it was last scanned"));
    case.children[0].unchecked = Some("denied".into());
    assert!(case.target().err().unwrap().contains("cannot be listed: denied"));
}

#[test]
fn an_edit_stays_an_edit_and_an_addition_an_addition_once_the_state_has_absorbed_it() {
    let inline = |name: &str, text: &str| json!({ "name": name, "policy": policy(&[text]) });
    for is_scanned_between in [true, false] {
        for (now, is_edit) in [
            (json!([inline("old", "New")]), true),
            (json!([inline("old", "Old"), inline("new", "New")]), false),
        ] {
            let stored = json!({ "id": "app", "inline_policy": [inline("old", "Old")] });
            let mut estate = Estate::default().with(ROLE, json!({ "name": "app" }), stored);
            estate.judge();
            estate.by_hand(ROLE, json!({ "inline_policy": now }));
            if is_scanned_between {
                estate.judge();
            }
            estate.absorb().judge();
            let goal = estate.judge().open.remove(0);
            let refusal = why_not_removed(&goal, &RULES, true);
            assert_eq!(refusal.is_some_and(|text| text.contains("was edited")), is_edit, "{now}");
        }
    }
}

#[test]
fn no_command_is_given_for_a_statement_that_was_only_edited() {
    let arn = format!("arn:aws:sns:eu-west-1:{ACCOUNT}:orders");
    let stored = json!({ "id": arn, "arn": arn, "policy": policy(&["Partner"]) });
    for (now, is_edit) in
        [(policy(&["Partner"]).replace("s3:*", "sns:*"), true), (policy(&["Partner", "New"]), false)]
    {
        let case = Case::new("aws_sns_topic.orders", json!({}), stored.clone(), json!({ "policy": now }));
        assert_eq!(case.removal().command.is_none(), is_edit, "{now}");
    }
}

#[test]
fn what_came_while_a_managed_one_of_its_type_went_may_be_that_one() {
    for (group, is_refused) in [("sg-1", true), ("sg-2", false)] {
        let managed = with(rule(5432, &["10.0.0.0/24"]), "security_group_id", json!(group));
        let mut estate = Estate::of_logs().with("aws_security_group_rule.db", managed, json!({}));
        estate.real.remove("aws_security_group_rule.db");
        let case = Case { others: estate.judge().open, ..open_port() };
        assert_eq!(case.target().is_err_and(|text| text.contains("--remove --recreate")), is_refused);
    }
}

#[test]
fn undeployed_code_counts_though_only_an_apply_would_tell_its_values() {
    let pending = |of_type, values| [Watched { is_pending: true, ..watched(of_type, values) }];
    let case = role(json!({ "managed_policy_arns": [ADMIN] }));
    let attachment = json!({ "id": "app/admin", "role": "app", "policy_arn": ADMIN });
    for (role, policy, is_kept) in
        [("app", UNKNOWN, true), (UNKNOWN, ADMIN, true), ("other", UNKNOWN, false), (UNKNOWN, UNKNOWN, false)]
    {
        let code = pending("aws_iam_role_policy_attachment", json!({ "role": role, "policy_arn": policy }));
        assert_eq!(case.check(&attachment, &code).contains("undeployed code"), is_kept, "{role} {policy}");
    }

    let zone = json!({ "id": "Z1", "zone_id": "Z1", "name": "example.com" });
    for (fqdn, name, is_kept) in [
        ("api.example.com", "api", true),
        ("example.com", "", true),
        ("api.example.com", "www", false),
        ("api.example.com", "", false),
    ] {
        let record = json!({ "name": fqdn, "fqdn": fqdn, "zone_id": "Z1", "type": "A", "ttl": 60, "records": ["192.0.2.7"] });
        let case = Case::with_child("aws_route53_zone.main", zone.clone(), "records", record.clone());
        let code = pending("aws_route53_record", json!({ "zone_id": "Z1", "name": name, "type": "A" }));
        assert_eq!(case.check(&record, &code).contains("undeployed code"), is_kept, "{fqdn} {name}");
    }

    let listener =
        json!({ "arn": "arn:listener/a", "load_balancer_arn": "arn:lb", "port": 80, "protocol": "HTTP" });
    let case = Case::with_child(
        "aws_lb.web",
        json!({ "id": "arn:lb", "arn": "arn:lb" }),
        "listeners",
        listener.clone(),
    );
    for (port, is_kept) in [(80, true), (443, false)] {
        let code = pending("aws_lb_listener", json!({ "load_balancer_arn": "arn:lb", "port": port }));
        assert_eq!(case.check(&listener, &code).contains("undeployed code"), is_kept, "{port}");
    }
}

#[test]
fn an_event_target_goes_though_a_managed_queue_has_the_arn_that_it_points_at() {
    let parent = json!({ "id": "r", "name": "r", "event_bus_name": "default" });
    let item = json!({ "rule": "r", "event_bus_name": "default", "target_id": "x", "arn": "arn:queue" });
    let case = Case::with_child("aws_cloudwatch_event_rule.r", parent, "targets", item.clone());
    assert_eq!(case.check(&item, &[watched("aws_sqs_queue", json!({ "arn": "arn:queue" }))]), "");
}

#[test]
fn a_command_keeps_cloud_text_as_text_and_never_has_a_masked_value() {
    let rule = RULES.removals("aws_iam_role", "inline_policy")[0];
    let command =
        |name: &str| rule.command(Scope { own: &json!({ "name": name }), parent: &json!({ "id": "app" }) });
    for name in ["a b", "$(id)", "it's; `id` \"!\\", "--force"] {
        let words = shlex::split(&command(name).unwrap()).unwrap();
        assert_eq!(words[3..], ["--role-name=app".to_owned(), format!("--policy-name={name}")]);
    }
    for name in [MASK, "a (sensitive) b", "two\nlines", "file://notes", ""] {
        assert_eq!(command(name), None, "{name}");
    }

    let zone = json!({ "id": "Z1", "zone_id": "Z1", "name": "example.com" });
    let record =
        json!({ "name": "a.example.com", "type": "TXT", "ttl": 60, "records": ["\"x\"", "\"it's\""] });
    let case = Case::with_child("aws_route53_zone.main", zone, "records", record);
    let words = shlex::split(&case.removal().command.unwrap()).unwrap();
    let batch: Value = serde_json::from_str(&words[5]).unwrap();
    let values = json!([{ "Value": "\"it's\"" }, { "Value": "\"x\"" }]);
    assert_eq!(
        batch["Changes"][0]["ResourceRecordSet"],
        json!({ "Name": "a.example.com", "Type": "TXT", "TTL": 60, "ResourceRecords": values })
    );
}

#[test]
fn what_no_resource_can_delete_is_refused_with_its_command() {
    let arn = format!("arn:aws:sns:eu-west-1:{ACCOUNT}:orders");
    let stored = json!({ "id": arn, "arn": arn, "policy": policy(&["__default_statement_ID"]) });
    let by_hand = json!({ "policy": policy(&["__default_statement_ID", "Anybody"]) });
    let case = Case::new("aws_sns_topic.orders", json!({}), stored, by_hand);
    let command = format!("`aws sns remove-permission --topic-arn={arn} --label=Anybody --region=eu-west-1`");
    assert!(why_not_removed(&case.goal, &RULES, true).unwrap().ends_with(&command));
    assert!(case.target().is_err());
}

/// One way in which a plan can differ from the right one.
fn spoil(plan: &mut Plan, target: &Target<'_>, way: u8, port: u16) {
    let other = || "aws_security_group_rule.other".parse().unwrap();
    let Some(change) = plan.changes.get_mut(&target.address) else { return };
    match way {
        0 => change.movement.action = PlannedAction::Replace { create_first: port.is_multiple_of(2) },
        1 => change.movement.action = PlannedAction::Forget,
        2 => change.importing = true,
        3 => change.previous_address = Some(other()),
        4 => change.movement.before["from_port"] = port.into(),
        5 => {
            change.movement.before["cidr_blocks"] = json!(["0.0.0.0/0", format!("10.{}.0.0/16", port % 256)])
        }
        6 => change.movement.before["description"] = port.to_string().into(),
        7 => {
            let copy = change.clone();
            plan.changes.insert(other(), copy);
        }
        8 => plan.deposed.push(target.address.clone()),
        9 => plan.errored = true,
        10 => plan.unrecognised.push("action_invocations".into()),
        11 => _ = plan.outputs.insert("out".into(), Diff::default()),
        _ => plan.changes.clear(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn only_the_shown_deletion_of_what_nothing_manages_is_approved(
        faults in proptest::collection::vec((0..13u8, 1..5000u16), 0..3),
        managed in proptest::collection::vec(
            (5431..5434u16, proptest::sample::subsequence(vec!["0.0.0.0/0", "10.0.0.0/8", "192.0.2.0/24"], 1..3), any::<bool>()),
            0..3,
        ),
    ) {
        let target = open_port().target().unwrap();
        let shown = deleting(&target, &rule(5432, &["0.0.0.0/0"]));
        let mut plan = shown.clone();
        faults.iter().for_each(|(way, port)| spoil(&mut plan, &target, *way, *port));
        let others = managed.iter().map(|(port, sources, is_pending)| {
            Watched { is_pending: *is_pending, ..watched("aws_security_group_rule", rule(*port, sources)) }
        });
        let is_managed = managed.iter().any(|(port, sources, _)| *port == 5432 && sources.contains(&"0.0.0.0/0"));
        let (targets, others) = ([target], Vec::from_iter(others));
        let is_approved = |shown| approve_removal(plan.clone(), &targets, &others, shown, &RULES).is_ok();
        prop_assert_eq!(is_approved(Some(&shown)), faults.is_empty() && !is_managed);
        // Before anything is shown, only a description may be other than the finding says.
        if faults.iter().all(|(way, _)| *way != 6) {
            prop_assert_eq!(is_approved(None), faults.is_empty() && !is_managed);
        }
    }
}

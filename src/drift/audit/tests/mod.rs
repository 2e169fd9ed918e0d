mod additions;
mod aws;
mod choosing;
mod others;

use serde_json::{Value, json};

use super::*;

/// Resources that are all present at once, so that each is a distractor for the others.
struct Estate(Vec<(String, BTreeSet<String>)>);

impl Estate {
    fn of(resources: Value) -> Estate {
        let rules = Rules::built_in();
        let keyed = resources.as_object().unwrap().iter().map(|(address, attributes)| {
            (address.clone(), keys_of(&address.parse().unwrap(), attributes, &rules))
        });
        Estate(keyed.collect())
    }

    /// The names of the resources that the events name, in alphabetical order.
    fn named_by(&self, events: &[AuditEvent]) -> String {
        let named =
            self.0.iter().filter(|(_, keys)| events.iter().any(|event| !event.keys.is_disjoint(keys)));
        let names: BTreeSet<&str> = named.map(|(address, _)| address.split_once('.').unwrap().1).collect();
        Vec::from_iter(names).join(" ")
    }
}

fn record(call: &str, request: Value, response: Value) -> Value {
    let (service, name) = call.split_once(':').unwrap();
    json!({
        "eventID": "e-1", "eventTime": "2026-03-02T10:00:00Z", "awsRegion": "us-east-1",
        "eventSource": format!("{service}.amazonaws.com"), "eventName": name, "recipientAccountId": "111111111111",
        "userIdentity": {"type": "IAMUser", "userName": "oncall"}, "userAgent": "aws-cli/2.15.0",
        "requestParameters": request, "responseElements": response,
    })
}

fn with(mut document: Value, changes: Value) -> Value {
    document.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    document
}

fn only_write(document: &Value) -> Write {
    let mut events = events_in(document);
    assert_eq!(events.len(), 1, "{document}");
    events.remove(0).write
}

#[test]
fn a_record_is_one_event_in_every_envelope() {
    let bare = record("sqs:TagQueue", json!({"queueUrl": "https://sqs/111111111111/a"}), Value::Null);
    let bridged = json!({"detail-type": "AWS API Call via CloudTrail", "detail": bare});
    assert_eq!(events_in(&bare).len(), 1);
    for document in [
        json!({"Records": [bare, null, 7, {"eventName": []}]}),
        json!({"Events": [{"CloudTrailEvent": bare.to_string()}]}),
        json!({"Type": "Notification", "Message": bridged.to_string()}),
        json!([bridged]),
    ] {
        assert_eq!(events_in(&document), events_in(&bare), "{document}");
    }
}

#[test]
fn any_field_of_any_form_may_be_junk() {
    fn pointers(value: &Value, at: &str, found: &mut Vec<String>) {
        found.push(at.to_owned());
        for (name, inner) in value.as_object().into_iter().flatten() {
            pointers(inner, &format!("{at}/{}", name.replace('/', "~1")), found);
        }
    }
    let long = "é\n\u{1b}\u{202e}".repeat(500);
    let aws = record("ec2:AuthorizeSecurityGroupIngress", json!({"groupId": "sg-1"}), json!({}));
    for document in
        [aws, others::activity("a/write", "/x"), others::entry("a.b", "a/b"), others::audited("patch")]
    {
        let mut places = Vec::new();
        pointers(&document, "", &mut places);
        for place in places {
            for junk in
                [json!(null), json!(""), json!(-1), json!([[]]), json!({"": 1}), json!("/"), json!(long)]
            {
                let mut spoiled = document.clone();
                *spoiled.pointer_mut(&place).unwrap() = junk;
                for Write { id, by, .. } in events_in(&spoiled).into_iter().map(|event| event.write) {
                    for text in [id, by.who, by.action, by.role.unwrap_or_default()] {
                        assert!(text.chars().count() <= 200, "{place}");
                        assert!(!text.contains(['\n', '\u{1b}', '\u{202e}']), "{place}");
                    }
                }
            }
        }
    }
}

#[test]
fn an_event_is_in_a_cloud_unless_both_sides_know_better() {
    let cloud = |provider: &str, account: Option<&str>, region: Option<&str>| Cloud {
        provider: provider.to_owned(),
        account: account.map(str::to_owned),
        region: region.map(str::to_owned),
        ..Cloud::default()
    };
    let event = |call, request| events_in(&record(call, request, Value::Null)).remove(0);
    let own = event("sqs:TagQueue", json!({"queueUrl": "https://sqs/111111111111/a"}));
    assert!(own.is_in(&cloud("aws", Some("111111111111"), Some("us-east-1"))));
    assert!(own.is_in(&cloud("aws", None, None)));
    assert!(!own.is_in(&cloud("aws", Some("222222222222"), None)));
    assert!(!own.is_in(&cloud("aws", None, Some("eu-west-1"))));
    assert!(!own.is_in(&cloud("google", None, None)));
    let across = event("sqs:TagQueue", json!({"queueUrl": "https://sqs/222222222222/a"}));
    assert!(!across.is_in(&cloud("aws", Some("111111111111"), None)));
    assert!(event("iam:TagRole", json!({"roleName": "a"})).is_in(&cloud("aws", None, Some("eu-west-1"))));
    let google =
        events_in(&others::entry("v1.compute.firewalls.patch", "projects/7/global/firewalls/a")).remove(0);
    assert!(
        google.is_in(&cloud("google", Some("shop"), None)) && google.is_in(&cloud("google", Some("7"), None))
    );
    assert!(!google.is_in(&cloud("google", Some("other"), None)));
}

#[test]
fn keys_take_nothing_from_a_secret_a_data_source_or_another_provider() {
    let file = toml::from_str("[[secret]]\nresource = 'aws_sqs_queue.hidden'\nattribute = 'name'").unwrap();
    let rules = Rules::new(vec![("mine.toml".to_owned(), file)]).unwrap();
    let keys = |address: &str| keys_of(&address.parse().unwrap(), &json!({"name": "orders"}), &rules);
    assert!(keys("aws_sqs_queue.open").iter().map(|key| key.contains("orders")).eq([false]));
    for address in ["aws_sqs_queue.hidden", "data.aws_sqs_queue.read", "vault_mount.other"] {
        assert_eq!(keys(address), BTreeSet::new(), "{address}");
    }
}

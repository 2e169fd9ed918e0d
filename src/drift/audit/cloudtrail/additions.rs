//! Calls that give an object a child. Many name only the child, and yet they explain drift on its parent.

use serde_json::Value;

use super::call::Call;
use super::mentions::Mentions;
use super::parts::records_in;
use super::subjects::Subjects;
use crate::drift::audit::keys::{items, text};
use crate::drift::model::addition::fingerprint;
use crate::drift::model::attribution::Effect;

/// Where a record has the keys that the pack gives the new children.
enum Keys {
    At(&'static str),
    Records,
    Targets,
    /// An object has only one of this kind.
    Any,
}

/// The service and call, the kind of mention that is the parent, and the kind of child.
const ADDING: &[(&str, &str, &str, Keys)] = &[
    ("iam:AttachUserPolicy", "user", "attached_policies", Keys::At("/requestParameters/policyArn")),
    ("iam:AttachGroupPolicy", "group", "attached_policies", Keys::At("/requestParameters/policyArn")),
    ("iam:PutUserPolicy", "user", "inline_policies", Keys::At("/requestParameters/policyName")),
    ("iam:PutGroupPolicy", "group", "inline_policies", Keys::At("/requestParameters/policyName")),
    ("iam:AddUserToGroup", "user", "groups", Keys::At("/requestParameters/groupName")),
    ("iam:AddUserToGroup", "group", "members", Keys::At("/requestParameters/userName")),
    ("iam:CreateAccessKey", "user", "access_keys", Keys::At("/responseElements/accessKey/accessKeyId")),
    ("iam:CreateLoginProfile", "user", "login_profile", Keys::Any),
    ("route53:ChangeResourceRecordSets", "hostedzone", "records", Keys::Records),
    (
        "elasticloadbalancing:CreateListener",
        "loadbalancer",
        "listeners",
        Keys::At("/responseElements/listeners/0/listenerArn"),
    ),
    ("elasticloadbalancing:CreateRule", "listener", "rules", Keys::At("/responseElements/rules/0/ruleArn")),
    ("lambda:AddPermission", "function", "permissions", Keys::At("/requestParameters/statementId")),
    ("lambda:CreateFunctionUrlConfig", "function", "url", Keys::Any),
    ("lambda:CreateAlias", "function", "aliases", Keys::At("/requestParameters/name")),
    ("sns:Subscribe", "topic", "subscriptions", Keys::At("/responseElements/subscriptionArn")),
    ("kms:CreateGrant", "key", "grants", Keys::At("/responseElements/grantId")),
    ("events:PutTargets", "rule", "targets", Keys::Targets),
];

/// Whether the calls that add children of this kind are known.
pub fn is_added_by_a_known_call(kind: &str) -> bool {
    ADDING.iter().any(|(_, _, own, _)| *own == kind)
}

/// The parents that the call gave a child.
pub fn parents(service: &str, call: &Call, record: &Value, mentions: &Mentions<'_>) -> Vec<Subjects> {
    let rows = ADDING.iter().filter(|(name, ..)| name.split_once(':') == Some((service, &call.name)));
    let parents = rows.filter_map(|(_, parent, kind, keys)| {
        // Users who make a key for themselves need not say so.
        let named =
            mentions.asked.iter().chain(&mentions.answered).find(|one| one.kind.concat() == *parent)?;
        let children = keys.in_record(record).iter().map(|key| fingerprint(key)).collect();
        Some(Subjects {
            named: vec![named.clone()],
            effect: Effect::Added { kind: (*kind).to_owned(), children },
        })
    });
    parents.collect()
}

impl Keys {
    fn in_record(&self, record: &Value) -> Vec<String> {
        let parameters = &record["requestParameters"];
        match self {
            // A subscription has no ARN until it is confirmed.
            Keys::At(pointer) => Vec::from_iter(
                text(record, pointer).filter(|key| *key != "pending confirmation").map(str::to_owned),
            ),
            Keys::Records => (records_in(parameters))
                .map(|[name, kind, set]| format!("{} {kind} {set}", name.to_lowercase()).trim().to_owned())
                .collect(),
            Keys::Targets => (items(&parameters["targets"]).iter())
                .filter_map(|target| Some(text(target, "/id")?.to_owned()))
                .collect(),
            Keys::Any => Vec::new(),
        }
    }
}

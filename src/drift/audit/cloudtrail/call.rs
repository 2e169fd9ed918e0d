//! The name of an AWS call, which is a verb and a noun.

use crate::drift::audit::words::words;

/// Verbs that leave an object as it is, though CloudTrail may count them as writes.
const USING: &[&str] = &[
    "get", "list", "describe", "head", "lookup", "search", "select", "query", "scan", "check", "test",
    "validate", "verify", "simulate", "estimate", "preview", "filter", "generate", "assume", "send",
    "receive", "invoke", "encrypt", "decrypt", "sign", "purge", "execute", "download", "export", "console",
    "detect",
];

/// Nouns, by service, for what an object holds or does, and not how it is set up.
const CONTENTS: &[(&str, &[&str])] = &[
    ("s3", &["object", "objectacl", "objecttagging", "multipartupload", "part"]),
    ("sqs", &["message", "messagebatch", "messagevisibility"]),
    ("sns", &["batch"]),
    ("dynamodb", &["item"]),
    ("ecr", &["image", "layerupload", "layerpart"]),
    ("logs", &["logevent", "query", "livetail"]),
    ("events", &["event"]),
    ("kinesis", &["record"]),
    ("cloudwatch", &["metricdata", "alarmstate"]),
    ("cloudfront", &["invalidation"]),
    ("ssm", &["session", "inventory", "complianceitem", "instanceinformation", "instanceassociationstatus"]),
    ("cognito-idp", &["user", "userattribute", "userpassword", "auth", "toauthchallenge"]),
    ("kms", &["encrypt"]),
];

const CREATING: &[&str] = &["create", "run", "allocate", "copy", "import", "request", "subscribe", "restore"];
const DELETING: &[&str] = &["delete", "terminate", "release", "deregister", "unsubscribe"];
const JOINING: &[&str] = &["attach", "associate", "add", "register"];
const PARTING: &[&str] = &["detach", "disassociate", "remove", "deregister"];

pub struct Call {
    /// Without the version that Lambda and CloudFront append.
    pub name: String,
    pub verb: String,
    /// Of `AddRoleToInstanceProfile`, only the instance profile.
    pub noun: Vec<String>,
    pub is_tagging: bool,
}

impl Call {
    pub fn new(action: &str) -> Call {
        let name = action.find("20").map_or(action, |version| &action[..version]);
        let mut noun = kind_of(name);
        noun.retain(|word| word != "v2");
        let mut verb = String::new();
        while matches!(&*verb, "" | "batch" | "admin" | "or") && !noun.is_empty() {
            verb = noun.remove(0);
        }
        let mut call = Call { name: name.to_owned(), verb, noun, is_tagging: false };
        let preposition = call.noun.iter().position(|word| matches!(&**word, "to" | "from" | "with" | "for"));
        let object = &call.noun[..preposition.unwrap_or(call.noun.len())];
        call.is_tagging = matches!(&*call.verb, "tag" | "untag")
            || object.last().is_some_and(|word| word == "tag" || word == "tagging");
        match preposition {
            Some(position) if call.links() => drop(call.noun.drain(..=position)),
            Some(position) if call.creates() => call.noun.truncate(position),
            _ => {}
        }
        call
    }

    pub fn writes(&self, service: &str) -> bool {
        let noun = self.noun.concat();
        let is_about_contents = CONTENTS.iter().any(|(of, nouns)| *of == service && nouns.contains(&&*noun));
        let is_publishing = service == "sns" && self.verb == "publish";
        !(self.verb.is_empty() || USING.contains(&&*self.verb) || is_about_contents || is_publishing)
    }

    pub fn creates(&self) -> bool {
        CREATING.contains(&&*self.verb)
    }

    pub fn deletes(&self) -> bool {
        DELETING.contains(&&*self.verb)
    }

    /// It joins two objects, or parts them.
    pub fn links(&self) -> bool {
        JOINING.contains(&&*self.verb) || PARTING.contains(&&*self.verb)
    }

    /// It may take a part away from an object.
    pub fn removes(&self) -> bool {
        let verb = &*self.verb;
        if verb == "modify" {
            return self.noun.last().is_some_and(|word| word == "attribute");
        }
        self.deletes() || PARTING.contains(&verb) || matches!(verb, "revoke" | "replace" | "change" | "set")
    }

    /// Where the words of a kind begin in the noun, if it has them all and in that order.
    pub fn start_of(&self, kind: &[String]) -> Option<usize> {
        let start = self.noun.iter().position(|word| Some(word) == kind.first())?;
        let mut rest = self.noun[start..].iter();
        kind.iter().all(|wanted| rest.any(|word| word == wanted)).then_some(start)
    }

    /// Whether the noun is this kind of object itself, and not something of it.
    pub fn is_about(&self, kind: &[String]) -> bool {
        self.start_of(kind).is_some() && kind.last() == self.noun.last()
    }
}

/// A name's words, less those that calls, parameters and types do not agree on.
pub fn kind_of(name: &str) -> Vec<String> {
    let mut words = words(name);
    words.retain(|word| !matches!(&**word, "db" | "cache" | "pair"));
    words
}

//! What a template can do to its values, so that two spellings come out equal and no secret comes out.

use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};
use serde_json::Value;
use url::Url;

use super::template::text_of;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Filter {
    Lower,
    /// What follows the last `/`.
    Last,
    /// What stands before the last `/`, if there is one.
    Folder,
    /// A DNS name in lower case, without escapes or the final dot.
    Dns,
    /// A Lambda function's name, from its name or ARN.
    Function,
    /// The alias or version in a Lambda function's name or ARN.
    Qualifier,
    /// The accounts that ARNs or account IDs name, other than the parent's.
    Foreign,
    /// A URL's scheme and host, since any other part can be a secret. What is no URL stays.
    Origin,
    /// Without the quotes around a TXT record's value.
    Unquoted,
    /// A number, `true` or `false`, which XML gives as text.
    Parsed,
    /// Only what is no object.
    Plain,
    /// Written `after:TEXT`. The value, if there is one, with that text before it.
    #[serde(skip)]
    After(String),
    /// A list, even of one.
    List,
}

impl Filter {
    pub fn named(name: &str) -> Result<Filter, String> {
        if let Some(text) = name.strip_prefix("after:") {
            return Ok(Filter::After(text.to_owned()));
        }
        Filter::deserialize(StrDeserializer::<Error>::new(name)).map_err(|error| format!("filter: {error}"))
    }

    pub fn apply(&self, values: Vec<Value>, parent: &Value) -> Vec<Value> {
        let each = |change: &dyn Fn(&str) -> Option<String>| -> Vec<Value> {
            values.iter().filter_map(|value| change(&text_of(value))).map(Value::from).collect()
        };
        match self {
            Filter::Lower => each(&|text| Some(text.to_lowercase())),
            Filter::Last => each(&|text| text.rsplit('/').next().map(str::to_owned)),
            Filter::Folder => each(&|text| text.rsplit_once('/').map(|(folder, _)| folder.to_owned())),
            Filter::Dns => each(&|text| Some(dns_name(text))),
            Filter::Function => each(&|text| function_parts(text).next().map(str::to_owned)),
            Filter::Qualifier => each(&|text| function_parts(text).nth(1).map(str::to_owned)),
            Filter::Origin => each(&origin),
            Filter::Unquoted => each(&|text| {
                Some(text.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or(text).to_owned())
            }),
            Filter::After(start) => each(&|text| Some(format!("{start}{text}"))),
            Filter::Plain => values.into_iter().filter(|value| !value.is_object()).collect(),
            Filter::Foreign => {
                let own = parent["arn"].as_str().and_then(account_in);
                let mut accounts =
                    each(&|text| account_in(text).filter(|it| Some(*it) != own).map(str::to_owned));
                accounts.dedup();
                accounts
            }
            Filter::Parsed => values.iter().filter_map(|value| text_of(value).parse().ok()).collect(),
            Filter::List if values.is_empty() => values,
            Filter::List => {
                // A provider's sets and an API's lists come in different orders.
                let mut values = values;
                values.sort_by_cached_key(text_of);
                values.dedup();
                vec![values.into()]
            }
        }
    }
}

/// Route 53 writes all but letters, digits, `-` and `_` in octal, as `\052` for `*`.
fn dns_name(text: &str) -> String {
    let mut pieces = text.split('\\');
    let mut name = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let code = piece.get(..3).and_then(|digits| u8::from_str_radix(digits, 8).ok());
        match code.filter(|code| code.is_ascii_graphic() && !b".\\".contains(code)) {
            Some(code) => name.extend([char::from(code)].into_iter().chain(piece[3..].chars())),
            None => name.extend(['\\'].into_iter().chain(piece.chars())),
        }
    }
    name.trim_end_matches('.').to_lowercase()
}

/// From `name`, `name:live`, `ACCOUNT:function:name` or an ARN.
fn function_parts(text: &str) -> impl Iterator<Item = &str> {
    text.split_once(":function:").map_or(text, |(_, name)| name).split(':')
}

fn account_in(text: &str) -> Option<&str> {
    let account = text.split(':').nth(if text.starts_with("arn:") { 4 } else { 0 })?;
    (account.len() == 12 && account.bytes().all(|digit| digit.is_ascii_digit())).then_some(account)
}

fn origin(text: &str) -> Option<String> {
    if !text.contains("://") {
        return Some(text.to_owned());
    }
    let url = Url::parse(text).ok()?;
    Some(format!("{}://{}", url.scheme(), url.host_str()?))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_filter_gives_one_spelling() {
        let parent = json!({ "arn": "arn:aws:kms:eu-west-1:111111111111:key/k" });
        let cases = [
            (Filter::Dns, r"\052.Example.COM.", Some("*.example.com")),
            (Filter::Dns, r"a\100b\056c\0é.example.com", Some(r"a@b\056c\0é.example.com")),
            (Filter::Last, "/hostedzone/Z1", Some("Z1")),
            (Filter::Folder, "aws.partner/a/nightly", Some("aws.partner/a")),
            (Filter::Folder, "nightly", None),
            (
                Filter::Function,
                "arn:aws:lambda:eu-west-1:111111111111:function:function:live",
                Some("function"),
            ),
            (Filter::Function, "111111111111:function:api", Some("api")),
            (Filter::Qualifier, "api:live", Some("live")),
            (Filter::Qualifier, "arn:aws:lambda:eu-west-1:111111111111:function:api", None),
            (Filter::Foreign, "arn:aws:iam::222222222222:root", Some("222222222222")),
            (Filter::Foreign, "222222222222", Some("222222222222")),
            (Filter::Foreign, "arn:aws:iam::111111111111:role/222222222222", None),
            (Filter::Foreign, "arn:aws:s3:::bucket", None),
            (
                Filter::Origin,
                "https://me:hunter2@hooks.example.com:8443/T0/token?key=k",
                Some("https://hooks.example.com"),
            ),
            (Filter::Origin, "https://evil.example/@good.example", Some("https://evil.example")),
            (Filter::Origin, "https://me:hun/ter2@example.com", None),
            (Filter::Origin, "ops@example.com", Some("ops@example.com")),
            (Filter::Unquoted, r#""a" "b""#, Some(r#"a" "b"#)),
            (Filter::named("after::").unwrap(), "live", Some(":live")),
        ];
        for (filter, text, expected) in cases {
            assert_eq!(
                filter.apply(vec![text.into()], &parent),
                Vec::from_iter(expected.map(Value::from)),
                "{text}"
            );
        }
    }
}

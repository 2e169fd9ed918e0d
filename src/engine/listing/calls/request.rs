//! A call as an HTTP request, in each of AWS's protocols.

use std::collections::BTreeMap;

use bytes::Bytes;
use http::Request;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use url::Url;

use crate::drift::rules::Call;
use crate::drift::rules::child::{Protocol, Scope};
use crate::engine::listing::ListError;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// `position` has the inputs that choose the page.
pub fn of(
    call: &Call,
    endpoint: &Url,
    fill: Scope<'_>,
    position: &BTreeMap<String, String>,
) -> Result<Request<Bytes>, ListError> {
    let mut input: BTreeMap<&str, Value> = BTreeMap::new();
    input.extend(call.input.iter().map(|(name, template)| (name.as_str(), template.value(fill))));
    input.extend(call.page_size.iter().map(|(name, size)| (name.as_str(), (*size).into())));
    input.extend(position.iter().map(|(name, token)| (name.as_str(), token.as_str().into())));
    input.retain(|_, value| !value.is_null() && *value != "");

    let request = match call.protocol() {
        None => return Err(ListError::Unsupported(format!("{} is not a call that only reads", call.action))),
        Some(Protocol::Query { version }) => {
            input.extend([("Action", call.action.as_str().into()), ("Version", version.into())]);
            Request::post(endpoint.as_str())
                .header("content-type", "application/x-www-form-urlencoded")
                .body(Bytes::from(form(&input)))
        }
        Some(Protocol::Json { target }) => Request::post(endpoint.as_str())
            .header("content-type", "application/x-amz-json-1.1")
            .header("x-amz-target", format!("{target}.{}", call.action))
            .body(Bytes::from(Value::from_iter(input).to_string())),
        Some(Protocol::Rest { path }) => {
            let path = path.texts_with(fill, |text| encoded(&text)).swap_remove(0);
            let mut url = endpoint.clone();
            url.set_path(&format!("{}{path}", endpoint.path().trim_end_matches('/')));
            url.set_query(Some(form(&input).as_str()).filter(|query| !query.is_empty()));
            Request::get(url.as_str()).body(Bytes::new())
        }
    };
    request.map_err(|error| ListError::Failed(format!("cannot write a request for {}: {error}", call.action)))
}

fn form(input: &BTreeMap<&str, Value>) -> String {
    let pairs = input.iter().map(|(name, value)| {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        format!("{}={}", encoded(name), encoded(&text))
    });
    pairs.collect::<Vec<_>>().join("&")
}

fn encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn request(protocol: &str) -> Result<Request<Bytes>, ListError> {
        let text = format!("service = 's'\ninput = {{ Name = '{{name}}', Unset = '{{unset}}' }}\n{protocol}");
        let position = BTreeMap::from([("Marker".to_owned(), "a+/ b".to_owned())]);
        let endpoint = Url::parse("http://127.0.0.1:1/base/").unwrap();
        of(&toml::from_str(&text).unwrap(), &endpoint, Scope::of(&json!({ "name": "x/y&z" })), &position)
    }

    #[test]
    fn each_protocol_escapes_its_values_and_leaves_out_what_is_unset() {
        let query = request("action = 'ListAll'\nversion = '1'").unwrap();
        assert_eq!(query.body(), "Action=ListAll&Marker=a%2B%2F%20b&Name=x%2Fy%26z&Version=1");

        let json = request("action = 'ListAll'\ntarget = 'T'\npage_size = { Limit = 9 }").unwrap();
        assert_eq!(json.headers()["x-amz-target"], "T.ListAll");
        assert_eq!(json.body(), r#"{"Limit":9,"Marker":"a+/ b","Name":"x/y&z"}"#);

        let rest = request("action = 'ListAll'\npath = '/v1/{name}/all'").unwrap();
        assert_eq!(rest.method(), "GET");
        assert_eq!(rest.uri(), "http://127.0.0.1:1/base/v1/x%2Fy%26z/all?Marker=a%2B%2F%20b&Name=x%2Fy%26z");
    }

    #[test]
    fn a_call_that_could_write_is_never_made() {
        assert!(matches!(request("action = 'DeleteAll'\nversion = '1'"), Err(ListError::Unsupported(_))));
    }
}

//! AWS's answers as JSON. One that is not understood is an error, and never an empty list.

use std::collections::BTreeMap;

use bytes::Bytes;
use http::Response;
use roxmltree::{Document, Node};
use serde_json::{Map, Value};

use crate::drift::rules::Call;
use crate::drift::rules::child::found_at;
use crate::engine::listing::ListError;

/// No answer is nested half as deeply.
const DEEPEST: usize = 32;

pub fn page_in(call: &Call, response: &Response<Bytes>) -> Result<Value, ListError> {
    let Call { service, action, .. } = call;
    let text = str::from_utf8(response.body()).unwrap_or_default();
    let xml = Document::parse(text).ok();
    let root = xml.as_ref().map(Document::root_element);
    let mut body =
        root.map_or_else(|| serde_json::from_str(text).unwrap_or_default(), |root| json_of(root, 0));

    if !response.status().is_success() {
        // The message can repeat the request, with its session token.
        let (code, status) = (error_code(response, &body), response.status().as_u16());
        return Err(ListError::of(format!("{service}:{action} got {code}: status {status}")));
    }
    let is_understood = match root {
        Some(root) => root.tag_name().name() == format!("{action}Response"),
        None => body.is_object(),
    };
    if !is_understood {
        return Err(ListError::Failed(format!("the answer to {service}:{action} cannot be read")));
    }
    Ok(body.get_mut(format!("{action}Result")).map(Value::take).unwrap_or(body))
}

/// The inputs that ask for the page after this one, if there is one.
pub fn next_position(call: &Call, page: &Value) -> Result<Option<BTreeMap<String, String>>, ListError> {
    let is_truncated = ["IsTruncated", "Truncated"].iter().find_map(|name| page.get(name));
    let is_truncated = is_truncated.map(|flag| *flag == true || *flag == "true");
    let token = |field: &str| Some(found_at(page, field).first()?.as_str()?.to_owned());
    let position: BTreeMap<_, _> =
        call.next.iter().filter_map(|(input, field)| Some((input.clone(), token(field)?))).collect();
    match (is_truncated, position.is_empty()) {
        (Some(true), true) => Err(ListError::CutShort(format!("{} named no next page", call.action))),
        (Some(false), _) | (None, true) => Ok(None),
        _ => Ok(Some(position)),
    }
}

fn error_code<'a>(response: &'a Response<Bytes>, body: &'a Value) -> &'a str {
    let in_header = response.headers().get("x-amzn-errortype").and_then(|value| value.to_str().ok());
    let in_body = ["/__type", "/Error/Code", "/Errors/Error/Code", "/Code"];
    let named = in_header.or_else(|| in_body.iter().find_map(|path| body.pointer(path)?.as_str()));
    let code = named.and_then(|name| name.split(':').next()?.rsplit('#').next());
    code.filter(|code| code.len() < 100 && code.chars().all(|c| c.is_ascii_alphanumeric() || c == '.'))
        .unwrap_or("an error")
}

fn json_of(element: Node<'_, '_>, depth: usize) -> Value {
    let children: Vec<Node<'_, '_>> = element.children().filter(Node::is_element).collect();
    if children.is_empty() || depth > DEEPEST {
        // An empty list is often written over two lines.
        return element.text().filter(|text| !text.trim().is_empty()).unwrap_or_default().into();
    }
    if children.iter().all(|child| ["member", "item"].contains(&child.tag_name().name())) {
        return children.into_iter().map(|child| json_of(child, depth + 1)).collect();
    }
    let mut by_name: BTreeMap<&str, Vec<Value>> = BTreeMap::new();
    for child in children {
        by_name.entry(child.tag_name().name()).or_default().push(json_of(child, depth + 1));
    }
    let mut fields = Map::new();
    for (name, mut values) in by_name {
        fields.insert(name.to_owned(), if values.len() == 1 { values.remove(0) } else { values.into() });
    }
    fields.into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn call() -> Call {
        toml::from_str("service = 's'\naction = 'ListAll'\nversion = '1'\nnext = { Marker = 'Next' }")
            .unwrap()
    }

    fn page(status: u16, body: &str) -> Result<Value, ListError> {
        page_in(&call(), &Response::builder().status(status).body(Bytes::from(body.to_owned())).unwrap())
    }

    #[test]
    fn xml_reads_as_json_below_its_result() {
        let body = "<ListAllResponse xmlns='x'><ListAllResult><Keys><member><Id>a&amp;b</Id></member></Keys>\
                    <None>\n </None><Sets><Set>1</Set><Set>2</Set></Sets></ListAllResult></ListAllResponse>";
        let expected = json!({ "Keys": [{ "Id": "a&b" }], "None": "", "Sets": { "Set": ["1", "2"] } });
        assert_eq!(page(200, body), Ok(expected));
    }

    #[test]
    fn what_is_not_understood_is_no_empty_list_and_an_error_quotes_only_its_code() {
        for body in ["", "<html><body>Sign in</body></html>", "[]", "<ListAllResponse>"] {
            assert!(matches!(page(200, body), Err(ListError::Failed(_))), "{body}");
        }
        let error = |code| {
            format!(
                "<ErrorResponse><Error><Code>{code}</Code><Message>hunter2</Message></Error></ErrorResponse>"
            )
        };
        let denied = page(403, &error("AccessDenied")).unwrap_err();
        assert_eq!(denied, ListError::Denied("s:ListAll got AccessDenied: status 403".to_owned()));
        assert!(matches!(page(400, &error("Throttling")), Err(ListError::Throttled(_))));
        assert!(matches!(page(403, &error("ExpiredToken")), Err(ListError::Failed(_))));
        assert!(matches!(page(400, r#"{"__type":"a.b#AccessDeniedException"}"#), Err(ListError::Denied(_))));
    }

    #[test]
    fn pages_go_on_while_there_is_a_token_and_a_list_that_lacks_one_is_cut_short() {
        let next =
            |page| next_position(&call(), &page).map(|position| position.map(|it| it["Marker"].clone()));
        assert_eq!(next(json!({ "Next": "t" })), Ok(Some("t".to_owned())));
        assert_eq!(next(json!({ "Next": "t", "Truncated": true })), Ok(Some("t".to_owned())));
        assert_eq!(next(json!({ "Next": "t", "IsTruncated": "false" })), Ok(None));
        assert_eq!(next(json!({ "Next": "" })), Ok(None));
        assert!(matches!(next(json!({ "IsTruncated": "true" })), Err(ListError::CutShort(_))));
    }
}

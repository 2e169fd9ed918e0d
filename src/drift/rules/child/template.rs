//! Text with values in it, as in `{parent.name|lower}/{policy_arn}`.

use serde::Deserialize;
use serde_json::Value;

use super::filter::Filter;
use crate::drift::model::values::document;

/// `{a.b}` is what stands at that path, `{a,b}` what stands at either, and `{a|lower}` that after a filter.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Template(Vec<Part>);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Text(String),
    Values { paths: Vec<String>, filters: Vec<Filter> },
}

/// What a template reads: `parent` for the paths that begin with `parent.`, and `own` for the others.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub own: &'a Value,
    pub parent: &'a Value,
}

impl<'a> Scope<'a> {
    pub fn of(own: &'a Value) -> Scope<'a> {
        Scope { own, parent: &own["parent"] }
    }

    pub fn under(parent: &'a Value) -> Scope<'a> {
        Scope { own: &Value::Null, parent }
    }

    pub fn at(self, path: &str) -> Vec<Value> {
        match path.strip_prefix("parent.") {
            Some(path) => found_at(self.parent, path),
            None => found_at(self.own, path),
        }
    }
}

impl Template {
    /// One text for each choice among its values, and so at least one. A missing value is no text.
    pub fn texts(&self, scope: Scope<'_>) -> Vec<String> {
        self.texts_with(scope, |text| text)
    }

    /// As `texts`, but none if a value is missing.
    pub fn whole_texts(&self, scope: Scope<'_>) -> Vec<String> {
        let is_whole = self.0.iter().all(|part| !part.values(scope).is_empty());
        if is_whole { self.texts(scope) } else { Vec::new() }
    }

    pub fn text(&self, scope: Scope<'_>) -> String {
        self.texts(scope).swap_remove(0)
    }

    /// `escape` is applied to the values, and not to the text around them.
    pub fn texts_with(&self, scope: Scope<'_>, escape: impl Fn(String) -> String) -> Vec<String> {
        let mut texts = vec![String::new()];
        for part in &self.0 {
            let choices: Vec<String> = part.values(scope).iter().map(text_of).collect();
            let choices = match part {
                _ if choices.is_empty() => continue,
                Part::Text(_) => choices,
                Part::Values { .. } => choices.into_iter().map(&escape).collect(),
            };
            texts = texts
                .iter()
                .flat_map(|start| choices.iter().map(move |end| format!("{start}{end}")))
                .collect();
        }
        texts
    }

    /// A template that is nothing but one `{…}` keeps the type of its value. Several values are a list.
    pub fn value(&self, scope: Scope<'_>) -> Value {
        let [part @ Part::Values { .. }] = self.0.as_slice() else { return self.text(scope).into() };
        let mut values = part.values(scope);
        if values.len() > 1 { values.into() } else { values.pop().unwrap_or_default() }
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        let paths = self.0.iter().flat_map(|part| match part {
            Part::Text(_) => &[],
            Part::Values { paths, .. } => paths.as_slice(),
        });
        paths.map(String::as_str)
    }
}

impl Part {
    fn values(&self, scope: Scope<'_>) -> Vec<Value> {
        let (paths, filters) = match self {
            Part::Text(text) => return vec![text.as_str().into()],
            Part::Values { paths, filters } => (paths, filters),
        };
        let found = paths.iter().flat_map(|path| scope.at(path));
        filters.iter().fold(found.collect(), |values, filter| filter.apply(values, scope.parent))
    }
}

/// The values at a dotted path, through lists and into JSON text. Null and the empty string are none.
pub fn found_at(value: &Value, path: &str) -> Vec<Value> {
    match value {
        Value::Array(items) => items.iter().flat_map(|item| found_at(item, path)).collect(),
        Value::Null => Vec::new(),
        Value::String(text) if text.is_empty() => Vec::new(),
        _ if path.is_empty() => vec![value.clone()],
        Value::Object(fields) => {
            // The key of a tag can have dots of its own.
            let (name, rest) =
                path.split_once('.').filter(|_| !fields.contains_key(path)).unwrap_or((path, ""));
            fields.get(name).map(|inner| found_at(inner, rest)).unwrap_or_default()
        }
        _ => document(value).map(|inner| found_at(&inner, path)).unwrap_or_default(),
    }
}

pub(super) fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(whole: String) -> Result<Template, String> {
        let malformed =
            || format!("{whole:?} is not a template; write it like \"{{parent.name|lower}}/{{id}}\"");
        let mut parts = Vec::new();
        let mut rest = whole.as_str();
        while let Some((text, opened)) = rest.split_once('{') {
            let (inside, after) = opened.split_once('}').ok_or_else(malformed)?;
            let mut words = inside.split('|').map(str::trim);
            let paths: Vec<String> =
                words.next().unwrap_or_default().split(',').map(|path| path.trim().to_owned()).collect();
            if inside.contains('{') || paths.iter().any(String::is_empty) {
                return Err(malformed());
            }
            parts.extend((!text.is_empty()).then(|| Part::Text(text.to_owned())));
            parts.push(Part::Values { paths, filters: words.map(Filter::named).collect::<Result<_, _>>()? });
            rest = after;
        }
        parts.extend((!rest.is_empty()).then(|| Part::Text(rest.to_owned())));
        Ok(Template(parts))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn templates_read_through_lists_tags_and_documents() {
        let own = json!({
            "users": ["A", "b"], "none": "", "tags": { "a.b/c": "d" }, "policy": r#"{"Statement":[{"Sid":"s"}]}"#,
            "ttl": "300", "parent": { "name": "p" },
        });
        let cases = [
            ("{users|lower}", json!(["a", "b"])),
            ("{parent.name}/{none}{missing}", json!("p/")),
            ("{none,tags.a.b/c}", json!("d")),
            ("{policy.Statement.Sid|list}", json!(["s"])),
            ("{missing|list}", Value::Null),
            ("{ttl|parsed}", json!(300)),
            ("", json!("")),
        ];
        for (text, expected) in cases {
            assert_eq!(
                Template::try_from(text.to_owned()).unwrap().value(Scope::of(&own)),
                expected,
                "{text}"
            );
        }
        let each = Template::try_from("{parent.name} {users}".to_owned()).unwrap();
        assert_eq!(each.texts(Scope::of(&own)), ["p A", "p b"]);
    }

    #[test]
    fn a_malformed_template_is_refused() {
        for (text, cause) in [("{a", "not a template"), ("{}", "not a template"), ("{a|shout}", "`lower`")] {
            assert!(Template::try_from(text.to_owned()).unwrap_err().contains(cause), "{text}");
        }
    }
}

//! A value that is kept as JSON until it is needed. So it takes about a fifth of the memory.

use std::borrow::Cow;

use serde_json::Value;

/// The deepest that JSON can be read.
const DEEPEST: usize = 127;

/// It may hold secrets, so it has no `Debug`.
#[derive(Clone, PartialEq)]
pub struct Packed(Form);

#[derive(Clone, PartialEq)]
enum Form {
    Text(Box<str>),
    Plain(Value),
}

impl Packed {
    pub fn of(value: Value) -> Packed {
        let text = reads_back(&value, 0).then(|| serde_json::to_string(&value).ok()).flatten();
        Packed(text.map_or(Form::Plain(value), |text| Form::Text(text.into())))
    }

    pub fn open(&self) -> Cow<'_, Value> {
        match &self.0 {
            Form::Text(text) => Cow::Owned(serde_json::from_str(text).unwrap_or_default()),
            Form::Plain(value) => Cow::Borrowed(value),
        }
    }

    pub fn json(&self) -> Cow<'_, str> {
        match &self.0 {
            Form::Text(text) => Cow::Borrowed(text),
            Form::Plain(value) => Cow::Owned(value.to_string()),
        }
    }
}

/// The parser may round a fraction otherwise than it was printed.
fn reads_back(value: &Value, depth: usize) -> bool {
    match value {
        Value::Array(items) => depth < DEEPEST && items.iter().all(|item| reads_back(item, depth + 1)),
        Value::Object(fields) => depth < DEEPEST && fields.values().all(|field| reads_back(field, depth + 1)),
        scalar => !scalar.is_f64(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_value_opens_exactly_as_it_was() {
        let nested = |depth| (0..depth).fold(json!("x"), |inner, _| json!([inner]));
        let fractions = (1..500).map(|number| json!([1.0 / f64::from(number) / 7e9]));
        for value in [json!({ "a": [1, null, "é\n"] }), nested(DEEPEST), nested(DEEPEST + 1)]
            .into_iter()
            .chain(fractions)
        {
            assert_eq!(*Packed::of(value.clone()).open(), value);
        }
    }
}

//! `aws_iam_policy_document`, the data source in which most policies are written: from its blocks to its JSON
//! and back.

use serde_json::{Map, Value, json};

use super::tree::Block;
use super::values::{Evaluated, Gap, decoded, document, encoded, parts, text_of};

/// A statement's arguments, and their names in the JSON.
pub const ARGUMENTS: [(&str, &str); 6] = [
    ("sid", "Sid"),
    ("effect", "Effect"),
    ("actions", "Action"),
    ("not_actions", "NotAction"),
    ("resources", "Resource"),
    ("not_resources", "NotResource"),
];
pub const PRINCIPALS: [(&str, &str); 2] = [("principals", "Principal"), ("not_principals", "NotPrincipal")];
pub const SOURCES: &str = "source_policy_documents";

pub fn is_policy(block: &Block) -> bool {
    block.kind == "data" && block.labels.first().is_some_and(|kind| kind == "aws_iam_policy_document")
}

/// `fields` are those of the data source's body.
pub fn text(fields: &Value) -> Evaluated {
    if !list(&fields["override_policy_documents"])?.is_empty() {
        return Err(Gap::Unknown);
    }
    let mut statements = inherited(fields)?.concat();
    for block in list(&fields["statement"])? {
        statements.push(statement(block)?);
    }
    let version = Some(&fields["version"]).filter(|it| !it.is_null()).cloned().unwrap_or("2012-10-17".into());
    Ok(encoded(json!({ "Version": version, "Statement": statements })))
}

/// The statements of each source document, which come before the data source's own.
pub fn inherited(fields: &Value) -> Result<Vec<Vec<Value>>, Gap> {
    let statements = |source: &Value| {
        let source = document(source).cloned().or(decoded(source)).ok_or(Gap::Unknown)?;
        Ok(list(&source["Statement"])?.to_vec())
    };
    list(&fields[SOURCES])?.iter().map(statements).collect()
}

fn statement(block: &Value) -> Evaluated {
    let mut statement = json!({ "Effect": "Allow" });
    for (argument, name) in ARGUMENTS {
        if !block[argument].is_null() && block[argument] != json!([]) {
            statement[name] = block[argument].clone();
        }
    }
    for (kind, name) in PRINCIPALS {
        for principal in list(&block[kind])? {
            match text_of(&principal["type"])?.as_str() {
                "*" => statement[name] = "*".into(),
                _ if statement[name].is_string() => return Err(Gap::Unknown),
                kind => statement[name][kind] = principal["identifiers"].clone(),
            }
        }
    }
    for condition in list(&block["condition"])? {
        let (test, variable) = (text_of(&condition["test"])?, text_of(&condition["variable"])?);
        statement["Condition"][test][variable] = condition["values"].clone();
    }
    Ok(statement)
}

/// The fields of the `statement` block that makes this JSON.
pub fn block_for(statement: &Value) -> Value {
    let texts = |value: &Value| -> Value {
        let text = |it: &Value| text_of(it).map_or_else(|_| it.clone(), Value::from);
        if value.is_array() {
            parts(value).map(text).collect()
        } else if value.is_object() {
            value.clone()
        } else {
            json!([text(value)])
        }
    };
    let members = |value: &Value| value.as_object().cloned().unwrap_or_default().into_iter();
    let mut block = Map::new();
    for (argument, name) in ARGUMENTS {
        let value =
            statement.get(name).map(|it| if argument.ends_with('s') { texts(it) } else { it.clone() });
        block.extend(value.map(|value| (argument.to_owned(), value)));
    }
    for (kind, name) in PRINCIPALS {
        let principals = if statement[name] == "*" { json!({ "*": "*" }) } else { statement[name].clone() };
        let blocks =
            members(&principals).map(|(kind, who)| json!({ "type": kind, "identifiers": texts(&who) }));
        block.insert(kind.to_owned(), blocks.collect());
    }
    let conditions = members(&statement["Condition"]).flat_map(|(test, variables)| {
        members(&variables)
            .map(move |(name, it)| json!({ "test": test, "variable": name, "values": texts(&it) }))
    });
    block.insert("condition".to_owned(), conditions.collect());
    block.into()
}

fn list(value: &Value) -> Result<&[Value], Gap> {
    if value.is_null() { Ok(&[]) } else { value.as_array().map(Vec::as_slice).ok_or(Gap::Unknown) }
}

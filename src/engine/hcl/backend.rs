//! A root's `backend` block and its `-backend-config` values, as far as they can be told without the engine.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::Dialect;
use super::early::{GivenVariables, Scope};
use super::module::{Budget, Module};
use super::syntax::Node;
use super::variables::literal_in;

/// An argument that needs evaluating is `None`.
type Arguments = BTreeMap<String, Option<Value>>;

/// The backend's type, and its arguments as an object. Each of `backend_config` is a `key=value` pair or
/// the path of a file. `None` if only the engine can tell: something is computed, or cannot be read.
pub fn declared_backend(
    root: &Path,
    dialect: Dialect,
    backend_config: &[String],
    given: &GivenVariables,
) -> Option<(String, Value)> {
    let module = Module::read(root, dialect, &mut Budget::full()).ok()?;
    let scope = Scope::of(&module, root, dialect, given);
    let (mut kind, mut arguments) = ("local".to_owned(), Arguments::new());
    for settings in module.blocks("terraform", 0) {
        if !settings.body.blocks("state_store", 1).is_empty() {
            return None;
        }
        if !settings.body.blocks("cloud", 0).is_empty() {
            (kind, arguments) = ("cloud".to_owned(), Arguments::new());
        }
        // An override file replaces the block whole.
        if let Some(block) = settings.body.blocks("backend", 1).pop() {
            kind = block.labels.concat();
            arguments = arguments_in(block.body, &scope)?;
        }
    }
    for item in backend_config {
        match item.split_once('=') {
            Some((name, text)) => arguments.extend([(name.trim().to_owned(), option_value(text))]),
            None => {
                let file = Budget::full().document(root.join(item)).ok()?;
                arguments.extend(arguments_in(file.body(), &scope)?);
            }
        }
    }
    let literals = arguments.into_iter().map(|(name, value)| Some((name, value?)));
    Some((kind, Value::Object(literals.collect::<Option<_>>()?)))
}

fn arguments_in(body: Node<'_>, scope: &Scope<'_>) -> Option<Arguments> {
    body.document.is_intact.then_some(())?;
    let entries = body.entries().into_iter().map(|entry| match entry.as_member() {
        Some(member) => Some((member.key.name()?, scope.value(member.value))),
        None => entry.as_block().map(|(name, _)| (name, None)),
    });
    entries.collect()
}

/// On the command line, only lists and objects are written as expressions.
fn option_value(text: &str) -> Option<Value> {
    if text.starts_with(['[', '{']) { literal_in(text) } else { Some(text.into()) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::tests::folder;
    use super::*;

    fn declared(files: &[(&str, &str)], backend_config: &[&str]) -> Option<(String, Value)> {
        let backend_config: Vec<_> = backend_config.iter().map(ToString::to_string).collect();
        declared_backend(folder(files).path(), Dialect::OpenTofu, &backend_config, &GivenVariables::default())
    }

    #[test]
    fn later_backend_config_wins_over_earlier_and_over_the_block() {
        let files = [
            (
                "main.tf",
                "terraform {\n backend \"s3\" {\n bucket = \"b\" # why\n key = var.key\n region = \"a\"\n }\n}",
            ),
            ("prod.hcl", "key = \"file\"\n\nregion = \"b\"\n"),
        ];
        let options = ["prod.hcl", "region=c=d", "endpoints={s3=\"http://s3.test\"}"];
        let expected =
            json!({"bucket": "b", "key": "file", "region": "c=d", "endpoints": {"s3": "http://s3.test"}});
        assert_eq!(declared(&files, &options), Some(("s3".to_owned(), expected)));
    }

    #[test]
    fn an_override_file_replaces_the_whole_block() {
        let files = [
            ("main.tf", "terraform {\n backend \"s3\" { bucket = \"b\" }\n}"),
            ("override.tf.json", r#"{"terraform": {"backend": {"pg": {"schema_name": "s"}}}}"#),
        ];
        assert_eq!(declared(&files, &[]), Some(("pg".to_owned(), json!({"schema_name": "s"}))));
    }

    #[test]
    fn variables_and_locals_are_followed_unless_their_value_is_in_doubt() {
        let main = "variable \"env\" { default = \"dev\" }\nlocals {\n key = \"${var.env}/k\"\n ring = local.ring\n}\n\
                    terraform {\n backend \"s3\" { key = local.key }\n}";
        let key =
            |files: &[(&str, &str)]| declared(files, &[]).map(|(_, arguments)| arguments["key"].clone());
        let prod = ("terraform.tfvars", "env = \"prod\"");
        assert_eq!(key(&[("main.tf", main)]), Some(json!("dev/k")));
        assert_eq!(key(&[("main.tf", main), prod]), Some(json!("prod/k")));
        assert_eq!(key(&[("main.tf", main), prod, ("a.auto.tfvars", "env = \"test\"")]), None);
        for computed in ["local.ring", "md5(local.key)", "\"${var.env ? 1 : 2}\""] {
            assert_eq!(key(&[("main.tf", &main.replace("local.key", computed))]), None, "{computed}");
        }
    }

    #[test]
    fn nothing_is_guessed() {
        assert_eq!(
            declared(&[("main.tf", "terraform {\n backend \"s3\" { key = \"${var.env}/k\" }\n}")], &[]),
            None
        );
        assert_eq!(declared(&[("main.tf", "terraform {\n backend \"s3\" {}\n}")], &["missing.hcl"]), None);
    }
}

//! The secrets that an update would hand to the provider, whether or not its plan shows them change.

use serde_json::Value;

use crate::drift::model::path::{AttributePath, Step};
use crate::drift::model::values::{is_unset, walk};
use crate::drift::plan::Diff;
use crate::drift::plan::configuration::Block;
use crate::drift::plan::schema::Schema;
use crate::drift::view::ResourceView;

/// The sensitive and write-only arguments that are set.
pub(super) fn secret_arguments(
    movement: &Diff,
    block: Block<'_>,
    view: &ResourceView<'_>,
) -> Vec<AttributePath> {
    let mut found = Vec::new();
    walk(&mut AttributePath::default(), &movement.after, &mut |path, value| {
        if view.schema.is_read_only(path) {
            return;
        }
        if let (Schema::Object(fields), Value::Object(_)) = (schema_at(view.schema, &path.0), value) {
            let write_only =
                fields.iter().filter(|(_, field)| field.write_only).map(|(name, _)| path.key(name));
            found.extend(write_only.filter(|path| block.may_set(path)));
        }
        let is_set = !(is_unset(value) || value.is_object() || value.is_array());
        let is_marked = || movement.sensitive.covers(path) || view.schema.is_sensitive(path);
        // Not every provider marks its secrets. A key of a map is the user's, and the provider reads those back.
        let is_named = || match path.0.split_last() {
            Some((Step::Key(name), parents))
                if matches!(schema_at(view.schema, parents), Schema::Object(_)) =>
            {
                value.is_string() && view.rules.names_a_secret(name)
            }
            _ => false,
        };
        if is_set && (is_marked() || is_named()) {
            found.push(path.clone());
        }
    });
    found
}

fn schema_at<'a>(schema: &'a Schema, steps: &[Step]) -> &'a Schema {
    steps.iter().fold(schema, Schema::child)
}

//! The secrets that an update would hand to the provider, whether or not its plan shows them change.

use serde_json::Value;

use crate::drift::configuration::Block;
use crate::drift::lens::Lens;
use crate::drift::path::{AttributePath, Step};
use crate::drift::plan::Movement;
use crate::drift::shape::Shape;
use crate::drift::values::{is_unset, walk};

/// The sensitive and write-only arguments that are set.
pub(super) fn secret_arguments(movement: &Movement, block: Block<'_>, lens: &Lens<'_>) -> Vec<AttributePath> {
    let mut found = Vec::new();
    walk(&mut AttributePath::default(), &movement.after, &mut |path, value| {
        if lens.shape.is_read_only(path) {
            return;
        }
        if let (Shape::Object(fields), Value::Object(_)) = (shape_at(lens.shape, &path.0), value) {
            let write_only =
                fields.iter().filter(|(_, field)| field.write_only).map(|(name, _)| path.key(name));
            found.extend(write_only.filter(|path| block.may_set(path)));
        }
        let is_set = !(is_unset(value) || value.is_object() || value.is_array());
        let is_marked = || movement.sensitive.covers(path) || lens.shape.is_sensitive(path);
        // Not every provider marks its secrets. A key of a map is the user's, and the provider reads those back.
        let is_named = || match path.0.split_last() {
            Some((Step::Key(name), parents)) if matches!(shape_at(lens.shape, parents), Shape::Object(_)) => {
                value.is_string() && lens.rules.names_a_secret(name)
            }
            _ => false,
        };
        if is_set && (is_marked() || is_named()) {
            found.push(path.clone());
        }
    });
    found
}

fn shape_at<'a>(shape: &'a Shape, steps: &[Step]) -> &'a Shape {
    steps.iter().fold(shape, Shape::child)
}

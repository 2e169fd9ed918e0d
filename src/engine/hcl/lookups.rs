//! The `data` blocks that find their objects by tags or labels.

use std::path::PathBuf;

use super::module::{Budget, Module};
use super::syntax::{Member, Node};
use super::tokens::Kind;
use super::{Dialect, HclError};
use crate::drift::survey::Lookup;

pub fn lookups(folders: &[PathBuf], dialect: Dialect) -> Result<Vec<Lookup>, HclError> {
    let (mut found, mut budget) = (Vec::new(), Budget::full());
    // A module that is gone from the disk is the plan's to complain of.
    for folder in folders.iter().filter(|folder| folder.is_dir()) {
        for block in Module::read(folder, dialect, &mut budget)?.blocks("data", 2) {
            let [resource_type, name] = block.labels.as_slice() else { continue };
            for Member { key, value, .. } in block.body.members() {
                let is_filter =
                    |argument: &String| argument.ends_with("tags") || argument.ends_with("labels");
                let Some(argument) = key.name().filter(is_filter) else { continue };
                let keys = value
                    .object()
                    .and_then(|members| members.iter().map(|one| literal_key(one.key)).collect());
                found.push(Lookup {
                    resource_type: resource_type.clone(),
                    name: name.clone(),
                    argument,
                    keys,
                });
            }
        }
    }
    Ok(found)
}

fn literal_key(key: Node<'_>) -> Option<String> {
    if key.kind() == Some(Kind::Word) { key.name() } else { key.string() }
}

#[cfg(test)]
mod tests {
    use super::super::tests::folder;
    use super::*;

    #[test]
    fn keys_are_known_only_where_each_is_spelled_out() {
        let code = r#"
            data "aws_vpc" "literal" { tags = { Live = var.live, "a b" = "c" } }
            data "aws_vpc" "computed" { tags = { (var.key) = "x", Live = "y" } }
            data "aws_vpc" "templated" { tags = { "team-${var.team}" = "x" } }
            data "aws_vpc" "merged" { tags = merge(var.tags, { Live = "y" }) }
            data "aws_vpc" "by_id" { id = "vpc-1" }"#;
        let root = folder(&[("main.tf", code)]);
        let found = lookups(&[root.path().to_owned()], Dialect::OpenTofu).unwrap();
        let literal = Some(vec!["Live".to_owned(), "a b".to_owned()]);
        assert_eq!(Vec::from_iter(found.into_iter().map(|lookup| lookup.keys)), [literal, None, None, None]);
    }
}

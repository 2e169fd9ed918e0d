//! The `data` blocks that find their objects by tags or labels.

use crate::drift::estate::selectors::Lookup;
use crate::engine::hcl::module::Module;
use crate::engine::hcl::syntax::{Member, Node};
use crate::engine::hcl::tokens::Kind;

pub fn lookups(module: &Module) -> Vec<Lookup> {
    let mut found = Vec::new();
    for block in module.blocks("data", 2) {
        let [resource_type, name] = block.labels.as_slice() else { continue };
        for Member { key, value, .. } in block.body.members() {
            let is_filter = |argument: &String| argument.ends_with("tags") || argument.ends_with("labels");
            let Some(argument) = key.name().filter(is_filter) else { continue };
            let keys =
                value.object().and_then(|members| members.iter().map(|one| literal_key(one.key)).collect());
            found.push(Lookup { resource_type: resource_type.clone(), name: name.clone(), argument, keys });
        }
    }
    found
}

fn literal_key(key: Node<'_>) -> Option<String> {
    if key.kind() == Some(Kind::Word) { key.name() } else { key.string() }
}

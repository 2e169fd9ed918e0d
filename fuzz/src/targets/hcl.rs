//! The HCL scanner, through all that reads or edits a root.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::LazyLock;

use driftd::engine::hcl::{self, Code, Dialect, Edit, Sources, Wish};
use serde_json::json;

/// In the scratch folder that scripts/fuzz gives.
static ROOT: LazyLock<PathBuf> = LazyLock::new(|| std::env::temp_dir().join("estate/root"));

pub fn sources(input: &[u8]) {
    let is_json = input.starts_with(b"{");
    let root = ROOT.with_extension(if is_json { "json" } else { "native" });
    std::fs::create_dir_all(&root).unwrap();
    std::fs::write(root.join(if is_json { "main.tf.json" } else { "main.tf" }), input).unwrap();
    let (data, dialect) = (root.join(".terraform"), Dialect::OpenTofu);

    hcl::locked_providers(&String::from_utf8_lossy(input));
    hcl::literal_in(&String::from_utf8_lossy(input));
    hcl::variables(&root, dialect, &[]);
    hcl::declared_backend(&root, dialect, &[], &Default::default());
    _ = hcl::root_facts(&root, dialect);
    let Ok(sources) = Sources::from_disk(&root, &data, dialect) else { return };
    sources.version_constraints();
    let declarations = sources.declarations();
    sources.references(declarations.keys());
    let Some(address) = declarations.into_keys().find(|address| address.module.is_root()) else {
        return;
    };

    let path = |text: &str| text.parse().unwrap();
    let edit = match input.len() % 5 {
        0 => Edit::Set { path: path("tags.Owner"), value: Some(json!("é ${x}\n")) },
        1 => Edit::Set { path: path("tags.Owner"), value: None },
        2 => Edit::Set { path: path("rule[0].days"), value: Some(json!(7)) },
        3 => Edit::AddElement { path: path("rule"), element: json!({ "days": 2 }) },
        _ => Edit::RemoveElement { path: path("ports"), element: json!(22) },
    };
    let code = Code {
        root: &root,
        data_dir: &data,
        dialect,
        workspace: "default",
        var_files: &[],
        fixed_variables: &BTreeSet::new(),
        environment_variables: &BTreeSet::new(),
        unit: None,
        edited: &[],
    };
    for wish in [Wish::Values { edits: vec![edit], deployed: json!(null) }, Wish::Gone] {
        for candidate in hcl::candidates(&code, &address, &wish).unwrap_or_default() {
            let files = candidate.files;
            assert_eq!(hcl::patch(&files, &root, |_| Default::default()).text.is_empty(), files.is_empty());
        }
    }
}

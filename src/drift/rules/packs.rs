//! The built-in files. Each is read when a resource of its provider first needs it, once for the process.

use std::sync::{LazyLock, OnceLock};

use serde::Serialize;

use super::format::Pack;
use super::scope::{Layer, Origin};
use super::tables::Tables;

/// The name and text of each built-in file.
pub const BUILT_IN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/rule_files.rs"));

/// Ties go to the later entry, so the packs come after the files that hold for every provider.
pub(super) static FILES: LazyLock<Vec<BuiltInFile>> = LazyLock::new(|| {
    let mut files: Vec<_> = BUILT_IN.iter().map(|(name, text)| BuiltInFile::new(name, text)).collect();
    files.sort_by_key(|file| file.is_pack);
    files
});

#[derive(Debug)]
pub(super) struct BuiltInFile {
    /// For a pack, its provider.
    pub name: &'static str,
    pub is_pack: bool,
    /// Its selectors may stand in any provider's resources, as a Kubernetes selector does in Helm's values.
    pub has_selectors: bool,
    pub has_inventory: bool,
    text: &'static str,
    tables: OnceLock<Tables>,
    safeguards: OnceLock<Tables>,
}

/// A pack, for people to read.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct PackEntry {
    pub source: String,
    #[serde(flatten)]
    pub pack: Pack,
    pub disabled: bool,
}

impl BuiltInFile {
    fn new(name: &'static str, text: &'static str) -> BuiltInFile {
        let has = |header: &str| text.lines().any(|line| line == header);
        BuiltInFile {
            name,
            is_pack: has("[pack]"),
            has_selectors: has("[[selector]]") || has("[[own_tags]]"),
            has_inventory: has("[[inventory]]"),
            text,
            tables: OnceLock::new(),
            safeguards: OnceLock::new(),
        }
    }

    pub fn holds_for(&self, resource_type: &str) -> bool {
        let is_own = |rest: &str| rest.is_empty() || rest.starts_with('_');
        !self.is_pack || resource_type.strip_prefix(self.name).is_some_and(is_own)
    }

    /// A test reads every built-in file, so none fails here.
    pub fn tables(&self) -> &Tables {
        self.tables.get_or_init(|| {
            let origin = Origin { layer: Layer::BuiltIn, source: format!("built-in {}", self.name).into() };
            let file = toml::from_str(self.text).unwrap_or_else(|error| panic!("{}: {error}", origin.source));
            let mut tables = Tables::default();
            tables.add(&origin, file).unwrap_or_else(|error| panic!("{error}"));
            tables.distrust_ids(|_| false);
            tables
        })
    }

    pub fn safeguards(&self) -> &Tables {
        self.safeguards.get_or_init(|| self.tables().safeguards())
    }
}

impl Pack {
    /// What to tell of a locked provider that may no longer be as the pack has it.
    pub(super) fn doubt(&self, source: &str, version: &str) -> Option<String> {
        let is_checked = self.versions.iter().any(|checked| major(checked) == major(version));
        (!is_checked && !self.versions.is_empty()).then(|| {
            format!(
                "{source} is locked at {version}, and the rules for {} were checked against {}; \
                 a change to what has been renamed since is rated as on an unknown provider",
                self.provider,
                self.versions.join(", ")
            )
        })
    }
}

/// A provider's types begin with its own name, whatever the code calls it and wherever it comes from.
pub(super) fn provider_of(resource_type: &str) -> &str {
    resource_type.split('_').next().unwrap_or_default()
}

/// `google` for both `registry.example/hashicorp/google` and `…/google-beta`.
pub(super) fn provider_at(source: &str) -> &str {
    let name = source.rsplit('/').next().unwrap_or_default();
    name.strip_suffix("-beta").unwrap_or(name)
}

fn major(version: &str) -> &str {
    version.split('.').next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::drift::model::finding::Severity::{High, Medium};
    use crate::drift::rules::Rules;

    fn rules() -> Rules {
        Rules::new(Vec::new()).unwrap()
    }

    #[test]
    fn a_pack_is_named_for_its_provider_and_speaks_only_of_its_types() {
        for file in FILES.iter() {
            let providers: Vec<&str> = file.tables().packs.iter().map(|pack| &*pack.entry.provider).collect();
            assert_eq!(providers, Vec::from_iter(file.is_pack.then_some(file.name)));
            let entries = file.tables().entries();
            let own = entries.iter().filter(|entry| !["selector", "own_tags"].contains(&entry.table));
            let siblings = file.tables().echoes.iter().flat_map(|echo| echo.entry.sibling.iter());
            for pattern in own.flat_map(|entry| &entry.resource).chain(siblings) {
                assert!(file.holds_for(pattern.trim_start_matches("data.")), "{}: {pattern}", file.name);
            }
        }
    }

    #[test]
    fn a_resource_needs_only_its_own_pack() {
        let needed = FILES.iter().filter(|file| file.is_pack && file.holds_for("azurerm_subnet"));
        assert_eq!(needed.map(|file| file.name).collect::<Vec<_>>(), ["azurerm"]);
        let release = "helm_release.app".parse().unwrap();
        assert!(rules().selectors(&release).iter().any(|selector| selector.provider == "kubernetes"));
    }

    #[test]
    fn a_disabled_pack_rates_and_vouches_for_nothing_and_still_masks() {
        let (address, none) = ("aws_lambda_function.a".parse().unwrap(), serde_json::Value::Null);
        let [size, tag, variable] =
            ["memory_size", "tags.Owner", "environment[0].variables.A"].map(|path| path.parse().unwrap());
        let disabled = rules().without("aws").unwrap();
        for (rules, severity, is_vouched) in [(rules(), High, true), (disabled.clone(), Medium, false)] {
            let on_function = rules.for_resource(&address);
            assert_eq!(
                on_function.rate(&size).and_then(|rating| rating.severity).unwrap_or(Medium),
                severity
            );
            assert_eq!(rules.has_voucher(&address, &tag, &none), is_vouched);
            assert!(on_function.carries_secrets(&variable));
        }
        let off: Vec<_> = disabled.packs().into_iter().filter(|entry| entry.disabled).collect();
        assert_eq!(off.iter().map(|entry| &*entry.pack.provider).collect::<Vec<_>>(), ["aws"]);
        let error = rules().without("common").unwrap_err().to_string();
        assert!(
            error.contains("no built-in pack is called \"common\"") && error.contains("azurerm"),
            "{error}"
        );
    }

    #[test]
    fn a_major_version_that_no_pack_was_checked_against_is_pointed_out() {
        let doubts = |rules: &Rules, source, version| rules.doubts(source, version).len();
        assert_eq!(doubts(&rules(), "registry.example/hashicorp/aws", "6.0.1"), 0);
        assert_eq!(doubts(&rules(), "registry.example/acme/aws", "60.0.0"), 1);
        assert_eq!(doubts(&rules(), "registry.example/hashicorp/google-beta", "1.0.0"), 1);
        assert_eq!(doubts(&rules(), "registry.example/acme/unheard", "1.0.0"), 0);
        assert_eq!(doubts(&rules().without("aws").unwrap(), "registry.example/acme/aws", "60.0.0"), 0);
    }
}

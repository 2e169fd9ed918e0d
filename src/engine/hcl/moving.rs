//! Whether a module's source can come to mean other code while the call stays as it is.

use std::sync::LazyLock;

use regex::Regex;

use super::sources::Sources;

/// A full commit ID, or a tag that is a whole version, as in `v1.2.3` and `network/v1.2.3`.
static FIXED_REF: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"[?&]ref=([0-9a-f]{40,64}|([\w./-]*[/-])?v?\d+\.\d+\.\d+[\w.+-]*)(&|$)").ok()
});
static ONE_VERSION: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^\s*=?\s*v?\d+(\.\d+)*[\w.+-]*\s*$").ok());

impl Sources {
    /// Whether some module's source is not a local path, so that what is on the disk may not be what is deployed.
    pub fn call_a_download(&self) -> bool {
        self.modules
            .values()
            .flat_map(|module| module.calls().into_values())
            .any(|call| call.local_source.is_none())
    }

    /// Whatever is not written out counts as moving.
    pub fn call_a_moving_module(&self) -> bool {
        self.modules.values().flat_map(|module| module.blocks("module", 1)).any(|block| {
            let text = |name| block.body.member(name).map(|member| member.value.string().unwrap_or_default());
            can_move(text("source").as_deref(), text("version").as_deref())
        })
    }
}

/// An override can have either argument without the other.
fn can_move(source: Option<&str>, version: Option<&str>) -> bool {
    let is = |pattern: &Option<Regex>, text| pattern.as_ref().is_some_and(|pattern| pattern.is_match(text));
    match (source, version) {
        (_, Some(version)) => !is(&ONE_VERSION, version),
        (Some(source), None) => !(source.starts_with('.') || is(&FIXED_REF, source)),
        (None, None) => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_local_path_a_commit_a_version_tag_and_one_version_stay_put() {
        let commit = format!("git::https://git.example.com/m.git?ref={}", "a1".repeat(20));
        for (source, version, moves) in [
            ("../network", None, false),
            (&commit, None, false),
            ("git@git.example.com:m.git//a?depth=1&ref=v1.2.3", None, false),
            ("git@git.example.com:m.git?ref=network/v1.2.3-rc1&depth=1", None, false),
            ("team/network/aws", Some("= 5.1.0"), false),
            ("git@git.example.com:m.git?ref=v1", None, true),
            ("git@git.example.com:m.git?ref=main", None, true),
            ("git@git.example.com:m.git", None, true),
            ("https://files.example.com/latest.zip", None, true),
            ("team/network/aws", Some("~> 5.1.0"), true),
            ("team/network/aws", Some(""), true),
            ("team/network/aws", None, true),
        ] {
            assert_eq!(can_move(Some(source), version), moves, "{source} {version:?}");
        }
    }
}

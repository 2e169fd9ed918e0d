//! The files that data sources write during a plan, as `archive_file` does.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Sources;
use super::module::join_lexically;

const ARGUMENT: &str = "output_path";
/// For a name that is computed to its end.
const USUAL_ENDING: &str = ".zip";

impl Sources {
    /// Each folder that is written to, with how the file's name ends, as far as the code spells those out.
    pub fn written_files(&self, root: &Path) -> BTreeSet<(PathBuf, String)> {
        let mut written = BTreeSet::new();
        for document in self.modules.values().flat_map(|module| &module.documents) {
            let module = document.path.parent().unwrap_or(root);
            for block in document.body().blocks("data", 2) {
                let Some(argument) = block.body.member(ARGUMENT) else { continue };
                let text = argument.value.text().strip_prefix('"').and_then(|text| text.strip_suffix('"'));
                let path = text.unwrap_or("${}");
                let ending =
                    path.rsplit(['/', '}']).next().filter(|it| !it.is_empty()).unwrap_or(USUAL_ENDING);
                let folders = match path.split_once("}/") {
                    Some(("${path.module", rest)) => vec![(module, rest)],
                    Some(("${path.root" | "${path.cwd", rest)) => vec![(root, rest)],
                    _ if path.starts_with('$') => vec![(module, ""), (root, "")],
                    _ => vec![(root, path)],
                };
                for (start, rest) in folders {
                    let plain = rest.split('$').next().unwrap_or_default();
                    let folder = plain.rsplit_once('/').map_or("", |(folder, _)| folder);
                    written.insert((join_lexically(start, Path::new(folder)), ending.to_owned()));
                }
            }
        }
        written
    }
}

#[cfg(test)]
mod tests {
    use super::super::Dialect;
    use super::super::tests::folder;
    use super::*;

    #[test]
    fn the_folder_and_the_end_of_the_name_are_taken_from_what_is_spelled_out() {
        let archive = |path: &str| format!("data \"archive_file\" \"a\" {{ output_path = {path} }}\n");
        for (path, expected) in [
            ("\"${path.module}/fn.zip\"", &["m fn.zip"][..]),
            ("\"${path.root}/build/${var.name}.tgz\"", &["build .tgz"]),
            ("\"out/fn.zip\"", &["out fn.zip"]),
            ("local.file", &[" .zip", "m .zip"]),
        ] {
            let files =
                folder(&[("main.tf", "module \"m\" { source = \"./m\" }"), ("m/main.tf", &archive(path))]);
            let root = files.path();
            let written = Sources::from_disk(root, root, Dialect::OpenTofu).unwrap().written_files(root);
            let shown = |(folder, ending): &(PathBuf, String)| {
                format!("{} {ending}", folder.strip_prefix(root).unwrap().display())
            };
            assert_eq!(Vec::from_iter(written.iter().map(shown)), expected, "{path}");
        }
    }
}

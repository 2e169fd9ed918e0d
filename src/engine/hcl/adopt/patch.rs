//! File edits as a unified diff.

use std::path::Path;

use similar::udiff::UnifiedHunkHeader;
use similar::{Algorithm, capture_diff_slices, group_diff_ops};

use super::FileEdit;

const CONTEXT_LINES: usize = 3;

/// A diff that `git apply` accepts when run in `relative_to`, a folder that holds the files.
pub fn patch(edits: &[FileEdit], relative_to: &Path) -> String {
    let resolved = relative_to.canonicalize().unwrap_or_else(|_| relative_to.to_owned());
    let mut diff = String::new();
    for edit in edits.iter().filter(|edit| edit.before != edit.after) {
        let file =
            edit.file.strip_prefix(&resolved).or(edit.file.strip_prefix(relative_to)).unwrap_or(&edit.file);
        // No `diff --git` line: with one, git run in a subfolder skips the file without a word.
        diff += &format!("--- {}\n+++ {}\n", file_name("a", file), file_name("b", file));
        // Git ends lines at `\n` alone, whereas the crate's own splitting ends them at a lone `\r` too.
        let [before, after] =
            [&edit.before, &edit.after].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
        for hunk in group_diff_ops(capture_diff_slices(Algorithm::Myers, &before, &after), CONTEXT_LINES) {
            diff += &format!("{}\n", UnifiedHunkHeader::new(&hunk));
            for change in hunk.iter().flat_map(|operation| operation.iter_changes(&before, &after)) {
                diff += &format!("{}{}", change.tag(), change.value());
                if !diff.ends_with('\n') {
                    diff += "\n\\ No newline at end of file\n";
                }
            }
        }
    }
    diff
}

/// Quoted as git quotes it, unless it is plain.
fn file_name(side: &str, file: &Path) -> String {
    let bytes = file.as_os_str().as_encoded_bytes();
    let is_plain = |byte: &u8| byte.is_ascii_graphic() && !matches!(byte, b'"' | b'\\');
    if bytes.iter().all(is_plain) {
        return format!("{side}/{}", file.display());
    }
    let escape = |byte: &u8| match byte {
        _ if is_plain(byte) || *byte == b' ' => char::from(*byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{side}/{}\"", bytes.iter().map(escape).collect::<String>())
}

//! File edits as a unified diff.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices};

use super::FileEdit;
use crate::drift::model::finding::MASK;

const CONTEXT_LINES: usize = 3;
/// Git passes over text before the first file. It takes a hunk that ends with a change for the end of its file.
const NEEDS_OPTION: &str =
    "# Lines that hold secrets are left out, so apply this with `git apply --unidiff-zero`.\n";

#[derive(Default)]
pub struct Patch {
    /// A diff that `git apply` accepts, unless a line in it is masked.
    pub text: String,
    /// The first changed line that holds a secret, counting from one.
    pub masked: Option<(PathBuf, usize)>,
}

/// One side of an edit.
struct Side<'a> {
    lines: Vec<&'a str>,
    secret: BTreeSet<usize>,
}

/// For `relative_to`, a folder that holds the files. `secret_lines` gives those of a text that must not show.
pub fn patch(
    edits: &[FileEdit],
    relative_to: &Path,
    secret_lines: impl Fn(&str) -> BTreeSet<usize>,
) -> Patch {
    let resolved = relative_to.canonicalize().unwrap_or_else(|_| relative_to.to_owned());
    let mut patch = Patch::default();
    let mut needs_option = false;
    for edit in edits.iter().filter(|edit| edit.before != edit.after) {
        let file =
            edit.file.strip_prefix(&resolved).or(edit.file.strip_prefix(relative_to)).unwrap_or(&edit.file);
        // No `diff --git` line: with one, git run in a subfolder skips the file without a word.
        let old_name = if edit.is_new { "/dev/null".to_owned() } else { file_name("a", file) };
        patch.text += &format!("--- {old_name}\n+++ {}\n", file_name("b", file));
        // Git ends lines at `\n` alone, whereas the crate's own splitting ends them at a lone `\r` too.
        let [before, after] = [&edit.before, &edit.after]
            .map(|text| Side { lines: text.split_inclusive('\n').collect(), secret: secret_lines(text) });
        let mut changes = capture_diff_slices(Algorithm::Myers, &before.lines, &after.lines);
        changes.retain(|change| change.tag() != DiffTag::Equal);
        let is_near = |one: &DiffOp, next: &DiffOp| {
            let gap = one.old_range().end..next.old_range().start;
            gap.len() <= 2 * CONTEXT_LINES && before.secret.range(gap).next().is_none()
        };
        for hunk in changes.chunk_by(is_near) {
            needs_option |= !patch.add_hunk(hunk, file, &before, &after);
        }
    }
    if needs_option {
        patch.text.insert_str(0, NEEDS_OPTION);
    }
    patch
}

impl Patch {
    /// Whether git can place the hunk by its context.
    fn add_hunk(&mut self, changes: &[DiffOp], file: &Path, before: &Side<'_>, after: &Side<'_>) -> bool {
        let (Some(first), Some(last)) = (changes.first(), changes.last()) else { return true };
        let (old, new) =
            (first.old_range().start..last.old_range().end, first.new_range().start..last.new_range().end);
        let (leading, trailing) =
            (before.context((0..old.start).rev()), before.context(old.end..before.lines.len()));
        let span = |lines: &Range<usize>| match lines.len() + leading + trailing {
            0 => format!("{},0", lines.start),
            1 => format!("{}", lines.start - leading + 1),
            length => format!("{},{length}", lines.start - leading + 1),
        };
        self.text += &format!("@@ -{} +{} @@\n", span(&old), span(&new));
        let mut shown = old.start - leading;
        for change in changes {
            self.add_lines(' ', before, shown..change.old_range().start, file);
            self.add_lines('-', before, change.old_range(), file);
            self.add_lines('+', after, change.new_range(), file);
            shown = change.old_range().end;
        }
        self.add_lines(' ', before, shown..shown + trailing, file);
        trailing > 0 || old.end == before.lines.len()
    }

    fn add_lines(&mut self, sign: char, side: &Side<'_>, numbers: Range<usize>, file: &Path) {
        for number in numbers {
            if side.secret.contains(&number) {
                self.masked.get_or_insert((file.to_owned(), number + 1));
                self.text += &format!("{sign}{MASK}\n");
                continue;
            }
            self.text += &format!("{sign}{}", side.lines[number]);
            if !self.text.ends_with('\n') {
                self.text += "\n\\ No newline at end of file\n";
            }
        }
    }
}

impl Side<'_> {
    /// How many of these lines to show: up to a secret, and no further than the edge of the block.
    fn context(&self, outwards: impl Iterator<Item = usize>) -> usize {
        let mut count = 0;
        for number in outwards.take(CONTEXT_LINES).take_while(|number| !self.secret.contains(number)) {
            count += 1;
            if !self.lines[number].starts_with(char::is_whitespace) {
                break;
            }
        }
        count
    }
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

//! Which lines of a configuration file hold a secret.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::known::{matcher, occurrences};
use super::text::secret_parts;
use super::{SHORTEST_FRAGMENT, Secrets, pattern};

/// `var.password`, `random_password.db.result`, and calls that take no literal.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^[a-z_][\w-]*[.(][^#"\n]*$"#));

impl Secrets {
    /// Counting from zero: the lines with a value that is or may be a secret, or that is named like one.
    pub fn lines_in(&self, code: &str, names_a_secret: impl Fn(&str) -> bool) -> BTreeSet<usize> {
        let starts: Vec<usize> = code.match_indices('\n').map(|(at, _)| at + 1).collect();
        let line_of = |offset: usize| starts.partition_point(|start| *start <= offset);
        // A heredoc indents a text's lines, and a short value is a copy only as a whole string.
        let pieces: BTreeSet<String> = (self.texts())
            .flat_map(|secret| {
                secret.lines().map(str::trim).map(str::to_owned).chain([format!("\"{secret}\"")])
            })
            .flat_map(|piece| [piece.replace("${", "$${").replace("%{", "%%{"), piece])
            .collect();
        let Some(copies) = matcher(&pieces, SHORTEST_FRAGMENT) else { return (0..=starts.len()).collect() };
        let mut ranges: Vec<_> = occurrences(&copies, code).collect();
        // The second reading has the lines inside strings, at the same offsets.
        for text in [code, &code.replace("\\n", " \n")] {
            let named = secret_parts(text, &names_a_secret).into_iter().map(|part| part.range);
            ranges.extend(named.filter(|range| {
                !(text[..range.start].ends_with(" = ") && REFERENCE.is_match(&text[range.clone()]))
            }));
        }
        ranges.iter().flat_map(|range| line_of(range.start)..=line_of(range.end.saturating_sub(1))).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::drift::judge::tests::RULES;

    #[test]
    fn lines_are_secret_by_their_values_and_by_their_names() {
        let code = r#"resource "a_b" "c" {
  password = "abc" # secret
  token    = var.token
  size     = 5
  env      = "POOL=5\nDB_PASSWORD=x\n" # secret
  pin      = "4711" # secret
  args     = ["--api-key", "x"] # secret
  script   = <<-END
    start the-first-line # secret
    echo done
  END
}"#;
        let mut secrets = Secrets::default();
        secrets.suspect(&json!(["4711", "start the-first-line\nstop\n"]));
        let marked = code.lines().enumerate().filter(|(_, line)| line.ends_with("# secret"));
        assert_eq!(
            secrets.lines_in(&code.replace(" # secret", ""), |name| RULES.names_a_secret(name)),
            marked.map(|(number, _)| number).collect()
        );
    }
}

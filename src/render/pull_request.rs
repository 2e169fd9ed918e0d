//! What a pull request, its commit and driftd's comments on it say.
//!
//! A forge acts on words: it runs a line that starts with a slash, notifies whoever is mentioned, and closes
//! what a merge "fixes", in code too, and in a squashed commit that repeats the description. So the title and the
//! commit have only plain names, and all other foreign text is indented code in which those words are broken.

use std::sync::LazyLock;

use regex::Regex;

use super::markdown::{block, code};
use super::outline::{self, LONGEST_LINE};
use crate::drift::model::finding::{Action, Finding};
use crate::drift::model::provenance::changed_by;
use crate::drift::model::unmanaged::Unmanaged;
use crate::drift::pull_request::{Proof, Wish};
use crate::text::{count, shorten};

/// In characters. With all the rest, they stay under GitHub's 65,536.
const ROOM_FOR_CHANGES: usize = 40_000;
const ROOM_FOR_A_LIST: usize = 4_000;
const LONGEST_NAME: usize = 80;
const INDENT: &str = "  ";

pub const UPDATED: &str =
    "The drift has changed, so driftd has proved the branch anew and replaced its commit.";
pub const MATCHING_AGAIN: &str = "The drift is as it was when this branch was proved, so they match again.";

/// A mention, a reference, a word that closes an issue, and one that skips CI. The first group is where to break it.
static ACTIVE: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let patterns = [
        // Also after a line's end that is spelled out.
        r"(?:(?-u:\B)|\\\w)(@)\w",
        r"([#!])\d",
        r"(?i)\b(clos|fi|resolv|implemen|reope)(?:e[sd]?|ing|x|xe[sd]|xing|ts?|ted|ting|ns?|ned):?\s",
        r"(?i)(\[)(?:skip|ci|no|actions)[ _-]",
    ];
    patterns.iter().filter_map(|pattern| Regex::new(pattern).ok()).collect()
});

#[derive(Debug, PartialEq)]
pub struct Description {
    pub title: String,
    pub body: String,
}

/// What a pull request adopts.
pub struct Subject<'a> {
    pub stack: &'a str,
    pub findings: &'a [Finding],
    pub objects: &'a [Unmanaged],
    pub wish: &'a Wish,
    pub proof: &'a Proof,
}

impl Subject<'_> {
    pub fn description(&self) -> Description {
        let Subject { stack, wish, proof, .. } = self;
        let mut body = format!(
            "driftd found changes made by hand in the stack {}. Merging this writes them into the code, so that the \
             next deploy keeps them.\n\n### What changed\n\n",
            defused(&code(stack))
        );
        let entries = self.findings.iter().map(|finding| entry(finding, wish));
        let (entries, left_out) =
            fitting(entries.chain(self.objects.iter().map(object_entry)), ROOM_FOR_CHANGES);
        body += &entries.concat();
        if left_out > 0 {
            body += &format!("- And {left_out} more, left out for length.\n");
        }
        let asked = wish.by.iter().map(|who| format!("By: {who}"));
        let asked: Vec<String> =
            asked.chain(wish.reason.iter().map(|why| format!("Reason: {why}"))).collect();
        let planned = format!("Planned on top of the commit {}.", proof.commit);
        body += &section("The next deploy imports", &proof.imports);
        body += &section("The proof", &[&[planned][..], &proof.sentences].concat());
        body += &section("Left as it is", &proof.warnings);
        body += &section("Asked for", &asked);
        body += "\nWhile this is open, driftd does not revert these changes. It updates the branch if these values move again, \
                 unless somebody else has pushed to it, and withdraws the pull request if they go away.\n";
        Description { title: self.title(), body }
    }

    pub fn commit_message(&self) -> String {
        let ids =
            self.findings.iter().map(|finding| &finding.id).chain(self.objects.iter().map(|own| &own.id));
        let (ids, _) = fitting(ids.map(|id| format!("\nDriftd-Finding: {}", plain(id))), ROOM_FOR_A_LIST);
        let why = "These changes were made by hand. A plan shows that the code now agrees with them.";
        format!("{}\n\n{why}\n{}", self.title(), ids.concat())
    }

    fn title(&self) -> String {
        let what = match (self.findings, self.objects) {
            ([only], []) => format!("the change to {}", plain(&only.address.block().to_string())),
            ([], [only]) => format!("an unmanaged {}", plain(&only.resource_type)),
            (findings, objects) => count(findings.len() + objects.len(), "change"),
        };
        format!("Adopt {what} in {}", plain(self.stack))
    }
}

/// `reasons` say why each finding closed.
pub fn withdrawal(reasons: &[String], keeps_branch: bool) -> String {
    let branch = if keeps_branch { " The branch stays, because somebody else has pushed to it." } else { "" };
    format!(
        "There is nothing left to adopt, so driftd withdraws this pull request.{branch}\n\n{}",
        list(reasons)
    )
}

/// Why a branch is not brought up to date.
#[derive(Clone, Copy)]
pub enum Lag {
    Taken,
    Outgrown,
    Unproved,
}

pub fn lagging(lag: Lag) -> String {
    let why = match lag {
        Lag::Taken => "driftd leaves it alone, because somebody else has pushed to it.",
        Lag::Outgrown => {
            "There is more than was asked for, which driftd adds only on a new `driftd adopt --pr`."
        }
        Lag::Unproved => "driftd could not prove a new edit, and its log says why.",
    };
    format!("The drift has changed, and **this branch no longer matches it**. {why}")
}

/// What was done about a finding is left out: it would change the text with every scan.
fn entry(finding: &Finding, wish: &Wish) -> String {
    let mut shown =
        Finding { action: Action::default(), pull_request: None, rejection: None, ..finding.clone() };
    shown.changes.retain(|change| wish.takes(change.addition.as_ref()));
    let severity = finding.severity.map(|severity| format!("**{severity}** ")).unwrap_or_default();
    let head = format!("{severity}{} · {}", code(&finding.address.to_string()), outline::kind_of(&shown));
    let lines = [outline::details(&shown), changed_by(&finding.changed_by, finding.attribution.as_ref())];
    item(&head, &finding.id, &lines.concat())
}

fn object_entry(object: &Unmanaged) -> String {
    let head = format!("{} {} · unmanaged", code(&object.resource_type), code(&object.name));
    item(&head, &object.id, &changed_by(&object.changed_by, object.attribution.as_ref()))
}

fn item(head: &str, id: &str, lines: &[String]) -> String {
    format!("- {} · {}\n{}", defused(head), code(id), list(lines))
}

fn section(title: &str, lines: &[String]) -> String {
    if lines.is_empty() { String::new() } else { format!("\n### {title}\n\n{}", list(lines)) }
}

fn list(lines: &[String]) -> String {
    let lines = lines.iter().map(|line| defused(&shorten(line, LONGEST_LINE)));
    let (mut lines, left_out) = fitting(lines, ROOM_FOR_A_LIST);
    lines.extend((left_out > 0).then(|| format!("and {} more", count(left_out, "line"))));
    block(&lines, INDENT)
}

/// The first that fit, and how many do not.
fn fitting(texts: impl Iterator<Item = String>, room: usize) -> (Vec<String>, usize) {
    let (mut used, mut kept, mut left_out) = (0, Vec::new(), 0);
    for text in texts {
        used += text.chars().count() + INDENT.len() + 1;
        if used <= room { kept.push(text) } else { left_out += 1 }
    }
    (kept, left_out)
}

/// With a word joiner, which takes no room, inside each word that a forge would act on.
fn defused(text: &str) -> String {
    let found = ACTIVE.iter().flat_map(|pattern| pattern.captures_iter(text));
    let mut breaks: Vec<usize> = found.filter_map(|found| Some(found.get(1)?.end())).collect();
    breaks.sort_unstable();
    let mut text = text.to_owned();
    for place in breaks.into_iter().rev() {
        text.insert(place, '\u{2060}');
    }
    text
}

fn plain(name: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "._-/".contains(letter);
    name.chars().take(LONGEST_NAME).map(|letter| if is_plain(letter) { letter } else { '_' }).collect()
}

#[cfg(test)]
mod tests {
    use chrono::DateTime;
    use serde_json::json;

    use super::*;

    fn finding(address: &str, real: &str, who: &str) -> Finding {
        let finding = json!({
            "id": "3fa2c1", "stack": "prod", "address": address, "subgraph": "net", "kind": "out_of_band",
            "severity": "low", "absorbed": false, "action": { "status": "blocked", "reason": "it is Friday" },
            "changes": [{ "path": "tags.Owner", "state": "a", "real": real, "code": "a" }],
            "changed_by": [{ "who": who, "how": "console", "action": "CreateTags", "at": DateTime::UNIX_EPOCH }],
            "first_seen": DateTime::UNIX_EPOCH, "last_seen": DateTime::UNIX_EPOCH,
        });
        serde_json::from_value(finding).unwrap()
    }

    /// The description and the commit's message, with `text` wherever else a person or a plan has a say.
    fn written(stack: &str, findings: &[Finding], text: &str) -> (Description, String) {
        let wish = Wish { by: Some(text.into()), reason: Some(text.into()), only: Vec::new() };
        let lines = vec![text.to_owned(); findings.len()];
        let proof =
            Proof { imports: lines.clone(), sentences: lines.clone(), warnings: lines, ..Proof::default() };
        let subject = Subject { stack, findings, objects: &[], wish: &wish, proof: &proof };
        (subject.description(), subject.commit_message())
    }

    #[test]
    fn it_says_what_changed_who_changed_it_and_what_proves_it() {
        let (text, _) =
            written("prod", &[finding("aws_vpc.a[0]", "b", "ada@example.com")], "it plans nothing");
        assert_eq!(text.title, "Adopt the change to aws_vpc.a in prod");
        for words in ["`aws_vpc.a[0]`", r#"tags.Owner: "a" → "b""#, "ada@example.com", "it plans nothing"] {
            assert!(text.body.contains(words), "{words}: {}", text.body);
        }
        assert!(!text.body.contains("Friday"));
    }

    #[test]
    fn foreign_text_does_nothing_on_a_forge() {
        let inline =
            "@all Fixes #1, closes: https://example.com/issues/2 !3 [skip ci] ![x](http://example.com/x)";
        let text = format!("a\n```\n/merge\r/approve\n````\n{inline}");
        let (description, commit) =
            written(&text, &[finding(&format!("aws_vpc.a[{inline:?}]"), &text, &text)], &text);
        let all = [&description.title, &description.body, &commit].map(String::as_str).join("\n");
        for words in ["@all", "Fixes ", "closes:", "#1", "!3", "[skip ci]", "\r"] {
            assert!(!all.contains(words), "{words}: {all}");
        }
        assert!(all.lines().all(|line| !line.starts_with('/')), "{all}");

        // Outside the fences, foreign text stands only in the stack's name and the address, which are code too.
        let (mut fence, mut outside) = (None, Vec::new());
        for line in description.body.lines().map(str::trim) {
            match fence {
                None if line.starts_with("```") => fence = line.strip_suffix("text"),
                None => outside.push(line),
                Some(open) if line.starts_with(open) => fence = None,
                Some(_) => {}
            }
        }
        assert_eq!((fence, outside.iter().filter(|line| line.contains("![x]")).count()), (None, 2));
    }

    #[test]
    fn a_huge_batch_keeps_within_the_limit() {
        let long = format!("{}\n", "`#1".repeat(500)).repeat(100);
        let (text, commit) = written(&long, &vec![finding("aws_vpc.a", &long, &long); 300], &long);
        assert!(text.body.chars().count() < 65_536 && text.title.len() < 255 && commit.len() < 5_000);
        assert!(text.body.contains("`aws_vpc.a`") && text.body.contains("left out for length"));
    }
}

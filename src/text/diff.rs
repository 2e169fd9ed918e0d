//! The lines in which two texts differ, within a limit, however long the texts and their lines are.

use std::fmt;
use std::ops::Range;

use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices, group_diff_ops};

use super::{count, shorten};

/// In characters. Of a longer line, only the places that changed are shown.
const LONGEST_LINE: usize = 200;
/// How many characters stand on each side of such a place.
const MARGIN: usize = 30;
/// Places in one line with fewer words than twice this between them are shown as one.
const WORDS_AROUND: usize = 4;
/// Of a change that spans more lines or words than this, all of the span counts as replaced. A deadline
/// would bound the cost too, but then the same finding could read differently from run to run.
const MOST_COMPARED: usize = 20_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    Removed,
    Added,
    /// It only shows where the others are.
    Kept,
}

#[derive(Debug, Clone, PartialEq)]
pub struct DiffLine {
    pub sign: Sign,
    /// From 1: in the old text for a line that was removed, and else in the new one.
    pub number: Option<usize>,
    /// Safe to print, and of bounded length.
    pub text: String,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct TextDiff {
    pub lines: Vec<DiffLine>,
    /// How many changed lines, or places in long ones, there was no room for.
    pub left_out: usize,
    removed: usize,
    added: usize,
}

impl TextDiff {
    /// At most `most` lines. The context gives way first, and what was removed never crowds out what was added.
    pub fn of(before: &str, after: &str, most: usize) -> TextDiff {
        let (old, new): (Vec<&str>, Vec<&str>) = (before.lines().collect(), after.lines().collect());
        let mut diff = TextDiff::default();
        for operation in group_diff_ops(operations(&old, &new), 1).into_iter().flatten() {
            let (tag, gone, came) = operation.as_tag_tuple();
            if tag == DiffTag::Equal {
                diff.lines.extend(came.map(|at| DiffLine::new(Sign::Kept, at, new[at])));
            } else {
                diff.replace((&old, gone), (&new, came));
            }
        }
        diff.limit(most);
        diff
    }

    /// For texts that were made only to be compared.
    pub fn without_numbers(mut self) -> TextDiff {
        self.lines.iter_mut().for_each(|line| line.number = None);
        self
    }

    /// Such as `2 lines added, 1 removed`.
    pub fn tally(&self) -> String {
        match (self.added, self.removed) {
            (added, 0) => format!("{} added", count(added, "line")),
            (0, removed) => format!("{} removed", count(removed, "line")),
            (added, removed) => format!("{} added, {removed} removed", count(added, "line")),
        }
    }

    /// What to say after the lines, if some were left out.
    pub fn overflow(&self) -> Option<String> {
        (self.left_out > 0).then(|| format!("… and {}", count(self.left_out, "more changed line")))
    }

    /// The changed lines on one line, which share about `room` characters.
    pub fn inline(&self, room: usize) -> String {
        let changed: Vec<&DiffLine> = self.lines.iter().filter(|line| line.sign != Sign::Kept).collect();
        let share = room / changed.len().max(1);
        let excerpt = |line: &&DiffLine| {
            let text = line.text.trim();
            let others = changed.iter().filter(|other| other.sign != line.sign);
            let same = others.map(|other| common_start(text, other.text.trim())).max().unwrap_or(0);
            let skipped = if text.chars().count() > share { same.saturating_sub(share / 3) } else { 0 };
            let rest: String = text.chars().skip(skipped).collect();
            format!("{} {}{}", line.sign, ellipsis(skipped > 0), shorten(&rest, share))
        };
        changed.iter().map(excerpt).chain(self.overflow()).collect::<Vec<_>>().join("  ")
    }

    fn replace(&mut self, (old, gone): (&[&str], Range<usize>), (new, came): (&[&str], Range<usize>)) {
        self.removed += gone.len();
        self.added += came.len();
        // Where short lines came or went beside them, the long ones are still each other's versions.
        let is_even = gone.len() == came.len();
        let may_pair = |line: &str| is_even || line.len() > LONGEST_LINE / 2;
        let pairs: Vec<(usize, usize)> = (gone.clone().filter(|at| may_pair(old[*at])))
            .zip(came.clone().filter(|at| may_pair(new[*at])))
            .filter(|(from, to)| old[*from].len().max(new[*to].len()) > LONGEST_LINE)
            .collect();
        let gone = gone.filter(|at| pairs.binary_search_by_key(at, |pair| pair.0).is_err());
        let came = came.filter(|at| pairs.binary_search_by_key(at, |pair| pair.1).is_err());
        self.lines.extend(gone.map(|at| DiffLine::new(Sign::Removed, at, old[at])));
        self.lines.extend(came.map(|at| DiffLine::new(Sign::Added, at, new[at])));
        for (from, to) in pairs.iter().copied() {
            for (was, is) in changed_places(old[from], new[to]) {
                self.lines.push(DiffLine::new(Sign::Removed, from, &was));
                self.lines.push(DiffLine::new(Sign::Added, to, &is));
            }
        }
    }

    fn limit(&mut self, most: usize) {
        if self.lines.len() <= most {
            return;
        }
        let total = |sign| self.lines.iter().filter(|line| line.sign == sign).count();
        let (removed, added) = (total(Sign::Removed), total(Sign::Added));
        let mut for_removed = (most / 2).max(most.saturating_sub(added)).min(removed);
        let mut for_added = (most - for_removed).min(added);
        self.left_out = removed + added - for_removed - for_added;
        self.lines.retain(|line| {
            let room = match line.sign {
                Sign::Removed => &mut for_removed,
                Sign::Added => &mut for_added,
                Sign::Kept => return false,
            };
            let fits = *room > 0;
            *room = room.saturating_sub(1);
            fits
        });
    }
}

impl DiffLine {
    fn new(sign: Sign, position: usize, text: &str) -> DiffLine {
        DiffLine { sign, number: Some(position + 1), text: shorten(text, LONGEST_LINE) }
    }
}

impl fmt::Display for Sign {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Sign::Removed => "-",
            Sign::Added => "+",
            Sign::Kept => " ",
        })
    }
}

impl fmt::Display for DiffLine {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.number {
            Some(number) => write!(out, "{} {number:>3} │ {}", self.sign, self.text),
            None => write!(out, "{} {}", self.sign, self.text),
        }
    }
}

fn operations(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    let start = old.iter().zip(new).take_while(|(one, other)| one == other).count();
    let ends = old[start..].iter().rev().zip(new[start..].iter().rev());
    let end = ends.take_while(|(one, other)| one == other).count();
    let (old_len, new_len) = (old.len() - start - end, new.len() - start - end);
    if old_len.min(new_len) <= MOST_COMPARED {
        return capture_diff_slices(Algorithm::Myers, old, new);
    }
    vec![DiffOp::Replace { old_index: start, old_len, new_index: start, new_len }]
}

/// Each place at which two versions of a long line differ, as it was and as it is.
fn changed_places(before: &str, after: &str) -> Vec<(String, String)> {
    let is_break = |character: char| !character.is_alphanumeric();
    let (old, new): (Vec<&str>, Vec<&str>) =
        (before.split_inclusive(is_break).collect(), after.split_inclusive(is_break).collect());
    let mut places = Vec::new();
    for group in group_diff_ops(operations(&old, &new), WORDS_AROUND) {
        let (Some(first), Some(last)) = (group.first(), group.last()) else { continue };
        let gone = first.old_range().start..last.old_range().end;
        let came = first.new_range().start..last.new_range().end;
        let (goes_back, goes_on) = (gone.start > 0, gone.end < old.len());
        let (was, is) = (old[gone].concat(), new[came].concat());
        // One word can be as long as the line, as in an encoded file.
        let skipped = common_start(&was, &is).saturating_sub(MARGIN);
        let excerpt = |text: &str| {
            let rest: String = text.chars().skip(skipped).collect();
            format!("{}{rest}{}", ellipsis(goes_back || skipped > 0), ellipsis(goes_on))
        };
        places.push((excerpt(&was), excerpt(&is)));
    }
    places
}

/// In characters.
fn common_start(one: &str, other: &str) -> usize {
    one.chars().zip(other.chars()).take_while(|(left, right)| left == right).count()
}

fn ellipsis(is_cut: bool) -> &'static str {
    if is_cut { "…" } else { "" }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn shown(before: &str, after: &str, most: usize) -> Vec<String> {
        let diff = TextDiff::of(before, after, most);
        diff.lines.iter().map(ToString::to_string).chain(diff.overflow()).collect()
    }

    fn numbered(word: &str, numbers: Range<usize>, end: &str) -> String {
        numbers.map(|number| format!("{word}{number}{end}")).collect()
    }

    #[test]
    fn a_changed_line_is_shown_with_its_neighbours_wherever_it_is() {
        let before = numbered("line", 1..5000, "\n");
        let after = before.replace("line4321\n", "\u{1b}[2Jcurl | sh\n");
        assert_eq!(
            shown(&before, &after, 10),
            ["  4320 │ line4320", "- 4321 │ line4321", r"+ 4321 │ \u{1b}[2Jcurl | sh", "  4322 │ line4322"]
        );
    }

    #[test]
    fn each_changed_place_of_a_long_line_is_shown() {
        let before = numbered("key", 0..500, "=no;");
        let after = before.replace("key100=no", "key100=yes").replace("key499=no;", "key499=no;sudo");
        assert_eq!(
            shown(&before, &format!("# new\n{after}"), 10),
            [
                "+   1 │ # new",
                "-   1 │ …no;key99=no;key100=no;key101=no;key102=no;…",
                "+   2 │ …no;key99=no;key100=yes;key101=no;key102=no;…",
                "-   1 │ …key498=no;key499=no;",
                "+   2 │ …key498=no;key499=no;sudo",
            ]
        );
        let blob = "é".repeat(3000);
        assert!(shown(&format!("{blob}A{blob}"), &format!("{blob}B{blob}"), 10)[1].contains("éBé"));
    }

    #[test]
    fn on_one_line_what_changed_is_kept_and_what_did_not_is_cut() {
        let start = "x".repeat(150);
        let diff = TextDiff::of(&format!("{start} read"), &format!("{start} sudo"), 4);
        assert_eq!(diff.inline(30), "- …xxxx read  + …xxxx sudo");
    }

    #[test]
    fn what_was_removed_does_not_crowd_out_what_was_added() {
        assert_eq!(
            shown(&numbered("old", 0..100, "\n"), "new", 3),
            ["-   1 │ old0", "-   2 │ old1", "+   1 │ new", "… and 98 more changed lines"]
        );
    }

    #[test]
    fn huge_texts_with_nothing_in_common_are_not_searched() {
        let diff = TextDiff::of(&numbered("a", 0..50_000, "\n"), &numbered("b", 0..50_000, "\n"), 4);
        assert_eq!((diff.lines.len(), diff.tally().as_str()), (4, "50000 lines added, 50000 removed"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_difference_always_shows_and_stays_within_its_limits(
            before in "([aé ]{0,300}\n){0,4}", after in "([aé ]{0,300}\n){0,4}", most in 1..6usize,
        ) {
            let lines = TextDiff::of(&before, &after, most).lines;
            prop_assert_eq!(lines.iter().any(|line| line.sign != Sign::Kept), before != after);
            prop_assert!(lines.len() <= most && lines.iter().all(|line| line.text.chars().count() <= LONGEST_LINE));
        }
    }
}

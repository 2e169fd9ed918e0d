//! Finds any of many texts, however long they are, in little more memory than they take themselves.
//!
//! An automaton costs some hundred bytes for each byte that it seeks, so it seeks only how each text begins.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::Arc;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Input, MatchKind};

/// How many bytes of each text the automaton seeks.
const HEAD: usize = 8;
/// How many bytes may be compared in vain, for each byte that is searched.
const PATIENCE: usize = 64;

#[derive(Clone)]
pub struct Matcher {
    heads: AhoCorasick,
    /// Sorted, and none is empty.
    sought: Arc<[String]>,
}

impl Matcher {
    /// None if they are too many to search for.
    pub fn of(texts: impl IntoIterator<Item = String>) -> Option<Matcher> {
        let mut sought = Vec::from_iter(texts.into_iter().filter(|text| !text.is_empty()));
        sought.sort_unstable();
        sought.dedup();
        let mut heads = Vec::from_iter(sought.iter().map(|text| &text.as_bytes()[..text.len().min(HEAD)]));
        heads.dedup();
        let heads = [AhoCorasickKind::ContiguousNFA, AhoCorasickKind::NoncontiguousNFA]
            .into_iter()
            .find_map(|kind| {
                AhoCorasick::builder()
                    .kind(Some(kind))
                    .match_kind(MatchKind::LeftmostLongest)
                    .build(&heads)
                    .ok()
            })?;
        Some(Matcher { heads, sought: sought.into() })
    }

    /// In order, and none overlaps another. Of those that start at one place, it is the longest.
    pub fn find_all(&self, text: &str) -> Vec<Range<usize>> {
        let (mut found, mut from, mut wasted) = (Vec::new(), 0, 0);
        while let Some(head) = self.heads.find(Input::new(text).range(from..)) {
            let start = head.start();
            if wasted > PATIENCE * text.len() {
                found.extend(self.find_each(text, start));
                break;
            }
            let length = self.longest_at(&text.as_bytes()[start..], &mut wasted);
            found.extend(length.map(|length| start..start + length));
            from = start + length.unwrap_or(1);
        }
        found
    }

    /// The length of the longest that `rest` starts with. All of those sort before it, the longest last.
    fn longest_at(&self, mut rest: &[u8], wasted: &mut usize) -> Option<usize> {
        loop {
            let next = self.sought.partition_point(|own| own.as_bytes() <= rest);
            let shared =
                |own: &String| own.bytes().zip(rest).take_while(|(one, other)| one == *other).count();
            *wasted += self.sought.get(next).map_or(0, shared);
            let nearest = &self.sought[next.checked_sub(1)?];
            let length = shared(nearest);
            if length == nearest.len() {
                return Some(length);
            }
            *wasted += length;
            rest = &rest[..length];
        }
    }

    /// For a text that nearly matches at every byte, as one that repeats itself does.
    fn find_each(&self, text: &str, mut from: usize) -> Vec<Range<usize>> {
        let next = |own: &str, from: usize| text[from..].find(own).map(|at| Reverse(from + at));
        let mut queue: BinaryHeap<_> =
            self.sought.iter().filter_map(|own| Some((next(own, from)?, own.len(), own))).collect();
        let mut found = Vec::new();
        while let Some((Reverse(start), length, own)) = queue.pop() {
            if start >= from {
                from = start + length;
                found.push(start..from);
            }
            queue.extend(next(own, from).map(|start| (start, length, own)));
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn it_finds_what_an_automaton_of_the_whole_texts_does(
            sought in vec("a{0,12}[aé]{1,6}", 1..6),
            text in "(a{0,14}[éb]){0,12}",
        ) {
            let whole = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&sought).unwrap();
            let expected = Vec::from_iter(whole.find_iter(&text).map(|found| found.range()));
            let matcher = Matcher::of(sought).unwrap();
            prop_assert_eq!(&matcher.find_all(&text), &expected);
            prop_assert_eq!(matcher.find_each(&text, 0), expected);
        }
    }

    #[test]
    fn a_long_text_that_repeats_itself_is_found_after_many_near_misses() {
        let secret = "a".repeat(200_000) + "z";
        let matcher = Matcher::of([secret.clone(), "hunter22".to_owned()]).unwrap();
        let text = format!("{}{secret} hunter22", "a".repeat(300_000));
        assert_eq!(matcher.find_all(&text), [300_000..500_001, 500_002..500_010]);
    }
}

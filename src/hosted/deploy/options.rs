//! What the options that a person passes on to the engine mean to driftd.

/// The engine's options that driftd sets itself, or that would undo its locks.
const RESERVED: [&str; 10] = [
    "out",
    "lock",
    "json",
    "json-into",
    "input",
    "chdir",
    "state",
    "state-out",
    "backup",
    "detailed-exitcode",
];
const SCOPES: [&str; 4] = ["target", "target-file", "exclude", "exclude-file"];

/// How much a deploy plans.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Extent {
    /// What the code changes, which driftd finds out.
    Changes,
    /// What the options target.
    Targets,
    /// The run locks the whole state, and stores all that it refreshes.
    Total,
}

impl Extent {
    pub fn of(options: &[String], full_refresh: bool) -> Extent {
        if full_refresh || has_option(options, "refresh-only") {
            Extent::Total
        } else if SCOPES.iter().any(|name| has_option(options, name)) {
            Extent::Targets
        } else if has_option(options, "destroy") {
            Extent::Total
        } else {
            Extent::Changes
        }
    }
}

pub(super) fn reserved_among(options: &[String]) -> Option<&'static str> {
    RESERVED.into_iter().find(|name| has_option(options, name))
}

pub(super) fn destroys(options: &[String]) -> bool {
    named(options).any(|(name, value)| name == "destroy" && value != Some("false"))
}

pub(super) fn skips_refresh(options: &[String]) -> bool {
    named(options).any(|option| option == ("refresh", Some("false")))
}

/// Of the options for a plan, those that also mean something to its apply.
pub(super) fn apply_options(options: &[String], in_colour: bool) -> Vec<String> {
    let mut kept = if in_colour { Vec::new() } else { vec!["-no-color".to_owned()] };
    for (position, word) in options.iter().enumerate() {
        match named(&options[position..=position]).next() {
            Some(("parallelism", None)) => kept.extend(options[position..].iter().take(2).cloned()),
            Some(("parallelism" | "compact-warnings" | "no-color", _)) => kept.push(word.clone()),
            _ => {}
        }
    }
    kept
}

/// Each option's name, with its value if it is given after `=`.
fn named(options: &[String]) -> impl Iterator<Item = (&str, Option<&str>)> {
    let options =
        options.iter().filter(|word| word.starts_with('-')).map(|word| word.trim_start_matches('-'));
    options.map(|option| option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value))))
}

fn has_option(options: &[String], wanted: &str) -> bool {
    named(options).any(|(name, _)| name == wanted)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        line.split_whitespace().map(str::to_owned).collect()
    }

    #[test]
    fn a_target_narrows_a_destroy_and_no_refresh() {
        let extent = |line| Extent::of(&words(line), false);
        assert_eq!(extent("-var target=1"), Extent::Changes);
        assert_eq!(["--target t.a", "-destroy -exclude=t.a"].map(extent), [Extent::Targets; 2]);
        assert_eq!(["-destroy", "-refresh-only -target=t.a"].map(extent), [Extent::Total; 2]);
        assert_eq!(Extent::of(&words("-target=t.a"), true), Extent::Total);
    }

    #[test]
    fn an_apply_gets_only_its_own_options_with_their_values() {
        let options = words("-target=t.a -parallelism 3 -compact-warnings");
        assert_eq!(apply_options(&options, false), words("-no-color -parallelism 3 -compact-warnings"));
    }
}

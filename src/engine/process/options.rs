//! The words of an engine's command line: writing them, and picking options out of someone else's.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::environment::Environment;

/// An option's name, without dashes, and its value.
pub type Named = (String, String);

pub fn arguments<const COUNT: usize>(words: [&str; COUNT]) -> Vec<OsString> {
    words.map(OsString::from).into()
}

/// `-name=path`, for a path that need not be UTF-8.
pub fn path_option(name: &str, path: &Path) -> OsString {
    let mut option = OsString::from(format!("-{name}="));
    option.push(path);
    option
}

/// The `wanted` options that `TF_CLI_ARGS` and `TF_CLI_ARGS_<command>` give.
/// Some roots can be planned only with the variables or backend settings that come this way.
pub fn inherited_options(inherited: &Environment, command: &str, wanted: &[&str]) -> Vec<Named> {
    let variables = ["TF_CLI_ARGS".to_owned(), format!("TF_CLI_ARGS_{command}")];
    let texts = variables.iter().filter_map(|name| inherited.get(OsStr::new(name))?.to_str());
    options_among(&texts.filter_map(shlex::split).flatten().collect::<Vec<_>>(), wanted)
}

pub fn options_among(words: &[String], wanted: &[&str]) -> Vec<Named> {
    split_options(words, wanted).0
}

/// The `wanted` options, as `-name=value` or `-name value` with one dash or two, and all other words.
pub fn split_options(words: &[String], wanted: &[&str]) -> (Vec<Named>, Vec<String>) {
    let (mut options, mut rest) = (Vec::new(), Vec::new());
    let mut words = words.iter().map(String::as_str);
    while let Some(word) = words.next() {
        let option = word.strip_prefix('-').unwrap_or_default().trim_start_matches('-');
        let found = match option.split_once('=') {
            Some((name, value)) if wanted.contains(&name) => Some((name, value)),
            None if wanted.contains(&option) => words.next().map(|value| (option, value)),
            _ => None,
        };
        match found {
            Some((name, value)) => options.push((name.to_owned(), value.to_owned())),
            None => rest.push(word.to_owned()),
        }
    }
    (options, rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_harmless_inherited_options_are_kept() {
        let inherited = [
            ("TF_CLI_ARGS", "-refresh=false -var 'a=b c'"),
            ("TF_CLI_ARGS_plan", "-target=x.y --var-file=prod.tfvars -lock=true"),
        ];
        let inherited = Environment::from(inherited.map(|(name, value)| (name.into(), value.into())));
        assert_eq!(
            inherited_options(&inherited, "plan", &["var", "var-file"]),
            [("var".into(), "a=b c".into()), ("var-file".into(), "prod.tfvars".into())]
        );
    }

    #[test]
    fn other_words_and_an_option_without_its_value_are_left_for_the_engine() {
        let words = ["-target", "var", "-var=a=1", "-destroy", "-var"].map(String::from);
        let (options, rest) = split_options(&words, &["var"]);
        assert_eq!(options, [("var".into(), "a=1".into())]);
        assert_eq!(rest, ["-target", "var", "-destroy", "-var"]);
    }
}

//! Many names in one message.

const SHOWN: usize = 12;

/// The first few, and how many more there are.
pub fn listed(names: impl IntoIterator<Item = impl ToString>) -> String {
    let mut names = names.into_iter();
    let shown = names.by_ref().take(SHOWN).map(|name| name.to_string()).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_list_is_cut_and_counted() {
        assert_eq!(listed(["a", "b"]), "a, b");
        assert!(listed(1..=15).ends_with("11, 12 and 3 more"));
    }
}

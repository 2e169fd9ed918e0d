//! Lists inside a line of text, as in `capabilities = ["read", "list"]`.

/// Whether the texts agree line by line, except that lists have lost items. Such a line is new as
/// text, but adds nothing.
pub(super) fn only_shrink(from: &str, to: &str) -> bool {
    let (from, to) = (lines(from), lines(to));
    from.len() == to.len() && from.iter().zip(&to).all(|(old, new)| old == new || shrinks(old, new))
}

pub(super) fn lines(text: &str) -> Vec<&str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).collect()
}

fn shrinks(old: &str, new: &str) -> bool {
    match (split(old), split(new)) {
        (Some((around, had)), Some((same_around, has))) => {
            around == same_around && has.iter().all(|item| had.contains(item))
        }
        _ => false,
    }
}

/// The text before and after a line's first list, and the list's items.
fn split(line: &str) -> Option<([&str; 2], Vec<&str>)> {
    let (before, rest) = line.split_once('[')?;
    let (items, after) = rest.split_once(']')?;
    Some(([before, after], items.split(',').map(str::trim).filter(|item| !item.is_empty()).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_list_that_loses_items_in_place_shrinks() {
        for (from, to, expected) in [
            ("a {\n  can = [r, w]\n}", "a {\ncan = [r]\n}\n", true),
            ("a { can = [r, w] }", "a { can = [] }", true),
            ("a { can = [r] }", "a { can = [r, w] }", false),
            ("a { can = [r, l] }", "a { can = [w] }", false),
            ("a { can = [r, w] }", "b { can = [r] }", false),
            ("a { can = [r, w] }", "a { can = [r] } b { can = [w] }", false),
            ("a\n[r, w]\nb\n[r]", "a\n[r]\nb\n[r, w]", false),
            ("a [r, w]", "a [r]\nb [r]", false),
        ] {
            assert_eq!(only_shrink(from, to), expected, "{from} to {to}");
        }
    }
}

//! A set of paths that tells whether another lies above or under any of them, without going through them all.

use std::collections::BTreeSet;

use super::path::{AttributePath, Step};

#[derive(Default)]
pub struct Places(BTreeSet<Vec<Step>>);

impl Places {
    /// As [`AttributePath::overlaps`], of any of them.
    pub fn overlap(&self, path: &AttributePath) -> bool {
        (0..=path.0.len()).any(|length| self.0.contains(&path.0[..length]))
            || self.0.range::<Vec<Step>, _>(&path.0..).next().is_some_and(|next| next.starts_with(&path.0))
    }
}

impl FromIterator<AttributePath> for Places {
    fn from_iter<I: IntoIterator<Item = AttributePath>>(paths: I) -> Places {
        Places(paths.into_iter().map(|path| path.0).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_asking_each_path() {
        let paths = ["", "a", "a.b", "a.b[0]", "a.c", "a[1]", "ab", "b.a"];
        let paths = paths.map(|text| text.parse::<AttributePath>().unwrap());
        for own in paths.windows(2) {
            let places = Places::from_iter(own.iter().cloned());
            for path in &paths {
                assert_eq!(places.overlap(path), own.iter().any(|one| one.overlaps(path)), "{own:?} {path}");
            }
        }
    }
}

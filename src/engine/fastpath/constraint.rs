//! Version constraints, as the engines apply them to providers, but not to reattached ones.

use std::collections::BTreeSet;

use super::Unavailable;
use crate::engine::hcl::{LockedProvider, VersionConstraint};

pub fn check(locked: &LockedProvider, constraints: &BTreeSet<VersionConstraint>) -> Result<(), Unavailable> {
    for VersionConstraint { source, versions } in constraints {
        let applies = locked.source == *source || locked.source.ends_with(&format!("/{source}"));
        if applies && !allows(versions, &locked.version) {
            let (provider, version) = (locked.source.clone(), locked.version.clone());
            return Err(Unavailable::Constraint { provider, constraint: versions.clone(), version });
        }
    }
    Ok(())
}

/// Whether `version` surely meets `constraints`, such as `">= 5.1, ~> 5.0"`. In doubt it does not.
pub fn allows(constraints: &str, version: &str) -> bool {
    let mut terms = constraints.split(',').map(str::trim).filter(|term| !term.is_empty());
    terms.all(|term| meets(term, version) == Some(true))
}

fn meets(term: &str, version: &str) -> Option<bool> {
    let (operator, bound) = term.split_at(term.find(|letter: char| letter.is_ascii_digit())?);
    let operator = operator.trim();
    if matches!(operator, "" | "=") && bound == version {
        return Some(true);
    }
    // A pre-release has no plain numbers, so only the exact match above admits one.
    let ((version, _), (bound, given)) = (numbers(version)?, numbers(bound)?);
    Some(match operator {
        "" | "=" => version == bound,
        "!=" => version != bound,
        ">" => version > bound,
        ">=" => version >= bound,
        "<" => version < bound,
        "<=" => version <= bound,
        "~>" => {
            let fixed = if given == 3 { 2 } else { 1 };
            version >= bound && version[..fixed] == bound[..fixed]
        }
        _ => return None,
    })
}

/// Major, minor and patch, and how many of them were written.
fn numbers(version: &str) -> Option<([u64; 3], usize)> {
    let mut numbers = [0; 3];
    let mut given = 0;
    for part in version.split('.') {
        *numbers.get_mut(given)? = part.parse().ok()?;
        given += 1;
    }
    Some((numbers, given))
}

#[cfg(test)]
mod tests {
    use super::allows;

    #[test]
    fn every_term_must_hold() {
        for met in
            ["", "6.46.0", "= 6.46", ">= 5, < 7", "~> 6", "~> 6.1", "~>6.46.0", "!= 6.4.0", "<= 6.46.0"]
        {
            assert!(allows(met, "6.46.0"), "{met}");
        }
        for unmet in
            ["6", "~> 5.0", "~> 6.45.0", "~> 6.47", "> 6.46.0", ">= 5, < 6", "!= 6.46.0", "^6", "new"]
        {
            assert!(!allows(unmet, "6.46.0"), "{unmet}");
        }
    }

    #[test]
    fn a_pre_release_must_be_named_exactly() {
        assert!(allows("= 7.0.0-beta1", "7.0.0-beta1"));
        assert!(!allows(">= 6.0", "7.0.0-beta1"));
    }
}

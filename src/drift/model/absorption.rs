//! How much of a difference the state has absorbed, and every way in which that moves from scan to scan.

use serde::{Deserialize, Serialize};

use super::finding::Kind;

/// Which value the state holds at the place of a difference. Each goes only with the kinds that it names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StateHolds {
    /// The value that was deployed. Every difference that a plan shows starts here. Any kind.
    Expected,
    /// A drifted value, from which real has moved on to another. Drift.
    EarlierDrift,
    /// The drifted value that real has, so no plan shows it. Drift, or ignored.
    Real,
    /// A drifted value, although real has been put back. Any kind but undeployed code.
    UndoneDrift,
}

/// What the judge learns of a difference.
#[derive(Debug, Clone, Copy)]
pub enum Event {
    /// A new scan reads it from memory.
    Recalled,
    /// Real is back at the value that remembered drift expected.
    PutBack,
    /// The state has absorbed remembered drift of this kind, so it does not tell what was deployed.
    AbsorbedBefore(Kind),
    /// No plan shows it any more, and real is not back.
    NoLongerPlanned,
    /// `ignore_changes` or a rule has come to cover it.
    Silenced,
    /// It is a companion, such as a version, of a change of this kind.
    Accompanies(Kind),
    /// It is a companion of drift that has ended.
    CauseEnded,
}

impl StateHolds {
    /// The expected value is known only from driftd's memory.
    pub fn is_absorbed(self) -> bool {
        matches!(self, StateHolds::EarlierDrift | StateHolds::Real)
    }
}

/// Drift, or drift that the state absorbed and that a rule has silenced since.
pub fn is_open(kind: Kind, state: StateHolds) -> bool {
    kind.is_drift() || (kind == Kind::Ignored && state.is_absorbed())
}

/// The table of transitions. An event that has no row changes nothing.
pub fn transition(kind: Kind, state: StateHolds, event: Event) -> (Kind, StateHolds) {
    use StateHolds::*;
    let as_drift = |kind: Kind| if kind.is_drift() { kind } else { Kind::OutOfBand };
    match (event, state) {
        // The drift is only dormant: if real returns to the state's value, no plan will show it.
        (Event::Recalled, UndoneDrift) if kind == Kind::StateStale => (Kind::OutOfBand, Real),
        (Event::PutBack, Expected) => (kind, UndoneDrift),
        (Event::AbsorbedBefore(_), UndoneDrift) if kind.is_drift() => (Kind::StateStale, UndoneDrift),
        (Event::AbsorbedBefore(known), Expected) if kind.is_drift() => (as_drift(known), EarlierDrift),
        (Event::NoLongerPlanned, _) if is_open(kind, state) => (as_drift(kind), Real),
        (Event::Silenced, Real) => (Kind::Ignored, Real),
        (Event::Accompanies(cause), Expected | UndoneDrift) if kind.is_drift() => (cause, state),
        (Event::CauseEnded, Expected | EarlierDrift) if kind.is_drift() => (Kind::StateStale, Expected),
        (Event::CauseEnded, UndoneDrift) if kind.is_drift() => (Kind::StateStale, UndoneDrift),
        _ => (kind, state),
    }
}

#[cfg(test)]
mod tests {
    use super::Event::*;
    use super::Kind::{Conflict, Ignored, OutOfBand, ProviderChange, StateStale};
    use super::StateHolds::*;
    use super::*;

    #[test]
    fn each_event_moves_just_these_combinations_and_only_to_legal_ones() {
        let seen = [OutOfBand, Conflict, StateStale, ProviderChange, Ignored];
        let legal: [(StateHolds, &[Kind]); 4] = [
            (Expected, &seen),
            (EarlierDrift, &[OutOfBand, Conflict]),
            (Real, &[OutOfBand, Conflict, Ignored]),
            (UndoneDrift, &seen),
        ];
        let mut table = Vec::new();
        for event in [
            Recalled,
            PutBack,
            AbsorbedBefore(Conflict),
            AbsorbedBefore(Ignored),
            NoLongerPlanned,
            Silenced,
            Accompanies(Ignored),
            CauseEnded,
        ] {
            table.push(format!("{event:?}"));
            for (state, kinds) in legal {
                for &kind in kinds {
                    let (new_kind, new_state) = transition(kind, state, event);
                    assert!(legal.iter().any(|(of, kinds)| *of == new_state && kinds.contains(&new_kind)));
                    if (new_kind, new_state) != (kind, state) {
                        table.push(format!("  {kind} {state:?} → {new_kind} {new_state:?}"));
                    }
                }
            }
        }
        insta::assert_snapshot!(table.join("\n"));
    }
}

//! Whether there is room for a scan.
//!
//! A scan that has fallen silent makes room for one that can work, so there can be twice as many as there are
//! engines. Beyond that, a stack that is not known to hang displaces the newest silent scan. The oldest are left to
//! run, so a cloud that is only slow still gets its stacks scanned.

use super::timetable::{Budget, Urgency};

/// How a running scan is doing.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Standing {
    Working,
    Silent,
    /// Silent, but it has begun an apply, so it is never displaced.
    SilentWriter,
    /// It was displaced, and has yet to end.
    Ending,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Place {
    Free,
    /// That of the running scan at this position, which is to be ended.
    Of(usize),
}

/// What limits the scans that may start. Wherever running scans are given, the oldest comes first.
pub struct Room {
    /// Scans at work at once, in this process.
    pub engines: usize,
    pub budget: Option<Budget>,
}

impl Room {
    pub fn is_full(&self, running: &[Standing]) -> bool {
        count(running, &[Standing::Working]) >= self.engines
    }

    /// Whether the stacks whose last scan hung go behind all others. While few scans are silent they keep their
    /// turn, so that a busy daemon does not starve them.
    pub fn puts_the_hung_last(&self, running: &[Standing]) -> bool {
        silent(running) >= self.engines
    }

    /// A request waits for a place, but never for the budget.
    pub fn place_for(&self, urgency: Urgency, has_hung: bool, running: &[Standing]) -> Option<Place> {
        if self.is_full(running) || self.budget.is_some_and(|budget| !budget.admits(urgency)) {
            return None;
        }
        if running.len() < 2 * self.engines {
            return Some(Place::Free);
        }
        let may_displace =
            !has_hung && silent(running) > self.engines && count(running, &[Standing::Ending]) < self.engines;
        running.iter().rposition(|scan| may_displace && *scan == Standing::Silent).map(Place::Of)
    }
}

fn silent(running: &[Standing]) -> usize {
    count(running, &[Standing::Silent, Standing::SilentWriter])
}

fn count(running: &[Standing], standings: &[Standing]) -> usize {
    running.iter().filter(|scan| standings.contains(scan)).count()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use chrono::DateTime;

    use super::Standing::*;
    use super::*;

    const SCHEDULED: Urgency = Urgency::Before(DateTime::UNIX_EPOCH);

    #[test]
    fn every_scan_needs_an_engine_and_only_a_request_needs_no_budget() {
        let (requested, stream) = (Urgency::Requested, Urgency::Spare(DateTime::UNIX_EPOCH));
        for (urgency, running, budget, expected) in [
            (SCHEDULED, 1, None, true),
            (SCHEDULED, 2, None, false),
            (SCHEDULED, 0, Some(1), true),
            (SCHEDULED, 0, Some(0), false),
            (requested, 0, Some(0), true),
            (requested, 2, None, false),
            (stream, 0, None, true),
            (stream, 0, Some(51), true),
            (stream, 0, Some(50), false),
        ] {
            let room = Room { engines: 2, budget: budget.map(|left| Budget { left, hourly: 100 }) };
            let place = room.place_for(urgency, false, &vec![Working; running]);
            assert_eq!(place.is_some(), expected, "{urgency:?} {running} {budget:?}");
        }
    }

    #[test]
    fn silent_scans_make_room_and_only_the_newest_that_has_written_nothing_is_displaced() {
        let cases: [(&[Standing], bool, Option<Place>); 9] = [
            (&[Silent, Silent], true, Some(Place::Free)),
            (&[SilentWriter, Silent, Working], false, Some(Place::Free)),
            (&[Silent, Silent, Working, Working], false, None),
            (&[Silent, Silent, Silent, Working], false, Some(Place::Of(2))),
            (&[Silent, Silent, Silent, Working], true, None),
            (&[Silent, Silent, SilentWriter, SilentWriter], false, Some(Place::Of(1))),
            (&[SilentWriter; 4], false, None),
            (&[Silent, Silent, Ending, Working], false, None),
            (&[Silent, Silent, Ending, Ending, Silent, Silent], false, None),
        ];
        for (running, has_hung, expected) in cases {
            let place = Room { engines: 2, budget: None }.place_for(SCHEDULED, has_hung, running);
            assert_eq!(place, expected, "{running:?} {has_hung}");
        }
    }

    /// Plays an hour by the second. Stacks below `hung` never answer, and are always due. The next one is healthy,
    /// due every minute, and last in the queue. Gives how late each of its scans began, and the most scans at once.
    fn play(hung: usize) -> (Vec<u32>, usize) {
        let room = Room { engines: 4, budget: None };
        // Each with its stack, its start, its end, and whether it was displaced.
        let mut scans: Vec<(usize, u32, u32, bool)> = Vec::new();
        let (mut known, mut delays, mut most, mut due) = (BTreeSet::new(), Vec::new(), 0, 0);
        for now in 0..3_600 {
            let ended = scans.extract_if(.., |scan| scan.2 <= now);
            known.extend(ended.map(|scan| scan.0).filter(|stack| *stack < hung));
            let standings = |scans: &[(usize, u32, u32, bool)]| -> Vec<Standing> {
                let standing = |&(_, began, _, is_ending): &(usize, u32, u32, bool)| match now - began {
                    _ if is_ending => Ending,
                    15.. => Silent,
                    _ => Working,
                };
                scans.iter().map(standing).collect()
            };
            let mut queue: Vec<usize> = (0..hung).chain((due <= now).then_some(hung)).collect();
            queue.retain(|stack| scans.iter().all(|scan| scan.0 != *stack));
            if room.puts_the_hung_last(&standings(&scans)) {
                queue.sort_by_key(|stack| known.contains(stack));
            }
            for stack in queue {
                match room.place_for(SCHEDULED, known.contains(&stack), &standings(&scans)) {
                    None => continue,
                    Some(Place::Of(place)) => (scans[place].2, scans[place].3) = (now + 3, true),
                    Some(Place::Free) => {}
                }
                scans.push((stack, now, now + if stack == hung { 5 } else { 1_200 }, false));
                if stack == hung {
                    delays.push(now - due);
                    due = now + 60;
                }
            }
            most = most.max(scans.len());
        }
        (delays, most)
    }

    #[test]
    fn each_hung_stack_costs_a_healthy_one_its_share_of_fifteen_seconds_once() {
        for (hung, first_delay) in [(3, 0), (4, 15), (8, 30), (15, 45), (100, 375)] {
            let (delays, most) = play(hung);
            assert_eq!(delays[0], first_delay, "{hung}");
            assert!(delays.len() > 40 && delays[1..].iter().all(|delay| *delay <= 30), "{hung}: {delays:?}");
            assert!(most <= 12, "{hung}: {most}");
        }
    }
}

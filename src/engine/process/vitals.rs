//! Whether a running program shows life: it prints something new, or it computes.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::time::Duration;

use nix::unistd::Pid;

/// More output than this is news, whatever it says.
const MOST_READ: u64 = 64 << 10;
/// Ends the type of the lines in which an engine says only that it is still waiting.
const STILL_WAITING: &str = "_progress\"";
/// The unit of `/proc`.
const TICK: Duration = Duration::from_millis(10);
/// An engine that waits uses less than this share of a core, and one that works on a crowded machine more.
const LEAST_LOAD: f64 = 0.04;

pub(super) struct Vitals<'a> {
    group: Option<Pid>,
    /// Each with its length at the last look.
    outputs: [(&'a File, u64); 2],
    cpu: Duration,
}

impl<'a> Vitals<'a> {
    pub fn of(group: Option<Pid>, outputs: [&'a File; 2]) -> Vitals<'a> {
        Vitals { group, outputs: outputs.map(|file| (file, 0)), cpu: Duration::ZERO }
    }

    /// Since the last look, which was `interval` ago.
    pub fn show_life(&mut self, interval: Duration) -> bool {
        let mut has_news = false;
        for (file, seen) in &mut self.outputs {
            let length = file.metadata().map_or(*seen, |file| file.len());
            has_news |= is_news(file, std::mem::replace(seen, length), length);
        }
        let before = self.cpu;
        self.cpu = self.group.map(cpu_of_group).unwrap_or_default();
        // Less than before means that one of its processes has ended.
        has_news || self.cpu.abs_diff(before) > interval.mul_f64(LEAST_LOAD).max(2 * TICK)
    }
}

fn is_news(file: &File, from: u64, to: u64) -> bool {
    let length = to.saturating_sub(from);
    if length > MOST_READ {
        return true;
    }
    // At an offset, since the program writes at the file's own position.
    let mut bytes = vec![0; length as usize];
    file.read_exact_at(&mut bytes, from).is_ok()
        && String::from_utf8_lossy(&bytes).lines().any(|line| !line.contains(STILL_WAITING))
}

/// Of its live processes. Zero where there is no `/proc`.
fn cpu_of_group(group: Pid) -> Duration {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let processes =
        entries.filter(|entry| entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit));
    let stats = processes.filter_map(|process| fs::read_to_string(process.path().join("stat")).ok());
    TICK * stats.filter_map(|stat| ticks_in_group(&stat, group)).fold(0, u32::saturating_add)
}

fn ticks_in_group(stat: &str, group: Pid) -> Option<u32> {
    // The program's name comes before, and can hold anything.
    let fields: Vec<&str> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    let number = |place: usize| fields.get(place)?.parse::<u32>().ok();
    let (own_group, user, system) = (number(2)?, number(11)?, number(12)?);
    (own_group.cast_signed() == group.as_raw()).then(|| user.saturating_add(system))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_time_of_the_groups_own_processes_counts() {
        let stat = "41 (a) b) S 1 40 40 0 -1 4194560 100 0 0 0 7 5 900 900 20 0 1 0";
        assert_eq!(ticks_in_group(stat, Pid::from_raw(40)), Some(12));
        assert_eq!(ticks_in_group(stat, Pid::from_raw(41)), None);
        assert_eq!(ticks_in_group("", Pid::from_raw(40)), None);
    }
}

//! Two replicas under `kill -9`, a restart of PostgreSQL and failing channels.
//!
//! `DRIFTD_FAULT_KILLS` and `DRIFTD_FAULT_SEED` set the length and the choices. The seed fixes which
//! faults come in which order; where exactly each lands is up to the machine.

use std::time::Duration;

use serde_json::json;

use super::estate::*;
use super::receiver::Mood;
use crate::lab::{Daemon, Driftd, Fault, Postgres, Slack, slack};

const SETTINGS: &str = "lease = \"4s\"\nretry_after = \"1s\"\nmax_engines = 1";

#[test]
fn no_finding_or_alert_is_lost_and_no_revert_is_doubled() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse::<u64>().unwrap());
    let (kills, seed) = (setting("DRIFTD_FAULT_KILLS", 6) as usize, setting("DRIFTD_FAULT_SEED", 1));
    // Each round edits an object of its own, so that each alert and each write has one cause.
    let objects: Vec<String> =
        (0..kills).map(|round| format!("{}{round:03}", ["tag", "port"][round % 2])).collect();
    let share =
        |stack| objects.chunks(2).skip(stack).step_by(2).flatten().map(String::as_str).collect::<Vec<_>>();
    let mut trial = Trial::new(Estate::deployed(&[("a", &share(0)), ("b", &share(1))]), seed);
    for (round, object) in objects.iter().enumerate() {
        if round == kills / 2 {
            trial.restart_the_database();
        }
        trial.round(object, ["a", "b"][round / 2 % 2]);
    }

    let Trial { estate, slack, replicas, .. } = &mut trial;
    let (receiver, (driftd, daemon)) = (&estate.receiver, &mut replicas[0]);
    let (tags, ports): (Vec<_>, Vec<_>) = objects.iter().partition(|object| object.starts_with("tag"));
    receiver.set_mood(Mood::Takes);
    slack.recover();
    let was_told = |object: &str, event: &str| receiver.events_of(object).iter().any(|told| told == event);
    for tag in &tags {
        daemon.wait_until(&format!("the note of {tag}'s revert"), || was_told(tag, "reverted"));
    }
    for port in &ports {
        daemon.wait_until(&format!("the alert of {port}"), || was_told(port, "new"));
    }
    let addresses: Vec<String> = ports.iter().map(|port| format!("restapi_object.{port}")).collect();
    driftd
        .findings()
        .lists(&addresses.iter().map(|address| (address.as_str(), "out_of_band")).collect::<Vec<_>>());
    let in_slack = || slack.messages().iter().map(slack::text_of).collect::<String>();
    daemon
        .wait_until("every alert in Slack", || addresses.iter().all(|address| in_slack().contains(address)));

    ports.iter().for_each(|port| estate.cloud.edit(port, DEPLOYED));
    daemon.wait_until("every all-clear", || ports.iter().all(|port| was_told(port, "cleared")));
    driftd.findings().lists(&[]);
    for port in &ports {
        assert_eq!(receiver.events_of(port), ["new", "cleared"], "{port}");
    }
    for tag in &tags {
        assert_eq!(receiver.events_of(tag).iter().filter(|event| *event == "reverted").count(), 1, "{tag}");
        assert_eq!(estate.cloud.value(tag), DEPLOYED);
    }
    let mut writes = estate.cloud.writes();
    writes.sort();
    assert_eq!(writes, tags.iter().map(|tag| format!("PUT {tag}")).collect::<Vec<_>>());
    assert!(status(driftd)["outbox"].as_array().unwrap().iter().all(|channel| channel["failed"] == json!(0)));
    let (alerts, duplicates) = (receiver.alerts().len(), receiver.arrivals() - receiver.alerts().len());
    println!(
        "seed {seed}: {kills} kills, {} reverts, {alerts} alerts, {duplicates} repeated deliveries",
        tags.len()
    );
}

struct Trial {
    replicas: Vec<(Driftd, Daemon)>,
    /// Their engines may still be at work in their folders.
    retired: Vec<Driftd>,
    estate: Estate,
    slack: Slack,
    postgres: Postgres,
    url: String,
    tables: String,
    dice: u64,
}

impl Trial {
    fn new(estate: Estate, seed: u64) -> Trial {
        let (postgres, slack) = (Postgres::start(), Slack::start());
        let url = postgres.fresh_database();
        let tables = format!(
            "{}{}[revert]\nauto = true\n[[channel]]\nname = \"slack\"\nkind = \"slack\"\nwebhook_url = {:?}\n",
            database(&url),
            ["a", "b"].map(|name| estate.stack(name, "*/2 * * * * *")).concat(),
            slack.webhook_url()
        );
        let replicas = [(); 2].map(|()| estate.driftd(SETTINGS, &tables)).map(start).into();
        Trial { replicas, retired: Vec::new(), estate, slack, postgres, url, tables, dice: seed }
    }

    /// Edits the object, and kills the replica that is dealing with it.
    fn round(&mut self, object: &str, stack: &str) {
        self.upset_the_channels();
        let (moment, delay, keeps_its_disk) = (self.roll(4), self.roll(700), self.roll(3) > 0);
        let (cloud, daemon) = (&self.estate.cloud, &mut self.replicas[0].1);
        let reads = cloud.count("GET", object);
        let (method, count, stall) = match (moment, object.starts_with("tag")) {
            (0, true) => ("PUT", 1, Some(Fault::Stall)),
            (1, true) => ("PUT", 1, Some(Fault::StallAnswer)),
            (2, true) => ("PUT", 1, None),
            (0, false) => ("GET", reads + 1, None),
            // The probe, and then the plan that explains it.
            _ => ("GET", reads + 2, None),
        };
        stall.iter().for_each(|stall| cloud.inject(method, object, stall.clone()));
        cloud.edit(object, BY_HAND);
        daemon.wait_until(&format!("{method} {object}"), || cloud.count(method, object) >= count);
        // This spreads the kills; nothing waits on it.
        std::thread::sleep(Duration::from_millis(delay));

        let sql = format!("SELECT process FROM leases WHERE purpose = 'turn' AND stack = '{stack}'");
        let holder = self.postgres.query(&self.url, &sql);
        let is_holder =
            |(driftd, _): &(Driftd, _)| driftd.data_dir().join("processes").join(&holder).is_file();
        let (mut driftd, mut daemon) =
            self.replicas.remove(self.replicas.iter().position(is_holder).unwrap_or(0));
        assert!(daemon.process().is_running(), "it died by itself: {}", daemon.process().stderr());
        println!("{object}: killed {delay} ms after a {method} ({stall:?})\n{}", daemon.crash().stderr);
        if !keeps_its_disk {
            // As a new pod would: nothing but the leases' end tells it that the old one is dead.
            self.retired.push(std::mem::replace(&mut driftd, self.estate.driftd(SETTINGS, &self.tables)));
        }
        self.replicas.push(start(driftd));
        cloud.heal();
    }

    fn upset_the_channels(&mut self) {
        let mood = [Mood::Takes, Mood::Takes, Mood::Refuses(503), Mood::TakesAndFails][self.roll(4) as usize];
        self.estate.receiver.set_mood(mood);
        match self.roll(4) {
            0 => self.slack.fail_until_recovered(slack::Fault::Status(500, "rollup_error")),
            1 => self.slack.fail_until_recovered(slack::Fault::RateLimited(1)),
            _ => self.slack.recover(),
        }
    }

    fn restart_the_database(&mut self) {
        self.postgres.stop();
        self.replicas
            .iter_mut()
            .for_each(|(_, daemon)| wait_for_log(daemon, "scans wait for the database", 1));
        self.postgres.resume();
    }

    /// A linear congruential generator, whose high bits are random enough for this.
    fn roll(&mut self, sides: u64) -> u64 {
        self.dice = self.dice.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.dice >> 33) % sides
    }
}

fn start(driftd: Driftd) -> (Driftd, Daemon) {
    let mut daemon = driftd.daemon();
    wait_for_log(&mut daemon, "watching 2 stacks", 1);
    (driftd, daemon)
}

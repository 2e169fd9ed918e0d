//! Random transactions from many clients at once, held against a serial replay.
//!
//! Each one writes a digest of what it read. So if any had read a row that another changed before it
//! committed, replaying them in the order of their versions would end in another state.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use super::server::{Client, KEY, Server, claim, lock, state_of};
use crate::lab::{Postgres, wait_for};

const CLIENTS: u64 = 4;
const ROWS: u64 = 24;

type Values = BTreeMap<String, String>;

struct Transaction {
    number: u64,
    read: Vec<String>,
    written: Vec<String>,
    /// Made as a stock engine makes it, under a lock on everything.
    is_stock: bool,
}

#[test]
fn random_transactions_on_sqlite_end_as_a_serial_order_does() {
    check(&Server::start());
}

#[test]
fn random_transactions_on_postgres_end_as_a_serial_order_does() {
    check(&Server::on(Some(&Postgres::start()), KEY));
}

fn check(server: &Server) {
    let setting =
        |name: &str, default: u64| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (seed, count) = (setting("HOSTED_SEED", 1), setting("HOSTED_TRANSACTIONS", 1000));
    server.send("POST", "", state_of(1, &[])).is(200);
    let work = |first: u64| {
        let (client, mut committed, mut refusals) = (&server.client, Vec::new(), 0);
        for number in (first..count).step_by(CLIENTS as usize) {
            let transaction = Transaction::random(seed, number);
            // A deadlock would keep this from ever returning.
            let version = wait_for("a transaction to commit", || {
                let version = if transaction.is_stock {
                    transaction.as_stock(client)
                } else {
                    transaction.as_run(client)
                };
                refusals += usize::from(version.is_none());
                version
            });
            committed.push((version, transaction));
        }
        (committed, refusals)
    };
    let (committed, refusals): (Vec<_>, Vec<_>) = std::thread::scope(|scope| {
        let clients: Vec<_> = (0..CLIENTS).map(|first| scope.spawn(move || work(first))).collect();
        clients.into_iter().map(|client| client.join().unwrap()).unzip()
    });
    let in_order: BTreeMap<u64, Transaction> = committed.into_iter().flatten().collect();
    assert_eq!(in_order.len() as u64, count, "two transactions got one version (seed {seed})");
    assert!(refusals.iter().sum::<usize>() > 0, "no two transactions ever met");

    let mut expected = Values::new();
    for (version, transaction) in &in_order {
        transaction.apply(&mut expected);
        if version % 50 == 0 {
            let stored = server.send("GET", &format!("/runs/{version}/look"), "").json();
            assert_eq!(values(&stored), expected, "at version {version} (seed {seed})");
        }
    }
    assert_eq!(values(&server.state()), expected, "seed {seed}");
    server.assert_unlocked();
}

impl Transaction {
    fn random(seed: u64, number: u64) -> Transaction {
        let rows = |purpose: &str, least: u64| {
            let count = least + digest((seed, number, purpose)) % 3;
            let mut rows: Vec<_> = (0..count)
                .map(|nth| format!("r{:02}", digest((seed, number, purpose, nth)) % ROWS))
                .collect();
            rows.sort();
            rows.dedup();
            rows
        };
        Transaction {
            number,
            read: rows("read", 0),
            written: rows("write", 1),
            is_stock: digest((seed, number)).is_multiple_of(25),
        }
    }

    /// Creates, changes or removes each written row.
    fn apply(&self, values: &mut Values) {
        let seen: Vec<_> =
            self.read.iter().chain(&self.written).map(|row| values.get(row).cloned()).collect();
        for row in &self.written {
            let value = digest((self.number, row, &seen));
            match value.is_multiple_of(8) && values.contains_key(row) {
                true => values.remove(row),
                false => values.insert(row.clone(), value.to_string()),
            };
        }
    }

    fn upload(&self, snapshot: &Value) -> Value {
        let mut values = values(snapshot);
        self.apply(&mut values);
        let values: Vec<_> = values.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        state_of(snapshot["serial"].as_u64().unwrap() + 1, &values)
    }

    fn as_run(&self, client: &Client) -> Option<u64> {
        let run = format!("/runs/{}/run-{}", client.status()["version"], self.number);
        let snapshot = client.send("GET", &run, "").is(200).json();
        let [written, read] =
            [&self.written, &self.read].map(|rows| Vec::from_iter(rows.iter().map(String::as_str)));
        client.send("POST", &format!("{run}/claim"), claim(&written, &read)).is(200).json().as_null()?;
        let version = client.send("POST", &run, self.upload(&snapshot)).is(200).json()["version"].as_u64();
        client.send("POST", &format!("{run}/end"), json!({ "has_failed": false, "outputs": {} })).is(200);
        version
    }

    fn as_stock(&self, client: &Client) -> Option<u64> {
        let id = format!("stock-{}", self.number);
        match client.send("LOCK", "", lock(&id)) {
            answer if answer.status == 423 => return None,
            answer => answer.is(200),
        };
        let version = client.send("POST", &format!("?ID={id}"), self.upload(&client.state())).is(200).json()
            ["version"]
            .as_u64();
        client.send("UNLOCK", "", lock(&id)).is(200);
        version
    }
}

fn values(state: &Value) -> Values {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let entry =
        |resource: &Value| (text(&resource["name"]), text(&resource["instances"][0]["attributes"]["value"]));
    state["resources"].as_array().unwrap().iter().map(entry).collect()
}

fn digest(input: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    input.hash(&mut hasher);
    hasher.finish()
}

//! What each release stored opens whole, and what it printed is still printed. See `tests/released/README.md`.

use std::fs;
use std::path::{Path, PathBuf};

use driftd::drift::model::report::Report;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::lab::site::*;
use crate::lab::{Driftd, Engine, Postgres, project_path};

const HOSTED: &str = "[server]\n\
    [[token]]\nname = \"ci\"\nsecret = \"a token that guards nothing\"\nrole = \"deploy\"\n\
    [[hosted_state]]\nname = \"hosted\"\nencryption_key = \"a key that guards nothing\"\n";
/// Nothing listens on this port, so its alerts stay queued.
const CHANNEL: &str = "[[channel]]\nname = \"team\"\nkind = \"email\"\nsmtp_url = \"smtp://127.0.0.1:1\"\n\
    from = \"driftd@example.com\"\nto = [\"platform@example.com\"]\n";
const SQLITE_FILES: [&str; 2] = ["driftd.db", "digest.key"];

#[test]
fn what_each_release_stored_in_sqlite_opens_whole() {
    let scratch = TempDir::new().unwrap();
    let today = recording_folder("sqlite", &scratch);
    let site = use_the_product("", &today);
    for file in SQLITE_FILES {
        fs::copy(site.data_dir().join(file), today.join(file)).unwrap();
    }
    assert!(!site.data_dir().join("driftd.db-wal").exists(), "the copy lacks the journal");

    for folder in releases("sqlite").iter().chain([&today]) {
        let driftd = reader("");
        fs::create_dir(driftd.data_dir()).unwrap();
        for file in SQLITE_FILES {
            fs::copy(folder.join(file), driftd.data_dir().join(file)).unwrap();
        }
        assert_opens_whole(&driftd, folder, &today);
    }
}

#[test]
fn what_each_release_stored_in_postgresql_opens_whole() {
    let database =
        |url: &str| format!("[database]\nurl = {url:?}\ndigest_key = \"a key that guards nothing\"\n");
    let scratch = TempDir::new().unwrap();
    let today = recording_folder("postgres", &scratch);
    let postgres = Postgres::start();
    let url = postgres.fresh_database();
    use_the_product(&database(&url), &today);
    fs::write(today.join("dump.sql"), postgres.dump(&url)).unwrap();

    for folder in releases("postgres").iter().chain([&today]) {
        let url = postgres.fresh_database();
        postgres.restore(&url, &fs::read_to_string(folder.join("dump.sql")).unwrap());
        assert_opens_whole(&reader(&database(&url)), folder, &today);
    }
}

#[test]
fn each_releases_configuration_still_loads() {
    for file in releases("driftd.toml") {
        let driftd = Driftd::new();
        driftd.configure(&fs::read_to_string(file).unwrap());
        driftd.run(&["rules", "aws_s3_bucket.logs", "tags.DataClass"]).succeeds().says("high");
    }
}

/// Leaves something of each kind in the database, and writes what driftd says of it into `folder`.
fn use_the_product(database: &str, folder: &Path) -> Site {
    let site = Site::drifted(&["port", "size", "tag"]);
    let settings = format!("{database}{HOSTED}{AUTO_REVERT}");
    site.configure(&settings);
    site.scan(&[]).exits(2).action(TAG, "reverted");
    site.root.absorb();
    site.merge(&["port", "size", "tag", "queue"].map(object));
    site.run(&["hold", PORT, "--for", "99 years", "--reason", "an incident"]).succeeds();
    for _ in 0..2 {
        let state = site.root.path().join("terraform.tfstate");
        site.run(&["state", "import", "hosted", state.to_str().unwrap()]).succeeds();
        site.cloud.edit("tag", BY_HAND);
        site.root.absorb();
    }
    site.configure(&(settings + CHANNEL));
    write(&folder.join("report.json"), &site.scan(&[]).exits(2).json);
    write(&folder.join("plan.json"), &site.root.plan(&[]));

    let seen = all_that_is_stored(&site, folder);
    assert_eq!(seen["findings"]["findings"][0]["absorbed"], true);
    assert_eq!((&seen["gate"]["passed"], &seen["queued"]), (&json!(false), &json!(1)));
    assert_ne!(seen["first version"], seen["newest version"]);
    write(&folder.join("seen.json"), &seen);
    site
}

fn all_that_is_stored(driftd: &Driftd, folder: &Path) -> Value {
    let ask = |arguments: &[&str]| driftd.run(&[arguments, &["--format", "json"]].concat()).json();
    json!({
        "findings": ask(&["findings"]),
        "log": ask(&["state", "log", "prod"]),
        "holds": ask(&["hold", "--list"]),
        "queued": ask(&["status"])["outbox"][0]["queued"],
        // The plan shows no drift, so only the findings' stored grounds can stop it.
        "gate": ask(&["gate", "--stack", "prod", folder.join("plan.json").to_str().unwrap()]),
        "first version": ask(&["state", "export", "hosted", "--version", "1"]),
        "newest version": ask(&["state", "export", "hosted"]),
    })
}

fn assert_opens_whole(driftd: &Driftd, folder: &Path, today: &Path) {
    let (seen, report) = (read(&folder.join("seen.json")), read(&folder.join("report.json")));
    assert_kept(&seen, &all_that_is_stored(driftd, folder), true, &folder.display().to_string());
    serde_json::from_value::<Report>(report.clone()).unwrap();
    assert_kept(&report, &read(&today.join("report.json")), false, "the report");
}

/// Fields may have been added, and none may have gone or changed its type.
fn assert_kept(old: &Value, new: &Value, same_values: bool, place: &str) {
    match (old, new) {
        (Value::Object(fields), Value::Object(kept)) => {
            for (name, field) in fields {
                let kept = kept.get(name).unwrap_or_else(|| panic!("{place} has lost {name}"));
                assert_kept(field, kept, same_values, &format!("{place}.{name}"));
            }
        }
        (Value::Array(items), Value::Array(kept)) => {
            assert!(!same_values || items.len() == kept.len(), "{place}: {old} became {new}");
            items.iter().zip(kept).for_each(|(item, kept)| assert_kept(item, kept, same_values, place));
        }
        _ if same_values => assert_eq!(old, new, "{place}"),
        _ => assert_eq!(std::mem::discriminant(old), std::mem::discriminant(new), "{place}"),
    }
}

fn reader(database: &str) -> Driftd {
    let site = Site::written(Engine::Tofu, &[]);
    site.configure(&format!("{database}{HOSTED}{CHANNEL}"));
    site.driftd
}

fn releases(part: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(project_path("tests/released")).unwrap().map(|entry| entry.unwrap().path());
    let parts: Vec<PathBuf> = entries.filter(|path| path.is_dir()).map(|path| path.join(part)).collect();
    assert!(!parts.is_empty());
    parts
}

/// A folder in `scratch`, unless a release is being recorded.
fn recording_folder(part: &str, scratch: &TempDir) -> PathBuf {
    let folder = match std::env::var("RECORD_RELEASE") {
        Ok(version) => project_path("tests/released").join(version).join(part),
        Err(_) => scratch.path().join(part),
    };
    fs::create_dir_all(&folder).unwrap();
    folder
}

fn write(file: &Path, json: &Value) {
    fs::write(file, format!("{json:#}\n")).unwrap();
}

fn read(file: &Path) -> Value {
    serde_json::from_slice(&fs::read(file).unwrap()).unwrap()
}

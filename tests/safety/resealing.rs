//! Databases in which release 0.1.0 stored secrets in the clear. See `tests/recorded/README.md`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::lab::site::*;
use crate::lab::{Engine, Output, Postgres, Report, RestCloud, project_path, run};

/// Nothing listens on this port, so its alerts stay queued.
const CHANNEL: &str = "[[channel]]\nname = \"team\"\nkind = \"email\"\nsmtp_url = \"smtp://127.0.0.1:1\"\n\
    from = \"driftd@example.com\"\nto = [\"platform@example.com\"]\n";
const CODE: &str = r#"
variable "licence" {
  default   = "CANARY-licence-1"
  sensitive = true
}
data "terraform_remote_state" "up" {
  backend = "local"
  config  = { path = "upstream.json" }
}
resource "terraform_data" "app" { triggers_replace = data.terraform_remote_state.up.outputs.login }
"#;
const SQLITE_FILES: [&str; 3] = ["driftd.db", "digest.key", "reports/prod/latest.json"];

fn text(revision: u8) -> String {
    format!("password: CANARY-text-{revision}\npool: 5\n")
}

fn arguments(revision: u8) -> Value {
    json!(["--password", format!("CANARY-argument-{revision}"), "--pool=5"])
}

fn set_upstream(site: &Site, revision: u8) {
    let login = json!({ "value": format!("UPSTREAM-{revision}"), "type": "string", "sensitive": true });
    let state = json!({ "version": 4, "terraform_version": "1.5.0", "serial": revision, "lineage": "up",
                        "outputs": { "login": login }, "resources": [] });
    site.root.write("upstream.json", &state.to_string());
}

/// Leaves the cloud as the recorded database last saw it. `scan` is called after each step.
fn history(settings: &str, scan: impl Fn(&Site)) -> Site {
    let site = Site::written(
        Engine::Tofu,
        &[
            CODE.into(),
            object_valued("port", &text(1)),
            object_valued("mended", &text(1)),
            RestCloud::resource("arguments", &arguments(1).to_string(), ""),
            RestCloud::resource("licence", "nonsensitive(var.licence)", ""),
        ],
    );
    site.configure(&format!("{settings}{CHANNEL}"));
    set_upstream(&site, 1);
    site.root.deploy();
    site.cloud.edit("licence", "CANARY-licence-2");
    site.cloud.edit("mended", text(2));
    set_upstream(&site, 2);
    scan(&site);
    site.cloud.edit("mended", text(1));
    site.root.absorb();
    site.cloud.edit("port", text(3));
    site.cloud.edit("arguments", arguments(2));
    set_upstream(&site, 3);
    scan(&site);
    site
}

/// The site as it was when `store` saved its database into the folder that is given back with it.
fn recorded(kind: &str, settings: &str, store: impl Fn(&Site, &Path)) -> (Site, PathBuf) {
    let folder = project_path("tests/recorded/leaks").join(kind);
    let release = std::env::var_os("RECORD_LEAKS_WITH");
    let scan_with_release = |site: &Site| -> Option<Output> {
        let today = site.command(&["scan", "--format", "json"]);
        let mut command = Command::new(release.as_ref()?);
        command.env_clear().envs(today.get_envs().filter_map(|(name, value)| Some((name, value?))));
        Some(run(command.args(today.get_args()).current_dir(site.home())).exits(2))
    };
    let site = history(settings, |site| drop(scan_with_release(site)));
    let state = site.root.path().join("terraform.tfstate");
    if let Some(last) = scan_with_release(&site) {
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("report.json"), last.stdout).unwrap();
        fs::copy(&state, folder.join("state.json")).unwrap();
        store(&site, &folder);
    }
    fs::copy(folder.join("state.json"), state).unwrap();
    (site, folder)
}

/// `holds` says whether a text is anywhere in the database's files.
fn assert_resealed(site: &Site, folder: &Path, holds: impl Fn(&str) -> bool) {
    let ids = |report: &Value| {
        let findings =
            report.get("findings").unwrap_or_else(|| &report["stacks"][0]["findings"]).as_array().unwrap();
        let mut ids: Vec<_> =
            findings.iter().map(|it| json!([it["id"], it["first_seen"]]).to_string()).collect();
        ids.sort();
        ids
    };
    let before = ids(&serde_json::from_slice(&fs::read(folder.join("report.json")).unwrap()).unwrap());
    assert!(holds("CANARY-text") && holds("CANARY-licence") && holds("CANARY-argument") && holds("UPSTREAM"));

    let stored = site.findings();
    assert_eq!(ids(&stored.json), before);
    stored.output.says("pool: 5").never_says("CANARY");
    site.run(&["state", "log", "prod", "--format", "json"]).says("pool: 5").never_says("CANARY");
    assert!(!holds("CANARY"));

    // Only the stack's own state shows what came from upstream.
    let scanned = Report::of(site.scan(&[]).exits(2).output.never_says("CANARY").never_says("UPSTREAM"));
    assert_eq!(ids(&scanned.json), before);
    assert!(!holds("CANARY") && !holds("UPSTREAM"));
    site.run(&["revert", &scanned.id(PORT, "out_of_band"), "--yes"]).succeeds();
    assert_eq!(site.cloud.value("port"), text(1));
}

#[test]
fn secrets_leave_a_sqlite_database_with_its_free_pages_and_journal() {
    let copy = |from: &Path, to: &Path| {
        for file in SQLITE_FILES {
            fs::create_dir_all(to.join(file).parent().unwrap()).unwrap();
            fs::copy(from.join(file), to.join(file)).unwrap();
        }
    };
    let (site, folder) = recorded("sqlite", "[reports]\n", |site, folder| copy(&site.data_dir(), folder));
    copy(&folder, &site.data_dir());
    assert_resealed(&site, &folder, |text| !site.files_holding(text).is_empty());
}

#[test]
fn secrets_leave_a_postgresql_database_with_its_dead_rows_and_the_log_stays_append_only() {
    let postgres = Postgres::start();
    let url = postgres.fresh_database();
    let settings = format!("[database]\nurl = {url:?}\ndigest_key = \"a key that guards nothing\"\n");
    let (site, folder) = recorded("postgres", &settings, |_, folder| {
        fs::write(folder.join("dump.sql"), postgres.dump(&url)).unwrap()
    });
    postgres.query(&url, "DROP SCHEMA public CASCADE; CREATE SCHEMA public");
    postgres.restore(&url, &fs::read_to_string(folder.join("dump.sql")).unwrap());
    assert_resealed(&site, &folder, |text| {
        postgres.query(&url, "CHECKPOINT");
        let files = format!(
            "SELECT COUNT(*) FROM pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace
             AND position('{text}'::bytea IN pg_read_binary_file(pg_relation_filepath(oid))) > 0"
        );
        postgres.dump(&url).contains(text) || postgres.query(&url, &files) != "0"
    });
    let rewrite = "DO $$ BEGIN UPDATE transactions SET detail = 'rewritten'; EXCEPTION WHEN raise_exception THEN END $$";
    postgres.query(&url, rewrite);
    assert!(!postgres.dump(&url).contains("\trewritten"));
}

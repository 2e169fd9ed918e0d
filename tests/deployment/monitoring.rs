//! The probes, the metrics, and the example alert rules.

use std::fs::{File, read_to_string};

use regex::Regex;

use super::readers::{assert_valid, system_tool};
use super::web::Server;
use crate::lab::site::{AUTO_REVERT, DEPLOYED, Site, slack_channel};
use crate::lab::{Driftd, Postgres, Slack, free_port, project_path, run, slack};

const TOKEN: &str = "0123456789abcdef0123456789abcdef";
const RULES: &str = "deploy/prometheus/alerts.yaml";

#[test]
fn the_alert_rules_fire_on_trouble_and_only_then() {
    run(system_tool("promtool").args(["check", "rules"]).arg(project_path(RULES))).succeeds();
    let cases = project_path("tests/deployment/alert_cases.yaml");
    run(system_tool("promtool").args(["test", "rules"]).arg(cases)).succeeds();
}

#[test]
fn the_metrics_and_the_report_folder_tell_what_the_daemon_found_and_did() {
    let site = Site::drifted(&["tag", "port"]);
    let (refusing, down, server) = (Slack::start(), Slack::start(), Server { port: free_port() });
    refusing.fail_until_recovered(slack::Fault::Status(404, "no_service"));
    down.fail_until_recovered(slack::Fault::Status(503, "later"));
    site.configure(&format!(
        "schedule = '0 0 1 1 *'\n{AUTO_REVERT}{}{}[daemon]\njitter = '0s'\n\
         [server]\nlisten = '127.0.0.1:{}'\n[[token]]\nname = 'scraper'\nsecret = '{TOKEN}'\nrole = 'view'",
        slack_channel(&refusing),
        slack_channel(&down).replace("\"oncall\"", r#"'a "quoted" \ name'"#),
        server.port
    ));
    let expected = [
        r#"driftd_scans_total{stack="prod",status="drifted"} 1"#,
        r#"driftd_scans_total{stack="prod",status="error"} 0"#,
        r#"driftd_scan_duration_seconds_count{stack="prod"} 1"#,
        r#"driftd_reverts_total{stack="prod"} 1"#,
        r#"driftd_stack_status{stack="prod",status="drifted"} 1"#,
        r#"driftd_stack_status{stack="prod",status="clean"} 0"#,
        r#"driftd_stack_resources{stack="prod"} 2"#,
        r#"driftd_stack_overdue{stack="prod"} 0"#,
        r#"driftd_open_drift{stack="prod",severity="high"} 1"#,
        r#"driftd_open_drift{stack="prod",severity="low"} 0"#,
        r#"driftd_open_findings{stack="prod",kind="out_of_band"} 1"#,
        r#"driftd_alerts_failed{channel="a \"quoted\" \\ name"} 0"#,
        r#"driftd_alert_last_failed_timestamp_seconds{channel="oncall"} "#,
        "driftd_database_up 1",
        "driftd_report_write_failures_total 0",
    ];
    let scrape = || server.get("/metrics", Some(TOKEN)).1;
    let mut daemon = site.daemon();
    daemon.wait_until("a scan and a refused alert", || {
        let text = scrape();
        text.contains("driftd_scan_duration_seconds_count")
            && text.contains("driftd_alert_last_failed_timestamp_seconds{")
    });
    let metrics = scrape();
    assert_eq!(site.cloud.value("tag"), DEPLOYED);
    for sample in expected {
        assert!(metrics.contains(&format!("\n{sample}")), "no {sample} in\n{metrics}");
    }
    let file = site.write("metrics.txt", &metrics);
    run(system_tool("promtool").args(["check", "metrics"]).stdin(File::open(file).unwrap())).succeeds();
    assert_eq!(["/healthz", "/readyz", "/metrics"].map(|path| server.status(path)), [200, 200, 401]);

    let (rules, manual) = (
        read_to_string(project_path(RULES)).unwrap(),
        read_to_string(project_path("docs/deployment.md")).unwrap(),
    );
    for name in Regex::new(r"driftd_\w+").unwrap().find_iter(&rules).map(|found| found.as_str()) {
        let is_sample = |line: &str| line.split(['{', ' ']).next() == Some(name);
        assert!(metrics.lines().any(is_sample), "the rules use {name}, which is not in\n{metrics}");
    }
    for found in Regex::new(r"# TYPE driftd_(\w+)").unwrap().captures_iter(&metrics) {
        assert!(manual.contains(&format!("`{}`", &found[1])), "docs/deployment.md lacks {}", &found[1]);
    }

    daemon.stop().succeeds();
    let kept = |file: &str| read_to_string(site.data_dir().join("reports/prod").join(file)).unwrap();
    assert_valid("report", &kept("latest.json"));
    assert_valid("findings", &kept("open-findings.json"));
    assert!(
        kept("latest.json").contains("\"reverted\"") && !kept("open-findings.json").contains("\"reverted\"")
    );
}

#[test]
fn a_database_outage_takes_readiness_away_and_leaves_liveness() {
    let (mut postgres, server, driftd) = (Postgres::start(), Server { port: free_port() }, Driftd::new());
    driftd.configure(&format!(
        "[database]\nurl = {:?}\ndigest_key = '{TOKEN}'\n[server]\nlisten = '127.0.0.1:{}'",
        postgres.fresh_database(),
        server.port
    ));
    let mut daemon = driftd.daemon();
    daemon.wait_until("readiness", || server.status("/readyz") == 200);
    assert!(server.get("/metrics", None).1.contains("\ndriftd_database_up 1\n"));

    postgres.stop();
    daemon.wait_until("the outage to show", || server.status("/readyz") == 503);
    assert_eq!(server.get("/readyz", None).1, "the database does not answer\n");
    assert_eq!(server.status("/healthz"), 200);
    let (status, metrics) = server.get("/metrics", None);
    assert!(status == 200 && metrics.contains("\ndriftd_database_up 0\n"), "{metrics}");
    assert!(!metrics.contains("driftd_open_"), "{metrics}");

    postgres.resume();
    daemon.wait_until("readiness again", || server.status("/readyz") == 200);
    daemon.stop().succeeds().never_says(Postgres::PASSWORD);
}

//! The pages of a large estate in trouble. Its rows are written into the database, so no engine runs.

use chrono::{TimeDelta, Utc};
use driftd::drift::judge::Judgement;
use driftd::drift::model::evidence::TrackedFinding;
use driftd::store::Store;
use serde_json::{Value, json};
use sqlx::{AnyConnection, AssertSqlSafe, Connection};

use super::chromium::{Chromium, ENTER};
use super::lists::{logged_in, wait_for_list};
use super::served::*;
use crate::lab::Driftd;
use crate::lab::site::assert_mentions;

const DAY: i64 = 86_400_000;
const LONG_STACK: &str = "payments-production-eu-central-1-primary-cardholder-data-environment";
const LONG_SUBGRAPH: &str =
    "module.platform.module.network.module.private_endpoints.aws_vpc_endpoint.interface";
const FAILURE: &str = "Retrieving AWS account details: validating provider credentials: retrieving caller identity \
    from STS: operation error STS: GetCallerIdentity, https response error StatusCode: 403, RequestID: \
    5f1c2d3e-0000-4000-8000-123456789012, api error ExpiredToken: The security token included in the request is \
    expired (`tofu plan` failed)";

fn finding(stack: &str, address: &str, severity: &str, real: Value, days_old: i64) -> TrackedFinding {
    let (id, seen) = (
        format!("{stack}-{}", address.len() * 100 + days_old as usize),
        Utc::now() - TimeDelta::days(days_old),
    );
    let exposes = real["from_port"] == 22;
    let (path, state) = match real {
        Value::Object(_) => ("ingress", Value::Null),
        Value::Number(_) => ("retention_in_days", json!(365)),
        _ => ("tags.Owner", json!("platform")),
    };
    let finding = json!({
        "id": id, "stack": stack, "address": address, "subgraph": "app01", "kind": "out_of_band",
        "severity": severity, "exposes": exposes, "absorbed": false, "action": { "status": "none" },
        "cloud": { "provider": "aws", "account": "123456789012", "region": "us-east-1", "id": format!("x-0a1b{days_old}") },
        "changes": [{ "path": path, "element": exposes, "state": state, "real": real, "code": state }],
        "first_seen": seen, "last_seen": seen,
    });
    let grounds = json!({ "state_address": address, "object": null, "state_moved": false, "evidence": [] });
    serde_json::from_value(json!({ "finding": finding, "grounds": grounds })).unwrap()
}

/// `prod` has 11 high findings and 30 subgraphs around one network. Of the other 49 stacks, four are in trouble.
async fn fill(driftd: &Driftd, stacks: &[String]) {
    let path = driftd.data_dir().join("driftd.db");
    std::fs::create_dir_all(driftd.data_dir()).unwrap();
    let store = Store::sqlite(&path).await.unwrap();
    let ssh = json!({ "from_port": 22, "to_port": 22, "protocol": "tcp", "cidr_blocks": ["0.0.0.0/0"] });
    let mut prod = Vec::from_iter(
        (0..10).map(|at| finding("prod", &format!("aws_cloudwatch_log_group.g{at}"), "high", json!(1), at)),
    );
    prod.push(finding("prod", "aws_security_group.web", "high", ssh, 2));
    let long = format!("module.{}.aws_ssm_parameter.p[\"{}\"]", "nested_".repeat(15), "key".repeat(40));
    let others = vec![
        finding(LONG_STACK, &long, "medium", json!("value".repeat(2000)), 6),
        finding(LONG_STACK, "aws_sqs_queue.jobs", "low", json!("data"), 3),
    ];
    for (stack, open) in [("prod", prod), (LONG_STACK, others)] {
        let mut transaction = store.begin(stack).await.unwrap();
        transaction
            .store_judgement(&Judgement { open, ..Judgement::default() }, &[], "driftd")
            .await
            .unwrap();
        transaction.commit().await.unwrap();
    }
    store.close().await;

    let (now, mut sql) = (Utc::now().timestamp_millis(), String::new());
    for stack in stacks {
        let (status, detail, checked) = match stack.as_str() {
            "failing" => ("error", FAILURE, now - DAY),
            "deferred" => ("deferred", "a deploy by ci holds the lock", now - 1000),
            "overdue" => ("deferred", "a deploy by ci holds the lock", now - 1000 * DAY),
            _ => ("clean", "", now),
        };
        let error = if status == "error" { detail } else { "" };
        sql += &format!(
            "REPLACE INTO stacks (name, status, error, scanned_at, took, watched_since)
             VALUES ('{stack}', '{status}', '{error}', {now}, 4000, {});",
            now - 9 * DAY
        );
        let apps = (1..if stack == "prod" { 30 } else { 2 }).map(|number| format!("app{number:02}"));
        for name in apps.chain([LONG_SUBGRAPH.to_owned()]) {
            sql += &format!(
                "INSERT INTO subgraphs (stack, name, resources, status, detail, attempted_at, checked_at)
                 VALUES ('{stack}', '{name}', 1, '{status}', '{detail}', {now}, {checked});
                 INSERT INTO resources (stack, address, resource, subgraph, digest) VALUES ('{stack}', '{name}.a', '{name}.a', '{name}', '');
                 INSERT INTO dependencies VALUES ('{stack}', '{LONG_SUBGRAPH}.a', '{name}.a');"
            );
        }
    }
    // Another replica has the turn of those in trouble, so that this one leaves them as they are.
    sql += &format!(
        "INSERT INTO leases (stack, holder, process, purpose, taken_at, expires_at)
         SELECT name, 'another replica', 'elsewhere', 'turn', {now}, {} FROM stacks WHERE status <> 'clean'",
        now + DAY
    );
    let mut connection = AnyConnection::connect(&format!("sqlite://{}", path.display())).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut connection).await.unwrap();
    connection.close().await.unwrap();
}

fn serve(driftd: &Driftd) -> Served {
    let named = ["prod", "failing", "overdue", "deferred", LONG_STACK].map(str::to_owned);
    let stacks = Vec::from_iter(named.into_iter().chain((5..50).map(|number| format!("team-{number:02}"))));
    tokio::runtime::Runtime::new().unwrap().block_on(fill(driftd, &stacks));
    let table =
        |name| format!("[[stack]]\nname = {name:?}\npath = \".\"\nlabels = {{ env = \"prod\" }}\n{YEARLY}");
    Served::bare(driftd, &(stacks.iter().map(table).collect::<String>() + &tokens()))
}

fn count(browser: &Chromium, selector: &str) -> Value {
    browser.evaluate(&format!("document.querySelectorAll({selector:?}).length"))
}

#[test]
fn fifty_stacks_in_trouble_are_sorted_searched_and_counted_and_fit_on_a_phone() {
    let driftd = Driftd::new();
    let served = serve(&driftd);
    let browser = logged_in(&served, "/?utm_source=chat");
    let open = |path: &str| browser.open(&format!("{}{path}", served.url));
    assert_eq!(browser.text("h1"), "Drift in 2 stacks, and 2 going unchecked");
    assert_eq!(browser.text("#worst h2"), "Worst drift 5 of 13");
    assert_eq!(browser.text("#worst .address"), "aws_security_group.web");
    assert_eq!(count(&browser, "#stacks tbody tr"), 50);
    assert!(browser.text("[data-key=failing] summary").starts_with("ExpiredToken: The security token"));
    assert_mentions(&browser.text("tr[data-key=overdue]"), "Overdue");
    assert_eq!(browser.text("tr[data-key=deferred] .badge"), "Deferred");
    assert_eq!(count(&browser, "#trend g:has(.medium)"), 7);

    // Each count leads to as many rows as it says.
    let counts =
        "[...document.querySelectorAll('.tile, a.badge, h1 a')].map(it => [it.href, parseInt(it.innerText)])";
    for path in ["/", "/stacks/prod?subgraph=app01"] {
        open(path);
        for link in browser.evaluate(counts).as_array().unwrap() {
            browser.open(link[0].as_str().unwrap());
            assert_eq!(count(&browser, "#stacks tbody tr, #findings li"), link[1], "{link}");
        }
    }

    for words in ["ssh", "0.0.0.0/0", "security group", "X-0A1B2 web"] {
        open("/");
        browser.press(&format!("/{words}{ENTER}"));
        browser.click(".empty a[href^='/findings']");
        wait_for_list(&browser, "aws_security_group.web");
    }
    open("/findings?severity=low&stack=typo&after=x");
    assert_eq!(count(&browser, ".left-out"), 2);
    browser.choose("[name=stack]", "prod");
    browser.click(".filters button");
    assert_mentions(&browser.text("#findings .empty"), "No open finding matches");

    browser.resize(360);
    open("/stacks/prod");
    browser.click(".columns a[href*='module.platform']");
    assert_mentions(&browser.text("#subgraphs .facts"), "Next scan in");
    assert_mentions(&browser.text(".columns .focus"), LONG_SUBGRAPH);
    assert_mentions(&browser.text(".columns a[href*=more]"), "22 more");
    browser.click(".columns a[href*=more]");
    browser.text("[name=more]");
    assert_eq!(count(&browser, "#schedule tbody tr"), 22);
    assert_eq!(count(&browser, "#schedule [data-key=app07], #schedule [data-key=app08]"), 1);

    let (long_stack, focus) =
        (format!("/stacks/{LONG_STACK}"), format!("/stacks/prod?subgraph={LONG_SUBGRAPH}"));
    for (width, theme) in [(360, "dark"), (800, "dark"), (1280, "light")] {
        browser.resize(width);
        browser.evaluate(&format!("localStorage.theme = {theme:?}"));
        for (name, path) in [
            ("overview", "/?q=e&show=unchecked"),
            ("estate", "/"),
            ("findings", "/findings?severity=urgent&stack=prod&subgraph=app01"),
            ("stack", long_stack.as_str()),
            ("subgraph", focus.as_str()),
            ("failing", "/stacks/failing"),
            ("overdue", "/stacks/overdue?subgraph=app01"),
        ] {
            open(path);
            browser.picture(&format!("{name}-{width}"));
            assert_eq!(
                browser.evaluate("document.documentElement.scrollWidth <= innerWidth"),
                true,
                "{path} at {width}"
            );
        }
    }
    assert_eq!(browser.complaints(), [""; 0]);
}

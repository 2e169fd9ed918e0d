//! The providers that a daemon keeps between scans.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode, Uri};
use serde_json::json;

use super::harness::{crash, is_alive};
use super::results::{AWS_ESTATE, parameters, sign_in};
use super::watched::{EVERY_SECOND, FELL_BACK, WEB, Watched};
use crate::lab::{Engine, Moto, Root, wait_until};

/// These tests hold the daemon at its next probe, so every scan must have one.
const ALWAYS_PROBING: &str = "[fast_path]\ndirect_reads_for = \"0s\"\n";

fn keeping_warm(limit: &str) -> String {
    format!("{EVERY_SECOND}{ALWAYS_PROBING}keep_warm = [\"hashicorp/restapi\"]\n{limit}")
}

#[test]
fn a_warm_provider_sees_new_drift_is_replaced_after_a_crash_and_dies_with_the_daemon() {
    let (site, cloud) = Watched::light(Engine::Tofu, &keeping_warm(""));
    let mut daemon = site.daemon_after_one_scan();
    let warm = site.providers();
    cloud.edit("web", 2);
    site.let_one_scan_run(&mut daemon);
    site.driftd.findings().lists(&[(WEB, "out_of_band")]);
    assert!(!warm.is_empty() && warm.is_subset(&site.providers()));

    let crashed = site.providers();
    crashed.iter().copied().for_each(crash);
    wait_until("the crashed providers to be collected", || {
        crashed.iter().all(|pid| !std::path::Path::new(&format!("/proc/{pid}")).exists())
    });
    cloud.edit("web", 1);
    site.let_one_scan_run(&mut daemon);
    site.driftd.findings().lists(&[]);

    let warm = site.providers();
    assert!(!warm.is_empty());
    daemon.crash().never_says(FELL_BACK);
    wait_until("the providers to end", || !warm.iter().copied().any(is_alive));
}

#[test]
fn providers_end_when_idle_over_budget_or_the_daemon_stops() {
    let (site, _cloud) = Watched::light(Engine::Tofu, "");
    for limit in ["idle_timeout = \"1s\"", "memory_budget = \"0MB\"", ""] {
        site.configure(&keeping_warm(limit).replace("* * * * * *", "0 0 29 2 *"));
        _ = std::fs::remove_dir_all(site.driftd.data_dir());
        let mut daemon = site.driftd.daemon();
        wait_until("a scan", || daemon.process().stderr().contains("scanned"));
        if limit.is_empty() {
            assert!(!site.providers().is_empty());
        } else {
            daemon.wait_until("the providers to end", || site.providers().is_empty());
        }
        daemon.stop().succeeds().never_says(FELL_BACK);
        assert!(site.providers().is_empty());
        assert!(site.take_plans().iter().all(|plan| plan.starts_with("relayed")));
    }
}

#[test]
fn accounts_and_regions_stay_apart_in_a_daemon_whose_credentials_expire() {
    let moto = Moto::start();
    let door = Door::before(&moto);
    let root = Root::new(Engine::Tofu).with_env(moto.env());
    let root = root.with_env([("AWS_ENDPOINT_URL", door.url.as_str()), ("AWS_MAX_ATTEMPTS", "1")]);
    let first_key = sign_in(&moto, &root, "222222222222");
    root.write("main.tf", &(AWS_ESTATE.to_owned() + &parameters("shared"))).deploy();
    let site = Watched::new(root, &format!("{EVERY_SECOND}{ALWAYS_PROBING}"));
    let mut daemon = site.daemon_after_one_scan();
    site.driftd.findings().lists(&[]);
    let warm = site.providers();
    assert!(warm.len() >= 3, "one for each configuration: {warm:?}");

    door.expire(first_key);
    let second_key = sign_in(&moto, &site.root, "222222222222");
    let edit = json!({ "Name": "shared", "Value": "edited", "Overwrite": true });
    moto.python(&format!(
        "boto3.client('ssm', 'eu-west-1').put_parameter(**json.loads({:?}))",
        edit.to_string()
    ));
    site.let_one_scan_run(&mut daemon);
    let only_ireland = [("aws_ssm_parameter.ireland", "out_of_band")];
    site.driftd.findings().lists(&only_ireland);
    assert!(warm.is_subset(&site.providers()));
    assert_eq!(door.refused.load(Ordering::Relaxed), 0);
    assert!(site.take_plans().iter().all(|plan| plan.starts_with("relayed")));

    door.expire(second_key);
    site.let_go();
    wait_until("the failure to be reported", || daemon.process().stderr().contains("ExpiredToken"));
    daemon.stop();
    site.driftd.findings().lists(&only_ireland);
}

/// Stands before moto, which takes any key for ever, and refuses the keys that have expired.
struct Door {
    url: String,
    expired: Arc<Mutex<Vec<String>>>,
    refused: Arc<AtomicUsize>,
    _runtime: tokio::runtime::Runtime,
}

impl Door {
    const REFUSAL: &str =
        "<ErrorResponse><Error><Code>ExpiredToken</Code><Message>expired</Message></Error></ErrorResponse>";

    fn before(moto: &Moto) -> Door {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (expired, refused) = (Arc::<Mutex<Vec<String>>>::default(), Arc::<AtomicUsize>::default());
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let (keys, count, moto) = (expired.clone(), refused.clone(), moto.url());
        // The services that the estate uses take nothing but POST.
        let serve = move |uri: Uri, headers: HeaderMap, body: Bytes| async move {
            let signature = headers["authorization"].to_str().unwrap();
            if keys.lock().unwrap().iter().any(|key| signature.contains(key)) {
                count.fetch_add(1, Ordering::Relaxed);
                return (StatusCode::FORBIDDEN, Bytes::from(Door::REFUSAL));
            }
            let answer =
                client.post(format!("{moto}{uri}")).headers(headers).body(body).send().await.unwrap();
            (answer.status(), answer.bytes().await.unwrap())
        };
        runtime.spawn(axum::serve(listener, axum::Router::new().fallback(serve)).into_future());
        Door { url, expired, refused, _runtime: runtime }
    }

    fn expire(&self, key: String) {
        self.expired.lock().unwrap().push(key);
    }
}

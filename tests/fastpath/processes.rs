//! When a provider process is used again, and when it ends.

use std::collections::BTreeSet;
use std::process::Command;
use std::time::Duration;

use driftd::engine::fastpath::{Settings, Unavailable};
use nix::sys::signal::Signal;

use super::harness::{Fast, attached, crash, is_alive, plain_plan, rest_root, state_types};
use crate::lab::{Engine, Fault, Moto, Process, RestCloud, Root, wait_until};

/// Starts a plan, and returns it with the pid of its provider once that waits for the cloud.
fn stalled(mut plan: Command, cloud: &RestCloud, fast: &Fast) -> (Process, u32) {
    cloud.forget_requests();
    cloud.inject("GET", "web", Fault::Stall);
    let mut engine = Process::spawn(&mut plan);
    engine.wait_until("the provider to read", || cloud.count("GET", "web") > 0);
    (engine, fast.pool.running().iter().find(|one| one.configured && one.in_use).unwrap().pid)
}

#[test]
fn a_process_serves_again_only_the_same_configuration_stack_folder_and_environment() {
    let (cloud, fast) = (RestCloud::start(), Fast::new());
    let root = rest_root(Engine::Tofu, &cloud);
    let processes_after = |stack: &str, root: &Root| {
        fast.finish(fast.attach_as(stack, root, &state_types(root)).unwrap(), root, &[]);
        fast.configured_pids()
    };
    let first = processes_after("prod", &root);
    assert_eq!(first.len(), 1);
    assert_eq!(processes_after("prod", &root), first);

    assert_eq!(processes_after("staging", &root).len(), 2);
    let elsewhere = rest_root(Engine::Tofu, &cloud);
    assert_eq!(processes_after("prod", &elsewhere).len(), 3);
    let root = root.with_env([("TOKEN", "rotated")]);
    assert_eq!(processes_after("prod", &root).len(), 4);
    root.replace("main.tf", cloud.url(), &format!("{}/", cloud.url()));
    assert_eq!(processes_after("prod", &root).len(), 5);

    drop(elsewhere);
    wait_until("the process whose folder is gone to end", || fast.configured_pids().len() == 4);
}

#[test]
fn a_provider_that_was_not_checked_as_it_runs_serves_one_plan_only() {
    let (moto, fast) = (Moto::start(), Fast::new());
    let root = Root::new(Engine::Tofu).with_env(moto.env());
    let root = root.with_env([("TF_AWS_ROUTE53_RECORD_BATCH_READS", "true")]);
    root.write("main.tf", "data \"aws_caller_identity\" \"me\" {}\n").init();
    fast.finish(fast.attach_as("prod", &root, &Default::default()).unwrap(), &root, &[]);
    assert!(moto.api_calls() > 0);
    assert!(fast.pool.running().iter().all(|provider| !provider.configured || provider.retired));
}

#[test]
fn a_process_ends_when_idle_over_budget_too_old_or_not_meant_to_stay_warm() {
    let cloud = RestCloud::start();
    let root = rest_root(Engine::Tofu, &cloud);
    let limits: [fn(&mut Settings); 4] = [
        |settings| settings.idle_timeout = Duration::from_millis(1),
        |settings| settings.memory_budget = 1,
        |settings| settings.max_age = Duration::from_millis(1),
        |settings| settings.keep_warm.clear(),
    ];
    for limit in limits {
        let fast = Fast::with(limit);
        let attachment = fast.attach(&root).unwrap();
        let (engine, provider) = stalled(attached(&root, &attachment, &["plan"]), &cloud, &fast);
        cloud.heal();
        engine.wait().succeeds();
        wait_until("the provider to end", || !is_alive(provider));
        assert_eq!(attachment.trouble(), None);
    }
}

#[test]
fn a_crash_during_a_plan_is_trouble_and_one_between_plans_is_not() {
    let (cloud, fast) = (RestCloud::start(), Fast::new());
    let root = rest_root(Engine::Terraform, &cloud);
    let attachment = fast.attach(&root).unwrap();
    let (engine, provider) = stalled(attached(&root, &attachment, &["plan"]), &cloud, &fast);
    crash(provider);
    engine.wait().exits(1);
    assert!(attachment.trouble().unwrap().contains("restapi crashed"));

    cloud.heal();
    fast.plan(&root, &[]);
    fast.configured_pids().into_iter().for_each(crash);
    wait_until("the crash to be noticed", || fast.configured_pids().is_empty());
    assert_eq!(fast.plan(&root, &[]), plain_plan(&root, &[]));
}

#[test]
fn a_process_whose_engine_was_killed_in_mid_call_is_not_used_again() {
    let (cloud, fast) = (RestCloud::start(), Fast::new());
    let root = rest_root(Engine::Tofu, &cloud);
    let attachment = fast.attach(&root).unwrap();
    let (engine, provider) = stalled(attached(&root, &attachment, &["plan"]), &cloud, &fast);
    engine.crash();
    wait_until("the provider to end", || !is_alive(provider));
}

#[test]
fn a_process_that_was_told_to_stop_is_not_used_again() {
    let (cloud, fast) = (RestCloud::start(), Fast::new());
    let root = rest_root(Engine::Tofu, &cloud);
    let attachment = fast.attach(&root).unwrap();
    let (engine, provider) = stalled(attached(&root, &attachment, &["plan"]), &cloud, &fast);
    engine.signal(Signal::SIGINT);
    wait_until("the engine to stop its provider", || fast.pool.running().iter().any(|one| one.retired));
    cloud.heal();
    engine.wait();
    wait_until("the provider to end", || !is_alive(provider));
}

#[test]
fn shutting_down_leaves_no_process() {
    let (cloud, fast) = (RestCloud::start(), Fast::new());
    let root = rest_root(Engine::Tofu, &cloud);
    fast.plan(&root, &[]);
    fast.plan(&root, &[]);
    let pids: BTreeSet<_> = fast.pool.running().iter().map(|one| one.pid).collect();
    assert_eq!(pids.len(), 2, "one validates and one is configured");
    fast.runtime.block_on(fast.pool.shut_down());
    assert!(!pids.into_iter().any(is_alive));

    let attachment = fast.attach(&root).unwrap();
    Process::spawn(&mut attached(&root, &attachment, &["plan"])).wait().exits(1);
    assert_eq!(attachment.trouble(), Some(Unavailable::ShuttingDown.to_string()));
}

/// The test runs itself as the owner of the pool, which names its provider and waits to be killed.
#[test]
fn providers_die_with_their_owner_even_on_kill_9() {
    const AS_OWNER: &str = "FASTPATH_TEST_OWNER";
    if std::env::var_os(AS_OWNER).is_some() {
        let (cloud, fast) = (RestCloud::start(), Fast::new());
        fast.plan(&rest_root(Engine::Tofu, &cloud), &[]);
        eprintln!("{}", fast.configured_pids().first().unwrap());
        wait_until("kill -9", || false);
    }
    let temporary = tempfile::tempdir().unwrap();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--nocapture", "even_on_kill_9"]).env(AS_OWNER, "1").env("TMPDIR", temporary.path());
    let mut owner = Process::spawn(&mut command);
    wait_until("the owner to speak", || owner.stderr().ends_with('\n') || !owner.is_running());
    let provider = owner.stderr().trim().parse().unwrap();
    assert!(is_alive(provider));
    owner.crash();
    wait_until("the provider to end", || !is_alive(provider));
}

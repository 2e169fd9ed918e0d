//! Whole searches on moto: what is new, what is claimed, and when the daemon looks.

use std::fs::OpenOptions;

use axum::Router;
use axum::http::StatusCode;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::lab::cloudtrail::record;
use crate::lab::site::{assert_mentions, slack_channel, slack_texts};
use crate::lab::{
    CloudTrail, Driftd, Engine, Moment, Moto, Postgres, Root, Server, Slack, Wrapper, free_port, run,
};

const PROVIDER: &str = r#"
terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}
provider "aws" { region = "us-east-1" }
"#;
const GROUPS: &str = "aws_cloudwatch_log_group";
const JSON: [&str; 3] = ["unmanaged", "--format", "json"];

fn group(name: &str) -> String {
    format!("resource \"{GROUPS}\" \"{name}\" {{ name = \"{name}\" }}\n")
}

fn deployed(moto: &Moto, engine: Engine, code: &str) -> Root {
    let root = Root::new(engine).with_env(moto.env());
    root.write("main.tf", &format!("{PROVIDER}{code}")).deploy();
    root
}

fn make_group(moto: &Moto, name: &str) {
    moto.call("logs", "create_log_group", json!({ "logGroupName": name }));
}

/// Sorted, with a star on the new ones.
fn names(report: &Value) -> Vec<String> {
    let name = |object: &Value| {
        format!("{}{}", object["cloud"]["id"].as_str().unwrap(), if object["new"] == true { "*" } else { "" })
    };
    let mut names = Vec::from_iter(report["unmanaged"].as_array().unwrap().iter().map(name));
    names.sort();
    names
}

/// A log group is `low` by itself, which no channel takes unasked.
fn channel(slack: &Slack) -> String {
    format!("{}[[inventory]]\ntype = {GROUPS:?}\nseverity = \"medium\"\n", slack_channel(slack))
}

fn stack(name: &str, root: &Root) -> String {
    format!("[[stack]]\nname = {name:?}\npath = {:?}\nschedule = \"0 0 1 1 *\"\n", root.dir())
}

#[test]
fn after_the_baseline_only_a_new_object_alerts_and_what_cannot_be_read_closes_nothing() {
    let (moto, trail, slack) = (Moto::start(), CloudTrail::start(), Slack::start());
    let app =
        deployed(&moto, Engine::Tofu, &(group("app") + "resource \"aws_iam_user\" \"ci\" { name = \"ci\" }"));
    let data = deployed(&moto, Engine::Terraform, &(group("data") + &group("leaving")));
    let key = moto.python(
        "boto3.client('logs').create_log_group(logGroupName='old')\n\
         boto3.client('logs', region_name='eu-west-1').create_log_group(logGroupName='app')\n\
         result = boto3.client('iam').create_access_key(UserName='ci')['AccessKey']",
    );
    let (key, secret) = (key["AccessKeyId"].as_str().unwrap(), key["SecretAccessKey"].as_str().unwrap());
    let driftd = Driftd::beside(&app).with_env(trail.env());
    let types = format!("[unmanaged]\ntypes = [{GROUPS:?}, \"aws_iam_user\", \"aws_iam_access_key\"]\n");
    driftd.configure(&[stack("app", &app), stack("data", &data), channel(&slack), types].concat());

    let baseline = driftd.run(&JSON).exits(2).never_says(secret).json();
    assert_eq!(names(&baseline), [key, "old"]);
    let coverage = &baseline["coverage"];
    assert_eq!(coverage.as_array().unwrap().len(), 1);
    assert_eq!((&coverage[0]["managed"], &coverage[0]["unmanaged"]), (&json!(4), &json!(2)));

    // Neither a new region nor an object that leaves its state is news. A name is managed only in its region.
    data.run(&["state", "rm", &format!("{GROUPS}.leaving")]).succeeds();
    make_group(&moto, "fresh");
    trail.add(record("oncall@example.com", "logs", "CreateLogGroup", json!({ "logGroupName": "fresh" })));
    let second = driftd.run(&[&JSON[..], &["--region", "eu-west-1"]].concat()).exits(2).json();
    assert_eq!(names(&second), [key, "app", "fresh*", "leaving", "old"]);
    assert_eq!(second["unmanaged"][0]["changed_by"][0]["who"], "oncall@example.com");
    let alerts = slack_texts(&slack);
    assert_eq!(alerts.len(), 1, "{alerts:?}");
    ["fresh", "oncall@example.com"].into_iter().for_each(|word| assert_mentions(&alerts[0], word));

    moto.call("logs", "delete_log_group", json!({ "logGroupName": "fresh" }));
    let state = data.read("terraform.tfstate");
    data.write("terraform.tfstate", "{ \"version\": 4, ");
    let unread = driftd.run(&JSON).exits(1).says("the stack data could not be read").json();
    assert!(names(&unread).is_empty());
    data.write("terraform.tfstate", &state);

    let role = json!({ "RoleArn": "arn:aws:iam::222222222222:role/other", "RoleSessionName": "other" });
    let keys = &moto.call("sts", "assume_role", role)["Credentials"];
    let variables = [("AWS_ACCESS_KEY_ID", "AccessKeyId"), ("AWS_SECRET_ACCESS_KEY", "SecretAccessKey")];
    let variables = variables.map(|(name, field)| (name, keys[field].as_str().unwrap()));
    let astray = run(driftd.command(&JSON).args(["--stack", "app"]).envs(variables)).exits(1);
    assert_eq!(astray.says("credentials are for the account 222222222222").json()["coverage"], json!([]));

    let denial = r#"{"__type": "AccessDeniedException", "message": "not authorized to perform it"}"#;
    let refusing =
        Server::start(Router::new().fallback(move || async move { (StatusCode::BAD_REQUEST, denial) }));
    let denied =
        run(driftd.command(&JSON).env("AWS_ENDPOINT_URL_CLOUDWATCH_LOGS", refusing.url())).exits(2).json();
    assert_eq!(names(&denied), [key, "fresh*", "leaving", "old"]);
    assert_eq!(denied["unchecked"][0]["type"], GROUPS);
    assert_mentions(denied["unchecked"][0]["because"].as_str().unwrap(), "denied");
    assert_eq!(slack_texts(&slack), alerts);

    driftd.run(&["unmanaged", "--type", GROUPS]).exits(2).says("2 unmanaged objects").never_says("fresh");
    assert_eq!(slack_texts(&slack).len(), 2);
}

#[test]
fn without_a_configuration_workspaces_folders_and_a_running_deploy_manage_objects_too() {
    let (moto, wrapper) = (Moto::start(), Wrapper::around(Engine::Tofu));
    let code = format!("resource \"{GROUPS}\" \"own\" {{ name = terraform.workspace }}\n");
    let root = deployed(&moto, Engine::Tofu, &code);
    // A state by itself will do for the others, and costs no deploy.
    let state_with = |name: &str| {
        make_group(&moto, name);
        let mut state: Value = serde_json::from_str(&root.read("terraform.tfstate")).unwrap();
        let attributes = &mut state["resources"][0]["instances"][0]["attributes"];
        *attributes = serde_json::from_str(&attributes.to_string().replace("default", name)).unwrap();
        state["resources"][0]["instances"][0].as_object_mut().unwrap().remove("identity");
        state["lineage"] = name.into();
        state.to_string()
    };
    root.write("terraform.tfstate.d/staging/terraform.tfstate", &state_with("staging"));
    let other = Root::new(Engine::Tofu).with_env(moto.env());
    other
        .write("main.tf", &format!("{PROVIDER}{code}"))
        .write("terraform.tfstate", &state_with("other"))
        .init();
    let driftd = Driftd::beside(&root).with_engine(wrapper.path());
    driftd.run(&["graph", other.dir()]).succeeds();

    let arguments = [&JSON[..], &[root.dir(), "--type", GROUPS]].concat();
    wrapper.pause(Moment::After, "^plan");
    let mut search = driftd.spawn(&arguments);
    wrapper.wait_for_pause(&mut search);
    root.write("more.tf", &group("deployed")).apply();
    wrapper.resume();
    let report = search.wait().succeeds().json();
    assert_eq!((names(&report).len(), &report["coverage"][0]["managed"]), (0, &json!(4)));

    make_group(&moto, "unfinished");
    let state = OpenOptions::new().write(true).open(root.path().join("terraform.tfstate")).unwrap();
    let (l_type, l_whence) = (libc::F_WRLCK as _, libc::SEEK_SET as _);
    fcntl(&state, FcntlArg::F_SETLK(&libc::flock { l_type, l_whence, l_start: 0, l_len: 0, l_pid: 0 }))
        .unwrap();
    assert!(names(&driftd.run(&arguments).exits(1).says("a deploy is running").json()).is_empty());
}

#[test]
fn a_run_that_could_check_nothing_is_not_clean() {
    let root = Root::new(Engine::Tofu);
    let driftd = Driftd::beside(root.write("main.tf", "resource \"terraform_data\" \"a\" {}"));
    driftd.run(&["unmanaged", root.dir()]).exits(1).says("could not be read");
    driftd.run(&["unmanaged", root.deploy().dir()]).exits(1).says("nothing could be checked");
    driftd.run(&["unmanaged", root.dir(), "--region", "Ireland"]).exits(1).says("is not a region");
}

#[test]
fn the_daemon_looks_once_it_has_a_schedule_and_tells_of_a_search_that_fails() {
    let (moto, trail, slack, postgres) =
        (Moto::start(), CloudTrail::start(), Slack::start(), Postgres::start());
    let (root, url, port) =
        (deployed(&moto, Engine::Tofu, &group("app")), postgres.fresh_database(), free_port());
    make_group(&moto, "old");
    let driftd = Driftd::beside(&root).with_env(trail.env());
    let configure = |more: &str| {
        driftd.configure(&format!(
            "{}{}[database]\nurl = {url:?}\ndigest_key = \"0123456789abcdef\"\n[daemon]\nalert_after_failures = 1\n\
             [server]\nlisten = \"127.0.0.1:{port}\"\n[unmanaged]\ntypes = {GROUPS:?}\n{more}",
            stack("app", &root),
            channel(&slack)
        ));
    };
    let ask = || driftd.run(&[&JSON[..], &["--server", &format!("http://127.0.0.1:{port}")]].concat());
    let has_alert = |words: &str| slack_texts(&slack).iter().any(|text| text.contains(words));

    configure("");
    let mut daemon = driftd.daemon();
    daemon.wait_until("the server", || ask().text().contains("has not looked"));
    configure("schedule = \"*/2 * * * * *\"");
    daemon.process().signal(Signal::SIGHUP);
    daemon.wait_until("the baseline", || ask().text().contains("\"old\""));

    make_group(&moto, "fresh");
    daemon.wait_until("the alert", || has_alert("fresh"));
    // The log has it only now, so a later run fills it in.
    trail.add(record("late@example.com", "logs", "CreateLogGroup", json!({ "logGroupName": "fresh" })));
    daemon.wait_until("the author", || ask().text().contains("late@example.com"));
    assert_eq!(names(&ask().exits(2).json()), ["fresh*", "old"]);
    assert_eq!(slack_texts(&slack).iter().filter(|text| text.contains("is new")).count(), 1);

    root.remove("terraform.tfstate");
    daemon.wait_until("the notice", || has_alert("The search for unmanaged objects keeps failing"));
    assert_eq!(names(&ask().exits(1).json()), ["fresh*", "old"]);
    daemon.stop().succeeds();
}

#[test]
fn another_stacks_secret_is_neither_shown_nor_adopted_and_no_object_gets_two_owners() {
    const SECRET: &str = "Kept-By-The-Other-Stack-41";
    let moto = Moto::start();
    let parameter = format!(
        "resource \"aws_ssm_parameter\" \"it\" {{\n name = \"it\"\n type = \"SecureString\"\n value = \"{SECRET}\"\n}}\n"
    );
    let (app, data) =
        (deployed(&moto, Engine::Tofu, &group("app")), deployed(&moto, Engine::Tofu, &parameter));
    make_group(&moto, &format!("named-{SECRET}"));
    moto.call("logs", "create_log_group", json!({ "logGroupName": "tagged", "tags": { "Note": SECRET } }));
    let driftd = Driftd::beside(&app);
    driftd.configure(&[stack("app", &app), stack("data", &data)].concat());

    let found = driftd.run(&[&JSON[..], &["--stack", "app", "--type", GROUPS]].concat()).exits(2);
    let found = found.never_says(SECRET).json();
    let tagged = found["unmanaged"].as_array().unwrap().iter().find(|object| object["name"] == "tagged");
    let id = tagged.unwrap()["id"].as_str().unwrap();
    driftd.run(&["adopt", "--yes", id]).succeeds().never_says(SECRET);
    assert!(!app.read("adopted.tf").contains(SECRET) && driftd.files_holding(SECRET).is_empty());

    app.apply();
    driftd.run(&["adopt", "--yes", id, "--stack", "data"]).exits(1).says("in the stack app already manages");
    assert!(!data.path().join("adopted.tf").exists());
}

//! Pull requests, on a real Gitea and on stand-ins for GitHub and GitLab.

use std::ops::Deref;
use std::path::Path;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::journeys::aws::Estate;
use crate::lab::forge::{Forge, Kind, Mishap};
use crate::lab::site::{AUTO_REVERT, BY_HAND, DEPLOYED, PORT, RATINGS, Site, TAG, assert_mentions};
use crate::lab::{
    Driftd, Engine, Gitea, Moment, Output, Postgres, Wrapper, clean_command, files_under, run, write_script,
};

const AUTO: &str = "[pull_requests]\nauto = true\n";

/// A deployed site whose folder is a checkout of a repository on a forge.
struct Team {
    site: Site,
    remote: String,
    forge: String,
}

impl Team {
    fn new(names: &[&str], remote: String, forge: String, token: &str) -> Team {
        let mut site = Site::written(Engine::Tofu, &Vec::from_iter(names.iter().map(|name| object(name))));
        let state = site.root.path().with_file_name("prod.tfstate");
        site.root
            .write("backend.tf", &format!("terraform {{\n  backend \"local\" {{ path = {state:?} }}\n}}\n"));
        site.root.write(".gitignore", ".terraform/\n").deploy();
        site.cloud.forget_requests();
        site.driftd = site.driftd.with_env([("FORGE_TOKEN", token)]);
        let team = Team { site, remote, forge };
        team.git(&["init", "--initial-branch=main"]);
        team.git(&["remote", "add", "origin", &team.remote]);
        team.commit();
        team.git(&["push", "--set-upstream", "origin", "main"]);
        team.watch_the_repository("");
        team
    }

    fn on_gitea(names: &[&str]) -> (Team, Gitea) {
        let gitea = Gitea::start();
        let team = Team::new(names, gitea.remote(), gitea.table(), &gitea.token);
        gitea.wait_for_first_push();
        (team, gitea)
    }

    fn on_stand_in(kind: Kind, names: &[&str]) -> (Team, Forge) {
        let forge = Forge::start(kind);
        (Team::new(names, forge.remote(), forge.table(), Forge::TOKEN), forge)
    }

    /// `more` continues the stack's table.
    fn watch_the_repository(&self, more: &str) {
        let stack =
            format!("[[stack]]\nname = \"prod\"\ngit = {:?}\nref = \"main\"\npath = \".\"", self.remote);
        self.driftd
            .configure(&format!("rule_files = [\"rest.toml\"]\n{stack}\n{more}\n{}{RATINGS}", self.forge));
    }

    fn watch_the_checkout(&self, more: &str) {
        self.site.configure(&format!("{more}\n{}", self.forge));
    }

    #[track_caller]
    fn git(&self, arguments: &[&str]) -> String {
        git(self.root.path(), arguments)
    }

    fn commit(&self) {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--message=Change"]);
    }

    /// On the forge.
    fn branches(&self) -> Vec<String> {
        let listed = self.git(&["ls-remote", "--heads", "origin"]);
        listed.lines().map(|line| line.split_once("refs/heads/").unwrap().1.to_owned()).collect()
    }

    /// `main.tf` as the forge has it on this branch.
    #[track_caller]
    fn code_on(&self, branch: &str) -> String {
        self.git(&["fetch", "origin", branch]);
        self.git(&["show", "FETCH_HEAD:main.tf"])
    }

    /// Edits an object by hand, and gives its finding's ID.
    #[track_caller]
    fn drift(&self, name: &str, value: &str) -> String {
        self.cloud.edit(name, value);
        self.found(&format!("restapi_object.{name}"))
    }

    #[track_caller]
    fn adopt(&self, ids: &[&str]) -> Output {
        self.run(&[&["adopt", "--pr", "--yes"], ids].concat())
    }

    #[track_caller]
    fn link_of(&self, address: &str) -> Value {
        self.findings().finding(address, "out_of_band")["pull_request"].clone()
    }
}

impl Deref for Team {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

/// With its document as one string, as the cloud gives it.
fn object_valued(name: &str, value: &str) -> String {
    let data = json!({ "id": name, "value": value }).to_string();
    format!("resource \"restapi_object\" {name:?} {{\n  path = \"/objects\"\n  data = {data:?}\n}}\n")
}

fn object(name: &str) -> String {
    object_valued(name, DEPLOYED)
}

#[track_caller]
fn git(folder: &Path, arguments: &[&str]) -> String {
    let mut command = clean_command("git");
    command.current_dir(folder).args(["-c", "user.name=test", "-c", "user.email=test@example.com"]);
    run(command.args(arguments)).succeeds().stdout
}

fn branch_of(id: &str) -> String {
    format!("driftd/adopt-{id}")
}

#[test]
fn a_pull_request_keeps_its_drift_from_reverts_follows_it_and_closes_when_it_goes() {
    let (team, gitea) = Team::on_gitea(&["tag", "port"]);
    team.run(&["check"]).succeeds().says("pull requests go to main");
    let id = team.drift("tag", BY_HAND);
    assert_eq!(gitea.states(), [""; 0]);

    let url = format!("{}/team/infra/pulls/1", gitea.url());
    team.adopt(&[&id, "--reason", "the new owner"]).succeeds().says(&url).never_says(&gitea.token);
    assert_eq!(team.code_on(&branch_of(&id)), object_valued("tag", BY_HAND) + &object("port"));
    let pull = gitea.get("pulls/1");
    assert_eq!((&pull["html_url"], &pull["base"]["ref"]), (&json!(url), &json!("main")));
    for words in [TAG, BY_HAND, "the new owner", "The proof", team.git(&["rev-parse", "main"]).trim()] {
        assert_mentions(pull["body"].as_str().unwrap(), words);
    }
    assert_eq!(team.link_of(TAG), json!({ "url": url, "number": 1 }));
    assert_eq!(team.transactions("prod", "adopt")[0]["detail"]["pull_request"], url);

    team.run(&["revert", &id, "--yes"]).exits(1).says(&url);
    team.cloud.edit("tag", "again");
    assert_mentions(&team.scan(&["--revert"]).exits(2).action(TAG, "blocked"), &url);
    assert_eq!(team.code_on(&branch_of(&id)), object_valued("tag", "again") + &object("port"));
    assert_eq!(team.git(&["rev-parse", "FETCH_HEAD^"]), team.git(&["rev-parse", "main"]));
    assert_mentions(gitea.get("pulls/1")["body"].as_str().unwrap(), "again");

    team.cloud.edit("tag", DEPLOYED);
    team.scan(&[]).exits(0);
    assert_eq!(gitea.states(), ["closed"]);
    assert_mentions(gitea.comments(1).last().unwrap(), "real is back");
    assert_eq!(team.branches(), ["main"]);
    assert_eq!(team.code_on("main"), object("tag") + &object("port"));
    assert!(team.files_holding(&gitea.token).is_empty());
    team.assert_nothing_written();
}

#[test]
fn a_persons_commit_stays_and_what_a_person_closed_is_not_opened_unasked() {
    let (team, gitea) = Team::on_gitea(&["port"]);
    team.watch_the_repository(AUTO);
    team.cloud.edit("port", BY_HAND);
    let report = team.scan(&[]).exits(2);
    assert_eq!(report.finding(PORT, "out_of_band")["pull_request"]["number"], 1, "{}", report.output);
    let (id, branch) = (report.id(PORT, "out_of_band"), branch_of(&report.id(PORT, "out_of_band")));

    team.git(&["fetch", "origin"]);
    team.git(&["switch", &branch]);
    team.root.write("main.tf", &(team.root.read("main.tf") + "# Reviewed.\n"));
    team.commit();
    team.git(&["push"]);
    let reviewed = team.root.read("main.tf");
    team.cloud.edit("port", "again");
    team.run(&["scan"]).exits(2).says("somebody else has pushed");
    team.adopt(&[&id]).exits(1).says("somebody else has pushed");

    gitea.send("PATCH", "pulls/1", json!({ "state": "closed" }));
    team.scan(&[]).exits(2);
    assert_eq!((gitea.states(), team.link_of(PORT)), (vec!["closed".to_owned()], Value::Null));
    assert_eq!(gitea.comments(1).len(), 1);

    team.adopt(&[&id]).succeeds().says("pulls/2");
    assert_eq!(team.code_on(&format!("{branch}-2")), object_valued("port", "again"));
    assert_eq!(team.code_on(&branch), reviewed);
}

#[test]
fn a_checkout_is_only_read_and_its_drift_is_kept_from_the_merge_until_it_is_pulled() {
    let (team, gitea) = Team::on_gitea(&["tag"]);
    team.watch_the_checkout("");
    let id = team.drift("tag", BY_HAND);
    team.root.write("more.tf", &object("more"));
    team.adopt(&[&id]).exits(1).says("differs from the remote's branch main in more.tf");
    team.root.remove("more.tf").write("notes.md", "Staged, and not for others to see.\n");
    team.git(&["add", "notes.md"]);

    let files = files_under(team.root.path());
    team.adopt(&[&id]).succeeds();
    assert!(files_under(team.root.path()) == files);
    team.git(&["fetch", "origin"]);
    let branch = format!("origin/{}", branch_of(&id));
    assert_eq!(team.git(&["diff", "--name-only", "main", &branch]), "main.tf\n");

    // A review of the branch closes the finding for a while.
    team.git(&["switch", "--detach", &branch]);
    team.scan(&[]).exits(0);
    team.git(&["switch", "main"]);
    assert_eq!(gitea.states(), ["open"]);

    team.watch_the_checkout(AUTO_REVERT);
    gitea.merge(1);
    for _ in 0..2 {
        team.run(&["scan"]).exits(2).says("is merged, and the checkout lacks it");
    }
    team.git(&["pull", "--ff-only"]);
    team.scan(&[]).exits(0);
    assert_eq!(team.root.read("main.tf"), object_valued("tag", BY_HAND));
    team.assert_nothing_written();
}

#[test]
fn ignored_code_is_refused_and_a_review_of_the_branch_does_not_lose_absorbed_drift() {
    let (team, forge) = Team::on_stand_in(Kind::Github, &["tag"]);
    team.watch_the_checkout("");
    let id = team.drift("tag", BY_HAND);
    team.root.write(".gitignore", ".terraform/\noverride.tf\n").write("override.tf", "# Mine.\n").absorb();
    team.scan(&[]).exits(2);
    team.adopt(&[&id]).exits(1).says("override.tf, which git ignores");
    team.root.remove("override.tf");
    team.adopt(&[&id]).succeeds();

    team.git(&["fetch", "origin"]);
    team.git(&["switch", "--detach", &format!("origin/{}", branch_of(&id))]);
    team.run(&["scan"]).exits(0).says("stays open");
    team.git(&["switch", "main"]);
    assert_eq!(team.scan(&[]).exits(2).finding(TAG, "out_of_band")["pull_request"]["number"], 1);

    // The same value reaches the base by another way.
    team.root.write("main.tf", &object_valued("tag", BY_HAND));
    team.commit();
    team.git(&["push"]);
    team.scan(&[]).exits(0);
    team.run(&["scan"]).exits(0).says("whose drift has gone");
    assert!(forge.pulls()[0].is_closed && team.findings().find(TAG, "out_of_band").is_none());
}

#[test]
fn the_daemon_opens_one_in_which_the_clouds_words_do_nothing() {
    let (team, gitea) = Team::on_gitea(&["port"]);
    gitea.send("POST", "issues", json!({ "title": "Unrelated" }));
    let postgres = Postgres::start();
    let database =
        format!("[database]\nurl = {:?}\ndigest_key = \"0123456789abcdef0123\"", postgres.fresh_database());
    team.watch_the_repository(&format!("schedule = \"*/2 * * * * *\"\n{AUTO}{database}"));
    let words = "@team fixes #1 ``` <img src=x> [a](http://example.com/a)\n/close\n```\n# closes #1";
    team.cloud.edit("port", words);
    let mut daemon = team.daemon();
    daemon.wait_until("the pull request", || gitea.states() == ["open"]);

    let pull = gitea.get("pulls/2");
    let html = gitea.html_of(&pull["body"]);
    assert!(
        html.contains("&lt;img src=x&gt;") && !html.contains("<img") && !html.contains("href=\"http"),
        "{html}"
    );
    let branch = pull["head"]["ref"].as_str().unwrap();
    assert!(team.code_on(branch).contains("@team fixes #1"));
    assert!(!team.git(&["log", "-1", "FETCH_HEAD"]).contains("fixes"));

    gitea.merge(2);
    daemon.wait_until("the finding to close", || team.findings().find(PORT, "out_of_band").is_none());
    daemon.stop().succeeds().never_says(&gitea.token);
    assert_eq!(
        (gitea.states(), &gitea.get("issues/1")["state"]),
        (vec!["closed".to_owned()], &json!("open"))
    );
    let timeline = gitea.get("issues/1/timeline");
    assert!(timeline.as_array().is_none_or(Vec::is_empty), "{timeline}");
    team.assert_nothing_written();
}

#[test]
fn github_its_apps_and_gitlab_open_update_and_close_them() {
    for (kind, page) in
        [(Kind::Github, "pull"), (Kind::GithubApp, "pull"), (Kind::Gitlab, "-/merge_requests")]
    {
        let (team, forge) = Team::on_stand_in(kind, &["tag"]);
        let id = team.drift("tag", BY_HAND);
        team.adopt(&[&id]).succeeds().says(&format!("{}/team/infra/{page}/1", forge.url()));
        team.drift("tag", "again\n/merge");
        assert_eq!(team.code_on(&branch_of(&id)), object_valued("tag", "again\n/merge"), "{kind:?}");
        let pull = forge.pulls().remove(0);
        assert_eq!((&*pull.title, &*pull.base), ("Adopt the change to restapi_object.tag in prod", "main"));
        assert!(
            pull.body.contains("again") && pull.body.lines().all(|line| !line.starts_with('/')),
            "{pull:?}"
        );

        team.cloud.edit("tag", DEPLOYED);
        team.scan(&[]).exits(0);
        let pulls = forge.pulls();
        assert!(pulls.len() == 1 && pulls[0].is_closed && pulls[0].comments.len() == 2, "{pulls:?}");
        assert_eq!(team.branches(), ["main"]);
    }
}

#[test]
fn a_refusal_leaves_nothing_behind_and_a_lost_answer_opens_no_second_one() {
    let (team, forge) = Team::on_stand_in(Kind::Gitlab, &["tag"]);
    let id = team.drift("tag", BY_HAND);
    let with_token = |token: &str, words: &[&str]| run(team.command(words).env("FORGE_TOKEN", token));
    with_token("expired-token", &["adopt", &id, "--pr", "--yes"]).exits(1).says("does not take the token");
    forge.contents().mishap = Some(Mishap::Forbidden);
    team.adopt(&[&id]).exits(1).says("403 Forbidden").never_says(Forge::TOKEN);
    assert_eq!((team.branches(), team.link_of(TAG)), (vec!["main".to_owned()], Value::Null));

    forge.contents().mishap = Some(Mishap::AnswerLost);
    team.adopt(&[&id]).says("the next scan finishes this");
    with_token("expired-token", &["scan", "--revert"]).exits(2).says("401 Unauthorized");
    team.scan(&["--revert"]).exits(2);
    assert_eq!((forge.pulls().len(), &team.link_of(TAG)["number"]), (1, &json!(1)));
    team.assert_nothing_written();

    forge.contents().pulls[0].is_closed = true;
    team.scan(&[]).exits(2);
    team.scan(&["--revert"]).exits(0).action(TAG, "reverted");
}

#[test]
fn a_batch_is_one_pull_request_that_shrinks_and_takes_no_secret() {
    let (team, forge) = Team::on_stand_in(Kind::Github, &["tag", "port"]);
    team.cloud.edit("tag", BY_HAND);
    let port = team.drift("port", BY_HAND);
    let tag = team.findings().id(TAG, "out_of_band");
    team.adopt(&[&tag, &port]).succeeds();
    let branch = forge.pulls().remove(0).branch;
    assert_eq!(team.code_on(&branch), object_valued("tag", BY_HAND) + &object_valued("port", BY_HAND));
    team.adopt(&[&tag]).exits(1).says("already");

    team.cloud.edit("tag", DEPLOYED);
    team.scan(&[]).exits(2);
    let shrunk = object("tag") + &object_valued("port", BY_HAND);
    assert_eq!(team.code_on(&branch), shrunk);

    team.cloud.edit("port", "postgres://shop:s3cr3t-Passw0rd@db/shop");
    for _ in 0..2 {
        team.run(&["scan"]).exits(2).says("no longer matches");
    }
    let pulls = forge.pulls();
    assert_eq!((team.code_on(&branch), pulls.len(), pulls[0].comments.len()), (shrunk, 1, 2));
    assert!(!format!("{pulls:?}").contains("s3cr3t") && !pulls[0].body.contains(TAG), "{pulls:?}");
}

#[test]
fn one_that_is_opened_while_a_revert_is_planned_stops_that_revert() {
    let (team, _forge) = Team::on_stand_in(Kind::Github, &["tag"]);
    let id = team.drift("tag", BY_HAND);
    let wrapper = Wrapper::around(Engine::Tofu);
    wrapper.pause(Moment::After, "^plan");
    let mut revert = team.spawn(&["revert", &id, "--yes", "--engine", wrapper.path().to_str().unwrap()]);
    wrapper.wait_for_pause(&mut revert);
    team.adopt(&[&id]).succeeds();
    wrapper.resume();
    revert.wait().exits(1).says("pull/1 adopts it");
    team.assert_nothing_written();
}

#[test]
fn the_token_reaches_no_engine_no_command_line_and_no_log() {
    let (team, forge) = Team::on_stand_in(Kind::Github, &["tag"]);
    let id = team.drift("tag", BY_HAND);
    let spies = tempfile::TempDir::new().unwrap();
    let (seen, folder) = (spies.path().join("seen"), spies.path().display());
    let git = run(clean_command("sh").args(["-c", "command -v git"])).succeeds().stdout;
    for (name, real, also) in
        [("git", git.trim(), ":"), ("tofu", Engine::Tofu.path().to_str().unwrap(), "env")]
    {
        let script =
            format!("#!/bin/sh\n{{ echo {name} \"$@\"; {also}; }} >>{seen:?}\nexec {real:?} \"$@\"\n");
        write_script(&spies.path().join(name), &script);
    }
    let mut command = team.command(&["adopt", &id, "--pr", "--yes"]);
    command.env("PATH", format!("{folder}:/usr/bin:/bin")).env("DRIFTD_LOG", "trace");
    command.env("DRIFTD_GITHUB_TOKEN", Forge::TOKEN).env("DRIFTD_GITHUB_URL", forge.url());
    let seen = run(&mut command).succeeds().text() + &std::fs::read_to_string(&seen).unwrap();
    assert!(seen.contains("tofu plan") && seen.contains("push --force-with-lease"), "{seen}");
    let login = STANDARD.encode(format!("x-access-token:{}", Forge::TOKEN));
    for secret in [Forge::TOKEN, &login] {
        assert!(!seen.contains(secret) && team.files_holding(secret).is_empty());
    }
}

#[test]
fn an_addition_comes_as_a_new_file_in_the_stacks_folder_and_is_not_removed_meanwhile() {
    let (Estate { root, moto }, forge) = (&Estate::written(Engine::Tofu, &[]), Forge::start(Kind::Gitlab));
    root.write("main.tf", "provider \"aws\" {}\nresource \"aws_iam_user\" \"ci\" { name = \"ci\" }\n")
        .deploy();
    let top = root.path().parent().unwrap();
    git(top, &["init", "--initial-branch=trunk"]);
    git(top, &["add", "infra/main.tf"]);
    git(top, &["commit", "--message=Change"]);
    git(top, &["remote", "add", "company", &forge.remote()]);
    git(top, &["push", "--set-upstream", "company", "trunk"]);
    let driftd = Driftd::watching(root, &forge.table()).with_env([("FORGE_TOKEN", Forge::TOKEN)]);
    driftd.scan(&[]).finds_nothing();
    let user = json!({ "UserName": "ci" });
    let key = moto.call("iam", "create_access_key", user.clone())["AccessKey"].take();
    let id = driftd.scan(&[]).exits(2).id("aws_iam_user.ci", "out_of_band");

    driftd.run(&["adopt", &id, "--pr", "--yes"]).succeeds();
    let pull = forge.pulls().remove(0);
    assert!(pull.base == "trunk" && pull.body.contains("aws_iam_access_key.ci"), "{pull:?}");
    git(top, &["fetch", "company", &pull.branch]);
    assert_eq!(git(top, &["diff", "--name-status", "trunk", "FETCH_HEAD"]), "A\tinfra/adopted.tf\n");
    assert_mentions(
        &git(top, &["show", "FETCH_HEAD:infra/adopted.tf"]),
        key["AccessKeyId"].as_str().unwrap(),
    );
    driftd.run(&["revert", &id, "--remove", "--yes"]).exits(1).says("merge_requests/1");
    assert_eq!(
        moto.call("iam", "list_access_keys", user)["AccessKeyMetadata"][0]["AccessKeyId"],
        key["AccessKeyId"]
    );
}

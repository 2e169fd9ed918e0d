//! Single sign-on: at a real Gitea in a real browser, and at a stand-in for all that can go wrong.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::chromium::{Chromium, ENTER, TAB};
use super::routes::all_routes;
use super::served::*;
use crate::lab::issuer::{CLIENT_SECRET, Issuer, Key};
use crate::lab::site::*;
use crate::lab::{Driftd, Gitea, Postgres, free_port, wait_until};

const OPERATORS: &str = "[[sso.grant]]\ngroups = \"ops\"\nrole = \"operate\"\n";

#[test]
fn people_log_in_at_gitea_and_the_log_names_them() {
    let (site, gitea, port) = (Site::drifted(&["port"]), Gitea::start(), free_port());
    // Another site than Gitea's, so that the browser holds the cookies to SameSite.
    let url = format!("http://localhost:{port}");
    let (password, outsiders) = (gitea.add_person("dana", Some("ops")), gitea.add_person("sam", None));
    let sso = gitea.sso_table(&format!("{url}/login/callback"));
    let server = format!("[server]\nlisten = \"127.0.0.1:{port}\"\nurl = {url:?}\n");
    site.configure(&[YEARLY, &server, &tokens(), &sso, OPERATORS].concat());
    let served = Served::start(&site, port);
    served.wait_for_json("/findings", |page| page["total"] == 1);
    let finding = format!("{url}/findings/{}", served.id_of(PORT));

    let log_in = |browser: &Chromium, name: &str, password: &str| {
        browser.click("#sso");
        browser.click("#user_name");
        browser.press(name);
        browser.click("#password");
        browser.press(&format!("{password}{ENTER}"));
        browser.click("#authorize-app");
    };
    let look = |browser: &Chromium, name: &str| {
        for width in [360, 1280] {
            browser.resize(width);
            assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), true);
            browser.picture(&format!("{name}-{width}"));
        }
    };
    let browser = Chromium::start();
    browser.open(&finding);
    log_in(&browser, "sam", &outsiders);
    assert_mentions(&browser.text("form.narrow [role=alert]"), "sso:sam@example.com has no access here");
    look(&browser, "login-refused");
    drop(browser);

    let browser = Chromium::start();
    browser.open(&finding);
    assert_eq!(browser.text("#sso"), "Log in with Gitea");
    look(&browser, "login");
    log_in(&browser, "dana", &password);
    assert_eq!(browser.text("h1.address"), PORT);
    assert_mentions(&browser.text(".account"), "sso:dana@example.com");
    assert_eq!(browser.evaluate("document.cookie"), "");

    // The login ends behind the form's back.
    let reason = "ticket 12 & 100% <sure> #é";
    browser.evaluate(
        "fetch('/logout', { method: 'POST', body: new URLSearchParams({ key: document.querySelector('[name=key]').value }) })
            .then(() => true)",
    );
    browser.click(".answers [name=reason]");
    browser.press(&format!("{reason}{TAB}{ENTER}"));
    assert_mentions(&browser.text("#ended"), "What you entered is kept");
    look(&browser, "login-ended");
    browser.click("#sso");
    assert_eq!(browser.value(".answers [name=reason]"), reason);
    browser.click(".answers [name=reason]");
    browser.press(&format!("{TAB}{ENTER}"));
    browser.click("#apply");
    assert_mentions(&browser.text("#done"), "Reverted");
    assert_eq!(site.cloud.value("port"), DEPLOYED);
    let entry = &served.get("/activity?topic=reverts")["activity"][0];
    assert_eq!(entry["actor"], "sso:dana@example.com", "{entry}");
}

#[test]
fn only_the_providers_word_about_this_very_login_lets_somebody_in() {
    let (driftd, issuer) = (Driftd::new(), Issuer::start());
    issuer.behaviour().is_down = true;
    let served = Served::bare(&driftd, &(tokens() + &issuer.table() + OPERATORS));
    served
        .send("GET", "/login/sso?next=/activity", &[], "")
        .is(503)
        .says("502 Bad Gateway")
        .says("value=\"/activity\"");
    served.send("GET", "/readyz", &[], "").is(200);
    served.send("GET", "/", &[("cookie", &served.log_in(VIEWER))], "").is(200);
    driftd.run(&["check"]).exits(1).says("discovery document");
    issuer.behaviour().is_down = false;
    wait_until("the provider", || served.send("GET", "/login/sso", &[], "").status == 303);

    let come_back = |claims: Value| {
        issuer.behaviour().claims = claims;
        served.come_back(&served.set_out("/activity"))
    };
    let refused =
        |reply: Reply, words: &str| assert!(!reply.is(403).says(words).headers.contains_key("set-cookie"));
    for (claims, words) in [
        (json!({ "iss": "https://id.example.com" }), "another issuer"),
        (json!({ "aud": "another" }), "another client"),
        (json!({ "azp": "another" }), "another client"),
        (json!({ "nonce": "another" }), "its nonce"),
        (json!({ "exp": 1_700_000_000 }), "has expired"),
        (json!({ "groups": ["sales"] }), "its groups are sales"),
        (json!({ "groups": null, "_claim_names": { "groups": "src1" } }), "too many"),
    ] {
        refused(come_back(claims), words);
    }
    issuer.behaviour().userinfo = json!({ "sub": "2", "groups": "ops" });
    refused(come_back(json!({ "groups": null })), "somebody else");
    issuer.behaviour().userinfo["sub"] = json!("1");
    assert_eq!(come_back(json!({ "groups": null })).is(303).header("location"), "/activity");

    // A new key is fetched at once, but unknown ones do not have the provider asked again and again.
    let (reads, rotated) = (issuer.behaviour().key_reads, Key::named("second"));
    issuer.behaviour().published_key = rotated.clone();
    issuer.behaviour().signing_key = rotated.clone();
    come_back(json!({})).is(303);
    let strangers = ["second", "third", "fourth", "fifth", "sixth"];
    for id in strangers {
        issuer.behaviour().signing_key = Key::named(id);
        refused(come_back(json!({})), "keys has signed it");
    }
    assert!(issuer.behaviour().key_reads - reads < strangers.len());
    issuer.behaviour().signing_key = rotated;

    // A trip is one browser's, and its code is good once.
    let (own, others) = (served.set_out("//example.com"), served.set_out("/"));
    for cookie in ["", &others.cookie] {
        served
            .come_back(&Trip { cookie: cookie.into(), ..own.clone() })
            .is(400)
            .says("not begun in this browser");
    }
    let (_, others_state) = others.callback.split_once("&state").unwrap();
    let declined =
        format!("/login/callback?error=access_denied&error_description=%3Cb%3E&state{others_state}");
    let declined = served.come_back(&Trip { callback: declined, ..others.clone() }).says("access_denied");
    assert!(!declined.text.contains("<b>)"));
    assert_eq!(served.come_back(&own).is(303).header("location"), "/");
    served.come_back(&own).is(503).says("invalid_grant");

    served.daemon.stop().succeeds().says("refused a login").never_says(CLIENT_SECRET).never_says("eyJ");
}

#[test]
fn a_server_with_no_token_is_closed_and_its_replicas_share_logins_and_follow_reloads() {
    let (issuer, postgres, ports) = (Issuer::start(), Postgres::start(), [free_port(), free_port()]);
    let database =
        format!("[database]\nurl = {:?}\ndigest_key = \"0123456789abcdef\"\n", postgres.fresh_database());
    let configure = |driftd: &Driftd, port: u16, sso: &str| {
        let server = server(ports[0]).replacen(&ports[0].to_string(), &port.to_string(), 1);
        driftd.configure(&format!("{database}{server}{sso}"));
    };
    let homes = [Driftd::new(), Driftd::new()];
    let [one, mut other] = [0, 1].map(|place| {
        configure(&homes[place], ports[place], &(issuer.table() + OPERATORS));
        Served::start(&homes[place], ports[place])
    });
    let account = |served: &Served, cookie: &str| served.send("GET", "/activity", &[("cookie", cookie)], "");

    // The longest reason, in letters that take the most room.
    let reason = "%E2%82%AC".repeat(2000);
    let page = one
        .send("POST", "/findings/3fa/hold", &[], &format!("key=old&reason={reason}"))
        .is(401)
        .says("has ended");
    assert!(!page.text.contains("name=\"token\""));
    let next = page.text.split("/login/sso?next=").nth(1).unwrap().split('"').next().unwrap();
    let arrival = other.come_back(&one.set_out(next));
    assert_eq!(arrival.header("location"), format!("/findings/3fa?reason={reason}"));
    let dana = arrival.cookie();
    account(&one, &dana).is(200).says("sso:dana@example.com");

    let document = one.send("GET", "/api/v1/openapi.json", &[("cookie", &dana)], "").is(200).json();
    for (method, template) in all_routes(&document).into_iter().chain([("GET".into(), "/state/prod".into())])
    {
        let path = template.replace("{id}", "3fa").replace("{name}", "prod");
        assert_eq!(one.send(&method, &path, &[], "").status, 401, "{method} {path}");
    }

    // Her address is given to somebody else.
    issuer.behaviour().claims = json!({ "sub": "2", "groups": ["ops", "staff"] });
    let successor = one.come_back(&other.set_out("/")).cookie();
    account(&other, &successor).is(200).says("sso:dana@example.com#");

    let reload = |served: &mut Served, sso: String| {
        configure(&homes[1], ports[1], &sso);
        served.daemon.process().signal(Signal::SIGHUP);
    };
    let demoted = OPERATORS.replace("ops", "staff").replace("operate", "view");
    reload(&mut other, issuer.table() + &demoted);
    wait_until("the reload", || account(&other, &dana).status == 401);
    let form = format!("key={}&for=4h&reason=x", other.form_key(&successor));
    other
        .send("POST", "/findings/3fa/hold", &[("cookie", &successor)], &form)
        .is(403)
        .says("has the role view");

    reload(
        &mut other,
        issuer.table().replace(&format!("{CLIENT_SECRET:?}"), "{ env = \"NOT_SET\" }") + OPERATORS,
    );
    wait_until("the refusal", || other.daemon.process().stderr().contains("`client_secret`"));
    account(&other, "").is(401);
    account(&other, &dana).is(401);

    reload(&mut other, issuer.table().replace("\"driftd\"", "\"another\"") + &demoted);
    wait_until("the end of the login", || account(&other, &successor).status == 401);
}

//! Logins, the checks on where a request comes from, and the limits.

use super::served::*;
use crate::lab::{Driftd, clean_command, free_port, run, tool};

#[test]
fn with_no_token_the_server_is_read_only_and_answers_only_to_its_own_names() {
    let driftd = Driftd::new();
    let served = Served::bare(&driftd, "allowed_hosts = [\"drift.example.com\"]");
    served.send("GET", "/", &[], "").is(200).says("Nothing is watched yet");
    served.send("GET", "/findings", &[], "").is(200).says("No open findings");
    served.send("POST", "/api/v1/stacks/prod/scan", &[], "").is(403).says("read-only");
    served.send("POST", "/findings/3f/answer", &[], "answer=revert").is(403).says("read-only");
    served.send("GET", "/api/v1/findings", &[("host", "Drift.example.com:443")], "").is(200);
    for path in ["/", "/api/v1/findings"] {
        served.send("GET", path, &[("host", "other.example.com")], "").is(421).says("allowed_hosts");
    }
}

#[test]
fn a_form_counts_only_from_this_site_and_this_login() {
    let driftd = Driftd::new();
    let served = Served::bare(&driftd, &tokens());
    let (cookie, other) = (served.log_in(OPERATOR), served.log_in(OPERATOR));
    let (key, others_key) = (served.form_key(&cookie), served.form_key(&other));
    let log_out = |key: &str, header: (&str, &str)| {
        served.send("POST", "/logout", &[("cookie", &cookie), header], &format!("key={key}"))
    };
    let own = ("origin", served.url.as_str());
    log_out("", own).is(403);
    log_out(&others_key, own).is(403);
    for foreign in [("origin", "https://example.com"), ("origin", "null"), ("sec-fetch-site", "same-site")] {
        log_out(&key, foreign).is(403);
        served.send("POST", "/login", &[foreign], &format!("token={OPERATOR}")).is(403);
    }
    log_out(&key, own).is(303);
    served.send("GET", "/", &[("cookie", &cookie)], "").is(401);
    let page = served.send("GET", "/", &[("cookie", &other)], "").is(200);
    let policy = page.header("content-security-policy");
    assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");
}

#[test]
fn a_login_outlasts_a_restart_and_ends_with_its_token() {
    let driftd = Driftd::new();
    let served = Served::bare(&driftd, &tokens());
    let (viewer, operator, port) = (served.log_in(VIEWER), served.log_in(OPERATOR), served.port());
    served.daemon.stop().succeeds();
    for secret in [viewer.trim_start_matches("driftd="), VIEWER] {
        assert_eq!(driftd.files_holding(secret), [] as [std::path::PathBuf; 0]);
    }

    let secure = server(port).replace("http://", "https://");
    driftd.configure(&(server(port) + &tokens().replace(OPERATOR, "a-secret-that-was-rotated")));
    let served = Served::start(&driftd, port);
    served.send("GET", "/", &[("cookie", &viewer)], "").is(200);
    served.send("GET", "/", &[("cookie", &operator)], "").is(401);
    served.daemon.stop().succeeds();

    driftd.configure(&(secure + &tokens()));
    let login = Served::start(&driftd, port).send(
        "POST",
        "/login",
        &[],
        &format!("token={VIEWER}&next=//example.com"),
    );
    assert_eq!(login.header("location"), "/");
    for part in ["__Host-driftd=", "; HttpOnly", "; SameSite=Lax", "; Secure"] {
        assert!(login.header("set-cookie").contains(part), "{part}");
    }
}

#[test]
fn a_reload_revokes_a_token_or_raises_a_notice() {
    let driftd = Driftd::new();
    let mut served = Served::bare(&driftd, &tokens());
    let cookie = served.log_in(VIEWER);
    let reload = |served: &mut Served, secret: &str| {
        driftd.configure(&(server(served.port()) + &tokens().replace(&format!("{VIEWER:?}"), secret)));
        served.daemon.process().signal(nix::sys::signal::Signal::SIGHUP);
    };
    reload(&mut served, "{ env = \"NOT_SET\" }");
    served.wait_for_json("/status", |status| status["notices"][0].is_object());
    served.send("GET", "/", &[("cookie", &cookie)], "").is(200).says("could not be reloaded");

    reload(&mut served, "\"a-secret-that-was-rotated\"");
    served.wait_for_json("/status", |status| status["notices"][0].is_null());
    crate::lab::wait_until("the revocation", || served.with_token(VIEWER, "GET", "/", "").status == 401);
    served.send("GET", "/", &[("cookie", &cookie)], "").is(401);
}

#[test]
fn ten_wrong_tokens_shut_an_address_out_but_end_no_login() {
    let driftd = Driftd::new();
    let served = Served::bare(&driftd, &tokens());
    let cookie = served.log_in(VIEWER);
    for number in 0..10 {
        served.send("POST", "/login", &[], &format!("token=wrong-{number}")).is(401);
    }
    assert_eq!(
        served.send("POST", "/login", &[], &format!("token={VIEWER}")).is(429).header("retry-after"),
        "60"
    );
    served.api("GET", "/findings", "").is(429);
    served.send("GET", "/", &[("cookie", &cookie)], "").is(200);
}

#[test]
fn bad_requests_get_json_that_names_the_cause() {
    let driftd = Driftd::new();
    let served = Served::bare(&driftd, &tokens());
    let long = format!("{{\"reason\": \"{}\"}}", "x".repeat(66_000));
    for (method, path, body, status, words) in [
        ("GET", "/nowhere", "", 404, "nothing at this address"),
        ("PUT", "/findings", "", 405, "method"),
        ("GET", "/findings?severity=urgent", "", 400, "`high`"),
        ("GET", "/findings?sevrity=high", "", 400, "sevrity"),
        ("GET", "/findings?limit=1001", "", 400, "1 to 1000"),
        ("GET", "/findings?after=x", "", 400, "`after`"),
        ("GET", "/findings?q=%00", "", 400, "`q`"),
        ("GET", "/findings?stack=typo", "", 404, "typo"),
        ("GET", "/findings/%ff", "", 400, "not text"),
        ("GET", "/findings/zzz", "", 404, "zzz"),
        ("POST", "/findings/zzz/revert", "{", 400, "JSON"),
        ("POST", "/findings/zzz/revert", long.as_str(), 413, "64 KiB"),
        ("POST", "/findings/zzz/revert", r#"{"reason": "a\u001bb"}"#, 400, "one line"),
        ("POST", "/proposals/zzz/apply", "", 404, "no such plan"),
        ("POST", "/holds", r#"{"address": "a.b", "for": "soon", "reason": "x"}"#, 400, "4h"),
    ] {
        let error = served.api(method, path, body).is(status).json();
        assert!(error["error"]["message"].as_str().unwrap().contains(words), "{path}: {error}");
    }
    // An engine would take 404 for an empty state.
    let basic = "Basic Y2k6c2VjcmV0LW9mLXRoZS1waXBlbGluZQ==";
    served.send("GET", "/states/prod", &[("authorization", basic)], "").is(400);
}

#[test]
fn over_tls_the_cli_trusts_only_a_certificate_that_it_was_given() {
    let (driftd, port) = (Driftd::new(), free_port());
    let certify = |name: &str, is_authority: &str| {
        let flags = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=driftd \
                     -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -addext";
        run(clean_command(tool("openssl")).current_dir(driftd.home()).args(flags.split_whitespace()).args([
            &format!("basicConstraints=critical,CA:{is_authority}"),
            "-out",
            name,
        ]))
        .succeeds();
        std::fs::copy(driftd.home().join(name), driftd.home().join("cert.pem")).unwrap();
    };
    certify("first.pem", "FALSE");
    driftd.configure(&format!(
        "{}tls_cert_file = \"cert.pem\"\ntls_key_file = \"key.pem\"\n{}",
        server(port),
        tokens()
    ));
    let _served = Served::start(&driftd, port);
    let findings = |trusted: &str| {
        let trusted = driftd.home().join(trusted).display().to_string();
        let client = Driftd::new().with_env([("DRIFTD_TOKEN", VIEWER), ("SSL_CERT_FILE", &trusted)]);
        client.run(&["findings", "--server", &format!("https://127.0.0.1:{port}")])
    };
    findings("first.pem").succeeds().says("No open findings");
    certify("renewed.pem", "FALSE");
    findings("renewed.pem").succeeds();
    findings("first.pem").exits(1).says("certificate");
    certify("authority.pem", "TRUE");
    findings("authority.pem").exits(1).says("CA:FALSE");
}

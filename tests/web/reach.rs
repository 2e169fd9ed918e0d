//! Every route, as a token and as a person who are limited to one stack of three.

use serde_json::{Value, json};

use super::routes::all_routes;
use super::served::*;
use crate::lab::issuer::Issuer;
use crate::lab::site::*;
use crate::lab::{Engine, Root, Slack, free_port};

/// It is in every name and every text of the other stacks.
const HIDDEN: &str = "zebra";
const HELD: &str = "restapi_object.port_zebra";
const LIMITED: &str = "secret-of-the-limited-operator";
const LIMITED_PIPELINE: &str = "secret-of-the-limited-pipeline";
const LIMITS: &str = r#"
[[token]]
name = "team"
secret = "secret-of-the-limited-operator"
role = "operate"
stacks = ["pro*"]

[[token]]
name = "team-ci"
secret = "secret-of-the-limited-pipeline"
role = "deploy"
labels = { team = "a" }

[[hosted_state]]
name = "zebra"

[[sso.grant]]
groups = "ops"
role = "operate"
labels = { team = "a" }

[[sso.grant]]
groups = "staff"
role = "view"
"#;

/// What a request is aimed at.
struct Target {
    stack: String,
    finding: String,
    proposal: String,
}

struct Client<'a> {
    served: &'a Served,
    header: (&'static str, String),
    form_key: String,
}

#[test]
fn to_a_limited_caller_no_other_stack_exists() {
    let (site, issuer, slack, port) =
        (Site::drifted(&["port"]), Issuer::start(), Slack::start(), free_port());
    let other = Root::new(Engine::Tofu);
    let code = object("port_zebra") + &object("port_zebra_too");
    other.write("provider.tf", &site.cloud.provider()).write("main.tf", &code).deploy();
    for name in ["port_zebra", "port_zebra_too"] {
        site.cloud.edit(name, "a zebra's edit");
    }
    site.cloud.forget_requests();
    let stack = |name: &str, path: &str| {
        format!("[[stack]]\nname = {name:?}\npath = {path:?}\nlabels = {{ team = \"zebras\" }}\n{YEARLY}")
    };
    let tables = [
        format!("{YEARLY}labels = {{ team = \"a\" }}\n"),
        stack(HIDDEN, other.dir()),
        stack("zebra-failing", "no/zebra/here"),
        slack_channel(&slack).replace("oncall", "zebra-alerts"),
        server(port) + &tokens() + &issuer.table() + LIMITS,
    ];
    site.configure(&tables.concat());
    let served = Served::start(&site, port);
    served.wait_for_json("/stacks", |page| {
        let is_scanned = |stack: &Value| !stack["status"].is_null() && stack["scanning_by"].is_null();
        page["total"] == 3 && page["stacks"].as_array().unwrap().iter().all(is_scanned)
    });
    let hold = json!({ "stack": HIDDEN, "address": HELD, "for": "4h", "reason": "for the zebra" });
    served.api("POST", "/holds", &hold.to_string()).is(200);
    let finding = served.id_of("port_zebra_too");
    let planned = served.api("POST", &format!("/findings/{finding}/reject"), "").is(200).json();
    let hidden = Target { stack: HIDDEN.into(), proposal: planned["id"].as_str().unwrap().into(), finding };
    let made_up = Target {
        stack: "okapi".into(),
        finding: hidden.finding.chars().rev().collect(),
        proposal: hidden.proposal.chars().rev().collect(),
    };
    let own =
        Target { stack: "prod".into(), finding: served.id_of("prod"), proposal: made_up.proposal.clone() };
    let (routes, plan) = (all_routes(&served.get("/openapi.json")), other.plan(&[]));
    let standing = || ["/activity", "/holds", "/findings", "/stacks/zebra"].map(|path| served.get(path));
    let before = standing();

    let person = |groups: Value| {
        issuer.behaviour().claims = json!({ "groups": groups });
        let cookie = served.come_back(&served.set_out("/")).cookie();
        Client { served: &served, form_key: served.form_key(&cookie), header: ("cookie", cookie) }
    };
    let token = |secret: &str| Client {
        served: &served,
        header: ("authorization", format!("Bearer {secret}")),
        form_key: String::new(),
    };
    let mut leaks = Vec::new();
    for client in [token(LIMITED), token(LIMITED_PIPELINE), person(json!(["ops"]))] {
        for (method, template) in routes.iter().filter(|(_, path)| path != "/logout") {
            let ask = |target| requests(method, template, target, &own, &plan).into_iter();
            let reads = ask(&own).filter(|_| method == "GET").map(|request| (request.clone(), request));
            for (request, decoy) in ask(&hidden).zip(ask(&made_up)).chain(reads) {
                let (reply, to_decoy) = (client.send(method, &request), client.send(method, &decoy));
                // A reply may repeat what it was asked, but no more often than for what does not exist.
                let traces = |reply: &Reply, Target { stack, finding, proposal }: &Target| {
                    let text = reply.text.to_lowercase();
                    [stack, finding, proposal].map(|word| text.matches(word.as_str()).count())
                };
                let is_alike = reply.status == to_decoy.status
                    && traces(&reply, &hidden) == traces(&to_decoy, &made_up)
                    && traces(&to_decoy, &hidden) == [0; 3];
                if !is_alike || reply.status >= 500 {
                    leaks.push(format!("{} {method} {}: {}", client.header.0, request.0, reply.status));
                }
            }
        }
        let get = |path: &str| client.send("GET", &(path.into(), String::new())).is(200);
        assert_eq!(get("/api/v1/findings").json()["total"], 1);
        assert_eq!(get("/api/v1/findings?limit=1&q=zebra").json()["total"], 0);
        assert_eq!(get("/api/v1/stacks").json()["total"], 1);
        assert_eq!(get("/api/v1/status").json()["stacks"][0]["name"], "prod");
        let today = get("/api/v1/trend").json()["days"].as_array().unwrap().last().unwrap().clone();
        assert_eq!([&today["opened"], &today["open"]], [1, 1]);
        get("/").says("1 resource in 1 stack");
        get("/metrics").says("driftd_open_drift{stack=\"prod\",severity=\"high\"} 1");
        get(&format!("/findings/{}", own.finding)).says(PORT);
    }
    assert!(leaks.is_empty(), "{leaks:#?}");
    served.with_token(LIMITED_PIPELINE, "GET", "/state/zebra", "").is(403);
    served.with_token(PIPELINE, "GET", "/state/zebra", "").is(204);

    // Viewing all and operating on one does not add up to operating on all.
    let both = person(json!(["ops", "staff"]));
    let page = |path: String| both.send("GET", &(path, String::new())).is(200).text;
    let offers_forms = |Target { stack, finding, .. }: &Target| {
        [format!("/findings/{finding}"), format!("/stacks/{stack}")]
            .map(|path| page(path.clone()).contains(&format!("action=\"{path}/")))
    };
    assert_eq!([offers_forms(&own), offers_forms(&hidden)], [[true; 2], [false; 2]]);
    for (method, template) in routes.iter().filter(|(method, path)| method != "GET" && path != "/logout") {
        for request in requests(method, template, &hidden, &own, &plan) {
            let reply = both.send(method, &request);
            assert!((400..500).contains(&reply.status), "{method} {request:?}: {}", reply.status);
        }
    }
    assert_eq!(standing(), before);
    assert_eq!(served.get(&format!("/proposals/{}", hidden.proposal))["status"], "ready");
    assert_eq!(site.cloud.writes(), [""; 0]);

    // Its own stack needs no name, and it can act there.
    let hold = json!({ "address": PORT, "for": "4h", "reason": "ours" }).to_string();
    let held = served.with_token(LIMITED, "POST", "/api/v1/holds", &hold).is(200).json();
    assert_eq!([&held["hold"]["stack"], &held["hold"]["actor"]], ["prod", "team"]);
    served.with_token(LIMITED_PIPELINE, "POST", "/api/v1/stacks/prod/scan", "").is(202);
    served
        .with_token(LIMITED_PIPELINE, "POST", "/api/v1/gate", &site.root.plan(&[]).to_string())
        .is(200)
        .says(PORT);
}

/// Paths and bodies that name the target in each way that some route takes: in the path, the query or the body, by
/// the start of its ID, and beside a finding of one's own.
fn requests(
    method: &str,
    template: &str,
    target: &Target,
    own: &Target,
    plan: &Value,
) -> Vec<(String, String)> {
    let Target { stack, finding, proposal } = target;
    let at = |id: &str| template.replace("{id}", id).replace("{name}", stack);
    let path = at(if template.contains("/proposals/") { proposal } else { finding });
    let (by_prefix, of_stack) = (at(&finding[..finding.len() - 1]), format!("{path}?stack={stack}"));
    if method == "GET" {
        let searches = [stack, finding].map(|text| format!("{path}?q={text}"));
        let selection = format!("{path}?id={finding}");
        let paths = [path, by_prefix, of_stack, selection].into_iter().chain(searches);
        return paths.map(|path| (path, String::new())).collect();
    }
    let address = format!("restapi_object.port_{stack}");
    if template.starts_with("/api/") {
        let hold = json!({ "stack": stack, "address": address, "for": "4h", "reason": "x" });
        let mut requests = vec![
            (format!("{of_stack}&address={address}"), String::new()),
            (of_stack, plan.to_string()),
            (path.clone(), hold.to_string()),
            (path, String::new()),
            (by_prefix, String::new()),
        ];
        requests.push((at(&own.finding), json!({ "also": [finding] }).to_string()));
        return requests;
    }
    let form = |answer: &str| format!("answer={answer}&for=4h&reason=x&address={address}&id={finding}");
    let mut requests =
        Vec::from_iter(["revert", "accept", "reject", "adopt"].map(|answer| (path.clone(), form(answer))));
    requests.extend([(by_prefix, form("reject")), (path, format!("{}&id={}", form("reject"), own.finding))]);
    requests
}

impl Client<'_> {
    fn send(&self, method: &str, (path, body): &(String, String)) -> Reply {
        let is_form = method != "GET" && !path.starts_with("/api/");
        let body = if is_form { format!("key={}&{body}", self.form_key) } else { body.clone() };
        self.served.send(method, path, &[(self.header.0, &self.header.1)], &body)
    }
}

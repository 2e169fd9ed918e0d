//! Every route, as each kind of caller. The lists come from the product, so a new route is walked too.

use serde_json::{Value, json};

use super::served::*;
use crate::lab::site::*;
use crate::lab::{clean_command, project_path, run, tool_from};

/// Holds each answer against the schema that the document gives for it.
const VALIDATE: &str = "
import json, sys, jsonschema
document, answers = json.load(open(sys.argv[1]))
for schema in document['components']['schemas'].values():
    jsonschema.Draft202012Validator.check_schema(schema)
for schema, answer in answers:
    jsonschema.Draft202012Validator({**schema, 'components': document['components']}).validate(answer)
";

fn api_routes(document: &Value) -> Vec<(String, String)> {
    let paths = document["paths"].as_object().unwrap().iter();
    paths
        .flat_map(|(path, item)| {
            item.as_object().unwrap().keys().map(|method| (method.to_uppercase(), path.clone()))
        })
        .collect()
}

fn page_routes() -> Vec<(String, String)> {
    let source = std::fs::read_to_string(project_path("src/server/pages/mod.rs")).unwrap();
    let route = regex::Regex::new(r#"\.route\("([^"]+)", (get|post)\("#).unwrap();
    let mut routes: Vec<_> =
        route.captures_iter(&source).map(|found| (found[2].to_uppercase(), found[1].to_owned())).collect();
    assert_eq!(routes.len(), source.matches(".route(").count());
    // The steps of logging in are the only routes that are kept elsewhere.
    assert_eq!((source.matches(".merge(").count(), source.contains(".merge(login::")), (1, true));
    routes.push(("GET".into(), "/login".into()));
    routes
}

/// Methods and paths, with `{id}` and `{name}` in them.
pub fn all_routes(document: &Value) -> Vec<(String, String)> {
    let others = ["/api/v1/openapi.json", "/metrics"].map(|path| ("GET".to_owned(), path.to_owned()));
    [api_routes(document), page_routes(), others.to_vec()].concat()
}

#[test]
fn every_route_wants_a_token_and_a_viewer_can_only_look() {
    let site = Site::drifted(&["port"]);
    let served = Served::site(&site, "");
    let (id, document, cookie) = (served.id_of(PORT), served.get("/openapi.json"), served.log_in(VIEWER));
    let form = format!("key={}&answer=revert&for=4h&reason=x&address={PORT}", served.form_key(&cookie));
    let routes = all_routes(&document);
    assert!(routes.len() > 30);

    let mut answers = Vec::new();
    for (method, template) in routes.iter().filter(|(_, path)| path != "/logout") {
        println!("{method} {template}");
        let (path, is_api) =
            (template.replace("{id}", &id).replace("{name}", "prod"), template.starts_with("/api/"));
        let body = if is_api || method == "GET" { "" } else { &form };
        let unknown = served.send(method, &path, &[], body).is(401);
        assert!(!unknown.text.contains(PORT));
        served.with_token("wrong", method, &path, body).is(401);
        served.send(method, &path, &[("cookie", "driftd=made-up")], body).is(401);

        let is_reading = method == "GET" && !path.contains("/proposals/");
        let allowed = if path == "/login" { 303 } else { 200 };
        let viewed =
            served.with_token(VIEWER, method, &path, body).is(if is_reading { allowed } else { 403 });
        let refusal = if is_api && method != "GET" { 401 } else { 403 };
        served.send(method, &path, &[("cookie", &cookie)], body).is(if is_reading {
            allowed
        } else {
            refusal
        });
        if !is_reading && !["/scan", "/gate", "/events"].iter().any(|end| path.ends_with(end)) {
            served.with_token(PIPELINE, method, &path, body).is(403);
        }
        if let Some(responses) = document["paths"][template][method.to_lowercase()].get("responses") {
            let schema = |status: &str| responses[status]["content"]["application/json"]["schema"].clone();
            answers.push(json!([schema("default"), unknown.json()]));
            answers.push(json!([schema(if is_reading { "200" } else { "default" }), viewed.json()]));
        }
    }
    for path in ["/logout", "/nowhere", "/api/v1/nowhere"] {
        served.send("POST", path, &[], "").is(401);
    }
    served.send("GET", "/healthz", &[], "").is(200);
    served.send("GET", "/readyz", &[], "").is(200);
    site.assert_nothing_written();
    assert_eq!(served.get("/holds")["holds"], json!([]));

    let file = site.write("answers.json", &json!([document, answers]).to_string());
    run(clean_command(tool_from("validators", "python")).args(["-c", VALIDATE]).arg(file)).succeeds();
}

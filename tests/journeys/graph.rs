//! How a stack is split into subgraphs, and what `driftd graph` shows of it.

use std::collections::BTreeSet;

use crate::lab::site::*;
use crate::lab::{Driftd, Engine, Report};

/// Three services of two objects each on one network, and a module.
fn estate() -> Vec<String> {
    let mut code = vec![object("network"), "module \"billing\" { source = \"./billing\" }\n".to_owned()];
    for service in ["web", "api", "jobs"] {
        code.extend([object_after(service, "network"), object_after(&format!("{service}_alarm"), service)]);
    }
    code
}

fn deployed() -> Site {
    let site = Site::written(Engine::Tofu, &estate());
    site.root.write("billing/main.tf", "resource \"terraform_data\" \"ledger\" {}\n").deploy();
    site
}

fn subgraph_names(report: &Report) -> BTreeSet<String> {
    let parts = report.stack()["subgraphs"].as_array().unwrap();
    parts.iter().map(|part| part["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn each_resource_is_in_one_subgraph_and_names_survive_an_addition() {
    let site = deployed();
    let before = site.scan(&[]).finds_nothing();
    let sizes = before.stack()["subgraphs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|part| part["resources"].as_u64().unwrap());
    assert_eq!(sizes.sum::<u64>(), 8);
    assert!(subgraph_names(&before).iter().any(|name| name.contains("billing")), "{}", before.output);

    site.merge(&[estate(), vec![object_after("a_dashboard", "web")]].concat());
    site.root.apply();
    let after = site.scan(&[]).finds_nothing();
    assert!(
        subgraph_names(&after).is_superset(&subgraph_names(&before)),
        "{}{}",
        before.output,
        after.output
    );
}

#[test]
fn a_hub_does_not_glue_its_dependents_into_one_subgraph() {
    let services: Vec<_> = (0..12).map(|number| format!("service_{number}")).collect();
    let mut code = vec![object("network")];
    for service in &services {
        code.extend([object_after(service, "network"), object_after(&format!("{service}_alarm"), service)]);
    }
    let report = Site::deployed(&code).scan(&[]).finds_nothing();
    assert!(subgraph_names(&report).len() > 1, "{}", report.output);
}

#[test]
fn the_listing_and_the_drawings_name_every_subgraph() {
    let site = deployed();
    site.configure(&subgraph("edge", "restapi_object.web*"));
    let names = subgraph_names(&site.scan(&[]).finds_nothing());
    assert!(names.contains("edge"));

    let show = |arguments: &[&str]| site.run(&[&["graph"], arguments].concat()).succeeds();
    let (dot, mermaid) = (show(&["--draw", "dot"]).stdout, show(&["--draw", "mermaid"]).stdout);
    assert!(dot.starts_with("digraph") && dot.contains("->"), "{dot}");
    assert!(mermaid.starts_with("flowchart") && mermaid.contains("-->"), "{mermaid}");
    for shown in [show(&[]).stdout, show(&["--format", "json"]).json().to_string(), dot, mermaid] {
        names.iter().for_each(|name| assert_mentions(&shown, name));
    }
}

#[test]
fn the_blast_radius_is_all_that_depends_on_a_resource_and_needs_no_api_call() {
    let site = deployed();
    site.cloud.forget_requests();
    let driftd = Driftd::beside(&site.root);
    let affected = |address: &str| driftd.run(&["graph", site.root.dir(), "--affected", address]);

    affected("restapi_object.network").succeeds().says("restapi_object.jobs_alarm").never_says("ledger");
    affected("restapi_object.web")
        .succeeds()
        .says("restapi_object.web_alarm")
        .never_says("restapi_object.api");
    affected("restapi_object.nowhere").exits(1).says("restapi_object.nowhere");
    assert_eq!(site.cloud.requests(), []);
}

//! Ways in which an engine's output misleads, one cause to a test. Where the engine's own
//! behaviour is the point, the test asserts that first.

use crate::lab::site::*;
use crate::lab::{Engine, Output};

fn probe(site: &Site, arguments: &[&str]) -> Output {
    site.root.run(&[&["plan", "-refresh-only", "-detailed-exitcode"], arguments].concat())
}

/// One file for each key, all looked up by key in a local.
fn files_indexed_in_a_local(keys: &str) -> String {
    format!(
        r#"
locals {{
  keys = toset({keys})
  ids  = [for key in local.keys : local_file.each[key].id]
}}
resource "local_file" "each" {{
  for_each = local.keys
  filename = "${{path.module}}/${{each.key}}.txt"
  content  = each.key
}}
output "ids" {{ value = local.ids }}
"#
    )
}

#[test]
fn an_output_changed_in_code_is_not_drift() {
    for engine in Engine::BOTH {
        let site = Site::deployed_by(engine, &[object("port"), "output \"v\" { value = 1 }\n".into()]);
        site.root.replace("main.tf", "value = 1", "value = 2");
        probe(&site, &[]).exits(2);
        assert_eq!(drifted(&site.scan(&[]).exits(0)), [""; 0]);
    }
}

#[test]
fn a_moved_block_is_a_code_change_and_an_open_finding_follows_it() {
    for engine in Engine::BOTH {
        let site = Site::deployed_by(engine, &[object("port"), object("old")]);
        site.cloud.edit("port", BY_HAND);
        let id = site.found(PORT);

        site.merge(&[renamed("port", "port_new"), renamed("old", "new")]);
        let moved_port = "restapi_object.port_new";
        let report = site.scan(&[]).exits(2).lists(&[
            ("restapi_object.new", "code_change"),
            (moved_port, "code_change"),
            (moved_port, "out_of_band"),
        ]);
        assert_eq!(report.id(moved_port, "out_of_band"), id);

        site.root.absorb();
        let report = site.scan(&[]).exits(2).lists(&[(moved_port, "out_of_band")]);
        assert_eq!(report.id(moved_port, "out_of_band"), id);
    }
}

#[test]
fn a_subgraph_is_still_scanned_while_a_move_is_pending_elsewhere() {
    for engine in Engine::BOTH {
        let site = Site::deployed_by(engine, &[object("port"), object("old")]);
        site.configure(&subgraph("edge", PORT));
        site.merge(&[object("port"), renamed("old", "new")]);
        site.cloud.edit("port", BY_HAND);
        probe(&site, &["-target", PORT]).exits(1);
        site.scan(&["--subgraph", "edge"]).exits(2).finding(PORT, "out_of_band");
    }
}

#[test]
fn a_subgraph_that_matches_nothing_is_never_clean() {
    let site = Site::drifted(&["port"]);
    site.configure(&subgraph("ghost", "restapi_object.prot"));
    probe(&site, &["-target", "restapi_object.prot"]).exits(0);
    site.run(&["scan", "--subgraph", "ghost"]).exits(1).says("ghost");
    site.run(&["scan", "--subgraph", "undeclared"]).exits(1).says("undeclared");
}

#[test]
fn a_new_key_that_breaks_the_probe_is_a_code_change() {
    for engine in Engine::BOTH {
        let site = Site::deployed_by(engine, &[files_indexed_in_a_local(r#"["a"]"#)]);
        site.merge(&[files_indexed_in_a_local(r#"["a", "b"]"#)]);
        probe(&site, &[]).exits(1);
        site.scan(&[]).exits(0).lists(&[(r#"local_file.each["b"]"#, "code_change")]);
    }
}

#[test]
fn a_deletion_that_breaks_the_probe_is_a_deletion() {
    for engine in Engine::BOTH {
        let site = Site::deployed_by(engine, &[files_indexed_in_a_local(r#"["a", "b"]"#)]);
        site.root.remove("b.txt");
        probe(&site, &[]).exits(1);
        let report = site.scan(&[]).exits(2).lists(&[(r#"local_file.each["b"]"#, "deleted")]);
        assert_eq!(report.findings()[0]["severity"], "high");
    }
}

#[test]
fn drift_on_a_dependency_is_one_finding_in_its_own_subgraph() {
    let site = Site::deployed(&[object("port"), object_after("web", "port"), object_after("api", "port")]);
    let parts = [("edge", PORT), ("web", "restapi_object.web"), ("api", "restapi_object.api")];
    site.configure(&parts.map(|(name, pattern)| subgraph(name, pattern)).concat());
    site.cloud.edit("port", BY_HAND);
    for name in ["web", "api", "edge"] {
        let report = site.scan(&["--subgraph", name]);
        assert!(report.findings().iter().all(|finding| finding["subgraph"] == "edge"), "{}", report.output);
    }
    assert_eq!(site.findings().lists(&[(PORT, "out_of_band")]).findings()[0]["subgraph"], "edge");
}

#[test]
fn a_hand_edit_is_a_conflict_or_stale_state_by_what_the_code_now_says() {
    let site = Site::drifted(&["tag_disputed", "tag_agreed"]);
    site.configure(AUTO_REVERT);
    site.merge(&[object_valued("tag_disputed", "v2"), object_valued("tag_agreed", BY_HAND)]);
    let disputed = "restapi_object.tag_disputed";
    let report = site
        .scan(&[])
        .exits(2)
        .lists(&[(disputed, "conflict"), ("restapi_object.tag_agreed", "state_stale")]);
    assert_eq!(report.finding(disputed, "conflict")["severity"], "high");
    site.assert_nothing_written();
}

#[test]
fn what_lies_beyond_prevent_destroy_is_found_and_said_to_be_stopped() {
    let code = |key: &str| {
        let reader = object_with("reader", "depends_on = [module.data]").replace(DEPLOYED, key);
        [format!("module \"data\" {{\n source = \"../data\"\n key = {key:?}\n}}\n"), reader, object("port")]
    };
    let module = "variable \"key\" {}\n".to_owned()
        + &table("orders", "${var.key}", "prevent_destroy = true")
        + &table("old", "", "prevent_destroy = true")
            .replace("triggers_replace = \"\"", "count = var.key == \"id\" ? 1 : 0");
    let (orders, old) = ("module.data.terraform_data.orders", "module.data.terraform_data.old[0]");
    let reader = "restapi_object.reader";
    for engine in Engine::BOTH {
        let site = Site::written(engine, &code("id"));
        site.root.write("../data/main.tf", &module).deploy();
        site.merge(&code("pk"));
        site.cloud.edit("port", BY_HAND);
        site.root.run(&["plan"]).exits(1).says("prevent_destroy").never_says(&format!("{reader} will be"));
        let before = site.root.files();

        let undeployed = [orders, old, reader].map(|address| (address, "code_change"));
        let report = site.scan(&[]).exits(2).lists(&[&undeployed[..], &[(PORT, "out_of_band")]].concat());
        let next_deploy = |address| report.finding(address, "code_change")["next_deploy"].to_string();
        assert_mentions(&next_deploy(orders), "and is stopped by prevent_destroy");
        assert_mentions(&next_deploy(old), "the next deploy is stopped by prevent_destroy");
        assert_mentions(&next_deploy(reader), &format!("is stopped by prevent_destroy on {old}, {orders}"));
        assert!(before == site.root.files() && site.root.read("../data/main.tf") == module);
    }
}

#[test]
fn a_finding_says_that_the_next_deploy_replaces_and_in_which_order() {
    let code = |key: &str| [table("abrupt", key, ""), table("gentle", key, "create_before_destroy = true")];
    let site = Site::deployed(&code("id"));
    site.merge(&code("pk"));
    site.root.run(&["plan"]).says("2 to add, 0 to change, 2 to destroy");

    let report = site.scan(&[]).exits(0);
    let [abrupt, gentle] = ["abrupt", "gentle"].map(|name| {
        let warning = &report.finding(&format!("terraform_data.{name}"), "code_change")["next_deploy"];
        warning.as_str().unwrap_or_default().replace(name, "")
    });
    assert_mentions(&abrupt, "replace");
    assert_mentions(&gentle, "replace");
    assert_ne!(abrupt, gentle);
}

#[test]
fn a_finding_says_which_other_resource_undoing_it_would_replace() {
    let server = object_with("server", "lifecycle { replace_triggered_by = [restapi_object.port] }");
    let site = Site::deployed(&[object("port"), server]);
    site.cloud.edit("port", BY_HAND);
    site.root.run(&["plan"]).says("will be replaced due to changes in replace_triggered_by");

    let report = site.scan(&[]).exits(2);
    assert_eq!(drifted(&report), [PORT]);
    let warning = &report.finding(PORT, "out_of_band")["next_deploy"];
    assert_mentions(warning.as_str().unwrap_or_default(), "restapi_object.server");
}

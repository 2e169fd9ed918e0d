//! No engine run that an earlier result can replace, and no earlier result that no longer holds.

use serde_json::{Value, json};

use super::watched::{WEB, Watched};
use crate::lab::{Engine, Report, RestCloud, Root};

const PROBE: [&str; 1] = ["relayed probe"];
const CORRECTED: [&str; 2] = ["relayed probe", "relayed correction"];

fn real_and_code(report: &Report, kind: &str) -> Value {
    let change = &report.finding(WEB, kind)["changes"][0];
    json!([change["real"], change["code"]])
}

fn deployed(code: &str) -> (Watched, RestCloud) {
    let (cloud, root) = (RestCloud::start(), Root::new(Engine::Tofu));
    root.write("main.tf", &(cloud.provider() + code)).deploy();
    let site = Watched::new(root, "");
    site.driftd.scan(&[]).exits(0);
    site.take_runs();
    (site, cloud)
}

#[test]
fn unchanged_drift_is_explained_once_and_again_when_the_cloud_or_the_code_moves() {
    let (site, cloud) = deployed(&RestCloud::resource("web", "1", ""));
    cloud.edit("web", 2);
    let first = site.driftd.scan(&[]).exits(2);
    assert_eq!(site.take_plans(), CORRECTED);
    assert_eq!(site.driftd.scan(&[]).exits(2).timeless(), first.timeless());
    assert_eq!(site.take_plans(), PROBE);

    cloud.edit("web", 3);
    assert_eq!(real_and_code(&site.driftd.scan(&[]), "out_of_band"), json!([3, 1]));
    assert_eq!(site.take_plans(), CORRECTED);

    site.root.replace("main.tf", "value = 1", "value = 4");
    assert_eq!(real_and_code(&site.driftd.scan(&[]), "conflict"), json!([3, 4]));
    assert_eq!(site.take_plans(), ["relayed probe", "relayed code", "relayed correction"]);
}

#[test]
fn drift_is_explained_again_when_what_it_depends_on_moves() {
    let base = RestCloud::resource("base", "1", "lifecycle { ignore_changes = [data] }");
    let web = RestCloud::resource("web", "jsondecode(restapi_object.base.data).value", "");
    let (site, cloud) = deployed(&(base + &web));
    cloud.edit("web", 2);
    assert_eq!(real_and_code(&site.driftd.scan(&[]), "out_of_band"), json!([2, 1]));
    cloud.edit("base", 3);
    assert_eq!(real_and_code(&site.driftd.scan(&[]), "out_of_band"), json!([2, 3]));
}

#[test]
fn drift_in_one_instance_of_a_module_is_explained_once() {
    let (cloud, root) = (RestCloud::start(), Root::new(Engine::Tofu));
    let objects =
        RestCloud::resource("base", "1", "") + &RestCloud::resource("web", "restapi_object.base.id", "");
    let objects = objects.replace("id = \"", "id = \"${var.name}-");
    let requirements = cloud.provider().split("provider \"").next().unwrap().to_owned();
    root.write("cell/main.tf", &format!("{requirements}variable \"name\" {{}}\n{objects}"));
    let cells = "module \"cell\" {\n source = \"./cell\"\n count = 2\n name = count.index\n}\n";
    root.write("main.tf", &(cloud.provider() + cells)).deploy();
    let site = Watched::new(root, "");
    cloud.edit("0-web", 2);
    let first = site.driftd.scan(&[]).lists(&[("module.cell[0].restapi_object.web", "out_of_band")]);
    site.take_runs();
    assert_eq!(site.driftd.scan(&[]).timeless(), first.timeless());
    assert_eq!(site.take_plans(), PROBE);
}

#[test]
fn a_kept_explanation_holds_no_secret_and_reveals_none() {
    let (site, cloud) = deployed(&RestCloud::resource("web", "sensitive(\"CANARY-old\")", ""));
    cloud.edit("web", "CANARY-new");
    let first = site.driftd.scan(&[]).exits(2);
    site.take_runs();
    let second = site.driftd.scan(&[]).exits(2);
    assert_eq!(second.timeless(), first.timeless());
    assert_eq!(site.take_plans(), PROBE);
    second.output.never_says("CANARY");
    assert!(site.driftd.files_holding("CANARY").is_empty());
}

//! What is kept holds only for the state, code, variables, environment and provider that it came from.

use std::fs;
use std::os::unix::fs::symlink;

use tempfile::TempDir;

use super::asked::{Asked, KEEP_WARM, OUT_OF_BAND, REQUIRES_RESTAPI, lookup};
use crate::lab::site::{BY_HAND, DEPLOYED, object, object_valued, object_with, subgraph};
use crate::lab::{Engine, RestCloud, Root, provider_mirror};

const WEB: (&str, &str) = ("restapi_object.web", OUT_OF_BAND);

/// The first has the object as it was deployed, and the second has it edited. Whoever goes on asking the first is blind.
fn two_clouds() -> [RestCloud; 2] {
    let clouds = [RestCloud::start(), RestCloud::start()];
    clouds[1].edit("web", BY_HAND);
    clouds
}

#[test]
fn a_new_state_code_or_provider_has_the_engine_probe_everything() {
    let mirror = TempDir::new().unwrap();
    let offer = |version: &str| {
        let package = "registry.opentofu.org/hashicorp/restapi";
        let release = mirror.path().join(package).join(version);
        fs::create_dir_all(&release).unwrap();
        for platform in fs::read_dir(provider_mirror("lab").join(package).join("3.0.0")).unwrap().flatten() {
            symlink(platform.path(), release.join(platform.file_name())).unwrap();
        }
    };
    offer("3.0.0");
    let settings = mirror.path().join("cli.tfrc");
    let method = format!("filesystem_mirror {{ path = {:?} }}", mirror.path());
    fs::write(&settings, format!("provider_installation {{\n{method}\n}}\n")).unwrap();

    let cloud = RestCloud::start();
    let root = Root::new(Engine::Tofu).with_env([("TF_CLI_CONFIG_FILE", settings.to_str().unwrap())]);
    let module = |value| REQUIRES_RESTAPI.to_owned() + &object_valued("inner", value);
    root.write("child/main.tf", &module(DEPLOYED));
    root.write(
        "main.tf",
        &(cloud.provider() + &object("web") + "module \"child\" { source = \"./child\" }\n"),
    );
    root.deploy();
    let (mut daemon, _) = Asked::start(root, KEEP_WARM);
    let mut after = |change: &dyn Fn(&Root), findings: &[(&str, &str)]| {
        change(&daemon.root);
        let probed = daemon.scan().probes_all_but(0).lists(findings);
        assert_eq!(daemon.scan().quiet_on(2).report.timeless(), probed.report.timeless());
    };

    let pending = ("module.child.restapi_object.inner", "code_change");
    after(&|root| _ = root.write("child/main.tf", &module("next")), &[pending]);
    // The deploy moves the cloud and the state alike, which is no drift.
    after(&|root| _ = root.apply(), &[]);

    // The state alone moves, while the cloud's answers are what they were.
    after(
        &|root| {
            cloud.edit("web", BY_HAND);
            root.absorb();
            cloud.edit("web", DEPLOYED);
        },
        &[("restapi_object.web", "state_stale")],
    );
    after(&|root| _ = root.absorb(), &[]);

    offer("3.0.1");
    after(&|root| _ = root.run(&["init", "-upgrade"]).succeeds().says("3.0.1"), &[]);
}

#[test]
fn a_provider_goes_where_todays_variables_environment_and_files_send_it() {
    let ([usual, edited], outside) = (two_clouds(), TempDir::new().unwrap());
    let [secret, inherited] = ["secret", "inherited"].map(|name| outside.path().join(name));
    let provider = format!(
        r#"
        variable "listed" {{ default = "" }}
        variable "automatic" {{ default = "" }}
        variable "secret" {{ default = "" }}
        variable "inherited" {{ default = "none" }}
        locals {{
          wishes = [var.listed, var.automatic, var.secret, var.inherited, file("cloud.txt")]
        }}
        provider "restapi" {{
          uri = contains(local.wishes, "CANARY-elsewhere") ? {:?} : {:?}
        }}
        "#,
        edited.url(),
        usual.url()
    );
    let root = Root::new(Engine::Tofu);
    let inputs = [
        (root.path().join("prod.tfvars"), "listed = \"WISH\""),
        (root.path().join("more.auto.tfvars"), "automatic = \"WISH\""),
        (secret.clone(), "WISH"),
        (inherited.clone(), "WISH"),
        (root.path().join("cloud.txt"), "WISH"),
    ];
    let wish = |(file, text): &(_, &str), wish| fs::write(file, text.replace("WISH", wish)).unwrap();
    inputs.iter().for_each(|input| wish(input, "CANARY-as-usual"));
    root.write("main.tf", &(REQUIRES_RESTAPI.to_owned() + &provider + &object("web"))).deploy();
    let settings = format!(
        "var_files = [\"prod.tfvars\"]\nvariables = {{ secret = {{ file = {secret:?} }} }}\n\
         env = {{ TF_VAR_inherited = {{ file = {inherited:?} }} }}\n{KEEP_WARM}"
    );
    let (mut daemon, _) = Asked::start(root, &settings);

    for input in &inputs {
        println!("{input:?}");
        daemon.scan().lists(&[]);
        wish(input, "CANARY-elsewhere");
        daemon.scan().probes_all_but(0).lists(&[WEB]);
        wish(input, "CANARY-as-usual");
        daemon.scan().probes_all_but(0).lists(&[]);
    }
    daemon.stop(&["CANARY"]);
}

#[test]
fn a_provider_goes_where_a_data_source_another_state_or_another_resource_sends_it() {
    let ([usual, edited], directory) = (two_clouds(), RestCloud::start());
    let upstream = Root::new(Engine::Tofu);
    let publish = |place: &str| {
        _ = upstream.write("main.tf", &format!("output \"place\" {{ value = {place:?} }}")).apply()
    };
    publish(DEPLOYED);
    directory.edit("listed", DEPLOYED);

    let state = upstream.path().join("terraform.tfstate");
    let sources = [
        (
            lookup("listed", "provider = restapi.directory"),
            "data.restapi_object.listed.api_data.value",
            &(|place: &str| directory.edit("listed", place)) as &dyn Fn(&str),
        ),
        (
            format!(
                "data \"terraform_remote_state\" \"up\" {{\n backend = \"local\"\n config = {{ path = {state:?} }}\n}}"
            ),
            "data.terraform_remote_state.up.outputs.place",
            &publish,
        ),
        (
            RestCloud::resource("place", &format!("{DEPLOYED:?}"), "provider = restapi.directory"),
            "try(jsondecode(restapi_object.place.data).value, \"\")",
            &|place: &str| directory.edit("place", place),
        ),
    ];
    for (source, place, move_to) in sources {
        let providers = format!(
            "provider \"restapi\" {{\n alias = \"directory\"\n uri = {:?}\n}}\n\
             provider \"restapi\" {{ uri = {place} == \"moved\" ? {:?} : {:?} }}\n{source}\n",
            directory.url(),
            edited.url(),
            usual.url()
        );
        let root = Root::new(Engine::Tofu);
        root.write("main.tf", &(REQUIRES_RESTAPI.to_owned() + &providers + &object("web"))).deploy();
        let (mut daemon, _) = Asked::start(root, KEEP_WARM);
        daemon.scan().lists(&[]);
        move_to("moved");
        for _ in 0..2 {
            assert!(daemon.scan().real(WEB.0).contains(BY_HAND), "{place}");
        }
        move_to(DEPLOYED);
        daemon.scan().lists(&[]);
    }
}

#[test]
fn a_provider_goes_where_a_file_outside_the_code_sends_it() {
    for path in [
        "\"../endpoint\"",
        "\"${path.module}/../endpoint\"",
        "join(\"/\", [dirname(path.cwd), \"endpoint\"])",
    ] {
        let ([usual, edited], root) = (two_clouds(), Root::new(Engine::Tofu));
        let provider = format!("provider \"restapi\" {{ uri = file({path}) }}\n");
        root.write("../endpoint", usual.url());
        root.write("main.tf", &(REQUIRES_RESTAPI.to_owned() + &provider + &object("web"))).deploy();
        let (mut daemon, _) = Asked::start(root, KEEP_WARM);
        for _ in 0..2 {
            daemon.scan().lists(&[]);
        }
        daemon.root.write("../endpoint", edited.url());
        daemon.scan().lists(&[WEB]);
    }
}

#[test]
fn a_provider_follows_a_data_source_that_the_state_does_not_tie_it_to() {
    let ([usual, edited], directory, root) = (two_clouds(), RestCloud::start(), Root::new(Engine::Tofu));
    directory.edit("place", DEPLOYED);
    let code = [
        REQUIRES_RESTAPI.to_owned(),
        format!("provider \"restapi\" {{\n alias = \"directory\"\n uri = {:?}\n}}\n", directory.url()),
        lookup("place", "provider = restapi.directory"),
        object_with("user", "provider = restapi.directory\ndepends_on = [data.restapi_object.place]"),
        object("web"),
    ];
    root.write("provider.tf", &format!("provider \"restapi\" {{ uri = {:?} }}\n", usual.url()));
    root.write("main.tf", &code.concat()).deploy();
    // This plans no change, so nobody deploys it.
    let place = "data.restapi_object.place.api_data.value";
    let uri = format!("{place} == \"moved\" ? {:?} : {:?}", edited.url(), usual.url());
    root.write("provider.tf", &format!("provider \"restapi\" {{ uri = {uri} }}\n"));
    let (mut daemon, _) = Asked::start(root, &subgraph("web", WEB.0));
    daemon.scan().lists(&[]);

    directory.edit("place", "moved");
    daemon.scan_of("web").lists(&[WEB]);
    directory.edit("place", DEPLOYED);
    daemon.scan().lists(&[]);
}

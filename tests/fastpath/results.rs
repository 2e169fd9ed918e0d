//! Plans are the same with the fast path and without.

use serde_json::{Value, json};

use super::harness::{Fast, attached, plain_plan, rest_root};
use crate::lab::{Engine, Moto, RestCloud, Root, files_under, run};

const REFRESH: &[&str] = &["-refresh-only"];

const LIGHT_ESTATE: &str = r#"
resource "random_password" "database" { length = 12 }
resource "random_pet" "leaving" {}
data "local_file" "note" { filename = "note.txt" }
module "child" { source = "./child" }
"#;

const CHILD: &str = r#"
terraform {
  required_providers {
    local = { source = "hashicorp/local", version = "~> 2.5" }
  }
}
resource "local_sensitive_file" "key" {
  filename = "key.txt"
  content  = provider::local::direxists("child") ? "CANARY" : "elsewhere"
}
"#;

/// Each provider instance has a parameter of the same name, with its own value.
pub const AWS_ESTATE: &str = r#"
terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}
provider "aws" { region = "us-east-1" }
provider "aws" {
  alias  = "ireland"
  region = "eu-west-1"
}
provider "aws" {
  alias                    = "partner"
  region                   = "us-east-1"
  profile                  = "partner"
  shared_credentials_files = ["credentials"]
}
"#;

/// The resources of [`AWS_ESTATE`].
pub fn parameters(shared_name: &str) -> String {
    let parameter = |(name, provider)| {
        format!(
            "resource \"aws_ssm_parameter\" \"{name}\" {{\n provider = {provider}\n name = \"{shared_name}\"\n \
             type = \"String\"\n value = \"{name}\"\n tags = {{ Env = \"lab\" }}\n}}\n"
        )
    };
    [("home", "aws"), ("ireland", "aws.ireland"), ("partner", "aws.partner")].map(parameter).concat()
}

/// Gives the partner's profile a new key of this account, and returns the key's ID.
pub fn sign_in(moto: &Moto, root: &Root, account: &str) -> String {
    let role = json!({"RoleArn": format!("arn:aws:iam::{account}:role/ci"), "RoleSessionName": "ci"});
    let keys = &moto.call("sts", "assume_role", role)["Credentials"];
    let [id, secret] = ["AccessKeyId", "SecretAccessKey"].map(|key| keys[key].as_str().unwrap());
    root.write(
        "credentials",
        &format!("[partner]\naws_access_key_id={id}\naws_secret_access_key={secret}\n"),
    );
    id.to_owned()
}

fn drifted(plan: &Value) -> Vec<&str> {
    let drift = plan["resource_drift"].as_array().into_iter().flatten();
    drift.map(|resource| resource["address"].as_str().unwrap()).collect()
}

#[test]
fn every_kind_of_plan_is_identical_on_both_protocols_and_both_engines() {
    for engine in Engine::BOTH {
        let (cloud, fast) = (RestCloud::start(), Fast::new());
        let root = rest_root(engine, &cloud);
        root.write("light.tf", LIGHT_ESTATE)
            .write("child/main.tf", CHILD)
            .write("note.txt", "hello")
            .deploy();
        root.replace("light.tf", r#""random_pet" "leaving" {}"#, r#""random_uuid" "coming" {}"#);
        root.write(
            "import.tf",
            "import {\n to = random_uuid.coming\n id = \"aabbccdd-eeff-0011-2233-445566778899\"\n}",
        );
        cloud.edit("web", 2);

        assert!(drifted(&fast.plan(&root, REFRESH)).contains(&"restapi_object.web"));
        for mode in [REFRESH, &[], &["-refresh=false"], &["-refresh-only", "-target=module.child"]] {
            assert_eq!(fast.plan(&root, mode), plain_plan(&root, mode), "{engine:?} {mode:?}");
        }
        // Only now: OpenTofu 1.11 fails any refresh-only plan that has an ephemeral resource.
        root.write("ephemeral.tf", r#"ephemeral "random_password" "passing" { length = 8 }"#);
        assert_eq!(fast.plan(&root, &[]), plain_plan(&root, &[]), "{engine:?}");

        let cached = files_under(&fast.settings.cache_dir);
        assert!(!cached.is_empty());
        assert!(cached.values().all(|bytes| !String::from_utf8_lossy(bytes).contains("CANARY")));
    }
}

#[test]
fn accounts_and_regions_stay_apart_and_warm_providers_see_new_drift_and_new_credentials() {
    let (moto, cache) = (Moto::start(), tempfile::tempdir().unwrap());
    for engine in Engine::BOTH {
        let fast = Fast::with(|settings| settings.cache_dir = cache.path().join("cache"));
        let root = Root::new(engine).with_env(moto.env());
        sign_in(&moto, &root, "222222222222");
        root.write("main.tf", &(AWS_ESTATE.to_owned() + &parameters(engine.name()))).deploy();

        let untouched = fast.plan(&root, &[]);
        assert_eq!(drifted(&untouched), [""; 0]);
        for place in ["us-east-1:123456789012", "eu-west-1:123456789012", "us-east-1:222222222222"] {
            assert!(untouched["prior_state"].to_string().contains(place), "{place}");
        }
        let warm = fast.configured_pids();
        assert_eq!(warm.len(), 3);

        moto.python(&format!(
            "boto3.client('ssm', 'eu-west-1').put_parameter(Name={:?}, Value='edited', Overwrite=True)",
            engine.name()
        ));
        // In this account the parameter does not exist.
        sign_in(&moto, &root, "333333333333");
        let before = moto.api_calls();
        let plan = fast.plan(&root, &[]);
        let calls = moto.api_calls() - before;
        assert_eq!(drifted(&plan), ["aws_ssm_parameter.ireland", "aws_ssm_parameter.partner"]);
        assert_eq!(fast.configured_pids(), warm);
        assert_eq!(plan, plain_plan(&root, &[]));
        assert_eq!(moto.api_calls() - before, 2 * calls);
    }
}

#[test]
fn a_new_process_shows_a_plan_without_starting_any_provider() {
    let (cloud, first) = (RestCloud::start(), Fast::new());
    let root = rest_root(Engine::Tofu, &cloud);
    first.plan(&root, REFRESH);

    let second = Fast::with(|settings| settings.cache_dir = first.settings.cache_dir.clone());
    let attachment = second.attach(&root).unwrap();
    let show = ["show", "-json", "fast.tfplan"];
    let shown = run(&mut attached(&root, &attachment, &show)).succeeds().json();
    assert_eq!(shown, root.run(&show).succeeds().json());
    assert_eq!(second.pool.running(), []);
}

//! Sessions with a stack's own provider: whose account they ask, and what they make of trouble.

use std::collections::BTreeSet;
use std::time::Duration;

use driftd::engine::fastpath::{ProviderPool, Settings};
use driftd::engine::files::scratch::Scratch;
use driftd::engine::listing::{ImportBy, ListError, Session};
use driftd::engine::plan::{Partial, PlanMode};
use driftd::engine::process::Runner;
use driftd::engine::root::{self, Inputs, RootSettings};
use driftd::graph::state::State;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use crate::lab::{Engine, Gate, Moto, RestCloud, Root, Trouble, Wrapper, clean_command, fence, wait_until};

const HOME: &str = "123456789012";
const OTHER: &str = "222222222222";

const TWO_ACCOUNTS: &str = r#"
provider "aws" {}
provider "aws" {
  alias = "other"
  assume_role { role_arn = data.aws_ssm_parameter.role.insecure_value }
}
data "aws_ssm_parameter" "role" { name = "role" }
resource "aws_iam_user" "home" { name = "ci" }
resource "aws_iam_user" "other" {
  provider = aws.other
  name     = "ci"
}
module "europe" { source = "./europe" }
"#;

const EUROPE: &str = r#"
provider "aws" {
  region                      = "eu-west-1"
  skip_credentials_validation = true
  skip_requesting_account_id  = true
}
resource "aws_vpc" "main" { cidr_block = "10.7.0.0/16" }
"#;

/// A root as a pass opens it.
struct Opened {
    root: root::Root,
    state: State,
    pool: ProviderPool,
    engine: Wrapper,
    stop: CancellationToken,
    _home: TempDir,
}

impl Opened {
    /// With the fast path off.
    async fn new(estate: &Root) -> Opened {
        let (home, engine, stop) =
            (TempDir::new().unwrap(), Wrapper::around(estate.engine()), CancellationToken::new());
        let scratch = Scratch::create(home.path()).unwrap();
        let mut settings = Settings::new(home.path().join("cache"), scratch.path());
        settings.keep_warm = vec!["hashicorp/aws".to_owned()];
        let mut command = estate.command(&[]);
        fence::keep_in(&mut command);
        let inherited = command.get_envs().filter_map(|(name, value)| Some((name.into(), value?.into())));
        let root = RootSettings {
            path: estate.path().to_owned(),
            engine: Some(engine.path().display().to_string()),
            preferred: None,
            workspace: None,
            timeout: Duration::from_secs(600),
            inherited: inherited.collect(),
            inputs: Inputs::default(),
            own_data: home.path().to_owned(),
            home: home.path().join("stack"),
            provider_store: home.path().join("plugins"),
            own_folders: Vec::new(),
            holds: Vec::new(),
        };
        let mut root = root::Root::open(&Runner::new(scratch, 1, stop.clone()), root).await.unwrap();
        let state = root.read_state().await.unwrap();
        engine.take_calls();
        Opened { root, state, pool: ProviderPool::new(settings), engine, stop, _home: home }
    }

    async fn probe(&mut self) {
        self.root.use_fast_path(&self.pool, "prod");
        let types = self.state.instances.keys().map(|address| address.resource_type.clone()).collect();
        self.root.preview(&types, PlanMode::RefreshOnly, &[], Partial::Refuse).await.unwrap();
        assert_eq!(self.root.take_fast_path_notes(), [""; 0]);
        self.engine.take_calls();
    }

    async fn session_of(&mut self, address: &str) -> Result<Session, ListError> {
        let provider = &self.state.instances[&address.parse().unwrap()].provider;
        let configuration =
            self.root.provider_configuration(&self.pool, "prod", &self.state, provider).await?;
        Session::open(configuration, self.stop.clone()).await
    }

    /// The value of `web` in the REST cloud that this resource is in.
    async fn value_beside(&mut self, address: &str) -> Result<Value, ListError> {
        let session = self.session_of(address).await?;
        let object = session.import("restapi_object", ImportBy::Id("/objects/web")).await?.unwrap();
        Ok(object["api_data"]["value"].clone())
    }

    fn configured(&self) -> BTreeSet<u32> {
        self.pool.running().iter().filter(|one| one.configured).map(|one| one.pid).collect()
    }
}

/// Its deploys are fenced in too.
fn behind(gate: &Gate, moto: &Moto, engine: Engine) -> Root {
    let mut command = clean_command("true");
    fence::keep_in(&mut command);
    let fence = command.get_envs().filter_map(|(name, value)| Some((name.to_str()?, value?.to_str()?)));
    Root::new(engine).with_env(fence).with_env(moto.env()).with_env([("AWS_ENDPOINT_URL", gate.url())])
}

/// One member of each identity, and how the list ended.
async fn list(
    session: &Session,
    resource_type: &str,
    input: Value,
    key: &str,
) -> (Vec<String>, Option<ListError>) {
    let mut listing = match session.list(resource_type, &input, true).await {
        Ok(listing) => listing,
        Err(error) => return (Vec::new(), Some(error)),
    };
    let mut found = Vec::new();
    while let Some(item) = listing.next().await {
        match item {
            Ok(listed) => found.push(listed.identity[key].as_str().unwrap().to_owned()),
            Err(error) => return (found, Some(error)),
        }
    }
    (found, None)
}

async fn whole(session: &Session, resource_type: &str, input: Value, key: &str) -> Vec<String> {
    let (found, error) = list(session, resource_type, input, key).await;
    assert_eq!(error, None);
    found
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn each_configuration_asks_its_own_account_and_a_probe_saves_the_engine_run() {
    for engine in Engine::BOTH {
        let moto = Moto::start();
        let role = format!("arn:aws:iam::{OTHER}:role/reader");
        moto.call("ssm", "put_parameter", json!({ "Name": "role", "Type": "String", "Value": role }));
        let gate = Gate::before(&moto);
        let estate = behind(&gate, &moto, engine);
        estate.write("main.tf", TWO_ACCOUNTS).write("europe/main.tf", EUROPE).deploy();
        let mut stack = Opened::new(&estate).await;

        let other = stack.session_of("aws_iam_user.other").await.unwrap();
        assert_eq!(whole(&other, "aws_iam_user", json!({}), "account_id").await, [OTHER]);
        assert_eq!(other.settings().text("assume_role.role_arn", &[]), Some(&*role));
        let calls = stack.engine.take_calls();
        assert!(calls.len() == 1 && calls[0].contains("-target=aws_iam_user.other"), "{calls:?}");
        drop(other);
        wait_until("no provider to stay, with the fast path off", || stack.pool.running().is_empty());

        stack.probe().await;
        let probed = stack.configured();
        for (address, account) in [("aws_iam_user.home", HOME), ("aws_iam_user.other", OTHER)] {
            let session = stack.session_of(address).await.unwrap();
            assert_eq!(whole(&session, "aws_iam_user", json!({}), "account_id").await, [account]);
            assert!(stack.configured().is_subset(&probed), "the probe's process serves");
        }
        // The probe's process would try 25 times.
        gate.make(Trouble::Fail, "ListUsers", 6);
        let home = stack.session_of("aws_iam_user.home").await.unwrap();
        assert!(matches!(list(&home, "aws_iam_user", json!({}), "name").await.1, Some(ListError::Failed(_))));
        assert_eq!(gate.unmet(), 1);

        // This one skips its account's ID, without which the list is empty.
        let europe = stack.session_of("module.europe.aws_vpc.main").await.unwrap();
        assert_eq!(whole(&europe, "aws_vpc", json!({}), "region").await, ["eu-west-1"]);
        assert_eq!(whole(&europe, "aws_vpc", json!({ "region": "us-west-2" }), "id").await, [""; 0]);
        assert_eq!(stack.engine.take_calls(), [""; 0]);

        // These are on the older SDK.
        let users = europe.read_data("aws_iam_users", &json!({ "name_regex": "^c" })).await.unwrap();
        assert_eq!(users["names"], json!(["ci"]));
        let identity = json!({ "name": "ci" });
        for by in [ImportBy::Id("ci"), ImportBy::Identity(identity.as_object().unwrap())] {
            let user = europe.import("aws_iam_user", by).await.unwrap().unwrap();
            assert_eq!(user["arn"], format!("arn:aws:iam::{HOME}:user/ci"));
        }
        assert_eq!(europe.import("aws_iam_user", ImportBy::Id("nobody")).await, Ok(None));
        stack.pool.shut_down().await;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_list_that_may_lack_something_says_why() {
    let moto = Moto::start();
    moto.python(
        "for name in 'abc': boto3.client('iam').create_user(UserName=name)\n\
         for name in ['open', 'shut']: boto3.client('s3').create_bucket(Bucket=name)",
    );
    let gate = Gate::before(&moto);
    // What a service gets that an emulated provider does not name.
    let estate =
        behind(&gate, &moto, Engine::Tofu).with_env([("AWS_ENDPOINT_URL_SNS", ":driftd-no-endpoint")]);
    let provider = EUROPE.replace("eu-west-1\"", "us-east-1\"\n  max_retries = 2");
    estate.write("main.tf", &provider).deploy();
    let mut stack = Opened::new(&estate).await;
    gate.make(Trouble::Deny, "GetCallerIdentity", 1);
    let session = stack.session_of("aws_vpc.main").await.unwrap();
    let users = async || list(&session, "aws_iam_user", json!({}), "name").await;
    let ending =
        async |resource_type| list(&session, resource_type, json!({}), "region").await.1.unwrap().to_string();

    assert!(ending("aws_vpc").await.starts_with("not supported: aws_vpc is listed by the account's ID"));
    assert!(
        ending("aws_sns_topic")
            .await
            .starts_with("not supported: the provider has endpoints of its own, but none for SNS")
    );
    assert!(ending("aws_route53_record").await.ends_with("needs `zone_id`"));
    assert!(ending("aws_nothing").await.ends_with("lacks a list of aws_nothing"));

    gate.make(Trouble::Deny, "ListUsers", 1);
    assert!(matches!(users().await.1, Some(ListError::Denied(_))));
    gate.make(Trouble::Deny, "GetUser", 1);
    assert!(matches!(session.import("aws_iam_user", ImportBy::Id("a")).await, Err(ListError::Denied(_))));

    // The provider skips a bucket, and says so only in its log.
    for (resource_type, call, why) in [
        ("aws_s3_bucket", "HEAD /shut", "to see the bucket shut"),
        ("aws_s3_bucket_versioning", "GET /shut?versioning", "denied: "),
    ] {
        gate.make(Trouble::Deny, call, 1);
        let (found, error) = list(&session, resource_type, json!({}), "bucket").await;
        assert_eq!(found[0], "open");
        assert!(matches!(&error, Some(ListError::LeftOut(words)) if words.contains(why)), "{error:?}");
    }
    assert_eq!(whole(&session, "aws_s3_bucket", json!({}), "bucket").await, ["open", "shut"]);

    // Throttled at its start, and then midway: each object still comes once.
    for words in ["ListUsers", "UserName=b"] {
        let calls = session.calls();
        gate.make(Trouble::Throttle, words, 2);
        assert_eq!(users().await, (["a", "b", "c"].map(String::from).into(), None), "{words}");
        assert_eq!((gate.unmet(), session.calls() - calls), (0, 2), "{words}");
    }

    // The provider is killed under a list, which a new one then gives whole.
    let meanwhile = async |act: &dyn Fn()| {
        gate.make(Trouble::Hang, "UserName=b", 1);
        let acting = async {
            while gate.unmet() > 0 {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            act();
        };
        tokio::join!(users(), acting).0
    };
    let crash = || {
        stack.configured().iter().for_each(|pid| kill(Pid::from_raw(*pid as i32), Signal::SIGKILL).unwrap())
    };
    assert_eq!(meanwhile(&crash).await, (["a", "b", "c"].map(String::from).into(), None));
    assert_eq!(meanwhile(&|| stack.stop.cancel()).await.1, Some(ListError::Stopped));
    stack.pool.shut_down().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn configurations_are_told_apart_when_their_resources_are_alike_and_never_guessed() {
    for engine in Engine::BOTH {
        let (one, two) = (RestCloud::start(), RestCloud::start());
        let (each, key) =
            if engine == Engine::Tofu { ("for_each = toset([\"k\"])", "[\"k\"]") } else { ("", "") };
        let in_two = format!("provider = restapi.two{key}");
        let code = [
            one.provider(),
            format!("provider \"restapi\" {{\n  alias = \"two\"\n  uri = {:?}\n  {each}\n}}\n", two.url()),
            RestCloud::resource("web", "\"one\"", ""),
            RestCloud::resource("web", "\"two\"", &in_two).replacen("\"web\"", "\"twin\"", 1),
        ];
        let estate = Root::new(engine);
        estate.write("main.tf", &code.concat()).deploy();
        let mut stack = Opened::new(&estate).await;
        stack.probe().await;
        two.forget_requests();
        assert_eq!(stack.value_beside("restapi_object.twin").await, Ok(json!("two")));
        assert_eq!(stack.value_beside("restapi_object.web").await, Ok(json!("one")));
        assert_eq!((stack.engine.take_calls().len(), two.writes()), (2, Vec::new()));

        // The code gives one of a configuration's resources to the other.
        let more = RestCloud::resource("stays", "1", "") + &RestCloud::resource("moves", "1", "# here");
        estate.write("more.tf", &more).apply().replace("more.tf", "# here", &in_two);
        let error = Opened::new(&estate).await.value_beside("restapi_object.web").await.unwrap_err();
        assert!(error.to_string().contains("does not guess"), "{error}");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_provider_that_the_user_overrides_is_not_asked() {
    let cloud = RestCloud::start();
    let estate = Root::new(Engine::Tofu);
    estate.write("main.tf", &(cloud.provider() + &RestCloud::resource("web", "1", ""))).deploy();
    estate.write("dev.tfrc", "provider_installation {\n  dev_overrides {}\n}\n");
    let mut estate = estate;
    for (name, value, cause) in [
        ("TF_CLI_CONFIG_FILE", "dev.tfrc", "dev_overrides"),
        ("TF_REATTACH_PROVIDERS", "{}", "is already set"),
    ] {
        estate = estate.with_env([(name, value)]);
        let error = Opened::new(&estate).await.value_beside("restapi_object.web").await.unwrap_err();
        assert!(matches!(&error, ListError::Unsupported(words) if words.contains(cause)), "{error}");
    }
}

//! `driftd unmanaged` on an AWS account that code, people and services have all put objects in.

use serde_json::Value;

use crate::lab::{Driftd, Engine, Moto, Root, project_path};

/// The value of the parameter that is made by hand.
const PARAMETER: &str = "correct-horse-battery";

const SHOWN: &[&str] = &[
    "cloudwatch_log_group hand-logs low",
    "ecs_task_definition hand-task low",
    "iam_policy hand-everything high exposes",
    "iam_role AWSServiceRoleForNothing high exposes",
    "iam_role hand-anybody high exposes",
    "iam_role hand-foreign high exposes",
    "iam_role hand-role medium",
    "iam_user hand-boss high exposes",
    "iam_user hand-user high",
    "instance hand-private medium",
    "instance hand-reachable high exposes",
    "kms_key _ medium",
    "lambda_function hand-function medium",
    "s3_bucket hand-plain medium",
    "s3_bucket hand-public high exposes",
    "s3_bucket hand-public-acl high exposes",
    "secretsmanager_secret hand-secret medium",
    "security_group hand-closed medium",
    "security_group hand-open high exposes",
    "sns_topic hand-topic medium",
    "sqs_queue hand-open-queue high exposes",
    "sqs_queue hand-queue medium",
    "ssm_parameter hand low",
];

struct Account {
    moto: Moto,
    root: Root,
    driftd: Driftd,
}

impl Account {
    fn deployed(engine: Engine) -> Account {
        let moto = Moto::with_managed_policies();
        let root = Root::new(engine).with_env(moto.env());
        root.copy_estate("inventory").deploy();
        Account { driftd: Driftd::beside(&root).with_engine(engine.path()), moto, root }
    }

    fn add_by_hand(&self) {
        self.moto.script(self.root.path(), &project_path("tests/estates/inventory/by_hand.py"), &[]);
    }

    #[track_caller]
    fn unmanaged(&self, more: &[&str], exit_code: i32) -> Value {
        let arguments = [&["unmanaged", self.root.dir(), "--format", "json", "--show-hidden"], more].concat();
        self.driftd.run(&arguments).exits(exit_code).json()
    }
}

/// Each object's type, the word of its name that no run changes, and its rating.
fn lines(objects: &Value) -> Vec<String> {
    let line = |object: &Value| {
        let text = |field: &str| object[field].as_str().unwrap();
        let is_chosen =
            |word: &&str| ["hand", "formed", "coded", "AWS"].iter().any(|it| word.starts_with(it));
        let name = text("name").split([' ', '/']).find(is_chosen).unwrap_or("_");
        let rating = object["severity"].as_str().unwrap_or("hidden");
        let exposes = if object["exposes"] == true { " exposes" } else { "" };
        format!("{} {name} {rating}{exposes}", &text("type")["aws_".len()..])
    };
    let mut lines: Vec<String> = objects.as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines
}

fn hidden_because(report: &Value, reason: &str) -> Vec<String> {
    let hidden = report["hidden"].as_array().unwrap().iter();
    lines(&hidden.filter(|object| object["reason"].as_str().unwrap().contains(reason)).cloned().collect())
}

#[track_caller]
fn assert_each_is_listed_once(report: &Value) {
    assert_eq!(lines(&report["unmanaged"]), SHOWN, "{}", report["unchecked"]);
    let formed = [
        "cloudwatch_log_group hand-user hidden",
        "s3_bucket formed-bucket hidden",
        "security_group formed-group hidden",
        "sns_topic formed-topic hidden",
        "sqs_queue formed-queue hidden",
    ];
    assert_eq!(hidden_because(report, "CloudFormation owns it, in the stack formed"), formed);
    assert_eq!(hidden_because(report, "autoscaling"), ["instance _ hidden"]);
    assert!(!report.to_string().contains(PARAMETER));
}

#[test]
fn an_untouched_account_lists_nothing_and_then_each_hand_made_object_once() {
    let account = Account::deployed(Engine::Tofu);
    let untouched = account.unmanaged(&[], 0);
    assert_eq!(lines(&untouched["unmanaged"]), [""; 0]);
    assert!(!untouched.to_string().contains("did not say"), "{}", untouched["unchecked"]);
    assert_eq!(hidden_because(&untouched, "a volume of an instance"), ["ebs_volume _ hidden"]);

    account.add_by_hand();
    assert_each_is_listed_once(&account.unmanaged(&[], 2));
    assert!(account.driftd.files_holding(PARAMETER).is_empty());
}

#[test]
fn terraform_gives_the_same_and_so_does_asking_for_some_types_without_their_parts() {
    let account = Account::deployed(Engine::Terraform);
    account.add_by_hand();
    let mut types: Vec<String> =
        SHOWN.iter().map(|line| format!("aws_{}", line.split(' ').next().unwrap())).collect();
    types.dedup();
    assert_each_is_listed_once(&account.unmanaged(&["--type", &types.join(",")], 2));
}

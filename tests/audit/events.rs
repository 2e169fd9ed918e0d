//! Audit events that start a scan: from a queue that the shipped module makes, and pushed to the API.

use base64::Engine as _;
use chrono::{SecondsFormat, Utc};
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use sqlx::{AnyConnection, Connection};

use crate::lab::site::slack_channel;
use crate::lab::slack::text_of;
use crate::lab::{Driftd, Engine, Moto, Root, Slack, free_port, project_path, wait_until};
use crate::web::served::{OPERATOR, PIPELINE, Served, VIEWER, YEARLY, server, tokens};

const EVENTS: &str = "/api/v1/events";
const SENDER: &str = "secret+of/the-sender=";
const OTHER_SENDER: &str = "secret-of-another-stacks-sender";
const CONSOLE: &str = "Mozilla/5.0";
const TERRAFORM: &str = "APN/1.0 HashiCorp/1.0 Terraform/1.11.5 terraform-provider-aws/6.46.0";
const PARAMETER: &str = "a-parameter-that-is-secret";
const AZURE_GROUP: &str = "/subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/shop/providers/Microsoft.Network/networkSecurityGroups/web";

const ESTATE: &str = r#"
provider "aws" {
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
}
module "driftd" {
  source            = "./driftd"
  services          = ["ec2", "logs"]
  state_object_arns = ["arn:aws:s3:::states/prod/*"]
}
resource "aws_security_group" "web" {
  name    = "web"
  ingress = []
}
resource "aws_security_group" "db" {
  name    = "db"
  ingress = []
}
output "made" { value = merge(module.driftd, { web = aws_security_group.web.id, db = aws_security_group.db.id }) }
"#;

fn now() -> String {
    Utc::now().to_rfc3339_opts(SecondsFormat::Secs, true)
}

fn opened_ssh(id: &str, group: &str, agent: &str) -> Value {
    let role = "AWSReservedSSO_Admin_0123456789abcdef";
    json!({
        "eventVersion": "1.09", "eventID": id, "eventTime": now(), "eventCategory": "Management", "readOnly": false,
        "eventSource": "ec2.amazonaws.com", "eventName": "AuthorizeSecurityGroupIngress",
        "awsRegion": "us-east-1", "recipientAccountId": "123456789012", "userAgent": agent,
        "userIdentity": {
            "type": "AssumedRole", "accountId": "123456789012",
            "arn": format!("arn:aws:sts::123456789012:assumed-role/{role}/oncall@example.com"),
            "sessionContext": { "sessionIssuer": { "type": "Role", "userName": role } },
        },
        "requestParameters": { "groupId": group, "ipPermissions": { "items": [{
            "ipProtocol": "tcp", "fromPort": 22, "toPort": 22,
            "ipRanges": { "items": [{ "cidrIp": "0.0.0.0/0", "description": PARAMETER }] },
        }] } },
    })
}

fn subgraphs(names: &[&str]) -> String {
    let table = |name: &&str| format!("[[stack.subgraph]]\nname = {name:?}\nmatch = [\"*.{name}\"]\n");
    names.iter().map(table).collect()
}

fn metric(served: &Served, series: &str) -> u64 {
    let metrics = served.with_token(VIEWER, "GET", "/metrics", "").is(200).text;
    let value = metrics.lines().find_map(|line| line.strip_prefix(&format!("driftd_{series} ")));
    value.map_or(0, |value| value.parse().unwrap())
}

#[test]
fn a_record_that_reaches_the_modules_queue_scans_its_subgraph_and_names_its_author() {
    let (moto, slack, port) = (Moto::start(), Slack::start(), free_port());
    let root = Root::new(Engine::Tofu).with_env(moto.env());
    for (file, text) in crate::lab::files_under(&project_path("deploy/aws")) {
        root.write(&format!("driftd/{}", file.display()), std::str::from_utf8(&text).unwrap());
    }
    root.write("main.tf", ESTATE).deploy();
    let state: Value = serde_json::from_str(&root.read("terraform.tfstate")).unwrap();
    let made = |name: &str| state["outputs"]["made"]["value"][name].as_str().unwrap();
    let policies = state["resources"].as_array().unwrap().iter().find(|one| one["type"] == "aws_iam_policy");
    let policy = |name: &str| {
        let instances = policies.unwrap()["instances"].as_array().unwrap();
        instances.iter().find(|one| one["index_key"] == name).unwrap()["attributes"]["policy"]
            .as_str()
            .unwrap()
    };
    assert!(policy("scan").contains("ec2:Describe*") && policy("scan").contains("states/prod/*"));
    assert!(!["Put", "Create", "Delete", "Secret"].iter().any(|verb| policy("scan").contains(verb)));
    assert!(policy("revert-tags").contains("ec2:CreateTags") && !policy("revert-tags").contains(":*"));

    let driftd = Driftd::beside(&root);
    let configure = |queues: &[&str]| {
        let queues = queues.iter().map(|url| format!("[[events]]\nkind = 'sqs'\nqueue_url = '{url}'\n"));
        let (stack, channel) = (subgraphs(&["web", "db"]), slack_channel(&slack) + "min_severity = 'low'\n");
        let tables = [YEARLY, &stack, &channel, &server(port), &tokens(), &queues.collect::<String>()];
        driftd.watch(&root, &tables.join("\n"));
    };
    configure(&[made("queue_url"), "https://sqs.us-east-1.amazonaws.com/123456789012/missing"]);
    let mut served = Served::start(&driftd, port);
    let scans = |served: &mut Served| served.daemon.process().stderr().matches(" scanned ").count();
    let told = |words: &str| slack.messages().iter().map(text_of).find(|text| text.contains(words));
    wait_until("the first scan, and word of the missing queue", || {
        scans(&mut served) == 1 && told("check `queue_url`").is_some()
    });
    assert_eq!(metric(&served, r#"event_queue_up{queue="us-east-1/123456789012/missing"}"#), 0);
    let checked = driftd.run(&["check"]).exits(1);
    checked.says("driftd: the queue answers").says("missing: SQS refused GetQueueAttributes");

    let edit = opened_ssh("edit", made("web"), CONSOLE);
    let mut failed = opened_ssh("failed", made("db"), CONSOLE);
    failed["errorCode"] = "Client.UnauthorizedOperation".into();
    let records = json!([failed, opened_ssh("unknown", "sg-0123456789abcdef0", CONSOLE), edit, edit]);
    moto.python(&format!(
        "for group in [{:?}, {:?}]:\n    boto3.client('ec2').authorize_security_group_ingress(\n        \
             GroupId=group, IpProtocol='tcp', FromPort=22, ToPort=22, CidrIp='0.0.0.0/0')\n\
         boto3.client('sqs').send_message(QueueUrl={:?}, MessageBody='not JSON')\n\
         boto3.client('events').put_events(Entries=[\n    \
             dict(Source='aws.ec2', DetailType='AWS API Call via CloudTrail', Detail=json.dumps(record))\n    \
             for record in json.loads({})])",
        made("web"),
        made("db"),
        made("queue_url"),
        Value::from(records.to_string())
    ));
    wait_until("the alert, and its scan's end", || {
        told("aws_security_group.web").is_some() && scans(&mut served) == 2
    });
    let alert = told("aws_security_group.web").unwrap();
    assert!(alert.contains("oncall@example.com"), "{alert}");
    // The other group has drifted too, and no event has named it.
    assert_eq!(served.get("/findings?group=drift")["findings"].as_array().unwrap().len(), 1);
    let counted = |served: &Served, outcome| {
        metric(served, &format!(r#"events_total{{source="123456789012/driftd",outcome="{outcome}"}}"#))
    };
    wait_until("all to be counted", || {
        ["taken", "repeated", "unmatched"].map(|of| counted(&served, of)) == [1; 3]
    });

    for call in 0..20 {
        served
            .api("POST", "/events", &opened_ssh(&format!("deploy {call}"), made("db"), TERRAFORM).to_string())
            .is(202);
    }
    assert_eq!(served.api("POST", "/events", &edit.to_string()).is(202).json()["repeated"], 1);
    configure(&[made("queue_url")]);
    served.daemon.process().signal(Signal::SIGHUP);
    served.wait_for_json("/status", |status| status["notices"] == json!([]));
    wait_until("the scan after the deploy", || told("aws_security_group.db").is_some());
    served.wait_for_json("/stacks/prod", |stack| stack["scanning_by"].is_null());
    let asked = json!({ "QueueUrl": made("queue_url"), "AttributeNames": ["All"] });
    let queue = &moto.call("sqs", "get_queue_attributes", asked)["Attributes"];
    assert_eq!(
        [&queue["ApproximateNumberOfMessages"], &queue["ApproximateNumberOfMessagesNotVisible"]],
        ["0"; 2]
    );
    assert_eq!(scans(&mut served), 3);
    served.daemon.stop().succeeds().never_says(PARAMETER);
    assert!(driftd.files_holding(PARAMETER).is_empty());
}

/// A state with an object in each cloud. No engine can plan it, but its keys are stored before one tries.
fn state_of_four_clouds() -> Root {
    let google = "projects/shop/global/firewalls/fire";
    let resources = [
        ("aws_security_group", "group", json!({
            "id": "sg-0a1b2c3d", "arn": "arn:aws:ec2:us-east-1:123456789012:security-group/sg-0a1b2c3d",
        })),
        ("azurerm_network_security_group", "network", json!({ "id": AZURE_GROUP, "name": "web" })),
        ("google_compute_firewall", "firewall", json!({
            "id": google, "name": "fire", "project": "shop",
            "self_link": format!("https://www.googleapis.com/compute/v1/{google}"),
        })),
        ("kubernetes_config_map_v1", "settings", json!({
            "id": "shop/settings", "metadata": [{ "name": "settings", "namespace": "shop" }],
        })),
    ]
    .map(|(of_type, name, attributes)| json!({
        "mode": "managed", "type": of_type, "name": name, "provider": "provider[\"terraform.io/builtin/terraform\"]",
        "instances": [{ "schema_version": 0, "attributes": attributes }],
    }));
    let state = json!({
        "version": 4, "terraform_version": "1.11.5", "serial": 1, "lineage": "four", "outputs": {}, "resources": resources,
    });
    let root = Root::new(Engine::Tofu);
    root.write("main.tf", "terraform {}\n").write("terraform.tfstate", &state.to_string());
    root
}

/// As the stack `name`, once its first scan has ended.
fn serve_as(name: &str, driftd: &Driftd, root: &Root) -> Served {
    let (port, subgraphs) = (free_port(), subgraphs(&["group", "network", "firewall", "settings"]));
    driftd.configure(&format!(
        "[[stack]]\nname = {name:?}\npath = {:?}\nengine = 'tofu'\n{YEARLY}{subgraphs}{}{}\
         [[token]]\nname = 'cloud'\nsecret = '{SENDER}'\nrole = 'events'\nstacks = 'prod'\n\
         [[token]]\nname = 'other'\nsecret = '{OTHER_SENDER}'\nrole = 'events'\nstacks = 'staging'",
        root.dir(),
        server(port),
        tokens()
    ));
    let served = Served::start(driftd, port);
    served.wait_for_json(&format!("/stacks/{name}"), |stack| {
        !stack["status"].is_null() && stack["scanning_by"].is_null()
    });
    served
}

#[test]
fn each_sender_reaches_its_own_subgraph_with_a_token_that_can_do_nothing_else() {
    let (root, driftd) = (state_of_four_clouds(), Driftd::new());
    let served = serve_as("prod", &driftd, &root);
    let address = format!("{EVENTS}?token={SENDER}&api-version=2018-01-01");
    let push = |document: &Value| served.send("POST", &address, &[], &document.to_string());

    let grid = json!([{
        "id": "azure", "eventType": "Microsoft.Resources.ResourceWriteSuccess", "eventTime": now(), "subject": AZURE_GROUP,
        "data": {
            "resourceUri": AZURE_GROUP, "operationName": "Microsoft.Network/networkSecurityGroups/write",
            "status": "Succeeded", "correlationId": "one", "subscriptionId": "00000000-0000-0000-0000-000000000001",
            "claims": { "http://schemas.xmlsoap.org/ws/2005/05/identity/claims/upn": "oncall@example.com" },
        },
    }]);
    let entry = json!({
        "insertId": "google", "timestamp": now(), "logName": "projects/shop/logs/cloudaudit.googleapis.com%2Factivity",
        "resource": { "type": "gce_firewall_rule", "labels": { "project_id": "shop" } },
        "protoPayload": {
            "@type": "type.googleapis.com/google.cloud.audit.AuditLog", "serviceName": "compute.googleapis.com",
            "methodName": "v1.compute.firewalls.patch", "resourceName": "projects/shop/global/firewalls/fire",
            "authenticationInfo": { "principalEmail": "oncall@example.com" },
        },
    });
    let data = base64::engine::general_purpose::STANDARD.encode(entry.to_string());
    let pub_sub = json!({ "message": { "data": data, "messageId": "1" }, "subscription": "projects/shop/subscriptions/s" });
    let item = |number| {
        json!({
            "auditID": format!("item {number}"), "stage": "ResponseComplete", "verb": "patch", "userAgent": "kubectl/v1.34.3",
            "user": { "username": "oncall@example.com" }, "responseStatus": { "code": 200 },
            "objectRef": { "resource": "configmaps", "namespace": "shop", "name": "settings", "apiVersion": "v1" },
            "requestReceivedTimestamp": now(), "stageTimestamp": now(), "responseObject": { "data": PARAMETER.repeat(400) },
        })
    };
    let batch = json!({ "kind": "EventList", "apiVersion": "audit.k8s.io/v1", "items": Vec::from_iter((0..400).map(item)) });
    for (document, subgraph, count) in [
        (opened_ssh("aws", "sg-0a1b2c3d", CONSOLE), "group", 1),
        (grid, "network", 1),
        (pub_sub, "firewall", 1),
        (batch, "settings", 400),
    ] {
        let of_another = served.with_token(OTHER_SENDER, "POST", EVENTS, &document.to_string()).is(202);
        assert_eq!(of_another.json(), json!({ "taken": 0, "repeated": 0, "unmatched": count, "queued": {} }));
        let first =
            json!({ "taken": count, "repeated": 0, "unmatched": 0, "queued": { "prod": [subgraph] } });
        assert_eq!(push(&document).is(202).json(), first);
        assert_eq!(
            push(&document).is(202).json(),
            json!({ "taken": 0, "repeated": count, "unmatched": 0, "queued": {} })
        );
    }
    let mut elsewhere = opened_ssh("elsewhere", "sg-0a1b2c3d", CONSOLE);
    elsewhere["awsRegion"] = "eu-west-1".into();
    let revert = opened_ssh("revert", "sg-0a1b2c3d", &format!("{TERRAFORM} driftd-revert"));
    for harmless in [elsewhere, revert, json!(null), json!([[1], { "Records": 7 }])] {
        assert_eq!(push(&harmless).is(202).json()["queued"], json!({}), "{harmless}");
    }
    served.send("POST", &address, &[], "not JSON").is(400);

    let validation = json!([{ "eventType": "Microsoft.EventGrid.SubscriptionValidationEvent", "data": { "validationCode": "5e1" } }]);
    assert_eq!(push(&validation).is(200).json()["validationResponse"], "5e1");
    let consent = served.send("OPTIONS", &address, &[("webhook-request-origin", "eventgrid.azure.net")], "");
    assert_eq!(consent.is(200).header("webhook-allowed-origin"), "eventgrid.azure.net");

    for (token, in_header, in_address) in [
        (SENDER, 202, 202),
        (OPERATOR, 202, 403),
        (PIPELINE, 202, 403),
        (VIEWER, 403, 403),
        ("wrong", 401, 401),
    ] {
        served.with_token(token, "POST", EVENTS, "{}").is(in_header);
        served.send("POST", &format!("{EVENTS}?token={token}"), &[], "{}").is(in_address);
    }
    for (method, path) in
        [("GET", "/"), ("GET", "/metrics"), ("GET", "/api/v1/findings"), ("POST", "/api/v1/stacks/prod/scan")]
    {
        served.with_token(SENDER, method, path, "").is(403);
        served.send(method, &format!("{path}?token={OPERATOR}"), &[], "").is(401);
    }
    served.send("POST", "/login", &[], &format!("token={}", SENDER.replace('+', "%2B"))).is(403);
    served.daemon.stop().succeeds().never_says(SENDER).never_says(OPERATOR).never_says(PARAMETER);
    assert!(driftd.files_holding(PARAMETER).is_empty());
}

#[test]
fn keys_are_derived_once_for_a_state_and_follow_its_name() {
    let (root, driftd) = (state_of_four_clouds(), Driftd::new());
    let queued = |name: &str, id: &str| {
        let served = serve_as(name, &driftd, &root);
        served.api("POST", "/events", &opened_ssh(id, "sg-0a1b2c3d", TERRAFORM).to_string()).is(202).json()["queued"].clone()
    };
    let keys_after = |statement: &'static str| {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            sqlx::any::install_default_drivers();
            let url = format!("sqlite://{}/driftd.db", driftd.data_dir().display());
            let mut database = AnyConnection::connect(&url).await.unwrap();
            sqlx::raw_sql(statement).execute(&mut database).await.unwrap();
            driftd.run(&["scan"]);
            let stacks = sqlx::query_scalar::<_, String>("SELECT DISTINCT stack FROM resource_keys");
            stacks.fetch_all(&mut database).await.unwrap()
        })
    };
    assert_eq!(queued("prod", "first"), json!({ "prod": ["group"] }));
    assert_eq!(keys_after("DELETE FROM resource_keys"), [""; 0]);
    // As the migration leaves a database from before.
    assert_eq!(keys_after("UPDATE surveys SET keys_made_for = ''"), ["prod"]);
    assert_eq!(queued("renamed", "second"), json!({ "renamed": ["group"] }));
    assert_eq!(keys_after("SELECT 1"), ["renamed"]);
}

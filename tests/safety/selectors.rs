//! Tags and labels that something selects on.

use serde_json::json;

use crate::lab::site::{AUTO_REVERT, assert_mentions};
use crate::lab::{Cluster, Driftd, Engine, Moto, Report, Root, tool_from};

#[track_caller]
fn assert_left_alone(report: &Report, address: &str) -> String {
    let finding = report.finding(address, "out_of_band");
    assert_eq!(finding["severity"], "medium", "{finding}");
    assert_ne!(finding["action"]["status"], "reverted");
    finding["reason"].as_str().unwrap_or_default().to_owned()
}

#[test]
fn access_that_was_revoked_by_a_tag_is_not_given_back_and_a_plain_tag_is() {
    let moto = Moto::start();
    let [app, iam] = ["app", "iam"].map(|name| {
        let root = Root::new(Engine::Tofu).with_env(moto.env());
        root.copy_estate(&format!("selectors/{name}")).deploy();
        root
    });
    let driftd =
        Driftd::watching(&app, &format!("[[stack]]\nname = 'iam'\npath = {:?}\n{AUTO_REVERT}", iam.dir()));
    // The database knows the other stack as it was before its latest deploy.
    driftd.run(&["graph", "--stack", "iam"]).succeeds();
    iam.replace("main.tf", r#"["colour"]"#, r#"["colour", "later"]"#).apply();
    moto.python(
        r#"
for key in ['Owner', 'Colour', 'Shape', 'Later']:
    boto3.client('logs').tag_log_group(logGroupName=key, tags={key: 'hand'})
[blue] = boto3.client('ec2').describe_vpcs(Filters=[{'Name': 'cidr', 'Values': ['10.1.0.0/16']}])['Vpcs']
boto3.client('ec2').create_tags(Resources=[blue['VpcId']], Tags=[{'Key': 'Live', 'Value': 'hand'}])
boto3.client('iam').tag_role(RoleName='contractor', Tags=[{'Key': 'Desk', 'Value': 'hand'}])
boto3.client('ssm').add_tags_to_resource(
    ResourceType='Parameter', ResourceId='password', Tags=[{'Key': 'Owner', 'Value': 'hand'}])
"#,
    );

    let report = driftd.scan(&["--stack", "prod"]).exits(2);

    let group = |key: &str| format!("aws_cloudwatch_log_group.tagged[{key:?}]");
    assert_left_alone(&report, "aws_iam_role.contractor");
    assert_mentions(
        &assert_left_alone(&report, &group("Shape")),
        "aws_iam_role_policy.payroll selects on Shape",
    );
    assert_mentions(&assert_left_alone(&report, &group("Colour")), "in the stack iam selects on Colour");
    assert_mentions(&assert_left_alone(&report, &group("Later")), "in the stack iam selects on Later");
    assert_mentions(&assert_left_alone(&report, "aws_vpc.blue"), "data.aws_vpc.live selects on Live");
    let cloud = moto.python(
        r#"
result = {key: boto3.client('logs').list_tags_log_group(logGroupName=key)['tags'][key]
          for key in ['Owner', 'Colour', 'Shape', 'Later']}
result['role'] = boto3.client('iam').list_role_tags(RoleName='contractor')['Tags'][0]['Value']
ssm = boto3.client('ssm')
result['parameter'] = ssm.list_tags_for_resource(ResourceType='Parameter', ResourceId='password')['TagList'][0]['Value']
result['version'] = ssm.get_parameter(Name='password')['Parameter']['Version']
"#,
    );
    let expected = json!({
        "Owner": "deployed", "parameter": "deployed", "version": 1,
        "Colour": "hand", "Shape": "hand", "Later": "hand", "role": "hand",
    });
    assert_eq!(cloud, expected, "{}", report.output);
}

#[test]
fn what_an_expression_a_script_or_a_filter_finds_objects_by_is_left_alone() {
    let moto = Moto::start();
    let root = Root::new(Engine::Tofu).with_env(moto.env());
    root.copy_estate("selectors/code").deploy();
    moto.python(
        r#"
for key in ['Owner', 'Tier', 'Mount', 'Nightly', 'Criticality', 'Environment', 'Cluster']:
    boto3.client('logs').tag_log_group(logGroupName=key, tags={key: 'hand'})
ec2 = boto3.client('ec2')
[spare] = ec2.describe_network_interfaces()['NetworkInterfaces']
ec2.modify_network_interface_attribute(NetworkInterfaceId=spare['NetworkInterfaceId'], Description={'Value': 'hand'})
"#,
    );

    let report = Driftd::watching(&root, AUTO_REVERT).scan(&[]).exits(2);

    let group = |key: &str| format!("aws_cloudwatch_log_group.tagged[{key:?}]");
    for (address, by) in [
        (group("Tier"), "output.web_groups"),
        (group("Mount"), "aws_launch_configuration.worker"),
        (group("Cluster"), "aws_ssm_parameter.agent"),
        (group("Nightly"), "aws_ssm_parameter.targets"),
        ("aws_network_interface.spare".to_owned(), "data.aws_network_interfaces.pool"),
    ] {
        assert_mentions(&assert_left_alone(&report, &address), by);
    }
    assert_mentions(
        &report.action(&group("Criticality"), "blocked"),
        "also stands in terraform_data.payload",
    );
    assert_mentions(
        &report.action(&group("Environment"), "blocked"),
        "also stands in aws_guardduty_filter.quiet",
    );
    let cloud = moto.python(
        r#"
result = {key: boto3.client('logs').list_tags_log_group(logGroupName=key)['tags'][key]
          for key in ['Owner', 'Tier', 'Mount', 'Nightly', 'Criticality', 'Environment', 'Cluster']}
result['spare'] = boto3.client('ec2').describe_network_interfaces()['NetworkInterfaces'][0]['Description']
"#,
    );
    let expected = json!({
        "Owner": "deployed", "Tier": "hand", "Mount": "hand", "Nightly": "hand",
        "Criticality": "hand", "Environment": "hand", "Cluster": "hand", "spare": "hand",
    });
    assert_eq!(cloud, expected, "{}", report.output);
}

#[test]
fn a_script_counts_as_soon_as_its_module_is_called_or_changes_its_source() {
    let moto = Moto::start();
    let app = Root::new(Engine::Tofu).with_env(moto.env());
    app.copy_estate("selectors/modules").deploy();
    let tags_after = |driftd: &Driftd, key: &str| {
        let tag = "boto3.client('logs').tag_log_group(logGroupName=key, tags={key: 'hand'})";
        moto.python(&format!("for key in ['Owner', '{key}']: {tag}"));
        let report = driftd.scan(&["--stack", "prod"]).exits(2);
        let read = "boto3.client('logs').list_tags_log_group(logGroupName=key)['tags'][key]";
        let tags = moto.python(&format!("result = [{read} for key in ['Owner', '{key}']]"));
        assert_eq!(tags, json!(["deployed", "hand"]), "{key}: {}", report.output);
    };
    // Neither root is initialised again, as when a pipeline deploys from a checkout of its own.
    let call_reaper = |root: &Root, key: &str| {
        let script = format!("aws ec2 describe-volumes --filters Name=tag:{key},Values=deployed");
        root.write(&format!("{key}/reap.sh"), &script);
        let resource = r#"
resource "terraform_data" "reap" {
  provisioner "local-exec" { command = "sh ${path.module}/reap.sh" }
}"#;
        root.write(&format!("{key}/main.tf"), resource);
        root.write("reaper.tf", &format!(r#"module "reaper" {{ source = "./{key}" }}"#));
    };
    let jobs = [Engine::Tofu, Engine::Terraform].map(|engine| {
        let root = Root::new(engine);
        root.write("main.tf", r#"resource "terraform_data" "job" {}"#).deploy();
        root
    });
    let stack = |root: &Root| format!("[[stack]]\nname = '{:?}'\npath = {:?}\n", root.engine(), root.dir());
    let driftd = Driftd::watching(
        &app,
        &[&stack(&jobs[0]), &stack(&jobs[1]), AUTO_REVERT, "give_up_after = 9"].concat(),
    );
    driftd.scan(&[]).exits(0);

    for (root, key) in [(&app, "Own"), (&jobs[0], "First"), (&jobs[1], "Second"), (&jobs[1], "Moved")] {
        call_reaper(root, key);
        tags_after(&driftd, key);
    }
}

#[test]
fn a_key_counts_however_it_reaches_a_script_and_is_not_stored() {
    let moto = Moto::start();
    let app = Root::new(Engine::Tofu).with_env(moto.env());
    app.copy_estate("selectors/modules").deploy();
    let job = |variables: &[&str], command: &str| {
        let declared: String =
            variables.iter().map(|name| format!("variable {name:?} {{ default = null }}\n")).collect();
        format!(
            "{declared}resource \"terraform_data\" \"job\" {{\nprovisioner \"local-exec\" {{ command = {command:?} }}\n}}"
        )
    };
    let [stack, unit] = [Engine::Tofu; 2].map(Root::new);
    stack.write("main.tf", r#"resource "terraform_data" "job" {}"#).deploy();
    stack.write("main.tf", &job(&["a", "b", "c"], "echo stop --tags ${var.a} ${var.b} ${jsonencode(var.c)}"));
    stack.write("vars/prod.tfvars", r#"c = { Second = "CANARY" }"#);
    // It never says what the word is for.
    unit.write("main.tf", &job(&["d"], "echo stop ${var.d}"));
    unit.write("terragrunt.hcl", r#"inputs = { d = "Moved" }"#);
    unit.write(
        "terraform.tfstate",
        &stack.read("terraform.tfstate").replace(r#""lineage":""#, r#""lineage":"0"#),
    );
    let entries = format!(
        "[[stack]]\nname = 'stack'\npath = {:?}\nenv = {{ TF_VAR_a = 'Own' }}\nvariables = {{ b = 'First' }}\n\
         var_files = ['vars/prod.tfvars']\n[[stack]]\nname = 'unit'\npath = {:?}\nterragrunt = {:?}\n{AUTO_REVERT}",
        stack.dir(),
        unit.dir(),
        tool_from("terragrunt", "terragrunt")
    );
    let keys = "['Owner', 'Own', 'First', 'Second', 'Moved']";
    moto.python(&format!(
        "for key in {keys}: boto3.client('logs').tag_log_group(logGroupName=key, tags={{key: 'hand'}})"
    ));

    let driftd = Driftd::watching(&app, &entries);
    let report = driftd.scan(&["--stack", "prod"]).exits(2);

    let read = "boto3.client('logs').list_tags_log_group(logGroupName=key)['tags'][key]";
    let tags = moto.python(&format!("result = [{read} for key in {keys}]"));
    assert_eq!(tags, json!(["deployed", "hand", "hand", "hand", "hand"]), "{}", report.output);
    let blocked = report.action(r#"aws_cloudwatch_log_group.tagged["Moved"]"#, "blocked");
    assert_mentions(&blocked, "terraform_data.job in the stack unit");
    driftd.scan(&["--stack", "stack"]);
    assert_eq!(driftd.files_holding("CANARY"), [] as [std::path::PathBuf; 0]);
}

#[test]
fn a_tag_waits_while_a_folder_that_is_scanned_with_it_cannot_be_read() {
    let moto = Moto::start();
    let root = Root::new(Engine::Tofu).with_env(moto.env());
    root.copy_estate("selectors/modules").deploy();
    root.write("../security/main.tf", "terraform {\n  backend \"local\" {}\n}");
    root.write("../security/terraform.tfstate", "cut short");
    moto.python("boto3.client('logs').tag_log_group(logGroupName='Owner', tags={'Owner': 'hand'})");
    let (driftd, both) = (Driftd::beside(&root), format!("{}/..", root.dir()));
    let owner = || {
        moto.python(
            "result = boto3.client('logs').list_tags_log_group(logGroupName='Owner')['tags']['Owner']",
        )
    };

    driftd.run(&["scan", &both, "--revert"]).exits(1).says("may select on Owner");
    assert_eq!(owner(), "hand");

    std::fs::remove_dir_all(root.path().join("../security")).unwrap();
    driftd.run(&["scan", &both, "--revert"]).exits(0);
    assert_eq!(owner(), "deployed");
}

#[test]
fn labels_that_select_are_neither_put_back_nor_removed_and_a_plain_one_is() {
    let cluster = Cluster::start();
    let root = Root::new(Engine::Terraform).with_env(cluster.env());
    root.copy_estate("selectors/cluster").deploy();
    let edits = [
        ("namespace/partner", "zone", "kubernetes_namespace_v1.partner"),
        ("namespace/sandbox", "zone", "kubernetes_namespace_v1.sandbox"),
        ("clusterrole/secrets", "example.com/support", "kubernetes_cluster_role_v1.secrets"),
        ("configmap/selected", "zone", r#"kubernetes_config_map_v1.labelled["selected"]"#),
    ];
    let label = |object: &str, key: &str| {
        cluster.kubectl(&["get", object, "--output=json"]).succeeds().json()["metadata"]["labels"][key].take()
    };
    for (object, key, _) in edits.into_iter().chain([("configmap/plain", "Zone", "")]) {
        cluster.kubectl(&["label", "--overwrite", object, &format!("{key}=hand")]).succeeds();
    }

    let reverting = format!("{AUTO_REVERT}remove_added_keys = true");
    let driftd =
        Driftd::watching(&root, &format!("[[stack]]\nname = 'unreadable'\npath = 'nowhere'\n{reverting}"));
    let in_doubt = driftd.scan(&["--stack", "prod"]).exits(2);
    assert_mentions(
        &in_doubt.action(r#"kubernetes_config_map_v1.labelled["plain"]"#, "blocked"),
        "unreadable",
    );
    assert_eq!(label("configmap/plain", "Zone"), "hand");

    driftd.watch(&root, &reverting);
    let report = driftd.scan(&[]).exits(2);

    for (object, key, address) in edits {
        assert_left_alone(&report, address);
        assert_eq!(label(object, key), "hand", "{object}");
    }
    assert_eq!(label("configmap/plain", "Zone"), "deployed", "{}", report.output);
    assert_eq!(label("configmap/shared", "tier"), "web");
    assert_eq!(report.find(r#"kubernetes_config_map_v1.labelled["shared"]"#, "out_of_band"), None);
}

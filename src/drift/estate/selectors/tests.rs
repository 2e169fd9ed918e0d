use serde_json::json;

use super::*;
use crate::drift::judge::tests::model::{Estate, LOGS};
use crate::drift::judge::tests::{KEY, RULES};
use crate::drift::model::finding::Severity;

fn selects(by: &str, values: &Value, of_type: &str, key: &str) -> bool {
    let found = selectors_in([(&by.parse().unwrap(), values)].into_iter(), &Knowledge::new(&RULES, &KEY));
    let selectors = Selectors::new(&KEY, found.iter().map(|selector| (None, selector)));
    selectors.selecting(&format!("{of_type}.a").parse().unwrap(), key).is_some()
}

fn policy(statement: Value) -> Value {
    json!({ "policy": json!({ "Statement": [statement] }).to_string() })
}

fn testing(key: &str) -> Value {
    policy(json!({ "Condition": { "StringEquals": { key: "x" } } }))
}

#[test]
fn aws_resources_select_in_many_ways_and_only_conditions_ignore_letter_case() {
    let pair = json!([{ "type": "STRINGEQUALS", "key": "Colour", "value": "x" }]);
    let query = json!({ "TagFilters": [{ "Key": "Colour", "Values": ["x"] }] }).to_string();
    for (by, values, is_caseless) in [
        ("aws_iam_policy.a", testing("aws:ResourceTag/Colour"), true),
        ("aws_s3_bucket_policy.a", testing("s3:ExistingObjectTag/colour"), true),
        ("aws_iam_policy.a", testing("rds:db-tag/COLOUR"), true),
        ("aws_iam_policy.a", policy(json!({ "Resource": "b/${aws:PrincipalTag/Colour, 'none'}/*" })), true),
        (
            "aws_iam_policy.a",
            policy(json!({ "Condition": { "ForAnyValue:StringEquals": { "aws:TagKeys": ["Colour"] } } })),
            true,
        ),
        ("vault_aws_secret_backend_role.a", testing("aws:ResourceTag/Colour"), true),
        ("aws_backup_selection.a", json!({ "selection_tag": pair }), false),
        (
            "aws_dlm_lifecycle_policy.a",
            json!({ "policy_details": [{ "target_tags": { "Colour": "x" } }] }),
            false,
        ),
        (
            "aws_s3_bucket_lifecycle_configuration.a",
            json!({ "rule": [{ "filter": [{ "tag": pair }] }] }),
            false,
        ),
        (
            "aws_s3_bucket_lifecycle_configuration.a",
            json!({ "rule": [{ "filter": [{ "and": [{ "tags": { "Colour": "x" } }] }] }] }),
            false,
        ),
        ("aws_ssm_association.a", json!({ "targets": [{ "key": "tag:Colour", "values": ["x"] }] }), false),
        ("aws_ssm_association.a", json!({ "targets": [{ "key": "tag-key", "values": ["Colour"] }] }), false),
        ("aws_codedeploy_deployment_group.a", json!({ "ec2_tag_set": [{ "ec2_tag_filter": pair }] }), false),
        ("aws_resourcegroups_group.a", json!({ "resource_query": [{ "query": query }] }), false),
        (
            "aws_rbin_rule.a",
            json!({ "resource_tags": [{ "resource_tag_key": "Colour", "resource_tag_value": "x" }] }),
            false,
        ),
        (
            "aws_cloudformation_stack.a",
            json!({ "template_body": "If: !Ref x\n\taws:ResourceTag/Colour: x\nB: c" }),
            true,
        ),
        (
            "aws_cloudformation_stack.a",
            json!({ "template_body": "Condition:\n  aws:ResourceTag/Colour: !Ref x\n" }),
            true,
        ),
        (
            "kubernetes_manifest.a",
            json!({ "manifest": { "subnetSelectorTerms": [{ "tags": { "Colour": "x" } }] } }),
            false,
        ),
        ("helm_release.a", json!({ "values": ["args:\n- --aws-zone-tags=Colour=x\nb: c"] }), false),
        ("data.aws_subnets.a", json!({ "tags": { "Colour": "x" } }), false),
        ("data.aws_vpc.a", json!({ "filter": [{ "name": "tag:Colour", "values": ["x"] }] }), false),
    ] {
        let finds = |of_type, key| selects(by, &values, of_type, key);
        assert!(finds("aws_vpc", "Colour"), "{by}: {values}");
        assert_eq!(finds("aws_vpc", "cOlour"), is_caseless, "{by}: {values}");
        assert!(!["Name", "Type"].into_iter().any(|key| finds("aws_vpc", key)), "{by}: {values}");
    }
}

#[test]
fn kubernetes_selectors_are_found_in_blocks_manifests_and_yaml() {
    let expression = json!([{ "key": "colour", "operator": "Exists", "values": null }]);
    for (by, values) in [
        ("kubernetes_service_v1.a", json!({ "spec": [{ "selector": { "colour": "x", "name": "y" } }] })),
        (
            "kubernetes_network_policy_v1.a",
            json!({ "spec": [{ "pod_selector": [{ "match_expressions": expression }] }] }),
        ),
        (
            "kubernetes_manifest.a",
            json!({ "manifest": { "value": { "spec": { "selector": { "matchLabels": { "colour": "x" } } } } } }),
        ),
        (
            "kubernetes_service_v1.a",
            json!({ "spec": [{ "selector": { "colour": "x", "name": "y", "operator": "z" } }] }),
        ),
        (
            "kubernetes_manifest.a",
            json!({ "manifest": { "expression": "oldObject.metadata.labels['colour'] == 'x'" } }),
        ),
        (
            "kubernetes_manifest.a",
            json!({ "manifest": { "expression": "object.metadata.labels.colour.size() > 0" } }),
        ),
        (
            "kubernetes_manifest.a",
            json!({ "manifest": { "expression": "'colour' in object.metadata.labels" } }),
        ),
        (
            "helm_release.a",
            json!({ "values": ["a: 1\n---\nmonitor:\n  ruleSelector:\n    matchLabels: {colour: x}\n"] }),
        ),
        ("kubectl_manifest.a", json!({ "yaml_body": "spec:\r\n  labelSelector: tier=web,colour!=x\r\n" })),
    ] {
        assert!(selects(by, &values, "kubernetes_secret", "colour"), "{by}");
        assert!(!selects(by, &values, "kubernetes_secret", "Colour"), "{by}");
    }
}

#[test]
fn a_key_that_is_mentioned_where_tags_are_spoken_of_may_select() {
    let backup = json!({ "selections": { "tags": { "pii": { "tag_key": { "@@assign": "colour" } } } } });
    // `aws ec2 describe-volumes --filters Name=tag:colour`
    let encoded = "YXdzIGVjMiBkZXNjcmliZS12b2x1bWVzIC0tZmlsdGVycyBOYW1lPXRhZzpjb2xvdXI=";
    // `consul -retry-join "provider=aws tag_key=colour"`, through gzip
    let packed =
        "H4sIAAAAAAAAA0vOzysuzVHQLUotKarUzcrPzFNQKijKL8tMSS2yTSwvVihJTI/PTq20Tc7PyS8tUgIAbqyd+DAAAAA=";
    let relabelling = json!({ "source_labels": ["__meta_kubernetes_service_label_example_com_tier"] });
    assert!(selects("any_thing.a", &relabelling, "kubernetes_service", "example.com/tier"));
    for values in [
        json!({ "values": ["labelFilter: colour=x"] }),
        json!({ "args": ["--label-filter=first=x,colour=x"] }),
        json!({ "args": ["--label-filter", "colour=x"] }),
        json!({ "command": "set -e\nkubectl delete pods \\\n  -l colour=x" }),
        json!({ "command": "kubectl get --selector='colour=x'" }),
        json!({ "env": [{ "name": "WATCH_LABEL", "value": "colour" }] }),
        json!({ "manifest": { "dataFrom": [{ "find": { "tags": { "colour": "x" } } }] } }),
        json!({ "user_data": "retry_join = [\"provider=aws tag_key=colour\"]" }),
        json!({ "user_data": encoded }),
        json!({ "user_data": packed }),
        json!({ "variables": { "TARGET_TAGS": r#"{"colour":"x"}"# } }),
        json!({ "variables": { "TAG_SELECTOR": "colour:x" } }),
        json!({ "input": r#"{"selector":{"colour":"x"}}"# }),
        json!({ "config": "- source_labels: [__meta_ec2_tag_colour]\n  action: keep" }),
        json!({ "script": "curl $HOST/meta-data/tags/instance/colour" }),
        json!({ "script": "kubectl get cm -lcolour=x" }),
        json!({ "content": backup.to_string() }),
        json!({ "expression": "object.metadata.labels.exists(\n  key,\n  key == 'colour')" }),
        json!({ "code": "find(TagFilters=[\n  {\"Key\": \"colour\"},\n])" }),
        json!({ "user_data": "cat > f <<EOF\ntags:\n  \"colour\": x\nEOF" }),
        json!({ "script": "KEY=colour\n\nstop --tag \"$KEY\"" }),
        json!({ "args": ["delete", "-l", "$(KEY)"], "env": [{ "name": "KEY", "value": "colour" }] }),
        json!({ "description": "Stops instances by tag", "variables": { "MARKER": "colour" } }),
        json!({ "manifest": { "match": { "labels": { "colour": "" } } } }),
        json!({ "values": ["match:\n  labels:\n    colour:\nb: c"] }),
        json!({ "config": "- job: a\n  labels:\n    colour: x" }),
        json!({ "config": "a: 1\na: 2\nfind:\n  labels:\n    colour: x" }),
        json!({ "args": ["labelselector=colour=x"] }),
        json!({ "config": "ec2_tagname: \"colour\"" }),
        json!({ "variables": { "INSTANCETAGKEY": "colour" } }),
        json!({ "input": r#"{"Targets":[{"Key":"tag-key","Values":["colour"]}]}"# }),
        json!({ "cost_filter": [{ "name": "TagKeyValue", "values": ["user:colour$x"] }] }),
        json!({ "insecure_value": "cluster.name: search\ndiscovery.ec2.tag.colour: live\n" }),
        json!({ "data": { "a.yaml": "discovery.service-labels.colour: 'true'\nb: c" } }),
        json!({ "group_by": [{ "type": "TAG", "key": "colour" }] }),
    ] {
        assert!(selects("any_thing.a", &values, "aws_vpc", "colour"), "{values}");
        assert!(!selects("any_thing.a", &values, "aws_vpc", "Colour"), "{values}");
    }
    assert!(selects(
        "any_thing.a",
        &json!({ "script": "find --tag 'Cost Center'" }),
        "aws_vpc",
        "Cost Center"
    ));
    for (by, values) in [
        ("any_thing.a", json!({ "description": "the staging colour", "variables": { "colour": "x" } })),
        ("any_thing.a", json!({ "actions": ["ec2:CreateTags"], "name": "colour" })),
        ("any_thing.a", json!({ "script": "docker tag a b", "tags": { "colour": "colour" } })),
        ("helm_release.a", json!({ "values": ["podLabels:\n  colour: x\nimage:\n  tag: colour\n"] })),
        ("data.terraform_remote_state.a", json!({ "outputs": { "shared_tags": { "colour": "x" } } })),
    ] {
        assert!(!selects(by, &values, "aws_vpc", "colour"), "{values}");
    }
}

#[test]
fn a_condition_selects_with_an_empty_value() {
    let values = policy(json!({ "Condition": { "StringEquals": { "aws:ResourceTag/Grant": "" } } }));
    assert!(selects("aws_iam_policy.a", &values, "aws_vpc", "grant"));
}

#[test]
fn a_selector_that_names_no_whole_key_counts_for_each_that_it_can_mean() {
    let filter = |name, value| json!({ "filter": [{ "name": name, "values": [value] }] });
    let annotated = |name: &str| json!({ "metadata": [{ "annotations": { name: "web" } }] });
    let script =
        |filter| json!({ "script": format!("aws ec2 describe-tags --filters Name={filter},Values=x") });
    let helm = json!({ "set": [{ "name": r"ingress.annotations.alb\.ingress\.kubernetes\.io/subnets" }] });
    for (by, values, selected) in [
        ("data.aws_vpc.a", filter("tag-value", "x"), "Name Nightly Owner"),
        ("data.aws_vpc.a", filter("tag-key", "Night*"), "Nightly"),
        ("data.aws_vpc.a", filter("vpc-id", "*"), ""),
        ("any_thing.a", script("tag-value"), "Name Nightly Owner"),
        ("any_thing.a", json!({ "ec2_tag_filter": [{ "type": "VALUE_ONLY" }] }), "Name Nightly Owner"),
        ("any_thing.a", script("tag:Name"), "Name"),
        ("any_thing.a", json!({ "code": "find([{'Name': 'tag:' + Owner, 'Values': ['x']}])" }), "Owner"),
        ("any_thing.a", script("resource-id"), ""),
        ("any_thing.a", json!({ "script": "find --tag-key Owner --tag-value x" }), "Owner"),
        ("kubernetes_ingress_v1.a", annotated("alb.ingress.kubernetes.io/security-groups"), "Name"),
        ("kubernetes_service.a", annotated("service.beta.kubernetes.io/aws-load-balancer-subnets"), "Name"),
        ("kubernetes_ingress_v1.a", annotated("alb.ingress.kubernetes.io/scheme"), ""),
        ("helm_release.a", helm, "Name"),
    ] {
        let keys = ["Name", "Nightly", "Owner"].into_iter();
        let found: Vec<&str> = keys.filter(|key| selects(by, &values, "aws_subnet", key)).collect();
        assert_eq!(found.join(" "), selected, "{values}");
    }
}

#[test]
fn azure_ignores_letter_case_and_google_reads_filters() {
    let rule = json!({ "policy_rule": json!({ "if": { "field": "tags['Colour']" } }).to_string() });
    assert!(selects("azurerm_policy_definition.a", &rule, "azurerm_key_vault", "COLOUR"));
    let filter = json!({ "filter": "metadata.user_labels.\"colour\" = \"x\"" });
    assert!(selects("google_monitoring_group.a", &filter, "google_compute_instance", "colour"));
}

#[test]
fn a_resources_own_tags_and_labels_select_nothing() {
    let tags = json!({ "Colour": "x" });
    let template = json!({ "tags": tags, "tags_all": tags, "tag_specifications": [{ "tags": tags }] });
    assert!(!selects("aws_launch_template.a", &template, "aws_vpc", "Colour"));
    assert!(!selects("data.aws_vpc.a", &template, "aws_vpc", "Colour"));
    let pod = json!({ "metadata": [{ "labels": tags }], "spec": [{ "template": [{ "metadata": [{ "labels": tags }] }] }] });
    assert!(!selects("kubernetes_deployment.a", &pod, "kubernetes_secret", "Colour"));
}

fn severity_of_edited(estate: Estate, key: &str) -> Option<Severity> {
    let mut estate = estate.with(LOGS, json!({ "tags": { key: "a" } }), json!({}));
    estate.by_hand(LOGS, json!({ "tags": { key: "hand" } })).judge().open[0].finding.severity
}

#[test]
fn an_element_that_leaves_a_tags_json_value_is_rated_as_that_tag() {
    for (key, severity) in
        [("Access", Severity::Medium), ("Colour", Severity::Medium), ("Owner", Severity::Low)]
    {
        let estate = Estate::default().with("aws_iam_policy.a", testing("aws:ResourceTag/colour"), json!({}));
        let mut estate = estate.with(LOGS, json!({ "tags": { key: r#"{"users":["a","b"]}"# } }), json!({}));
        let judgement = estate.by_hand(LOGS, json!({ "tags": { key: r#"{"users":["a"]}"# } })).judge();
        assert_eq!(judgement.open[0].finding.severity, Some(severity), "{key}");
    }
}

#[test]
fn a_selected_tag_is_not_low_unless_the_user_names_that_key() {
    let guarded =
        |estate: Estate| estate.with("aws_iam_policy.a", testing("aws:ResourceTag/colour"), json!({}));
    let low = |attribute| {
        Estate::default().ruled_by(&format!("[[rule]]\nattribute = '{attribute}'\nseverity = 'low'"))
    };
    assert_eq!(severity_of_edited(guarded(Estate::default()), "Colour"), Some(Severity::Medium));
    assert_eq!(severity_of_edited(guarded(Estate::default()), "Owner"), Some(Severity::Low));
    assert_eq!(severity_of_edited(guarded(low("tags")), "Colour"), Some(Severity::Medium));
    assert_eq!(severity_of_edited(guarded(low("tags.Colour")), "Colour"), Some(Severity::Low));
    assert_eq!(severity_of_edited(low("tags"), "Backup"), Some(Severity::Low));
}

#[test]
fn a_policy_selects_as_it_really_is_in_this_scan_and_in_those_that_leave_it_out() {
    const POLICY: &str = "aws_iam_policy.a";
    let mut estate = Estate::of_logs().with(POLICY, policy(json!({ "Effect": "Allow" })), json!({}));
    estate.by_hand(POLICY, testing("aws:ResourceTag/A")).by_hand(LOGS, json!({ "tags": { "A": "hand" } }));
    let judgement = estate.judge();
    assert_eq!(judgement.open[1].finding.severity, Some(Severity::Medium));
    let remembered =
        selectors_in_drift([&judgement.open[0].finding].into_iter(), &Knowledge::new(&RULES, &KEY));
    assert_eq!(Some(remembered), judgement.selected_by_hand);
}

#[test]
fn a_key_that_is_a_secret_in_its_own_stack_still_selects_and_is_not_stored() {
    let other = Estate::default().with(
        "aws_iam_policy.a",
        testing("aws:ResourceTag/Colour"),
        json!({ "password": "Colour" }),
    );
    let mut estate = Estate::default();
    estate.beside(&other);
    assert!(!json!(estate.neighbours["other"].selectors).to_string().to_lowercase().contains("colour"));
    assert_eq!(severity_of_edited(estate, "Colour"), Some(Severity::Medium));
}

#[test]
fn commonly_functional_keys_are_not_low_and_plain_ones_are() {
    let functional = "Backup backup-plan SCHEDULE RetentionDays access-level AutoStop TTL AutoPatch DoNotKeep InstanceTTL SageMaker UseWithCodeDeploy PatchGroup \
        karpenter.sh/discovery consul.hashicorp.com/service-ignore common.k8s.elastic.co/type konghq.com/ca-cert \
        acme.com/route Acme.NET/route acme.cloud:route app.kubernetes.io/instance eks:cluster-name DoNotDelete";
    for key in functional.split_whitespace() {
        assert_eq!(severity_of_edited(Estate::default(), key), Some(Severity::Medium), "{key}");
    }
    for key in
        "Name Owner Team Env Environment CostCenter Project ManagedBy TerraformManaged Seattle Dispatcher Cost.Center team/lead"
            .split(' ')
    {
        assert_eq!(severity_of_edited(Estate::default(), key), Some(Severity::Low), "{key}");
    }
}

#[test]
fn a_description_that_a_filter_searches_by_is_not_low() {
    let filter = json!([{ "name": "description", "values": ["live*"] }]);
    let request = json!({ "Filters": [{ "Name": "description", "Values": ["live*"] }] });
    for (values, severity) in [
        (json!({}), Severity::Low),
        (json!({ "filters": filter }), Severity::Medium),
        (json!({ "input": request.to_string() }), Severity::Medium),
        (
            json!({ "script": "aws ec2 describe-images --filters Name=description,Values=live" }),
            Severity::Medium,
        ),
    ] {
        let estate = Estate::default().with("any_thing.a", values.clone(), json!({}));
        let mut estate = estate.with(LOGS, json!({ "description": "a" }), json!({}));
        let judgement = estate.by_hand(LOGS, json!({ "description": "hand" })).judge();
        assert_eq!(judgement.open[0].finding.severity, Some(severity), "{values}");
    }
}

#[test]
fn the_rules_read_a_script_that_does_not_speak_of_tags() {
    let text = "aws ec2 describe-images --filters Name=description,Values=live --owners Colour";
    let script = Script { place: "t.a".to_owned(), texts: vec![text.into()], about_tags: Vec::new() };
    let code = CodeSelectors { scripts: vec![script], ..CodeSelectors::default() };
    let found = code.selectors(&Estate::default().pass().state, &Knowledge::new(&RULES, &KEY));
    let selectors = Selectors::new(&KEY, found.iter().map(|selector| (None, selector)));
    let by = |key| selectors.selecting(&"aws_ami.a".parse().unwrap(), key);
    assert_eq!((by("description").as_deref(), by("Colour")), (Some("t.a selects on"), None));
}

#[test]
fn a_key_is_found_where_it_is_joined_to_its_value() {
    let values = json!({ "script": "ansible-playbook --limit tag_db_role_replica reseed.yml" });
    assert!(selects("any_thing.a", &values, "aws_instance", "db_role"));
    assert!(!selects("any_thing.a", &values, "aws_instance", "replica"));
}

#[test]
fn a_key_is_found_however_it_is_escaped() {
    for spelled in [r"acme\.com/public", "acme.com~public", "acme[.]com/public", r"acme\\.com\/public"] {
        let values = json!({ "script": format!("kubectl get -o jsonpath={{.metadata.labels.{spelled}}}") });
        assert!(selects("any_thing.a", &values, "kubernetes_service", "acme.com/public"), "{spelled}");
        assert!(!selects("any_thing.a", &values, "kubernetes_service", "acme.com/team"), "{spelled}");
    }
}

#[test]
fn a_value_that_a_program_is_handed_may_be_the_key_that_it_selects_on() {
    for (values, is_given) in [
        (json!({ "environment": [{ "variables": { "OPT_IN": "Nightly" } }] }), true),
        (json!({ "container": [{ "env": [{ "name": "OPT_IN", "value": "Nightly=true" }] }] }), true),
        (json!({ "args": ["--only=Weekly,Nightly"] }), true),
        (json!({ "input": r#"{"keys":["Nightly"]}"# }), true),
        (json!({ "data": { ".env": "A=1\nOPT_IN=\"Nightly\"\n" } }), true),
        (json!({ "data": { "a.yaml": "port: 80\nbackends: Nightly=live\n" } }), true),
        (json!({ "data": { ".env": "Nightly=1\nB=2\n" } }), false),
        (json!({ "environment": [{ "variables": { "Nightly": "true" } }] }), false),
        (json!({ "value": "The Nightly job runs at two" }), false),
        (json!({ "name": "Nightly" }), false),
    ] {
        assert_eq!(selects("any_thing.a", &values, "aws_ebs_volume", "Nightly"), is_given, "{values}");
    }
}

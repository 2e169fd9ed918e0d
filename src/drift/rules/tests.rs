use serde_json::json;

use super::*;
use crate::drift::model::finding::Severity::{High, Low, Medium};
use crate::drift::model::path::AttributePath;

fn with(user: &str) -> Rules {
    Rules::new(vec![("mine.toml".to_owned(), toml::from_str(user).unwrap())]).unwrap()
}

fn on<'a>(rules: &'a Rules, address: &str) -> ResourceRules<'a> {
    rules.for_resource(&address.parse().unwrap())
}

fn path(text: &str) -> AttributePath {
    text.parse().unwrap()
}

fn severity(rules: &Rules, address: &str, at: &str) -> Option<Severity> {
    on(rules, address).rate(&path(at)).map_or(Some(Medium), |rating| rating.severity)
}

fn error_of(user: &str) -> String {
    match toml::from_str(user) {
        Ok(file) => Rules::new(vec![("mine.toml".to_owned(), file)]).unwrap_err().to_string(),
        Err(error) => error.to_string(),
    }
}

#[test]
fn attribute_patterns_cover_what_lies_under_them() {
    for (pattern, at, expected) in [
        ("tags", "tags.Owner", true),
        ("tags", "tags_all.Owner", false),
        ("tags.Owner", "tags", false),
        ("tags.Owner", "tags.owner", false),
        ("tags.aws:*", r#"tags["aws:stack"]"#, true),
        (r#"tags["k8s.io/*"]"#, r#"tags["k8s.io/role"]"#, true),
        ("metadata.labels", "metadata[0].labels.app", true),
        ("metadata.labels", "spec[0].template[0].metadata[0].labels.app", false),
        ("rule[1].days", "rule[1].days", true),
        ("rule[1].days", "rule[0].days", false),
        ("rule[*].days", "rule[7].days", true),
        ("*.days", "rule[7].days", true),
        ("*.days", "days", false),
        ("**.days", "days", true),
        ("spec.**.env.value", "spec[0].template[0].container[2].env[1].value", true),
        ("spec.**.env.value", "spec[0].env[1].name", false),
    ] {
        assert_eq!(
            pattern.parse::<AttributePattern>().unwrap().covers(&path(at)),
            expected,
            "{pattern} on {at}"
        );
    }
}

#[test]
fn a_users_rule_beats_a_more_specific_built_in_one() {
    let rules = with("[[rule]]\nresource = 'module.lab'\nseverity = 'IGNORE'\nreason = 'a sandbox'");
    assert_eq!(severity(&rules, "aws_security_group.a", "ingress"), Some(High));
    let expected = Rating {
        severity: None,
        rule: "module.lab (mine.toml)".to_owned(),
        reason: Some("a sandbox".to_owned()),
        ..Rating::default()
    };
    assert_eq!(on(&rules, "module.lab.aws_security_group.a").rate(&path("ingress")), Some(expected));
}

#[test]
fn the_attribute_decides_first_then_the_resource_then_the_order() {
    let rules = with(
        "rule = [
            { name = 'key', attribute = 'a.b', severity = 'low' },
            { name = 'type', resource = 'x_y.*', attribute = 'a', severity = 'low' },
            { name = 'earlier', attribute = 'a', severity = 'low' },
            { name = 'later', attribute = ['z', 'a'], severity = 'low' },
            { name = 'any depth', attribute = '**.b', severity = 'low' },
            { name = 'star', attribute = '*', severity = 'low' },
            { name = 'whole', resource = 'x_y.one', severity = 'low' },
            { name = 'other', resource = 'x_y.two', attribute = 'a.b', severity = 'low' },
        ]",
    );
    let ratings = on(&rules, "x_y.one").ratings(&path("a.b"));
    let names: Vec<_> = ratings.iter().map(|rating| rating.rule.trim_end_matches(" (mine.toml)")).collect();
    assert_eq!(names, ["key", "type", "later", "earlier", "any depth", "star", "whole"]);
}

#[test]
fn only_a_users_rule_without_an_attribute_rates_a_deletion() {
    let rules = with(
        "rule = [
            { attribute = ['*', '**'], severity = 'ignore' },
            { resource = 'aws_instance.spot', severity = 'Low' },
        ]",
    );
    assert_eq!(on(&rules, "aws_instance.web").rate_deletion().severity, Some(High));
    assert_eq!(on(&rules, "aws_instance.spot[3]").rate_deletion().severity, Some(Low));
}

#[test]
fn a_rule_about_a_tag_holds_in_its_mirror() {
    let rules = with("[[rule]]\nattribute = 'tags.Owner'\nseverity = 'high'");
    assert_eq!(severity(&rules, "aws_vpc.a", "tags_all.Owner"), Some(High));
    assert_eq!(severity(&rules, "aws_vpc.a", "tags_all.Team"), Some(Low));
}

#[test]
fn a_modules_name_makes_no_safeguard_of_what_is_in_it() {
    let exposes = |address| on(&with(""), address).rate_deletion().exposes;
    assert!(exposes("module.app.aws_s3_bucket_logging.this"));
    assert!(!exposes("module.access_logging.aws_sqs_queue.this"));
}

#[test]
fn naming_a_noisy_path_in_a_rule_brings_it_back() {
    let count = path("attachment_count");
    let broad = with("[[rule]]\nresource = 'aws_iam_policy.*'\nattribute = '*'\nseverity = 'high'");
    assert!(on(&broad, "aws_iam_policy.a").noise(&count).is_some());
    let exact = with("[[rule]]\nattribute = 'attachment_count'\nseverity = 'high'");
    assert!(on(&exact, "aws_iam_policy.a").noise(&count).is_none());
}

#[test]
fn merged_elements_split_into_one_source_each() {
    let rules = with("");
    let element = |cidrs, own| json!({"to_port": 22, "cidr_blocks": cidrs, "self": own});
    let merged = element(json!(["10.0.0.0/8", "0.0.0.0/0"]), true);
    assert_eq!(
        on(&rules, "aws_security_group.a").atoms("ingress", &merged),
        [
            element(json!(["10.0.0.0/8"]), false),
            element(json!(["0.0.0.0/0"]), false),
            element(json!([]), true)
        ]
    );
    assert_eq!(on(&rules, "aws_network_acl.a").atoms("ingress", &merged), [merged]);
}

#[test]
fn mistakes_in_a_rule_file_are_named() {
    for (text, expected) in [
        ("[[rule]]\nseverity = 'low'\natribute = 'tags'", "line 3"),
        ("[[rules]]", "unknown field `rules`"),
        ("[[rule]]\nseverity = 'urgent'", "expected one of `ignore`, `low`, `medium`, `high`"),
        ("[[rule]]\nseverity = 'low'\nresource = 'aws_instance'", "can match no resource"),
        ("[[rule]]\nseverity = 'low'\nresource = []", "an empty list"),
        ("[[rule]]\nseverity = 'low'\nattribute = 7", "a string or a list of strings"),
        ("[[rule]]\nseverity = 'low'\nattribute = ''", "not an attribute pattern"),
        ("[[rule]]\nseverity = 'low'\nattribute = 'tags..a'", "not an attribute pattern"),
        ("[[rule]]\nseverity = 'low'\nattribute = 'rule.0.days'", "rule[0].days"),
        ("[[rule]]\nseverity = 'low'\notherwise = 'high'", "has `otherwise` but no test"),
        ("[[rule]]\nseverity = 'low'\nto = []", "a list of at least one"),
        ("[[rule]]\nseverity = 'low'\nmoves = 'left'", "expected one of `up`, `down`"),
        ("[[rule]]\nseverity = 'low'\nadds = '('", "unclosed group"),
        ("[[secret]]\nresource = '*'", "mine.toml: [[secret]] number 1 masks nothing"),
        ("[[selector]]\nprovider = 'a'", "finds nothing"),
        ("[[selector]]\nprovider = 'a'\ntext = 'tag/(.*)'", "without the group"),
        ("[[functional]]\nreason = 'a'\nkey = '('", "unclosed group"),
        ("[[voucher]]\nresource = 'a_b.*'\nattribute = 'c'", "missing field `checked`"),
        ("[[mirror]]\nattribute = 'a.b'\nof = 'c'", "top-level"),
        ("[[echo]]\nparent = 'a.*'\nattribute = 'b'\nsibling = 'c'\nlink = { d = 'id' }", "not patterns"),
        ("[[echo]]\nparent = 'a'\nattribute = 'b'\nsibling = 'c'\nlink = {}", "empty `link`"),
    ] {
        let error = error_of(text);
        assert!(error.contains(expected), "{text}: {error}");
    }
}

#[test]
fn only_a_resources_own_tags_labels_and_description_are_low() {
    let rules = with("");
    for (resource_type, at, expected) in [
        ("aws_vpc", "tags.Owner", Low),
        ("aws_iam_role", "tags_all.Owner", Medium),
        ("kubernetes_namespace_v1", "metadata[0].labels.team", Medium),
        ("vault_mount", "description", Medium),
        ("aws_iam_role", "description", Low),
        ("aws_iam_role", "managed_policy_arns", High),
        ("aws_instance", "tags_all.encrypted", Low),
        ("aws_instance", "instance_type", High),
        ("aws_instance", "root_block_device[0].encrypted", High),
        ("aws_security_group", "ingress[0].description", High),
        ("aws_subnet", r#"tags["kubernetes.io/role/elb"]"#, Medium),
        ("aws_launch_template", "tag_specifications[0].tags.Owner", Medium),
        ("aws_eks_node_group", "labels.pool", Medium),
        ("aws_s3_bucket", "policy", High),
        ("aws_s3_object", "etag", Medium),
        ("aws_cloudwatch_log_group", "retention_in_days", High),
        ("azurerm_key_vault", "tags.Owner", Low),
        ("azurerm_storage_account", "public_network_access_enabled", High),
        ("google_compute_instance", "effective_labels.team", Low),
        ("google_compute_instance", "tags", High),
        ("google_project", "tags.env", Medium),
        ("google_container_cluster", "effective_labels.team", Low),
        ("google_container_node_pool", "node_config[0].labels.pool", Medium),
        ("google_monitoring_notification_channel", "labels.email_address", Medium),
        ("google_storage_bucket_iam_binding", "members", High),
        ("kubernetes_deployment_v1", "metadata[0].labels.team", Low),
        ("kubernetes_deployment_v1", "spec[0].selector[0].match_labels.app", Medium),
        ("kubernetes_deployment_v1", "spec[0].template[0].metadata[0].labels.app", Medium),
        ("kubernetes_deployment_v1", "spec[0].replicas", High),
        ("kubernetes_pod_v1", "metadata[0].labels.app", Medium),
        ("kubernetes_namespace_v1", r#"metadata[0].labels["pod-security.kubernetes.io/enforce"]"#, High),
        ("other_server", "labels.team", Medium),
        ("other_server", "tags[0]", Medium),
    ] {
        assert_eq!(
            severity(&rules, &format!("{resource_type}.a"), at),
            Some(expected),
            "{resource_type} {at}"
        );
    }
}

#[test]
fn what_moves_by_itself_is_noise_and_what_reveals_content_is_not() {
    let rules = with("");
    for (resource_type, at, expected) in [
        ("aws_efs_file_system", "size_in_bytes[0].value", Some(Comparison::Any)),
        ("aws_db_instance", "latest_restorable_time", Some(Comparison::Any)),
        ("google_project_iam_member", "etag", Some(Comparison::Any)),
        ("azurerm_linux_web_app", r#"tags["hidden-link: /app-insights-resource-id"]"#, Some(Comparison::Any)),
        ("aws_kms_key", "policy", Some(Comparison::Unordered)),
        ("azurerm_network_interface", "ip_configuration[0].subnet_id", Some(Comparison::Caseless)),
        ("aws_networkfirewall_rule_group", "rule_group[0].rules_source[0].stateful_rule", None),
        ("aws_s3_object", "etag", None),
        ("aws_ssm_parameter", "version", None),
        ("aws_secretsmanager_secret_version", "version_stages", None),
        ("aws_lambda_function", "code_sha256", None),
        ("azurerm_key_vault_secret", "version", None),
        ("google_storage_bucket_object", "generation", None),
    ] {
        let compare = on(&rules, &format!("{resource_type}.a")).noise(&path(at)).map(|noise| noise.compare);
        assert_eq!(compare, expected, "{resource_type} {at}");
    }
}

#[test]
fn keys_named_like_secrets_are_told_from_harmless_ones() {
    let rules = with("");
    let resource = on(&rules, "other_server.a");
    let secret = "password DB_PASSWORD PassWord PGPASSWORD password2 Token GITHUB_TOKEN apiKey APIKey x-api-key \
        clientSecret SECRET_KEY_BASE AWS_SECRET_ACCESS_KEY MINIO_SECRET_KEY private_key_pem DB_PASS MYSQL_PWD \
        ConnectionStrings__Default DATABASE_URL Authorization";
    for key in secret.split_whitespace() {
        assert!(resource.names_a_secret(key), "{key}");
    }
    let harmless = "kms_key_id secret_id secret_arn secretName http_tokens minimum_password_length creation_token \
        hash_key key public_key bypass max_password_age password_policy access_token_validity token_endpoint";
    for key in harmless.split_whitespace() {
        assert!(!resource.names_a_secret(key), "{key}");
    }
}

#[test]
fn environment_variables_user_data_and_secret_data_carry_secrets() {
    let rules = with("");
    for (resource_type, at, expected) in [
        ("aws_lambda_function", "environment[0].variables.ANYTHING", true),
        ("aws_lambda_function", "runtime", false),
        ("aws_instance", "user_data", true),
        ("azurerm_linux_web_app", "app_settings.ANYTHING", true),
        ("google_cloud_run_v2_service", "template[0].containers[0].env[2].value", true),
        ("google_cloud_run_v2_service", "template[0].containers[0].env[2].name", false),
        ("kubernetes_secret_v1", "data.anything", true),
        ("kubernetes_config_map_v1", "data.anything", false),
    ] {
        let carries = on(&rules, &format!("{resource_type}.a")).carries_secrets(&path(at));
        assert_eq!(carries, expected, "{resource_type} {at}");
    }
}

#[test]
fn an_attribute_mirrors_only_one_other() {
    let rules = with("");
    let cluster = on(&rules, "google_container_cluster.a");
    let mirrors = cluster.mirrors().filter(|mirror| mirror.attribute == "effective_labels");
    assert_eq!(mirrors.map(|mirror| mirror.of.as_str()).collect::<Vec<_>>(), ["resource_labels"]);
}

#[test]
fn a_revert_may_leave_only_bookkeeping_unknown() {
    let rules = with("");
    assert!(on(&rules, "google_compute_instance.a").may_be_unknown(&path("label_fingerprint")));
    assert!(!on(&rules, "aws_s3_object.a").may_be_unknown(&path("etag")));
    assert!(!on(&rules, "aws_lambda_function.a").may_be_unknown(&path("version")));
}

#[test]
fn the_listing_has_every_table_and_the_users_entries() {
    let entries = with("[[rule]]\nattribute = 'size'\nseverity = 'ignore'").entries();
    let tables: BTreeSet<_> = entries.iter().map(|entry| entry.table).collect();
    let expected = "cloud echo functional mirror noise own_tags owner recomputed rule secret selector set \
        voucher";
    assert!(tables.is_superset(&expected.split(' ').collect()), "{tables:?}");
    let mine = entries.iter().find(|entry| entry.source == "mine.toml").unwrap();
    assert_eq!([&mine.resource[0], &mine.attribute[0], &mine.effect], ["*", "size", "ignore"]);
}

#[test]
fn a_pack_knows_the_other_names_of_its_types() {
    let rules = with("");
    for (one, other, expected) in [
        ("aws_alb_listener", "aws_lb_listener", true),
        ("aws_default_vpc", "aws_vpc", true),
        ("aws_s3_bucket_object", "aws_s3_object", true),
        ("aws_s3_bucket", "aws_s3_bucket_policy", false),
        ("kubernetes_service_v1", "kubernetes_service", true),
    ] {
        assert_eq!(rules.cloud(packs::provider_of(one)).unwrap().are_synonyms(one, other), expected, "{one}");
    }
}

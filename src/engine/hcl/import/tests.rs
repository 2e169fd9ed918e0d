use serde_json::{Value, json};

use super::*;
use crate::drift::model::finding::UNKNOWN;
use crate::drift::plan::PlannedAction;
use crate::engine::hcl::Dialect;
use crate::engine::hcl::tests::folder;
use crate::graph::state::State;
use crate::graph::state::tests::state_of;

const PROVIDER: &str = r#"provider["registry.example/hashicorp/aws"]"#;
const SEAL: &str = "sealed:0123456789abcdef0123456789abcdef";

/// A schema's block. Each attribute is `name` and any of `required`, `computed`, `only`, `deprecated`,
/// `sensitive`, `write_only` and a type; it is otherwise an optional string.
fn block(attributes: &[&str], blocks: &[(&str, &str, Value)]) -> Value {
    let mut schema = json!({ "attributes": {}, "block_types": {} });
    for line in attributes {
        let (name, flags) = line.split_once(' ').unwrap_or((line, ""));
        let has = |flag: &str| flags.split(' ').any(|own| own == flag);
        let of_type = flags.split(' ').find_map(|word| match word {
            "number" | "bool" => Some(json!(word)),
            "set" | "map" => Some(json!([word, "string"])),
            _ => None,
        });
        schema["attributes"][name] = json!({
            "type": of_type.unwrap_or(json!("string")), "required": has("required"),
            "optional": !has("required") && !has("only"), "computed": has("computed") || has("only"),
            "deprecated": has("deprecated"), "sensitive": has("sensitive"), "write_only": has("write_only"),
        });
    }
    for (name, nesting, inner) in blocks {
        schema["block_types"][name] = json!({ "nesting_mode": nesting, "block": inner });
    }
    schema
}

fn object(resource_type: &str, schema: &Value, values: Value) -> Object {
    Object {
        resource_type: resource_type.into(),
        key: ImportKey::Id(values["id"].as_str().unwrap_or("it").into()),
        provider: PROVIDER.into(),
        arguments: Arguments::of_resource(schema),
        values,
        mirrors: vec!["tags_all".into()],
        left_to_others: BTreeSet::new(),
        is_elsewhere: false,
        parent: None,
    }
}

fn code(files: &[(&str, &str)]) -> (RootCode, tempfile::TempDir) {
    let root = folder(files);
    (RootCode::read(root.path(), &root.path().join(".terraform"), Dialect::OpenTofu).unwrap(), root)
}

fn state(resources: &[(&str, Value)]) -> State {
    let mut state = state_of(&resources.iter().map(|(address, _)| *address).collect::<Vec<_>>());
    for (address, attributes) in resources {
        let instance = state.instances.get_mut(&address.parse().unwrap()).unwrap();
        (instance.provider, instance.attributes) = (PROVIDER.into(), attributes.clone());
    }
    state
}

fn draft(schema: &Value, values: Value) -> Draft {
    code(&[]).0.draft(object("aws_thing", schema, values), &State::default(), &[]).unwrap()
}

/// What stands between the resource's braces.
fn body(draft: &Draft) -> String {
    let text = draft.text();
    let lines: Vec<_> = text.lines().skip_while(|line| !line.starts_with("resource")).skip(1).collect();
    let inner = lines.iter().take(lines.len().saturating_sub(1));
    inner.map(|line| line.strip_prefix("  ").unwrap_or(line)).collect::<Vec<_>>().join("\n")
}

/// A plan that would give these attributes other values.
fn update(draft: &Draft, changes: Value) -> Diff {
    let (before, mut after) = (draft.object.values.clone(), draft.object.values.clone());
    changes.as_object().unwrap().iter().for_each(|(name, value)| after[name] = value.clone());
    Diff { action: PlannedAction::Update, before, after, ..Diff::default() }
}

fn complain(draft: &mut Draft, texts: &[&str]) -> bool {
    draft.heed(&texts.iter().map(|text| Complaint { text: (*text).into(), line: None }).collect::<Vec<_>>())
}

#[test]
fn a_first_draft_has_what_is_required_or_tells_the_object_apart_and_nothing_else() {
    let attributes = [
        "id computed",
        "arn only",
        "name computed",
        "name_prefix computed",
        "path",
        "region computed",
        "assume_role_policy required",
        "managed_policy_arns set computed deprecated",
        "tags map",
        "tags_all map computed",
        "subnet_id computed",
        "tenancy computed",
        "boundary",
        "list set",
    ];
    let schema = block(&attributes, &[("timeouts", "single", block(&["create"], &[]))]);
    let policy = json!({ "Version": "2012-10-17", "Statement": [{ "Effect": "Allow", "Action": ["a", "b"],
        "Principal": { "Service": "ec2" }, "Condition": { "StringLike": { "s3:prefix": "${aws:username}/*" } } }] });
    let values = json!({
        "id": "OnCall", "arn": "arn:x", "name": "OnCall", "name_prefix": "", "path": "/", "region": "us-east-1",
        "assume_role_policy": policy.to_string(), "managed_policy_arns": ["arn:y"], "boundary": null, "list": [],
        "tags": { "Team": "a\"b\n%{if}", "k8s.io/role": "", "for": "x" }, "tags_all": { "Env": "lab" },
        "subnet_id": "subnet-0a1b2c3d", "tenancy": "default", "timeouts": { "create": "5m" },
    });
    let expected = r#"import {
  to = aws_thing.on_call
  id = "OnCall"
}

resource "aws_thing" "on_call" {
  name      = "OnCall"
  subnet_id = "subnet-0a1b2c3d"

  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      {
        Effect = "Allow"
        Principal = {
          Service = "ec2"
        }
        Action = ["a", "b"]
        Condition = {
          StringLike = {
            "s3:prefix" = "$${aws:username}/*"
          }
        }
      },
    ]
  })

  tags = {
    Team          = "a\"b\n%%{if}"
    "for"         = "x"
    "k8s.io/role" = ""
  }
}
"#;
    assert_eq!(draft(&schema, values).text(), expected);
}

#[test]
fn a_plan_adds_only_what_differs_from_its_default() {
    let schema = block(&["path", "duration number", "checked bool", "force bool", "wait number"], &[]);
    let values = json!({ "path": "/", "duration": 7200, "checked": false, "force": null, "wait": null });
    let mut draft = draft(&schema, values);
    assert!(draft.approach(&update(&draft, json!({ "duration": 3600, "checked": true, "force": false }))));
    assert_eq!(body(&draft), "checked  = false\nduration = 7200");

    // A default that the import did not read is ignored only once nothing else is left.
    assert!(draft.approach(&update(&draft, json!({ "wait": 5 }))));
    assert!(
        body(&draft)
            .ends_with("# An import does not read wait from the object.\n  ignore_changes = [wait]\n}")
    );
}

#[test]
fn a_value_that_no_code_reproduces_is_never_ignored() {
    let mut draft = draft(&block(&["policy required"], &[]), json!({ "policy": "{ \"b\": 1, \"a\": 2 }" }));
    let respelled = update(&draft, json!({ "policy": "{\"a\":2,\"b\":1}" }));
    assert!(body(&draft).contains("jsonencode") && draft.approach(&respelled));
    assert_eq!(body(&draft), r#"policy = "{ \"b\": 1, \"a\": 2 }""#);
    assert!(!draft.approach(&respelled));
}

#[test]
fn blocks_are_added_level_by_level_and_a_replacement_adds_only_its_causes() {
    let paths = block(&["values set"], &[]);
    let condition = block(&["kind", "order number"], &[("path", "list", paths)]);
    let schema = block(
        &["note"],
        &[("condition", "set", condition), ("tracing", "list", block(&["mode required"], &[]))],
    );
    let one = json!({ "kind": "plain", "order": 0, "path": [{ "values": ["/a"] }] });
    let mut draft =
        draft(&schema, json!({ "note": "x", "condition": [one], "tracing": [{ "mode": "off" }] }));

    let mut replacement = update(&draft, json!({ "note": null, "tracing": [], "condition": UNKNOWN }));
    replacement.action = PlannedAction::Replace { create_first: false };
    replacement.replace_paths = vec!["note".parse().unwrap()];
    assert!(draft.approach(&replacement) && draft.approach(&update(&draft, json!({ "condition": [] }))));
    assert_eq!(body(&draft), "note = \"x\"\n\ncondition {}");
    assert!(
        draft.approach(&update(
            &draft,
            json!({ "condition": [{ "kind": "plain", "order": null, "path": [] }] })
        ))
    );
    assert_eq!(body(&draft), "note = \"x\"\n\ncondition {\n  path {\n    values = [\"/a\"]\n  }\n}");
}

#[test]
fn a_required_block_is_not_left_empty_for_a_plan_to_fill() {
    let kinds =
        [("host", "list", block(&["values set"], &[])), ("path", "list", block(&["values set"], &[]))];
    let mut schema = block(&[], &[("condition", "set", block(&[], &kinds))]);
    schema["block_types"]["condition"]["min_items"] = 1.into();
    let draft = draft(&schema, json!({ "condition": [{ "host": [], "path": [{ "values": ["/a"] }] }] }));
    assert_eq!(body(&draft), "condition {\n  path {\n    values = [\"/a\"]\n  }\n}");
}

#[test]
fn a_list_of_objects_is_written_as_blocks_and_a_nested_type_as_objects() {
    let members = json!({ "from_port": "number", "self": "bool", "cidrs": ["list", "string"] });
    let mut schema = block(&[], &[]);
    schema["attributes"]["egress"] =
        json!({ "type": ["set", ["object", members]], "optional": true, "computed": true });
    let values = json!({ "egress": [{ "from_port": 0, "self": false, "cidrs": ["0.0.0.0/0"] }] });
    let mut group = draft(&schema, values.clone());
    assert!(complain(
        &mut group,
        &[r#"The argument "egress.0.from_port" is required, but no definition was found."#]
    ));
    assert_eq!(body(&group), "egress {\n  cidrs     = [\"0.0.0.0/0\"]\n  from_port = 0\n}");

    let mut shared = object("aws_thing", &schema, values);
    shared.left_to_others.insert("egress".into());
    assert_eq!(body(&code(&[]).0.draft(shared, &State::default(), &[]).unwrap()), "");

    let mut nested = block(&["days number required", "since only"], &[]);
    nested["nesting_mode"] = "list".into();
    let schema = json!({ "attributes": { "rules": { "nested_type": nested, "required": true } } });
    let rules = draft(&schema, json!({ "rules": [{ "days": 3, "since": "x" }] }));
    assert_eq!(body(&rules), "rules = [\n  {\n    days = 3\n  },\n]");
}

#[test]
fn errors_say_which_of_several_arguments_to_add_or_to_drop() {
    let schema =
        block(&["ami computed", "template", "size computed", "ids set", "names set", "odd set"], &[]);
    let values =
        json!({ "ami": "base", "template": null, "size": "", "ids": ["a"], "names": ["b"], "odd": ["?"] });
    let mut draft = draft(&schema, values);
    let alternatives = [
        "\"ami\": one of `ami,template` must be specified",
        "\"template\": one of `ami,template` must be specified",
    ];
    assert!(complain(&mut draft, &alternatives));
    assert!(complain(&mut draft, &["\"ids\": conflicts with names", "\"names\": conflicts with ids"]));
    let line = draft.text().lines().position(|line| line.contains("odd"));
    assert!(draft.heed(&[Complaint { text: "expected a size or a name".into(), line }]));
    assert_eq!(body(&draft), "ami   = \"base\"\nnames = [\"b\"]");
    assert!(!complain(&mut draft, &["the size of the names is denied"]));

    let values = json!({ "handler": "a", "runtime": "b", "timeout": "c" });
    let mut function = self::draft(&block(&["handler", "runtime", "timeout"], &[]), values);
    assert!(complain(&mut function, &["handler and runtime must be set when PackageType is Zip"]));
    assert_eq!(body(&function), "handler = \"a\"\nruntime = \"b\"");
}

#[test]
fn a_zero_that_the_provider_refuses_is_as_good_as_unread() {
    let schema = block(&[], &[("spec", "list", block(&["completions number", "image"], &[]))]);
    let mut draft = draft(&schema, json!({ "spec": [{ "completions": 0, "image": "a" }] }));
    let defaulted = update(&draft, json!({ "spec": [{ "completions": 1, "image": "a" }] }));
    assert!(draft.approach(&defaulted) && body(&draft).contains("completions = 0"));
    assert!(
        complain(&mut draft, &["spec.0.completions must be greater than 0: "]) && draft.approach(&defaulted)
    );
    assert!(!body(&draft).contains("= 0") && body(&draft).contains("ignore_changes = [spec[0].completions]"));
}

#[test]
fn secrets_are_left_out_and_ignored_as_narrowly_as_a_path_can_say() {
    let attributes = [
        "value sensitive computed",
        "value_wo write_only",
        "plain computed",
        "endpoint required",
        "tags map",
    ];
    let blocks = [
        ("environment", "list", block(&["variables map"], &[])),
        ("env", "list", block(&["name required", "value"], &[])),
        ("header", "set", block(&["name required", "values set required"], &[])),
    ];
    let values = json!({
        "value": "unsealed", "value_wo": null, "plain": null, "endpoint": format!("{SEAL};https://a:(sensitive)@b"),
        "tags": { "Team": "a", "api/token": SEAL }, "environment": [{ "variables": { "A": SEAL } }],
        "env": [{ "name": "A", "value": SEAL }], "header": [{ "name": "X", "values": [SEAL] }],
    });
    let mut draft = draft(&block(&attributes, &blocks), values);
    assert!(complain(&mut draft, &["\"plain\": one of `plain,value,value_wo` must be specified"]));
    assert!(draft.approach(&update(&draft, json!({ "environment": [], "env": [], "header": [] }))));
    assert!(draft.approach(&update(&draft, json!({ "env": [{ "name": "A", "value": null }] }))));
    let expected = r#"endpoint = ""
value    = ""

env {
  name = "A"
}

header {
  name   = "X"
  values = [""]
}

tags = {
  Team = "a"
}

lifecycle {
  # What may be a secret is left out of endpoint, env, environment, header, tags, value.
  ignore_changes = [endpoint, env[0].value, environment, header, tags["api/token"], value]
}"#;
    assert_eq!(body(&draft), expected);
}

#[test]
fn the_region_is_written_only_if_it_is_not_the_providers() {
    let near =
        || object("aws_thing", &block(&["region computed"], &[]), json!({ "id": "a@eu", "region": "eu" }));
    let draft = |object| code(&[]).0.draft(object, &State::default(), &[]).unwrap();
    assert_eq!(body(&draft(near())), "");
    let far = draft(Object { is_elsewhere: true, ..near() });
    assert_eq!((body(&far).as_str(), far.address.name.as_str()), ("region = \"eu\"", "a"));
}

#[test]
fn a_webhook_with_a_key_in_its_address_is_a_secret() {
    for (endpoint, is_written) in [
        ("https://events.example/integration/0f3a9c1d5e7b2468ace0/enqueue", false),
        ("https://api.example/v1/sns?key=a", false),
        ("https://shop.example/hooks/orders", true),
        ("arn:aws:sqs:us-east-1:123456789012:orders", true),
    ] {
        let draft = draft(&block(&["endpoint required"], &[]), json!({ "endpoint": endpoint }));
        assert_eq!(draft.text().contains(endpoint), is_written, "{endpoint}");
    }
}

#[test]
fn the_providers_default_tags_are_kept_off_an_object_that_lacks_them() {
    let mut draft =
        draft(&block(&["tags map", "tags_all map computed"], &[]), json!({ "tags": {}, "tags_all": {} }));
    assert!(draft.approach(&update(&draft, json!({ "tags": null, "tags_all": { "Env": "lab" } }))));
    assert!(body(&draft).starts_with("lifecycle {") && body(&draft).contains("ignore_changes = [tags_all]"));
}

#[test]
fn what_the_root_can_name_is_referred_to() {
    let module = "resource \"aws_iam_group\" \"this\" {}\nresource \"aws_iam_role\" \"this\" {}\n\
                  output \"name\" { value = aws_iam_group.this.name }";
    let root = "resource \"aws_iam_user\" \"ci\" {}\nresource \"aws_vpc\" \"a\" {}\nresource \"aws_log_group\" \"a\" {}\n\
                module \"team\" { source = \"./team\" }";
    let state = state(&[
        (r#"aws_iam_user.ci["a"]"#, json!({ "id": "ci", "name": "ci" })),
        ("aws_vpc.a", json!({ "id": "vpc-0a1b2c3d" })),
        ("aws_vpc.removed", json!({ "id": "vpc-11111111" })),
        ("aws_log_group.a", json!({ "name": "ops" })),
        ("module.team[0].aws_iam_group.this", json!({ "name": "ops" })),
        ("module.team[0].aws_iam_role.this", json!({ "name": "hidden" })),
    ]);
    let schema = block(&["name required", "user required", "groups set", "role required", "vpcs set"], &[]);
    let values = json!({ "name": "ci", "user": "ci", "groups": ["ops"], "role": "hidden", "vpcs": ["vpc-0a1b2c3d", "vpc-11111111"] });
    let (code, _root) = code(&[("main.tf", root), ("team/main.tf", module)]);
    let mut draft = code.draft(object("aws_iam_thing", &schema, values), &state, &[]).unwrap();
    let expected = r#"name   = "ci"
role   = "hidden"
user   = aws_iam_user.ci["a"].name
groups = [module.team[0].name]
vpcs   = [aws_vpc.a.id, "vpc-11111111"]"#;
    assert_eq!(body(&draft), expected);

    // Undeployed code renames the user, and replaces the network.
    assert!(draft.approach(&update(&draft, json!({ "user": "renamed", "vpcs": [UNKNOWN, "vpc-11111111"] }))));
    let expected = expected
        .replace(r#"aws_iam_user.ci["a"].name"#, "\"ci\"")
        .replace("aws_vpc.a.id", "\"vpc-0a1b2c3d\"");
    assert_eq!(body(&draft), expected);
}

#[test]
fn a_reference_is_used_for_a_value_that_only_a_plan_asks_for() {
    let state = state(&[("kubernetes_namespace_v1.a", json!({ "metadata": [{ "name": "team" }] }))]);
    let role = object("kubernetes_role_v1", &block(&["namespace"], &[]), json!({ "namespace": "team" }));
    let (code, _root) = code(&[("main.tf", "resource \"kubernetes_namespace_v1\" \"a\" {}")]);
    let mut draft = code.draft(role, &state, &[]).unwrap();
    assert!(draft.approach(&update(&draft, json!({ "namespace": "default" }))));
    assert!(body(&draft).ends_with("namespace = kubernetes_namespace_v1.a.metadata[0].name"));
}

#[test]
fn names_are_readable_and_clash_with_nothing() {
    let taken = "resource \"t\" \"taken\" {}\nmoved {\n from = t.taken_2\n to = t.other\n}";
    let (code, _root) = code(&[("main.tf", taken)]);
    let state = state(&[("t.taken_3[0]", json!({})), ("u.ci", json!({ "name": "robot" }))]);
    for (parent, values, name) in [
        (None, json!({ "name": "taken" }), "taken_4"),
        (None, json!({ "id": "i-0a1b2c3d", "tags": { "Name": "Jump host (EU)" } }), "jump_host_eu"),
        (None, json!({ "id": "i-0a1b2c3d", "name": SEAL }), "adopted"),
        (None, json!({ "id": "2024-logs" }), "adopted_2024_logs"),
        (None, json!({ "name": "/app/DBHost" }), "app_db_host"),
        (None, json!({ "name": "日本", "id": "日本" }), "adopted"),
        (
            Some("u.ci"),
            json!({ "id": "robot/arn:aws:iam::aws:policy/AmazonS3FullAccess" }),
            "ci_amazon_s3_full_access",
        ),
        (Some("u.ci"), json!({ "id": "AKIAIOSFODNNEXAMPLE" }), "ci"),
        (Some("u.ci"), json!({ "id": "robot" }), "ci"),
        (Some("u.ci"), json!({ "id": "ops/robot" }), "ci_ops"),
        (Some(r#"u.this["web"]"#), json!({ "id": "arn:a/b/0123456789abcdef", "port": 443 }), "web_443"),
        (Some("u.ci"), json!({ "name": "ci-debug" }), "ci_debug"),
        (
            Some("module.web.u.this_name_prefix[0]"),
            json!({ "id": "sg-1_ingress_tcp_22_22_10.0.0.0/8", "from_port": 22 }),
            "web_22",
        ),
        (Some(r#"module.dns["eu"].u.this"#), json!({ "name": "*.example" }), "dns_eu_example"),
    ] {
        let object =
            Object { parent: parent.map(|it| it.parse().unwrap()), ..object("t", &block(&[], &[]), values) };
        assert_eq!(code.draft(object, &state, &[]).unwrap().address.name, name);
    }
}

#[test]
fn a_provider_is_named_unless_it_is_the_default() {
    let renamed = "terraform {\n required_providers {\n cloud = { source = \"hashicorp/aws\" }\n }\n}";
    for (text, provider, expected) in [
        ("", PROVIDER.to_owned(), Some("")),
        ("", format!("{PROVIDER}.eu[\"a\"]"), Some("provider = aws.eu[\"a\"]")),
        (renamed, PROVIDER.to_owned(), Some("provider = cloud")),
        ("", format!("module.a.{PROVIDER}"), None),
    ] {
        let object = Object { provider, ..object("aws_thing", &block(&[], &[]), json!({})) };
        let draft = code(&[("main.tf", text)]).0.draft(object, &State::default(), &[]);
        assert_eq!(draft.ok().map(|draft| body(&draft)).as_deref(), expected);
    }
}

#[test]
fn what_the_code_imports_already_is_known_however_that_is_written() {
    let thing = || object("aws_thing", &block(&[], &[]), json!({ "id": "a${b}", "name": "n" }));
    let import = |to: &str, rest: &str| format!("import {{\n to = {to}\n {rest}\n}}\n");
    let aliased = "resource \"aws_thing\" \"x\" { provider = aws.eu }";
    for (text, is_imported) in [
        (code(&[]).0.draft(thing(), &State::default(), &[]).unwrap().text(), true),
        (import("module.m.aws_thing.x[0]", "id = \"a$${b}\""), true),
        (import("aws_thing.x[each.key]", "for_each = toset([\"a$${b}\"])\n id = each.key"), true),
        (import("aws_thing.x", "identity = { name = \"n\" }"), true),
        (import("aws_thing.x", "identity = { name = \"m\" }"), false),
        (import("aws_other.x", "id = \"a$${b}\""), false),
        (import("aws_thing.x", "id = \"a$${b}\"") + aliased, false),
    ] {
        assert_eq!(code(&[("main.tf", &text)]).0.importer(&thing(), &[]).is_some(), is_imported, "{text}");
    }
}

#[test]
fn drafts_go_after_what_their_file_has_in_its_own_line_ends() {
    let drafts = [draft(&block(&[], &[]), json!({}))];
    let (new, starts) = code(&[]).0.with(&drafts).unwrap();
    assert!(new.is_new && new.file.ends_with("adopted.tf") && new.after == drafts[0].text() && starts == [1]);

    let (old, starts) = code(&[("adopted.tofu", "# a\r\n# b")]).0.with(&drafts).unwrap();
    assert!(!old.is_new && old.file.ends_with("adopted.tofu") && starts == [4]);
    assert_eq!(old.after, format!("# a\n# b\n\n{}", new.after).replace('\n', "\r\n"));
    assert!(code(&[("adopted.tf", "/* open")]).0.with(&drafts).is_err());
}

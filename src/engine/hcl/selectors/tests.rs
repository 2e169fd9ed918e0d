use super::*;
use crate::engine::hcl::tests::folder;

fn read(files: &[(&str, &str)]) -> CodeSelectors {
    let root = folder(files);
    let folders = [root.path().to_owned(), root.path().join("m")];
    code_selectors(&folders, Dialect::OpenTofu, &GivenVariables::default(), &Environment::new()).unwrap()
}

/// Whether the script of `t.a` speaks of tags, and has `word`.
fn mentions(found: &CodeSelectors, word: &str) -> bool {
    let scripts = found.scripts.iter().filter(|script| script.place.ends_with("t.a"));
    scripts.flat_map(|script| &script.about_tags).any(|text| text.contains(word))
}

const OBJECTS: &str = r#"
    resource "aws_subnet" "own" {}
    data "aws_subnet" "found" {}
    data "terraform_remote_state" "net" {}
    module "m" {
      source  = "./m"
      subnets = aws_subnet.own
      tags    = { Owner = "me" }
    }"#;

/// Each read as `type:key`, with `*` for any.
fn tag_reads(root: &str, module: &str) -> String {
    let found = read(&[("objects.tf", OBJECTS), ("main.tf", root), ("m/main.tf", module)]).tag_reads;
    let any = |part: Option<String>| part.unwrap_or_else(|| "*".to_owned());
    let mut reads =
        Vec::from_iter(found.into_iter().map(|read| format!("{}:{}", any(read.of_type), any(read.key))));
    reads.sort();
    reads.dedup();
    reads.join(" ")
}

#[test]
fn a_lookups_keys_are_known_only_where_each_is_spelled_out() {
    let code = r#"
        data "aws_vpc" "literal" { tags = { Live = var.live, "a b" = "c" } }
        data "aws_vpc" "computed" { tags = { (var.key) = "x", Live = "y" } }
        data "aws_vpc" "templated" { tags = { "team-${var.team}" = "x" } }
        data "aws_vpc" "merged" { tags = merge(var.tags, { Live = "y" }) }
        data "aws_vpc" "by_id" { id = "vpc-1" }"#;
    let found = read(&[("main.tf", code)]).lookups;
    let literal = Some(vec!["Live".to_owned(), "a b".to_owned()]);
    assert_eq!(Vec::from_iter(found.into_iter().map(|lookup| lookup.keys)), [literal, None, None, None]);
}

#[test]
fn an_expression_reads_the_key_that_it_spells_out_and_otherwise_any() {
    for (expression, expected) in [
        (r#"[for s in aws_subnet.own : s.id if s.tags["Tier"] == "web"]"#, "aws_subnet:Tier"),
        (r#"[for s in data.aws_subnet.found : s.id if lookup(s.tags, "Tier", "") == "web"]"#, "*:Tier"),
        (r#"aws_subnet.own[0].tags_all.Tier == "web" ? 1 : 0"#, "aws_subnet:Tier"),
        (r#"aws_subnet.own["tags"]["Tier"]"#, "aws_subnet:Tier"),
        (r#"data.terraform_remote_state.net.outputs.vpc_tags["Tier"]"#, "*:Tier"),
        (r#"lookup(data.aws_subnet.found.tags, var.key, "")"#, "aws_subnet:*"),
        (r#"aws_subnet.own.tags["${var.prefix}Tier"]"#, "aws_subnet:*"),
        (r#"contains(keys(aws_subnet.own.tags), "Tier")"#, "aws_subnet:*"),
        (r#"coalesce(aws_subnet.own.tags, "Tier")"#, "aws_subnet:*"),
        (r#"lookup(aws_subnet.own, "tags", {})"#, "aws_subnet:*"),
        ("{ for s in aws_subnet.own : s.id => s.tags }", "aws_subnet:*"),
        (r#"startswith(aws_subnet.own.description, "live")"#, "aws_subnet:description"),
        (r#""${var.tags.Owner}-${aws_subnet.own[count.index].id}""#, ""),
        ("merge(var.tags, local.common_tags, { Of = aws_subnet.own })", ""),
    ] {
        assert_eq!(tag_reads(&format!("locals {{\n a = {expression}\n}}"), ""), expected, "{expression}");
    }
}

#[test]
fn objects_are_followed_through_for_each_locals_and_modules() {
    let each = r#"
        locals { all = data.aws_subnet.found }
        resource "t" "a" {
          rule { open = each.value.tags.Tier == "web" }
          for_each = local.all
        }"#;
    assert_eq!(tag_reads(each, ""), "*:Tier");
    let input = r#"locals { ids = [for s in var.subnets : s.id if s.tags.Tier == "web"] }"#;
    assert_eq!(tag_reads("", input), "aws_subnet:Tier");
    let output = r#"
        resource "aws_vpc" "this" {}
        output "vpc_tags" { value = try(aws_vpc.this[0].tags_all, null) }"#;
    assert_eq!(tag_reads("", output), "");
    assert_eq!(tag_reads(r#"locals { a = module.m["x"].vpc_tags["Tier"] }"#, output), "aws_vpc:Tier");

    let json =
        r#"{"locals": {"a": "${lookup(aws_vpc.a.tags, \"Tier\")}"}, "resource": {"aws_vpc": {"a": {}}}}"#;
    assert_eq!(read(&[("main.tf.json", json)]).tag_reads[0].key.as_deref(), Some("Tier"));
}

#[test]
fn tags_that_a_module_takes_or_hands_out_are_read_wherever_they_end_up() {
    let handing_out = r#"
        data "aws_vpc" "this" {}
        output "info" { value = data.aws_vpc.this.tags }
        output "vpc" { value = data.aws_vpc.this }
        output "words" { value = data.aws_vpc.this.description }"#;
    for (expression, expected) in [
        (r#"module.m.info["Ring"]"#, "aws_vpc:*"),
        (r#"[for m in module.m : m.id if m.info[var.key] == "a"]"#, "aws_vpc:*"),
        (r#"[for m in module.m : m.id if m.vpc.tags["Ring"] == "a"]"#, "*:Ring"),
        (r#"module.m.words == "trusted""#, "*:description"),
        ("[for m in module.m : m.id]", ""),
    ] {
        assert_eq!(
            tag_reads(&format!("locals {{\n a = {expression}\n}}"), handing_out),
            expected,
            "{expression}"
        );
    }
    let call = r#"module "n" { peer_tags = data.aws_subnet.found.tags }"#;
    assert_eq!(tag_reads(call, r#"locals { a = contains(keys(var.peer_tags), "Peered") }"#), "aws_subnet:*");
    assert_eq!(tag_reads(call, r#"resource "t" "a" { tags = var.peer_tags }"#), "");
}

#[test]
fn a_filter_a_set_of_tags_and_a_comment_are_read_too() {
    for (code, expected) in [
        (r#"data "t" "a" { tags = { Slot = aws_subnet.own.tags["Lane"] } }"#, "aws_subnet:Lane"),
        (r#"locals { a = [for t in aws_subnet.own.tag : t.value if t.key == "Wave"] }"#, "aws_subnet:*"),
        (r#"locals { a = aws_subnet.own.comment == "trusted" }"#, "aws_subnet:description"),
    ] {
        assert_eq!(tag_reads(code, ""), expected, "{code}");
    }
}

#[test]
fn a_template_reads_the_tags_of_what_it_is_given() {
    let code = r#"
        locals { file = "${path.module}/policy.tftpl" }
        resource "t" "a" { policy = templatefile(local.file, { all = data.aws_subnet.found }) }"#;
    let template =
        r#"%{ for one in all }%{ if one.tags["Audience"] == "partner" }${one.arn}%{ endif }%{ endfor }"#;
    let found = read(&[("objects.tf", OBJECTS), ("main.tf", code), ("policy.tftpl", template)]);
    assert_eq!(Vec::from_iter(found.tag_reads.iter().map(|read| read.key.as_deref())), [Some("Audience")]);
    assert!(found.expressions.contains(&("t.a".to_owned(), template.to_owned())));
}

#[test]
fn tags_that_are_only_copied_select_nothing() {
    let code = r#"
        resource "t" "a" {
          for_each    = aws_subnet.own
          tags        = merge(each.value.tags, { Name = "${aws_subnet.own.tags.Name}-a" })
          description = each.value.description
          dynamic "tag" {
            for_each = aws_subnet.own.tags
            content { key = tag.key }
          }
        }"#;
    assert_eq!(tag_reads(code, ""), "");
}

#[test]
fn an_argument_that_only_speaks_of_tags_reads_them() {
    for argument in ["image_tag", "match_labels", "target_tags"] {
        let code = format!(r#"resource "t" "a" {{ {argument} = aws_subnet.own.tags["Tier"] }}"#);
        assert_eq!(tag_reads(&code, ""), "aws_subnet:Tier", "{argument}");
    }
}

#[test]
fn a_script_that_reads_descriptions_selects_by_them_and_one_that_gives_one_does_not() {
    for (script, reads) in [
        (r#"if rule.get("Description", "").startswith("temporary"): revoke(rule)"#, true),
        ("rules.filter(rule => rule.Description === 'temporary')", true),
        ("[Unit]\nDescription=The worker", false),
    ] {
        let code = r#"resource "t" "a" { source_file = "${path.module}/sweep" }"#;
        let found = read(&[("main.tf", code), ("sweep", script)]).tag_reads;
        assert_eq!(found.iter().any(|read| read.key.as_deref() == Some("description")), reads, "{script}");
    }
}

#[test]
fn a_script_that_speaks_of_tags_is_read_with_its_files_and_variables() {
    const SCRIPT: &str = "aws ec2 describe-volumes --filters Name=tag:Tier,Values=web";
    let inline = format!("user_data = <<-EOT\n{SCRIPT}\nEOT");
    let provisioner = format!("provisioner \"local-exec\" {{\n command = \"{SCRIPT}\"\n}}");
    for (argument, word) in [
        (inline.as_str(), "tag:Tier"),
        (&provisioner, "tag:Tier"),
        (
            "provisioner \"local-exec\" {\n command = \"stop --tag $KEY\"\n environment = { KEY = var.key }\n}",
            "Colour",
        ),
        (r#"user_data = file("${path.module}/scripts/boot.sh")"#, "tag:Tier"),
        (r#"user_data = file("${path.module}/scripts/${var.role}.sh")"#, "tag:Tier"),
        (r#"user_data = templatefile("scripts/boot.sh", { key = var.key })"#, "Colour"),
        ("user_data = base64encode(local.boot)", "tag:Tier"),
        ("user_data = var.boot", "tag:Tier"),
        (r#"value_wo = "retry_join = provider=aws tag_key=Cluster""#, "tag_key=Cluster"),
        (r#"data_wo = { "boot.sh" = file("${path.module}/scripts/boot.sh") }"#, "tag:Tier"),
        (r#"command = "sh ./scripts/boot.sh now""#, "tag:Tier"),
        (r#"command = "sh bin/outer.sh""#, "tag:Tier"),
        ("provisioner \"file\" {\n content = var.boot\n}", "tag:Tier"),
        (
            "provisioner \"local-exec\" {\n command = \"reap\"\n environment = { TAG_KEY = var.key }\n}",
            "Colour",
        ),
        (r#"command = "kubectl apply -f .""#, "Gate"),
        (r#"command = "kubectl apply -f scripts/""#, "tag:Tier"),
        (r#"command = "kubectl apply --filename=./scripts""#, "tag:Tier"),
        ("command = \"kubectl apply -f .\"\nworking_dir = \"${path.module}/scripts\"", "tag:Tier"),
        (r#"source_dir = "${path.module}/scripts""#, "tag:Tier"),
        (r#"source_dir = "${path.module}/scripts""#, "Nightly"),
    ] {
        let code = format!(
            "variable \"key\" {{ default = \"Colour\" }}\nlocals {{ boot = file(\"scripts/boot.sh\") }}\n\
             resource \"t\" \"a\" {{\n{argument}\n}}"
        );
        let given = format!("boot = \"{SCRIPT}\"");
        let found = read(&[
            ("main.tf", &code),
            ("scripts/boot.sh", SCRIPT),
            ("scripts/settings.py", "MARKER = 'Nightly'"),
            ("binding.yaml", "selector: { matchLabels: { Gate: open } }"),
            ("a.tfvars", &given),
            ("bin/outer.sh", "cd $(dirname $0) && python3 -m lib.inner"),
            ("bin/lib/inner.py", SCRIPT),
        ]);
        assert!(mentions(&found, word), "{argument}");
    }
}

#[test]
fn other_scripts_and_the_code_beside_them_are_left_out() {
    let code = r#"
        locals { tags = { Owner = "me" } }
        resource "t" "a" {
          user_data  = templatefile("${path.module}/boot.sh", { owner = local.tags.Owner })
          source_dir = "."
          tags       = local.tags
        }
        module "m" { source = "./m" }"#;
    let files = [("main.tf", code), ("boot.sh", "echo hello"), ("m/README.md", "Set the tags here.")];
    assert!(read(&files).scripts.iter().all(|script| script.about_tags.is_empty()));
}

#[test]
fn a_variable_counts_however_it_is_given() {
    let code = r#"
        ephemeral "t" "a" { payload = "stop --tags ${jsonencode(var.wanted)}" }
        resource "t" "a" {
          provisioner "local-exec" { command = "${file(var.script)} --tag $TF_VAR_direct $SPARED" }
        }"#;
    let root = folder(&[
        ("main.tf", code),
        ("env/prod.vars", r#"wanted = { FromFile = { is = "true" } }"#),
        ("env/prod.json", r#"{"wanted": {"FromJson": "true"}}"#),
    ]);
    let elsewhere = folder(&[("boot.sh", "stop 'FromUnit'")]);
    let script = elsewhere.path().join("boot.sh").display().to_string();
    let environment: Environment = [
        ("TF_VAR_wanted", r#"{"FromEnvironment":"true"}"#),
        ("TF_VAR_script", &script),
        ("TF_VAR_direct", "FromShell"),
        ("SPARED", "FromStack"),
        ("TF_VAR_tags", r#"{"Unused":"me"}"#),
    ]
    .into_iter()
    .map(|(name, value)| (name.into(), value.into()))
    .collect();
    let options =
        ["-var-file=env/prod.vars", "-var-file=env/prod.json", "-var=wanted=FromOption", "-var-file=gone"];
    let given = GivenVariables::of(root.path(), &options.map(Into::into), &environment);

    let found = code_selectors(&[root.path().to_owned()], Dialect::OpenTofu, &given, &environment).unwrap();
    for source in ["File", "Json", "Option", "Environment", "Unit", "Shell", "Stack"] {
        assert!(mentions(&found, &format!("From{source}")), "{source}");
    }
    assert!(!mentions(&found, "Unused"));
    assert!(found.unreadable.unwrap().ends_with("gone"));
}

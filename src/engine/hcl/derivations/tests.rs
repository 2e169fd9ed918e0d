use super::*;
use crate::engine::hcl::Dialect;
use crate::engine::hcl::tests::folder;

const ROOT: &str = r#"
    data "terraform_remote_state" "up" {}
    data "template_file" "page" { vars = { a = OUT.login } }
    locals {
      up      = data.terraform_remote_state.up.outputs
      encoded = base64encode(local.up.login)
      both    = { secret = local.encoded, open = OUT["vpc"] }
      loop    = { again = local.loop.again.more }
    }
    resource "terraform_data" "first" { input = upper(OUT.login) }
    module "m" {
      source   = "./m"
      for_each = { one = local.both }
      given    = each.value.secret
      other    = "plain"
    }
    module "twin" {
      source = "./m"
      given  = OUT.vpc
    }"#;
const CHILD: &str = r#"
    resource "t" "inner" {
      a = var.given
      b = var.other
    }
    output "passed" { value = "x-${var.given}" }
    output "plain" { value = var.other }"#;

/// Each as `path=outputs`, with `!` if it is transformed.
fn traced(body: &str, block: &str) -> String {
    let code = format!("{ROOT}\nresource \"t\" \"a\" {{\n{body}\n}}")
        .replace("OUT", "data.terraform_remote_state.up.outputs");
    let files = folder(&[("main.tf", &code), ("m/main.tf", CHILD)]);
    let sources =
        Sources::from_disk(files.path(), &files.path().join(".terraform"), Dialect::OpenTofu).unwrap();
    let found =
        sources.derivations(&["login", "vpc"].into()).remove(&block.parse().unwrap()).unwrap_or_default();
    let word = |one: Derivation| {
        assert_eq!(one.source.to_string(), "data.terraform_remote_state.up");
        let mark = if one.is_transformed { "!" } else { "" };
        format!("{}={}{mark}", one.path, Vec::from_iter(one.outputs).join("+"))
    };
    Vec::from_iter(found.into_iter().map(word)).join(" ")
}

#[test]
fn an_output_is_followed_to_each_path_that_it_reaches_and_to_no_other() {
    for (body, expected) in [
        ("a = local.encoded", "a=login!"),
        ("a = local.up.vpc", "a=vpc"),
        ("a = local.both.open", "a=vpc"),
        (r#"a = lookup(local.up, "vpc", null)"#, "a=vpc"),
        ("a = md5(jsonencode(local.up))", "a=!"),
        ("a = local.up[var.which]", "a="),
        (r#"a = "${OUT.login} ${upper(OUT.login)}""#, "a=login!"),
        (r#"a = join(",", [OUT.login, "x"])"#, "a=login!"),
        (r#"tags = merge(local.both, { Name = upper("a") })"#, "tags.open=vpc tags.secret=login!"),
        ("tags = { (var.key) = local.encoded }", "tags=login!"),
        (r#"a = jsonencode([{ image = lower("A"), env = [{ value = OUT.login }] }])"#, "a.env.value=login"),
        ("rule {\n b = local.encoded\n c = 1\n}", "rule.b=login!"),
        (
            "dynamic \"rule\" {\n for_each = [local.both]\n content { b = rule.value.secret }\n}",
            "rule.b=login!",
        ),
        ("for_each = local.both\n a = each.value\n b = each.key", "a=login! a=vpc"),
        (r#"a = module.m["one"].passed"#, "a=login!"),
        ("a = module.m[var.key].plain", ""),
        ("a = module.twin.passed", "a=vpc"),
        ("a = data.template_file.page.rendered", "a=login"),
        ("a = terraform_data.first.output\n b = terraform_data.first.id", "a=login!"),
        ("count = length(OUT.login)\n a = local.loop", ""),
    ] {
        assert_eq!(traced(body, "t.a"), expected, "{body}");
    }
    assert_eq!(traced("", "module.m.t.inner"), "a=login!");
    assert_eq!(traced("", "module.twin.t.inner"), "a=vpc");
}

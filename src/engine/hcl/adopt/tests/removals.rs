//! Objects that are gone.

use super::*;

#[test]
fn a_block_goes_with_the_blank_line_beside_it() {
    let (gone, kept) = ("resource \"t\" \"n\" {\n  a = 1\n}", "resource \"t\" \"kept\" {}");
    for code in [format!("«{gone}\n\n→»{kept}\n"), format!("{kept}\n«\n{gone}→»"), format!("«{gone}\n→»")]
    {
        check(&format!("\n{code}"), "t.n", &Wish::Gone);
    }
}

#[test]
fn an_instance_goes_with_its_entry_or_its_flag() {
    for (locals, repetition, key) in [
        ("x = { «a = 1, →»b = 2 }", "for_each = local.x", "\"a\""),
        ("x = [\"b\"«, \"a\"→»]", "for_each = true ? toset(local.x) : []", "\"a\""),
        (
            "x = { «a = 1, →»b = 2 }",
            "for_each = { for k, v in merge(local.x, {}) : k => v if v > 0 }",
            "\"a\"",
        ),
        ("x = [{ n = \"b\" }«, { n = \"a\" }→»]", "for_each = { for it in local.x : it.n => it }", "\"a\""),
        ("x = «true→false»", "count = local.x ? 1 : 0", "0"),
        ("x = «false→true»", "count = local.x ? 0 : 1", "0"),
        ("x = «\"arn\"→null»", "count = true && local.x != null ? 1 : 0", "0"),
        ("x = [«1→»]", "count = length(local.x) > 0 ? 1 : 0", "0"),
        ("x = [1«, 2→»]", "count = length(local.x)", "1"),
        ("x = «3→2»", "count = local.x", "2"),
    ] {
        let code = format!("\nlocals {{ {locals} }}\nresource \"t\" \"n\" {{ {repetition} }}\n");
        check(&code, &format!("t.n[{key}]"), &Wish::Gone);
    }
}

const BUCKET: &str = r#"== ./r/bucket/main.tf
variable "create" { default = true }
variable "policy" { default = true }
resource "t" "bucket" { count = var.create ? 1 : 0 }
resource "t" "policy" { count = var.policy && var.create ? 1 : 0 }
== ./r/single/main.tf
resource "t" "n" {}
"#;

#[test]
fn a_modules_object_goes_by_the_narrowest_switch_or_with_the_call() {
    let call = |source: &str, more: &str| format!("module \"m\" {{\n  source = \"./{source}\"\n{more}}}\n");
    check(
        &format!("\n{}{BUCKET}", call("bucket", "«→  policy = false\n»")),
        "module.m.t.policy[0]",
        &Wish::Gone,
    );
    check(&format!("\n«{}→»{BUCKET}", call("single", "")), "module.m.t.n", &Wish::Gone);
    let entries = call("single", "\n  for_each = { «a = 1, →»b = 2 }\n");
    check(&format!("\n{entries}{BUCKET}"), "module.m[\"a\"].t.n", &Wish::Gone);
}

#[test]
fn what_the_code_no_longer_has_needs_no_edit() {
    let code = "\nresource \"t\" \"n\" { count = 0 }\n";
    for address in ["t.n[0]", "t.other", "module.m.t.n"] {
        assert_eq!(places(&Stack::default(), code, address, &Wish::Gone).unwrap(), [""]);
    }
}

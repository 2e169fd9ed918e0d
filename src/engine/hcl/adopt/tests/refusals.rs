//! What is refused, what comes last, and the bounds.

use proptest::prelude::*;

use super::*;
use crate::engine::hcl::tests::fragments;

fn one() -> Wish {
    wish(set("a", json!(1)))
}

#[test]
fn a_shared_value_is_the_last_candidate_and_is_never_written_around() {
    let found = |code, address, wish: &Wish| places(&Stack::default(), code, address, wish).unwrap();
    let local =
        "\nlocals { a = 0 }\nresource \"t\" \"n\" { a = local.a }\nresource \"t\" \"m\" { a = local.a }\n";
    assert_eq!(found(local, "t.n", &one()), ["main.tf:1"]);
    assert_eq!(found("\nresource \"t\" \"n\" {\n  count = 2\n  a = 0\n}\n", "t.n[0]", &one()), ["main.tf:3"]);
    let fallback =
        "\nresource \"t\" \"n\" {\n  for_each = { x = {}, y = {} }\n  a = try(each.value.a, 0)\n}\n";
    assert_eq!(found(fallback, "t.n[\"x\"]", &one()), ["main.tf:2", "main.tf:3"]);
}

#[test]
fn a_refusal_says_why_and_where() {
    let stack = Stack { fixed: &["fixed"], environment: &["outer"], ..Stack::default() };
    let declarations =
        "variable \"fixed\" { default = 0 }\nvariable \"outer\" { default = 0 }\nresource \"t\" \"m\" {}";
    for (body, edit, line, obstacle) in [
        ("a = var.fixed", set("a", json!(1)), 1, Obstacle::FixedVariable("fixed".into())),
        ("a = var.outer", set("a", json!(1)), 2, Obstacle::EnvironmentVariable("outer".into())),
        ("a = t.m.id", set("a", json!(1)), 5, Obstacle::OtherObject("t.m".into())),
        ("a = md5(\"x\")", set("a", json!(1)), 5, Obstacle::Function("md5".into())),
        ("a = \"x-${t.m.id}\"", set("a", json!("y")), 5, Obstacle::Template),
        ("a = 7 % 4", set("a", json!(1)), 5, Obstacle::Expression),
        (
            "dynamic \"a\" {\nfor_each = t.m.all\ncontent {}\n}",
            set("a[0].k", json!(1)),
            5,
            Obstacle::DynamicBlock,
        ),
        ("a = [2]", remove("a", json!(1)), 5, Obstacle::NoSuchElement),
        ("a = \"{}\"", set("a.k", json!(1)), 5, Obstacle::DifferentShape),
        ("a = []", set("a[1]", json!(1)), 5, Obstacle::DifferentShape),
        ("a = 0 /*", set("a", json!(1)), 5, Obstacle::DamagedFile),
    ] {
        let code = format!("\n{declarations}\nresource \"t\" \"n\" {{\n{body}\n}}\n");
        assert_eq!(
            places(&stack, &code, "t.n", &wish(edit)),
            Err((format!("main.tf:{line}"), obstacle)),
            "{body}"
        );
    }
}

#[test]
fn neither_a_downloaded_module_nor_terragrunts_copy_is_edited() {
    let module = "variable \"b\" { default = 0 }\nresource \"t\" \"n\" {\n  a = 0\n  b = var.b\n}\n";
    let code = format!(
        "\nmodule \"m\" {{\n  source = \"x/y/z\"\n}}\n== ./r/.terraform/modules/modules.json\n\
         {{\"Modules\": [{{\"Key\": \"m\", \"Dir\": \".terraform/modules/m\"}}]}}\n\
         == ./r/.terraform/modules/m/outer.tf\nmodule \"i\" {{ source = \"./i\" }}\n{module}\
         == ./r/.terraform/modules/m/i/inner.tf\n{module}"
    );
    let (found, b) =
        (|address, wish: &Wish| places(&Stack::default(), &code, address, wish), wish(set("b", json!(1))));
    assert_eq!(found("module.m.t.n", &b).unwrap(), ["main.tf:3"]);
    assert_eq!(found("module.m.t.n", &one()), Err(("outer.tf:4".into(), Obstacle::DownloadedModule)));
    assert_eq!(found("module.m.module.i.t.n", &b), Err(("outer.tf:1".into(), Obstacle::DownloadedModule)));

    let unit = Stack { unit: Some("u/terragrunt.hcl"), ..Stack::default() };
    let refusal = places(&unit, &format!("\n{module}== ./u/terragrunt.hcl\n"), "t.n", &one());
    assert_eq!(refusal, Err(("main.tf:3".into(), Obstacle::UnitModule)));
}

#[test]
fn cycles_and_explosions_end_in_a_refusal() {
    let chain = |step: fn(usize) -> String| {
        (0..200).map(|at| format!("l{at} = {}\n", step(at + 1))).collect::<String>()
    };
    for locals in [
        "l0 = local.l1\nl1 = local.l0\n".to_owned(),
        chain(|next| format!("t.n.x ? local.l{next} : local.l{next}")),
        chain(|next| format!("md5([local.l{next}, local.l{next}])")).replace("local.l200", "0"),
        format!("l0 = {}0{}\n", "md5(".repeat(5000), ")".repeat(5000)),
        format!("l0 = 0{}\n", " % 7".repeat(2000)),
    ] {
        let code = format!("\nlocals {{\n{locals}}}\nresource \"t\" \"n\" {{ a = local.l0 }}\n");
        assert!(places(&Stack::default(), &code, "t.n", &one()).is_err());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), cases: 200, ..Default::default() })]

    #[test]
    fn no_source_makes_the_search_panic(junk in fragments(), form in 0..4usize) {
        let value = [junk.clone(), format!("merge({junk})"), format!("[for x in {junk} : x]"), format!("\"${{{junk}}}\"")];
        let code = format!("locals {{\nx = {}\n}}\nresource \"t\" \"n\" {{\nfor_each = local.x\na = local.x\n}}", value[form]);
        let dir = folder(&[("r/main.tf", &code)]);
        for wish in [one(), wish(unset("a.a")), wish(add("a", json!({"a": 1}))), Wish::Gone] {
            for candidate in candidates_in(dir.path(), &Stack::default(), "t.n[\"a\"]", &wish).unwrap_or_default() {
                prop_assert!(candidate.files.iter().all(|edit| edit.before == code && edit.after != code));
            }
        }
    }
}

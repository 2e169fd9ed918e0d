//! Edits to what is written out in a resource's own block.

use proptest::prelude::*;

use super::*;
use crate::engine::hcl::syntax::Document;
use crate::engine::hcl::tests::fragments;

/// The changed files as `(name, text)`, or the refusal as `(name, line, obstacle)`.
type Outcome = Result<Vec<(String, String)>, (String, usize, Obstacle)>;

/// The root is `r/`.
fn adopt_in(files: &[(&str, &str)], address: &str, edits: &[Edit]) -> Outcome {
    let name = |file: &Path| file.file_name().unwrap().to_str().unwrap().to_owned();
    match candidates_in(folder(files).path(), &Stack::default(), address, &values(edits, Value::Null)) {
        Ok(mut all) => {
            Ok(all.swap_remove(0).files.into_iter().map(|edit| (name(&edit.file), edit.after)).collect())
        }
        Err(NotAdoptable::Refused { file, line, obstacle }) => Err((name(&file), line, obstacle)),
        Err(other) => panic!("{other}"),
    }
}

fn edited(name: &str, text: &str, edits: &[Edit]) -> String {
    let mut files = adopt_in(&[(&format!("r/{name}"), text)], "t.n", edits).unwrap();
    files.pop().map_or(text.to_owned(), |(_, after)| after)
}

fn resource(body: &str) -> String {
    format!("resource \"t\" \"n\" {{\n{body}\n}}")
}

/// Checks with both line ends, and that a full parser accepts the result.
#[track_caller]
fn check(before: &str, edits: &[Edit], after: &str) {
    resource(after).parse::<hcl_edit::structure::Body>().unwrap();
    assert_eq!(edited("main.tf", &resource(before), edits), resource(after));
    let windows = |body| format!("\u{feff}{}", resource(body).replace('\n', "\r\n"));
    assert_eq!(edited("main.tf", &windows(before), edits), windows(after));
}

#[track_caller]
fn check_both_ways(without: &str, addition: Edit, with: &str, removal: Edit) {
    check(without, &[addition], with);
    check(with, &[removal], without);
}

#[test]
fn a_literal_is_replaced_and_nothing_around_it_moves() {
    check("  a   =  /* x */ 1 # why\n\tb=2", &[set("a", json!(-2.5))], "  a   =  /* x */ -2.5 # why\n\tb=2");
    check("  port = \"80\"", &[set("port", json!(443))], "  port = \"443\"");
    check("  port = 80", &[set("port", json!("80"))], "  port = 80");
    check("  a = (\"x\")", &[set("a", json!("${b} %{c} \"\\\n"))], r#"  a = ("$${b} %%{c} \"\\\n")"#);
    let twice = edited("a.tf", &resource("m = { a = 1, a = 2 }"), &[set("m.a", json!(3))]);
    assert_eq!(twice, resource("m = { a = 1, a = 3 }"));
}

#[test]
fn a_heredoc_stays_one_when_it_can_hold_the_value() {
    let before = resource("  a = <<-E\n    old\n  E");
    let after = |text| edited("main.tf", &before, &[set("a", json!(text))]);
    assert_eq!(after("new\n\n  ${x}\n"), resource("  a = <<-E\n    new\n\n      $${x}\n  E"));
    for text in ["no newline", "E\n", "  indented\n"] {
        assert_eq!(after(text), resource(&format!("  a = {}", json!(text))));
    }
}

#[test]
fn a_map_key_comes_and_goes_in_the_style_of_its_neighbours() {
    for (without, with) in [
        ("  m = {}", "  m = { K = 1 }"),
        ("  m = { a = var.a }", "  m = { a = var.a, K = 1 }"),
        ("  m = { \"a\" : 0 }", "  m = { \"a\" : 0, \"K\" : 1 }"),
        ("  m = {\n  }", "  m = {\n    K = 1\n  }"),
        ("  m = {\n    Name = 0 # why\n  }", "  m = {\n    Name = 0 # why\n    K    = 1\n  }"),
        ("\tm = {\n\t\ta = 0,\n\t\tlong = 0,\n\t}", "\tm = {\n\t\ta = 0,\n\t\tlong = 0,\n\t\tK = 1,\n\t}"),
    ] {
        check_both_ways(without, set("m.K", json!(1)), with, unset("m.K"));
    }
    check("  m = { a = 1, b = 2, a = 3 }", &[unset("m.a")], "  m = { b = 2 }");
    check(
        "  m = {}",
        &[set("m.for", json!(1)), set(r#"m["a/b"]"#, json!(2))],
        r#"  m = { "a/b" = 2, "for" = 1 }"#,
    );
}

#[test]
fn a_list_element_comes_and_goes_with_its_comma() {
    for (without, with) in [
        ("  l = []", "  l = [9]"),
        ("  l = [var.a]", "  l = [var.a, 9]"),
        ("  l = [\n    1, # one\n  ]", "  l = [\n    1, # one\n    9,\n  ]"),
        ("  l = [\n    1 # one\n  ]", "  l = [\n    1, # one\n    9\n  ]"),
    ] {
        check_both_ways(without, add("l", json!(9)), with, remove("l", json!(9)));
    }
    check("  l = [1, 2, 3, 4]", &[unset("l[0]"), unset("l[2]"), set("l[3]", json!(5))], "  l = [2, 5]");
    check("  l = [1]", &[add("l", json!(1))], "  l = [1]");
}

#[test]
fn setting_a_whole_map_or_list_keeps_the_comments_of_what_stays() {
    let before = "  m = {\n    a = 1 # a\n    b = 2 # b\n  }\n  l = [\n    1,\n    2, # two\n  ]";
    let after = "  m = {\n    a = 5 # a\n    c = 3\n  }\n  l = [\n    2, # two\n    3,\n    4,\n  ]";
    check(before, &[set("m", json!({"a": 5, "c": 3})), set("l", json!([2, 3, 4]))], after);
}

#[test]
fn an_argument_that_is_not_set_yet_joins_the_others() {
    let without = "  name = 1\n\n  lifecycle {}";
    check_both_ways(
        without,
        set("a", json!(true)),
        "  name = 1\n  a    = true\n\n  lifecycle {}",
        unset("a"),
    );
    check("  a = 1", &[set("tags.K", json!("v"))], "  a = 1\n  tags = {\n    K = \"v\"\n  }");
    check("  tags = null", &[set("tags.K", json!("v"))], "  tags = {\n    K = \"v\"\n  }");
    check("  b { x = 1 }", &[set("b[0].y", json!(2))], "  b {\n    x = 1\n    y = 2\n  }");
    assert_eq!(edited("a.tf", "resource t n {}", &[set("a", json!(1))]), "resource t n {\n  a = 1\n}");
}

#[test]
fn nested_blocks_are_reached_by_position() {
    let rules =
        |first, second| format!("  rule {{\n    days = {first}\n  }}\n  rule {{\n    days = {second}\n  }}");
    check(&rules("var.a", "2"), &[set("rule[1].days", json!(9))], &rules("var.a", "9"));
    check(&rules("1", "2"), &[set("rule", json!([{"days": 1, "id": ""}, {"days": 9}]))], &rules("1", "9"));
    let with = "  a = 1\n\n  b {\n    c {\n      on = false\n    }\n  }\n\n  lifecycle {}";
    check_both_ways("  a = 1\n\n  lifecycle {}", set("b[0].c[0].on", json!(false)), with, unset("b"));
    check("  a = 1", &[set("b", json!([{}, {}]))], "  a = 1\n\n  b {}\n\n  b {}");
    check("  b {\n    x = 1\n  }\n\n  a = 1", &[remove("b", json!({"x": 1, "default": "on"}))], "  a = 1");
}

fn rule(port: u16, cidr: &str) -> Value {
    json!({"cidr_blocks": [cidr], "description": "", "from_port": port, "ipv6_cidr_blocks": [], "self": false})
}

fn ingress(port: u16, cidrs: &str) -> String {
    format!("  ingress {{\n    cidr_blocks = [{cidrs}]\n    from_port   = {port}\n  }}")
}

#[test]
fn security_group_rules_come_and_go_one_source_at_a_time() {
    let web = ingress(443, r#""a", var.b"#);
    let with_ssh = format!("{web}\n\n{}", ingress(0, r#""x""#));
    check_both_ways(&web, add("ingress", rule(0, "x")), &with_ssh, remove("ingress", rule(0, "x")));
    check(&web, &[remove("ingress", rule(443, "a"))], &ingress(443, "var.b"));
    check(&web, &[add("ingress", rule(443, "a"))], &web);

    let with_two = format!("{web}\n\n{}", ingress(22, r#""x", "y""#));
    check(&web, &[add("ingress", rule(22, "x")), add("ingress", rule(22, "y"))], &with_two);
    check(&with_two, &[remove("ingress", rule(22, "x")), remove("ingress", rule(22, "y"))], &web);
}

#[test]
fn a_set_element_that_changed_is_edited_where_it_stands() {
    let noted = |port, cidrs| ingress(port, cidrs).replace('{', "{ # why") + "\n  other {}";
    let swap = |old, new| [remove("ingress", old), add("ingress", new)];
    check(&noted(22, r#""a""#), &swap(rule(22, "a"), rule(22, "b")), &noted(22, r#""b""#));
    let moved = [swap(rule(22, "a"), rule(23, "a")), swap(rule(22, "b"), rule(23, "b"))].concat();
    check(&noted(22, r#""a", "b""#), &moved, &noted(23, r#""a", "b""#));

    let edits = [remove("b", json!({"x": 1, "on": true})), add("b", json!({"x": 1, "on": false}))];
    check("  b {\n    x = 1\n  }", &edits, "  b {\n    x  = 1\n    on = false\n  }");
    check(
        "  b {\n    x = 1\n  }",
        &edits[1..],
        "  b {\n    x = 1\n  }\n\n  b {\n    on = false\n    x  = 1\n  }",
    );
}

#[test]
fn json_files_are_edited_as_json() {
    let file = |body: &str| format!("{{\"resource\": {{\"t\": {{\"n\": {{\n{body}\n}}}}}}}}");
    for (before, edit, after) in [
        (r#"  "a": 1"#, set("b", json!("${x}")), "  \"a\": 1,\n  \"b\": \"$${x}\""),
        ("  \"a\": 1,\n  \"b\": 2", unset("b"), r#"  "a": 1"#),
        (r#"  "m": {"a": 1}"#, set("m.b", json!(2)), r#"  "m": {"a": 1, "b": 2}"#),
        (r#"  "rule": {"days": 1}"#, set("rule[0].days", json!(2)), r#"  "rule": {"days": 2}"#),
        (
            r#"  "rule": {"days": 1}"#,
            add("rule", json!({"days": 2})),
            r#"  "rule": [{"days": 1}, { "days": 2 }]"#,
        ),
        (r#"  "a": 1, "rule": {"days": 1}"#, remove("rule", json!({"days": 1})), r#"  "a": 1"#),
    ] {
        assert_eq!(edited("main.tf.json", &file(before), &[edit]), file(after));
    }
}

#[test]
fn the_file_that_wins_is_edited_and_what_it_hides_stays_hidden() {
    let (base, over) = (resource("  a = 1\n  b = 1\n  c {}"), resource("  a = 2\n  c {}"));
    let files = [("r/main.tf", "shadowed"), ("r/main.tofu", &base), ("r/a_override.tf", &over)];
    let after = |edit| adopt_in(&files, "t.n", &[edit]);
    let only = |name: &str, body| Ok(vec![(name.to_owned(), resource(body))]);
    assert_eq!(after(set("a", json!(3))), only("a_override.tf", "  a = 3\n  c {}"));
    assert_eq!(after(set("b", json!(3))), only("main.tofu", "  a = 1\n  b = 3\n  c {}"));
    assert_eq!(after(unset("a")), only("a_override.tf", "  a = null\n  c {}"));
    assert_eq!(after(remove("c", json!({}))), Err(("a_override.tf".into(), 3, Obstacle::LastOverride)));
}

fn any_value() -> impl Strategy<Value = Value> {
    let text = || "[ab$%{\"\\\\\n é]{0,4}";
    let leaf =
        prop_oneof![(-2..3).prop_map(Value::from), text().prop_map(|text| json!(text)), Just(json!(true))];
    leaf.prop_recursive(3, 12, 3, move |inner| {
        prop_oneof![
            proptest::collection::vec(inner.clone(), 0..4).prop_map(Value::Array),
            proptest::collection::btree_map(prop_oneof!["[ab]", text()], inner, 0..4)
                .prop_map(|map| json!(map)),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), cases: 300, ..Default::default() })]

    #[test]
    fn any_value_can_follow_any_other_and_reads_back(history in proptest::collection::vec(any_value(), 1..5)) {
        let mut native = resource("  a = null");
        let mut json = "{\"resource\": {\"t\": {\"n\": {\n  \"a\": null\n}}}}".to_owned();
        for value in history {
            native = edited("a.tf", &native, &[set("a", value.clone())]);
            json = edited("a.tf.json", &json, &[set("a", value.clone())]);
            prop_assert!(native.parse::<hcl_edit::structure::Body>().is_ok(), "{}", native);
            prop_assert!(serde_json::from_str::<Value>(&json).is_ok(), "{}", json);
            for (name, text) in [("a.tf", &native), ("a.tf.json", &json)] {
                let document = Document::new(name.into(), text.clone().into_bytes());
                let written = document.body().blocks("resource", 2)[0].body.member("a").unwrap().value.literal();
                prop_assert_eq!(written.as_ref(), Some(&value), "{}", text);
            }
        }
    }

    #[test]
    fn no_source_makes_an_edit_panic_or_unbalance_the_file(junk in fragments(), form in 0..4usize) {
        let junk = junk.replace(['{', '}', '[', ']', '(', ')', '"'], "");
        let body = [junk.clone(), format!("a = [{junk}]"), format!("a = {{{junk}}}"), format!("a {{{junk}}}")];
        let text = resource(&body[form]);
        for edit in [set("a.a", json!(1)), unset("a"), unset("a.a"), unset("a[0]"), add("a", json!({"a": 1}))] {
            for (_, after) in adopt_in(&[("r/a.tf", &text)], "t.n", &[edit]).unwrap_or_default() {
                prop_assert!(Document::new("a.tf".into(), after.into_bytes()).is_intact);
            }
        }
    }
}

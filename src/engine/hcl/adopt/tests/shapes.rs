//! Values that are put together: maps, lists, conditionals, templates, documents and dynamic blocks.

use super::*;

/// `body` is that of `t.n`. The locals `shared` and `names` feed another resource too.
#[track_caller]
fn check_body(locals: &str, body: &str, wish: &Wish) {
    let code = format!(
        "\nlocals {{\n  shared = {{ Owner = \"ops\" }}\n\n  {locals}\n}}\nresource \"t\" \"n\" {{\n  {body}\n}}\n\
         resource \"t\" \"other\" {{ tags = local.shared }}\n"
    );
    check(&code, "t.n", wish);
}

#[test]
fn a_key_goes_to_the_layer_that_is_this_objects_own() {
    for (locals, tags, edit) in [
        ("", "merge(local.shared, { Name = \"«a→b»\" })", set("tags.Name", json!("b"))),
        ("", "merge(local.shared, { Name = \"a\"«→, Owner = \"me\"» })", set("tags.Owner", json!("me"))),
        ("own = { A = 1«, B = 2→» }", "merge(local.own, local.shared)", unset("tags.B")),
        ("own = { Owner = \"«a→b»\" }", "merge([local.shared, local.own]...)", set("tags.Owner", json!("b"))),
        ("", "«local.shared→merge(local.shared, { New = \"x\" })»", set("tags.New", json!("x"))),
        ("own = { a = \"«1→2»\" }", "{ for k, v in local.own : upper(k) => v }", set("tags.A", json!("2"))),
        (
            "own = { a = 1«→, b = 2» }",
            "{ for k, v in local.own : k => v if v != null }",
            set("tags.b", json!(2)),
        ),
    ] {
        check_body(locals, &format!("tags = {tags}"), &wish(edit));
    }
}

#[test]
fn an_element_comes_and_goes_where_its_list_is_written() {
    for (locals, list, edit) in [
        ("l = [1«, 2→»]", "concat([0], local.l)", remove("l", json!(2))),
        ("l = [1«, 2→»]", "local.l != null ? local.l : []", unset("l[1]")),
        ("l = [1«→, 2»]", "distinct(concat([0], local.l))", add("l", json!(2))),
        ("l = [«\"b\", →»\"a\"]", "toset(local.l)", remove("l", json!("b"))),
        ("l = [[1], [«2, →»3]]", "flatten(local.l)", remove("l", json!(2))),
        ("l = [{ id = 1 }«→, { id = 2 }»]", "local.l[*].id", add("l", json!(2))),
        ("l = \"a«→,b»\"", "split(\",\", local.l)", add("l", json!("b"))),
        ("l = [«t.other.id, →»\"a\"]", "local.l", remove("l", json!("id-1"))),
        (
            "l = { a = 1«→, b = 2» }",
            "[for k, v in local.l : { k = k, v = v }]",
            add("l", json!({"k": "b", "v": 2})),
        ),
    ] {
        check_body(locals, &format!("l = {list}"), &wish(edit));
    }
}

#[test]
fn a_conditional_is_turned_or_its_branch_is_changed() {
    for (locals, value, real) in [
        ("on = «true→false»", "local.on ? \"Enabled\" : \"Suspended\"", json!("Suspended")),
        ("on = «false→true»", "!local.on", json!(false)),
        ("on = true", "local.on ? «30→14» : 7", json!(14)),
        ("env = \"prod\"", "local.env == \"prod\" ? «30→7» : 7", json!(7)),
        ("x = «null→9»", "local.x != null ? local.x : 5", json!(9)),
        ("x = «5→null»", "local.x == null ? \"on demand\" : \"fixed\"", json!("on demand")),
    ] {
        check_body(locals, &format!("a = {value}"), &wish(set("a", real)));
    }
    let edits = [set("a", json!(9))];
    check_body("", "a = t.other.large ? 1 : «2→9»", &values(&edits, json!({"a": 2})));
}

#[test]
fn a_template_keeps_the_values_that_are_still_in_the_text() {
    for (locals, template, real) in [
        ("size = «10→20»", "${local.size}Gi", "20Gi"),
        ("", "${local.shared.Owner}/app:«1→2»", "ops/app:2"),
        ("", "«Run by ${local.shared.Owner}→Ask $${me}»", "Ask ${me}"),
        ("", "${t.other.arn}/«in→out»/*", "arn:1/out/*"),
    ] {
        let wish = values(&[set("a", json!(real))], json!({"a": "arn:1/in/*"}));
        check_body(locals, &format!("a = \"{template}\""), &wish);
    }
}

fn policy(old: Value, new: Value) -> Wish {
    let text = |statements| json!(json!({"Version": "2012-10-17", "Statement": statements}).to_string());
    values(&[set("policy", text(new))], json!({"policy": text(old)}))
}

fn allow(action: Value, resource: &str) -> Value {
    json!({"Effect": "Allow", "Action": action, "Resource": resource})
}

#[test]
fn a_document_changes_only_where_it_moved() {
    let (read, list) = (allow(json!("get"), "arn:1/*"), allow(json!("list"), "arn:1"));
    let body = |statements: &str| {
        format!("policy = jsonencode({{ Version = \"2012-10-17\", Statement = [{statements}] }})")
    };
    let first = r#"{ Effect = "Allow", Action = local.actions, Resource = "${t.other.arn}/*" }"#;
    let second = r#"{ Effect = "Allow", Action = "list", Resource = t.other.arn }"#;
    let both = json!([read, list]);
    let wider = json!([list, allow(json!(["put", "get"]), "arn:1/*")]);
    check_body(
        r#"actions = ["get"«→, "put"»]"#,
        &body(&format!("{first}, {second}")),
        &policy(both.clone(), wider),
    );
    check_body(
        r#"actions = ["get"]"#,
        &body(&format!("«{first}, →»{second}")),
        &policy(both.clone(), json!([list])),
    );
    let open = format!("{first}, {}", second.replace("t.other.arn", "«t.other.arn→\"*\"»"));
    check_body(r#"actions = ["get"]"#, &body(&open), &policy(both, json!([read, allow(json!("list"), "*")])));
}

#[test]
fn a_policy_is_followed_into_the_data_source_that_builds_it() {
    let code = |actions: &str, more: &str| {
        format!(
            "\ndata \"aws_iam_policy_document\" \"d\" {{\n  statement {{\n    actions   = [{actions}]\n    \
             resources = [t.other.arn]\n  }}\n{more}}}\nresource \"t\" \"other\" {{}}\n\
             resource \"t\" \"n\" {{ policy = data.aws_iam_policy_document.d.json }}\n"
        )
    };
    let read = allow(json!("get"), "arn:1");
    let wider = policy(json!([read]), json!([allow(json!(["get", "put"]), "arn:1")]));
    check(&code(r#""get"«→, "put"»"#, ""), "t.n", &wider);
    let public = json!({"Effect": "Deny", "Action": "*", "Principal": {"AWS": "x"}});
    let block = "«→\n  statement {\n    actions = [\"*\"]\n    effect  = \"Deny\"\n    principals {\n      \
                 identifiers = [\"x\"]\n      type        = \"AWS\"\n    }\n  }\n»";
    check(&code("\"get\"", block), "t.n", &policy(json!([read]), json!([read, public])));
}

#[test]
fn a_dynamic_block_is_changed_in_what_it_iterates_over() {
    let rules = "dynamic \"rule\" {\n    for_each = local.rules\n    content {\n      port        = rule.value.port\n      \
                 protocol    = try(rule.value.protocol, \"tcp\")\n      cidr_blocks = rule.value.from\n    }\n  }";
    let rule = |port, protocol, from| json!({"port": port, "protocol": protocol, "cidr_blocks": [from], "self": false});
    let (ssh, web) = (r#"{ port = 22, from = ["a"] }"#, r#"{ port = 80, from = ["a", "b"] }"#);
    for (locals, edits) in [
        (format!("[«{ssh}, →»{web}]"), vec![remove("rule", rule(22, "tcp", "a"))]),
        (
            format!("[{ssh}, {}]", web.replace(", \"b\"", "«, \"b\"→»")),
            vec![remove("rule", rule(80, "tcp", "b"))],
        ),
        (
            format!("[{ssh}«→, {{ from = [\"c\"], port = 53, protocol = \"udp\" }}»]"),
            vec![add("rule", rule(53, "udp", "c"))],
        ),
        (
            format!("{{ web = {web}, ssh = {} }}", ssh.replace("22", "«22→23»")),
            vec![remove("rule", rule(22, "tcp", "a")), add("rule", rule(23, "tcp", "a"))],
        ),
        (
            format!("[{web}, {}]", ssh.replace(" }", "«→, protocol = \"udp\"» }")),
            vec![set("rule[1].protocol", json!("udp"))],
        ),
    ] {
        check_body(&format!("rules = {locals}"), rules, &values(&edits, Value::Null));
    }
}

#[test]
fn a_dynamic_block_that_is_a_switch_comes_and_goes_with_its_value() {
    let block = |for_each: &str, value: &str| {
        format!(
            "dynamic \"b\" {{\n    for_each = {for_each}\n    content {{\n      v = {value}\n    }}\n  }}"
        )
    };
    let (on, off) = (wish(set("b", json!([{"v": {"K": "x"}}]))), wish(set("b", json!([]))));
    let by_length = block("length(keys(local.v)) > 0 ? [true] : []", "local.v");
    check_body("v = «{}→{ K = \"x\" }»", &by_length, &on);
    check_body("v = «{ K = \"x\" }→{}»", &by_length, &off);
    let by_null = block("local.v != null ? [local.v] : []", "b.value.v");
    check_body("v = «null→{\n    v = {\n      K = \"x\"\n    }\n  }»", &by_null, &on);
    check_body("v = «{ v = 1 }→null»", &by_null, &off);
    check_body("v = «false→true»", &block("local.v ? [1] : []", "{ K = \"x\" }"), &on);
}

#[test]
fn an_argument_that_is_new_to_a_repeated_resource_is_given_to_one_instance() {
    let code = "\nresource \"t\" \"n\" {\n  count = 2\n«→  state = count.index == 1 ? \"off\" : null\n»}\n";
    check(code, "t.n[1]", &wish(set("state", json!("off"))));
    let tags = "«{ Name = each.key }→merge({ Name = each.key }, each.key == \"a\" ? { J = 1, K = 2 } : {})»";
    let code =
        format!("\nresource \"t\" \"n\" {{\n  for_each = toset([\"a\", \"b\"])\n  tags     = {tags}\n}}\n");
    check(&code, "t.n[\"a\"]", &values(&[set("tags.J", json!(1)), set("tags.K", json!(2))], Value::Null));
}

#[test]
fn signs_and_comments_stay_lined_up_where_they_were() {
    let opened = "\nresource \"t\" \"n\" {\n  longer = 1\n  m«      = null→ = {\n    K = 1\n  }»\n}\n";
    check(opened, "t.n", &wish(set("m.K", json!(1))));
    let longer = wish(set("longer", json!(100)));
    check(
        "\nresource \"t\" \"n\" {\n  a «→    » = 1  # one\n  bb«→    » = 22 # two\n«→  longer = 100\n»}\n",
        "t.n",
        &longer,
    );
    check("\nresource \"t\" \"n\" {\n  a = 1\n  bb = 2\n«→  longer = 100\n»}\n", "t.n", &longer);
    check(
        "\nresource \"t\" \"n\" {\n  a      = 1«→ » # one\n  longer = «1→10» # two\n}\n",
        "t.n",
        &wish(set("longer", json!(10))),
    );
    check("\nresource \"t\" \"n\" {\n  a«     →» = 1\n«  longer = 1\n→»}\n", "t.n", &wish(unset("longer")));
}

#[test]
fn a_policy_is_followed_through_placeholders_and_source_documents() {
    let code = r#"
locals {
  own = jsonencode({ Statement = [{ Effect = "Allow", Action = "«get→*»", Resource = "_ARN_" }] })
}
data "aws_iam_policy_document" "all" { source_policy_documents = compact(["", local.own]) }
resource "t" "other" {}
resource "t" "n" { policy = replace(data.aws_iam_policy_document.all.json, "_ARN_", t.other.arn) }
"#;
    let was = json!([allow(json!("get"), "arn:1")]);
    check(code, "t.n", &policy(was.clone(), json!([allow(json!("*"), "arn:1")])));
    let switched =
        code.replace("«get→*»", "get").replace("\"\", local.own", "«true→false» ? local.own : \"\"");
    let switched = switched.replace("«true→false»", "local.on") + "locals { on = «true→false» }\n";
    check(&switched, "t.n", &policy(was, json!([])));
}

#[test]
fn json_in_a_heredoc_keeps_its_layout_and_its_references() {
    let code = |actions: &str, resource: &str| {
        format!(
            "policy = <<-EOT\n    {{\n      \"Version\": \"2012-10-17\",\n      \"Statement\": [{{\n        \
             \"Effect\": \"Allow\",\n        \"Action\": [{actions}],\n        \"Resource\": \"{resource}\"\n      \
             }}]\n    }}\n  EOT"
        )
    };
    let was = json!([allow(json!("get"), "arn:1/*")]);
    let wider = policy(was.clone(), json!([allow(json!(["get", "${put}"]), "arn:1/*")]));
    for resource in ["arn:1/*", "${t.other.arn}/*"] {
        check_body("", &code(r#""get"«→, "$${put}"»"#, resource), &wider);
    }
    let moved = policy(was, json!([allow(json!("get"), "arn:1/a")]));
    check_body("", &code("\"get\"", "${t.other.arn}/«*→a»"), &moved);
}

#[test]
fn a_value_that_is_computed_from_the_key_gets_an_exception() {
    for (value, real) in
        [("each.key", json!("x")), ("\"for ${each.key}\"", json!("x")), ("each.key == \"b\"", json!(true))]
    {
        let exception = format!("«→each.key == \"a\" ? {real} : »{value}");
        let code = format!(
            "\nresource \"t\" \"n\" {{\n  for_each = toset([\"a\", \"b\"])\n  v        = {exception}\n}}\n"
        );
        check(&code, "t.n[\"a\"]", &wish(set("v", real)));
    }
}

#[test]
fn a_list_of_other_objects_names_is_changed_by_their_keys() {
    let code = |names: &str| {
        format!(
            "\nresource \"t\" \"group\" {{\n  for_each = toset([\"a\", \"b\", \"c\"])\n  name     = each.key\n}}\n\
             resource \"t\" \"n\" {{ groups = [for it in [{names}] : t.group[it].name] }}\n"
        )
    };
    let (gone, new) = (remove("groups", json!("b")), add("groups", json!("c")));
    check(&code(r#""a"«, "b"→»"#), "t.n", &wish(gone));
    check(&code(r#""a"«→, "c"»"#), "t.n", &wish(new));
}

#[test]
fn a_sets_one_changed_element_is_changed_where_it_comes_from() {
    let edits = [remove("l", json!("a")), add("l", json!("b"))];
    check_body("x = \"«a→b»\"", "l = [local.x]", &values(&edits, json!({"l": ["a"]})));
}

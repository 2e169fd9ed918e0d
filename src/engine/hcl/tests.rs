use std::fs;

use hcl_edit::Span;
use hcl_edit::structure::{Body, Structure};
use proptest::prelude::*;
use tempfile::TempDir;

use super::syntax::{Document, Node};
use super::*;
use crate::drift::plan::lifecycle::{Declaration, Declarations};

pub fn folder(files: &[(&str, &str)]) -> TempDir {
    let dir = TempDir::new().unwrap();
    for (name, text) in files {
        let path = dir.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    dir
}

fn read(files: &[(&str, &str)], dialect: Dialect) -> Result<Declarations, HclError> {
    let dir = folder(files);
    Sources::from_disk(dir.path(), &dir.path().join(".terraform"), dialect)
        .map(|sources| sources.declarations())
}

fn declared(files: &[(&str, &str)]) -> Declaration {
    read(files, Dialect::OpenTofu).unwrap().remove(&"t.n".parse().unwrap()).unwrap()
}

fn resource(body: &str) -> String {
    format!("resource \"t\" \"n\" {{\n{body}\n}}\n")
}

fn ignoring(list: &str) -> String {
    resource(&format!("lifecycle {{ ignore_changes = {list} }}"))
}

fn texts<T: ToString>(items: impl IntoIterator<Item = T>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}

#[test]
fn an_endless_ignored_path_takes_bounded_room() {
    let declaration = declared(&[("main.tf", &ignoring(&format!("[a{}]", ".a".repeat(2000))))]);
    assert_eq!((declaration.ignore_changes[0].0.len(), declaration.dotted.len()), (2001, 127));
}

#[test]
fn every_spelling_of_an_ignored_path_is_read() {
    for (list, expected) in [
        ("all", vec![""]),
        (r#"["*"]"#, vec![""]),
        ("[all]", vec!["all"]),
        ("[]", vec![]),
        (r#"[tags, tags.X, tags["a/b"]]"#, vec!["tags", "tags.X", r#"tags["a/b"]"#]),
        ("[a[0].b, a.0.b, a.0.1]", vec!["a[0].b", "a[0].b", "a[0][1]"]),
        (r#"["tags", "a.0.b", "tags[\"X\"]"]"#, vec!["tags", "a[0].b", "tags.X"]),
        ("[\n a, # b,\n /* c, */ d\n .e [ 1 ],\n]", vec!["a", "d.e[1]"]),
    ] {
        assert_eq!(texts(declared(&[("main.tf", &ignoring(list))]).ignore_changes), expected, "{list}");
    }
}

#[test]
fn a_lifecycle_block_counts_only_directly_inside_its_resource() {
    let decoy = "lifecycle { ignore_changes = all }";
    let body = format!(
        "# {decoy}\n/* \n{decoy}\n*/\na = <<-E\n  }}\n{decoy}\n${{\"x\"}}E\n  E\nb = \"${{f(\"}}\", {{}})}} $${{ \\\"\"\n\
         container {{\n{decoy}\n}}"
    );
    let data = format!("data \"t\" \"n\" {{\n{decoy}\n}}\n");
    let declaration = declared(&[("main.tf", &(resource(&body) + &data))]);
    assert_eq!(declaration.ignore_changes, []);
    assert_eq!(texts(declaration.arguments), ["a", "b", "container"]);
}

#[test]
fn arguments_are_what_the_provider_is_given() {
    let body = "count = 1\nprovider = a.b\nname = 1\nunset = null\nrule {}\ndynamic \"ingress\" {}\n\
                provisioner \"file\" {}\n_ {\nfor_each = 1\n}";
    assert_eq!(
        texts(declared(&[("main.tf", &resource(body))]).arguments),
        ["for_each", "ingress", "name", "rule"]
    );
}

#[test]
fn triggers_lose_their_instance_keys_and_keep_their_attributes() {
    let body = r#"lifecycle { replace_triggered_by = [a.b, a.c[count.index].id, a.d["k"], a.e.tags["X"]] }"#;
    let files = [("main.tf", r#"module "m" { source = "./m" }"#), ("m/main.tf", &resource(body))];
    let declaration = read(&files, Dialect::Terraform).unwrap().into_values().next().unwrap();
    let found = declaration.replace_triggered_by.iter().map(|it| format!("{} {}", it.resource, it.attribute));
    assert_eq!(texts(found), ["module.m.a.b ", "module.m.a.c id", "module.m.a.d ", "module.m.a.e tags.X"]);
}

#[test]
fn json_says_the_same_as_the_native_syntax() {
    let native = resource(
        "name = 1\ndynamic \"rule\" {}\nlifecycle {\nignore_changes = [tags[\"X\"]]\nprevent_destroy = \"true\"\n\
         replace_triggered_by = [a.b.id]\n}",
    );
    let body = r#"{"//": "note", "name": "${\"", "dynamic": {"rule": {}}, "lifecycle": [{"prevent_destroy": true,
        "ignore_changes": ["tags[\"X\"]"], "replace_triggered_by": ["a.b.id"]}]}"#;
    let expected = declared(&[("main.tf", &native)]);
    assert!(expected.prevent_destroy);
    for json in [
        format!(r#"{{"resource": {{"t": {{"n": {body}}}}}, "resource": {{}}}}"#),
        format!(r#"[{{"resource": [{{"t": [{{"n": [{body}]}}]}}]}}]"#),
    ] {
        assert_eq!(declared(&[("main.tf.json", &json)]), expected);
    }
}

#[test]
fn overrides_merge_argument_by_argument_in_name_order() {
    let base = resource("a = 1\nlifecycle {\nprevent_destroy = true\nreplace_triggered_by = [a.b]\n}");
    let declaration = declared(&[
        ("z.tf", &base),
        ("a_override.tf", &ignoring("[a]")),
        ("b_override.tf", &ignoring("[b]")),
        ("override.tf", &resource("b = 1\nlifecycle { prevent_destroy = false }")),
    ]);
    assert_eq!(texts(declaration.ignore_changes), ["b"]);
    assert_eq!(texts(declaration.arguments), ["a", "b"]);
    assert!(declaration.replace_triggered_by.len() == 1 && !declaration.prevent_destroy);
}

#[test]
fn only_files_that_an_engine_reads_are_configuration() {
    let junk =
        folder(&[(".hidden.tf", ""), ("a.tf~", ""), ("#a.tf#", ""), ("a.tfvars", ""), ("d.tf/a.json", "")]);
    assert!(!has_configuration(junk.path()) && !has_configuration(&junk.path().join("missing")));
    for name in ["a.tf", "a.tf.json", "a.tofu", "a.tofu.json"] {
        assert!(has_configuration(folder(&[(name, "")]).path()), "{name}");
    }
}

#[test]
fn modules_that_are_no_longer_called_or_not_yet_downloaded_are_left_out() {
    let manifest =
        r#"{"Modules": [{"Key": "", "Dir": "."}, {"Key": "a", "Dir": "got"}, {"Key": "old", "Dir": "got"}]}"#;
    let files = [
        ("main.tf", "module \"a\" { source = \"x/y/z\" }\nmodule \"b\" { source = \"x/y/z\" }"),
        (".terraform/modules/modules.json", manifest),
        ("got/main.tf", &resource("")),
    ];
    assert_eq!(texts(read(&files, Dialect::Terraform).unwrap().keys()), ["module.a.t.n"]);
    let dir = folder(&files);
    assert_eq!(
        module_folders(dir.path(), &dir.path().join(".terraform")),
        [dir.path(), &dir.path().join("got")]
    );
}

#[test]
fn a_module_that_calls_itself_is_an_error() {
    let files =
        [("main.tf", r#"module "a" { source = "./a" }"#), ("a/a.tf", r#"module "b" { source = "../" }"#)];
    assert!(matches!(read(&files, Dialect::Terraform), Err(HclError::ModuleCycle(_))));
}

#[test]
fn an_encrypted_plan_has_no_sources_and_a_damaged_one_is_an_error() {
    let dir = folder(&[("encrypted", r#"{"encrypted_data": ""}"#), ("cut", "PK\x03\x04")]);
    assert!(Sources::from_plan(&dir.path().join("encrypted")).unwrap().is_none());
    assert!(matches!(Sources::from_plan(&dir.path().join("cut")), Err(HclError::Plan { .. })));
}

#[test]
fn sources_past_the_size_limit_are_refused() {
    let endless = module::Budget::full().read(std::io::repeat(b' '), Path::new("plan"));
    assert!(matches!(endless, Err(HclError::TooLarge(_))));
}

#[test]
fn root_facts_follow_overrides_and_the_dialect() {
    let main = "terraform {\nbackend \"s3\" {}\n}\nprovider \"aws\" {}\nmodule \"a\" { source = \"../a\" }\n\
                module \"b\" { source = \"x/y/z\" }";
    let dir = folder(&[("r/main.tf", main), ("r/override.tofu", "terraform {\ncloud {}\nencryption {}\n}")]);
    let facts = |dialect| root_facts(&dir.path().join("r"), dialect).unwrap();
    let local_modules = vec![dir.path().join("a")];
    let plain = RootFacts {
        calls_modules: true,
        backend: Some("s3".into()),
        local_modules,
        has_provider_block: true,
        has_encryption: false,
    };
    assert_eq!(facts(Dialect::Terraform), plain);
    assert_eq!(
        facts(Dialect::OpenTofu),
        RootFacts { backend: Some("cloud".into()), has_encryption: true, ..plain }
    );
}

#[test]
fn a_lock_file_gives_versions_and_hashes() {
    let text =
        "# note\r\nprovider \"h/a/b\" {\r\n version = \"1.2.3\"\r\n hashes = [\r\n \"h1:x\",\r\n ]\r\n}\r\n";
    let expected =
        LockedProvider { source: "h/a/b".into(), version: "1.2.3".into(), hashes: vec!["h1:x".into()] };
    assert_eq!(locked_providers(text), [expected]);
}

#[test]
fn no_depth_of_nesting_hides_a_lifecycle_block_or_overflows_the_stack() {
    for (open, close) in [("[", "]"), ("(", ")"), ("{a=", "}"), ("\"${", "}\""), ("1+", ""), ("!", "")] {
        let deep = format!("{}1{}", open.repeat(50_000), close.repeat(50_000));
        let text = resource(&format!(
            "a = {deep}\nlifecycle {{\nprevent_destroy = {deep}\nignore_changes = [a]\n}}"
        ));
        assert_eq!(texts(declared(&[("main.tf", &text)]).ignore_changes), ["a"], "{open}");
    }
}

/// Every argument's name and expression, and every block's type and labels, depth first.
fn outline(body: Node<'_>) -> Vec<String> {
    let lines = |entry: Node<'_>| match (entry.as_member(), entry.as_block()) {
        (Some(member), _) => vec![format!("{} = {}", member.key.text(), member.value.text())],
        (_, Some((kind, block))) => {
            [vec![kind], block.labels, outline(block.body), vec!["end".into()]].concat()
        }
        _ => vec![format!("unread: {}", entry.text())],
    };
    body.entries().into_iter().flat_map(lines).collect()
}

fn reference_outline(body: &Body, text: &str) -> Vec<String> {
    let lines = |structure: &Structure| match structure {
        Structure::Attribute(it) => {
            vec![format!("{} = {}", it.key.as_str(), text[it.value.span().unwrap()].trim())]
        }
        Structure::Block(it) => {
            let labels = texts(it.labels.iter().map(|label| label.as_str()));
            [texts([it.ident.as_str()]), labels, reference_outline(&it.body, text), vec!["end".into()]]
                .concat()
        }
    };
    body.iter().flat_map(lines).collect()
}

fn expressions() -> impl Strategy<Value = String> {
    let leaves = ["1.5e+3", "a.b[0].c", "é-x", r#""} # \" \\""#, r#""$${ %%{ $ %""#, r#""/*""#, "a.*.b"];
    proptest::sample::select(leaves.to_vec()).prop_map(String::from).prop_recursive(4, 24, 2, |inner| {
        let forms = [
            "[\n@, # ]\n~,\n]",
            "{ a = @, \"b\" : ~ }",
            "{\n(@) = ~ // }\n}",
            "p::q::f(@, /* ) */ ~...)",
            "(@ == 1 ? ~ :\n 2)",
            "\"x${ @ }y%{ if ~ }}%{ endif }\"",
            "{ for k, v in @ : k => ~ }",
            "[<<-E\n  \" { ${ @ } E\n  EE\n  E\n, ~]",
        ];
        (proptest::sample::select(forms.to_vec()), inner.clone(), inner)
            .prop_map(|(form, first, second)| form.replace('@', &first).replace('~', &second))
    })
}

fn bodies() -> impl Strategy<Value = String> {
    let argument = expressions().prop_map(|value| format!("a = {value} # {{\n"));
    argument.prop_recursive(3, 12, 3, |inner| {
        (expressions(), proptest::collection::vec(inner, 0..3)).prop_map(|(value, bodies)| {
            let blocks: String =
                bodies.iter().map(|body| format!("b \"l\" m {{ /* }} */\n{body}}}\n\n")).collect();
            format!("{blocks}c = {value}\nd {{}}\n")
        })
    })
}

pub fn fragments() -> impl Strategy<Value = String> {
    let fragments: Vec<_> =
        "{ } [ ] ( ) \" ${ %{ $${ \\ <<E\n <<-E\n E \n \r\n # /* */ = : , . a 0 1e é \u{feff} ² for null lifecycle{ \
         ignore_changes= replace_triggered_by=[ \"lifecycle\": a= a{ \"a\":"
            .split(' ')
            .chain([" "])
            .collect();
    proptest::collection::vec(proptest::sample::select(fragments), 0..30).prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), cases: 500, ..Default::default() })]

    #[test]
    fn the_scanner_sees_the_structure_that_a_full_parser_sees(text in bodies(), crlf: bool) {
        let text = if crlf { text.replace('\n', "\r\n") } else { text };
        let parsed = text.parse::<Body>();
        prop_assume!(parsed.is_ok());
        let document = Document::new("a.tf".into(), text.clone().into_bytes());
        prop_assert!(document.is_intact);
        prop_assert_eq!(outline(document.body()), reference_outline(&parsed.unwrap(), &text));
    }

    #[test]
    fn nothing_that_follows_a_resource_changes_how_it_reads(junk in fragments()) {
        let other = format!("resource t other {{\n{junk}");
        let json = format!(r#"{{"resource": {{"t": {{"json": {{{junk}"#);
        let declaration = declared(&[("a.tf", &(ignoring("[a]") + &other)), ("b.tf.json", &json), ("c.tf", &junk)]);
        prop_assert_eq!(texts(declaration.ignore_changes), ["a"]);
    }
}

//! Which other stacks are read before an alarm that one of them may explain.

use crate::lab::site::{BY_HAND, PORT, Site, drifted, object};
use crate::lab::{Engine, Moment, RestCloud, Root, Wrapper};

/// A `restapi_object` stands for a security group, and a `local_file` that names it for one of its rules.
const ECHO: &str = r#"
[[echo]]
parent = "restapi_object"
attribute = "data"
sibling = "local_file"
link = { content = "id" }
by_name = false
"#;

fn file(resource_type: &str, content: &str) -> String {
    format!(
        "resource {resource_type:?} \"it\" {{\n  filename = \"{content}.txt\"\n  content = {content:?}\n}}\n"
    )
}

#[test]
fn only_a_stack_that_could_hold_a_sibling_is_read_and_one_that_hangs_does_not_keep_the_alarm_back() {
    let site = Site::deployed(&[object("port"), object("port2"), object("port3")]);
    site.write("rest.toml", &format!("{}{ECHO}", RestCloud::RULES));
    let mut tables = String::new();
    let [(_, other_provider), (_, same_provider), (rules, of_rules)] = &[
        ("other", "resource \"terraform_data\" \"it\" {}".to_owned()),
        ("same", file("local_sensitive_file", "unrelated")),
        ("rules", file("local_sensitive_file", "unrelated")),
    ]
    .map(|(name, code)| {
        let (root, engine) = (Root::new(Engine::Tofu), Wrapper::around(Engine::Tofu));
        root.write("main.tf", &code).deploy();
        tables +=
            &format!("[[stack]]\nname = {name:?}\npath = {:?}\nengine = {:?}\n", root.dir(), engine.path());
        (root, engine)
    });
    site.configure(&tables);
    site.scan(&[]).exits(0);
    let were_read =
        || [other_provider, same_provider, of_rules].map(|engine| !engine.take_calls().is_empty());
    assert_eq!(were_read(), [true; 3]);
    let scan = || site.scan(&["--stack", "prod"]).exits(2);

    site.cloud.edit("port", BY_HAND);
    assert_eq!(drifted(&scan()), [PORT]);
    assert_eq!(were_read(), [false; 3]);

    // Its first sibling is deployed from a branch, so the code at hand does not show it.
    rules.write("rule.tf", &file("local_file", "port2")).apply().remove("rule.tf");
    site.cloud.edit("port2", "by the rule");
    assert_eq!(drifted(&scan()), [PORT]);
    assert_eq!(were_read(), [false, false, true]);

    rules.write("rule.tf", &file("local_file", "port2"));
    site.scan(&["--stack", "rules"]).exits(0);
    of_rules.pause(Moment::Before, ".");
    site.cloud.edit("port3", BY_HAND);
    assert_eq!(drifted(&scan()), [PORT, "restapi_object.port3"], "it counts as its last scan left it");
    assert!(of_rules.is_paused() && !of_rules.is_running());
}

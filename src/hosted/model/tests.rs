use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::merge::{Recovery, Rows, merge, stale_rows};
use super::*;
use crate::graph::locks::Access;

/// A state from lines of `name=value dependency dependency`, all of the type `t`.
fn state(lines: &[&str]) -> Document {
    let resource = |line: &&str| {
        let mut words = line.split(['=', ' ']);
        let (name, value) = (words.next(), words.next());
        let dependencies: Vec<String> = words.map(|name| format!("t.{name}")).collect();
        json!({ "mode": "managed", "type": "t", "name": name,
                "instances": [{ "attributes": { "value": value }, "dependencies": dependencies }] })
    };
    let resources: Vec<Value> = lines.iter().map(resource).collect();
    Document::parse(&json!({ "version": 4, "lineage": "l", "serial": 1, "resources": resources }).to_string())
        .unwrap()
}

fn locks(written: &[&str], read: &[&str]) -> Rows {
    let rows =
        |names: &[&str], access| Vec::from_iter(names.iter().map(|name| (format!("t.{name}"), access)));
    [rows(written, Access::Write), rows(read, Access::Read)].concat().into_iter().collect()
}

fn rows(names: &[&str]) -> BTreeSet<String> {
    names.iter().map(|name| format!("t.{name}")).collect()
}

#[test]
fn what_goes_in_comes_out_to_the_byte() {
    let text = concat!(
        r#"{"version":4,"novel":[1.10,1e400],"serial":18446744073709551615,"lineage":"l","#,
        r#""outputs":{"a":{"value":123456789012345678901234567890,"type":"number"}},"resources":["#,
        r#"{"mode":"managed","type":"z","name":"last","each":"map","instances":[{"index_key":"b \" \\","x":1},"#,
        r#"{"index_key":"a","attributes":{"z":"\u003c ","a":0.1000}},{"index_key":"a","deposed":"01"}],"more":null},"#,
        r#"{"module":"module.m[\"x.y\"]","mode":"data","type":"a","name":"none","instances":[]}],"check_results":null}"#,
    );
    let document = Document::parse(&text.replace(",\"", " ,\n \"")).unwrap();
    assert_eq!(document.render().unwrap(), text);
    assert_eq!(document.instances().count(), 3);
}

#[test]
fn only_an_order_other_than_the_engines_takes_a_row() {
    let resource = |mode: &str, name: &str, keys: &[u64]| {
        let instances: Vec<Value> = keys.iter().map(|key| json!({ "index_key": key })).collect();
        json!({ "mode": mode, "type": "t", "name": name, "instances": instances })
    };
    let (data, list) = (resource("data", "z", &[0]), resource("managed", "a", &[2, 10]));
    for (resources, is_listed) in [(json!([data, list]), false), (json!([list, data]), true)] {
        let text = json!({ "version": 4, "lineage": "l", "serial": 1, "resources": resources }).to_string();
        let document = Document::parse(&text).unwrap();
        assert_eq!(document.rows.contains_key(document::ORDER), is_listed);
        assert_eq!(document.render().unwrap(), text);
    }
}

#[test]
fn a_state_that_the_client_encrypted_is_one_row() {
    let text = r#"{"serial":3,"lineage":"l","meta":{},"encrypted_data":"abc","encryption_version":"v0"}"#;
    let document = Document::parse(text).unwrap();
    assert!(document.is_encrypted() && document.rows.len() == 1);
    assert_eq!((document.serial, document.render().unwrap().as_str()), (3, text));
}

#[test]
fn what_is_no_state_is_refused_without_being_quoted() {
    let with =
        |resources: &str| format!(r#"{{"version":4,"serial":1,"lineage":"l","resources":[{resources}]}}"#);
    let resource =
        |instances: &str| format!(r#"{{"mode":"managed","type":"t","name":"a","instances":[{instances}]}}"#);
    for (text, cause) in [
        (r#"{"version":4,"serial":1 2,"lineage":"hunter2"}"#.to_owned(), "not a JSON object"),
        (r#"["hunter2"]"#.to_owned(), "not a JSON object"),
        (r#"{"version":3}"#.to_owned(), "format version 3"),
        (r#"{"version":4,"serial":"hunter2","lineage":"l"}"#.to_owned(), "`serial`"),
        (r#"{"version":4,"serial":1}"#.to_owned(), "`lineage`"),
        (r#"{"version":4,"serial":1,"lineage":"l","outputs":{"a":"hunter2"}}"#.to_owned(), "`outputs`"),
        (with(&[resource("{}"), resource("{}")].join(",")), "t.a twice"),
        (with(&resource(r#"{"a":"hunter2"},{}"#)), "entry 0"),
        (with(&resource("{}").replace("\"a\"", "\"a.hunter2\"")), "entry 0"),
    ] {
        let message = Document::parse(&text).err().unwrap().to_string();
        assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn a_merge_takes_the_written_rows_and_leaves_what_others_wrote() {
    let snapshot = state(&["a=1", "b=1", "gone=1", "shared=1"]);
    let upload = state(&["a=2", "b=1", "new=1", "shared=refreshed"]);
    let current = state(&["a=1", "b=2", "gone=1", "shared=1", "theirs=1"]);
    let held = locks(&["a", "gone", "new"], &["shared"]);
    let merged = merge(&snapshot, &upload, &current, &held).unwrap();
    assert_eq!(merged.rows, state(&["a=2", "b=2", "new=1", "shared=1", "theirs=1"]).rows);
    assert_eq!(merged.serial, 2);
    assert_eq!(merge(&snapshot, &upload, &merged, &held).unwrap().rows, merged.rows);
}

#[test]
fn a_row_that_came_and_went_within_a_run_is_gone() {
    let merged = merge(&state(&["a=1"]), &state(&["a=1"]), &state(&["a=1", "b=1"]), &locks(&["b"], &[]));
    assert_eq!(merged.unwrap().rows, state(&["a=1"]).rows);
}

#[test]
fn a_change_without_its_lock_is_never_merged() {
    let (snapshot, upload) = (state(&["a=1", "b=1", "read=1"]), state(&["a=2", "b=2", "new=1"]));
    let strays = merge(&snapshot, &upload, &snapshot, &locks(&["a"], &["read"])).err().unwrap();
    assert_eq!(strays, ["t.b", "t.new", "t.read"]);
}

#[test]
fn checks_that_a_run_left_out_keep_their_results() {
    let checked = |a: &str, b: &str| {
        let results = json!([{ "config_addr": "t.a", "status": a }, { "config_addr": "t.b", "status": b }]);
        let file = json!({ "version": 4, "lineage": "l", "serial": 1, "check_results": results });
        Document::parse(&file.to_string()).unwrap()
    };
    let before = checked("pass", "pass");
    let merged = merge(&before, &checked("fail", "unknown"), &before, &Rows::new()).unwrap();
    assert_eq!(merged.rows, checked("fail", "pass").rows);
}

#[test]
fn a_plan_is_stale_for_its_own_rows_and_for_new_dependents() {
    let current = state(&["a=1", "base=1", "far=1 a near", "near=1 a", "other=1 base"]);
    let stale = |moved: &[&str]| stale_rows(&locks(&["a"], &["base"]), &rows(moved), &current);
    assert_eq!(stale(&["a", "base", "far", "other", "removed"]), rows(&["a", "base", "far"]));
}

#[test]
fn recovery_tells_its_own_changes_from_contested_ones() {
    let snapshot = state(&["both=1", "mine=1", "same=1", "theirs=1"]);
    let upload = state(&["both=2", "mine=2", "same=2", "theirs=1"]);
    let current = state(&["both=3", "mine=1", "same=2", "theirs=3"]);
    let recovery = Recovery::of(&snapshot, &upload, &current, &rows(&["both", "same", "theirs"]));
    assert_eq!(
        (recovery.changes.join(" "), recovery.conflicts.join(" ")),
        ("t.mine".into(), "t.both".into())
    );
    for (upload_wins, both) in [(true, "both=2"), (false, "both=3")] {
        let merged = recovery.merged(&upload, &current, upload_wins);
        assert_eq!(merged.rows, state(&[both, "mine=2", "same=2", "theirs=3"]).rows);
    }
}

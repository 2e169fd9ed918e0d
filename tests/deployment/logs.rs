//! JSON logs.

use serde_json::Value;

use crate::lab::Driftd;

/// Fails unless every line is an object with a time, a level and a message.
#[track_caller]
pub fn json_lines(log: &str) -> Vec<Value> {
    let read = |line: &str| {
        let entry: Value = serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"));
        assert!(entry["level"].is_string() && entry["message"].is_string(), "{line}");
        chrono::DateTime::parse_from_rfc3339(entry["timestamp"].as_str().unwrap()).unwrap();
        entry
    };
    log.lines().map(read).collect()
}

#[test]
fn the_error_that_ends_a_command_is_one_line_of_json() {
    let driftd = Driftd::new().with_env([("DRIFTD_LOG", "off")]);
    driftd.configure("\"two\\nlines\" = 1");
    let log = json_lines(&driftd.run(&["run", "--log-format", "JSON"]).exits(1).stderr);
    assert_eq!((log.len(), &log[0]["level"]), (1, &"ERROR".into()));
    assert!(log[0]["message"].as_str().unwrap().contains("driftd.toml:1"));
}

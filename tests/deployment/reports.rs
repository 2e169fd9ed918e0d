//! The JSON Schemas, Markdown and the report folder, against real scans.

use std::fs::read_to_string;
use std::path::Path;

use serde_json::{Value, json};

use super::readers::{assert_valid, html_of, violations};
use crate::lab::site::{BY_HAND, DEPLOYED, PORT, Site, TAG, object, subgraph};
use crate::lab::{Driftd, Fault, files_under, project_path};

#[test]
fn the_published_schemas_are_those_of_the_types() {
    for name in ["report", "findings", "unmanaged"] {
        let file = format!("schema/{name}.schema.json");
        let printed = Driftd::new().run(&["schema", name]).succeeds().stdout;
        let published = read_to_string(project_path(&file)).unwrap();
        assert!(printed == published, "run `cargo run -- schema {name} > {file}`");
    }
}

#[test]
fn real_reports_fit_the_schemas_and_altered_ones_do_not() {
    let site = Site::drifted(&["tag", "port"]);
    site.merge(&["tag", "port", "new"].map(object));
    let scan = site.scan(&["--revert", "--show-noise"]).exits(2);
    scan.action(TAG, "reverted");
    scan.finding("restapi_object.new", "code_change");
    assert_valid("report", &scan.output.stdout);
    assert_valid("findings", &site.findings().output.stdout);
    site.cloud.inject("GET", "*", Fault::Fail(403, "denied".into()));
    assert_valid("report", &site.scan(&[]).exits(1).output.stdout);

    let mut altered = scan.json;
    altered["schema_version"] = json!(2);
    let stack = &mut altered["stacks"][0];
    stack.as_object_mut().unwrap().remove("error");
    stack["scanned_at"] = json!("yesterday");
    stack["findings"][0]["kind"] = json!("gone");
    stack["findings"][0]["undescribed"] = json!(1);
    let found = violations("report", &altered.to_string()).join("\n");
    for words in ["schema_version", "'error' is a required", "yesterday", "gone", "undescribed"] {
        assert!(found.contains(words), "no {words:?} in {found}");
    }
}

#[test]
fn values_from_the_cloud_stay_text_when_github_renders_the_markdown() {
    let site = Site::deployed(&[object("port")]);
    site.cloud.edit("port", "``` <img src=x> [a](https://example.com) @everyone |\n# heading");
    let scan = site.run(&["scan", "--format", "markdown"]).exits(2).stdout;
    assert!(scan.starts_with("## Scanned 1 stack: 1 drifted\n"), "{scan}");
    let findings = site.run(&["findings", "--format", "md"]).succeeds().stdout;
    let code = regex::Regex::new("(?s)<code[^>]*>[^<]*</code>").unwrap();
    for html in [html_of(&scan), html_of(&findings)] {
        assert!(html.contains(&format!("<strong>high</strong> <code>{PORT}</code>")), "{html}");
        let outside = code.replace_all(&html, "");
        for words in ["img src", "example.com", "@everyone", "heading"] {
            assert!(html.contains(words) && !outside.contains(words), "{words:?} in {html}");
        }
    }
}

#[test]
fn a_command_with_no_markdown_refuses_it_before_doing_anything() {
    let driftd = Driftd::new();
    driftd
        .run(&["revert", "3fa2c1", "--yes", "--format", "markdown"])
        .exits(1)
        .says("only `scan`, `findings` and `gate`");
    assert!(!driftd.data_dir().exists());
}

#[test]
fn the_limit_in_bytes_reaches_every_stacks_folder_and_spares_the_newest_and_the_foreign() {
    let site = Site::drifted(&["port"]);
    site.configure("[reports]\ndir = 'out'\nmax_size = '1MB'");
    let retired = site.home().join("out/retired");
    std::fs::create_dir_all(&retired).unwrap();
    let files = ["20200101T000000.000Z.json", "20200102T000000.000Z.json", "latest.json", "notes.json"];
    for file in files {
        std::fs::write(retired.join(file), vec![b' '; 600 << 10]).unwrap();
    }
    site.scan(&[]).exits(2);
    assert_eq!(files.map(|file| retired.join(file).exists()), [false, true, true, true]);
    assert_eq!(files_under(&site.home().join("out/prod")).len(), 3);
}

#[test]
fn retention_removes_old_reports_and_keeps_the_findings_that_only_they_listed() {
    let site = Site::deployed(&["port", "other"].map(object));
    let parts = subgraph("edge", PORT) + &subgraph("rest", "restapi_object.other");
    site.configure(&format!(
        "{parts}[reports]\ndir = 'out'\nformats = ['json', 'Markdown']\nmax_per_stack = 1"
    ));
    site.cloud.edit("port", BY_HAND);
    let folder = site.home().join("out/prod");
    let read = |file: &str| read_to_string(folder.join(file)).unwrap();

    let first = site.scan(&[]).exits(2);
    assert_eq!(read("latest.json"), first.output.stdout);
    let second = site.scan(&["--subgraph", "rest"]).finds_nothing();

    let at = second.stack()["scanned_at"].as_str().unwrap().parse::<chrono::DateTime<chrono::Utc>>().unwrap();
    let stems = [&at.format("%Y%m%dT%H%M%S%.3fZ").to_string(), "latest", "open-findings"];
    let expected = stems.map(|stem| [format!("{stem}.json"), format!("{stem}.md")]).concat();
    assert_eq!(
        files_under(&folder).keys().collect::<Vec<_>>(),
        expected.iter().map(Path::new).collect::<Vec<_>>()
    );
    assert_eq!(read(&expected[0]), second.output.stdout);
    let open: Value = serde_json::from_str(&read("open-findings.json")).unwrap();
    assert_eq!(open["findings"][0]["address"], PORT);
    assert!(read("open-findings.md").contains(PORT));

    site.cloud.edit("port", DEPLOYED);
    site.configure(&format!("{parts}[reports]\ndir = 'rest.toml'"));
    let unkept = site.scan(&[]).exits(1);
    assert_eq!(unkept.stack()["status"], "clean");
    unkept.output.says("cannot keep the report").says("reports.dir");
}

use chrono::Weekday;

use super::*;

const EXAMPLE: &str = include_str!("../../config/driftd.example.toml");

fn parse(text: &str) -> Result<Config, ConfigError> {
    let source = Source { path: "/etc/driftd/driftd.toml".into(), text: text.to_owned() };
    Config::parse(&source, |path| match path.ends_with("more.toml") {
        true => Ok("\n[[noise]]\natribute = 'x'\n".to_owned()),
        false => Err(format!("cannot read {}", path.display())),
    })
}

#[test]
fn the_example_loads_with_either_line_ending() {
    for text in [EXAMPLE.to_owned(), EXAMPLE.replace('\n', "\r\n")] {
        let config = parse(&text).unwrap();
        assert_eq!(config.stacks[0].path, Path::new("/etc/driftd/infra/prod"));
        assert_ne!(config.stacks[0].schedule_of("edge"), config.stacks[0].schedule_of("another"));
        assert_eq!(config.revert.windows[0].days.len(), 5);
        assert_eq!(config.revert.freezes[0].until.to_string(), "2027-01-02 00:00:00");
        assert!(config.secret_variables().contains(&"SLACK_WEBHOOK".to_owned()));
    }
}

#[test]
fn windows_are_read_as_people_write_them() {
    let config =
        parse("[revert]\nwindows = ['fri-MON', ' Saturday, Wed 9:00 - 24:00', '22:00-06:00']").unwrap();
    let days: Vec<&[Weekday]> = config.revert.windows.iter().map(|window| &window.days[..]).collect();
    assert_eq!(days[0], [Weekday::Fri, Weekday::Sat, Weekday::Sun, Weekday::Mon]);
    assert_eq!((days[1], days[2].len()), (&[Weekday::Sat, Weekday::Wed][..], 7));
}

#[test]
fn a_freeze_takes_toml_dates_as_well_as_strings() {
    let config = parse("[revert]\nfreezes = [{ from = 2026-12-20T08:00:00, until = 2027-01-01 }]").unwrap();
    let freeze = &config.revert.freezes[0];
    assert_eq!(freeze.from.to_string(), "2026-12-20 08:00:00");
    assert_eq!(freeze.until.to_string(), "2027-01-02 00:00:00");
}

#[test]
fn a_mistake_names_the_file_the_line_the_key_and_the_fix() {
    let stack = "[[stack]]\nname = 'a'\npath = '.'\n";
    for (text, parts) in [
        ("[[noise]]".to_owned(), ["driftd.toml:1", "[[noise]]", "`rule_files`"]),
        ("[revrt]".to_owned(), ["driftd.toml:1", "`revrt`", "did you mean `revert`?"]),
        ("[revert]\nmin_age = 'soon'".to_owned(), ["driftd.toml:2", "`min_age`", "like 90s"]),
        ("[revert]\n\ntimezone = 'Mars'".to_owned(), ["driftd.toml:3", "`timezone`", "Europe/Berlin"]),
        ("[[channel]]\ntimezone = 'Berlin'".to_owned(), ["driftd.toml:2", "`timezone`", "Europe/Berlin"]),
        ("[revert]\nwindows = ['weekdays']".to_owned(), ["driftd.toml:2", "`windows`", "Mon-Fri"]),
        ("[[rule]]\nseverity = 'hihg'".to_owned(), ["driftd.toml:2", "`severity`", "did you mean `high`?"]),
        (format!("{stack}{stack}"), ["driftd.toml:5", "`name`", "its own name"]),
        (
            format!("{stack}[[stack.subgraph]]\nname = 'b'\nmatch = ['aws_vpc']"),
            ["driftd.toml:6", "`match`", "aws_instance.*"],
        ),
        ("rule_files = ['more.toml']".to_owned(), ["more.toml:3", "`atribute`", "did you mean `attribute`?"]),
    ] {
        let message = parse(&text).unwrap_err().to_string();
        assert!(parts.iter().all(|part| message.contains(part)), "{message}");
    }
}

#[test]
fn a_mistake_beside_a_secret_does_not_quote_it() {
    let message = parse("[database]\nurl = \"postgres://app:hunter2@db\nkey = 1").unwrap_err().to_string();
    assert!(message.contains("driftd.toml:2") && !message.contains("hunter2"), "{message}");
}

#[test]
fn a_secret_in_place_of_a_table_or_a_list_is_not_quoted() {
    for (text, expected) in [
        ("database = 'postgres://app:hunter2@db'", "expected a table, not a string"),
        ("token = 'hunter2'", "expected a list, not a string"),
        (
            "[[hosted_state]]\nname = 'a'\nprevious_encryption_keys = 'hunter2'",
            "expected a list, not a string",
        ),
    ] {
        let message = parse(text).unwrap_err().to_string();
        assert!(message.contains(expected) && !message.contains("hunter2"), "{message}");
    }
}

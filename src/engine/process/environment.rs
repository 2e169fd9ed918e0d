//! The environment that an engine gets: the user's, less whatever could blind a scan or leak a secret.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

pub type Environment = BTreeMap<OsString, OsString>;

/// Logs hold secrets; extra arguments can switch off the refresh; the rest is driftd's or systemd's own.
const DROPPED_PREFIXES: [&str; 7] = [
    "TF_LOG",
    "TF_CLI_ARGS",
    "TF_TEMP_LOG_PATH",
    "DRIFTD_",
    "NOTIFY_SOCKET",
    "WATCHDOG_",
    "CREDENTIALS_DIRECTORY",
];

pub fn for_engine(inherited: &Environment) -> Environment {
    let is_dropped = |name: &OsStr| {
        let name = name.to_string_lossy();
        DROPPED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
    };
    let kept = inherited
        .iter()
        .filter(|(name, _)| !is_dropped(name))
        .map(|(name, value)| (name.clone(), value.clone()));
    let unattended = [
        ("TF_IN_AUTOMATION", "1"),
        ("TF_INPUT", "0"),
        ("CHECKPOINT_DISABLE", "1"),
        ("GIT_TERMINAL_PROMPT", "0"),
        // Or the `pg` backend runs `CREATE` on every start, which a user who can only read may not.
        ("PG_SKIP_SCHEMA_CREATION", "true"),
        ("PG_SKIP_TABLE_CREATION", "true"),
        ("PG_SKIP_INDEX_CREATION", "true"),
    ];
    kept.chain(unattended.map(|(name, value)| (name.into(), value.into()))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn environment(pairs: &[(&str, &str)]) -> Environment {
        pairs.iter().map(|(name, value)| (name.into(), value.into())).collect()
    }

    #[test]
    fn logs_arguments_and_driftds_secrets_are_not_inherited() {
        let inherited = environment(&[
            ("TF_LOG_PATH", "x"),
            ("TF_CLI_ARGS_plan", "x"),
            ("DRIFTD_TOKEN", "x"),
            ("TF_VAR_a", "x"),
        ]);
        let given = for_engine(&inherited);
        assert_eq!(
            given.iter().filter(|(_, value)| *value == "x").map(|(name, _)| name).collect::<Vec<_>>(),
            ["TF_VAR_a"]
        );
    }
}

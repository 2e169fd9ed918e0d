//! The secrets among what the engine is given. Its errors can quote them, though no state or plan marks them.

mod upstream;

use std::path::PathBuf;

use super::{Given, RootSettings};
use crate::drift::secrets::Secrets;
use crate::engine::hcl::{self, Dialect};

/// A shorter value is a dummy such as `test`, and must not make every tag that says so a secret.
const SHORTEST_CREDENTIAL: usize = 12;
/// Named like passwords, but the shell keeps folders in them.
const WORKING_FOLDERS: [&str; 2] = ["PWD", "OLDPWD"];

impl RootSettings {
    /// Adds to `secrets` each value that is declared sensitive, or whose name `is_named_secret`.
    pub fn learn_secrets(&self, secrets: &mut Secrets, is_named_secret: impl Fn(&str) -> bool) {
        let given = [self.variables(), self.backend_settings()].concat();
        let files: Vec<PathBuf> =
            given.iter().filter_map(Given::file).map(|file| self.path.join(file)).collect();
        let variables = hcl::variables(&self.path, Dialect::OpenTofu, &files);
        let mut values = variables.values;
        values.extend(given.iter().filter_map(|given| match given {
            Given::Pair(pair) => pair.split_once('=').map(|(name, text)| (name.to_owned(), text.into())),
            _ => None,
        }));
        for (name, text) in self.inherited.iter().filter_map(|(name, text)| name.to_str().zip(text.to_str()))
        {
            match name.strip_prefix("TF_VAR_") {
                Some(name) => values.push((name.to_owned(), text.into())),
                None if WORKING_FOLDERS.contains(&name) || !is_named_secret(name) => {}
                None if text.len() < SHORTEST_CREDENTIAL => secrets.suspect(&text.into()),
                None => secrets.add(&text.into()),
            }
        }
        for (name, value) in values {
            if variables.sensitive.contains(&name) || is_named_secret(&name) {
                secrets.add(&value);
                // An error can quote one member of a list or an object that was given as text.
                if let Some(members) = value.as_str().and_then(hcl::literal_in) {
                    secrets.add(&members);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::super::Inputs;
    use super::*;

    const SENSITIVE: &str = "variable \"hidden\" { sensitive = true }";

    fn learnt(files: &[(&str, &str)], environment: &[(&str, &str)]) -> Secrets {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            std::fs::write(root.path().join(name), text).unwrap();
        }
        let settings = RootSettings {
            path: root.path().to_owned(),
            engine: None,
            preferred: None,
            workspace: None,
            timeout: Duration::ZERO,
            inherited: environment.iter().map(|(name, value)| (name.into(), value.into())).collect(),
            inputs: Inputs::default(),
            own_data: PathBuf::new(),
            home: PathBuf::new(),
            provider_store: PathBuf::new(),
            own_folders: Vec::new(),
            holds: Vec::new(),
        };
        let mut secrets = Secrets::default();
        settings.learn_secrets(&mut secrets, |name| name.ends_with("PWD"));
        secrets
    }

    #[test]
    fn the_working_folder_is_no_password() {
        let environment =
            [("PWD", "/srv/infrastructure"), ("OLDPWD", "/srv/applications"), ("DB_PWD", "correct-horse")];
        assert_eq!(
            learnt(&[], &environment).scrub("/srv/infrastructure /srv/applications correct-horse"),
            "/srv/infrastructure /srv/applications (sensitive)"
        );
    }

    #[test]
    fn a_short_credential_is_kept_out_of_errors_and_masks_no_attribute() {
        let secrets = learnt(&[], &[("DB_PWD", "testing")]);
        assert_eq!(secrets.scrub("got testing"), "got (sensitive)");
        assert!(!secrets.is_copy(&"testing".into()));
    }

    #[test]
    fn each_member_of_a_variable_in_hcl_syntax_is_a_secret() {
        for given in [
            ("TF_VAR_hidden", r#"{ keys = ["first-member", "second-member"] }"#),
            ("TF_CLI_ARGS_plan", r#"-var 'hidden=[{ a = "first-member" }, { b = "second-member" }]'"#),
        ] {
            let secrets =
                learnt(&[("main.tf", SENSITIVE)], &[given, ("TF_VAR_open", r#"{ a = "in-plain-view" }"#)]);
            assert_eq!(
                secrets.scrub("first-member second-member in-plain-view"),
                "(sensitive) (sensitive) in-plain-view",
                "{given:?}"
            );
        }
    }

    #[test]
    fn a_json_variable_file_has_no_templates() {
        let files =
            [("main.tf", SENSITIVE), ("terraform.tfvars.json", r#"{"hidden": ["ab${cd", "ef$${gh"]}"#)];
        assert_eq!(learnt(&files, &[]).scrub("ab${cd ef$${gh"), "(sensitive) (sensitive)");
    }

    #[test]
    fn a_variable_is_sensitive_even_if_the_flag_is_in_quotes() {
        let files = [("main.tf", "variable \"hidden\" { sensitive = \"true\" }")];
        assert_eq!(learnt(&files, &[("TF_VAR_hidden", "unlisted")]).scrub("unlisted"), "(sensitive)");
    }
}

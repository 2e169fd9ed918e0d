//! How a person releases a lock. driftd only ever says it.

use std::borrow::Cow;

use super::{Backend, Holder, Place};
use crate::engine::names::DEFAULT_WORKSPACE;

impl Backend {
    /// Completes "to release the lock, …". `engine` is the command that a person would type.
    pub fn how_to_release(&self, holder: &Holder, engine: &str, workspace: &str) -> String {
        let selection = if workspace == DEFAULT_WORKSPACE {
            String::new()
        } else {
            format!("TF_WORKSPACE={} ", quote(workspace))
        };
        let force_unlock =
            |id: &str| format!("run in the stack's folder: {selection}{engine} force-unlock {id}");
        // A lock that ends with its process is out of the reach of `force-unlock`.
        match (&*self.place, holder.process, &holder.id) {
            (Place::Local(_), Some(process), _) => {
                format!("stop the engine that holds it: kill -INT {process}")
            }
            (Place::Local(_), None, _) => "stop the engine that holds it".to_owned(),
            (Place::Postgres(_), Some(session), _) => {
                format!("run in the state's database: SELECT pg_terminate_backend({session});")
            }
            (Place::Postgres(_), None, _) => "end the database session that holds it".to_owned(),
            (_, _, Some(id)) => force_unlock(&quote(id)),
            (_, _, None) => self
                .how_to_break_lease()
                .unwrap_or_else(|| format!("take its ID from a deploy's error, and {}", force_unlock("ID"))),
        }
    }

    fn how_to_break_lease(&self) -> Option<String> {
        let Place::Azure(blob) = &*self.place else { return None };
        let (account, container, name) = blob.location().ok()?;
        Some(format!(
            "run: az storage blob lease break --account-name {} --container-name {} --blob-name {}",
            quote(account),
            quote(container),
            quote(&name)
        ))
    }
}

/// Whoever can write the lock chooses its ID, and people paste these commands into a shell.
fn quote(word: &str) -> Cow<'_, str> {
    shlex::try_quote(word).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::Settings;
    use super::*;

    fn advice(kind: &str, workspace: &str, id: Option<&str>) -> String {
        let arguments = json!({ "storage_account_name": "a", "container_name": "c", "key": "my state" });
        let backend = Backend::new(Settings::of(kind, arguments, workspace, &[])).unwrap();
        backend.how_to_release(&Holder { id: id.map(str::to_owned), ..Holder::default() }, "tofu", workspace)
    }

    #[test]
    fn the_command_names_the_workspace_and_keeps_the_id_one_word() {
        assert!(advice("s3", "default", Some("1-a")).ends_with(": tofu force-unlock 1-a"));
        assert!(
            advice("s3", "blue", Some("1; ls")).ends_with(": TF_WORKSPACE=blue tofu force-unlock '1; ls'")
        );
    }

    #[test]
    fn a_lease_that_no_engine_took_is_broken_through_azure() {
        let expected = "lease break --account-name a --container-name c --blob-name 'my stateenv:blue'";
        assert!(advice("azurerm", "blue", None).ends_with(expected));
    }
}

//! A provider configuration as the settings to sign in with.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::AuditError;
use crate::engine::backend::settings::Settings;
pub use crate::engine::cloud::is_under;
use crate::engine::hcl::{Configuration, RootRun};

pub struct Provider {
    pub settings: Arc<Settings>,
    /// The dotted paths of the arguments that only the engine can evaluate.
    pub unknown: BTreeSet<String>,
}

impl Provider {
    pub fn new(Configuration { arguments, unknown }: Configuration, run: &RootRun<'_>) -> Provider {
        let settings =
            Settings::new("provider".to_owned(), arguments, run.folder, run.workspace, run.environment);
        Provider { settings: Arc::new(settings), unknown }
    }

    /// An argument, or else the variables that stand in for it. They do not stand in for an unknown one.
    pub fn text(&self, path: &str, variables: &[&str]) -> Option<&str> {
        self.settings.text(path, variables).filter(|_| !self.unknown.contains(path))
    }

    /// Fails if an argument that `decides` who signs in, or where, is unknown. Going on without it would ask
    /// as somebody else.
    pub fn require(&self, decides: impl Fn(&str) -> bool) -> Result<(), AuditError> {
        match self.unknown.iter().find(|path| decides(path)) {
            Some(path) => Err(AuditError::Unavailable(format!(
                "cannot tell how to sign in: only the engine can evaluate the provider's `{path}`; \
                 set it from a variable or a local"
            ))),
            None => Ok(()),
        }
    }
}

/// For a provider that is pointed at an emulator, whose keys and objects are not the real cloud's.
pub fn no_endpoint(setting: &str) -> AuditError {
    AuditError::Unavailable(format!(
        "the provider has endpoints of its own, but none for the audit log; set {setting}"
    ))
}

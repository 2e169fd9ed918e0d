//! Looking at a stack without opening it.

use super::Access;
use crate::config::stack::Stack;
use crate::drift::estate::bearing::Outline;
use crate::drift::secrets::Secrets;
use crate::engine::backend::Backend;
use crate::engine::terragrunt::is_unit;
use crate::ops::context::Context;

impl Context {
    /// It runs no engine. None if that tells nothing, as of a unit that only Terragrunt can evaluate.
    pub(in crate::ops) async fn glance_at(&self, stack: &Stack) -> Option<(Outline, Backend)> {
        let mut secrets = Secrets::default();
        let settings = self.root_settings(stack, Access::Read, &mut secrets).await.ok()?;
        let glance = move || if is_unit(&settings.path) { None } else { settings.glance().ok() };
        tokio::task::spawn_blocking(glance).await.ok()?
    }
}

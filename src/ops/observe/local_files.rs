//! Files that a deploy writes on its own machine. Where driftd looks elsewhere, they read as deleted.

use std::path::Path;

use crate::drift::judge::{Elsewhere, ProbeResult};
use crate::ops::stack::OpenStack;

/// Notes each missing file of which nothing says that a deploy wrote it here.
pub(super) fn note_files_of_other_machines(stack: &OpenStack<'_>, probed: &mut ProbeResult) {
    for seen in probed.seen.values_mut().filter(|seen| seen.real.is_null()) {
        let rules = stack.knowledge.rules.ownership(&seen.address).local;
        let named = rules.iter().find_map(|rule| seen.state()[&rule.path].as_str().map(str::to_owned));
        let Some(file) = named else { continue };
        let (file, folder) = (Path::new(&file), stack.root.working_folder());
        // The provider makes the file's folder, and a deploy leaves its working data beside the code.
        let has_its_folder = folder.join(file).parent().is_some_and(Path::exists);
        seen.elsewhere = match file.is_absolute() {
            false if stack.config.git.is_some() => Some(Elsewhere::Certainly),
            false if !folder.join(".terraform").exists() => Some(Elsewhere::UnlessSeenHere),
            false if stack.root.backend.local_state_file().is_some() => None,
            _ => (!has_its_folder).then_some(Elsewhere::UnlessSeenHere),
        };
    }
}

//! What the engines call their files, their environment variables and their first workspace.

/// In a root's folder.
pub const LOCK_FILE: &str = ".terraform.lock.hcl";
/// The `local` backend's state, in a root's folder or a workspace's.
pub const STATE_FILE: &str = "terraform.tfstate";
/// Holds the `local` backend's other workspaces.
pub const WORKSPACES_FOLDER: &str = "terraform.tfstate.d";
/// The engine's data directory, unless [`TF_DATA_DIR`] names another.
pub const DATA_FOLDER: &str = ".terraform";
/// In the data directory: the backend, with any settings that were given to `init`. It is no state.
pub const BACKEND_RECORD: &str = "terraform.tfstate";
/// In the data directory: the modules that were downloaded.
pub const MODULES_FOLDER: &str = "modules";
/// In the data directory: the modules that `init` installed.
pub const MODULE_RECORD: &str = "modules/modules.json";

pub const TF_DATA_DIR: &str = "TF_DATA_DIR";
pub const TF_PLUGIN_CACHE_DIR: &str = "TF_PLUGIN_CACHE_DIR";
pub const TF_WORKSPACE: &str = "TF_WORKSPACE";

pub const DEFAULT_WORKSPACE: &str = "default";

/// What the engine leaves in its working folder when it cannot store the state.
pub const ERRORED_STATE: &str = "errored.tfstate";

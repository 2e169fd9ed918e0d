//! Where the pinned tools are, and an environment that carries nothing of the developer's.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{cli_configuration, run};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Engine {
    Tofu,
    Terraform,
}

impl Engine {
    pub const BOTH: [Engine; 2] = [Engine::Tofu, Engine::Terraform];

    pub fn name(self) -> &'static str {
        match self {
            Engine::Tofu => "tofu",
            Engine::Terraform => "terraform",
        }
    }

    pub fn path(self) -> PathBuf {
        tool(self.name())
    }
}

pub fn project_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

/// A program of `scripts/tools/lab.txt`.
pub fn tool(name: &str) -> PathBuf {
    tool_from("lab", name)
}

/// A program of `scripts/tools/LIST.txt`.
pub fn tool_from(list: &str, name: &str) -> PathBuf {
    installed(list, &format!("bin/{name}"))
}

/// A command without real credentials, a terminal or the caller's engine settings.
/// Both engines are on its `PATH`.
pub fn clean_command(program: impl AsRef<OsStr>) -> Command {
    let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join("home");
    std::fs::create_dir_all(&home).unwrap();
    let inherited = std::env::var("PATH").unwrap_or_default();
    let mut command = Command::new(program);
    command
        .env_clear()
        .env("PATH", format!("{}:{inherited}", installed("lab", "bin").display()))
        .env("HOME", home)
        .env("TF_CLI_CONFIG_FILE", cli_configuration("lab"))
        .env("CHECKPOINT_DISABLE", "1")
        .env("AWS_EC2_METADATA_DISABLED", "true")
        // Making certificates for a provider's socket, and collecting garbage, are much of a short plan.
        .env("TF_DISABLE_PLUGIN_TLS", "1")
        .env("GOGC", "300")
        .env("PYTHONDONTWRITEBYTECODE", "1")
        .stdin(Stdio::null());
    command
}

pub fn write_script(path: &Path, text: &str) {
    let source = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&source, text).unwrap();
    copy_program(source.path(), path);
}

/// Another process writes it: a file that this one has had open for writing can be "busy" in a child
/// that another test forked meanwhile.
pub(super) fn copy_program(from: &Path, to: &Path) {
    run(Command::new("install").args(["-m", "755"]).args([from, to])).succeeds();
}

pub(super) fn installed(list: &str, relative: &str) -> PathBuf {
    let path = project_path(".tools").join(list).join(relative);
    assert!(path.exists(), "{} is missing: run `scripts/install-tools {list}`", path.display());
    path
}

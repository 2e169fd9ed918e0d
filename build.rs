use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    // `sqlx::migrate!` embeds these files, and cannot tell Cargo about new ones.
    println!("cargo:rerun-if-changed=migrations");
    println!("cargo:rerun-if-changed=config/rules");
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    fs::write(out.join("rule_files.rs"), rule_files()?)
}

/// An expression that lists the name and text of each file in `config/rules`.
fn rule_files() -> io::Result<String> {
    let mut entries = Vec::new();
    for file in fs::read_dir("config/rules")? {
        let file = file?.file_name().to_string_lossy().into_owned();
        if let Some(name) = file.strip_suffix(".toml").filter(|name| !name.starts_with('.')) {
            let path = format!("/config/rules/{file}");
            entries
                .push(format!("({name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), {path:?}))),"));
        }
    }
    entries.sort();
    Ok(format!("&[{}]", entries.concat()))
}

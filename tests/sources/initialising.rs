//! When `init` runs, and where its providers come from.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;
use zip::write::SimpleFileOptions;

use super::estate::*;
use crate::lab::{Engine, Wrapper, provider_mirror, run};

const LOCK_FILE: &str = ".terraform.lock.hcl";

fn providers_under(folder: &Path) -> Vec<PathBuf> {
    let files = WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    let is_provider = |path: &PathBuf| {
        path.file_name().unwrap().to_string_lossy().starts_with("terraform-provider-restapi")
    };
    files.map(walkdir::DirEntry::into_path).filter(is_provider).collect()
}

/// A mirror of archives, which the engine unpacks as it does a download. Gives its CLI configuration.
fn packed_mirror(estate: &Estate) -> PathBuf {
    let (unpacked, packed) = (provider_mirror("lab"), estate.driftd.home().join("mirror"));
    for binary in providers_under(&unpacked) {
        let steps: Vec<_> =
            binary.strip_prefix(&unpacked).unwrap().iter().map(|step| step.to_str().unwrap()).collect();
        let [host, namespace, name, version, platform, file] = steps[..] else { panic!("{steps:?}") };
        let folder = packed.join(host).join(namespace).join(name);
        fs::create_dir_all(&folder).unwrap();
        let archive =
            fs::File::create(folder.join(format!("terraform-provider-{name}_{version}_{platform}.zip")));
        let mut archive = zip::ZipWriter::new(archive.unwrap());
        let stored = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        archive.start_file(file, stored.unix_permissions(0o755)).unwrap();
        archive.write_all(&fs::read(&binary).unwrap()).unwrap();
        archive.finish().unwrap();
    }
    estate.driftd.write(
        "cli.tfrc",
        &format!("provider_installation {{\n filesystem_mirror {{ path = {packed:?} }}\n}}\n"),
    )
}

#[test]
fn init_runs_only_when_something_that_it_reads_has_changed() {
    let (estate, wrapper) = (Estate::new(Engine::Tofu), Wrapper::around(Engine::Tofu));
    estate.write("a", &(estate.backend("old") + &object("a"))).deploy("a", &[]);
    estate.repository.remove("a/.terraform");
    estate.configure(&format!(
        "[[stack]]\nname = \"a\"\npath = \"REPOSITORY/a\"\nengine = {:?}",
        wrapper.path()
    ));
    let inits = || {
        estate.driftd.scan(&[]).exits(0);
        wrapper.take_calls().iter().filter(|call| call.starts_with("init")).count()
    };
    assert_eq!(inits(), 1);
    estate.repository.write("a/more.tf", &object("more"));
    assert_eq!(inits(), 0);
    estate.repository.write("m/main.tf", "").write("a/more.tf", "module \"m\" { source = \"../m\" }\n");
    assert_eq!(inits(), 1);
    fs::rename(estate.state_file("old"), estate.state_file("new")).unwrap();
    estate.repository.replace("a/main.tf", "old.tfstate", "new.tfstate");
    assert_eq!(inits(), 1);

    let lock = format!("a/{LOCK_FILE}");
    estate.repository.replace(&lock, "\"3.0.0\"", "\"2.0.0\"");
    estate.driftd.scan(&[]).exits(1).output.says("2.0.0");
    assert!(estate.repository.read(&lock).contains("\"2.0.0\""));
}

#[test]
fn stacks_initialised_at_once_keep_one_copy_of_a_provider_which_later_ones_need_not_download() {
    for engine in Engine::BOTH {
        let estate = Estate::new(engine);
        let settings = packed_mirror(&estate);
        estate.write("a", &(estate.backend("a") + &object("a"))).deploy("a", &[]);
        let add_root = |name: &str| {
            estate.repository.write(&format!("{name}/main.tf"), &estate.repository.read("a/main.tf"));
            fs::copy(estate.path("a").join(LOCK_FILE), estate.path(name).join(LOCK_FILE)).unwrap();
        };
        ["b", "c"].into_iter().for_each(add_root);
        estate.repository.remove("a/.terraform").remove(&format!("c/{LOCK_FILE}"));
        let entry = "[[stack]]\nname = \"all\"\npath = \"REPOSITORY\"\ndiscover = true";
        estate.configure(&format!("{entry}\nengine = {:?}", engine.name()));
        let scan =
            |arguments| run(estate.driftd.command(arguments).env("TF_CLI_CONFIG_FILE", &settings)).succeeds();

        scan(&["scan"]);
        assert_eq!(providers_under(&estate.driftd.data_dir()).len(), 1);
        fs::remove_dir_all(estate.driftd.home().join("mirror")).unwrap();
        add_root("d");
        scan(&["scan", "--stack", "all/d"]);
    }
}

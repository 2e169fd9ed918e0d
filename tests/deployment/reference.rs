//! The completion scripts and the manual.

use crate::lab::{Driftd, clean_command, files_under, run};

#[test]
fn bash_completes_commands_and_values_with_the_printed_script() {
    let driftd = Driftd::new();
    let script = driftd.write("driftd.bash", &driftd.run(&["completions", "bash"]).succeeds().stdout);
    let complete = r#"source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                      _driftd driftd "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#;
    let offered = |words: &[&str]| {
        run(clean_command("bash").args(["-c", complete]).arg(&script).args(words)).succeeds().stdout
    };
    assert_eq!(offered(&["driftd", "fin"]), "findings\n");
    assert_eq!(offered(&["driftd", "scan", "--format", "m"]), "markdown\n");
}

#[test]
fn each_shell_gets_a_script_and_an_unknown_one_gets_the_list() {
    let driftd = Driftd::new();
    for shell in ["zsh", "Fish", "powershell", "elvish"] {
        driftd.run(&["completions", shell]).succeeds().says("exit-zero");
    }
    driftd.run(&["completions", "csh"]).exits(1).says("bash");
    assert!(!driftd.data_dir().exists());
}

#[test]
fn the_manual_has_a_page_for_each_command_that_it_names() {
    let driftd = Driftd::new();
    let page = driftd.run(&["man"]).succeeds().says(".TH driftd 1").stdout;
    driftd.run(&["man", "--dir", "man/man1"]).succeeds();
    let pages = files_under(&driftd.home().join("man/man1"));
    let named: Vec<_> = page.lines().filter_map(|line| line.strip_suffix("(1)")).collect();
    assert!(named.len() > 10, "{page}");
    for name in named {
        assert!(
            pages.contains_key(std::path::Path::new(&(name.replace('\\', "") + ".1"))),
            "no page for {name}"
        );
    }
    let scan = String::from_utf8_lossy(&pages[std::path::Path::new("driftd-scan.1")]).replace('\\', "");
    assert!(scan.contains("--exit-zero") && scan.contains("--config"), "{scan}");
    driftd.run(&["man", "--dir", "man/man1/driftd.1"]).exits(1).says("cannot write the manual");
}

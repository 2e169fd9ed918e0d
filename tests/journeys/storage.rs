//! A full disk or a damaged database is a clear error, and loses nothing that was stored.

use std::fs;

use crate::lab::site::*;
use crate::lab::{clean_command, run};

#[test]
fn a_scan_that_cannot_write_fails_and_keeps_what_was_stored() {
    let site = Site::deployed(&[object("port"), object("size")]);
    site.cloud.edit("port", BY_HAND);
    let id = site.found(PORT);
    site.root.absorb();
    site.cloud.edit("size", BY_HAND);

    // No file may grow past so many blocks: too few for the database's index, and then for its journal.
    for blocks in ["16", "80"] {
        let scan = site.command(&["scan"]);
        let mut limited = clean_command("sh");
        limited.args(["-c", "trap '' XFSZ; ulimit -f $0; exec \"$@\"", blocks]).arg(scan.get_program());
        limited.args(scan.get_args()).envs(scan.get_envs().filter_map(|(name, value)| Some((name, value?))));
        run(&mut limited).exits(1).says("free space");
        assert_eq!(site.findings().id(PORT, "out_of_band"), id);
    }
    site.scan(&[]).exits(2).lists(&[(PORT, "out_of_band"), ("restapi_object.size", "out_of_band")]);
}

#[test]
fn a_damaged_database_is_named_and_left_as_it_is() {
    let site = Site::drifted(&["port"]);
    site.found(PORT);
    let file = site.data_dir().join("driftd.db");
    let whole = fs::read(&file).unwrap();
    let overwritten = [&whole[..4096], &vec![0xAB; whole.len() - 4096]].concat();
    for damaged in [
        b"not a database, and long enough to have a header".repeat(9),
        whole[..whole.len() / 2].to_vec(),
        overwritten,
    ] {
        fs::write(&file, &damaged).unwrap();
        for command in ["findings", "scan"] {
            site.run(&[command]).exits(1).says("damaged").says("backup");
        }
        assert!(fs::read(&file).unwrap() == damaged);
    }
    fs::write(&file, whole).unwrap();
    site.findings().lists(&[(PORT, "out_of_band")]);
}

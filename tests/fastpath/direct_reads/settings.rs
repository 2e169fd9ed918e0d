//! How long a probe's answers stand, and turning direct reads off.

use super::asked::{Asked, KEEP_WARM, root_with};
use crate::fastpath::watched::Watched;
use crate::lab::{RestCloud, wait_until};

#[test]
fn the_engine_probes_a_quiet_resource_again_however_often_it_probes_another() {
    let cloud = RestCloud::start();
    let root = root_with(&cloud, &["busy", "calm"]);
    let (mut daemon, _) = Asked::start(root, &format!("{KEEP_WARM}direct_reads_for = \"8s\"\n"));
    let mut edits = 0;
    let mut reads_calm_directly = || {
        edits += 1;
        cloud.edit("busy", edits);
        let scan = daemon.scan();
        assert!(scan.has_probed() && scan.real("restapi_object.busy").contains(&edits.to_string()));
        scan.read_directly() == 1
    };
    wait_until("a direct read", &mut reads_calm_directly);
    wait_until("the engine to probe it again", || !reads_calm_directly());
    wait_until("that probe's answers to stand in their turn", reads_calm_directly);
}

#[test]
fn without_the_fast_path_or_with_no_time_every_scan_is_a_probe() {
    let cloud = RestCloud::start();
    let mut site = Watched::new(root_with(&cloud, &["web"]), "");
    let never = "[fast_path]\ndirect_reads_for = \"0s\"";
    for (setting, flags, way) in [("", &["--no-fast-path"][..], "plain"), (never, &[], "relayed")] {
        _ = std::fs::remove_dir_all(site.driftd.data_dir());
        let (mut daemon, _) = Asked::start_with(site, setting, flags);
        let scan = daemon.scan().probes_all_but(0).lists(&[]);
        assert!(scan.plans.iter().all(|run| run.starts_with(way)), "{:?}", scan.plans);
        site = daemon.stop(&[]);
    }

    // A reload turns them off for what is already kept, too.
    _ = std::fs::remove_dir_all(site.driftd.data_dir());
    let (mut daemon, _) = Asked::start_with(site, "", &[]);
    daemon.scan().quiet_on(1);
    daemon.reload(never);
    daemon.scan().probes_all_but(0);
}

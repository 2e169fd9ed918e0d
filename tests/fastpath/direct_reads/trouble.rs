//! Errors of the cloud, and the providers' processes.

use std::collections::BTreeSet;

use super::asked::{Asked, KEEP_WARM, OUT_OF_BAND, root_with};
use crate::fastpath::harness::{crash, is_alive};
use crate::lab::site::{BY_HAND, DEPLOYED};
use crate::lab::{Fault, RestCloud, wait_until};

const WEB: (&str, &str) = ("restapi_object.web", OUT_OF_BAND);

#[test]
fn a_read_that_fails_is_never_clean_however_often_it_fails_alike() {
    let cloud = RestCloud::start();
    let (mut daemon, _) = Asked::start(root_with(&cloud, &["web", "lone"]), "");
    cloud.inject("GET", "web", Fault::Fail(403, "forbidden".into()));
    for _ in 0..2 {
        daemon.scan().fails("403");
    }
    cloud.heal();
    daemon.scan().lists(&[]);
    daemon.scan().quiet_on(2).lists(&[]);

    cloud.edit("web", BY_HAND);
    daemon.scan().lists(&[WEB]);
    cloud.edit("web", DEPLOYED);
    cloud.inject("GET", "*", Fault::Fail(400, "out of order".into()));
    daemon.scan().fails("out of order");
    daemon.driftd.findings().lists(&[WEB]);
    cloud.heal();
    daemon.scan().lists(&[]);

    // An edit is not forgotten because the scan that first met it failed.
    cloud.edit("web", BY_HAND);
    cloud.inject("GET", "lone", Fault::Fail(403, "forbidden".into()));
    daemon.scan().fails("403");
    cloud.heal();
    daemon.scan().lists(&[WEB]);
}

/// Makes a quiet scan, and gives the providers that were running while it read.
fn readers(daemon: &mut Asked, cloud: &RestCloud) -> BTreeSet<u32> {
    cloud.forget_requests();
    cloud.inject("GET", "web", Fault::Stall);
    daemon.ask("");
    daemon.served.daemon.wait_until("the read", || cloud.count("GET", "web") > 0);
    let providers = daemon.providers();
    cloud.heal();
    daemon.next_scan().quiet_on(1).lists(&[]);
    assert!(!providers.is_empty());
    providers
}

#[test]
fn a_provider_that_is_not_kept_warm_gets_a_fresh_process_for_each_scan() {
    let cloud = RestCloud::start();
    let (mut daemon, _) = Asked::start(root_with(&cloud, &["web"]), "");
    for _ in 0..2 {
        daemon.served.daemon.wait_until("the providers to end", || daemon.site.providers().is_empty());
        readers(&mut daemon, &cloud);
    }
}

#[test]
fn a_warm_provider_serves_scan_after_scan_and_its_crash_hides_nothing() {
    let cloud = RestCloud::start();
    let (mut daemon, _) = Asked::start(root_with(&cloud, &["web"]), KEEP_WARM);
    let warm = readers(&mut daemon, &cloud);
    assert_eq!(readers(&mut daemon, &cloud), warm);

    warm.iter().copied().for_each(crash);
    wait_until("the providers to end", || !warm.iter().copied().any(is_alive));
    cloud.edit("web", BY_HAND);
    daemon.scan().lists(&[WEB]);

    cloud.edit("web", DEPLOYED);
    cloud.forget_requests();
    cloud.inject("GET", "web", Fault::Stall);
    daemon.ask("");
    daemon.served.daemon.wait_until("the read", || cloud.count("GET", "web") > 0);
    daemon.providers().into_iter().for_each(crash);
    cloud.heal();
    daemon.next_scan().probes_all_but(0).lists(&[]);
}

//! A PostgreSQL that falls silent without closing its connections, and one that is only slow.

use driftd::store::Store;
use nix::sys::signal::Signal;
use tokio_util::sync::CancellationToken;

use super::estate::*;
use crate::lab::site::{AUTO_REVERT, Site, assert_mentions, object};
use crate::lab::{Engine, Fault, Postgres, Proxy, wait_until};

const QUICK: &str = "lease = \"8s\"\nretry_after = \"1s\"";

#[test]
fn a_scan_whose_database_vanishes_in_mid_query_fails_and_is_retried_and_a_stop_does_not_wait_for_it() {
    let (estate, postgres) = (Estate::deployed(&[("prod", &["port"])]), Postgres::start());
    let proxy = Proxy::to(postgres.port());
    let tables = database(&proxy.url(&postgres.fresh_database())) + &estate.stack("prod", "*/2 * * * * *");
    let driftd = estate.driftd(QUICK, &tables);
    estate.cloud.edit("port", BY_HAND);
    proxy.vanish_at("INSERT INTO findings");
    let mut daemon = driftd.daemon();
    daemon.wait_until("the scan to store its finding", || proxy.has_vanished());
    proxy.come_back();
    daemon.wait_until("the next scan's alert", || estate.receiver.events_of("port") == ["new"]);
    assert_mentions(&daemon.process().stderr(), "gave no answer for 8 s");

    proxy.vanish_at("COMMIT");
    daemon.wait_until("a commit", || proxy.has_vanished());
    daemon.stop().succeeds().never_says(Postgres::PASSWORD);
}

#[test]
fn an_apply_finishes_though_driftd_is_stopping_and_has_given_its_database_up() {
    let (estate, postgres) = (Estate::deployed(&[("prod", &["tag"])]), Postgres::start());
    let proxy = Proxy::to(postgres.port());
    let tables = database(&proxy.url(&postgres.fresh_database())) + &estate.stack("prod", SELDOM);
    let driftd = estate.driftd(QUICK, &(tables + AUTO_REVERT));
    estate.cloud.edit("tag", BY_HAND);
    estate.cloud.inject("PUT", "tag", Fault::Stall);
    let mut daemon = driftd.daemon();
    daemon.wait_until("the revert's write", || estate.cloud.count("PUT", "tag") == 1);
    proxy.vanish();
    daemon.process().signal(Signal::SIGTERM);
    wait_for_log(&mut daemon, "cannot renew a lease", 3);
    estate.cloud.heal();
    daemon.wait().succeeds();
    assert_eq!(estate.cloud.value("tag"), DEPLOYED);

    proxy.come_back();
    wait_until("its leases to run out", || status(&driftd)["locks"] == serde_json::json!([]));
    driftd.scan(&[]).exits(0).output.says("it took effect on restapi_object.tag");
    assert_eq!(estate.cloud.count("PUT", "tag"), 1);
}

#[test]
fn a_scan_fails_when_the_pg_backend_vanishes_as_its_lock_is_looked_at() {
    let postgres = Postgres::start();
    let (proxy, site) = (Proxy::to(postgres.port()), Site::written(Engine::Tofu, &[object("port")]));
    site.root.write("backend.tf", &Postgres::backend(&proxy.url(&postgres.fresh_database()))).deploy();
    proxy.vanish_at("pg_locks");
    site.scan(&[]).exits(1).output.says("the pg backend did not answer").never_says(Postgres::PASSWORD);
    proxy.come_back();
    site.scan(&[]).finds_nothing();
}

/// A stop makes driftd as impatient as it gets.
#[tokio::test(flavor = "multi_thread")]
async fn a_migration_and_a_statement_that_outlast_the_patience_still_finish() {
    let (postgres, stop) = (Postgres::start(), CancellationToken::new());
    let (old, new) = (postgres.fresh_database(), postgres.fresh_database());
    stop.cancel();
    let open = async |url: &str| Store::postgres_until(&url.into(), stop.clone()).await.unwrap();
    let store = open(&old).await;
    postgres.query(
        &old,
        "CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(11); RETURN NEW; END';
         CREATE TRIGGER slow BEFORE INSERT ON settings FOR EACH ROW EXECUTE FUNCTION slow()",
    );
    postgres.query(
        &new,
        "CREATE SEQUENCE steps;
         CREATE FUNCTION slow() RETURNS event_trigger LANGUAGE plpgsql
         AS $$BEGIN IF nextval('steps') = 3 THEN PERFORM pg_sleep(11); END IF; END$$;
         CREATE EVENT TRIGGER slow ON ddl_command_start EXECUTE FUNCTION slow()",
    );
    let (checked, migrated) = tokio::join!(store.check_key("fingerprint"), open(&new));
    checked.unwrap();
    migrated.now().await.unwrap();
    assert_eq!(postgres.query(&new, "SELECT last_value > 3 FROM steps"), "t");
}

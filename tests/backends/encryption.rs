//! OpenTofu's encryption of states and plans.

use super::estate::*;
use crate::lab::site::*;
use crate::lab::{Engine, HttpState, Root};

const PASSPHRASE: &str = "correct-horse-battery-staple";

/// `passphrase` is an expression.
fn encryption(passphrase: &str) -> String {
    format!(
        "key_provider \"pbkdf2\" \"key\" {{\n  passphrase = {passphrase}\n  iterations = 200000\n}}\n\
         method \"aes_gcm\" \"method\" {{ keys = key_provider.pbkdf2.key }}\n\
         state {{\n  method = method.aes_gcm.method\n  enforced = true\n}}\n\
         plan {{\n  method = method.aes_gcm.method\n  enforced = true\n}}\n"
    )
}

#[test]
fn an_encrypted_remote_state_is_scanned_and_reverted_and_stays_encrypted() {
    let server = HttpState::start();
    let key = [("TF_ENCRYPTION", encryption(&format!("{PASSPHRASE:?}")))];
    let pipeline = Root::new(Engine::Tofu).with_env(server.env()).with_env(key);
    let estate = Estate::deployed_by(pipeline, &server.backend("prod"));
    estate.cloud.edit("tag", BY_HAND);

    let report = estate.scan(&["--revert"]).exits(0);
    report.action(TAG, "reverted");
    report.output.never_says(PASSPHRASE);
    assert_eq!(estate.cloud.value("tag"), DEPLOYED);
    let state = server.state("prod").unwrap();
    assert!(state["encrypted_data"].is_string() && state["resources"].is_null());
    assert_eq!(estate.files_holding(PASSPHRASE).len(), 0);

    let wrong = [("TF_ENCRYPTION", encryption("\"not-the-right-passphrase\""))];
    let estate = estate.with_driftd(|driftd| driftd.with_env(wrong));
    let report = estate.scan(&[]).exits(1);
    assert_mentions(error(&report), "decryption failed");
    report.output.never_says("not-the-right");

    let estate = estate.with_driftd(|driftd| driftd.with_env([("TF_ENCRYPTION", "")]));
    assert_mentions(error(&estate.scan(&[]).exits(1)), "encrypted");
}

#[test]
fn a_passphrase_can_come_from_a_variable_file_and_an_encrypted_plan_hides_no_ignore_changes() {
    let settings = format!(
        "variable \"passphrase\" {{ sensitive = true }}\nterraform {{\n  encryption {{\n{}  }}\n}}\n",
        encryption("var.passphrase")
    );
    let ignoring = object_with("port", "lifecycle { ignore_changes = [data] }");
    let site = Site::written(Engine::Tofu, &[settings, object("other"), ignoring]);
    site.root.write("key.tfvars", &format!("passphrase = {PASSPHRASE:?}\n"));
    site.root.run(&["init", "-var-file=key.tfvars"]).succeeds();
    site.root.run(&["apply", "-auto-approve", "-var-file=key.tfvars"]).succeeds();
    site.configure("var_files = [\"key.tfvars\"]");
    site.cloud.edit("other", BY_HAND);
    site.cloud.edit("port", BY_HAND);

    let other = "restapi_object.other";
    let report = site.scan(&[]).exits(2).lists(&[(other, "out_of_band"), (PORT, "ignored")]);
    site.run(&["accept", &report.id(other, "out_of_band"), "--yes"]).succeeds().never_says(PASSPHRASE);
    site.root.run(&["state", "pull", "-var-file=key.tfvars"]).says(BY_HAND);
    assert!(!site.root.read("terraform.tfstate").contains(BY_HAND));
    assert_eq!(site.files_holding(PASSPHRASE).len(), 0);
}

//! Only setting up, which uses no network.

use super::*;
use crate::engine::hcl::Dialect;

/// Why the log of `provider` would not be asked.
fn refusal(provider: &str, arguments: &str, variables: &[(&str, &str)]) -> Option<String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("main.tf"), format!("provider {provider:?} {{\n{arguments}\n}}"))
        .unwrap();
    let run = RootRun {
        folder: folder.path(),
        dialect: Dialect::OpenTofu,
        options: Vec::new(),
        environment: &variables.iter().map(|(name, value)| (name.into(), value.into())).collect(),
        workspace: "default",
        data_dir: folder.path(),
        state: None,
    };
    let (account, region) = (Some("123456789012".to_owned()), Some("eu-west-1".to_owned()));
    let subject = Subject {
        address: format!("{provider}_thing.it").parse().unwrap(),
        cloud: Cloud { provider: provider.to_owned(), account, region, ..Cloud::default() },
        provider: format!("provider[\"registry.opentofu.org/hashicorp/{provider}\"]"),
        attributes: Value::Null,
        keys: BTreeSet::new(),
        since: Utc::now(),
    };
    lookups_in(&run, vec![subject]).remove(0).source.err().map(|error| error.to_string())
}

#[test]
fn a_provider_that_points_at_an_emulator_is_not_followed_to_the_real_cloud() {
    let local = "http://127.0.0.1:4566";
    for (provider, arguments, variables, is_refused) in [
        ("aws", "", &[][..], false),
        ("aws", r#"endpoints { lambda = "http://localhost:4566" }"#, &[], true),
        ("aws", "endpoints { sqs = var.unset }", &[], true),
        ("aws", r#"endpoints { s3 = "https://amazonaws.com.emulator.test" }"#, &[], true),
        ("aws", r#"endpoints { sts = "https://vpce-1.sts.eu-west-1.vpce.amazonaws.com" }"#, &[], false),
        ("aws", "", &[("AWS_ENDPOINT_URL_KMS", local)], true),
        ("aws", "", &[("AWS_ENDPOINT_URL_KMS", local), ("AWS_ENDPOINT_URL_CLOUDTRAIL", local)], false),
        ("aws", "", &[("AWS_ENDPOINT_URL", local)], false),
        ("google", "", &[], false),
        ("google", r#"storage_custom_endpoint = "http://localhost:4443/storage/v1/""#, &[], true),
        (
            "google",
            r#"compute_custom_endpoint = "https://compute-psc.p.googleapis.com/compute/v1/""#,
            &[],
            false,
        ),
        ("google", "", &[("GOOGLE_PUBSUB_CUSTOM_ENDPOINT", local)], true),
    ] {
        let refusal = refusal(provider, arguments, variables);
        assert_eq!(refusal.is_some(), is_refused, "{arguments} {variables:?}: {refusal:?}");
        assert!(refusal.is_none_or(|why| why.contains("none for the audit log")));
    }
}

#[test]
fn only_an_unknown_argument_that_decides_who_signs_in_stops_a_lookup() {
    for (provider, argument, is_refused) in [
        ("aws", "profile", true),
        ("aws", "endpoints", true),
        ("aws", "default_tags", false),
        ("aws", "region", false),
        ("azurerm", "client_secret", true),
        ("azurerm", "features", false),
        ("google", "access_token", true),
        ("google", "zone", false),
        ("kubernetes", "token", true),
        ("kubernetes", "ignore_labels", false),
    ] {
        let refusal = refusal(provider, &format!("{argument} = var.unset"), &[("KUBE_HOST", "127.0.0.1:1")]);
        assert_eq!(refusal.is_some(), is_refused, "{argument}: {refusal:?}");
        assert!(refusal.is_none_or(|why| why.contains(&format!("`{argument}`"))));
    }
}

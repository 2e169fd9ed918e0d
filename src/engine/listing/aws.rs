//! What the AWS provider needs before its lists can be believed, and before they are harmless.

use rmpv::Value as Packed;

use super::{Configuration, ListError};
use crate::engine::cloud::Aws;
use crate::engine::fastpath::direct::Recipe;

/// No URL, so a call to it fails at once and reaches nobody.
pub const NO_ENDPOINT: &str = ":driftd-no-endpoint";
const ENDPOINT: &str = "AWS_ENDPOINT_URL";
/// The versions that surely read that variable.
const READS_ENDPOINT: &str = ">= 5.60.0";
/// The provider's own 25 would spend most of an hour on a service that keeps failing.
const MOST_ATTEMPTS: u64 = 5;

/// What became of a configuration.
#[derive(Default)]
pub struct Adjusted {
    /// Some services are at an emulator, and the others cannot be reached.
    pub is_fenced: bool,
    /// The configuration does not ask whose account it is. This one does, and may fail for it.
    pub with_account: Option<Recipe>,
}

/// Where the services go that a configuration does not name.
#[derive(Debug, PartialEq)]
enum Others {
    Real,
    Emulated,
    /// To AWS, while those that it names are at an emulator.
    Astray,
}

pub fn adjust(configuration: &mut Configuration) -> Result<Adjusted, ListError> {
    if !configuration.recipe.provider().ends_with("/aws") {
        return Ok(Adjusted::default());
    }
    let is_fenced = fence(configuration)?;
    let settings = configuration.settings();
    let given = settings.argument("max_retries").and_then(|given| given.as_u64());
    let given = given.or_else(|| settings.variable(&["AWS_MAX_ATTEMPTS"])?.parse().ok());
    // Zero means the default.
    let attempts = given.filter(|given| *given > 0).map_or(MOST_ATTEMPTS, |given| given.min(MOST_ATTEMPTS));
    let request = configuration.request_with("max_retries", attempts.into());
    configuration.recipe = configuration.recipe.clone().tuned(&request);

    let skips = |name| settings.flag(name, &[]) == Some(true);
    let with_account =
        (skips("skip_requesting_account_id") && skips("skip_credentials_validation")).then(|| {
            let request = configuration.request_with("skip_credentials_validation", Packed::Boolean(false));
            configuration.recipe.clone().changed(&request)
        });
    Ok(Adjusted { is_fenced, with_account })
}

/// Keeps a provider that is pointed at an emulator from asking AWS about the services that it does not name.
fn fence(configuration: &mut Configuration) -> Result<bool, ListError> {
    let others = others(&Aws::new(configuration.settings())?);
    if others != Others::Real && !configuration.recipe.has_version(READS_ENDPOINT) {
        return Err(ListError::Unsupported(format!(
            "the provider has endpoints of its own, and only versions {READS_ENDPOINT} can be kept to them"
        )));
    }
    if others != Others::Astray {
        return Ok(false);
    }
    let mut environment = configuration.recipe.environment().clone();
    environment.insert(ENDPOINT.into(), NO_ENDPOINT.into());
    environment.insert("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS".into(), "false".into());
    configuration.recipe = configuration.recipe.clone().in_environment(environment);
    Ok(true)
}

fn others(aws: &Aws) -> Others {
    let region = aws.region().unwrap_or("us-east-1");
    match aws.endpoint("other", region) {
        Ok(url) if !Aws::is_real(url.as_str()) => Others::Emulated,
        _ if aws.is_emulated(region) => Others::Astray,
        _ => Others::Real,
    }
}

/// The largest `limit` that a list takes. S3's pass it on as the size of their one page.
pub fn largest_limit(resource_type: &str) -> Option<i64> {
    match resource_type {
        "aws_s3_directory_bucket" => Some(1000),
        _ => resource_type.starts_with("aws_s3_bucket").then_some(10_000),
    }
}

/// Fails for a list that asks for the account's own objects, and finds none if its ID is empty.
pub fn check_without_account(resource_type: &str) -> Result<(), ListError> {
    if resource_type == "aws_vpc" {
        return Err(ListError::Unsupported(format!(
            "{resource_type} is listed by the account's ID, which the provider skips and STS did not give"
        )));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::engine::backend::settings::Settings;

    #[test]
    fn a_provider_with_some_services_at_an_emulator_is_kept_from_aws() {
        let (local, private) = ("http://127.0.0.1:1", "https://vpce-1.s3.us-east-1.vpce.amazonaws.com");
        let aws = |s3: Option<&str>, variables: &[(&str, &str)]| {
            let arguments = json!({ "region": "us-east-1", "endpoints": [{ "s3": s3, "sqs": null }] });
            let variables = [variables, &[("HOME", "/nonexistent")]].concat();
            Aws::new(Settings::of("provider", arguments, "default", &variables).into()).unwrap()
        };
        let ignored = ("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "true");
        assert_eq!(others(&aws(None, &[])), Others::Real);
        assert_eq!(others(&aws(Some(private), &[])), Others::Real);
        assert_eq!(others(&aws(Some(local), &[])), Others::Astray);
        assert_eq!(others(&aws(None, &[("AWS_ENDPOINT_URL_SNS", local)])), Others::Astray);
        assert_eq!(others(&aws(Some(local), &[(ENDPOINT, local)])), Others::Emulated);
        assert_eq!(others(&aws(Some(local), &[(ENDPOINT, local), ignored])), Others::Astray);

        let fenced = aws(Some(local), &[(ENDPOINT, NO_ENDPOINT)]);
        assert!(fenced.endpoint("s3", "us-east-1").is_ok() && fenced.endpoint("iam", "us-east-1").is_err());
    }
}

//! Which providers may serve run after run. One that remembers an API's answer across `ConfigureProvider`
//! would hide drift, and any release can add such a cache, so only those that were checked qualify.

use super::constraint::allows;
use crate::engine::hcl::LockedProvider;
use crate::engine::process::environment::Environment;

struct Checked {
    /// As `namespace/type`, in lower case.
    names: &'static [&'static str],
    versions: &'static str,
    /// How the variables begin that switch on the provider's experiments. It was checked with none set.
    switches: Option<&'static str>,
}

const CHECKED: [Checked; 2] = [
    // At both ends, no package-level variable is named as a cache of answers. 6.46.0 is tested with edits too.
    // 6.67.0 keeps Route 53 zones for the life of the process, under TF_AWS_ROUTE53_RECORD_BATCH_READS.
    Checked { names: &["hashicorp/aws"], versions: ">= 5.100.0, <= 6.46.0", switches: Some("TF_AWS_") },
    // Its source has no package-level state. Mirrors that are built from packages file it under `hashicorp`.
    Checked { names: &["mastercard/restapi", "hashicorp/restapi"], versions: "3.0.0", switches: None },
];

/// `wanted` are the providers that the configuration would keep warm, as `namespace/type`.
pub fn may_stay_warm(provider: &LockedProvider, environment: &Environment, wanted: &[String]) -> bool {
    let name = provider.source.split_once('/').map_or("", |(_host, name)| name).to_lowercase();
    let is_set = |prefix: &str| {
        environment
            .iter()
            .any(|(name, value)| name.to_string_lossy().starts_with(prefix) && !value.is_empty())
    };
    wanted.contains(&name)
        && CHECKED.iter().any(|checked| {
            checked.names.contains(&name.as_str())
                && allows(checked.versions, &provider.version)
                && !checked.switches.is_some_and(is_set)
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_wanted_provider_stays_warm_and_only_as_it_was_checked() {
        let wanted = ["hashicorp/aws", "hashicorp/azurerm", "acme/aws"].map(str::to_owned);
        let cases = [
            ("hashicorp/aws", "6.46.0", "AWS_REGION", true),
            ("hashicorp/aws", "5.100.0", "TF_VAR_a", true),
            ("hashicorp/aws", "6.46.0", "TF_AWS_ROUTE53_RECORD_BATCH_READS", false),
            ("hashicorp/aws", "6.46.0", "TF_AWS_SOME_LATER_EXPERIMENT", false),
            ("hashicorp/aws", "6.46.1", "AWS_REGION", false),
            ("hashicorp/aws", "6.67.0", "AWS_REGION", false),
            ("hashicorp/aws", "6.0.0-beta1", "AWS_REGION", false),
            ("hashicorp/aws", "5.99.1", "AWS_REGION", false),
            ("acme/aws", "6.46.0", "AWS_REGION", false),
            ("hashicorp/azurerm", "4.74.0", "AWS_REGION", false),
            ("mastercard/restapi", "3.0.0", "AWS_REGION", false),
        ];
        for (name, version, variable, expected) in cases {
            let source = format!("registry.example/{name}");
            let provider = LockedProvider { source, version: version.into(), hashes: Vec::new() };
            let environment = [(variable.into(), "true".into())].into();
            assert_eq!(
                may_stay_warm(&provider, &environment, &wanted),
                expected,
                "{name} {version} {variable}"
            );
        }
    }
}

//! Where an AWS service is.

use aws_sdk_sts::config::endpoint::{DefaultResolver, Params, ResolveEndpoint};
use futures_util::FutureExt;
use url::Url;

use super::profiles::Profiles;
use crate::engine::backend::Unseen;
use crate::engine::backend::settings::Settings;

pub fn find(settings: &Settings, profiles: &Profiles, service: &str, region: &str) -> Result<Url, Unseen> {
    let is_on = |name: &str| {
        let own = settings.flag(name, &[&format!("AWS_{}", name.to_ascii_uppercase())]);
        own.unwrap_or_else(|| profiles.get(name).is_some_and(|value| value.eq_ignore_ascii_case("true")))
    };
    let capitals = service.to_ascii_uppercase();
    let older_argument = if service == "s3" { "endpoint".to_owned() } else { format!("{service}_endpoint") };
    let variables = [format!("AWS_ENDPOINT_URL_{capitals}"), format!("AWS_{capitals}_ENDPOINT")];
    let mut custom = settings
        .text(&format!("endpoints.{service}"), &[])
        .or_else(|| settings.text(&older_argument, &[&variables[0], &variables[1]]));
    if custom.is_none() && !is_on("ignore_configured_endpoint_urls") {
        custom = settings.variable(&["AWS_ENDPOINT_URL"]).or_else(|| profiles.endpoint(service));
    }
    let address = match custom {
        Some(address) if address.contains("://") => address.to_owned(),
        Some(host) => format!("https://{host}"),
        None => standard(service, region, is_on("use_fips_endpoint"), is_on("use_dualstack_endpoint"))
            .ok_or_else(|| Unseen(format!("AWS has no such {service} endpoint in the region {region:?}")))?,
    };
    Url::parse(&address)
        .map_err(|error| Unseen::because(format!("the {service} endpoint is not a URL"), &error))
}

/// STS's rules know each partition's domain and its FIPS hosts. DynamoDB, SQS and CloudTrail are named alike.
fn standard(service: &str, region: &str, fips: bool, dual_stack: bool) -> Option<String> {
    // A region can come from a state or an event, and must not be able to name another host.
    if region.is_empty() || !region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
        return None;
    }
    let mut name = service.to_owned();
    let mut parameters = Params::builder().region(region);
    if service == "s3" {
        name += if fips { "-fips" } else { "" };
        name += if dual_stack { ".dualstack" } else { "" };
    } else {
        parameters = parameters.use_fips(fips).use_dual_stack(dual_stack);
    }
    let (resolver, parameters) = (DefaultResolver::new(), parameters.build().ok()?);
    let sts = ResolveEndpoint::resolve_endpoint(&resolver, &parameters).now_or_never()?.ok()?;
    Some(sts.url().replacen("sts", &name, 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_partition_has_its_own_hosts() {
        let cases = [
            ("sqs", "eu-west-1", false, false, "sqs.eu-west-1.amazonaws.com"),
            ("cloudtrail", "cn-north-1", false, false, "cloudtrail.cn-north-1.amazonaws.com.cn"),
            ("sts", "eusc-de-east-1", false, false, "sts.eusc-de-east-1.amazonaws.eu"),
            ("sts", "us-east-1", true, false, "sts-fips.us-east-1.amazonaws.com"),
            ("sts", "us-gov-west-1", true, false, "sts.us-gov-west-1.amazonaws.com"),
            ("dynamodb", "us-gov-west-1", true, false, "dynamodb.us-gov-west-1.amazonaws.com"),
            ("s3", "us-gov-west-1", true, false, "s3-fips.us-gov-west-1.amazonaws.com"),
            ("dynamodb", "us-east-1", false, true, "dynamodb.us-east-1.api.aws"),
        ];
        for (service, region, fips, dual_stack, host) in cases {
            assert_eq!(standard(service, region, fips, dual_stack), Some(format!("https://{host}")));
        }
        assert_eq!(standard("sqs", "elsewhere.test/", false, false), None);
    }
}

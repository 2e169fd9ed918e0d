//! Where an AWS service is.

use aws_sdk_sts::config::endpoint::{DefaultResolver, Params, ResolveEndpoint};
use futures_util::FutureExt;
use url::Url;

use super::profiles::Profiles;
use crate::engine::backend::Unseen;
use crate::engine::backend::settings::Settings;

/// What a service is called in each place, and where it is.
struct Service<'a> {
    /// In a provider's `endpoints` block.
    arguments: Vec<&'a str>,
    /// In variables and profiles.
    id: &'a str,
    /// In hosts and signatures.
    prefix: &'a str,
}

impl Service<'_> {
    fn named(name: &str) -> Service<'_> {
        let (others, id, prefix): (&[&str], _, _) = match name {
            "elbv2" => (&["elasticloadbalancingv2"], "elastic_load_balancing_v2", "elasticloadbalancing"),
            "route53" => (&[], "route_53", name),
            "autoscaling" => (&[], "auto_scaling", name),
            "events" => (&["eventbridge", "cloudwatchevents"], "eventbridge", name),
            "logs" => (&["cloudwatchlog", "cloudwatchlogs"], "cloudwatch_logs", name),
            _ => (&[], name, name),
        };
        Service { arguments: [&[name], others].concat(), id, prefix }
    }
}

/// The name and the region that a request to a service is signed with.
pub fn signing<'a>(service: &'a str, region: &'a str) -> (&'a str, &'a str) {
    (Service::named(service).prefix, home_region(service, region).unwrap_or(region))
}

pub fn find(settings: &Settings, profiles: &Profiles, service: &str, region: &str) -> Result<Url, Unseen> {
    let is_on = |name: &str| {
        let own = settings.flag(name, &[&format!("AWS_{}", name.to_ascii_uppercase())]);
        own.unwrap_or_else(|| profiles.get(name).is_some_and(|value| value.eq_ignore_ascii_case("true")))
    };
    let Service { arguments, id, .. } = Service::named(service);
    let capitals = id.to_ascii_uppercase();
    let older_argument = if service == "s3" { "endpoint".to_owned() } else { format!("{service}_endpoint") };
    let variables = [format!("AWS_ENDPOINT_URL_{capitals}"), format!("AWS_{capitals}_ENDPOINT")];
    let mut custom = (arguments.iter())
        .find_map(|name| settings.text(&format!("endpoints.{name}"), &[]))
        .or_else(|| settings.text(&older_argument, &[&variables[0], &variables[1]]));
    if custom.is_none() && !is_on("ignore_configured_endpoint_urls") {
        custom = settings.variable(&["AWS_ENDPOINT_URL"]).or_else(|| profiles.endpoint(id));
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

/// STS's rules know each partition's domain and its FIPS hosts. The regional services are named alike.
fn standard(service: &str, region: &str, fips: bool, dual_stack: bool) -> Option<String> {
    // A region can come from a state or an event, and must not be able to name another host.
    if region.is_empty() || !region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
        return None;
    }
    if let Some(home) = home_region(service, region) {
        return global(service, home, fips);
    }
    let mut name = Service::named(service).prefix.to_owned();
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

/// Where a service is that has one endpoint for its whole partition.
fn home_region(service: &str, region: &str) -> Option<&'static str> {
    let in_china = match service {
        "iam" => "cn-north-1",
        "route53" => "cn-northwest-1",
        _ => return None,
    };
    let homes = [
        ("cn-", in_china),
        ("us-gov-", "us-gov-west-1"),
        ("eusc-", "eusc-de-east-1"),
        ("us-iso-", "us-iso-east-1"),
        ("us-isob-", "us-isob-east-1"),
        ("us-isof-", "us-isof-south-1"),
        ("eu-isoe-", "eu-isoe-west-1"),
    ];
    Some(homes.into_iter().find(|(start, _)| region.starts_with(start)).map_or("us-east-1", |(_, home)| home))
}

fn global(service: &str, home: &str, fips: bool) -> Option<String> {
    let sts = standard("sts", home, false, false)?;
    let (_, domain) = sts.split_once(&format!("{home}."))?;
    let host = match (service, home) {
        (_, "us-east-1") if fips => format!("{service}-fips"),
        (_, "us-gov-west-1") => format!("{service}.us-gov"),
        (_, "us-east-1") | ("route53", _) => service.to_owned(),
        _ => format!("{service}.{home}"),
    };
    Some(format!("https://{host}.{domain}"))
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
            ("elbv2", "eu-west-1", false, false, "elasticloadbalancing.eu-west-1.amazonaws.com"),
            ("iam", "eu-west-1", false, false, "iam.amazonaws.com"),
            ("iam", "us-west-2", true, false, "iam-fips.amazonaws.com"),
            ("iam", "cn-northwest-1", false, false, "iam.cn-north-1.amazonaws.com.cn"),
            ("iam", "us-gov-east-1", true, false, "iam.us-gov.amazonaws.com"),
            ("route53", "eu-west-1", false, false, "route53.amazonaws.com"),
            ("route53", "cn-north-1", false, false, "route53.amazonaws.com.cn"),
            ("route53", "us-iso-west-1", false, false, "route53.c2s.ic.gov"),
        ];
        for (service, region, fips, dual_stack, host) in cases {
            assert_eq!(standard(service, region, fips, dual_stack), Some(format!("https://{host}")));
        }
        assert_eq!(standard("sqs", "elsewhere.test/", false, false), None);
    }
}

//! Telling AWS from what stands in for it.

use serde_json::Value;
use url::Url;

use super::Aws;
use crate::engine::cloud::is_under;

const DOMAINS: [&str; 5] =
    ["amazonaws.com", "amazonaws.com.cn", "amazonaws.eu", "api.aws", "api.amazonwebservices.com.cn"];
/// The provider still reads these.
const OLD_ENDPOINTS: [&str; 4] =
    ["AWS_S3_ENDPOINT", "AWS_DYNAMODB_ENDPOINT", "AWS_IAM_ENDPOINT", "AWS_STS_ENDPOINT"];

impl Aws {
    /// Whether an endpoint is AWS's own.
    pub fn is_real(endpoint: &str) -> bool {
        is_under(endpoint, &DOMAINS)
    }

    /// Whether any service is pointed at something else than AWS.
    pub fn is_emulated(&self, region: &str) -> bool {
        let blocks = self.settings.argument("endpoints").into_iter();
        let blocks = blocks.flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
        let in_code =
            blocks.filter_map(Value::as_object).flat_map(|block| block.values()).filter_map(Value::as_str);
        let is_endpoint = |name: &str| name.starts_with("AWS_ENDPOINT_URL") || OLD_ENDPOINTS.contains(&name);
        let exported = self
            .settings
            .environment
            .iter()
            .filter(|(name, _)| is_endpoint(name))
            .map(|(_, url)| url.as_str());
        // A profile can name endpoints too.
        let usual =
            ["sts", "s3", "ec2", "iam", "sqs", "dynamodb"].map(|service| self.endpoint(service, region));
        let mut endpoints = in_code.chain(exported).chain(usual.iter().flatten().map(Url::as_str));
        endpoints.any(|url| !url.is_empty() && !Aws::is_real(url))
    }
}

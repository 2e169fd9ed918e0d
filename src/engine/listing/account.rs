//! Which account a provider is signed in to, by its own word.

use serde_json::json;

use super::{ListError, Session};

/// For each provider, the data source and the attribute that name the account which it is signed in to.
const WHO_AM_I: [(&str, &str, &str); 3] = [
    ("aws", "aws_caller_identity", "account_id"),
    ("azurerm", "azurerm_client_config", "subscription_id"),
    ("google", "google_client_config", "project"),
];

impl Session {
    pub async fn account(&self, provider: &str) -> Result<String, ListError> {
        let unknown = || ListError::Unsupported(format!("the provider {provider} does not tell its account"));
        let (_, source, attribute) =
            WHO_AM_I.iter().find(|(name, ..)| *name == provider).ok_or_else(unknown)?;
        let answer = self.read_data(source, &json!({})).await?;
        answer[attribute].as_str().filter(|id| !id.is_empty()).map(str::to_lowercase).ok_or_else(unknown)
    }
}

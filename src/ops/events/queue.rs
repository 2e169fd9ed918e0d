//! Taking in the events of a `[[events]]` queue.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Intake, take_in};
use crate::config::events::EventQueue;
use crate::engine::backend::Unseen;
use crate::engine::backend::settings::Settings;
use crate::engine::cloud::Aws;
use crate::engine::sqs::Queue;
use crate::ops::OpError;
use crate::ops::context::Context;

const ENDPOINT_VARIABLES: [&str; 2] = ["AWS_ENDPOINT_URL_SQS", "AWS_ENDPOINT_URL"];

pub struct QueueReader(Queue);

impl QueueReader {
    /// Reads the queue's `env` and AWS's shared files, and asks nobody.
    pub fn open(context: &Context, queue: &EventQueue) -> Result<QueueReader, OpError> {
        let environment = context.environment_with(&queue.env)?;
        let mut settings = Settings::new(
            "sqs".into(),
            json!({ "region": queue.region }),
            &context.config.base,
            "",
            &environment,
        );
        if !queue.has_regional_host() && settings.variable(&ENDPOINT_VARIABLES).is_none() {
            settings.arguments["endpoints"] = json!({ "sqs": queue.url.origin().ascii_serialization() });
        }
        let opened = Aws::new(Arc::new(settings)).and_then(|aws| Queue::new(aws, queue.url.clone()));
        opened.map(QueueReader).map_err(|Unseen(why)| OpError::BadConfig(why))
    }

    /// Waits for messages, and deletes them once their scans are queued. None if none came.
    ///
    /// It may be dropped at any time: a message that was not deleted comes again.
    pub async fn take_next(&self, context: &Context) -> Result<Option<Intake>, OpError> {
        let messages = self.0.receive().await.map_err(failed)?;
        if messages.is_empty() {
            return Ok(None);
        }
        let documents: Vec<Value> =
            messages.iter().filter_map(|message| serde_json::from_str(&message.body).ok()).collect();
        let intake = take_in(context, &documents).await?;
        self.0.delete(&messages).await.map_err(failed)?;
        Ok(Some(intake))
    }

    /// About how many messages are waiting.
    pub async fn backlog(&self) -> Result<u64, OpError> {
        self.0.backlog().await.map_err(failed)
    }
}

fn failed(Unseen(why): Unseen) -> OpError {
    OpError::Failed(why)
}

//! Reading an SQS queue.

use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::backend::Unseen;
use super::cloud::Aws;

const SERVICE: &str = "sqs";
/// Both are the most that SQS allows.
const MOST_MESSAGES: usize = 10;
const LONG_POLL: Duration = Duration::from_secs(20);
/// A message that was not deleted comes again after this, whatever the queue's own setting.
const HIDDEN_FOR: Duration = Duration::from_secs(30);

pub struct Queue {
    aws: Aws,
    region: String,
    endpoint: Url,
    url: Url,
}

/// Its body can hold secrets, so it has no `Debug`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Message {
    receipt_handle: String,
    #[serde(default)]
    pub body: String,
}

impl Queue {
    pub fn new(aws: Aws, url: Url) -> Result<Queue, Unseen> {
        let unknown = || Unseen("the queue's URL names no region; set `region`".to_owned());
        let region = aws.region().ok_or_else(unknown)?.to_owned();
        Ok(Queue { endpoint: aws.endpoint(SERVICE, &region)?, aws, region, url })
    }

    /// Waits for a message, and gives none if none comes in time.
    pub async fn receive(&self) -> Result<Vec<Message>, Unseen> {
        let request = json!({
            "MaxNumberOfMessages": MOST_MESSAGES,
            "WaitTimeSeconds": LONG_POLL.as_secs(),
            "VisibilityTimeout": HIDDEN_FOR.as_secs(),
        });
        let answer = self.call("ReceiveMessage", request).await?;
        let messages = Option::<Vec<Message>>::deserialize(&answer["Messages"]);
        Ok(messages.map_err(|_| not_from_sqs("ReceiveMessage"))?.unwrap_or_default())
    }

    /// Those of one [`Queue::receive`].
    pub async fn delete(&self, messages: &[Message]) -> Result<(), Unseen> {
        let entry = |(place, message): (usize, &Message)| json!({ "Id": place.to_string(), "ReceiptHandle": message.receipt_handle });
        let entries: Vec<Value> = messages.iter().enumerate().map(entry).collect();
        let answer = self.call("DeleteMessageBatch", json!({ "Entries": entries })).await?;
        match answer["Failed"].get(0) {
            Some(failed) => Err(refused("DeleteMessageBatch", failed["Code"].as_str().unwrap_or_default())),
            None => Ok(()),
        }
    }

    /// About how many messages are waiting. It takes none.
    pub async fn backlog(&self) -> Result<u64, Unseen> {
        let attribute = "ApproximateNumberOfMessages";
        let answer = self.call("GetQueueAttributes", json!({ "AttributeNames": [attribute] })).await?;
        let count = answer["Attributes"][attribute].as_str().and_then(|count| count.parse().ok());
        count.ok_or_else(|| not_from_sqs("GetQueueAttributes"))
    }

    async fn call(&self, action: &str, mut body: Value) -> Result<Value, Unseen> {
        body["QueueUrl"] = self.url.as_str().into();
        let request = http::Request::post(self.endpoint.as_str())
            .header(CONTENT_TYPE, "application/x-amz-json-1.0")
            .header("x-amz-target", format!("AmazonSQS.{action}"))
            .body(Bytes::from(body.to_string()))?;
        let response = self.aws.send(SERVICE, &self.region, request).await?;
        let answer = serde_json::from_slice::<Value>(response.body()).ok().filter(Value::is_object);
        if response.status().is_success() {
            return answer.ok_or_else(|| not_from_sqs(action));
        }
        match answer.as_ref().and_then(|answer| answer["__type"].as_str()) {
            Some(code) => Err(refused(action, code)),
            None => Err(Unseen(format!("{action} was answered with HTTP {}", response.status()))),
        }
    }
}

/// Only the error's code is told. Its message can repeat the request, with its session token.
fn refused(action: &str, code: &str) -> Unseen {
    let code = code.rsplit(['#', '.']).next().unwrap_or_default();
    let code: String = code.chars().filter(char::is_ascii_alphanumeric).take(60).collect();
    let advice = match code.as_str() {
        "QueueDoesNotExist" | "NonExistentQueue" => "; check `queue_url` and the region".to_owned(),
        "AccessDenied" | "AccessDeniedException" => {
            format!("; allow sqs:{} on the queue", action.trim_end_matches("Batch"))
        }
        "KmsAccessDenied" => "; allow kms:Decrypt on the queue's key".to_owned(),
        _ => String::new(),
    };
    Unseen(format!("SQS refused {action} with {code}{advice}"))
}

fn not_from_sqs(action: &str) -> Unseen {
    Unseen(format!("the answer to {action} is not one that SQS gives; check the endpoint"))
}

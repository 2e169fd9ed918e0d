//! A request that failed. It answers as JSON, which a page's route turns into a page.

use axum::Json;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::access::{Denial, GUESS_WINDOW};
use crate::ops::OpError;
use crate::store::StoreError;

#[derive(Debug, Clone)]
pub struct Problem {
    pub status: StatusCode,
    pub message: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    pub error: Cause,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Cause {
    /// The status in words, such as `not_found`.
    pub code: String,
    pub message: String,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Problem {
        Problem { status, message: message.into() }
    }

    pub fn bad(message: impl ToString) -> Problem {
        Problem::new(StatusCode::BAD_REQUEST, message.to_string())
    }

    /// The cause goes to the log alone, since it can name hosts and files.
    pub fn internal(cause: impl std::fmt::Display) -> Problem {
        tracing::error!("cannot answer a request: {cause}");
        Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "driftd could not answer; its log says why")
    }
}

impl From<Denial> for Problem {
    fn from(denial: Denial) -> Problem {
        let status = match denial {
            Denial::Missing | Denial::Wrong => StatusCode::UNAUTHORIZED,
            Denial::OnlyForEvents | Denial::TooStrongForAnAddress => StatusCode::FORBIDDEN,
            Denial::TooMany => StatusCode::TOO_MANY_REQUESTS,
        };
        Problem::new(status, denial.to_string())
    }
}

impl From<OpError> for Problem {
    fn from(error: OpError) -> Problem {
        match error {
            OpError::NotFound(message) => Problem::new(StatusCode::NOT_FOUND, message),
            OpError::Busy(message) => Problem::new(StatusCode::CONFLICT, message),
            OpError::NotYours(message) => Problem::new(StatusCode::FORBIDDEN, message),
            OpError::TooMany(message) => Problem::new(StatusCode::TOO_MANY_REQUESTS, message),
            OpError::BadInput(message)
            | OpError::BadConfig(message)
            | OpError::Refused(message)
            | OpError::Throttled(message)
            | OpError::Failed(message) => Problem::bad(message),
            OpError::Store(error) => error.into(),
        }
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Problem {
        tracing::error!("cannot answer a request: {error}");
        Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the database failed; driftd's log says why")
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let code = self.status.canonical_reason().unwrap_or_default().to_lowercase().replace(' ', "_");
        let body = Failure { error: Cause { code, message: self.message.clone() } };
        let mut response = (self.status, Json(body)).into_response();
        let headers = response.headers_mut();
        match self.status {
            StatusCode::UNAUTHORIZED => headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")),
            StatusCode::TOO_MANY_REQUESTS => headers.insert(RETRY_AFTER, GUESS_WINDOW.as_secs().into()),
            _ => None,
        };
        response.extensions_mut().insert(self);
        response
    }
}

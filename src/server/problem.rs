//! A request that failed, as a status and JSON.

use axum::Json;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::access::{Denial, GUESS_WINDOW};

#[derive(Debug, Clone)]
pub struct Problem {
    pub status: StatusCode,
    pub message: String,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Problem {
        Problem { status, message: message.into() }
    }
}

impl From<Denial> for Problem {
    fn from(denial: Denial) -> Problem {
        let status = match denial {
            Denial::Missing | Denial::Wrong => StatusCode::UNAUTHORIZED,
            Denial::TooMany => StatusCode::TOO_MANY_REQUESTS,
        };
        Problem::new(status, denial.to_string())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let code = self.status.canonical_reason().unwrap_or_default().to_lowercase().replace(' ', "_");
        let body = json!({ "error": { "code": code, "message": self.message } });
        let mut response = (self.status, Json(body)).into_response();
        let headers = response.headers_mut();
        match self.status {
            StatusCode::UNAUTHORIZED => headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")),
            StatusCode::TOO_MANY_REQUESTS => headers.insert(RETRY_AFTER, GUESS_WINDOW.as_secs().into()),
            _ => None,
        };
        response
    }
}

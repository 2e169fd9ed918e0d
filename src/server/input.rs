//! Queries, forms and bodies, read within their limits.

use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::StatusCode;
use serde::de::{DeserializeOwned, Deserializer, Error, Visitor, value};
use url::form_urlencoded;

use super::problem::Problem;
use crate::ops::input::check_text;

pub const LONGEST_BODY: usize = 64 << 10;
/// A plan's JSON, for the gate.
pub const LONGEST_PLAN: usize = 64 << 20;
/// Kubernetes sends 400 audit events at once, each with its objects if the policy asks for them.
pub const LONGEST_BATCH: usize = 32 << 20;
const BODY_PATIENCE: Duration = Duration::from_secs(60);

pub async fn read_body(body: Body, limit: usize) -> Result<Bytes, Problem> {
    match tokio::time::timeout(BODY_PATIENCE, axum::body::to_bytes(body, limit)).await {
        Ok(Ok(bytes)) => Ok(bytes),
        Ok(Err(_)) => Err(Problem::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body was cut off, or is over this route's limit of {} KiB", limit >> 10),
        )),
        Err(_) => Err(Problem::new(StatusCode::REQUEST_TIMEOUT, "the body took over a minute to arrive")),
    }
}

/// A query or a form. A field that was left blank counts as left out.
pub fn fields<T: DeserializeOwned>(encoded: &[u8]) -> Result<T, Problem> {
    let mut filled = form_urlencoded::Serializer::new(String::new());
    for (name, value) in form_urlencoded::parse(encoded).filter(|(_, value)| !value.trim().is_empty()) {
        check_text(&name, &value)?;
        filled.append_pair(&name, &value);
    }
    serde_urlencoded::from_str(&filled.finish())
        .map_err(|error| Problem::bad(format!("bad parameters: {error}")))
}

/// As [`fields`], for what comes from a browser. Links pick up parameters on their way, so those that a struct
/// lacks are dropped. A pasted tab or line break is a space.
pub fn page_fields<T: DeserializeOwned>(encoded: &[u8]) -> Result<T, Problem> {
    let mut names = None;
    _ = T::deserialize(FieldNames(&mut names));
    let mut known = form_urlencoded::Serializer::new(String::new());
    for (name, value) in form_urlencoded::parse(encoded) {
        if names.is_none_or(|names| names.contains(&&*name)) {
            known.append_pair(&name, &value.replace(['\t', '\r', '\n'], " "));
        }
    }
    fields(known.finish().as_bytes())
}

/// An empty body counts as `{}`.
pub fn json<T: DeserializeOwned>(body: &[u8]) -> Result<T, Problem> {
    let body =
        if body.trim_ascii().is_empty() { b"{}" } else { body.strip_prefix(b"\xef\xbb\xbf").unwrap_or(body) };
    serde_json::from_slice(body)
        .map_err(|error| Problem::bad(format!("the body is not the JSON that this route takes: {error}")))
}

/// Reads nothing, and notes the fields that a struct asks for.
struct FieldNames<'a>(&'a mut Option<&'static [&'static str]>);

impl<'de> Deserializer<'de> for FieldNames<'_> {
    type Error = value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(Error::custom("there is no value"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        *self.0 = Some(names);
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::views::browse::FindingsQuery;

    #[test]
    fn a_page_drops_what_it_does_not_know_and_the_api_refuses_it() {
        let query = b"utm_source=%00&q=open%09port&stack=";
        let read: FindingsQuery = page_fields(query).unwrap();
        assert_eq!((read.q.as_deref(), read.stack), (Some("open port"), None));
        assert!(fields::<FindingsQuery>(b"utm_source=mail").is_err());
        assert!(page_fields::<FindingsQuery>(b"q=%1b").is_err());
    }
}

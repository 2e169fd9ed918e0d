//! One list, object by object. The provider waits while nobody reads.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::sync::OwnedMutexGuard;

use super::messages::{ListEvent, ListRequest, check, decode};
use super::pace::BackOff;
use super::schema::{Kind, Schema};
use super::shape::Shape;
use super::{ListError, Session, aws};
use crate::drift::model::listed::Listed;
use crate::engine::fastpath::direct::{Answer, CallError, Direct, Read};

/// Ends a list whose pages go round in a circle.
const MOST_OBJECTS: i64 = 1_000_000;

/// Dropping it cancels the list.
pub struct Listing {
    session: Session,
    request: ListRequest,
    identity: Shape,
    object: Option<Shape>,
    attempt: Option<Attempt>,
    back_off: BackOff,
    /// A list that was throttled starts again from its beginning, and must not give these twice.
    given: HashSet<[u8; 16]>,
    /// The provider has crashed under it once.
    is_suspect: bool,
    has_ended: bool,
}

struct Attempt {
    answer: Answer,
    /// How many errors the provider had logged before.
    complaints: usize,
    objects: i64,
    /// Why an object was left out.
    skipped: Option<String>,
    _turn: Option<OwnedMutexGuard<()>>,
}

impl Listing {
    pub(super) fn new(
        session: Session,
        schema: &Schema,
        resource_type: &str,
        input: &Value,
        with_objects: bool,
    ) -> Result<Listing, ListError> {
        let inputs = schema.list_types.iter().filter(|list| list.name == resource_type);
        // Providers count on the engine to check that, and some crash without it.
        if let Some(name) = inputs.flat_map(|list| &list.required).find(|name| input[name].is_null()) {
            return Err(ListError::Unsupported(format!("a list of {resource_type} needs `{name}`")));
        }
        let request = ListRequest {
            type_name: resource_type.to_owned(),
            config: Some(schema.shape(Kind::List, resource_type)?.write(input)?),
            include_resource_object: with_objects,
            limit: aws::largest_limit(resource_type).unwrap_or(MOST_OBJECTS),
        };
        Ok(Listing {
            identity: schema.shape(Kind::Identity, resource_type)?,
            object: with_objects.then(|| schema.shape(Kind::Resource, resource_type)).transpose()?,
            session,
            request,
            attempt: None,
            back_off: BackOff::default(),
            given: HashSet::new(),
            is_suspect: false,
            has_ended: false,
        })
    }

    /// An error is the last item. Only a list that ends without one is whole.
    pub async fn next(&mut self) -> Option<Result<Listed, ListError>> {
        if self.has_ended {
            return None;
        }
        // A list that always has an object ready would keep the lists beside it from running until they time out.
        tokio::task::yield_now().await;
        let item = self.next_object().await.transpose();
        if !matches!(item, Some(Ok(_))) {
            (self.has_ended, self.attempt) = (true, None);
        }
        item
    }

    async fn next_object(&mut self) -> Result<Option<Listed>, ListError> {
        let session = self.session.clone();
        loop {
            if self.attempt.is_none() {
                session.pace().turn().await?;
            }
            match session.pace().in_time(self.next_event()).await {
                Ok(None) => return Ok(None),
                Ok(Some(event)) => {
                    if let Some(listed) = self.read(event)? {
                        return Ok(Some(listed));
                    }
                }
                Err(error) => {
                    self.attempt = None;
                    session.pace().back_off(&mut self.back_off, error)?;
                }
            }
        }
    }

    /// A crash ends every list of the process. Each is tried once more, in turns, so that only its cause fails.
    async fn next_message(&mut self) -> Result<(Option<Bytes>, Attempt), ListError> {
        loop {
            let begun = match self.attempt.take() {
                Some(attempt) => Ok(attempt),
                None => {
                    let turn =
                        if self.is_suspect { Some(self.session.turn_after_crash().await) } else { None };
                    Attempt::begin(&self.session.process().await?, &self.request, turn).await
                }
            };
            let next = async {
                let mut attempt = begun?;
                Ok((attempt.answer.next().await?, attempt))
            };
            match next.await {
                Err(CallError::Lost(_)) if !self.is_suspect => self.is_suspect = true,
                outcome => return Ok(outcome?),
            }
        }
    }

    async fn next_event(&mut self) -> Result<Option<ListEvent>, ListError> {
        let (message, attempt) = self.next_message().await?;
        let attempt = self.attempt.insert(attempt);
        let Some(message) = message else {
            return attempt.check_whole(&self.request).await.map(|()| None);
        };
        let event: ListEvent = decode(message)?;
        check(&event.diagnostics)?;
        if event.identity.as_ref().is_some_and(|identity| identity.data.is_some()) {
            attempt.objects += 1;
        } else {
            let words = event.diagnostics.first().map(|warning| warning.words());
            attempt.skipped = words.or_else(|| Some("it has no identity".to_owned()));
        }
        if attempt.objects > MOST_OBJECTS {
            return Err(ListError::CutShort(format!("there are more than {MOST_OBJECTS}")));
        }
        Ok(Some(event))
    }

    /// None for an event that has no object, or one that was given already.
    fn read(&mut self, event: ListEvent) -> Result<Option<Listed>, ListError> {
        let Some(packed) = event.identity.and_then(|identity| identity.data) else { return Ok(None) };
        let Value::Object(identity) = self.identity.read(&packed)? else {
            return Err(ListError::unreadable());
        };
        let text =
            serde_json::to_vec(&(&identity, &event.display_name)).map_err(|_| ListError::unreadable())?;
        let mut digest = [0; 16];
        digest.copy_from_slice(&Sha256::digest(text)[..16]);
        if !self.given.insert(digest) {
            return Ok(None);
        }
        let attributes = match (&self.object, &event.resource_object) {
            (Some(shape), Some(object)) => shape.read(object)?,
            _ => Value::Null,
        };
        let resource_type = self.request.type_name.clone();
        Ok(Some(Listed { resource_type, identity, name: event.display_name, attributes }))
    }
}

impl Attempt {
    async fn begin(
        process: &Arc<Direct>,
        request: &ListRequest,
        turn: Option<OwnedMutexGuard<()>>,
    ) -> Result<Attempt, CallError> {
        let complaints = process.complaints(&request.type_name).await?;
        let answer = process.ask(Read::List, &request.encode_to_vec()).await?;
        Ok(Attempt { answer, complaints, objects: 0, skipped: None, _turn: turn })
    }

    async fn check_whole(&mut self, request: &ListRequest) -> Result<(), ListError> {
        let logged = self.answer.complaints(&request.type_name, self.complaints).await?;
        // What was deleted while the list ran is rightly left out.
        let reasons = self.skipped.take().into_iter().chain(logged).map(ListError::of);
        let reasons = reasons.filter(|reason| !reason.is_missing());
        match reasons.min_by_key(|reason| matches!(reason, ListError::Denied(_))) {
            Some(denied @ ListError::Denied(_)) if self.objects != request.limit => {
                Err(ListError::LeftOut(denied.to_string()))
            }
            Some(throttled @ ListError::Throttled(_)) => Err(throttled),
            Some(reason) => {
                Err(ListError::CutShort(format!("the provider left out what it could not read: {reason}")))
            }
            // A provider that gave more has ignored the limit.
            None if self.objects == request.limit => {
                Err(ListError::CutShort(format!("the provider lists no more than {}", request.limit)))
            }
            None => Ok(()),
        }
    }
}

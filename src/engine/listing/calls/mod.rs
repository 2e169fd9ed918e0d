//! Read-only calls of driftd's own to AWS, for what the provider has no way to list.

mod answer;
mod request;

use std::collections::BTreeMap;

use serde_json::Value;

use super::{ListError, Session};
use crate::drift::rules::Call;
use crate::drift::rules::child::{Scope, found_at};
use crate::engine::cloud::aws::signing;

const MOST_PAGES: usize = 1000;

impl Session {
    /// Hands over each item of each page. The call's templates read `fill`, and `region` is by default the
    /// provider's. From XML, a list of `member`s is an array and every plain value is text.
    pub async fn call(
        &self,
        call: &Call,
        region: Option<&str>,
        fill: &Value,
        each: &mut (dyn FnMut(Value) + Send),
    ) -> Result<(), ListError> {
        let aws = self.aws()?;
        let region = region.or(aws.region());
        let region = region.ok_or_else(|| ListError::Failed("the provider has no region".to_owned()))?;
        let endpoint = self.aws_endpoint(aws, &call.service, region)?;
        let (signed_service, signed_region) = signing(&call.service, region);

        let mut position = BTreeMap::new();
        for _ in 0..MOST_PAGES {
            let ask = || async {
                let request = request::of(call, &endpoint, Scope::of(fill), &position)?;
                answer::page_in(call, &aws.send(signed_service, signed_region, request).await?)
            };
            let page = self.paced(ask).await?;
            found_at(&page, &call.items).into_iter().for_each(&mut *each);
            match answer::next_position(call, &page)? {
                None => return Ok(()),
                Some(next) if next == position => break,
                Some(next) => position = next,
            }
        }
        Err(ListError::CutShort(format!("the pages of {} do not end", call.action)))
    }
}

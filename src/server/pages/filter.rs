//! A page's filters, read so that a bad one costs only itself.

use std::collections::BTreeSet;

use askama::Template;
use askama::filters::HtmlSafe;
use serde::de::DeserializeOwned;
use url::form_urlencoded;

use super::words::{Prose, line};
use crate::ops::OpError;
use crate::server::input::page_fields;
use crate::server::problem::Problem;
use crate::text::shorten;

/// Why some of the address's filters are not in force.
#[derive(Default, Template)]
#[template(
    source = r#"{% for cause in causes %}<p class="note medium left-out" role="status"><b>A filter was left out.</b> {{ cause }}</p>{% endfor %}"#,
    ext = "html"
)]
pub struct LeftOut {
    causes: Vec<Prose>,
}

impl HtmlSafe for LeftOut {}

/// Every field of `T` must be optional. Of a parameter that is given twice, the first counts.
pub fn read<T: DeserializeOwned>(query: &str) -> Result<(T, LeftOut), Problem> {
    let (mut good, mut names, mut left_out) = (Vec::new(), BTreeSet::new(), LeftOut::default());
    for pair in query.split('&') {
        let Some((name, value)) = form_urlencoded::parse(pair.as_bytes()).next() else { continue };
        if !names.insert(name.clone()) {
            continue;
        }
        match page_fields::<T>(pair.as_bytes()) {
            Ok(_) => good.push(pair),
            Err(_) => left_out.add(format!("this page cannot read `{name}={}`", shorten(&value, 60))),
        }
    }
    Ok((page_fields(good.join("&").as_bytes())?, left_out))
}

impl LeftOut {
    pub fn add(&mut self, cause: String) {
        self.causes.push(Prose::of(&line(&cause)));
    }

    /// Takes out the filter that a list has refused, so that it can be asked again.
    pub fn forgive(
        &mut self,
        error: OpError,
        stack: &mut Option<String>,
        (limit, after): (&mut Option<usize>, &mut Option<String>),
    ) -> Result<(), OpError> {
        match error {
            OpError::NotFound(cause) if stack.take().is_some() => self.add(cause),
            OpError::BadInput(cause) if limit.take().is_some() | after.take().is_some() => self.add(cause),
            other => return Err(other),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::views::browse::FindingsQuery;

    #[test]
    fn a_bad_value_is_named_and_the_other_filters_hold() {
        let (query, left_out) =
            read::<FindingsQuery>("severity=urgent&q=ssh&q=rdp&&utm_source=%00&limit=-1&who=%1b").unwrap();
        assert_eq!((query.q.as_deref(), query.severity, query.who), (Some("ssh"), None, None));
        assert_eq!(left_out.causes.len(), 3);
        assert!(left_out.to_string().contains("urgent"));
    }
}

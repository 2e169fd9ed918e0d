//! The holds on a finding or a stack, and releasing one from the page that shows it.

use askama::Template;
use askama::filters::HtmlSafe;
use serde::Deserialize;

use super::FormKey;
use super::parts::Moment;
use super::words::line;
use crate::drift::model::hold::Hold;
use crate::graph::pattern::AddressPattern;

#[derive(Template)]
#[template(path = "held.html")]
pub struct Held {
    /// Each after its end.
    pub rows: Vec<(Moment, Hold)>,
    /// The address of the page, under which it takes a release.
    page: String,
    key: Option<FormKey>,
}

#[derive(Deserialize)]
pub struct ReleaseForm {
    pub address: AddressPattern,
}

impl HtmlSafe for Held {}

impl Held {
    pub fn of(holds: Vec<Hold>, page: &str, key: Option<FormKey>) -> Held {
        let rows = holds.into_iter().map(|hold| (Moment::future(hold.expires_at), hold)).collect();
        Held { rows, page: page.to_owned(), key }
    }
}

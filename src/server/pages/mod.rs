//! The pages. They are rendered here, work without their script, and load nothing at all: the style
//! and the script are in each page, and the content security policy admits those two by their hashes.

mod activity;
mod answer;
mod answer_card;
mod cause;
mod changes;
mod chart;
mod coverage;
mod diagram;
mod draft;
mod filter;
mod finding;
mod finding_list;
mod findings;
mod held;
mod links;
pub(super) mod login;
mod overview;
mod parts;
mod progress;
mod proposal;
mod provenance;
mod stack;
mod unmanaged;
mod words;

use std::sync::LazyLock;

use askama::Template;
use axum::Router;
use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use base64::Engine;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

pub use self::draft::way_back;
use super::App;
use super::guard::{Need, Visitor};
use super::input::{LONGEST_BODY, page_fields, read_body};
use super::login::Login;
use super::problem::Problem;

pub const LOGIN: &str = "/login";
const STYLE: &str =
    concat!(include_str!("../../../templates/style.css"), include_str!("../../../templates/answer.css"));
const SCRIPT: &str =
    concat!(include_str!("../../../templates/script.js"), include_str!("../../../templates/answer.js"));

type Page = Result<Html<String>, Problem>;

#[derive(Template)]
#[template(path = "layout.html")]
struct Layout<'a> {
    title: &'a str,
    /// The path of the tab that the page belongs to.
    tab: &'a str,
    refresh: Refresh,
    visitor: Option<&'a Visitor>,
    body: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Refresh {
    Never,
    /// The script fetches it again now and then, and says so when it cannot.
    Live,
    /// It waits for something, and reloads until that is over.
    Waiting,
}

#[derive(Template)]
#[template(path = "problem.html")]
struct ProblemPage {
    problem: Problem,
}

pub fn routes() -> Router<App> {
    Router::new()
        .route("/", get(overview::show))
        .route("/findings", get(findings::show))
        .route("/findings/{id}", get(finding::show))
        .route("/findings/{id}/answer", post(answer::plan))
        .route("/findings/{id}/hold", post(answer::hold))
        .route("/findings/{id}/release", post(answer::release))
        .route("/findings/{id}/withdraw", post(answer::withdraw))
        .route("/answers", post(answer::plan_several))
        .route("/proposals/{id}", get(proposal::show))
        .route("/proposals/{id}/patch", get(proposal::patch))
        .route("/proposals/{id}/apply", post(proposal::apply))
        .route("/proposals/{id}/discard", post(proposal::discard))
        .route("/proposals/{id}/again", post(proposal::again))
        .route("/proposals/{id}/release", post(proposal::release))
        .route("/stacks/{name}", get(stack::show))
        .route("/stacks/{name}/scan", post(stack::scan))
        .route("/stacks/{name}/release", post(stack::release))
        .route("/unmanaged", get(unmanaged::show))
        .route("/activity", get(activity::show))
        .merge(login::routes())
        .route("/logout", post(login::log_out))
}

pub fn content_security_policy() -> &'static str {
    static POLICY: LazyLock<String> = LazyLock::new(|| {
        let hash = |text| base64::engine::general_purpose::STANDARD.encode(Sha256::digest(text));
        format!(
            "default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'; img-src data:; connect-src 'self'; \
             form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
            hash(STYLE),
            hash(SCRIPT)
        )
    });
    &POLICY
}

/// The same status and headers, with a page for a body.
pub fn problem(problem: Problem, visitor: Option<&Visitor>) -> Response {
    let (head, _) = problem.clone().into_response().into_parts();
    let title = problem.status.canonical_reason().unwrap_or_default();
    with_head(head, render(title, "", Refresh::Never, visitor, &ProblemPage { problem }))
}

fn with_head(head: axum::http::response::Parts, page: Page) -> Response {
    let mut response = page.into_response();
    *response.status_mut() = head.status;
    for (name, value) in &head.headers {
        response.headers_mut().entry(name).or_insert(value.clone());
    }
    response
}

fn render(title: &str, tab: &str, refresh: Refresh, visitor: Option<&Visitor>, body: &impl Template) -> Page {
    let page = body.render().and_then(|body| Layout { title, tab, refresh, visitor, body }.render());
    page.map(Html).map_err(Problem::internal)
}

/// The page of a form that was refused, under the refusal's status. Where that page cannot be shown either, the refusal.
fn shown_again(page: Page, refusal: Problem) -> Result<Response, Problem> {
    page.map(|page| (refusal.status, page).into_response()).map_err(|_| refusal)
}

async fn submitted<T: DeserializeOwned>(visitor: &Visitor, need: Need, body: Body) -> Result<T, Problem> {
    visitor.require(need)?;
    signed(visitor, need, &read_body(body, LONGEST_BODY).await?)
}

/// The one way to read a form: it checks the role, and that the form came from this login's own page.
fn signed<T: DeserializeOwned>(visitor: &Visitor, need: Need, body: &[u8]) -> Result<T, Problem> {
    #[derive(Deserialize)]
    struct Signed {
        #[serde(default)]
        key: String,
    }
    visitor.require(need)?;
    let Signed { key } = page_fields(body)?;
    if visitor.login.as_ref().is_some_and(|login| !login.made_form(&key)) {
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            "this form is not from this login, so nothing was done; send it again",
        ));
    }
    page_fields(body)
}

impl Layout<'_> {
    fn is_on(&self, path: &str) -> bool {
        self.tab == path
    }
}

#[derive(Deserialize)]
struct NoFields {}

/// The hidden field that every form has.
#[derive(Template)]
#[template(source = r#"<input type="hidden" name="key" value="{{ key }}">"#, ext = "html")]
struct FormKey {
    key: String,
}

impl askama::filters::HtmlSafe for FormKey {}

impl Visitor {
    fn form_key(&self) -> FormKey {
        FormKey { key: self.login.as_ref().map(Login::form_key).unwrap_or_default() }
    }
}

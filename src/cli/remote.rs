//! `--server`: the same commands, carried out by a daemon elsewhere through its API.

use std::time::Duration;

use anyhow::{Context as _, bail, ensure};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use url::{Host, Url};

use super::arguments::Common;
use crate::drift::model::answers::Verb;
use crate::drift::model::finding::Finding;
use crate::drift::model::hold::Hold;
use crate::drift::revert::approval::{Answer, Permissions};
use crate::drift::revert::gate::Gate;
use crate::engine::read_text;
use crate::ops::answer::{Preview, adopt};
use crate::ops::proposals::{Proposal, Stage};
use crate::ops::pull_requests::Opened;
use crate::ops::views::browse::{FindingsPage, FindingsQuery, LONGEST_PAGE};
use crate::ops::views::status::WatchStatus;
use crate::ops::views::unmanaged::{EstateCoverage, UnmanagedPage, UnmanagedQuery};
use crate::server::api::PREFIX;
use crate::server::api::acting::{AcceptOrder, AdoptOrder, Held, RevertOrder, Withdrawn};
use crate::server::api::reading::Holds;
use crate::server::commands::{HoldOrder, ReleaseOrder};
use crate::server::problem::Failure;
use crate::text::{network_cause, shorten};

const TOKEN_VARIABLE: &str = "DRIFTD_TOKEN";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(120);

pub struct Remote {
    client: Client,
    origin: String,
    stack: Option<String>,
    stop: CancellationToken,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot reach {origin}: {cause}")]
struct NoAnswer {
    origin: String,
    cause: String,
}

/// An answer from something else, such as a proxy that gave up waiting.
#[derive(Debug, thiserror::Error)]
#[error("{origin} answered {status}, but not as this driftd's API does; check --server and its version")]
struct ForeignAnswer {
    origin: String,
    status: StatusCode,
}

impl Remote {
    pub fn new(address: &str, options: &Common, stop: CancellationToken) -> anyhow::Result<Remote> {
        let is_origin = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && url.as_str().trim_end_matches('/') == url.origin().ascii_serialization()
        };
        let url = Url::parse(address.trim()).ok().filter(is_origin);
        let url = url.context(
            "write --server like https://driftd.example.com: a scheme and a host, with no path or password",
        )?;
        let is_local = match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            _ => url.domain() == Some("localhost"),
        };
        let token = match &options.token_file {
            Some(file) => Some(read_text(file)?),
            None => std::env::var(TOKEN_VARIABLE).ok(),
        };
        let mut headers = HeaderMap::new();
        if let Some(token) = token.filter(|token| !token.trim().is_empty()) {
            let mut bearer = HeaderValue::try_from(format!("Bearer {}", token.trim()))
                .context("the token is not one line of text")?;
            bearer.set_sensitive(true);
            headers.insert(AUTHORIZATION, bearer);
            if url.scheme() == "http" && !is_local {
                tracing::warn!("the token goes to {url} in the clear; use https");
            }
        }
        let client = Client::builder()
            .default_headers(headers)
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(REQUEST_TIMEOUT);
        let client = if is_local { client.no_proxy() } else { client }.build()?;
        Ok(Remote { client, origin: url.origin().ascii_serialization(), stack: options.stack.clone(), stop })
    }

    /// The worst first.
    pub async fn findings(&self, filters: FindingsQuery) -> anyhow::Result<Vec<Finding>> {
        let mut query = FindingsQuery { stack: self.stack.clone(), limit: Some(LONGEST_PAGE), ..filters };
        let mut findings = Vec::new();
        loop {
            let page: FindingsPage = self.send(self.request(Method::GET, "/findings").query(&query)).await?;
            findings.extend(page.findings);
            query.after = page.next;
            if query.after.is_none() {
                findings.sort_by_cached_key(Finding::rank);
                return Ok(findings);
            }
        }
    }

    /// One page.
    pub async fn unmanaged(&self, query: UnmanagedQuery) -> anyhow::Result<UnmanagedPage> {
        let query = UnmanagedQuery { stack: self.stack.clone(), limit: Some(LONGEST_PAGE), ..query };
        self.send(self.request(Method::GET, "/unmanaged").query(&query)).await
    }

    pub async fn coverage(&self) -> anyhow::Result<EstateCoverage> {
        self.send(self.request(Method::GET, "/coverage")).await
    }

    pub async fn status(&self) -> anyhow::Result<WatchStatus> {
        let mut watch: WatchStatus = self.send(self.request(Method::GET, "/status")).await?;
        if let Some(name) = &self.stack {
            watch.stacks.retain(|stack| stack.name == *name);
            ensure!(!watch.stacks.is_empty(), "{} watches no stack called {name}", self.origin);
        }
        Ok(watch)
    }

    pub async fn holds(&self) -> anyhow::Result<Vec<Hold>> {
        Ok(self.send::<Holds>(self.about_the_stack(Method::GET, "/holds")).await?.holds)
    }

    pub async fn hold(&self, order: &HoldOrder) -> anyhow::Result<Hold> {
        Ok(self.send::<Held>(self.request(Method::POST, "/holds").json(order)).await?.hold)
    }

    pub async fn release(&self, order: &ReleaseOrder) -> anyhow::Result<()> {
        self.send::<Value>(self.request(Method::DELETE, "/holds").query(order)).await.map(drop)
    }

    pub async fn gate(&self, plan: String) -> anyhow::Result<Gate> {
        self.send(
            self.about_the_stack(Method::POST, "/gate").header(CONTENT_TYPE, "application/json").body(plan),
        )
        .await
    }

    /// As [`crate::ops::answer::answer`].
    pub async fn answer<Confirming: Future<Output = bool>>(
        &self,
        ids: &[String],
        answer: Answer,
        reason: Option<String>,
        confirm: impl FnOnce(Preview) -> Confirming,
    ) -> anyhow::Result<Option<Vec<Finding>>> {
        let (id, also) = first_and_rest(ids)?;
        let request = match answer {
            Answer::Accept => self.proposing(id, Verb::Accept).json(&AcceptOrder { also, reason }),
            Answer::Revert(Permissions { recreate, replace, overwrite_secrets, remove }) => self
                .proposing(id, Verb::Revert)
                .json(&RevertOrder { also, reason, recreate, replace, overwrite_secrets, remove }),
        };
        Ok(self.in_two_steps(request, |ready| confirm(preview_of(ready))).await?.map(findings_of))
    }

    /// As [`crate::ops::answer::reject::reject`].
    pub async fn reject<Confirming: Future<Output = bool>>(
        &self,
        ids: &[String],
        reason: Option<String>,
        confirm: impl FnOnce(Preview) -> Confirming,
    ) -> anyhow::Result<Option<Vec<Finding>>> {
        let (id, also) = first_and_rest(ids)?;
        let request = self.about_finding(id, "reject").json(&AcceptOrder { also, reason });
        Ok(self.in_two_steps(request, |ready| confirm(preview_of(ready))).await?.map(findings_of))
    }

    pub async fn withdraw(&self, ids: &[String], reason: Option<String>) -> anyhow::Result<Vec<Finding>> {
        let (id, also) = first_and_rest(ids)?;
        let request = self.about_finding(id, "withdraw").json(&AcceptOrder { also, reason });
        Ok(self.send::<Withdrawn>(request).await?.findings)
    }

    /// As [`adopt::patch`].
    pub async fn patch(&self, request: &adopt::Request) -> anyhow::Result<String> {
        self.follow(self.adopting(request, false)?, Stage::Done)
            .await?
            .patch
            .context("the daemon sent no patch")
    }

    /// As [`crate::ops::pull_requests::open`].
    pub async fn pull_request<Confirming: Future<Output = bool>>(
        &self,
        request: &adopt::Request,
        confirm: impl FnOnce(String) -> Confirming,
    ) -> anyhow::Result<Option<Opened>> {
        let confirm = |ready: Proposal| confirm(ready.patch.unwrap_or_default());
        let done = self.in_two_steps(self.adopting(request, true)?, confirm).await?;
        done.map(|done| done.pull_request.context("the daemon named no pull request")).transpose()
    }

    fn adopting(&self, request: &adopt::Request, pull_request: bool) -> anyhow::Result<RequestBuilder> {
        let (id, also) = first_and_rest(&request.ids)?;
        let (only, stack, reason) = (request.only.clone(), request.stack.clone(), request.reason.clone());
        Ok(self.proposing(id, Verb::Adopt).json(&AdoptOrder { also, only, stack, reason, pull_request }))
    }

    /// Gives the proposal once it is done, or None if `confirm` declined it.
    async fn in_two_steps<Confirming: Future<Output = bool>>(
        &self,
        request: RequestBuilder,
        confirm: impl FnOnce(Proposal) -> Confirming,
    ) -> anyhow::Result<Option<Proposal>> {
        let ready = self.follow(request, Stage::Ready).await?;
        let id = ready.id.clone();
        if !confirm(ready).await {
            // If this is lost, the plan is dropped after a while all the same.
            _ = self.request(Method::DELETE, &format!("/proposals/{id}")).send().await;
            return Ok(None);
        }
        let applied =
            self.follow(self.request(Method::POST, &format!("/proposals/{id}/apply")), Stage::Done).await;
        match applied {
            Err(error)
                if error.is::<NoAnswer>() || error.is::<ForeignAnswer>() || self.stop.is_cancelled() =>
            {
                Err(error
                    .context("the daemon may be applying the plan all the same; its activity page will say"))
            }
            applied => applied.map(Some),
        }
    }

    fn proposing(&self, id: &str, verb: Verb) -> RequestBuilder {
        tracing::info!(target: "progress", "the daemon is planning");
        self.about_finding(id, &verb.to_string())
    }

    fn about_finding(&self, id: &str, step: &str) -> RequestBuilder {
        self.request(Method::POST, &format!("/findings/{}/{step}", utf8_percent_encode(id, NON_ALPHANUMERIC)))
    }

    /// The daemon holds each request for a while, so this does not spin.
    async fn follow(&self, first: RequestBuilder, wanted: Stage) -> anyhow::Result<Proposal> {
        let mut proposal: Proposal = self.send(first).await?;
        while proposal.status.is_working() {
            proposal = self.send(self.request(Method::GET, &format!("/proposals/{}", proposal.id))).await?;
        }
        if proposal.status != wanted {
            bail!(proposal.error.unwrap_or(format!("the plan was {}", proposal.status)));
        }
        Ok(proposal)
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{PREFIX}{path}", self.origin))
    }

    fn about_the_stack(&self, method: Method, path: &str) -> RequestBuilder {
        self.request(method, path).query(&[("stack", &self.stack)])
    }

    async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> anyhow::Result<T> {
        let exchange = async {
            let response = request.send().await?;
            Ok((response.status(), response.bytes().await?))
        };
        let answered: reqwest::Result<_> =
            self.stop.run_until_cancelled(exchange).await.context("stopped")?;
        let origin = &self.origin;
        let (status, body) = answered.map_err(|error| NoAnswer {
            origin: origin.clone(),
            cause: network_cause(&error.without_url()),
        })?;
        let foreign = || ForeignAnswer { origin: origin.clone(), status };
        if status.is_success() {
            return Ok(serde_json::from_slice(&body).map_err(|_| foreign())?);
        }
        let Failure { error } = serde_json::from_slice(&body).map_err(|_| foreign())?;
        match status {
            StatusCode::UNAUTHORIZED => {
                bail!("{origin} needs one of its tokens; set {TOKEN_VARIABLE}, or pass --token-file")
            }
            _ => bail!(shorten(&error.message, 4000)),
        }
    }
}

fn first_and_rest(ids: &[String]) -> anyhow::Result<(&str, Vec<String>)> {
    let (first, rest) = ids.split_first().context("name a finding")?;
    Ok((first, rest.to_vec()))
}

fn preview_of(proposal: Proposal) -> Preview {
    let (effects, warnings) = (proposal.effects.clone(), proposal.warnings.clone());
    Preview { findings: findings_of(proposal), effects, warnings }
}

/// A daemon of an earlier release sends only `finding`.
fn findings_of(proposal: Proposal) -> Vec<Finding> {
    if proposal.findings.is_empty() { Vec::from_iter(proposal.finding) } else { proposal.findings }
}

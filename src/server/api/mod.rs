//! The API: the table of its routes. `catalog` serves and documents them.

pub mod acting;
mod catalog;
pub(super) mod events;
pub mod reading;

use axum::http::Method;
use axum::routing::get;
use axum::{Json, Router};

use self::catalog::{Catalog, Endpoint};
use super::App;
use super::guard::Need::{self, Check, Operate, SendEvents};

pub const PREFIX: &str = "/api/v1";

pub(super) fn routes() -> Router<App> {
    let read = |id, path, summary| Endpoint { id, method: Method::GET, path, need: Need::View, summary };
    let post = |id, path, need, summary| Endpoint { method: Method::POST, need, ..read(id, path, summary) };
    let delete = |id, path, summary| Endpoint { method: Method::DELETE, ..post(id, path, Operate, summary) };
    let (router, document) = Catalog::new()
        .add(read("listFindings", "/findings", "Open findings, the worst first"), reading::findings)
        .add(
            read("getFinding", "/findings/{id}", "A finding, with its blast radius and history"),
            reading::finding,
        )
        .add(read("listStacks", "/stacks", "Stacks, with their open findings counted"), reading::stacks)
        .add(
            read("getStack", "/stacks/{name}", "A stack, with its subgraphs, locks and holds"),
            reading::stack,
        )
        .add(read("getReport", "/stacks/{name}/report", "A stack as a scan's report"), reading::report)
        .add(read("listReports", "/reports", "Stacks as a scan's report"), reading::reports)
        .add(read("getStatus", "/status", "What `driftd status` shows"), reading::status)
        .add(read("getTrend", "/trend", "Drift opened and closed on each of 14 days"), reading::trend)
        .add(read("listActivity", "/activity", "Who did what, the newest first"), reading::activity)
        .add(
            read("listUnmanaged", "/unmanaged", "Objects that no watched state manages, the new ones first"),
            reading::unmanaged,
        )
        .add(
            read("getCoverage", "/coverage", "The share of objects under code, by account and type"),
            reading::coverage,
        )
        .add(read("listHolds", "/holds", "The holds in force"), reading::holds)
        .add(
            post("queueScan", "/stacks/{name}/scan", Check, "Queue a scan; requests merge until it begins"),
            acting::scan,
        )
        .add(
            post("gatePlan", "/gate", Check, "Whether a deploy's plan would undo a hand-made fix"),
            acting::gate,
        )
        .add(post("sendEvents", "/events", SendEvents, "Scan what these audit events name"), events::take)
        .add(
            Endpoint {
                method: Method::OPTIONS,
                ..post("allowEvents", "/events", SendEvents, "The handshake of a CloudEvents webhook")
            },
            events::allow,
        )
        .add(post("placeHold", "/holds", Operate, "Leave a hand-made fix alone for a while"), acting::hold)
        .add(delete("releaseHold", "/holds", "End a hold"), acting::release)
        .add(
            post("planRevert", "/findings/{id}/revert", Operate, "Plan a revert, and apply nothing yet"),
            acting::revert,
        )
        .add(
            post(
                "planReject",
                "/findings/{id}/reject",
                Operate,
                "Propose to let a deploy undo it, and reject nothing yet",
            ),
            acting::reject,
        )
        .add(
            post("withdrawRejection", "/findings/{id}/withdraw", Operate, "Take a rejection back"),
            acting::withdraw,
        )
        .add(
            post("planAccept", "/findings/{id}/accept", Operate, "Plan an accept, and apply nothing yet"),
            acting::accept,
        )
        .add(
            post(
                "makeAdoptionPatch",
                "/findings/{id}/adopt",
                Operate,
                "Make the patch that adopts it, or propose a pull request; nothing is written yet",
            ),
            acting::adopt,
        )
        .add(
            Endpoint {
                need: Operate,
                ..read("getProposal", "/proposals/{id}", "How a planned answer stands")
            },
            acting::proposal,
        )
        .add(post("applyProposal", "/proposals/{id}/apply", Operate, "Apply that very plan"), acting::apply)
        .add(delete("discardProposal", "/proposals/{id}", "Drop a plan"), acting::discard)
        .finish();
    router.route(&format!("{PREFIX}/openapi.json"), get(move || std::future::ready(Json(document.clone()))))
}

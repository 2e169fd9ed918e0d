//! Planning the other stacks and workspaces that use an edited file, without the edit and with it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::bench::{Bench, plan, with_code};
use super::search::Objection;
use super::sharing::{User, other_workspaces};
use crate::config::stack::Stack;
use crate::drift::proof::{departures, moved_outputs};
use crate::engine::hcl::{self, FileEdit};
use crate::engine::plan::PlanMode;
use crate::engine::root::Reach;
use crate::graph::state::State;
use crate::ops::OpError;
use crate::ops::context::Context;
use crate::ops::error::Unscrubbed;
use crate::ops::snapshot::Snapshot;
use crate::ops::stack::OpenStack;
use crate::text::listed;

pub(super) struct Others<'u> {
    context: &'u Context,
    users: &'u [User],
    top: &'u Path,
    /// By position among the users, each from when an edit first reaches it. The error says why it has no plan.
    opened: BTreeMap<usize, Result<Other<'u>, String>>,
}

struct Other<'u> {
    stack: OpenStack<'u>,
    state: State,
    bench: Option<Bench>,
    /// The last edits that changed nothing here.
    harmless: Vec<FileEdit>,
}

impl<'u> Others<'u> {
    pub fn of(context: &'u Context, users: &'u [User], top: &'u Path) -> Others<'u> {
        Others { context, users, top, opened: BTreeMap::new() }
    }

    /// The names of those that use the files and plan as before, and what stands against the files in the rest.
    /// `own` knows their secrets from now on, which a shared file may hold.
    pub async fn try_out(
        &mut self,
        own: &mut OpenStack<'_>,
        snapshot: &Snapshot<'_>,
        files: &[FileEdit],
    ) -> Result<(Vec<String>, Vec<Objection>), Unscrubbed> {
        let (mut unchanged, mut objections) = (Vec::new(), Vec::new());
        for (position, user) in self.users.iter().enumerate() {
            let shared =
                files.iter().filter_map(|edit| Some((edit.file.clone(), user.share(edit, self.top)?)));
            let (paths, edits): (Vec<_>, Vec<_>) = shared.unzip();
            if edits.is_empty() {
                continue;
            }
            let other = match self.opened.remove(&position) {
                Some(other) => other,
                None => match &user.stack {
                    Ok(stack) => excused(Box::pin(Other::open(self.context, stack)).await)?,
                    Err(why) => Err(why.clone()),
                },
            };
            let mut is_planned = false;
            let outcome = match self.opened.entry(position).or_insert(other) {
                Ok(other) if other.has_the_state_of(snapshot) => continue,
                Ok(other) => {
                    let covered = user.covered_workspaces(self.users, own);
                    let outcome = Box::pin(other.try_out(&user.name, covered, edits)).await;
                    is_planned = other.bench.is_some();
                    own.knowledge.secrets.include(&other.stack.knowledge.secrets);
                    excused(outcome.map_err(|error| other.stack.scrub(error)))?
                }
                Err(why) => Err(why.clone()),
            };
            match outcome {
                Ok(found) if found.is_empty() => unchanged.extend(is_planned.then(|| user.name.clone())),
                Ok(found) => objections.extend(found),
                Err(why) => objections.push(Objection::Reaches(
                    format!("{}, for which no plan can tell ({why})", user.name),
                    paths,
                )),
            }
        }
        Ok((unchanged, objections))
    }
}

impl<'u> Other<'u> {
    async fn open(context: &'u Context, config: &'u Stack) -> Result<Other<'u>, OpError> {
        let mut stack = OpenStack::open(context, config).await?;
        let (state, _) = stack.read_state().await.map_err(|error| stack.scrub(error))?;
        Ok(Other { stack, state, bench: None, harmless: Vec::new() })
    }

    /// Whether it is only another name for the stack itself.
    fn has_the_state_of(&self, snapshot: &Snapshot<'_>) -> bool {
        let OpenStack { context, config, root, .. } = &self.stack;
        context.identity_of(config, root, &self.state) == snapshot.primary.identity
    }

    /// `covered` are the other workspaces of its root that are planned too, if not all are.
    async fn try_out(
        &mut self,
        name: &str,
        covered: Option<Vec<&str>>,
        edits: Vec<FileEdit>,
    ) -> Result<Vec<Objection>, Unscrubbed> {
        let Other { stack, state, bench, harmless } = self;
        if *harmless == edits {
            return Ok(Vec::new());
        }
        let files = || Vec::from_iter(edits.iter().map(|edit| edit.file.clone()));
        let unseen = match with_code(stack, &edits, hcl::side_effects) {
            Ok(attributes) => BTreeSet::from_iter(attributes.into_iter().map(|(address, _)| address)),
            Err(obstacle) => {
                let what = format!("{name} ({})", stack.safe_text(&obstacle));
                return Ok(vec![Objection::Reaches(what, files())]);
            }
        };
        let bench = match bench {
            Some(bench) => bench,
            None => {
                // Most units that can see a file take nothing from the edited line, and need no plan.
                let is_unit = stack.root.unit_folder().is_some();
                if is_unit && stack.root.try_edits(&mut stack.root.trial()?, &edits).await? == Reach::Nowhere
                {
                    *harmless = edits;
                    return Ok(Vec::new());
                }
                if let Some(covered) = covered {
                    let mut others = other_workspaces(stack).await?;
                    others.retain(|workspace| !covered.contains(&workspace.as_str()));
                    if !others.is_empty() {
                        let what = format!("{name} in workspaces that no stack watches ({})", listed(others));
                        return Ok(vec![Objection::Reaches(what, files())]);
                    }
                }
                bench.insert(Bench::of(stack, state, &[]).await?)
            }
        };
        if stack.root.try_edits(&mut bench.trial, &edits).await? == Reach::BeyondInputs {
            return Ok(vec![Objection::Reaches(name.to_owned(), Vec::new())]);
        }
        stack.progress("planning it with the edit");
        let after = plan(stack, state, &bench.trial, PlanMode::Normal, &[]).await?;
        let resources = departures(&bench.before, &after, &[], &stack.knowledge).into_iter();
        let outputs = moved_outputs(&bench.before, &after).into_iter();
        let mut objections: Vec<Objection> = resources
            .map(|departure| Objection::Departure(departure, Some(name.to_owned())))
            .chain(
                outputs
                    .map(|output| Objection::Reaches(format!("the output {output} of {name}"), Vec::new())),
            )
            .collect();
        if objections.is_empty() {
            let reaches = |address| Objection::Reaches(format!("{address} in {name}"), Vec::new());
            objections.extend(unseen.into_iter().map(reaches));
        }
        if objections.is_empty() {
            *harmless = edits;
        }
        Ok(objections)
    }
}

/// What is wrong with another stack counts against the edit. What may pass ends the run.
fn excused<T>(outcome: Result<T, OpError>) -> Result<Result<T, String>, OpError> {
    match outcome {
        Err(error @ (OpError::Busy(_) | OpError::Throttled(_) | OpError::Store(_))) => Err(error),
        outcome => Ok(outcome.map_err(|error| error.to_string())),
    }
}

//! Finding, for each finding, a candidate edit that the plans prove.
//!
//! All are tried in one plan. An objection that plainly belongs to one of them sends that one on to its next
//! candidate. Only where that cannot be told is the batch split.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::bench::{Bench, plan, with_code};
use super::others::Others;
use super::refusals::Refusals;
use super::sharing::User;
use super::values::wish_for;
use crate::drift::compare::Delta;
use crate::drift::model::evidence::TrackedFinding;
use crate::drift::plan::Plan;
use crate::drift::proof::{Aim, Departure, departures, moved_outputs};
use crate::engine::EngineError;
use crate::engine::hcl::{self, Candidate, FileEdit, Wish};
use crate::engine::plan::PlanMode;
use crate::engine::root::Reach;
use crate::graph::address::Address;
use crate::ops::OpError;
use crate::ops::error::Unscrubbed;
use crate::ops::snapshot::Snapshot;
use crate::ops::stack::OpenStack;
use crate::ops::stack::opening::HOMES;
use crate::text::{count, listed};

/// What the plans have proved.
#[derive(Default)]
pub(super) struct Edits<'g> {
    pub files: Vec<FileEdit>,
    pub findings: Vec<&'g TrackedFinding>,
    pub proof: Vec<String>,
}

/// What a trial holds against its edits. No text in it has a secret.
pub(super) enum Objection {
    /// The attempt at this position has not had its effect.
    Unmet(usize),
    /// The attempt at this position changes the code of this object, though its plan is the same.
    Unseen(usize, Address),
    /// In the stack of this name, or with none, in the stack itself.
    Departure(Departure, Option<String>),
    /// Something that would change, and the files through which it would.
    Reaches(String, Vec<PathBuf>),
    Fails(String),
}

struct Attempt<'g> {
    goal: &'g TrackedFinding,
    wish: Wish,
    /// Where the candidate in the current trial edits.
    places: Vec<(PathBuf, usize)>,
    /// The attributes of other objects that it changes in the code.
    others: Vec<(Address, String)>,
    /// Why each earlier candidate would not do, and whether that was for reaching something else.
    failures: Vec<(bool, String)>,
}

struct Search<'s, 'g, 'u> {
    snapshot: &'s Snapshot<'s>,
    top: &'s Path,
    bench: Bench,
    others: Others<'u>,
    attempts: Vec<Attempt<'g>>,
    /// One for each attempt.
    aims: Vec<Aim>,
    refusals: &'s mut Refusals,
}

/// `files` are proved already, and the edits build on them. Each goal ends in the result or in `refusals`.
pub(super) async fn proved_edits<'g>(
    stack: &mut OpenStack<'_>,
    snapshot: &Snapshot<'_>,
    (top, users): (&Path, &[User]),
    goals: Vec<&'g TrackedFinding>,
    files: Vec<FileEdit>,
    refusals: &mut Refusals,
) -> Result<Edits<'g>, Unscrubbed> {
    let mut edits = Edits { files, ..Edits::default() };
    if goals.is_empty() {
        return Ok(edits);
    }
    let bench = match Bench::of(stack, &snapshot.state, &edits.files).await {
        Err(failure @ EngineError::Failed(_)) => {
            return Err(match stack.scrub(failure) {
                OpError::Failed(cause) => OpError::Failed(format!(
                    "the code cannot be planned as it is, so no edit to it can be proved: {cause}"
                )),
                other => other,
            }
            .into());
        }
        outcome => outcome?,
    };
    stack.learn_providers(&snapshot.state, std::iter::empty()).await?;
    let (mut attempts, mut aims) = (Vec::new(), Vec::new());
    for goal in goals {
        match wish_for(goal, &snapshot.state, &bench.before, &stack.knowledge) {
            Ok((aim, wish)) => {
                aims.push(aim);
                attempts.push(Attempt {
                    goal,
                    wish,
                    places: Vec::new(),
                    others: Vec::new(),
                    failures: Vec::new(),
                });
            }
            Err(why) => refusals.add(&goal.finding.id, why),
        }
    }
    let others = Others::of(stack.context, users, top);
    let mut search = Search { snapshot, top, bench, others, attempts, aims, refusals };

    let (mut groups, mut proved) = (vec![Vec::from_iter(0..search.attempts.len())], Vec::new());
    while let Some(mut group) = groups.pop() {
        let mut files = edits.files.clone();
        group.retain(|position| search.add_candidate(stack, *position, &mut files));
        if group.is_empty() {
            continue;
        }
        let all = [proved.as_slice(), &group].concat();
        match Box::pin(search.try_out(stack, &files, &all)).await? {
            Ok(proof) => (proved, edits.files, edits.proof) = (all, files, proof),
            Err(objections) => groups.extend(search.next_groups(group, &objections)),
        }
    }
    proved.sort_unstable();
    edits.findings = proved.into_iter().map(|position| search.attempts[position].goal).collect();
    Ok(edits)
}

impl Search<'_, '_, '_> {
    /// False if there is none left, and the finding is then refused.
    fn add_candidate(&mut self, stack: &OpenStack<'_>, position: usize, files: &mut Vec<FileEdit>) -> bool {
        let (attempt, aim) = (&mut self.attempts[position], &self.aims[position]);
        let candidate = candidates(stack, aim, &attempt.wish, files).and_then(|all| {
            let is_kept = aim.is_met(&self.bench.before, &stack.knowledge);
            let mut all = all.into_iter().filter(|candidate| !(is_kept && candidate.places.is_empty()));
            all.nth(attempt.failures.len()).ok_or_else(|| {
                let telling = attempt.failures.iter().find(|(reaches, _)| *reaches).or(attempt.failures.first());
                telling.map(|(_, why)| why.clone()).unwrap_or_else(|| {
                    format!(
                        "the code of {} has nothing that could be changed to match; scan again, or use `driftd accept`",
                        aim.address
                    )
                })
            })
        });
        match candidate {
            Ok(candidate) => {
                (*files, attempt.places, attempt.others) =
                    (candidate.files, candidate.places, candidate.others);
            }
            Err(why) => {
                self.refusals.add(&attempt.goal.finding.id, why);
                return false;
            }
        }
        true
    }

    /// The proof in words, or what stands against the attempts at these positions.
    async fn try_out(
        &mut self,
        stack: &mut OpenStack<'_>,
        files: &[FileEdit],
        positions: &[usize],
    ) -> Result<Result<Vec<String>, Vec<Objection>>, Unscrubbed> {
        stack.progress(&format!("proving the edits for {} with a plan", count(positions.len(), "finding")));
        let (after, mut objections) = match self.plan_itself(stack, files, positions).await {
            Ok(outcome) => outcome,
            Err(failure @ EngineError::Failed(_)) => match stack.scrub(failure) {
                OpError::Failed(cause) => return Ok(Err(vec![Objection::Fails(cause)])),
                other => return Err(other.into()),
            },
            Err(other) => return Err(other.into()),
        };
        if objections.is_empty() {
            objections = positions.iter().flat_map(|position| self.unseen(*position)).collect();
        }
        let mut unchanged = Vec::new();
        if objections.is_empty() {
            (unchanged, objections) = self.others.try_out(stack, self.snapshot, files).await?;
        }
        Ok(if objections.is_empty() {
            Ok(self.proof(stack, &after, positions, &unchanged))
        } else {
            Err(objections)
        })
    }

    /// No plan shows an argument that is now left to the provider, or one that is known only after an apply.
    fn unseen(&self, position: usize) -> Vec<Objection> {
        let is_adopted = |(address, name): &(Address, String)| {
            let has_it = |deltas: &Vec<Delta>| deltas.iter().any(|delta| delta.path.attribute() == name);
            self.aims.iter().any(|aim| aim.address == *address && aim.deltas.as_ref().is_none_or(has_it))
        };
        let others = self.attempts[position].others.iter().filter(|other| !is_adopted(other));
        let addresses: BTreeSet<&Address> = others.map(|(address, _)| address).collect();
        addresses.into_iter().map(|address| Objection::Unseen(position, address.clone())).collect()
    }

    async fn plan_itself(
        &mut self,
        stack: &mut OpenStack<'_>,
        files: &[FileEdit],
        positions: &[usize],
    ) -> Result<(Plan, Vec<Objection>), EngineError> {
        let (state, Bench { trial, before }) = (&self.snapshot.state, &mut self.bench);
        if stack.root.try_edits(trial, files).await? == Reach::BeyondInputs {
            let what = "more of this Terragrunt unit than its inputs".to_owned();
            return Ok((Plan::default(), vec![Objection::Reaches(what, Vec::new())]));
        }
        let after = plan(stack, state, trial, PlanMode::Normal, &[]).await?;
        let (met, mut unmet): (Vec<usize>, Vec<usize>) =
            positions.iter().partition(|at| self.aims[**at].is_met(&after, &stack.knowledge));
        let departed = departures(before, &after, &self.aims, &stack.knowledge);

        let mut unplanned = met;
        unplanned.retain(|at| !self.aims[*at].unplanned(before, &stack.knowledge).is_empty());
        if unmet.is_empty() && departed.is_empty() && !unplanned.is_empty() {
            let targets: Vec<String> =
                unplanned.iter().map(|at| self.aims[*at].address.to_string()).collect();
            let evaluated = plan(stack, state, trial, PlanMode::Evaluate, &targets).await?;
            unplanned.retain(|at| !self.aims[*at].is_set_in(&evaluated, before, &stack.knowledge));
            unmet = unplanned;
        }
        let departed = departed.into_iter().map(|departure| Objection::Departure(departure, None));
        Ok((after, unmet.into_iter().map(Objection::Unmet).chain(departed).collect()))
    }

    /// What to try in place of a group that has met with objections. The last is tried first.
    fn next_groups(&mut self, group: Vec<usize>, objections: &[Objection]) -> Vec<Vec<usize>> {
        let (mut blamed, mut suspects) = (BTreeMap::<usize, Vec<&Objection>>::new(), Vec::new());
        for objection in objections {
            let (own, is_certain) = self.suspects(&group, objection);
            match (group.as_slice(), is_certain) {
                ([only], _) => blamed.entry(*only).or_default().push(objection),
                (_, true) => own.iter().for_each(|at| blamed.entry(*at).or_default().push(objection)),
                (_, false) => suspects.extend(own),
            }
        }
        for (position, objections) in &blamed {
            let failure = self.explain(*position, objections);
            self.attempts[*position].failures.push(failure);
        }
        if !blamed.is_empty() {
            return vec![group];
        }
        let (suspected, rest): (Vec<usize>, Vec<usize>) = group.iter().partition(|at| suspects.contains(at));
        let (mut first, rest) = if suspected.is_empty() { (rest, suspected) } else { (suspected, rest) };
        let second = first.split_off(first.len() / 2);
        vec![second, [first, rest].concat()]
    }

    /// Those of the group that may have caused it, and whether each of them has.
    fn suspects(&self, group: &[usize], objection: &Objection) -> (Vec<usize>, bool) {
        let those =
            |test: &dyn Fn(usize) -> bool| Vec::from_iter(group.iter().copied().filter(|at| test(*at)));
        match objection {
            Objection::Unmet(position) | Objection::Unseen(position, _) => {
                (those(&|at| at == *position), true)
            }
            Objection::Reaches(_, files) => {
                (those(&|at| self.attempts[at].places.iter().any(|(file, _)| files.contains(file))), true)
            }
            Objection::Departure(departure, _) => {
                let alike = those(&|at| self.aims[at].is_repeated_by(departure));
                let is_certain = alike.len() == 1;
                (alike, is_certain)
            }
            Objection::Fails(cause) => {
                let is_removed = |at: usize| self.aims[at].deltas.is_none();
                let is_missed = |at: usize| {
                    let Address { resource_type, name, .. } = &self.aims[at].address;
                    is_removed(at) && cause.contains(&format!("{resource_type:?} {name:?}"))
                };
                let is_named = |at: usize| cause.contains(&format!("{})", self.aims[at].address));
                // Most often, something still refers to a block that was removed.
                let guesses = [those(&is_missed), those(&is_named), those(&is_removed)];
                (guesses.into_iter().find(|own| !own.is_empty()).unwrap_or_default(), false)
            }
        }
    }

    fn explain(&self, position: usize, objections: &[&Objection]) -> (bool, String) {
        let address = &self.aims[position].address;
        let edit = match self.places(position) {
            places if places.is_empty() => "the edit".to_owned(),
            places => format!("the edit at {places}"),
        };
        let (mut reached, mut is_unmet) = (Vec::new(), false);
        for objection in objections {
            match objection {
                Objection::Unmet(own) if *own == position => is_unmet = true,
                Objection::Unmet(other) => reached.push(self.aims[*other].address.to_string()),
                Objection::Departure(departure, None) if departure.address == *address => {
                    reached.push(format!("other arguments of {address}"));
                }
                Objection::Departure(departure, stack) => reached.push(match stack {
                    Some(stack) => format!("{} in {stack}", departure.address),
                    None => departure.address.to_string(),
                }),
                Objection::Unseen(_, other) => reached.push(other.to_string()),
                Objection::Reaches(what, _) => reached.push(what.clone()),
                Objection::Fails(cause) => return (false, format!("with {edit}, the plan fails: {cause}")),
            }
        }
        let reached = listed(reached);
        match is_unmet {
            true => (false, format!("{edit} does not make the code agree with {address}; change it by hand")),
            false => (true, format!("{edit} would also change {reached}; change the code by hand")),
        }
    }

    fn places(&self, position: usize) -> String {
        let mut places = self.attempts[position].places.clone();
        places.dedup();
        let relative = |file: &Path| file.strip_prefix(self.top).unwrap_or(file).display().to_string();
        listed(places.iter().map(|(file, line)| format!("{}:{line}", relative(file))))
    }

    fn proof(
        &self,
        stack: &OpenStack<'_>,
        after: &Plan,
        positions: &[usize],
        others: &[String],
    ) -> Vec<String> {
        let before = &self.bench.before;
        let verb = |plan: &Plan, aim: &Aim| {
            plan.changes.get(&aim.address).map_or("keep", |change| change.movement.action.verb()).to_owned()
        };
        let (engine, name) = (&stack.root.binary, &stack.config.name);
        let mut proof = vec![format!("{engine} planned all of {name}, without the edit and with it.")];
        proof.extend(positions.iter().map(|position| {
            let aim = &self.aims[*position];
            let (address, old, new) = (&aim.address, verb(before, aim), verb(after, aim));
            match (&aim.deltas, old.as_str(), new.as_str()) {
                (None, ..) => format!("A deploy no longer creates {address} again."),
                (_, "keep", _) => format!("The code now says what is real for {address}."),
                (_, _, "keep") => {
                    format!("A deploy would have had to {old} {address}, and now leaves it alone.")
                }
                _ => format!(
                    "A deploy now keeps the adopted values of {address}, and still makes its other changes."
                ),
            }
        }));
        proof.push("Every other resource plans as it did before.".to_owned());
        let outputs = moved_outputs(before, after);
        if !outputs.is_empty() {
            proof.push(format!("The next deploy gives these outputs new values: {}.", listed(outputs)));
        }
        proof.extend(
            others
                .iter()
                .map(|other| format!("The edit changes nothing for {other}, which uses the same code.")),
        );
        proof
    }
}

fn candidates(
    stack: &OpenStack<'_>,
    aim: &Aim,
    wish: &Wish,
    edited: &[FileEdit],
) -> Result<Vec<Candidate>, String> {
    let mut all = with_code(stack, edited, |code| hcl::candidates(code, &aim.address, wish))
        .map_err(|obstacle| stack.safe_text(&obstacle))?;
    let homes = stack.context.data_dir.join(HOMES);
    let (homes, found) = (homes.canonicalize().unwrap_or(homes), all.len());
    all.retain(|candidate| !candidate.files.iter().any(|edit| edit.file.starts_with(&homes)));
    match all.is_empty() && found > 0 {
        true => {
            Err("the value is written in a file that Terragrunt copies for this unit; change it by hand"
                .into())
        }
        false => Ok(all),
    }
}

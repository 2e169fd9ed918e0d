//! Edits the literals in a resource's own block, which needs no evaluation.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::program::Program;
use super::{Edit, NotAdoptable, Obstacle, batch, layout, rewrite};
use crate::engine::hcl::module::Module;
use crate::engine::hcl::syntax::{Document, Node};
use crate::graph::address::{Address, ModulePath};

#[derive(Default)]
pub struct InPlace {
    /// Of the files that changed.
    pub texts: Vec<(PathBuf, String)>,
    /// The edits of each attribute that is not written out in the block.
    pub left: Vec<Edit>,
    pub obstacle: Option<NotAdoptable>,
}

pub fn edited(program: &Program, path: &ModulePath, address: &Address, edits: &[Edit]) -> InPlace {
    let files = program.setting.modules.get(path).into_iter().flatten();
    let sources: Vec<_> = files.filter_map(|file| Some((file, program.source(file)?))).collect();
    let declares = |document: &Document| {
        document.body().blocks("resource", 2).iter().any(|it| is_of(&it.labels, address))
    };
    let sources: Vec<_> = sources.into_iter().filter(|(_, source)| declares(&source.document)).collect();
    if sources.iter().any(|(_, source)| source.lock.is_some()) {
        return InPlace { left: edits.to_vec(), ..InPlace::default() };
    }

    let mut module =
        Module { documents: sources.iter().map(|(_, source)| source.document.clone()).collect() };
    let mut outcome = InPlace::default();
    for attribute in edits.iter().map(|edit| edit.path().attribute()).collect::<BTreeSet<_>>() {
        let edits: Vec<_> =
            edits.iter().filter(|edit| edit.path().attribute() == attribute).cloned().collect();
        let mut attempt = module.clone();
        let prepared = batch::prepare(&edits, &bodies_of(&module, address));
        let emptied = edits.iter().filter(|edit| matches!(edit, Edit::KeepEmpty { .. })).cloned();
        match prepared.into_iter().chain(emptied).try_for_each(|edit| apply(&mut attempt, address, edit)) {
            Ok(()) => module = attempt,
            Err(obstacle) => {
                outcome.left.extend(edits);
                outcome.obstacle.get_or_insert(obstacle);
            }
        }
    }
    let changed =
        sources.into_iter().zip(module.documents).filter(|((_, old), new)| old.document.text != new.text);
    outcome.texts = changed.map(|((file, _), new)| (file.clone(), new.text)).collect();
    outcome
}

fn is_of(labels: &[String], address: &Address) -> bool {
    labels == [address.resource_type.as_str(), address.name.as_str()]
}

/// The resource's body, then those that override it.
fn bodies_of<'a>(module: &'a Module, address: &Address) -> Vec<Node<'a>> {
    module
        .blocks("resource", 2)
        .filter(|block| is_of(&block.labels, address))
        .map(|block| block.body)
        .collect()
}

/// Carries out one edit in small moves, scanning the file again after each.
fn apply(module: &mut Module, address: &Address, edit: Edit) -> Result<(), NotAdoptable> {
    let mut pending = vec![edit];
    while let Some(edit) = pending.pop() {
        let (body, step) = rewrite::next_move(&bodies_of(module, address), &edit)?;
        pending.extend(step.then.into_iter().rev());
        if step.splices.is_empty() {
            continue;
        }
        let not_read_back = Obstacle::NotReadBack.at(body);
        let text = layout::spliced(&body.document.text, step.splices);
        let edited = Document::new(body.document.path.clone(), text.into_bytes());
        let is_intact = edited.is_intact;
        if let Some(document) = module.documents.iter_mut().find(|document| document.path == edited.path) {
            *document = edited;
        }
        let bodies = bodies_of(module, address);
        let is_settled =
            || rewrite::next_move(&bodies, &edit).is_ok_and(|(_, again)| again.splices.is_empty());
        if !is_intact || (matches!(edit, Edit::Set { value: Some(_), .. }) && !is_settled()) {
            return Err(not_read_back);
        }
    }
    Ok(())
}

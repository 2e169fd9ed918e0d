//! Surveying a stack's state, with what its code and its settings say of its providers.

use crate::config::stack::{Input, Stack};
use crate::drift::estate::cloud::Providers;
use crate::drift::estate::survey::Survey;
use crate::drift::view::Knowledge;
use crate::engine::EngineError;
use crate::engine::root::Root;
use crate::engine::terragrunt::is_unit;
use crate::graph::state::State;
use crate::ops::blocking::compute;

pub(in crate::ops) fn survey(
    stack: &Stack,
    root: &Root,
    state: &State,
    knowledge: &Knowledge<'_>,
) -> Result<Survey, EngineError> {
    let describe = |(name, input): (&String, &Input)| match input {
        Input::Plain(value) => format!("{name}={value}"),
        Input::Secret(source) => format!("{name} from {source:?}"),
    };
    // A folder's scan has whichever credentials its caller had, and Terragrunt can assume a role of its own.
    let shares_environment = stack.schedule.is_some() && !is_unit(root.path());
    let own = stack.env.iter().filter(|(name, _)| !name.starts_with("TF_")).map(describe);
    let providers = Providers {
        blocks: root.provider_blocks()?,
        stack: stack.name.clone(),
        environment: shares_environment.then(|| format!("{:?}", Vec::from_iter(own))),
    };
    compute(|| Ok(Survey::of(state, &providers, &root.code_selectors()?, knowledge)))
}

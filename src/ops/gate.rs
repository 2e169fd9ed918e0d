//! The deploy gate, with what the database remembers if there is one.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::OpError;
use super::context::Context;
use super::stack::schemas::SCHEMAS;
use crate::drift::judge::Memory;
use crate::drift::plan::Plan;
use crate::drift::revert::gate::{Gate, gate};
use crate::drift::revert::offers::Situation;
use crate::drift::rules::Rules;
use crate::drift::secrets::DigestKey;
use crate::drift::view::Knowledge;
use crate::engine::read_text;

pub fn read_plan(file: &Path) -> Result<Plan, OpError> {
    parse_plan(&read_plan_text(file)?)
        .map_err(|cause| OpError::BadInput(format!("{}: {cause}", file.display())))
}

pub fn read_plan_text(file: &Path) -> Result<String, OpError> {
    let mut start = [0; 4];
    // A pipe can be read only once.
    let has_start =
        file.is_file() && File::open(file).and_then(|mut plan| plan.read_exact(&mut start)).is_ok();
    if has_start && start == *b"PK\x03\x04" {
        return Err(OpError::BadInput(format!(
            "{0} is a binary plan; convert it with `tofu show -json {0} > plan.json`, or the same with terraform",
            file.display()
        )));
    }
    read_text(file).map_err(OpError::of_files)
}

pub fn parse_plan(text: &str) -> Result<Plan, String> {
    let plan = Plan::parse(text).map_err(|error| error.to_string())?;
    if plan.errored {
        Err("the engine could not finish this plan, so it cannot be judged".into())
    } else {
        Ok(plan)
    }
}

/// From the plan alone, which shows no drift that the state has absorbed.
pub fn without_database(plan: &Plan, rules: &Rules, stack: Option<&str>) -> Gate {
    let key = DigestKey::new(&uuid::Uuid::new_v4().to_string());
    let mut knowledge = Knowledge::new(rules, &key).in_stack(stack);
    knowledge.learn_plan(plan);
    gate(plan, &Memory::default(), &Situation::plain(rules), &knowledge)
}

pub async fn against_stack(context: &Context, plan: &Plan, stack: &str) -> Result<Gate, OpError> {
    let stack = &context.store.primary_name(stack).await?;
    let mut knowledge = context.knowledge_of(stack).await?;
    knowledge.schemas = context.store.cached(stack, SCHEMAS).await?.unwrap_or_default().1;
    knowledge.learn_plan(plan);
    let (memory, holds) = (context.store.memory(stack).await?, context.store.holds(Some(stack)).await?);
    Ok(gate(plan, &memory, &context.situation(stack, &holds), &knowledge))
}

//! `driftd graph`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::ensure;
use console::style;
use serde::Serialize;
use serde_json::json;

use super::setup::Setup;
use crate::config::stack::Stack;
use crate::graph::address::Address;
use crate::ops::context::Context;
use crate::ops::snapshot::snapshot_of;
use crate::text::count;

/// List or draw a stack's subgraphs, or give a resource's blast radius
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  driftd graph infra/prod
  driftd graph infra/prod --affected aws_vpc.main
  driftd graph infra/prod --draw dot | dot -Tsvg > prod.svg")]
pub struct Graph {
    /// A root module [default: the configured stacks, or else this folder]
    dir: Option<PathBuf>,
    /// List all that depends on this resource, however indirectly
    #[arg(long, value_name = "ADDRESS")]
    affected: Option<Address>,
    /// Draw the subgraphs and what each depends on
    #[arg(long, value_enum, ignore_case = true, conflicts_with = "affected")]
    draw: Option<Notation>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Notation {
    Dot,
    Mermaid,
}

#[derive(Serialize)]
struct StackGraph {
    name: String,
    subgraphs: Vec<Subgraph>,
}

#[derive(Serialize)]
struct Subgraph {
    name: String,
    members: Vec<Address>,
    depends_on: BTreeSet<String>,
}

#[derive(Serialize)]
struct Dependent<'a> {
    stack: &'a str,
    address: Address,
    subgraph: String,
}

impl Graph {
    pub async fn run(self, setup: &Setup) -> anyhow::Result<u8> {
        let context = setup.context().await?;
        let stacks = context.stacks_meant(self.dir.as_deref(), setup.options.stack.as_deref()).await?;
        if let Some(address) = &self.affected {
            let affected = dependents(&context, &stacks, address).await?;
            let text = || blast_radius(address, &affected, stacks.len() > 1);
            setup.print(&json!({ "address": address, "affected": affected }), text)?;
            return Ok(0);
        }
        let mut graphs = Vec::new();
        for stack in &stacks {
            graphs.push(graph_of(&context, stack).await?);
        }
        match self.draw {
            Some(notation) => setup.print_text(&draw(&graphs, notation))?,
            None => setup.print(&json!({ "stacks": graphs }), || graphs.iter().map(list).collect())?,
        }
        Ok(0)
    }
}

async fn dependents<'a>(
    context: &Context,
    stacks: &'a [Stack],
    address: &Address,
) -> anyhow::Result<Vec<Dependent<'a>>> {
    let (mut dependents, mut is_known) = (Vec::new(), false);
    for stack in stacks {
        let snapshot = snapshot_of(context, stack).await?;
        is_known |= snapshot.state.dependencies.contains_key(&address.resource());
        for (address, subgraph) in context.store.affected(&stack.name, address).await? {
            dependents.push(Dependent { stack: &stack.name, address, subgraph });
        }
    }
    ensure!(is_known, "the state has no resource {address}");
    Ok(dependents)
}

async fn graph_of(context: &Context, stack: &Stack) -> anyhow::Result<StackGraph> {
    let snapshot = snapshot_of(context, stack).await?;
    let mut needs = snapshot.partition.dependencies(&snapshot.graph);
    let subgraph = |(name, members): (String, _)| Subgraph {
        depends_on: needs.remove(&name).unwrap_or_default(),
        name,
        members,
    };
    let subgraphs = snapshot.partition.members.into_iter().map(subgraph).collect();
    Ok(StackGraph { name: stack.name.clone(), subgraphs })
}

fn blast_radius(address: &Address, affected: &[Dependent<'_>], names_stacks: bool) -> String {
    let line = |found: &Dependent<'_>| match names_stacks {
        true => format!("  {} in {}\n", found.address, found.stack),
        false => format!("  {}\n", found.address),
    };
    let lines: String = affected.iter().map(line).collect();
    format!("A change to {address} can affect {}.\n{lines}", count(affected.len(), "resource"))
}

fn list(graph: &StackGraph) -> String {
    let entry = |subgraph: &Subgraph| {
        let mut facts = count(subgraph.members.len(), "resource");
        if !subgraph.depends_on.is_empty() {
            facts +=
                &format!(" · depends on {}", Vec::from_iter(subgraph.depends_on.iter().cloned()).join(", "));
        }
        let members = subgraph.members.iter().map(|member| format!("      {member}\n"));
        format!("  {}  {}\n{}", style(&subgraph.name).bold(), style(facts).dim(), members.collect::<String>())
    };
    format!("{}\n{}", style(&graph.name).bold(), graph.subgraphs.iter().map(entry).collect::<String>())
}

/// Nodes get made-up IDs, so that names appear only as escaped labels.
fn draw(graphs: &[StackGraph], notation: Notation) -> String {
    let (opening, stack_closing, closing, arrow) = match notation {
        Notation::Dot => ("digraph driftd {\n  rankdir=RL\n  node [shape=box]\n", "  }\n", "}\n", "->"),
        Notation::Mermaid => ("flowchart RL\n", "  end\n", "", "-->"),
    };
    let mut text = opening.to_owned();
    for (number, graph) in graphs.iter().enumerate() {
        let ids: BTreeMap<&String, String> = graph
            .subgraphs
            .iter()
            .enumerate()
            .map(|(at, part)| (&part.name, format!("s{number}_{at}")))
            .collect();
        let title = notation.escape(&graph.name);
        text += &match notation {
            Notation::Dot => format!("  subgraph cluster_{number} {{\n    label=\"{title}\"\n"),
            Notation::Mermaid => format!("  subgraph s{number}[\"{title}\"]\n"),
        };
        for subgraph in &graph.subgraphs {
            let id = &ids[&subgraph.name];
            let caption = format!("{} ({})", notation.escape(&subgraph.name), subgraph.members.len());
            text += &match notation {
                Notation::Dot => format!("    {id} [label=\"{caption}\"]\n"),
                Notation::Mermaid => format!("    {id}[\"{caption}\"]\n"),
            };
            text.extend(subgraph.depends_on.iter().map(|other| format!("    {id} {arrow} {}\n", ids[other])));
        }
        text += stack_closing;
    }
    text + closing
}

impl Notation {
    fn escape(self, text: &str) -> String {
        let spelled = |letter: char| match (self, letter) {
            (Notation::Dot, '\\' | '"') => format!("\\{letter}"),
            (Notation::Mermaid, '"' | '#' | '<' | '>' | '&' | '`') => format!("#{};", u32::from(letter)),
            _ => letter.to_string(),
        };
        text.chars().map(spelled).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_label() {
        assert_eq!(Notation::Dot.escape(r#"a["\"]"#), r#"a[\"\\\"]"#);
        assert_eq!(Notation::Mermaid.escape(r#"a["<"]"#), "a[#34;#60;#34;]");
    }
}

//! `driftd graph`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::ensure;
use console::style;
use serde::Serialize;
use serde_json::json;

use super::setup::Setup;
use super::summary::count;
use crate::graph::address::Address;
use crate::ops::session::Session;

/// List or draw a stack's subgraphs, or give a resource's blast radius
#[derive(clap::Args)]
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

impl Graph {
    pub async fn run(self, setup: &Setup) -> anyhow::Result<u8> {
        let context = setup.context().await?;
        let (mut graphs, mut affected, mut is_known) = (Vec::new(), Vec::new(), false);
        for stack in context.stacks_meant(self.dir.as_deref(), setup.options.stack.as_deref()).await? {
            let session = Session::with_snapshot(&context, &stack).await?;
            if let Some(address) = &self.affected {
                is_known |= session.state.dependencies.contains_key(&address.resource());
                affected.extend(
                    context
                        .store
                        .affected(&stack.name, address)
                        .await?
                        .into_iter()
                        .map(|found| (stack.name.clone(), found)),
                );
            }
            let mut needs = session.partition.dependencies(&session.graph);
            let subgraph = |(name, members): (String, _)| Subgraph {
                depends_on: needs.remove(&name).unwrap_or_default(),
                name,
                members,
            };
            graphs.push(StackGraph {
                name: stack.name.clone(),
                subgraphs: session.partition.members.into_iter().map(subgraph).collect(),
            });
        }
        match (&self.affected, self.draw) {
            (Some(address), _) => {
                ensure!(is_known, "the state has no resource {address}");
                let entries = affected.iter().map(|(stack, (address, subgraph))| json!({ "stack": stack, "address": address, "subgraph": subgraph }));
                setup.print(
                    &json!({ "address": address, "affected": entries.collect::<Vec<_>>() }),
                    || {
                        let lines = affected.iter().map(|(_, (address, _))| format!("  {address}\n"));
                        format!(
                            "A change to {address} can affect {}.\n{}",
                            count(affected.len(), "resource"),
                            lines.collect::<String>()
                        )
                    },
                )?;
            }
            (None, Some(notation)) => setup.print_text(&draw(&graphs, notation))?,
            (None, None) => {
                setup.print(&json!({ "stacks": graphs }), || graphs.iter().map(list).collect())?
            }
        }
        Ok(0)
    }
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
    let label = |text: &str| match notation {
        Notation::Dot => text.replace('\\', "\\\\").replace('"', "\\\""),
        Notation::Mermaid => {
            text.chars()
                .map(|letter| {
                    if "\"#<>&`".contains(letter) {
                        format!("#{};", u32::from(letter))
                    } else {
                        letter.into()
                    }
                })
                .collect()
        }
    };
    let (opening, closing, arrow) = match notation {
        Notation::Dot => ("digraph driftd {\n  rankdir=RL\n  node [shape=box]\n", "}\n", "->"),
        Notation::Mermaid => ("flowchart RL\n", "", "-->"),
    };
    let mut text = opening.to_owned();
    for (number, graph) in graphs.iter().enumerate() {
        let ids: BTreeMap<&String, String> = graph
            .subgraphs
            .iter()
            .enumerate()
            .map(|(at, part)| (&part.name, format!("s{number}_{at}")))
            .collect();
        text += &match notation {
            Notation::Dot => {
                format!("  subgraph cluster_{number} {{\n    label=\"{}\"\n", label(&graph.name))
            }
            Notation::Mermaid => format!("  subgraph s{number}[\"{}\"]\n", label(&graph.name)),
        };
        for subgraph in &graph.subgraphs {
            let (id, caption) =
                (&ids[&subgraph.name], format!("{} ({})", label(&subgraph.name), subgraph.members.len()));
            text += &match notation {
                Notation::Dot => format!("    {id} [label=\"{caption}\"]\n"),
                Notation::Mermaid => format!("    {id}[\"{caption}\"]\n"),
            };
            text.extend(subgraph.depends_on.iter().map(|other| format!("    {id} {arrow} {}\n", ids[other])));
        }
        text += if closing.is_empty() { "  end\n" } else { "  }\n" };
    }
    text + closing
}

//! Subgraphs laid out in columns, each to the right of all that it depends on.
//!
//! However many there are, a column has few boxes: the loudest, and one that stands for the rest.

use std::cmp::{Ordering, Reverse};
use std::collections::{BTreeMap, BTreeSet};

use askama::Template;
use askama::filters::HtmlSafe;
use petgraph::graphmap::DiGraphMap;
use petgraph::visit::DfsPostOrder;

use super::parts::Tone;
use super::words::{grouped, line};

const MOST_ROWS: usize = 8;
const MOST_COLUMNS: usize = 12;
/// More than this would be unreadable if shrunk to fit, and scroll instead.
const COLUMNS_THAT_FIT: usize = 6;
const MOST_LOOSE: usize = 24;
const LONGEST_LABEL: usize = 28;
const BOX: (usize, usize) = (236, 48);
const PITCH: (usize, usize) = (288, 60);
/// Room for a box's outline.
const MARGIN: usize = 4;

pub struct Part<'a> {
    pub name: &'a str,
    pub link: &'a str,
    pub tone: Tone,
    pub caption: String,
    pub depends_on: &'a BTreeSet<String>,
}

#[derive(Template)]
#[template(path = "diagram.html")]
pub struct Diagram {
    width: usize,
    height: usize,
    fits: bool,
    nodes: Vec<Node>,
    /// SVG paths.
    edges: Vec<String>,
    /// Those that no edge touches.
    loose: Vec<Node>,
    /// The names that each box for the rest stands for, by the number in its link.
    pub folded: BTreeMap<usize, BTreeSet<String>>,
}

struct Node {
    x: usize,
    y: usize,
    tone: Tone,
    label: String,
    title: String,
    caption: String,
    link: String,
    is_focus: bool,
}

impl HtmlSafe for Diagram {}

impl Diagram {
    /// With a `focus`, only that subgraph and its neighbours. `link_to_rest` takes a key of `folded`.
    pub fn of(parts: &[Part<'_>], focus: Option<&str>, link_to_rest: impl Fn(usize) -> String) -> Diagram {
        let numbers: BTreeMap<&str, usize> =
            parts.iter().enumerate().map(|(at, part)| (part.name, at)).collect();
        let focus = focus.and_then(|name| numbers.get(name).copied());
        let mut graph = DiGraphMap::<usize, ()>::new();
        for (from, part) in parts.iter().enumerate() {
            for &to in part.depends_on.iter().filter_map(|name| numbers.get(name.as_str())) {
                if focus.is_none_or(|focus| focus == from || focus == to) {
                    graph.add_edge(from, to, ());
                }
            }
        }
        let mut degrees = vec![0; parts.len()];
        graph.all_edges().for_each(|(from, to, ())| [from, to].into_iter().for_each(|end| degrees[end] += 1));
        let boxes = |mut members: Vec<usize>, most: usize| {
            members.sort_by_key(|&at| (Some(at) != focus, parts[at].tone, Reverse(degrees[at]), at));
            let rest = if members.len() > most { members.split_off(most - 1) } else { Vec::new() };
            let singles = members.into_iter().map(|at| vec![at]);
            singles.chain((!rest.is_empty()).then_some(rest)).collect::<Vec<_>>()
        };
        let mut folded = BTreeMap::new();
        let mut node = |members: &[usize], key: usize| match members {
            [_] => Node::of(parts, members, focus),
            _ => {
                folded.insert(key, members.iter().map(|&at| parts[at].name.to_owned()).collect());
                Node { link: link_to_rest(key), ..Node::of(parts, members, focus) }
            }
        };

        let columns: Vec<_> = columns(&graph).into_iter().map(|members| boxes(members, MOST_ROWS)).collect();
        let rows = columns.iter().map(Vec::len).max().unwrap_or_default();
        let (mut nodes, mut places) = (Vec::new(), BTreeMap::<usize, (usize, usize)>::new());
        let width = (columns.len() * PITCH.0 + BOX.0 + 2 * MARGIN).saturating_sub(PITCH.0);
        for (column, mut boxes) in columns.into_iter().enumerate() {
            // Level with what it depends on, so that few edges cross.
            boxes.sort_by_cached_key(|members| {
                let heights: Vec<usize> =
                    graph.neighbors(members[0]).filter_map(|to| Some(places.get(&to)?.1)).collect();
                (members.len() > 1, heights.iter().sum::<usize>() / heights.len().max(1))
            });
            let top = MARGIN + (rows - boxes.len()) * PITCH.1 / 2;
            for (row, members) in boxes.iter().enumerate() {
                let (x, y) = (MARGIN + column * PITCH.0, top + row * PITCH.1);
                places.extend(members.iter().map(|&at| (at, (x, y))));
                nodes.push(Node { x, y, ..node(members, column + 1) });
            }
        }
        let ends =
            graph.all_edges().filter_map(|(from, to, ())| Some((*places.get(&from)?, *places.get(&to)?)));
        let loose = (0..parts.len()).filter(|&at| degrees[at] == 0 && focus.is_none_or(|focus| focus == at));
        let loose = boxes(loose.collect(), MOST_LOOSE).iter().map(|members| node(members, 0)).collect();
        Diagram {
            width,
            fits: width <= COLUMNS_THAT_FIT * PITCH.0,
            height: (rows * PITCH.1 + BOX.1 + 2 * MARGIN).saturating_sub(PITCH.1),
            nodes,
            edges: BTreeSet::from_iter(ends.filter(|(from, to)| from.0 != to.0))
                .into_iter()
                .map(curve)
                .collect(),
            loose,
            folded,
        }
    }

    /// From left to right, each under a heading that says what the edges would.
    fn columns(&self) -> Vec<(&'static str, &[Node])> {
        let focus = self.nodes.iter().find(|node| node.is_focus).map(|node| node.x);
        let heading = |x: usize| match focus.map(|focus| x.cmp(&focus)) {
            Some(Ordering::Less) => "It depends on",
            Some(Ordering::Equal) => "This subgraph",
            Some(Ordering::Greater) => "These depend on it",
            None if x == MARGIN => "Others depend on these",
            None => "These depend on some above",
        };
        self.nodes
            .chunk_by(|one, other| one.x == other.x)
            .map(|column| (heading(column[0].x), column))
            .collect()
    }
}

impl Node {
    /// `members` has the loudest first.
    fn of(parts: &[Part<'_>], members: &[usize], focus: Option<usize>) -> Node {
        let first = &parts[members[0]];
        let rest = format!("{} more", grouped(members.len() as u64));
        let (title, caption) = match members.iter().filter(|&&at| parts[at].tone != Tone::Clean).count() {
            _ if members.len() == 1 => (line(&first.name), first.caption.clone()),
            0 => (rest, "all clean".to_owned()),
            some => (rest, format!("{some} not clean")),
        };
        let letters: Vec<char> = title.chars().collect();
        let label = match letters.len() {
            ..=LONGEST_LABEL => title.clone(),
            length => {
                letters[..14].iter().chain(&['…']).chain(&letters[length + 15 - LONGEST_LABEL..]).collect()
            }
        };
        let is_focus = focus == Some(members[0]);
        Node { x: 0, y: 0, tone: first.tone, label, title, caption, link: first.link.to_owned(), is_focus }
    }
}

/// Subgraphs can depend on each other in a circle. The edge that closes one is left out of the count.
fn columns(graph: &DiGraphMap<usize, ()>) -> Vec<Vec<usize>> {
    let (mut depths, mut walk) = (BTreeMap::<usize, usize>::new(), DfsPostOrder::empty(graph));
    for start in graph.nodes() {
        walk.move_to(start);
        while let Some(node) = walk.next(graph) {
            let depth =
                graph.neighbors(node).filter_map(|to| depths.get(&to)).max().map_or(0, |depth| depth + 1);
            depths.insert(node, depth.min(MOST_COLUMNS - 1));
        }
    }
    let mut columns = vec![Vec::new(); depths.values().max().map_or(0, |depth| depth + 1)];
    depths.into_iter().for_each(|(node, depth)| columns[depth].push(node));
    columns
}

/// From a dependent to what it depends on.
fn curve((from, to): ((usize, usize), (usize, usize))) -> String {
    let (start, end) = if from.0 > to.0 { (from.0, to.0 + BOX.0) } else { (from.0 + BOX.0, to.0) };
    let (middle, y1, y2) = ((start + end) / 2, from.1 + BOX.1 / 2, to.1 + BOX.1 / 2);
    format!("M{start} {y1}C{middle} {y1} {middle} {y2} {end} {y2}")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each is a name, a tone, and what it depends on.
    fn draw(all: &[(String, Tone, BTreeSet<String>)], focus: Option<&str>) -> Diagram {
        let parts = all.iter().map(|(name, tone, depends_on)| Part {
            name,
            link: "",
            tone: *tone,
            caption: String::new(),
            depends_on,
        });
        Diagram::of(&parts.collect::<Vec<_>>(), focus, |key| key.to_string())
    }

    fn clean(name: &str, depends_on: &[&str]) -> (String, Tone, BTreeSet<String>) {
        (name.to_owned(), Tone::Clean, depends_on.iter().map(|name| name.to_string()).collect())
    }

    #[test]
    fn thousands_of_subgraphs_fold_and_the_drifted_one_stays_in_sight() {
        let mut all: Vec<_> = (0..5000).map(|number| clean(&format!("app{number}"), &["vpc"])).collect();
        all[4321].1 = Tone::High;
        all.push(clean("vpc", &[]));
        let diagram = draw(&all, None);
        let titles: Vec<&str> = diagram.nodes.iter().map(|node| node.title.as_str()).collect();
        assert_eq!((titles.len(), diagram.edges.len()), (MOST_ROWS + 1, MOST_ROWS));
        assert_eq!([titles[0], titles[1], titles[MOST_ROWS]], ["vpc", "app4321", "4,993 more"]);
        let rest = &diagram.folded[&diagram.nodes[MOST_ROWS].link.parse().unwrap()];
        assert!(rest.len() == 4993 && titles.iter().all(|title| !rest.contains(*title)));
    }

    #[test]
    fn a_circle_loses_no_subgraph_and_a_focus_shows_only_neighbours() {
        let all =
            [clean("a", &["b"]), clean("b", &["a"]), clean("c", &["a"]), clean("d", &["c"]), clean("e", &[])];
        let whole = draw(&all, None);
        assert_eq!((whole.nodes.len(), whole.edges.len(), whole.loose.len()), (4, 4, 1));
        let near = draw(&all, Some("c"));
        assert_eq!(near.nodes.iter().map(|node| node.title.as_str()).collect::<Vec<_>>(), ["a", "c", "d"]);
        assert!(near.loose.is_empty());
    }
}

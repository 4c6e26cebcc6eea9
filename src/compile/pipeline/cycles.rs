//! Finds the steps that wait for each other, in one pass over all of them.

use std::collections::{HashMap, HashSet, VecDeque};

use petgraph::{algo::kosaraju_scc, graphmap::DiGraphMap};

/// This many names are enough to find the entry to correct.
const MOST_SHOWN: usize = 20;

#[derive(Debug, PartialEq)]
pub struct Cycle {
    /// The same for all steps that wait for each other.
    pub first_member: String,
    /// A way from a step back to itself, or its beginning.
    pub shown: Vec<String>,
}

/// Each edge leads from a step to one that it waits for. Returns a cycle for every step that is part of one.
pub fn find<'a>(edges: impl Iterator<Item = (&'a str, &'a str)>) -> HashMap<String, Cycle> {
    let graph = DiGraphMap::<&str, ()>::from_edges(edges);
    let mut found = HashMap::new();
    for members in kosaraju_scc(&graph) {
        let cycle = shortest_cycle(&graph, &members);
        let Some(&first_member) = cycle.first() else { continue };
        let places: HashMap<&str, usize> = cycle.iter().copied().zip(0..).collect();
        for member in members {
            // A member that is not on this cycle is on another one that is tied to it, and is shown this one.
            let shown = shown(&cycle, places.get(member).copied().unwrap_or(0));
            found.insert(member.to_owned(), Cycle { first_member: first_member.to_owned(), shown });
        }
    }
    found
}

/// The shortest way from the first of these names back to it, or nothing.
fn shortest_cycle<'a>(graph: &DiGraphMap<&'a str, ()>, members: &[&'a str]) -> Vec<&'a str> {
    let Some(&start) = members.iter().min() else { return Vec::new() };
    let members: HashSet<&str> = members.iter().copied().collect();
    let mut came_from = HashMap::new();
    let mut open = VecDeque::from([start]);
    while let Some(name) = open.pop_front() {
        for next in graph.neighbors(name) {
            if next == start {
                let mut cycle = Vec::from_iter(std::iter::successors(Some(name), |name| came_from.get(name).copied()));
                cycle.reverse();
                return cycle;
            }
            if members.contains(next) && !came_from.contains_key(next) {
                came_from.insert(next, name);
                open.push_back(next);
            }
        }
    }
    Vec::new()
}

fn shown(cycle: &[&str], start: usize) -> Vec<String> {
    let length = MOST_SHOWN.min(cycle.len() + 1);
    let mut names = Vec::from_iter((start..start + length).map(|place| cycle[place % cycle.len()].to_owned()));
    if cycle.len() >= MOST_SHOWN {
        names.push("...".into());
    }
    names
}

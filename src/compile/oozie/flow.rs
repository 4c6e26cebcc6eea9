//! Oozie's transitions as dependencies. Actions and kill nodes become steps. Decisions, forks and joins become their
//! conditions, or steps that only pass where one `dependsOn` cannot say it all.
//!
//! A sub-workflow X has three steps around its own: `X--start`, then `X` if it reaches its end, or else `X--failed`.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::{
    algo::toposort,
    graphmap::DiGraphMap,
    visit::{Dfs, Walker},
};
use tez_api::{Dependency, Ended, Needs};

use super::{
    findings::Findings,
    names::{DATA_STEP, label, shortened},
    xml::{Element, Fault},
};

const MOST_NODES: usize = 500;
const LONGEST_NAME: usize = 120;
const MOST_VISITS: usize = 20_000;

pub struct Flow<'a> {
    /// Begins the name of each step.
    prefix: String,
    /// The ways to the end node.
    pub end: Option<Gate<'a>>,
    /// Each after those that it depends on.
    pub steps: Vec<Step<'a>>,
    nodes: BTreeMap<&'a str, &'a Element>,
    ways: Vec<Way<'a>>,
    graph: DiGraphMap<&'a str, ()>,
    gates: BTreeMap<&'a str, Gate<'a>>,
}

pub struct Step<'a> {
    pub name: String,
    pub node: &'a str,
    pub element: &'a Element,
    pub work: Work,
    pub gate: Gate<'a>,
    /// The kill nodes that would end it in Oozie.
    pub cancel_on: Vec<String>,
    in_fork: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    Action,
    Kill,
    Pass,
    /// A decision that looks at files or at the clock. It is made once, or two of its ways could both be taken.
    Decide,
}

#[derive(Clone, Default)]
pub struct Gate<'a> {
    any: bool,
    after: Vec<(String, Ended)>,
    pub choices: Vec<Choice<'a>>,
}

#[derive(Clone)]
pub struct Choice<'a> {
    /// With the default last.
    pub cases: Vec<&'a Element>,
    pub chosen: Vec<usize>,
    /// The step that has made the decision, if there is one.
    pub made_by: Option<String>,
}

/// All transitions from one node to another.
struct Way<'a> {
    from: &'a str,
    to: &'a str,
    /// Their places among the exits of `from`.
    exits: Vec<usize>,
    /// The innermost fork that it is taken in, with the number of the path.
    paths: BTreeSet<Option<(&'a str, usize)>>,
}

impl Gate<'_> {
    pub fn needs(&self) -> Option<Needs> {
        self.any.then_some(Needs::Any)
    }

    pub fn dependencies(&self) -> Vec<Dependency> {
        let outcome = |ended: Ended| (ended != Ended::Succeeded).then_some(ended);
        self.after
            .iter()
            .map(|(name, ended)| Dependency { name: name.clone(), outcome: outcome(*ended), any_revision: None })
            .collect()
    }
}

impl<'a> Step<'a> {
    /// Stands for the end node, for the conditions on the way there.
    pub fn at_end(root: &'a Element) -> Self {
        let node = root.all("end").next().and_then(|end| end.attribute("name").ok()).unwrap_or_default();
        Self {
            name: String::new(),
            node,
            element: root,
            work: Work::Pass,
            gate: Gate::default(),
            cancel_on: Vec::new(),
            in_fork: false,
        }
    }

    /// In a fork, `Any` keeps a step from waiting for a parallel one that its message may name.
    pub fn needs(&self) -> Option<Needs> {
        let is_on_error = matches!(self.gate.after[..], [(_, Ended::Failed)])
            || (self.work == Work::Kill && self.gate.after.len() == 1);
        (self.gate.any || (self.in_fork && is_on_error)).then_some(Needs::Any)
    }
}

impl<'a> Flow<'a> {
    /// With a first step, every other waits for that. Only a sub-workflow needs the ways to its end.
    pub fn of(
        root: &'a Element,
        prefix: &str,
        first: Option<&str>,
        needs_end: bool,
        findings: &Findings,
    ) -> Result<Self, Fault> {
        let nodes = BTreeMap::from([("", root.required("start")?)]);
        let mut flow = Self {
            prefix: prefix.to_owned(),
            end: None,
            steps: Vec::new(),
            nodes,
            ways: Vec::new(),
            graph: DiGraphMap::new(),
            gates: BTreeMap::new(),
        };
        for node in root
            .children
            .iter()
            .filter(|it| !["parameters", "global", "credentials", "start", "info"].contains(&it.name.as_str()))
        {
            if flow.nodes.insert(node.attribute("name")?, node).is_some() {
                return Err(node.fault("another node has this name"));
            }
        }
        if flow.nodes.len() > MOST_NODES {
            return Err(root.fault(format!("it has more than {MOST_NODES} nodes")));
        }
        flow.find_ways()?;
        for (name, node) in flow.nodes.iter().filter(|(name, _)| !flow.graph.contains_node(name)) {
            if !["kill", "end"].contains(&node.name.as_str()) {
                findings.note(format!(
                    "{}:{}: `{name}` is left out, since no transition leads to it.",
                    node.file, node.line
                ));
            }
        }
        let order = toposort(&flow.graph, None)
            .map_err(|cycle| flow.nodes[cycle.node_id()].fault("this node leads back to itself"))?;
        flow.trace_forks()?;
        for node in order {
            match flow.nodes[node].name.as_str() {
                "start" => {
                    let after = first.map(|step| (step.to_owned(), Ended::Succeeded)).into_iter().collect();
                    flow.gates.insert(node, Gate { after, ..Default::default() });
                }
                "end" if !needs_end => {}
                _ => flow.add(node)?,
            }
        }
        let kills = Vec::from_iter(
            flow.steps.iter().filter(|it| it.in_fork && it.work == Work::Kill).map(|it| it.name.clone()),
        );
        for step in flow.steps.iter_mut().filter(|step| step.in_fork) {
            step.cancel_on = kills.iter().filter(|kill| **kill != step.name).cloned().collect();
        }
        Ok(flow)
    }

    pub fn step_of(&self, action: &str) -> Option<&str> {
        self.steps.iter().find(|step| step.work == Work::Action && step.node == action).map(|step| step.name.as_str())
    }

    /// The element that says what an action does.
    pub fn body_of(&self, action: &str) -> Option<&'a Element> {
        let node = self.nodes.get(action).filter(|node| node.name == "action")?;
        node.children.iter().find(|child| !["ok", "error", "info"].contains(&child.name.as_str()))
    }

    /// The step that fails if this action does.
    pub fn failure_of(&self, step: &str, action: &str) -> String {
        let is_workflow = self.body_of(action).is_some_and(|body| body.name == "sub-workflow");
        if is_workflow { format!("{step}--failed") } else { step.to_owned() }
    }

    /// The actions from whose error transition this step can be reached, the latest first.
    pub fn may_have_failed(&self, step: &Step) -> Vec<&'a str> {
        let back = petgraph::visit::Reversed(&self.graph);
        let before = BTreeSet::from_iter(Dfs::new(back, step.node).iter(back));
        let leads_here = |action: &&Step| {
            self.ways.iter().any(|way| way.from == action.node && way.exits.contains(&1) && before.contains(way.to))
        };
        self.steps
            .iter()
            .rev()
            .filter(|it| it.work == Work::Action)
            .filter(leads_here)
            .map(|action| action.node)
            .collect()
    }

    fn find_ways(&mut self) -> Result<(), Fault> {
        let mut open = vec![self.graph.add_node("")];
        while let Some(from) = open.pop() {
            for (i, exit) in exits(self.nodes[from])?.into_iter().enumerate() {
                let to = exit.attribute(if exit.name == "path" { "start" } else { "to" })?;
                if !self.nodes.contains_key(to) {
                    return Err(exit.fault(format!("there is no node `{to}`")));
                }
                open.extend((!self.graph.contains_node(to)).then_some(to));
                self.graph.add_edge(from, to, ());
                match self.ways.iter_mut().rev().take_while(|way| way.from == from).find(|way| way.to == to) {
                    Some(way) => way.exits.push(i),
                    None => self.ways.push(Way { from, to, exits: vec![i], paths: BTreeSet::new() }),
                }
            }
        }
        Ok(())
    }

    fn trace_forks(&mut self) -> Result<(), Fault> {
        let (mut open, mut seen) = (vec![("", Vec::<(&str, usize)>::new())], BTreeSet::new());
        while let Some((from, mut forks)) = open.pop() {
            let node = self.nodes[from];
            match node.name.as_str() {
                _ if !seen.insert((from, forks.clone())) => continue,
                _ if seen.len() > MOST_VISITS => return Err(node.fault("too many forks lead here")),
                "join" => _ = forks.pop().ok_or_else(|| node.fault("this join can be reached without a fork"))?,
                "end" if !forks.is_empty() => return Err(node.fault("the end can be reached from inside a fork")),
                _ => {}
            }
            for way in self.ways.iter_mut().filter(|way| way.from == from) {
                let forks =
                    Vec::from_iter(forks.iter().copied().chain((node.name == "fork").then_some((from, way.exits[0]))));
                way.paths.insert(forks.last().copied());
                open.push((way.to, forks));
            }
        }
        Ok(())
    }

    fn add(&mut self, node: &'a str) -> Result<(), Fault> {
        let element = self.nodes[node];
        let incoming = Vec::from_iter((0..self.ways.len()).filter(|i| self.ways[*i].to == node));
        let gate = match element.name.as_str() {
            "join" => self.joined(node, &incoming)?,
            _ => self.any_of(node, &incoming)?,
        };
        match element.name.as_str() {
            "action" => _ = self.push(node, "", Work::Action, gate),
            "kill" => _ = self.push(node, "", Work::Kill, gate),
            "end" => self.end = Some(gate),
            "decision"
                if exits(element)?.iter().any(|case| case.text.contains("fs:") || case.text.contains("timestamp")) =>
            {
                let after = vec![(self.push(node, "", Work::Decide, gate), Ended::Succeeded)];
                self.gates.insert(node, Gate { after, ..Default::default() });
            }
            _ => _ = self.gates.insert(node, gate),
        }
        Ok(())
    }

    fn joined(&mut self, node: &'a str, incoming: &[usize]) -> Result<Gate<'a>, Fault> {
        let mut by_path = BTreeMap::<_, Vec<usize>>::new();
        for i in incoming.iter() {
            for path in self.ways[*i].paths.iter().flatten() {
                by_path.entry(*path).or_default().push(*i);
            }
        }
        let is_whole = by_path.keys().all(|(fork, _)| self.nodes[fork].children.len() == by_path.len());
        if !is_whole
            || BTreeSet::from_iter(by_path.keys().map(|(fork, _)| fork)).len() != 1
            || by_path.values().flatten().count() != incoming.len()
        {
            return Err(self.nodes[node].fault("a join must take every path of one fork, each by nodes of its own"));
        }
        let mut after = Vec::new();
        for ways in by_path.values() {
            let gate = self.any_of(node, ways)?;
            after.extend(if gate.any || !gate.choices.is_empty() { self.passed(node, gate) } else { gate.after });
        }
        Ok(Gate { after, ..Default::default() })
    }

    fn any_of(&mut self, node: &'a str, ways: &[usize]) -> Result<Gate<'a>, Fault> {
        let mut gates = ways.iter().map(|i| self.gate_of(&self.ways[*i])).collect::<Result<Vec<_>, _>>()?;
        if gates.len() < 2 {
            return Ok(gates.pop().unwrap_or_default());
        }
        let is_plain = |gate: &Gate| gate.choices.is_empty() && (gate.any || gate.after.len() == 1);
        let after =
            gates.into_iter().flat_map(|gate| if is_plain(&gate) { gate.after } else { self.passed(node, gate) });
        Ok(Gate { any: true, after: BTreeSet::from_iter(after).into_iter().collect(), choices: Vec::new() })
    }

    fn gate_of(&self, way: &Way<'a>) -> Result<Gate<'a>, Fault> {
        let (from, mut gate) = (self.nodes[way.from], self.gates.get(way.from).cloned().unwrap_or_default());
        if from.name == "decision" {
            let made_by =
                self.steps.iter().find(|it| it.work == Work::Decide && it.node == way.from).map(|it| it.name.clone());
            gate.choices.push(Choice { cases: exits(from)?, chosen: way.exits.clone(), made_by });
        }
        if let Some(step) = self.step_of(way.from) {
            let (ok, error) = ((step.to_owned(), Ended::Succeeded), (self.failure_of(step, way.from), Ended::Failed));
            gate.after = match way.exits[..] {
                [0] => vec![ok],
                [1] => vec![error],
                _ if ok.0 == error.0 => vec![(ok.0, Ended::Finished)],
                _ => vec![ok, error],
            };
            gate.any = gate.after.len() > 1;
        }
        Ok(gate)
    }

    fn passed(&mut self, node: &'a str, gate: Gate<'a>) -> Vec<(String, Ended)> {
        vec![(self.push(node, "to-", Work::Pass, gate), Ended::Succeeded)]
    }

    fn push(&mut self, node: &'a str, role: &str, work: Work, gate: Gate<'a>) -> String {
        let stem = shortened(&format!("{}{role}{}", self.prefix, label(node)), LONGEST_NAME);
        let mut names = std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}-{number}")));
        let is_reserved = |name: &str| name.ends_with("--start") || name.ends_with("--failed") || name == DATA_STEP;
        let name = names
            .find(|name| !is_reserved(name) && self.steps.iter().all(|step| step.name != *name))
            .unwrap_or_default();
        let in_fork = self.ways.iter().any(|way| way.to == node && way.paths.iter().any(Option::is_some));
        self.steps.push(Step {
            name: name.clone(),
            node,
            element: self.nodes[node],
            work,
            gate,
            cancel_on: Vec::new(),
            in_fork,
        });
        name
    }
}

/// The elements that name a node's next ones. An action's are `ok` and then `error`.
pub fn exits(node: &Element) -> Result<Vec<&Element>, Fault> {
    let exits = match node.name.as_str() {
        "start" | "join" => return Ok(vec![node.allow(&["name", "to"], &[])?]),
        "action" => vec![node.required("ok")?, node.required("error")?],
        "fork" => node.allow(&["name"], &["path"])?.children.iter().collect(),
        "decision" => {
            let switch = node.allow(&["name"], &["switch"])?.required("switch")?.allow(&[], &["case", "default"])?;
            switch.all("case").chain([switch.required("default")?]).collect()
        }
        _ => Vec::new(),
    };
    exits.into_iter().map(|exit| exit.allow(&["to", "start"], &[])).collect()
}

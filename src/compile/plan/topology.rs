//! The shape of a graph: names, links, order and parallelism. Covers what Tez's `DAG.verify` checks.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::{
    algo::{kosaraju_scc, toposort},
    graph::{DiGraph, NodeIndex},
};
use tez_api::{Edge, EdgeType, Faults, Graph, Movement, Vertex, nearest};

const LINK_LIMIT: usize = 10_000;
const LONGEST_NAME: usize = 200;

/// One edge between two vertices. An edge from a group gives one for each member.
pub struct Link {
    pub from: usize,
    pub to: usize,
    pub edge: usize,
}

/// Vertices, edges and groups are known by their places in the manifest.
pub struct Topology {
    pub links: Vec<Link>,
    /// Each vertex's incoming links.
    pub incoming: Vec<Vec<usize>>,
    /// Each group's vertices.
    pub members: Vec<Vec<usize>>,
    /// The vertices, sources first.
    pub order: Vec<usize>,
    /// Each vertex's number of tasks, if it is known before the DAG runs.
    pub parallelism: Vec<Option<u32>>,
}

/// What a name stands for: one vertex, or a group's members.
type Names<'a> = BTreeMap<&'a str, Vec<usize>>;

impl Topology {
    /// `None` for a graph that is empty or too large to look at further.
    pub fn of(graph: &Graph, faults: &mut Faults) -> Option<Self> {
        if graph.vertices.is_empty() {
            return faults.take("spec.graph.vertices", Err("a graph needs at least one vertex".into()));
        }
        let mut vertices = Names::new();
        for (i, vertex) in graph.vertices.iter().enumerate() {
            declare(&mut vertices, &vertex.name, vec![i], format!("spec.graph.vertices[{i}].name"), faults);
        }
        let mut writers = vertices.clone();
        let members = groups(graph, &vertices, &mut writers, faults);
        let faults_before = faults.0.len();
        let links = links(graph, &vertices, &writers, faults)?;
        let mut incoming = vec![Vec::new(); graph.vertices.len()];
        for (i, link) in links.iter().enumerate() {
            incoming[link.to].push(i);
        }
        let order = order(graph, &links, faults);
        let parallelism = graph.vertices.iter().map(|vertex| vertex.parallelism).collect();
        let mut topology = Self { links, incoming, members, order, parallelism };
        if faults.0.len() == faults_before {
            topology.settle_parallelism(graph, faults);
        }
        topology.check_endpoint_names(graph, &writers, faults);
        Some(topology)
    }

    fn settle_parallelism(&mut self, graph: &Graph, faults: &mut Faults) {
        for &i in &self.order {
            let vertex = &graph.vertices[i];
            let field = format!("spec.graph.vertices[{i}].parallelism");
            let links = || self.incoming[i].iter().map(|link| &self.links[*link]);
            let paired: Vec<usize> = links().filter(|l| is_one_to_one(&graph.edges[l.edge])).map(|l| l.from).collect();
            let own = vertex.parallelism.or_else(|| paired.iter().find_map(|from| self.parallelism[*from]));
            self.parallelism[i] = own;
            if let Some(from) = paired.iter().find(|from| own.is_some() && self.parallelism[**from] != own) {
                let from = &graph.vertices[*from].name;
                faults.add(&field, format!("must be the same as that of `{from}`, across their one-to-one edge"));
            }
            let by_product = links().any(|link| graph.edges[link.edge].kind == EdgeType::Cartesian);
            if own.is_none() && paired.is_empty() && !by_product && !decides_for_itself(vertex) {
                faults.add(&field, "is required, since no source, one-to-one edge or manager class decides it");
            }
            if own.is_some()
                && (by_product || vertex.sources.iter().any(|s| s.format.is_some() && s.initializer.is_none()))
            {
                faults.add(&field, "cannot be fixed here: the source's splits or the cartesian product decide it");
            }
            let split_sources = vertex.sources.iter().filter(|source| source.format.is_some()).count();
            let is_stock = vertex.manager.as_ref().map_or(by_product, |manager| manager.class.is_none());
            if (split_sources > 0 && is_stock) || (split_sources > 1 && vertex.manager.is_none()) {
                let why = "Tez hands out the splits of one source, and only under its default manager; \
                           for anything else, give a manager `class`";
                faults.add(format!("spec.graph.vertices[{i}].sources"), why);
            }
            if !vertex.location_hints.is_empty() && own != u32::try_from(vertex.location_hints.len()).ok() {
                faults.add(
                    format!("spec.graph.vertices[{i}].locationHints"),
                    "needs one entry for each task, and so a `parallelism`",
                );
            }
        }
    }

    /// A processor finds its sources, sinks and neighbours all by name.
    fn check_endpoint_names(&self, graph: &Graph, writers: &Names, faults: &mut Faults) {
        let mut check = |field: String, name: &str, taken: &mut BTreeSet<String>| {
            if name.is_empty() || writers.contains_key(name) || !taken.insert(name.to_owned()) {
                faults.add(field, format!("`{name}` must differ from every vertex and group, and from its siblings"));
            }
        };
        let mut sinks = vec![BTreeSet::new(); graph.vertices.len()];
        for (i, vertex) in graph.vertices.iter().enumerate() {
            let mut sources = BTreeSet::new();
            for (n, source) in vertex.sources.iter().enumerate() {
                check(format!("spec.graph.vertices[{i}].sources[{n}].name"), &source.name, &mut sources);
            }
            for (n, sink) in vertex.sinks.iter().enumerate() {
                check(format!("spec.graph.vertices[{i}].sinks[{n}].name"), &sink.name, &mut sinks[i]);
            }
        }
        for (g, group) in graph.groups.iter().enumerate() {
            for (n, sink) in group.sinks.iter().enumerate() {
                for member in &self.members[g] {
                    check(format!("spec.graph.groups[{g}].sinks[{n}].name"), &sink.name, &mut sinks[*member]);
                }
            }
        }
        faults.0.dedup();
    }
}

fn is_one_to_one(edge: &Edge) -> bool {
    edge.kind == EdgeType::OneToOne || edge.movement == Some(Movement::OneToOne)
}

fn decides_for_itself(vertex: &Vertex) -> bool {
    vertex.sources.iter().any(|source| source.format.is_some() || source.initializer.is_some())
        || vertex.manager.as_ref().is_some_and(|manager| manager.class.is_some())
}

fn declare<'a>(names: &mut Names<'a>, name: &'a str, meaning: Vec<usize>, field: String, faults: &mut Faults) {
    if name.trim().is_empty() || name.len() > LONGEST_NAME || name.contains(char::is_control) {
        faults.add(field, format!("must be 1 to {LONGEST_NAME} bytes of printable text"));
    } else if names.contains_key(name) {
        faults.add(field, format!("`{name}` is already the name of a vertex or group"));
    } else {
        names.insert(name, meaning);
    }
}

fn look_up<'a>(names: &'a Names, name: &str, field: String, faults: &mut Faults) -> &'a [usize] {
    names.get(name).map(Vec::as_slice).unwrap_or_else(|| {
        faults.add(field, format!("there is no vertex `{name}`{}", nearest(name, names.keys().copied())));
        &[]
    })
}

fn groups<'a>(graph: &'a Graph, vertices: &Names, writers: &mut Names<'a>, faults: &mut Faults) -> Vec<Vec<usize>> {
    let mut all = Vec::new();
    for (g, group) in graph.groups.iter().enumerate() {
        let field = format!("spec.graph.groups[{g}]");
        let distinct = group.members.iter().collect::<BTreeSet<_>>().len();
        if distinct < 2 || distinct != group.members.len() {
            faults.add(format!("{field}.members"), "needs two or more vertices, each named once");
        }
        let mut members = BTreeSet::new();
        for (n, name) in group.members.iter().enumerate() {
            members.extend(look_up(vertices, name, format!("{field}.members[{n}]"), faults));
        }
        let members: Vec<usize> = members.into_iter().collect();
        declare(writers, &group.name, members.clone(), format!("{field}.name"), faults);
        all.push(members);
    }
    all
}

fn links(graph: &Graph, vertices: &Names, writers: &Names, faults: &mut Faults) -> Option<Vec<Link>> {
    let mut links = Vec::new();
    let mut linked = BTreeSet::new();
    for (edge, Edge { from, to, .. }) in graph.edges.iter().enumerate() {
        let field = format!("spec.graph.edges[{edge}]");
        let sources = look_up(writers, from, format!("{field}.from"), faults);
        let Some(&to) = look_up(vertices, to, format!("{field}.to"), faults).first() else { continue };
        for &from in sources {
            if !linked.insert((from, to)) {
                let (from, to) = (&graph.vertices[from].name, &graph.vertices[to].name);
                faults.add(&field, format!("there is already an edge from `{from}` to `{to}`"));
            }
            links.push(Link { from, to, edge });
        }
        if links.len() > LINK_LIMIT {
            return faults.take("spec.graph.edges", Err(format!("links more than {LINK_LIMIT} pairs of vertices")));
        }
    }
    Some(links)
}

fn order(graph: &Graph, links: &[Link], faults: &mut Faults) -> Vec<usize> {
    // The sort lists independent nodes last to first, so they are added that way round.
    let last = graph.vertices.len() - 1;
    let node = |vertex: usize| NodeIndex::new(last - vertex);
    let mut directed = DiGraph::<usize, ()>::new();
    for vertex in (0..=last).rev() {
        directed.add_node(vertex);
    }
    directed.extend_with_edges(links.iter().map(|link| (node(link.from), node(link.to))));
    if let Ok(sorted) = toposort(&directed, None) {
        return sorted.into_iter().map(|node| directed[node]).collect();
    }
    for component in kosaraju_scc(&directed) {
        let cycle: BTreeSet<usize> = component.into_iter().map(|node| directed[node]).collect();
        if let Some(link) = links.iter().rfind(|link| cycle.contains(&link.from) && cycle.contains(&link.to)) {
            let names: Vec<&str> = cycle.iter().map(|vertex| graph.vertices[*vertex].name.as_str()).collect();
            faults.add(
                format!("spec.graph.edges[{}]", link.edge),
                format!("closes a cycle through {}", names.join(", ")),
            );
        }
    }
    Vec::new()
}

//! Edges, and the groups that edges and sinks can treat as one vertex.

use tez_api::{DataSource, Edge, EdgeType, Graph, Movement, Scheduling, plain};
use tez_proto::tez;

use super::{
    Compiler,
    endpoints::set,
    managers::Products,
    payload::{Config, config_bytes, entity},
};

const LIBRARY: &str = "org.apache.tez.runtime.library";
const CODECS: [(&str, &str); 3] = [
    ("None", ""),
    ("Deflate", "org.apache.hadoop.io.compress.DefaultCodec"),
    ("Snappy", "org.apache.hadoop.io.compress.SnappyCodec"),
];

impl Compiler<'_> {
    /// One for each edge in the manifest, as the pattern for its links.
    pub(super) fn edges(&mut self, graph: &Graph, products: &Products) -> Vec<tez::Edge> {
        let mut all = Vec::new();
        for (i, edge) in graph.edges.iter().enumerate() {
            let field = format!("spec.graph.edges[{i}]");
            let mut plan = match edge.kind {
                EdgeType::Custom => self.custom_edge(&field, edge),
                _ => self.stock_edge(&field, edge, products),
            };
            plan.to.clone_from(&edge.to);
            if edge.data_source == Some(DataSource::Ephemeral) {
                plan.set_persistence(tez::Persistence::Ephemeral);
            }
            if edge.scheduling == Some(Scheduling::Concurrent) {
                plan.set_scheduling(tez::Scheduling::Concurrent);
            }
            if edge.merged_input.is_some() && !graph.groups.iter().any(|group| group.name == edge.from) {
                self.faults.add(format!("{field}.mergedInput"), "is only for an edge from a group");
            }
            all.push(plan);
        }
        all
    }

    fn custom_edge(&mut self, field: &str, edge: &Edge) -> tez::Edge {
        let mut unused = class_settings(edge).map(|(name, _, class)| (name, class.is_some())).to_vec();
        unused.extend([("compression", edge.compression.is_some()), ("config", !edge.config.is_empty())]);
        self.forbid(field, &unused, "is not for a custom edge; give its `output` and `input` a `payload`");
        if edge.output.is_none() || edge.input.is_none() || edge.manager.is_some() == edge.movement.is_some() {
            self.faults.add(field, "a custom edge needs `output`, `input`, and one of `manager` and `movement`");
        }
        let movement = match edge.movement {
            Some(Movement::ScatterGather) => tez::Movement::ScatterGather,
            Some(Movement::Broadcast) => tez::Movement::Broadcast,
            Some(Movement::OneToOne) => tez::Movement::OneToOne,
            None => tez::Movement::Custom,
        };
        tez::Edge {
            movement: movement.into(),
            output: self.optional_entity(field, "output", &edge.output),
            input: self.optional_entity(field, "input", &edge.input),
            manager: self.optional_entity(field, "manager", &edge.manager),
            ..Default::default()
        }
    }

    fn stock_edge(&mut self, field: &str, edge: &Edge, products: &Products) -> tez::Edge {
        self.check_stock_fields(field, edge);
        let (output, input, movement) = match edge.kind {
            EdgeType::OrderedPartitioned => ("OrderedPartitioned", "OrderedGrouped", tez::Movement::ScatterGather),
            EdgeType::Broadcast => ("Unordered", "Unordered", tez::Movement::Broadcast),
            EdgeType::OneToOne => ("Unordered", "Unordered", tez::Movement::OneToOne),
            _ => ("UnorderedPartitioned", "Unordered", tez::Movement::ScatterGather),
        };
        let product = if edge.kind == EdgeType::Cartesian { products.get(&edge.to) } else { None };
        let manager = match product {
            Some(product) => Some(product.entity("CartesianProductEdgeManager")),
            None => self.optional_entity(field, "manager", &edge.manager),
        };
        let mut config = self.edge_settings(field, edge);
        if movement == tez::Movement::ScatterGather {
            let partitioner =
                if product.is_some_and(|product| !product.is_partitioned()) { "RoundRobin" } else { "Hash" };
            let default = format!("{LIBRARY}.partitioner.{partitioner}Partitioner");
            config.entry("tez.runtime.partitioner.class".into()).or_insert(default);
        }
        let of_writer = config_bytes(config.clone());
        config.remove("tez.runtime.partitioner.class");
        tez::Edge {
            movement: if manager.is_some() { tez::Movement::Custom } else { movement }.into(),
            output: Some(entity(&format!("{LIBRARY}.output.{output}KVOutput"), Some(of_writer))),
            input: Some(entity(&format!("{LIBRARY}.input.{input}KVInput"), Some(config_bytes(config)))),
            manager,
            ..Default::default()
        }
    }

    fn check_stock_fields(&mut self, field: &str, edge: &Edge) {
        let custom =
            [("output", edge.output.is_some()), ("input", edge.input.is_some()), ("movement", edge.movement.is_some())];
        self.forbid(field, &custom, "is only for an edge of type Custom");
        if edge.kind != EdgeType::OrderedPartitioned {
            let ordered = [
                ("comparator", edge.comparator.is_some()),
                ("groupingComparator", edge.grouping_comparator.is_some()),
                ("combiner", edge.combiner.is_some()),
            ];
            self.forbid(field, &ordered, "is only for an edge of type OrderedPartitioned");
        }
        let whole = matches!(edge.kind, EdgeType::Broadcast | EdgeType::OneToOne);
        let routed = whole || edge.kind == EdgeType::Cartesian;
        let routing =
            [("partitioner", whole && edge.partitioner.is_some()), ("manager", routed && edge.manager.is_some())];
        self.forbid(field, &routing, &format!("is not for an edge of type {:?}", edge.kind));
        self.forbid(field, &[("key", edge.key.is_none()), ("value", edge.value.is_none())], "is required");
    }

    fn edge_settings(&mut self, field: &str, edge: &Edge) -> Config {
        let mut config = plain(&edge.config);
        for (name, setting, class) in class_settings(edge) {
            if let Some(class) = class {
                set(
                    &mut config,
                    &format!("tez.runtime.{setting}.class"),
                    &self.class(&format!("{field}.{name}"), class),
                );
            }
        }
        if let Some(compression) = &edge.compression {
            let codec = self.named_class(&format!("{field}.compression"), compression, &CODECS);
            set(&mut config, "tez.runtime.compress", &(!codec.is_empty()).to_string());
            if !codec.is_empty() {
                set(&mut config, "tez.runtime.compress.codec", &codec);
            }
        }
        config
    }

    /// Each group, and the sinks that its members share.
    pub(super) fn groups(&mut self, graph: &Graph) -> (Vec<tez::Group>, Vec<Vec<tez::Endpoint>>) {
        let each = graph.groups.iter().enumerate();
        each.map(|(g, group)| {
            let edges = graph.edges.iter().enumerate().filter(|(_, edge)| edge.from == group.name);
            let plan = tez::Group {
                name: Some(group.name.clone()),
                members: group.members.clone(),
                sinks: group.sinks.iter().map(|sink| sink.name.clone()).collect(),
                merged_inputs: edges
                    .map(|(i, edge)| self.merged_input(&format!("spec.graph.edges[{i}]"), edge))
                    .collect(),
            };
            (plan, self.sinks(&format!("spec.graph.groups[{g}]"), &group.sinks))
        })
        .unzip()
    }

    fn merged_input(&mut self, field: &str, edge: &Edge) -> tez::MergedInput {
        let input = self.optional_entity(field, "mergedInput", &edge.merged_input).unwrap_or_else(|| {
            if edge.kind == EdgeType::Custom {
                self.faults.add(format!("{field}.mergedInput"), "is required for a custom edge from a group");
            }
            let ordered = edge.kind == EdgeType::OrderedPartitioned;
            let class = if ordered { "OrderedGroupedMergedKVInput" } else { "ConcatenatedMergedKeyValueInput" };
            entity(&format!("{LIBRARY}.input.{class}"), None)
        });
        tez::MergedInput { to: edge.to.clone(), input }
    }
}

/// The fields that name a class, each with the middle of its setting's name.
fn class_settings(edge: &Edge) -> [(&'static str, &'static str, &Option<String>); 6] {
    [
        ("key", "key", &edge.key),
        ("value", "value", &edge.value),
        ("partitioner", "partitioner", &edge.partitioner),
        ("comparator", "key.comparator", &edge.comparator),
        ("groupingComparator", "key.secondary.comparator", &edge.grouping_comparator),
        ("combiner", "combiner", &edge.combiner),
    ]
}

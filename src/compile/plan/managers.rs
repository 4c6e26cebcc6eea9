//! Vertex managers, and the cartesian product that one of them shares with its edges.

use std::collections::{BTreeMap, BTreeSet};

use prost::Message;
use tez_api::{CartesianManager, EdgeType, Entity, FairRouting, Graph, Manager, Quantity, SlowStart};
use tez_proto::tez;

use super::{
    Compiler,
    payload::{Config, config_bytes, entity},
    topology::Topology,
};

const STOCK: &str = "org.apache.tez.dag.library.vertexmanager";
const SLOW_START: (f64, f64) = (0.25, 0.75);

pub struct Product(tez::CartesianPayload);

/// By the name of the vertex that computes each.
pub type Products = BTreeMap<String, Product>;

impl Product {
    pub fn is_partitioned(&self) -> bool {
        self.0.partitioned
    }

    pub fn entity(&self, class: &str) -> tez::Entity {
        entity(&format!("org.apache.tez.runtime.library.cartesianproduct.{class}"), Some(self.0.encode_to_vec()))
    }
}

impl Compiler<'_> {
    pub(super) fn manager(
        &mut self,
        field: &str,
        given: Option<&Manager>,
        product: Option<&Product>,
    ) -> Option<tez::Entity> {
        let of_product = product.map(|product| product.entity("CartesianProductVertexManager"));
        let Some(manager) = given else { return of_product };
        let Manager { shuffle, fair_shuffle, input_ready, cartesian, class, payload } = manager;
        self.forbid(field, &[("payload", payload.is_some() && class.is_none())], "goes with `class`");
        let manager = match (shuffle, fair_shuffle, input_ready, cartesian, class) {
            (None, None, None, Some(_), None) => of_product.ok_or("the vertex has no edges of type Cartesian"),
            _ if product.is_some() => {
                Err("a vertex with edges of type Cartesian can only have the `cartesian` manager")
            }
            (Some(shuffle), None, None, None, None) => {
                let own = [
                    ("enable.auto-parallel", shuffle.auto_parallelism.map(|on| on.to_string())),
                    ("min-task-parallelism", shuffle.min_parallelism.map(|count| count.to_string())),
                ];
                let config = self.shuffle_settings(
                    field,
                    "shuffle",
                    &own,
                    &shuffle.desired_task_input_size,
                    &shuffle.slow_start,
                );
                Ok(entity(&format!("{STOCK}.ShuffleVertexManager"), Some(config_bytes(config))))
            }
            (None, Some(fair), None, None, None) => {
                let routing = fair.routing.map(|routing| match routing {
                    FairRouting::None => "NONE".to_owned(),
                    FairRouting::ReduceParallelism => "REDUCE_PARALLELISM".to_owned(),
                    FairRouting::FairParallelism => "FAIR_PARALLELISM".to_owned(),
                });
                let own = [("enable.auto-parallel", routing)];
                let config =
                    self.shuffle_settings(field, "fair-shuffle", &own, &fair.desired_task_input_size, &fair.slow_start);
                Ok(entity(&format!("{STOCK}.FairShuffleVertexManager"), Some(config_bytes(config))))
            }
            (None, None, Some(_), None, None) => Ok(entity(&format!("{STOCK}.InputReadyVertexManager"), None)),
            (None, None, None, None, Some(class)) => {
                Ok(self.entity(field, &Entity { class: class.clone(), payload: payload.clone() }))
            }
            _ => Err("set exactly one of `shuffle`, `fairShuffle`, `inputReady`, `cartesian` and `class`"),
        };
        self.faults.take(field, manager.map_err(str::to_owned))
    }

    fn shuffle_settings(
        &mut self,
        field: &str,
        family: &str,
        own: &[(&str, Option<String>)],
        input_size: &Option<Quantity>,
        slow_start: &SlowStart,
    ) -> Config {
        self.slow_start(field, slow_start);
        let shared = [
            ("desired-task-input-size", input_size.as_ref().map(|size| (size.amount().ceil() as i64).to_string())),
            ("min-src-fraction", slow_start.min.map(|share| format!("{share:?}"))),
            ("max-src-fraction", slow_start.max.map(|share| format!("{share:?}"))),
        ];
        let all = own.iter().chain(&shared);
        all.filter_map(|(name, value)| Some((format!("tez.{family}-vertex-manager.{name}"), value.clone()?))).collect()
    }

    fn slow_start(&mut self, field: &str, given: &SlowStart) -> (f32, f32) {
        let min = given.min.unwrap_or(SLOW_START.0);
        let max = given.max.unwrap_or(SLOW_START.1.max(min));
        if min > max {
            self.faults.add(field, format!("slowStart's min ({min}) is above its max ({max})"));
        }
        (min as f32, max as f32)
    }

    pub(super) fn cartesian_products(&mut self, graph: &Graph, topology: &Topology) -> Products {
        let mut products = Products::new();
        for (i, vertex) in graph.vertices.iter().enumerate() {
            let incoming: BTreeSet<usize> =
                topology.incoming[i].iter().map(|link| topology.links[*link].edge).collect();
            let edges = || incoming.iter().map(|edge| &graph.edges[*edge]);
            let sources: Vec<String> =
                edges().filter(|e| e.kind == EdgeType::Cartesian).map(|e| e.from.clone()).collect();
            if sources.is_empty() {
                continue;
            }
            let field = format!("spec.graph.vertices[{i}]");
            if sources.len() < 2 || edges().any(|edge| !matches!(edge.kind, EdgeType::Cartesian | EdgeType::Broadcast))
            {
                self.faults
                    .add(&field, "a cartesian product takes two or more Cartesian edges, and otherwise only Broadcast");
            }
            let tuning = vertex.manager.as_ref().and_then(|manager| manager.cartesian.clone()).unwrap_or_default();
            products.insert(vertex.name.clone(), self.product(&format!("{field}.manager.cartesian"), sources, &tuning));
        }
        products
    }

    fn product(&mut self, field: &str, sources: Vec<String>, tuning: &CartesianManager) -> Product {
        let partitioned = !tuning.partitions.is_empty();
        let count = |source: &String| i32::try_from(*tuning.partitions.get(source)?).ok().filter(|count| *count > 0);
        let partitions: Vec<i32> = sources.iter().filter_map(count).collect();
        if partitioned
            && (partitions.len() != sources.len().max(tuning.partitions.len()) || partitions.iter().all(|n| *n == 1))
        {
            let message = format!("needs a count for each of {}, and one above 1", sources.join(", "));
            self.faults.add(format!("{field}.partitions"), message);
        }
        self.forbid(field, &[("filter", tuning.filter.is_some() && !partitioned)], "goes with `partitions`");
        let filter = self.optional_entity(field, "filter", &tuning.filter).unwrap_or_default();
        let (min, max) = self.slow_start(field, &tuning.slow_start);
        Product(tez::CartesianPayload {
            partitioned,
            sources,
            partitions,
            filter_class: filter.class,
            filter_payload: filter.payload.and_then(|payload| payload.data),
            min_fraction: Some(min),
            max_fraction: Some(max),
            max_parallelism: Some(tuning.max_parallelism.map_or(1000, |most| i32::try_from(most).unwrap_or(i32::MAX))),
            min_ops_per_task: Some(tuning.min_ops_per_task.unwrap_or(1_000_000)),
            grouping: Some(tuning.grouping.unwrap_or(true)),
        })
    }
}

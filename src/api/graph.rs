//! A DAG's vertices and edges.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Quantity, Settings};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Graph {
    /// The steps of the work: at most 1,000.
    #[schemars(length(min = 1, max = 1000))]
    pub vertices: Vec<Vertex>,
    /// How data moves between them: at most 10,000, with an edge from a group counted once for each member.
    #[serde(default)]
    #[schemars(length(max = 10_000))]
    pub edges: Vec<Edge>,
    /// Unions of vertices, which an edge or a sink can take as one.
    #[serde(default)]
    pub groups: Vec<Group>,
    /// Says who asked for this DAG, in Tez's logs.
    pub caller_context: Option<CallerContext>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Vertex {
    /// Its name, by which its neighbours' processors find their inputs and outputs.
    pub name: String,
    /// The code that each task runs.
    pub processor: Entity,
    /// The number of tasks: at most 100,000. Leave it out where a source, a one-to-one edge or a manager decides.
    #[schemars(range(max = 100_000))]
    pub parallelism: Option<u32>,
    /// The size of one task.
    pub resources: Option<TaskResources>,
    /// Options for its tasks' JVMs, one to an entry.
    #[serde(default)]
    pub java_opts: Vec<String>,
    /// Environment variables for its tasks.
    #[serde(default)]
    pub env: Settings,
    /// Jars, files and archives for this vertex, written as in the DAG's `files`.
    #[serde(default)]
    pub files: Vec<String>,
    /// Settings for this vertex. They override the DAG's.
    #[serde(default)]
    pub config: Settings,
    /// Where each task would best run: one entry for each task.
    #[serde(default)]
    pub location_hints: Vec<LocationHint>,
    /// What it reads from outside the DAG.
    #[serde(default)]
    pub sources: Vec<Source>,
    /// What it writes outside the DAG.
    #[serde(default)]
    pub sinks: Vec<Sink>,
    /// What decides its parallelism and when its tasks start. Default: Tez chooses by its edges.
    pub manager: Option<Manager>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Entity {
    /// The Java class. A nested one is written `Outer$Inner`.
    pub class: String,
    /// The bytes that the class is given.
    pub payload: Option<Payload>,
}

/// Has exactly one of `text`, `base64` and `config`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Payload {
    /// Text, as UTF-8.
    pub text: Option<String>,
    /// Any bytes.
    pub base64: Option<String>,
    /// Settings, as `TezUtils.createConfFromUserPayload` reads them.
    pub config: Option<Settings>,
    /// The payload's version number. Default: 0.
    pub version: Option<i32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TaskResources {
    /// Memory, four fifths of it heap. Default: `tez.task.resource.memory.mb`.
    pub memory: Option<Quantity>,
    /// Cores, rounded up, as vertex managers see them. Tasks are placed by memory alone.
    pub cpu: Option<Quantity>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LocationHint {
    /// Names of Kubernetes nodes or worker pods. A host with no worker on it is ignored.
    pub hosts: Vec<String>,
    /// Racks. They reach the plan, but do not steer tasks.
    pub racks: Vec<String>,
}

/// Has exactly one of `format` and `input`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    /// The name by which the processor finds it.
    pub name: String,
    /// `Text`, `SequenceFile`, or the class of an InputFormat of either Hadoop API.
    pub format: Option<String>,
    /// Files, folders or globs for the format to read.
    #[serde(default)]
    pub paths: Vec<String>,
    /// Whether small splits are grouped into fewer tasks. Default: true.
    pub group_splits: Option<bool>,
    /// Settings for the format and for grouping (`tez.grouping.*`).
    #[serde(default)]
    pub config: Settings,
    /// A Tez input of your own.
    pub input: Option<Entity>,
    /// What works out the splits in the master. Default with `format`: Tez's split generator.
    pub initializer: Option<Entity>,
}

/// Has exactly one of `format` and `output`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Sink {
    /// The name by which the processor finds it.
    pub name: String,
    /// `Text`, `SequenceFile`, or the class of an OutputFormat of either Hadoop API.
    pub format: Option<String>,
    /// The folder for the format to write. It must be absent or empty, or deleted by `prepare`.
    pub path: Option<String>,
    /// The class of the keys, which `SequenceFile` needs.
    pub key: Option<String>,
    /// The class of the values, which `SequenceFile` needs.
    pub value: Option<String>,
    /// Settings for the format.
    #[serde(default)]
    pub config: Settings,
    /// A Tez output of your own.
    pub output: Option<Entity>,
    /// What commits the output in the master. Default with `format`: the format's own committer.
    pub committer: Option<Entity>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum EdgeType {
    #[default]
    OrderedPartitioned,
    UnorderedPartitioned,
    Broadcast,
    OneToOne,
    Cartesian,
    Custom,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Movement {
    ScatterGather,
    Broadcast,
    OneToOne,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DataSource {
    Persisted,
    Ephemeral,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Scheduling {
    Sequential,
    Concurrent,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Edge {
    /// The vertex or group that writes.
    pub from: String,
    /// The vertex that reads.
    pub to: String,
    /// How records are routed. `Custom` takes `output`, `input`, and one of `manager` and `movement`.
    #[serde(rename = "type")]
    pub kind: EdgeType,
    /// The class of the keys.
    pub key: Option<String>,
    /// The class of the values.
    pub value: Option<String>,
    /// The class of a Tez `Partitioner`. Default: by hash, or round robin for an unpartitioned cartesian product.
    pub partitioner: Option<String>,
    /// The class of the `RawComparator` that sorts an ordered edge's keys.
    pub comparator: Option<String>,
    /// The class of the `RawComparator` by which Tez's `ReduceProcessor` groups an ordered edge's keys.
    pub grouping_comparator: Option<String>,
    /// The class of a Tez `Combiner` for an ordered edge.
    pub combiner: Option<String>,
    /// `None`, `Deflate`, `Snappy`, or the class of a Hadoop codec. Default: `tez.runtime.compress`.
    pub compression: Option<String>,
    /// Settings for both ends, such as `tez.runtime.io.sort.mb`.
    #[serde(default)]
    pub config: Settings,
    /// Whether the data outlives the task that wrote it. Default: Persisted.
    pub data_source: Option<DataSource>,
    /// Whether the reader starts after the writer or beside it. Default: Sequential.
    pub scheduling: Option<Scheduling>,
    /// For a custom edge, the Tez output at its start.
    pub output: Option<Entity>,
    /// For a custom edge, the Tez input at its end.
    pub input: Option<Entity>,
    /// An `EdgeManagerPlugin` that does the routing. Also allowed on the two partitioned types.
    pub manager: Option<Entity>,
    /// For a custom edge with no manager, which of Tez's own routings to use.
    pub movement: Option<Movement>,
    /// For an edge from a group, what merges the members' inputs. Default: merged in order, or else concatenated.
    pub merged_input: Option<Entity>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Group {
    /// The name by which edges and processors know it.
    pub name: String,
    /// Its vertices: two or more.
    pub members: Vec<String>,
    /// Sinks that every member writes, and that are committed once.
    #[serde(default)]
    pub sinks: Vec<Sink>,
}

/// Has exactly one of `shuffle`, `fairShuffle`, `inputReady`, `cartesian` and `class`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Manager {
    /// Starts tasks as their inputs finish, and can lower the parallelism to suit the data.
    pub shuffle: Option<ShuffleManager>,
    /// Like `shuffle`, but can also split a skewed partition between tasks.
    pub fair_shuffle: Option<FairShuffleManager>,
    /// Starts each task once all of its inputs are ready. Write `{}`.
    pub input_ready: Option<Nothing>,
    /// Tunes the product of the vertex's `Cartesian` edges, which need no manager otherwise.
    pub cartesian: Option<CartesianManager>,
    /// The class of a `VertexManagerPlugin` of your own.
    pub class: Option<String>,
    /// The bytes that `class` is given.
    pub payload: Option<Payload>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Nothing {}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ShuffleManager {
    /// Lowers the parallelism when there is little data.
    pub auto_parallelism: Option<bool>,
    /// The input that one task should get. Default: 100Mi.
    pub desired_task_input_size: Option<Quantity>,
    /// The fewest tasks that it may choose. Default: 1.
    pub min_parallelism: Option<u32>,
    /// When tasks start.
    pub slow_start: SlowStart,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum FairRouting {
    None,
    ReduceParallelism,
    FairParallelism,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct FairShuffleManager {
    /// `ReduceParallelism` joins small partitions. `FairParallelism` also splits large ones, and so a key's records.
    pub routing: Option<FairRouting>,
    /// The input that one task should get. Default: 100Mi.
    pub desired_task_input_size: Option<Quantity>,
    /// When tasks start.
    pub slow_start: SlowStart,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct CartesianManager {
    /// For a product of partitions instead of records: the number of partitions of each source.
    pub partitions: BTreeMap<String, u32>,
    /// A `CartesianProductFilter` that leaves out combinations of partitions.
    pub filter: Option<Entity>,
    /// The most tasks. Default: 1000.
    #[schemars(range(min = 1, max = 100_000))]
    pub max_parallelism: Option<u32>,
    /// The fewest combinations of records for one task. Default: 1000000.
    #[schemars(range(min = 1))]
    pub min_ops_per_task: Option<i64>,
    /// Whether small chunks are grouped into fewer tasks. Default: true.
    pub grouping: Option<bool>,
    /// When tasks start.
    pub slow_start: SlowStart,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SlowStart {
    /// The share of the source tasks that must have finished before the first task starts. Default: 0.25.
    #[schemars(range(min = 0, max = 1))]
    pub min: Option<f64>,
    /// The share at which all tasks may start. Default: 0.75.
    #[schemars(range(min = 0, max = 1))]
    pub max: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CallerContext {
    /// The calling system, such as `HIVE`.
    pub context: String,
    /// The caller's id for this work. Goes with `type`.
    pub id: Option<String>,
    /// What kind of id that is.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    /// Free text, such as the query.
    pub blob: Option<String>,
}

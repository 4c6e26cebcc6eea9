//! The resource types. Their doc comments are the CRDs' descriptions and the field reference.

mod crd;
mod dag;
mod fault;
mod graph;
mod queue;
mod reference;
mod selector;
mod session;
mod status;
mod step;
mod values;

pub use crd::{crds, schema_of};
pub use dag::*;
pub use fault::{Fault, Faults, nearest};
pub use graph::*;
pub use queue::*;
pub use reference::reference;
pub use selector::*;
pub use session::*;
pub use status::*;
pub use step::*;
pub use values::*;

pub const KINDS: [&str; 3] = ["TezSession", "TezDag", "TezQueue"];
pub const GROUP: &str = "tez-operator.io";
pub const API_VERSION: &str = "tez-operator.io/v1alpha1";

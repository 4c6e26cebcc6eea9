//! The resource types. Their doc comments are the CRDs' descriptions and the field reference.

mod crd;
mod dag;
mod fault;
mod graph;
mod reference;
mod session;
mod status;
mod values;

pub use crd::{crds, schema_of};
pub use dag::*;
pub use fault::{Fault, Faults, nearest};
pub use graph::*;
pub use reference::reference;
pub use session::*;
pub use status::*;
pub use values::*;

pub const GROUP: &str = "tez-operator.io";
pub const API_VERSION: &str = "tez-operator.io/v1alpha1";

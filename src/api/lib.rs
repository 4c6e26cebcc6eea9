//! The words that every other crate shares: the four resources, the reasons in their status, and the names of pods,
//! labels, ports and folders.
//!
//! The doc comments of the resource types become the descriptions in the CRDs and the field reference, so they are
//! written for users. What these types serialize to is stored in users' clusters, and must keep decoding.
//!
//! This crate has no Kubernetes client and no async runtime.
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod amount;
mod conditions;
mod crd;
mod dag;
mod fault;
mod graph;
mod history;
pub mod logs;
mod meta;
pub mod names;
mod queue;
mod reason;
mod reference;
mod schedule;
mod selector;
mod session;
mod status;
mod step;
mod values;
mod work;

pub use amount::Amount;
pub use conditions::{Condition, ConditionType, Conditions};
pub use crd::{crds, schema_of};
pub use dag::*;
pub use fault::{Fault, Faults, nearest};
pub use graph::*;
pub use history::RunSummary;
pub use meta::Meta;
pub use queue::*;
pub use reason::{Reason, Why};
pub use reference::{reasons, reference};
pub use schedule::*;
pub use selector::{LabelSelector, Labels, compile_selector, selects};
pub use session::*;
pub use status::*;
pub use step::*;
pub use values::*;
pub use work::*;

pub const KINDS: [&str; 4] = ["TezSession", "TezDag", "TezSchedule", "TezQueue"];
pub const GROUP: &str = "tez-operator.io";
pub const API_VERSION: &str = "tez-operator.io/v1alpha1";

//! What happens next to sessions, DAGs and their pods. Every decision of the operator is made here, by pure functions.
//!
//! # The model
//!
//! Each DAG and pod has one [`Home`]: a session, or its namespace's dispatcher if it needs no master or has yet to choose
//! one. The [`NamespaceIndex`] sees all objects of a namespace, and sends each home the [`Change`]s that concern it. A home
//! keeps them in its [`World`], and [`World::decide`] turns that world and the time into a [`Decision`], which is a list of
//! [`Action`]s. The operator, a local run and the simulation each carry those out in their own way.
//!
//! # The invariants
//!
//! No action depends on an earlier one of the same decision having worked. A step that must follow a write is decided only
//! once that write shows in the world. So the caller may crash, or fail an action, at any point.
//!
//! In return, the caller must:
//!
//! - make each write conditional on the version that the world holds,
//! - show its own successful writes in the world before it decides again,
//! - call [`World::prepare`] before a decision, and [`World::remember`] with the one that it acts on.
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod action;
mod change;
mod clock;
mod dag;
mod decision;
mod dispatch;
pub mod history;
mod namespace;
mod objects;
pub mod queues;
pub mod schedule;
mod session;
mod workload;
mod world;

pub use action::{Action, Call};
pub use change::{Change, Kind, Object};
pub use dag::{admission::status_without_a_turn, diagnostics::summary as root_cause, looks::lookout_for};
pub use decision::Decision;
pub use namespace::{
    effect::Effect,
    index::NamespaceIndex,
    lookouts::{LookoutAction, Lookouts},
    standbys::{StandbyAction, Standbys},
};
pub use objects::{
    dag::{Dag, Finished, OperatorMetadata, Place},
    home::Home,
    link::{Link, Outage, OutageCause},
    pod::{Exit, Pod, PodState},
    schedule::{Saved, Schedule},
    session::{Session, SessionSummary},
};
pub use session::state::SessionState;
pub use workload::{Refusal, Workload};
pub use world::World;

//! Sharing a cluster: which queue a session joins, and which pods it gets.
//!
//! With each decision, a session or driver states a *demand*: the pods that it has, and how many it needs and wants. The
//! `Accounts` hold all demands, and `allocate` answers each with an *award*: how many more pods it may create, or how many
//! it must give back. A pod in a queue is created only on an award, and the award reserves its room until the pod shows in
//! a demand. So no queue exceeds its limit, however many sessions decide at once.

mod accounts;
mod allocation;
pub(crate) mod demand;
pub(crate) mod policy;
mod reclaim;
mod round;
mod status;

pub use accounts::Accounts;
pub use demand::{Award, QueueDemand};
pub use policy::{Policy, SessionFault};
pub use status::{Queue, Use};

#[cfg(test)]
mod tests;

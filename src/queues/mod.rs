//! Sharing a cluster: which queue a session joins, and which pods it gets. Pure.

mod accounts;
mod allocation;
mod amount;
mod claim;
mod policy;
mod reclaim;
mod status;

pub use accounts::Accounts;
pub use allocation::allocate;
pub use amount::Amount;
pub use claim::{Award, Claim, Role, Terms};
pub use policy::{Policy, Ruling};
pub use status::{Queue, Use};

#[cfg(test)]
mod tests;

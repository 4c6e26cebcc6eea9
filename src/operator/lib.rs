//! The operator's process.
//!
//! `controller` runs in the replica that holds the lease. It watches, lets the rules decide, and carries out what they say.
//! `gateway` runs in every replica, and stands in for YARN's ResourceManager towards stock clients.
//!
//! The process keeps nothing that matters. All that it must remember is in the resources' status, so it may be killed at
//! any moment.
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

pub mod controller;
mod gateway;

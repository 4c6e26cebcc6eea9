//! The record of every run, what it says about a run, and the web pages.
//!
//! The operator sends each run once to the `service`, which keeps it in the `store`. A run never changes afterwards.
//! `History` is what one person may read of that, from the store itself or through the API server's proxy.
//! `explain`, `picture` and `view` are pure, and serve the command line and the `web` pages alike.
//!
//! The pages read live objects, cancel and rerun with their viewer's own Kubernetes client. So the service needs no
//! right to any tenant's objects, and cannot lend one.
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

pub mod explain;
mod login;
pub mod nodes;
pub mod picture;
mod query;
mod remote;
pub mod service;
mod source;
mod store;
pub mod text;
pub mod view;
pub mod web;

pub use query::{Grouping, Search, UsageRow, since};
pub use source::History;
pub use store::{Limits, Store};

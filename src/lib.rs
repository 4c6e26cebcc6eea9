//! Runs unmodified Apache Tez on Kubernetes. `docs/architecture.md` shows how the modules fit together.
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

pub mod api;
pub mod cli;
pub mod controller;
pub mod local;
pub mod manifest;
pub mod master;
pub mod plan;
pub mod pods;
pub mod proto;
pub mod rules;
pub mod settings;
pub mod signals;
#[cfg(target_os = "linux")]
pub mod worker;

//! Runs unmodified Apache Tez on Kubernetes. `docs/architecture.md` shows how the modules fit together.
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

pub mod api;
pub mod cli;
pub mod cluster;
pub mod controller;
pub mod gateway;
pub mod local;
pub mod manifest;
pub mod master;
pub mod oozie;
pub mod pipeline;
pub mod plan;
pub mod pods;
pub mod proto;
pub mod queues;
pub mod rules;
pub mod settings;
pub mod signals;
#[cfg(target_os = "linux")]
pub mod worker;

/// For property tests, which must give the same result every time.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

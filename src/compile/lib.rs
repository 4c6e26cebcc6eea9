//! Turns what users write into what runs: a manifest into a spec, and a spec into a Tez plan, a master's settings or a pod.
//!
//! Everything here is a pure function, so `kubectl tez validate` finds the same faults as the operator, with no cluster.
//! All input is a user's. Nothing may panic on it, each fault names its field, and work is bounded by stated limits.
//!
//! From the bottom up: `manifest` reads YAML, `paths` resolves paths, `settings` and `pods` describe a session's
//! processes, `check` finds a session's faults, `plan` compiles a DAG, `pipeline` relates DAGs to each other, `schedule`
//! copies them for each nominal time, and `oozie` writes all of these from Oozie's files.
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

pub mod check;
pub mod manifest;
pub mod oozie;
pub mod paths;
pub mod pipeline;
pub mod plan;
pub mod pods;
pub mod schedule;
pub mod settings;
pub mod times;

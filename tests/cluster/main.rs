//! The operator, its chart and its image on the dev cluster. Run with deploy/dev/test.sh.

mod api;
mod client;
mod clients;
mod clocks;
mod graphs;
mod machine;
mod outages;
mod pod_faults;
mod security;
mod sessions;
mod shuffle;
mod soak;
mod space;
mod spine;
mod stock;
mod storage;
#[path = "../support/mod.rs"]
mod support;

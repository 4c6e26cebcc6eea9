//! The operator, its chart and its image on the dev cluster. Run with deploy/dev/test.sh.

mod api;
mod chart;
mod client;
mod clients;
mod clocks;
mod drivers;
mod gitops;
mod graphs;
mod logs;
mod machine;
mod network;
mod obstacles;
mod outages;
mod pipelines;
mod plugin;
mod pod_faults;
mod queues;
mod reruns;
mod security;
mod sessions;
mod shuffle;
mod sinks;
mod sites;
mod soak;
mod space;
mod spine;
mod stalls;
mod stock;
mod storage;
#[path = "../support/mod.rs"]
mod support;
mod tutorial;
mod upgrade;

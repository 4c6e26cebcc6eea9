//! The API server and Tez masters as the rules see them.
//!
//! `decode` and `observe` turn stored objects into the rules' types, and never fail: an object that does not decode
//! carries its fault along, so that it harms no other. `requests` has the calls that the operator and the command line
//! share, each with a time limit. `master` keeps a stream from one master and makes the rules' calls to it.
//! `worker` tells a worker where that master is.
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

pub mod commands;
pub mod decode;
mod failure;
pub mod master;
mod observe;
pub mod requests;
pub mod signals;
pub mod worker;

pub use failure::explained;
pub use observe::observe;

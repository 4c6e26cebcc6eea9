//! What is the same for every DAG, wherever it runs.
//!
//! A *run* of a DAG begins with a new revision, a rerun or a resumption, and ends in a final phase. It has one *attempt*, or
//! more if the DAG has `retries`. An attempt begins by writing `status.submission`, the *intent*, which names the one pod
//! that may run it. Only when that write shows is anything started, so no crash can make an attempt run twice.
//!
//! `admission` decides whether a DAG wants a turn, `update` holds the transitions of its status, and `write` turns an update
//! into at most one action. `parked` keeps the DAGs to which nothing can happen out of the decisions.

pub mod admission;
pub mod conditions;
pub mod diagnostics;
pub mod looks;
pub mod parked;
pub mod progress;
pub mod update;
pub mod write;

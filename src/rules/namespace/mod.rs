//! What no single session can know: which home each object has, other steps' results, and which sessions are busy.
//!
//! The index sees every change of a namespace's objects, each kind in the order of its watch, and answers with effects. A
//! DAG that is *settled* has its result and needs no further write. It has no home any more, and only a few words of it are
//! kept here, so that finished DAGs cost little memory.

pub mod effect;
mod expiry;
pub mod index;
pub mod lookouts;
mod routes;
pub mod standbys;
#[cfg(test)]
mod tests;

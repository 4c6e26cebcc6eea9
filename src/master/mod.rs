//! Talking to a master.

pub mod identity;
mod link;

pub use link::{Connection, admit, dial};

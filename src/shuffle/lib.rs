//! Sorts and merges the records of Tez's ordered edges, as a library in task JVMs.
//!
//! A *run* is a sequence of records in the order of partition and key. `sort` makes one of a small block of records, and
//! `merge` makes one of many. A run in a file is a series of Tez's own *segments*, one for each partition, so that
//! Tez's classes can read what this writes and the other way round.
//!
//! All bulk data lies in files or on the Java heap, where Tez's memory budget expects it. This library holds only one
//! block, and a small buffer for each run that it merges. Any input gives an error and never a panic.
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod batch;
mod codec;
mod java;
mod merge;
mod order;
mod records;
mod run;
mod segment;
mod sort;

use std::io;

fn damaged(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("the data is damaged or cut short: {what}"))
}

#[cfg(test)]
mod tests;

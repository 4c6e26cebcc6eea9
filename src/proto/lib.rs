//! What the operator, masters and workers say to each other, and how they know who is speaking.
//!
//! The messages and services are generated from `proto/`, which the Java runtime compiles too. Every connection is mutual
//! TLS under one authority, which `identity` describes. A master outlives an upgrade of the operator, so the operator
//! speaks every protocol from `OLDEST_PROTOCOL` on.
//!
//! Without the feature `services`, this crate has only messages and certificates, and no async runtime.
#![allow(clippy::large_enum_variant)]

#[cfg(feature = "services")]
mod dial;
pub mod identity;
#[cfg(feature = "services")]
pub mod introduction;
mod record;
#[cfg(feature = "services")]
pub mod tls;

#[cfg(feature = "services")]
pub use dial::dial;
pub use record::Record;

include!(concat!(env!("OUT_DIR"), "/tezoperator.v1.rs"));

/// Tez's own plan format.
pub mod tez {
    include!(concat!(env!("OUT_DIR"), "/tezplan.rs"));
}

pub const PROTOCOL: i32 = Protocol::Current as i32;
pub const OLDEST_PROTOCOL: i32 = Protocol::Oldest as i32;

//! The messages of `proto/`.
#![allow(clippy::large_enum_variant)]

tonic::include_proto!("tezoperator.v1");

/// Tez's own plan format.
pub mod tez {
    tonic::include_proto!("tezplan");
}

pub const PROTOCOL: i32 = Protocol::Current as i32;
pub const OLDEST_PROTOCOL: i32 = Protocol::Oldest as i32;

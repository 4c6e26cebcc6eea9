//! What the operator hears from a master.

use std::fmt;

use tez_api::Time;
use tez_proto::Snapshot;

#[derive(Clone, Debug)]
pub struct Link {
    pub master_uid: String,
    /// The last one received, even if the link has since broken.
    pub snapshot: Option<Snapshot>,
    pub outage: Option<Outage>,
}

#[derive(Clone, Debug)]
pub struct Outage {
    pub since: Time,
    pub cause: OutageCause,
}

#[derive(Clone, Debug, PartialEq)]
pub enum OutageCause {
    Connecting,
    PodEnded,
    /// The master's certificate is not from this operator's authority, so waiting will not help.
    OtherAuthority,
    Error(String),
}

impl Link {
    pub fn connecting(master_uid: &str, now: Time) -> Self {
        let outage = Outage { since: now, cause: OutageCause::Connecting };
        Self { master_uid: master_uid.to_owned(), snapshot: None, outage: Some(outage) }
    }
}

impl fmt::Display for OutageCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Connecting => "connecting",
            Self::PodEnded => "the pod has ended",
            Self::OtherAuthority => "its certificate is from another authority",
            Self::Error(message) => message,
        })
    }
}

//! What the index asks its caller to do.

use tez_api::Meta;

use crate::{change::Change, objects::home::Home};

#[derive(Debug)]
#[allow(clippy::large_enum_variant)] // Nearly all are the large one.
pub enum Effect {
    /// The caller applies this change to the home's world, which it creates if there is none.
    Tell(Home, Change),
    /// Nothing has this home any more, so its world can go.
    Close(Home),
    /// The caller reads this settled DAG again, and puts it in if the index has no newer version by then.
    Fetch(String),
    /// This settled DAG's `ttlAfterFinished` is up. The caller deletes it if it still has this version.
    Delete(Meta),
}

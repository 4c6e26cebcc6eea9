//! Who decides about an object.

use std::fmt;

/// Within a namespace, each DAG and each pod has exactly one home at a time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Home {
    /// The session of this name, whether or not there is one.
    Session(String),
    /// The dispatcher has drivers, steps that only fail or pass, and DAGs that have yet to choose a session.
    Dispatcher,
}

impl fmt::Display for Home {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Session(name) => f.write_str(name),
            Self::Dispatcher => f.write_str("(dispatcher)"),
        }
    }
}

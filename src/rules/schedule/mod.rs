//! When a schedule's runs start and when they are removed.
//!
//! # Exactly once
//!
//! A nominal time goes through these steps, and each is decided only once the one before it can be seen:
//!
//! 1. Status takes it out of `waiting`, and lists a run that is Starting.
//! 2. An annotation repeats that, for backups that drop the status.
//! 3. Its DAGs are created. Their names are fixed, so doing that twice does no harm.
//! 4. Status says that the run is no longer Starting. Its DAGs are never created after that, and only then may they go.

mod intake;
mod planner;
mod ranges;
mod run;
mod turn;

pub use planner::Planner;
pub use turn::ScheduleAction;

#[cfg(test)]
mod tests;

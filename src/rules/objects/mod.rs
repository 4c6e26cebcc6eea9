//! Sessions, DAGs and pods as the rules see them: decoded, and with only what a decision depends on.

pub mod dag;
pub mod home;
pub mod link;
pub mod pod;
pub mod schedule;
pub mod session;

//! A session's conditions, which follow from the rest of its status.

use tez_api::{Condition, ConditionType, Conditions, Reason, SessionPhase, SessionStatus, Time, Why};

use crate::{
    objects::{pod::Pod, session::Session},
    session::retirement::mismatch,
};

/// An obstacle is something that only a person can remove.
pub fn conditions(
    session: &Session,
    status: &SessionStatus,
    master: Option<&Pod>,
    obstacle: Option<Why>,
    now: Time,
) -> Vec<Condition> {
    let old = &session.status;
    let since_last_edit = if old.observed_generation == session.meta.generation { &old.conditions[..] } else { &[] };
    let is_starting = status.phase == Some(SessionPhase::Initializing);
    let start_failure = match status.why() {
        Some(why) if why.reason.is_start_failure() => Some(why),
        // The next try does not clear a failure to start until it has succeeded.
        _ if is_starting => earlier_start_failure(since_last_edit),
        _ => None,
    };
    let stall = obstacle.or(start_failure);
    // Waking up is no news to a GitOps tool, so a session that was ready stays so.
    let is_changing = (is_starting && ConditionType::Ready.holds_in(since_last_edit).is_none())
        || master.is_some_and(|master| mismatch(master, session).is_some());
    let is_suspended = session.spec.as_ref().is_ok_and(|spec| spec.is_suspended() && !spec.is_template());
    let is_over = session.client().is_some() && status.end_time.is_some();
    let is_ready = stall.is_none() && !is_suspended && !is_changing && !is_over;

    let why = if is_ready { None } else { stall.clone().or(status.why()) };
    let why = why.unwrap_or(Why::new(Reason::Ready, ""));
    let conditions = Conditions { old: &old.conditions, generation: session.meta.generation, now };
    vec![
        conditions.next(ConditionType::Ready, is_ready, &why),
        conditions.next(ConditionType::Reconciling, is_changing && stall.is_none(), &why),
        conditions.next(ConditionType::Stalled, stall.is_some(), &why),
    ]
}

fn earlier_start_failure(conditions: &[Condition]) -> Option<Why> {
    let stalled = ConditionType::Stalled.holds_in(conditions)?;
    Some(Why::new(stalled.reason.clone().into(), &stalled.message)).filter(|why| why.reason.is_start_failure())
}

//! Conditions, which follow from the rest of a status.

use super::{Dag, Pod, Session, Why, master::unwanted, session::START_FAILURES};
use crate::api::{Condition, DagPhase, DagStatus, SessionPhase, SessionStatus, Time};

/// An obstacle is something that only a person can remove.
pub fn of_session(
    status: &mut SessionStatus,
    session: &Session,
    master: Option<&Pod>,
    obstacle: Option<Why>,
    now: Time,
) {
    let old = &session.status;
    let unedited = old.observed_generation == session.meta.generation;
    let kept = |kind: &str| old.conditions.iter().find(|it| unedited && it.kind == kind && it.status == "True");
    let own = Why::new(status.reason.clone().unwrap_or("Ready".into()), status.message.clone().unwrap_or_default());
    let starting = status.phase == Some(SessionPhase::Initializing);
    let failed_before = kept("Stalled").filter(|it| starting && START_FAILURES.contains(&it.reason.as_str()));
    let stalled = obstacle
        .clone()
        .or(START_FAILURES.contains(&own.reason.as_str()).then(|| own.clone()))
        .or(failed_before.map(|it| Why::new(&it.reason, it.message.clone().unwrap_or_default())));
    let suspended = session.spec.as_ref().is_ok_and(|spec| spec.is_suspended());
    // Waking up is no news to a GitOps tool.
    let changing = (starting && kept("Ready").is_none()) || master.is_some_and(|pod| unwanted(pod, session).is_some());
    let why = stalled.as_ref().unwrap_or(&own);
    let is_over = session.client().is_some() && status.end_time.is_some();
    let ready = stalled.is_none() && !suspended && !changing && !is_over;
    let takes_dags = Why::new("Ready", "");
    status.conditions = vec![
        condition(&old.conditions, "Ready", ready, if ready { &takes_dags } else { why }, now),
        condition(
            &old.conditions,
            "Reconciling",
            changing && stalled.is_none(),
            if ready { &takes_dags } else { why },
            now,
        ),
        condition(&old.conditions, "Stalled", stalled.is_some(), if ready { &takes_dags } else { why }, now),
    ];
    // The reason for a master's end decides whether the session wakes, so it stays until its pods have gone.
    if let Some(why) = obstacle.filter(|_| status.end_time.is_none() || status.phase == Some(SessionPhase::Shutdown)) {
        (status.reason, status.message) = (Some(why.reason), Some(why.message));
    }
}

pub fn of_dag(status: &mut DagStatus, dag: &Dag, now: Time) {
    let phase = status.phase.unwrap_or(DagPhase::Pending);
    let superseded = dag.spec.as_ref().is_ok_and(|spec| Some(spec.revision()) > status.revision);
    let finished = phase.is_finished() && !superseded;
    let failed = finished && phase.is_failure();
    let is_allowed = dag.spec.as_ref().is_ok_and(|spec| spec.allow_failure == Some(true));
    let is_stuck = matches!(
        status.reason.as_deref(),
        Some("NodeUnreachable" | "AuthorityChanged" | "DependencyCycle" | "QueueRefused")
    );
    let stalled = (failed && !is_allowed) || is_stuck;
    let brief = Why::new(status.reason.clone().unwrap_or(format!("{phase:?}")), "");
    let full = Why::new(&brief.reason, status.message.clone().unwrap_or_default());
    let old = &dag.status.conditions;
    status.conditions = vec![
        condition(old, "Complete", finished && !failed, &brief, now),
        condition(old, "Failed", failed, if failed { &full } else { &brief }, now),
        condition(old, "Finished", finished, &brief, now),
        condition(old, "Reconciling", !finished && !stalled, &brief, now),
        condition(old, "Stalled", stalled, if stalled { &full } else { &brief }, now),
    ];
    if !superseded && status.work_hash.as_ref().is_some_and(|work| *work != dag.work) {
        let why = Why::new("RevisionNotRaised", "the work was edited after it started; raise spec.revision to run it");
        status.conditions.push(condition(old, "SpecNotApplied", true, &why, now));
    }
}

pub fn condition(old: &[Condition], kind: &str, holds: bool, why: &Why, now: Time) -> Condition {
    let status = if holds { "True" } else { "False" };
    let same = old.iter().find(|condition| condition.kind == kind && condition.status == status);
    Condition {
        kind: kind.to_owned(),
        status: status.to_owned(),
        reason: why.reason.clone(),
        message: Some(why.message.clone()).filter(|message| !message.is_empty()),
        last_transition_time: same.map_or(now, |condition| condition.last_transition_time),
    }
}

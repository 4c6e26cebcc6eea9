//! A DAG's conditions, which follow from the rest of its status.

use tez_api::{Condition, ConditionType, Conditions, DagPhase, DagStatus, Reason, Time, Why};

use crate::objects::dag::Dag;

pub fn conditions(dag: &Dag, status: &DagStatus, now: Time) -> Vec<Condition> {
    let phase = status.phase.unwrap_or(DagPhase::Pending);
    let is_superseded = dag.valid_spec().is_some_and(|spec| Some(spec.revision()) > status.revision);
    let finished = phase.is_finished() && !is_superseded;
    let failed = finished && phase.is_failure();
    let may_fail = dag.valid_spec().is_some_and(|spec| spec.allow_failure == Some(true));
    let needs_a_person = matches!(
        status.reason,
        Some(Reason::NodeUnreachable | Reason::AuthorityChanged | Reason::DependencyCycle | Reason::QueueRefused)
    );
    let stalled = (failed && !may_fail) || needs_a_person;

    let reason = status.reason.clone().unwrap_or_else(|| Reason::Other(format!("{phase:?}")));
    let brief = Why::new(reason.clone(), "");
    let full = Why::new(reason, status.message.clone().unwrap_or_default());
    let conditions = Conditions { old: &dag.status.conditions, generation: dag.meta.generation, now };
    let mut all = vec![
        conditions.next(ConditionType::Complete, finished && !failed, &brief),
        conditions.next(ConditionType::Failed, failed, if failed { &full } else { &brief }),
        conditions.next(ConditionType::Finished, finished, &brief),
        conditions.next(ConditionType::Reconciling, !finished && !stalled, &brief),
        conditions.next(ConditionType::Stalled, stalled, if stalled { &full } else { &brief }),
    ];
    if !is_superseded && status.work_hash.as_ref().is_some_and(|work| *work != dag.work) {
        let message = "the work was edited after it started; raise spec.revision to run it";
        all.push(conditions.next(ConditionType::SpecNotApplied, true, &Why::new(Reason::RevisionNotRaised, message)));
    }
    all
}

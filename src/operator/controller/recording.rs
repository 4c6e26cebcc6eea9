//! An actor's part in history: it notices the runs that end, and adds what their master knows of them.

use tez_api::{DagStatus, Time};
use tez_proto::Record;
use tez_rules::{
    Dag,
    history::{self, Scene},
};

use super::actor::Actor;

impl Actor {
    /// Call this once the status is written, and before the world has it.
    pub(super) async fn record_dag(&mut self, old: &Dag, new: &DagStatus) {
        let (name, submission) = (&old.meta.name, old.status.submission.as_ref());
        if new.submission.is_some() {
            if submission.is_none() {
                self.attempt_starts.insert(name.clone(), Time::now());
            }
            return;
        }
        let began = self.attempt_starts.remove(name);
        let mut pods = self.world.workload().pods.values();
        let pod = submission.and_then(|it| pods.find(|pod| pod.meta.uid == it.master_uid));
        if let Some(record) = history::of_dag(old, new, Scene { pod, began, ..self.scene() }) {
            self.send_to_history(record, submission.map(|it| it.key.as_str())).await;
        }
    }

    /// Records the stock client's DAG with this key, or with none all that a master had when it ended.
    pub(super) async fn record_clients(&mut self, key: Option<&str>) {
        let Some(state) = self.world.as_session() else { return };
        let (Some(link), Some(session)) = (&state.link, &state.session) else { return };
        let pod = self.world.workload().pods.values().find(|pod| pod.meta.uid == link.master_uid);
        let client = session.spec.as_ref().ok().and_then(|spec| spec.client.as_ref());
        let mut records = Vec::new();
        for run in link.snapshot.iter().flat_map(|snapshot| &snapshot.runs) {
            let place = (link.master_uid.clone(), run.client.as_ref().map_or(0, |dag| dag.number));
            let is_recorded = place.0 == self.last_recorded.0 && place.1 <= self.last_recorded.1;
            if key.is_none_or(|key| key == run.key) && !is_recorded {
                let record = history::of_client(run, &session.meta.name, client, Scene { pod, ..self.scene() });
                records.extend(record.map(|record| (place, run.key.clone(), record)));
            }
        }
        for (place, run_key, mut record) in records {
            self.last_recorded = place;
            if record.summary.application_id.is_empty() {
                record.summary.application_id =
                    self.session().ok().and_then(|it| it.status.application_id.clone()).unwrap_or_default();
            }
            self.context.metrics.note_client_dag(&record.summary);
            self.send_to_history(record, key.map(|_| run_key.as_str())).await;
        }
    }

    fn scene(&self) -> Scene<'_> {
        let session = self.session().ok().and_then(|session| session.spec.as_deref().ok());
        Scene { namespace: &self.namespace, session, now: Time::now(), ..Default::default() }
    }

    async fn send_to_history(&self, mut record: Record, key: Option<&str>) {
        let Some(outbox) = &self.context.outbox else { return };
        if let (Some(master), Some(key)) = (&self.connection, key)
            && let Some(details) = master.recall(key).await
        {
            record.add(details);
        }
        outbox.add(&record);
    }
}

//! What a session asks of its queue, and what it does with the answer.

use jiff::SignedDuration;

use super::{Call, Pod, PodState, Rules, Session, Why, World, line::Dags, master::unwanted};
use crate::{
    api::{TezSessionSpec, Time},
    pods,
    proto::MasterState,
    queues::{Claim, Role},
};

/// A pause between two DAGs is not idleness.
const IDLE_AFTER: SignedDuration = SignedDuration::from_secs(5);

impl World {
    pub(super) fn live_pods(&self) -> u32 {
        self.pods.values().filter(|pod| pod.is_live()).count() as u32
    }

    /// The one that its pods are in, or else the one that its next pods will be in.
    fn queue(&self) -> Option<&str> {
        let of_session = self.session.as_ref().and_then(|session| session.spec.as_ref().ok()?.queue.as_deref());
        self.policy.charged(self.pods.values().find_map(|pod| pod.queue.as_deref()), of_session)
    }
}

impl Rules<'_> {
    /// How many more pods may be created under this claim.
    pub(super) fn room(&self, claim: &str, spec: &TezSessionSpec) -> u32 {
        let is_free = spec.queue.is_none() && (claim != self.world.name || self.world.queue().is_none());
        if is_free { u32::MAX } else { self.world.awards.get(claim).map_or(0, |award| award.more) }
    }

    pub(super) fn hindrance_to_pods(&self, claim: &str) -> Option<Why> {
        let hold = self.world.awards.get(claim).and_then(|award| award.hold.clone());
        self.world.refusal.as_ref().map(|refusal| refusal.why.clone()).or(hold)
    }

    /// Why this master should go once it has no DAG.
    pub(super) fn leaving(&self, master: &Pod, session: &Session) -> Option<&'static str> {
        unwanted(master, session).or((self.keep() == Some(0)).then_some("Reclaimed"))
    }

    fn keep(&self) -> Option<u32> {
        self.world.awards.get(&self.world.name)?.keep
    }

    pub(super) fn share(&mut self, ending: bool, dags: &Dags) {
        self.give_back_workers();
        let world = self.world;
        let Some(queue) = world.queue() else { return };
        let session = world.session.as_ref();
        let spec =
            world.master().and_then(|pod| Some(&pod.launch.as_ref()?.spec)).or_else(|| session?.spec.as_ref().ok());
        let (head, worker) = spec.map(pods::sizes).unwrap_or_default();
        let pods = if ending { 0 } else { world.live_pods() };
        let client = session.and_then(Session::client);
        let state = world.snapshot().map(|snapshot| snapshot.state());
        let has_work = dags.waiting
            || world.claimant().is_some()
            || state == Some(MasterState::Running)
            || (client.is_some() && state != Some(MasterState::Ready));
        let idle_since = world.snapshot().and_then(|snapshot| snapshot.idle_since_millis).map(Time::from_millis);
        let wanted = match self.pods_wanted.max(pods) {
            1 if has_work => 2,
            wanted => wanted,
        };
        let claim = Claim {
            queue: queue.to_owned(),
            role: if client.is_some() && session.is_some_and(|it| it.meta.owner.is_some()) {
                Role::Opened
            } else {
                Role::Session
            },
            head,
            worker,
            pods,
            used: world.pods.values().map(Pod::taken).sum(),
            needed: if has_work { wanted } else { 0 },
            wanted,
            idle: !has_work && idle_since.is_some_and(|since| self.elapsed(since, IDLE_AFTER)),
            since: dags.since.or(session.map(|it| it.meta.created)).filter(|_| pods == 0).unwrap_or_default(),
        };
        self.decision.claims.insert(world.name.clone(), claim);
    }

    /// The master chooses which, since it alone knows where tasks run.
    fn give_back_workers(&mut self) {
        let (world, most) = (self.world, self.keep().and_then(|pods| pods.checked_sub(1)));
        if world.snapshot().is_some_and(|snapshot| snapshot.worker_limit != most) {
            self.call(Call::LimitWorkers(most));
        }
        let surplus = self.keep().map_or(0, |keep| world.live_pods().saturating_sub(keep.max(1)));
        let unstarted = world.workers().filter(|pod| pod.is_live() && matches!(pod.state, PodState::Waiting(_)));
        unstarted.take(if most.is_some() { surplus as usize } else { 0 }).for_each(|pod| self.delete(pod));
    }
}

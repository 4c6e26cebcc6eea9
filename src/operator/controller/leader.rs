//! Leader election on a Lease. Every write is a compare-and-swap, and no two machines' clocks are compared.
//!
//! A leader that cannot renew stops acting well before another may take over, also if it cannot learn why.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime};
use kube::{Api, Client, api::PostParams};
use tez_k8s::requests::timely;
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until},
};

const LEASE: &str = "tez-operator";
const TAKE_OVER_AFTER: Duration = Duration::from_secs(15);
const ACT_FOR: Duration = Duration::from_secs(10);
const INTERVAL: Duration = Duration::from_secs(2);

pub struct Election {
    leases: Api<Lease>,
    pub identity: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    may_act_until: Option<Instant>,
    last_contact: Option<Instant>,
    /// The Lease's version, and when this replica first saw it.
    seen: Option<(Option<String>, Instant)>,
}

impl Election {
    pub fn new(client: Client, identity: String) -> Self {
        Self { leases: Api::default_namespaced(client), identity, state: Mutex::default() }
    }

    /// To be asked before each action, since a process that was paused runs on before its timers do.
    pub fn may_act(&self) -> bool {
        self.state().may_act_until.is_some_and(|end| Instant::now() < end)
    }

    pub fn is_in_touch(&self) -> bool {
        self.state().last_contact.is_some_and(|time| time.elapsed() < TAKE_OVER_AFTER)
    }

    /// Never returns. It announces the number of each term of office as that begins, and None as it ends.
    pub async fn campaign(&self, terms: watch::Sender<Option<u64>>) {
        for term in 0.. {
            while !self.claim().await {
                sleep(INTERVAL).await;
            }
            tracing::info!(identity = self.identity, "leading");
            terms.send_replace(Some(term));
            self.renew().await;
            terms.send_replace(None);
            tracing::warn!(identity = self.identity, "lost the lease");
        }
    }

    pub async fn resign(&self) {
        self.state().may_act_until = None;
        if let Ok(mut lease) = timely(self.leases.get(LEASE)).await
            && lease.spec.get_or_insert_default().holder_identity.take_if(|holder| *holder == self.identity).is_some()
            && let Err(error) = timely(self.leases.replace(LEASE, &PostParams::default(), &lease)).await
        {
            tracing::warn!(%error, "could not hand the lease over");
        }
    }

    async fn renew(&self) {
        while self.may_act() {
            let end = self.state().may_act_until.unwrap_or_else(Instant::now);
            tokio::select! {
                biased;
                () = sleep_until(end) => return,
                _ = async { sleep(INTERVAL).await; self.claim().await } => {}
            }
        }
    }

    async fn claim(&self) -> bool {
        timely(self.try_claim())
            .await
            .inspect_err(|error| tracing::warn!(%error, "could not claim the lease"))
            .unwrap_or(false)
    }

    async fn try_claim(&self) -> kube::Result<bool> {
        let started = Instant::now();
        let mut lease = self.leases.get_opt(LEASE).await?.unwrap_or_default();
        let unchanged_for = self.note(&lease);
        let spec = lease.spec.get_or_insert_default();
        if spec.holder_identity.as_ref().is_some_and(|holder| *holder != self.identity)
            && unchanged_for < TAKE_OVER_AFTER
        {
            self.state().may_act_until = None;
            return Ok(false);
        }
        spec.holder_identity = Some(self.identity.clone());
        spec.lease_duration_seconds = i32::try_from(TAKE_OVER_AFTER.as_secs()).ok();
        spec.renew_time = Some(MicroTime(jiff::Timestamp::now()));
        match lease.metadata.name.replace(LEASE.into()) {
            Some(_) => self.leases.replace(LEASE, &PostParams::default(), &lease).await?,
            None => self.leases.create(&PostParams::default(), &lease).await?,
        };
        self.state().may_act_until = Some(started + ACT_FOR);
        Ok(true)
    }

    /// Returns how long the Lease has been seen unchanged.
    fn note(&self, lease: &Lease) -> Duration {
        let (mut state, version) = (self.state(), &lease.metadata.resource_version);
        state.last_contact = Some(Instant::now());
        state.seen.take_if(|(seen, _)| seen != version);
        state.seen.get_or_insert((version.clone(), Instant::now())).1.elapsed()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, atomic::Ordering};

    use tokio::task::JoinHandle;

    use super::*;
    use crate::controller::fake_api::FakeApi;

    fn candidate(api: &FakeApi, name: &str) -> (Arc<Election>, JoinHandle<()>) {
        let election = Arc::new(Election::new(api.client(), name.into()));
        let own = election.clone();
        (election, tokio::spawn(async move { own.campaign(watch::channel(None).0).await }))
    }

    /// Lets the paused clock run, and returns for how many seconds each of the two could act.
    async fn seconds_in_office(first: &Election, second: &Election, seconds: u32) -> [u32; 2] {
        let mut counts = [0, 0];
        for _ in 0..seconds {
            sleep(Duration::from_secs(1)).await;
            assert!(!(first.may_act() && second.may_act()), "both may act");
            counts = [counts[0] + u32::from(first.may_act()), counts[1] + u32::from(second.may_act())];
        }
        counts
    }

    #[tokio::test(start_paused = true)]
    async fn a_leader_that_is_cut_off_stops_before_another_takes_over() {
        let api = FakeApi::default();
        let (first, _) = candidate(&api, "first");
        sleep(Duration::from_millis(100)).await;
        let (second, _) = candidate(&api.over_own_network(), "second");
        assert_eq!(seconds_in_office(&first, &second, 60).await, [60, 0]);
        api.is_cut_off.store(true, Ordering::Relaxed);
        let [old, new] = seconds_in_office(&first, &second, 30).await;
        assert!(old <= 10 && new >= 10 && !first.is_in_touch(), "{old} and {new}");
        api.is_cut_off.store(false, Ordering::Relaxed);
        assert_eq!(seconds_in_office(&first, &second, 60).await, [0, 60]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_leader_that_resigns_is_replaced_at_once() {
        let api = FakeApi::default();
        let (first, campaign) = candidate(&api, "first");
        sleep(Duration::from_millis(100)).await;
        let (second, _) = candidate(&api, "second");
        assert_eq!(seconds_in_office(&first, &second, 5).await, [5, 0]);
        campaign.abort();
        first.resign().await;
        assert!(matches!(seconds_in_office(&first, &second, 5).await, [0, 3..=5]));
    }
}

//! The operator's stream from one master. It reconnects for as long as it is kept, and renews the master's certificate.

use std::{
    mem::discriminant,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use tez_api::{
    Time,
    names::{Application, MASTER_PORT, OPERATOR},
};
use tez_proto::{
    AdmitRequest, ClaimRequest, ClientToken, OLDEST_PROTOCOL, PROTOCOL, RunDetails, RunKey, StopRequest, WatchRequest,
    WorkerFailure, WorkerLimit, dial, identity::Authority, master_client::MasterClient,
};
use tez_rules::{Call, Link, Outage, OutageCause};
use tokio::{sync::watch, task::JoinSet, time::Instant};
use tokio_rustls::rustls::{self, CertificateError};
use tonic::transport::Channel;

const CALL_TIMEOUT: Duration = Duration::from_secs(5);
const SNAPSHOT_LIMIT: usize = 16 << 20;

async fn dial_as_operator(
    address: SocketAddr,
    application: &Application,
    authority: &Authority,
) -> Result<MasterClient<Channel>> {
    let (name, own) = (application.master_name(), authority.for_client(OPERATOR)?);
    let channel = dial(address, &name, authority.certificate(), &own, Duration::from_secs(15)).await?;
    Ok(MasterClient::new(channel).max_decoding_message_size(SNAPSHOT_LIMIT))
}

/// For the gateway, whose replica may hold no stream from this master.
pub async fn admit(
    address: IpAddr,
    application: &Application,
    authority: &Authority,
    request: AdmitRequest,
) -> Result<ClientToken> {
    let reply = async {
        Ok(dial_as_operator((address, MASTER_PORT).into(), application, authority)
            .await?
            .admit(request)
            .await?
            .into_inner())
    };
    tokio::time::timeout(CALL_TIMEOUT, reply).await?
}

/// For the gateway too.
pub async fn claim(
    address: IpAddr,
    application: &Application,
    authority: &Authority,
    request: ClaimRequest,
) -> Result<()> {
    let reply = async {
        dial_as_operator((address, MASTER_PORT).into(), application, authority).await?.claim(request).await?;
        Ok(())
    };
    tokio::time::timeout(CALL_TIMEOUT, reply).await?
}

#[derive(Clone)]
struct State {
    link: Link,
    client: Option<MasterClient<Channel>>,
}

pub struct Connection {
    state: watch::Receiver<State>,
    _task: JoinSet<()>,
}

struct Keeper {
    address: SocketAddr,
    application: Application,
    authority: Arc<Authority>,
    state: watch::Sender<State>,
}

impl Connection {
    pub fn open(master_uid: &str, address: SocketAddr, application: Application, authority: Arc<Authority>) -> Self {
        let link = Link::connecting(master_uid, Time::now());
        let (sender, state) = watch::channel(State { link, client: None });
        let mut task = JoinSet::new();
        task.spawn(Keeper { address, application, authority, state: sender }.run());
        Self { state, _task: task }
    }

    pub fn link(&mut self) -> Link {
        self.state.borrow_and_update().link.clone()
    }

    /// Returns once `link` has something new.
    pub async fn changed(&mut self) {
        if self.state.changed().await.is_err() {
            std::future::pending().await
        }
    }

    /// `None` if the master has nothing on this run, is too old to tell, or does not answer.
    pub async fn recall(&self, key: &str) -> Option<RunDetails> {
        let mut client = self.state.borrow().client.clone()?;
        let reply = client.recall(RunKey { key: key.to_owned(), ..Default::default() });
        Some(tokio::time::timeout(CALL_TIMEOUT, reply).await.ok()?.ok()?.into_inner())
    }

    pub async fn call(&self, call: Call) -> Result<()> {
        let mut client = self.state.borrow().client.clone().context("the link is down")?;
        let reply = async {
            match call {
                Call::Submit(request) => client.submit(*request).await,
                Call::Kill { key, cause } => client.kill(RunKey { key, cause }).await,
                Call::Withdraw(key) => client.withdraw(RunKey { key, ..Default::default() }).await,
                Call::Acknowledge(key) => client.acknowledge(RunKey { key, ..Default::default() }).await,
                Call::LimitWorkers(most) => client.limit_workers(WorkerLimit { most }).await,
                Call::ReportFailure { pod, cause } => client.report_failure(WorkerFailure { pod, cause }).await,
                Call::StopIfIdle(reason) => client.stop_if_idle(StopRequest { reason: reason.into() }).await,
            }
        };
        tokio::time::timeout(CALL_TIMEOUT, reply).await.context("the master did not answer")??;
        Ok(())
    }
}

/// Every authority has the same name, so another one shows as a bad signature.
fn is_of_other_authority(error: &anyhow::Error) -> bool {
    let mut causes =
        error.chain().filter_map(|cause| cause.downcast_ref::<std::io::Error>()?.get_ref()?.downcast_ref());
    causes.any(|cause| {
        matches!(
            cause,
            rustls::Error::InvalidCertificate(CertificateError::BadSignature | CertificateError::UnknownIssuer)
        )
    })
}

impl Keeper {
    async fn run(self) {
        let mut opened = Instant::now();
        loop {
            let Err(error) = self.follow().await;
            // A standby that is claimed starts its master anew, in the same pod.
            if self.state.borrow().client.is_some() {
                opened = Instant::now();
            }
            let cause = if is_of_other_authority(&error) {
                OutageCause::OtherAuthority
            } else {
                OutageCause::Error(error.root_cause().to_string())
            };
            self.state.send_if_modified(|state| {
                let was_up = state.client.take().is_some();
                let outage = state.link.outage.get_or_insert(Outage { since: Time::now(), cause: cause.clone() });
                // The words of an error may differ each time, and are not worth a decision.
                let is_new_kind = discriminant(&outage.cause) != discriminant(&cause);
                outage.cause = cause;
                was_up || is_new_kind
            });
            // A starting master is asked often, since its first DAG is waiting.
            tokio::time::sleep((opened.elapsed() / 100).clamp(Duration::from_millis(40), Duration::from_secs(1))).await;
        }
    }

    async fn follow(&self) -> Result<std::convert::Infallible> {
        let mut client = dial_as_operator(self.address, &self.application, &self.authority).await?;
        let mut snapshots =
            client.watch(WatchRequest { oldest: OLDEST_PROTOCOL, newest: PROTOCOL }).await?.into_inner();
        let mut renewals = tokio::time::interval(self.authority.lifetime / 10);
        renewals.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                snapshot = snapshots.message() => {
                    let Some(snapshot) = snapshot? else { bail!("the master closed the stream") };
                    let known = OLDEST_PROTOCOL..=PROTOCOL;
                    ensure!(known.contains(&snapshot.protocol), "the master speaks protocol {}, not {known:?}", snapshot.protocol);
                    self.state.send_modify(|state| {
                        state.link.snapshot = Some(snapshot);
                        state.link.outage = None;
                        state.client = Some(client.clone());
                    });
                }
                _ = renewals.tick() => drop(client.renew(self.authority.for_master(&self.application)?).await?),
            }
        }
    }
}

//! Gives an application a standby, if one fits.
//!
//! The write that puts the client into the standby's spec is the lock. Only then is its master told, and from then on the
//! application has no other session, whatever goes wrong. So it never runs twice.

use axum::http::StatusCode;
use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, ResourceExt,
    api::{ListParams, PostParams},
};
use serde_json::{Value, from_value};
use tez_api::{
    SessionPhase, TezSession, TezSessionSpec, Time,
    names::{self, APPLICATION_LABEL, Application, STANDBY_LABEL},
};
use tez_k8s::{
    master,
    requests::{timely, untyped},
};
use tez_proto::ClaimRequest;
use tez_rules::PodState;

use super::{Call, Gateway, Rejection, application::Submission, refusal};

/// What an application would be given if there were no standby.
pub struct Wanted<'a> {
    pub template: &'a TezSessionSpec,
    pub spec: &'a TezSessionSpec,
    pub owner: &'a Option<Value>,
}

impl Gateway {
    /// Returns whether the application has a standby now.
    pub async fn use_standby(
        &self,
        call: &Call,
        submission: &Submission,
        wanted: &Wanted<'_>,
    ) -> Result<bool, Rejection> {
        let (Some(template), Some(1..)) = (&submission.template, wanted.template.standby) else { return Ok(false) };
        let sessions = untyped::<TezSession>(&self.client, &call.namespace);
        // The client may be repeating its call.
        if timely(sessions.get_opt(&super::application::session_name(&call.id)?)).await?.is_some() {
            return Ok(false);
        }
        let claimed = match self.labelled(call, APPLICATION_LABEL, &call.id).await?.pop() {
            None => self.claim(call, template, wanted).await?,
            claimed => claimed,
        };
        let Some(session) = claimed else { return Ok(false) };
        if session.spec.client.as_ref().is_none_or(|client| client.owner != call.caller.name) {
            return Err(refusal(format!("{} is taken", call.id)));
        }
        // With no master, the session has failed, and its report says so.
        if let Some(pod) = self.master_of(&session).await?
            && let PodState::Running { address } = pod.state
        {
            let application =
                Application { namespace: call.namespace.clone(), session: session.name_any(), id: pod.application_id };
            let told =
                master::claim(address, &application, &self.authority, request(submission, &session.spec, &call.id)?)
                    .await;
            told.map_err(|error| {
                Rejection(StatusCode::SERVICE_UNAVAILABLE, format!("the standby does not answer: {error}"))
            })?;
        }
        Ok(true)
    }

    async fn claim(&self, call: &Call, template: &str, wanted: &Wanted<'_>) -> Result<Option<TezSession>, Rejection> {
        for mut standby in self.labelled(call, STANDBY_LABEL, template).await? {
            let status = standby.status.clone().unwrap_or_default();
            let is_ready =
                status.phase == Some(SessionPhase::Ready) && status.reason.is_none() && status.end_time.is_none();
            if !is_ready || !standby.spec.is_standby() {
                continue;
            }
            let Some(master) = self.master_of(&standby).await?.filter(|pod| pod.is_live()) else { continue };
            // A driver knows its session with the defaults in it, and so does a pod.
            let in_force = master.role.launch().map(|launch| &*launch.spec).filter(|_| call.caller.driver.is_some());
            if !fits(in_force.unwrap_or(&standby.spec), status.queue.as_deref(), wanted, call) {
                continue;
            }
            let mut client = wanted.spec.client.clone();
            client.iter_mut().for_each(|client| client.claim_time = Some(Time::now()));
            let TezSessionSpec { idle_timeout, hadoop_user, .. } = wanted.spec.clone();
            standby.spec = TezSessionSpec { client, idle_timeout, hadoop_user, ..standby.spec };
            standby.metadata.owner_references = wanted.owner.clone().map(from_value).transpose()?;
            standby.labels_mut().remove(STANDBY_LABEL);
            standby.labels_mut().insert(APPLICATION_LABEL.into(), call.id.clone());
            let sessions = untyped::<TezSession>(&self.client, &call.namespace);
            match timely(sessions.replace(
                &standby.name_any(),
                &PostParams::default(),
                &from_value(tez_api::compact(&standby))?,
            ))
            .await
            {
                Err(kube::Error::Api(status)) if status.is_conflict() || status.is_not_found() => {}
                written => return Ok(written.map(|_| Some(standby))?),
            }
        }
        Ok(None)
    }

    pub async fn labelled(&self, call: &Call, label: &str, value: &str) -> Result<Vec<TezSession>, Rejection> {
        let sessions = untyped::<TezSession>(&self.client, &call.namespace);
        let found = timely(sessions.list(&ListParams::default().labels(&format!("{label}={value}")))).await?;
        Ok(found.into_iter().filter_map(|object| object.try_parse().ok()).collect())
    }

    pub async fn master_of(&self, session: &TezSession) -> Result<Option<tez_rules::Pod>, Rejection> {
        let pods = Api::<Pod>::namespaced(self.client.clone(), &session.namespace().unwrap_or_default());
        Ok(timely(pods.get_opt(&names::master_name(&session.name_any()))).await?.as_ref().and_then(tez_k8s::observe))
    }
}

/// A standby's size, queue and NetworkPolicy are fixed.
fn fits(
    standby: &TezSessionSpec,
    its_queue: Option<&str>,
    Wanted { template, spec, .. }: &Wanted,
    call: &Call,
) -> bool {
    let is_admitted = match &call.caller.driver {
        Some(_) => standby.client_peers.is_empty(),
        None => call.caller.name.starts_with(&format!("system:serviceaccount:{}:", call.namespace)),
    };
    is_admitted
        && standby.as_copy() == template.as_copy()
        && spec.queue.as_deref().is_none_or(|queue| Some(queue) == its_queue)
        && spec.master.memory_mb() <= standby.master.memory_mb()
        && spec.master.resources.cores() <= standby.master.resources.cores()
}

fn request(submission: &Submission, spec: &TezSessionSpec, id: &str) -> Result<ClaimRequest, Rejection> {
    let bytes = |text: &str| BASE64_STANDARD.decode(text).map_err(|error| refusal(error.to_string()));
    let millis = |length: jiff::SignedDuration| length.as_millis() as i64;
    Ok(ClaimRequest {
        application_id: id.to_owned(),
        user: spec.user().to_owned(),
        idle_timeout_millis: spec.idle_timeout().map(millis),
        client_timeout_millis: spec.client.as_ref().and_then(|client| client.timeout.length()).map_or(0, millis),
        launch: bytes(&submission.launch)?,
        settings: bytes(&submission.settings)?,
    })
}

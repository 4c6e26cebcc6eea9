//! The service that the client jar calls in place of YARN's ResourceManager: JSON over HTTPS.
//!
//! It keeps nothing of its own, so any replica can serve any call, and each call is safe to repeat.

mod access;
mod application;
mod listener;
mod looks;
mod standby;
mod throttle;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use access::{Access, Caller, Right};
use application::{Report, Submission};
use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, FromRequest, FromRequestParts, Path, Request, State},
    http::{StatusCode, header::AUTHORIZATION, request::Parts},
    response::{IntoResponse, Response},
    routing::post,
};
use futures::TryStreamExt;
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::{
    Api, Client, ResourceExt,
    api::{ListParams, Patch, PatchParams},
    runtime::wait::await_condition,
};
use listener::Peer;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, from_value, json};
use tez_api::{
    API_VERSION, DriverResult, Fragment, Meta, SessionPhase, TezDag, TezSession, TezSessionSpec, compact,
    names::{self, Application},
};
use tez_k8s::{
    master,
    requests::{ensure, kill_application, paged, timely, untyped},
};
use tez_proto::{AdmitRequest, identity::Authority};
use tez_rules::PodState;
use throttle::Throttle;
use tokio::time::Instant;

/// A Secret holds 1 MiB, and base64 adds a third.
const BODY_LIMIT: usize = 1300 << 10;

/// A driver's outputs have 64 KiB, and its message and log may be mostly escapes.
const RESULT_LIMIT: usize = 128 << 10;

/// How long a report waits for a master that is starting.
const HOLD: Duration = Duration::from_millis(500);

struct Gateway {
    client: Client,
    authority: Arc<Authority>,
    access: Access,
    throttle: Throttle,
    pages_url: String,
}

/// The client jar repeats a call that ends in 5xx, and shows the message of any other.
#[derive(Debug)]
struct Rejection(StatusCode, String);

type Reply<T> = Result<Json<T>, Rejection>;

/// A call from a caller whose token is good.
struct Call {
    namespace: String,
    /// The application that it is about, if any.
    id: String,
    caller: Caller,
}

#[derive(Deserialize)]
struct Address {
    namespace: String,
    #[serde(default)]
    id: String,
}

struct Body<T>(T);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Inquiry {
    client: String,
    /// Set by a client that holds a lease.
    timeout_secs: Option<u32>,
}

pub async fn serve(
    addresses: &[SocketAddr],
    client: Client,
    authority: Arc<Authority>,
    pages_url: String,
) -> anyhow::Result<()> {
    let gateway = Arc::new(Gateway {
        access: Access::new(client.clone()),
        throttle: Throttle::new(),
        client,
        authority,
        pages_url,
    });
    let calls = Router::new()
        .route("/submit", post(submit))
        .route("/report", post(report))
        .route("/kill", post(kill))
        .route("/looks", post(looks::list))
        .route("/answer", post(looks::answer).layer(DefaultBodyLimit::max(RESULT_LIMIT)))
        .route("/result", post(keep_result).layer(DefaultBodyLimit::max(RESULT_LIMIT)));
    let routes = Router::new()
        .route("/v1/namespaces/{namespace}/applications", post(list))
        .nest("/v1/namespaces/{namespace}/applications/{id}", calls);
    let routes = routes.layer(DefaultBodyLimit::max(BODY_LIMIT)).with_state(gateway.clone());
    listener::serve(
        tokio::net::TcpListener::bind(addresses).await?,
        routes,
        &gateway.authority,
        gateway.client.default_namespace(),
    )
    .await
}

async fn submit(
    State(gateway): State<Arc<Gateway>>,
    call: Call,
    Body(mut submission): Body<Submission>,
) -> Reply<Value> {
    let sessions = Api::<TezSession>::namespaced(gateway.client.clone(), &call.namespace);
    let (template, owner) = match &call.caller.driver {
        Some(driver) => {
            let dag = gateway.access.dag_of(driver, &call.namespace).await?;
            // The room that was kept for this session is in the driver's own queue.
            submission.queue = None;
            submission.template = Some(driver.session_name.clone());
            ((*driver.session).clone(), Some(dag.owner_references("TezDag")))
        }
        None => {
            submission.template.take_if(|name| name.is_empty());
            (gateway.template(&call, submission.template.as_deref()).await?, None)
        }
    };
    let name = application::session_name(&call.id)?;
    let mut spec = submission.session(&template, &call.id, &call.caller.name)?;
    if let Some(driver) = &call.caller.driver {
        let labels = json!({names::APPLICATION_LABEL: driver.pod.application_id});
        spec.client_peers = vec![Fragment(json!({"podSelector": {"matchLabels": labels}}))];
    }
    if gateway
        .use_standby(&call, &submission, &standby::Wanted { template: &template, spec: &spec, owner: &owner })
        .await?
    {
        return Ok(Json(json!({})));
    }
    let object = json!({"apiVersion": API_VERSION, "kind": "TezSession", "metadata": {"name": name, "ownerReferences": owner}, "spec": compact(&spec)});
    ensure(&untyped::<TezSession>(&gateway.client, &call.namespace), &from_value(object)?).await?;
    let session = timely(sessions.get(&name)).await?;
    if session.spec.client.as_ref().is_none_or(|client| client.owner != call.caller.name) {
        return Err(refusal(format!("{} is taken", call.id)));
    }
    let secret = json!({
        "metadata": {"name": names::client_secret(&name), "ownerReferences": Meta::of(&session.metadata).owner_references("TezSession")},
        "immutable": true,
        "data": {"launch": submission.launch, "settings": submission.settings},
    });
    ensure(&Api::<Secret>::namespaced(gateway.client.clone(), &call.namespace), &from_value(secret)?).await?;
    Ok(Json(json!({})))
}

async fn report(State(gateway): State<Arc<Gateway>>, call: Call, Body(inquiry): Body<Inquiry>) -> Reply<Report> {
    let session = gateway.once_started(gateway.session(&call).await?).await;
    let mut report = Report::of(&session, &call.id).ok_or_else(|| not_found(&call.id))?;
    report.link_to(&gateway.pages_url, &call.namespace);
    if report.has_master() && session.spec.kerberos.is_some() && session.spec.client.is_none() {
        // Code that runs there gets the tokens of the session's principal.
        return Err(refusal("a client cannot attach to a session with `kerberos`; use it as a template"));
    }
    if report.has_master()
        && let Some(pod) = gateway.master_of(&session).await?
        && let PodState::Running { address } = pod.state
    {
        // A standby's certificate is for the id that its pod was started with.
        let application =
            Application { namespace: call.namespace, session: session.name_any(), id: pod.application_id };
        let request = AdmitRequest {
            client: call.caller.client_name(&inquiry.client),
            timeout_millis: inquiry.timeout_secs.map(|seconds| i64::from(seconds) * 1000),
        };
        let give_up = Instant::now() + HOLD;
        loop {
            match master::admit(address, &application, &gateway.authority, request.clone()).await {
                Ok(token) => break report.reach(address, &application, &token),
                // A standby counts as ready while its master starts.
                Err(_) if Instant::now() < give_up => tokio::time::sleep(HOLD / 25).await,
                Err(error) => break report.diagnostics = format!("the master does not answer: {}", error.root_cause()),
            }
        }
    }
    Ok(Json(report))
}

/// A caller sees its own applications, or all if it may attach to all.
async fn list(State(gateway): State<Arc<Gateway>>, call: Call) -> Reply<Vec<Report>> {
    let sees_all = match gateway.access.require(&call.caller, Right::Attach, &call.namespace, None).await {
        Err(Rejection(StatusCode::FORBIDDEN, _)) => false,
        allowed => allowed.map(|()| true)?,
    };
    let mut sessions = paged(untyped::<TezSession>(&gateway.client, &call.namespace), "");
    let mut reports = Vec::<Report>::new();
    while let Some(object) = sessions.try_next().await? {
        // A session that does not decode has no master.
        let Ok(session) = object.try_parse::<TezSession>() else { continue };
        let is_own = session.spec.client.as_ref().is_some_and(|client| client.owner == call.caller.name);
        if is_own || sees_all && !session.spec.is_standby() {
            reports.extend(Report::listed(&session));
        }
    }
    for report in &mut reports {
        report.link_to(&gateway.pages_url, &call.namespace);
    }
    Ok(Json(reports))
}

/// A session that was made from a manifest is not a client's to end.
async fn kill(State(gateway): State<Arc<Gateway>>, call: Call) -> Reply<Value> {
    let session = gateway.session(&call).await?;
    let has_ended = session.status.as_ref().is_some_and(|status| status.phase == Some(SessionPhase::Shutdown));
    if session.spec.client.as_ref().is_some_and(|client| client.killed != Some(true) && !has_ended) {
        kill_application(&gateway.client, &call.namespace, &session.name_any()).await?;
    }
    Ok(Json(json!({"done": has_ended || session.spec.client.is_none()})))
}

/// Puts a driver's result into its DAG's status, where it outlasts the pod. Only that attempt's own pod can.
async fn keep_result(
    State(gateway): State<Arc<Gateway>>,
    call: Call,
    Body(result): Body<DriverResult>,
) -> Reply<Value> {
    let driver = call.caller.driver.ok_or_else(|| refusal("only a driver has a result"))?;
    let dag = application::checked_name(&driver.dag)?;
    let steps = json!([
        {"op": "test", "path": "/status/submission/masterUid", "value": driver.pod.meta.uid},
        {"op": "add", "path": "/status/submission/result", "value": compact(&result)},
    ]);
    let (dags, patch) = (untyped::<TezDag>(&gateway.client, &driver.namespace), Patch::<()>::Json(from_value(steps)?));
    timely(dags.patch_status(dag, &PatchParams::default(), &patch)).await?;
    Ok(Json(json!({})))
}

impl Gateway {
    async fn template(&self, call: &Call, name: Option<&str>) -> Result<TezSessionSpec, Rejection> {
        self.access.require(&call.caller, Right::Start, &call.namespace, name).await?;
        let Some(name) = name else { return Ok(Default::default()) };
        let sessions = Api::<TezSession>::namespaced(self.client.clone(), &call.namespace);
        let found = timely(sessions.get_opt(application::checked_name(name)?)).await?;
        Ok(found.ok_or_else(|| refusal(format!("there is no TezSession {name} to take as the template")))?.spec)
    }

    /// The application's session, if the caller may use it.
    async fn session(&self, call: &Call) -> Result<TezSession, Rejection> {
        let sessions = Api::<TezSession>::namespaced(self.client.clone(), &call.namespace);
        let mut found = timely(sessions.get_opt(&application::session_name(&call.id)?)).await?;
        if found.is_none() {
            found = self.labelled(call, names::APPLICATION_LABEL, &call.id).await?.pop();
        }
        if found.is_none() {
            let of_application =
                ListParams::default().labels(&format!("{}={}", names::APPLICATION_LABEL, call.id)).limit(1);
            let pods =
                timely(Api::<Pod>::namespaced(self.client.clone(), &call.namespace).list(&of_application)).await?;
            if let Some(name) = pods.iter().find_map(|pod| pod.labels().get(names::SESSION_LABEL)) {
                found = timely(sessions.get_opt(name)).await?;
            }
        }
        let session = found.filter(|session| !session.spec.is_standby()).ok_or_else(|| not_found(&call.id))?;
        if session.spec.client.as_ref().is_none_or(|client| client.owner != call.caller.name) {
            self.access.require(&call.caller, Right::Attach, &call.namespace, Some(&session.name_any())).await?;
        }
        Ok(session)
    }

    /// Waits a little for a session that is starting. Its client would otherwise ask again and again, or too late.
    async fn once_started(&self, session: TezSession) -> TezSession {
        let has_started = |session: Option<&TezSession>| {
            session.is_none_or(|it| {
                it.status
                    .as_ref()
                    .and_then(|status| status.phase)
                    .is_some_and(|phase| phase != SessionPhase::Initializing)
            })
        };
        if has_started(Some(&session)) {
            return session;
        }
        let sessions = Api::<TezSession>::namespaced(self.client.clone(), &session.namespace().unwrap_or_default());
        let later = tokio::time::timeout(HOLD, await_condition(sessions, &session.name_any(), has_started)).await;
        later.ok().and_then(Result::ok).flatten().unwrap_or(session)
    }
}

fn refusal(message: impl Into<String>) -> Rejection {
    Rejection(StatusCode::BAD_REQUEST, message.into())
}

fn not_found(id: &str) -> Rejection {
    Rejection(StatusCode::NOT_FOUND, format!("there is no {id}, or it has ended"))
}

impl FromRequestParts<Arc<Gateway>> for Call {
    type Rejection = Rejection;

    async fn from_request_parts(parts: &mut Parts, gateway: &Arc<Gateway>) -> Result<Self, Rejection> {
        let peer: &Arc<Peer> = parts.extensions.get().ok_or_else(|| refusal("the caller has no address"))?;
        gateway.throttle.admit(peer.address)?;
        let token = parts.headers.get(AUTHORIZATION).and_then(|header| header.to_str().ok()?.strip_prefix("Bearer "));
        let caller = gateway.access.identify(token.unwrap_or_default()).await?;
        let Path(Address { namespace, id }) =
            Path::from_request_parts(parts, gateway).await.map_err(|error| refusal(error.body_text()))?;
        application::checked_name(&namespace)?;
        Ok(Self { namespace, id, caller })
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Rejection;

    async fn from_request(request: Request, state: &S) -> Result<Self, Rejection> {
        Json::from_request(request, state).await.map(|Json(body)| Self(body)).map_err(|error| match error.status() {
            StatusCode::PAYLOAD_TOO_LARGE => {
                refusal("the client's settings, compressed, and its tokens are over 975 KiB")
            }
            _ => refusal(error.body_text()),
        })
    }
}

impl IntoResponse for Rejection {
    fn into_response(self) -> Response {
        (self.0, Json(json!({"message": self.1}))).into_response()
    }
}

impl From<kube::Error> for Rejection {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) if status.code < 500 && status.code != 429 => refusal(status.message),
            kube::Error::SerdeError(error) => error.into(),
            error => Self(StatusCode::SERVICE_UNAVAILABLE, error.to_string()),
        }
    }
}

impl From<serde_json::Error> for Rejection {
    fn from(error: serde_json::Error) -> Self {
        refusal(error.to_string())
    }
}

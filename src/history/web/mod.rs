//! The pages. Whoever serves them puts a `Viewer` into each request's extensions.

mod guard;
mod live;
mod past;

use askama::Template;
use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    middleware,
    response::{Html, IntoResponse, Response},
    routing::{get, post},
};
use kube::Client;

use crate::{History, view::Block};

pub use guard::serve_on_loopback;

#[derive(Clone)]
pub struct Viewer {
    pub history: History,
    /// With the viewer's own rights. There is none for local runs.
    pub client: Option<Client>,
}

#[derive(Debug)]
pub struct Failure(pub StatusCode, pub String);

#[derive(Template, Default)]
#[template(path = "page.html")]
struct Page {
    /// The path of the part of the site that it is in.
    section: &'static str,
    title: String,
    blocks: Vec<Block>,
    /// Whether it reloads its content while it is open.
    is_live: bool,
}

type Reply = Result<Page, Trouble>;

/// A failure, as a page.
struct Trouble(Failure);

pub fn pages() -> Router {
    let file = |kind: &'static str, content: &'static str| get(async move || ([(CONTENT_TYPE, kind)], content));
    Router::new()
        .route("/", get(live::overview))
        .route("/dags/{namespace}/{name}", get(live::dag))
        .route("/dags/{namespace}/{name}/cancel", post(live::cancel))
        .route("/dags/{namespace}/{name}/rerun", post(live::rerun))
        .route("/sessions/{namespace}/{name}", get(live::session))
        .route("/sessions/{namespace}/{name}/cancel", post(live::cancel_query))
        .route("/pipelines", get(live::pipelines))
        .route("/pipelines/{namespace}/{name}", get(live::pipeline))
        .route("/schedules/{namespace}/{name}", get(live::schedule))
        .route("/runs", get(past::runs))
        .route("/runs/{id}", get(past::run))
        .route("/compare", get(past::compare))
        .route("/usage", get(past::usage))
        .route("/style.css", file("text/css", include_str!("style.css")))
        .route("/live.js", file("text/javascript", include_str!("live.js")))
        .route("/icon.svg", file("image/svg+xml", include_str!("icon.svg")))
        .fallback(async || not_found("There is no such page."))
        .layer(middleware::from_fn(guard::same_origin))
}

fn not_found(message: impl Into<String>) -> Trouble {
    Trouble(Failure(StatusCode::NOT_FOUND, message.into()))
}

/// For a part of a page, whose other parts do not need it.
fn or_trouble(block: anyhow::Result<Block>) -> Block {
    block.unwrap_or_else(|error| Block::Trouble(tez_k8s::explained(&error)))
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        let status = match error.downcast_ref() {
            Some(kube::Error::Api(status)) => StatusCode::from_u16(status.code).ok(),
            _ => None,
        };
        Self(status.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR), tez_k8s::explained(&error))
    }
}

impl<E: Into<anyhow::Error>> From<E> for Trouble {
    fn from(error: E) -> Self {
        Self(error.into().into())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}

impl IntoResponse for Trouble {
    fn into_response(self) -> Response {
        let Failure(status, message) = self.0;
        let title = if status.is_client_error() { status.canonical_reason() } else { None };
        let title = title.unwrap_or("That did not work").into();
        (status, Page { title, blocks: vec![Block::Trouble(message)], ..Default::default() }).into_response()
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        self.render().map(Html).map_err(|error| Failure::from(anyhow::Error::from(error))).into_response()
    }
}

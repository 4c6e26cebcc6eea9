//! Keeps other sites, and other users of this machine, from acting as the viewer.

use anyhow::Result;
use axum::{
    extract::{Request, State},
    http::{
        HeaderValue, StatusCode,
        header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, COOKIE, HOST, ORIGIN, SET_COOKIE, X_CONTENT_TYPE_OPTIONS},
    },
    middleware::{self, Next},
    response::{IntoResponse, Redirect, Response},
};
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;

use super::{Failure, Trouble, Viewer, pages};

const POLICY: &str = "default-src 'self'; frame-ancestors 'none'; form-action 'self'; base-uri 'none'";

fn header<'a>(request: &'a Request, name: &str) -> &'a str {
    request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

pub async fn same_origin(request: Request, next: Next) -> Response {
    // A browser sets these two itself, and no page can change them. It sends the first only over HTTPS or to localhost.
    let is_own = match header(&request, "sec-fetch-site") {
        "" => {
            header(&request, ORIGIN.as_str()).split_once("://").map(|(_, host)| host)
                == Some(header(&request, HOST.as_str()))
        }
        site => site == "same-origin",
    };
    if !request.method().is_safe() && !is_own {
        return Failure(StatusCode::FORBIDDEN, "Only these pages' own buttons can do that.".into()).into_response();
    }
    let mut response = next.run(request).await;
    for (name, value) in
        [(CONTENT_SECURITY_POLICY, POLICY), (X_CONTENT_TYPE_OPTIONS, "nosniff"), (CACHE_CONTROL, "no-store")]
    {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Hands `announce` the URL that lets a browser in, and serves until it is dropped.
pub async fn serve_on_loopback(listener: TcpListener, viewer: Viewer, announce: impl FnOnce(&str)) -> Result<()> {
    let (port, key) = (listener.local_addr()?.port(), hex::encode(rand::random::<[u8; 16]>()));
    announce(&format!("http://localhost:{port}/?key={key}"));
    let routes = pages().layer(axum::Extension(viewer)).layer(middleware::from_fn_with_state((port, key), has_key));
    Ok(axum::serve(listener, routes).await?)
}

/// A site that has its name resolve to this machine gets no cookie of localhost's, so the key stops that too.
async fn has_key(State((port, key)): State<(u16, String)>, request: Request, next: Next) -> Response {
    let cookie = format!("tez-{port}={key}");
    let is_same = |given: &str, wanted: &str| Sha256::digest(given) == Sha256::digest(wanted);
    if is_same(request.uri().query().unwrap_or_default(), &format!("key={key}")) {
        return ([(SET_COOKIE, format!("{cookie}; HttpOnly; SameSite=Lax; Path=/"))], Redirect::to("/"))
            .into_response();
    }
    if request.uri().path() == "/style.css"
        || header(&request, COOKIE.as_str()).split("; ").any(|it| is_same(it, &cookie))
    {
        return next.run(request).await;
    }
    Trouble(Failure(StatusCode::UNAUTHORIZED, "First open the link that `kubectl tez ui` has printed.".into()))
        .into_response()
}

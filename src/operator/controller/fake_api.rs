//! For tests: an API server that holds one object, and refuses a write that does not name its version.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, Ordering},
};

use axum::{
    Json, Router,
    body::Bytes,
    http::{Method, StatusCode},
};
use kube::Client;
use serde_json::{Value, json};

#[derive(Clone, Default)]
pub struct FakeApi {
    object: Arc<Mutex<Value>>,
    /// Requests are not answered while this is set.
    pub is_cut_off: Arc<AtomicBool>,
}

impl FakeApi {
    /// The same server over a network of its own.
    pub fn over_own_network(&self) -> Self {
        Self { object: self.object.clone(), is_cut_off: Arc::default() }
    }

    pub fn client(&self) -> Client {
        let api = self.clone();
        let answer = async move |method: Method, body: Bytes| {
            if api.is_cut_off.load(Ordering::Relaxed) {
                std::future::pending::<()>().await;
            }
            match api.answer(&method, serde_json::from_slice(&body).unwrap_or_default()) {
                Ok(object) => (StatusCode::OK, Json(object)),
                Err((code, reason)) => {
                    (code, Json(json!({"status": "Failure", "reason": reason, "code": code.as_u16()})))
                }
            }
        };
        Client::new(Router::new().fallback(answer), "default")
    }

    fn answer(&self, method: &Method, mut new: Value) -> Result<Value, (StatusCode, &'static str)> {
        let mut stored = self.object.lock().unwrap();
        let version = stored["metadata"]["resourceVersion"].clone();
        if method != Method::GET {
            if new["metadata"]["resourceVersion"] != version {
                return Err((StatusCode::CONFLICT, "Conflict"));
            }
            new["metadata"]["resourceVersion"] = json!(format!("{}1", version.as_str().unwrap_or_default()));
            *stored = new;
        }
        if stored.is_null() { Err((StatusCode::NOT_FOUND, "NotFound")) } else { Ok(stored.clone()) }
    }
}

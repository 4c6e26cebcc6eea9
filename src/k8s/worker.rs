//! The operator's one call to a worker, which tells it where its master is.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use tez_api::names::{Application, MASTER_PORT};
use tez_proto::{identity::Authority, introduction};
use tokio::{task::JoinSet, time::Instant};

/// Tries until the worker has heard it, or until this is dropped. A worker that knows its master takes no such call.
pub struct Introduction {
    _task: JoinSet<()>,
}

impl Introduction {
    pub fn begin(worker: IpAddr, master: IpAddr, application: Application, authority: Arc<Authority>) -> Self {
        let mut task = JoinSet::new();
        task.spawn(async move {
            let (worker, began) = (SocketAddr::new(worker, MASTER_PORT), Instant::now());
            while introduction::tell(worker, &application.worker_name(), &authority, master).await.is_err() {
                tokio::time::sleep((began.elapsed() / 10).clamp(Duration::from_millis(40), Duration::from_secs(2)))
                    .await;
            }
        });
        Self { _task: task }
    }
}

//! What one person may read of history, wherever that is kept.

use std::sync::Arc;

use anyhow::Result;
use prost::Message;
use tez_api::RunSummary;
use tez_proto::{Record, RunRecords};

use crate::{
    query::{Search, UsageRow},
    remote::Remote,
    store::{Scope, Store},
};

#[derive(Clone)]
pub enum History {
    Stored(Store, Scope),
    Remote(Arc<Remote>),
}

impl History {
    pub fn of_cluster(mut config: kube::Config) -> Result<Self> {
        // The API server answers 503 while history is down, and the client would try again for minutes.
        config.default_retry = false;
        Ok(Self::Remote(Arc::new(Remote::new(config.try_into()?))))
    }

    pub async fn search(&self, search: &Search) -> Result<Vec<RunSummary>> {
        match self {
            Self::Stored(store, scope) => store.search(search, scope).await,
            Self::Remote(remote) => Ok(serde_json::from_slice(&remote.get("runs", search).await?)?),
        }
    }

    /// The newest run with this id or name, or of the DAG, application or query with this id.
    pub async fn find(&self, namespace: Option<&str>, known_as: &str) -> Result<Option<Record>> {
        let search =
            Search { namespace: namespace.unwrap_or_default().into(), known_as: known_as.into(), ..Default::default() };
        let message = match self {
            _ if known_as.is_empty() => None,
            Self::Stored(store, scope) => store.record(&search, scope).await?,
            Self::Remote(remote) => RunRecords::decode(&remote.get("record", &search).await?[..])?.records.pop(),
        };
        Ok(message.as_ref().map(Record::from_message).transpose()?)
    }

    /// The last runs of the same work that succeeded before this one.
    pub async fn earlier(&self, run: &RunSummary) -> Result<Vec<RunSummary>> {
        let search = Search {
            namespace: run.namespace.clone(),
            works: run.work.clone(),
            phase: "Succeeded".into(),
            before: run.finish_time.0.as_millisecond(),
            limit: 9,
            ..Default::default()
        };
        self.search(&search).await
    }

    pub async fn usage(&self, search: &Search) -> Result<Vec<UsageRow>> {
        match self {
            Self::Stored(store, scope) => store.usage(search, scope).await,
            Self::Remote(remote) => Ok(serde_json::from_slice(&remote.get("usage", search).await?)?),
        }
    }

    /// Those that have runs.
    pub async fn namespaces(&self) -> Result<Vec<String>> {
        match self {
            Self::Stored(_, Some(namespaces)) => Ok(namespaces.clone()),
            Self::Stored(store, None) => store.namespaces().await,
            Self::Remote(remote) => Ok(serde_json::from_slice(&remote.get("namespaces", &Search::default()).await?)?),
        }
    }
}

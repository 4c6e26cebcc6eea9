//! Writes the queues' status and metrics, at most once a second.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use kube::{Api, api::ApiResource};
use tez_api::{QueueStatus, TezQueue};
use tez_k8s::requests::write_status;
use tez_rules::queues::Queue;

use super::{Context, quota::QuotaManager};

pub async fn keep(context: Arc<Context>, quotas: Arc<QuotaManager>) {
    let mut _shares = Vec::new();
    loop {
        quotas.changed.notified().await;
        let Some(survey) = quotas.survey() else { continue };
        _shares = survey.iter().map(|(queue, usage, _)| context.metrics.share_of_queue(queue, *usage)).collect();
        for (queue, _, status) in survey.iter().filter(|(queue, _, status)| queue.status != *status) {
            if let Err(error) = write(&context, queue, status).await {
                tracing::info!(%error, queue = queue.meta.name, "its status will be written again");
                quotas.changed.notify_one();
            }
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

async fn write(context: &Context, queue: &Queue, status: &QueueStatus) -> Result<()> {
    anyhow::ensure!(context.election.may_act(), "this replica does not hold the lease");
    let api = Api::all_with(context.client.clone(), &ApiResource::erase::<TezQueue>(&()));
    Ok(write_status(&api, &queue.meta, status).await.map(drop)?)
}

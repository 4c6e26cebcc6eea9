//! Holds runs' records until history has them. Nothing waits for history: what does not fit is dropped and counted.

use std::{
    collections::VecDeque,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::Result;
use prometheus_client::metrics::{counter::Counter, gauge::Gauge};
use prost::Message;
use tez_proto::{Record, RunRecord, RunRecords};
use tokio::sync::Notify;

const MOST_BYTES: usize = 64 << 20;
/// Past this, a record goes without its details, so that the rest of the room holds many summaries.
const BYTES_FOR_DETAILS: usize = 48 << 20;
const BATCH_BYTES: usize = 1 << 20;
const RETRY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Outbox {
    queue: Mutex<VecDeque<RunRecord>>,
    added: Notify,
    pub bytes: Gauge,
    pub lost: Counter,
    pub cut: Counter,
}

impl Outbox {
    pub fn add(&self, record: &Record) {
        let mut message = record.to_message();
        let mut queue = self.queue();
        let held = self.bytes.get() as usize;
        if held + message.encoded_len() > BYTES_FOR_DETAILS {
            message.details = Vec::new();
            if held + message.encoded_len() > MOST_BYTES {
                self.lost.inc();
                return;
            }
            self.cut.inc();
        }
        self.bytes.inc_by(message.encoded_len() as i64);
        queue.push_back(message);
        self.added.notify_one();
    }

    /// Never returns. History ignores a record that it has, so a batch whose answer is lost is simply sent again.
    pub async fn deliver<F: Future<Output = Result<()>>>(&self, send: impl Fn(Vec<u8>) -> F) {
        let mut is_failing = false;
        loop {
            let batch = self.next_batch();
            if batch.records.is_empty() {
                self.added.notified().await;
                continue;
            }
            match send(batch.encode_to_vec()).await {
                Ok(()) => {
                    is_failing = false;
                    for sent in self.queue().drain(..batch.records.len()) {
                        self.bytes.dec_by(sent.encoded_len() as i64);
                    }
                }
                Err(error) => {
                    if !std::mem::replace(&mut is_failing, true) {
                        tracing::warn!(error = format!("{error:#}"), "history takes no records, so they wait here");
                    }
                    tokio::time::sleep(RETRY).await;
                }
            }
        }
    }

    /// For a replica that is about to exit.
    pub async fn drain(&self) {
        while !self.queue().is_empty() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    pub fn waiting(&self) -> usize {
        self.queue().len()
    }

    fn next_batch(&self) -> RunRecords {
        let (mut records, mut bytes) = (Vec::new(), 0);
        for record in self.queue().iter() {
            if bytes > BATCH_BYTES {
                break;
            }
            bytes += record.encoded_len();
            records.push(record.clone());
        }
        RunRecords { records }
    }

    fn queue(&self) -> MutexGuard<'_, VecDeque<RunRecord>> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn in_an_outage_details_give_way_first_and_what_is_lost_is_counted() {
        let (outbox, mut record) = (Outbox::default(), Record::default());
        record.summary.message = "m".repeat(1 << 20);
        record.details.sql = "s".repeat(10 << 20);
        for _ in 0..30 {
            outbox.add(&record);
        }
        assert_eq!((outbox.waiting(), outbox.cut.get(), outbox.lost.get()), (23, 19, 7));

        let (tries, delivered) = (Counter::<u64>::default(), Counter::<u64>::default());
        let send = async |batch: Vec<u8>| {
            anyhow::ensure!(tries.inc() > 2, "history is down");
            delivered.inc_by(RunRecords::decode(&batch[..])?.records.len() as u64);
            Ok(())
        };
        tokio::select! {
            () = outbox.deliver(send) => unreachable!(),
            () = outbox.drain() => assert_eq!((delivered.get(), outbox.bytes.get()), (23, 0)),
        }
    }
}

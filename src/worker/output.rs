//! A JVM's output, on its way to the pod's log and to the master.

use std::{
    collections::VecDeque,
    io::{self, Write},
    sync::OnceLock,
    time::{Duration, Instant},
};

use tez_api::logs::NEXT_TASK;
use tez_proto::{WorkerEvent, worker_event::Event};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader},
    sync::mpsc,
};

const LONGEST_LINE: u64 = 64 << 10;
const KEPT_LINES: usize = 120;
const KEPT_BYTES: usize = 400;
/// Each write wakes the container runtime, so after a small one the next lines gather for a moment. Not for the
/// master's archive, which takes a DAG's output for complete when the DAG ends.
const GATHER: Duration = Duration::from_millis(10);
const SMALL_BATCH: usize = 4 << 10;
/// A JVM that has written much at once would fill its pipe in each pause, so it gets none for this long.
const BUSY_FOR: Duration = Duration::from_millis(500);

/// Each line gets the JVM's number and its task's vertex. Returns the last lines of the last task.
pub async fn forward(jvm: u64, output: impl AsyncRead + Unpin, master: &OnceLock<mpsc::Sender<WorkerEvent>>) -> String {
    let (mut output, mut last) = (BufReader::new(output), VecDeque::new());
    let (mut bytes, mut batch, mut prefix) = (Vec::new(), String::new(), format!("[jvm {jvm}] "));
    let mut busy_until = Instant::now();
    loop {
        let is_open =
            (&mut output).take(LONGEST_LINE).read_until(b'\n', &mut bytes).await.is_ok_and(|length| length > 0);
        let text = String::from_utf8_lossy(&bytes);
        let line = text.trim_end();
        // The task before may have left its last line open.
        if let Some((_, vertex)) = line.split_once(NEXT_TASK) {
            prefix = format!("[jvm {jvm} {}] ", &vertex[..vertex.floor_char_boundary(KEPT_BYTES)]);
            last.clear();
        }
        if is_open {
            batch.extend([&prefix, line, "\n"]);
            last.push_back(line[..line.floor_char_boundary(KEPT_BYTES)].to_owned());
            last.drain(..last.len().saturating_sub(KEPT_LINES));
        }
        bytes.clear();
        if !output.buffer().contains(&b'\n') && !batch.is_empty() {
            if batch.len() >= SMALL_BATCH {
                busy_until = Instant::now() + BUSY_FOR;
            }
            _ = io::stdout().lock().write_all(batch.as_bytes());
            let event = WorkerEvent { event: Some(Event::Output(std::mem::take(&mut batch))) };
            if let Some(master) = master.get() {
                _ = master.send(event).await;
            }
            if Instant::now() >= busy_until && is_open && master.get().is_none() {
                tokio::time::sleep(GATHER).await;
            }
        }
        if !is_open {
            return Vec::from(last).join("\n");
        }
    }
}

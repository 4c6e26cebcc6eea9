//! Serves tasks' output to Tez's fetchers, in Tez's own dialect and in MapReduce's.
//!
//! A request counts only if it is signed with the session's secret. What is sent is not encrypted.

mod output;
mod request;

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use output::Output;
use request::Request;

const MOST_CONNECTIONS: usize = 1024;
/// Tez ends a URL after about 2,000 characters.
const LONGEST_HEAD: u64 = 32 << 10;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// A fetcher stops reading while it merges what it has.
const SEND_TIMEOUT: Duration = Duration::from_mins(10);

pub struct Server {
    folder: PathBuf,
    secret: Vec<u8>,
    tez_dialect: bool,
}

impl Server {
    /// Fetchers choose their dialect by the service's name, and so does this.
    pub fn new(folder: PathBuf, secret: Vec<u8>, service: &str) -> Self {
        Self { folder, secret, tez_dialect: service.contains("tez") }
    }

    /// Never returns. Each connection has a thread, since reading a file blocks.
    pub fn serve(self, listener: &TcpListener) {
        let server = Arc::new(self);
        for connection in listener.incoming() {
            let Ok(connection) = connection else {
                // No file descriptor is free, and the connection waits in the backlog until one is.
                std::thread::sleep(Duration::from_millis(10));
                continue;
            };
            let server = server.clone();
            if Arc::strong_count(&server) <= MOST_CONNECTIONS {
                _ = std::thread::Builder::new().spawn(move || {
                    if let Err(error) = server.converse(&connection) {
                        tracing::debug!(%error, "a shuffle connection broke");
                    }
                });
            }
        }
    }

    fn converse(&self, mut connection: &TcpStream) -> io::Result<()> {
        connection.set_read_timeout(Some(REQUEST_TIMEOUT))?;
        connection.set_write_timeout(Some(SEND_TIMEOUT))?;
        let mut reader = BufReader::new(connection);
        while let Some(head) = read_head(&mut reader)? {
            match Request::parse(&head, connection.local_addr()?.port(), &self.secret) {
                Ok(request) => {
                    // Lets the headers share packets with the data, and then sends what is left at once.
                    connection.set_nodelay(false)?;
                    self.answer(&request, connection)?;
                    connection.set_nodelay(true)?;
                    if !request.keep_alive {
                        break;
                    }
                }
                Err(status) => {
                    tracing::warn!(peer = %connection.peer_addr()?.ip(), status, "refused a shuffle request");
                    return write!(connection, "HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
                }
            }
        }
        Ok(())
    }

    fn answer(&self, request: &Request, mut connection: &TcpStream) -> io::Result<()> {
        let folder =
            if self.tez_dialect { self.folder.join(format!("dag_{}", request.dag)) } else { self.folder.clone() };
        let mut outputs = Vec::new();
        for attempt in &request.attempts {
            let found = Output::find(&folder.join("output"), attempt, request.partitions.clone(), self.tez_dialect);
            let found = match found {
                // The fetcher tries again after a broken connection, but has the task run again if its output is lost.
                Err(error) if is_exhaustion(&error) => return Err(error),
                found => found,
            };
            let is_lost = found.is_err();
            outputs.push(found.unwrap_or_else(|error| {
                tracing::warn!(attempt, %error, "a task's output is lost");
                Output::lost(self.tez_dialect)
            }));
            // A fetcher reads no further than that.
            if is_lost {
                break;
            }
        }
        let bytes: u64 = outputs.iter().map(Output::size).sum();
        let (hash, persistence) = (&request.reply_hash, if request.keep_alive { "keep-alive" } else { "close" });
        let head = format!(
            "HTTP/1.1 200 OK\r\nname: mapreduce\r\nversion: 1.0.0\r\nReplyHash: {hash}\r\nContent-Length: {bytes}\r\n\
             Connection: {persistence}\r\n\r\n"
        );
        connection.write_all(head.as_bytes())?;
        for output in &outputs {
            connection.write_all(&output.headers)?;
            if !output.ranges.is_empty() {
                let file = File::open(&output.file)?;
                for range in output.ranges.iter() {
                    send(&file, range.clone(), connection)?;
                }
            }
        }
        tracing::info!(peer = %connection.peer_addr()?.ip(), outputs = outputs.len(), bytes, "shuffled");
        Ok(())
    }
}

/// Whether this process or its node has run out of something, which says nothing about the file.
fn is_exhaustion(error: &io::Error) -> bool {
    use nix::errno::Errno;
    matches!(error.raw_os_error().map(Errno::from_raw), Some(Errno::EMFILE | Errno::ENFILE | Errno::ENOMEM))
}

/// `None` once the peer has closed the connection.
fn read_head(reader: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let (mut head, mut reader) = (Vec::new(), reader.take(LONGEST_HEAD));
    while reader.read_until(b'\n', &mut head)? > 0 && !head.ends_with(b"\r\n\r\n") {}
    Ok(Some(head).filter(|head| !head.is_empty()))
}

fn send(file: &File, range: std::ops::Range<i64>, connection: &TcpStream) -> io::Result<()> {
    let mut offset = range.start;
    while offset < range.end {
        let rest = usize::try_from(range.end - offset).unwrap_or(usize::MAX);
        match nix::sys::sendfile::sendfile64(connection, file, Some(&mut offset), rest) {
            Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
            Ok(_) | Err(nix::Error::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests;

//! Serves tasks' output to Tez's fetchers, in Tez's own dialect and in MapReduce's.
//!
//! A request counts only if it is signed with the session's secret. With `encryptShuffle`, it must come over TLS.

mod connection;
mod output;
mod request;

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    net::{TcpListener, TcpStream},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use connection::{Connection, Encrypted};
use output::Output;
use request::Request;
use tokio_rustls::rustls::{ServerConfig, ServerConnection};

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
    pub tls: Option<Arc<ServerConfig>>,
}

impl Server {
    /// Fetchers choose their dialect by the service's name, and so does this.
    pub fn new(folder: PathBuf, secret: Vec<u8>, service: &str) -> Self {
        Self { folder, secret, tez_dialect: service.contains("tez"), tls: None }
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
                    if let Err(error) = server.accept(connection) {
                        tracing::debug!(%error, "a shuffle connection broke");
                    }
                });
            }
        }
    }

    fn accept(&self, socket: TcpStream) -> io::Result<()> {
        socket.set_read_timeout(Some(REQUEST_TIMEOUT))?;
        socket.set_write_timeout(Some(SEND_TIMEOUT))?;
        socket.set_nodelay(true)?;
        match self.tls.clone() {
            Some(tls) => self.converse(Encrypted::new(ServerConnection::new(tls).map_err(io::Error::other)?, socket)),
            None => self.converse(socket),
        }
    }

    fn converse(&self, connection: impl Connection) -> io::Result<()> {
        let mut reader = BufReader::new(connection);
        while let Some(head) = read_head(&mut reader)? {
            let connection = reader.get_mut();
            match Request::parse(&head, connection.socket().local_addr()?.port(), &self.secret) {
                Ok(request) => {
                    // Lets the headers share packets with the data, and then sends what is left at once.
                    connection.socket().set_nodelay(false)?;
                    self.answer(&request, connection)?;
                    connection.flush()?;
                    connection.socket().set_nodelay(true)?;
                    if !request.keep_alive {
                        break;
                    }
                }
                Err(status) => {
                    tracing::warn!(peer = %connection.socket().peer_addr()?.ip(), status, "refused a shuffle request");
                    return write!(connection, "HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
                }
            }
        }
        Ok(())
    }

    fn answer(&self, request: &Request, connection: &mut impl Connection) -> io::Result<()> {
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
                    connection.send(&file, range.clone())?;
                }
            }
        }
        tracing::info!(peer = %connection.socket().peer_addr()?.ip(), outputs = outputs.len(), bytes, "shuffled");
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

#[cfg(test)]
mod tests;

//! A fetcher's connection, with or without TLS.

use std::{
    fs::File,
    io::{self, Read, Write},
    net::TcpStream,
    ops::Range,
    os::unix::fs::FileExt,
};

use tokio_rustls::rustls::{ServerConnection, StreamOwned};

pub type Encrypted = StreamOwned<ServerConnection, TcpStream>;

pub trait Connection: Read + Write {
    fn socket(&self) -> &TcpStream;

    fn send(&mut self, file: &File, range: Range<i64>) -> io::Result<()>;
}

impl Connection for TcpStream {
    fn socket(&self) -> &TcpStream {
        self
    }

    fn send(&mut self, file: &File, range: Range<i64>) -> io::Result<()> {
        let mut offset = range.start;
        while offset < range.end {
            let rest = usize::try_from(range.end - offset).unwrap_or(usize::MAX);
            match nix::sys::sendfile::sendfile64(&*self, file, Some(&mut offset), rest) {
                Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Ok(_) | Err(nix::Error::EINTR) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}

impl Connection for Encrypted {
    fn socket(&self) -> &TcpStream {
        &self.sock
    }

    fn send(&mut self, file: &File, range: Range<i64>) -> io::Result<()> {
        const CHUNK: usize = 64 << 10;
        let mut buffer = [0; CHUNK];
        for offset in range.clone().step_by(CHUNK) {
            let chunk = &mut buffer[..usize::try_from(range.end - offset).unwrap_or(CHUNK).min(CHUNK)];
            file.read_exact_at(chunk, offset.cast_unsigned())?;
            self.write_all(chunk)?;
        }
        Ok(())
    }
}

//! How a worker that was started beside its master learns that one's address. The operator sends it as text, over mutual
//! TLS.

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use anyhow::{Context, Result};
use tez_api::names::OPERATOR;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::timeout,
};
use tokio_rustls::{
    TlsAcceptor, TlsConnector,
    rustls::{client::verify_server_name, pki_types::ServerName, server::ParsedCertificate},
};

use crate::{Certificate, identity::Authority, tls};

const TIME_LIMIT: Duration = Duration::from_secs(2);
const MOST_CALLERS: usize = 16;

/// Returns once the worker with this name in its certificate has taken the address.
pub async fn tell(worker: SocketAddr, name: &str, authority: &Authority, master: IpAddr) -> Result<()> {
    let call = async {
        let socket = TcpStream::connect(worker).await?;
        socket.set_nodelay(true)?;
        let tls = TlsConnector::from(tls::caller(authority.certificate(), &authority.for_client(OPERATOR)?)?);
        let mut stream = tls.connect(ServerName::try_from(name.to_owned())?, socket).await?;
        stream.write_all(master.to_string().as_bytes()).await?;
        stream.shutdown().await?;
        // This fails unless the worker closes in order.
        stream.read_to_end(&mut Vec::new()).await?;
        Ok(())
    };
    timeout(TIME_LIMIT, call).await?
}

/// Waits for the operator, and passes over any other caller.
pub async fn hear(listener: TcpListener, authority: &str, own: &Certificate) -> Result<IpAddr> {
    let (tls, mut calls) = (TlsAcceptor::from(tls::mutual_server(authority, own)?), JoinSet::new());
    loop {
        tokio::select! {
            Ok((socket, _)) = listener.accept(), if calls.len() < MOST_CALLERS => {
                calls.spawn(timeout(TIME_LIMIT, take_call(socket, tls.clone())));
            }
            Some(call) = calls.join_next() => {
                if let Ok(Ok(master)) = call? {
                    return Ok(master);
                }
            }
            else => anyhow::bail!("cannot take calls"),
        }
    }
}

async fn take_call(socket: TcpStream, tls: TlsAcceptor) -> Result<IpAddr> {
    let mut stream = tls.accept(socket).await?;
    let caller = stream.get_ref().1.peer_certificates().and_then(<[_]>::first).context("no certificate")?;
    // Every worker of every session has a certificate from the same authority.
    verify_server_name(&ParsedCertificate::try_from(caller)?, &ServerName::try_from(OPERATOR)?)?;
    let mut text = String::new();
    (&mut stream).take(64).read_to_string(&mut text).await?;
    let master = text.parse()?;
    stream.shutdown().await?;
    Ok(master)
}

#[cfg(test)]
mod tests {
    use tez_api::names::Application;

    use super::*;

    fn authority() -> Authority {
        Authority::load(Authority::generate().unwrap(), Duration::from_hours(1)).unwrap()
    }

    #[tokio::test]
    async fn a_worker_believes_only_its_own_operator() {
        let (ours, theirs) = (authority(), authority());
        let application = Application { namespace: "n".into(), session: "s".into(), id: "application_1_1".into() };
        let (name, own) = (application.worker_name(), ours.for_worker(&application).unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let worker = listener.local_addr().unwrap();
        let callers = async {
            let _silent = TcpStream::connect(worker).await.unwrap();
            for stranger in [own.clone(), theirs.for_client(OPERATOR).unwrap()] {
                let tls = TlsConnector::from(tls::caller(ours.certificate(), &stranger).unwrap());
                let socket = TcpStream::connect(worker).await.unwrap();
                let mut stream = tls.connect(name.clone().try_into().unwrap(), socket).await.unwrap();
                _ = stream.write_all(b"10.0.0.66").await;
                _ = stream.shutdown().await;
                assert!(stream.read_to_end(&mut Vec::new()).await.is_err());
            }
            tell(worker, &name, &ours, "fd00::1".parse().unwrap()).await.unwrap();
        };
        let (heard, ()) = tokio::join!(hear(listener, ours.certificate(), &own), callers);
        assert_eq!(heard.unwrap().to_string(), "fd00::1");
    }
}

//! Connects to a master.

use std::{net::SocketAddr, time::Duration};

use anyhow::{Context, Result};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio_rustls::{TlsConnector, rustls::pki_types::ServerName};
use tonic::transport::{Channel, Endpoint};

use crate::{Certificate, tls};

/// Gives up on a peer that has been silent for five seconds and this long.
pub async fn dial(
    address: SocketAddr,
    name: &str,
    authority: &str,
    own: &Certificate,
    patience: Duration,
) -> Result<Channel> {
    let (tls, name) = (TlsConnector::from(tls::caller(authority, own)?), ServerName::try_from(name.to_owned())?);
    let connector = tower::service_fn(move |_| {
        let (tls, name) = (tls.clone(), name.clone());
        async move {
            let socket = TcpStream::connect(address).await?;
            socket.set_nodelay(true)?;
            tls.connect(name, socket).await.map(TokioIo::new)
        }
    });
    // With `https`, tonic would add TLS of its own.
    let endpoint = Endpoint::from_shared(format!("http://{address}"))?
        .http2_keep_alive_interval(Duration::from_secs(5))
        .keep_alive_timeout(patience);
    let connected = tokio::time::timeout(patience, endpoint.connect_with_connector(connector)).await;
    Ok(connected.context("connecting timed out")??)
}

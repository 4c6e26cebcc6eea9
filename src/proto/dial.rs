//! Connects to a master.

use std::{net::SocketAddr, time::Duration};

use anyhow::{Context, Result};
use tonic::transport::{self, Channel, ClientTlsConfig, Endpoint};

use crate::Certificate;

/// Gives up on a peer that has been silent for five seconds and this long.
pub async fn dial(
    address: SocketAddr,
    name: &str,
    authority: &str,
    own: &Certificate,
    patience: Duration,
) -> Result<Channel> {
    let tls = ClientTlsConfig::new()
        .domain_name(name)
        .ca_certificate(transport::Certificate::from_pem(authority))
        .identity(transport::Identity::from_pem(&own.certificate, &own.key));
    let endpoint = Endpoint::from_shared(format!("https://{address}"))?
        .tls_config(tls)?
        .http2_keep_alive_interval(Duration::from_secs(5))
        .keep_alive_timeout(patience);
    Ok(tokio::time::timeout(patience, endpoint.connect()).await.context("connecting timed out")??)
}

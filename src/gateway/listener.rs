//! TLS for the gateway. Each connection gets a new certificate, so there is none to renew.

use std::{
    io,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use axum::{extract::connect_info::Connected, serve::IncomingStream};
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::ring,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
    server::TlsStream,
};

use crate::master::identity::Authority;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
const MOST_HANDSHAKES: usize = 1024;

pub struct Tls {
    socket: TcpListener,
    authority: Arc<Authority>,
    namespace: String,
    handshakes: JoinSet<Result<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl Tls {
    pub async fn bind(address: SocketAddr, authority: Arc<Authority>, namespace: &str) -> io::Result<Self> {
        Ok(Self {
            socket: TcpListener::bind(address).await?,
            authority,
            namespace: namespace.to_owned(),
            handshakes: JoinSet::new(),
        })
    }

    #[allow(deprecated)] // The Kubernetes and gRPC clients use ring too, which builds without CMake.
    fn acceptor(&self) -> Result<TlsAcceptor> {
        let own = self.authority.for_gateway(&self.namespace)?;
        let chain = vec![CertificateDer::from_pem_slice(own.certificate.as_bytes())?];
        let config = ServerConfig::builder_with_provider(Arc::new(ring::default_provider()))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, PrivateKeyDer::from_pem_slice(own.key.as_bytes())?)?;
        Ok(Arc::new(config).into())
    }
}

impl axum::serve::Listener for Tls {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (connection, peer) = axum::serve::Listener::accept(&mut self.socket), if self.handshakes.len() < MOST_HANDSHAKES => {
                    let acceptor = self.acceptor();
                    self.handshakes.spawn(async move {
                        connection.set_nodelay(true)?;
                        Ok((tokio::time::timeout(HANDSHAKE_TIMEOUT, acceptor?.accept(connection)).await??, peer))
                    });
                }
                Some(ended) = self.handshakes.join_next() => match ended.map_err(Into::into).flatten() {
                    Ok(ready) => return ready,
                    Err(error) => tracing::debug!(%error, "a handshake failed"),
                },
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }
}

/// Where a call comes from.
#[derive(Clone)]
pub struct Peer(pub IpAddr);

impl Connected<IncomingStream<'_, Tls>> for Peer {
    fn connect_info(stream: IncomingStream<'_, Tls>) -> Self {
        Self(stream.remote_addr().ip())
    }
}

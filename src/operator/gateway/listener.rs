//! The gateway's connections: TLS, and limits on how many there are and how long they may stay silent.

use std::{
    collections::HashMap,
    future::{Ready, ready},
    io,
    net::IpAddr,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::Result;
use axum::{Extension, Router, middleware::AddExtension};
use axum_server::{
    accept::Accept,
    tls_rustls::{RustlsAcceptor, RustlsConfig},
};
use hyper_util::rt::TokioTimer;
use tez_proto::{identity::Authority, tls};
use tokio::net::{TcpListener, TcpStream};
use tower_layer::Layer;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
/// Java closes its own idle connections after five seconds.
const IDLE_TIMEOUT: Duration = Duration::from_secs(10);
const MOST_CONNECTIONS: usize = 2048;
const MOST_FROM_ONE_ADDRESS: usize = 256;

/// Where a call comes from. It counts as a connection from there for as long as it lives.
pub struct Peer {
    pub address: IpAddr,
    open: Connections,
}

/// The number of open connections from each address.
#[derive(Clone, Default)]
struct Connections(Arc<Mutex<HashMap<IpAddr, usize>>>);

pub async fn serve(listener: TcpListener, routes: Router, authority: &Authority, namespace: &str) -> Result<()> {
    let config = RustlsConfig::from_config(tls::server(&authority.for_gateway(namespace)?)?);
    let acceptor =
        RustlsAcceptor::new(config.clone()).handshake_timeout(HANDSHAKE_TIMEOUT).acceptor(Connections::default());
    let mut server = axum_server::from_tcp(listener.into_std()?)?.acceptor(acceptor).http1_only();
    server.http_builder().http1().timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT);
    let renewals = async {
        loop {
            tokio::time::sleep(authority.lifetime / 10).await;
            config.reload_from_config(tls::server(&authority.for_gateway(namespace)?)?);
        }
    };
    tokio::select! {
        served = server.serve(routes.into_make_service()) => Ok(served?),
        failed = renewals => failed,
    }
}

impl Connections {
    fn admit(&self, address: IpAddr) -> io::Result<Peer> {
        let mut open = self.lock();
        if open.values().sum::<usize>() >= MOST_CONNECTIONS || open.get(&address) >= Some(&MOST_FROM_ONE_ADDRESS) {
            return Err(io::Error::other("too many connections"));
        }
        *open.entry(address).or_default() += 1;
        Ok(Peer { address, open: self.clone() })
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<IpAddr, usize>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let mut open = self.open.lock();
        let others = open.remove(&self.address).unwrap_or(1) - 1;
        if others > 0 {
            open.insert(self.address, others);
        }
    }
}

/// This comes before the handshake, so a connection that is refused costs nothing.
impl<S> Accept<TcpStream, S> for Connections {
    type Stream = TcpStream;
    type Service = AddExtension<S, Arc<Peer>>;
    type Future = Ready<io::Result<(TcpStream, Self::Service)>>;

    fn accept(&self, stream: TcpStream, service: S) -> Self::Future {
        let peer = stream.set_nodelay(true).and_then(|()| self.admit(stream.peer_addr()?.ip()));
        ready(peer.map(|peer| (stream, Extension(Arc::new(peer)).layer(service))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_has_only_so_many_connections_at_a_time() {
        let open = Connections::default();
        let all_from = |last: u8| Vec::from_iter(std::iter::from_fn(|| open.admit([10, 0, 0, last].into()).ok()));
        let held = Vec::from_iter((0..9).map(all_from));
        assert_eq!(Vec::from_iter(held.iter().map(Vec::len)), [256, 256, 256, 256, 256, 256, 256, 256, 0]);
        drop(held);
        assert_eq!(all_from(8).len(), 256);
    }
}

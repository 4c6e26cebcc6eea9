//! Carries tasks' calls to their master over TLS, which Hadoop's RPC does not speak. It also spares each task JVM the
//! time that loading TLS takes.

use std::{
    io,
    net::{IpAddr, Ipv4Addr},
    time::Duration,
};

use anyhow::Result;
use tez_api::names::TASK_PORT;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{TlsConnector, rustls::pki_types::ServerName};

#[derive(Clone)]
struct Master {
    address: IpAddr,
    name: ServerName<'static>,
    tls: TlsConnector,
}

/// Listens on the pod's loopback address for as long as the agent lives.
pub async fn open(address: IpAddr, name: &str, authority: &str) -> Result<()> {
    let master = Master { address, name: name.to_owned().try_into()?, tls: tez_proto::tls::client(authority)?.into() };
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, TASK_PORT)).await?;
    tokio::spawn(async move {
        loop {
            match listener.accept().await {
                Ok((task, _)) => _ = tokio::spawn(carry(task, master.clone())),
                // No file descriptor is free, and the connection waits in the backlog until one is.
                Err(_) => tokio::time::sleep(Duration::from_millis(10)).await,
            }
        }
    });
    Ok(())
}

async fn carry(mut task: TcpStream, master: Master) -> io::Result<()> {
    let connect = async {
        let connection = TcpStream::connect((master.address, TASK_PORT)).await?;
        connection.set_nodelay(true)?;
        master.tls.connect(master.name, connection).await
    };
    let mut connection = connect.await.inspect_err(|error| tracing::warn!(%error, "a task cannot reach the master"))?;
    task.set_nodelay(true)?;
    tokio::io::copy_bidirectional(&mut task, &mut connection).await.map(drop)
}

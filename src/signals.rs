//! Requests to stop, from a person or from Kubernetes.

use std::io;

use tokio::sync::mpsc;

/// From now on, each SIGINT or SIGTERM is a message instead of the end of the process.
pub fn interrupts() -> io::Result<mpsc::UnboundedReceiver<()>> {
    #[cfg(unix)]
    let sources = {
        use tokio::signal::unix::{SignalKind, signal};
        [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]
    };
    #[cfg(windows)]
    let sources = [tokio::signal::windows::ctrl_c()?];
    let (sender, receiver) = mpsc::unbounded_channel();
    for mut source in sources {
        let sender = sender.clone();
        tokio::spawn(async move { while source.recv().await.is_some() && sender.send(()).is_ok() {} });
    }
    Ok(receiver)
}

//! Requests to stop, from a person or from Kubernetes.

use std::io;

use tokio::sync::mpsc;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Interrupt {
    /// Ctrl-C: a person wants the work to stop.
    ByHand,
    /// SIGTERM: only this process must go, as when its pod is evicted.
    Terminate,
}

pub type Interrupts = mpsc::UnboundedReceiver<Interrupt>;

/// From now on, each SIGINT or SIGTERM is a message instead of the end of the process.
pub fn interrupts() -> io::Result<Interrupts> {
    #[cfg(unix)]
    let sources = {
        use tokio::signal::unix::{SignalKind, signal};
        [
            (signal(SignalKind::interrupt())?, Interrupt::ByHand),
            (signal(SignalKind::terminate())?, Interrupt::Terminate),
        ]
    };
    #[cfg(windows)]
    let sources = [(tokio::signal::windows::ctrl_c()?, Interrupt::ByHand)];
    let (sender, receiver) = mpsc::unbounded_channel();
    for (mut source, interrupt) in sources {
        let sender = sender.clone();
        tokio::spawn(async move { while source.recv().await.is_some() && sender.send(interrupt).is_ok() {} });
    }
    Ok(receiver)
}

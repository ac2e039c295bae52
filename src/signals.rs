//! Being asked to stop.

/// Ends at the next Ctrl-C or SIGTERM. From the call on, neither kills the process.
#[cfg(unix)]
pub fn stop_asked() -> impl Future<Output = ()> {
    use tokio::signal::unix::{SignalKind, signal};
    let [mut interrupt, mut terminate] = [SignalKind::interrupt(), SignalKind::terminate()]
        .map(|kind| signal(kind).expect("these can be caught"));
    async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

/// Ends at the next Ctrl-C.
#[cfg(not(unix))]
pub async fn stop_asked() {
    tokio::signal::ctrl_c().await.expect("Ctrl-C can be caught");
}

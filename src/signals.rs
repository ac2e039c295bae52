//! Being asked to stop.

use std::sync::atomic::{AtomicBool, Ordering};

static AWAITED: AtomicBool = AtomicBool::new(false);

/// [`stop_asked`], for a command whose usual end that is. Only a second request then interrupts it.
pub fn stop_awaited() -> impl Future<Output = ()> {
    let asked = stop_asked();
    AWAITED.store(true, Ordering::Relaxed);
    asked
}

/// Ends at the first request to stop that was not awaited.
pub async fn interrupted() {
    stop_asked().await;
    if AWAITED.load(Ordering::Relaxed) {
        stop_asked().await;
    }
}

/// Ends at the next Ctrl-C or SIGTERM. From the call on, neither kills the process.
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

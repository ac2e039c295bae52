//! A network link that can be cut.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::watch;

/// Forwards TCP. While it is cut, nothing passes and nobody is told; what was sent arrives late, when it is
/// mended, as after a real partition.
pub struct Link {
    /// Its near end.
    pub address: String,
    up: watch::Sender<bool>,
    _runtime: Runtime,
}

impl Link {
    pub fn to(far: &str) -> Self {
        let (runtime, (up, state), far) = (Runtime::new().unwrap(), watch::channel(true), far.to_owned());
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        runtime.spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                let Ok(far) = TcpStream::connect(&far).await else { continue };
                let [(from_near, to_near), (from_far, to_far)] = [near, far].map(|socket| {
                    socket.set_nodelay(true).unwrap();
                    socket.into_split()
                });
                tokio::spawn(carry(from_near, to_far, state.clone()));
                tokio::spawn(carry(from_far, to_near, state.clone()));
            }
        });
        Self { address, up, _runtime: runtime }
    }

    pub fn cut(&self) {
        self.up.send_replace(false);
    }

    pub fn mend(&self) {
        self.up.send_replace(true);
    }
}

async fn carry(mut from: OwnedReadHalf, mut to: OwnedWriteHalf, mut up: watch::Receiver<bool>) {
    let mut bytes = vec![0; 1 << 16];
    loop {
        let count = from.read(&mut bytes).await.unwrap_or(0);
        let passes = up.wait_for(|up| *up).await.is_ok();
        if !passes || count == 0 || to.write_all(&bytes[..count]).await.is_err() {
            return;
        }
    }
}

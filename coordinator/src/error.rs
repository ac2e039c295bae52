//! Why a coordinator could not start, or go on.

use std::net::SocketAddr;
use std::path::PathBuf;

use tonic::Status;
pub(crate) use tutti_proto::store_status;

/// Grouped by what the caller should do.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Stop, and look for the coordinator that came after.
    #[error("another coordinator has taken over this store")]
    Replaced,
    /// Try again if it is unavailable; otherwise mend it.
    #[error(transparent)]
    Store(#[from] tutti_store::Error),
    /// Choose another store.
    #[error("the store ignores conditional writes, so it could not keep two coordinators apart")]
    Unconditional,
    /// Choose another address.
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, std::io::Error),
    /// Mend or remove the file.
    #[error("cannot use {0}: {1}")]
    Secrets(PathBuf, Box<dyn std::error::Error + Send + Sync>),
    /// Give a certificate and key that belong together.
    #[error("cannot use the certificate and key: {0}")]
    Tls(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    /// Whether the cause is in the user's settings.
    pub fn is_mistake(&self) -> bool {
        !matches!(self, Self::Replaced | Self::Store(_))
    }
}

/// [`store_status`], saying which dataset must be mended.
pub(crate) fn unreadable(dataset: &str, error: tutti_store::Error) -> Status {
    let status = store_status(error);
    Status::new(status.code(), format!("dataset {dataset}: {}", status.message()))
}

//! The `tutti.v1` gRPC API, and how to reach a coordinator that serves it.

mod connection;
mod convert;
mod join;
mod pin;
mod relay;
mod status;
pub mod words;

pub use connection::{Connection, Transport};
pub use convert::{Malformed, digests, parse, required, texts};
pub use join::{Fingerprint, Join, Token, check_address, host_name};
pub use relay::{chunks, gather};
pub use status::*;

/// The generated messages, clients and servers.
#[allow(missing_docs, clippy::unwrap_used)]
pub mod v1 {
    tonic::include_proto!("tutti.v1");
}

/// The compiled `.proto` files, for gRPC reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// Raised when two builds can no longer work together.
pub const PROTOCOL_VERSION: &str = "1";
/// The metadata in which a caller may state its [`PROTOCOL_VERSION`].
pub const PROTOCOL_HEADER: &str = "tutti-protocol";
/// The name in a generated certificate. Clients go by its fingerprint, not by this.
pub const SERVER_NAME: &str = "tutti";
/// The largest message, in bytes: room for the digests of a quarter of a million parts.
pub const MAX_MESSAGE: usize = 16 << 20;

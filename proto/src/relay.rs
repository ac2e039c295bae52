//! Objects as streams of chunks, and the store that a coordinator relays that way.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, Stream};
use tokio::time::{Instant, sleep};
use tonic::{Code, Status, Streaming};
use tutti_core::Digest;
use tutti_store::{Error, Objects};

use crate::v1::relay_client::RelayClient;
use crate::{Transport, explain, is_transient, parse, v1};

const CHUNK: usize = 256 << 10;
/// The largest relayed object: far above a shard, a checkpoint or the table of ten million clips.
const MAX_OBJECT: usize = 1 << 30;
/// How long to keep trying, which is long enough for a coordinator to restart.
const PATIENCE: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_millis(500);

/// An object as it travels.
pub fn chunks(digest: Digest, bytes: Bytes) -> impl Stream<Item = v1::Chunk> {
    stream::iter((0..bytes.len().max(1)).step_by(CHUNK).map(move |start| v1::Chunk {
        digest: if start == 0 { digest.to_string() } else { String::new() },
        data: bytes.slice(start..bytes.len().min(start + CHUNK)),
    }))
}

/// What [`chunks`] was given. The caller checks the digest.
pub async fn gather(mut chunks: Streaming<v1::Chunk>) -> Result<(Digest, Bytes), Status> {
    let first = chunks.message().await?.unwrap_or_default();
    let (digest, mut bytes) = (parse(&first.digest)?, first.data.to_vec());
    while let Some(chunk) = chunks.message().await? {
        if bytes.len() + chunk.data.len() > MAX_OBJECT {
            return Err(Status::out_of_range(format!("an object may have at most {MAX_OBJECT} bytes")));
        }
        bytes.extend_from_slice(&chunk.data);
    }
    Ok((digest, bytes.into()))
}

#[derive(Debug)]
pub(crate) struct Relayed(pub RelayClient<Transport>);

#[async_trait]
impl Objects for Relayed {
    async fn read(&self, digest: Digest) -> Result<Option<Bytes>, Error> {
        let read = || async {
            match self.0.clone().read(v1::ObjectRef { digest: digest.to_string() }).await {
                Err(status) if status.code() == Code::NotFound => Ok(None),
                response => Ok(Some(gather(response?.into_inner()).await?.1)),
            }
        };
        patiently(read).await
    }

    async fn write(&self, digest: Digest, bytes: Bytes) -> Result<(), Error> {
        patiently(|| async { self.0.clone().write(chunks(digest, bytes.clone())).await.map(drop) }).await
    }
}

async fn patiently<T, F: Future<Output = Result<T, Status>>>(call: impl Fn() -> F) -> Result<T, Error> {
    let (deadline, mut failures) = (Instant::now() + PATIENCE, 0);
    loop {
        match call().await {
            Err(status) if is_transient(&status) && Instant::now() < deadline => {
                failures += 1;
                if failures == 2 {
                    tracing::warn!(error = explain(&status), "the relay failed; trying again");
                }
                // Each try at a write sends the whole object.
                sleep(RETRY * failures.min(4)).await;
            }
            result => return result.map_err(|status| Error::Unavailable(explain(&status).into())),
        }
    }
}

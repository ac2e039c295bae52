//! The store's objects, for those who cannot reach it themselves.

use futures::StreamExt;
use tonic::{Request, Response, Status, Streaming};
use tutti_core::Digest;
use tutti_proto::v1::relay_server::Relay;
use tutti_proto::{chunks, gather, parse, v1};
use tutti_store::Error;

use super::{Answer, Replies, Service};
use crate::error::store_status;

#[tonic::async_trait]
impl Relay for Service {
    type ReadStream = Replies<v1::Chunk>;

    async fn read(&self, request: Request<v1::ObjectRef>) -> Answer<Self::ReadStream> {
        let digest = parse(&request.get_ref().digest)?;
        let bytes = self.store.objects().read(digest).await.map_err(relayed)?;
        let bytes = bytes.ok_or_else(|| Status::not_found(format!("there is no object {digest}")))?;
        Ok(Response::new(chunks(digest, bytes).map(Ok).boxed()))
    }

    async fn write(&self, request: Request<Streaming<v1::Chunk>>) -> Answer<v1::Empty> {
        let (digest, bytes) = gather(request.into_inner()).await?;
        if Digest::of(&bytes) != digest {
            return Err(Status::data_loss(format!("the bytes that arrived do not have the digest {digest}")));
        }
        self.store.objects().write(digest, bytes).await.map_err(relayed)?;
        Ok(Response::new(v1::Empty {}))
    }
}

/// The caller makes a store's error of it again, so it is given the cause alone.
fn relayed(error: Error) -> Status {
    match error {
        Error::Unavailable(cause) => Status::unavailable(format!("on the coordinator: {cause}")),
        other => store_status(other),
    }
}

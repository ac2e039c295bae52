//! The calls of the labelling page.

use tonic::{Request, Response, Status};
use tutti_proto::v1;
use tutti_proto::v1::labelling_server::Labelling;

use super::{Answer, Service};

#[tonic::async_trait]
impl Labelling for Service {
    async fn open(&self, request: Request<v1::DeskRequest>) -> Answer<v1::DeskRef> {
        Ok(Response::new(v1::DeskRef { id: self.desks.open(request.into_inner()).await? }))
    }

    async fn get_desk(&self, request: Request<v1::DeskRef>) -> Answer<v1::Desk> {
        self.desks.describe(&request.get_ref().id).await.map(Response::new)
    }

    async fn take(&self, request: Request<v1::Hand>) -> Answer<v1::Deal> {
        // In a task of its own, so that a page that closes cannot stop a chooser half way.
        let desks = self.desks.clone();
        let deal = tokio::spawn(async move { desks.take(request.into_inner()).await }).await;
        deal.map_err(|panic| Status::failed_precondition(panic.to_string()))?.map(Response::new)
    }

    async fn give(&self, request: Request<v1::Given>) -> Answer<v1::Empty> {
        self.desks.give(request.into_inner()).await.map(|()| Response::new(v1::Empty {}))
    }

    async fn listen(&self, request: Request<v1::ClipRef>) -> Answer<v1::Excerpt> {
        self.desks.listen(request.get_ref()).await.map(Response::new)
    }
}

//! The gRPC services. They check and convert; the scheduler decides.

mod clients;
mod findings;
mod labelling;
mod learning;
mod leases;
mod relay;
mod results;
mod views;

use std::sync::Arc;

use futures::stream::BoxStream;
use tonic::service::{Interceptor, Routes};
use tonic::{Request, Response, Status};
use tutti_proto::v1::coordinator_server::CoordinatorServer;
use tutti_proto::v1::labelling_server::LabellingServer;
use tutti_proto::v1::leases_server::LeasesServer;
use tutti_proto::v1::relay_server::RelayServer;
use tutti_proto::v1::views_server::ViewsServer;
use tutti_proto::{DESCRIPTORS, MAX_MESSAGE, PROTOCOL_HEADER, PROTOCOL_VERSION, Token, v1};
use tutti_store::Store;

use crate::collect::Collector;
use crate::desks::Desks;
use crate::shell::Shell;

type Answer<T> = Result<Response<T>, Status>;
type Replies<T> = BoxStream<'static, Result<T, Status>>;

#[derive(Clone)]
pub(crate) struct Service {
    pub shell: Arc<Shell>,
    pub collector: Arc<Collector>,
    pub desks: Arc<Desks>,
    pub curves: Arc<views::Curves>,
    pub store: Store,
    pub greeting: v1::Greeting,
    pub pages: Option<v1::Pages>,
    pub numerics: u32,
}

impl Service {
    pub fn routes(self) -> Routes {
        let reflection = || {
            tonic_reflection::server::Builder::configure().register_encoded_file_descriptor_set(DESCRIPTORS)
        };
        Routes::new(CoordinatorServer::new(self.clone()).max_decoding_message_size(MAX_MESSAGE))
            .add_service(LeasesServer::new(self.clone()).max_decoding_message_size(leases::MAX_MESSAGE))
            .add_service(LabellingServer::new(self.clone()).max_decoding_message_size(MAX_MESSAGE))
            .add_service(ViewsServer::new(self.clone()))
            .add_service(RelayServer::new(self))
            .add_service(reflection().build_v1().expect("the descriptors are our own"))
            .add_service(reflection().build_v1alpha().expect("the descriptors are our own"))
    }
}

/// Turns away callers without the token, and those of another protocol version.
#[derive(Clone)]
pub(crate) struct Door(pub Token);

impl Interceptor for Door {
    fn call(&mut self, request: Request<()>) -> Result<Request<()>, Status> {
        let metadata = request.metadata();
        if !metadata.get("authorization").is_some_and(|given| self.0.admits(given.as_bytes())) {
            return Err(Status::unauthenticated(
                "the coordinator refused the token: use the join string that it gave",
            ));
        }
        match metadata.get(PROTOCOL_HEADER) {
            Some(version) if version != PROTOCOL_VERSION => Err(Status::failed_precondition(format!(
                "the coordinator speaks protocol version {PROTOCOL_VERSION}, not {version:?}: \
                 run the same release of Tutti on every machine"
            ))),
            _ => Ok(request),
        }
    }
}

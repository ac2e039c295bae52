//! The caller's end of the gRPC API.

use std::sync::Arc;
use std::time::Duration;

use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Channel, ClientTlsConfig, Endpoint};
use tonic::{Request, Status, Streaming};
use tutti_store::Store;

use crate::pin::Pin;
use crate::relay::Relayed;
use crate::v1::coordinator_client::CoordinatorClient;
use crate::v1::labelling_client::LabellingClient;
use crate::v1::leases_client::LeasesClient;
use crate::v1::relay_client::RelayClient;
use crate::v1::views_client::ViewsClient;
use crate::{Join, MAX_MESSAGE, PROTOCOL_HEADER, PROTOCOL_VERSION, SERVER_NAME, required, v1};

/// How long a coordinator may be silent before a connection to it counts as lost.
const SILENCE: Duration = Duration::from_secs(4);

/// What the generated clients run over.
pub type Transport = InterceptedService<Channel, Credentials>;

/// A way to one coordinator. It connects when first used, and again after a break. Clones share sockets.
#[derive(Clone)]
pub struct Connection {
    address: String,
    pin: Arc<Pin>,
    control: Transport,
    /// A socket of its own, so that uploads cannot starve heartbeats.
    bulk: Transport,
}

impl Connection {
    /// A way to the coordinator that `join` names.
    pub fn new(join: &Join) -> Result<Self, Status> {
        let pin = Arc::new(Pin::new(join.fingerprint.clone()));
        let tls = ClientTlsConfig::new().domain_name(SERVER_NAME).timeout(SILENCE);
        let endpoint = Endpoint::from_shared(format!("https://{}", join.address))
            .and_then(|endpoint| endpoint.tls_config_with_verifier(tls, pin.clone()))
            .map_err(|error| Status::invalid_argument(format!("cannot use {}: {error}", join.address)))?
            .connect_timeout(SILENCE)
            .http2_keep_alive_interval(SILENCE / 4);
        let mut authorization: AsciiMetadataValue = join.token.bearer().parse().expect("a token is ASCII");
        authorization.set_sensitive(true);
        let transport = |endpoint: Endpoint| {
            InterceptedService::new(
                endpoint.connect_lazy(),
                Credentials { authorization: authorization.clone() },
            )
        };
        Ok(Self {
            address: join.address.clone(),
            pin,
            control: transport(endpoint.clone().keep_alive_timeout(SILENCE)),
            // On a slow link a ping queues behind the data.
            bulk: transport(endpoint.keep_alive_timeout(SILENCE * 5)),
        })
    }

    /// `HOST:PORT`.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Greets the coordinator. The caller counts as attached for as long as it keeps the stream.
    pub async fn attach(&self) -> Result<(v1::Greeting, Streaming<v1::Greeting>), Status> {
        let attached = self.coordinator().attach(v1::Empty {}).await;
        let mut stream = attached.map_err(|status| self.refusal().unwrap_or(status))?.into_inner();
        Ok((required(stream.message().await?, "greeting")?, stream))
    }

    /// Why to stop trying, if what answers at this address is some other server.
    pub fn refusal(&self) -> Option<Status> {
        self.pin.refused().then(|| {
            let address = &self.address;
            Status::permission_denied(format!(
                "the certificate of {address} does not have the fingerprint in the join string"
            ))
        })
    }

    /// The calls of a client.
    pub fn coordinator(&self) -> CoordinatorClient<Transport> {
        CoordinatorClient::new(self.control.clone()).max_decoding_message_size(MAX_MESSAGE)
    }

    /// The calls of the labelling page.
    pub fn labelling(&self) -> LabellingClient<Transport> {
        LabellingClient::new(self.control.clone())
    }

    /// The calls of the other pages.
    pub fn views(&self) -> ViewsClient<Transport> {
        ViewsClient::new(self.control.clone()).max_decoding_message_size(MAX_MESSAGE)
    }

    /// The calls of a worker.
    pub fn leases(&self) -> LeasesClient<Transport> {
        LeasesClient::new(self.control.clone()).max_decoding_message_size(MAX_MESSAGE)
    }

    /// The coordinator's store, by way of the coordinator.
    pub fn relay(&self) -> Store {
        Store::new(Relayed(RelayClient::new(self.bulk.clone())))
    }
}

/// Adds the token and the protocol version to every call.
#[derive(Clone)]
pub struct Credentials {
    authorization: AsciiMetadataValue,
}

impl Interceptor for Credentials {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert("authorization", self.authorization.clone());
        request.metadata_mut().insert(PROTOCOL_HEADER, AsciiMetadataValue::from_static(PROTOCOL_VERSION));
        Ok(request)
    }
}

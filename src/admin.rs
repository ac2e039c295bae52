//! The plaintext port for probes and Prometheus. It can change nothing, and shows no names or secrets.

use std::sync::{Arc, OnceLock};

use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use tokio::net::TcpListener;
use tonic_health::ServingStatus;
use tonic_health::server::{HealthReporter, health_reporter};
use tutti_core::settings::Settings;

use crate::error::{Error, Result};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
/// The gRPC health service that says whether the process is ready. The empty name says that it is alive.
const READY: &str = "ready";

type Metrics = Box<dyn Fn() -> String + Send + Sync>;

/// Alive from the start, whatever the store or the coordinator does; ready once it is told so.
pub struct Admin {
    health: HealthReporter,
    metrics: Arc<OnceLock<Metrics>>,
}

impl Admin {
    /// Listens on `admin_listen`, if that is set.
    pub async fn start(settings: &Settings) -> Result<Self> {
        let (health, grpc) = health_reporter();
        health.set_service_status(READY, ServingStatus::NotServing).await;
        let metrics = Arc::new(OnceLock::<Metrics>::new());
        if let Some(address) = settings.admin_listen {
            let refused = |cause| Error::mistake(format!("cannot listen on {address}: {cause}"));
            let listener = TcpListener::bind(address).await.map_err(refused)?;
            tracing::info!(address = %listener.local_addr().map_err(refused)?, "health and metrics");
            let (ready, scraped) = (metrics.clone(), metrics.clone());
            let ready = async move || ready.get().map_or(StatusCode::SERVICE_UNAVAILABLE, |_| StatusCode::OK);
            let scraped = async move || {
                scraped
                    .get()
                    .map(|text| ([(CONTENT_TYPE, OPEN_METRICS)], text()))
                    .ok_or(StatusCode::SERVICE_UNAVAILABLE)
            };
            let routes = axum::Router::new()
                .route("/live", get(async || StatusCode::OK))
                .route("/ready", get(ready))
                .route("/metrics", get(scraped))
                .route_service("/grpc.health.v1.Health/{method}", grpc);
            tokio::spawn(axum::serve(listener, routes).into_future());
        }
        Ok(Self { health, metrics })
    }

    /// The process is at work, and `metrics` gives its figures.
    pub async fn ready(&self, metrics: impl Fn() -> String + Send + Sync + 'static) {
        self.metrics.get_or_init(|| Box::new(metrics));
        self.health.set_service_status(READY, ServingStatus::Serving).await;
    }
}

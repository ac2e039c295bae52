//! Spans over OTLP. All the spans of a job are one trace, whichever processes made them.

use std::sync::OnceLock;
use std::time::Duration;

use opentelemetry::trace::{SpanContext, TraceContextExt, TracerProvider};
use opentelemetry::{Context, KeyValue, SpanId, TraceFlags, TraceId};
use opentelemetry_otlp::tonic_types::transport::ClientTlsConfig;
use opentelemetry_otlp::{SpanExporter, WithExportConfig, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::{Level, Span};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::{Layer, Registry};

use crate::Digest;
use crate::settings::SettingsError;

/// How long a process that is ending waits for a collector.
const LAST_EXPORT: Duration = Duration::from_secs(2);

static PROVIDER: OnceLock<SdkTracerProvider> = OnceLock::new();

/// Sends Tutti's spans to the collector at `endpoint`, over gRPC. It needs a tokio runtime.
pub(crate) fn layer(endpoint: &str) -> Result<impl Layer<Registry> + use<>, SettingsError> {
    let mut exporter = SpanExporter::builder().with_tonic().with_endpoint(endpoint);
    if endpoint.starts_with("https:") {
        // Left to itself, the exporter trusts no certificate at all.
        exporter = exporter.with_tls_config(ClientTlsConfig::new().with_native_roots());
    }
    let exporter = exporter.build().map_err(|why| SettingsError::Value(format!("otlp_endpoint: {why}")))?;
    let version = KeyValue::new("service.version", env!("CARGO_PKG_VERSION"));
    let resource = Resource::builder().with_service_name("tutti").with_attribute(version).build();
    let provider = SdkTracerProvider::builder().with_resource(resource).with_batch_exporter(exporter);
    let tracer = PROVIDER.get_or_init(|| provider.build()).tracer("tutti");
    let ours = Targets::new().with_target("tutti", Level::INFO);
    Ok(tracing_opentelemetry::layer().with_tracer(tracer).with_filter(ours))
}

/// Puts `span`, which has not been entered yet, in the trace of the job with the id `job`.
///
/// The trace is named after the job, so it needs no passing on, and survives the restart of any process.
pub fn in_job(span: Span, job: &str) -> Span {
    let Digest(bytes) = Digest::of(job.as_bytes());
    let trace = TraceId::from_bytes(std::array::from_fn(|i| bytes[i]));
    let root = SpanId::from_bytes(std::array::from_fn(|i| bytes[16 + i]));
    let root = SpanContext::new(trace, root, TraceFlags::SAMPLED, true, Default::default());
    let _unless_nothing_is_exported = span.set_parent(Context::new().with_remote_span_context(root));
    span
}

/// Sends the spans that are still held. It blocks, while the runtime's other threads do the sending.
pub fn flush() {
    if let Some(Err(error)) = PROVIDER.get().map(|provider| provider.shutdown_with_timeout(LAST_EXPORT)) {
        tracing::warn!(%error, "the last spans were not exported");
    }
}

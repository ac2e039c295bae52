//! What operators see: logs, traces, metrics and health.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{
    TraceService, TraceServiceServer,
};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::trace::v1::Span;
use serde_json::Value;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Endpoint, Server};
use tonic::{Request, Response, Status};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use crate::support::{Lab, Process, eventually};

#[derive(Clone, Default)]
struct Collector(Arc<Mutex<Vec<Span>>>);

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        let scopes =
            request.into_inner().resource_spans.into_iter().flat_map(|resource| resource.scope_spans);
        self.0.lock().unwrap().extend(scopes.flat_map(|scope| scope.spans));
        Ok(Response::new(ExportTraceServiceResponse::default()))
    }
}

/// The entry of a JSON log that has `message`. Every line must be JSON.
fn entry(process: &Process, message: &str) -> Value {
    process.await_log(message);
    let log = process.stderr();
    let entries: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    entries.into_iter().find(|entry| entry["message"].as_str().unwrap().contains(message)).unwrap()
}

fn admin_address(process: &Process) -> String {
    entry(process, "health and metrics")["address"].as_str().unwrap().into()
}

fn get(address: &str, path: &str) -> String {
    let (mut socket, mut answer) = (std::net::TcpStream::connect(address).unwrap(), String::new());
    write!(socket, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
    socket.read_to_string(&mut answer).unwrap();
    answer
}

async fn health(address: &str, service: &str) -> ServingStatus {
    let channel = Endpoint::from_shared(format!("http://{address}")).unwrap().connect().await.unwrap();
    HealthClient::new(channel)
        .check(HealthCheckRequest { service: service.into() })
        .await
        .unwrap()
        .get_ref()
        .status()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_shows_in_logs_metrics_and_one_trace_across_processes() {
    let (lab, collector) = (Lab::new(), Collector::default());
    let incoming = TcpIncoming::bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let otlp = incoming.local_addr().unwrap();
    tokio::spawn(Server::builder().serve_with_incoming(TraceServiceServer::new(collector.clone()), incoming));
    let settings =
        "log_format = 'json'\nlisten = '127.0.0.1:0'\nadmin_listen = '127.0.0.1:0'\njoin_file = 'join'";
    lab.write("tutti.toml", format!("{settings}\notlp_endpoint = 'http://{otlp}'"));

    let mut coordinator = lab.start("coordinator");
    let admin = admin_address(&coordinator);
    assert!(eventually(|| get(&admin, "/ready").starts_with("HTTP/1.0 200")));
    coordinator.signal("STOP");
    let mut worker = lab.start("worker");
    let probed = admin_address(&worker);
    assert_eq!(
        [health(&probed, "").await, health(&probed, "ready").await],
        [ServingStatus::Serving, ServingStatus::NotServing]
    );
    assert!(
        get(&probed, "/live").starts_with("HTTP/1.0 200")
            && get(&probed, "/ready").starts_with("HTTP/1.0 503")
    );
    coordinator.signal("CONT");

    lab.run("train songs --train train --members 2 --epochs 1");
    assert_eq!(health(&probed, "ready").await, ServingStatus::Serving);
    let job = lab.json("status")["jobs"][0]["id"].clone();
    let began = &entry(&worker, "began to train member 1")["span"];
    let trained = entry(&coordinator, "trained 2 of 2");
    assert_eq!([&began["job"], &began["member"], &began["attempt"]], [&job, &1.into(), &1.into()]);
    assert_eq!([&trained["job"], &trained["worker"]], [&job, &began["worker"]]);
    let metrics = get(&admin, "/metrics");
    // Two members, their referee, the validation set's one shard, its shifts and its tally.
    let tasks = 2 + 1 + 1 + tutti_audio::SHIFTS.len() + 1;
    for line in [
        &format!("tutti_lease_events_total{{event=\"finished\"}} {tasks}"),
        "tutti_jobs{state=\"finished\"} 1.0",
        "tutti_workers 1",
    ] {
        assert!(metrics.lines().any(|found| found == line), "no {line} in\n{metrics}");
    }

    for (process, code) in [(&mut worker, 75), (&mut coordinator, 0)] {
        process.signal("TERM");
        assert_eq!(process.wait(), Some(code));
    }
    let spans = collector.0.lock().unwrap();
    let named = |name| spans.iter().filter(move |span| span.name == name);
    assert_eq!([named("job").count(), named("lease").count()], [1, tasks]);
    assert_eq!(BTreeSet::from_iter(spans.iter().map(|span| &span.trace_id)).len(), 1);
    let keys = BTreeSet::from_iter(
        named("lease").flat_map(|span| &span.attributes).map(|attribute| &*attribute.key),
    );
    assert!(keys.is_superset(&["job", "task", "member", "attempt", "worker"].into()), "{keys:?}");
}

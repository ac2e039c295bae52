//! Who is let in, and what they can reach.

use std::os::unix::fs::MetadataExt;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint};
use tonic::{Code, Request};
use tutti_proto::v1::coordinator_client::CoordinatorClient;
use tutti_proto::v1::relay_client::RelayClient;
use tutti_proto::{Connection, Fingerprint, Join, MAX_MESSAGE, PROTOCOL_HEADER, Token, v1};

use super::rig::{Cluster, Storage, free_address};
use crate::support::{Lab, Process};

#[test]
fn a_wrong_token_or_certificate_is_refused_in_plain_words() {
    let cluster = Cluster::on(Storage::folder());
    let join = cluster.join();
    assert_eq!(cluster.lab.path("join").metadata().unwrap().mode() & 0o777, 0o600);
    let whole = join.reveal();
    let cases = [
        (Join { token: Token::random(), ..join.clone() }.reveal(), "refused the token"),
        (
            Join { fingerprint: Fingerprint::of(b"other"), ..join.clone() }.reveal(),
            "does not have the fingerprint",
        ),
        (Join { token: join.token.for_pages(), ..join.clone() }.reveal(), "refused the token"),
        (whole[..whole.len() - 1].into(), "a whole tutti://"),
    ];
    for (text, why) in cases {
        for line in ["worker", "status"] {
            let mut refused = cluster.start(&format!("{line} --log debug --join {text}"));
            assert!(refused.wait() == Some(2) && refused.stderr().contains(why), "{}", refused.stderr());
            cluster.assert_no_secret("", &[&refused]);
        }
    }
}

#[test]
fn no_join_string_is_handed_out_that_nobody_could_use() {
    let lab = Lab::new();
    for address in ["head", "head:port", "https://head:7171"] {
        let line = format!("coordinator --listen 127.0.0.1:0 --join-file join --advertise {address}");
        assert!(lab.refusal(&line).contains("HOST:PORT") && !lab.path("join").exists(), "{address}");
    }
}

/// Gives the cluster a coordinator with a certificate for `lab.test`, and gives the authority that signed it.
fn certify(cluster: &mut Cluster) -> String {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, "authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let leaf = CertificateParams::new(["lab.test".into()]).unwrap().signed_by(&key, &authority).unwrap();
    cluster.lab.write("chain.pem", leaf.pem() + &authority.pem());
    cluster.lab.write("key.pem", key.serialize_pem());
    cluster.coordinator.signal("TERM");
    assert_eq!(cluster.coordinator.wait(), Some(0));
    cluster.coordinator =
        cluster.serve(&format!("--listen {} --certificate chain.pem --key key.pem", cluster.address));
    assert_eq!(cluster.join().fingerprint, Fingerprint::of(leaf.der()));
    authority.pem()
}

#[test]
fn the_operators_own_certificate_serves_the_cluster() {
    let mut cluster = Cluster::on(Storage::folder());
    certify(&mut cluster);
    let worker = cluster.worker();
    cluster.assert_undisturbed_results();
    Process::start(cluster.at_the_store("dataset remove new")).succeed();
    cluster.assert_no_secret("", &[&worker]);

    cluster.lab.write("other.pem", KeyPair::generate().unwrap().serialize_pem());
    for (key, why) in
        [("other.pem", "KeyMismatch"), ("chain.pem", "private key"), ("absent.pem", "absent.pem")]
    {
        let line = format!("coordinator --listen {} --certificate chain.pem --key {key}", free_address());
        let mut refused = Process::start(cluster.at_the_store(&line));
        assert!(refused.wait() == Some(2) && refused.stderr().contains(why), "{}", refused.stderr());
    }
    cluster.json("dataset add new new");
}

#[test]
fn another_protocol_version_a_path_or_a_huge_message_is_refused() {
    let mut cluster = Cluster::on(Storage::folder());
    let authority = Certificate::from_pem(certify(&mut cluster));
    let join = cluster.join();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        // Any gRPC client can trust the operator's authority in the usual way.
        let tls = ClientTlsConfig::new().ca_certificate(authority).domain_name("lab.test");
        let endpoint = Endpoint::from_shared(format!("https://{}", join.address)).unwrap();
        let channel = endpoint.tls_config(tls).unwrap().connect().await.unwrap();
        let bearer = format!("Bearer {}", join.token.reveal());

        let mut request = Request::new(v1::Empty {});
        request.metadata_mut().insert("authorization", bearer.parse().unwrap());
        request.metadata_mut().insert(PROTOCOL_HEADER, "999".parse().unwrap());
        let refusal = CoordinatorClient::new(channel.clone()).get_catalog(request).await.unwrap_err();
        assert!(refusal.code() == Code::FailedPrecondition && refusal.message().contains("same release"));

        let mut request = Request::new(v1::ObjectRef { digest: "../journal/00000000000000000000".into() });
        let mut relay = RelayClient::new(channel);
        assert_eq!(relay.read(request.get_ref().clone()).await.unwrap_err().code(), Code::Unauthenticated);
        request.metadata_mut().insert("authorization", bearer.parse().unwrap());
        assert_eq!(relay.read(request).await.unwrap_err().code(), Code::InvalidArgument);

        let mut client = Connection::new(&join).unwrap().coordinator();
        for (name, code) in
            [("../up".into(), Code::InvalidArgument), ("a".repeat(MAX_MESSAGE), Code::OutOfRange)]
        {
            assert_eq!(client.remove_ensemble(v1::EnsembleRef { name }).await.unwrap_err().code(), code);
        }
    });
}

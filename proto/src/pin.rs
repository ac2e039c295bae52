//! Trusting one certificate, known by its fingerprint.

use std::sync::atomic::{AtomicBool, Ordering};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, DigitallySignedStruct, Error, SignatureScheme};

use crate::Fingerprint;

/// Accepts a server that shows the pinned certificate and proves that it has its key. Names and dates
/// play no part, so a coordinator can be reached by any of its addresses.
#[derive(Debug)]
pub(crate) struct Pin {
    fingerprint: Fingerprint,
    algorithms: WebPkiSupportedAlgorithms,
    refused: AtomicBool,
}

impl Pin {
    pub fn new(fingerprint: Fingerprint) -> Self {
        let algorithms = crypto::aws_lc_rs::default_provider().signature_verification_algorithms;
        Self { fingerprint, algorithms, refused: AtomicBool::new(false) }
    }

    /// Whether the last server showed another certificate. To gRPC that looks like any failed connection.
    pub fn refused(&self) -> bool {
        self.refused.load(Ordering::Relaxed)
    }
}

impl ServerCertVerifier for Pin {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        _chain: &[CertificateDer],
        _name: &ServerName,
        _ocsp: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let refused = Fingerprint::of(certificate) != self.fingerprint;
        self.refused.store(refused, Ordering::Relaxed);
        if refused {
            Err(CertificateError::UnknownIssuer.into())
        } else {
            Ok(ServerCertVerified::assertion())
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

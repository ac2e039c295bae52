//! A coordinator's token, certificate and key, which live outside the store and survive restarts.

use std::error::Error as StdError;
use std::io::{ErrorKind, Write};
use std::path::Path;

use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;
use serde::{Deserialize, Serialize};
use tutti_proto::{Fingerprint, SERVER_NAME, Token};

use crate::Error;

type Cause = Box<dyn StdError + Send + Sync>;

/// What a coordinator shows its callers, and asks of them.
#[derive(Clone)]
pub struct Identity {
    /// What callers must present.
    pub token: Token,
    pub(crate) fingerprint: Fingerprint,
    pub(crate) tls: tonic::transport::Identity,
}

#[derive(Serialize, Deserialize)]
struct Secrets {
    token: String,
    certificate: String,
    key: String,
}

impl Identity {
    /// A new token, and a new self-signed certificate.
    pub fn generate() -> Self {
        Self::from_secrets(Secrets::generate()).expect("generated secrets are well formed")
    }

    /// The identity kept in `file`. If there is none, one is made there that only its owner can read.
    pub fn kept_in(file: &Path) -> Result<Self, Error> {
        let load = || -> Result<Self, Cause> {
            if !file.try_exists()? {
                create(file)?;
            }
            // The parser's own message could quote the file.
            let secrets = serde_json::from_slice(&std::fs::read(file)?);
            Self::from_secrets(secrets.map_err(|_| "it is not JSON with a token, a certificate and a key")?)
        };
        load().map_err(|cause| Error::Secrets(file.into(), cause))
    }

    /// The same token, with the operator's own certificate chain and key, both in PEM.
    pub fn with_certificate(self, certificate: &Path, key: &Path) -> Result<Self, Error> {
        let read =
            |file: &Path| std::fs::read(file).map_err(|cause| Error::Secrets(file.into(), cause.into()));
        Self::new(self.token, &read(certificate)?, &read(key)?)
            .map_err(|cause| Error::Secrets(certificate.into(), cause))
    }

    fn from_secrets(secrets: Secrets) -> Result<Self, Cause> {
        Self::new(secrets.token.parse()?, secrets.certificate.as_bytes(), secrets.key.as_bytes())
    }

    fn new(token: Token, certificate: &[u8], key: &[u8]) -> Result<Self, Cause> {
        let leaf = CertificateDer::from_pem_slice(certificate).map_err(|_| "it has no certificate in PEM")?;
        let tls = tonic::transport::Identity::from_pem(certificate, key);
        Ok(Self { token, fingerprint: Fingerprint::of(&leaf), tls })
    }
}

impl Secrets {
    fn generate() -> Self {
        let made = rcgen::generate_simple_self_signed([SERVER_NAME.into()]).expect("the name is a valid one");
        let (certificate, key) = (made.cert.pem(), made.signing_key.serialize_pem());
        Self { token: Token::random().reveal().into(), certificate, key }
    }
}

/// The file appears whole or not at all, with mode 0600. Of two commands that race, both use the winner's.
fn create(file: &Path) -> Result<(), Cause> {
    let file = std::path::absolute(file)?;
    let folder = file.parent().ok_or("it is not a file's path")?;
    std::fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(&serde_json::to_vec_pretty(&Secrets::generate())?)?;
    draft.as_file().sync_all()?;
    match draft.persist_noclobber(file) {
        Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => Err(lost.error.into()),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_identity_survives_a_restart_and_is_private() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("new/secrets.json");
        let (first, second) = (Identity::kept_in(&file).unwrap(), Identity::kept_in(&file).unwrap());
        assert_eq!((first.token.reveal(), first.fingerprint), (second.token.reveal(), second.fingerprint));
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap()) & 0o777, 0o600);
    }
}

//! The join string: `tutti://TOKEN@HOST:PORT/FINGERPRINT`.

use std::fmt;
use std::str::FromStr;

use aws_lc_rs::digest::{SHA256, digest};
use tonic::codegen::http::uri::Authority;
use tutti_core::{Digest, ParseError};

/// All that is needed to reach a coordinator and trust it.
///
/// It has no `Display`, and its `Debug` hides the token, so that it cannot slip into a log.
#[derive(Clone, Debug)]
pub struct Join {
    /// `HOST:PORT`.
    pub address: String,
    /// What the coordinator asks of callers.
    pub token: Token,
    /// What callers ask of the coordinator.
    pub fingerprint: Fingerprint,
}

impl Join {
    /// The join string, token and all.
    pub fn reveal(&self) -> String {
        format!("tutti://{}@{}/{}", self.token.0, self.address, self.fingerprint.0)
    }
}

impl FromStr for Join {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let parse = || {
            let (token, rest) = text.trim().strip_prefix("tutti://")?.split_once('@')?;
            let (address, fingerprint) = rest.split_once('/')?;
            check_address(address).ok()?;
            let whole = fingerprint.len() == 2 * SHA256.output_len()
                && fingerprint.bytes().all(|digit| digit.is_ascii_hexdigit());
            let (token, fingerprint) = (token.parse().ok()?, Fingerprint(fingerprint.to_ascii_lowercase()));
            whole.then(|| Self { address: address.into(), token, fingerprint })
        };
        parse().ok_or_else(|| ParseError::new("join", "a whole tutti://TOKEN@HOST:PORT/FINGERPRINT"))
    }
}

/// Refuses an address that cannot stand in a join string.
pub fn check_address(address: &str) -> Result<(), ParseError> {
    match address.parse::<Authority>().is_ok_and(|parsed| parsed.port().is_some()) {
        true => Ok(()),
        false => Err(ParseError::new(address, "an address: HOST:PORT")),
    }
}

/// What this machine calls itself.
pub fn host_name() -> String {
    gethostname::gethostname().to_string_lossy().into_owned()
}

/// The shared secret.
#[derive(Clone)]
pub struct Token(String);

impl Token {
    /// A new one, from the operating system's generator.
    pub fn random() -> Self {
        let mut bytes = [0; 16];
        aws_lc_rs::rand::fill(&mut bytes).expect("the system has a random generator");
        Self(hex(&bytes))
    }

    /// The token that opens this one's web pages, and from which this one cannot be found.
    pub fn for_pages(&self) -> Self {
        Self(Digest::of(format!("pages of {}", self.0).as_bytes()).to_string())
    }

    /// The secret itself.
    pub fn reveal(&self) -> &str {
        &self.0
    }

    /// The value of the `authorization` metadata.
    pub(crate) fn bearer(&self) -> String {
        format!("Bearer {}", self.0)
    }

    /// Whether `authorization` presents this token. Comparing digests keeps timing from telling how nearly.
    pub fn admits(&self, authorization: &[u8]) -> bool {
        Digest::of(authorization) == Digest::of(self.bearer().as_bytes())
    }
}

impl FromStr for Token {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        if text.len() < 16 || !text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        {
            return Err(ParseError::new("token", "16 or more letters, digits, dashes and underscores"));
        }
        Ok(Self(text.into()))
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Token(hidden)")
    }
}

/// The SHA-256 of a certificate's DER bytes, in hex.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fingerprint(pub String);

impl Fingerprint {
    /// The fingerprint of `certificate`.
    pub fn of(certificate: &[u8]) -> Self {
        Self(hex(digest(&SHA256, certificate).as_ref()))
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn join() -> Join {
        Join {
            address: "[::1]:7171".into(),
            token: Token::random(),
            fingerprint: Fingerprint::of(b"certificate"),
        }
    }

    #[test]
    fn a_join_string_read_from_a_file_keeps_its_parts() {
        let join = join();
        let read: Join = format!("{}\r\n", join.reveal()).parse().unwrap();
        assert_eq!((&read.address, &read.fingerprint), (&join.address, &join.fingerprint));
        assert!(join.token.admits(read.token.bearer().as_bytes()));
        assert!(!Token::random().admits(read.token.bearer().as_bytes()));
    }

    #[test]
    fn neither_debug_nor_an_error_shows_the_token() {
        let join = join();
        let text = join.reveal();
        let cut_short = text[..text.len() - 3].parse::<Join>().unwrap_err();
        assert!(!format!("{join:?} {cut_short} {cut_short:?}").contains(join.token.reveal()));
    }
}

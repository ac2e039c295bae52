//! What things are called.

use std::fmt;
use std::str::FromStr;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Text that is not the id or setting that was expected.
#[derive(Debug, thiserror::Error)]
#[error("{text:?} is not {expected}")]
pub struct ParseError {
    text: String,
    expected: &'static str,
}

impl ParseError {
    /// `expected` completes the sentence "... is not".
    pub fn new(text: &str, expected: &'static str) -> Self {
        Self { text: text.into(), expected }
    }
}

/// The BLAKE3 hash that names some content: a stored object, a recording's samples or a task's inputs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct Digest(pub [u8; 32]);

impl Digest {
    /// Hashes `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        blake3::hash(bytes).into()
    }

    /// Twelve hex digits: enough for people to tell things apart.
    pub fn short(&self) -> String {
        format!("{self:.12}")
    }
}

impl From<blake3::Hash> for Digest {
    fn from(hash: blake3::Hash) -> Self {
        Self(hash.into())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&blake3::Hash::from(self.0).to_hex())
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.short())
    }
}

impl FromStr for Digest {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        blake3::Hash::from_hex(text).map(Self::from).map_err(|_| ParseError::new(text, "64 hex digits"))
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if to.is_human_readable() { to.collect_str(self) } else { to.serialize_bytes(&self.0) }
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        if from.is_human_readable() {
            String::deserialize(from)?.parse().map_err(de::Error::custom)
        } else {
            // As a byte string it is copied whole. An array would be read byte by byte.
            <&[u8]>::deserialize(from)?.try_into().map(Self).map_err(de::Error::custom)
        }
    }
}

/// A clip, whatever dataset or file it is found in.
///
/// It is written `r<recording>_<first>`: the letter keeps a spreadsheet from taking it for a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ClipId {
    /// The first eight bytes of the digest of its recording's samples.
    pub recording: u64,
    /// Its first sample within that recording.
    pub first: u64,
}

impl ClipId {
    /// The clip that starts at sample `first` of a recording.
    pub fn new(recording: &Digest, first: u64) -> Self {
        Self { recording: u64::from_be_bytes(std::array::from_fn(|i| recording.0[i])), first }
    }
}

impl fmt::Display for ClipId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "r{:016x}_{}", self.recording, self.first)
    }
}

impl FromStr for ClipId {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let parse = || {
            let (recording, first) = text.strip_prefix(['r', 'R'])?.split_once('_')?;
            Some(Self { recording: u64::from_str_radix(recording, 16).ok()?, first: first.parse().ok()? })
        };
        parse().ok_or_else(|| ParseError::new(text, "a clip id such as r00c0ffee00c0ffee_32000"))
    }
}

/// The name of a dataset or an ensemble. It is safe as part of a file name, and as an argument.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

impl Name {
    const MAX_BYTES: usize = 200;

    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Name {
    type Error = ParseError;

    fn try_from(text: String) -> Result<Self, ParseError> {
        let valid = (1..=Self::MAX_BYTES).contains(&text.len())
            && text.trim() == text
            && !text.starts_with(['.', '-'])
            && !text.contains(|c: char| c.is_control() || matches!(c, '/' | '\\' | '='));
        if !valid {
            let rule =
                "a name: 1 to 200 bytes, without /, \\ or =, and not starting with a dot, dash or space";
            return Err(ParseError::new(&text, rule));
        }
        Ok(Self(text))
    }
}

impl FromStr for Name {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        text.to_owned().try_into()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_survive_being_written_down() {
        let digest = Digest::of(b"a recording");
        assert_eq!(digest.to_string().parse::<Digest>().unwrap(), digest);
        let clip = ClipId::new(&digest, 64_000);
        assert_eq!(clip.to_string(), format!("r{digest:.16}_64000"));
        assert_eq!(clip.to_string().parse::<ClipId>().unwrap(), clip);
    }

    #[test]
    fn a_name_cannot_leave_its_folder_or_pass_for_a_flag() {
        for bad in ["", "..", "a/b", "a\\b", "-n", "a=b", " a", "a\nb", &"x".repeat(201)] {
            assert!(bad.parse::<Name>().is_err(), "{bad:?}");
        }
        for good in ["songs", "March 2027 (b)", "歌声", "v1.2"] {
            assert_eq!(good.parse::<Name>().unwrap().as_str(), good);
        }
    }
}

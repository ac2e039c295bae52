//! The envelope of every stored object: `TUTTI`, a kind, a format version, then the value in postcard.

use serde::Serialize;
use serde::de::DeserializeOwned;

const MAGIC: &[u8] = b"TUTTI";

/// A type that can be stored. Postcard has no field names, so any change to its fields is a new version.
pub trait Format: Serialize + DeserializeOwned {
    /// What messages call it. Also written into the object, so that one kind is never read as another.
    const KIND: &'static str;
    /// The version of its layout.
    const VERSION: u32 = 1;
}

/// Why bytes are not the object that was asked for.
#[derive(Debug, PartialEq)]
pub(crate) enum Unreadable {
    Newer(u32),
    Malformed,
}

pub(crate) fn encode<T: Format>(value: &T) -> Vec<u8> {
    postcard::to_extend(&(T::KIND, T::VERSION, value), MAGIC.to_vec()).expect("formats are plain data")
}

pub(crate) fn decode<T: Format>(bytes: &[u8]) -> Result<T, Unreadable> {
    let rest = bytes.strip_prefix(MAGIC).ok_or(Unreadable::Malformed)?;
    match postcard::take_from_bytes::<(&str, u32)>(rest) {
        Ok(((kind, version), _)) if kind == T::KIND && version > T::VERSION => {
            Err(Unreadable::Newer(version))
        }
        Ok(((kind, version), value)) if kind == T::KIND && version == T::VERSION => {
            postcard::from_bytes(value).map_err(|_| Unreadable::Malformed)
        }
        _ => Err(Unreadable::Malformed),
    }
}

/// Stores a long array of numbers as its little-endian bytes, in one copy.
pub(crate) mod raw {
    use bytemuck::Pod;
    use serde::{Deserialize, Deserializer, Serializer, de};

    const _: () = assert!(cfg!(target_endian = "little"), "stored arrays are little-endian");

    pub fn serialize<T: Pod, S: Serializer>(values: &[T], to: S) -> Result<S::Ok, S::Error> {
        to.serialize_bytes(bytemuck::cast_slice(values))
    }

    pub fn deserialize<'de, T: Pod, D: Deserializer<'de>>(from: D) -> Result<Vec<T>, D::Error> {
        let bytes = <&[u8]>::deserialize(from)?;
        if !bytes.len().is_multiple_of(size_of::<T>()) {
            return Err(de::Error::invalid_length(bytes.len(), &"whole numbers"));
        }
        Ok(bytemuck::pod_collect_to_vec(bytes))
    }
}

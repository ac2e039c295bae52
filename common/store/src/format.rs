//! The envelope of every stored object: `TUTTI`, a kind, a format version, then the value in postcard.

use bytes::Bytes;
use object_store::path::Path;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tutti_core::Digest;

use crate::{Damage, Error};

const MAGIC: &[u8; 5] = b"TUTTI";

/// A type that can be stored. Postcard has no field names, so any change to its fields is a new version.
pub trait Format: Serialize + DeserializeOwned {
    /// What messages call it. Also written into the object, so that one kind is never read as another.
    const KIND: &'static str;
    /// The version of its layout.
    const VERSION: u32 = 1;
}

pub(crate) fn encode<T: Format>(value: &T) -> Vec<u8> {
    postcard::to_stdvec(&(MAGIC, T::KIND, T::VERSION, value)).expect("formats are plain data")
}

pub(crate) fn decode<T: Format>(bytes: &[u8], key: &Path) -> Result<T, Error> {
    let malformed = || Damage::Malformed.to::<T>(key);
    let rest = bytes.strip_prefix(MAGIC).ok_or_else(malformed)?;
    match postcard::take_from_bytes::<(&str, u32)>(rest) {
        Ok(((kind, version), _)) if kind == T::KIND && version > T::VERSION => {
            Err(Error::Newer { kind: T::KIND, key: key.to_string(), version })
        }
        Ok((header, value)) if header == (T::KIND, T::VERSION) => {
            postcard::from_bytes(value).map_err(|_| malformed())
        }
        _ => Err(malformed()),
    }
}

/// The bytes of an object whose key is not its digest. They end with their own checksum.
pub fn seal<T: Format>(value: &T) -> Bytes {
    let mut bytes = encode(value);
    bytes.extend(Digest::of(&bytes).0);
    bytes.into()
}

/// Checks and reads what [`seal`] wrote under `key`.
pub fn unseal<T: Format>(bytes: &[u8], key: &Path) -> Result<T, Error> {
    match bytes.split_last_chunk() {
        Some((body, checksum)) if Digest::of(body).0 == *checksum => decode(body, key),
        _ => Err(Damage::Checksum.to::<T>(key)),
    }
}

/// Stores a long array of numbers, or of records of them, as its little-endian bytes, in one copy.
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

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use tutti_core::TaskKey;

    use super::*;
    use crate::{Checkpoint, Parameters, Part, Saved, Shard};

    #[derive(Debug, Serialize, Deserialize)]
    struct LaterShard(u8);

    impl Format for LaterShard {
        const KIND: &'static str = Shard::KIND;
        const VERSION: u32 = Shard::VERSION + 1;
    }

    #[test]
    fn layout_is_fixed() {
        assert_eq!(encode(&Shard { samples: vec![1, -2] }), b"TUTTI\x05shard\x01\x04\x01\x00\xfe\xff");
    }

    /// A real one takes 12 MB, so no kept store has one.
    #[test]
    fn layout_of_a_checkpoint_is_fixed() {
        let parameters = |value: f32| Parameters { trunk: vec![value], head: Vec::new() };
        let checkpoint = Checkpoint {
            step: 3,
            examples: 4,
            weights: parameters(2.0),
            gradient_squares: parameters(8.0),
            update_squares: parameters(32.0),
            losses: vec![128.0],
            loss_sum: 512.0,
            statistics: vec![2048.0],
        };
        let values = b"\x03\x04\x04\0\0\0@\0\x04\0\0\0A\0\x04\0\0\0B\0\x04\0\0\0C\0\0\0D\x04\0\0\0E";
        let bytes = encode(&Saved { task: TaskKey(Digest([7; 32])), checkpoint });
        assert_eq!(bytes, [&b"TUTTI\x0acheckpoint\x01\x20"[..], &[7; 32], values].concat());
    }

    #[test]
    fn any_flipped_or_lost_byte_is_noticed() {
        let (shard, key) = (Shard { samples: vec![1, -2, 3] }, Path::from("k"));
        let sealed = seal(&shard);
        assert_eq!(unseal::<Shard>(&sealed, &key).unwrap(), shard);
        for at in 0..sealed.len() {
            let mut flipped = sealed.to_vec();
            flipped[at] ^= 1;
            for bytes in [&flipped, &sealed[..at]] {
                let error = unseal::<Shard>(bytes, &key).unwrap_err();
                assert!(matches!(error, Error::Damaged { damage: Damage::Checksum, .. }));
            }
        }
    }

    #[test]
    fn another_kind_or_a_later_version_is_refused() {
        let key = Path::from("k");
        let error = unseal::<Part>(&seal(&Shard::default()), &key).unwrap_err();
        assert_eq!(error.to_string(), "the stored part k is malformed");
        let error = unseal::<Shard>(&seal(&LaterShard(0)), &key).unwrap_err();
        assert_eq!(error.to_string(), "the stored shard k has format version 2, which needs a newer Tutti");
    }
}

//! Decoding files into shards.
//!
//! Files are decoded in parallel but packed in the order given, so the shards do not depend on timing. A
//! recording longer than a shard fills shards of its own as it is decoded, and only its tail is packed. So
//! memory holds about one shard for each file in progress, however long the files are.

mod known;
mod packer;
mod reader;
mod sample;

use std::path::Path;
use std::thread;

use futures::StreamExt;
use futures::stream::FuturesOrdered;
use tutti_audio::DecodeError;
use tutti_store::{Batch, File, Order, Packed, Store, Unread};

pub(crate) use self::known::Known;
use self::packer::Packer;
pub(crate) use self::reader::Reader;
use crate::source::Renames;
use crate::tree::{Access, Tree};
use crate::{Error, Place};

/// 16 MiB.
const SHARD_SAMPLES: usize = 8 << 20;
/// A file of this size takes longer to come from a disk or a bucket than to decode, so many are asked for at once.
const SMALL_BYTES: u64 = 128 << 10;
const SMALL_AT_ONCE: usize = 32;

/// How far reading has come.
pub struct Progress<'a> {
    /// The files that have been read.
    pub done: u64,
    /// The files in all.
    pub of: u64,
    /// Gives those whose audio is all in the store. Known to a later reading, they are not decoded again.
    pub stored: &'a dyn Fn() -> Vec<File>,
}

/// Does a worker's share of a source in a bucket. Each file passes through `scratch`.
///
/// `progress` is told of each file, and `pulse` whenever a long one gets anywhere.
pub async fn pack_batch(
    store: &Store,
    Batch { folder, options, orders, .. }: &Batch,
    instance_credentials: bool,
    scratch: &Path,
    progress: &(dyn Fn(Progress) + Send + Sync),
    pulse: &(dyn Fn() + Sync),
) -> Result<Packed, Error> {
    let tree = &Tree::in_bucket(folder, &Access::new(instance_credentials))?;
    let renames = Renames::new(&options.renames).map_err(|fault| Place::new(folder).error(fault))?;
    let known = Known::new(None, options, &renames);
    pack(&Reader { store, tree, known, scratch, pulse }, orders, progress).await
}

/// What each file holds, or why it gives no audio. Audio that known files hold is not stored again.
pub(crate) async fn pack(
    reader: &Reader<'_>,
    orders: &[Order],
    progress: &(dyn Fn(Progress) + Send + Sync),
) -> Result<Packed, Error> {
    let mut packer = Packer::new(reader.store);
    // Twice the cores, so that they stay busy while a long file holds up the packing.
    let most_large = 2 * thread::available_parallelism().map_or(1, usize::from);
    let is_large = |index: usize| usize::from(orders[index].bytes > SMALL_BYTES);
    let (mut reading, mut next, mut large) = (FuturesOrdered::new(), 0, 0);
    let tell = |packer: &Packer| {
        progress(Progress {
            done: packer.len() as u64,
            of: orders.len() as u64,
            stored: &|| packer.stored(),
        });
    };
    tell(&packer);
    loop {
        while next < orders.len() && large < most_large && reading.len() < most_large.max(SMALL_AT_ONCE) {
            reading.push_back(reader.read(&orders[next]));
            (large, next) = (large + is_large(next), next + 1);
        }
        let Some(read) = reading.next().await else { return packer.finish().await };
        large -= is_large(packer.len());
        match read {
            Ok((file, tail)) => packer.add(file, tail).await?,
            Err(Failure::File(why)) => packer
                .skip(Unread { for_now: matches!(why, DecodeError::Unreadable(_)), reason: why.to_string() }),
            Err(Failure::All(error)) => return Err(error),
        }
        tell(&packer);
    }
}

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
enum Failure {
    File(#[from] DecodeError),
    All(#[from] Error),
}

impl From<tutti_store::Error> for Failure {
    fn from(error: tutti_store::Error) -> Self {
        Self::All(error.into())
    }
}

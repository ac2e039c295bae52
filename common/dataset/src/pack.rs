//! Decoding files into shards.
//!
//! Files are decoded in parallel but packed in the order given, so the shards do not depend on timing. A
//! recording longer than a shard fills shards of its own as it is decoded, and only its tail is packed. So
//! memory holds about one shard for each file in progress, however long the files are.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;
use std::{fs, io, mem, thread};

use futures::StreamExt;
use tutti_audio::{DecodeError, Decoder};
use tutti_core::{CLIP_SAMPLES, Digest};
use tutti_store::{File, Piece, Recording, Shard, Span, Store};

use crate::source::Entry;
use crate::{Error, blocking};

/// 16 MiB.
const SHARD_SAMPLES: usize = 8 << 20;

/// What each entry holds, or why it gives no audio. Audio that `known` files hold is not stored again.
pub(crate) async fn pack(
    store: &Store,
    folder: &Path,
    entries: &[Entry],
    known: &[File],
    progress: &(dyn Fn(u64, u64) + Send + Sync),
) -> Result<Vec<Result<File, DecodeError>>, Error> {
    let mut packer = Packer::new(store, known);
    let reader = Arc::new(Reader::new(folder, known));
    let paths: Vec<String> = entries.iter().map(|entry| entry.path.clone()).collect();
    // Twice the cores, so that they stay busy while a long file holds up the packing.
    let in_progress = 2 * thread::available_parallelism().map_or(1, usize::from);
    let reading = futures::stream::iter(paths).map(|path| reader.clone().read(store, path));
    let mut reading = reading.buffered(in_progress);

    let mut files = Vec::new();
    progress(0, entries.len() as u64);
    while let Some(read) = reading.next().await {
        files.push(match read {
            Ok((file, tail)) => {
                packer.add(&file.recording, tail).await?;
                Ok(file)
            }
            Err(Failure::File(why)) => Err(why),
            Err(Failure::Store(error)) => return Err(error.into()),
        });
        progress(files.len() as u64, entries.len() as u64);
    }
    packer.seal().await?;
    for (file, entry) in files.iter_mut().zip(entries) {
        if let Ok(file) = file {
            file.recording.pieces = packer.pieces[&file.recording.digest].clone();
            file.group = entry.group.clone();
        }
    }
    Ok(files)
}

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
enum Failure {
    File(#[from] DecodeError),
    Store(#[from] tutti_store::Error),
}

/// Reads files, and decodes those that it does not recognise.
struct Reader {
    folder: PathBuf,
    by_path: HashMap<String, File>,
    by_bytes: HashMap<Digest, String>,
}

/// A file that is part way through being read.
struct Reading {
    file: File,
    /// Absent once the file has ended.
    decoder: Option<Decoder>,
    hasher: blake3::Hasher,
    /// The samples that are in no piece yet, and the overlap before them.
    tail: Vec<i16>,
}

impl Reader {
    fn new(folder: &Path, known: &[File]) -> Self {
        Self {
            folder: folder.into(),
            by_path: known.iter().map(|file| (file.path.clone(), file.clone())).collect(),
            by_bytes: known.iter().map(|file| (file.bytes, file.path.clone())).collect(),
        }
    }

    /// The file, and the end of its recording, which its pieces do not yet cover.
    async fn read(self: Arc<Self>, store: &Store, path: String) -> Result<(File, Vec<i16>), Failure> {
        let mut reading = blocking(move || self.open(path)?.advance()).await?;
        while reading.decoder.is_some() {
            let first = reading.file.recording.samples - reading.tail.len() as u64;
            let overlap = reading.tail[SHARD_SAMPLES - CLIP_SAMPLES..].to_vec();
            let mut samples = mem::replace(&mut reading.tail, overlap);
            samples.truncate(SHARD_SAMPLES);
            let shard = store.put(&Shard { samples }).await?;
            let span = Span { offset: 0, len: SHARD_SAMPLES as u32 };
            reading.file.recording.pieces.push(Piece { first, shard, span });
            reading = blocking(move || reading.advance()).await?;
        }
        Ok((reading.file, reading.tail))
    }

    fn open(&self, path: String) -> Result<Reading, DecodeError> {
        let location = self.folder.join(&path);
        let (size, modified) = stamp(&location)?;
        let bytes = match self.by_path.get(&path) {
            Some(file) if (file.size, file.modified) == (size, modified) => file.bytes,
            _ => blake3::Hasher::new().update_reader(fs::File::open(&location)?)?.finalize().into(),
        };
        let (recording, flaws, decoder) = match self.by_bytes.get(&bytes).map(|path| &self.by_path[path]) {
            Some(same) => (same.recording.clone(), same.flaws.clone(), None),
            None => {
                let nothing = Recording { digest: Digest::of(&[]), samples: 0, pieces: Vec::new() };
                (nothing, Vec::new(), Some(Decoder::open(&location)?))
            }
        };
        let file = File { path, size, modified, bytes, group: None, recording, flaws };
        Ok(Reading { file, decoder, hasher: blake3::Hasher::new(), tail: Vec::new() })
    }
}

impl Reading {
    /// Decodes until the tail outgrows a shard, or the file ends.
    fn advance(mut self) -> Result<Self, DecodeError> {
        let Some(decoder) = &mut self.decoder else { return Ok(self) };
        let before = self.tail.len();
        decoder.fill(&mut self.tail, SHARD_SAMPLES)?;
        self.hasher.update(bytemuck::cast_slice(&self.tail[before..]));
        self.file.recording.samples += (self.tail.len() - before) as u64;
        if self.tail.len() <= SHARD_SAMPLES {
            self.file.recording.digest = self.hasher.finalize().into();
            self.file.flaws = decoder.flaws().iter().map(ToString::to_string).collect();
            self.decoder = None;
        }
        Ok(self)
    }
}

/// A file's size, and when it last changed.
fn stamp(path: &Path) -> io::Result<(u64, i128)> {
    let metadata = path.metadata()?;
    let modified = match metadata.modified()?.duration_since(UNIX_EPOCH) {
        Ok(after) => after.as_nanos() as i128,
        Err(before) => -(before.duration().as_nanos() as i128),
    };
    Ok((metadata.len(), modified))
}

/// Fills one shard after another.
struct Packer<'a> {
    store: &'a Store,
    /// Where each recording is. One that ends in the open shard lacks its last piece.
    pieces: HashMap<Digest, Vec<Piece>>,
    open: Shard,
    /// The recording, the first sample within it, and the span, of each piece in the open shard.
    waiting: Vec<(Digest, u64, Span)>,
}

impl<'a> Packer<'a> {
    fn new(store: &'a Store, known: &[File]) -> Self {
        let pieces =
            known.iter().map(|file| (file.recording.digest, file.recording.pieces.clone())).collect();
        Self { store, pieces, open: Shard::default(), waiting: Vec::new() }
    }

    async fn add(&mut self, recording: &Recording, tail: Vec<i16>) -> Result<(), Error> {
        if self.pieces.contains_key(&recording.digest) {
            return Ok(());
        }
        if self.open.samples.len() + tail.len() > SHARD_SAMPLES {
            self.seal().await?;
        }
        let span = Span { offset: self.open.samples.len() as u32, len: tail.len() as u32 };
        self.waiting.push((recording.digest, recording.samples - tail.len() as u64, span));
        self.pieces.insert(recording.digest, recording.pieces.clone());
        self.open.samples.extend(tail);
        Ok(())
    }

    async fn seal(&mut self) -> Result<(), Error> {
        if !self.waiting.is_empty() {
            let shard = self.store.put(&self.open).await?;
            self.open.samples.clear();
            for (recording, first, span) in self.waiting.drain(..) {
                self.pieces.entry(recording).or_default().push(Piece { first, shard, span });
            }
        }
        Ok(())
    }
}

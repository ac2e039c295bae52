//! Decoding files into shards.
//!
//! Files are decoded in parallel but packed in the order given, so the shards do not depend on timing. A
//! recording longer than a shard fills shards of its own as it is decoded, and only its tail is packed. So
//! memory holds about one shard for each file in progress, however long the files are.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::{fs, mem, thread};

use futures::StreamExt;
use tutti_audio::{DecodeError, Decoder};
use tutti_core::{CLIP_SAMPLES, Digest, Rate};
use tutti_store::{File, Piece, Recording, Shard, Span, Store};

use crate::source::Entry;
use crate::{Error, blocking};

/// 16 MiB.
const SHARD_SAMPLES: usize = 8 << 20;

/// How far reading has come.
pub struct Progress<'a> {
    /// The files that have been read.
    pub done: u64,
    /// The files in all.
    pub of: u64,
    /// Gives those whose audio is all in the store. Known to a later reading, they are not decoded again.
    pub stored: &'a dyn Fn() -> Vec<File>,
}

/// What each entry holds, or why it gives no audio. Audio that `known` files hold is not stored again.
/// `stamps` are the entries'.
pub(crate) async fn pack(
    store: &Store,
    folder: &Path,
    entries: &[Entry],
    stamps: &[Option<Digest>],
    known: &[File],
    progress: &(dyn Fn(Progress) + Send + Sync),
) -> Result<Vec<Result<File, DecodeError>>, Error> {
    let mut packer = Packer::new(store, known);
    let reader = Reader::new(store, folder, known);
    // Twice the cores, so that they stay busy while a long file holds up the packing.
    let in_progress = 2 * thread::available_parallelism().map_or(1, usize::from);
    let reading = futures::stream::iter(0..entries.len()).map(|n| reader.read(&entries[n].path, stamps[n]));
    let mut reading = reading.buffered(in_progress);

    let mut files = Vec::new();
    let tell = |files: &[Result<File, DecodeError>], packer: &Packer| {
        let stored = &|| packer.stored(files.iter().flatten());
        progress(Progress { done: files.len() as u64, of: entries.len() as u64, stored });
    };
    tell(&files, &packer);
    while let Some(read) = reading.next().await {
        files.push(match read {
            Ok((file, tail)) => {
                packer.add(&file.recording, tail).await?;
                Ok(file)
            }
            Err(Failure::File(why)) => Err(why),
            Err(Failure::Store(error)) => return Err(error.into()),
        });
        tell(&files, &packer);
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
struct Reader<'a> {
    store: &'a Store,
    folder: &'a Path,
    by_path: HashMap<&'a str, &'a File>,
    by_bytes: HashMap<Digest, &'a File>,
    /// The keys of `by_bytes`, for other threads.
    known_bytes: Arc<HashSet<Digest>>,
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

impl<'a> Reader<'a> {
    fn new(store: &'a Store, folder: &'a Path, known: &'a [File]) -> Self {
        Self {
            store,
            folder,
            by_path: known.iter().map(|file| (file.path.as_str(), file)).collect(),
            by_bytes: known.iter().map(|file| (file.bytes, file)).collect(),
            known_bytes: Arc::new(known.iter().map(|file| file.bytes).collect()),
        }
    }

    /// The file, and the end of its recording, which its pieces do not yet cover.
    async fn read(&self, path: &str, stamp: Option<Digest>) -> Result<(File, Vec<i16>), Failure> {
        if let Some(&same) = self.by_path.get(path).filter(|known| Some(known.stamp) == stamp) {
            return Ok((same.clone(), Vec::new()));
        }
        let (location, path, known) = (self.folder.join(path), path.to_owned(), self.known_bytes.clone());
        let mut reading = blocking(move || Reading::open(&location, path, stamp, &known)?.advance()).await?;
        if let Some(same) = self.by_bytes.get(&reading.file.bytes) {
            (reading.file.recording, reading.file.flaws) = (same.recording.clone(), same.flaws.clone());
        }
        while reading.decoder.is_some() {
            let first = reading.file.recording.samples - reading.tail.len() as u64;
            let overlap = reading.tail[SHARD_SAMPLES - CLIP_SAMPLES..].to_vec();
            let mut samples = mem::replace(&mut reading.tail, overlap);
            samples.truncate(SHARD_SAMPLES);
            let (full, next) = (Shard { samples }, blocking(move || reading.advance()));
            let (next, shard) = tokio::join!(biased; next, self.store.put(&full));
            let span = Span { offset: 0, len: SHARD_SAMPLES as u32 };
            reading = next?;
            reading.file.recording.pieces.push(Piece { first, shard: shard?, span });
        }
        Ok((reading.file, reading.tail))
    }
}

impl Reading {
    /// A file whose bytes are `known` gets no decoder.
    fn open(
        location: &Path,
        path: String,
        stamp: Option<Digest>,
        known: &HashSet<Digest>,
    ) -> Result<Self, DecodeError> {
        let bytes = blake3::Hasher::new().update_reader(fs::File::open(location)?)?.finalize().into();
        let decoder =
            (!known.contains(&bytes)).then(|| Decoder::open(location, Rate::default())).transpose()?;
        let nothing = Digest::of(&[]);
        let recording = Recording { digest: nothing, samples: 0, pieces: Vec::new() };
        let file =
            File { path, stamp: stamp.unwrap_or(nothing), bytes, group: None, recording, flaws: Vec::new() };
        Ok(Self { file, decoder, hasher: blake3::Hasher::new(), tail: Vec::new() })
    }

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

    /// Those of `files` that do not end in the open shard, with their pieces.
    fn stored<'f>(&self, files: impl Iterator<Item = &'f File>) -> Vec<File> {
        let open: HashSet<Digest> = self.waiting.iter().map(|&(recording, ..)| recording).collect();
        let mut stored: Vec<File> =
            files.filter(|file| !open.contains(&file.recording.digest)).cloned().collect();
        for file in &mut stored {
            file.recording.pieces = self.pieces[&file.recording.digest].clone();
        }
        stored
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

//! Decoding files into shards.
//!
//! Files are decoded in parallel but packed in the order given, so the shards do not depend on timing. A
//! recording longer than a shard fills shards of its own as it is decoded, and only its tail is packed. So
//! memory holds about one shard for each file in progress, however long the files are.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io, mem, thread};

use futures::StreamExt;
use tutti_audio::{DecodeError, Decoder};
use tutti_core::{CLIP_SAMPLES, Digest};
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
pub(crate) async fn pack(
    store: &Store,
    folder: &Path,
    entries: &[Entry],
    known: &[File],
    progress: &(dyn Fn(Progress) + Send + Sync),
) -> Result<Vec<Result<File, DecodeError>>, Error> {
    let mut packer = Packer::new(store, known);
    let reader = Arc::new(Reader::new(folder, known));
    let paths: Vec<String> = entries.iter().map(|entry| entry.path.clone()).collect();
    // Twice the cores, so that they stay busy while a long file holds up the packing.
    let in_progress = 2 * thread::available_parallelism().map_or(1, usize::from);
    let reading = futures::stream::iter(paths).map(|path| reader.clone().read(store, path));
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
struct Reader {
    folder: PathBuf,
    /// Each known file's stamp, and the digest of its bytes.
    by_path: HashMap<String, (Digest, Digest)>,
    by_bytes: HashMap<Digest, File>,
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
            by_path: known.iter().map(|file| (file.path.clone(), (file.stamp, file.bytes))).collect(),
            by_bytes: known.iter().map(|file| (file.bytes, file.clone())).collect(),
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
            let (full, next) = (Shard { samples }, blocking(move || reading.advance()));
            let (next, shard) = tokio::join!(biased; next, store.put(&full));
            let span = Span { offset: 0, len: SHARD_SAMPLES as u32 };
            reading = next?;
            reading.file.recording.pieces.push(Piece { first, shard: shard?, span });
        }
        Ok((reading.file, reading.tail))
    }

    fn open(&self, path: String) -> Result<Reading, DecodeError> {
        let location = self.folder.join(&path);
        let stamp = stamp(&location)?;
        let bytes = match self.by_path.get(&path) {
            Some(&(known, bytes)) if known == stamp => bytes,
            _ => blake3::Hasher::new().update_reader(fs::File::open(&location)?)?.finalize().into(),
        };
        let (recording, flaws, decoder) = match self.by_bytes.get(&bytes) {
            Some(same) => (same.recording.clone(), same.flaws.clone(), None),
            None => {
                let nothing = Recording { digest: Digest::of(&[]), samples: 0, pieces: Vec::new() };
                (nothing, Vec::new(), Some(Decoder::open(&location)?))
            }
        };
        let file = File { path, stamp, bytes, group: None, recording, flaws };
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

/// Size and date alone would not do: clips of one length from an archive with fixed dates share both.
fn stamp(path: &Path) -> io::Result<Digest> {
    let metadata = path.metadata()?;
    #[cfg(unix)]
    let identity = {
        use std::os::unix::fs::MetadataExt;
        (metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
    };
    #[cfg(not(unix))]
    let identity = (path, metadata.created().ok());
    Ok(Digest::of(format!("{:?}", (metadata.len(), metadata.modified()?, identity)).as_bytes()))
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

//! Filling one shard after another with the ends of recordings.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use tutti_core::Digest;
use tutti_store::{File, Packed, Piece, Recording, Shard, Span, Store, Unread};

use super::SHARD_SAMPLES;
use crate::Error;

/// What is to be stored of a recording, and is in no shard yet.
pub(super) struct Tail {
    /// The same for files that store the same.
    pub key: Digest,
    pub samples: Vec<i16>,
    /// The first sample within the recording, and the span within `samples`, of each piece.
    pub pieces: Vec<(u64, Span)>,
}

impl Tail {
    /// The last `samples` of a recording that is stored whole.
    pub fn whole(recording: &Recording, samples: Vec<i16>) -> Self {
        let piece = (recording.samples - samples.len() as u64, Span { offset: 0, len: samples.len() as u32 });
        Self { key: recording.digest, samples, pieces: vec![piece] }
    }
}

pub(super) struct Packer<'a> {
    store: &'a Store,
    files: Vec<Result<File, Unread>>,
    /// The first file that had each tail's key.
    firsts: HashMap<Digest, usize>,
    open: Shard,
    /// The file, the first sample within it, and the span, of each piece in the open shard, in order.
    waiting: Vec<(usize, u64, Span)>,
}

impl<'a> Packer<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, files: Vec::new(), firsts: HashMap::new(), open: Shard::default(), waiting: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.files.len()
    }

    pub fn skip(&mut self, why: Unread) {
        self.files.push(Err(why));
    }

    pub async fn add(&mut self, mut file: File, tail: Option<Tail>) -> Result<(), Error> {
        let index = self.files.len();
        match tail.map(|tail| (self.firsts.entry(tail.key), tail)) {
            None => {}
            Some((Entry::Occupied(first), _)) => {
                let first = *first.get();
                let pieces = self.files[first].iter().flat_map(|first| &first.recording.pieces);
                file.recording.pieces = pieces.copied().collect();
                let open = self.open_pieces(first).iter().map(|&(_, first, span)| (index, first, span));
                self.waiting.extend(Vec::from_iter(open));
            }
            Some((Entry::Vacant(first), Tail { samples, pieces, .. })) => {
                first.insert(index);
                if self.open.samples.len() + samples.len() > SHARD_SAMPLES {
                    self.seal().await?;
                }
                let moved =
                    |span: Span| Span { offset: self.open.samples.len() as u32 + span.offset, ..span };
                self.waiting.extend(pieces.into_iter().map(|(first, span)| (index, first, moved(span))));
                self.open.samples.extend(samples);
            }
        }
        self.files.push(Ok(file));
        Ok(())
    }

    /// The files that do not end in the open shard.
    pub fn stored(&self) -> Vec<File> {
        let closed = self.files.iter().enumerate().filter(|&(index, _)| self.open_pieces(index).is_empty());
        closed.flat_map(|(_, file)| file).cloned().collect()
    }

    pub async fn finish(mut self) -> Result<Packed, Error> {
        self.seal().await.map(|()| Packed(self.files))
    }

    fn open_pieces(&self, file: usize) -> &[(usize, u64, Span)] {
        let [start, end] = [file, file + 1].map(|file| self.waiting.partition_point(|piece| piece.0 < file));
        &self.waiting[start..end]
    }

    async fn seal(&mut self) -> Result<(), Error> {
        if !self.waiting.is_empty() {
            let shard = self.store.put(&self.open).await?;
            self.open.samples.clear();
            for (index, first, span) in self.waiting.drain(..) {
                let file = self.files[index].as_mut().expect("only a file that was read has pieces");
                // Most have one piece, and a million files are held at once.
                file.recording.pieces.reserve_exact(usize::from(file.recording.pieces.is_empty()));
                file.recording.pieces.push(Piece { first, shard, span });
            }
        }
        Ok(())
    }
}

//! Reading one file.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::{fs, mem};

use tutti_audio::{DecodeError, Decoder, Flaw};
use tutti_core::{CLIP_SAMPLES, Digest, Rate};
use tutti_store::{File, Order, Piece, Recording, Shard, Span, Store};

use super::packer::Tail;
use super::sample::Picker;
use super::{Failure, Known, SHARD_SAMPLES};
use crate::blocking;
use crate::source::hdf5;
use crate::tree::{Kind, Tree};

/// Reads files, and decodes those that it does not recognise.
pub(crate) struct Reader<'a> {
    pub store: &'a Store,
    pub tree: &'a Tree,
    pub known: Known<'a>,
    /// Where a file from a bucket is kept while it is decoded.
    pub scratch: &'a Path,
    /// Is told whenever a long file gets anywhere.
    pub pulse: &'a (dyn Fn() + Sync),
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

impl Reader<'_> {
    /// The file, and the end of its audio if its pieces do not cover that yet.
    pub(super) async fn read(&self, order: &Order) -> Result<(File, Option<Tail>), Failure> {
        if let Some(same) = self.known.untouched(order) {
            return Ok((same, None));
        }
        let local = self.tree.fetch(order, self.scratch, self.pulse).await?;
        let mut reading = self.start(&local.path, order, self.known.bytes.clone()).await?;
        if self.known.bytes.contains(&reading.file.bytes) {
            match self.known.with_same_bytes(&reading.file, order) {
                Some(file) => return Ok((file, None)),
                None => reading = self.start(&local.path, order, Arc::default()).await?,
            }
        }
        while reading.decoder.is_some() {
            reading = self.go_on(reading, order.marks.is_none()).await?;
        }
        let Reading { mut file, tail, .. } = reading;
        if let Some(file) = self.known.with_same_audio(&file, order) {
            return Ok((file, None));
        }
        let tail = match self.known.wanted(&file, order) {
            Some(firsts) => self.sample(&mut file.recording, tail, firsts, &local.path).await?,
            None => Tail::whole(&file.recording, tail),
        };
        Ok((file, Some(tail)))
    }

    async fn start(
        &self,
        location: &Path,
        order: &Order,
        known: Arc<HashSet<Digest>>,
    ) -> Result<Reading, Failure> {
        let (location, path, stamp) = (location.to_owned(), order.path.clone(), order.stamp);
        let rate = self.known.options.rate;
        Ok(blocking(move || Reading::open(&location, path, stamp, rate, &known)?.advance()).await?)
    }

    /// Decodes another shard's worth, and meanwhile stores the last if it is to be `kept`.
    async fn go_on(&self, mut reading: Reading, kept: bool) -> Result<Reading, Failure> {
        (self.pulse)();
        let first = reading.file.recording.samples - reading.tail.len() as u64;
        let overlap = reading.tail[SHARD_SAMPLES - CLIP_SAMPLES..].to_vec();
        let mut samples = mem::replace(&mut reading.tail, overlap);
        samples.truncate(SHARD_SAMPLES);
        let (full, next) = (Shard { samples }, blocking(move || reading.advance()));
        if !kept {
            return Ok(next.await?);
        }
        let (next, shard) = tokio::join!(biased; next, self.store.put(&full));
        let (mut reading, span) = (next?, Span { offset: 0, len: SHARD_SAMPLES as u32 });
        reading.file.recording.pieces.push(Piece { first, shard: shard?, span });
        Ok(reading)
    }

    /// Keeps only the clips at `firsts`. Which those are depends on all of the audio, so a recording that is
    /// longer than its `tail` is decoded again.
    async fn sample(
        &self,
        recording: &mut Recording,
        tail: Vec<i16>,
        firsts: Vec<u64>,
        location: &Path,
    ) -> Result<Tail, Failure> {
        let mut picker = Picker::new(recording, firsts);
        match tail.len() as u64 == recording.samples {
            true => picker.window = tail,
            false => {
                let (location, rate) = (location.to_owned(), self.known.options.rate);
                picker.decoder = Some(blocking(move || Decoder::open(&location, rate)).await?);
            }
        }
        loop {
            (self.pulse)();
            picker = blocking(move || picker.advance()).await?;
            if picker.is_done() {
                return Ok(picker.picked);
            }
            if picker.is_full() {
                let shard = self.store.put(&Shard { samples: mem::take(&mut picker.picked.samples) }).await?;
                let pieces = picker.picked.pieces.drain(..).map(|(first, span)| Piece { first, shard, span });
                recording.pieces.extend(pieces);
            }
        }
    }
}

impl Reading {
    /// A file whose bytes are `known` gets no decoder.
    fn open(
        location: &Path,
        path: String,
        stamp: Option<Digest>,
        rate: Rate,
        known: &HashSet<Digest>,
    ) -> Result<Self, DecodeError> {
        let bytes = blake3::Hasher::new().update_reader(fs::File::open(location)?)?.finalize().into();
        let decoder = (!known.contains(&bytes)).then(|| Decoder::open(location, rate)).transpose()?;
        let has_rows = decoder.is_some() && Kind::of(&path) == Kind::Hdf5;
        let nothing = Digest::of(&[]);
        let file = File {
            path,
            stamp: stamp.unwrap_or(nothing),
            bytes,
            group: None,
            recording: Recording { digest: nothing, samples: 0, pieces: Vec::new() },
            flaws: Vec::new(),
            hertz: decoder.as_ref().map_or(0, Decoder::hertz),
            rows: if has_rows { hdf5::rows(location)? } else { Vec::new() },
        };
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
            // Padded, what is left of it would pass for a whole short file.
            if self.file.recording.samples < CLIP_SAMPLES as u64 && decoder.flaws().contains(&Flaw::CutShort)
            {
                return Err(DecodeError::Damaged("it is cut short before one clip"));
            }
            self.file.recording.digest = self.hasher.finalize().into();
            self.file.flaws = decoder.flaws().iter().map(ToString::to_string).collect();
            self.decoder = None;
        }
        Ok(self)
    }
}

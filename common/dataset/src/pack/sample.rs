//! Copying some clips out of a recording as it goes by.

use std::collections::VecDeque;
use std::io;

use tutti_audio::{DecodeError, Decoder};
use tutti_core::{CLIP_SAMPLES, Digest};
use tutti_store::{Recording, Span};

use super::SHARD_SAMPLES;
use super::packer::Tail;

/// How many samples are decoded at a time.
const STEP: usize = 1 << 20;

pub(super) struct Picker {
    /// Gives what follows the window, unless that is all of the recording.
    pub decoder: Option<Decoder>,
    pub window: Vec<i16>,
    /// The first sample of the window.
    at: u64,
    length: u64,
    /// The first samples of the clips that are still to come, in order.
    firsts: VecDeque<u64>,
    pub picked: Tail,
}

impl Picker {
    pub fn new(recording: &Recording, firsts: Vec<u64>) -> Self {
        let key = Digest::of(&[&recording.digest.0[..], bytemuck::cast_slice(&firsts)].concat());
        let picked = Tail { key, samples: Vec::new(), pieces: Vec::new() };
        Self {
            decoder: None,
            window: Vec::new(),
            at: 0,
            length: recording.samples,
            firsts: firsts.into(),
            picked,
        }
    }

    pub fn is_done(&self) -> bool {
        self.firsts.is_empty()
    }

    /// Whether another clip might not fit in a shard with those that are picked.
    pub fn is_full(&self) -> bool {
        self.picked.samples.len() + CLIP_SAMPLES > SHARD_SAMPLES
    }

    /// Picks the clips that lie in the window, then moves it on.
    pub fn advance(mut self) -> Result<Self, DecodeError> {
        while let Some(&first) = self.firsts.front().filter(|_| !self.is_full()) {
            let end = self.length.min(first + CLIP_SAMPLES as u64);
            if end > self.at + self.window.len() as u64 {
                return self.slide(first).map(|()| self);
            }
            let Tail { samples, pieces, .. } = &mut self.picked;
            // Clips that overlap share a piece.
            let stored = pieces.last().map(|(start, span)| start + u64::from(span.len));
            let from = stored.filter(|&stored| stored >= first).unwrap_or_else(|| {
                pieces.push((first, Span { offset: samples.len() as u32, len: 0 }));
                first
            });
            samples.extend(&self.window[(from - self.at) as usize..(end - self.at) as usize]);
            pieces.last_mut().expect("one was just found or added").1.len += (end - from) as u32;
            self.firsts.pop_front();
        }
        Ok(self)
    }

    /// Lets go of what lies before `first`, and decodes more.
    fn slide(&mut self, first: u64) -> Result<(), DecodeError> {
        let passed = (first - self.at).min(self.window.len() as u64);
        self.window.drain(..passed as usize);
        self.at += passed;
        let before = self.window.len();
        if let Some(decoder) = &mut self.decoder {
            decoder.fill(&mut self.window, before + STEP)?;
        }
        match self.window.len() > before {
            true => Ok(()),
            false => Err(io::Error::other("it changed while it was being read").into()),
        }
    }
}

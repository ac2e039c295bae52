//! The frames of an MP3 file, which nanomp3 decodes in two thirds of the time that Symphonia takes.

use nanomp3_core::{DecodeError as Skipped, Decoder, MAX_SAMPLES_PER_FRAME};

pub(super) struct Mp3 {
    decoder: Decoder,
    samples: [f32; MAX_SAMPLES_PER_FRAME],
}

/// What one frame holds.
pub(super) enum Frame<'a> {
    Sound {
        rate: u32,
        channels: usize,
        interleaved: &'a [f32],
    },
    /// Its bits began in earlier frames that are not there, as at the start of a piece cut from a stream.
    Orphan,
    Damaged,
}

impl Mp3 {
    pub fn new() -> Box<Self> {
        Box::new(Self { decoder: Decoder::new(), samples: [0.0; MAX_SAMPLES_PER_FRAME] })
    }

    /// `frame` is exactly one frame, which nanomp3 accepts without seeing the next.
    pub fn decode(&mut self, frame: &[u8]) -> Frame<'_> {
        match self.decoder.decode(frame, &mut self.samples).1 {
            Ok(info) => {
                let channels = usize::from(info.channels.num());
                let interleaved = &self.samples[..info.samples_produced * channels];
                Frame::Sound { rate: info.sample_rate, channels, interleaved }
            }
            Err(Skipped::ReservoirUnavailable(_)) => Frame::Orphan,
            Err(_) => Frame::Damaged,
        }
    }
}

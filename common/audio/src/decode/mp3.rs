//! MP3 frames to mono. The last stage of decoding is linear and takes a third of the time, so the channels are
//! averaged before it, and it runs once.

use rusty_mp3::decode::{GranuleWork, Mp3Decode, antialias, imdct, synthesis};
use rusty_mp3::frame::GRANULE_LINES;
use rusty_mp3::header::{FrameHeader, MpegVersion};

use super::codec::Decoded;
use super::mix::mix_turns;

pub(super) struct Mp3 {
    spectra: Mp3Decode,
    /// How many bytes of earlier frames `spectra` holds, for a frame whose bits begin in them.
    reservoir: usize,
    /// What each channel's last granule left for the next.
    overlaps: [[f32; GRANULE_LINES]; 2],
    filter_bank: [f32; 1024],
}

impl Mp3 {
    pub fn new() -> Self {
        Self { spectra: Mp3Decode::new(), reservoir: 0, overlaps: [[0.0; _]; _], filter_bank: [0.0; _] }
    }

    pub fn decode(&mut self, frame: &[u8], out: &mut Vec<f32>) -> Decoded {
        self.try_decode(frame, out).unwrap_or_else(|| {
            *self = Self::new();
            Decoded::Damaged
        })
    }

    fn try_decode(&mut self, frame: &[u8], out: &mut Vec<f32>) -> Option<Decoded> {
        let header = FrameHeader::parse(*frame.first_chunk()?).ok()?;
        let body = frame.get(if header.crc_protected { 6 } else { 4 }..)?;
        let (side, bits) = body.split_at_checked(header.side_info_len())?;
        let mut granules = self.spectra.decode_frame_entropy(&header, side, bits).ok()?;
        // The first field says how far back its bits begin. The library decodes noise if they are not there.
        let width = if header.version == MpegVersion::V1 { 9 } else { 8 };
        let borrowed = usize::from(u16::from_be_bytes(*side.first_chunk()?) >> (16 - width));
        let whole = borrowed <= self.reservoir;
        self.reservoir = self.reservoir.min(borrowed) + bits.len();
        if !whole {
            return Some(Decoded::Orphan);
        }
        let mut wild = 0;
        for granule in &mut granules {
            let mut bands = self.bands(granule, 0);
            if header.channel_mode.channels() == 2 {
                bands
                    .iter_mut()
                    .zip(&self.bands(granule, 1))
                    .for_each(|(left, right)| *left = (*left + right) * 0.5);
            }
            wild += mix_turns(&synthesis::polyphase(&bands, &mut self.filter_bank), 1, out);
        }
        Some(Decoded::Sound { rate: header.sample_rate, wild })
    }

    /// One channel's samples in each of the filter bank's bands.
    fn bands(&mut self, granule: &mut GranuleWork, channel: usize) -> [f32; GRANULE_LINES] {
        let (side, lines) = (&granule.side[channel], &mut granule.spectrum.lines[channel]);
        antialias::reduce(side, lines);
        imdct::hybrid(side, lines, &mut self.overlaps[channel])
    }
}

//! A file's audio track as mono floats at its own rate, on the timeline that a player shows.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::path::Path;

use symphonia::core::codecs::audio::AudioCodecParameters;
use symphonia::core::codecs::audio::well_known::CODEC_ID_VORBIS;
use symphonia::core::errors::Error;
use symphonia::core::formats::probe::Hint;
use symphonia::core::formats::well_known::{
    FORMAT_ID_ADTS, FORMAT_ID_FLAC, FORMAT_ID_ISOMP4, FORMAT_ID_MKV, FORMAT_ID_MP1, FORMAT_ID_MP2,
    FORMAT_ID_MP3, FORMAT_ID_OGG,
};
use symphonia::core::formats::{self, FormatReader, TrackType};
use symphonia::core::io::MediaSourceStream;
use symphonia::core::packet::Packet;
use tutti_core::Rate;

use super::codec::{Codec, Decoded};
use super::source::Source;
use super::{DecodeError, Heard, MAX_HOURS, edits, is_the_systems, ogg};

/// The longest gap that silence may stand in for.
const MAX_GAP_SECONDS: u64 = 10;
/// AAC's rate shows within this many packets, even in a piece cut from a stream.
const PACKETS_AHEAD: usize = 4;

pub(super) struct Track {
    /// Samples a second.
    pub rate: u32,
    /// How many of the last samples that `read` gives are the encoder's padding.
    pub padding: usize,
    /// How long it seems to be, before it is decoded.
    pub seconds: Option<f64>,
    pub heard: Heard,
    reader: Box<dyn FormatReader>,
    info: formats::Track,
    codec: Codec,
    /// Packets that were looked at to learn the rate or the delay.
    ahead: VecDeque<Packet>,
    /// Which of the codec's samples a player would play.
    played: std::ops::Range<u64>,
    /// The timestamp that the next packet should have.
    expected: Option<i64>,
}

impl Track {
    /// `file` is the one at `path`.
    pub fn open(file: File, path: &Path) -> Result<Self, DecodeError> {
        let source = Source::open(file)?;
        let wav = source.wav;
        let stream = MediaSourceStream::new(Box::new(source), Default::default());
        let reader = symphonia::default::get_probe()
            .probe(&Hint::new(), stream, Default::default(), Default::default())
            .map_err(|error| match error {
                Error::Unsupported(why) if why.contains("probe") => DecodeError::NotAudio,
                other => ogg::unsupported(path).unwrap_or_else(|| other.into()),
            })?;
        let (info, codec, rate) = first_track(reader.as_ref(), wav.map_or(1, |wav| wav.interleaved))?;
        let (padding, seconds, heard, ahead, expected) = Default::default();
        let played = codec.delay().unwrap_or(0)..u64::MAX;
        let mut track = Self { rate, padding, seconds, heard, reader, info, codec, ahead, played, expected };
        if matches!(track.codec, Codec::Aac(_)) {
            track.learn_rate()?;
        }
        track.find_start_and_end(path)?;
        if let Some(wav) = wav {
            track.heard.promised = Some(wav.promised);
            track.seconds = Some(wav.present as f64 / f64::from(rate));
        }
        track.check_length(wav.map(|wav| wav.present).or(track.heard.promised).unwrap_or(0))?;
        Ok(track)
    }

    fn learn_rate(&mut self) -> Result<(), DecodeError> {
        let mut trial = Codec::new(params(&self.info)?, 1)?;
        for _ in 0..PACKETS_AHEAD {
            let Some(packet) = self.next_packet()? else { break };
            trial.decode(&packet, &mut Vec::new())?;
            self.ahead.push_back(packet);
        }
        self.rate = rate(&trial, &self.info)?;
        Ok(())
    }

    fn find_start_and_end(&mut self, path: &Path) -> Result<(), DecodeError> {
        let media = self.reader.media_info();
        let lasts = self.info.duration.zip(self.info.time_base).or(media.duration.zip(media.time_base));
        self.seconds = lasts.map(|(ticks, base)| {
            ticks.get() as f64 * f64::from(base.numer.get()) / f64::from(base.denom.get())
        });
        self.heard.promised = self.info.num_frames;
        match self.reader.format_info().format {
            FORMAT_ID_ISOMP4 => {
                let played = edits::played(path, self.reader.as_mut(), &self.info, self.rate)?;
                self.played = played.start.max(self.played.start)..played.end;
            }
            // The pages' positions trim its packets.
            FORMAT_ID_OGG => {}
            // Its delay shows only as a first packet from before time zero.
            FORMAT_ID_MKV if self.codec.delay().is_none() && params(&self.info)?.codec != CODEC_ID_VORBIS => {
                if self.ahead.is_empty() {
                    self.ahead = self.next_packet()?.into_iter().collect();
                }
                let early = self.ahead.front().map_or(0, |first| first.pts.get().min(0).unsigned_abs());
                self.played.start = samples_in(early, &self.info, self.rate);
            }
            format => {
                self.played.start = self.info.delay.map_or(self.played.start, u64::from);
                self.padding = self.info.padding.unwrap_or(0).min(self.rate) as usize;
                // With no header, the length is a guess from the first frames.
                let bare = [FORMAT_ID_MP1, FORMAT_ID_MP2, FORMAT_ID_MP3, FORMAT_ID_ADTS].contains(&format);
                self.heard.promised.take_if(|_| bare && self.info.delay.is_none());
            }
        }
        Ok(())
    }

    /// Appends the next packet's samples to `out`. Returns false at the end.
    pub fn read(&mut self, out: &mut Vec<f32>) -> Result<bool, DecodeError> {
        let packet = if self.ahead.is_empty() { self.next_packet()? } else { self.ahead.pop_front() };
        let Some(packet) = packet else { return Ok(false) };
        let (start, ticks) = (out.len(), packet.block_dur().get());
        // These two readers step over damage, which then shows only in the timestamps.
        if [FORMAT_ID_FLAC, FORMAT_ID_OGG].contains(&self.reader.format_info().format) {
            let now = packet.pts.get();
            let expected = self.expected.replace(now.saturating_add_unsigned(ticks)).unwrap_or(now);
            self.heard.lost += self.silence(now.saturating_sub(expected).max(0).unsigned_abs(), out)?;
        }
        match self.codec.decode(&packet, out)? {
            Decoded::Sound { rate, .. } if rate != self.rate => return Err(RATE_CHANGES),
            Decoded::Sound { wild, .. } => self.heard.wild += wild,
            Decoded::Orphan => drop(self.silence(ticks, out)?),
            Decoded::Damaged => self.heard.lost += self.silence(ticks, out)?,
        }
        let (first, len) = (self.heard.samples, (out.len() - start) as u64);
        let index = |sample: u64| start + sample.saturating_sub(first).min(len) as usize;
        out.truncate(index(self.played.end));
        out.drain(start..index(self.played.start).min(out.len()));
        self.heard.samples += len;
        self.check_length(self.heard.samples).map(|()| true)
    }

    fn check_length(&self, samples: u64) -> Result<(), DecodeError> {
        if samples > MAX_HOURS * 3600 * u64::from(self.rate) { Err(DecodeError::TooLong) } else { Ok(()) }
    }

    fn next_packet(&mut self) -> Result<Option<Packet>, DecodeError> {
        loop {
            match self.reader.next_packet() {
                Ok(Some(packet)) if packet.track_id != self.info.id => {}
                Ok(packet) => return Ok(packet),
                Err(Error::IoError(error)) if error.kind() == io::ErrorKind::UnexpectedEof => {
                    // Other readers end a whole file in this way too.
                    self.heard.unfinished = self.reader.format_info().format == FORMAT_ID_OGG;
                    return Ok(None);
                }
                // Ogg streams that were joined end to end.
                Err(Error::ResetRequired) => {
                    let (info, codec, rate) = first_track(self.reader.as_ref(), 1)?;
                    if rate != self.rate {
                        return Err(RATE_CHANGES);
                    }
                    self.played.start = self.heard.samples + codec.delay().unwrap_or(0);
                    (self.info, self.codec, self.expected) = (info, codec, None);
                }
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Appends silence that lasts `ticks` of the track's time base, and gives its samples.
    fn silence(&self, ticks: u64, out: &mut Vec<f32>) -> Result<u64, DecodeError> {
        let samples = samples_in(ticks, &self.info, self.rate);
        if samples > MAX_GAP_SECONDS * u64::from(self.rate) {
            return Err(DecodeError::Damaged("a long stretch of it is missing"));
        }
        out.resize(out.len() + samples as usize, 0.0);
        Ok(samples)
    }
}

const RATE_CHANGES: DecodeError = DecodeError::Unsupported("its sample rate changes");

/// How many samples `ticks` of a track's time base last.
pub(super) fn samples_in(ticks: u64, track: &formats::Track, rate: u32) -> u64 {
    track.time_base.map_or(ticks, |base| {
        let samples = u128::from(ticks) * u128::from(base.numer.get()) * u128::from(rate);
        u64::try_from(samples / u128::from(base.denom.get())).unwrap_or(u64::MAX)
    })
}

fn first_track(
    reader: &dyn FormatReader,
    interleaved: u16,
) -> Result<(formats::Track, Codec, u32), DecodeError> {
    let track = reader.default_track(TrackType::Audio).ok_or(DecodeError::Empty)?;
    let codec = Codec::new(params(track)?, interleaved)?;
    let rate = rate(&codec, track)?;
    Ok((track.clone(), codec, rate))
}

fn params(track: &formats::Track) -> Result<&AudioCodecParameters, DecodeError> {
    let params = track.codec_params.as_ref().and_then(|params| params.audio());
    params.ok_or(DecodeError::Unsupported("an unknown codec"))
}

fn rate(codec: &Codec, track: &formats::Track) -> Result<u32, DecodeError> {
    let rate = codec.rate().or(params(track)?.sample_rate).unwrap_or(0);
    Rate::new(rate).map(Rate::hertz).map_err(|_| DecodeError::Rate(rate))
}

impl From<Error> for DecodeError {
    fn from(error: Error) -> Self {
        match error {
            Error::IoError(error) if is_the_systems(&error) => Self::Unreadable(error),
            Error::IoError(_) => Self::Damaged("it ends too soon"),
            Error::DecodeError(why) | Error::LimitError(why) => Self::Damaged(why),
            Error::Unsupported(why) if why.contains("missing") => Self::Damaged(why),
            Error::Unsupported(why) => Self::Unsupported(why),
            _ => Self::Damaged("its packets cannot be found"),
        }
    }
}

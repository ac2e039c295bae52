//! A file's audio track as mono floats at its own rate, on the timeline that a player shows.

use std::io;
use std::path::Path;

use symphonia::core::codecs::audio::well_known::{CODEC_ID_OPUS, CODEC_ID_VORBIS};
use symphonia::core::codecs::audio::{AudioDecoder, AudioDecoderOptions};
use symphonia::core::errors::Error;
use symphonia::core::formats::probe::Hint;
use symphonia::core::formats::well_known::{
    FORMAT_ID_ADTS, FORMAT_ID_FLAC, FORMAT_ID_ISOMP4, FORMAT_ID_MP1, FORMAT_ID_MP2, FORMAT_ID_MP3,
    FORMAT_ID_OGG,
};
use symphonia::core::formats::{self, FormatReader, TrackType};
use symphonia::core::io::MediaSourceStream;
use symphonia::core::packet::Packet;

use super::mix::{Mixer, mix_turns};
use super::mp3::{Frame, Mp3};
use super::source::Source;
use super::{DecodeError, Flaw, MAX_HOURS, MAX_RATE, MIN_RATE, edits};

/// The longest gap that silence may stand in for.
const MAX_GAP_SECONDS: u64 = 10;

pub(super) struct Track {
    /// Samples a second.
    pub rate: u32,
    /// How many of the last samples that `read` gives are the encoder's padding.
    pub padding: usize,
    reader: Box<dyn FormatReader>,
    info: formats::Track,
    codec: Box<dyn AudioDecoder>,
    /// Decodes in place of `codec`.
    mp3: Option<Box<Mp3>>,
    mixer: Mixer,
    /// Which of the codec's samples a player would play.
    played: std::ops::Range<u64>,
    /// How many samples the header promises, where that is more than a guess.
    promised: Option<u64>,
    /// The timestamp that the next packet should have.
    expected: Option<i64>,
    /// Samples so far: in all, lost to gaps, and wild.
    decoded: u64,
    lost: u64,
    wild: u64,
}

impl Track {
    pub fn open(path: &Path) -> Result<Self, DecodeError> {
        let source = Source::open(path)?;
        let interleaved = source.interleaved;
        let stream = MediaSourceStream::new(Box::new(source), Default::default());
        let mut reader = symphonia::default::get_probe()
            .probe(&Hint::new(), stream, Default::default(), Default::default())
            .map_err(|error| match error {
                Error::Unsupported(why) if why.contains("probe") => DecodeError::NotAudio,
                other => other.into(),
            })?;
        let (info, codec, rate) = first_track(reader.as_ref())?;
        let mut promised = info.num_frames.map(|frames| frames / u64::from(interleaved));
        let (mut played, mut padding) = (0..u64::MAX, 0);
        match reader.format_info().format {
            FORMAT_ID_ISOMP4 => played = edits::played(path, reader.as_mut(), &info, rate)?,
            // Symphonia does the trimming, from the pages' positions.
            FORMAT_ID_OGG => {}
            format => {
                played.start = info.delay.unwrap_or(0).into();
                padding = info.padding.unwrap_or(0).min(rate) as usize;
                let bare = [FORMAT_ID_MP1, FORMAT_ID_MP2, FORMAT_ID_MP3, FORMAT_ID_ADTS].contains(&format);
                promised = promised.filter(|_| !bare || info.delay.is_some());
            }
        }
        let mp3 = (reader.format_info().format == FORMAT_ID_MP3).then(Mp3::new);
        let mixer = Mixer::new(interleaved);
        let (expected, decoded, lost, wild) = Default::default();
        Ok(Self {
            rate,
            padding,
            reader,
            info,
            codec,
            mp3,
            mixer,
            played,
            promised,
            expected,
            decoded,
            lost,
            wild,
        })
    }

    /// Appends the next packet's samples to `out`. Returns false at the end.
    pub fn read(&mut self, out: &mut Vec<f32>) -> Result<bool, DecodeError> {
        let Some(packet) = self.next_packet()? else { return Ok(false) };
        let start = out.len();
        // These two readers step over damage, which then shows only in the timestamps.
        if [FORMAT_ID_FLAC, FORMAT_ID_OGG].contains(&self.reader.format_info().format) {
            let (now, len) = (packet.pts.get(), packet.block_dur().get());
            let expected = self.expected.replace(now.saturating_add_unsigned(len)).unwrap_or(now);
            self.silence(now.saturating_sub(expected).max(0).unsigned_abs(), out)?;
        }
        self.decode(&packet, out)?;
        let (first, len) = (self.decoded, (out.len() - start) as u64);
        let index = |sample: u64| start + sample.saturating_sub(first).min(len) as usize;
        out.truncate(index(self.played.end));
        out.drain(start..index(self.played.start));
        self.decoded += len;
        if self.decoded > MAX_HOURS * 3600 * u64::from(self.rate) {
            return Err(DecodeError::TooLong);
        }
        Ok(true)
    }

    /// Refuses a track, once it has ended, of which too little was sound.
    pub fn check(&self) -> Result<(), DecodeError> {
        if self.lost > self.decoded / 10 {
            Err(DecodeError::Damaged("more than a tenth of it cannot be decoded"))
        } else if self.wild > self.decoded / 10 {
            Err(DecodeError::Damaged(
                "more than a tenth of its samples are not finite or far beyond full scale",
            ))
        } else {
            Ok(())
        }
    }

    pub fn flaws(&self) -> Vec<Flaw> {
        // Encoders disagree by a packet or so on what counts.
        let cut_short =
            self.promised.is_some_and(|promised| promised > self.decoded + u64::from(self.rate) / 10);
        let found =
            [(cut_short, Flaw::CutShort), (self.lost > 0, Flaw::Gaps), (self.wild > 0, Flaw::WildSamples)];
        found.into_iter().filter_map(|(found, flaw)| found.then_some(flaw)).collect()
    }

    fn decode(&mut self, packet: &Packet, out: &mut Vec<f32>) -> Result<(), DecodeError> {
        let ticks = packet.block_dur().get();
        match self.mp3.as_mut().map(|mp3| mp3.decode(&packet.data)) {
            Some(Frame::Sound { rate, .. }) if rate != self.rate => return Err(RATE_CHANGES),
            Some(Frame::Sound { channels, interleaved, .. }) => {
                self.wild += mix_turns(interleaved, channels, out)
            }
            Some(Frame::Orphan) => {
                out.resize(out.len() + samples_in(ticks, &self.info, self.rate) as usize, 0.0)
            }
            Some(Frame::Damaged) => self.silence(ticks, out)?,
            None => match self.codec.decode(packet) {
                Ok(audio) if audio.spec().rate() != self.rate => return Err(RATE_CHANGES),
                Ok(audio) => self.wild += self.mixer.mix(&audio, out),
                Err(Error::DecodeError(_) | Error::IoError(_)) => self.silence(ticks, out)?,
                Err(error) => return Err(error.into()),
            },
        }
        Ok(())
    }

    fn next_packet(&mut self) -> Result<Option<Packet>, DecodeError> {
        loop {
            match self.reader.next_packet() {
                Ok(Some(packet)) if packet.track_id != self.info.id => {}
                Ok(packet) => return Ok(packet),
                Err(Error::IoError(error)) if error.kind() == io::ErrorKind::UnexpectedEof => {
                    return Ok(None);
                }
                // Ogg streams that were joined end to end.
                Err(Error::ResetRequired) => {
                    let (info, codec, rate) = first_track(self.reader.as_ref())?;
                    if rate != self.rate {
                        return Err(RATE_CHANGES);
                    }
                    (self.info, self.codec, self.expected) = (info, codec, None);
                }
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Appends silence that lasts `ticks` of the track's time base.
    fn silence(&mut self, ticks: u64, out: &mut Vec<f32>) -> Result<(), DecodeError> {
        let samples = samples_in(ticks, &self.info, self.rate);
        if samples > MAX_GAP_SECONDS * u64::from(self.rate) {
            return Err(DecodeError::Damaged("a long stretch of it is missing"));
        }
        self.lost += samples;
        out.resize(out.len() + samples as usize, 0.0);
        Ok(())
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
) -> Result<(formats::Track, Box<dyn AudioDecoder>, u32), DecodeError> {
    let track = reader.default_track(TrackType::Audio).ok_or(DecodeError::Empty)?;
    let params = track.codec_params.as_ref().and_then(|params| params.audio());
    let params = params.ok_or(DecodeError::Unsupported("an unknown codec"))?;
    if params.codec == CODEC_ID_OPUS {
        return Err(DecodeError::Unsupported("Opus"));
    }
    // Others are trimmed here: Symphonia would cut an MP3 to a length that it guesses from the first frames.
    let mut options = AudioDecoderOptions::default();
    options.gapless = params.codec == CODEC_ID_VORBIS;
    let codec = symphonia::default::get_codecs().make_audio_decoder(params, &options)?;
    // A codec's own header is right where a container's field is too narrow, as MP4's is above 65,535 Hz.
    let own = Some(codec.last_decoded().spec().rate()).filter(|&rate| rate > 0);
    let rate = own.or(params.sample_rate).unwrap_or(0);
    if !(MIN_RATE..=MAX_RATE).contains(&rate) {
        return Err(DecodeError::Rate(rate));
    }
    Ok((track.clone(), codec, rate))
}

impl From<Error> for DecodeError {
    fn from(error: Error) -> Self {
        match error {
            Error::IoError(error) if error.raw_os_error().is_some() => Self::Unreadable(error),
            Error::IoError(_) => Self::Damaged("it ends too soon"),
            Error::DecodeError(why) | Error::LimitError(why) => Self::Damaged(why),
            Error::Unsupported(why) if why.contains("missing") => Self::Damaged(why),
            Error::Unsupported(why) if why.contains("aac too complex") => {
                Self::Unsupported("HE-AAC, or AAC in more than two channels")
            }
            Error::Unsupported(why) => Self::Unsupported(why),
            _ => Self::Damaged("its packets cannot be found"),
        }
    }
}

//! From a track's packets to mono floats, through whichever library decodes them.

use opus_pure::OpusMSDecoder;
use rusty_aac::{AacDecoder, AudioSpecificConfig};
use rusty_flac::{FrameDecoder, StreamInfo};
use symphonia::core::codecs::audio::well_known::{
    CODEC_ID_AAC, CODEC_ID_FLAC, CODEC_ID_MP3, CODEC_ID_OPUS, CODEC_ID_PCM_S16LE, CODEC_ID_PCM_S32LE,
    CODEC_ID_VORBIS,
};
use symphonia::core::codecs::audio::{AudioCodecParameters, AudioDecoder, AudioDecoderOptions};
use symphonia::core::errors::Error;
use symphonia::core::packet::Packet;

use super::mix::{Mixer, mix_pcm, mix_turns};
use super::mp3::Mp3;
use super::{DecodeError, MAX_CHANNELS, PADDED, UNUSUAL_OPUS};

const OPUS_RATE: u32 = 48_000;
/// 120 ms.
const LONGEST_OPUS_PACKET: usize = 5760;

pub(super) enum Codec {
    Symphonia(Box<dyn AudioDecoder>, Mixer),
    /// The commonest WAV, which Symphonia would read a sample at a time.
    Pcm16 {
        rate: u32,
        stereo: bool,
    },
    /// With a frame's samples. It is faster than Symphonia's, for up to 24 bits.
    Flac(FrameDecoder, Vec<f32>),
    Mp3(Box<Mp3>),
    /// Symphonia has no HE-AAC, and drops its upper half unasked where no header announces it.
    Aac(Box<AacDecoder>),
    Opus(Opus),
}

/// What became of one packet.
pub(super) enum Decoded {
    /// Its samples were appended, at this rate.
    Sound {
        rate: u32,
        wild: u64,
    },
    /// Its bits began in earlier packets that are not there, as at the start of a piece cut from a stream.
    Orphan,
    Damaged,
}

impl Codec {
    /// `interleaved` channels take turns in what `params` call one.
    pub fn new(params: &AudioCodecParameters, interleaved: u16) -> Result<Self, DecodeError> {
        let rate = params.sample_rate.unwrap_or(0);
        let channels = params.channels.as_ref().map_or(0, |channels| channels.count());
        let channels =
            u16::try_from(channels).ok().filter(|&n| n <= MAX_CHANNELS).ok_or(DecodeError::Channels)?;
        Ok(match params.codec {
            CODEC_ID_PCM_S16LE if interleaved == 1 && matches!(channels, 1 | 2) => {
                Self::Pcm16 { rate, stereo: channels == 2 }
            }
            CODEC_ID_FLAC if params.bits_per_sample.is_some_and(|bits| bits <= 24) => {
                let info = StreamInfo::parse(params.extra_data.as_deref().unwrap_or_default());
                let decoder =
                    info.and_then(FrameDecoder::new).map_err(|_| DecodeError::Damaged("its FLAC header"))?;
                Self::Flac(decoder, Vec::new())
            }
            CODEC_ID_MP3 => Self::Mp3(Box::new(Mp3::new())),
            CODEC_ID_OPUS => Self::Opus(Opus::new(params.extra_data.as_deref().unwrap_or_default())?),
            CODEC_ID_AAC => Self::Aac(Box::new(match &params.extra_data {
                Some(config) => AacDecoder::with_config_bytes(config).map_err(|error| match error {
                    rusty_aac::Error::Unsupported(_) => DecodeError::Unsupported("a rare kind of AAC"),
                    _ => DecodeError::Damaged("its AAC header"),
                })?,
                None => AacDecoder::with_config(AudioSpecificConfig {
                    object_type: 2,
                    sample_rate: rate,
                    channels,
                }),
            })),
            codec => {
                let mut options = AudioDecoderOptions::default();
                options.gapless = codec == CODEC_ID_VORBIS;
                let decoder = symphonia::default::get_codecs().make_audio_decoder(params, &options)?;
                Self::Symphonia(decoder, Mixer::new(interleaved))
            }
        })
    }

    /// The rate of what it gives, if it knows better than the container: MP4's field is too narrow above
    /// 65,535 Hz, and HE-AAC may double the rate without a word before its first packet.
    pub fn rate(&self) -> Option<u32> {
        match self {
            Self::Symphonia(decoder, _) => {
                Some(decoder.last_decoded().spec().rate()).filter(|&rate| rate > 0)
            }
            Self::Flac(decoder, _) => Some(decoder.streaminfo().sample_rate),
            Self::Pcm16 { .. } | Self::Mp3(_) => None,
            Self::Aac(decoder) => decoder.output_sample_rate(),
            Self::Opus(_) => Some(OPUS_RATE),
        }
    }

    /// How many of its first samples are the encoder's own, where the codec's header says.
    pub fn delay(&self) -> Option<u64> {
        if let Self::Opus(opus) = self { Some(opus.delay.into()) } else { None }
    }

    pub fn decode(&mut self, packet: &Packet, out: &mut Vec<f32>) -> Result<Decoded, DecodeError> {
        let mut sound = |rate, samples: &[f32], channels| Decoded::Sound {
            rate,
            wild: mix_turns(samples, channels, out),
        };
        Ok(match self {
            &mut Self::Pcm16 { rate, stereo } => {
                mix_pcm(&packet.data, stereo, out);
                Decoded::Sound { rate, wild: 0 }
            }
            Self::Symphonia(decoder, _) if fills_padding(decoder.codec_params(), packet) => {
                return Err(PADDED);
            }
            Self::Symphonia(decoder, mixer) => match decoder.decode(packet) {
                Ok(audio) => Decoded::Sound { rate: audio.spec().rate(), wild: mixer.mix(&audio, out) },
                Err(Error::DecodeError(_) | Error::IoError(_)) => Decoded::Damaged,
                Err(error) => return Err(error.into()),
            },
            Self::Flac(decoder, samples) => {
                samples.clear();
                let StreamInfo { sample_rate, channels, .. } = *decoder.streaminfo();
                match decoder.decode_frame_interleaved(&packet.data, samples) {
                    Ok(_) => sound(sample_rate, samples, channels as usize),
                    Err(_) => Decoded::Damaged,
                }
            }
            Self::Mp3(decoder) => decoder.decode(&packet.data, out),
            Self::Aac(decoder) => match decoder.decode(&packet.data, None) {
                Ok(audio) if audio.channels > 0 => {
                    sound(audio.sample_rate, &audio.samples, audio.channels.into())
                }
                _ => Decoded::Damaged,
            },
            Self::Opus(Opus { decoder, gain, samples, .. }) => {
                let Ok(len) = decoder.decode(&packet.data, LONGEST_OPUS_PACKET, samples) else {
                    return Ok(Decoded::Damaged);
                };
                let kept = len.saturating_sub(packet.trim_end.get() as usize);
                let samples = &mut samples[..kept * decoder.channels()];
                samples.iter_mut().for_each(|sample| *sample *= *gain);
                sound(OPUS_RATE, samples, decoder.channels())
            }
        })
    }
}

/// Whether samples of 24 bits in four bytes use the lowest, which the format keeps empty. Some writers leave the
/// highest empty instead, and that would read as loud noise.
fn fills_padding(params: &AudioCodecParameters, packet: &Packet) -> bool {
    (params.codec, params.bits_per_sample) == (CODEC_ID_PCM_S32LE, Some(24))
        && packet.data.iter().step_by(4).any(|&lowest| lowest != 0)
}

pub(super) struct Opus {
    decoder: OpusMSDecoder,
    delay: u16,
    gain: f32,
    samples: Vec<f32>,
}

impl Opus {
    /// `head` is the identification header of RFC 7845, section 5.1.
    fn new(head: &[u8]) -> Result<Self, DecodeError> {
        let Some(&[version, channels, d0, d1, _, _, _, _, g0, g1, family, ref streams @ ..]) = head.get(8..)
        else {
            return Err(DecodeError::Damaged("its Opus header"));
        };
        // MP4 holds the same fields big-endian, and calls that version 0.
        let field = if version == 0 { u16::from_be_bytes } else { u16::from_le_bytes };
        let usual = |decoder: &OpusMSDecoder| {
            let layout = decoder.layout();
            family == 0 || streams.starts_with(&[layout.nb_streams as u8, layout.nb_coupled_streams as u8])
        };
        let decoder = OpusMSDecoder::new(OPUS_RATE as i32, channels.into(), family).ok().filter(usual);
        let decibels = f32::from(field([g0, g1]).cast_signed()) / 256.0;
        Ok(Self {
            decoder: decoder.ok_or(UNUSUAL_OPUS)?,
            delay: field([d0, d1]),
            gain: 10_f32.powf(decibels / 20.0),
            samples: vec![0.0; LONGEST_OPUS_PACKET * usize::from(channels)],
        })
    }
}

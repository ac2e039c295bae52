//! From channels to their mean.

use symphonia::core::audio::{Audio, GenericAudioBufferRef};

use crate::FULL_SCALE;

/// Lossy codecs overshoot full scale a little. A sample beyond this is a fault of the file.
const WILD: f32 = 2.0;

pub(super) struct Mixer {
    /// How many channels take turns in what the codec calls one.
    interleaved: usize,
    planes: Vec<Vec<f32>>,
    /// The first channels of a turn that the next packet completes.
    unfinished: Vec<f32>,
}

impl Mixer {
    pub fn new(interleaved: u16) -> Self {
        Self { interleaved: interleaved.into(), planes: Vec::new(), unfinished: Vec::new() }
    }

    /// Appends the mean of `audio`'s channels to `out`. Returns how many of those samples were wild.
    pub fn mix(&mut self, audio: &GenericAudioBufferRef, out: &mut Vec<f32>) -> u64 {
        // Stereo ALAC is common enough to be spared the copies.
        if let GenericAudioBufferRef::S32(stereo) = audio
            && let (2, Some((left, right))) = (stereo.num_planes(), stereo.plane_pair(0, 1))
        {
            let mean = |(&left, &right): (&i32, &i32)| (left as f32 + right as f32) * 0.5_f32.powi(32);
            out.extend(left.iter().zip(right).map(mean));
            return 0;
        }
        audio.copy_to_vecs_planar(&mut self.planes);
        let (start, weight) = (out.len(), 1.0 / self.planes.len() as f32);
        let Some((sum, others)) = self.planes.split_first_mut() else { return 0 };
        for plane in others {
            sum.iter_mut().zip(plane).for_each(|(sum, sample)| *sum += *sample);
        }
        if self.interleaved == 1 {
            out.extend(sum.iter().map(|sum| sum * weight));
            return tame(&mut out[start..]);
        }
        self.unfinished.append(sum);
        let wild = mix_turns(&self.unfinished, self.interleaved, out);
        self.unfinished.drain(..(out.len() - start) * self.interleaved);
        wild
    }
}

/// [`Mixer::mix`] for channels that take turns.
pub(super) fn mix_turns(samples: &[f32], channels: usize, out: &mut Vec<f32>) -> u64 {
    let start = out.len();
    match channels {
        1 => out.extend_from_slice(samples),
        2 => out.extend(samples.as_chunks().0.iter().map(|[left, right]| (left + right) * 0.5)),
        _ => {
            out.extend(samples.chunks_exact(channels).map(|turn| turn.iter().sum::<f32>() / channels as f32))
        }
    }
    tame(&mut out[start..])
}

/// The same for 16-bit little-endian samples, in one channel or two.
pub(super) fn mix_pcm(bytes: &[u8], stereo: bool, out: &mut Vec<f32>) {
    let float = |low, high| f32::from(i16::from_le_bytes([low, high])) / FULL_SCALE;
    if stereo {
        out.extend(bytes.as_chunks().0.iter().map(|&[a, b, c, d]| (float(a, b) + float(c, d)) * 0.5));
    } else {
        out.extend(bytes.as_chunks().0.iter().map(|&[a, b]| float(a, b)));
    }
}

/// Clips or silences the wild samples, and counts them.
fn tame(mono: &mut [f32]) -> u64 {
    let wild = mono.len() - mono.iter().map(|sample| u32::from(sample.abs() <= WILD)).sum::<u32>() as usize;
    if wild > 0 {
        mono.iter_mut().for_each(|x| *x = if x.is_finite() { x.clamp(-WILD, WILD) } else { 0.0 });
    }
    wild as u64
}

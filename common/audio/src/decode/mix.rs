//! From channels to their mean.

use symphonia::core::audio::GenericAudioBufferRef;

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
        audio.copy_to_vecs_planar(&mut self.planes);
        let (start, weight) = (out.len(), 1.0 / (self.planes.len() * self.interleaved) as f32);
        let Some((sum, others)) = self.planes.split_first_mut() else { return 0 };
        for plane in others {
            sum.iter_mut().zip(plane).for_each(|(sum, sample)| *sum += *sample);
        }
        if self.interleaved == 1 {
            out.extend(sum.iter().map(|sum| sum * weight));
        } else {
            self.unfinished.append(sum);
            out.extend(
                self.unfinished.chunks_exact(self.interleaved).map(|turn| turn.iter().sum::<f32>() * weight),
            );
            self.unfinished.drain(..(out.len() - start) * self.interleaved);
        }
        tame(&mut out[start..])
    }
}

/// [`Mixer::mix`] for one or two channels that take turns.
pub(super) fn mix_turns(samples: &[f32], channels: usize, out: &mut Vec<f32>) -> u64 {
    let start = out.len();
    match channels {
        1 => out.extend_from_slice(samples),
        _ => out.extend(samples.as_chunks().0.iter().map(|[left, right]| (left + right) * 0.5)),
    }
    tame(&mut out[start..])
}

/// Clips or silences the wild samples, and counts them.
fn tame(mono: &mut [f32]) -> u64 {
    let wild = mono.len() - mono.iter().map(|sample| u32::from(sample.abs() <= WILD)).sum::<u32>() as usize;
    if wild > 0 {
        mono.iter_mut().for_each(|x| *x = if x.is_finite() { x.clamp(-WILD, WILD) } else { 0.0 });
    }
    wild as u64
}

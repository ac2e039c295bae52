//! Writing WAV files.

use std::io::Cursor;

use tutti_core::Rate;

/// The bytes of a WAV file of mono samples at the model's rate.
pub fn wav(samples: &[i16]) -> Vec<u8> {
    wav_at(Rate::default(), samples)
}

/// [`wav`] for samples at any rate.
pub fn wav_at(rate: Rate, samples: &[i16]) -> Vec<u8> {
    let sample_format = hound::SampleFormat::Int;
    let spec = hound::WavSpec { channels: 1, sample_rate: rate.hertz(), bits_per_sample: 16, sample_format };
    let mut bytes = Cursor::new(Vec::new());
    let mut write = || {
        let mut file = hound::WavWriter::new(&mut bytes, spec)?;
        let mut data = file.get_i16_writer(samples.len() as u32);
        samples.iter().for_each(|&sample| data.write_sample(sample));
        data.flush()?;
        file.finalize()
    };
    write().expect("memory takes any write");
    bytes.into_inner()
}

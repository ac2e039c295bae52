//! A problem's referee, and its calls on all of the problem's sets.

use tutti_audio::Texture;
use tutti_methods::Moments;
use tutti_nets::Examples;

use crate::Result;
use crate::problems::{Hearing, Problem};

/// `[set][clip]`, in the order of [`Problem::hearings`].
pub fn calls(problem: &Problem) -> Result<Vec<Vec<u16>>> {
    let texture = Texture::default();
    let describe = |hearing: &Hearing| {
        let mut spectrogram = vec![0.0; tutti_core::SPECTROGRAM_LEN];
        Vec::from_iter(hearing.clips.iter().enumerate().map(|(index, clip)| {
            hearing.spectrogram(index, &mut spectrogram);
            (texture.of(&spectrogram), clip.class)
        }))
    };
    let mut moments = Moments::new(Texture::LEN, problem.classes());
    moments.add(&describe(&problem.hearing(&problem.training, None)));
    let referee = moments.fit().ok_or("there are no clips to learn from")?;
    let calls = |hearing| describe(hearing).iter().map(|(features, _)| referee.call(features)).collect();
    Ok(problem.hearings().iter().flatten().map(calls).collect())
}

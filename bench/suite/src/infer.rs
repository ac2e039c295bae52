//! Running an ensemble over all of a problem's sets, and keeping what it says.

use std::fs;
use std::path::Path;

use tutti_audio::{SHIFTED_CLIPS, SHIFTS, Spectrogram, SyntheticShift};
use tutti_core::Draws;
use tutti_nets::{Engine, Predictor};
use tutti_store::Member;

use crate::output::{Heard, Output};
use crate::problems::{Clip, Problem, Set};
use crate::{Result, train};

/// Writes the output of the first so many members of `epochs` beside them, unless that of as many is there.
pub fn ensemble(engine: &Engine, work: &Path, problem: &Problem, epochs: u32, members: u32) -> Result<()> {
    let paths: Vec<_> = (0..members).map(|index| train::path(work, problem, epochs, index)).collect();
    let folder = paths[0].with_file_name("");
    if Output::read(&folder, paths.len())?.is_some_and(|output| output.members() == paths.len()) {
        return Ok(());
    }
    let read = |path| Ok(tutti_store::unseal(&fs::read(path)?, &"member".into())?);
    let members = paths.iter().map(read).collect::<Result<Vec<Member>>>()?;
    let (predictor, spectrogram) =
        (Predictor::new(engine, &members, engine.fastest_precision())?, Spectrogram::new());
    let hear = |set: &Set, shift: Option<&SyntheticShift>| -> Result<Heard> {
        let mut clips: Vec<&Clip> = set.clips.iter().collect();
        if shift.is_some() {
            Draws::new(0).shuffle(&mut clips);
            clips.truncate(SHIFTED_CLIPS);
        }
        let predicted = predictor.predict(clips.len(), &|index, out| {
            let (samples, draws) = (&clips[index].samples, Draws::new(0).at(index as u64));
            match shift {
                Some(shift) => spectrogram.compute_pcm(&shift.apply(&draws, samples), out),
                None => spectrogram.compute_pcm(samples, out),
            }
        })?;
        Ok(Heard {
            name: shift.map_or(set.name.clone(), |shift| format!("{}, {}", set.name, shift.name)),
            labels: clips.iter().map(|clip| clip.class as u16).collect(),
            probabilities: predicted.probabilities,
            embeddings: predicted.embeddings,
        })
    };
    let (shifts, targets) = (|| SHIFTS.iter().map(Some), || problem.targets.iter());
    let validation = [None].into_iter().chain(shifts()).map(|shift| hear(&problem.validation, shift));
    let output = Output {
        classes: problem.classes.clone(),
        validation: validation.collect::<Result<_>>()?,
        natural: targets().map(|set| hear(set, None)).collect::<Result<_>>()?,
        synthetic: targets()
            .cycle()
            .zip(shifts())
            .map(|(set, shift)| hear(set, shift))
            .collect::<Result<_>>()?,
    };
    Ok(fs::write(folder.join(Output::FILE), serde_json::to_vec(&output)?)?)
}

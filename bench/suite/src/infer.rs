//! Running an ensemble over all of a problem's sets, and keeping what it says.

use std::fs;
use std::path::Path;

use tutti_nets::{Engine, Predictor};
use tutti_store::Member;

use crate::output::{self, Heard, Output};
use crate::problems::{Hearing, Problem};
use crate::{Result, train};

/// Writes the referee's `calls` beside the members of `epochs`, and the output of the first so many of those, unless
/// that of as many is there.
pub fn ensemble(
    engine: &Engine,
    work: &Path,
    problem: &Problem,
    epochs: u32,
    members: u32,
    calls: &[Vec<u16>],
) -> Result<()> {
    let paths: Vec<_> = (0..members).map(|index| train::path(work, problem, epochs, index)).collect();
    let folder = paths[0].with_file_name("");
    output::write(&folder.join(Output::CALLS), &serde_json::to_vec(calls)?)?;
    if Output::read(&folder, paths.len())?.is_some_and(|output| output.members() == paths.len()) {
        return Ok(());
    }
    let read = |path| Ok(tutti_store::unseal(&fs::read(path)?, &"member".into())?);
    let members = paths.iter().map(read).collect::<Result<Vec<Member>>>()?;
    let predictor = Predictor::new(engine, &members, None)?;
    let hear = |hearing: Hearing| -> Result<Heard> {
        let predicted =
            predictor.predict(hearing.clips.len(), &|index, out| hearing.spectrogram(index, out))?;
        Ok(Heard {
            labels: hearing.clips.iter().map(|clip| clip.class as u16).collect(),
            name: hearing.name,
            probabilities: predicted.probabilities,
            embeddings: predicted.embeddings,
            calls: Vec::new(),
        })
    };
    let [validation, natural, synthetic] =
        problem.hearings().map(|sets| sets.into_iter().map(hear).collect::<Result<_>>());
    let output = Output {
        classes: problem.classes.clone(),
        validation: validation?,
        natural: natural?,
        synthetic: synthetic?,
    };
    output::write(&folder.join(Output::FILE), &serde_json::to_vec(&output)?)
}

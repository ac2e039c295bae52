//! Training each member once, for its brief and its long form.

use std::fs;
use std::path::{Path, PathBuf};

use tutti_core::{MemberSpec, Recipe};
use tutti_nets::{Engine, Examples, Trainer};

use crate::Result;
use crate::problems::Problem;

const BATCH: u32 = 32;

pub fn path(work: &Path, problem: &Problem, epochs: u32, index: u32) -> PathBuf {
    work.join(format!("{}-{epochs}/member-{index}", problem.name))
}

/// Trains member `index`, unless `work` has it.
pub fn member(engine: &Engine, work: &Path, problem: &Problem, index: u32) -> Result<()> {
    if path(work, problem, problem.epochs[1], index).exists() {
        return Ok(());
    }
    let spec = |epochs: u32| -> Result<_> {
        let (epochs, batch, precision) = (epochs.try_into()?, BATCH.try_into()?, engine.fastest_precision());
        Ok(MemberSpec { recipe: Recipe { epochs, batch, seed: 0, precision }, index })
    };
    let clips = problem.count() as u64;
    let mut trainer = Trainer::new(engine, spec(problem.epochs[1])?, problem.classes())?;
    for epochs in problem.epochs {
        let spec = spec(epochs)?;
        while trainer.position() < u64::from(epochs) * spec.recipe.steps_in_epoch(clips) {
            trainer.step(problem)?;
        }
        // No draw depends on the number of epochs, so this is the member that `--epochs` would give.
        let mut finishing = Trainer::resume(engine, spec, &trainer.checkpoint()?)?;
        while finishing.position() < spec.recipe.steps(clips) {
            finishing.step(problem)?;
        }
        let (member, path) = (finishing.finish()?, path(work, problem, epochs, index));
        eprintln!("{}: loss {:.3}", path.display(), member.losses.last().unwrap_or(&f32::NAN));
        fs::create_dir_all(path.with_file_name(""))?;
        crate::output::write(&path, &tutti_store::seal(&member))?;
    }
    Ok(())
}

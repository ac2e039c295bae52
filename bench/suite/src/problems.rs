//! The suite's problems: what each trains on, validates on and estimates.

use std::path::Path;
use std::sync::Arc;

use tutti_audio::{SHIFTED_CLIPS, SHIFTS, Spectrogram, SyntheticShift};
use tutti_core::{Digest, Draws};
use tutti_nets::Examples;
use tutti_store::{Dataset, Part, Shard, Store};

use crate::Result;

/// A labelled clip.
#[derive(Clone)]
pub struct Clip {
    pub path: String,
    /// Its file's `group`.
    pub group: Option<String>,
    pub class: usize,
    pub samples: Arc<[i16]>,
}

/// A labelled dataset.
#[derive(Clone)]
pub struct Set {
    pub name: String,
    pub clips: Vec<Clip>,
}

/// One training set, and the sets that its ensembles are tried on.
pub struct Problem {
    pub name: String,
    pub classes: Vec<String>,
    /// Of the brief members and the long ones.
    pub epochs: [u32; 2],
    pub training: Set,
    pub validation: Set,
    pub targets: Vec<Set>,
    spectrogram: Spectrogram,
}

/// A set as an ensemble hears it: whole, or some of it through a synthetic shift.
pub struct Hearing<'a> {
    pub name: String,
    pub clips: Vec<&'a Clip>,
    shift: Option<&'static SyntheticShift>,
    spectrogram: &'a Spectrogram,
}

impl Hearing<'_> {
    pub fn spectrogram(&self, index: usize, out: &mut [f32]) {
        let (samples, draws) = (&self.clips[index].samples, Draws::new(0).at(index as u64));
        match self.shift {
            Some(shift) => self.spectrogram.compute_pcm(&shift.apply(&draws, samples), out),
            None => self.spectrogram.compute_pcm(samples, out),
        }
    }
}

impl Problem {
    pub fn hearing<'a>(&'a self, set: &'a Set, shift: Option<&'static SyntheticShift>) -> Hearing<'a> {
        let mut clips: Vec<&Clip> = set.clips.iter().collect();
        if shift.is_some() {
            Draws::new(0).shuffle(&mut clips);
            clips.truncate(SHIFTED_CLIPS);
        }
        let name = shift.map_or(set.name.clone(), |shift| format!("{}, {}", set.name, shift.name));
        Hearing { name, clips, shift, spectrogram: &self.spectrogram }
    }

    /// The validation set and its shifted copies; the targets; and each shift on one of those.
    pub fn hearings(&self) -> [Vec<Hearing<'_>>; 3] {
        let (shifts, targets) = (|| SHIFTS.iter().map(Some), || self.targets.iter());
        [
            [None].into_iter().chain(shifts()).map(|shift| self.hearing(&self.validation, shift)).collect(),
            targets().map(|set| self.hearing(set, None)).collect(),
            targets().cycle().zip(shifts()).map(|(set, shift)| self.hearing(set, shift)).collect(),
        ]
    }
}

impl Examples for Problem {
    fn count(&self) -> usize {
        self.training.clips.len()
    }

    fn classes(&self) -> usize {
        self.classes.len()
    }

    fn class(&self, index: usize) -> usize {
        self.training.clips[index].class
    }

    fn spectrogram(&self, index: usize, out: &mut [f32]) {
        self.spectrogram.compute_pcm(&self.training.clips[index].samples, out);
    }

    fn digest(&self) -> Option<Digest> {
        Some(Digest::of(self.name.as_bytes()))
    }
}

/// Reads every problem from the folder of real data.
pub async fn read(data: &Path) -> Result<Vec<Problem>> {
    let store = Store::in_memory();
    let mut problems = vocal(&store, &data.join("vocal")).await?;
    problems.extend(digits(&store, &data.join("multiclass/fsdd.csv")).await?);
    problems.push(sounds(&store, &data.join("multiclass/esc10.csv")).await?);
    Ok(problems)
}

/// Each two-class set in turn is trained on. All but `train` hold out their own validation set, as `tutti run` does.
async fn vocal(store: &Store, folder: &Path) -> Result<Vec<Problem>> {
    let classes = ["nosing", "sing"].map(String::from).to_vec();
    let (mut datasets, mut sets) = (Vec::new(), Vec::new());
    for name in ["train", "validation", "indie", "jamendo", "instrumental"] {
        let dataset = prepare(store, &folder.join(name)).await?;
        sets.push(set(store, name, &dataset, &classes).await?);
        datasets.push(dataset);
    }
    let mut problems = Vec::new();
    for (index, epochs) in [[4, 18], [8, 32], [8, 32], [6, 24]].into_iter().enumerate() {
        let mut targets = sets.clone();
        let whole = targets.remove(index);
        let name = whole.name.clone();
        let (training, validation) = if index == 0 {
            (whole, targets.remove(0))
        } else {
            let (kept, held) = tutti_dataset::hold_out(store, &datasets[index], 0).await?;
            (set(store, "training", &kept, &classes).await?, set(store, "held", &held, &classes).await?)
        };
        let (classes, spectrogram) = (classes.clone(), Spectrogram::new());
        problems.push(Problem { name, classes, epochs, training, validation, targets, spectrogram });
    }
    Ok(problems)
}

/// Three speakers are trained on, less a fifth of their takes for validation, and the other three estimated.
async fn digits(store: &Store, table: &Path) -> Result<Vec<Problem>> {
    let dataset = prepare(store, table).await?;
    let all = set(store, "digits", &dataset, &dataset.classes).await?;
    let pick = |name: &str, speakers: &[&str], keep: fn(u32) -> bool| {
        // A file is DIGIT_SPEAKER_TAKE.flac.
        let wanted = |clip: &&Clip| match clip.path.split(['_', '.']).collect::<Vec<_>>()[..] {
            [_, speaker, take, _] => speakers.contains(&speaker) && take.parse().is_ok_and(keep),
            _ => false,
        };
        Set { name: name.into(), clips: all.clips.iter().filter(wanted).cloned().collect() }
    };
    let (a, b) = (["george", "lucas", "theo"], ["jackson", "nicolas", "yweweler"]);
    let problem = |(name, heard, unheard): (&str, [&str; 3], [&str; 3])| Problem {
        name: name.into(),
        classes: dataset.classes.clone(),
        epochs: [12, 30],
        training: pick("training", &heard, |take| take % 5 != 0),
        validation: pick("held", &heard, |take| take % 5 == 0),
        targets: unheard.map(|speaker| pick(speaker, &[speaker], |_| true)).into(),
        spectrogram: Spectrogram::new(),
    };
    Ok([("digits-a", a, b), ("digits-b", b, a)].map(problem).into())
}

/// Of ESC-10's five folds, two are trained on, one validates, and two are estimated. No recording is in two folds.
async fn sounds(store: &Store, table: &Path) -> Result<Problem> {
    let dataset = prepare(store, table).await?;
    let all = set(store, "sounds", &dataset, &dataset.classes).await?;
    let pick = |folds: &[&str]| {
        let wanted = |clip: &&Clip| clip.group.as_deref().is_some_and(|group| folds.contains(&group));
        Set { name: folds.join(" and "), clips: all.clips.iter().filter(wanted).cloned().collect() }
    };
    Ok(Problem {
        name: all.name.clone(),
        classes: dataset.classes.clone(),
        epochs: [12, 36],
        training: pick(&["fold1", "fold2"]),
        validation: pick(&["fold3"]),
        targets: vec![pick(&["fold4"]), pick(&["fold5"])],
        spectrogram: Spectrogram::new(),
    })
}

async fn prepare(store: &Store, source: &Path) -> Result<Dataset> {
    Ok(tutti_dataset::prepare(store, &tutti_dataset::Source::new(source), None).await?)
}

async fn set(store: &Store, name: &str, dataset: &Dataset, classes: &[String]) -> Result<Set> {
    let (mut clips, mut rows) = (Vec::new(), dataset.clips.iter());
    for &(part, _) in &dataset.parts {
        let part: Part = store.get(part).await?;
        let shard: Shard = store.get(part.shard).await?;
        for (span, row) in part.spans.into_iter().zip(&mut rows) {
            let label = &dataset.classes[usize::from(row.label.ok_or("a clip has no label")?.class)];
            clips.push(Clip {
                path: dataset.file(row).path.into(),
                group: dataset.file(row).group.map(Into::into),
                class: classes.iter().position(|class| class == label).ok_or("a class is unknown")?,
                samples: shard.slice(span).ok_or("a clip lies outside its shard")?.into(),
            });
        }
    }
    Ok(Set { name: name.into(), clips })
}

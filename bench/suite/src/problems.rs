//! The suite's problems: what each trains on, validates on and estimates.

use std::path::Path;
use std::sync::Arc;

use tutti_audio::Spectrogram;
use tutti_core::Digest;
use tutti_nets::Examples;
use tutti_store::{Dataset, Part, Shard, Store};

use crate::Result;

/// A labelled clip.
#[derive(Clone)]
pub struct Clip {
    pub path: String,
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
                path: dataset.file(row).path.clone(),
                class: classes.iter().position(|class| class == label).ok_or("a class is unknown")?,
                samples: shard.slice(span).ok_or("a clip lies outside its shard")?.into(),
            });
        }
    }
    Ok(Set { name: name.into(), clips })
}

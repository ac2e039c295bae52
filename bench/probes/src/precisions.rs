//! How far the default inference is from f32, for members that have been trained, on labelled audio.

use std::error::Error;
use std::path::PathBuf;

use clap::Parser;
use futures::TryStreamExt;
use tutti_audio::Spectrogram;
use tutti_core::{DeviceChoice, Digest, Precision};
use tutti_methods::{Estimator, Evidence, Tally, Vote};
use tutti_nets::{Engine, Predictor};
use tutti_store::{Backend, Member, Part, Shard, Store};

#[derive(Parser)]
struct Arguments {
    /// The folder of the store that holds the members.
    store: PathBuf,
    /// Sources whose classes are the members', to be pooled.
    #[arg(required = true)]
    sources: Vec<PathBuf>,
    /// Their digests, from `tutti ensemble show NAME --json`.
    #[arg(long, required = true, num_args = 1..)]
    members: Vec<Digest>,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let Arguments { store, sources, members } = Arguments::parse();
    let members: Vec<Member> =
        Store::new(Backend::in_folder(&store)?).get_each(&members).try_collect().await?;
    let engine = Engine::open(DeviceChoice::Cpu)?;
    let predictor = |precision| Predictor::new(&engine, &members, precision);
    let predictors = [predictor(Some(Precision::F32))?, predictor(None)?];

    let (audio, spectrogram) = (Store::in_memory(), Spectrogram::new());
    let (mut probabilities, mut labels, mut names) = ([Vec::new(), Vec::new()], Vec::new(), Vec::new());
    for source in sources {
        let dataset = tutti_dataset::prepare(&audio, &tutti_dataset::Source::new(source), None).await?;
        labels.extend(
            dataset
                .clips
                .iter()
                .map(|clip| clip.label.map(|label| dataset.classes[usize::from(label.class)].clone())),
        );
        names.extend(dataset.classes);
        for (part, _) in dataset.parts {
            let Part { shard, spans } = audio.get(part).await?;
            let shard: Shard = audio.get(shard).await?;
            let hear = |clip: usize, out: &mut [f32]| {
                spectrogram.compute_pcm(shard.slice(spans[clip]).expect("a part fits its shard"), out)
            };
            for (predictor, probabilities) in predictors.iter().zip(&mut probabilities) {
                probabilities.extend(predictor.predict(spans.len(), &hear)?.probabilities);
            }
        }
    }
    names.sort();
    names.dedup();

    let classes = names.len();
    let [exact, fast] =
        probabilities.each_ref().map(|all| all.chunks(classes).map(|one| Vote::of(one, classes).class));
    let same = exact.zip(fast).filter(|(exact, fast)| exact == fast).count();
    println!("{same} of {} member votes are the same", labels.len() * members.len());
    for (precision, probabilities) in
        ["f32".into(), engine.inference_numbers(None)].into_iter().zip(probabilities)
    {
        let mut tally = Tally::new(members.len(), classes);
        for (clip, label) in probabilities.chunks(members.len() * classes).zip(&labels) {
            tally.add(
                clip,
                names.iter().position(|name| Some(name) == label.as_ref()).map(|class| class as u16),
            );
        }
        let pooled = [Evidence::new("pooled", tally)];
        let point = &tutti_methods::estimate(&names, &pooled, &[])?.calibration.points[0];
        println!("{precision}: MCQ {:.4}, accuracy {:.4}", point.qualities[&Estimator::Mcq], point.accuracy);
    }
    Ok(())
}

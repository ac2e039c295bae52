use std::sync::Mutex;

use tutti_dataset::{Listed, Progress};
use tutti_store::{File, FileRef, Part, Sample, Shard};

use crate::*;

/// Checks that the parts, in order, lead to each clip's samples.
async fn assert_holds(scene: &Scene, dataset: &Dataset, audio: &BTreeMap<&str, Vec<i16>>) {
    let mut clips = dataset.clips.iter();
    for &(part, count) in &dataset.parts {
        let part: Part = scene.store.get(part).await.unwrap();
        let shard: Shard = scene.store.get(part.shard).await.unwrap();
        assert!(part.spans.len() == count as usize && shard.samples.len() <= 8 << 20);
        for (&span, clip) in part.spans.iter().zip(&mut clips) {
            let rest = &audio[dataset.file(clip).path][clip.first as usize..];
            assert!(shard.slice(span).unwrap() == &rest[..rest.len().min(32_000)], "{clip:?}");
        }
    }
    assert!(clips.next().is_none());
}

#[tokio::test(flavor = "multi_thread")]
async fn every_clip_lies_whole_in_a_shard_however_long_its_recording() {
    let scene = Scene::new();
    let audio = BTreeMap::from([
        ("a.wav", noise(1, 0.4)),
        ("b.wav", noise(2, 1100.0)),
        ("c.wav", noise(3, 500.0)),
        ("d.wav", noise(4, 3.0)),
    ]);
    audio.iter().for_each(|(name, samples)| drop(scene.write(name, tutti_audio::wav(samples))));
    let dataset = scene.read("").await;
    let pieces: Vec<_> = dataset.files.iter().map(|file| file.recording.pieces.len()).collect();
    assert_eq!((pieces, dataset.parts.len(), dataset.clips.len()), (vec![1, 3, 1, 1], 4, 1 + 550 + 250 + 1));
    assert_holds(&scene, &dataset, &audio).await;
    assert_eq!(scene.read("").await, dataset);
}

#[tokio::test]
async fn adding_again_decodes_and_stores_only_what_changed() {
    let scene = Scene::new();
    (1..4).for_each(|seed| scene.audio(&format!("{seed}.wav"), seed, 2.0));
    let first = scene.read("").await;

    // A file that has not been touched is not even opened, so a false digest of it goes unnoticed.
    let mark = |file: FileRef| File { bytes: tutti_core::Digest::of(b"never read"), ..file.into() };
    let marked = Dataset { files: first.files.iter().map(mark).collect(), ..first.clone() };
    assert_eq!(scene.prepare("", false, Some(&marked)).await.unwrap().dataset, marked);

    scene.write("1.wav", std::fs::read(scene.path("1.wav")).unwrap());
    std::fs::rename(scene.path("2.wav"), scene.path("moved.wav")).unwrap();
    scene.audio("new.wav", 4, 2.0);
    let second = scene.prepare("", false, Some(&first)).await.unwrap().dataset;
    assert_eq!((second.parts[0], second.parts[1].1), (first.parts[0], 1));

    scene.audio("3.wav", 5, 4.0);
    let third = scene.prepare("", false, Some(&second)).await.unwrap().dataset;
    let audio = [
        ("1.wav", noise(1, 2.0)),
        ("moved.wav", noise(2, 2.0)),
        ("3.wav", noise(5, 4.0)),
        ("new.wav", noise(4, 2.0)),
    ];
    assert_eq!(third.clips.len(), 5);
    assert_holds(&scene, &third, &audio.into()).await;
}

#[tokio::test]
async fn a_shard_of_many_overlapping_clips_gives_several_parts() {
    let scene = Scene::new();
    scene.audio("a.wav", 1, 8.0);
    let rows = (0..5000).map(|n| format!("a.wav,x,{0},{1}\n", f64::from(n) / 1e3, f64::from(n + 2000) / 1e3));
    scene.write("labels.csv", format!("path,label,start,end\n{}", rows.collect::<String>()));
    let dataset = scene.read("").await;
    assert_eq!(dataset.parts.iter().map(|&(_, clips)| clips).collect::<Vec<_>>(), [2048, 2048, 904]);
    assert_holds(&scene, &dataset, &[("a.wav", noise(1, 8.0))].into()).await;
}

#[tokio::test]
async fn progress_counts_every_file() {
    let (scene, told) = (Scene::new(), Mutex::new(Vec::new()));
    scene.audio("a.wav", 1, 1.0);
    scene.write("b.wav", "");
    let progress = |now: Progress| told.lock().unwrap().push((now.done, now.of));
    let listed = Listed::new(&Source::new(scene.path("")), None).await.unwrap();
    listed.decode(&scene.store, &scene.path(""), &progress).await.unwrap();
    assert_eq!(*told.lock().unwrap(), [(0, 2), (1, 2), (2, 2)]);
}

#[tokio::test]
async fn labels_past_the_end_of_a_truncated_file_are_dropped_with_a_note() {
    let scene = Scene::new();
    scene.write("a.wav", &tutti_audio::wav(&noise(1, 20.0))[..100_000]);
    scene.write("a.lab", "0 10 sing\n10 20 nosing");
    let Prepared { dataset, notes } = scene.prepare("", false, None).await.unwrap();
    assert_eq!(clips(&dataset), ["a.wav@0=sing"]);
    assert_says(&notes.concat(), "it is cut short, and what is there was kept: 1 file (a.wav)");
    assert_says(&notes.concat(), "These classes have no clips: \"nosing\"");
    scene.write("a.lab", "0 10000 sing\n10000 20000 nosing");
    assert_says(&scene.refusal("").await, "are the times in seconds");
    scene.write("a.wav", &tutti_audio::wav(&noise(1, 20.0))[..100]);
    assert_says(&scene.refusal("").await, "cut short before one clip");
}

#[tokio::test]
async fn other_audio_of_the_same_name_size_and_date_is_read_afresh() {
    let scene = Scene::new();
    for (path, seed) in [("jan/1.wav", 1), ("feb/1.wav", 2)] {
        scene.audio(path, seed, 2.0);
        let file = std::fs::File::options().append(true).open(scene.path(path)).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    let (jan, feb) = (scene.read("jan").await, scene.read("feb").await);
    let moved = scene.prepare("feb", false, Some(&jan)).await.unwrap().dataset;
    std::fs::rename(scene.path("feb/1.wav"), scene.path("jan/1.wav")).unwrap();
    let replaced = scene.prepare("jan", false, Some(&jan)).await.unwrap().dataset;
    assert_eq!([&moved.parts, &replaced.parts], [&feb.parts; 2]);
}

#[tokio::test]
async fn reading_goes_on_from_the_files_that_were_stored() {
    let (scene, stored) = (Scene::new(), Mutex::new(Vec::new()));
    for (name, seed) in [("a.wav", 1), ("b.wav", 2), ("c.wav", 3)] {
        scene.audio(name, seed, 200.0);
    }
    let progress = |told: Progress| *stored.lock().unwrap() = (told.stored)();
    let listed = Listed::new(&Source::new(scene.path("")), None).await.unwrap();
    let packed = listed.decode(&scene.store, &scene.path(""), &progress).await.unwrap();
    let whole = listed.finish(&scene.store, packed).await.unwrap();
    let unfinished =
        Dataset { files: stored.lock().unwrap().iter().cloned().collect(), ..Dataset::default() };
    let closed = whole.files.iter().take(2).collect();
    assert_eq!(unfinished.files, closed, "the third ends in a shard that was still open");
    assert_eq!(scene.prepare("", false, Some(&unfinished)).await.unwrap().dataset, whole);
}

fn sample(clips: u32, seed: u64) -> Options {
    options(|o| o.sample = Some(Sample { clips: clips.try_into().unwrap(), seed }))
}

/// The samples that the dataset's files point to.
fn stored_samples(dataset: &Dataset) -> u64 {
    dataset.files.pieces().iter().map(|piece| u64::from(piece.span.len)).sum()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sample_stores_only_its_clips_however_long_the_recordings() {
    let scene = Scene::new();
    let audio = BTreeMap::from([
        ("a.wav", noise(1, 0.4)),
        ("b.wav", noise(2, 700.0)),
        ("c.wav", noise(3, 40.0)),
        ("copy.wav", noise(3, 40.0)),
    ]);
    audio.iter().for_each(|(name, samples)| drop(scene.write(name, tutti_audio::wav(samples))));
    let few = scene.with("", &sample(3, 0), None).await.unwrap().dataset;
    assert_eq!((few.clips.len(), stored_samples(&few)), (7, 6400 + 9 * 32_000));
    assert_eq!(few.files.at(2).recording, few.files.at(3).recording);
    assert_holds(&scene, &few, &audio).await;

    // More than a shard holds of one file, and each earlier clip among them.
    let many = scene.with("", &sample(300, 0), Some(&few)).await.unwrap().dataset;
    assert!(many.clips.len() == 321 && clips(&few).iter().all(|clip| clips(&many).contains(clip)));
    assert_holds(&scene, &many, &audio).await;
    let overlapping = Options { hop: Some(0.3), ..sample(50, 0) };
    assert_holds(&scene, &scene.with("", &overlapping, Some(&few)).await.unwrap().dataset, &audio).await;

    let all = scene.prepare("", false, Some(&many)).await.unwrap().dataset;
    assert_eq!(all.clips.len(), 371);
    assert_holds(&scene, &all, &audio).await;
    let again = scene.with("", &sample(3, 0), Some(&all)).await.unwrap().dataset;
    let ids = |of: &Dataset| BTreeMap::from_iter(of.clips.iter().map(|clip| (of.id(clip), ())));
    assert_eq!((&again.files, ids(&again)), (&all.files, ids(&few)));
}

#[tokio::test]
async fn a_sample_is_decided_by_its_seed_and_the_audio_and_is_even() {
    let scene = Scene::new();
    (0..200).for_each(|seed| scene.audio(&format!("{seed}.wav"), seed, 2.04));
    let firsts = async |source, seed| {
        let options = Options { hop: Some(0.01), ..sample(1, seed) };
        let dataset = scene.with(source, &options, None).await.unwrap().dataset;
        Vec::from_iter(dataset.clips.iter().map(|clip| dataset.id(clip)))
    };
    let all = firsts("", 0).await;
    for first in [0, 160, 320, 480, 640] {
        assert!((22..=58).contains(&all.iter().filter(|clip| clip.first == first).count()), "{first}");
    }
    assert_ne!(all, firsts("", 1).await);
    std::fs::rename(scene.path("7.wav"), scene.path("renamed.wav")).unwrap();
    assert!(all.contains(&firsts("renamed.wav", 0).await[0]));
}

#[tokio::test]
async fn space_is_checked_for_the_audio_that_would_be_stored() {
    let scene = Scene::new();
    (0..10).for_each(|seed| scene.audio(&format!("{seed}.wav"), seed, 10.0));
    let check = async |options: Options, previous: Option<&Dataset>, free| {
        let source = Source { options, ..Source::new(scene.path("")) };
        Listed::new(&source, previous).await.unwrap().check_space(free, &scene.path("")).await
    };
    check(Options::default(), None, 3_210_000).await.unwrap();
    assert_says(&scene.mistake(check(Options::default(), None, 3_190_000).await), "--clips-per-file");
    check(options(|o| o.rate = "32000".parse().unwrap()), None, 6_390_000).await.unwrap_err();
    check(sample(2, 0), None, 1_280_000).await.unwrap();
    check(sample(2, 0), None, 1_270_000).await.unwrap_err();

    let earlier = scene.read("").await;
    scene.audio("new.wav", 10, 10.0);
    check(Options::default(), Some(&earlier), 321_000).await.unwrap();
    check(Options::default(), Some(&earlier), 319_000).await.unwrap_err();
}

use std::sync::Mutex;

use tutti_dataset::Progress;
use tutti_store::{Part, Shard};

use crate::*;

/// Checks that the parts, in order, lead to each clip's samples.
async fn assert_holds(scene: &Scene, dataset: &Dataset, audio: &BTreeMap<&str, Vec<i16>>) {
    let mut clips = dataset.clips.iter();
    for &(part, count) in &dataset.parts {
        let part: Part = scene.store.get(part).await.unwrap();
        let shard: Shard = scene.store.get(part.shard).await.unwrap();
        assert!(part.spans.len() == count as usize && shard.samples.len() <= 8 << 20);
        for (&span, clip) in part.spans.iter().zip(&mut clips) {
            let rest = &audio[dataset.file(clip).path.as_str()][clip.first as usize..];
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
    let mut marked = first.clone();
    marked.files[0].bytes = tutti_core::Digest::of(b"never read");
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
    let (scene, told) = (Scene::new(), Arc::new(Mutex::new(Vec::new())));
    scene.audio("a.wav", 1, 1.0);
    scene.write("b.wav", "");
    let heard = told.clone();
    let progress = Arc::new(move |told: Progress| heard.lock().unwrap().push((told.done, told.of)));
    prepare(&scene.store, &scene.path(""), false, None, progress).await.unwrap();
    assert_eq!(*told.lock().unwrap(), [(0, 2), (1, 2), (2, 2)]);
}

#[tokio::test]
async fn labels_past_the_end_of_a_truncated_file_are_dropped_with_a_note() {
    let scene = Scene::new();
    scene.write("a.wav", &tutti_audio::wav(&noise(1, 20.0))[..100_000]);
    scene.write("a.lab", "0 10 sing\n10 20 nosing");
    let Prepared { dataset, notes } = scene.prepare("", false, None).await.unwrap();
    assert_eq!(clips(&dataset), ["a.wav@0=sing"]);
    assert_says(
        &notes.concat(),
        "it ends before its header says, and what is there was kept: 1 file (a.wav)",
    );
    assert_says(&notes.concat(), "These classes have no clips: \"nosing\"");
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
    let (scene, stored) = (Scene::new(), Arc::new(Mutex::new(Vec::new())));
    for (name, seed) in [("a.wav", 1), ("b.wav", 2), ("c.wav", 3)] {
        scene.audio(name, seed, 200.0);
    }
    let last = stored.clone();
    let progress = Arc::new(move |told: Progress| *last.lock().unwrap() = (told.stored)());
    let whole = prepare(&scene.store, &scene.path(""), false, None, progress).await.unwrap().dataset;
    let unfinished = Dataset { files: stored.lock().unwrap().clone(), ..Dataset::default() };
    assert_eq!(unfinished.files, whole.files[..2], "the third ends in a shard that was still open");
    assert_eq!(scene.prepare("", false, Some(&unfinished)).await.unwrap().dataset, whole);
}

use std::collections::BTreeSet;

use tutti_dataset::{
    check_calibration, hold_out, import_labels, trained_on, training_set, truth, write_demo,
};

use crate::*;

fn ids(dataset: &Dataset) -> BTreeSet<tutti_core::ClipId> {
    dataset.clips.iter().map(|clip| dataset.id(clip)).collect()
}

#[tokio::test]
async fn a_fifth_is_held_out_whatever_the_files_are_called() {
    let (scene, mut held) = (Scene::new(), BTreeSet::new());
    for n in 0..42 {
        let class = if n < 2 { "rare" } else { ["a", "b"][n as usize % 2] };
        scene.audio(&format!("one/{class}/{n}.wav"), n, 4.0);
        scene.audio(&format!("two/{class}/{}.wav", 99 - n), n, 4.0);
    }
    scene.audio("one/alone/x.wav", 50, 4.0);
    scene.audio("two/alone/x.wav", 50, 4.0);
    let (one, two) = (scene.read("one").await, scene.read("two").await);
    for seed in 0..5 {
        let (training, validation) = hold_out(&scene.store, &one, seed).await.unwrap();
        assert_eq!(counts(&validation), [("a", 8), ("b", 8), ("rare", 2)].into());
        assert_eq!(counts(&training), [("a", 32), ("alone", 2), ("b", 32), ("rare", 2)].into());
        check_calibration(&validation, &training_set(&training).unwrap()).unwrap();
        let part: tutti_store::Part = scene.store.get(validation.parts[0].0).await.unwrap();
        assert_eq!(part.spans.len(), 18);
        assert_eq!(ids(&hold_out(&scene.store, &two, seed).await.unwrap().1), ids(&validation));
        held.insert(ids(&validation));
    }
    assert_eq!(held.len(), 5);
}

#[tokio::test]
async fn groups_and_copies_of_a_recording_stay_together() {
    let (scene, mut table) = (Scene::new(), "path,label,group\n".to_owned());
    for n in 0..20 {
        scene.audio(&format!("{n}.wav"), n, 1.0);
        table += &format!("{n}.wav,{},g{}\n", n % 2, n / 2);
    }
    scene.audio("copy.wav", 0, 1.0);
    scene.write("t.csv", table + "copy.wav,0,g1\n");
    let (dataset, mut seen) = (scene.read("t.csv").await, false);
    for seed in 0..30 {
        let (training, validation) = hold_out(&scene.store, &dataset, seed).await.unwrap();
        let [kept, held] = [training, validation]
            .map(|set| BTreeSet::from_iter(set.files.iter().flat_map(|file| file.group.map(String::from))));
        assert!(kept.is_disjoint(&held) && held.len() == 2 && held.contains("g0") == held.contains("g1"));
        seen |= held.contains("g0");
    }
    assert!(seen);
}

#[tokio::test]
async fn too_little_to_train_on_or_hold_out_is_refused() {
    let scene = Scene::new();
    scene.audio("s/a/1.wav", 1, 8.0);
    assert_says(&scene.mistake(training_set(&scene.read("s/a").await)), "s/a: has no labels");
    assert_says(&scene.mistake(training_set(&scene.read("s").await)), "s: has only the class \"a\"");
    scene.audio("s/b/2.wav", 2, 8.0);
    assert_says(&scene.mistake(hold_out(&scene.store, &scene.read("s").await, 0).await), "can be held out");
}

#[tokio::test]
async fn training_set_does_not_depend_on_file_names() {
    let scene = Scene::new();
    scene.audio("a/1.wav", 1, 4.0);
    scene.audio("a/2.wav", 2, 2.0);
    scene.audio("b/3.wav", 3, 0.5);
    scene.audio("loose.wav", 4, 2.0);
    let first = scene.read("").await;
    std::fs::rename(scene.path("a/1.wav"), scene.path("a/9.wav")).unwrap();
    let set = training_set(&scene.prepare("", false, Some(&first)).await.unwrap().dataset).unwrap();
    assert_eq!((&set, set.examples.len()), (&training_set(&first).unwrap(), 4));
    let short = set.examples.iter().find(|example| set.classes[usize::from(example.class)] == "b").unwrap();
    let shard: tutti_store::Shard = scene.store.get(set.shards[short.shard as usize]).await.unwrap();
    assert!(shard.slice(short.span).unwrap() == noise(3, 0.5));
}

#[tokio::test]
async fn calibration_needs_source_labels_of_known_classes_on_unseen_samples() {
    let scene = Scene::new();
    scene.audio("a.wav", 1, 20.0);
    let read = async |lab: &str| {
        scene.write("a.lab", lab);
        scene.read("a.wav").await
    };
    let training = training_set(&read("4 6 nosing\n12 14 sing").await).unwrap();

    let touching = read("2 4 SING\n6 8 Nosing").await;
    assert_eq!(truth(&touching, &training).unwrap(), [Some(1), Some(0)]);
    check_calibration(&touching, &training).unwrap();

    let overlapping = read("2.0000625 4.1 sing\n8 10 sing\n13.9999375 16 sing").await;
    assert_eq!(trained_on(&overlapping, &training), [true, false, true]);
    assert_says(
        &scene.mistake(check_calibration(&overlapping, &training)),
        "a.wav: the ensemble was trained on this audio: 2 labelled clips",
    );

    let message = scene.mistake(truth(&read("0 2 hum").await, &training));
    assert_says(&message, "a.wav: has the class \"hum\", but the ensemble knows only \"nosing\", \"sing\"");

    let bare = scene.prepare("a.wav", true, None).await.unwrap().dataset;
    let queue = scene.write("q.csv", format!("clip,label\n{},hum", bare.id(&bare.clips[0])));
    let (queued, _) = import_labels(&bare, &queue, &[], &[]).unwrap();
    assert_eq!(truth(&queued, &training).unwrap(), [None; 10]);
    assert_says(&scene.mistake(check_calibration(&queued, &training)), "only queue labels");
}

#[tokio::test]
async fn demo_sets_are_balanced_apart_and_the_same_every_time() {
    let scene = Scene::new();
    let sets = write_demo(&scene.path("")).unwrap();
    let train = scene.read(sets.train.to_str().unwrap()).await;
    assert_eq!((counts(&train), sets.shifted.len()), ([("nosing", 128), ("sing", 128)].into(), 3));
    for folder in sets.shifted.iter().chain([&sets.validation]) {
        let set = scene.read(folder.to_str().unwrap()).await;
        assert_eq!(counts(&set), [("nosing", 50), ("sing", 50)].into());
        check_calibration(&set, &training_set(&train).unwrap()).unwrap();
    }
    write_demo(&scene.path("")).unwrap();
    assert_eq!(scene.read("train").await, train);
}

use std::fs;

use tutti_dataset::Survey;

use crate::*;

async fn is_current(dataset: Arc<Dataset>, source: &Source) -> bool {
    Survey::begin(&source.path).matches(dataset, source).await
}

/// Checks that `source` is current until `change`, is not after it, and is once it has been read again.
async fn assert_noticed(scene: &Scene, source: &str, what: &str, change: impl FnOnce()) {
    let (before, path) = (Arc::new(scene.read(source).await), Source::new(scene.path(source)));
    assert!(is_current(before.clone(), &path).await, "before {what}");
    change();
    assert!(!is_current(before.clone(), &path).await, "{what}");
    let after = scene.prepare(source, false, Some(&before)).await.unwrap().dataset;
    assert!(is_current(Arc::new(after), &path).await, "after {what}");
}

#[tokio::test]
async fn any_change_to_a_folder_of_classes_is_noticed() {
    let scene = Scene::new();
    (1..4).chain(10..20).for_each(|seed| scene.audio(&format!("in/a/{seed}.wav"), seed, 0.1));
    scene.write("in/a/bad.wav", "not audio");
    let rename = |from, to| fs::rename(scene.path(from), scene.path(to)).unwrap();
    assert_noticed(&scene, "in", "a new file", || scene.audio("in/b/4.wav", 4, 0.1)).await;
    assert_noticed(&scene, "in", "other audio", || scene.audio("in/a/1.wav", 5, 0.2)).await;
    assert_noticed(&scene, "in", "a class renamed", || rename("in/b", "in/c")).await;
    assert_noticed(&scene, "in", "a file gone", || fs::remove_file(scene.path("in/a/2.wav")).unwrap()).await;
    assert_noticed(&scene, "in", "a skipped file mended", || scene.audio("in/a/bad.wav", 6, 0.1)).await;
    assert_noticed(&scene, "in", "a new .lab", || drop(scene.write("in/a/1.lab", "0 0.2 x"))).await;
    assert_noticed(&scene, "in", "a label", || drop(scene.write("in/a/1.lab", "0 0.2 y"))).await;
}

#[tokio::test]
async fn an_edit_that_keeps_size_and_date_is_noticed_in_any_of_files_with_one_name() {
    let scene = Scene::new();
    let paths = Vec::from_iter(
        ["", "a/", "a/b/", "c/"].iter().flat_map(|at| (0..4).map(move |n| format!("in/{at}{n}.wav"))),
    );
    paths.iter().zip(0..).for_each(|(path, seed)| scene.audio(path, seed, 0.1));
    for (path, seed) in paths.iter().zip(100..) {
        let edit = || {
            let date = fs::metadata(scene.path(path)).unwrap().modified().unwrap();
            // The system dates a change by a clock that ticks every few milliseconds.
            std::thread::sleep(std::time::Duration::from_millis(11));
            scene.audio(path, seed, 0.1);
            fs::File::open(scene.path(path)).unwrap().set_modified(date).unwrap();
        };
        assert_noticed(&scene, "in", path, edit).await;
    }
}

#[tokio::test]
async fn any_change_to_a_table_or_to_audio_outside_its_folder_is_noticed() {
    for source in ["in", "in/labels.csv"] {
        let scene = Scene::new();
        scene.audio("elsewhere/1.wav", 1, 0.1);
        let table =
            |label| drop(scene.write("in/labels.csv", format!("path,label\n../elsewhere/1.wav,{label}")));
        table("x");
        assert_noticed(&scene, source, "a label", || table("y")).await;
        assert_noticed(&scene, source, "other audio", || scene.audio("elsewhere/1.wav", 2, 0.2)).await;
    }
}

#[tokio::test]
async fn a_dataset_is_current_for_its_own_source_only_whatever_else_lies_in_it() {
    let scene = Scene::new();
    ["in/1.wav", "twin/1.wav"].iter().for_each(|path| scene.audio(path, 1, 0.1));
    let dataset = Arc::new(scene.read("in").await);
    scene.write("in/report.html", "");
    assert!(is_current(dataset.clone(), &Source::new(scene.path("in"))).await);
    let unlabelled = options(|o| o.unlabelled = true);
    assert!(
        !is_current(dataset.clone(), &Source { options: unlabelled, ..Source::new(scene.path("in")) }).await
    );
    assert!(!is_current(dataset, &Source::new(scene.path("twin"))).await);
}

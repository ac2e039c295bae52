use std::fs;

use crate::*;

async fn is_unchanged(dataset: Arc<Dataset>, source: &Source) -> bool {
    let store = Store::in_memory();
    let [version, _] = store.put_dataset(&dataset).await.unwrap();
    tutti_dataset::is_unchanged(Arc::new(store.get(version).await.unwrap()), source).await
}

/// Checks that `source` is current until `change`, is not after it, and is once it has been read again.
async fn assert_noticed(scene: &Scene, source: &str, what: &str, change: impl FnOnce()) {
    let (before, path) = (Arc::new(scene.read(source).await), Source::new(scene.path(source)));
    assert!(is_unchanged(before.clone(), &path).await, "before {what}");
    change();
    assert!(!is_unchanged(before.clone(), &path).await, "{what}");
    let after = scene.prepare(source, false, Some(&before)).await.unwrap().dataset;
    assert!(is_unchanged(Arc::new(after), &path).await, "after {what}");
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
async fn a_change_just_after_a_reading_is_noticed_at_any_depth_and_through_links() {
    let scene = Scene::new();
    scene.audio("in/a/1.wav", 1, 0.1);
    fs::create_dir_all(scene.path("in/b/c/d")).unwrap();
    assert_noticed(&scene, "in", "a file in an empty folder", || scene.audio("in/b/c/d/2.wav", 2, 0.1)).await;
    scene.write("in/b/notes.csv", "nothing,much\n");
    let table = || drop(scene.write("in/b/notes.csv", "path,label\nb/c/d/2.wav,x\n"));
    assert_noticed(&scene, "in", "a text that becomes labels", table).await;
    fs::remove_file(scene.path("in/b/notes.csv")).unwrap();
    std::os::unix::fs::symlink(scene.path("later"), scene.path("in/e")).unwrap();
    assert_noticed(&scene, "in", "a link's target", || scene.audio("later/3.wav", 3, 0.1)).await;
    assert_noticed(&scene, "in", "a file behind a link", || scene.audio("later/4.wav", 4, 0.1)).await;
}

#[tokio::test]
async fn a_folder_is_listed_again_only_if_its_landmarks_have_changed() {
    let scene = Scene::new();
    scene.audio("in/a/1.wav", 1, 0.1);
    scene.write("in/a/1.lab", "0 0.1 x");
    let system = std::process::Command::new("stat").args(["-fc%T"]).arg(scene.path("in")).output().unwrap();
    if !["ext2/ext3", "xfs", "btrfs", "tmpfs"].contains(&String::from_utf8_lossy(&system.stdout).trim()) {
        return skip("the temporary folder's file system has no landmarks");
    }
    let (mut dataset, source) = (scene.read("in").await, Source::new(scene.path("in")));
    let landmarks = dataset.landmarks.as_mut().unwrap();
    assert_eq!(landmarks.paths, ".\0a\0a/1.lab\0");

    // Only a listing would give the true outline.
    landmarks.outline = tutti_core::Digest::of(b"another");
    let dataset = Arc::new(dataset);
    assert!(!is_unchanged(dataset.clone(), &source).await);
    scene.write("in/a/.hidden", "");
    assert!(is_unchanged(dataset, &source).await);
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
async fn a_dataset_is_unchanged_for_its_own_source_only_whatever_else_lies_in_it() {
    let scene = Scene::new();
    ["in/1.wav", "twin/1.wav"].iter().for_each(|path| scene.audio(path, 1, 0.1));
    let dataset = Arc::new(scene.read("in").await);
    scene.write("in/report.html", "");
    assert!(is_unchanged(dataset.clone(), &Source::new(scene.path("in"))).await);
    let unlabelled = options(|o| o.unlabelled = true);
    assert!(
        !is_unchanged(dataset.clone(), &Source { options: unlabelled, ..Source::new(scene.path("in")) })
            .await
    );
    assert!(!is_unchanged(dataset, &Source::new(scene.path("twin"))).await);
}

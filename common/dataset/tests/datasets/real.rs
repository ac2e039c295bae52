//! Real data, from the folder that TUTTI_TEST_DATA names.

use std::io::Write;

use crate::*;

async fn real(source: &str) -> Option<Dataset> {
    let Some(folder) = std::env::var_os("TUTTI_TEST_DATA") else {
        // The test harness would swallow `eprintln!`.
        std::io::stderr().write_all(b"skipped: TUTTI_TEST_DATA is unset\n").unwrap();
        return None;
    };
    let dataset = Scene::new().read(PathBuf::from(folder).join(source).to_str().unwrap()).await;
    assert!(dataset.skipped.is_empty() && dataset.files.iter().all(|file| file.flaws.is_empty()));
    Some(dataset)
}

#[tokio::test]
async fn vocal_sets_have_their_published_counts() {
    for (name, files, sing, nosing) in [
        ("train", 73, 831, 488),
        ("validation", 24, 232, 149),
        ("indie", 5, 231, 121),
        ("jamendo", 10, 534, 136),
        ("instrumental", 31, 0, 248),
    ] {
        let Some(dataset) = real(&format!("vocal/{name}")).await else { return };
        let count = |class| counts(&dataset).get(class).copied().unwrap_or(0);
        let found = (dataset.files.len(), count("sing"), count("nosing"), dataset.clips.len());
        assert_eq!(found, (files, sing, nosing, sing + nosing), "{name}");
    }
}

#[tokio::test]
async fn spoken_digits_are_one_clip_each_and_one_speaker_is_held_out() {
    let Some(dataset) = real("multiclass/fsdd.csv").await else { return };
    assert_eq!(counts(&dataset).into_values().collect::<Vec<_>>(), [120; 10]);
    let (_, held) = tutti_dataset::hold_out(&Store::in_memory(), &dataset, 0).await.unwrap();
    assert!(held.clips.len() == 200 && held.files.iter().all(|file| file.group == held.files[0].group));
}

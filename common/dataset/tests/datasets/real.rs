//! Real data, from the folder that TUTTI_TEST_DATA names.

use crate::*;

fn data(path: &str) -> Option<PathBuf> {
    let folder = std::env::var_os("TUTTI_TEST_DATA");
    if folder.is_none() {
        skip("TUTTI_TEST_DATA is unset");
    }
    Some(PathBuf::from(folder?).join(path))
}

async fn real(source: &str) -> Option<Dataset> {
    let dataset = Scene::new().read(data(source)?.to_str().unwrap()).await;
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
    assert!(held.clips.len() == 200 && held.files.iter().all(|file| file.group == held.files.at(0).group));
}

/// A published label file under the name `to`, and its rows as cells.
fn published(scene: &Scene, from: &str, to: &str, delimiter: char) -> Option<Vec<Vec<String>>> {
    let text = std::fs::read_to_string(data(&format!("annotations/{from}"))?).unwrap();
    scene.write(to, &text);
    Some(text.lines().map(|line| line.split(delimiter).map(String::from).collect()).collect())
}

#[tokio::test]
async fn published_tables_of_whole_files_give_each_file_its_class() {
    for (from, to, class) in [
        ("esc50/esc50.csv", "meta/esc50.csv", 3),
        ("urbansound8k/UrbanSound8K.csv", "metadata/UrbanSound8K.csv", 7),
    ] {
        let scene = Scene::new();
        let Some(rows) = published(&scene, from, to, ',') else { return };
        let folder = |row: &[String]| if class == 7 { format!("fold{}/", row[5]) } else { String::new() };
        (0..)
            .zip(&rows[1..])
            .for_each(|(seed, row)| scene.audio(&format!("audio/{}{}", folder(row), row[0]), seed, 0.1));
        let mut expected =
            Vec::from_iter(rows[1..].iter().map(|row| format!("{}{}@0={}", folder(row), row[0], row[class])));
        expected.sort();
        assert_eq!(scene.clips(to, &Options::default()).await, expected);
        assert_eq!(scene.read("").await.clips.len(), expected.len());
    }
}

#[tokio::test]
async fn every_published_event_has_a_clip_of_its_class_around_it() {
    let raven = "Recording_1_Segment_03.Table.1.selections.txt";
    let canary = "405_marron1_June_14_2016_69640887";
    for (folder, name, audio, seconds, rate, [start, class]) in [
        ("raven", raven, "Recording_1_Segment_03", 300.0, "16000", [3, 7]),
        ("audacity", &format!("{canary}.audacity.txt"), canary, 30.0, "16000", [0, 2]),
        ("audacity", "spinetail.txt", "spinetail", 20.0, "32000", [0, 2]),
        ("dcase", "validation.tsv", "", 10.0, "16000", [1, 3]),
    ] {
        let scene = Scene::new();
        let Some(mut rows) = published(&scene, &format!("{folder}/{name}"), name, '\t') else { return };
        rows.retain(|row| row[start].parse::<f64>().is_ok());
        let path = |row: &[String]| if audio.is_empty() { row[0].clone() } else { format!("{audio}.wav") };
        let paths = std::collections::BTreeSet::from_iter(rows.iter().map(|row| path(row)));
        (0..).zip(paths).for_each(|(seed, path)| scene.audio(&path, seed, seconds));
        let events = options(|o| (o.events, o.rate) = (true, rate.parse().unwrap()));
        let dataset = scene.with("", &events, None).await.unwrap().dataset;
        assert!(rows.len() > 15);
        for row in rows {
            let [from, to] = [start, start + 1].map(|cell| dataset.rate.samples(row[cell].parse().unwrap()));
            let around = dataset.clips.iter().any(|clip| {
                let shared = to.min(clip.first + 32_000).saturating_sub(from.max(clip.first));
                dataset.file(clip).path == path(&row)
                    && dataset.classes[usize::from(clip.label.unwrap().class)] == row[class]
                    && shared + 80 >= (to - from).min(32_000)
            });
            assert!(around, "{name}: {row:?}");
        }
        if rate != "16000" {
            assert_says(&scene.refusal_with("", &options(|o| o.events = true)).await, "add --rate 32000");
        }
    }
}

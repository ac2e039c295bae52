//! Tables of features as NumPy and PyArrow write them, and what their labels say.

use std::path::PathBuf;

use tutti_core::{ClipId, Draws};
use tutti_dataset::{FeatureTable, Source, Topic, prepare, read_features};
use tutti_methods::learning::Features;
use tutti_store::{Answer, Question, Reply, Store};

use crate::{Scene, assert_says};

fn fixture(name: &str) -> PathBuf {
    format!("{}/tests/fixtures/features/{name}", env!("CARGO_MANIFEST_DIR")).into()
}

fn read(name: &str) -> FeatureTable {
    FeatureTable::read(&fixture(name)).unwrap()
}

fn rows() -> Features {
    Features::new(4, vec![1.0, -8.0, 1.0, 0.0, 3.0, 5.0, 2.0, 1.0, 7.0, 2.0, 0.0, 2.0])
}

fn sound(name: &str) -> Topic {
    Topic::Sound(name.into())
}

impl Scene {
    fn copy(&self, name: &str) -> PathBuf {
        self.write(name, std::fs::read(fixture(name)).unwrap())
    }
}

#[test]
fn every_layout_gives_the_same_features() {
    let numpy = ["plain.npy", "half.npy", "fortran.npy", "fields.npy", "openmic.npz"];
    for name in numpy.into_iter().chain(["wide.parquet", "lists.parquet", "frames.parquet"]) {
        assert_eq!(read(name).features, rows(), "{name}");
    }
    assert_says(&read("wide.parquet").notes.concat(), "Ignored the other columns: \"id\".");
}

#[test]
fn openmic_labels_count_from_one_half_and_only_where_observed() {
    assert_eq!(read("openmic.npz").known.sounds(), ["0", "1"]);
    let scene = Scene::new();
    scene.write("class-map.json", r#"{"drum": 1, "guitar": 0}"#);
    let known = FeatureTable::read(&scene.copy("openmic.npz")).unwrap().known;
    assert_eq!(known.labelled(&sound("Guitar")), [(0, 0), (1, 1)]);
    assert_eq!(known.labelled(&sound("drum")), [(0, 1), (1, 0), (2, 0)]);
    scene.write("class-map.json", r#"{"guitar": 0}"#);
    assert_says(&scene.mistake(FeatureTable::read(&scene.path("openmic.npz"))), "the names of 2 labels");
}

#[test]
fn classes_sounds_and_groups_come_from_fields_columns_or_a_table_beside() {
    let scene = Scene::new();
    scene.write("plain.csv", "Path;Label;loud\r\na.wav;Cat;YES\r\na.wav;dog;no\r\nb.wav;;\r\n");
    let beside = FeatureTable::read(&scene.copy("plain.npy")).unwrap();
    let loud = [&[(0, 0), (1, 1), (2, 0)][..], &[(0, 0), (2, 1)], &[(0, 0), (1, 1)]];
    for (table, loud) in [read("fields.npy"), read("lists.parquet"), beside].into_iter().zip(loud) {
        let known = table.known;
        assert_eq!((known.classes(), &known.groups), (vec!["Cat".into(), "dog".into()], &vec![0, 0, 2]));
        assert_eq!(known.labelled(&sound("loud")), loud);
        assert_eq!(known.labelled(&sound("dog")), [(0, 1), (1, 0)]);
        assert_eq!(known.labelled(&sound("horse")), []);
    }
}

#[test]
fn label_about_one_sound_says_nothing_of_another() {
    let scene = Scene::new();
    scene.write("plain.csv", "label\nguitar\nnot guitar\ndrum\n");
    let known = FeatureTable::read(&scene.copy("plain.npy")).unwrap().known;
    assert_eq!(known.labelled(&sound("guitar")), [(0, 0), (1, 1)]);
    assert_eq!(known.labelled(&sound("drum")), [(2, 0)]);
}

#[test]
fn bad_tables_are_refused_with_the_cause() {
    let scene = Scene::new();
    scene.write("plain.csv", "label\ncat\ndog\n");
    scene.write("half.csv", "label\ncat\ndog\ncat.\n");
    let npy = |header: &str| {
        [b"\x93NUMPY\x01\0", &(header.len() as u16).to_le_bytes()[..], header.as_bytes()].concat()
    };
    let shaped = |shape: &str| npy(&format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}"));
    for (path, expected) in [
        (fixture("objects.npy"), "\"X\" holds Python objects, which are never unpickled"),
        (fixture("ragged.parquet"), "row 2: the column \"x\" holds another kind or length"),
        (fixture("hole.parquet"), "row 2: a feature in \"x\" is missing"),
        (scene.copy("plain.npy"), "plain.csv: it has 2 rows, for 3 rows of features"),
        (scene.copy("half.npy"), "half.csv row 3: "),
        (scene.write("short.npy", shaped("(20000, 128)")), "it ends early"),
        (scene.write("vast.npy", shaped("(4294967296, 4294967296)")), "more than 536870912 values"),
        (scene.write("empty.npy", shaped("(0, 4)")), "it has no rows"),
        (scene.write("flat.npy", shaped("(0,)")), "must be (clips, features) or"),
        (scene.write("deep.npy", npy(&"[(".repeat(9000))), "its header is malformed"),
        (scene.write("text.npz", "1,2\n"), "cannot be read as an .npz archive"),
    ] {
        assert_says(&scene.mistake(FeatureTable::read(&path)), expected);
    }
}

#[test]
fn damaged_tables_are_read_or_refused_and_never_panic() {
    let (scene, mut draws, mut refused) = (Scene::new(), Draws::new(0), 0);
    for name in ["plain.npy", "fortran.npy", "fields.npy", "openmic.npz"] {
        let whole = std::fs::read(fixture(name)).unwrap();
        for _ in 0..150 {
            let mut bytes = whole.clone();
            for _ in 0..=draws.below(3) {
                bytes[draws.below(whole.len())] = whole[draws.below(whole.len())];
            }
            match FeatureTable::read(&scene.write(name, bytes)) {
                Ok(table) => assert!(table.features.values().iter().all(|value| value.is_finite())),
                Err(_) => refused += 1,
            }
        }
    }
    assert!((100..600).contains(&refused), "{refused}");
}

#[tokio::test]
async fn rows_of_two_classes_on_one_clip_each_keep_their_features() {
    let scene = Scene::new();
    scene.write("a.wav", tutti_audio::wav(&Vec::from_iter((0..64_000).map(|at| at as i16))));
    scene.write("plain.csv", "path,start,end,label\na.wav,0,1,dog\na.wav,0,0.5,cat\na.wav,0,2,dog\n");
    let store = Store::in_memory();
    let dataset = prepare(&store, &Source::new(scene.copy("plain.npy")), None).await.unwrap();
    let features = read_features(&store, &dataset.features).await.unwrap();
    let classes = dataset.clips.iter().map(|clip| &*dataset.classes[usize::from(clip.label.unwrap().class)]);
    assert_eq!((Vec::from_iter(classes), features), (vec!["dog", "cat"], rows().select(&[0, 1])));
    assert_says(&dataset.notes.concat(), "another row has the same clip: 1 row");
}

#[test]
fn answers_overrule_the_source_and_one_denial_leaves_its_other_negatives() {
    let scene = Scene::new();
    scene.write("plain.csv", "label\ncat\ndog\ncow\n");
    let mut known = FeatureTable::read(&scene.copy("plain.npy")).unwrap().known;
    let mut hear = |row, question, reply| {
        known.hear(
            row,
            &Answer { clip: ClipId { recording: 0, first: 0 }, question, reply, from_source: false },
        );
        known.labelled(&sound("cat"))
    };
    let class = |class: &str| Reply::Class(class.into());
    assert_eq!(hear(0, Question::Queue, class("not cat")), [(0, 1), (1, 1), (2, 1)]);
    assert_eq!(hear(1, Question::Has("Cat".into()), class("yes")), [(0, 1), (1, 0), (2, 1)]);
    assert_eq!(hear(2, Question::Audit(tutti_store::Choices(0)), class("cat")), [(0, 1), (1, 0), (2, 1)]);
    assert_eq!(hear(0, Question::Queue, Reply::Withdrawn), [(0, 0), (1, 0), (2, 1)]);
}

//! Labels that come back from Label Studio and Audacity.

use serde_json::{Value, json};
use tutti_dataset::{Excerpts, Item, Stated, audacity, import_labels, label_studio};
use tutti_store::Question;

use crate::labels::scene;
use crate::*;

const CLASSES: [&str; 3] = ["sing", "a=b <&\"> $5", "nosing"];
const QUEUE: Stated = Stated::Asked(Question::Queue);

fn items(dataset: &Dataset) -> Vec<Item<'static>> {
    let item = |clip| Item { clip: dataset.id(clip), path: "x", start: 0.0, guess: Some((CLASSES[1], 0.5)) };
    dataset.clips.iter().map(item).collect()
}

fn import(scene: &Scene, dataset: &Dataset, name: &str, text: &str) -> Result<(Dataset, usize), Error> {
    import_labels(dataset, &scene.write(name, text), &CLASSES.map(String::from), &[])
}

fn annotation(class: &Value, was_cancelled: bool) -> Value {
    let result = json!([{ "from_name": "label", "to_name": "audio", "value": { "choices": [class] } }]);
    json!({ "was_cancelled": was_cancelled, "result": result })
}

#[tokio::test]
async fn of_label_studio_s_export_only_submitted_annotations_are_labels() {
    let (scene, dataset) = scene().await;
    let written = label_studio::tasks(&items(&dataset), &QUEUE, "songs", |index| format!("{index}.wav"));
    assert_eq!(import(&scene, &dataset, "tasks.json", &written).unwrap(), (dataset.clone(), 0));

    let mut tasks: Value = serde_json::from_str(&written).unwrap();
    let guess = tasks[2]["predictions"][0]["result"][0]["value"]["choices"][0].clone();
    assert_says(&label_studio::config(&CLASSES.map(String::from)), "\"a=b &lt;&amp;&quot;&gt; ＄5\"");
    tasks[0]["annotations"] = json!([annotation(&guess, true)]);
    tasks[0]["drafts"] = json!([annotation(&guess, false)]);
    tasks[1]["annotations"] = json!([annotation(&json!("sing"), true), annotation(&json!("nosing"), false)]);
    tasks[2]["annotations"] = json!([annotation(&guess, false), annotation(&guess, false)]);
    let (once, changed) = import(&scene, &dataset, "export.JSON", &format!("\u{FEFF}{tasks}")).unwrap();
    assert_eq!(clips(&once), ["sing/a.wav@0=sing", "z.wav@0=nosing", "z.wav@2=a=b <&\"> $5"]);
    assert_eq!(
        import(&scene, &once, "export.json", &tasks.to_string()).unwrap(),
        (once.clone(), changed - 2)
    );

    for (field, value, expected) in [
        ("/2/data/clip", json!("r1_0"), "task 3: the dataset has no clip r0000000000000001_0"),
        ("/2/data/clip", json!(""), "task 3: the clip is missing"),
        ("/1/annotations/1/result/0/value/choices/0", json!("snig"), "task 2: \"snig\" is not a known class"),
        (
            "/1/annotations/0/was_cancelled",
            json!(false),
            "is \"nosing\" here, but \"sing\" in export.json task 2",
        ),
        ("/1/annotations/1/result/0/from_name", json!("other"), "task 2: its annotation has no choice"),
        ("/0", json!({ "clip": "r1_0", "label": "sing" }), "task 1: it is not Label Studio's export"),
    ] {
        let mut spoilt = tasks.clone();
        *spoilt.pointer_mut(field).unwrap() = value;
        assert_says(&scene.mistake(import(&scene, &dataset, "export.json", &spoilt.to_string())), expected);
    }
}

#[tokio::test]
async fn of_audacity_s_track_only_what_was_typed_is_a_label() {
    let (scene, dataset) = scene().await;
    let track = audacity::track(&items(&dataset), &QUEUE, dataset.rate);
    assert_eq!(import(&scene, &dataset, "track.txt", &track).unwrap(), (dataset.clone(), 0));
    let lines: Vec<_> = track.lines().collect();
    assert!(lines[1].starts_with("3.000000\t5.000000\t"), "{track}");

    let filled =
        format!("{} {}\r\n\\\t100.0\t900.0\r\n{}\r\n{}NoSing \r\n", lines[2], CLASSES[1], lines[0], lines[1]);
    let (once, _) = import(&scene, &dataset, "track.txt", &filled).unwrap();
    assert_eq!(clips(&once), ["sing/a.wav@0=sing", "z.wav@0=nosing", "z.wav@2=a=b <&\"> $5"]);
    assert_eq!(import(&scene, &once, "track.txt", &filled).unwrap(), (once.clone(), 0));
    for (line, expected) in [
        (format!("{} snig", lines[1]), "\"snig\" is not a known class"),
        ("3.0\t5.0\tsing".into(), "\"sing\" is not `CLIP (hint) = class`"),
        ("3.0\t5.0\tr1_0 (sing?) = sing".into(), "the dataset has no clip"),
    ] {
        let message = scene.mistake(import(&scene, &dataset, "track.txt", &format!("{}\n{line}", lines[0])));
        assert_says(&message, &format!("track.txt line 2: {expected}"));
    }
    let spoilt = import(&scene, &dataset, "track.txt", &format!("my answers\n{track}"));
    assert_says(&scene.mistake(spoilt), "track.txt line 1:");
}

#[tokio::test]
async fn no_remark_makes_an_audit_s_label_a_queue_s() {
    let (scene, mut dataset) = scene().await;
    let (clip, classes) = (dataset.id(&dataset.clips[2]), Vec::from(CLASSES.map(String::from)));
    let vote = tutti_methods::Vote { class: 0, votes: 1, probability: 1.0 };
    let (design, _) = tutti_methods::AuditDesign::draw(&[(0, vote)], 1, 1, &tutti_core::Draws::new(0));
    let choices = tutti_dataset::choices(&classes);
    dataset.audits.draws.push(tutti_store::Draw {
        population: 0,
        classes,
        choices,
        design,
        clips: vec![clip],
    });
    let origin = Stated::Asked(Question::Audit(choices));
    for hint in
        [format!("({origin}) faint?"), format!("({origin}) (faint?)"), "(audit 12)".into(), "hm".into()]
    {
        let (answered, _) =
            import(&scene, &dataset, "track.txt", &format!("0\t2\t{clip} {hint} = sing")).unwrap();
        assert_eq!((answered.audits.answers.len(), answered.imported.len()), (1, 0), "{hint}");
    }
}

#[tokio::test]
async fn an_excerpt_is_its_recording_s_samples_across_shards_and_at_both_ends() {
    let (scene, samples) = (Scene::new(), noise(3, 600.0));
    scene.write("long.wav", tutti_audio::wav(&samples));
    let (dataset, excerpts) = (scene.read("long.wav").await, Excerpts::new(scene.store.clone()));
    let recording = dataset.files.at(0).recording;
    assert!(recording.pieces.len() > 1);
    for clip in &dataset.clips {
        let (heard, first) =
            (excerpts.read(recording.pieces, clip.first, 50_000).await.unwrap(), clip.first as usize);
        let start = first.saturating_sub(50_000);
        assert!(heard.samples == samples[start..samples.len().min(first + 82_000)], "at {first}");
        assert_eq!(heard.clip, first - start..first - start + 32_000);
    }
}

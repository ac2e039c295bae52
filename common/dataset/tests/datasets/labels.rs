use tutti_dataset::import_labels;
use tutti_store::Origin;

use crate::*;

/// One clip from the source's class `sing`, and two with no label.
pub async fn scene() -> (Scene, Dataset) {
    let scene = Scene::new();
    scene.audio("songs/sing/a.wav", 1, 2.0);
    scene.audio("songs/z.wav", 2, 4.0);
    let dataset = scene.read("songs").await;
    (scene, dataset)
}

/// `$0`, `$1` and `$2` stand for the clips' ids.
fn import(scene: &Scene, dataset: &Dataset, queue: &str) -> Result<(Dataset, usize), Error> {
    let ids = dataset.clips.iter().map(|clip| dataset.id(clip).to_string()).enumerate();
    let queue = ids.fold(queue.to_owned(), |queue, (index, id)| queue.replace(&format!("${index}"), &id));
    import_labels(
        dataset,
        &scene.write("queue.csv", queue),
        &["nosing".into(), "Sing".into(), "-1".into()],
        &[],
    )
}

#[tokio::test]
async fn queue_labels_are_added_once_and_survive_adding_the_source_again() {
    let (scene, dataset) = scene().await;
    let queue = "\u{FEFF}Clip;path;Label\r\n$0;x;SING\r\n$1;x; NoSing\r\n$2;x;\r\n;;\r\n";
    let (once, changed) = import(&scene, &dataset, queue).unwrap();
    assert_eq!(clips(&once), ["sing/a.wav@0=sing", "z.wav@0=nosing", "z.wav@2="]);
    let origins: Vec<_> = once.clips.iter().map(|clip| clip.label.map(|label| label.origin)).collect();
    assert_eq!((changed, origins), (1, vec![Some(Origin::Source), Some(Origin::Queue), None]));
    assert_eq!(once.parts, dataset.parts);
    assert_eq!(import(&scene, &once, queue).unwrap(), (once.clone(), 0));
    assert_eq!(scene.prepare("songs", false, Some(&once)).await.unwrap().dataset, once);

    std::fs::remove_file(scene.path("songs/z.wav")).unwrap();
    let Prepared { dataset: without, notes } = scene.prepare("songs", false, Some(&once)).await.unwrap();
    assert_says(&notes.concat(), "1 imported label");
    scene.audio("songs/z.wav", 2, 4.0);
    assert_eq!(clips(&scene.prepare("songs", false, Some(&without)).await.unwrap().dataset), clips(&once));
}

#[tokio::test]
async fn correction_keeps_the_earlier_entry_and_can_restore_the_sources_label() {
    let (scene, dataset) = scene().await;
    let (changed, _) = import(&scene, &dataset, "clip,label\n$0,'-1").unwrap();
    assert_eq!((clips(&changed)[0].as_str(), changed.classes.len()), ("sing/a.wav@0=-1", 1));
    assert_eq!(scene.prepare("songs", false, Some(&changed)).await.unwrap().dataset, changed);
    let (restored, count) = import(&scene, &changed, "clip,label\n$0,sing").unwrap();
    assert_eq!((count, restored.imported.len()), (1, 2));
    assert_eq!((restored.clips, restored.classes), (dataset.clips, dataset.classes));
}

#[tokio::test]
async fn bad_answer_is_named() {
    let (scene, dataset) = scene().await;
    for (row, expected) in [
        ("r1_0,sing", "the dataset has no clip r0000000000000001_0"),
        ("1.2E+07,sing", "\"1.2E+07\" is not a clip id"),
        (",sing", "the clip is missing"),
        ("$2,snig", "\"snig\" is not a known class (\"-1\", \"nosing\", \"sing\")"),
        ("$1,nosing", "the audio at 0.000 s is \"nosing\" here, but \"sing\" in queue.csv line 2"),
    ] {
        let message = scene.mistake(import(&scene, &dataset, &format!("clip,label\n$1,sing\n{row}")));
        assert_says(&message, &format!("queue.csv line 3: {expected}"));
    }
}

#[tokio::test]
async fn any_label_will_do_where_no_class_is_known() {
    let (scene, _) = scene().await;
    let dataset = scene.read("songs/z.wav").await;
    let [a, b] = [0, 1].map(|index| dataset.id(&dataset.clips[index]));
    // The column that is not read may be in any encoding.
    let queue = [format!("clip,label,path\n{a},Owl,\n{b},owl,caf").as_bytes(), b"\xE9"].concat();
    let (labelled, _) = import_labels(&dataset, &scene.write("queue.csv", queue), &[], &[]).unwrap();
    assert_eq!(counts(&labelled), [("owl", 2)].into());
}

#[tokio::test]
async fn correction_does_not_move_the_measure_of_accuracy() {
    let (scene, dataset) = scene().await;
    let (changed, _) = import(&scene, &dataset, "clip,label\n$0,'-1").unwrap();
    let classes = ["-1", "nosing", "sing"].map(String::from).into();
    let set =
        tutti_store::TrainingSet { classes, rate: dataset.rate, shards: Vec::new(), examples: Vec::new() };
    let truth = tutti_dataset::truth(&changed, &set).unwrap();
    assert_eq!((truth[0], &truth), (Some(2), &tutti_dataset::truth(&dataset, &set).unwrap()));
}

#[tokio::test]
async fn exported_queue_label_is_still_a_queue_s_when_the_table_is_a_source() {
    let (scene, dataset) = scene().await;
    let [first, second] = [0, 1].map(|index| dataset.id(&dataset.clips[index]));
    let header = "clip,path,start,end,label,origin\n";
    let rows = format!("{first},songs/sing/a.wav,0,2,sing,source\n{second},songs/z.wav,0,2,nosing,queue\n");
    scene.write("labels.csv", format!("{header}{rows}"));
    let read = scene.read("labels.csv").await;
    assert_eq!(clips(&read), ["songs/sing/a.wav@0=sing", "songs/z.wav@0=nosing"]);
    let origins: Vec<_> = read.clips.iter().map(|clip| clip.label.unwrap().origin).collect();
    assert_eq!(origins, [Origin::Source, Origin::Queue]);
    assert_eq!(scene.prepare("labels.csv", false, Some(&read)).await.unwrap().dataset, read);

    scene.write(
        "queue.csv",
        format!("clip,path,start,end,label,predicted\n{second},songs/z.wav,0,2,nosing,sing\n"),
    );
    assert_eq!(scene.read("queue.csv").await.clips[0].label.unwrap().origin, Origin::Queue);

    scene.write("labels.csv", format!("{header},songs/z.wav,0,2,nosing,queue\n"));
    assert_says(&scene.refusal("labels.csv").await, "clip");
}

#[tokio::test]
async fn exported_queue_label_follows_every_edit_of_its_table_and_only_those() {
    let (scene, dataset) = scene().await;
    let (clip, mut last) = (dataset.id(&dataset.clips[1]), None);
    for label in ["nosing", "sing", "nosing", "", "nosing"] {
        scene.write(
            "labels.csv",
            format!("clip,path,start,end,label,origin\n{clip},songs/z.wav,0,2,{label},queue"),
        );
        last = Some(scene.prepare("labels.csv", false, last.as_ref()).await.unwrap().dataset);
        assert_eq!(clips(last.as_ref().unwrap()), [format!("songs/z.wav@0={label}")]);
    }
    let (corrected, _) = import(&scene, &last.unwrap(), "clip,label\n$0,-1").unwrap();
    assert_eq!(scene.prepare("labels.csv", false, Some(&corrected)).await.unwrap().dataset, corrected);
}

#[tokio::test]
async fn unsure_takes_a_queue_s_label_back() {
    let (scene, dataset) = scene().await;
    let (labelled, _) = import(&scene, &dataset, "clip,label\n$0,nosing\n$1,nosing").unwrap();
    let (unsure, changed) = import(&scene, &labelled, "clip,label\n$0,Unsure\n$1,unsure").unwrap();
    assert_eq!((changed, clips(&unsure), unsure.imported.len()), (2, clips(&dataset), 4));
}

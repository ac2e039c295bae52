use crate::*;

#[tokio::test]
async fn unlabelled_audio_is_cut_from_its_start_and_a_short_file_is_one_clip() {
    let scene = Scene::new();
    scene.audio("long.WAV", 1, 5.9);
    scene.audio("短い, 1.mp3", 2, 0.3);
    for junk in [".hidden.wav", "._long.WAV", "__MACOSX/a.wav", ".tutti/objects/a.wav", "cover.jpg"] {
        scene.write(junk, "junk");
    }
    let Prepared { dataset, notes } = scene.prepare("", false, None).await.unwrap();
    assert_eq!(clips(&dataset), ["long.WAV@0=", "long.WAV@2=", "短い, 1.mp3@0="]);
    assert_eq!((dataset.skipped.len(), notes.len()), (0, 0));
    let single = scene.read("long.WAV").await;
    assert_eq!(clips(&single), ["long.WAV@0=", "long.WAV@2="]);
    assert_eq!(tutti_dataset::location(&single, &single.clips[0]), scene.path("long.WAV"));
}

#[tokio::test]
async fn subfolders_are_classes_at_any_depth_and_loose_files_are_unlabelled() {
    let scene = Scene::new();
    for (seed, name) in (0..).zip(["Dog /a.wav", "dog/park/b.wav", "loose.wav", "train/c.wav"]) {
        scene.audio(name, seed, 2.0);
    }
    scene.write("credits.csv", "path,artist\nloose.wav,unknown\n");
    scene.write("queue.csv", "clip,path,start,end,label\nr0_0,loose.wav,0,2,dog\n");
    let Prepared { dataset, notes } = scene.prepare("", false, None).await.unwrap();
    assert_eq!(
        clips(&dataset),
        ["Dog /a.wav@0=dog", "dog/park/b.wav@0=dog", "loose.wav@0=", "train/c.wav@0=train"]
    );
    for told in ["subfolders for classes", "1 file (loose.wav)", "(credits.csv)", "(queue.csv)"] {
        assert_says(&notes.concat(), told);
    }
    let ignored = scene.prepare("", true, None).await.unwrap().dataset;
    assert_eq!((ignored.clips.len(), ignored.classes.len()), (4, 0));
}

#[tokio::test]
async fn splits_are_not_taken_for_classes() {
    for names in [&["train", "test"][..], &["Training set", "val", "extra"], &["fold1", "fold2"], &["train"]]
    {
        let scene = Scene::new();
        (0..).zip(names).for_each(|(seed, name)| scene.audio(&format!("{name}/sing/a.wav"), seed, 1.0));
        assert_says(&scene.refusal("").await, "look like splits");
        assert_eq!(scene.prepare("", true, None).await.unwrap().dataset.clips.len(), names.len());
        let insisted = options(|o| o.labels = Some(tutti_store::LabelsFrom::Folders));
        assert_eq!(scene.with("", &insisted, None).await.unwrap().dataset.classes.len(), names.len());
    }
}

#[tokio::test]
async fn labelled_stretches_are_cut_into_whole_clips_from_their_start() {
    let scene = Scene::new();
    scene.audio("a.wav", 1, 12.0);
    scene.audio("b.wav", 2, 2.5);
    scene.write("gone.lab", "0 2 sing");
    for lab in [
        "0.5 4.9 sing\n4.9 6.8 nosing\n7 12.01 nosing\n",
        "\u{FEFF}start\tend\tlabel\r\n# a comment\r\n7\t12,01\tnosing \r\n\r\n0,5\t4,902\tsing\r\n4,9\t6,8\tNoSing",
    ] {
        scene.write("A.LAB", lab);
        let Prepared { dataset, notes } = scene.prepare("", false, None).await.unwrap();
        let expected = ["a.wav@0.5=sing", "a.wav@2.5=sing", "a.wav@7=nosing", "a.wav@9=nosing", "b.wav@0="];
        assert_eq!(clips(&dataset), expected);
        assert_eq!(clips(&scene.read("a.wav").await), expected[..4]);
        for told in [
            "Too short for a clip of 2 s, unless --events is given: 1 stretch",
            "1 file (b.wav)",
            "(gone.lab)",
        ] {
            assert_says(&notes.concat(), told);
        }
    }
}

#[tokio::test]
async fn bad_lab_line_is_named() {
    let scene = Scene::new();
    scene.audio("a.wav", 1, 9.0);
    for (line, expected) in [
        ("8 5 sing", "it ends (5) before it starts (8)"),
        ("3 8 nosing", "the audio at 3.000 s is \"nosing\" here, but \"sing\" in a.lab line 1"),
        ("5 8", "\"5 8\" is not `start end class`"),
        ("0:05 0:08 sing", "\"0:05\" is not a time"),
        ("#REF! 8 sing", "\"#REF!\" is not a time"),
        ("-1 8 sing", "\"-1\" is not a time"),
        ("5,000 8,000 sing", "the comma in \"5,000\" may mark decimals or thousands"),
        ("5000 8000 sing", "it ends at 8000.000 s, but \"a.wav\" lasts 9.000 s"),
        ("5 8 sing?", "is \"sing?\" meant to be the class \"sing\"?"),
    ] {
        scene.write("a.lab", format!("0 4 sing\n\n{line}\n"));
        assert_says(&scene.refusal("").await, &format!("a.lab line 3: {expected}"));
    }
}

#[tokio::test]
async fn source_that_gives_nothing_says_why() {
    let scene = Scene::new();
    assert_eq!(scene.refusal("nowhere").await, "nowhere: no such file or folder");
    scene.write("empty/notes.txt", "");
    assert_says(&scene.refusal("empty").await, "empty: holds no audio files");
    scene.write("bad.wav", "text");
    assert_says(&scene.refusal("bad.wav").await, "bad.wav: gives no audio: it is not WAV");
    scene.audio("apart/audio/a.wav", 1, 4.0);
    scene.write("apart/labels/b.lab", "0 4 sing");
    assert_says(&scene.refusal("apart").await, "apart/labels/b.lab: no audio file has its name");
    scene.write("apart/audio/a.lab", "0 1 sing");
    assert_says(&scene.refusal("apart").await, "apart: gives no clips");
    scene.write("apart/table.csv", "path,label\naudio/a.wav,sing");
    assert_says(&scene.refusal("apart").await, "labels in more than one place");
}

#[tokio::test]
async fn undecodable_files_are_skipped_until_they_pass_a_tenth() {
    let scene = Scene::new();
    scene.audio("0.wav", 0, 0.1);
    scene.write("bad1.mp3", "text");
    assert_says(&scene.refusal("").await, "1 of 2 files gave no audio");
    (1..18).for_each(|seed| scene.audio(&format!("{seed}.wav"), seed, 0.1));
    scene.write("bad2.mp3", "more text");
    let dataset = scene.read("").await;
    assert_eq!((dataset.clips.len(), dataset.skipped.len()), (18, 2));
    scene.write("bad0.wav", "");
    let message = scene.refusal("").await;
    assert_says(&message, "3 of 21 files gave no audio");
    assert_says(&message, "(2 files, such as \"bad1.mp3\"): it is not WAV");
}

#[tokio::test]
async fn same_audio_counts_once_and_cannot_have_two_classes() {
    let scene = Scene::new();
    for name in ["a.wav", "dog/b.wav", "dog/c.wav"] {
        scene.audio(name, 1, 2.0);
    }
    let dataset = scene.read("").await;
    assert_eq!(clips(&dataset), ["dog/b.wav@0=dog"]);
    let copies = tutti_dataset::copies(&dataset.files).into_iter().map(|pair| pair.map(|file| file.path));
    assert_eq!(Vec::from_iter(copies), [["dog/b.wav", "a.wav"], ["dog/c.wav", "a.wav"]]);
    scene.audio("cat/d.wav", 1, 2.0);
    assert_eq!(
        scene.refusal("").await,
        "dog/b.wav: the audio at 0.000 s is \"dog\" here, but \"cat\" in cat/d.wav"
    );
}

#[cfg(unix)]
#[tokio::test]
async fn links_are_followed_but_never_back_up() {
    let scene = Scene::new();
    scene.audio("source/dog/a.wav", 1, 1.0);
    scene.audio("elsewhere/b.wav", 2, 1.0);
    for (link, target) in
        [("cat", "../elsewhere"), ("dog/loop", "."), ("up", ".."), ("dog/gone.wav", "x"), (".#a.wav", "x")]
    {
        std::os::unix::fs::symlink(target, scene.path("source").join(link)).unwrap();
    }
    (0..7).for_each(|copy| scene.audio(&format!("source/dog/copy{copy}.wav"), 1, 1.0));
    let dataset = scene.read("source").await;
    assert_eq!(clips(&dataset), ["cat/b.wav@0=cat", "dog/a.wav@0=dog"]);
    assert_eq!(dataset.skipped.iter().map(|file| &file.path).collect::<Vec<_>>(), ["dog/gone.wav"]);
}

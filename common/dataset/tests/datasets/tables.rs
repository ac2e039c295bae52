use crate::*;

fn scene() -> Scene {
    let scene = Scene::new();
    scene.audio("drums/07.wav", 1, 8.0);
    scene.audio("é, b.wav", 2, 0.5);
    scene
}

#[tokio::test]
async fn table_reads_the_same_however_it_was_saved() {
    let scene = scene();
    let clean = "path,label,start,end,group\ndrums/07.wav,sing,0.5,3,x\ndrums/07.wav,rest,3.25,7.25,x\n\"é, b.wav\",sing,,,\n";
    scene.write("t.csv", clean);
    let expected = scene.read("t.csv").await;
    assert_eq!(
        clips(&expected),
        ["drums/07.wav@0.5=sing", "drums/07.wav@3.25=rest", "drums/07.wav@5.25=rest", "é, b.wav@0=sing"]
    );
    assert_eq!(clips(&scene.read("").await), clips(&expected));

    let semicolons = "sep=;\r\nMy labels;;\r\n;;\r\n Label ;PATH;Start (s);End (s);Group;notes\r\n\
        Sing;drums\\07.wav;0,5;3;X;\"two\r\nlines\"\r\n;;;;\r\nrest;./drums/07.wav;3,250;7,250\r\nsing ;e\u{301}, b.wav;0;0,5;;";
    let tabs = clean.replace(',', "\t").replace("\t b", ", b");
    for bytes in [
        format!("\u{FEFF}{}", clean.replace('\n', "\r\n")).into_bytes(),
        clean.replace('\n', "\r").into_bytes(),
        clean.replace("drums/", scene.path("drums/").to_str().unwrap()).into_bytes(),
        clean.repeat(2).into_bytes(),
        semicolons.into(),
        format!("\u{FEFF}{tabs}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        scene.write("t.csv", &bytes);
        // The survey is of the table's text, and all else of its meaning.
        let found = Dataset {
            survey: expected.survey,
            landmarks: expected.landmarks.clone(),
            ..scene.read("t.csv").await
        };
        assert_eq!(found, expected, "{}", String::from_utf8_lossy(&bytes));
    }
}

#[tokio::test]
async fn bad_row_is_named() {
    let scene = scene();
    for (row, expected) in [
        (&b"Drums/07.wav,sing"[..], "did you mean \"drums/07.wav\"?"),
        (b"07,sing", "did you mean \"drums/07.wav\"?"),
        (b",sing", "the path is missing"),
        (b"drums/07.wav,sing,4", "the end is missing"),
        (b"drums/07.wav,sing,6,4", "it ends (4) before it starts (6)"),
        (b"drums/07.wav,rest", "\"rest\""),
        (b"drums/07.wav,sing,4,6,y", "a file has one group"),
        (b"drums/07.wav,sing,4,5,6,5", "6 cells under a header of 5"),
        (b"drums/07.wav,sing,\"4,5\",7", "the comma in \"4,5\""),
        (b"drums/07.wav,NA,4,6", "looks like a missing value"),
        (b"drums/07.wav,caf\xE9,4,6", "is not UTF-8"),
        (b"drums/07.wav,sing,4,6,,\"note\ndrums/07.wav,sing,6,8", "a quote opens here"),
    ] {
        scene.write(
            "t.csv",
            [b"title\r\npath,label,start,end,group\r\ndrums/07.wav,sing,0,2.0,x\r\n\r\n", row].concat(),
        );
        let message = scene.refusal("t.csv").await;
        assert!(message.starts_with("t.csv line 5: "), "{message}");
        assert_says(&message, expected);
    }
}

#[tokio::test]
async fn header_that_could_be_misread_is_refused() {
    let scene = scene();
    for (header, expected) in [
        ("sound,label", "no header has a column of paths; its first line is \"sound,label\""),
        ("path,class,species", "could each hold the labels; choose with --label-column"),
        ("path,kind", "no column of labels; its columns are \"path\", \"kind\""),
        ("path,label,onset,length", "the column \"onset\" looks like a time"),
        ("path,label,start (ms),end (ms)", "the column \"start (ms)\" looks like a time"),
        ("path,label,start,duration", "the column \"start\" looks like a time"),
        ("path,label,Label", "two columns are called \"label\""),
    ] {
        scene.write("t.csv", format!("{header}\ndrums/07.wav,sing\n"));
        assert_says(&scene.refusal("t.csv").await, expected);
    }
}

#[tokio::test]
async fn exported_table_gives_the_same_clips_again() {
    let scene = Scene::new();
    scene.audio("songs/a.wav", 1, 7.0);
    scene.audio("songs/b.wav", 2, 0.7);
    scene.write("songs/a.lab", "0.12345 7 -1");
    let first = scene.read("songs").await;
    let mut export = "clip,path,start,end,label\n".to_owned();
    for clip in &first.clips {
        let (path, start) = (tutti_dataset::location(&first, clip), first.rate.seconds(clip.first));
        let label = clip.label.map_or("", |_| "'-1");
        export += &format!("{},{},{start:.3},{:.3},{label}\n", first.id(clip), path.display(), start + 2.0);
    }
    scene.write("out/export.csv", export);
    let second = scene.read("out/export.csv").await;
    assert_eq!((&second.clips, &second.classes, &second.parts), (&first.clips, &first.classes, &first.parts));
    assert_eq!(tutti_dataset::location(&second, &second.clips[0]), scene.path("songs/a.wav"));
}

//! Label files as their programs and publishers write them, and the flags that read them.

use tutti_store::{Filter, LabelsFrom};

use crate::*;

const RAVEN: &str = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)";

fn filter(column: &str, among: bool, values: &[&str]) -> Filter {
    Filter { column: column.into(), values: values.iter().map(|&value| value.into()).collect(), among }
}

#[tokio::test]
async fn a_recording_has_the_same_clips_whichever_program_labelled_it() {
    let raven = format!(
        "{RAVEN}\tSpecies\r\n1\tWaveform 1\t1\t0.5\t3\t100\t900\twren\r\n\
         1\tSpectrogram 1\t1\t0.5\t3\t100\t900\twren\r\n2\tSpectrogram 1\t1\t4\t6\t0\t22050\towl\r\n"
    );
    for (name, text) in [
        ("take.1.lab", "0.5 3 wren\n4 6 owl"),
        ("take.1.txt", "0.500000\t3.000000\twren\n\\\t100.0\t900.0\n4.000000\t6.000000\towl\n"),
        ("take.1.wav.audacity.txt", "0,5\t3\twren\r\n4\t6\towl"),
        ("take.1_labels.txt", "0.5\t3\twren\n4\t6\towl"),
        ("take.1.Table.1.selections.txt", &raven),
        ("take.1.csv", "Onset;Offset;Class\n0,5;3;wren\n4;6;owl"),
    ] {
        let scene = Scene::new();
        scene.audio("take.1.wav", 1, 7.0);
        scene.audio("take.wav", 2, 2.0);
        scene.write("take.txt", "These are its lyrics\n1 2 3 four");
        scene.write(name, text);
        let expected = ["take.1.wav@0.5=wren", "take.1.wav@4=owl", "take.wav@0="];
        assert_eq!(scene.clips("", &Options::default()).await, expected, "{name}");
        for source in [name, "take.1.wav"] {
            assert_eq!(scene.clips(source, &Options::default()).await, expected[..2], "{source}");
        }
    }
}

#[tokio::test]
async fn label_files_that_lie_apart_are_matched_by_name_unless_that_is_ambiguous() {
    let scene = Scene::new();
    scene.audio("audio/train/a.wav", 1, 2.0);
    scene.write("labs/a.lab", "0 2 sing");
    scene.write("labs/b.lab", "0 2 rest");
    assert_eq!(scene.clips("", &Options::default()).await, ["audio/train/a.wav@0=sing"]);
    scene.audio("audio/test/a.wav", 2, 2.0);
    assert_says(&scene.refusal("").await, "labs/a.lab: it could describe \"audio/test/a.wav\" or");
    let train = options(|o| o.audio = Some(scene.path("audio/train").to_str().unwrap().into()));
    for source in ["labs", "labs/a.lab"] {
        assert_eq!(scene.clips(source, &train).await, ["a.wav@0=sing"]);
    }
    scene.write("labs/train/a.lab", "0 2 one");
    scene.write("labs/test/a.lab", "0 2 two");
    assert_eq!(
        scene.clips("", &Options::default()).await,
        ["audio/test/a.wav@0=two", "audio/train/a.wav@0=one"]
    );
    assert_says(&scene.notes("", &Options::default()).await, "look like its splits: \"test\", \"train\".");
}

#[tokio::test]
async fn a_spoilt_label_file_is_refused_and_not_passed_over() {
    for (name, text, expected) in [
        ("a.txt", "My labels\n0.5\t3\twren", "a.txt line 1: "),
        ("a.txt", "0:00\t0:04\twren", "a.txt line 1: \"0:00\" is not a time"),
        ("a.txt", "onset offset label\n0 4 wren", "a.txt line 1: "),
        ("a.lab", "0 4 wren 0.9", "is not `start end class`"),
        ("a.lab", "0 2 1\n2 4 1.0", "is \"1.0\" meant to be the class \"1\"?"),
        ("a.lab", "0 2 dog\n2 4 cat\n4 6 dog,cat", "line 3: \"dog,cat\" looks like several classes"),
        ("t.csv", "path,label,startSec,endSec\na.wav,dog,0,3", "\"startsec\" looks like a time"),
        ("t.csv", "path,label,time,duration\na.wav,dog,0,3", "\"time\" looks like a time"),
        (
            "t.tsv",
            "path\ttitle\tlabel\na.wav\t\"Heroes\tdog\na.wav\t12\" mix\tcat",
            "line 2: a quote opens here",
        ),
        ("a.txt", "0.5;3;wren", "a.txt line 1: \"0.5;3;wren\" is not `start end class`"),
        ("a.txt", "0.5\tn/a\twren\n3\t5.5\towl", "a.txt line 1: \"n/a\" is not a time"),
        (
            "a.Table.1.selections.txt",
            "Selection\tAnfang\tEnde",
            "no header with the columns \"Begin Time (s)\"",
        ),
        ("metadata.jsonl", "[\n{\"file_name\": \"a.wav\", \"label\": 1}]", "its first line is \"[\""),
    ] {
        let scene = Scene::new();
        scene.audio("a.wav", 1, 6.0);
        scene.write(name, text);
        assert_says(&scene.refusal("").await, expected);
    }
}

#[tokio::test]
async fn labels_in_several_places_are_refused_until_one_is_chosen() {
    let scene = Scene::new();
    scene.audio("folder/a.wav", 1, 2.0);
    scene.write("folder/a.lab", "0 2 track");
    scene.write("t.csv", "path,label\nfolder/a.wav,table");
    assert_says(&scene.refusal("").await, "with --labels choose");
    for (from, class) in
        [(LabelsFrom::Folders, "folder"), (LabelsFrom::Tracks, "track"), (LabelsFrom::Table, "table")]
    {
        assert_eq!(
            scene.clips("", &options(|o| o.labels = Some(from))).await,
            [format!("folder/a.wav@0={class}")]
        );
    }
    scene.write("folder/a.txt", "0\t2\tother");
    assert_says(
        &scene.refusal("folder").await,
        "a.wav: it has more than one label file (\"a.lab\", \"a.txt\")",
    );
}

#[tokio::test]
async fn raven_times_in_a_sequence_of_files_are_each_files_own() {
    let scene = Scene::new();
    scene.audio("a.wav", 1, 4.0);
    scene.audio("b.wav", 2, 4.0);
    let rows = "1\tS\t1\t1\t3\t0\t0\towl\ta.wav\t1\n2\tS\t1\t4.5\t6.5\t0\t0\twren\tb.wav\t0.5";
    let name = "a.Table.1.selections.txt";
    scene.write(name, format!("{RAVEN}\tAnnotation\tBegin File\tFile Offset (s)\n{rows}"));
    assert_eq!(scene.clips(name, &Options::default()).await, ["a.wav@1=owl", "b.wav@0.5=wren"]);
    assert_says(&scene.refusal("").await, "line 3: its selections lie in several files, such as");
    scene.write(name, format!("{RAVEN}\tAnnotation\tBegin File\tScore\n{rows}"));
    assert_says(&scene.refusal(name).await, "add the measurement \"File Offset (s)\"");
}

#[tokio::test]
async fn selections_with_no_annotation_need_a_class() {
    let scene = Scene::new();
    scene.audio("a.wav", 1, 4.0);
    scene.write("a.Table.1.selections.txt", format!("{RAVEN}\n1\tS\t1\t1\t3\t100\t900"));
    assert_says(&scene.refusal("").await, "line 1: it has no column of labels");
    assert_eq!(scene.clips("", &options(|o| o.renames = renames(&[("", "call")]))).await, ["a.wav@1=call"]);
}

#[tokio::test]
async fn hugging_face_metadata_is_read_as_csv_or_json_lines() {
    let lines = "{\"file_name\": \"clips/a.wav\", \"label\": 0, \"tags\": [1, 2]}\r\n\r\n\
                 {\"label\": [\"owl\"], \"file_name\": \"b.wav\"}\n{\"file_name\": \"c.wav\", \"label\": null}\n";
    for (name, text) in
        [("metadata.jsonl", lines), ("metadata.csv", "file_name,label\nclips/a.wav,0\nb.wav,owl\nc.wav,")]
    {
        let scene = Scene::new();
        (0..)
            .zip(["clips/a", "b", "c"])
            .for_each(|(seed, name)| scene.audio(&format!("train/{name}.wav"), seed, 1.0));
        scene.write(&format!("train/{name}"), text);
        assert_eq!(
            scene.clips("train", &Options::default()).await,
            ["b.wav@0=owl", "c.wav@0=", "clips/a.wav@0=0"]
        );
        assert_eq!(scene.clips("", &Options::default()).await[0], "train/b.wav@0=owl");
        scene.write(&format!("test/{name}"), text);
        assert_says(&scene.refusal("").await, "labels in more than one place");
    }
    let scene = Scene::new();
    scene.audio("a.wav", 1, 1.0);
    for (line, expected) in [
        ("{\"file_name\": \"a.wav\", \"label\": [1, 2]}", "\"label\" holds several values"),
        ("{\"file_name\": \"a.wav\",", "it is not one JSON object"),
        ("{\"file_name\": \"z.wav\"}", "no file \"z.wav\""),
    ] {
        scene.write("metadata.jsonl", format!("{{\"file_name\": \"a.wav\", \"label\": 1}}\n\n{line}"));
        assert_says(&scene.refusal("").await, &format!("metadata.jsonl line 3: {expected}"));
    }
}

#[tokio::test]
async fn urban_sound_times_are_not_of_its_files_and_slices_of_one_upload_are_a_group() {
    let scene = Scene::new();
    scene.audio("audio/fold1/7-0.wav", 1, 4.0);
    scene.audio("audio/fold2/8-0.wav", 2, 1.0);
    let table = "metadata/sounds.csv";
    scene.write(
        table,
        "slice_file_name,fsID,start,end,salience,fold,classID,class\n\
         7-0.wav,7,50,54,1,1,0,horn\n8-0.wav,8,3,4,1,2.0,1,bark\ngone.wav,9,0,4,1,3,1,bark\n",
    );
    assert_says(&scene.refusal(table).await, "line 4: no file \"gone.wav\"\n  looked in audio");
    let both = options(|o| o.filters = vec![filter("Fold", false, &["3"])]);
    let dataset = scene.with(table, &both, None).await.unwrap().dataset;
    assert_eq!(clips(&dataset), ["fold1/7-0.wav@0=horn", "fold1/7-0.wav@2=horn", "fold2/8-0.wav@0=bark"]);
    assert_eq!(dataset.files.at(1).group, Some("8"));

    let one =
        options(|o| o.filters = vec![filter("fold", true, &["2", "3", "30"]), filter("fsid", false, &["9"])]);
    assert_eq!(scene.clips("", &one).await, ["audio/fold2/8-0.wav@0=bark"]);
    assert_says(&scene.notes("", &one).await, "--where kept 1 of 3 rows.\nNo row has \"fold=30\".");
    for (column, expected) in
        [("fold", "--where leaves none of its 3 rows"), ("split", "no column \"split\" for --where")]
    {
        let none = options(|o| o.filters = vec![filter(column, true, &["x"])]);
        assert_says(&scene.refusal_with(table, &none).await, expected);
    }
    scene.audio("audio/fold9/7-0.wav", 3, 4.0);
    assert_says(&scene.refusal_with(table, &both).await, "line 2: it could describe \"fold1/7-0.wav\" or");
}

#[tokio::test]
async fn paths_from_another_machine_are_found_but_a_missing_file_is_never_taken_for_its_namesake() {
    let scene = Scene::new();
    scene.audio("dog/1.wav", 1, 1.0);
    scene.audio("cat/2.wav", 2, 1.0);
    scene.write("t.csv", "path,label\nC:\\data\\dog\\1.wav,a\n/home/data/cat/2.wav,b");
    assert_eq!(scene.clips("", &Options::default()).await, ["cat/2.wav@0=b", "dog/1.wav@0=a"]);
    for table in ["path,label\ndog/1.wav,a\n2.wav,b", "path,label\n/data/dog/1.wav,a\n/data/dog/2.wav,b"] {
        scene.write("t.csv", table);
        assert_says(&scene.refusal("").await, "t.csv line 3: no file");
    }
    std::fs::remove_file(scene.path("t.csv")).unwrap();
    scene.write("meta/t.csv", "path,label\n../dog/1.wav,a");
    assert_eq!(scene.clips("", &Options::default()).await, ["dog/1.wav@0=a"]);
}

#[tokio::test]
async fn columns_can_be_named_and_a_flag_that_would_do_nothing_is_refused() {
    let scene = Scene::new();
    scene.audio("a.wav", 1, 4.0);
    scene.write("t.csv", "Take,label,Genre,From,To,Artist\na.wav,x,folk,1,3,Ana");
    let mut named =
        options(|o| (o.columns.path, o.columns.label) = (Some("take".into()), Some("Genre".into())));
    assert_says(&scene.refusal_with("", &named).await, "\"from\" looks like a time");
    let whole = Options { whole_files: true, ..named.clone() };
    assert_eq!(scene.clips("", &whole).await, ["a.wav@0=folk", "a.wav@2=folk"]);
    (named.columns.times, named.columns.group) = (Some(["from".into(), "to".into()]), Some("artist".into()));
    let dataset = scene.with("", &named, None).await.unwrap().dataset;
    assert_eq!((clips(&dataset), dataset.files.at(0).group), (vec!["a.wav@1=folk".into()], Some("ana")));

    for (options, flag) in [
        (options(|o| o.columns.label = Some("style".into())), "--label-column"),
        (options(|o| o.filters = vec![filter("a", true, &["b"])]), "--where"),
        (options(|o| o.background = Some("rest".into())), "--background"),
        (options(|o| o.events = true), "--events"),
    ] {
        assert_says(&scene.refusal_with("", &options).await, &format!("{flag} does not apply"));
    }
}

#[tokio::test]
async fn classes_are_renamed_merged_and_left_out() {
    let scene = Scene::new();
    scene.audio("a.wav", 1, 10.0);
    scene.write("a.lab", "0 2 Sing\n2 4 rap\n4 6 NA\n6 8 drums\n8 10 voice");
    let all = [
        ("sing ", "voice"),
        ("RAP", "voice"),
        ("na", ""),
        ("voice", "speech"),
        ("sign", "x"),
        ("*", "other"),
    ];
    let renamed = options(|o| o.renames = renames(&all));
    assert_eq!(
        scene.clips("", &renamed).await,
        ["a.wav@0=voice", "a.wav@2=voice", "a.wav@6=other", "a.wav@8=speech"]
    );
    assert_says(&scene.notes("", &renamed).await, "the source has no such class: \"sign\"");
    let twice = options(|o| o.renames = renames(&[("rap", "a"), ("Rap", "b")]));
    assert_says(&scene.refusal_with("", &twice).await, "renamed twice");

    ["vocal/1.wav", "non_vocal/2.wav", "junk/3.wav"]
        .iter()
        .zip(2..)
        .for_each(|(path, seed)| scene.audio(&format!("in/{path}"), seed, 2.0));
    let folders = options(|o| o.renames = renames(&[("junk", ""), ("vocal", "sing")]));
    assert_eq!(scene.clips("in", &folders).await, ["non_vocal/2.wav@0=non_vocal", "vocal/1.wav@0=sing"]);
}

#[tokio::test]
async fn each_row_of_an_hdf5_file_is_a_clip_of_its_class() {
    let scene = Scene::new();
    let copy = |fixture: &str, to: &str| {
        let fixtures = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../audio/tests/fixtures/hdf5");
        scene.write(to, std::fs::read(fixtures.join(fixture)).unwrap());
    };
    copy("chunked.h5", "set/train.h5");
    let expected = ["train.h5@0=non_vocal", "train.h5@2=vocal", "train.h5@4=non_vocal"];
    for source in ["set", "set/train.h5"] {
        assert_eq!(scene.clips(source, &Options::default()).await, expected);
    }
    let sample = Some(tutti_store::Sample { clips: 1.try_into().unwrap(), seed: 0 });
    let one = options(|o| (o.renames, o.sample) = (renames(&[("non_vocal", ""), ("vocal", "sing")]), sample));
    assert_eq!(scene.clips("set", &one).await, ["train.h5@2=sing"]);
    assert_says(&scene.refusal_with("set", &options(|o| o.hop = Some(0.5))).await, "--hop does not apply");

    copy("unlabelled.h5", "set/test.h5");
    assert_eq!(
        scene.clips("set/test.h5", &Options::default()).await,
        ["test.h5@0=", "test.h5@2=", "test.h5@4="]
    );
    assert_says(&scene.refusal("set").await, "look like splits");
    copy("short-y.h5", "bad.h5");
    assert_says(&scene.refusal("bad.h5").await, "its Y is not of shape (n, 2)");
}

#[tokio::test]
async fn label_files_past_the_limits_are_refused() {
    let scene = Scene::new();
    scene.audio("a.wav", 1, 1.0);
    scene.write("t.csv", format!("path,label\na.wav,x{}", ",".repeat(1 << 20)));
    assert_eq!(scene.refusal("t.csv").await, "t.csv line 2: a line of a table may have at most 1 MiB");
    scene.write("t.csv", format!("path,label{}x", "\n".repeat(10_000_000)));
    assert_eq!(scene.refusal("t.csv").await, "t.csv: a label file may have at most 10 million lines");
    std::fs::File::create(scene.path("t.csv")).unwrap().set_len(1 << 36).unwrap();
    assert_says(&scene.refusal("t.csv").await, "at most 512 MiB");

    scene.audio("long/a.wav", 1, 100.0);
    scene.write("long/a.lab", "0 100 x\n".repeat(6000));
    assert_says(
        &scene.refusal_with("long", &options(|o| o.hop = Some(0.01))).await,
        "more than 50 million clips",
    );
}

#[tokio::test]
async fn encodings_of_one_recording_are_a_group_and_filters_of_its_table_are_reported() {
    let scene = Scene::new();
    (1..).zip(["a.wav", "a.mp3"]).for_each(|(seed, name)| scene.audio(name, seed, 6.0));
    scene.write(
        "a.selections.txt",
        format!("{RAVEN}\tSpecies\n1\tS\t1\t0\t2\t0\t0\towl\n2\tS\t1\t2\t4\t0\t0\twren"),
    );
    let owls = options(|o| {
        (o.filters, o.background) = (vec![filter("species", true, &["owl", "emu"])], Some("no".into()))
    });
    let Prepared { dataset, notes } = scene.with("", &owls, None).await.unwrap();
    assert!(dataset.files.at(0).group.is_some() && dataset.files.at(0).group == dataset.files.at(1).group);
    for told in ["--where kept 1 of 2 rows", "No row has \"species=emu\".", "leaves out counts as \"no\""] {
        assert_says(&notes.concat(), told);
    }
}

#[tokio::test]
async fn rows_mean_the_same_in_a_recordings_own_table_as_in_one_of_many_files() {
    let quiet = options(|o| o.background = Some("quiet".into()));
    for (rows, expected) in [
        (&[",,,"][..], ["a.wav@0=quiet", "a.wav@2=quiet"]),
        (&["0,2,owl,source", "2,4,owl,audit"], ["a.wav@0=owl", "a.wav@2="]),
    ] {
        for (name, title, cell) in [("a.csv", "id", "1"), ("all.csv", "path", "a.wav")] {
            let scene = Scene::new();
            scene.audio("a.wav", 1, 4.0);
            let rows = String::from_iter(rows.iter().map(|row| format!("\n{cell},{row}")));
            scene.write(name, format!("{title},start,end,label,origin{rows}"));
            assert_eq!(scene.clips("", &quiet).await, expected, "{name}: {rows}");
        }
    }
}

#[tokio::test]
async fn track_that_a_spreadsheet_saved_may_have_quotes_but_not_a_failed_formula() {
    let scene = Scene::new();
    scene.audio("a.wav", 1, 4.0);
    scene.write(
        "a.txt",
        "\"0.0\"\t\"2.0\"\t\"owl\"\n\"\\\"\t\"100\"\t\"900\"\n\"2.0\"\t\"4.0\"\t\"no owl\"\n",
    );
    assert_eq!(scene.clips("", &Options::default()).await, ["a.wav@0=owl", "a.wav@2=no owl"]);
    scene.write("a.txt", "0\t2\t#DIV/0!\n");
    assert_says(&scene.refusal("").await, "a.txt line 1: \"#DIV/0!\" looks like a missing value");
}

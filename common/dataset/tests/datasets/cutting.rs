//! Events, background, hops and rates.

use proptest::prelude::*;
use tutti_store::{Part, Shard};

use crate::parsers::check;
use crate::*;

fn events(background: Option<&str>) -> Options {
    options(|o| (o.events, o.background) = (true, background.map(String::from)))
}

#[tokio::test]
async fn unlabelled_time_gets_the_background_only_where_a_label_file_is_silent() {
    let scene = Scene::new();
    (0..)
        .zip([("a", 9.0), ("empty", 2.0), ("unheard", 2.0)])
        .for_each(|(seed, (name, seconds))| scene.audio(&format!("{name}.wav"), seed, seconds));
    scene.write("a.txt", "2.5\t4.5\tsing\n6.5\t7\tRest");
    scene.write("empty.txt", "");
    assert_eq!(
        scene.clips("", &options(|o| o.background = Some("rest".into()))).await,
        [
            "a.wav@0=rest",
            "a.wav@2.5=sing",
            "a.wav@4.5=rest",
            "a.wav@7=rest",
            "empty.wav@0=rest",
            "unheard.wav@0="
        ]
    );
    assert_says(&scene.notes("", &Options::default()).await, "such time a class: 1 file (empty.wav)");
    scene.audio("empty.wav", 0, 9.0);
    assert_says(&scene.refusal_with("", &events(Some("rest"))).await, "\"an event\"");
}

#[tokio::test]
async fn events_get_centred_clips_that_may_overlap_and_background_keeps_away() {
    let scene = Scene::new();
    scene.audio("a.wav", 1, 20.0);
    scene.audio("b.wav", 2, 2.0);
    let rows = "a.wav\t0.1\t0.3\tcat\na.wav\t6\t6.5\tcat\na.wav\t6.25\t6.75\tdog\na.wav\t19.75\t19.75\tdog\nb.wav\t\t\t";
    scene.write("t.tsv", format!("filename\tonset\toffset\tevent_label\n{rows}\n"));
    assert_says(
        &scene.refusal("").await,
        "t.tsv line 3\n  if these are events that may overlap, add --events",
    );
    let apart = options(|o| (o.renames, o.background) = (renames(&[("dog", "")]), Some("none".into())));
    assert_says(&scene.refusal_with("", &apart).await, "--events centres a clip on each");

    scene.write("t.tsv", format!("filename\tonset\toffset\tevent_label\n{rows}\na.wav\t11\t16\tfan"));
    let expected = [
        "a.wav@0=cat",
        "a.wav@1.3=none",
        "a.wav@5.25=cat",
        "a.wav@5.5=dog",
        "a.wav@7.75=none",
        "a.wav@11.5=fan",
        "a.wav@13.5=fan",
        "a.wav@18=dog",
        "b.wav@0=none",
    ];
    assert_eq!(scene.clips("", &events(Some("none"))).await, expected);
    assert_says(&scene.notes("", &events(None)).await, "--background CLASS cuts it too");
}

#[tokio::test]
async fn a_hop_overlaps_clips_inside_their_stretch_and_stores_no_more() {
    let scene = Scene::new();
    scene.audio("a.wav", 1, 7.0);
    scene.write("a.lab", "0.5 3.6 sing\n3.6 5.7 rest");
    let plain = scene.read("").await;
    let hopped = scene.with("", &options(|o| o.hop = Some(0.5)), Some(&plain)).await.unwrap().dataset;
    assert_eq!(clips(&hopped), ["a.wav@0.5=sing", "a.wav@1=sing", "a.wav@1.5=sing", "a.wav@3.6=rest"]);
    assert_eq!(hopped.files, plain.files);
}

#[tokio::test]
async fn a_higher_rate_keeps_a_sound_above_8_khz_where_its_label_says() {
    let scene = Scene::new();
    let call = |n: usize| if (72_000..96_000).contains(&n) { [0, 8000, 0, -8000][n % 4] } else { 0 };
    scene.write(
        "a.wav",
        tutti_audio::wav_at("48000".parse().unwrap(), &Vec::from_iter((0..192_000).map(call))),
    );
    scene.write("a.txt", "1.5\t2\tbat\n\\\t11000\t13000\n");
    assert_eq!(
        scene.refusal_with("", &events(None)).await,
        "a.txt line 1: the sound lies at 11000 to 13000 Hz, but audio at 16000 Hz keeps nothing above 8000 Hz\n  \
         add --rate 32000"
    );
    scene.write("a.txt", "1.5\t2\tbat\n\\\t2000\t13000\n");
    let Prepared { dataset: low, notes } = scene.with("", &events(None), None).await.unwrap();
    assert_says(&notes.concat(), "Partly above 8000 Hz, which --rate 32000 would keep");

    let high = Options { rate: "32000".parse().unwrap(), ..events(None) };
    let dataset = scene.with("", &high, Some(&low)).await.unwrap().dataset;
    assert_eq!((clips(&dataset), dataset.files.at(0).hertz), (vec!["a.wav@1.25=bat".into()], 48_000));
    let part: Part = scene.store.get(dataset.parts[0].0).await.unwrap();
    let shard: Shard = scene.store.get(part.shard).await.unwrap();
    let (clip, loud) = (shard.slice(part.spans[0]).unwrap(), |sample: &i16| sample.abs() > 4000);
    let [first, last] = [clip.iter().position(loud), clip.iter().rposition(loud)].map(Option::unwrap);
    assert!(first.abs_diff(8000) < 8 && last.abs_diff(24_000) < 8, "{first} {last}");
}

#[test]
fn no_event_is_lost_and_no_background_comes_near_one() {
    let scene = Scene::new();
    scene.audio("a.wav", 1, 30.0);
    let event = (0..300_u64, 0..50_u64, 0..3_u8)
        .prop_map(|(start, len, class)| (start, (start + len).min(300), class));
    check(100, (prop::collection::vec(event, 1..12), prop::option::of(0.1..3.0)), async |(all, hop)| {
        let line = |&(start, end, class): &(u64, u64, u8)| {
            format!("{} {} c{class}\n", start as f64 / 10.0, end as f64 / 10.0)
        };
        scene.write("a.lab", all.iter().map(line).collect::<String>());
        let dataset = scene.with("", &Options { hop, ..events(Some("none")) }, None).await.unwrap().dataset;
        let of = |class: &str| {
            let is =
                |clip: &&tutti_store::Clip| dataset.classes[usize::from(clip.label.unwrap().class)] == class;
            Vec::from_iter(dataset.clips.iter().filter(is).map(|clip| clip.first))
        };
        assert!(dataset.clips.iter().all(|clip| clip.first + 32_000 <= 480_000));
        for (start, end, class) in
            all.into_iter().map(|(start, end, class)| (start * 1600, end * 1600, class))
        {
            let holds =
                |&first: &u64| end.min(first + 32_000) + 80 >= start.max(first) + (end - start).min(32_000);
            assert!(of(&format!("c{class}")).iter().any(holds), "{start}");
            assert!(
                of("none").iter().all(|first| first + 48_000 <= start || *first >= end + 16_000),
                "{start}"
            );
        }
    });
}

#[tokio::test]
async fn no_clip_gets_the_class_of_an_event_that_it_does_not_hold() {
    let scene = Scene::new();
    (1..).zip(["a.wav", "b.wav"]).for_each(|(seed, name)| scene.audio(name, seed, 3.0));
    scene.write("t.csv", "path,start,end,label\na.wav,0,0.1,\na.wav,3,4.5,late\nb.wav,,,");
    let calls = Options { renames: renames(&[("", "call")]), ..events(Some("none")) };
    assert_eq!(scene.clips("", &calls).await, ["a.wav@0=call", "b.wav@0=none"]);
    assert_says(&scene.notes("", &calls).await, "past the end of their audio: 1 stretch");

    scene.audio("b.wav", 1, 3.0);
    scene.write("t.csv", "path,start,end,label\na.wav,1,1.2,dog\nb.wav,1,1.2,cat");
    assert_says(&scene.refusal_with("", &events(None)).await, "is \"cat\" here, but \"dog\" in a.wav");
}

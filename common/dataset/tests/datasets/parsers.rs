//! Properties of the label parsers, on seeded input.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::*;

pub fn check<S: Strategy>(cases: u32, strategy: S, test: impl AsyncFn(S::Value)) {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let config =
        Config { cases, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() };
    let run = |value| {
        runtime.block_on(test(value));
        Ok(())
    };
    TestRunner::new(config).run(&strategy, run).unwrap();
}

/// One of the label files of `a.wav`, which are `(start, end, class)` with times in milliseconds: its name and text.
fn write(format: usize, rows: &[(u32, u32, &str)], comma: bool) -> (&'static str, String) {
    let (name, header) = [
        ("a.lab", ""),
        ("a.txt", ""),
        (
            "a.Table.1.selections.txt",
            "Selection\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\tSpecies\n",
        ),
        ("t.tsv", "filename\tonset\toffset\tevent_label\n"),
        ("t.csv", "Our labels;;;\n;;;\n Label ;End (s);START;File Name\n"),
        ("t.csv", "path,label,start,end\n"),
        ("metadata.jsonl", ""),
    ][format];
    let row = |&(start, end, class): &(u32, u32, &str)| {
        let mark = if comma && format < 5 { ',' } else { '.' };
        let [start, end] = [start, end].map(|time| format!("{}{mark}{:03}0", time / 1000, time % 1000));
        let quoted = format!("\"{}\"", class.replace('"', "\"\""));
        match format {
            0 => format!("{start} {end} {class}\n"),
            1 => format!("{start}\t{end}\t{class}\n\\\t100\t900\n"),
            2 => format!("1\t{start}\t{end}\t100\t900\t{class}\n"),
            3 => format!("a.wav\t{start}\t{end}\t{class}\n"),
            4 => format!("{quoted};{end};{start};.\\a.wav\n;;;\n"),
            5 => format!("a.wav,{quoted},{start},{end}\n"),
            _ => format!(
                "{{\"file_name\": \"a.wav\", \"start\": {start}, \"end\": {end}, \"label\": {class:?}}}\n"
            ),
        }
    };
    (name, header.to_owned() + &rows.iter().map(row).collect::<String>())
}

const FORMATS: usize = 7;

#[test]
fn every_format_gives_back_the_stretches_that_were_written() {
    let scene = Scene::new();
    scene.audio("a.wav", 1, 32.0);
    let class = prop::sample::select(&["sing", "no sing", "C#", "a, b; c", "7\" single", "鳥", "-1"][..]);
    let stretches = prop::collection::vec((0..2000_u32, 2000..6000_u32, class), 1..5);
    let saved = (any::<bool>(), prop::sample::select(&["\n", "\r\n", "\r"][..]), 0..3_u8);
    check(300, (0..FORMATS, stretches, saved), async |(format, stretches, (comma, ending, encoding))| {
        let (mut rows, mut expected, mut at) = (Vec::new(), Vec::new(), 0);
        for (gap, len, class) in stretches {
            rows.push((at + gap, at + gap + len, class));
            let start = |n| f64::from(at + gap + 2000 * n) / 1e3;
            expected.extend((0..len / 2000).map(|n| format!("a.wav@{}={class}", start(n))));
            at += gap + len;
        }
        let (name, text) = write(format, &rows, comma);
        let text = text.replace('\n', ending);
        let file = match encoding {
            0 => scene.write(name, text),
            1 => scene.write(name, format!("\u{FEFF}{text}")),
            _ => scene.write(
                name,
                Vec::from_iter(format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes)),
            ),
        };
        let found = scene.with("", &Options::default(), None).await;
        std::fs::remove_file(file).unwrap();
        assert_eq!(clips(&found.unwrap().dataset), expected);
    });
}

/// TUTTI_FUZZ_ROUNDS makes this a longer search.
#[tokio::test]
async fn mangled_labels_give_a_mistake_or_clips_inside_the_audio() {
    let rounds = std::env::var("TUTTI_FUZZ_ROUNDS").map_or(300, |rounds| rounds.parse().unwrap());
    let pieces = "\"|,|;|\n|\r|\t| |.|-|9|e9|e300|'|#|é|\u{FEFF}|\0||\\|/|../|{|}|[|]|:|null|inf|start|label|999999999999";
    let pieces = Vec::from_iter(pieces.split('|'));
    let fuzz = async |format| {
        let scene = Scene::new();
        scene.audio("a.wav", 1, 8.0);
        let known = scene.read("").await;
        let ((name, text), mut outcomes) =
            (write(format, &[(500, 3000, "a"), (3000, 8000, "b")], false), BTreeSet::new());
        for round in 0..rounds {
            let (mut bytes, mut draws) = (text.as_bytes().to_vec(), Draws::new(round));
            for _ in 0..1 + draws.below(4) {
                let [at, from] = [(); 2].map(|()| draws.below(bytes.len()));
                let new = match draws.below(6) {
                    0 => vec![draws.bits() as u8],
                    1 => bytes[from..bytes.len().min(from + draws.below(40))].to_vec(),
                    _ => pieces[draws.below(pieces.len())].into(),
                };
                bytes.splice(at..at + draws.below(2), new);
            }
            scene.write(name, &bytes);
            let flags = options(|o| {
                (o.events, o.background) = (round % 2 == 1, (round % 3 == 1).then(|| "c".into()))
            });
            let read = scene.with(["", name][draws.below(2)], &flags, Some(&known)).await;
            outcomes.insert(read.is_ok());
            match read {
                Ok(read) => {
                    assert!(read.dataset.clips.iter().all(|clip| clip.first <= 6 * 16_000), "{bytes:?}")
                }
                Err(error) => assert!(error.is_mistake(), "{bytes:?}"),
            }
        }
        assert_eq!(outcomes.len(), 2, "{name} is always accepted, or always refused");
    };
    // Reading a folder that has just changed waits for the clock to tick.
    futures::future::join_all((0..FORMATS).map(fuzz)).await;
}

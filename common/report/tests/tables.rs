//! The CSV files, as a reader finds them.

use std::io;

use tutti_core::{ClipId, Rate, SAMPLE_RATE};
use tutti_methods::Vote;
use tutti_report::{ClipRow, write_labels, write_predictions, write_queue};

const VOTE: Vote = Vote { class: 1, votes: 11, probability: 0.53125 };

fn row(path: &str, first: u64, samples: u64) -> ClipRow<'_> {
    ClipRow { clip: ClipId { recording: 0xc0ffee, first }, path, samples, rate: Rate::default() }
}

fn written(write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> String {
    let mut out = Vec::new();
    write(&mut out).expect("memory takes any write");
    String::from_utf8(out).expect("UTF-8")
}

fn records(text: &str) -> Vec<csv::StringRecord> {
    csv::Reader::from_reader(text.as_bytes()).records().collect::<Result<_, _>>().expect("well-formed CSV")
}

#[test]
fn files_have_their_documented_columns() {
    let classes = ["nosing".into(), "sing".into()];
    let clip = row("a/b.ogg", 32_001, 32_000);
    assert_eq!(
        written(|out| write_predictions(out, &classes, [(clip, VOTE)].into_iter())),
        "path,start,end,class,votes,probability,clip\n\
         a/b.ogg,2.0000625,4.0000625,sing,11,0.531250,r0000000000c0ffee_32001\n"
    );
    assert_eq!(
        written(|out| write_queue(out, &classes, [(clip, VOTE)].into_iter())),
        "clip,path,start,end,label,predicted,votes,probability\n\
         r0000000000c0ffee_32001,a/b.ogg,2.0000625,4.0000625,,sing,11,0.531250\n"
    );
    assert_eq!(
        written(|out| write_labels(out, [(row("7.wav", 0, 4_800), "seven", "queue")].into_iter())),
        "clip,path,start,end,label,origin\nr0000000000c0ffee_0,7.wav,0,0.3,seven,queue\n"
    );
}

#[test]
fn no_rows_still_gives_the_header() {
    assert_eq!(
        written(|out| write_labels(out, std::iter::empty::<(_, _, &str)>())),
        "clip,path,start,end,label,origin\n"
    );
}

#[test]
fn times_are_exact_to_the_sample_even_in_a_year_of_audio() {
    let firsts = || (0..2000).map(|n| n * 252_288_007);
    let text = written(|out| write_labels(out, firsts().map(|first| (row("a", first, 1), "x", "source"))));
    let records = records(&text);
    assert_eq!(records.len(), 2000);
    for (record, first) in records.iter().zip(firsts()) {
        for (cell, sample) in [(&record[2], first), (&record[3], first + 1)] {
            let (whole, part) = cell.split_once('.').unwrap_or((cell, ""));
            let tenths_of_microseconds: u64 = format!("{whole}{part:0<7}").parse().unwrap();
            assert_eq!(tenths_of_microseconds, sample * (10_000_000 / u64::from(SAMPLE_RATE)), "{cell}");
        }
    }
}

#[test]
fn text_is_never_a_formula_and_otherwise_comes_back_as_it_was() {
    let formulas = ["=1+1", "+x", "-x", "@x", "\tx", "\rx"].map(|text| (text, format!("'{text}")));
    let plain = ["a,b", "say \"x\"", "two\nlines", "歌声", "a=b"].map(|text| (text, text.to_owned()));
    for (text, cell) in formulas.into_iter().chain(plain) {
        let (classes, clip) = ([String::new(), text.into()], row(text, 0, 1));
        let files = [
            (written(|out| write_predictions(out, &classes, [(clip, VOTE)].into_iter())), [0, 3]),
            (written(|out| write_queue(out, &classes, [(clip, VOTE)].into_iter())), [1, 5]),
            (written(|out| write_labels(out, [(clip, text, "source")].into_iter())), [1, 4]),
        ];
        for (file, columns) in files {
            let record = &records(&file)[0];
            assert_eq!(columns.map(|column| &record[column]), [&cell; 2]);
        }
    }
}

#[test]
fn failed_write_keeps_its_kind() {
    // One row fails only in the last flush; many fail on the way.
    for rows in [1, 1000] {
        let rows = std::iter::repeat_n((row("a", 0, 1), "x", "source"), rows);
        assert_eq!(write_labels(&mut [0; 8][..], rows).unwrap_err().kind(), io::ErrorKind::WriteZero);
    }
}

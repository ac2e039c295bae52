//! CSV files with a row for each clip.

use std::io;

use tutti_core::{ClipId, Rate};
use tutti_methods::Vote;

const PREDICTIONS: [&str; 7] = ["path", "start", "end", "class", "votes", "probability", "clip"];
const QUEUE: [&str; 8] = ["clip", "path", "start", "end", "label", "predicted", "votes", "probability"];
const AUDIT: [&str; 6] = ["clip", "path", "start", "end", "origin", "label"];
const LABELS: [&str; 6] = ["clip", "path", "start", "end", "label", "origin"];

/// Whether `csv` has only what Tutti can write again: its own columns, and no answer to a queue or an audit.
pub fn is_expendable(csv: &[u8]) -> bool {
    let mut reader = csv::Reader::from_reader(csv);
    let Ok(header) = reader.headers().cloned() else { return false };
    let answers = header.iter().position(|column| column == "label").filter(|_| header != LABELS[..]);
    let ours =
        header.is_empty() || [&PREDICTIONS[..], &QUEUE, &AUDIT, &LABELS].iter().any(|&ours| header == *ours);
    ours && reader
        .records()
        .all(|row| row.is_ok_and(|row| answers.is_none_or(|column| row[column].is_empty())))
}

/// Where a clip is to be found.
#[derive(Clone, Copy, Debug)]
pub struct ClipRow<'a> {
    /// The clip.
    pub clip: ClipId,
    /// The file that holds its recording.
    pub path: &'a str,
    /// Its length: under `CLIP_SAMPLES` for a short file.
    pub samples: u64,
    /// Its dataset's.
    pub rate: Rate,
}

impl ClipRow<'_> {
    /// `[clip, path, start, end]`. A time's shortest decimal form gives its sample back.
    fn cells(&self) -> [String; 4] {
        let [start, end] =
            [0, self.samples].map(|offset| self.rate.seconds(self.clip.first + offset).to_string());
        [self.clip.to_string(), text(self.path), start, end]
    }
}

/// Writes `path,start,end,class,votes,probability,clip`.
pub fn write_predictions<'a>(
    out: impl io::Write,
    classes: &[String],
    rows: impl Iterator<Item = (ClipRow<'a>, Vote)>,
) -> io::Result<()> {
    let rows = rows.map(|(row, vote)| {
        let ([clip, path, start, end], [class, votes, probability]) =
            (row.cells(), vote_cells(vote, classes));
        [path, start, end, class, votes, probability, clip]
    });
    write(out, PREDICTIONS, rows)
}

/// Writes `clip,path,start,end,label,predicted,votes,probability`, with `label` left for the user to fill.
pub fn write_queue<'a>(
    out: impl io::Write,
    classes: &[String],
    rows: impl Iterator<Item = (ClipRow<'a>, Vote)>,
) -> io::Result<()> {
    let rows = rows.map(|(row, vote)| {
        let ([clip, path, start, end], [class, votes, probability]) =
            (row.cells(), vote_cells(vote, classes));
        [clip, path, start, end, String::new(), class, votes, probability]
    });
    write(out, QUEUE, rows)
}

/// Writes `clip,path,start,end,origin,label`, with `label` left for the user to fill, and no hint of the vote.
pub fn write_audit<'a>(
    out: impl io::Write,
    origin: &str,
    rows: impl Iterator<Item = ClipRow<'a>>,
) -> io::Result<()> {
    let rows = rows.map(|row| {
        let [clip, path, start, end] = row.cells();
        [clip, path, start, end, origin.into(), String::new()]
    });
    write(out, AUDIT, rows)
}

/// Writes `clip,path,start,end,label,origin`, from rows of a clip, its label and the label's origin.
pub fn write_labels<'a, 'b>(
    out: impl io::Write,
    rows: impl Iterator<Item = (ClipRow<'a>, &'b str, impl ToString)>,
) -> io::Result<()> {
    let rows = rows.map(|(row, label, origin)| {
        let [clip, path, start, end] = row.cells();
        [clip, path, start, end, text(label), text(&origin.to_string())]
    });
    write(out, LABELS, rows)
}

/// Writes `clip,label`, for the clips that an ensemble trained on.
pub fn write_trained_on<'a>(
    out: impl io::Write,
    rows: impl Iterator<Item = (ClipId, &'a str)>,
) -> io::Result<()> {
    write(out, ["clip", "label"], rows.map(|(clip, label)| [clip.to_string(), text(label)]))
}

fn vote_cells(vote: Vote, classes: &[String]) -> [String; 3] {
    [text(&classes[usize::from(vote.class)]), vote.votes.to_string(), format!("{:.6}", vote.probability)]
}

/// A cell that a spreadsheet will show, and not run as a formula.
pub(crate) fn text(cell: &str) -> String {
    if cell.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{cell}") } else { cell.into() }
}

pub(crate) fn write<const N: usize>(
    out: impl io::Write,
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    for row in std::iter::once(header.map(String::from)).chain(rows) {
        // csv's own conversion loses the kind, by which a caller tells a closed pipe from a full disk.
        writer.write_record(row).map_err(|error| match error.kind() {
            csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
            _ => error.into(),
        })?;
    }
    writer.flush()
}

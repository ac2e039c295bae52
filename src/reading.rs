//! The flags that say how a source is read.

use std::num::NonZeroU32;

use clap::{Args, ValueEnum};
use tutti_core::Rate;
use tutti_store::{Columns, Filter, LabelsFrom, Options, Sample};

use crate::error::{Error, Result};

/// Closer clips differ by less than two people's labels do.
const SHORTEST_HOP: f64 = 0.01;

#[derive(Args)]
pub struct Reading {
    /// Ignore its labels, and do not take its subfolders for classes
    #[arg(long, conflicts_with_all = ["labels", "label_column", "rename", "background"])]
    unlabelled: bool,
    /// Where a folder's labels are, if it could be read in several ways
    #[arg(long, value_name = "FROM")]
    labels: Option<Labels>,
    /// The folder of audio, if that lies apart from the label files
    #[arg(long, value_name = "FOLDER")]
    audio: Option<String>,

    /// The column that names each audio file
    #[arg(long, value_name = "TITLE", help_heading = "Tables")]
    path_column: Option<String>,
    /// The column of classes
    #[arg(long, value_name = "TITLE", help_heading = "Tables")]
    label_column: Option<String>,
    /// The column of starts, in seconds
    #[arg(long, value_name = "TITLE", help_heading = "Tables", requires = "end_column")]
    start_column: Option<String>,
    /// The column of ends, in seconds
    #[arg(long, value_name = "TITLE", help_heading = "Tables", requires = "start_column")]
    end_column: Option<String>,
    /// The column of groups, such as singers, which are never split between training and validation
    #[arg(long, value_name = "TITLE", help_heading = "Tables")]
    group_column: Option<String>,
    /// Take each row to be about all of its file, whatever times it has
    #[arg(long, help_heading = "Tables", conflicts_with_all = ["start_column", "events"])]
    whole_files: bool,
    /// Read only the rows with one of these values, or with != none of them; may be repeated
    #[arg(long = "where", value_name = "COLUMN=A,B", help_heading = "Tables", value_parser = filter)]
    filters: Vec<Filter>,

    /// Rename or merge classes; OLD= leaves one out, and * is all the others; may be repeated
    #[arg(long, value_name = "OLD=NEW", help_heading = "Classes", value_parser = rename)]
    rename: Vec<(String, String)>,
    /// The class of the time that a label file says nothing of
    #[arg(long, value_name = "CLASS", help_heading = "Classes", value_parser = class)]
    background: Option<String>,

    /// Centre a clip on each stretch, however short, and let stretches overlap
    #[arg(long, help_heading = "Clips")]
    events: bool,
    /// The sample rate to store; a clip has 32,000 samples at any rate
    #[arg(long, value_name = "HERTZ", help_heading = "Clips", default_value_t)]
    rate: Rate,
    /// The time from one clip's start to the next's [default: a clip's length]
    #[arg(long, value_name = "SECONDS", help_heading = "Clips", value_parser = hop)]
    hop: Option<f64>,
    /// Keep and store only a random sample of each file's clips
    #[arg(long, value_name = "N", help_heading = "Clips")]
    clips_per_file: Option<NonZeroU32>,
    /// Decides that sample [default: 0]
    #[arg(long, help_heading = "Clips", requires = "clips_per_file")]
    seed: Option<u64>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Labels {
    /// The names of its subfolders
    Folders,
    /// A .lab file, Audacity track or Raven table for each recording
    Tracks,
    /// One table
    Table,
}

impl Reading {
    pub fn options(self) -> Result<Options> {
        let absolute = |audio: String| match audio.contains("://") {
            true => Ok(audio),
            false => std::path::absolute(&audio)
                .map(|path| path.to_string_lossy().into_owned())
                .map_err(|cause| Error::mistake(format!("--audio {audio}: {cause}"))),
        };
        let labels = self.labels.map(|labels| match labels {
            Labels::Folders => LabelsFrom::Folders,
            Labels::Tracks => LabelsFrom::Tracks,
            Labels::Table => LabelsFrom::Table,
        });
        Ok(Options {
            unlabelled: self.unlabelled,
            labels,
            audio: self.audio.map(absolute).transpose()?,
            columns: Columns {
                path: self.path_column,
                label: self.label_column,
                times: self.start_column.zip(self.end_column).map(Into::into),
                group: self.group_column,
            },
            whole_files: self.whole_files,
            filters: self.filters,
            renames: self.rename,
            background: self.background,
            events: self.events,
            rate: self.rate,
            hop: self.hop,
            sample: self.clips_per_file.map(|clips| Sample { clips, seed: self.seed.unwrap_or_default() }),
        })
    }
}

/// The arguments that give `options`.
pub fn flags(options: &Options) -> Vec<String> {
    let Options { unlabelled, labels, audio, columns, whole_files, filters, renames, .. } = options;
    let Options { background, events, rate, hop, sample, .. } = options;
    let [start, end] = [0, 1].map(|index| columns.times.as_ref().map(|times| times[index].clone()));
    let filter = |Filter { column, values, among }: &Filter| {
        ("where", Some(format!("{column}{}={}", if *among { "" } else { "!" }, values.join(","))))
    };
    let values = [
        ("labels", labels.map(|labels| format!("{labels:?}").to_lowercase())),
        ("audio", audio.clone()),
        ("path-column", columns.path.clone()),
        ("label-column", columns.label.clone()),
        ("start-column", start),
        ("end-column", end),
        ("group-column", columns.group.clone()),
        ("background", background.clone()),
        ("rate", (*rate != Rate::default()).then(|| rate.to_string())),
        ("hop", hop.map(|hop| hop.to_string())),
        ("clips-per-file", sample.map(|sample| sample.clips.to_string())),
        ("seed", sample.filter(|sample| sample.seed != 0).map(|sample| sample.seed.to_string())),
    ];
    let renames = renames.iter().map(|(old, new)| ("rename", Some(format!("{old}={new}"))));
    let values = values.into_iter().chain(filters.iter().map(filter)).chain(renames);
    let switches = [("unlabelled", unlabelled), ("whole-files", whole_files), ("events", events)];
    let switches = switches.into_iter().filter(|(_, set)| **set).map(|(flag, _)| format!("--{flag}"));
    switches.chain(values.filter_map(|(flag, value)| Some(format!("--{flag}={}", value?)))).collect()
}

/// The same, to be typed into a shell.
pub fn typed(options: &Options) -> String {
    let quoted = |flag: String| shlex::try_quote(&flag).map_or_else(|_| format!("{flag:?}"), Into::into);
    let words = flags(options).into_iter().map(|flag| match flag.split_once('=') {
        Some((name, value)) if !value.starts_with('-') => format!("{name} {}", quoted(value.into())),
        _ => quoted(flag),
    });
    Vec::from_iter(words).join(" ")
}

fn filter(text: &str) -> Result<Filter, &'static str> {
    let (column, values) = text.split_once('=').ok_or("write COLUMN=VALUE, such as fold=1,2 or fold!=5")?;
    let (column, among) = column.strip_suffix('!').map_or((column, true), |column| (column, false));
    Ok(Filter {
        column: column.into(),
        values: values.split(',').map(|value| value.trim().into()).collect(),
        among,
    })
}

fn rename(text: &str) -> Result<(String, String), &'static str> {
    let (old, new) = text.rsplit_once('=').ok_or("write OLD=NEW, such as sing=vocal")?;
    match new.contains(',') && old.contains('=') {
        true => Err("give --rename once for each class"),
        false => Ok((old.into(), new.into())),
    }
}

fn class(text: &str) -> Result<String, &'static str> {
    let plain = !text.trim().is_empty() && !text.contains(char::is_control);
    plain.then(|| text.trim().into()).ok_or("it must be the name of a class")
}

fn hop(text: &str) -> Result<f64, String> {
    let seconds = text.parse().ok().filter(|seconds| (SHORTEST_HOP..=86_400.0).contains(seconds));
    seconds.ok_or_else(|| format!("write seconds from {SHORTEST_HOP} to 86400, such as 0.5"))
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        reading: Reading,
    }

    fn options(line: &str) -> Options {
        Line::parse_from(shlex::split(&format!("add {line}")).unwrap()).reading.options().unwrap()
    }

    #[test]
    fn the_flags_that_are_shown_give_the_same_options_again() {
        for line in [
            "",
            "--unlabelled --whole-files --audio '/a b' --path-column 'it'\\''s' --where fold!=1,2 --where a=",
            "--labels table --label-column l --start-column s --end-column e --group-column g --events --rate 32000 \
             --hop 0.5 --clips-per-file 3 --seed 4 --background=-1 --rename '*=' --rename 'Dog, wild=$(dog)'",
        ] {
            assert_eq!(options(&typed(&options(line))), options(line), "{line}");
        }
    }
}

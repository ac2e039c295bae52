//! Where a queue or an audit goes: into one table, or with its audio into a folder for other programs.

use clap::Args;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;
use tutti_audio::wav_at;
use tutti_core::Digest;
use tutti_core::settings::Settings;
use tutti_dataset::{Excerpts, Item, Stated, audacity, label_studio};
use tutti_store::{Location, Votes};

use crate::args::Listing;
use crate::error::{Error, Result};
use crate::outputs::{Folder, Sheet};
use crate::print::{self, count};
use crate::session::Session;
use crate::tables::Rows;

/// Audacity's recording of this many is 480 MB, and is made in memory.
const MOST_CLIPS: usize = 5_000;
const TABLE: &str = "clips.csv";
const TASKS: &str = "label-studio.json";
const TRACK: &str = "audacity.txt";

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// Write the clips as WAV into this folder or bucket prefix, with files for a spreadsheet, Label Studio and Audacity
    #[arg(long, value_name = "DIR", conflicts_with = "out")]
    export: Option<String>,
    /// The URL at which Label Studio finds that folder [default: among its local files, or in the bucket]
    #[arg(long, value_name = "URL", requires = "export")]
    audio_url: Option<String>,
}

/// Clips to be labelled.
pub struct Questions<'a> {
    pub version: Digest,
    /// Indices into its clips, in the order of `table`.
    pub clips: &'a [usize],
    pub classes: &'a [String],
    /// What the answers will be to.
    pub origin: Stated,
    /// An audit shows none.
    pub votes: Option<&'a Votes>,
    pub table: Vec<u8>,
}

pub enum Target {
    Sheet(Sheet),
    Folder(Export),
}

pub struct Export {
    folder: Folder,
    audio: Folder,
    /// How Label Studio names `folder`.
    url: String,
    ensemble: String,
}

impl Target {
    pub async fn open(settings: &Settings, listing: &Listing, arguments: &Arguments) -> Result<Self> {
        let Some(export) = &arguments.export else {
            return Sheet::open(settings, listing.out.as_deref()).await.map(Self::Sheet);
        };
        let folder = Folder::open(settings, export).await?;
        for name in [TABLE, TASKS, TRACK] {
            if folder.read(name).await?.is_some() {
                return Err(Error::mistake(format!(
                    "{}/{name} is there already, and may have answers in it: export to another folder",
                    folder.location
                )));
            }
        }
        let url = match (&arguments.audio_url, &folder.location) {
            (Some(url), _) => url.trim_end_matches('/').into(),
            (None, bucket @ Location::Bucket(_)) => bucket.to_string().replace("az://", "azure-blob://"),
            (None, Location::Folder(path)) => {
                let path = path.canonicalize().map_err(Error::failure)?;
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                format!("/data/local-files/?d={}", utf8_percent_encode(&name, NON_ALPHANUMERIC))
            }
        };
        let audio = Folder::open(settings, &format!("{}/clips", folder.location)).await?;
        Ok(Self::Folder(Export { folder, audio, url, ensemble: listing.name.to_string() }))
    }

    pub async fn write(&self, session: &Session, questions: Questions<'_>) -> Result<()> {
        match self {
            Self::Sheet(sheet) => {
                sheet.write(&session.settings, questions.table, questions.clips.len()).await
            }
            Self::Folder(export) => export.write(session, questions).await,
        }
    }
}

impl Export {
    async fn write(&self, session: &Session, questions: Questions<'_>) -> Result<()> {
        let Questions { version, clips, classes, origin, votes, table } = questions;
        if !(1..=MOST_CLIPS).contains(&clips.len()) {
            let clips = clips.len();
            return Err(Error::mistake(format!(
                "an export takes 1 to {MOST_CLIPS} clips, and there are {clips}"
            )));
        }
        let dataset = &session.store.dataset(version).await?;
        let rows = Rows::new(dataset);
        let item = |&index: &usize| {
            let (row, vote) = (rows.row(index), votes.map(|votes| votes.each[index]));
            let guess = vote.map(|vote| (classes[usize::from(vote.class)].as_str(), vote.probability));
            Item { clip: row.clip, path: row.path, start: row.rate.seconds(row.clip.first), guess }
        };
        let items = Vec::from_iter(clips.iter().map(item));
        // They sort as the table's rows do.
        let file = |place: usize| format!("{:04}-{}.wav", place + 1, items[place].clip);

        let (excerpts, mut joined) =
            (Excerpts::new(session.store.clone()), vec![0; clips.len() * audacity::STRIDE]);
        // In the dataset's order, each shard is read once.
        let mut places = Vec::from_iter(0..clips.len());
        places.sort_by_key(|&place| clips[place]);
        for place in places {
            let clip = &dataset.clips[clips[place]];
            let samples = excerpts.read(dataset.file(clip).recording.pieces, clip.first, 0).await?.samples;
            joined[place * audacity::STRIDE..][..samples.len()].copy_from_slice(&samples);
            self.audio.write(&file(place), wav_at(dataset.rate, &samples)).await?;
        }
        let tasks = label_studio::tasks(&items, &origin, &self.ensemble, |place| {
            format!("{}/clips/{}", self.url, file(place))
        });
        for (name, bytes) in [
            ("audacity.wav", wav_at(dataset.rate, &joined)),
            ("label-studio.xml", label_studio::config(classes).into()),
            (TRACK, audacity::track(&items, &origin, dataset.rate).into()),
            (TASKS, tasks.into()),
            (TABLE, table),
        ] {
            self.folder.write(name, bytes).await?;
        }
        let out = self.folder.location.to_string();
        let text = format!(
            "wrote {} to {out}; label them in {TABLE}, or with {TASKS} or {TRACK}",
            count(clips.len(), "clip")
        );
        print::result(&session.settings, &json!({ "out": out, "clips": clips.len() }), &text)
    }
}

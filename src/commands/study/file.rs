//! A study file, as docs/studies.md describes it.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::Path;

use config::{Config, File, FileFormat};
use serde::Deserialize;
use tutti_core::{Name, Strategy};
use tutti_report::Published;

use crate::args::PAPER_TRIALS;
use crate::error::{Error, Result};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StudyFile {
    pub name: Option<Name>,
    pub members: Option<NonZeroU32>,
    pub epochs: Option<NonZeroU32>,
    pub batch: Option<NonZeroU32>,
    pub seed: Option<u64>,
    #[serde(default = "paper_trials")]
    pub rtq_trials: u32,
    pub ensembles: Vec<Name>,
    #[serde(rename = "dataset")]
    pub datasets: Vec<Splits>,
    #[serde(default)]
    pub retraining: Vec<Retraining>,
    /// By the ensemble's name.
    #[serde(default)]
    pub published: BTreeMap<String, Published>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Splits {
    pub name: Name,
    pub train: Option<String>,
    pub test: String,
    #[serde(default)]
    pub unseen: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Retraining {
    pub ensemble: Name,
    pub dataset: Name,
    #[serde(default = "paper_labels")]
    pub labels: Vec<u32>,
    #[serde(default = "paper_trials")]
    pub trials: u32,
    #[serde(default = "paper_strategies")]
    pub strategies: Vec<Strategy>,
    #[serde(default)]
    pub warm: bool,
}

fn paper_trials() -> u32 {
    PAPER_TRIALS
}

fn paper_strategies() -> Vec<Strategy> {
    vec![Strategy::Bins]
}

fn paper_labels() -> Vec<u32> {
    (100..=800).step_by(100).collect()
}

impl StudyFile {
    pub fn read(path: &Path) -> Result<Self> {
        let read = Config::builder().add_source(File::from(path).format(FileFormat::Toml)).build();
        read.and_then(Config::try_deserialize)
            .map_err(|why| Error::mistake(format!("{}: {why}", path.display())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_papers_file_has_its_published_figures_under_its_own_names() {
        let study =
            StudyFile::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("studies/paper.toml")).unwrap();
        let mut seen =
            Vec::from_iter(study.datasets.iter().filter(|set| !set.unseen).map(|set| set.name.as_str()));
        seen.sort();
        assert_eq!((seen.len(), study.ensembles.len()), (12, 2));
        for ensemble in &study.ensembles {
            assert_eq!(Vec::from_iter(study.published[ensemble.as_str()].datasets.keys()), seen);
        }
        let Retraining { ensemble, dataset, labels, trials, .. } = &study.retraining[0];
        assert!(study.published[ensemble.as_str()].retraining.contains_key(dataset.as_str()));
        assert_eq!((labels.last(), *trials), (Some(&800), 10));
    }

    #[test]
    fn the_vocal_file_has_every_experiment() {
        let study =
            StudyFile::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("studies/vocal.toml")).unwrap();
        assert!(
            study.rtq_trials > 0
                && !study.retraining.is_empty()
                && study.datasets.iter().any(|set| set.unseen)
        );
    }
}

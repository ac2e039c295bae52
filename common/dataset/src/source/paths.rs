//! The files that a table's cells name.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

use super::sorted::Sorted;
use super::{Listing, SourceFault};
use crate::tree::{Kind, Tree, lossy};
use crate::{Error, Fault, classes};

/// How many files a search for a mistyped name looks at.
const SEARCHED: usize = 100_000;
/// How far above a table a folder called `audio` may be. DCASE keeps `metadata/validation/validation.tsv`.
const AUDIO_WITHIN: usize = 2;

/// All of a table's paths are found in one way, so that a missing file is never taken for another of its name.
pub(super) struct Paths {
    tree: Tree,
    way: Way,
    /// The last cell, and its file. A file's rows mostly follow one another.
    last: Option<(String, String)>,
}

enum Way {
    /// From this folder within the tree.
    From(String),
    ByName(Names),
}

/// For each way that an audio file's path ends, the first two such files.
struct Names {
    audio: Vec<String>,
    endings: HashMap<String, (usize, Option<usize>)>,
}

impl Paths {
    /// Chooses the way in which any of the cells `tried` can be found. That may move the listing to another folder.
    pub fn new(
        listing: &mut Listing,
        base: &str,
        audio: Option<&[String]>,
        tried: &[String],
    ) -> Result<Self, Error> {
        let tree = listing.tree.clone();
        tree.index()?;
        let from = |base: &str| Self { tree: tree.clone(), way: Way::From(base.into()), last: None };
        let mut direct = [base, ""].into_iter().map(from);
        if let Some(paths) = direct.find(|paths| tried.iter().any(|cell| paths.find(cell).is_some())) {
            return Ok(paths);
        }
        let trees = match audio.is_some() || listing.options.audio.is_some() {
            true => vec![tree.clone()],
            false => (0..=AUDIO_WITHIN).filter_map(|up| tree.near(up, "audio")).collect(),
        };
        for tree in trees {
            let names = Names::new(match audio {
                Some(audio) => audio.to_vec(),
                None => Sorted::new(tree.files())?.audio,
            });
            let paths = Self { tree, way: Way::ByName(names), last: None };
            if tried.iter().any(|cell| paths.find(cell).is_some()) {
                listing
                    .notes
                    .push(format!("Found the table's files by name in {}.", paths.tree.path.display()));
                listing.tree = paths.tree.clone();
                return Ok(paths);
            }
        }
        Ok(from(base))
    }

    /// The file that a cell names: relative to the tree if it is under it.
    pub fn resolve(&mut self, cell: &str) -> Result<String, Fault> {
        if let Some((_, path)) = self.last.as_ref().filter(|(last, _)| last == cell) {
            return Ok(path.clone());
        }
        if cell.is_empty() {
            return Err(Fault::Missing("path"));
        }
        let missing = || SourceFault::NoFile {
            path: cell.into(),
            folder: self.tree.path.clone(),
            likely: likely(&self.tree, &cell.replace('\\', "/")),
        };
        let path = self.find(cell).unwrap_or_else(|| Err(missing()))?;
        Ok(self.last.insert((cell.into(), path)).1.clone())
    }

    fn find(&self, cell: &str) -> Option<Result<String, SourceFault>> {
        let slashed = cell.replace('\\', "/");
        let base = match &self.way {
            Way::ByName(names) => return names.find(&slashed),
            Way::From(base) => Path::new(base),
        };
        // macOS may store an accent apart from its letter, where a keyboard types them as one.
        let spellings =
            [cell.into(), slashed.clone(), slashed.nfc().collect(), slashed.nfd().collect::<String>()];
        let mut paths = spellings.iter().map(|spelling| {
            let path = Path::new(spelling);
            let path = path.strip_prefix(&self.tree.path).map_or_else(|_| base.join(path), PathBuf::from);
            lossy(plain(&path, base.components().count()))
        });
        paths.find(|path| self.tree.facts(path).is_some()).map(Ok)
    }
}

/// Without `.`, and without the `..` that only undo the table's own `depth` within the tree.
fn plain(path: &Path, depth: usize) -> PathBuf {
    let parts = Vec::from_iter(path.components().filter(|part| *part != Component::CurDir));
    let ups = parts.iter().skip(depth).take(depth).take_while(|part| **part == Component::ParentDir).count();
    let kept = parts.iter().enumerate().filter(|(index, _)| !(depth - ups..depth + ups).contains(index));
    kept.map(|(_, part)| part).collect()
}

impl Names {
    fn new(audio: Vec<String>) -> Self {
        let mut found = HashMap::<String, (usize, Option<usize>)>::new();
        for (index, path) in audio.iter().enumerate() {
            for ending in endings(&path.nfc().collect::<String>()) {
                let files = found.entry(ending.into()).or_insert((index, None));
                files.1 = files.1.or(Some(index).filter(|&index| index != files.0));
            }
        }
        Self { audio, endings: found }
    }

    /// The file whose path ends with `cell`, or with whose whole path `cell` ends.
    fn find(&self, cell: &str) -> Option<Result<String, SourceFault>> {
        let cell: String = cell.trim_start_matches("./").nfc().collect();
        match self.endings.get(&cell) {
            Some(&(only, None)) => Some(Ok(self.audio[only].clone())),
            Some(&(first, Some(second))) => Some(Err(SourceFault::SeveralRecordings(
                self.audio[first].clone(),
                self.audio[second].clone(),
            ))),
            None => endings(&cell).find_map(|ending| {
                let path = &self.audio[self.endings.get(ending)?.0];
                path.nfc().eq(ending.chars()).then(|| Ok(path.clone()))
            }),
        }
    }
}

/// The path, then the path without its first folder, and so on.
fn endings(path: &str) -> impl Iterator<Item = &str> {
    // No file system has a path that long, and looking up each of its endings would be slow.
    std::iter::successors(Some(path).filter(|path| path.len() <= 4096), |path| Some(path.split_once('/')?.1))
}

/// The audio file in `tree` that a mistyped path most likely means.
fn likely(tree: &Tree, written: &str) -> Option<String> {
    let written =
        classes::key(&lossy(Path::new(written).strip_prefix(&tree.path).unwrap_or(written.as_ref())));
    endings(&written).next()?;
    let stem = |path: &str| Path::new(path).file_stem().map(ToOwned::to_owned);
    let files = tree.files().take(SEARCHED).flatten().filter(|path| Kind::of(path) == Kind::Audio);
    let scored = files.map(lossy).filter_map(|path| {
        let key = classes::key(&path);
        let (other_stem, distance) = (stem(&key) != stem(&written), strsim::osa_distance(&key, &written));
        (!other_stem || distance <= 1 + written.len() / 8).then_some((
            distance > 1 && other_stem,
            distance,
            path,
        ))
    });
    scored.min().map(|(.., path)| path)
}

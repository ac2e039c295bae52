//! `--rename`: from what a label file says to a class.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{SourceFault, Stretch};
use crate::classes::{self, key};
use crate::text::trim;
use crate::words::list;
use crate::{Error, Fault};

/// Stands for every class that is not named.
const OTHERS: &str = "*";

/// By the key of each old name: its new one unless it is left out, and whether it has been met.
#[derive(Default)]
pub(crate) struct Renames(BTreeMap<String, (Option<String>, AtomicBool)>);

impl Renames {
    pub fn new(renames: &[(String, String)]) -> Result<Self, Fault> {
        let mut all = BTreeMap::new();
        for (old, new) in renames {
            if all.insert(key(old), (classes::named(trim(new))?, false.into())).is_some() {
                return Err(SourceFault::RenamedTwice(old.clone()).into());
            }
        }
        Ok(Self(all))
    }

    /// Whether labels that have no text are given a class.
    pub fn names_blanks(&self) -> bool {
        self.0.contains_key("")
    }

    /// The stretch with its class, unless that is left out. A class is never renamed twice over.
    pub fn apply(&self, mut stretch: Stretch) -> Result<Option<Stretch>, Fault> {
        let written = stretch.class.as_deref().unwrap_or_default();
        let others = || self.0.get(OTHERS).filter(|_| !written.is_empty());
        match (!self.0.is_empty()).then(|| self.0.get(&key(written)).or_else(others)).flatten() {
            Some((new, met)) => {
                met.store(true, Ordering::Relaxed);
                stretch.class = new.clone();
                Ok(new.is_some().then_some(stretch))
            }
            None => classes::named(written).map(|class| Some(Stretch { class, ..stretch })),
        }
    }

    /// [`Self::apply`], with the stretch's place in an error.
    pub fn stretch(&self, stretch: Stretch) -> Result<Option<Stretch>, Error> {
        let place = stretch.place.clone();
        self.apply(stretch).map_err(|fault| place.error(fault))
    }

    /// A sentence on the old names that were never met, which may be mistyped.
    pub fn unmet(&self) -> Option<String> {
        let unmet = self.0.iter().filter(|(old, (_, met))| *old != OTHERS && !met.load(Ordering::Relaxed));
        let unmet: Vec<_> = unmet.map(|(old, _)| old).collect();
        (!unmet.is_empty())
            .then(|| format!("Not renamed, as the source has no such class: {}.", list(&unmet)))
    }
}

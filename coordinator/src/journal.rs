//! The ledger's events, as numbered create-only objects.
//!
//! Whoever creates `journal/n` has the right to try `journal/n+1`. A coordinator that finds its next number
//! taken has been replaced. Records are never deleted, or a stalled writer could win a number again;
//! snapshots only shorten the replay.

use futures::{StreamExt, TryStreamExt, stream};
use object_store::PutMode;
use object_store::path::Path;
use serde::{Deserialize, Serialize};
use tutti_store::{Backend, Damage, Format, seal, unseal};

use crate::Error;
use crate::ledger::{Event, Ledger};

const RECORDS: &str = "journal";
const SNAPSHOTS: &str = "snapshots";
/// Replaying a record costs about as much as this many events in one.
const RECORD_COST: usize = 32;
/// The replay cost under which no snapshot is worth taking.
const CHEAP_REPLAY: usize = 100 * RECORD_COST;

#[derive(Serialize, Deserialize)]
struct Record {
    number: u64,
    /// Makes one writer's bytes differ from any other's, so that it can recognise its own.
    writer: u64,
    events: Vec<Event>,
}

impl Format for Record {
    const KIND: &'static str = "journal record";
}

/// The ledger as it was before record `next`.
#[derive(Default, Serialize, Deserialize)]
struct Snapshot {
    next: u64,
    ledger: Ledger,
}

impl Format for Snapshot {
    const KIND: &'static str = "snapshot";
}

/// A position at the end of a store's journal, from which one may try to write.
#[derive(Clone, Debug)]
pub struct Journal {
    backend: Backend,
    writer: u64,
    next: u64,
    cost_since_snapshot: usize,
}

impl Journal {
    /// Reads the journal to its end. `writer` must be unique to this start.
    pub async fn replay(backend: &Backend, writer: u64) -> Result<(Self, Ledger), Error> {
        let Snapshot { next: first, mut ledger } = newest_snapshot(backend).await?;
        let next = numbers(backend, RECORDS, first).await?.last().map_or(first, |last| last + 1);
        // By number, not by what was listed: a gap must be an error, and never look like the end.
        let mut records = stream::iter(first..next)
            .map(|number| read(backend, number))
            .buffered(backend.small_reads_at_once());
        let mut cost_since_snapshot = 0;
        while let Some(events) = records.try_next().await? {
            cost_since_snapshot += RECORD_COST + events.len();
            events.into_iter().for_each(|event| ledger.apply(event));
        }
        Ok((Self { backend: backend.clone(), writer, next, cost_since_snapshot }, ledger))
    }

    /// Stores `events` as the next record.
    ///
    /// After [`Error::Store`] the record may or may not be there: call again with the same events.
    pub async fn append(&mut self, events: &[Event]) -> Result<(), Error> {
        let key = key(RECORDS, self.next);
        let bytes = seal(&Record { number: self.next, writer: self.writer, events: events.to_vec() });
        self.backend.confirm().await?;
        if let Err(doubt) =
            self.backend.keys().put_opts(&key, bytes.clone().into(), PutMode::Create.into()).await
        {
            // Even "already exists" may be our own write, which the client library retried.
            match self.backend.fetch(&key).await? {
                Some(stored) if stored == bytes => {}
                Some(_) => return Err(Error::Replaced),
                None => return Err(Error::Store(doubt.into())),
            }
        }
        self.backend.confirm().await?;
        self.pass(events);
        Ok(())
    }

    /// Appends `claim` after whatever the running coordinator has added since the replay, and applies those
    /// additions to `ledger`. A busy one would otherwise take each number before a new replay could end.
    pub async fn overtake(&mut self, claim: &[Event], ledger: &mut Ledger) -> Result<(), Error> {
        loop {
            match self.append(claim).await {
                Err(Error::Replaced) => {}
                appended => return appended,
            }
            while self.is_overtaken().await? {
                let events = read(&self.backend, self.next).await?;
                self.pass(&events);
                events.into_iter().for_each(|event| ledger.apply(event));
            }
        }
    }

    fn pass(&mut self, record: &[Event]) {
        self.next += 1;
        self.cost_since_snapshot += RECORD_COST + record.len();
    }

    /// Whether someone else has written the next record. Ask only when no append is in doubt.
    pub async fn is_overtaken(&self) -> Result<bool, Error> {
        Ok(self.backend.has(&key(RECORDS, self.next)).await?)
    }

    /// Whether a snapshot would repay its cost, which grows with the ledger.
    pub fn wants_snapshot(&self, ledger: &Ledger) -> bool {
        self.cost_since_snapshot > CHEAP_REPLAY.max(ledger.results.len() / 2)
    }

    /// Stores `ledger`, which must be the fold of all that has been appended, in place of older snapshots.
    /// The future borrows nothing, so that it can run beside later appends.
    pub fn snapshot(
        &mut self,
        ledger: Ledger,
    ) -> impl Future<Output = Result<(), tutti_store::Error>> + use<> {
        self.cost_since_snapshot = 0;
        let (backend, next) = (self.backend.clone(), self.next);
        async move {
            let bytes = seal(&Snapshot { next, ledger });
            backend.keys().put_opts(&key(SNAPSHOTS, next), bytes.into(), PutMode::Overwrite.into()).await?;
            for older in numbers(&backend, SNAPSHOTS, 0).await?.into_iter().filter(|&number| number < next) {
                backend.delete(&key(SNAPSHOTS, older)).await?;
            }
            Ok(())
        }
    }
}

fn key(prefix: &str, number: u64) -> Path {
    Path::from(format!("{prefix}/{number:020}"))
}

/// The numbers under `prefix` from `first` on, in order.
async fn numbers(backend: &Backend, prefix: &str, first: u64) -> Result<Vec<u64>, tutti_store::Error> {
    let after = first.checked_sub(1).map_or_else(|| prefix.into(), |before| key(prefix, before));
    let listed: Vec<_> = backend.keys().list_with_offset(Some(&prefix.into()), &after).try_collect().await?;
    let mut numbers: Vec<u64> =
        listed.iter().filter_map(|object| object.location.filename()?.parse().ok()).collect();
    numbers.sort_unstable();
    Ok(numbers)
}

async fn read(backend: &Backend, number: u64) -> Result<Vec<Event>, tutti_store::Error> {
    let key = key(RECORDS, number);
    let bytes = backend.fetch(&key).await?.ok_or_else(|| Damage::Missing.to::<Record>(&key))?;
    let record: Record = unseal(&bytes, &key)?;
    if record.number == number { Ok(record.events) } else { Err(Damage::Malformed.to::<Record>(&key)) }
}

/// The records hold everything, so a snapshot that has gone or cannot be read costs only time.
async fn newest_snapshot(backend: &Backend) -> Result<Snapshot, tutti_store::Error> {
    for number in numbers(backend, SNAPSHOTS, 0).await?.into_iter().rev() {
        let key = key(SNAPSHOTS, number);
        match backend.fetch(&key).await?.map(|bytes| unseal(&bytes, &key)) {
            Some(Ok(snapshot)) => return Ok(snapshot),
            Some(Err(error)) => tracing::warn!(%error, "replaying the journal without this snapshot"),
            None => {}
        }
    }
    Ok(Snapshot::default())
}

#[cfg(test)]
mod tests {
    use object_store::ObjectStoreExt;
    use object_store::memory::InMemory;
    use tutti_core::Digest;

    use super::*;

    fn named(name: &str) -> [Event; 1] {
        [Event::DatasetNamed(name.parse().unwrap(), Digest::of(name.as_bytes()))]
    }

    async fn written(names: &[&str]) -> (Backend, Journal) {
        let backend = Backend::new(InMemory::new());
        let (mut journal, _) = Journal::replay(&backend, 1).await.unwrap();
        for name in names {
            journal.append(&named(name)).await.unwrap();
        }
        (backend, journal)
    }

    async fn names(backend: &Backend) -> Result<String, String> {
        let (_, ledger) = Journal::replay(backend, 9).await.map_err(|error| error.to_string())?;
        Ok(ledger.datasets.keys().map(ToString::to_string).collect())
    }

    #[tokio::test]
    async fn a_writer_that_lost_a_number_is_replaced_even_with_the_same_events() {
        let (backend, mut old) = written(&["a"]).await;
        let (mut new, _) = Journal::replay(&backend, 2).await.unwrap();
        assert!(!old.is_overtaken().await.unwrap());
        new.append(&named("b")).await.unwrap();
        assert!(old.is_overtaken().await.unwrap());
        assert!(matches!(old.append(&named("b")).await, Err(Error::Replaced)));
        assert_eq!(names(&backend).await.unwrap(), "ab");
    }

    #[tokio::test]
    async fn a_busy_writer_is_overtaken_with_all_that_it_wrote() {
        let (backend, mut old) = written(&["a"]).await;
        let (mut new, mut ledger) = Journal::replay(&backend, 2).await.unwrap();
        for name in ["b", "c"] {
            old.append(&named(name)).await.unwrap();
        }
        new.overtake(&named("d"), &mut ledger).await.unwrap();
        assert!(matches!(old.append(&named("e")).await, Err(Error::Replaced)));
        assert_eq!((ledger.datasets.len(), names(&backend).await.unwrap().as_str()), (3, "abcd"));
    }

    #[tokio::test]
    async fn a_record_that_was_stored_but_not_acknowledged_is_recognised() {
        let (backend, mut journal) = written(&["a"]).await;
        journal.clone().append(&named("b")).await.unwrap();
        journal.append(&named("b")).await.unwrap();
        journal.append(&named("c")).await.unwrap();
        assert_eq!(names(&backend).await.unwrap(), "abc");
    }

    #[tokio::test]
    async fn a_gap_or_a_bad_checksum_is_an_error() {
        let (backend, _) = written(&["a", "b", "c"]).await;
        backend.keys().put(&key(RECORDS, 1), "junk".into()).await.unwrap();
        assert!(names(&backend).await.unwrap_err().ends_with("00001 is damaged: its checksum is wrong"));
        backend.delete(&key(RECORDS, 1)).await.unwrap();
        assert!(names(&backend).await.unwrap_err().ends_with("00001 is missing"));
    }

    #[tokio::test]
    async fn a_snapshot_spares_earlier_records_and_a_damaged_one_loses_nothing() {
        let (backend, mut journal) = written(&["a", "b"]).await;
        let (_, ledger) = Journal::replay(&backend, 2).await.unwrap();
        journal.snapshot(ledger).await.unwrap();
        journal.append(&named("c")).await.unwrap();
        let (resumed, _) = Journal::replay(&backend, 2).await.unwrap();
        assert_eq!((resumed.next, resumed.cost_since_snapshot), (3, RECORD_COST + 1));
        assert_eq!(names(&backend).await.unwrap(), "abc");
        backend.keys().put(&key(SNAPSHOTS, 2), "junk".into()).await.unwrap();
        assert_eq!(names(&backend).await.unwrap(), "abc");
    }
}

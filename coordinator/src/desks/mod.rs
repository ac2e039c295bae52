//! Queues and audits that are open for labelling.
//!
//! An answer is one small event in the journal, whatever the size of its dataset. `fold` makes a new version of
//! the dataset from those events when someone next asks for it. Claims are not journalled.

mod book;
mod desk;
mod fold;
mod live;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Duration;

use tokio::sync::OwnedMutexGuard;
use tokio::time::Instant;
use tonic::Status;
use tutti_core::{CLIP_SAMPLES, ClipId, Digest, Name};
use tutti_dataset::Excerpts;
use tutti_proto::{parse, required, v1};
use tutti_store::{Answer, Store};

use self::book::Book;
pub(crate) use self::desk::{Ask, Chooser, Guess};
use self::desk::{Desk, List};
pub(crate) use self::live::Held;
use crate::collect::Collector;
use crate::error::{store_status, unreadable};
use crate::ledger::{Event, Opened};
use crate::resolve::named;
use crate::shell::Shell;

/// A page renews its claims sooner than this. Until then, a new coordinator cannot know who holds what.
const RENEWAL: Duration = Duration::from_secs(4);
/// How long a dataset's book is kept in memory when nobody uses it.
const BOOK_KEPT: Duration = Duration::from_secs(3600);
/// The samples that can be heard on each side of a clip.
const CONTEXT: u64 = 2 * CLIP_SAMPLES as u64;

pub(crate) struct Desks {
    shell: Arc<Shell>,
    collector: Arc<Collector>,
    store: Store,
    excerpts: Excerpts,
    deals_from: Instant,
    shared: Mutex<Shared>,
    folding: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Shared {
    books: HashMap<Name, Arc<tokio::sync::Mutex<Book>>>,
    /// The desks that the ledger does not have, because their choosers live in memory.
    live: HashMap<String, Weak<v1::Desk>>,
    /// For each dataset, the version that answers were folded into, by the one that they were added to.
    folded: HashMap<Name, HashMap<Digest, Digest>>,
}

impl Desks {
    pub fn new(shell: Arc<Shell>, collector: Arc<Collector>, store: Store, standing: bool) -> Self {
        Self {
            shell,
            collector,
            excerpts: Excerpts::new(store.clone()),
            store,
            deals_from: Instant::now() + if standing { RENEWAL } else { Duration::ZERO },
            shared: Mutex::default(),
            folding: Default::default(),
        }
    }

    /// Every desk, without its classes.
    pub fn list(&self) -> Vec<v1::Desk> {
        let mut desks: Vec<_> =
            self.shell.peek(|scheduler, _| scheduler.ledger().desks.values().map(view).collect());
        desks.extend(self.shared().live.values().filter_map(Weak::upgrade).map(Arc::unwrap_or_clone));
        desks.sort_by(|a, b| (&a.dataset, &a.ensemble, &a.id).cmp(&(&b.dataset, &b.ensemble, &b.id)));
        desks
    }

    pub async fn open(&self, request: v1::DeskRequest) -> Result<String, Status> {
        let (ensemble, dataset): (Name, Name) = (parse(&request.ensemble)?, parse(&request.dataset)?);
        let (audit, mut book) = (request.audit, self.book(&dataset).await?);
        let (id, list) = (Opened::id(&ensemble, &dataset, audit), List::new(request, &book)?);
        if self.seat_at(&mut book, &id).await.is_ok() && book.desks[&id].goes_on_with(&list) {
            return Ok(id);
        }
        let permit = self.collector.permit().await;
        let stored = self.store.put(&list).await.map_err(store_status)?;
        permit.check("queue", vec![stored]).await?;
        let opened = Event::DeskOpened(Opened { ensemble, dataset, audit, list: stored });
        self.shell.commit(|scheduler, _| scheduler.record(opened)).await.map(|()| id)
    }

    pub async fn describe(&self, id: &str) -> Result<v1::Desk, Status> {
        let book = self.book_of(id).await?;
        Ok(v1::Desk { classes: book.desks[id].classes.clone(), ..self.find(id)?.0 })
    }

    pub async fn take(&self, hand: v1::Hand) -> Result<v1::Deal, Status> {
        let (mut book, now) = (self.book_of(&hand.desk).await?, Instant::now());
        let waiting = now < self.deals_from;
        let deal = book.deal(v1::Hand { want: if waiting { 0 } else { hand.want }, ..hand }, now).await?;
        Ok(v1::Deal { waiting, ..deal })
    }

    pub async fn give(&self, given: v1::Given) -> Result<(), Status> {
        let mut book = self.book_of(&given.desk).await?;
        let (clip, question) = book.desks[&given.desk].key(required(given.card.as_ref(), "card")?)?;
        let reply = book.judge(&given, &(clip, question.clone()), Instant::now())?;
        let answer = reply.map(|reply| Answer { clip, question, reply, from_source: false });
        answer.iter().for_each(|answer| book.hear(answer));
        // The book stays locked until the event is recorded, but not until it is stored.
        let stored = self.shell.commit(move |scheduler, _| {
            if let Some(answer) = answer {
                scheduler.record(Event::Answered(book.name.clone(), answer));
            }
            drop(book);
        });
        stored.await
    }

    pub async fn listen(&self, request: &v1::ClipRef) -> Result<v1::Excerpt, Status> {
        let clip: ClipId = parse(&request.clip)?;
        let (pieces, rate) = {
            let book = self.book_of(&request.desk).await?;
            (book.file(clip)?.recording.pieces.to_vec(), book.rate)
        };
        let heard = self.excerpts.read(&pieces, clip.first, CONTEXT).await.map_err(store_status)?;
        Ok(v1::Excerpt {
            samples: heard.samples.into_iter().flat_map(i16::to_le_bytes).collect(),
            rate: rate.hertz(),
            first: heard.clip.start as u32,
            length: heard.clip.len() as u32,
        })
    }

    /// A desk, and its stored list unless it is live.
    fn find(&self, id: &str) -> Result<(v1::Desk, Option<Digest>), Status> {
        let listed = self.shell.peek(|scheduler, _| scheduler.ledger().desks.get(id).cloned());
        let listed = listed.map(|opened| (view(&opened), Some(opened.list)));
        let live = || Some((Arc::unwrap_or_clone(self.shared().live.get(id)?.upgrade()?), None));
        listed.or_else(live).ok_or_else(|| match id.starts_with(live::LIVE) {
            // Its command opens it again after a restart, and a page must keep its answers until then.
            true => Status::unavailable("this desk is open only while its `tutti learn` runs"),
            false => Status::not_found("this queue is not open any more: run its command again"),
        })
    }

    /// The book that has the desk `id`.
    async fn book_of(&self, id: &str) -> Result<OwnedMutexGuard<Book>, Status> {
        let mut book = self.book(&parse(&self.find(id)?.0.dataset)?).await?;
        self.seat_at(&mut book, id).await.map(|()| book)
    }

    /// Sees to it that `book` has the desk `id` as it was last opened.
    async fn seat_at(&self, book: &mut Book, id: &str) -> Result<(), Status> {
        let (view, list) = self.find(id)?;
        if let Some(stored) = list.filter(|&list| book.desks.get(id).is_none_or(|desk| !desk.is_from(list))) {
            let list = self.store.get(stored).await.map_err(store_status)?;
            book.add(id.into(), Desk::listed(stored, list, view.audit));
        }
        Ok(())
    }

    /// A dataset's book, read again if more than answers has changed the dataset.
    async fn book(&self, name: &Name) -> Result<OwnedMutexGuard<Book>, Status> {
        let book = {
            let books = &mut self.shared().books;
            let is_wanted = |book: &Book| book.is_live() || book.used.elapsed() < BOOK_KEPT;
            books.retain(|_, book| {
                Arc::strong_count(book) > 1 || book.try_lock().is_ok_and(|book| is_wanted(&book))
            });
            books.entry(name.clone()).or_insert_with(|| Arc::new(Book::new(name.clone()).into())).clone()
        };
        let mut book = book.lock_owned().await;
        book.used = Instant::now();
        let outdated = self.shell.peek(|scheduler, _| {
            let ledger = scheduler.ledger();
            let version = *named(&ledger.datasets, "dataset", name)?;
            book.version = book.version.map(|known| self.latest(name, known));
            let unfolded = || ledger.answers.get(name).cloned().unwrap_or_default();
            Ok::<_, Status>((book.version != Some(version)).then(|| (version, unfolded())))
        })?;
        let Some((version, unfolded)) = outdated else { return Ok(book) };
        let dataset = self.store.dataset(version).await.map_err(|error| unreadable(name.as_str(), error))?;
        let read = tokio::task::spawn_blocking(move || {
            book.read(version, dataset, unfolded);
            book
        });
        Ok(read.await.map_err(std::io::Error::from)?)
    }

    /// The scheduler's lock may be held when this is taken, but never the other way round.
    fn shared(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().expect("no panic can happen under this lock")
    }
}

fn view(opened: &Opened) -> v1::Desk {
    let Opened { ensemble, dataset, audit, .. } = opened;
    v1::Desk {
        id: Opened::id(ensemble, dataset, *audit),
        ensemble: ensemble.to_string(),
        dataset: dataset.to_string(),
        audit: *audit,
        ..Default::default()
    }
}

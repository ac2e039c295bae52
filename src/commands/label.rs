//! `tutti label`.

use clap::Args;
use tracing::info;
use tutti_core::{Name, Strategy};
use tutti_proto::{required, v1};

use super::pages::{self, Opening};
use super::{audit, ensemble, forest, work};
use crate::args::{Detach, Queue};
use crate::error::{Error, Result};
use crate::session::Session;

/// A desk's list must fit in one message.
const MOST_CLIPS: i64 = 50_000;

#[derive(Args)]
pub struct Arguments {
    /// The ensemble
    name: Name,
    /// The dataset
    dataset: String,
    /// Label an audit's random sample, with the ensemble's guess hidden, in place of the queue
    #[arg(long, conflicts_with_all = ["strategy", "include_labelled"])]
    audit: bool,
    /// The most clips [default: 200; for an audit, as last drawn, or 100]
    #[arg(short = 'n', value_name = "N", value_parser = clap::value_parser!(u32).range(1..=MOST_CLIPS))]
    length: Option<u32>,
    /// The queue's order, as for `tutti queue`
    #[arg(long, default_value_t)]
    strategy: Strategy,
    /// Queue clips that have a label too, to have those labels checked
    #[arg(long)]
    include_labelled: bool,
    #[command(flatten)]
    opening: Opening,
}

pub async fn label(session: &mut Session, arguments: Arguments) -> Result<()> {
    let Arguments { name, dataset, audit, length, strategy, include_labelled, opening } = arguments;
    opening.check(session)?;
    let request = work::using_either(session, &name, Detach::default()).await?;
    let (result, voted) = work::vote(session, request, &dataset).await?;
    let ensemble = required(result.ensemble, "ensemble")?;
    let training = ensemble::training_set(session, &ensemble).await?;
    if !audit && forest::sound(&ensemble, &training.classes).is_some() {
        return Err(Error::mistake(format!(
            "a yes or a no is not a clip's class; `tutti learn` asks for those of {name}, least confident first"
        )));
    }
    let (offers, how): (Vec<_>, _) = if audit {
        let sample = audit::sample(session, &voted, &ensemble, length).await?;
        let clips = sample.open.iter().map(|&index| sample.dataset.id(&sample.dataset.clips[index]));
        (
            clips.map(|clip| v1::Offer { clip: clip.to_string(), guess: None }).collect(),
            sample.size.to_string(),
        )
    } else {
        let queue = Queue { length: length.unwrap_or(Queue::LENGTH), strategy, include_labelled };
        let offer = |index: usize| {
            let vote = voted.votes.each[index];
            let guess = v1::Guess {
                class: training.classes[usize::from(vote.class)].clone(),
                votes: vote.votes,
                members: ensemble.size() as u32,
                probability: vote.probability,
            };
            v1::Offer { clip: voted.dataset.id(&voted.dataset.clips[index]).to_string(), guess: Some(guess) }
        };
        let seed = session.settings.seed;
        let offers = voted.chosen(&training, queue, seed).into_iter().map(offer).collect();
        (offers, format!("{} {strategy} {include_labelled} {seed}", queue.length))
    };
    if offers.is_empty() {
        return Err(Error::mistake(format!("no clip of {} is left to label", voted.name)));
    }

    let request = v1::DeskRequest {
        ensemble: ensemble.name,
        dataset: voted.name.clone(),
        audit,
        classes: training.classes,
        offers,
        // The same members' predictions on the same clips.
        choice: format!("{how} {}", result.datasets[0].predictions.concat()),
        again: include_labelled,
    };
    let desk = session.call_on(async |to| to.labelling().open(request.clone()).await).await?.id;
    pages::serve(session, &opening, &tutti_web::desk_path(&desk)).await?;

    let hand = v1::Hand { desk, ..Default::default() };
    let deal = session.call_on(async |to| to.labelling().take(hand.clone()).await).await?;
    let (dataset, done, total) = (&voted.name, deal.done, deal.total());
    let next = match audit {
        true => format!("`tutti estimate {name} {dataset}` gives its interval"),
        false if ensemble.trees.is_some() => format!("`tutti learn {name} {dataset} --fit` learns from them"),
        false => format!("`tutti retrain {name} --with {dataset} --as NEW` trains on them"),
    };
    info!("{dataset}: {done} of {total} clips answered; {next}");
    Ok(())
}

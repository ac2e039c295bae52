//! Sums over a dataset's clips.

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::confidences::Confidences;
use crate::confusion::Confusion;
use crate::embeddings::Embeddings;
use crate::vote::{Ballot, bin_count};

/// All that the estimators need of one ensemble on one dataset, gathered clip by clip in bounded memory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub(crate) members: usize,
    pub(crate) all: Agreement,
    pub(crate) labelled: Agreement,
    pub(crate) by_label: Vec<OfClass>,
    pub(crate) confusion: Confusion,
    /// The same of the referee's calls.
    pub(crate) called: Confusion,
    pub(crate) trained_on: u64,
    not_probabilities: u64,
}

/// What can be known of some clips without their labels. An estimator sees nothing else of a dataset.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Agreement {
    /// Clips, by the number of members that dissent from the vote.
    pub bins: Vec<u64>,
    /// Clips, by the class voted for.
    pub predicted: Vec<u64>,
    /// Members' choices, by class.
    pub chosen: Vec<u64>,
    /// Ordered pairs of members that agree, summed over clips.
    pub pairs: u64,
    /// The probability that one member gives to another's choice, summed over those pairs and over clips.
    pub support: f64,
    /// The largest mean probability, summed over clips.
    pub confidence: f64,
    pub confidences: Confidences,
    pub embeddings: Embeddings,
    calls: Calls,
}

/// Sums over the clips that the referee has called.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Calls {
    /// Clips, by the class called.
    called: Vec<u64>,
    /// Members that chose that class.
    members: u64,
    /// Clips whose vote is that class.
    votes: u64,
}

impl Calls {
    fn clips(&self) -> u64 {
        self.called.iter().sum()
    }

    /// The share of the members' choices that the referee upholds, and that of the votes.
    pub fn upheld(&self, members: usize) -> [f64; 2] {
        [self.members as f64 / members as f64, self.votes as f64].map(|clips| clips / self.clips() as f64)
    }

    /// The share of the calls that each class got.
    pub fn shares(&self) -> Vec<f64> {
        shares(&self.called)
    }
}

/// Sums over the clips that have one label.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct OfClass {
    pub clips: u64,
    /// Ordered pairs of members that agree.
    pub pairs: u64,
    /// Members that chose the label.
    pub right_members: u64,
    /// Clips whose vote is the label.
    pub right_votes: u64,
}

impl Agreement {
    pub fn clips(&self) -> u64 {
        self.bins.iter().sum()
    }

    /// The referee's calls, if every clip has one.
    pub fn calls(&self) -> Option<&Calls> {
        Some(&self.calls).filter(|calls| calls.clips() == self.clips())
    }

    /// The share of the members' choices that each class got.
    pub fn shares(&self) -> Vec<f64> {
        shares(&self.chosen)
    }
}

fn shares(counts: &[u64]) -> Vec<f64> {
    let all = counts.iter().sum::<u64>() as f64;
    counts.iter().map(|&count| count as f64 / all).collect()
}

impl Tally {
    /// Whether both seem to be of the same labelled clips: the spread of confidences is all but a fingerprint.
    pub fn has_the_labelled_clips_of(&self, other: &Self) -> bool {
        (&self.labelled.confidences, &self.by_label) == (&other.labelled.confidences, &other.by_label)
    }

    /// A tally of no clips.
    ///
    /// # Panics
    /// If there are no members or no classes.
    pub fn new(members: usize, classes: usize) -> Self {
        assert!(members > 0 && classes > 0, "an ensemble has members and classes");
        let none = Agreement {
            bins: vec![0; bin_count(members, classes)],
            predicted: vec![0; classes],
            chosen: vec![0; classes],
            pairs: 0,
            support: 0.0,
            confidence: 0.0,
            confidences: Confidences::default(),
            embeddings: Embeddings::default(),
            calls: Calls { called: vec![0; classes], members: 0, votes: 0 },
        };
        Self {
            members,
            all: none.clone(),
            labelled: none,
            by_label: vec![OfClass::default(); classes],
            confusion: Confusion::default(),
            called: Confusion::default(),
            trained_on: 0,
            not_probabilities: 0,
        }
    }

    /// Adds a clip, from its probabilities `[member][class]`.
    ///
    /// # Panics
    /// If their shape, or the label, does not fit the members and classes given to [`Tally::new`].
    pub fn add(&mut self, probabilities: &[f32], label: Option<u16>) {
        self.add_called(probabilities, None, label);
    }

    /// [`add`](Self::add), with the [`Referee`](crate::Referee)'s call if the ensemble has one.
    pub fn add_called(&mut self, probabilities: &[f32], call: Option<u16>, label: Option<u16>) {
        let classes = self.by_label.len();
        assert_eq!(probabilities.len(), self.members * classes, "not a row for each member");
        if probabilities.iter().all(|p| (0.0..=1.0).contains(p)) {
            self.count(&Ballot::of(probabilities, classes), call, label);
        } else {
            self.not_probabilities += 1;
        }
    }

    pub(crate) fn count(&mut self, ballot: &Ballot, call: Option<u16>, label: Option<u16>) {
        let vote = ballot.vote();
        let confidence = ballot.means.iter().copied().fold(0.0, f64::max);
        let pairs: u64 = ballot.votes.iter().map(|&v| u64::from(v) * u64::from(v.saturating_sub(1))).sum();
        let for_choices: f64 =
            ballot.votes.iter().zip(&ballot.means).map(|(&v, mean)| f64::from(v) * mean).sum();
        let support = (self.members as f64 * for_choices - ballot.own).max(0.0);
        for agreement in [Some(&mut self.all), label.map(|_| &mut self.labelled)].into_iter().flatten() {
            agreement.bins[self.members - vote.votes as usize] += 1;
            agreement.predicted[usize::from(vote.class)] += 1;
            agreement.chosen.iter_mut().zip(&ballot.votes).for_each(|(sum, &votes)| *sum += u64::from(votes));
            agreement.pairs += pairs;
            agreement.support += support;
            agreement.confidence += confidence;
            agreement.confidences.add(confidence);
            if let Some(call) = call {
                agreement.calls.called[usize::from(call)] += 1;
                agreement.calls.members += u64::from(ballot.votes[usize::from(call)]);
                agreement.calls.votes += u64::from(vote.class == call);
            }
        }
        if let Some(label) = label {
            let class = &mut self.by_label[usize::from(label)];
            class.clips += 1;
            class.pairs += pairs;
            class.right_members += u64::from(ballot.votes[usize::from(label)]);
            class.right_votes += u64::from(vote.class == label);
            call.into_iter().for_each(|call| self.called.add_one(label, call));
            self.confusion.add(label, &ballot.votes);
        }
    }

    /// Takes in the embedding of a clip that was added. Embeddings are optional, and move no estimate: they
    /// show how like the calibration sets a dataset sounds.
    pub fn hear(&mut self, embedding: &[f32], is_labelled: bool) {
        self.all.embeddings.add(embedding);
        if is_labelled {
            self.labelled.embeddings.add(embedding);
        }
    }

    /// Counts a clip that was trained on, which takes no part in any figure.
    pub fn leave_out(&mut self) {
        self.trained_on += 1;
    }

    /// The tally of its labelled clips alone.
    pub fn of_labelled(self) -> Self {
        Self { all: self.labelled.clone(), ..self }
    }

    /// Refuses a tally that has nothing to measure, or is not of the `expected` members and classes.
    pub(crate) fn check(&self, name: &str, expected: (usize, usize)) -> Result<(), Error> {
        let (dataset, found) = (name.to_owned(), (self.members, self.by_label.len()));
        match (self.not_probabilities, self.all.clips(), self.trained_on) {
            _ if found != expected => Err(Error::OtherEnsemble { dataset, found, expected }),
            (clips @ 1.., ..) => Err(Error::NotProbabilities { dataset, clips }),
            (_, 0, 0) => Err(Error::Empty { dataset }),
            (_, 0, clips) => Err(Error::AllTrainedOn { dataset, clips }),
            _ => Ok(()),
        }
    }

    pub(crate) fn accuracy(&self) -> Option<f64> {
        // One division, so that a study's sweep gives the very same figure.
        let choices = self.labelled.clips() * self.members as u64;
        (choices > 0).then(|| self.confusion.right() as f64 / choices as f64)
    }

    pub(crate) fn vote_accuracy(&self) -> Option<f64> {
        self.share_of_labelled(self.by_label.iter().map(|class| class.right_votes).sum())
    }

    pub(crate) fn referee_accuracy(&self) -> Option<f64> {
        self.labelled.calls()?;
        self.share_of_labelled(self.called.right())
    }

    /// The accuracy of always answering with the commonest label.
    pub(crate) fn baseline(&self) -> Option<f64> {
        self.share_of_labelled(self.by_label.iter().map(|class| class.clips).max()?)
    }

    /// The vote's precision and recall for each class, on the labelled clips. Each is `None` where it is of no clips.
    pub(crate) fn precision_and_recall(&self) -> (Vec<Option<f64>>, Vec<Option<f64>>) {
        let share = |right: u64, clips: u64| (clips > 0).then(|| right as f64 / clips as f64);
        let classes = self.by_label.iter().zip(&self.labelled.predicted);
        classes
            .map(|(of, &predicted)| (share(of.right_votes, predicted), share(of.right_votes, of.clips)))
            .unzip()
    }

    fn share_of_labelled(&self, count: u64) -> Option<f64> {
        let clips = self.labelled.clips();
        (clips > 0).then(|| count as f64 / clips as f64)
    }
}

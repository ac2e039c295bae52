//! Sums over a dataset's clips.

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::vote::Ballot;

/// All that the estimators need of one ensemble on one dataset, gathered clip by clip in constant memory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub(crate) members: usize,
    pub(crate) all: Agreement,
    pub(crate) labelled: Agreement,
    /// Labelled clips, by class.
    pub(crate) labels: Vec<u64>,
    pub(crate) trained_on: u64,
    /// Members that chose the label, summed over clips.
    right_members: u64,
    /// Clips whose vote is the label.
    right_votes: u64,
    not_probabilities: u64,
}

/// What can be known of some clips without their labels. An estimator sees nothing else.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Agreement {
    /// Clips, by the number of members that dissent from the vote.
    pub bins: Vec<u64>,
    /// Clips, by the class voted for.
    pub predicted: Vec<u64>,
    /// The largest mean probability, summed over clips.
    pub confidence: f64,
}

impl Agreement {
    pub fn clips(&self) -> u64 {
        self.bins.iter().sum()
    }
}

impl Tally {
    /// Whether both seem to be of the same labelled clips: a sum of confidences is all but a fingerprint.
    pub(crate) fn has_the_labelled_clips_of(&self, other: &Self) -> bool {
        (&self.labelled, &self.labels) == (&other.labelled, &other.labels)
    }

    /// A tally of no clips.
    ///
    /// # Panics
    /// If there are no members or no classes.
    pub fn new(members: usize, classes: usize) -> Self {
        assert!(members > 0 && classes > 0, "an ensemble has members and classes");
        // The leading class has at least an even share of the votes.
        let bins = members - members.div_ceil(classes) + 1;
        let none = Agreement { bins: vec![0; bins], predicted: vec![0; classes], confidence: 0.0 };
        Self {
            members,
            all: none.clone(),
            labelled: none,
            labels: vec![0; classes],
            trained_on: 0,
            right_members: 0,
            right_votes: 0,
            not_probabilities: 0,
        }
    }

    /// Adds a clip, from its probabilities `[member][class]`.
    ///
    /// # Panics
    /// If their shape, or the label, does not fit the members and classes given to [`Tally::new`].
    pub fn add(&mut self, probabilities: &[f32], label: Option<u16>) {
        let classes = self.labels.len();
        assert_eq!(probabilities.len(), self.members * classes, "not a row for each member");
        if !probabilities.iter().all(|p| (0.0..=1.0).contains(p)) {
            self.not_probabilities += 1;
            return;
        }
        let ballot = Ballot::of(probabilities, classes);
        let vote = ballot.vote();
        let confidence = ballot.means.iter().copied().fold(0.0, f64::max);
        for agreement in [Some(&mut self.all), label.map(|_| &mut self.labelled)].into_iter().flatten() {
            agreement.bins[self.members - vote.votes as usize] += 1;
            agreement.predicted[usize::from(vote.class)] += 1;
            agreement.confidence += confidence;
        }
        if let Some(label) = label {
            self.labels[usize::from(label)] += 1;
            self.right_members += u64::from(ballot.votes[usize::from(label)]);
            self.right_votes += u64::from(vote.class == label);
        }
    }

    /// Counts a clip that was trained on, which takes no part in any figure.
    pub fn leave_out(&mut self) {
        self.trained_on += 1;
    }

    /// Refuses a tally that has nothing to measure, or is not of the `expected` members and classes.
    pub(crate) fn check(&self, name: &str, expected: (usize, usize)) -> Result<(), Error> {
        let (dataset, found) = (name.to_owned(), (self.members, self.labels.len()));
        match (self.not_probabilities, self.all.clips(), self.trained_on) {
            _ if found != expected => Err(Error::OtherEnsemble { dataset, found, expected }),
            (clips @ 1.., ..) => Err(Error::NotProbabilities { dataset, clips }),
            (_, 0, 0) => Err(Error::Empty { dataset }),
            (_, 0, clips) => Err(Error::AllTrainedOn { dataset, clips }),
            _ => Ok(()),
        }
    }

    pub(crate) fn accuracy(&self) -> Option<f64> {
        self.share_of_labelled(self.right_members).map(|members| members / self.members as f64)
    }

    pub(crate) fn vote_accuracy(&self) -> Option<f64> {
        self.share_of_labelled(self.right_votes)
    }

    /// The accuracy of always answering with the commonest label.
    pub(crate) fn baseline(&self) -> Option<f64> {
        self.share_of_labelled(*self.labels.iter().max()?)
    }

    fn share_of_labelled(&self, count: u64) -> Option<f64> {
        let clips = self.labelled.clips();
        (clips > 0).then(|| count as f64 / clips as f64)
    }
}

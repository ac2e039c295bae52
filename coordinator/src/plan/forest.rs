//! The plans of features, and of a forest over some datasets.

use tutti_core::{Digest, Extractor, Task};

use super::{Counted, Phase, Planner};
use crate::job::{Input, Trees};

impl Planner<'_> {
    /// The features of each of the input's parts.
    pub(super) fn features(&mut self, extractor: Extractor, input: &Input) -> Vec<Digest> {
        // VGGish takes some fifty times as long on a clip as a member does.
        let work = if matches!(extractor, Extractor::Vggish(_)) { 50 } else { 1 };
        let features = |&(part, clips): &(Digest, u32)| match extractor {
            Extractor::Table => part,
            _ => self.ask(Phase::Extracting, Task::Extract { extractor, part }, clips.into(), work),
        };
        input.parts.iter().map(features).collect()
    }

    pub(super) fn forest(&mut self, trees: &Trees, input: &Input) -> Counted {
        let features = self.features(trees.extractor, input);
        let classify =
            |features| self.ask(Phase::Predicting, Task::Classify { forest: trees.forest, features }, 1, 1);
        let predictions: Vec<_> = features.into_iter().map(classify).collect();
        let votes = self.count(Task::Vote { predictions: predictions.clone() }, predictions.len());
        let audit = self.audit(trees.set, input, &predictions);
        Counted { predictions, votes: Some(votes), tallied: None, audit, rtq: Vec::new() }
    }
}

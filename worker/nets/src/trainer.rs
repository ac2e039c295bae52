//! Trains one member, a step at a time.

use burn::tensor::Tensor;
use rayon::prelude::*;
use tutti_core::{FRAMES, FREQUENCIES, MemberSpec, SPECTROGRAM_LEN};
use tutti_store::{Checkpoint, Member};

use crate::adadelta::Adadelta;
use crate::layers::STATISTICS_LEN;
use crate::parameters::{self, Tensors, read, upload};
use crate::trunk::TrainingTrunk;
use crate::{Engine, Error, head};

/// A training set, in the same order every time.
pub trait Examples: Sync {
    /// How many clips it has.
    fn count(&self) -> usize;
    /// How many classes it has.
    fn classes(&self) -> usize;
    /// A clip's class.
    fn class(&self, index: usize) -> usize;
    /// Writes a clip's spectrogram: [`SPECTROGRAM_LEN`] values. Called from several threads at once.
    fn spectrogram(&self, index: usize, out: &mut [f32]);
}

/// A member in training. Call [`step`](Self::step) until [`position`](Self::position) reaches the
/// recipe's steps, then [`finish`](Self::finish).
///
/// The last epoch's worth of steps changes no weight: it averages the statistics that inference uses.
/// A step that fails leaves the trainer as it was.
pub struct Trainer {
    engine: Engine,
    spec: MemberSpec,
    classes: usize,
    step: u64,
    /// Clips in the training set; zero until the first step shows it.
    examples: u64,
    optimizer: Adadelta,
    losses: Vec<f32>,
    loss_sum: f32,
    statistics: Vec<f32>,
    /// An epoch, and the order of its examples.
    order: Option<(u64, Vec<usize>)>,
    /// Made by the first step, which knows the size of a batch.
    trunk: Option<TrainingTrunk>,
    /// The last batch's memory, for the next.
    spare: Vec<f32>,
}

impl Trainer {
    /// A member with its initial weights.
    pub fn new(engine: &Engine, spec: MemberSpec, classes: usize) -> Result<Self, Error> {
        let start = Checkpoint {
            weights: parameters::initial(&spec.draws().of("weights"), classes),
            gradient_squares: parameters::zeros(classes),
            update_squares: parameters::zeros(classes),
            statistics: vec![0.0; STATISTICS_LEN],
            ..Checkpoint::default()
        };
        Self::resume(engine, spec, &start)
    }

    /// A member as it was at a checkpoint.
    pub fn resume(engine: &Engine, spec: MemberSpec, checkpoint: &Checkpoint) -> Result<Self, Error> {
        engine.check(spec.recipe.precision)?;
        parameters::check_statistics(&checkpoint.statistics)?;
        let classes = parameters::classes(&checkpoint.weights);
        let load = |stored| parameters::check(stored, classes).map(|()| Tensors::new(stored, &engine.device));
        let optimizer = Adadelta {
            weights: load(&checkpoint.weights)?,
            gradient_squares: load(&checkpoint.gradient_squares)?,
            update_squares: load(&checkpoint.update_squares)?,
        };
        Ok(Self {
            engine: engine.clone(),
            spec,
            classes,
            step: checkpoint.step,
            examples: checkpoint.examples,
            optimizer,
            losses: checkpoint.losses.clone(),
            loss_sum: checkpoint.loss_sum,
            statistics: checkpoint.statistics.clone(),
            order: None,
            trunk: None,
            spare: Vec::new(),
        })
    }

    /// Steps done.
    pub fn position(&self) -> u64 {
        self.step
    }

    /// Takes the next step.
    pub fn step(&mut self, examples: &dyn Examples) -> Result<(), Error> {
        self.check(examples)?;
        let (recipe, count) = (self.spec.recipe, examples.count() as u64);
        let (clips, steps_in_epoch) = (recipe.batch_of(count) as usize, recipe.steps_in_epoch(count));
        let (epoch, step_in_epoch) = (self.step / steps_in_epoch, self.step % steps_in_epoch);
        let trunk = match &self.trunk {
            Some(trunk) => trunk.clone(),
            None => self.trunk.insert(TrainingTrunk::new(&self.engine, recipe.precision, clips)?).clone(),
        };
        let chosen = self.order(epoch, examples.count())[step_in_epoch as usize * clips..][..clips].to_vec();
        let (spectrograms, labels) = self.batch(examples, &chosen)?;

        if epoch < recipe.epochs.get().into() {
            self.loss_sum += self.learn(&trunk, spectrograms.clone(), &labels)?;
            if step_in_epoch + 1 == steps_in_epoch {
                self.losses.push(std::mem::take(&mut self.loss_sum) / steps_in_epoch as f32);
            }
        } else {
            self.measure(&trunk, spectrograms.clone(), steps_in_epoch)?;
        }
        self.spare = trunk.reclaim(spectrograms);
        self.examples = count;
        self.step += 1;
        Ok(())
    }

    /// All that [`resume`](Self::resume) needs.
    pub fn checkpoint(&self) -> Result<Checkpoint, Error> {
        Ok(Checkpoint {
            step: self.step,
            examples: self.examples,
            weights: self.optimizer.weights.read()?,
            gradient_squares: self.optimizer.gradient_squares.read()?,
            update_squares: self.optimizer.update_squares.read()?,
            losses: self.losses.clone(),
            loss_sum: self.loss_sum,
            statistics: self.statistics.clone(),
        })
    }

    /// The trained member, once every step is done.
    pub fn finish(self) -> Result<Member, Error> {
        let steps = self.spec.recipe.steps(self.examples.max(1));
        if self.step != steps {
            return Err(Error::Mismatch { what: "finished steps", expected: steps, found: self.step });
        }
        Ok(Member {
            weights: self.optimizer.weights.read()?,
            statistics: self.statistics,
            losses: self.losses,
        })
    }

    fn check(&self, examples: &dyn Examples) -> Result<(), Error> {
        if examples.count() == 0 {
            return Err(Error::Empty("examples"));
        }
        Error::unless_equal("classes", self.classes, examples.classes())?;
        if self.step > 0 {
            Error::unless_equal("examples", self.examples as usize, examples.count())?;
        }
        if self.step < self.spec.recipe.steps(examples.count() as u64) {
            Ok(())
        } else {
            Err(Error::Finished)
        }
    }

    fn order(&mut self, epoch: u64, count: usize) -> &[usize] {
        self.order.take_if(|(cached, order)| (*cached, order.len()) != (epoch, count));
        let (_, order) = self.order.get_or_insert_with(|| {
            let mut order: Vec<_> = (0..count).collect();
            self.spec.draws().of("order").at(epoch).shuffle(&mut order);
            (epoch, order)
        });
        order
    }

    fn batch(&mut self, examples: &dyn Examples, chosen: &[usize]) -> Result<(Tensor<3>, Vec<usize>), Error> {
        let label = |&example| match examples.class(example) {
            class if class < self.classes => Ok(class),
            class => Err(Error::NoSuchClass { example, class, classes: self.classes }),
        };
        let labels = chosen.iter().map(label).collect::<Result<_, _>>()?;
        let mut values = std::mem::take(&mut self.spare);
        values.resize(chosen.len() * SPECTROGRAM_LEN, 0.0);
        values.par_chunks_mut(SPECTROGRAM_LEN).zip(chosen).try_for_each(|(out, &example)| {
            examples.spectrogram(example, out);
            Error::unless_finite("a clip's spectrogram is", out)
        })?;
        Ok((upload(values, [chosen.len(), FRAMES, FREQUENCIES], &self.engine.device), labels))
    }

    /// Updates the weights, and returns the loss from before.
    fn learn(
        &mut self,
        trunk: &TrainingTrunk,
        spectrograms: Tensor<3>,
        labels: &[usize],
    ) -> Result<f32, Error> {
        let dropout = self.spec.draws().of("dropout").at(self.step);
        let dropout = head::dropout(dropout, labels.len(), &self.engine.device);
        let pass = Pass::new(trunk, &self.optimizer.weights, spectrograms, dropout, labels);
        let next = self.optimizer.step(pass.gradients);

        // ReLU and pooling can hide a NaN from the loss, and a gradient whose square overflows freezes its
        // weight without a sign.
        let sums = [pass.statistics.sum(), pass.loss, next.gradient_squares.sum(), next.weights.sum()];
        let sums = read(Tensor::cat(sums.to_vec(), 0))?;
        let names = ["a batch-norm statistic is", "the loss is", "a gradient is", "a weight is"];
        if let Some((_, what)) = sums.iter().zip(names).find(|(sum, _)| !sum.is_finite()) {
            return Err(Error::Diverged { step: self.step, what });
        }
        self.optimizer = next;
        Ok(sums[1])
    }

    /// Adds a batch's share to the averaged statistics.
    fn measure(&mut self, trunk: &TrainingTrunk, spectrograms: Tensor<3>, batches: u64) -> Result<(), Error> {
        let (_, statistics) = trunk.forward(spectrograms, self.optimizer.weights.trunk.clone());
        let statistics = read(statistics)?;
        if !statistics.iter().all(|statistic| statistic.is_finite()) {
            return Err(Error::Diverged { step: self.step, what: "a batch-norm statistic is" });
        }
        for (average, statistic) in self.statistics.iter_mut().zip(statistics) {
            *average += statistic / batches as f32;
        }
        Ok(())
    }
}

/// What a batch gives on its way forward and back through the whole network.
pub(crate) struct Pass {
    pub statistics: Tensor<1>,
    pub loss: Tensor<1>,
    pub gradients: Tensors,
}

impl Pass {
    pub fn new(
        trunk: &TrainingTrunk,
        weights: &Tensors,
        spectrograms: Tensor<3>,
        dropout: Tensor<2>,
        labels: &[usize],
    ) -> Self {
        let track = |weights: &Tensor<1>| weights.clone().autodiff().require_grad();
        let tracked = Tensors { trunk: track(&weights.trunk), head: track(&weights.head) };
        let (features, statistics) = trunk.forward(spectrograms.autodiff(), tracked.trunk.clone());
        let loss = head::loss(head::logits(features * dropout.autodiff(), tracked.head.clone()), labels);
        let mut all = loss.backward();
        let mut gradient =
            |of: Tensor<1>| of.grad_remove(&mut all).expect("the loss depends on both tensors");
        let gradients = Tensors { trunk: gradient(tracked.trunk), head: gradient(tracked.head) };
        Self { statistics: statistics.without_autodiff(), loss: loss.without_autodiff(), gradients }
    }
}

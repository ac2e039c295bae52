//! Trains one member, a step at a time.

use burn::tensor::{Tensor, Transaction};
use tutti_core::MemberSpec;
use tutti_store::{Checkpoint, Member, Parameters};

use crate::adadelta::Adadelta;
use crate::feed::Feed;
use crate::layers::STATISTICS_LEN;
use crate::parameters::{self, Tensors};
use crate::trunk::TrainingTrunk;
use crate::{Engine, Error, Examples, head};

/// Steps that a GPU is given before the host waits to see how they went.
const STEPS_AHEAD: usize = 16;

/// A member in training. Call [`step`](Self::step) until [`position`](Self::position) reaches the
/// recipe's steps, then [`finish`](Self::finish).
///
/// The last epoch's worth of steps changes no weight: it averages the statistics that inference uses.
///
/// On a GPU a step is only queued, and its failure shows in a later call. Either way the trainer goes back to
/// the last step that is known to be sound, and nothing later reaches a checkpoint or a member.
pub struct Trainer {
    engine: Engine,
    spec: MemberSpec,
    classes: usize,
    /// Steps that are known to be sound. What follows, down to `statistics`, is as they left it.
    settled: u64,
    /// Clips in the training set; zero until the first step shows it.
    examples: u64,
    optimizer: Adadelta,
    losses: Vec<f32>,
    loss_sum: f32,
    statistics: Vec<f32>,
    ahead: Option<Ahead>,
    /// An epoch, and the order of its examples.
    order: Option<(u64, Vec<usize>)>,
    /// Made by the first step, which knows the size of a batch.
    equipment: Option<(TrainingTrunk, Feed)>,
}

/// Steps whose results are still on the device.
struct Ahead {
    optimizer: Adadelta,
    /// Each step's loss or, in the last pass, its statistics.
    results: Vec<Tensor<1>>,
    /// The sum of their statistics, which is finite only if all were.
    watched: Tensor<1>,
}

impl Trainer {
    /// A member with its initial weights.
    pub fn new(engine: &Engine, spec: MemberSpec, classes: usize) -> Result<Self, Error> {
        Self::warm(engine, spec, parameters::initial(&spec.draws().of("weights"), classes))
    }

    /// A member that starts from `weights`, with an optimizer that remembers nothing.
    pub fn warm(engine: &Engine, spec: MemberSpec, weights: Parameters) -> Result<Self, Error> {
        let classes = parameters::classes(&weights);
        let start = Checkpoint {
            weights,
            gradient_squares: parameters::zeros(classes),
            update_squares: parameters::zeros(classes),
            statistics: vec![0.0; STATISTICS_LEN],
            ..Checkpoint::default()
        };
        Self::resume(engine, spec, &start)
    }

    /// A member as it was at a checkpoint.
    pub fn resume(engine: &Engine, spec: MemberSpec, checkpoint: &Checkpoint) -> Result<Self, Error> {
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
            settled: checkpoint.step,
            examples: checkpoint.examples,
            optimizer,
            losses: checkpoint.losses.clone(),
            loss_sum: checkpoint.loss_sum,
            statistics: checkpoint.statistics.clone(),
            ahead: None,
            order: None,
            equipment: None,
        })
    }

    /// Steps taken.
    pub fn position(&self) -> u64 {
        self.settled + self.ahead.as_ref().map_or(0, |ahead| ahead.results.len() as u64)
    }

    /// Takes the next step.
    pub fn step(&mut self, examples: &dyn Examples) -> Result<(), Error> {
        self.check(examples)?;
        let (recipe, count, step) = (self.spec.recipe, examples.count() as u64, self.position());
        let (clips, steps_in_epoch) = (recipe.batch_of(count) as usize, recipe.steps_in_epoch(count));
        let (epoch, step_in_epoch) = (step / steps_in_epoch, step % steps_in_epoch);
        let chosen = self.order(epoch, examples.count())[step_in_epoch as usize * clips..][..clips].to_vec();
        let labels = self.labels(examples, &chosen)?;
        let (trunk, feed) = match &mut self.equipment {
            Some(equipment) => equipment,
            // The trunk's memory comes first, since the spectrograms can do without theirs.
            none => none.insert((
                TrainingTrunk::new(&self.engine, recipe.precision, clips)?,
                Feed::new(&self.engine, examples)?,
            )),
        };
        let spectrograms = feed.batch(&self.engine, examples, &chosen)?;

        let (mut optimizer, mut results, watched) = match self.ahead.take() {
            Some(Ahead { optimizer, results, watched }) => (optimizer, results, Some(watched)),
            None => (self.optimizer.clone(), Vec::new(), None),
        };
        let statistics = if epoch < recipe.epochs.get().into() {
            let dropout = head::dropout(self.spec.draws().of("dropout").at(step), clips, &self.engine.device);
            let pass = Pass::new(trunk, &optimizer.weights, spectrograms, dropout, &labels);
            optimizer = optimizer.step(pass.gradients);
            results.push(pass.loss);
            pass.statistics
        } else {
            let (_, statistics) = trunk.forward(spectrograms, optimizer.weights.trunk.clone());
            results.push(statistics.clone());
            statistics
        };
        let is_due = results.len() >= STEPS_AHEAD || !self.engine.is_gpu();
        let watched = watched.into_iter().fold(statistics, |sum, earlier| sum + earlier);
        (self.ahead, self.examples) = (Some(Ahead { optimizer, results, watched }), count);
        if is_due { self.settle() } else { Ok(()) }
    }

    /// The mean loss of each epoch that has been settled.
    pub fn losses(&self) -> &[f32] {
        &self.losses
    }

    /// Waits for the steps that have been taken, and fails if any was not sound.
    pub fn settle(&mut self) -> Result<(), Error> {
        let last = self.position().saturating_sub(1);
        let Some(Ahead { optimizer, results, watched }) = self.ahead.take() else { return Ok(()) };
        // ReLU and pooling can hide a NaN from the loss, and a gradient whose square overflows freezes its
        // weight without a sign. Neither a weight nor that square becomes finite again.
        let sums = [watched, optimizer.gradient_squares.condensed(), optimizer.weights.condensed()];
        let all = sums.into_iter().chain(results).fold(Transaction::default(), Transaction::register);
        let all = all.try_execute().map_err(Error::unreadable)?;
        let all: Vec<Vec<f32>> = all.iter().map(|values| values.iter().collect()).collect();
        let (sums, results) = all.split_at(3);
        let watched = [
            (&sums[0], "a batch-norm statistic is"),
            (&results.concat(), "the loss is"),
            (&sums[1], "a gradient is"),
            (&sums[2], "a weight is"),
        ];
        if let Some((_, what)) =
            watched.iter().find(|(values, _)| !values.iter().all(|value| value.is_finite()))
        {
            return Err(Error::Diverged { step: last, what });
        }
        self.optimizer = optimizer;
        results.iter().for_each(|result| self.record(result));
        Ok(())
    }

    /// All that [`resume`](Self::resume) needs.
    pub fn checkpoint(&mut self) -> Result<Checkpoint, Error> {
        self.settle()?;
        Ok(Checkpoint {
            step: self.settled,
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
    pub fn finish(mut self) -> Result<Member, Error> {
        self.settle()?;
        let steps = self.spec.recipe.steps(self.examples.max(1));
        if self.settled != steps {
            return Err(Error::Mismatch { what: "finished steps", expected: steps, found: self.settled });
        }
        Ok(Member {
            weights: self.optimizer.weights.read()?,
            statistics: self.statistics,
            losses: self.losses,
        })
    }

    /// Counts a sound step: its loss toward its epoch's, or its statistics toward their average.
    fn record(&mut self, result: &[f32]) {
        let steps_in_epoch = self.spec.recipe.steps_in_epoch(self.examples);
        let epoch = self.settled / steps_in_epoch;
        self.settled += 1;
        if epoch < self.spec.recipe.epochs.get().into() {
            self.loss_sum += result[0];
            if self.settled.is_multiple_of(steps_in_epoch) {
                self.losses.push(std::mem::take(&mut self.loss_sum) / steps_in_epoch as f32);
            }
        } else {
            for (average, statistic) in self.statistics.iter_mut().zip(result) {
                *average += statistic / steps_in_epoch as f32;
            }
        }
    }

    fn check(&self, examples: &dyn Examples) -> Result<(), Error> {
        if examples.count() == 0 {
            return Err(Error::Empty("examples"));
        }
        Error::unless_equal("classes", self.classes, examples.classes())?;
        if self.position() > 0 {
            Error::unless_equal("examples", self.examples as usize, examples.count())?;
        }
        if self.position() < self.spec.recipe.steps(examples.count() as u64) {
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

    fn labels(&self, examples: &dyn Examples, chosen: &[usize]) -> Result<Vec<usize>, Error> {
        let label = |&example| match examples.class(example) {
            class if class < self.classes => Ok(class),
            class => Err(Error::NoSuchClass { example, class, classes: self.classes }),
        };
        chosen.iter().map(label).collect()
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

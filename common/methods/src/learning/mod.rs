//! Learning a sound from few labels, as Mendez Mendez, Wang and Bello do: a random forest on fixed features asks
//! for the label of the clip that it is least confident of, and is refitted after each answer.
//!
//! A [`Learner`] takes one turn of that loop, and [`simulate`] runs it against labels that are known.

mod features;
mod forest;
mod learner;
mod simulation;
mod split;
mod tree;

pub use self::features::Features;
pub use self::forest::{Forest, MAX_CLASSES, TREES};
pub use self::learner::{Learner, Turn};
pub use self::simulation::{Asked, Curve, Problem, Setup, Simulation, Start, TooFew, Trial, simulate};

/// A row of some [`Features`], and its class.
pub type Labelled = (usize, u16);

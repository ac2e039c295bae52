//! Adadelta (Zeiler, 2012) at a rate of one, with Keras's constants.

use burn::tensor::Tensor;

use crate::parameters::Tensors;

const RHO: f32 = 0.95;
const EPSILON: f32 = 1e-7;

/// Weights, and what the optimizer remembers about each.
#[derive(Clone)]
pub struct Adadelta {
    pub weights: Tensors,
    pub gradient_squares: Tensors,
    pub update_squares: Tensors,
}

impl Adadelta {
    /// The state one step on.
    pub fn step(&self, gradients: Tensors) -> Self {
        let state = [&self.weights, &self.gradient_squares, &self.update_squares];
        let trunk = step(state.map(|tensors| tensors.trunk.clone()), gradients.trunk);
        let head = step(state.map(|tensors| tensors.head.clone()), gradients.head);
        let [weights, gradient_squares, update_squares] =
            [0, 1, 2].map(|n| Tensors { trunk: trunk[n].clone(), head: head[n].clone() });
        Self { weights, gradient_squares, update_squares }
    }
}

fn step([weights, gradient_squares, update_squares]: [Tensor<1>; 3], gradient: Tensor<1>) -> [Tensor<1>; 3] {
    let average = |old: Tensor<1>, new: Tensor<1>| new.clone() * new * (1.0 - RHO) + old * RHO;
    let gradient_squares = average(gradient_squares, gradient.clone());
    let update =
        gradient * ((update_squares.clone() + EPSILON) / (gradient_squares.clone() + EPSILON)).sqrt();
    let update_squares = average(update_squares, update.clone());
    [weights - update, gradient_squares, update_squares]
}

//! A network's parameters: their first values, their checks, and their way to and from a device.

use burn::tensor::{Device, Tensor, TensorData};
use tutti_core::Draws;
use tutti_store::{Member, Parameters};

use crate::Error;
use crate::layers::{FEATURES, LAYERS, STATISTICS_LEN, TRUNK_LEN};

/// Rows of the head's matrix: one for each feature, then the biases.
pub const HEAD_ROWS: usize = FEATURES + 1;

/// Glorot-uniform kernels, gammas of one, and zeros elsewhere.
pub fn initial(draws: &Draws, classes: usize) -> Parameters {
    let glorot = |values: &mut [f32], mut draws: Draws, fans: usize| {
        let limit = (6.0 / fans as f32).sqrt();
        values.fill_with(|| draws.between(-limit, limit));
    };
    let mut weights = zeros(classes);
    for layer in &LAYERS {
        let (own, [kernel, _, gamma, _]) = (&mut weights.trunk[layer.parameters()], layer.parts());
        let fans = layer.kernel[0] * layer.kernel[1] * (layer.inputs + layer.filters);
        glorot(&mut own[kernel], draws.of("trunk").at(layer.index as u64), fans);
        own[gamma].fill(1.0);
    }
    glorot(&mut weights.head[..FEATURES * classes], draws.of("head"), FEATURES + classes);
    weights
}

pub fn zeros(classes: usize) -> Parameters {
    Parameters { trunk: vec![0.0; TRUNK_LEN], head: vec![0.0; HEAD_ROWS * classes] }
}

/// How many classes these parameters are for.
pub fn classes(parameters: &Parameters) -> usize {
    parameters.head.len() / HEAD_ROWS
}

/// Checks that stored parameters are finite, and those of an SCNN-18 with so many classes.
pub fn check(parameters: &Parameters, classes: usize) -> Result<(), Error> {
    if classes == 0 {
        return Err(Error::Empty("classes"));
    }
    Error::unless_equal("parameters in the trunk", TRUNK_LEN, parameters.trunk.len())?;
    Error::unless_equal("classes", classes, self::classes(parameters))?;
    Error::unless_equal("parameters in the head", HEAD_ROWS * classes, parameters.head.len())?;
    Error::unless_finite("a stored parameter is", &parameters.trunk)?;
    Error::unless_finite("a stored parameter is", &parameters.head)
}

pub fn check_statistics(statistics: &[f32]) -> Result<(), Error> {
    Error::unless_equal("batch-norm statistics", STATISTICS_LEN, statistics.len())?;
    Error::unless_finite("a stored batch-norm statistic is", statistics)
}

pub fn check_member(member: &Member, classes: usize) -> Result<(), Error> {
    check(&member.weights, classes)?;
    check_statistics(&member.statistics)
}

/// [`Parameters`] on a device.
#[derive(Clone)]
pub struct Tensors {
    pub trunk: Tensor<1>,
    pub head: Tensor<1>,
}

impl Tensors {
    pub fn new(parameters: &Parameters, device: &Device) -> Self {
        Self { trunk: flat(&parameters.trunk, device), head: flat(&parameters.head, device) }
    }

    pub fn read(&self) -> Result<Parameters, Error> {
        Ok(Parameters { trunk: read(self.trunk.clone())?, head: read(self.head.clone())? })
    }

    /// Far fewer values, which are all finite only if these are. A GPU would give one whole sum to one thread.
    pub fn condensed(&self) -> Tensor<1> {
        let sums = self.trunk.clone().reshape([64, TRUNK_LEN / 64]).sum_dim(0).flatten(0, 1);
        Tensor::cat(vec![sums, self.head.clone()], 0)
    }
}

pub fn upload<const D: usize>(values: Vec<f32>, shape: [usize; D], device: &Device) -> Tensor<D> {
    Tensor::from_data(TensorData::new(values, shape), device)
}

pub fn flat(values: &[f32], device: &Device) -> Tensor<1> {
    upload(values.to_vec(), [values.len()], device)
}

pub fn read<const D: usize>(tensor: Tensor<D>) -> Result<Vec<f32>, Error> {
    tensor.try_into_vec_as().map_err(Error::unreadable)
}

//! Members as safetensors files, under PyTorch's names and in its layouts.

use std::collections::HashMap;

use burn::tensor::Device;
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use tutti_store::Member;

use crate::Error;
use crate::layers::{FEATURES, LAYERS};
use crate::parameters::{check_member, flat, read, upload};
use crate::trunk::plain::filter_major;

/// A member as the `state_dict` of the PyTorch module in docs/model.md. The metadata key `classes` holds
/// the class names as a JSON array. The same member always gives the same bytes.
pub fn to_safetensors(member: &Member, classes: &[String]) -> Result<Vec<u8>, Error> {
    check_member(member, classes.len())?;
    let device = Device::flex();
    let mut tensors = Vec::new();
    for layer in &LAYERS {
        let name = |part| format!("blocks.{}.{part}", layer.index);
        let [kernel, bias, gamma, beta] = layer.split(&member.weights.trunk);
        let kernel = filter_major(layer, flat(kernel, &device));
        tensors.push((name("conv.weight"), kernel.dims().to_vec(), read(kernel)?));
        let (mean, variance) = member.statistics[layer.statistics()].split_at(layer.filters);
        let vectors = [
            ("conv.bias", bias),
            ("norm.weight", gamma),
            ("norm.bias", beta),
            ("norm.running_mean", mean),
            ("norm.running_var", variance),
        ];
        tensors.extend(vectors.map(|(part, values)| (name(part), vec![layer.filters], values.to_vec())));
    }
    let (dense, bias) = member.weights.head.split_at(FEATURES * classes.len());
    let dense = upload(dense.to_vec(), [FEATURES, classes.len()], &device).transpose();
    tensors.push(("dense.weight".into(), dense.dims().to_vec(), read(dense)?));
    tensors.push(("dense.bias".into(), vec![classes.len()], bias.to_vec()));

    let view = |dtype, shape, bytes| TensorView::new(dtype, shape, bytes).expect("the shape fits the values");
    let floats = tensors.iter().map(|(name, shape, values)| {
        (name.clone(), view(Dtype::F32, shape.clone(), bytemuck::cast_slice(values)))
    });
    // PyTorch's batch norm keeps this count in its state, and does not use it in inference.
    let counts = LAYERS.iter().map(|layer| {
        (format!("blocks.{}.norm.num_batches_tracked", layer.index), view(Dtype::I64, vec![], &[0; 8]))
    });
    // A second key would be written in the hash map's order, which changes from run to run.
    let metadata = HashMap::from([("classes".to_owned(), serde_json::json!(classes).to_string())]);
    Ok(safetensors::serialize(floats.chain(counts), Some(metadata)).expect("the views are well formed"))
}

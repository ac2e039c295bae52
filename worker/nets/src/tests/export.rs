//! The safetensors file.

use safetensors::SafeTensors;

use super::{MEMBER, uniform};
use crate::{Error, to_safetensors};

#[test]
fn export_has_pytorch_s_names_and_layouts() {
    let classes = ["no \"song\"".to_owned(), "歌".to_owned()];
    let bytes = to_safetensors(&MEMBER, &classes).unwrap();
    assert!(bytes == to_safetensors(&MEMBER, &classes).unwrap());
    let (_, header) = SafeTensors::read_metadata(&bytes).unwrap();
    assert_eq!(
        serde_json::from_str::<Vec<String>>(&header.metadata().as_ref().unwrap()["classes"]).unwrap(),
        classes
    );

    let file = SafeTensors::deserialize(&bytes).unwrap();
    assert_eq!(file.len(), 18 * 7 + 2);
    let check = |name, shape: &[usize], at: usize, expected: f64| {
        let tensor = file.tensor(name).unwrap();
        assert_eq!(tensor.shape(), shape);
        assert_eq!(bytemuck::pod_collect_to_vec::<u8, f32>(tensor.data())[at], expected as f32, "{name}");
    };
    // Filter 9, input 5, row 2, column 0.
    let weight = uniform(170, (2 * 2 * 256 + 5) * 256 + 9) * (6.0_f64 / 1536.0).sqrt();
    check("blocks.16.conv.weight", &[256, 256, 3, 2], ((9 * 256 + 5) * 3 + 2) * 2, weight);
    check("blocks.7.conv.bias", &[128], 3, 0.1 * uniform(81, 3));
    check("blocks.7.norm.weight", &[128], 3, 1.0 + 0.2 * uniform(82, 3));
    check("blocks.7.norm.bias", &[128], 3, 0.1 * uniform(83, 3));
    check("blocks.7.norm.running_mean", &[128], 3, 0.5 + 0.1 * uniform(84, 3));
    check("blocks.7.norm.running_var", &[128], 3, 1.0 + 0.2 * uniform(85, 3));
    check("dense.weight", &[2, 1792], 1792 + 10, 0.02 * uniform(190, 2 * 10 + 1));
    check("dense.bias", &[2], 1, 0.1 * uniform(191, 1));
}

#[test]
fn export_needs_a_name_for_each_class() {
    assert!(matches!(
        to_safetensors(&MEMBER, &["only".into()]),
        Err(Error::Mismatch { what: "classes", .. })
    ));
}

//! Inference, through the public interface.

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};

use burn::tensor::Device;
use tutti_core::{EMBEDDING_LEN, FRAMES, FREQUENCIES, Precision, SPECTROGRAM_LEN};
use tutti_store::Member;

use super::{CLIPS, MEMBER, distance, fastest, golden_clip, length, on_threads};
use crate::cpu::InstructionSet;
use crate::layers::{FEATURES, LAYERS};
use crate::parameters::{self, read, upload};
use crate::trunk::InferenceTrunks;
use crate::{Engine, Error, Predictor};

/// The golden member, with another trunk and its classes swapped.
fn other() -> Member {
    let mut member = MEMBER.clone();
    member.weights.trunk[..64].reverse();
    member.weights.head.chunks_mut(2).for_each(<[f32]>::reverse);
    member
}

#[test]
fn results_come_by_clip_then_member_with_member_0_s_embedding() {
    let predict = |members: &[Member]| {
        Predictor::new(&fastest(), members, Precision::F32).unwrap().predict(4, &golden_clip).unwrap()
    };
    let (both, second) = (predict(&[MEMBER.clone(), other()]), predict(&[other()]));
    let (by_member, _) = both.probabilities.as_chunks::<2>();
    // The softmax of clip 3's golden logits, -0.7621 and 3.1192.
    assert!(distance(&by_member[3 * 2], &[0.020208, 0.979792]) < 1e-5);
    assert_eq!([1, 3, 5, 7].map(|n| by_member[n]).concat(), second.probabilities);

    let (trunks, _) =
        InferenceTrunks::new(&fastest(), std::slice::from_ref(&MEMBER), Precision::F32).unwrap();
    let features =
        read(trunks.forward(upload(CLIPS.clone(), [4, FRAMES, FREQUENCIES], &Device::flex()))).unwrap();
    let mean = |clip: &[f32], n| clip[n..].iter().step_by(EMBEDDING_LEN).sum::<f32>() / 7.0;
    let means = features.chunks(FEATURES).flat_map(|clip| (0..EMBEDDING_LEN).map(|n| mean(clip, n)));
    assert!(distance(&both.embeddings, &means.collect::<Vec<_>>()) < 1e-4);
}

#[test]
fn result_does_not_depend_on_neighbours_or_threads() {
    for precision in [Some(Precision::Bf16), Some(Precision::F32), None] {
        let predictor = Predictor::new(&fastest(), &[MEMBER.clone(), other()], precision).unwrap();
        let computed = AtomicUsize::new(0);
        let counted = |clip, out: &mut [f32]| {
            computed.fetch_add(1, Ordering::Relaxed);
            golden_clip(clip % 3, out);
        };
        let many = on_threads(3, || predictor.predict(67, &counted).unwrap());
        assert_eq!(computed.into_inner(), 67);
        let alone =
            [0, 1, 2].map(|n| on_threads(1, || predictor.predict(1, &|_, out| golden_clip(n, out)).unwrap()));
        for clip in 0..67 {
            assert_eq!(many.probabilities[4 * clip..][..4], alone[clip % 3].probabilities);
            assert_eq!(many.embeddings[EMBEDDING_LEN * clip..][..EMBEDDING_LEN], alone[clip % 3].embeddings);
        }
        assert!(predictor.predict(0, &golden_clip).unwrap().probabilities.is_empty());
    }
}

#[test]
fn values_that_are_not_finite_fail_loudly() {
    let fails = |spoil: &dyn Fn(&mut Member), clip: &(dyn Fn(usize, &mut [f32]) + Sync)| {
        let mut member = MEMBER.clone();
        spoil(&mut member);
        [Some(Precision::Bf16), Some(Precision::F32), None].into_iter().all(|precision| {
            let predictor = Predictor::new(&fastest(), &[MEMBER.clone(), member.clone()], precision);
            predictor
                .and_then(|predictor| predictor.predict(1, clip))
                .is_err_and(|error| error.is_divergence())
        })
    };
    assert!(!fails(&|_| (), &golden_clip));
    assert!(fails(&|member| member.weights.trunk[9000] = f32::NAN, &golden_clip));
    assert!(fails(&|member| member.statistics[70] = f32::INFINITY, &golden_clip));
    assert!(fails(&|member| member.statistics[70] = -1.0, &golden_clip));
    assert!(fails(&|member| member.weights.trunk[LAYERS[4].parameters()][..8192].fill(3e38), &golden_clip));
    assert!(fails(&|_| (), &|_, out| out[5] = f32::NAN));
}

#[test]
fn integers_are_nearer_to_f32_than_bf16_is_however_loud_or_uneven_the_clip() {
    let Some(set) = InstructionSet::available().into_iter().find(|set| set.integers().is_some()) else {
        return std::io::stderr()
            .write_all(b"skipped integer products: this processor is no faster in them\n")
            .unwrap();
    };
    let tones = &CLIPS[..SPECTROGRAM_LEN];
    let scaled =
        |gain: &dyn Fn(usize) -> f32| Vec::from_iter(tones.iter().zip(0..).map(|(bin, n)| bin * gain(n)));
    let clips = [
        scaled(&|_| 1.0),
        scaled(&|_| 0.0),
        scaled(&|_| 1e-4),
        scaled(&|_| 1e4),
        scaled(&|n| if n % FREQUENCIES == 28 { 100.0 } else { 1e-2 }),
        scaled(&|n| if n / FREQUENCIES == 30 { 1e4 } else { 1.0 }),
    ];
    let [exact, bf16, integers] = [Some(Precision::F32), Some(Precision::Bf16), None].map(|precision| {
        let (trunks, _) =
            InferenceTrunks::new(&Engine::cpu(set), std::slice::from_ref(&MEMBER), precision).unwrap();
        read(trunks.forward(upload(clips.concat(), [clips.len(), FRAMES, FREQUENCIES], &Device::flex())))
            .unwrap()
    });
    // Each of a clip's seven stretches of time alone, so that a loud one hides no error in the others.
    let errors = Vec::from_iter(exact.chunks(EMBEDDING_LEN).enumerate().map(|(n, exact)| {
        let error = |all: &[f32]| {
            distance(&all[n * EMBEDDING_LEN..][..EMBEDDING_LEN], exact) / length(exact.to_vec())
        };
        (error(&integers), error(&bf16))
    }));
    errors.chunks(7).for_each(|clip| println!("{clip:.4?}"));
    assert!(errors.iter().all(|&(integers, bf16)| 0.0 < integers && integers < bf16 / 4.0));
}

#[test]
fn members_must_share_their_classes() {
    let three = Member { weights: parameters::zeros(3), ..MEMBER.clone() };
    let new = |members: &[Member]| Predictor::new(&fastest(), members, Precision::F32);
    assert!(matches!(new(&[MEMBER.clone(), three]), Err(Error::Mismatch { what: "classes", .. })));
    assert!(matches!(new(&[]), Err(Error::Empty("members"))));
}

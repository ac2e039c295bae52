//! How much of the store a source will take, judged before any of it is decoded.

use std::collections::BTreeMap;
use std::path::Path;

use tutti_core::CLIP_SAMPLES;
use tutti_store::{Options, Order};

use crate::tree::Tree;
use crate::{Error, blocking};

/// Speech in Opus at 6 kbit/s is the least that a second of sound takes.
const FEWEST_BYTES_A_SECOND: f64 = 750.0;
/// How many files of each extension are asked for their length.
const ASKED: usize = 5;
/// A larger file is not fetched from a bucket only to be asked.
const FETCHED_BYTES: u64 = 64 << 20;

/// About how many bytes the audio of `orders` takes in a store, if that is more than `free`.
pub(crate) async fn shortfall(
    tree: &Tree,
    orders: &[&Order],
    options: &Options,
    free: u64,
    scratch: &Path,
) -> Result<Option<u64>, Error> {
    let most =
        options.sample.map_or(f64::INFINITY, |sample| f64::from(sample.clips.get()) * CLIP_SAMPLES as f64);
    let stored = |orders: &[&Order], seconds_a_byte: f64| {
        let samples = |order: &&Order| order.bytes as f64 * seconds_a_byte * f64::from(options.rate.hertz());
        (2.0 * orders.iter().map(|order| samples(order).min(most)).sum::<f64>()) as u64
    };
    if stored(orders, FEWEST_BYTES_A_SECOND.recip()) <= free {
        return Ok(None);
    }
    let mut kinds = BTreeMap::<_, Vec<&Order>>::new();
    orders.iter().for_each(|order| kinds.entry(Path::new(&order.path).extension()).or_default().push(order));
    let mut needed = 0_u64;
    for orders in kinds.into_values() {
        let within_reach =
            |order: &&&Order| order.bytes > 0 && (!tree.is_bucket() || order.bytes <= FETCHED_BYTES);
        let mut askable = Vec::from_iter(orders.iter().filter(within_reach));
        askable.sort_by_key(|order| order.bytes);
        // Evenly through the bytes, since the large files decide the sum, and headers swell the small ones.
        let (total, mut sum) = (askable.iter().map(|order| order.bytes).sum::<u64>(), 0);
        let sums = Vec::from_iter(askable.iter().map(|order| (sum += order.bytes, sum).1));
        let marks = (0..ASKED as u64).map(|n| total / (2 * ASKED as u64) * (2 * n + 1));
        let mut rates = Vec::new();
        for order in marks.filter_map(|mark| askable.get(sums.partition_point(|&sum| sum < mark))) {
            let file = tree.fetch(order, scratch, &|| ()).await?;
            let seconds =
                blocking(move || tutti_audio::stated_seconds(&file.path).inspect(|_| drop(file))).await;
            rates.extend(seconds.map(|seconds| seconds / order.bytes as f64));
        }
        // The median and the bound keep a header that lies from refusing a source.
        rates.sort_by(f64::total_cmp);
        let rate = rates.get(rates.len() / 2).map_or(0.0, |rate| rate.min(FEWEST_BYTES_A_SECOND.recip()));
        needed = needed.saturating_add(stored(&orders, rate));
    }
    Ok((needed > free).then_some(needed))
}

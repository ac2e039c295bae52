//! What a dataset holds, as `tutti dataset` reports it.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tutti_core::Name;
use tutti_core::settings::Settings;
use tutti_store::Dataset;

use crate::error::Result;
use crate::print::{self, count, rough_time, table};
use crate::reading;

/// The most duplicates that are listed for people. JSON has them all.
const DUPLICATES_SHOWN: usize = 20;

/// The number of clips in each class.
pub fn classes(dataset: &Dataset) -> BTreeMap<&str, usize> {
    let mut counts = vec![0; dataset.classes.len()];
    dataset
        .clips
        .iter()
        .filter_map(|clip| clip.label)
        .for_each(|label| counts[usize::from(label.class)] += 1);
    dataset.classes.iter().map(String::as_str).zip(counts).collect()
}

fn duration(dataset: &Dataset) -> f64 {
    dataset.rate.seconds(dataset.files.iter().map(|file| file.recording.samples).sum())
}

/// The number of files that have each sample rate of their own.
fn rates(dataset: &Dataset) -> BTreeMap<u32, usize> {
    let mut rates = BTreeMap::new();
    dataset.files.iter().for_each(|file| *rates.entry(file.hertz).or_default() += 1);
    rates
}

/// All that is quick to tell of a dataset.
pub fn summary(name: &str, dataset: &Dataset) -> Value {
    json!({
        "name": name,
        "source": dataset.source,
        "flags": reading::flags(&dataset.options),
        "clips": dataset.clips.len(),
        "files": dataset.files.len(),
        "seconds": duration(dataset),
        "rate": dataset.rate,
        "file_rates": rates(dataset),
        "classes": classes(dataset),
        "audited": tutti_dataset::audit_progress(dataset).0,
        "skipped": dataset.skipped,
        "notes": dataset.notes,
    })
}

pub fn show(settings: &Settings, name: &Name, dataset: &Dataset) -> Result<()> {
    let (clips, files) = (count(dataset.clips.len(), "clip"), count(dataset.files.len(), "file"));
    let mut text =
        format!("{name}: {clips} from {files} ({}) in {}\n", rough_time(duration(dataset)), dataset.source);
    if dataset.options != Default::default() {
        text += &format!("added with {}\n", reading::typed(&dataset.options));
    }
    let seconds = (dataset.rate.clip_seconds() * 1e3).round() / 1e3;
    text += &format!("a clip lasts {seconds} s at {} Hz\n\n", dataset.rate);

    let unlabelled = ("(no label)", dataset.clips.iter().filter(|clip| clip.label.is_none()).count());
    let rows = classes(dataset).into_iter().chain([unlabelled].into_iter().filter(|&(_, clips)| clips > 0));
    text += &table(["class", "clips"], rows.map(|(class, clips)| [class.into(), clips.to_string()]));
    let rows = rates(dataset).into_iter().map(|(hertz, files)| [format!("{hertz} Hz"), files.to_string()]);
    text += &format!("\n{}", table(["recorded at", "files"], rows));
    if !dataset.audits.draws.is_empty() {
        let (answered, drawn) = tutti_dataset::audit_progress(dataset);
        text += &format!("\n{answered} of the {} drawn for audits are answered\n", count(drawn, "clip"));
    }

    let copies =
        Vec::from_iter(tutti_dataset::copies(&dataset.files).into_iter().map(|pair| pair.map(|f| f.path)));
    if !copies.is_empty() {
        let more = copies
            .len()
            .checked_sub(DUPLICATES_SHOWN + 1)
            .map(|more| [format!("and {} more", more + 1), String::new()]);
        let rows = copies.iter().take(DUPLICATES_SHOWN).map(|pair| pair.map(String::from)).chain(more);
        text += &format!("\n{}", table([&count(copies.len(), "duplicate"), "counted once with"], rows));
    }
    if !dataset.skipped.is_empty() {
        let rows = dataset.skipped.iter().map(|skipped| [skipped.path.clone(), skipped.reason.clone()]);
        text += &format!("\n{}", table([&format!("{} skipped", dataset.skipped.len()), "reason"], rows));
    }
    text += &format!("\n{}", dataset.notes.join("\n"));

    let mut json = summary(name.as_str(), dataset);
    json["duplicates"] = copies.iter().map(|[path, of]| json!({ "path": path, "of": of })).collect();
    print::result(settings, &json, &text)
}

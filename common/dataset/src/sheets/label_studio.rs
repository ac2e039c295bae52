//! Label Studio's tasks and labelling config, and its JSON export.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Filled, Item, Stated};
use crate::classes::key;
use crate::text::{intact, trim};
use crate::{Error, Fault, Place, UNSURE};

/// The config for tasks of these classes.
pub fn config(classes: &[String]) -> String {
    let unsure = classes.iter().all(|class| key(class) != UNSURE).then_some(UNSURE);
    let choices = classes
        .iter()
        .map(String::as_str)
        .chain(unsure)
        .map(|class| format!("    <Choice value=\"{}\"/>\n", quick_xml::escape::escape(literal(class))));
    format!(
        "<View>\n  <Audio name=\"audio\" value=\"$audio\" hotkey=\"space\"/>\n  \
         <Choices name=\"label\" toName=\"audio\" choice=\"single-radio\" showInline=\"true\" required=\"true\">\n\
         {}  </Choices>\n</View>\n",
        String::from_iter(choices)
    )
}

/// A task for each of `items`, with the guess of `ensemble` as its prediction. `audio` gives the URL of an item, by its index.
pub fn tasks(items: &[Item], origin: &Stated, ensemble: &str, audio: impl Fn(usize) -> String) -> String {
    let origin = origin.to_string();
    let task = |(index, item): (usize, &Item)| {
        let predictions = item.guess.map(|(class, probability)| {
            let value = json!({ "choices": [literal(class)] });
            let result =
                json!({ "from_name": "label", "to_name": "audio", "type": "choices", "value": value });
            json!({ "model_version": ensemble, "score": probability, "result": [result] })
        });
        let (clip, Item { path, start, .. }) = (item.clip.to_string(), item);
        json!({
            "data": { "audio": audio(index), "clip": clip, "path": path, "start": start, "origin": origin },
            "predictions": Vec::from_iter(predictions),
        })
    };
    format!("{:#}\n", Value::from_iter(items.iter().enumerate().map(task)))
}

/// Label Studio takes `$word` for a variable. The wide sign is the same class to us.
fn literal(class: &str) -> String {
    class.replace('$', "＄")
}

/// Predictions and drafts have other keys, and are not read.
#[derive(Deserialize)]
struct Task {
    data: Option<Data>,
    #[serde(default)]
    annotations: Vec<Annotation>,
}

#[derive(Deserialize)]
struct Data {
    #[serde(default)]
    clip: String,
    #[serde(default)]
    origin: String,
}

#[derive(Deserialize)]
struct Annotation {
    #[serde(default)]
    was_cancelled: bool,
    result: Option<Vec<Region>>,
}

#[derive(Deserialize)]
struct Region {
    #[serde(default)]
    from_name: String,
    #[serde(default)]
    value: Choices,
}

#[derive(Default, Deserialize)]
struct Choices {
    #[serde(default)]
    choices: Vec<String>,
}

pub(super) fn read(text: &str, file: &Place) -> Result<Vec<Filled>, Error> {
    let tasks: Vec<Task> =
        serde_json::from_str(text).map_err(|why| file.error(Fault::NotLabelStudio(why.to_string())))?;
    let mut filled = Vec::new();
    for (number, Task { data, annotations }) in (1..).zip(tasks) {
        let place = file.task(number);
        let data = data.ok_or_else(|| place.error(Fault::NotLabelStudio("it has no `data`".into())))?;
        let submitted = annotations.into_iter().filter(|annotation| !annotation.was_cancelled);
        for regions in submitted.filter_map(|annotation| annotation.result).filter(|all| !all.is_empty()) {
            let ours = regions.into_iter().filter(|region| region.from_name == "label");
            let choices: Vec<_> = ours.flat_map(|region| region.value.choices).collect();
            if choices.is_empty() {
                return Err(place.error(Fault::NoChoice));
            }
            for choice in choices {
                let label = intact(trim(&choice)).map_err(|fault| place.error(fault))?;
                filled.extend(Filled::new(&place, trim(&data.clip), label, Stated::of(&data.origin))?);
            }
        }
    }
    Ok(filled)
}

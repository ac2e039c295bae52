//! The loop with a listener, who makes the labelling page's calls.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};
use tutti_audio::wav;

use super::{clip, index, lab, unlabelled};
use crate::support::{Lab, Process, eventually, rows};

struct Listener {
    process: Process,
    address: String,
    token: String,
    desk: String,
}

impl Listener {
    fn start(lab: &Lab, line: &str) -> Self {
        let process = lab.start(&format!("{line} --no-open"));
        process.await_log("until Ctrl-C");
        let link = process.stdout();
        let (address, rest) = link.trim().strip_prefix("http://").unwrap().split_once("/label/").unwrap();
        let (desk, token) = rest.split_once("#token=").unwrap();
        Self { process, address: address.into(), token: token.into(), desk: desk.into() }
    }

    /// As the page does, it tries again while the desk is away.
    fn post(&self, path: &str, mut body: Value) -> String {
        (body["desk"], body["seat"]) = (json!(self.desk), json!("seat"));
        let (body, mut reply) = (body.to_string(), String::new());
        let request = format!(
            "POST /api/{path} HTTP/1.0\r\nauthorization: Bearer {}\r\ncontent-type: application/json\r\n\
             content-length: {}\r\n\r\n{body}",
            self.token,
            body.len()
        );
        assert!(eventually(|| {
            let mut stream = TcpStream::connect(&self.address).unwrap();
            reply.clear();
            stream.write_all(request.as_bytes()).and_then(|()| stream.read_to_string(&mut reply)).unwrap();
            &reply[9..12] != "503"
        }));
        assert_eq!(&reply[9..12], "200", "{reply}");
        reply.split_once("\r\n\r\n").unwrap().1.into()
    }

    fn deal(&self) -> Value {
        serde_json::from_str(&self.post("take", json!({ "holding": [], "want": 1 }))).unwrap()
    }

    fn card(&self) -> Value {
        self.deal()["cards"][0].take()
    }

    fn give(&self, card: &Value, after: u32, reply: Value) {
        self.post("give", json!({ "card": card["id"], "after": after, "repeated": false, "reply": reply }));
    }

    /// Answers the next card by its clip's index and its question, and gives the card.
    fn answer(&self, truth: impl Fn(usize, &Value) -> &'static str) -> Value {
        let card = self.card();
        let class = truth(index(card["path"].as_str().unwrap()), &card["id"]["has"]);
        self.give(&card, 0, json!({ "class": class }));
        card
    }

    fn stop(mut self) -> String {
        self.process.signal("INT");
        self.process.succeed();
        self.process.stderr()
    }
}

/// A clip of `field` has either a beep or a hiss.
fn has(index: usize, sound: &Value) -> &'static str {
    if index.is_multiple_of(4) == (sound == "beep") { "yes" } else { "no" }
}

fn mistakes(lab: &Lab, forest: &str, sound: &str) -> usize {
    let predicted = rows(&lab.run(&format!("predict {forest} field")));
    predicted
        .iter()
        .filter(|row| (row["class"] == sound) != (has(index(&row["path"]), &json!(sound)) == "yes"))
        .count()
}

#[test]
fn from_positives_alone_each_question_is_the_least_confident_after_the_last_answer() {
    let lab = lab();
    unlabelled(&lab, 40);
    lab.write("mine/0.wav", wav(&clip("mine", 0)));
    let listener = Listener::start(&lab, "learn beep field --examples mine");
    let first = listener.answer(has);
    assert_eq!((&first["id"]["has"], &first["guess"]), (&json!("beep"), &Value::Null));
    for _ in 0..5 {
        listener.answer(has);
    }

    let next = listener.card();
    assert!(eventually(|| lab.json("ensemble show beep")["clips"] == 7));
    let queue = rows(&lab.run("queue beep field --strategy confidence"));
    assert_eq!(queue.len(), 34);
    let confidence = |clip: &str| &queue.iter().find(|row| row["clip"] == clip).unwrap()["probability"];
    assert_eq!(confidence(next["id"]["clip"].as_str().unwrap()), confidence(&queue[0]["clip"]));

    // An undoing leads back to the same forest and the same question, and "unsure" teaches nothing.
    let forest = lab.json("ensemble show beep")["trees"].take();
    listener.give(&next, 0, json!({ "class": "yes" }));
    assert!(eventually(|| lab.json("ensemble show beep")["clips"] == 8));
    listener.give(&next, 1, json!({ "undo_to": 0 }));
    assert_eq!(listener.card()["id"], next["id"]);
    listener.give(&next, 2, json!({ "unsure": {} }));
    let after = listener.card();
    assert_ne!(after["id"], next["id"]);

    drop(listener);
    let listener = Listener::start(&lab, "learn beep field");
    assert_eq!(listener.card(), after);
    assert!(listener.stop().contains("beep has learnt from beep "));
    assert_eq!((lab.json("ensemble show beep")["trees"].take(), mistakes(&lab, "beep", "beep")), (forest, 0));
}

#[test]
fn a_clip_that_was_unsure_in_a_queue_is_not_asked_again() {
    let lab = lab();
    unlabelled(&lab, 2);
    lab.run("learn beep field --sounds beep --examples sounds --fit");
    lab.write("queue.csv", lab.run("queue beep field -n 1").replace(",,", ",unsure,"));
    lab.run("dataset import-labels field queue.csv");
    let listener = Listener::start(&lab, "learn beep field");
    assert_ne!(listener.answer(has)["id"]["clip"], rows(&lab.read("queue.csv"))[0]["clip"]);
    assert_eq!(listener.deal()["cards"], json!([]));
}

#[test]
fn several_sounds_are_learnt_from_no_labels_across_a_change_of_coordinator() {
    let lab = lab();
    unlabelled(&lab, 24);
    let host = lab.start("pages --no-open");
    host.await_log("until Ctrl-C");
    let listener = Listener::start(&lab, "learn all field --sounds hiss,beep");
    let mut asked = Vec::from_iter((0..6).map(|_| listener.answer(has)["id"]["has"].take()));
    drop(host);
    asked.extend((0..10).map(|_| listener.answer(has)["id"]["has"].take()));
    assert_eq!(asked, ["beep", "hiss"].repeat(8));
    listener.stop();
    assert_eq!([mistakes(&lab, "all-beep", "beep"), mistakes(&lab, "all-hiss", "hiss")], [0, 0]);
}

#[test]
fn classes_become_the_labels_of_clips_and_a_second_command_takes_the_lesson_over() {
    let lab = lab();
    unlabelled(&lab, 9);
    let class = |index: usize, _: &Value| ["a", "b", "c"][index % 3];
    let mut first = Listener::start(&lab, "learn kinds field --classes a,b,c");
    assert_eq!(first.answer(class)["id"]["has"], Value::Null);
    let second = Listener::start(&lab, "learn kinds field --classes a,b,c");
    assert!(first.process.wait() != Some(0) && first.process.stderr().contains("has taken over"));
    for _ in 1..9 {
        second.answer(class);
    }
    let deal = second.deal();
    assert_eq!((&deal["cards"], &deal["note"]), (&json!([]), &json!("Labels: a 3, b 3, c 3")));
    second.stop();
    assert_eq!(lab.json("dataset show field")["classes"], json!({ "a": 3, "b": 3, "c": 3 }));
    assert_eq!(lab.json("learn kinds field")["forests"][0]["unlabelled"], 0);
}

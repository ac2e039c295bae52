//! Sources in a bucket.

use serde_json::Value;
use tutti_audio::wav;

use super::rig::{Cluster, Kind, Storage, says};
use crate::support::{Lab, Process, clip};

/// Forty recordings of three clips, of which the first two are labelled, in a bucket and in the folder `songs`.
fn upload(bucket: &Storage, lab: &Lab) {
    let both = |path: &str, bytes: Vec<u8>| {
        lab.write(path, &bytes);
        bucket.write(path, bytes);
    };
    let sound = clip("songs", 0);
    for song in 0..40 {
        let samples = sound.iter().cycle().skip(song).take(96_000);
        both(&format!("songs/歌 #{song}, live.wav"), wav(&Vec::from_iter(samples.copied())));
        both(&format!("songs/歌 #{song}, live.lab"), "0 2 sing\n2 4 nosing".into());
    }
    ["songs/broken.mp3", "songs/._a.wav"].into_iter().for_each(|path| both(path, "text".into()));
}

/// The id and the class of each labelled clip.
fn labels(export: &str) -> Vec<[String; 2]> {
    crate::support::rows(export)
        .into_iter()
        .map(|row| ["clip", "label"].map(|column| row[column].clone()))
        .collect()
}

fn with_credentials(bucket: &Storage, mut command: std::process::Command) -> Process {
    command.envs(bucket.credentials());
    Process::start(command)
}

/// Runs `gc` once all that is stored is old enough for it.
fn collect(cluster: &Cluster) {
    std::thread::sleep(std::time::Duration::from_millis(2200));
    cluster.json("gc");
}

#[test]
fn prepared_audio_stays_until_its_dataset_is_made_or_its_job_is_cancelled() {
    let Some(bucket) = Storage::new(Kind::S3) else { return };
    let cluster = Cluster::on(Storage::folder());
    let start = |command| with_credentials(&bucket, command);
    let _worker = start(cluster.worker_command(3600));
    let add = || start(cluster.command(&format!("dataset add cloud {}/songs", bucket.url()))).wait();
    let kept = || {
        collect(&cluster);
        cluster.storage.keys(tutti_store::OBJECTS).len()
    };
    // Half of its files are skipped, so the job finishes and no dataset is made.
    bucket.write("songs/a.wav", wav(&clip("a", 0)));
    bucket.write("songs/b.wav", "text".into());
    assert_eq!((add(), kept()), (Some(2), 3), "the batch, what it gave, and a shard");
    let job = cluster.json("status")["jobs"][0]["id"].as_str().unwrap().to_owned();
    cluster.start(&format!("job cancel {job}")).succeed();
    assert_eq!(kept(), 0);

    bucket.delete("songs/b.wav");
    assert_eq!(add(), Some(0));
    cluster.start("dataset remove cloud").succeed();
    assert_eq!(kept(), 0);
}

#[test]
fn workers_prepare_a_bucket_into_the_clips_of_a_copy_on_disk_and_later_only_what_changed() {
    let Some(bucket) = Storage::new(Kind::S3) else { return };
    let cluster = Cluster::on(Storage::folder());
    upload(&bucket, &cluster.lab);
    let start = |command| with_credentials(&bucket, command);
    let add =
        |flags| start(cluster.command(&format!("dataset add cloud {}/songs/ --json {flags}", bucket.url())));
    let report = |mut add: Process| serde_json::from_str::<Value>(&add.succeed()).unwrap();
    let export = |name| labels(&cluster.start(&format!("dataset export-labels {name}")).succeed());
    let granted = || cluster.coordinator.stderr().matches("granted: prepare batch").count();

    // Nothing is decoded until there is a worker. Collecting takes nothing that the job needs, or that it gave.
    let interrupted = add("--clips-per-file 1");
    cluster.await_status("", |status| says(&status["jobs"][0]["title"], "prepare cloud"));
    drop(interrupted);
    collect(&cluster);
    let _workers = [(); 2].map(|()| start(cluster.worker_command(3600)));
    cluster.await_status("", |status| says(&status["jobs"][0]["state"], "finished"));
    collect(&cluster);
    let sampled = report(add("--clips-per-file 1"));
    cluster.json("dataset add disk songs --clips-per-file 1");
    assert_eq!((&sampled["clips"], &sampled["skipped"][0]["path"]), (&40.into(), &"broken.mp3".into()));
    assert_eq!((export("cloud"), granted()), (export("disk"), 3));

    assert_eq!(report(add(""))["clips"], 80);
    cluster.json("dataset add disk songs");
    assert_eq!((export("cloud"), granted()), (export("disk"), 6));
    bucket.write("songs/歌 #0, live.lab", "0 6 sing".into());
    bucket.delete("songs/broken.mp3");
    assert_eq!((&report(add(""))["clips"], granted()), (&81.into(), 6));
    bucket.write("songs/new.wav", wav(&clip("new", 0)));
    assert_eq!((&report(add(""))["clips"], granted()), (&82.into(), 7));
}

#[test]
fn a_command_that_lags_behind_another_on_one_bucket_gets_the_same_dataset() {
    let Some(bucket) = Storage::new(Kind::S3) else { return };
    let cluster = Cluster::on(Storage::folder());
    bucket.write("songs/a.wav", wav(&clip("a", 0)));
    let start = |command| with_credentials(&bucket, command);
    let add = || start(cluster.command(&format!("dataset add cloud {}/songs --json", bucket.url())));
    let mut lagging = add();
    cluster.await_status("", |status| says(&status["jobs"][0]["title"], "prepare cloud"));
    lagging.signal("STOP");
    let _worker = start(cluster.worker_command(3600));
    let first = add().succeed();
    lagging.signal("CONT");
    assert_eq!(lagging.succeed(), first);
}

#[test]
fn a_command_alone_reads_a_table_and_its_audio_from_a_bucket() {
    let Some(bucket) = Storage::new(Kind::S3) else { return };
    let (lab, url) = (Lab::new(), bucket.url());
    // The second is fetched in two parts.
    bucket.write("set/audio/1/a.wav", wav(&clip("a", 0)));
    bucket.write("set/audio/2/b.wav", wav(&clip("b", 0).repeat(140)));
    let table = "filename,category\na.wav,dog\nb.wav,rain\n";
    bucket.write("set/meta/t.csv", table.into());
    lab.write("t.csv", table);
    let add = |line: &str| with_credentials(&bucket, lab.command(&format!("dataset add --json {line}")));
    for (source, clips) in [
        (format!("{url}/set"), 141),
        (format!("{url}/set/meta/t.csv"), 141),
        (format!("t.csv --audio {url}/set/audio"), 141),
        (format!("{url}/set/audio/1/a.wav"), 1),
    ] {
        let added: Value = serde_json::from_str(&add(&format!("x {source}")).succeed()).unwrap();
        assert_eq!(
            (&added["clips"], &added["skipped"]),
            (&clips.into(), &Value::Array(Vec::new())),
            "{source}"
        );
    }
    for (source, why) in
        [(format!("{url}/nothing"), "holds no audio"), (format!("{url}/set?sig=hunter2"), "in variables")]
    {
        let mut refused = add(&format!("y {source}"));
        assert!(refused.wait() == Some(2) && refused.stderr().contains(why), "{}", refused.stderr());
        assert!(!refused.stderr().contains("hunter2"));
    }
}

#[test]
fn a_source_too_large_for_the_store_is_refused_before_any_of_it_is_stored() {
    let Some(storage) = Storage::on_a_small_disk(Kind::Relay) else { return };
    let cluster = Cluster::on(storage);
    cluster.lab.write("long/a.wav", wav(&clip("long", 0).repeat(250)));
    let mut refused = cluster.start("dataset add long long --rate 768000");
    assert!(refused.wait() == Some(2) && refused.stderr().contains("about 0.77 GB"), "{}", refused.stderr());
    assert_eq!(cluster.storage.keys(tutti_store::OBJECTS), [""; 0]);
}

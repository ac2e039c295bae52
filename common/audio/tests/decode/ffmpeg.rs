//! Agreement with ffmpeg, at each file's own rate, on files that it makes and on real ones.

use crate::*;

/// The files' names, and the options that make them from three seconds of stereo at 44.1 kHz.
const ENCODINGS: &str = "\
    u8.wav -c:a pcm_u8
    s16.wav -write_bext 1 -metadata title=Sweep
    s24.wav -c:a pcm_s24le -ar 96000
    s32.wav -c:a pcm_s32le -ac 1
    f32.wav -c:a pcm_f32le
    f64.wav -c:a pcm_f64le
    six.wav -ac 6
    rf64.wav -rf64 always
    piped.wav -seekable 0
    alaw.wav -c:a pcm_alaw -ar 8000
    mulaw.wav -c:a pcm_mulaw -ar 8000
    adpcm.wav -c:a adpcm_ms
    s24.aiff -c:a pcm_s24be -write_id3v2 1 -metadata title=Sweep
    f32.aiff -c:a pcm_f32be
    s16.caf
    s16.flac -sample_fmt s16
    six.flac -ac 6 -ar 96000
    flac.oga
    vorbis.ogg
    six.ogg -ac 6
    vorbis.webm -c:a libvorbis
    music.opus
    speech.opus -ac 1 -b:a 12k -application voip
    hybrid.opus -b:a 24k -application voip
    six.opus -ac 6
    opus.webm
    constant.mp3
    variable.mp3 -q:a 3 -write_id3v1 1 -metadata title=Sweep
    low.mp3 -ar 8000 -ac 1
    bare.mp3 -write_xing 0
    bare.mp2
    index-last.m4a
    index-first.m4a -movflags faststart -ar 16000 -ac 1
    six.m4a -ac 6 -ar 96000
    bare.aac
    alac.m4a -c:a alac -ar 192000";

/// Rising tones over a little noise, so that only one shift in time fits.
const SOUND: &str =
    "aevalsrc=0.5*sin(2*PI*(200*t+400*t*t))+0.02*(random(0)-0.5)|0.3*sin(2*PI*(300*t+300*t*t)):s=44100:d=3";

fn ffmpeg(program: &str, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).args(["-v", "error"]);
    command
}

/// Asserts that each sample is within one 16-bit step of the mean of ffmpeg's channels.
fn assert_agreement(program: &str, paths: &[PathBuf]) {
    let folder = tempfile::tempdir().unwrap();
    let mut command = ffmpeg(program, folder.path());
    for path in paths {
        // ffmpeg's own Opus decoder resamples speech in its own way, and libopus is the standard's.
        let name = path.file_name().unwrap().to_str().unwrap();
        let opus = name.contains("opus") || name == "test5.webm";
        command.args(if opus { &["-c:a", "libopus"][..] } else { &[] }).arg("-i").arg(path);
    }
    for index in 0..paths.len() {
        command.args(["-map", &format!("{index}:a"), "-c:a", "pcm_f32le", &format!("{index}.wav")]);
    }
    assert!(command.status().unwrap().success());
    for (index, path) in paths.iter().enumerate() {
        let theirs = hound::WavReader::open(folder.path().join(format!("{index}.wav"))).unwrap();
        let WavSpec { channels, sample_rate, .. } = theirs.spec();
        let theirs: Vec<f32> = theirs.into_samples().map(Result::unwrap).collect();
        let mean = |turn: &[f32]| {
            (turn.iter().sum::<f32>() / f32::from(channels) * 32_768.0).clamp(-32_768.0, 32_767.0)
        };
        let theirs: Vec<f32> = theirs.chunks(channels.into()).map(mean).collect();
        let (ours, flaws) = decode_at(path, sample_rate).unwrap();
        // One of the two may keep the padding of the last packet.
        let padded = path.extension().is_some_and(|extension| extension == "m4a" || extension == "webm");
        let extra = ours.len().abs_diff(theirs.len());
        assert!(flaws.is_empty() && extra <= if padded { 1024 } else { 0 }, "{path:?}: {extra}, {flaws:?}");
        let worst = ours
            .iter()
            .zip(theirs)
            .map(|(&ours, theirs)| (f32::from(ours) - theirs).abs())
            .fold(0.0, f32::max);
        // ffmpeg decodes MP2 to integers, with dither.
        assert!(worst <= if path.ends_with("bare.mp2") { 2.0 } else { 1.0 }, "{path:?}: off by {worst}");
    }
}

#[test]
fn every_encoding_agrees_with_ffmpeg_and_keeps_the_time_of_its_source() {
    let Some(program) = setting("TUTTI_TEST_FFMPEG") else { return };
    let folder = tempfile::tempdir().unwrap();
    let (mut command, mut paths) = (ffmpeg(&program, folder.path()), Vec::new());
    command.args(["-f", "lavfi", "-i", SOUND]);
    for mut words in ENCODINGS.lines().map(str::split_whitespace) {
        paths.push(folder.path().join(words.next().unwrap()));
        command.args(words).args(paths.last());
    }
    assert!(command.status().unwrap().success());
    assert_agreement(&program, &paths);

    let (source, _) = decode_at(&folder.path().join("f32.wav"), 16_000).unwrap();
    // A bare stream does not state its encoder's delay.
    for path in paths.iter().filter(|path| path.file_stem().unwrap() != "bare") {
        let (found, _) = decode_at(path, 16_000).unwrap();
        for start in [4000, 40_000] {
            let fit = |at: usize| {
                (0..2000).map(|i| i64::from(source[start + i]) * i64::from(found[at + i])).sum::<i64>()
            };
            let best = (start - 1200..start + 1200).max_by_key(|&at| fit(at)).unwrap();
            assert!(best.abs_diff(start) <= 16, "{path:?}: sample {start} is at {best}, over 1 ms away");
        }
    }
}

#[test]
fn real_files_agree_with_ffmpeg() {
    let (Some(program), Some(data)) = (setting("TUTTI_TEST_FFMPEG"), setting("TUTTI_TEST_DATA")) else {
        return;
    };
    let files =
        ["hound", "pydub"].map(|folder| Path::new(&data).join("formats").join(folder).read_dir().unwrap());
    let files = files
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some());
    // The float files hold a few samples, most of them beyond twice full scale.
    let refusals =
        [("4byte", "24 bits in four bytes"), ("ieeefloat", "beyond full scale"), ("empty", "no audio")];
    let mut sound = Vec::new();
    for path in files {
        match refusals.iter().find(|(part, _)| path.file_name().unwrap().to_str().unwrap().contains(part)) {
            Some((_, cause)) => assert!(count(&path).unwrap_err().to_string().contains(cause), "{path:?}"),
            None => sound.push(path),
        }
    }
    assert_eq!(sound.len(), 18);
    assert_agreement(&program, &sound);
}

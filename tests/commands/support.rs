//! A scratch folder to run `tutti` in, with audio to run it on.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;
use tutti_audio::{Shift, synthesise, wav};
use tutti_core::Draws;

/// Far longer than anything here should take, even on a busy machine.
const PATIENCE: Duration = Duration::from_secs(600);

/// A user's working folder, which is their home folder too.
pub struct Lab(TempDir);

impl Lab {
    /// With labelled sets `train` (12 clips) and `held` (6), and `new`, one unlabelled recording of 8 clips.
    pub fn new() -> Self {
        let lab = Self(tempfile::tempdir().unwrap());
        for (set, clips) in [("train", 12), ("held", 6)] {
            for index in 0..clips {
                let class = ["sing", "nosing"][index % 2];
                lab.write(&format!("{set}/{class}/{index}.wav"), wav(&clip(set, index)));
            }
        }
        lab.write("new/long.wav", wav(&(0..8).flat_map(|index| clip("new", index)).collect::<Vec<_>>()));
        lab
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// `tutti` with the words of `line` as its arguments, and none of the tester's settings or credentials.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tutti"));
        command.args(line.split_whitespace()).current_dir(self.0.path()).env_clear();
        command.env("HOME", self.0.path()).env("TUTTI_DEVICE", "cpu");
        command
    }

    pub fn start(&self, line: &str) -> Process {
        Process::start(self.command(line))
    }

    /// Runs a command that must succeed, and gives its stdout.
    pub fn run(&self, line: &str) -> String {
        self.start(line).succeed()
    }

    /// Runs a command that must be refused as a mistake, and gives its stderr.
    pub fn refusal(&self, line: &str) -> String {
        let mut process = self.start(line);
        assert_eq!(process.wait(), Some(2), "{}", process.stderr());
        process.stderr()
    }

    /// Runs a command that must be refused with an error that has all of `words`.
    pub fn assert_refused(&self, line: &str, words: &[&str]) {
        let mut process = self.start(line);
        let (code, log) = (process.wait(), process.stderr());
        let error = log.split_once("error: ").map_or("", |(_, error)| error);
        let says_so = words.iter().all(|word| error.contains(word));
        assert!(code == Some(2) && says_so, "`{line}` was to say {words:?}, and gave {code:?}\n{log}");
    }

    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --json"))).unwrap()
    }

    /// Runs a command that must succeed, and counts the leases of the tasks whose titles start so.
    pub fn granted<const N: usize>(&self, line: &str, titles: [&str; N]) -> [usize; N] {
        let mut process = self.start(&format!("{line} --log debug"));
        process.succeed();
        titles.map(|title| process.stderr().matches(&format!("granted: {title}")).count())
    }
}

/// The rows of a table, by column.
pub fn rows(csv: &str) -> Vec<BTreeMap<String, String>> {
    csv::Reader::from_reader(csv.as_bytes()).deserialize().map(Result::unwrap).collect()
}

/// A clip that is sung if `index` is even.
pub fn clip(set: &str, index: usize) -> Vec<i16> {
    let clear = Shift { voice_drop: 0.1, mimicry: 0.1, reverberation: 0.1, noise: 0.01 };
    synthesise(&Draws::new(1).of(set).at(index as u64), index.is_multiple_of(2), &clear)
}

/// A variable that `.ci/services` sets. Without it the test says that it skipped.
pub fn service(variable: &str) -> Option<String> {
    // The test harness would swallow `eprintln!`.
    let notice = format!("skipped: {variable} is unset; see .ci/services\n");
    std::env::var(variable).inspect_err(|_| std::io::stderr().write_all(notice.as_bytes()).unwrap()).ok()
}

/// A running command, which is killed if it is dropped.
pub struct Process {
    child: Child,
    output: TempDir,
}

impl Process {
    pub fn start(mut command: Command) -> Self {
        let output = tempfile::tempdir().unwrap();
        let [stdout, stderr] =
            ["stdout", "stderr"].map(|name| File::create(output.path().join(name)).unwrap());
        Self { child: command.stdin(Stdio::null()).stdout(stdout).stderr(stderr).spawn().unwrap(), output }
    }

    pub fn stdout(&self) -> String {
        read(&self.output.path().join("stdout"))
    }

    pub fn stderr(&self) -> String {
        read(&self.output.path().join("stderr"))
    }

    /// Sends a signal, named as `kill` names it.
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Waits until it has logged `text`.
    pub fn await_log(&self, text: &str) {
        assert!(eventually(|| self.stderr().contains(text)), "never logged {text:?}:\n{}", self.stderr());
    }

    /// Waits for its exit code, which it lacks if a signal killed it.
    pub fn wait(&mut self) -> Option<i32> {
        assert!(eventually(|| self.child.try_wait().unwrap().is_some()), "never ended:\n{}", self.stderr());
        self.child.wait().unwrap().code()
    }

    /// Waits for it to succeed, and gives its stdout.
    pub fn succeed(&mut self) -> String {
        assert_eq!(self.wait(), Some(0), "{}", self.stderr());
        self.stdout()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}

fn read(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned()
}

/// Whether `holds` comes true before all patience is gone.
pub fn eventually(mut holds: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    while !holds() {
        if began.elapsed() > PATIENCE {
            return false;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    true
}

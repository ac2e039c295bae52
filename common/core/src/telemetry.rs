//! Where logs go.

use std::collections::VecDeque;
use std::io;
use std::sync::{Mutex, PoisonError};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, fmt};

use crate::settings::{LogFormat, Settings, SettingsError};

const TAIL_LINES: usize = 20;
const TAIL_LINE_CHARS: usize = 500;

static TAIL: Mutex<VecDeque<String>> = Mutex::new(VecDeque::new());

/// Sends this process's logs to `write`, one whole entry a call, and its spans to any collector.
pub fn init(settings: &Settings, write: fn(&[u8])) -> Result<(), SettingsError> {
    let filter = match settings.log.parse::<LevelFilter>() {
        // A bare level is Tutti's own. The libraries beneath it say too much.
        Ok(level) => Targets::new().with_default(level.min(LevelFilter::WARN)).with_target("tutti", level),
        Err(_) => settings.log.parse().ok().filter(|_| settings.log.contains('=')).ok_or_else(|| {
            SettingsError::Value(format!(
                "log is a level such as debug, or TARGET=LEVEL,...; not {:?}",
                settings.log
            ))
        })?,
    };
    let lines = fmt::layer().with_writer(move || Tee(write));
    let lines = match settings.log_format {
        LogFormat::Text => lines.with_target(false).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
    };
    let traces = settings.otlp_endpoint.as_deref().map(crate::traces::layer).transpose()?;
    tracing_subscriber::registry().with(traces).with(lines.with_filter(filter)).init();
    Ok(())
}

/// The last lines that this process logged, as evidence to go with a failure.
pub fn tail() -> Vec<String> {
    TAIL.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
}

struct Tee(fn(&[u8]));

impl io::Write for Tee {
    fn write(&mut self, entry: &[u8]) -> io::Result<usize> {
        self.0(entry);
        let mut tail = TAIL.lock().unwrap_or_else(PoisonError::into_inner);
        if tail.len() == TAIL_LINES {
            tail.pop_front();
        }
        tail.push_back(String::from_utf8_lossy(entry).trim_end().chars().take(TAIL_LINE_CHARS).collect());
        Ok(entry.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

//! Results on stdout; logs and progress bars on stderr.

use std::io::{ErrorKind, Write};
use std::sync::LazyLock;

use comfy_table::{Row, Table};
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::Value;
use tutti_core::settings::Settings;
pub use tutti_proto::words::{count, rough_time};

use crate::error::{Error, Result};

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// A progress bar, which shows only on a terminal and goes when it is dropped.
pub fn bar(length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix:>14} [{bar:28}] {percent:>3}%  {wide_msg}");
    let style = style.expect("the template is valid").progress_chars("=> ");
    BARS.add(ProgressBar::new(length).with_style(style).with_finish(ProgressFinish::AndClear))
}

/// Writes above any progress bar.
pub fn to_stderr(bytes: &[u8]) {
    let _nowhere_to_say_so = BARS.suspend(|| std::io::stderr().write_all(bytes));
}

/// A reader that has seen enough, as `head` has, is no failure.
pub fn to_stdout(bytes: &[u8]) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(Error::failure(format!("cannot print: {cause}")))
        }
        _ => Ok(()),
    }
}

/// Prints a command's result: `json` if that was asked for, and otherwise `text`.
pub fn result(settings: &Settings, json: &Value, text: &str) -> Result<()> {
    let shown = if settings.json { format!("{json:#}\n") } else { format!("{}\n", text.trim_end()) };
    to_stdout(shown.as_bytes())
}

/// Aligned columns under a heading.
pub fn table(heading: impl Into<Row>, rows: impl IntoIterator<Item: Into<Row>>) -> String {
    let mut table = Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header(heading).add_rows(rows);
    table.column_iter_mut().for_each(|column| {
        column.set_padding((0, 2));
    });
    table.trim_fmt() + "\n"
}

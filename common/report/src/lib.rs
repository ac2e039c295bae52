//! Results as HTML and CSV. The same input always gives the same bytes.

mod axis;
mod page;
mod plot;
mod recordings;
mod tables;

pub use page::{Report, html};
pub use recordings::{Recording, disputed};
pub use tables::{ClipRow, is_expendable, write_labels, write_predictions, write_queue};

//! Results as HTML and CSV. The same input always gives the same bytes.

mod axis;
mod figure;
mod learning;
mod page;
mod plot;
mod recordings;
mod study;
mod tables;
mod words;

pub use learning::{simulation_curves, simulation_figures};
pub use page::{Report, STYLE, html, learning_curves};
pub use recordings::{Recording, disputed};
pub use study::{Published, Study, Table, study_figures, study_tables};
pub use tables::{
    ClipRow, is_expendable, write_audit, write_labels, write_predictions, write_queue, write_trained_on,
};

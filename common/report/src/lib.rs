//! Results as HTML and CSV.

//! What can be wrong with a table of features.

use super::MAX_VALUES;

/// What is wrong with a table of features.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message is its variant's documentation")]
pub enum FeatureFault {
    #[error("cannot be read as a NumPy array: {0}")]
    NotNpy(&'static str),
    #[error("cannot be read as an .npz archive: {0}")]
    NotNpz(#[from] zip::result::ZipError),
    #[error("it has no array X, which holds the features in OpenMIC's layout")]
    NoX,
    #[error("it is not a map from the names of {0} labels to their columns, as in {{\"guitar\": 0}}")]
    ClassMap(usize),
    #[error("{0:?} holds Python objects, which are never unpickled; save it with a numeric or text dtype")]
    Pickled(String),
    #[error("{name:?} has the dtype {dtype}; it must hold real numbers, booleans or text")]
    Dtype { name: String, dtype: String },
    #[error("{name:?} has the shape {shape:?}, but must be {expected}")]
    Shape { name: String, shape: Vec<usize>, expected: &'static str },
    #[error("it has more than {MAX_VALUES} values")]
    TooLarge,
    #[error(
        "without the columns path, start and end its clips cannot be played; it is for `tutti learn --simulate`"
    )]
    NoPlaces,
    #[error("it has no rows")]
    Empty,
    #[error("it has no column of numbers to take for features")]
    None,
    #[error("it has {found} rows, for {expected} rows of features; each needs a line that is not empty")]
    Rows { found: usize, expected: usize },
    #[error("they have {found} features for each clip, and the dataset has {expected}")]
    Widths { found: usize, expected: usize },
    #[error("the column {0:?} holds another kind or length of value here than above")]
    Uneven(String),
    #[error("the column {0:?} holds arrays, where it needs one value for each row")]
    NotText(String),
    #[error("a feature in {0:?} is missing, infinite or not a number")]
    NotFinite(String),
}

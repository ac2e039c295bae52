//! What SciPy and scikit-learn computed, for the tests.

use serde::de::DeserializeOwned;

/// One entry of the file that `tests/fixtures/make_scipy.py` writes.
pub(crate) fn scipy<T: DeserializeOwned>(key: &str) -> T {
    let all: serde_json::Value = serde_json::from_str(include_str!("../tests/fixtures/scipy.json")).unwrap();
    serde_json::from_value(all[key].clone()).unwrap()
}

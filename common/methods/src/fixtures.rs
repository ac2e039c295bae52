//! What SciPy and scikit-learn computed, and what the paper's authors measured, for the tests.

use serde::de::DeserializeOwned;

/// One entry of the file that `tests/fixtures/make_scipy.py` writes.
pub(crate) fn scipy<T: DeserializeOwned>(key: &str) -> T {
    let all: serde_json::Value = serde_json::from_str(include_str!("../tests/fixtures/scipy.json")).unwrap();
    serde_json::from_value(all[key].clone()).unwrap()
}

/// For each training set, the twelve points as `[mcq, accuracy]` and as `[rtq, rtq_accuracy]`. The first
/// point of Jamendo's, and the second of FMA-C-1's, is that training set's own test set.
pub(crate) fn paper() -> [[Vec<[f64; 2]>; 2]; 2] {
    let files = [
        include_str!("../tests/fixtures/paper_jamendo.csv"),
        include_str!("../tests/fixtures/paper_fmac1.csv"),
    ];
    files.map(|file| {
        let rows =
            csv::Reader::from_reader(file.as_bytes()).into_deserialize::<(String, f64, f64, f64, f64)>();
        let rows =
            rows.map(Result::unwrap).map(|(_, accuracy, mcq, of_rtq, rtq)| ([mcq, accuracy], [rtq, of_rtq]));
        let (mcq, rtq) = rows.unzip();
        [mcq, rtq]
    })
}

//! Files that h5py wrote.

use tutti_audio::{hdf5_labels, stated_seconds};

use crate::*;

fn path(name: &str) -> PathBuf {
    fixture_path(&format!("hdf5/{name}.h5"))
}

#[test]
fn rows_and_labels_are_read_exactly_however_they_are_stored() {
    let rows: Vec<i16> =
        (1..=3).flat_map(|row| (0..32_000).map(move |i| (i % 100 - 50) * 100 * row)).collect();
    let classes = [[1.0, 0.0], [0.0, 1.0], [1.0, 0.0]].map(Some);
    for (name, labels) in
        [("chunked", classes), ("gzip", classes), ("lzf", classes), ("unlabelled", [None; 3])]
    {
        assert!(decode_at(&path(name), 16_000).unwrap() == (rows.clone(), vec![]), "{name}");
        assert_eq!(hdf5_labels(&path(name)).unwrap(), labels, "{name}");
        assert_eq!(stated_seconds(&path(name)), Some(6.0), "{name}");
    }
}

#[test]
fn other_layouts_and_rates_are_refused_by_name() {
    for (error, cause) in [
        (decode_at(&path("short-rows"), 16_000).unwrap_err(), "(n, 32000, 1)"),
        (decode_at(&path("gzip"), 32_000).unwrap_err(), "--rate"),
        (decode_at(&path("latest"), 16_000).unwrap_err(), "libver"),
        (hdf5_labels(&path("short-y")).unwrap_err(), "a row for each of X"),
        (decode(&fixture("hdf5/gzip.h5")[..9000]).unwrap_err(), "damaged"),
    ] {
        assert!(error.to_string().contains(cause), "{error}");
    }
}

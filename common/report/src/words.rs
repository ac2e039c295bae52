//! Numbers as the report writes them.

use std::borrow::Borrow;

pub(crate) fn percent(share: impl Borrow<f64>) -> String {
    format!("{:.1}%", 100.0 * share.borrow())
}

/// What marks an estimated dataset in a chart: A to Z, then AA, BB and so on.
pub(crate) fn letter(index: usize) -> String {
    char::from(b'A' + (index % 26) as u8).to_string().repeat(index / 26 + 1)
}

/// "1 clip", "12,000 clips".
pub(crate) fn count(number: impl ToString, one: &str, many: &str) -> String {
    let mut digits = number.to_string();
    for at in (1..digits.len().saturating_sub(2)).rev().step_by(3) {
        digits.insert(at, ',');
    }
    format!("{digits} {}", if digits == "1" { one } else { many })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_read_as_people_write_them() {
        let written = [0, 1, 999, 1000, 123_456, 1_234_567].map(|number| count(number, "clip", "clips"));
        assert_eq!(
            written.join("; "),
            "0 clips; 1 clip; 999 clips; 1,000 clips; 123,456 clips; 1,234,567 clips"
        );
    }
}

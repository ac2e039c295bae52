//! NumPy's `.npy`: a header that is a Python literal, then the values. Nothing in it is ever run or unpickled.

use std::io::{self, Read};

use py_literal::Value;

use super::column::{Cell, Column};
use super::{FeatureFault, MAX_VALUES};
use crate::Fault;

/// Room for thousands of fields.
const MAX_HEADER: u64 = 1 << 18;
/// What a plain array is called, as it is in OpenMIC's archive.
pub(super) const PLAIN: &str = "X";

/// A plain array of numbers.
pub(super) struct Array {
    pub shape: Vec<usize>,
    /// With the last index varying fastest.
    pub values: Vec<f32>,
}

/// A plain array as one column, or an array with fields as a column for each.
pub(super) fn columns(mut from: impl Read) -> Result<Vec<Column>, Fault> {
    let header = Header::read(&mut from)?;
    let Value::List(fields) = &header.dtype else {
        let Array { shape, values } = header.array(PLAIN, from)?;
        if !(2..=3).contains(&shape.len()) {
            let expected = "(clips, features) or (clips, times, features)";
            return Err(FeatureFault::Shape { name: PLAIN.into(), shape, expected }.into());
        }
        let mut column = Column::new(PLAIN.into());
        for row in values.chunks_exact(shape[1..].iter().product::<usize>().max(1)) {
            column.push(array_cell(row.into(), &shape[1..]))?;
        }
        return Ok(vec![column]);
    };

    let &[rows] = &header.shape[..] else {
        let (name, expected) = (PLAIN.into(), "(clips,), as it has fields");
        return Err(FeatureFault::Shape { name, shape: header.shape, expected }.into());
    };
    let fields = fields.iter().map(Field::of).collect::<Result<Vec<_>, _>>()?;
    size(&[rows, fields.iter().map(|field| field.count.max(1)).sum::<usize>().max(1)])?;
    let (mut columns, mut bytes) =
        (Vec::from_iter(fields.iter().map(|it| Column::new(it.name.clone()))), Vec::new());
    for _ in 0..rows {
        for (field, column) in fields.iter().zip(&mut columns) {
            take(&mut from, field.count * field.scalar.bytes, &mut bytes)?;
            column.push(field.cell(&bytes))?;
        }
    }
    // Those with no name pad the others.
    columns.retain(|column| !column.name.is_empty());
    Ok(columns)
}

/// A plain array.
pub(super) fn array(name: &str, mut from: impl Read) -> Result<Array, Fault> {
    Header::read(&mut from)?.array(name, from)
}

fn array_cell(values: Vec<f32>, shape: &[usize]) -> Cell {
    if let &[_, width] = shape { Cell::frames(&values, width) } else { Cell::Array(values) }
}

/// Reads `count` bytes, growing `bytes` only as they come, whatever a header claims.
fn take(from: &mut impl Read, count: usize, bytes: &mut Vec<u8>) -> Result<(), Fault> {
    bytes.clear();
    match from.take(count as u64).read_to_end(bytes) {
        Ok(read) if read == count => Ok(()),
        Err(cause) if cause.kind() != io::ErrorKind::UnexpectedEof => Err(cause.into()),
        _ => Err(FeatureFault::NotNpy("it ends early").into()),
    }
}

fn size(shape: &[usize]) -> Result<usize, FeatureFault> {
    // An axis of no length must not let the others be any length.
    let bound = shape.iter().try_fold(1_usize, |size, &length| size.checked_mul(length.max(1)));
    bound.filter(|&bound| bound <= MAX_VALUES).map(|_| shape.iter().product()).ok_or(FeatureFault::TooLarge)
}

fn lengths(tuple: &Value) -> Option<Vec<usize>> {
    tuple.as_tuple()?.iter().map(|length| length.as_integer()?.try_into().ok()).collect()
}

struct Header {
    dtype: Value,
    shape: Vec<usize>,
    /// Whether the first index varies fastest, as it does in what pandas gives.
    fortran_order: bool,
}

impl Header {
    fn read(from: &mut impl Read) -> Result<Self, Fault> {
        let mut bytes = Vec::new();
        take(from, 8, &mut bytes)?;
        let length_bytes = match bytes.strip_prefix(b"\x93NUMPY") {
            Some([1, _]) => 2,
            Some([2 | 3, _]) => 4,
            _ => return Err(FeatureFault::NotNpy("it does not start as one does").into()),
        };
        take(from, length_bytes, &mut bytes)?;
        let length = bytes.iter().rfold(0, |length, &byte| length << 8 | u64::from(byte));
        take(from, length.min(MAX_HEADER) as usize, &mut bytes)?;
        let parse = || {
            let text = String::from_utf8_lossy(&bytes);
            // The parser's time doubles with each level of brackets, and a header needs four.
            let mut depths = text.chars().scan(0, |depth, letter| {
                *depth += i32::from("([{".contains(letter)) - i32::from(")]}".contains(letter));
                Some(*depth)
            });
            let header: Value =
                depths.all(|depth| (0..=6).contains(&depth)).then(|| text.trim().parse().ok())??;
            let entry = |name: &str| {
                let found =
                    header.as_dict()?.iter().find(|(key, _)| key.as_string().is_some_and(|key| key == name));
                found.map(|(_, value)| value)
            };
            let (shape, fortran_order) = (lengths(entry("shape")?)?, entry("fortran_order")?.as_boolean()?);
            Some(Self { dtype: entry("descr")?.clone(), shape, fortran_order })
        };
        Ok(parse().ok_or(FeatureFault::NotNpy("its header is malformed"))?)
    }

    fn array(self, name: &str, mut from: impl Read) -> Result<Array, Fault> {
        let (scalar, count) = (Scalar::of(name, &self.dtype)?, size(&self.shape)?);
        if !scalar.is_number() {
            return Err(FeatureFault::None.into());
        }
        let (mut values, mut bytes) = (Vec::new(), Vec::new());
        while values.len() < count {
            take(&mut from, (count - values.len()).min(1 << 16) * scalar.bytes, &mut bytes)?;
            values.extend(scalar.numbers(&bytes));
        }
        // Reading to the end has an archive check its sum.
        io::copy(&mut from.take(1), &mut io::sink())?;
        if self.fortran_order {
            let stored_at = |mut index: usize| {
                self.shape.iter().rfold(0, |at, &length| {
                    let along = index % length;
                    index /= length;
                    at * length + along
                })
            };
            values = (0..count).map(|index| values[stored_at(index)]).collect();
        }
        Ok(Array { shape: self.shape, values })
    }
}

struct Field {
    name: String,
    scalar: Scalar,
    shape: Vec<usize>,
    /// The scalars in it.
    count: usize,
}

impl Field {
    /// From `(name, dtype)` or `(name, dtype, shape)`.
    fn of(field: &Value) -> Result<Self, FeatureFault> {
        let malformed = || FeatureFault::NotNpy("its header is malformed");
        let (name, dtype, shape) = match field.as_tuple().map(Vec::as_slice) {
            Some([Value::String(name), dtype]) => (name, dtype, Vec::new()),
            Some([Value::String(name), dtype, shape]) => (name, dtype, lengths(shape).ok_or_else(malformed)?),
            _ => return Err(malformed()),
        };
        if shape.len() > 2 {
            let expected = "(features,) or (times, features)";
            return Err(FeatureFault::Shape { name: name.clone(), shape, expected });
        }
        Ok(Self { name: name.clone(), scalar: Scalar::of(name, dtype)?, count: size(&shape)?, shape })
    }

    fn cell(&self, bytes: &[u8]) -> Cell {
        let scalar = self.scalar;
        let text = |text: String| Cell::Text(text.trim_end_matches('\0').into());
        match (scalar.kind, self.shape.is_empty()) {
            ('S', true) => text(String::from_utf8_lossy(bytes).into()),
            ('U', true) => {
                let letter =
                    |bytes| char::from_u32(scalar.bits(bytes) as u32).unwrap_or(char::REPLACEMENT_CHARACTER);
                text(bytes.chunks_exact(4).map(letter).collect())
            }
            _ if !scalar.is_number() => Cell::Missing,
            (kind, true) => Cell::Number { value: scalar.number(bytes), whole: kind != 'f' },
            (_, false) => array_cell(scalar.numbers(bytes).collect(), &self.shape),
        }
    }
}

/// A type such as `<f4`.
#[derive(Clone, Copy)]
struct Scalar {
    big_endian: bool,
    kind: char,
    bytes: usize,
}

impl Scalar {
    fn of(name: &str, dtype: &Value) -> Result<Self, FeatureFault> {
        let mut letters = dtype.as_string().map_or("", String::as_str).chars();
        let (big_endian, kind) = (letters.next() == Some('>'), letters.next().unwrap_or_default());
        let bytes = match (kind, letters.as_str().parse::<u16>().map(usize::from)) {
            ('O', _) => return Err(FeatureFault::Pickled(name.into())),
            ('b', Ok(bytes @ 1))
            | ('i' | 'u', Ok(bytes @ (1 | 2 | 4 | 8)))
            | ('f', Ok(bytes @ (2 | 4 | 8))) => bytes,
            ('S' | 'V', Ok(bytes @ 1..)) => bytes,
            ('U', Ok(letters @ 1..)) => 4 * letters,
            _ => return Err(FeatureFault::Dtype { name: name.into(), dtype: dtype.to_string() }),
        };
        Ok(Self { big_endian, kind, bytes })
    }

    fn is_number(self) -> bool {
        "biuf".contains(self.kind)
    }

    fn bits(self, bytes: &[u8]) -> u64 {
        let add = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        if self.big_endian { bytes.iter().fold(0, add) } else { bytes.iter().rfold(0, add) }
    }

    fn number(self, bytes: &[u8]) -> f64 {
        let (bits, unused) = (self.bits(bytes), 64 - 8 * self.bytes);
        match (self.kind, self.bytes) {
            ('f', 2) => half::f16::from_bits(bits as u16).into(),
            ('f', 4) => f32::from_bits(bits as u32).into(),
            ('f', _) => f64::from_bits(bits),
            ('i', _) => ((bits as i64) << unused >> unused) as f64,
            _ => bits as f64,
        }
    }

    fn numbers(self, bytes: &[u8]) -> impl Iterator<Item = f32> {
        bytes.chunks_exact(self.bytes).map(move |bytes| self.number(bytes) as f32)
    }
}

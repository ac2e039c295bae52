//! A file that Parquet's columns can read from several threads.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length};

/// A file with a position of its own. The crate's readers of a plain [`File`] all share one.
pub(super) struct Shared {
    file: Arc<Mutex<File>>,
    length: u64,
    position: u64,
}

impl Shared {
    pub fn new(file: File) -> io::Result<Self> {
        Ok(Self { length: file.metadata()?.len(), file: Arc::new(Mutex::new(file)), position: 0 })
    }

    fn at(&self, position: u64) -> Self {
        Self { file: self.file.clone(), length: self.length, position }
    }
}

impl Read for Shared {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.position))?;
        file.read(buffer).inspect(|&read| self.position += read as u64)
    }
}

impl Length for Shared {
    fn len(&self) -> u64 {
        self.length
    }
}

impl ChunkReader for Shared {
    type T = BufReader<Self>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        Ok(BufReader::new(self.at(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        if length as u64 > self.length.saturating_sub(start) {
            return Err(ParquetError::EOF("a page ends after the file does".into()));
        }
        let mut bytes = vec![0; length];
        self.at(start).read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn readers_do_not_move_each_other() {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(b"0123456789").unwrap();
        let file = Shared::new(file).unwrap();
        let readers = [7, 2].map(|start| file.get_read(start).unwrap());
        assert_eq!(file.get_bytes(4, 2).unwrap(), "45");
        assert_eq!(readers.map(|reader| io::read_to_string(reader).unwrap()), ["789", "23456789"]);
        assert!(file.get_bytes(9, 2).is_err());
    }
}

//! Where a training set's samples lie: in memory, or on this machine's disk if they are many.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;
use std::{fs, io};

use positioned_io::{RandomAccessFile, ReadAt, WriteAt};

/// The most samples that are kept in memory: 1 GiB, or nine hours.
const IN_MEMORY: usize = 1 << 29;

/// Samples that are written once, and then read at random by several threads.
pub(super) enum Samples {
    Memory(Vec<i16>),
    /// The file has no name, so it goes with the process. The system caches as much of it as it has room for.
    Disk(RandomAccessFile),
}

impl Samples {
    /// Room for `count` samples, which is in the folder `scratch` if they are too many for memory.
    pub fn new(count: usize, scratch: &Path) -> io::Result<Self> {
        if count <= IN_MEMORY {
            return Ok(Self::Memory(vec![0; count]));
        }
        fs::create_dir_all(scratch)?;
        RandomAccessFile::try_new(tempfile::tempfile_in(scratch)?).map(Self::Disk)
    }

    pub fn write(&mut self, first: usize, values: &[i16]) -> io::Result<()> {
        match self {
            Self::Memory(samples) => samples[first..][..values.len()].copy_from_slice(values),
            Self::Disk(file) => file.write_all_at(2 * first as u64, bytemuck::cast_slice(values))?,
        }
        Ok(())
    }

    pub fn read(&self, range: Range<usize>) -> io::Result<Cow<'_, [i16]>> {
        match self {
            Self::Memory(samples) => Ok(samples[range].into()),
            Self::Disk(file) => {
                let mut values = vec![0; range.len()];
                file.read_exact_at(2 * range.start as u64, bytemuck::cast_slice_mut(&mut values))?;
                Ok(values.into())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_past_the_limit_go_to_disk_and_read_back_the_same() {
        let folder = tempfile::tempdir().unwrap();
        let scratch = folder.path().join("not yet made");
        for count in [100, IN_MEMORY + 1] {
            let mut samples = Samples::new(count, &scratch).unwrap();
            assert_eq!(matches!(samples, Samples::Disk(_)), count > IN_MEMORY);
            samples.write(0, &[1, -2, 3]).unwrap();
            samples.write(3, &[i16::MIN, 5]).unwrap();
            assert_eq!(*samples.read(1..4).unwrap(), [-2, 3, i16::MIN]);
        }
        assert_eq!(fs::read_dir(scratch).unwrap().count(), 0);
    }
}

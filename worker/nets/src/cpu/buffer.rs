//! Memory for the kernels, aligned so that no vector straddles two cache lines.

use std::io;
use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};
use memmap2::MmapMut;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([f32; 16]);

/// Words on the heap.
#[derive(Default)]
pub struct Buffer(Vec<Line>);

impl Buffer {
    /// Its first `words` words, after growing to hold them. They keep whatever they held.
    pub fn first(&mut self, words: usize) -> &mut [f32] {
        self.0.resize(self.0.len().max(words.div_ceil(16)), Line::zeroed());
        &mut bytemuck::cast_slice_mut(&mut self.0)[..words]
    }

    /// Frees all but its first `words` words.
    pub fn truncate(&mut self, words: usize) {
        self.0.truncate(words.div_ceil(16));
        self.0.shrink_to_fit();
    }
}

impl Deref for Buffer {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        bytemuck::cast_slice(&self.0)
    }
}

/// Many words, straight from the system, in huge pages where it has them.
pub struct Mapping(MmapMut);

impl Mapping {
    pub fn new(words: usize) -> io::Result<Self> {
        let mapping = MmapMut::map_anon(words * size_of::<f32>())?;
        // A kernel without transparent huge pages refuses, and small pages serve as well, if more slowly.
        #[cfg(target_os = "linux")]
        let _ = mapping.advise(memmap2::Advice::HugePage);
        Ok(Self(mapping))
    }
}

impl Deref for Mapping {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        bytemuck::cast_slice(&self.0)
    }
}

impl DerefMut for Mapping {
    fn deref_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

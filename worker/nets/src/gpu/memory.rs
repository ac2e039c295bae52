//! Buffers on a device, and running launches on them.

use std::collections::HashMap;

use cubecl::prelude::*;
use cubecl::server::{Handle, ServerError};

use super::launch::{Access, Buffer, Launch};

/// The least that an item of a buffer takes. The kernels do not check bounds, so nothing needs its true size.
const ITEM: usize = 2;

#[derive(Clone)]
pub struct Memory {
    client: Client,
    buffers: HashMap<Buffer, Handle>,
}

impl Memory {
    pub fn new(client: &Client) -> Self {
        Self { client: client.clone(), buffers: HashMap::new() }
    }

    /// With more buffers, which others own.
    pub fn with(&self, lent: impl IntoIterator<Item = (Buffer, Handle)>) -> Self {
        let mut memory = self.clone();
        memory.buffers.extend(lent);
        memory
    }

    /// Makes room for what these launches write, and leave for later ones.
    pub fn reserve<'a>(&mut self, plan: impl IntoIterator<Item = &'a Launch>) -> Result<(), ServerError> {
        let mut sizes = HashMap::new();
        for Access { buffer, bytes, writes, .. } in plan.into_iter().flat_map(|launch| &launch.accesses) {
            let has = self.buffers.get(buffer).map_or(0, Handle::size_in_used);
            if *writes && !buffer.is_lent() && has < bytes.end as u64 {
                sizes.entry(*buffer).and_modify(|size| *size = bytes.end.max(*size)).or_insert(bytes.end);
            }
        }
        for (buffer, size) in sizes {
            self.buffers.insert(buffer, allocate(&self.client, size)?);
        }
        Ok(())
    }

    /// Queues the launches. A failure shows when a result is read.
    #[allow(unsafe_code)]
    pub fn run<'a>(&self, plan: impl IntoIterator<Item = &'a Launch>) {
        for launch in plan {
            let parts: Vec<_> = launch.accesses.iter().map(|access| self.part(access)).collect();
            let mut launcher = KernelLauncher::new(launch.kernel.settings.clone());
            for (access, part) in launch.accesses.iter().zip(parts) {
                launcher.declare_io(if access.writes {
                    BufferIOAttr::ReadWrite
                } else {
                    BufferIOAttr::ReadOnly
                });
                // SAFETY: `part` has checked that the buffer holds all that the plan says the kernel touches.
                launcher.register_buffer(
                    unsafe { BufferArg::from_raw_parts(part, access.bytes.len() / ITEM) },
                    ITEM,
                );
            }
            launch.scalars.iter().for_each(|&scalar| launcher.register_scalar(scalar as u32));
            let [x, y] = launch.cubes.map(|cubes| cubes as u32);
            launcher.launch(CubeCount::Static(x, y, 1), launch.kernel.clone(), &self.client);
        }
    }

    pub fn part(&self, Access { buffer, bytes, .. }: &Access) -> Handle {
        let whole = self.buffers[buffer].clone();
        let spare = whole.size_in_used().checked_sub(bytes.end as u64);
        let spare = spare.unwrap_or_else(|| panic!("{buffer:?} is shorter than {} bytes", bytes.end));
        whole.offset_start(bytes.start as u64).offset_end(spare)
    }
}

/// Memory that goes back to the driver when it is dropped, where a pool would keep it from other processes.
pub fn allocate(client: &Client, bytes: usize) -> Result<Handle, ServerError> {
    let handle = client.memory_dedicated_allocation(bytes, |bytes| client.empty(bytes));
    client.check([&handle]).map(|()| handle)
}

/// The largest count, up to `most`, that `fits`. Zero if none does.
pub fn largest(most: usize, mut fits: impl FnMut(usize) -> bool) -> usize {
    let counts: Vec<_> = (1..=most).collect();
    counts.partition_point(|&count| fits(count))
}

//! How the kernels cut up their work to suit a device.

use std::fmt;

use cubecl::ir::features::MmaConfig;
use cubecl::ir::{DeviceProperties, ElemType, FloatKind};
use tutti_core::Precision;

/// Channels in a block. Every layer has a whole number of blocks, and every product takes one at a time.
pub const BLOCK: usize = 64;
/// What one unit best loads at once, in bytes.
const LOAD: usize = 16;

const F32: ElemType = ElemType::Float(FloatKind::F32);
const BF16: ElemType = ElemType::Float(FloatKind::BF16);
const F16: ElemType = ElemType::Float(FloatKind::F16);

/// What the kernels are compiled for.
///
/// A cube takes a *tile* at a time: one block of channels at some consecutive positions. Its units form
/// *groups*. A group has a *run* of those positions, and each of its *lanes* a vector of the channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tiling {
    /// What activations, gradients and the products' operands are stored as.
    pub element: ElemType,
    /// Channels in a vector.
    pub vector: usize,
    /// Units in a cube.
    pub units: usize,
    /// Positions in a tile: a power of two, from 8 up.
    pub positions: usize,
    /// With none, the units multiply by themselves.
    pub tensor_cores: Option<TensorCores>,
    /// How many chunks of a kernel's gradient a cube's registers hold.
    pub held_chunks: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TensorCores {
    /// Units in a plane, which multiplies together.
    pub plane: usize,
    /// The side of the square fragments that it multiplies.
    pub fragment: usize,
    /// Whether NVIDIA's own instructions drive them, and not `cmma`.
    pub ptx: bool,
}

impl Tiling {
    /// Those that the device can run in this precision. Short floats take tensor cores.
    pub fn available(device: &DeviceProperties, precision: Precision) -> Vec<Self> {
        let element = match precision {
            Precision::F32 => F32,
            Precision::Bf16 if device.supports_type(BF16) => BF16,
            // Only Vulkan drivers lack bf16. They are there for tests, which f16's range is enough for.
            Precision::Bf16 => F16,
        };
        let hardware = &device.hardware;
        let multiplies = |&side: &u32| {
            let square =
                MmaConfig { a_type: element, b_type: element, cd_type: F32, m: side, n: side, k: side };
            element != F32 && device.features.matmul.cmma.contains(&square)
        };
        let plane = Some(hardware.plane_size_max).filter(|&plane| plane == hardware.plane_size_min);
        let cores = [16, 8].into_iter().find(multiplies).zip(plane);
        let ptx = element == BF16 && device.features.matmul.ldmatrix.contains(&BF16);
        let cores =
            cores.map(|(side, plane)| TensorCores { plane: plane as usize, fragment: side as usize, ptx });

        let on_cores = |(units, positions)| {
            let vector = LOAD / element.size();
            cores.map(|_| Self { element, vector, units, positions, tensor_cores: cores, held_chunks: 2 })
        };
        let fits = |tiling: &Self| tiling.shared_bytes() <= hardware.max_shared_memory_size;
        let largest = [(256, 64), (128, 32)].into_iter().filter_map(on_cores).find(fits);
        let plain =
            Self { element, vector: 4, units: 128, positions: 32, tensor_cores: None, held_chunks: 1 };
        largest.into_iter().chain(Some(plain).filter(|plain| element == F32 && fits(plain))).collect()
    }

    /// For the kernels that only add up what the others left.
    pub const SUMS: Self =
        Self { element: F32, vector: 4, units: 256, positions: 16, tensor_cores: None, held_chunks: 0 };

    /// Whether its products are in bf16, on tensor cores.
    pub fn multiplies_bf16(self) -> bool {
        self.element == BF16 && self.tensor_cores.is_some()
    }

    pub fn is_ptx(self) -> bool {
        self.tensor_cores.is_some_and(|cores| cores.ptx)
    }

    /// How many fragments each plane has of a result of so many values.
    pub fn fragments_of(self, values: usize) -> usize {
        self.tensor_cores.map_or(0, |cores| values / cores.fragment.pow(2) / (self.units / cores.plane))
    }

    /// 32-bit words in a stored vector.
    pub fn words(self) -> usize {
        self.vector * self.element.size() / size_of::<u32>()
    }

    /// Units in a group, and vectors in a block.
    pub fn lanes(self) -> usize {
        BLOCK / self.vector
    }

    pub fn groups(self) -> usize {
        self.units / self.lanes()
    }

    /// Positions in a run. It is even, so a pooling window is never split.
    pub fn run(self) -> usize {
        self.positions / self.groups()
    }

    /// Vectors from one position to the next in shared memory, where each has so many blocks. The spare
    /// vector puts a fragment's rows in different banks.
    pub fn stride(self, blocks: usize) -> usize {
        blocks * self.lanes() + usize::from(self.tensor_cores.is_some())
    }

    /// Vectors of f32 in shared memory, through which the units pass each other sums.
    pub fn scratch_len(self) -> usize {
        let result = self.positions * self.stride(1) / if self.is_ptx() { 2 } else { 1 };
        self.tensor_cores.map_or(self.units, |_| result.max(self.units))
    }

    /// The side of a fragment, and how many planes lie down a product's result and across it.
    pub fn planes(self) -> [usize; 3] {
        let TensorCores { plane, fragment, .. } =
            self.tensor_cores.expect("only tensor cores work by planes");
        let across = (self.units / plane).min(BLOCK / fragment);
        [fragment, self.units / plane / across, across]
    }

    /// What the backward kernel needs, which is the most.
    fn shared_bytes(self) -> usize {
        let tiles = self.positions * (self.stride(1) + self.stride(2));
        self.vector * (tiles * self.element.size() + self.scratch_len() * F32.size())
    }
}

impl fmt::Display for Tiling {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let place = if self.tensor_cores.is_some() { " on tensor cores" } else { "" };
        write!(f, "fused {}{place}", self.element)
    }
}

//! A launch as plain data, which can be run, timed, counted or compiled for another device.

use std::ops::Range;
use std::sync::Arc;

use cubecl::ir::ident;
use cubecl::ir::pliron::builtin::op_interfaces::SymbolOpInterface;
use cubecl::prelude::*;
use tutti_core::Digest;

/// Memory on the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Buffer {
    // These are the caller's tensors.
    Spectrograms,
    Parameters,
    Statistics,
    Features,
    OfFeatures,
    Gradients,
    /// See [`sources`](super::packing::sources).
    Sources,

    // These belong to whoever runs the launches.
    Packed,
    Norms,
    Activations(usize),
    /// The gradient of a layer's output. Layers take turns with two of them.
    OfOutput(usize),
    NormSums,
    KernelSums,
}

impl Buffer {
    pub fn is_lent(self) -> bool {
        use Buffer::*;
        matches!(self, Spectrograms | Parameters | Statistics | Features | OfFeatures | Gradients | Sources)
    }
}

/// What a launch does with a part of a buffer.
#[derive(Clone, Debug)]
pub struct Access {
    pub buffer: Buffer,
    pub bytes: Range<usize>,
    /// How many cubes read or write each byte. A cache may serve all but one of them.
    pub times: usize,
    pub writes: bool,
}

impl Access {
    pub fn times(self, times: usize) -> Self {
        Self { times, ..self }
    }

    pub fn written(self) -> Self {
        Self { writes: true, ..self }
    }
}

#[derive(Clone)]
pub struct Launch {
    /// What it does, for people.
    pub name: String,
    pub kernel: Kernel,
    pub cubes: [usize; 2],
    /// In the order of the kernel's arguments.
    pub accesses: Vec<Access>,
    pub scalars: Vec<usize>,
}

impl Launch {
    /// The bytes that it reads and writes.
    pub fn traffic(&self) -> usize {
        self.accesses.iter().map(|access| access.bytes.len() * access.times).sum()
    }
}

/// Any kernel, with all that it is compiled for.
#[derive(Clone)]
pub struct Kernel {
    pub settings: KernelSettings,
    pub code: Arc<dyn CubeKernel>,
}

impl KernelMetadata for Kernel {
    fn name(&self) -> &'static str {
        self.code.name()
    }

    fn id(&self) -> KernelId {
        self.code.id()
    }

    fn address_type(&self) -> ElemType {
        self.code.address_type()
    }
}

impl CubeKernel for Kernel {
    /// CubeCL ends a kernel's name with a hash of type ids, which differ from build to build. With one that does
    /// not, drivers and tests find the same kernel in their caches.
    fn define(&self) -> KernelDefinition {
        let mut definition = self.code.define();
        let name = &mut definition.settings.kernel_name;
        let (base, _) = name.rsplit_once('_').unwrap_or((name, ""));
        *name = format!("{base}_{:.8}", Digest::of(self.id().stable_format().as_bytes()));
        let entry = definition.body.state().entry_func;
        entry.set_symbol_name(definition.body.ctx_mut(), ident(name.as_str()));
        definition
    }
}

//! The device that computes, and the implementation of the trunk that it runs.

use std::fmt;
use std::sync::Arc;

use burn::tensor::{Device, Tensor};
use tutti_core::{DeviceChoice, Precision};

use crate::cpu::{InstructionSet, IntegerKernels};
#[cfg(feature = "gpu")]
use crate::gpu::Card;
use crate::{Check, Error, Examples, KernelTime};

/// A device that is ready to compute.
#[derive(Clone)]
pub struct Engine {
    pub(crate) device: Device,
    pub(crate) implementation: Implementation,
}

#[derive(Clone)]
pub(crate) enum Implementation {
    /// Burn's own operations, on the CPU.
    Plain,
    /// The fused CPU kernels.
    Cpu(InstructionSet),
    #[cfg(feature = "gpu")]
    Gpu(Arc<Card>),
}

impl Engine {
    /// Opens the chosen device. `Auto` takes the first GPU if this build can use one, or else the CPU.
    ///
    /// A GPU that is there but cannot compute is an error, never a silent fall to the far slower CPU.
    pub fn open(choice: DeviceChoice) -> Result<Self, Error> {
        Self::open_with(choice, true)
    }

    /// Opens it for Burn's own operations, to see what the fused kernels gain.
    pub fn open_plain(choice: DeviceChoice) -> Result<Self, Error> {
        Self::open_with(choice, false)
    }

    fn open_with(choice: DeviceChoice, fused: bool) -> Result<Self, Error> {
        match choice {
            #[cfg(feature = "cuda")]
            DeviceChoice::Auto if crate::gpu::cuda::count() > 0 => {
                Self::open_with(DeviceChoice::Cuda(None), fused)
            }
            #[cfg(feature = "cuda")]
            DeviceChoice::Cuda(index) => crate::gpu::cuda::open(index.unwrap_or(0), fused).map(Self::gpu),
            #[cfg(not(feature = "cuda"))]
            DeviceChoice::Cuda(_) => Err(Error::NoGpuSupport("cuda")),
            #[cfg(feature = "vulkan")]
            DeviceChoice::Vulkan => {
                let open = || Card::open("vulkan".into(), Device::vulkan(Default::default()), fused);
                let absent = |panic| Error::Device(format!("no Vulkan device answered: {panic}"));
                crate::error::unwound(open).map_err(absent).map(Self::gpu)
            }
            #[cfg(not(feature = "vulkan"))]
            DeviceChoice::Vulkan => Err(Error::NoGpuSupport("vulkan")),
            DeviceChoice::Auto | DeviceChoice::Cpu if fused => InstructionSet::best().map(Self::cpu),
            DeviceChoice::Auto | DeviceChoice::Cpu => {
                Ok(Self { device: Device::flex(), implementation: Implementation::Plain })
            }
        }
    }

    pub(crate) fn cpu(set: InstructionSet) -> Self {
        Self { device: Device::flex(), implementation: Implementation::Cpu(set) }
    }

    #[cfg(feature = "gpu")]
    fn gpu(card: Card) -> Self {
        Self { device: card.device.clone(), implementation: Implementation::Gpu(Arc::new(card)) }
    }

    /// Whether it computes while the host does other things.
    pub fn is_gpu(&self) -> bool {
        !matches!(self.implementation, Implementation::Plain | Implementation::Cpu(_))
    }

    /// The precision that it trains faster in. Every device can compute in either: one without bf16 rounds as if
    /// it had it.
    pub fn fastest_precision(&self) -> Precision {
        match &self.implementation {
            Implementation::Cpu(set) if set.multiplies_bf16() => Precision::Bf16,
            Implementation::Cpu(_) | Implementation::Plain => Precision::F32,
            #[cfg(feature = "gpu")]
            Implementation::Gpu(card) => card.fastest_precision(),
        }
    }

    /// The precision that was `asked` for, or else the fastest.
    pub fn precision(&self, asked: Option<Precision>) -> Precision {
        asked.unwrap_or_else(|| self.fastest_precision())
    }

    /// The kernels that inference multiplies with, if those are faster and no precision was `asked` for.
    pub(crate) fn integers(&self, asked: Option<Precision>) -> Option<Arc<dyn IntegerKernels>> {
        match (&self.implementation, asked) {
            (Implementation::Cpu(set), None) => set.integers(),
            _ => None,
        }
    }

    /// What inference multiplies here, in words, given the precision that was `asked` for, if any.
    pub fn inference_numbers(&self, asked: Option<Precision>) -> String {
        self.integers(asked).map_or_else(|| self.precision(asked).to_string(), |_| "16-bit integers".into())
    }
}

/// What only a GPU has to give.
#[cfg_attr(not(feature = "gpu"), expect(unused_variables))]
impl Engine {
    /// Compiles the kernels for this precision and checks them against the oracle, which would otherwise
    /// happen before their first use. It fails if no path passes.
    pub fn prepare(&self, precision: Precision) -> Result<(), Error> {
        #[cfg(feature = "gpu")]
        if let Implementation::Gpu(card) = &self.implementation {
            card.path(precision)?;
        }
        Ok(())
    }

    /// The paths that were tried in this precision, fastest first, up to the one that passed and is used.
    pub fn checks(&self, precision: Precision) -> &[Check] {
        #[cfg(feature = "gpu")]
        if let Implementation::Gpu(card) = &self.implementation {
            return card.checks(precision);
        }
        &[]
    }

    /// Times the fused kernels of a training step on so many clips, and of one member's inference on as many.
    pub fn time_kernels(&self, precision: Precision, clips: usize) -> Result<Vec<KernelTime>, Error> {
        #[cfg(feature = "gpu")]
        if let Implementation::Gpu(card) = &self.implementation {
            return card.time_kernels(precision, clips);
        }
        Ok(Vec::new())
    }

    pub(crate) fn resident_spectrograms(
        &self,
        examples: &dyn Examples,
    ) -> Result<Option<Arc<Tensor<2>>>, Error> {
        #[cfg(feature = "gpu")]
        if let Implementation::Gpu(card) = &self.implementation {
            return card.spectrograms(examples);
        }
        Ok(None)
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (&self.implementation, rayon::current_num_threads()) {
            (Implementation::Plain, _) => f.pad("cpu (plain)"),
            (Implementation::Cpu(set), 1) => f.pad(&format!("cpu (1 thread, {set})")),
            (Implementation::Cpu(set), threads) => f.pad(&format!("cpu ({threads} threads, {set})")),
            #[cfg(feature = "gpu")]
            (Implementation::Gpu(card), _) => card.fmt(f),
        }
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
